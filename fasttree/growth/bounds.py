"""The sums behind the screen: for every cut of eight features, what lies on its left.

A few rows are compared in pairs, which needs no sorting. More are tallied into bins. Bounds are in
the units of `Criterion.gain_bound`.
"""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, span
from fasttree._jit import helper, inlined
from fasttree._vectors import Vector, any_lane, larger, load, smaller, spread, store, where
from fasttree.data.entries import signed, unsigned

BLOCK_ROWS = 2048
MAX_PAIRED_ROWS = 64
MAX_BINS = 256
MAX_CHANNELS = (
    24  # in a node; a scan costs the same for any number of classes, and a bound does not
)
# `Screen.tallies` is a plane of weights and then one for each channel. Bin 0 is for missing values.
PLANE = (MAX_BINS + 1) * VECTOR_LENGTH


class Grid(NamedTuple):
    """A code's bin is `1 + (code - origin) * density`. The random splitter cuts at `origin`."""

    origin: Vector
    density: Vector
    n_bins: int
    is_coarse: bool  # in some lane a bin holds several codes


@helper
def prepare_node(worker: Any, node: Any) -> None:
    """Lay out a small node's weights and amounts by place, once for all its groups."""
    arrays, criterion = worker.scratch.screen, worker.criterion
    rows = span(worker.builder.rows, node.start, node.end)
    for index in range(criterion.n_channels() if len(rows) <= MAX_PAIRED_ROWS else 0):
        for place in range(len(rows)):
            arrays.weights[place] = criterion.weight_of(signed(rows[place]))
            amount = criterion.amount_in(signed(rows[place]), criterion.channels[index])
            arrays.amounts[index, place] = amount


@inlined
def _if_allowed(worker: Any, weight: Vector, gain: Vector) -> Vector:
    """Return 0 where either side is too light to be a leaf."""
    lighter = smaller(weight, worker.criterion.current.weight - weight)
    return where(lighter > worker.rules.too_light, gain, 0.0)


@helper
def bound_by_pairs(worker: Any, n_rows: int) -> Vector:
    """Cut after each row of the block in turn, and add up the rows that are not above it."""
    arrays, criterion, best = worker.scratch.screen, worker.criterion, spread(0.0)
    block, whole = arrays.block, criterion.current.weight
    while True:
        has_missing = False
        for cut in range(n_rows):
            code, gain, weight = load(block, cut * VECTOR_LENGTH), spread(0.0), spread(0.0)
            has_missing |= any_lane(0.0 > larger(code, -np.inf) + 1.0)
            for index in range(criterion.n_channels()):
                weight = left = spread(0.0)
                for place in range(n_rows):
                    is_left = load(block, place * VECTOR_LENGTH) <= code
                    weight = where(is_left, weight + arrays.weights[place], weight)
                    left = where(is_left, left + arrays.amounts[index, place], left)
                mean = criterion.means[unsigned(index)]
                gain = gain + criterion.gain_bound(left, weight, mean, whole)
            best = larger(best, _if_allowed(worker, weight, gain))
        if not has_missing:
            return best
        for at in range(0, n_rows * VECTOR_LENGTH, VECTOR_LENGTH):  # once more, with them first
            store(block, at, larger(load(block, at), -1.0))


@helper
def tally_block(worker: Any, rows: np.ndarray, n_lanes: int, grid: Grid) -> None:
    arrays, criterion = worker.scratch.screen, worker.criterion
    tallies, bins, draws = arrays.tallies, arrays.bins, worker.rules.draws_thresholds
    for at in range(0, len(rows) * VECTOR_LENGTH, VECTOR_LENGTH):
        values = load(arrays.block, at)
        if draws:
            store(
                bins, at, where(values > grid.origin, 2.0, where(values <= grid.origin, 1.0, 0.0))
            )
        else:
            store(bins, at, larger((values - grid.origin) * grid.density + 1.0, 0.0))
    for place in range(len(rows)):
        for output in range(criterion.n_outputs()):
            _, weight, channel, amount = criterion.cell(
                signed(rows[place]), output, criterion.centre
            )
            plane, weight = (1 + signed(channel)) * PLANE, weight if output == 0 else 0.0
            for lane in range(n_lanes):
                at = signed(bins[unsigned(place * VECTOR_LENGTH + lane)]) * VECTOR_LENGTH + lane
                tallies[unsigned(at)] += weight
                tallies[unsigned(plane + at)] += amount


@helper
def bound_by_bins(worker: Any, rows: np.ndarray, grid: Grid) -> tuple[Vector, Vector]:
    """Return bounds on all cuts, and on those between bins. Leave the tallies zero."""
    criterion, tallies = worker.criterion, worker.scratch.screen.tallies
    within = between = spread(0.0)
    for missing_left in range(2 if any_lane(load(tallies, 0) > 0.0) else 1):
        for index in range(criterion.n_channels()):
            found = _walk_bins(worker, rows, grid, index, float(missing_left))
            within, between = larger(within, found[0]), larger(between, found[1])
    for index in range(-1, criterion.n_channels()):
        plane = (1 + signed(criterion.channels[index])) * PLANE if index >= 0 else 0
        for code in range(grid.n_bins + 1):
            store(tallies, plane + code * VECTOR_LENGTH, spread(0.0))
    return where(1.0 > grid.density, within, between), between


@inlined
def _walk_bins(
    worker: Any, rows: np.ndarray, grid: Grid, index: int, missing_left: float
) -> tuple[Vector, Vector]:
    """Add one channel's part to the gains of those before it; return the best within and between.

    No part is negative, so the last channel's results are the highest.
    """
    arrays, criterion = worker.scratch.screen, worker.criterion
    channel, tallies = signed(criterion.channels[index]), arrays.tallies
    plane, mean, whole = (1 + channel) * PLANE, criterion.means[index], criterion.current.weight
    weight, left = load(tallies, 0) * missing_left, load(tallies, plane) * missing_left
    low, high = criterion.amount_range(rows, channel) if grid.is_coarse else (0.0, 0.0)
    per_range = 1 / (high - low) if high > low else 0.0
    gain = criterion.gain_bound(left, weight, mean, whole)
    within = between = spread(0.0)
    for code in range(1, grid.n_bins + 1):
        at, before = code * VECTOR_LENGTH, gain
        bin_weight, amount = load(tallies, at), load(tallies, plane + at)
        weight, left = weight + bin_weight, left + amount
        gain = criterion.gain_bound(left, weight, mean, whole)
        between = larger(between, _if_allowed(worker, weight, _add(arrays.gains, at, gain, index)))
        if grid.is_coarse:
            # A gain is convex in the left sums. So no cut inside the bin beats the four corners at
            # which the bin's rows, taken as extreme as any in the node, lie on one side or the other.
            highs = (amount - bin_weight * low) * per_range
            lows = bin_weight - highs
            no_highs = criterion.gain_bound(left - highs * high, weight - highs, mean, whole)
            no_lows = criterion.gain_bound(left - lows * low, weight - lows, mean, whole)
            corner = larger(larger(before, gain), larger(no_highs, no_lows))
            within = larger(within, _add(arrays.gains, PLANE + at, corner, index))
    return within, between


@inlined
def _add(sums: np.ndarray, at: int, part: Vector, n_earlier: int) -> Vector:
    total = part + load(sums, at) if n_earlier else part
    store(sums, at, total)
    return total
