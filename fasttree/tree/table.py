"""The three forms that checked, numeric rows come in, and one way to read them all."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fasttree._instructions import CACHE_LINE, touch
from fasttree._jit import helper, kernel, readonly

TILE_CELLS = 1 << 18  # a tile stays in the CPU's cache
MIN_TILE_ROWS = 16
LINES_PER_READ = 4  # reading this many cache lines in order costs as much as one stray read


@dataclass(frozen=True)
class ColumnTable:
    """A frame as 1-D arrays of any real dtype, keyed by feature, with NaN for missing.

    A table that is only predicted on may leave out the features that no split reads.
    """

    shape: tuple[int, int]
    columns: Mapping[int, np.ndarray]


# A 2-D array of native real numbers, a canonical CSR or CSC matrix, or a frame's columns.
Table: TypeAlias = np.ndarray | ColumnTable | Any


def dense_tiles(
    table: Any, features: np.ndarray, start: int, stop: int
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield `(first_row, tile, columns)` over rows `[start, stop)`; a sparse table must be CSR.

    A tile is a read-only matrix that holds `features[i]` in `columns[i]`. It is a view where the
    table is an array, and is otherwise valid until the next is drawn.
    """
    if isinstance(table, np.ndarray):
        yield start, readonly(table[start:stop]), features
        return
    n_rows = min(stop - start, max(MIN_TILE_ROWS, TILE_CELLS // max(1, len(features))))
    columns = np.arange(len(features), dtype=features.dtype)
    tile = np.zeros((n_rows, len(features)), order="F")
    is_sparse = not isinstance(table, ColumnTable)
    if is_sparse:
        column_of = np.full(table.shape[1], -1, np.int32)
        column_of[features] = columns
        csr = readonly(table.indptr), readonly(table.indices), readonly(table.data)
    for first in range(start, stop, n_rows):
        rows = slice(first, min(first + n_rows, stop))
        part = tile[: rows.stop - first]
        if is_sparse:
            _scatter_rows(*csr, first, len(part), column_of, tile, False)
        else:
            for column, feature in enumerate(features.tolist()):
                part[:, column] = table.columns[feature][rows]
        yield first, readonly(part), columns
        if is_sparse:
            _scatter_rows(*csr, first, len(part), column_of, tile, True)


@helper
def stream_rows(tile: np.ndarray, start: int, stop: int, n_reads: int) -> None:
    """Bring rows into the cache in order, if that is cheaper than `n_reads` stray reads of each."""
    _, column_stride = tile.strides
    per_line = CACHE_LINE // tile.itemsize
    if column_stride == tile.itemsize and tile.shape[1] <= n_reads * LINES_PER_READ * per_line:
        for row in range(start, stop):
            for column in range(0, tile.shape[1], per_line):
                touch(tile[np.uint64(row)], column)


@kernel
def _scatter_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    first_row: int,
    n_rows: int,
    column_of: np.ndarray,
    tile: np.ndarray,
    erase: bool,
) -> None:
    """Write CSR rows into a zeroed tile, or erase them again, in time that follows non-zeros."""
    for row in range(n_rows):
        for stored in range(indptr[first_row + row], indptr[first_row + row + 1]):
            column = column_of[indices[stored]]
            if column >= 0:
                tile[row, column] = 0.0 if erase else data[stored]
