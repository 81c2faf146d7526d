"""Reading one dense feature's codes for some rows, wherever they are stored."""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import prefetch, span
from fasttree._jit import helper, inlined, unrolled
from fasttree.data.entries import make_entry, signed, unsigned
from fasttree.data.storage import BINNED, RANKED, RAW, SORTED
from fasttree.growth.screen.findings import BLOCK_ROWS

ROWS_AHEAD = 32
MIN_COLUMN_ROWS, MIN_COLUMN_SHARE = 2048, 1 / 12  # of a node that reads raw values by column


class Column(NamedTuple):
    """Where a feature's codes are. Those of a SORTED feature are at `position` in the tile."""

    storage: int
    position: int
    shift: int  # rough codes lack this many bits
    missing_code: int


@inlined
def has_list(node: Any, feature: Any) -> bool:
    return feature.storage == SORTED and not node.is_tiled


@inlined
def column_of(source: Any, index: int) -> Column:
    feature = source.features[unsigned(index)]
    position = index if feature.storage == SORTED else signed(feature.position)
    return Column(signed(feature.storage), position, 0, feature.missing_code)


@inlined
def rough_column_of(source: Any, index: int, n_rows: int) -> Column:
    """Prefer the feature's rough codes, if it has any and the node is large."""
    feature = source.features[unsigned(index)]
    if feature.rough_shift == 0 or n_rows <= BLOCK_ROWS:
        return column_of(source, index)
    position, shift = signed(feature.rough_position), signed(feature.rough_shift)
    return Column(BINNED, position, shift, feature.missing_code)


@inlined
def raw_for(source: Any, n_rows: int) -> np.ndarray:
    """Return the raw values in the memory order that a node of `n_rows` reads faster."""
    is_dense = n_rows > max(MIN_COLUMN_ROWS, MIN_COLUMN_SHARE * len(source.raw))
    return source.raw_columns.T if is_dense and len(source.raw_columns) else source.raw


@inlined
def row_ahead(rows: np.ndarray, place: int) -> int:
    return signed(rows[unsigned(min(place + ROWS_AHEAD, len(rows) - 1))])


@inlined
def fetch_ahead(binned: np.ndarray, rows: np.ndarray, place: int, column: int) -> None:
    """Start loading a later row's code, while the one at `place` is worked on."""
    prefetch(binned[unsigned(row_ahead(rows, place))], column)


@inlined
def binned_code(source: Any, rows: np.ndarray, place: int, position: int) -> int:
    fetch_ahead(source.binned, rows, place, position)
    return signed(source.binned[rows[unsigned(place)], unsigned(position)])


@inlined
def code_at(source: Any, column: Column, row: Any) -> int:
    if column.storage == BINNED:
        return signed(source.binned[row, unsigned(column.position)])
    if column.storage == RANKED:
        return signed(source.ranks[row, unsigned(column.position)])
    value = source.tile[source.place_in_tile[row], unsigned(column.position)]
    return int(value if value < column.missing_code else column.missing_code)


@helper
def rows_differ(source: Any, column: Column, rows: np.ndarray) -> bool:
    """Tell whether the feature varies. One that does usually shows it within a few rows."""
    if column.storage == RAW:
        return _differ(raw_for(source, len(rows)), unsigned(column.position), rows)
    if column.storage == BINNED:
        return _differ(source.binned, unsigned(column.position), rows)
    first, place = code_at(source, column, rows[0]), 1
    while place < len(rows) and code_at(source, column, rows[place]) == first:
        place += 1
    return place < len(rows)


@inlined
def _differ(matrix: np.ndarray, position: Any, rows: np.ndarray) -> bool:
    first = matrix[rows[0], position]
    for row in rows:
        value = matrix[row, position]
        if value != first and (value == value or first == first):  # NaN is one value
            return True
    return False


@inlined
def entry_for(column: Column, code: int, row: Any) -> int:
    """A rough code becomes the lowest that it stands for."""
    return make_entry(min(code << column.shift, column.missing_code), row)


@helper
def list_rows(source: Any, column: Column, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Return an entry for each row."""
    storage, position = column.storage, column.position
    for place in range(len(rows) if storage == BINNED else 0):
        out[place] = entry_for(column, binned_code(source, rows, place, position), rows[place])
    for place in range(0 if storage == BINNED else len(rows)):
        out[place] = make_entry(code_at(source, column, rows[place]), rows[place])
    return span(out, 0, len(rows))


@inlined
def read_values(
    source: Any, column: Column, node_rows: int, rows: np.ndarray, out: np.ndarray
) -> None:
    """Copy codes, or raw values, as they are stored, into the floats `out`."""
    position = unsigned(column.position)
    if column.storage == BINNED:
        _read_column(source.binned, position, rows, out)
    elif column.storage == RANKED:
        _read_column(source.ranks, position, rows, out)
    elif column.storage == RAW:
        _read_column(raw_for(source, node_rows), position, rows, out)
    else:
        for place in range(len(rows)):
            out[place] = source.tile[source.place_in_tile[rows[place]], position]


@inlined
@unrolled
def _read_column(matrix: np.ndarray, position: Any, rows: np.ndarray, out: np.ndarray) -> None:
    for place in range(len(rows)):
        out[place] = matrix[rows[place], position]
