"""Searching a node: which features are tried, and which of their splits wins."""

from typing import Any

import numpy as np

from fasttree._instructions import either, span
from fasttree._jit import helper, inlined
from fasttree.data.entries import code_of, signed, unsigned
from fasttree.growth.categorical import DRAWN, chance_share, keep_ordering, order_levels
from fasttree.growth.histogram import clear_bins
from fasttree.growth.scan import Gathered, is_constant, scan
from fasttree.growth.screen.findings import (
    BOUND,
    NOT_KEPT,
    NOT_SCREENED,
    TARGET,
    guess_from,
    most_promising,
    note_nothing,
)
from fasttree.growth.seeds import DRAW, PRIORITY, hashed

# From this many rows on, and where threads share, a bound is raised beyond doubt of its rounding.
MIN_SLACK_ROWS, SLACK = 64, 2.0**-10


@helper
def search_node(worker: Any, side: int, first: int, last: int) -> None:
    """List the splits that might win in `candidates[side]`, from position `first` on.

    As in scikit-learn, `max_features` are drawn; if all prove constant, one that is not is tried.
    """
    builder, n_features = worker.builder, len(worker.source.features)
    at = builder.children[side]
    node, n_drawn = builder.pending[at], worker.rules.max_features
    rows = builder.rows[node.start : node.end]
    worker.criterion.enter(rows, builder.summaries[side], node, worker.scratch)
    if n_drawn == n_features:
        n_drawn = 0
    else:
        _draw_features(worker.scratch, node.seed, n_drawn)
        last = n_drawn
    for is_fallback in range(2):
        features = worker.source.shortlist(worker, at, first, last)
        if is_fallback:
            features, first = _one_that_varies(worker, at, features), 0
        if _search_features(worker, side, features, first) or n_drawn == 0:
            break
        first, last = n_drawn, n_features
    worker.source.release(worker, node)
    _restore_features(worker.scratch, n_drawn)


@helper
def _draw_features(scratch: Any, seed: int, n_drawn: int) -> None:
    """Shuffle just the first `n_drawn` places of `drawn`."""
    drawn, place_drawn = scratch.drawn, scratch.place_drawn
    for place in range(n_drawn):
        other = place + (hashed(seed, DRAW, place) * (len(drawn) - place) >> 32)
        chosen, displaced = drawn[unsigned(other)], drawn[place]
        drawn[unsigned(other)], place_drawn[displaced] = displaced, other
        drawn[place], place_drawn[chosen] = chosen, place


@helper
def _restore_features(scratch: Any, n_drawn: int) -> None:
    for place in range(n_drawn):
        other = unsigned(either(scratch.drawn[place] >= n_drawn, scratch.drawn[place], place))
        scratch.drawn[place] = scratch.place_drawn[place] = place
        scratch.drawn[other] = scratch.place_drawn[other] = other


@helper
def _one_that_varies(worker: Any, at: int, features: np.ndarray) -> np.ndarray:
    """Shorten `features` to the first by priority that is not constant, if there is one."""
    best_priority = -1
    for feature in features:
        priority = hashed(worker.builder.pending[at].seed, PRIORITY, signed(feature))
        if priority > best_priority and worker.source.varies(worker, at, signed(feature)):
            features[0], best_priority = feature, priority
    return span(features, 0, int(best_priority >= 0))


@helper
def _search_features(worker: Any, side: int, features: np.ndarray, first: int) -> bool:
    """Search `features`, the most promising first. Tell if any varies."""
    builder, rules = worker.builder, worker.rules
    node = builder.pending[builder.children[side]]
    n_found, any_varies, best_merit, best_priority = first, False, -np.inf, -1
    findings = worker.scratch.screen.findings
    if not (rules.screens and worker.source.screen(worker, node, features)):
        note_nothing(findings, len(features))
    front = most_promising(findings, node, features)
    may_guess = not rules.is_monotonic  # the screen knows nothing of such constraints
    is_shared = _may_be_shared(worker)
    slack = 1 + SLACK * (is_shared or node.end - node.start >= MIN_SLACK_ROWS)
    for turn in range(len(features)):
        place = unsigned(front if turn == 0 else 0 if turn == front else turn)
        feature, bar = features[place], best_merit - 2 * node.tolerance
        bound = findings[BOUND, place] * slack
        if bound < bar:
            continue
        priority = hashed(node.seed, PRIORITY, signed(feature))
        if rules.by_ratio or rules.keeps_all:
            bar = -np.inf
        elif priority < best_priority and not is_shared:
            bar = best_merit + node.tolerance / 2  # it would lose a tie
        if bar > min(bound, node.loss) or builder.cancelled[0]:
            continue
        split = builder.candidates[side, n_found]
        split.feature, split.priority = feature, priority
        guess = guess_from(worker.criterion, findings[TARGET, place], node.tolerance)
        guess = guess if may_guess else -np.inf  # after one miss, others would likely miss too
        varies, is_found, may_guess = _try_feature(worker, side, signed(place), guess, bar, split)
        any_varies |= varies
        if is_found:
            n_found += 1
            if split.merit > best_merit or (split.merit == best_merit and priority > best_priority):
                best_merit, best_priority = split.merit, priority
    builder.n_candidates[side] = n_found
    return any_varies


@inlined
def _may_be_shared(worker: Any) -> bool:
    """Tell whether threads might divide the features of the node being expanded among them.

    If so, its children take no short cut whose last bit depends on the features beside it.
    """
    progress = worker.builder.progress
    return progress.end - progress.start > worker.rules.max_unshared_rows


@inlined
def _try_feature(
    worker: Any, side: int, place: int, guess: float, bar: float, split: Any
) -> tuple[bool, bool, bool]:
    """Gather and search the feature at `place` of the shortlist, first just for gains over `guess`.

    Tell whether it varies, whether it may win, and whether the guess held.
    """
    at = worker.builder.children[side]
    node = worker.builder.pending[at]
    while True:
        screened_at = place if guess > 0 and not _may_be_shared(worker) else NOT_SCREENED
        split.threshold, split.merit, split.kept_lane = np.nan, -np.inf, NOT_KEPT
        gathered = worker.source.gather(worker, at, split, screened_at)
        varies, least = not is_constant(gathered.entries), max(bar, guess) if guess > 0 else bar
        is_found = varies and _search_feature(worker, side, gathered, least, split)
        if gathered.is_borrowed:
            clear_bins(worker.criterion, gathered.entries, gathered.bins)
        # No cut that was passed over may tie with the one found, or reach the bar.
        if guess <= 0 or (split.gain if is_found else bar) > guess + 2 * node.tolerance:
            return varies, is_found, guess != -np.inf
        guess = -np.inf


@inlined
def _search_feature(worker: Any, side: int, gathered: Gathered, bar: float, split: Any) -> bool:
    """Fill `split` and return True if this feature's merit can exceed `bar`."""
    node, criterion = worker.builder.pending[worker.builder.children[side]], worker.criterion
    feature, n_rows = worker.source.features[split.feature], criterion.current.n_rows
    share, first_ordering, n_orderings, is_found = 0.0, 0, 1, False
    if feature.is_categorical:
        share = chance_share(n_rows, len(gathered.entries), feature.missing_code)
        first_ordering = DRAWN if worker.rules.draws_thresholds else 0
        is_searched = share < 1.0 and (share > 0.0 or first_ordering == 0)
        n_orderings = criterion.n_orderings() if is_searched else 0
    reachable = criterion.reachable_share() * node.loss if share > 0.0 else 0.0
    for ordering in range(first_ordering, n_orderings):
        ordered = gathered
        if feature.is_categorical:
            ordered = order_levels(worker, node, gathered, ordering, split)
        if ordering == 0 and share > 0.0:
            bar = max(bar, node.tolerance) + share * reachable
        if scan(worker, node, ordered, bar, split):
            is_found = True
            split.merit = split.gain - (ordering != DRAWN) * share * max(reachable, split.gain)
            if feature.is_categorical:
                keep_ordering(worker, side, split)
                bar = (np.floor(split.gain / node.tolerance + 0.5) + 0.5) * node.tolerance
    if is_found and worker.rules.by_ratio:
        split.merit = _gain_ratio(node, n_rows, gathered, split)
    return is_found


@helper
def _gain_ratio(node: Any, n_rows: int, gathered: Gathered, split: Any) -> float:
    """Charge the gain for naming one of the cuts tried, and divide by the split's own entropy."""
    entries, n_cuts = gathered.entries, 0
    for place in range(1, len(entries)):
        n_cuts += code_of(entries[place]) != code_of(entries[place - 1])
    charge = np.log2(n_cuts) * node.weight / n_rows if np.isnan(split.threshold) else 0.0
    share = min(max(split.left_weight / node.weight, 2.0**-53), 1 - 2.0**-53)
    return (split.merit - charge) / -(share * np.log2(share) + (1 - share) * np.log2(1 - share))


@helper
def choose(candidates: np.ndarray, tolerance: float) -> int:
    """Return the candidate of highest priority among those that tie for the best, or -1."""
    best_merit, chosen = -np.inf, -1
    for candidate in candidates:
        best_merit = max(best_merit, candidate.merit)
    for index in range(len(candidates)):
        merit, priority = candidates[index].merit, candidates[index].priority
        is_tied = merit >= best_merit - tolerance and merit > -np.inf
        if is_tied and (chosen < 0 or priority > candidates[chosen].priority):
            chosen = index
    return chosen
