"""Loading a *group* of eight dense features: a vector for each row, and a lane for each feature.

A lane holds codes, or the random splitter's values, and NaN where they are missing. The lane of a
category or of a sorted list holds zeros.
"""

from typing import Any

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


@helper
def load_group(
    worker: Any, node: Any, directory: np.ndarray, group: Vector, rows: np.ndarray
) -> None:
    """Fill the screen's block with the features whose numbers are in `group`."""
    source, block = worker.source, worker.scratch.screen.block
    if not node.is_tiled:
        _load_stored(source, directory, group, node.end - node.start, rows, block, VECTOR_LENGTH)
        return
    is_run = worker.rules.max_features == len(source.features)  # a tiled node leaves none out
    for place in range(len(rows)):
        at = source.place_in_tile[rows[place]]
        if is_run:
            values = load(source.tile[at], int(lane_of(group, 0)))
        else:
            values = pick(source.tile, at, group)
        store(block, place * VECTOR_LENGTH, values)


@helper
def find_extremes(
    worker: Any, node: Any, rows: np.ndarray, group: Vector
) -> tuple[Vector, Vector, bool]:
    """Return each lane's lowest and highest value, and whether any might be missing.

    The group is loaded a block at a time, and the last block stays loaded.
    """
    block, lowest, highest = worker.scratch.screen.block, spread(np.inf), spread(-np.inf)
    block_rows, checksum = len(block) // VECTOR_LENGTH, spread(0.0)
    for start in range(0, len(rows), block_rows):
        part = span(rows, start, min(start + block_rows, len(rows)))
        load_group(worker, node, worker.source.directory, group, part)
        for place in range(len(part)):
            values = load(block, place * VECTOR_LENGTH)
            lowest, highest = smaller(values, lowest), larger(values, highest)
            checksum = checksum + values
    return lowest, highest, bits_of(checksum != checksum) != 0


@helper
def _load_stored(
    source: Any,
    directory: np.ndarray,
    group: Vector,
    node_rows: int,
    rows: np.ndarray,
    out: np.ndarray,
    step: int,
) -> None:
    found_at = (
        pick(directory, STORAGE, group),
        pick(directory, COLUMN, group),
        pick(directory, LAST_VALUE, group),
    )
    raw = raw_for(source, node_rows)
    is_written = _load_matrix(source.binned, BINNED, found_at, rows, out, step, False)
    is_written = _load_matrix(source.ranks, RANKED, found_at, rows, out, step, is_written)
    is_written = _load_matrix(raw, RAW, found_at, rows, out, step, is_written)
    for place in range(0 if is_written else len(rows)):
        store(out, place * step, spread(0.0))


@inlined
def _load_matrix(
    matrix: np.ndarray,
    storage: int,
    found_at: tuple[Vector, Vector, Vector],
    rows: np.ndarray,
    out: np.ndarray,
    step: int,
    is_written: bool,
) -> bool:
    """Fill the lanes of one storage. Tell whether `out` has been written to by now."""
    storages, columns, last_values = found_at
    is_here = storages == storage
    if not bits_of(is_here):
        return is_written
    columns, (_, column_stride) = where(is_here, columns, 0.0), matrix.strides
    first = int(lane_of(columns, 0))
    is_run = column_stride == matrix.itemsize and not bits_of(columns != lane_numbers() + first)
    for place in range(len(rows)):
        values = load(matrix[rows[place]], first) if is_run else pick(matrix, rows[place], columns)
        values = where(values > last_values, np.nan, values)
        others = load(out, place * step) if is_written else spread(0.0)
        store(out, place * step, where(is_here, values, others))
    return True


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
