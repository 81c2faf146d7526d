"""Screening: a bound on the gain of each of a node's features, eight features at a time.

The search then gathers and scans only those that can win, which is usually one. A bound spares
work and decides nothing: without it the tree would be the same.

A *group* of up to eight features is loaded into `Screen.block`, a vector for each row and a lane for
each feature, with NaN for missing. `bounds.py` does the sums.
"""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, span
from fasttree._jit import helper, inlined
from fasttree._vectors import Vector, larger, largest, load, smaller, spread, store, where
from fasttree.data.entries import signed, unsigned
from fasttree.growth.bounds import (
    BLOCK_ROWS,
    MAX_BINS,
    MAX_CHANNELS,
    MAX_PAIRED_ROWS,
    Grid,
    bound_by_bins,
    bound_by_pairs,
    prepare_node,
    tally_block,
)
from fasttree.growth.random_cut import draw_threshold
from fasttree.growth.seeds import PRIORITY, hashed

MIN_FEATURES = 3
MIN_TOLERANCE = 2.0**-200  # below it, the products in a bound could underflow
COST_OF_A_ROW, COST_OF_A_BIN = 12, 6  # where comparing a pair of rows costs 1


@helper
def screen(worker: Any, node: Any, features: np.ndarray, may_bound: bool) -> None:
    """Fill `bounds` and `estimates` by place in `features`, with the most promising in front.

    An estimate is the gain of some cut, if the criterion's bound is tight and the cut is allowed.
    """
    arrays, criterion = worker.scratch.screen, worker.criterion
    is_cheap = len(features) >= MIN_FEATURES and criterion.n_channels() <= MAX_CHANNELS
    is_sound = may_bound and worker.rules.screens and node.tolerance > MIN_TOLERANCE
    is_useful = is_cheap and is_sound and criterion.current.n_rows > 2
    if not (is_useful and worker.source.screen(worker, node, features)):
        for first in range(0, len(features), VECTOR_LENGTH):
            store(arrays.bounds, first, spread(np.inf))
            store(arrays.estimates, first, spread(-np.inf))
    if len(features):
        _promote(arrays, node, features)


@helper
def bound_features(worker: Any, node: Any, features: np.ndarray) -> None:
    arrays, scale = worker.scratch.screen, worker.criterion.scale
    prepare_node(worker, node)
    for first in range(0, len(features), VECTOR_LENGTH):
        group = span(features, first, min(first + VECTOR_LENGTH, len(features)))
        bound, estimate = _screen_group(worker, node, group)
        store(arrays.bounds, first, bound * scale)
        store(arrays.estimates, first, estimate * scale)


@inlined
def _promote(arrays: Any, node: Any, features: np.ndarray) -> None:
    """Swap the best estimate to the front; of those that tie, the one that would win the tie."""
    bounds, estimates, tops = arrays.bounds, arrays.estimates, spread(-np.inf)
    store(estimates, len(features), tops)
    for first in range(0, len(features), VECTOR_LENGTH):
        tops = larger(tops, load(estimates, first))
    lowest_tie, best = largest(tops) - node.tolerance / 4, 0
    for place in range(len(features)):
        key = hashed(node.seed, PRIORITY, signed(features[place])) << 31 | place
        best = max(best, key * (estimates[place] >= lowest_tie))
    front = unsigned(best & 0x7FFFFFFF)
    features[0], features[front] = features[front], features[0]
    bounds[0], bounds[front] = bounds[front], bounds[0]
    estimates[0], estimates[front] = estimates[front], estimates[0]


@inlined
def _screen_group(worker: Any, node: Any, group: np.ndarray) -> tuple[Vector, Vector]:
    """Return the group's bounds and estimates, from pairs of rows or from bins as is cheaper."""
    rows, draws = span(worker.builder.rows, node.start, node.end), worker.rules.draws_thresholds
    n_rows, n_channels = len(rows), worker.criterion.n_channels()
    is_whole, block = n_rows <= BLOCK_ROWS, worker.scratch.screen.block
    lowest, highest = spread(np.inf), spread(-np.inf)
    for start in range(0, n_rows if is_whole or draws else 0, BLOCK_ROWS):
        part = span(rows, start, min(start + BLOCK_ROWS, n_rows))
        worker.source.load_group(worker, node, group, part)
        for place in range(len(part)):
            values = load(block, place * VECTOR_LENGTH)
            lowest, highest = smaller(values, lowest), larger(values, highest)
    if draws:
        grid = _grid_of_thresholds(worker, node, group, lowest, highest)
    else:
        if not is_whole:
            lowest, highest = spread(0.0), _last_codes(worker, node, group)
        grid = _grid_of_codes(lowest, highest, n_rows)
        cost = COST_OF_A_ROW * n_rows + COST_OF_A_BIN * n_channels * grid.n_bins * (
            1 + grid.is_coarse
        )
        if n_rows <= MAX_PAIRED_ROWS and n_rows * n_rows * n_channels <= cost:
            bound = bound_by_pairs(worker, n_rows)
            return bound, bound
    for start in range(0, n_rows, BLOCK_ROWS):
        part = span(rows, start, min(start + BLOCK_ROWS, n_rows))
        if not is_whole:
            worker.source.load_group(worker, node, group, part)
        tally_block(worker, part, len(group), grid)
    return bound_by_bins(worker, rows, grid)


@inlined
def _grid_of_codes(lowest: Vector, highest: Vector, n_rows: int) -> Grid:
    """Give each code a bin of its own where there is room, and let neighbours share elsewhere."""
    n_codes = larger(highest - lowest + 1.0, 1.0)
    n_bins = where(n_codes > MAX_BINS, min(MAX_BINS, n_rows), n_codes)
    return Grid(lowest, n_bins / n_codes, int(largest(n_bins)), largest(n_codes) > MAX_BINS)


@helper
def _last_codes(worker: Any, node: Any, group: np.ndarray) -> Vector:
    lanes = worker.scratch.screen.lanes
    store(lanes, 0, spread(0.0))
    for lane in range(len(group)):
        if worker.source.loads_feature(node, group[lane]):
            lanes[lane] = worker.source.features[group[lane]].missing_code - 1
    return load(lanes, 0)


@helper
def _grid_of_thresholds(
    worker: Any, node: Any, group: np.ndarray, lowest: Vector, highest: Vector
) -> Grid:
    """Return two bins for each feature, either side of the threshold that its search will draw."""
    lanes = worker.scratch.screen.lanes
    store(lanes, 0, lowest)
    store(lanes, VECTOR_LENGTH, highest)
    for lane in range(len(group)):
        extremes = lanes[lane], lanes[VECTOR_LENGTH + lane]
        lanes[lane] = draw_threshold(extremes[0], extremes[1], node.seed, signed(group[lane]))
    return Grid(load(lanes, 0), spread(1.0), 2, False)
