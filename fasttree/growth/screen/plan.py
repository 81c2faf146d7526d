"""Screening a node's dense features, a group of eight at a time, each by the cheapest method."""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, span
from fasttree._jit import helper, inlined
from fasttree._vectors import (
    Vector,
    bits_of,
    first_lanes,
    lane_numbers,
    larger,
    largest,
    load,
    pick,
    spread,
    store,
    where,
)
from fasttree.data.storage import COLUMN, LAST_VALUE, RANKED, SORTED, STORAGE, UNIT
from fasttree.growth.screen.bounds import bound_by_bins
from fasttree.growth.screen.draws import bound_by_draws
from fasttree.growth.screen.findings import (
    BLOCK_ROWS,
    BOUND,
    ESTIMATE,
    KEPT_LANE,
    MAX_BINS,
    MAX_CHANNELS,
    MAX_PAIRED_ROWS,
    NOT_KEPT,
    TARGET,
    note_bounds,
)
from fasttree.growth.screen.groups import find_extremes, load_group
from fasttree.growth.screen.pairs import bound_by_pairs, prepare_pairs
from fasttree.growth.screen.tallies import Grid, tally_block, tally_codes
from fasttree.growth.state import NO_HISTOGRAM

MIN_ROWS = MIN_FEATURES = 3
MIN_TOLERANCE = 2.0**-200  # below it, the products in a bound could underflow
# Costs for a group, where comparing a pair of rows costs 1.
COST_OF_A_ROW, COST_OF_A_BIN = 20, 10  # in tallies
COST_OF_A_SCANNED_ROW = 100  # with no screen
MAX_NARROW_COLUMNS = 128  # longer rows miss the cache for each code, which loading first overlaps


@helper
def screen_dense(worker: Any, node: Any, features: np.ndarray) -> bool:
    """Fill the findings for `features`, which begin the shortlist; or decline, and return False.

    Histograms, sorted lists and categories are not screened.
    """
    source, findings = worker.source, worker.scratch.screen.findings
    if node.histogram != NO_HISTOGRAM:
        return False
    rows = span(worker.builder.rows, node.start, node.end)
    is_listed = source.has_lists() and not node.is_tiled
    n_loadable = min(len(features), len(source.bin_starts) - 1) if is_listed else len(features)
    draws, n_channels = worker.rules.draws_thresholds, worker.criterion.n_channels()
    by_pairs, by_tallies = _costs(len(rows), n_channels, worker.rules.typical_bins)
    is_cheap = min(by_pairs, by_tallies) < COST_OF_A_SCANNED_ROW * (len(rows) + 2)
    is_worthwhile = len(rows) >= MIN_ROWS and n_loadable >= MIN_FEATURES
    is_worthwhile &= draws or (is_cheap and n_channels <= MAX_CHANNELS)
    if not (is_worthwhile and node.tolerance > MIN_TOLERANCE):
        return False
    if len(rows) <= MAX_PAIRED_ROWS and not draws:
        prepare_pairs(worker, rows)
    for first in range(0, len(features), VECTOR_LENGTH):
        is_used = first_lanes(len(features) - first)
        group = where(is_used, load(worker.scratch.shortlist, first), features[first])
        if draws:
            keeps = bound_by_draws(worker, node, rows, group, bits_of(is_used), first)
        else:
            keeps = _screen_codes(worker, node, rows, group, bits_of(is_used), first)
        is_last = first + VECTOR_LENGTH >= len(features)  # a later group would overwrite them
        store(findings[KEPT_LANE], first, lane_numbers() if keeps and is_last else spread(NOT_KEPT))
    for place in range(len(features) if is_listed or source.has_categories else 0):
        feature = source.features[features[place]]
        if feature.is_categorical or (is_listed and feature.storage == SORTED):
            findings[BOUND, place] = np.inf
            findings[ESTIMATE, place] = findings[TARGET, place] = 0.0
    return True


@inlined
def _screen_codes(
    worker: Any, node: Any, rows: np.ndarray, group: Vector, lanes: int, first: int
) -> bool:
    """Fill the findings from `first` on. Tell whether the rows' codes were kept."""
    screen, is_tallied = worker.scratch.screen, False
    fits_block = len(rows) <= BLOCK_ROWS
    directory = worker.source.directory if fits_block else worker.source.rough_directory
    if fits_block:
        lowest, highest, _ = find_extremes(worker, node, rows, group)
        unit = spread(1.0)
    else:
        lowest, highest = spread(0.0), pick(directory, LAST_VALUE, group)
        unit, storages = pick(directory, UNIT, group), pick(directory, STORAGE, group)
        lanes &= bits_of(storages != SORTED)
        are_bytes = worker.source.binned.itemsize == 1 and not bits_of(storages == RANKED)
        is_tallied = are_bytes and len(worker.source.binned[0]) <= MAX_NARROW_COLUMNS
        is_tallied &= len(rows) * VECTOR_LENGTH <= len(screen.kept_cells)
        if is_tallied:
            tally_codes(worker, rows, lanes, pick(directory, COLUMN, group), highest)

    grid = _grid_of_codes(lowest, highest, unit, len(rows))
    n_walked = grid.n_bins * (1 + 2 * grid.is_coarse)  # a coarse bin has two more corners
    by_pairs, by_tallies = _costs(len(rows), worker.criterion.n_channels(), n_walked)
    if by_pairs <= by_tallies:
        bound = bound_by_pairs(worker, len(rows))
        note_bounds(screen.findings, first, bound, bound)
        return False
    for start in range(0, 0 if is_tallied else len(rows), BLOCK_ROWS):
        part = span(rows, start, min(start + BLOCK_ROWS, len(rows)))
        if not fits_block:
            load_group(worker, node, directory, group, part)
        tally_block(worker, part, lanes, grid)
    bound_by_bins(worker, node, rows, grid, first)
    return is_tallied


@inlined
def _costs(n_rows: int, n_channels: int, n_bins: int) -> tuple[float, float]:
    """Return what a group costs by pairs, and by tallies."""
    by_pairs = float(n_rows * n_rows * n_channels) if n_rows <= MAX_PAIRED_ROWS else np.inf
    return by_pairs, float(COST_OF_A_ROW * n_rows + COST_OF_A_BIN * n_channels * n_bins)


@inlined
def _grid_of_codes(lowest: Vector, highest: Vector, unit: Vector, n_rows: int) -> Grid:
    """Give each value a bin of its own where there is room, and let neighbours share elsewhere."""
    n_values = larger(highest - lowest + 1.0, 1.0)
    n_bins = where(n_values > MAX_BINS, min(MAX_BINS, n_rows), n_values)
    is_coarse = largest(n_values) > MAX_BINS or largest(unit) > 1
    origin = where(lowest <= highest, lowest, 0.0)  # all its values may be missing
    return Grid(origin, n_bins / n_values, unit, int(largest(n_bins)), is_coarse)
