"""Loading a *group* of eight dense features: a vector for each row, and a lane for each feature.

A lane holds codes, or the random splitter's values, and NaN where they are missing. The lane of a
category or of a sorted list holds zeros, or among raw values another column's.
"""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, span
from fasttree._jit import helper, inlined
from fasttree._vectors import (
    Vector,
    bits_of,
    lane_numbers,
    lane_of,
    larger,
    load,
    pick,
    smaller,
    spread,
    store,
    where,
)
from fasttree.data.entries import code_of, index_of, signed, unsigned
from fasttree.data.storage import BINNED, COLUMN, LAST_VALUE, RANKED, RAW, SORTED, STORAGE
from fasttree.growth.codes import raw_for
from fasttree.growth.scan import is_constant


class Extremes(NamedTuple):
    """Of the values in each lane. `checksum` is NaN if one is missing, and seldom otherwise."""

    lowest: Vector
    highest: Vector
    checksum: Vector


@inlined
def _no_extremes() -> Extremes:
    return Extremes(spread(np.inf), spread(-np.inf), spread(0.0))


@inlined
def _widen(seen: Extremes, values: Vector) -> Extremes:
    return Extremes(
        smaller(values, seen.lowest), larger(values, seen.highest), seen.checksum + values
    )


@inlined
def find_extremes(worker: Any, node: Any, rows: np.ndarray, group: Vector) -> Extremes:
    """Load the group a block at a time. The last block stays loaded."""
    block_rows, seen = len(worker.scratch.screen.block) // VECTOR_LENGTH, _no_extremes()
    for start in range(0, len(rows), block_rows):
        part = span(rows, start, min(start + block_rows, len(rows)))
        lowest, highest, checksum = load_group(worker, node, worker.source.directory, group, part)
        lowest, highest = smaller(lowest, seen.lowest), larger(highest, seen.highest)
        seen = Extremes(lowest, highest, checksum + seen.checksum)
    return seen


@helper
def load_group(
    worker: Any, node: Any, directory: np.ndarray, group: Vector, rows: np.ndarray
) -> Extremes:
    """Fill the screen's block with the features whose numbers are in `group`."""
    source, block, seen = worker.source, worker.scratch.screen.block, _no_extremes()
    if not node.is_tiled:
        n_rows = node.end - node.start
        return _load_stored(source, directory, group, n_rows, rows, block, VECTOR_LENGTH)
    is_run = worker.rules.max_features == len(source.features)  # a tiled node leaves none out
    for place in range(len(rows)):
        at = source.place_in_tile[rows[place]]
        if is_run:
            values = load(source.tile[at], int(lane_of(group, 0)))
        else:
            values = pick(source.tile, at, group)
        store(block, place * VECTOR_LENGTH, values)
        seen = _widen(seen, values)
    return seen


@inlined
def put_missing_first(block: np.ndarray, n_rows: int) -> None:
    """NaN is at or below no cut, and so counts on the right. Make it count on the left."""
    for at in range(0, n_rows * VECTOR_LENGTH, VECTOR_LENGTH):
        store(block, at, larger(load(block, at), -np.inf))


@helper
def _load_stored(
    source: Any,
    directory: np.ndarray,
    group: Vector,
    node_rows: int,
    rows: np.ndarray,
    out: np.ndarray,
    step: int,
) -> Extremes:
    """Load each storage's lanes in turn. Raw values are never stored beside codes."""
    storages = pick(directory, STORAGE, group)
    found_at = storages, pick(directory, COLUMN, group), pick(directory, LAST_VALUE, group)
    seen = Extremes(spread(0.0), spread(0.0), spread(0.0))
    if bits_of(storages == RAW):
        return _load_matrix(raw_for(source, node_rows), RAW, found_at, rows, out, step, False)
    has_binned = bits_of(storages == BINNED) != 0
    if has_binned:
        seen = _load_matrix(source.binned, BINNED, found_at, rows, out, step, False)
    if bits_of(storages == RANKED):
        return _load_matrix(source.ranks, RANKED, found_at, rows, out, step, has_binned)
    for place in range(0 if has_binned else len(rows)):
        store(out, place * step, spread(0.0))
    return seen


@inlined
def _load_matrix(
    matrix: np.ndarray,
    storage: int,
    found_at: tuple[Vector, Vector, Vector],
    rows: np.ndarray,
    out: np.ndarray,
    step: int,
    is_written: bool,
) -> Extremes:
    """Fill the lanes of one storage, and keep the others if `out` `is_written` already."""
    storages, columns, last_values = found_at
    is_here, (_, column_stride), seen = storages == storage, matrix.strides, _no_extremes()
    columns = where(is_here, columns, 0.0)
    first = int(lane_of(columns, 0))
    is_run = column_stride == matrix.itemsize and not bits_of(columns != lane_numbers() + first)
    for place in range(len(rows)):
        values = load(matrix[rows[place]], first) if is_run else pick(matrix, rows[place], columns)
        if storage != RAW:
            others = load(out, place * step) if is_written else spread(0.0)
            values = where(is_here, where(values > last_values, np.nan, values), others)
        store(out, place * step, values)
        seen = _widen(seen, values)
    return seen


@helper
def make_tile(source: Any, rows: np.ndarray, start: int) -> None:
    """Load all features of a small node, so that nothing below it needs the sorted lists."""
    tile, cells, (_, width) = source.tile, source.tile_cells, source.tile.shape
    for place in range(len(rows)):
        source.place_in_tile[rows[place]] = place
    for first in range(0, len(source.features), VECTOR_LENGTH):
        group, out = lane_numbers() + first, span(cells, first, len(cells))
        _load_stored(source, source.directory, group, len(rows), rows, out, width)
    for index in range(len(source.features) if source.has_lists() else 0):
        feature = source.features[index]
        if feature.storage != SORTED:
            continue
        entries = span(source.sorted_lists[unsigned(feature.position)], start, start + len(rows))
        is_stale = is_constant(entries)  # it was not partitioned, and may name other nodes' rows
        for place in range(len(rows)):
            at = place if is_stale else signed(source.place_in_tile[index_of(entries[place])])
            code = float(code_of(entries[place]))
            tile[unsigned(at), index] = code if code < float(feature.missing_code) else np.nan
