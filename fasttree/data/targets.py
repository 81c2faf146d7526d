"""y, `sample_weight` and `class_weight` become checked arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.multiclass import check_classification_targets

MAX_CLASSES = 65_536  # every node stores a share for each


@dataclass(frozen=True)
class Targets:
    """`y` has a column for each output: float64 numbers, or positions in that output's classes."""

    y: np.ndarray
    classes: list[np.ndarray] | None

    @property
    def n_classes(self) -> np.ndarray:
        if self.classes is None:
            return np.ones(self.y.shape[1], np.intp)
        return np.array([len(labels) for labels in self.classes], np.intp)


def read_targets(
    y: Any, n_rows: int, owner: str, *, classify: bool, are_counts: bool = False
) -> Targets:
    if y is None:
        raise ValueError(
            f"This {owner} estimator requires y to be passed, but the target y is None."
        )
    if issparse(y):
        raise TypeError("Sparse data was passed for y, but dense data is required.")
    plain_kinds = "biufU" if classify else "biuf"
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in plain_kinds):
        if np.ma.is_masked(y):
            raise ValueError("Input y contains masked values.")
        dtype = None if classify else np.float64
        try:
            y = check_array(y, ensure_2d=False, dtype=dtype, ensure_all_finite=False)
        except ValueError as error:
            raise ValueError(f"{owner} cannot read y: {error}") from None
    if are_counts:
        check_counts(y.min(initial=0), y.max(initial=0))
    if len(y) != n_rows:
        raise ValueError(
            f"Number of labels={len(y)} does not match number of samples={n_rows}: "
            "X and y have inconsistent numbers of samples."
        )
    y = y.reshape(n_rows, -1)
    if not classify:
        y = np.ascontiguousarray(y, np.float64)
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        assert_all_finite(y, input_name="y")
    if not classify:
        return Targets(y, None)
    classes, labels = zip(*map(_encode_labels, y.T), strict=True)
    if (n_classes := max(map(len, classes))) > MAX_CLASSES:
        raise ValueError(
            f"y has {n_classes:,} classes; the limit is {MAX_CLASSES:,}. Is it a regression target?"
        )
    return Targets(np.column_stack(labels), list(classes))


def check_counts(lowest: float, highest: float) -> None:
    if lowest < 0:
        raise ValueError(
            "Some value(s) of y are negative which is not allowed for Poisson regression."
        )
    if highest == 0:
        raise ValueError(
            "y is not positive anywhere. Sum of y is not strictly positive which is necessary for "
            "Poisson regression."
        )


def _encode_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if y.dtype.kind == "O":
        return _encode_objects(y)
    if y.dtype.kind == "f" and not np.array_equal(y, np.floor(y)):
        check_classification_targets(y)
    if y.dtype.kind in "biuf" and y.min() >= 0 and y.max() < min(MAX_CLASSES, 4 * len(y)):
        small = y.astype(np.intp, copy=False)  # the usual labels, which need no sort
        is_present = np.zeros(small.max() + 1, bool)
        is_present[small] = True
        classes = np.flatnonzero(is_present).astype(y.dtype)
        labels = (np.cumsum(is_present) - is_present).astype(np.uint16)[small]
    else:
        classes = np.unique(y)
        labels = np.searchsorted(classes, y).astype(np.uint16)
    if 2 * len(classes) > len(y) or y.dtype.kind not in "biufU":
        check_classification_targets(y)  # warns that y may be a regression target
    return classes, labels


def _encode_objects(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hash the labels: sorting Python objects would take longer than growing the tree."""
    cells = y.tolist()
    distinct = set(cells)
    if not all(isinstance(label, str) for label in distinct):
        if any(isinstance(label, str) for label in distinct):
            odd = next(label for label in distinct if not isinstance(label, str))
            raise ValueError(f"Input y contains {odd!r} among text labels: a missing value or NaN?")
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    classes = sorted(distinct)
    position = {label: index % MAX_CLASSES for index, label in enumerate(classes)}
    labels = np.fromiter(map(position.__getitem__, cells), np.uint16, len(cells))
    return np.array(classes, object), labels


def read_sample_weight(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, str):
        raise TypeError(
            f"sample_weight takes a weight for each row, not the name {sample_weight!r}."
        )
    if isinstance(sample_weight, int | float | np.number):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}!")
    _check_weights(weights, "sample_weight")
    return weights


def _check_weights(weights: np.ndarray, name: str) -> None:
    if not np.isfinite(weights).all():
        raise ValueError(f"{name} must be finite.")
    if weights.min() < 0:
        raise ValueError(f"Negative values in data passed to `{name}`: {weights.min()}.")
    if not weights.any():
        raise ValueError(f"{name} makes all weights zero; it must contain a non-zero number.")


def apply_class_weight(
    class_weight: Any, targets: Targets, weights: np.ndarray | None
) -> np.ndarray | None:
    """Multiply `weights` by each row's class weights. "balanced" evens out weight, not rows."""
    if class_weight is None or targets.classes is None:
        return weights
    per_output = class_weight_by_output(class_weight, len(targets.classes))
    product = np.ones(len(targets.y)) if weights is None else weights.copy()
    for choice, classes, labels in zip(per_output, targets.classes, targets.y.T, strict=True):
        product *= weigh_classes(choice, classes, labels, weights)[labels]
    _check_weights(product, "class_weight")
    return product


def class_weight_by_output(class_weight: Any, n_outputs: int) -> list:
    if isinstance(class_weight, dict) and n_outputs > 1:
        raise ValueError(
            "For multi-output, class_weight should be a list of dicts, or the string 'balanced'."
        )
    per_output = class_weight if isinstance(class_weight, list) else [class_weight] * n_outputs
    if len(per_output) != n_outputs:
        raise ValueError(
            "For multi-output, number of elements in class_weight should match number of outputs. "
            f"Got {len(per_output)} element(s) while having {n_outputs} outputs."
        )
    return per_output


def weigh_classes(
    choice: Any, classes: np.ndarray, labels: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    if choice is None:
        return np.ones(len(classes))
    if isinstance(choice, str):
        totals = np.bincount(labels, weights, len(classes))
        even = totals.sum() / np.count_nonzero(totals)
        return np.divide(even, totals, out=np.zeros(len(classes)), where=totals > 0)
    names = classes.tolist()
    unweighted = [name for name in names if name not in choice]
    if unweighted and len(names) - len(unweighted) != len(choice):  # likely a misspelt key
        raise ValueError(f"The classes, {unweighted}, are not in class_weight")
    return np.array([choice.get(name, 1.0) for name in names], np.float64)
