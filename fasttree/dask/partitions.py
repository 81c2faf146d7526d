"""Dask collections as lists of partitions that hold the same rows of X, y and the weights."""

from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.dataframe.dispatch import concat


def check_features(X: Any) -> Any:
    """Return X with whole rows in each partition."""
    if isinstance(X, dd.DataFrame):
        return X
    if not isinstance(X, da.Array):
        raise TypeError(
            f"X must be a Dask array or data frame, but is a {type(X).__name__}. Data in memory "
            "goes to the estimator's own methods."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, but has {X.ndim}.")
    if not isinstance(X._meta, np.ndarray):
        raise TypeError(f"X must have dense NumPy chunks, but has {type(X._meta).__name__} chunks.")
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def align(X: Any, y: Any, sample_weight: Any) -> list[tuple]:
    """Return a delayed `(X, y, sample_weight)` for each partition."""
    X = check_features(X)
    features = list(np.ravel(X.to_delayed())) if isinstance(X, da.Array) else _parts(X)
    weights = [None] * len(features)
    if sample_weight is not None:
        weights = _cut_like(X, len(features), sample_weight, "sample_weight")
    return list(zip(features, _cut_like(X, len(features), y, "y"), weights, strict=True))


def _parts(frame: Any) -> list:
    """Dask's optimiser would merge files differently for each selection of columns."""
    return frame.to_delayed(optimize_graph=False)


def _cut_like(X: Any, n_partitions: int, column: Any, name: str) -> list:
    if isinstance(column, dd.Series | dd.DataFrame):
        parts = _parts(column)
    elif isinstance(column, da.Array) and column.ndim in (1, 2):
        chunks: dict[int, Any] = {1: -1} if column.numblocks[1:] > (1,) else {}
        if isinstance(X, da.Array) and not np.isnan(X.shape[0] + column.shape[0]):
            check_lengths(X.shape[0], column.shape[0], name, "")
            chunks[0] = X.chunks[0]
        parts = list(np.ravel((column.rechunk(chunks) if chunks else column).to_delayed()))
    else:
        raise TypeError(
            f"{name} must be a Dask series, data frame or array of 1 or 2 dimensions, but is "
            f"{column!r:.80}."
        )
    if len(parts) != n_partitions:
        raise ValueError(
            f"X has {n_partitions} partitions, but {name} has {len(parts)}. Pass a data frame "
            "and its own column, not their `.values`, or partition the two alike."
        )
    return parts


def check_lengths(n_rows: int, length: int, name: str, where: str) -> None:
    if length != n_rows:
        raise ValueError(f"X has {n_rows} rows{where}, but {name} has {length}.")


def check_partition(X: Any, y: Any, sample_weight: Any) -> None:
    """Refuse rows that would be paired wrongly."""
    for name, column in (("y", y), ("sample_weight", sample_weight)):
        if column is not None:
            check_lengths(len(X), len(column), name, " in one of its partitions")


def take(part: Any, rows: np.ndarray) -> Any:
    return part[rows] if isinstance(part, np.ndarray) else part.take(rows).reset_index(drop=True)


def join(parts: list) -> Any:
    """Stack partitions. A category gets the levels of them all."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if isinstance(parts[0], np.ndarray):
        return (np.ma if any(map(np.ma.isMaskedArray, parts)) else np).concatenate(parts)
    return concat([part.reset_index(drop=True) for part in parts])
