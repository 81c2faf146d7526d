"""The sums behind the screen: for every cut of eight features, what lies on its left.

A few rows are compared in pairs, which needs no sorting. More are tallied into bins. Gains here
lack the criterion's `scale`.
"""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, add_pair, prefetch
from fasttree._jit import helper, inlined
from fasttree._vectors import (
    Vector,
    bits_of,
    lane_of,
    larger,
    largest,
    load,
    smaller,
    spread,
    store,
    unzip,
    where,
)
from fasttree.data.entries import signed, unsigned
from fasttree.growth.state import BOUND, ESTIMATE, GAP_HIGH, GAP_LOW, HIGH, LOW, TARGET

MAX_PAIRED_ROWS = 64
MAX_BINS = 256
ROWS_AHEAD = 16
MAX_CHANNELS = (
    24  # in a node; a scan costs the same for any number of classes, and a bound does not
)
PLANE = (2 + MAX_BINS) * VECTOR_LENGTH  # a vector for each bin; bin 0 is for missing values


class Grid(NamedTuple):
    """A value's bin is `1 + (value - origin) * density`. The random splitter cuts at `origin`."""

    origin: Vector
    density: Vector
    unit: Vector  # the codes that a value stands for
    n_bins: int
    is_coarse: bool  # in some lane a bin holds several codes


@inlined
def guess_from(criterion: Any, estimate: Any, tolerance: float) -> Any:
    """Return a gain that the best cut and its ties most likely exceed."""
    return estimate * criterion.tightness - 3 * tolerance


@inlined
def _if_allowed(worker: Any, weight: Vector, gain: Vector) -> Vector:
    """Return 0 where either side is too light to be a leaf."""
    lighter = smaller(weight, worker.criterion.current.weight - weight)
    return where(lighter > worker.rules.too_light, gain, 0.0)


@helper
def prepare_pairs(worker: Any, rows: np.ndarray) -> None:
    """Lay out a node's weights and amounts by place, once for all its groups."""
    arrays, criterion = worker.scratch.screen, worker.criterion
    for index in range(criterion.n_channels()):
        for place in range(len(rows)):
            arrays.weights[place] = criterion.weight_of(signed(rows[place]))
            amount = criterion.amount_in(signed(rows[place]), criterion.channels[index])
            arrays.amounts[index, place] = amount


@helper
def bound_by_pairs(worker: Any, n_rows: int) -> Vector:
    """Cut after each row of the block in turn, and add up the rows that are not above it."""
    arrays, criterion, best = worker.scratch.screen, worker.criterion, spread(0.0)
    block, whole = arrays.block, criterion.current.weight
    while True:
        total = spread(0.0)  # NaN in a lane that has a missing value
        for cut in range(n_rows):
            code, gain, weight = load(block, cut * VECTOR_LENGTH), spread(0.0), spread(0.0)
            for index in range(criterion.n_channels()):
                weight = left = spread(0.0)
                for place in range(n_rows):
                    is_left = load(block, place * VECTOR_LENGTH) <= code
                    weight = where(is_left, weight + arrays.weights[place], weight)
                    left = where(is_left, left + arrays.amounts[index, place], left)
                gain = gain + criterion.gain_bound(left, weight, criterion.means[index], whole)
            best, total = larger(best, _if_allowed(worker, weight, gain)), total + code
        if not bits_of(total != total):
            return best
        for at in range(0, n_rows * VECTOR_LENGTH, VECTOR_LENGTH):  # once more, with them first
            store(block, at, larger(load(block, at), -1.0))


@helper
def tally_block(worker: Any, rows: np.ndarray, lanes: int, grid: Grid) -> None:
    """Add each cell's weight and amount, side by side, to its bin in its channel's plane."""
    arrays, criterion, draws = (
        worker.scratch.screen,
        worker.criterion,
        worker.rules.draws_thresholds,
    )
    if draws and len(criterion.total) == 1:
        _sum_sides(criterion, arrays, rows, grid.origin)
        return
    for at in range(0, len(rows) * VECTOR_LENGTH, VECTOR_LENGTH):
        values = load(arrays.block, at)
        if draws:
            bins = where(values > grid.origin, 2.0, where(values <= grid.origin, 1.0, 0.0))
        else:
            bins = larger((values - grid.origin) * grid.density + 1.0, 0.0)
        store(arrays.bins, at, bins)
    for place in range(len(rows)):
        for output in range(criterion.n_outputs()):
            cell = criterion.cell(signed(rows[place]), output, criterion.centre)
            for lane in range(VECTOR_LENGTH):
                if lanes >> lane & 1:
                    code = signed(arrays.bins[unsigned(place * VECTOR_LENGTH + lane)])
                    _tally(arrays.tallies, cell, code, lane)


@inlined
def _sum_sides(criterion: Any, arrays: Any, rows: np.ndarray, thresholds: Vector) -> None:
    """Tally one channel into the three bins of a drawn threshold, which fit in registers."""
    weight_up_to = amount_up_to = weight_above = amount_above = spread(0.0)
    whole = total = 0.0
    for place in range(len(rows)):
        _, weight, _, amount = criterion.cell(signed(rows[place]), 0, criterion.centre)
        values = load(arrays.block, place * VECTOR_LENGTH)
        is_up_to, is_above = values <= thresholds, values > thresholds
        weight_up_to = where(is_up_to, weight_up_to + weight, weight_up_to)
        amount_up_to = where(is_up_to, amount_up_to + amount, amount_up_to)
        weight_above = where(is_above, weight_above + weight, weight_above)
        amount_above = where(is_above, amount_above + amount, amount_above)
        whole, total = whole + weight, total + amount
    _add_vectors(
        arrays.tallies, 0, whole - weight_up_to - weight_above, total - amount_up_to - amount_above
    )
    _add_vectors(arrays.tallies, 1, weight_up_to, amount_up_to)
    _add_vectors(arrays.tallies, 2, weight_above, amount_above)


@inlined
def _add_vectors(tallies, code, weights, amounts):
    for lane in range(VECTOR_LENGTH):
        add_pair(
            tallies,
            2 * (code * VECTOR_LENGTH + lane),
            (lane_of(weights, lane), lane_of(amounts, lane)),
        )


@helper
def tally_codes(
    worker: Any, rows: np.ndarray, lanes: int, columns: Vector, last_codes: Vector
) -> None:
    """Do the work of loading and tallying straight from `columns` of the binned matrix."""
    tallies, criterion, binned = (
        worker.scratch.screen.tallies,
        worker.criterion,
        worker.source.binned,
    )
    for place in range(len(rows)):
        prefetch(
            binned[rows[unsigned(min(place + ROWS_AHEAD, len(rows) - 1))]], int(lane_of(columns, 0))
        )
        codes = binned[rows[place]]
        for output in range(criterion.n_outputs()):
            cell = criterion.cell(signed(rows[place]), output, criterion.centre)
            for lane in range(VECTOR_LENGTH):
                if lanes >> lane & 1:
                    _tally(
                        tallies,
                        cell,
                        1 + signed(codes[unsigned(int(lane_of(columns, lane)))]),
                        lane,
                    )
    for lane in range(VECTOR_LENGTH):  # a missing code follows the last, and belongs in bin 0
        for index in range(criterion.n_channels()):
            first = 2 * (signed(criterion.channels[index]) * PLANE + lane)
            at = unsigned(first + 2 * VECTOR_LENGTH * (int(lane_of(last_codes, lane)) + 2))
            add_pair(tallies, first, (tallies[at], tallies[at + unsigned(1)]))
            tallies[at] = tallies[at + unsigned(1)] = 0.0


@inlined
def _tally(tallies: np.ndarray, cell: tuple, code: int, lane: int) -> None:
    _, weight, channel, amount = cell
    add_pair(tallies, 2 * (signed(channel) * PLANE + code * VECTOR_LENGTH + lane), (weight, amount))


@helper
def bound_by_bins(worker: Any, node: Any, rows: np.ndarray, grid: Grid, first: int) -> None:
    """Turn the tallies into the findings from place `first` on."""
    criterion, arrays = worker.criterion, worker.scratch.screen
    _take_tallies(criterion, arrays, grid.n_bins)
    estimate, is_drawn = spread(0.0), worker.rules.max_features < len(worker.source.features)
    for missing_left in range(2 if bits_of(load(arrays.sums, 0) > 0.0) else 1):
        for index in range(criterion.n_channels()):
            estimate = larger(estimate, _walk_bins(worker, rows, grid, index, missing_left))
    # Features that threads may search apart must not depend on one another's estimates.
    target = spread(largest(estimate)) if is_drawn else estimate
    guess = guess_from(criterion, target, node.tolerance / criterion.scale)
    lanes = bits_of(guess > 0.0)
    bound, low = where(guess > 0.0, guess, np.inf), spread(grid.n_bins)
    last = before_gap = after_gap = spread(0.0)
    for code in range(1, grid.n_bins + 1):
        reach = load(arrays.reaches, code * VECTOR_LENGTH)
        if bits_of(reach > guess) & lanes:
            bound, hopeful = larger(bound, reach), where(reach > guess, code, np.nan)
            is_widest = hopeful - larger(last, low) > after_gap - before_gap
            before_gap = where(is_widest, last, before_gap)
            after_gap = where(is_widest, code, after_gap)
            low, last = smaller(hopeful, low), larger(hopeful, last)
    bound = where(grid.unit > grid.density, bound, estimate)
    findings = arrays.findings
    store(findings[BOUND], first, bound * criterion.scale)
    store(findings[ESTIMATE], first, estimate * criterion.scale)
    store(findings[TARGET], first, target * criterion.scale)
    store(findings[LOW], first, _first_code(grid, low))
    store(findings[GAP_LOW], first, _last_code(grid, before_gap))
    store(findings[GAP_HIGH], first, _first_code(grid, after_gap))
    store(findings[HIGH], first, _last_code(grid, larger(last, low)))


@inlined
def _first_code(grid: Grid, code: Vector) -> Vector:
    return (grid.origin + (code - 1.0) / grid.density - 1.0) * grid.unit


@inlined
def _last_code(grid: Grid, code: Vector) -> Vector:
    return (grid.origin + (code + 1.0) / grid.density + 1.0) * grid.unit


@inlined
def _take_tallies(criterion: Any, arrays: Any, n_bins: int) -> None:
    """Move the tallies to `sums`: a plane of weights, then one for each of the node's channels."""
    tallies = arrays.tallies
    for index in range(criterion.n_channels()):
        plane = signed(criterion.channels[index]) * PLANE
        for at in range(0, (n_bins + 1) * VECTOR_LENGTH, VECTOR_LENGTH):
            first, second = 2 * (plane + at), 2 * (plane + at) + VECTOR_LENGTH
            weight, amount = unzip(load(tallies, first), load(tallies, second))
            store(tallies, first, spread(0.0))
            store(tallies, second, spread(0.0))
            store(arrays.sums, (1 + index) * PLANE + at, amount)
            _add(arrays.sums, at, weight * (1 / criterion.n_outputs()), index)  # once an output


@inlined
def _walk_bins(worker: Any, rows: np.ndarray, grid: Grid, index: int, missing_left: int) -> Vector:
    """Add one channel's part to the `gains` after each bin, and to their bounds within it.

    Return the best allowed gain so far. No part is negative, so the last channel's is the highest.
    """
    arrays, criterion, best = worker.scratch.screen, worker.criterion, spread(0.0)
    sums, plane = arrays.sums, (1 + index) * PLANE
    mean, whole = criterion.means[index], criterion.current.weight
    weight, left = load(sums, 0) * missing_left, load(sums, plane) * missing_left
    channel = signed(criterion.channels[index])
    low, high = criterion.amount_range(rows, channel) if grid.is_coarse else (0.0, 0.0)
    per_range = 1 / (high - low) if high > low else 0.0
    gain = criterion.gain_bound(left, weight, mean, whole)
    for code in range(1, grid.n_bins + 1):
        at, before = code * VECTOR_LENGTH, gain
        bin_weight, amount = load(sums, at), load(sums, plane + at)
        weight, left = weight + bin_weight, left + amount
        gain = criterion.gain_bound(left, weight, mean, whole)
        reach = _add(arrays.gains, at, gain, index)
        best = larger(best, _if_allowed(worker, weight, reach))
        if grid.is_coarse:
            # A gain is convex in the left sums. So no cut inside the bin beats the four corners at
            # which its rows, taken as extreme as any in the node, lie on one side or the other.
            highs = (amount - bin_weight * low) * per_range
            lows = bin_weight - highs
            no_highs = criterion.gain_bound(left - highs * high, weight - highs, mean, whole)
            no_lows = criterion.gain_bound(left - lows * low, weight - lows, mean, whole)
            corner = larger(larger(before, gain), larger(no_highs, no_lows))
            reach = _add(arrays.gains, PLANE + at, corner, index)
        store(
            arrays.reaches, at, larger(reach, load(arrays.reaches, at)) if missing_left else reach
        )
    return best


@inlined
def _add(sums: np.ndarray, at: int, part: Vector, n_earlier: int) -> Vector:
    total = part + load(sums, at) if n_earlier else part
    store(sums, at, total)
    return total
