"""Screening: a bound on the gain of each of a node's features, eight features at a time.

The search then gathers only the features that can win, which is usually one, and sorts only the
*window* of codes in which its best cut lies. A screen spares work and decides nothing: without it
the tree would be the same. `groups.py` loads the features, and `bounds.py` does the sums.
"""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, count_bits, span
from fasttree._jit import helper, inlined
from fasttree._vectors import (
    LANES,
    Vector,
    bits_of,
    lane_of,
    larger,
    largest,
    load,
    pick,
    smaller,
    spread,
    store,
    where,
)
from fasttree.data.encoding import RANKED, SORTED
from fasttree.data.entries import signed, unsigned
from fasttree.growth.bounds import (
    MAX_BINS,
    MAX_CHANNELS,
    MAX_PAIRED_ROWS,
    Grid,
    bound_by_bins,
    bound_by_pairs,
    prepare_pairs,
    tally_block,
    tally_codes,
)
from fasttree.growth.groups import COLUMN, LAST_VALUE, STORAGE, UNIT, load_group
from fasttree.growth.random_cut import draw_threshold
from fasttree.growth.seeds import PRIORITY, hashed
from fasttree.growth.state import BOUND, ESTIMATE, HIGH, TARGET

BLOCK_ROWS = 256  # a larger node is loaded a block at a time, and with rough ranks
MIN_FEATURES = 3
MIN_TOLERANCE = 2.0**-200  # below it, the products in a bound could underflow
COST_OF_A_ROW, COST_OF_A_BIN = 10, 8  # where comparing a pair of rows costs 1
ROWS_PER_SHARED_BIN = 2


@helper
def screen(worker: Any, node: Any, features: np.ndarray, may_bound: bool) -> int:
    """Fill `Screen.findings` by place in `features`. Return the place of the most promising."""
    findings, criterion = worker.scratch.screen.findings, worker.criterion
    is_cheap = len(features) >= MIN_FEATURES and criterion.n_channels() <= MAX_CHANNELS
    is_sound = may_bound and worker.rules.screens and node.tolerance > MIN_TOLERANCE
    is_useful = is_cheap and is_sound and criterion.current.n_rows > 2
    if not (is_useful and worker.source.screen(worker, node, features)):
        for first in range(0, len(features), VECTOR_LENGTH):
            store(findings[BOUND], first, spread(np.inf))
            store(findings[ESTIMATE], first, spread(0.0))
            store(findings[TARGET], first, spread(0.0))
    return _most_promising(findings[ESTIMATE], node, features)


@inlined
def _most_promising(estimates: np.ndarray, node: Any, features: np.ndarray) -> int:
    """Find the best estimate; of those that tie, the one that would win the tie."""
    tops = spread(0.0)
    for first in range(0, len(features), VECTOR_LENGTH):
        is_used = load(LANES, 0) <= len(features) - first - 1
        tops = larger(tops, where(is_used, load(estimates, first), 0.0))
    lowest_tie, best = largest(tops) - node.tolerance / 4, 0
    for place in range(len(features)):
        key = hashed(node.seed, PRIORITY, signed(features[place])) << 31 | place
        best = max(best, key * (estimates[unsigned(place)] >= lowest_tie))
    return best & 0x7FFFFFFF


@helper
def bound_features(worker: Any, node: Any, features: np.ndarray) -> None:
    """Screen `features`, which begin the scratch's shortlist."""
    rows = span(worker.builder.rows, node.start, node.end)
    if len(rows) <= MAX_PAIRED_ROWS:
        prepare_pairs(worker, rows)
    for first in range(0, len(features), VECTOR_LENGTH):
        n_lanes = min(VECTOR_LENGTH, len(features) - first)
        listed = load(worker.scratch.shortlist, first)
        group = where(load(LANES, 0) <= n_lanes - 1, listed, features[first])
        _screen_group(worker, node, group, (1 << n_lanes) - 1, first)


@inlined
def _screen_group(worker: Any, node: Any, group: Vector, lanes: int, first: int) -> None:
    """Fill the findings from place `first` on, from pairs of rows or from bins as is cheaper."""
    rows, draws = span(worker.builder.rows, node.start, node.end), worker.rules.draws_thresholds
    n_rows, arrays = len(rows), worker.scratch.screen
    block_rows = len(arrays.block) // VECTOR_LENGTH
    is_loaded_once, is_tallied = n_rows <= block_rows, False
    directory = worker.source.directory if is_loaded_once else worker.source.rough_directory
    lowest, highest, unit = spread(np.inf), spread(-np.inf), spread(1.0)
    for start in range(0, n_rows if is_loaded_once or draws else 0, block_rows):
        part = span(rows, start, min(start + block_rows, n_rows))
        load_group(worker, node, directory, group, part)
        for place in range(len(part)):
            values = load(arrays.block, place * VECTOR_LENGTH)
            lowest, highest = smaller(values, lowest), larger(values, highest)
    if draws:
        grid = _grid_of_thresholds(node, group, lanes, lowest, highest)
    else:
        if not is_loaded_once:
            lowest, highest = spread(0.0), pick(directory, LAST_VALUE, group)
            unit, storages = pick(directory, UNIT, group), pick(directory, STORAGE, group)
            lanes &= bits_of(storages != SORTED)
            is_tallied = largest(highest) < MAX_BINS and not bits_of(storages == RANKED)
            if is_tallied:
                tally_codes(worker, rows, lanes, pick(directory, COLUMN, group), highest)
        grid = _grid_of_codes(lowest, highest, unit, n_rows)
        if _pairs_are_cheaper(n_rows, worker.criterion.n_channels(), grid):
            bound = bound_by_pairs(worker, n_rows) * worker.criterion.scale
            store(arrays.findings[BOUND], first, bound)
            store(arrays.findings[ESTIMATE], first, bound)
            store(arrays.findings[TARGET], first, bound)
            store(arrays.findings[HIGH], first, spread(np.inf))
            return
    for start in range(0, 0 if is_tallied else n_rows, block_rows):
        part = span(rows, start, min(start + block_rows, n_rows))
        if not is_loaded_once:
            load_group(worker, node, directory, group, part)
        tally_block(worker, part, lanes, grid)
    bound_by_bins(worker, node, rows, grid, first)


@inlined
def _pairs_are_cheaper(n_rows: int, n_channels: int, grid: Grid) -> bool:
    cost_of_bins = COST_OF_A_BIN * n_channels * grid.n_bins * (1 + 2 * grid.is_coarse)
    cost_of_pairs = n_rows * n_rows * n_channels
    return n_rows <= MAX_PAIRED_ROWS and cost_of_pairs <= COST_OF_A_ROW * n_rows + cost_of_bins


@inlined
def _grid_of_codes(lowest: Vector, highest: Vector, unit: Vector, n_rows: int) -> Grid:
    """Give each value a bin of its own where there is room, and let neighbours share elsewhere."""
    n_values = larger(highest - lowest + 1.0, 1.0)
    n_bins = where(n_values > MAX_BINS, min(MAX_BINS, n_rows // ROWS_PER_SHARED_BIN), n_values)
    is_coarse = largest(n_values) > MAX_BINS or largest(unit) > 1
    return Grid(smaller(lowest, 2.0**32), n_bins / n_values, unit, int(largest(n_bins)), is_coarse)


@helper
def _grid_of_thresholds(
    node: Any, group: Vector, lanes: int, lowest: Vector, highest: Vector
) -> Grid:
    """Return two bins for each feature, either side of the threshold that its search will draw."""
    thresholds = spread(0.0)
    for lane in range(count_bits(lanes)):
        feature = int(lane_of(group, lane))
        drawn = draw_threshold(lane_of(lowest, lane), lane_of(highest, lane), node.seed, feature)
        thresholds = where(load(LANES, 0) == lane, drawn, thresholds)
    return Grid(thresholds, spread(1.0), spread(1.0), 2, False)
