"""The bins that a dense table would get, for the sparse columns that have too many values."""

from typing import Any

import numpy as np

from fasttree.data.bin_edges import BinEdges, draw_sample, plan_bins, sample_size


def bin_sparse(
    matrix: Any, weights: np.ndarray | None, max_bins: int
) -> tuple[Any, dict[int, np.ndarray]]:
    """Return a CSC copy in which those columns hold bins, counted from zero's, and their edges."""
    n_rows, matrix = matrix.shape[0], matrix.astype(np.float64)
    rows = draw_sample(n_rows, weights, sample_size(n_rows, max_bins))
    every_row = np.ones(n_rows, np.intp) if weights is None else (weights > 0).astype(np.intp)
    everything = _Sample(every_row, max_bins)
    sample = everything if rows is None else _Sample(np.bincount(rows, minlength=n_rows), max_bins)
    edges = {}
    for feature in np.flatnonzero(np.diff(matrix.indptr) >= max_bins).tolist():
        stored = slice(*matrix.indptr[feature : feature + 2])
        values, rows = matrix.data[stored], matrix.indices[stored]
        whole = everything.plan(values, rows)
        if whole.is_exact[0]:
            continue
        bins = sample.plan(values, rows)
        bins = whole if bins.is_exact[0] else bins
        inner = edges[feature] = bins.edges[0, : bins.n_bins[0] - 1]
        matrix.data[stored] = np.searchsorted(inner, values) - np.searchsorted(inner, 0.0)
    return matrix, edges


class _Sample:
    """Rows, each taken some number of times. A column's zeros are laid out once, for all."""

    def __init__(self, counts: np.ndarray, max_bins: int) -> None:
        self.counts, self.max_bins, self.sorted = counts, max_bins, np.zeros((1, counts.sum()))

    def plan(self, values: np.ndarray, rows: np.ndarray) -> BinEdges:
        values, column = np.sort(np.repeat(values, self.counts[rows])), self.sorted[0]
        places = np.arange(len(values)) + (values > 0) * (len(column) - len(values))
        column[places] = values
        bins = BinEdges.allocate(1, self.max_bins)
        plan_bins(self.sorted, self.max_bins, False, True, bins)
        column[places] = 0.0
        return bins
