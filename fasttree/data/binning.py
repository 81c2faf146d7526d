"""Columns become one- or two-byte codes: plan the bins on a sample, then place every cell."""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, count_below, either
from fasttree._jit import inlined, kernel, readonly
from fasttree._threads import even_spans, map_in_threads
from fasttree.data.bin_edges import BinEdges, plan_bins
from fasttree.data.entries import unsigned
from fasttree.data.loading import load_columns, row_spans, take_rows
from fasttree.tree.table import Table, dense_tiles

ROWS_PER_BLOCK = 256  # these rows stay in cache while each of their columns is placed
CELLS_PER_GROUP = 1 << 19
FAN = 2 * VECTOR_LENGTH  # a value is compared with this many edges at once

FOUND = np.dtype((np.record, [("has_gaps", "?"), ("has_strays", "?")]))


class _Ladders(NamedTuple):
    """Each column's edges but its last, whose bin takes all the rest, padded with infinity."""

    fine: np.ndarray
    coarse: np.ndarray  # the last of every FAN fine edges

    @classmethod
    def of(cls, bins: BinEdges) -> "_Ladders":
        n_inner = int(bins.n_bins.max()) - 1
        group = FAN if n_inner < FAN else FAN * FAN
        fine = np.full((len(bins.n_bins), (n_inner // group + 1) * group), np.inf)
        is_inner = np.arange(1, n_inner + 1) < bins.n_bins[:, np.newaxis]
        np.copyto(fine[:, :n_inner], bins.edges[:, :n_inner], where=is_inner)
        return cls(fine, fine[:, FAN - 1 :: FAN].copy())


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
    sample = table if rows is None else take_rows(table, rows, features)
    n_rows = sample.shape[0]
    bins = BinEdges.allocate(len(features), max_bins)
    dtype = (
        np.float32 if getattr(table, "dtype", None) == np.float32 else np.float64
    )  # sorts faster

    def plan_group(span: tuple[int, int]) -> None:
        group = slice(*span)
        values = np.empty((len(features[group]), n_rows), dtype)
        load_columns(sample, features[group], values)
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
    ladders, found = _Ladders.of(bins), np.zeros(len(features), FOUND)
    max_code = np.iinfo(codes.dtype).max

    def assign(span: tuple[int, int]) -> None:
        for first, tile, columns in dense_tiles(table, features, *span):
            out = codes[first : first + len(tile)]
            _assign(tile, columns, bins, ladders, max_code, out, readonly(positions), found)

    map_in_threads(assign, row_spans(table.shape[0], len(features), n_threads), n_threads)
    return found


@inlined
def _count_fan(edges: np.ndarray, start: int, value: Any) -> int:
    return count_below(edges, start, value) + count_below(edges, start + VECTOR_LENGTH, value)


@inlined
def _place(
    values: np.ndarray, ladders: _Ladders, bins: BinEdges, index: int, n_steps: int, out: np.ndarray
) -> tuple[int, int]:
    """Code one column's `values`. Count those that are missing, and those that equal no edge."""
    fine, coarse, edges = ladders.fine[index], ladders.coarse[index], bins.edges[index]
    n_bins, is_exact, n_missing, n_unlisted = bins.n_bins[index], bins.is_exact[index], 0, 0
    for row in range(len(values)):
        value, start = np.float64(values[row]), 0
        if n_steps > 2:
            size = len(coarse) // FAN
            while size > 1:
                half = size >> 1
                start += FAN * half * (coarse[unsigned(start + FAN * half - 1)] < value)
                size -= half
        if n_steps > 1:
            start = FAN * (start + _count_fan(coarse, start, value))
        code = start + _count_fan(fine, start, value)
        if is_exact:
            n_unlisted += edges[unsigned(code)] != value
        n_missing += np.isnan(value)
        out[row] = np.uint16(either(np.isnan(value), n_bins, code))
    return n_missing, n_unlisted


@kernel
def _assign(
    tile: np.ndarray,
    columns: np.ndarray,
    bins: BinEdges,
    ladders: _Ladders,
    max_code: int,
    codes: np.ndarray,
    positions: np.ndarray,
    found: np.ndarray,
) -> None:
    for start in range(0, len(tile), ROWS_PER_BLOCK):
        for index in range(len(columns)):
            rows, n_bins = slice(start, start + ROWS_PER_BLOCK), bins.n_bins[index]
            values, out = tile[rows, columns[index]], codes[rows, positions[index]]
            if n_bins <= FAN:  # a copy of the loop for each number of steps
                n_missing, n_unlisted = _place(values, ladders, bins, index, 1, out)
            elif n_bins <= FAN * FAN:
                n_missing, n_unlisted = _place(values, ladders, bins, index, 2, out)
            else:
                n_missing, n_unlisted = _place(values, ladders, bins, index, 3, out)
            if n_unlisted > (n_missing if n_bins <= max_code else 0):
                found[index].has_strays = True
            if n_missing:
                found[index].has_gaps = True
