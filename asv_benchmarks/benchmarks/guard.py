"""The few benchmarks that the regression command runs: many samples, in interleaved rounds."""

from . import cases
from ._base import by_name
from .fit import _Fit
from .predict import _Batch


class _Steady:
    rounds = 3
    repeat = (8, 20, 1.5)


class Fit(_Steady, _Fit):
    cases = by_name(cases.GUARD)


class Predict(_Steady, _Batch):
    cases = by_name(cases.GUARD[:1])
