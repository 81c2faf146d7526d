"""Which side of a chosen split each of a dense node's rows is on."""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, span
from fasttree._jit import helper, inlined
from fasttree._vectors import bits_of, lane_numbers, load, pick
from fasttree.data.entries import code_of, index_of, unsigned
from fasttree.data.storage import RAW
from fasttree.growth.codes import code_at, column_of, has_list, read_values, rough_column_of
from fasttree.growth.screen.findings import BLOCK_ROWS, NOT_KEPT


@helper
def mark_dense_sides(worker: Any, node: Any, split: Any) -> tuple[np.ndarray, bool]:
    """Return `sides` and `is_by_row`, as `partition` takes them."""
    source, goes_left = worker.source, worker.builder.goes_left
    rows = worker.builder.rows[node.start : node.end]  # none, if they lie on other machines
    feature = source.features[split.feature]
    if has_list(node, feature):
        last_left, missing_code = code_of(split.lower), feature.missing_code
        for entry in span(source.sorted_lists[feature.position], node.start, node.end):
            goes_left[index_of(entry)] = side_of(code_of(entry), last_left, missing_code, split)
        return goes_left, True
    if feature.is_categorical:
        column = column_of(source, split.feature)
        for row in rows:
            goes_left[row] = worker.scratch.level_goes_left[code_at(source, column, row)]
        return goes_left, True
    _mark_numbers(source, rows, split, worker.scratch)
    return worker.scratch.sides, False


@inlined
def _mark_numbers(source: Any, rows: np.ndarray, split: Any, scratch: Any) -> None:
    """Set a bit of `sides` for each row that goes left, eight rows at a time."""
    column, last_left = rough_column_of(source, split.feature, len(rows)), code_of(split.lower)
    limit, last = float(last_left >> column.shift), float(column.missing_code - 1 >> column.shift)
    screen, is_kept = scratch.screen, split.kept_lane != NOT_KEPT
    if column.storage == RAW and not is_kept:
        limit, last = split.threshold, np.inf
    kept_columns = lane_numbers() * VECTOR_LENGTH + split.kept_lane
    for start in range(0, len(rows), BLOCK_ROWS):
        part = span(rows, start, min(start + BLOCK_ROWS, len(rows)))
        if not is_kept:
            read_values(source, column, len(rows), part, screen.block)
        for first in range(0, len(part), VECTOR_LENGTH):
            byte = unsigned(start + first >> 3)
            values = pick(screen.kept, byte, kept_columns) if is_kept else load(screen.block, first)
            bits = bits_of(values <= limit) | ~bits_of(values <= last) * split.missing_left
            in_doubt = bits_of(values == limit) if column.shift else 0  # only exact ranks can tell
            for lane in range(min(VECTOR_LENGTH, len(part) - first) if in_doubt else 0):
                if in_doubt >> lane & 1:
                    rank = source.ranks[part[first + lane], source.features[split.feature].position]
                    bits ^= (rank > last_left) << lane
            scratch.sides[byte] = bits & 0xFF


@inlined
def side_of(code: Any, last_left_code: int, missing_code: int, split: Any) -> Any:
    """Tell whether a numeric split sends `code` left."""
    return (code <= last_left_code) | ((code == missing_code) & (split.missing_left != 0))
