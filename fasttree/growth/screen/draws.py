"""The random splitter's screen. A feature has one cut, so it needs just the sums on its left.

`screen.lefts` holds them for every group: once with missing values on the right, and once with them
on the left. Each is a vector of row counts, one of weights, and one for each channel.
"""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, count_bits, span
from fasttree._jit import helper, inlined
from fasttree._vectors import Vector, lane_numbers, lane_of, larger, load, spread, store, where
from fasttree.data.entries import IS_BIN, make_entry, signed, unsigned
from fasttree.data.storage import RAW_MISSING_CODE
from fasttree.growth.random_cut import draw_share, threshold_at
from fasttree.growth.scan import Gathered
from fasttree.growth.screen.bounds import if_allowed
from fasttree.growth.screen.findings import THRESHOLD, note_bounds
from fasttree.growth.screen.groups import find_extremes, load_group

COUNT, WEIGHT, CHANNELS = range(0, 3 * VECTOR_LENGTH, VECTOR_LENGTH)


@helper
def bound_by_draws(
    worker: Any, node: Any, rows: np.ndarray, group: Vector, lanes: int, first: int
) -> None:
    """Draw each feature's threshold as its search would, and fill the findings from `first` on."""
    screen, criterion, best = worker.scratch.screen, worker.criterion, spread(0.0)
    lowest, highest, has_gaps = find_extremes(worker, node, rows, group)
    shares = spread(0.0)
    for lane in range(count_bits(lanes)):
        share = draw_share(node.seed, int(lane_of(group, lane)))
        shares = where(lane_numbers() == lane, share, shares)
    thresholds, block_rows = threshold_at(lowest, highest, shares), len(screen.block) >> 3
    for start in range(0, len(rows), block_rows):
        part = span(rows, start, min(start + block_rows, len(rows)))
        if len(rows) > block_rows:
            load_group(worker, node, worker.source.directory, group, part)
        for missing_left in range(1 + has_gaps):
            sums = screen.lefts[first >> 3, missing_left]
            _add_left_rows(worker, part, start, thresholds, missing_left, sums)
    for missing_left in range(1 + has_gaps):
        sums, gain = screen.lefts[first >> 3, missing_left], spread(0.0)
        weight, whole = load(sums, WEIGHT), criterion.current.weight
        for index in range(criterion.n_channels()):
            left = load(sums, _channel_at(criterion.channels[index]))
            gain = gain + criterion.gain_bound(left, weight, criterion.means[index], whole)
        best = larger(best, if_allowed(worker, weight, gain) * criterion.scale)
    store(screen.lefts[first >> 3, 1], COUNT, load(sums, COUNT))
    note_bounds(screen.findings, first, best, best)
    store(screen.findings[THRESHOLD], first, thresholds)


@inlined
def _add_left_rows(
    worker: Any,
    rows: np.ndarray,
    start: int,
    thresholds: Vector,
    missing_left: int,
    sums: np.ndarray,
) -> None:
    """Add the loaded `rows`, which are the node's from `start` on, and keep their codes."""
    screen, criterion = worker.scratch.screen, worker.criterion
    count = weight = amounts = spread(0.0)
    if start:
        count, weight, amounts = load(sums, COUNT), load(sums, WEIGHT), load(sums, CHANNELS)
    for index in range(0 if start else criterion.n_channels()):
        store(sums, _channel_at(criterion.channels[index]), amounts)
    missing, has_one_channel = -np.inf if missing_left else np.nan, len(criterion.total) == 1
    for place in range(len(rows)):
        row, values = signed(rows[place]), load(screen.block, place * VECTOR_LENGTH)
        is_left = where(values == values, values, missing) <= thresholds
        codes = where(values <= thresholds, 0.0, where(values == values, 1.0, RAW_MISSING_CODE))
        store(screen.kept_cells, (start + place) * VECTOR_LENGTH, codes)
        count = where(is_left, count + 1.0, count)
        weight = where(is_left, weight + criterion.weight_of(row), weight)
        for output in range(criterion.n_outputs()):
            _, _, channel, amount = criterion.cell(row, output, criterion.centre)
            if has_one_channel:  # then its sums stay in a register
                amounts = where(is_left, amounts + amount, amounts)
            else:
                at = _channel_at(channel)
                store(sums, at, load(sums, at) + where(is_left, amount, 0.0))
    store(sums, COUNT, count)
    store(sums, WEIGHT, weight)
    if has_one_channel:
        store(sums, CHANNELS, amounts)


@inlined
def _channel_at(channel: Any) -> int:
    return CHANNELS + signed(channel) * VECTOR_LENGTH


@helper
def gather_drawn(criterion: Any, place: int, split: Any, scratch: Any) -> Gathered:
    """Return what `cut_at_random` would, as bins. No scan moves the right one, so it is empty."""
    lefts, lane, bins = scratch.screen.lefts[unsigned(place >> 3)], place & 7, scratch.bins
    n_left, n_not_right = lefts[0, COUNT + lane], lefts[1, COUNT + lane]
    for missing_left in range(1 + (n_not_right > n_left)):
        sums, at = lefts[missing_left], RAW_MISSING_CODE * criterion.width * missing_left
        bins[at + criterion.sums_at - 1] = sums[WEIGHT + lane] - bins[criterion.sums_at - 1]
        bins[at] = sums[COUNT + lane] - n_left * missing_left
        for index in range(criterion.n_channels()):
            channel = criterion.sums_at + signed(criterion.channels[index])
            amount = sums[_channel_at(criterion.channels[index]) + lane]
            bins[unsigned(at + channel)] = amount - bins[unsigned(channel)]
    entries, n_entries = scratch.entries, 0
    for code, n_rows in enumerate(
        (n_left, criterion.current.n_rows - n_not_right, n_not_right - n_left)
    ):
        entries[unsigned(n_entries)] = make_entry(code, IS_BIN | code)
        n_entries += n_rows > 0
    split.threshold = scratch.screen.findings[THRESHOLD, unsigned(place)]
    return Gathered(span(entries, 0, n_entries), bins, (0, 1), True, True)
