"""Gathering a dense feature's rows when the screen has narrowed down where its best cut lies.

    below | window, sorted | gap | window, sorted | above | missing

The other parts are only set apart, for which rough codes are enough.
"""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, span
from fasttree._jit import helper, inlined
from fasttree.data.entries import index_of, make_entry, signed, unsigned
from fasttree.growth.codes import Column, entry_for, list_rows, rough_column_of
from fasttree.growth.partition import collect
from fasttree.growth.scan import Gathered
from fasttree.growth.screen.findings import GAP_HIGH, GAP_LOW, HIGH, LOW, NOT_KEPT
from fasttree.growth.sorting import sort_entries


@helper
def gather_window(source: Any, rows: np.ndarray, split: Any, place: int, scratch: Any) -> Gathered:
    """Gather `split.feature` by the findings at `place`."""
    column, n_rows = rough_column_of(source, split.feature, len(rows)), len(rows)
    findings, shift, missing_code = scratch.screen.findings, column.shift, column.missing_code
    step = 1 << shift
    low, end = _start(findings[LOW, place], column), _start(findings[HIGH, place] + step, column)
    gap = _start(findings[GAP_LOW, place] + step, column)
    gap_end = _start(findings[GAP_HIGH, place], column)
    if gap >= gap_end:
        gap = gap_end = end

    listed, entries = scratch.spare, scratch.entries
    if split.kept_lane == NOT_KEPT:
        list_rows(source, column, rows, listed)
    else:
        _list_kept(scratch.screen.kept_cells, split.kept_lane, column, rows, listed)
    first = collect(listed, n_rows, 0, low, entries, 0)
    before_gap = collect(listed, n_rows, low, gap, entries, first)
    after_gap = collect(listed, n_rows, gap, gap_end, entries, before_gap)
    last = collect(listed, n_rows, gap_end, end, entries, after_gap)
    n_present = collect(listed, n_rows, end, missing_code, entries, last)
    collect(listed, n_rows, missing_code, missing_code + 1, entries, n_present)

    for at in range(before_gap, after_gap):  # one code for all, so that no cut falls among them
        entries[unsigned(at)] = make_entry(gap, index_of(entries[unsigned(at)]))
    position = unsigned(source.features[split.feature].position)
    for inside in (span(entries, first, before_gap), span(entries, after_gap, last)):
        for at in range(len(inside) if shift else 0):
            row = index_of(inside[at])
            inside[at] = make_entry(source.ranks[unsigned(row), position], row)
        sort_entries(inside, scratch.spare, scratch.digit_counts)
    cuts = first, last - (last < n_present)  # after the last, only missing values may be cut off
    return Gathered(span(entries, 0, n_rows), scratch.bins, cuts, False, False)


@inlined
def _list_kept(
    kept: np.ndarray, lane: int, column: Column, rows: np.ndarray, out: np.ndarray
) -> None:
    for place in range(len(rows)):
        code = signed(kept[unsigned(place * VECTOR_LENGTH + lane)])
        out[place] = entry_for(column, code, rows[place])


@inlined
def _start(code: float, column: Column) -> int:
    """Round down to where a rough code begins, and keep within the feature's codes."""
    return min(int(max(code, 0.0)) >> column.shift << column.shift, column.missing_code)
