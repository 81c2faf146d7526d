"""Splitting a category into two sets: order the node's levels by mean target, then scan.

For two classes and for squared error the best cut of that order is the best of all subsets.

The random splitter draws the order and the cut instead, or its trees would all take the same set.
Among many levels the effects in a drawn set cancel, so there the best set competes with it, less
its charge. A drawn set fits no noise and is not charged.
"""

from typing import Any

import numpy as np

from fasttree._jit import helper, inlined
from fasttree.data.entries import INDEX_MASK, code_of, index_of, make_entry
from fasttree.growth.scan import EVERY_CUT, Gathered
from fasttree.growth.seeds import DRAW, THRESHOLD, hashed
from fasttree.growth.sorting import sort_entries

FREE_LEVELS = 12  # a column with no more than this cannot memorise much, and is not charged
FULL_CHARGE = 2.0
DRAWN = -1  # the random splitter's ordering, before those by each channel's mean


@inlined
def chance_share(n_rows: int, n_levels_here: int, n_levels: int) -> float:
    """Return the share of a node's loss that a column is charged for the freedom of its levels.

    Fitting a level to noise removes about one row's loss here, and adds as much again on new
    rows. An identifier has a level for each row, so it is charged everything and never splits.
    """
    rate = min(FULL_CHARGE, max(0.0, np.log2(n_levels / FREE_LEVELS)))
    return rate * (n_levels_here - 1) / (n_rows - 1)


@helper
def order_levels(worker: Any, node: Any, levels: Gathered, ordering: int, split: Any) -> Gathered:
    """Recode the bins in `levels` by their rank in an `ordering`. Missing stays last."""
    criterion, scratch, bins = worker.criterion, worker.scratch, levels.bins
    feature = worker.source.features[split.feature]
    n_levels = len(levels.entries) - (code_of(levels.entries[-1]) == feature.missing_code)
    ordered, means = scratch.ordered_levels[: len(levels.entries)], scratch.level_means
    sums_at = criterion.sums_at + criterion.channels[criterion.n_channels() - 1 - max(ordering, 0)]
    lowest, highest = np.inf, -np.inf
    draws, seed = ordering == DRAWN, hashed(node.seed, THRESHOLD, split.feature)
    for place in range(n_levels):
        at = index_of(levels.entries[place]) * criterion.width
        means[place] = bins[at + sums_at] / criterion.bin_weight(bins, at)
        if draws:
            means[place] = hashed(seed, DRAW, index_of(levels.entries[place]))
        lowest, highest = min(lowest, means[place]), max(highest, means[place])
    # Means are rounded to codes, so those that differ by rounding alone keep their levels' order.
    spread = highest - lowest
    is_flat = spread * spread * node.weight <= node.tolerance * 2.0**-33 or not spread < np.inf
    is_flat = spread == 0 if draws else is_flat
    for place in range(n_levels):
        code = 0 if is_flat else int((means[place] - lowest) / spread * 1000000007 + 0.381966)
        ordered[place] = make_entry(code, levels.entries[place] & (2 * INDEX_MASK + 1))
    ordered[-1] = ordered[-1] if n_levels == len(ordered) else levels.entries[-1]
    sort_entries(ordered[:n_levels], scratch.spare, scratch.digit_counts)
    for place in range(n_levels):
        ordered[place] = make_entry(place, ordered[place] & (2 * INDEX_MASK + 1))
    split.n_levels = n_levels
    if not criterion.scans_bins():
        ordered = worker.source.rows_in_level_order(worker, node, split.feature, ordered)
    cuts = _draw_cut(ordered, n_levels, seed) if draws else EVERY_CUT
    return Gathered(ordered, bins, cuts, criterion.scans_bins(), False)


@inlined
def _draw_cut(ordered: np.ndarray, n_levels: int, seed: int) -> tuple[int, int]:
    """Send at least one level each way; a lone level is set apart from the missing values."""
    last_left, n_left = seed * (n_levels - 1) >> 32, 0
    for entry in ordered:
        n_left += code_of(entry) <= last_left
    return n_left - 1, n_left


@helper
def keep_ordering(worker: Any, side: int, split: Any) -> None:
    """Remember the ordering that `split` cuts, in case the split wins."""
    kept = worker.builder.orderings[side, worker.rules.level_starts[split.feature] :]
    for place in range(split.n_levels):
        kept[place] = index_of(worker.scratch.ordered_levels[place])


@helper
def choose_levels(worker: Any, side: int, split: Any, out: np.ndarray) -> int:
    """Set `level_goes_left`; list in `out`, and count, the levels apart from the missing side."""
    kept = worker.builder.orderings[side, worker.rules.level_starts[split.feature] :]
    goes_left, n_listed = worker.scratch.level_goes_left, 0
    goes_left[worker.source.features[split.feature].missing_code] = split.missing_left
    for place in range(split.n_levels):
        is_left = goes_left[kept[place]] = place <= code_of(split.lower)
        if is_left != (split.missing_left != 0):
            out[n_listed] = kept[place]
            n_listed += 1
    return n_listed
