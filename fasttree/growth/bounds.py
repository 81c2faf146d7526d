"""The sums behind the screen: for every cut of eight features, what lies on its left.

A few rows are compared in pairs, which needs no sorting. More are tallied into bins. Gains here
lack the criterion's `scale`.
"""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, add_pair
from fasttree._jit import helper, inlined
from fasttree._vectors import Vector, any_lane, larger, load, smaller, spread, store, unzip, where
from fasttree.data.entries import signed, unsigned

MAX_PAIRED_ROWS = 64
MAX_BINS = 256
MAX_CHANNELS = (
    24  # in a node; a scan costs the same for any number of classes, and a bound does not
)
PLANE = (1 + MAX_BINS) * VECTOR_LENGTH  # a vector for each bin; bin 0 is for missing values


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
        if not any_lane(total != total):
            return best
        for at in range(0, n_rows * VECTOR_LENGTH, VECTOR_LENGTH):  # once more, with them first
            store(block, at, larger(load(block, at), -1.0))


@helper
def tally_block(worker: Any, rows: np.ndarray, n_lanes: int, grid: Grid) -> None:
    """Add each cell's weight and amount, side by side, to its bin in its channel's plane."""
    arrays, criterion, draws = (
        worker.scratch.screen,
        worker.criterion,
        worker.rules.draws_thresholds,
    )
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
            _tally_lanes(arrays, place, cell, 0)
            if n_lanes > VECTOR_LENGTH // 2:
                _tally_lanes(arrays, place, cell, VECTOR_LENGTH // 2)


@inlined
def _tally_lanes(arrays: Any, place: int, cell: tuple, first_lane: int) -> None:
    _, weight, channel, amount = cell
    for lane in range(first_lane, first_lane + VECTOR_LENGTH // 2):
        at = signed(arrays.bins[unsigned(place * VECTOR_LENGTH + lane)]) * VECTOR_LENGTH + lane
        add_pair(arrays.tallies, 2 * (signed(channel) * PLANE + at), (weight, amount))


@helper
def bound_by_bins(
    worker: Any, node: Any, rows: np.ndarray, grid: Grid
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return a bound on all cuts, one on those between bins, and the window's first and last code."""
    criterion, arrays = worker.criterion, worker.scratch.screen
    _take_tallies(criterion, arrays, grid.n_bins)
    bound = estimate = last = spread(0.0)
    first = spread(grid.n_bins)
    for missing_left in range(2 if any_lane(load(arrays.sums, 0) > 0.0) else 1):
        for index in range(criterion.n_channels()):
            estimate = larger(estimate, _walk_bins(worker, rows, grid, index, float(missing_left)))
        guess = guess_from(criterion, estimate, node.tolerance / criterion.scale)
        for code in range(1, grid.n_bins + 1):
            reach = load(arrays.gains, grid.is_coarse * PLANE + code * VECTOR_LENGTH)
            bound = larger(bound, reach)
            first = smaller(first, where(reach > guess, code, np.inf))
            last = larger(last, where(reach > guess, code, 0.0))
    # The window takes in the bin after the last hopeful cut, and a value to spare at either end.
    low = (grid.origin + (first - 1.0) / grid.density - 1.0) * grid.unit
    high = (grid.origin + (last + 1.0) / grid.density + 1.0) * grid.unit
    return where(grid.unit > grid.density, bound, estimate), estimate, low, high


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
def _walk_bins(
    worker: Any, rows: np.ndarray, grid: Grid, index: int, missing_left: float
) -> Vector:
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
        best = larger(best, _if_allowed(worker, weight, _add(arrays.gains, at, gain, index)))
        if grid.is_coarse:
            # A gain is convex in the left sums. So no cut inside the bin beats the four corners at
            # which its rows, taken as extreme as any in the node, lie on one side or the other.
            highs = (amount - bin_weight * low) * per_range
            lows = bin_weight - highs
            no_highs = criterion.gain_bound(left - highs * high, weight - highs, mean, whole)
            no_lows = criterion.gain_bound(left - lows * low, weight - lows, mean, whole)
            corner = larger(larger(before, gain), larger(no_highs, no_lows))
            _add(arrays.gains, PLANE + at, corner, index)
    return best


@inlined
def _add(sums: np.ndarray, at: int, part: Vector, n_earlier: int) -> Vector:
    total = part + load(sums, at) if n_earlier else part
    store(sums, at, total)
    return total
