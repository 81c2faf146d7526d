"""Columns become one- or two-byte codes: plan the bins on a sample, then place every cell."""

from typing import NamedTuple

import numpy as np

from fasttree._jit import inlined, kernel, readonly
from fasttree._threads import even_spans, map_in_threads
from fasttree.data.bin_edges import BinEdges, plan_bins
from fasttree.data.entries import signed, unsigned
from fasttree.data.loading import CELLS_PER_TASK, load_columns, row_spans, take_rows
from fasttree.tree.table import Table, dense_tiles

CELLS_PER_BIN = 4
ROWS_PER_BLOCK = 256  # these rows stay in cache while each of their columns is placed

GRID = np.dtype((np.record, [("origin", "f8"), ("scale", "f8"), ("last", "f8"), ("reach", "i8")]))
FOUND = np.dtype((np.record, [("has_gaps", "?"), ("has_strays", "?")]))


class _Shortcuts(NamedTuple):
    """An even grid over each column, which takes a search to within `reach` bins of its end."""

    grids: np.ndarray
    first_codes: np.ndarray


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

    def plan_group(span: tuple[int, int]) -> None:
        group = slice(*span)
        values = np.empty((len(features[group]), n_rows))
        load_columns(sample, features[group], values)
        values.sort(axis=1)
        plan_bins(values, max_code, guess, cut, bins.select(group))

    n_groups = max(n_threads, 8 * len(features) * n_rows // CELLS_PER_TASK)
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
    n_cells = CELLS_PER_BIN * int(bins.n_bins.max())
    shortcuts = _Shortcuts(np.empty(len(features), GRID), np.empty((len(features), n_cells), "u2"))
    _lay_grids(bins, shortcuts)
    found = np.zeros(len(features), FOUND)
    max_code = np.iinfo(codes.dtype).max

    def assign(span: tuple[int, int]) -> None:
        for first, tile, columns in dense_tiles(table, features, *span):
            out = codes[first : first + len(tile)]
            _assign(tile, columns, bins, shortcuts, max_code, out, readonly(positions), found)

    map_in_threads(assign, row_spans(table.shape[0], len(features), n_threads), n_threads)
    return found


@inlined
def _cell_of(value: float, origin: float, scale: float, last: float) -> int:
    """Never decreases as `value` grows, which is all that the search relies on."""
    cell = (value - origin) * scale
    cell = cell if cell > 0.0 else 0.0
    return int(cell if cell < last else last)


@kernel
def _lay_grids(bins: BinEdges, shortcuts: _Shortcuts) -> None:
    for column in range(len(bins.n_bins)):
        edges, grid = bins.edges[column], shortcuts.grids[column]
        n_inner = bins.n_bins[column] - 1  # the last edge is never compared: its bin takes the rest
        n_cells = max(1, CELLS_PER_BIN * n_inner)
        span = edges[max(0, n_inner - 1)] - edges[0]
        grid.origin, grid.last, grid.reach = edges[0], n_cells - 1, 0
        grid.scale = (n_cells - 1) / span if 1e-300 < span < np.inf else 0.0
        code = 0
        for cell in range(n_cells):
            first = shortcuts.first_codes[column, cell] = code
            while code < n_inner and (
                _cell_of(edges[code], grid.origin, grid.scale, grid.last) <= cell
            ):
                code += 1
            grid.reach = max(grid.reach, code - first)


@kernel
def _assign(
    tile: np.ndarray,
    columns: np.ndarray,
    bins: BinEdges,
    shortcuts: _Shortcuts,
    max_code: int,
    codes: np.ndarray,
    positions: np.ndarray,
    found: np.ndarray,
) -> None:
    for start in range(0, len(tile), ROWS_PER_BLOCK):
        for index in range(len(columns)):
            edges, grid = bins.edges[index], shortcuts.grids[index]
            first_codes, n_bins = shortcuts.first_codes[index], bins.n_bins[index]
            origin, scale, last, reach = grid.origin, grid.scale, grid.last, grid.reach
            column, position = columns[index], unsigned(positions[index])
            n_unlisted = n_missing = 0
            for row in range(start, min(start + ROWS_PER_BLOCK, len(tile))):
                value = np.float64(tile[unsigned(row), column])
                code = signed(first_codes[unsigned(_cell_of(value, origin, scale, last))])
                remaining = reach
                while remaining:  # as many steps for every value, so the branch is predictable
                    step = (remaining + 1) >> 1
                    probe = min(code + step - 1, n_bins - 1)
                    code += step * (edges[unsigned(probe)] < value)
                    remaining -= step
                code = min(code, n_bins - 1)
                n_unlisted += edges[unsigned(code)] != value
                n_missing += np.isnan(value)
                codes[unsigned(row), position] = (n_bins & max_code) if np.isnan(value) else code
            if bins.is_exact[index] and n_unlisted > (n_missing if n_bins <= max_code else 0):
                found[index].has_strays = True
            if n_missing:
                found[index].has_gaps = True
