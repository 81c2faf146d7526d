"""From tallied bins to findings. Gains here lack the criterion's `scale` until they are noted."""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH
from fasttree._jit import helper, inlined
from fasttree._vectors import Vector, bits_of, larger, largest, load, smaller, spread, store, where
from fasttree.data.entries import signed
from fasttree.growth.screen.findings import (
    GAP_HIGH,
    GAP_LOW,
    HIGH,
    LOW,
    PLANE,
    TARGET,
    guess_from,
    note_bounds,
)
from fasttree.growth.screen.tallies import Grid, accumulate, take_tallies


@helper
def bound_by_bins(worker: Any, node: Any, rows: np.ndarray, grid: Grid, first: int) -> None:
    """Fill the findings from place `first` on."""
    criterion, screen, estimate = worker.criterion, worker.scratch.screen, spread(0.0)
    take_tallies(criterion, screen, grid.n_bins)
    for missing_left in range(2 if bits_of(load(screen.sums, 0) > 0.0) else 1):
        for index in range(criterion.n_channels()):
            estimate = larger(estimate, _walk_bins(worker, rows, grid, index, missing_left))
    target = largest(estimate)  # only a cut that can beat the whole group matters
    guess = guess_from(criterion, target, node.tolerance / criterion.scale)
    reach, low, gap_low, gap_high, high = _hopeful_bins(screen.reaches, grid.n_bins, guess)

    shares_bins = grid.unit > grid.density  # in these lanes a bin holds several codes
    findings, bound = screen.findings, where(shares_bins, reach, estimate)
    note_bounds(findings, first, bound * criterion.scale, estimate * criterion.scale)
    store(findings[TARGET], first, spread(target * criterion.scale))
    # A cut after a bin also needs the next one. A value to spare at each end covers rounding.
    store(findings[LOW], first, _start_of(grid, low) - grid.unit)
    store(findings[GAP_LOW], first, _start_of(grid, gap_low + 2.0) + grid.unit)
    store(findings[GAP_HIGH], first, _start_of(grid, gap_high) - grid.unit)
    store(findings[HIGH], first, _start_of(grid, high + 2.0) + grid.unit)


@inlined
def _start_of(grid: Grid, bins: Vector) -> Vector:
    return (grid.origin + (bins - 1.0) / grid.density) * grid.unit


@inlined
def if_allowed(worker: Any, weight: Vector, gain: Vector) -> Vector:
    """Return 0 where either side is too light to be a leaf."""
    lighter = smaller(weight, worker.criterion.current.weight - weight)
    return where(lighter > worker.rules.too_light, gain, 0.0)


@inlined
def _walk_bins(worker: Any, rows: np.ndarray, grid: Grid, index: int, missing_left: int) -> Vector:
    """Add one channel's part to each bin's `gains` and `reaches`. Return the best gain so far.

    No part is negative, so what an earlier channel leaves is never too high.
    """
    screen, criterion, best = worker.scratch.screen, worker.criterion, spread(0.0)
    sums, plane, channel = screen.sums, (1 + index) * PLANE, signed(criterion.channels[index])
    mean, whole = criterion.means[index], criterion.current.weight
    weight, left = load(sums, 0) * missing_left, load(sums, plane) * missing_left
    low, high = criterion.amount_range(rows, channel) if grid.is_coarse else (0.0, 0.0)
    per_range = 1 / (high - low) if high > low else 0.0
    gain = criterion.gain_bound(left, weight, mean, whole)
    for number in range(1, 1 + grid.n_bins):
        at, before = number * VECTOR_LENGTH, gain
        bin_weight, amount = load(sums, at), load(sums, plane + at)
        weight, left = weight + bin_weight, left + amount
        gain = criterion.gain_bound(left, weight, mean, whole)
        reach = accumulate(screen.gains, at, gain, index)
        best = larger(best, if_allowed(worker, weight, reach))
        if grid.is_coarse:
            # A gain is convex in the left sums. Take the bin's rows to be as extreme as any in the
            # node, some high and some low. Then no cut within it beats all four corners, at which
            # each of the two kinds lies wholly on one side.
            highs = (amount - bin_weight * low) * per_range
            lows = bin_weight - highs
            no_highs = criterion.gain_bound(left - highs * high, weight - highs, mean, whole)
            no_lows = criterion.gain_bound(left - lows * low, weight - lows, mean, whole)
            corner = larger(larger(before, gain), larger(no_highs, no_lows))
            reach = accumulate(screen.gains, PLANE + at, corner, index)
        store(
            screen.reaches, at, larger(reach, load(screen.reaches, at)) if missing_left else reach
        )
    return best


@inlined
def _hopeful_bins(reaches: np.ndarray, n_bins: int, guess: float) -> tuple:
    """Among the bins that reach `guess`, find the ends, and the widest gap between two.

    Return these after a bound on every bin. A lane with no such bin gets just the last, which
    may lie beyond its feature's codes. Where nothing is guessed, nothing is bounded.
    """
    bound = spread(guess if guess > 0 else np.inf)
    low, high = spread(n_bins), spread(0.0)
    gap_low = gap_high = spread(0.0)
    for number in range(1, 1 + n_bins if guess > 0 else 0):
        reach = load(reaches, number * VECTOR_LENGTH)
        if bits_of(reach > guess):
            bound, hopeful = larger(bound, reach), where(reach > guess, number, np.nan)
            is_widest = hopeful - larger(high, low) > gap_high - gap_low
            gap_low, gap_high = where(is_widest, high, gap_low), where(is_widest, number, gap_high)
            low, high = smaller(hopeful, low), larger(hopeful, high)
    return bound, low, gap_low, gap_high, larger(high, low)
