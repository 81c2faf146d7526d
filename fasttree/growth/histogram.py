"""Counting rows into bins by code: all binned features of a large node at once, or just one.

A large node keeps its histogram. Its smaller child is then counted, and what remains after
subtracting that is the larger child's.
"""

from typing import Any

import numpy as np

from fasttree._instructions import CACHE_LINE
from fasttree._jit import helper, inlined, unrolled
from fasttree.data.entries import IS_BIN, code_of, index_of, make_entry, signed, unsigned
from fasttree.data.storage import BINNED
from fasttree.growth.codes import fetch_ahead, row_ahead
from fasttree.growth.state import CENTRE, COUNTED, INHERITED, NO_HISTOGRAM, TOTAL

# Subtraction cancels digits. A child with less than this part of the weight or loss that was last
# counted is counted afresh.
MIN_INHERITED_SHARE = 1e-4
# Columns are counted in blocks whose bins stay in cache, yet long enough to repay reading the rows.
BLOCK_VALUES, MIN_BLOCK_COLUMNS = 1 << 15, 64


@helper
def plan_histograms(worker: Any, larger_side: int, parent_has_one: bool) -> None:
    """Decide how the new children get histograms. The larger has its parent's position."""
    builder = worker.builder
    parent_at, can_inherit = builder.children[larger_side], parent_has_one
    for turn in range(builder.progress.n_children):
        side = larger_side ^ turn
        at, summary = builder.children[side], builder.summaries[side]
        child = builder.pending[at]
        child.histogram = NO_HISTOGRAM
        is_large = child.end - child.start >= worker.rules.min_histogram_rows and not child.is_tiled
        if not (child.is_open and is_large and at < len(builder.histograms)):
            can_inherit = False
            continue
        can_inherit &= child.weight >= MIN_INHERITED_SHARE * child.counted_weight
        can_inherit &= child.loss >= MIN_INHERITED_SHARE * child.counted_loss
        child.histogram = INHERITED if can_inherit else COUNTED
        if not can_inherit:
            child.counted_weight, child.counted_loss = child.weight, child.loss
        for channel in range(builder.centres.shape[1]):
            centre = (
                builder.centres[parent_at, channel] if can_inherit else summary[CENTRE, channel]
            )
            summary[TOTAL, channel] += child.weight * (summary[CENTRE, channel] - centre)
            builder.centres[at, channel] = summary[CENTRE, channel] = centre
        for column in range(builder.varies.shape[1]):
            builder.varies[at, column] = not parent_has_one or builder.varies[parent_at, column]


@helper
def update_histograms(worker: Any, first: int, last: int) -> None:
    """Carry out `plan_histograms` for the features from `first` up to `last`."""
    builder, source = worker.builder, worker.source
    progress = builder.progress
    larger_side = int(progress.end - progress.middle > progress.middle - progress.start)
    larger_at, smaller_at = builder.children[larger_side], builder.children[1 - larger_side]
    larger, smaller = builder.pending[larger_at], builder.pending[smaller_at]
    smaller_plan = smaller.histogram if progress.n_children == 2 else NO_HISTOGRAM
    if larger.histogram == NO_HISTOGRAM and smaller_plan == NO_HISTOGRAM:
        return
    varies = builder.varies[larger_at if larger.histogram != NO_HISTOGRAM else smaller_at]
    block, n_columns, n_values = worker.scratch.shortlist, 0, 0
    for feature in range(first, last):
        column = source.features[feature].position
        if source.features[feature].storage == BINNED and varies[column]:
            block[n_columns] = column
            n_columns += 1
            n_values += source.bin_starts[column + 1] - source.bin_starts[column]
        is_full = n_columns >= MIN_BLOCK_COLUMNS and n_values >= BLOCK_VALUES
        if not (is_full or (feature + 1 == last and n_columns)):
            continue
        columns, n_columns, n_values = block[:n_columns], 0, 0
        if smaller_plan != NO_HISTOGRAM:
            count_node(worker, smaller, smaller_at, columns, 1.0)
        if larger.histogram == COUNTED:
            count_node(worker, larger, larger_at, columns, 1.0)
        elif smaller_plan == INHERITED:
            _subtract(
                source, builder.histograms[smaller_at], builder.histograms[larger_at], columns
            )
        elif larger.histogram == INHERITED:
            count_node(worker, smaller, larger_at, columns, -1.0)


@helper
def count_node(worker: Any, node: Any, at: int, columns: np.ndarray, sign: float) -> None:
    """Count `node` afresh into histogram `at`; or, with a `sign` of -1, take its rows out."""
    source, criterion = worker.source, worker.criterion
    bins, centre = worker.builder.histograms[at], worker.builder.centres[at]
    if sign > 0:
        for column in columns:
            for index in range(source.bin_starts[column], source.bin_starts[column + 1]):
                bins[unsigned(index)] = 0.0
    rows = worker.builder.rows[node.start : node.end]
    if criterion.weight_mask:
        _count_rows(source, criterion, rows, columns, bins, centre, sign, True)
    else:
        _count_rows(source, criterion, rows, columns, bins, centre, sign, False)
        for column in columns:
            criterion.settle_bins(bins[source.bin_starts[column] : source.bin_starts[column + 1]])


@inlined
@unrolled
def _count_rows(
    source: Any,
    criterion: Any,
    rows: np.ndarray,
    columns: np.ndarray,
    bins: np.ndarray,
    centre: np.ndarray,
    sign: float,
    is_weighted: bool,
) -> None:
    first_column, last_column = signed(columns[0]), signed(columns[-1])
    for place in range(len(rows)):
        for column in range(last_column, first_column - 1, -CACHE_LINE):
            fetch_ahead(source.binned, rows, place, column)
        criterion.fetch(row_ahead(rows, place))
        row = signed(rows[place])
        for output in range(criterion.n_outputs()):
            cell = criterion.cell(row, output, centre)
            for column in columns:
                code = signed(source.binned[unsigned(row), column])
                bin_at = source.bin_starts[column] + code * criterion.width
                criterion.add_in_bulk(bins, bin_at, cell, sign, is_weighted)


@helper
def _subtract(source: Any, part: np.ndarray, whole: np.ndarray, columns: np.ndarray) -> None:
    for column in columns:
        for index in range(source.bin_starts[column], source.bin_starts[column + 1]):
            whole[unsigned(index)] -= part[unsigned(index)]


@inlined
def count_row(criterion: Any, row: int, bins: np.ndarray, code: int) -> None:
    for output in range(criterion.n_outputs()):
        cell = criterion.cell(row, output, criterion.centre)
        criterion.add_to_bin(bins, code * criterion.width, cell, 1.0)


@helper
def list_occupied(bins: np.ndarray, width: int, n_codes: int, out: np.ndarray) -> np.ndarray:
    """Return an entry for each bin that holds rows."""
    n_occupied = 0
    for code in range(n_codes):
        out[unsigned(n_occupied)] = make_entry(code, IS_BIN | code)
        n_occupied += bins[unsigned(code * width)] > 0.0
    return out[:n_occupied]


@helper
def count_levels(criterion: Any, entries: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Count row entries into `bins`, and overwrite them with the bins they touched, unsorted."""
    n_touched = 0
    for entry in entries:
        code = code_of(entry)
        entries[unsigned(n_touched)] = make_entry(code, IS_BIN | code)
        n_touched += bins[unsigned(code * criterion.width)] == 0.0
        count_row(criterion, index_of(entry), bins, code)
    return entries[:n_touched]


@helper
def clear_bins(criterion: Any, entries: np.ndarray, bins: np.ndarray) -> None:
    for entry in entries:
        criterion.clear_bin(bins, index_of(entry) * criterion.width)
