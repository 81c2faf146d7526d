"""Which side of a chosen split each of a dense node's rows is on."""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, span
from fasttree._jit import helper, inlined
from fasttree._vectors import bits_of, load
from fasttree.data.entries import code_of, index_of, unsigned
from fasttree.data.storage import RAW, SORTED
from fasttree.growth.codes import code_at, column_of, read_values, rough_column_of
from fasttree.growth.screen.findings import BLOCK_ROWS


@helper
def mark_dense_sides(worker: Any, node: Any, split: Any) -> tuple[np.ndarray, bool]:
    """Return `sides` and `is_by_row`, as `partition` takes them."""
    source, goes_left = worker.source, worker.builder.goes_left
    rows = worker.builder.rows[node.start : node.end]  # none, if they lie on other machines
    feature = source.features[split.feature]
    if feature.storage == SORTED and not node.is_tiled:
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
    if column.storage == RAW:
        limit, last = split.threshold, np.inf
    block, missing_left = scratch.screen.block, split.missing_left
    for start in range(0, len(rows), BLOCK_ROWS):
        part = span(rows, start, min(start + BLOCK_ROWS, len(rows)))
        read_values(source, column, len(rows), part, block)
        for first in range(0, len(part), VECTOR_LENGTH):
            values = load(block, first)
            bits = bits_of(values <= limit) | ~bits_of(values <= last) * missing_left
            if column.shift and bits_of(values == limit):  # only their exact ranks can tell
                position = source.features[split.feature].position
                for place in range(first, min(first + VECTOR_LENGTH, len(part))):
                    if block[place] == limit and source.ranks[part[place], position] > last_left:
                        bits ^= 1 << place - first
            scratch.sides[unsigned(start + first >> 3)] = bits & 0xFF


@inlined
def side_of(code: Any, last_left_code: int, missing_code: int, split: Any) -> Any:
    """Tell whether a numeric split sends `code` left."""
    return (code <= last_left_code) | ((code == missing_code) & (split.missing_left != 0))
