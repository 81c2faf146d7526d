"""Checks on X where it is an array, a nested list or a sparse matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from fasttree.data.cells import holds_only_numbers, native_numbers

MAX_ROWS = 2**30  # so that a full tree's nodes can be numbered in 31 bits
MAX_FEATURES = 2**29

_READY_DTYPES = frozenset(np.dtype(code) for code in "fd" + np.typecodes["AllInteger"])


def is_ready(X: Any) -> bool:
    """Tell whether X is a valid table as it stands, so that nothing else need look at it."""
    if type(X) is not np.ndarray or X.ndim != 2 or X.dtype not in _READY_DTYPES:
        return False
    n_rows, n_features = X.shape
    return 0 < n_rows <= MAX_ROWS and 0 < n_features <= MAX_FEATURES


def check_size(shape: tuple[int, ...], owner: str) -> None:
    """Refuse a table that is empty, or too large for 32-bit row and feature numbers."""
    limits = ("sample(s)", MAX_ROWS), ("feature(s)", MAX_FEATURES)
    for size, (unit, limit) in zip(shape, limits, strict=False):
        if not 0 < size <= limit:
            bound = f"a maximum of {limit} is allowed" if size else "a minimum of 1 is required"
            raise ValueError(
                f"Found X with {size} {unit} (shape={shape}) while {bound} by {owner}."
            )


def read_dense(X: Any, has_labels: bool, owner: str) -> np.ndarray:
    """Return X as a 2-D array: of native numbers if it is all numbers, or else of what it holds.

    Where X `has_labels`, cells keep their own types: NumPy would turn the numbers of a list into
    text beside text, and round its long integers beside floats.
    """
    if is_ready(X):
        return X
    if isinstance(X[0] if isinstance(X, list | tuple) and X else X, Mapping):
        raise TypeError(
            f"{owner} takes a frame or an array, not dicts. Pass pandas.DataFrame([row]) for one "
            "row, or pandas.DataFrame(X) for several."
        )
    check_size(getattr(X, "shape", ()), owner)
    array = check_array(X, dtype=None, ensure_all_finite=False, estimator=owner, input_name="X")
    if isinstance(X, list | tuple) and (has_labels or array.dtype.kind in "SU"):
        array = np.array(X, dtype=object)
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        keeps_types = has_labels or array.dtype.kind not in "biuf"
        array = np.where(X.mask, None if keeps_types else np.nan, array)  # type: ignore[arg-type]
    if array.dtype.kind in "biuf":
        return native_numbers(array)
    if array.dtype.kind == "O" and not has_labels and holds_only_numbers(array):
        return array.astype(np.float64)
    return array


def read_sparse(X: Any, layout: str, owner: str) -> Any:
    """Return X as a canonical float matrix in `layout`, sharing its arrays where they fit."""
    check_size(X.shape, owner)
    if X.ndim != 2 or X.dtype.kind == "c":
        check_array(X, accept_sparse=True, estimator=owner, input_name="X")  # says what is wrong
    matrix = _with_checked_indices(X).asformat(layout)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if matrix.dtype.char not in "fd":
        matrix.data = matrix.data.astype(np.float32 if matrix.dtype.itemsize < 4 else np.float64)
    if matrix.nnz and np.isnan(matrix.data.min()):
        raise ValueError(
            f"Input X contains NaN. {owner} accepts missing values in a dense array or a frame, "
            "but not in a sparse matrix."
        )
    return matrix


def _with_checked_indices(X: Any) -> Any:
    """Wrap X's arrays in a new matrix, as SciPy's conversions trust indices and cached flags."""
    if X.format == "coo":
        return sparse.coo_array((X.data, X.coords), shape=X.shape)
    if X.format not in ("csr", "csc", "bsr"):
        return _with_checked_indices(X.tocoo())
    arrays = tuple(np.ascontiguousarray(array) for array in (X.data, X.indices, X.indptr))
    try:
        matrix = getattr(sparse, f"{X.format}_array")(arrays, shape=X.shape)
        if np.any(matrix.indptr[1:] < matrix.indptr[:-1]):  # SciPy skips this if nothing is stored
            raise ValueError("indptr must be a non-decreasing sequence")
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"X is not a valid {X.format.upper()} matrix: {error}.") from error
    return matrix
