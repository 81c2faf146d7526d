"""Loading a *group* of eight dense features for the screen: a vector a row, and a lane a feature.

A lane holds codes, or the random splitter's values, and NaN where they are missing. The lane of a
category or of a sorted list holds zeros.
"""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, span
from fasttree._jit import helper, inlined
from fasttree._vectors import (
    LANES,
    Vector,
    bits_of,
    lane_of,
    largest,
    load,
    pick,
    spread,
    store,
    where,
)
from fasttree.data.encoding import BINNED, RANKED, RAW, SORTED
from fasttree.data.entries import code_of, index_of, signed, unsigned
from fasttree.growth.scan import is_constant

# A directory has these rows, and a column for each feature. A loaded value stands for UNIT codes.
STORAGE, COLUMN, LAST_VALUE, UNIT = range(4)


def make_directory(features: np.ndarray, is_rough: bool) -> np.ndarray:
    """Say where each feature is loaded from. If `is_rough`, ranks give way to their one byte."""
    directory = np.zeros((4, len(features) + VECTOR_LENGTH))
    storage, column, last_value, unit = directory[:, : len(features)]
    shift = features["rough_shift"] * is_rough
    is_loaded = ~features["is_categorical"] & (features["storage"] != SORTED)
    storage[:] = np.where(is_loaded, np.where(shift, BINNED, features["storage"]), SORTED)
    column[:] = np.where(shift, features["rough_position"], features["position"])
    last_value[:] = np.where(storage == RAW, np.inf, (features["missing_code"] - 1 >> shift))
    last_value[~is_loaded] = 0
    unit[:] = 2.0**shift
    return directory


@inlined
def load_group(
    worker: Any, node: Any, directory: np.ndarray, group: Vector, rows: np.ndarray
) -> None:
    """Fill the screen's block with the features whose numbers are in `group`."""
    source, block = worker.source, worker.scratch.screen.block
    if not node.is_tiled:
        _load_stored(
            source,
            directory,
            source.raw_for(node.end - node.start),
            group,
            rows,
            block,
            VECTOR_LENGTH,
        )
    elif worker.rules.max_features == len(source.features):
        first = int(largest(group - load(LANES, 0)))  # none was left out, so they are a run
        for place in range(len(rows)):
            values = load(source.tile[source.place_in_tile[rows[place]]], first)
            store(block, place * VECTOR_LENGTH, values)
    else:
        for place in range(len(rows)):
            values = pick(source.tile, source.place_in_tile[rows[place]], group)
            store(block, place * VECTOR_LENGTH, values)


@helper
def _load_stored(
    source: Any,
    directory: np.ndarray,
    raw: np.ndarray,
    group: Vector,
    rows: np.ndarray,
    out: np.ndarray,
    step: int,
) -> None:
    found_at = (
        pick(directory, STORAGE, group),
        pick(directory, COLUMN, group),
        pick(directory, LAST_VALUE, group),
    )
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
    columns = where(is_here, columns, 0.0)
    first, (_, column_stride) = int(lane_of(columns, 0)), matrix.strides
    is_run = column_stride == matrix.itemsize and not bits_of(columns != load(LANES, 0) + first)
    for place in range(len(rows)):
        values = load(matrix[rows[place]], first) if is_run else pick(matrix, rows[place], columns)
        others = load(out, place * step) if is_written else spread(0.0)
        store(
            out, place * step, where(is_here, where(values > last_values, np.nan, values), others)
        )
    return True


@helper
def make_tile(source: Any, rows: np.ndarray, start: int) -> None:
    """Load all features of a small node, so that nothing below it needs the sorted lists."""
    tile, cells = source.tile, source.tile_cells
    for place in range(len(rows)):
        source.place_in_tile[rows[place]] = place
    for first in range(0, len(source.features), VECTOR_LENGTH):
        out = span(cells, first, len(cells))
        _load_stored(
            source,
            source.directory,
            source.raw_for(0),
            load(LANES, 0) + first,
            rows,
            out,
            tile.shape[1],
        )
    for index in range(len(source.features) if source.has_lists() else 0):
        feature = source.features[index]
        if feature.storage == SORTED:
            entries = span(
                source.sorted_lists[unsigned(feature.position)], start, start + len(rows)
            )
            is_stale = is_constant(entries)  # it may name other nodes' rows
            for place in range(len(rows)):
                at = place if is_stale else signed(source.place_in_tile[index_of(entries[place])])
                code = float(code_of(entries[place]))
                tile[unsigned(at), index] = code if code < float(feature.missing_code) else np.nan
