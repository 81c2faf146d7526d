"""The measures that trees are grown by, as plain functions for checking a split by hand."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["entropy", "gain", "gain_ratio", "gini", "sse"]


def gini(y: ArrayLike) -> float:
    """Return the chance that two labels drawn from `y`, with replacement, differ.

    Examples
    --------
    >>> gini(["stay", "stay", "stay", "leave"])
    0.375
    """
    shares = _shares(y)
    return float(shares @ (1 - shares))


def entropy(y: ArrayLike) -> float:
    """Return the entropy of the labels `y`, in bits."""
    shares = _shares(y)
    return float(shares @ np.log2(1 / shares))


def sse(y: ArrayLike) -> float:
    """Return the sum of the squared distances of the numbers `y` from their mean."""
    numbers = _column(y, "y").astype(np.float64)
    if not np.isfinite(numbers).all():
        raise ValueError("y contains NaN or infinity.")
    if len(numbers) == 0:
        return 0.0
    offsets = numbers - numbers[0]  # equal numbers give exactly 0, and large ones lose no digits
    return float(np.square(offsets - offsets.mean()).sum())


_MEASURES: dict[str, Callable[[np.ndarray], float]] = {
    "gini": gini,
    "entropy": entropy,
    "log_loss": entropy,
    "sse": sse,
    "squared_error": lambda y: sse(y) / len(y),
}


def gain(y: ArrayLike, groups: ArrayLike, criterion: str = "gini") -> float:
    """Return the impurity that splitting `y` into `groups` removes.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
    groups : array-like of shape (n_samples,)
        Each row's child, as any label. There may be any number of children.
    criterion : {"gini", "entropy", "log_loss", "squared_error", "sse"}, default="gini"
        Children count by their share of the rows. "sse" is a sum already, so it gives the fall
        in the sum of squares, where "squared_error" gives the fall in their mean.
    """
    if criterion not in _MEASURES:
        raise ValueError(f"criterion must be one of {list(_MEASURES)}, not {criterion!r}.")
    measure = _MEASURES[criterion]
    targets = _column(y, "y") if criterion in ("sse", "squared_error") else _codes(y, "y")
    child_of = _codes(groups, "groups")
    if len(targets) != len(child_of):
        raise ValueError(f"y has {len(targets)} rows, but groups has {len(child_of)}.")
    if len(targets) == 0:
        return 0.0
    sizes = np.bincount(child_of)
    children = np.split(targets[np.argsort(child_of, kind="stable")], np.cumsum(sizes)[:-1])
    weights = np.ones(len(sizes)) if criterion == "sse" else sizes / len(targets)
    return max(0.0, measure(targets) - float(weights @ [measure(child) for child in children]))


def gain_ratio(y: ArrayLike, groups: ArrayLike) -> float:
    """Return the information gain over the entropy of `groups`, or 0 for a single group."""
    information, split_information = gain(y, groups, "entropy"), entropy(groups)
    return information / split_information if split_information else 0.0


def _column(cells: ArrayLike, name: str) -> np.ndarray:
    column = np.asarray(cells)
    if column.dtype.kind in "US":  # NumPy would spell a list's NaN "nan", and its 1 "1"
        column = np.asarray(cells, object)
    if column.ndim == 2 and column.shape[1] == 1:
        return column[:, 0]
    if column.ndim != 1:
        raise ValueError(f"{name} must be one column, but has shape {column.shape}.")
    return column


def _codes(labels: ArrayLike, name: str) -> np.ndarray:
    """Number the distinct labels from 0."""
    column = _column(labels, name)
    if column.dtype == object:
        code_of: dict[object, int] = {}
        codes = np.array([code_of.setdefault(label, len(code_of)) for label in column], np.intp)
        distinct = list(code_of)
    else:
        uniques, codes = np.unique(column, return_inverse=True)
        distinct = uniques.tolist()
    # NaN and NaT differ from themselves, and comparing pandas' NA gives NA.
    if any(label is None or (label == label) not in {True} for label in distinct):
        raise ValueError(f"{name} contains a missing value (NaN or None).")
    return codes


def _shares(y: ArrayLike) -> np.ndarray:
    codes = _codes(y, "y")
    return np.bincount(codes) / max(1, len(codes))
