"""Encode a sparse matrix in memory proportional to its non-zeros."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fasttree._jit import kernel, readonly
from fasttree.data.dense_encoding import midpoints
from fasttree.data.entries import INDEX_MASK, code_of, index_of, make_entry
from fasttree.data.ranking import rank_columns
from fasttree.data.sparse_binning import bin_sparse
from fasttree.data.storage import FEATURE


@dataclass
class SparseEncoding:
    """The non-zeros, indexed both ways. A code is a rank among the values of the whole matrix."""

    features: np.ndarray
    values: np.ndarray  # by code
    zero_code: int
    column_starts: np.ndarray
    by_column: np.ndarray  # entries of (code, row), sorted within each column
    row_starts: np.ndarray
    by_row: np.ndarray  # entries of (place in `by_column`, feature)
    edges: dict[int, np.ndarray]  # of the features whose values are bins; see `bin_sparse`

    def thresholds(self, feature: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Return the thresholds between the entries `lower` and `upper`."""
        low, high = self.values[code_of(lower)], self.values[code_of(upper)]
        for binned in self.edges.keys() & set(feature.tolist()):
            edges, at = self.edges[binned], feature == binned
            zero_bin = np.searchsorted(edges, 0.0)
            low[at] = edges[low[at].astype(int) + zero_bin]
            high[at] = edges[high[at].astype(int) + zero_bin - 1]
        return midpoints(low, high)


def encode_sparse(matrix: Any, weights: np.ndarray | None, max_bins: int | None) -> SparseEncoding:
    """Encode a canonical CSC matrix, exactly unless there are `max_bins`."""
    if matrix.nnz >= INDEX_MASK:
        raise ValueError(f"X has {matrix.nnz:,} stored values; the limit is {INDEX_MASK - 1:,}.")
    matrix, edges = bin_sparse(matrix, weights, max_bins) if max_bins else (matrix, {})
    n_rows, n_features = matrix.shape
    is_kept = matrix.data != 0
    rows = matrix.indices[is_kept].astype(np.int32)
    columns = np.repeat(np.arange(n_features, dtype=np.int32), np.diff(matrix.indptr))[is_kept]
    stored = np.append(matrix.data[is_kept], 0.0).astype(np.float64)  # zero gets a rank too

    ranked = stored[np.newaxis].copy()
    n_values = int(rank_columns(ranked)[0])
    in_order = ranked.view(np.int64)[0]
    values = np.empty(n_values)
    values[code_of(in_order)] = stored[index_of(in_order)]

    features = np.zeros(n_features, FEATURE)
    features["missing_code"] = n_values
    column_starts, row_starts = _starts(columns, n_features), _starts(rows, n_rows)
    by_column, by_row = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    cursors = column_starts.copy(), row_starts.copy()
    _distribute(readonly(in_order), rows, columns, *cursors, by_column, by_row)
    zero_code = int(np.searchsorted(values, 0.0))
    return SparseEncoding(
        features, values, zero_code, column_starts, by_column, row_starts, by_row, edges
    )


def _starts(groups: np.ndarray, n_groups: int) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=n_groups))])


@kernel
def _distribute(
    in_order: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    next_in_column: np.ndarray,
    next_in_row: np.ndarray,
    by_column: np.ndarray,
    by_row: np.ndarray,
) -> None:
    for entry in in_order:
        stored = index_of(entry)
        if stored < len(rows):
            row, column = rows[stored], columns[stored]
            by_column[next_in_column[column]] = make_entry(code_of(entry), row)
            by_row[next_in_row[row]] = make_entry(next_in_column[column], column)
            next_in_column[column] += 1
            next_in_row[row] += 1
