"""Columns become one- or two-byte codes: plan the bins on a sample, then place every cell."""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import FAN, count_fan
from fasttree._jit import helper, kernel, readonly, record, unrolled
from fasttree._reference import by_reference
from fasttree._threads import even_spans, map_in_threads
from fasttree._vectors import aligned_zeros
from fasttree.data.bin_edges import MAX_SAMPLE_ROWS, BinEdges, plan_bins
from fasttree.data.entries import signed, unsigned
from fasttree.data.loading import float_type, load_columns, row_spans, take_rows
from fasttree.tree.table import Table, dense_tiles, stream_rows

ROWS_PER_BLOCK = 256  # these rows stay in cache while each of their columns is placed
CELLS_PER_GROUP = 1 << 19
_LOWEST = np.float32(-np.inf)

FOUND = record(has_gaps="?", has_strays="?")


class _Ladders(NamedTuple):
    """Each column's edges but its last, whose bin takes all the rest, padded with infinity.

    They are rounded down to the values' own type, which changes no comparison with a value.
    """

    fine: np.ndarray
    coarse: np.ndarray  # the last of every FAN fine edges
    is_consecutive: np.ndarray  # the edges are whole numbers in a row, so no search is needed

    @classmethod
    def of(cls, bins: BinEdges, dtype: type) -> "_Ladders":
        n_inner = int(bins.n_bins.max()) - 1
        group = FAN if n_inner < FAN else FAN * FAN
        n_columns = len(bins.n_bins)
        fine = aligned_zeros(n_columns * (n_inner // group + 1) * group, dtype).reshape(
            n_columns, -1
        )
        coarse = aligned_zeros(fine.size // FAN, dtype).reshape(n_columns, -1)
        is_consecutive = np.empty(len(fine), bool)
        _fill_ladders(bins, ladders := cls(fine, coarse, is_consecutive))
        return ladders


@kernel
def _fill_ladders(bins: BinEdges, ladders: _Ladders) -> None:
    for index in range(len(bins.n_bins)):
        edges, n_bins = bins.edges[index], bins.n_bins[index]
        is_whole = edges[0] == np.floor(edges[0]) and abs(edges[0]) < 2.0**52
        is_consecutive = bins.is_exact[index] and is_whole
        for code in range(ladders.fine.shape[1]):
            edge = edges[code] if code < n_bins - 1 else np.inf
            ladders.fine[index, code] = edge
            if ladders.fine[index, code] > edge:
                ladders.fine[index, code] = np.nextafter(ladders.fine[index, code], _LOWEST)
            ladders.coarse[index, code // FAN] = ladders.fine[index, code]
            if code < n_bins and edges[code] != edges[0] + code:
                is_consecutive = False
        ladders.is_consecutive[index] = is_consecutive


def plan_columns(
    table: Table,
    features: np.ndarray,
    rows: np.ndarray | None,
    *,
    max_bins: int,
    max_code: int,
    guess: bool,
    cut: bool,
    n_threads: int = 1,
) -> BinEdges:
    """Plan the bins of `features` from `rows` (None for all); see `plan_bins`."""
    is_sampled = rows is not None and len(rows) <= MAX_SAMPLE_ROWS  # more are not worth a copy of X
    sample = take_rows(table, rows, features) if rows is not None and is_sampled else table
    n_rows = sample.shape[0]
    bins = BinEdges.allocate(len(features), max_bins)

    def plan_group(span: tuple[int, int]) -> None:
        group = slice(*span)
        values: np.ndarray = np.empty((len(features[group]), n_rows), float_type(table))
        load_columns(sample, features[group], values)
        if rows is not None and not is_sampled:
            values = values.take(rows, axis=1)
        values.sort(axis=1)
        plan_bins(values, max_code, guess, cut, bins.select(group))

    n_groups = max(n_threads, len(features) * n_rows // CELLS_PER_GROUP)
    map_in_threads(plan_group, even_spans(len(features), n_groups), n_threads)
    return bins


def assign_bins(
    table: Table,
    features: np.ndarray,
    bins: BinEdges,
    codes: np.ndarray,
    positions: np.ndarray,
    n_threads: int = 1,
) -> np.ndarray:
    """Write the codes of `features[i]` into `codes[:, positions[i]]`.

    Return what was `FOUND` in each. A stray is a value that a column's exact bins do not list.
    """
    dtype = float_type(table)
    ladders, found = _Ladders.of(bins, dtype), np.zeros(len(features), FOUND)
    max_code, positions = np.iinfo(codes.dtype).max, readonly(positions)

    def assign(span: tuple[int, int]) -> None:
        block: np.ndarray = np.empty(ROWS_PER_BLOCK, dtype)
        placed = np.empty(ROWS_PER_BLOCK, np.int32)
        for first, tile, columns in dense_tiles(table, features, *span):
            out = codes[first : first + len(tile)]
            _assign(tile, columns, bins, ladders, block, placed, max_code, out, positions, found)

    map_in_threads(assign, row_spans(table.shape[0], len(features), n_threads), n_threads)
    return found


@helper
@unrolled
def _search(values: np.ndarray, fine: np.ndarray, coarse: np.ndarray, codes: np.ndarray) -> None:
    """Count the edges below each value. Short passes keep many values in flight at once."""
    n_fans = len(coarse) // FAN
    for row in range(len(values)):
        codes[row] = FAN * count_fan(coarse, 0, values[row]) if n_fans == 1 else 0
    size = n_fans
    while size > 1:  # beyond FAN * FAN bins, first halve the range
        span = FAN * FAN * (size >> 1)
        for row in range(len(values)):
            codes[row] += span * (fine[unsigned(codes[row] + span - 1)] < values[row])
        size -= size >> 1
    for row in range(len(values) if n_fans > 1 else 0):
        codes[row] += FAN * count_fan(coarse, signed(codes[row]) // FAN, values[row])
    for row in range(len(values)):
        codes[row] += count_fan(fine, signed(codes[row]), values[row])


@helper
def _place(values: np.ndarray, ladders: Any, bins: Any, index: int, codes: np.ndarray) -> tuple:
    """Code one column's `values`. Count those that are missing, and those that equal no edge."""
    edges, n_bins, n_missing, n_unlisted = bins.edges[index], bins.n_bins[index], 0, 0
    if ladders.is_consecutive[index]:
        first, last = edges[0], n_bins - 1.0
        for row in range(len(values)):
            offset = values[row] - first
            offset = offset if offset > 0.0 else 0.0
            code = codes[row] = np.int32(offset if offset < last else last)
            n_unlisted += first + code != values[row]
    else:
        _search(values, ladders.fine[index], ladders.coarse[index], codes)
        for row in range(len(values) if bins.is_exact[index] else 0):
            n_unlisted += edges[unsigned(codes[row])] != values[row]
    for row in range(len(values)):
        n_missing += np.isnan(values[row])
        codes[row] = n_bins if np.isnan(values[row]) else codes[row]
    return n_missing, n_unlisted


@kernel
@unrolled
def _assign(
    tile: np.ndarray,
    columns: np.ndarray,
    bins: BinEdges,
    ladders: _Ladders,
    block: np.ndarray,
    codes: np.ndarray,
    max_code: int,
    out: np.ndarray,
    positions: np.ndarray,
    found: np.ndarray,
) -> None:
    edges, steps = by_reference(bins), by_reference(ladders)
    for start in range(0, len(tile), len(block)):
        values = block[: len(tile) - start]
        stream_rows(tile, start, start + len(values), len(columns))
        for index in range(len(columns)):
            column, position = columns[index], unsigned(positions[index])
            for row in range(len(values)):
                values[row] = tile[unsigned(start + row), column]
            n_missing, n_unlisted = _place(values, steps, edges, index, codes)
            for row in range(len(values)):
                out[unsigned(start + row), position] = codes[row] & max_code
            if n_unlisted > (n_missing if bins.n_bins[index] <= max_code else 0):
                found[index].has_strays = True
            if n_missing:
                found[index].has_gaps = True
