"""The random splitter's screen. A feature has one cut, so it needs just the sums on its left.

`screen.lefts` holds them for every group: once with missing values on the right and, if there are
any, once with them on the left. Each is a vector of row counts, one of weights and one a channel.
"""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, count_bits, span
from fasttree._jit import helper, inlined
from fasttree._vectors import (
    Vector,
    bits_of,
    lane_numbers,
    lane_of,
    larger,
    load,
    spread,
    store,
    where,
)
from fasttree.data.entries import IS_BIN, make_entry, signed, unsigned
from fasttree.data.storage import RAW_MISSING_CODE
from fasttree.growth.random_cut import draw_share, threshold_at
from fasttree.growth.scan import Gathered
from fasttree.growth.screen.bounds import if_allowed
from fasttree.growth.screen.findings import THRESHOLD, note_bounds
from fasttree.growth.screen.groups import find_extremes, load_group, put_missing_first

COUNT, WEIGHT, CHANNELS = range(0, 3 * VECTOR_LENGTH, VECTOR_LENGTH)


@helper
def bound_by_draws(
    worker: Any, node: Any, rows: np.ndarray, group: Vector, lanes: int, first: int
) -> bool:
    """Draw each feature's threshold as its search would, and fill the findings from `first` on.

    Tell whether the rows' codes were kept: those of missing values are not.
    """
    screen, shares = worker.scratch.screen, spread(0.0)
    lefts, block_rows = screen.lefts[first // VECTOR_LENGTH], len(screen.block) // VECTOR_LENGTH
    lowest, highest, checksum = find_extremes(worker, node, rows, group)
    has_gaps = bits_of(checksum != checksum) != 0
    for lane in range(count_bits(lanes)):
        share = draw_share(node.seed, int(lane_of(group, lane)))
        shares = where(lane_numbers() == lane, share, shares)
    thresholds = threshold_at(lowest, highest, shares)
    for start in range(0, len(rows), block_rows):
        part = span(rows, start, min(start + block_rows, len(rows)))
        if len(rows) > block_rows:
            load_group(worker, node, worker.source.directory, group, part)
        for missing_left in range(1 + has_gaps):
            if missing_left:
                put_missing_first(screen.block, len(part))
            _add_left_rows(worker, part, start, thresholds, lefts[missing_left])
    bound = _bound(worker, lefts[0])
    if has_gaps:
        bound = larger(bound, _bound(worker, lefts[1]))
    else:  # equal counts tell `gather_drawn` to read no further
        store(lefts[1], COUNT, load(lefts[0], COUNT))
    note_bounds(screen.findings, first, bound, bound)
    store(screen.findings[THRESHOLD], first, thresholds)
    return not has_gaps


@inlined
def _bound(worker: Any, sums: np.ndarray) -> Vector:
    criterion, weight, gain = worker.criterion, load(sums, WEIGHT), spread(0.0)
    for index in range(criterion.n_channels()):
        left, mean = load(sums, _channel_at(criterion.channels[index])), criterion.means[index]
        gain = gain + criterion.gain_bound(left, weight, mean, criterion.current.weight)
    return if_allowed(worker, weight, gain) * criterion.scale


@inlined
def _add_left_rows(
    worker: Any, rows: np.ndarray, start: int, thresholds: Vector, sums: np.ndarray
) -> None:
    """Add the loaded `rows`, which are the node's from `start` on, and keep their codes."""
    screen, criterion = worker.scratch.screen, worker.criterion
    count = weight = amounts = spread(0.0)
    if start:
        count, weight, amounts = load(sums, COUNT), load(sums, WEIGHT), load(sums, CHANNELS)
    for index in range(0 if start else criterion.n_channels()):
        store(sums, _channel_at(criterion.channels[index]), amounts)
    for place in range(len(rows)):
        row, is_left = signed(rows[place]), load(screen.block, place * VECTOR_LENGTH) <= thresholds
        store(screen.kept_cells, (start + place) * VECTOR_LENGTH, where(is_left, 0.0, 1.0))
        count = where(is_left, count + 1.0, count)
        weight = where(is_left, weight + criterion.weight_of(row), weight)
        for output in range(criterion.n_outputs()):
            _, _, channel, amount = criterion.cell(row, output, criterion.centre)
            if criterion.has_one_channel:  # then its sums stay in a register
                amounts = where(is_left, amounts + amount, amounts)
            else:
                at = _channel_at(channel)
                store(sums, at, load(sums, at) + where(is_left, amount, 0.0))
    store(sums, COUNT, count)
    store(sums, WEIGHT, weight)
    if criterion.has_one_channel:
        store(sums, CHANNELS, amounts)


@inlined
def _channel_at(channel: Any) -> int:
    return CHANNELS + signed(channel) * VECTOR_LENGTH


@helper
def gather_drawn(criterion: Any, place: int, split: Any, scratch: Any) -> Gathered:
    """Return what `cut_at_random` would, as bins. No scan moves the right one, so it stays zero."""
    lefts, lane = scratch.screen.lefts[unsigned(place // VECTOR_LENGTH)], place % VECTOR_LENGTH
    bins, entries, missing_at = scratch.bins, scratch.entries, RAW_MISSING_CODE * criterion.width
    n_left = lefts[0, COUNT + lane]
    n_missing = lefts[1, COUNT + lane] - n_left
    _add_lane(criterion, lefts[0], lane, 1.0, bins, 0)
    if n_missing:
        _add_lane(criterion, lefts[1], lane, 1.0, bins, missing_at)
        _add_lane(criterion, lefts[0], lane, -1.0, bins, missing_at)
    n_right, n_entries = criterion.current.n_rows - n_left - n_missing, 0
    for code, n_rows in enumerate((n_left, n_right, n_missing)):
        entries[unsigned(n_entries)] = make_entry(code, IS_BIN | code)
        n_entries += n_rows > 0
    split.threshold = scratch.screen.findings[THRESHOLD, unsigned(place)]
    return Gathered(span(entries, 0, n_entries), bins, (0, 1), True, True)


@helper
def _add_lane(
    criterion: Any, sums: np.ndarray, lane: int, sign: float, bins: np.ndarray, at: int
) -> None:
    bins[at] += sign * sums[COUNT + lane]
    if criterion.weight_mask:
        bins[at + 1] += sign * sums[WEIGHT + lane]
    for index in range(criterion.n_channels()):
        channel = signed(criterion.channels[index])
        bins[unsigned(at + criterion.sums_at + channel)] += sign * sums[_channel_at(channel) + lane]
