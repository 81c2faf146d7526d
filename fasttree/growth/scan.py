"""The one scan: walk a feature's entries in order and keep the best place to cut.

Whether the entries are rows or bins, and whence they came, makes no difference here. This is the
only code that knows leaf limits, the side for missing values, monotonic bounds and ties within a
feature.
"""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import span
from fasttree._jit import helper, inlined
from fasttree.data.entries import IS_BIN, code_of, index_of, unsigned
from fasttree.growth.criteria import LEAP, TIE_TOLERANCE, Cursor

EVERY_CUT = 0, 1 << 62
MIN_BALANCED_ROWS = 64
MIN_LEAPING_ROWS = 3 * LEAP


class Gathered(NamedTuple):
    """One feature of one node, ready to scan."""

    entries: np.ndarray  # ascending by code, missing last
    bins: np.ndarray  # what the entries marked IS_BIN point into
    cuts: tuple[int, int]  # only the entries in this range are in order, and may be cut after
    has_bins: bool
    is_borrowed: bool  # the bins are the scratch's, and must be cleared after use


@inlined
def is_constant(entries: np.ndarray) -> bool:
    return len(entries) == 0 or code_of(entries[0]) == code_of(entries[unsigned(len(entries) - 1)])


@helper
def scan(worker: Any, node: Any, gathered: Gathered, bar: float, split: Any) -> bool:
    """Find the best cut of `split.feature`. If it gains more than `bar`, fill `split`."""
    criterion, (entries, bins, (first_cut, last_end), has_bins, _) = worker.criterion, gathered
    missing_code = worker.source.features[split.feature].missing_code
    n_present = len(entries)
    while code_of(entries[unsigned(n_present - 1)]) == missing_code:
        n_present -= 1
    n_missing = len(entries) - n_present

    leaps = len(entries) >= MIN_LEAPING_ROWS and not has_bins and criterion.leaps()
    best_grade, best_cut, first_bar = -np.inf, -1, bar
    for missing_left in range(2 if n_missing else 1):
        # With the missing entries on the right, the last cut asks only whether a value is missing.
        end_cut = min(last_end, n_present - (n_missing == 0 or missing_left))
        cursor = criterion.start()
        for place in range(n_present, n_present + n_missing * missing_left):
            cursor = _move(criterion, cursor, entries[unsigned(place)], bins, has_bins)
        bar = first_bar if best_grade < 0 else max(first_bar, (best_grade - 1) * node.tolerance)

        cut = 0
        while leaps and cut + LEAP <= first_cut:
            after, _ = criterion.measure_run(cursor, entries, cut)
            cursor, cut = criterion.resume(after), cut + LEAP
        for place in range(cut, first_cut):
            cursor = _move(criterion, cursor, entries[unsigned(place)], bins, has_bins)

        cut = first_cut
        while cut < end_cut:
            stop, after = end_cut, cursor
            if leaps:
                cursor, after, cut, stop = _leap(criterion, cursor, entries, cut, end_cut, bar)
            while cut < stop:
                if has_bins:  # two copies of the loop, so that the one for rows tests for no bin
                    cursor, cut, gain = _seek(criterion, cursor, gathered, cut, stop, bar, True)
                else:
                    cursor, cut, gain = _seek(criterion, cursor, gathered, cut, stop, bar, False)
                if cut == stop:
                    break
                grade = _grade(gain, node.tolerance, cursor.n_rows, criterion.current.n_rows)
                is_better = grade > best_grade or (grade == best_grade and cut < best_cut)
                if is_better and _is_allowed(worker, node, cursor, split.feature):
                    best_grade, best_cut = grade, cut
                    bar = first_bar if grade < 0 else (grade + 0.25) * node.tolerance
                    split.gain, split.missing_left = gain, missing_left
                    split.left_rows, split.left_weight = cursor.n_rows, cursor.weight
                cut += 1
            if cut < end_cut:
                cursor = criterion.resume(after)

    if best_cut < 0:
        return False
    split.lower, split.upper = entries[unsigned(best_cut)], entries[unsigned(best_cut + 1)]
    split.has_missing = n_missing > 0
    if n_missing == 0:
        split.missing_left = 2 * split.left_rows > criterion.current.n_rows
    return True


@inlined
def _leap(
    criterion: Any,
    cursor: Cursor,
    entries: np.ndarray,
    cut: int,
    end_cut: int,
    bar: float,
) -> tuple[Cursor, Cursor, int, int]:
    """Pass over runs of LEAP rows in which no cut can win.

    Return the cursors and the cuts at both ends of the next stretch that needs a closer look.
    """
    while end_cut - cut >= LEAP:
        after, is_hopeless = criterion.leap(cursor, entries, cut, bar)
        has_no_cut = is_constant(span(entries, cut, cut + LEAP + 1))
        if not (is_hopeless | has_no_cut):
            return cursor, after, cut, cut + LEAP
        cursor, cut = criterion.resume(after), cut + LEAP
    return cursor, cursor, cut, end_cut


@inlined
def _seek(
    criterion: Any,
    cursor: Cursor,
    gathered: Gathered,
    first_cut: int,
    end_cut: int,
    bar: float,
    has_bins: bool,
) -> tuple[Cursor, int, float]:
    """Move entries left until a cut gains more than `bar`. Most of a fit is spent here."""
    entries = gathered.entries
    for cut in range(first_cut, end_cut):
        entry = entries[unsigned(cut)]
        cursor = _move(criterion, cursor, entry, gathered.bins, has_bins)
        numerator, denominator = criterion.score(cursor, bar)
        if numerator > bar * denominator and code_of(entry) != code_of(entries[unsigned(cut + 1)]):
            return cursor, cut, numerator / denominator
    return cursor, end_cut, 0.0


@inlined
def _grade(gain: float, tolerance: float, left_rows: int, n_rows: int) -> float:
    """Count a gain in whole tolerances, so that the winner does not depend on the first `bar`.

    Of the cuts that gain nothing, a large node prefers the most even. The lowest would peel off
    one row at a time, as on targets that are mostly zero under absolute error.
    """
    grade = np.floor(gain / tolerance + 0.5)
    if grade <= 0 and n_rows >= MIN_BALANCED_ROWS:
        return min(left_rows, n_rows - left_rows) / n_rows - 1
    return grade


@inlined
def _move(criterion: Any, cursor: Cursor, entry: int, bins: np.ndarray, has_bins: bool) -> Cursor:
    if has_bins and entry & IS_BIN:
        return criterion.move_bin(cursor, bins, index_of(entry) * criterion.width)
    return criterion.move_row(cursor, index_of(entry))


@inlined
def _is_allowed(worker: Any, node: Any, cursor: Cursor, feature: int) -> bool:
    rules, criterion = worker.rules, worker.criterion
    if min(cursor.n_rows, criterion.current.n_rows - cursor.n_rows) < rules.min_leaf_rows:
        return False
    if min(cursor.weight, criterion.right_weight(cursor)) < rules.min_leaf_weight:
        return False
    if not rules.is_monotonic or rules.directions[feature] == 0:
        return True  # the children of a free feature are clipped to their bounds instead
    left, right = criterion.child_values(cursor)
    slack = TIE_TOLERANCE * abs(left - right) + 2.0**-50 * (abs(left) + abs(right))
    is_bounded = node.floor - slack <= min(left, right) and max(left, right) <= node.ceiling + slack
    return is_bounded and (right - left) * rules.directions[feature] >= -slack
