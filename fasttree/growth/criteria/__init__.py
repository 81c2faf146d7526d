"""What makes a split good. `base.py` explains the interface that the searches see."""

from fasttree.growth.criteria.absolute_error import AbsoluteError, Medians
from fasttree.growth.criteria.base import CURRENT, LEAP, TIE_TOLERANCE, Criterion, Cursor
from fasttree.growth.criteria.classes import Entropy, Gini, TwoClassGini
from fasttree.growth.criteria.numbers import Poisson, SquaredError, SquaredErrors

__all__ = [
    "CURRENT",
    "LEAP",
    "TIE_TOLERANCE",
    "AbsoluteError",
    "Criterion",
    "Cursor",
    "Entropy",
    "Gini",
    "Medians",
    "Poisson",
    "SquaredError",
    "SquaredErrors",
    "TwoClassGini",
]
