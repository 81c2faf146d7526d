"""Gathering from a dense encoding: a node's rows or bins of one feature, in order."""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, prefetch, span
from fasttree._jit import helper, inlined
from fasttree._vectors import bits_of, load
from fasttree.data.encoding import BINNED, RANKED, RAW, SORTED
from fasttree.data.entries import code_of, index_of, make_entry, signed, unsigned
from fasttree.growth.groups import make_tile
from fasttree.growth.histogram import count_levels, count_row, list_occupied, update_histograms
from fasttree.growth.partition import collect, partition, side_of
from fasttree.growth.random_cut import cut_at_random
from fasttree.growth.scan import EVERY_CUT, Gathered, is_constant
from fasttree.growth.screen import BLOCK_ROWS, MIN_FEATURES, bound_features
from fasttree.growth.sorting import copy_into, sort_entries
from fasttree.growth.state import (
    BOUND,
    ESTIMATE,
    GAP_HIGH,
    GAP_LOW,
    HIGH,
    LOW,
    NO_HISTOGRAM,
    TARGET,
)

ROWS_AHEAD = 32
WINDOW_ROWS_PER_CODE = 4  # with more, counting a binned feature is cheaper than sorting its window


class Column(NamedTuple):
    """Where a feature's codes are. Rough codes lack their last `shift` bits."""

    storage: int
    position: int
    shift: int
    missing_code: int


class DenseSource(NamedTuple):
    """The arrays of a `DenseEncoding`, then one thread's own. `SparseSource` has the same methods."""

    features: np.ndarray
    binned: np.ndarray
    bin_starts: np.ndarray  # where each binned column begins in a histogram
    sorted_lists: np.ndarray  # a node owns the same slice of each as it does of the rows
    ranks: np.ndarray
    raw: np.ndarray
    raw_by_column: np.ndarray
    binned_words: np.ndarray  # `binned` as 8-byte words, if nodes read most of them
    has_categories: bool
    directory: np.ndarray  # see `groups.py`
    rough_directory: np.ndarray
    differences: np.ndarray  # by binned column
    difference_words: np.ndarray  # the same memory
    tile: np.ndarray  # a small subtree's rows of every feature, as the screen loads them
    tile_cells: np.ndarray  # the same memory
    place_in_tile: np.ndarray  # by row

    @inlined
    def has_lists(self: Any) -> bool:
        return len(self.sorted_lists) > 0

    @inlined
    def raw_for(self: Any, n_rows: int) -> np.ndarray:
        """Return the raw values in the order that a node of `n_rows` reads faster."""
        is_dense = n_rows > 2048 and 2 < len(self.raw_by_column) < 24 * n_rows
        return self.raw_by_column if is_dense else self.raw

    @helper
    def follow_split(self: Any, worker: Any, first: int, last: int) -> None:
        """Hand the parent's lists and histogram to its children, for a range of features."""
        builder, progress = worker.builder, worker.builder.progress
        is_listed = progress.n_children == 2 and not builder.pending[builder.children[0]].is_tiled
        if progress.makes_tile:
            make_tile(self, span(builder.rows, progress.start, progress.end), progress.start)
        for feature in self.features[first : last if is_listed and self.has_lists() else first]:
            if feature.storage == SORTED:
                column = self.sorted_lists[unsigned(feature.position)]
                entries = span(column, progress.start, progress.end)
                # A constant slice is left as it is: any part of it still reads as constant.
                if not is_constant(entries):
                    partition(entries, builder.goes_left, True, worker.scratch.spare)
        update_histograms(worker, first, last)

    @helper
    def shortlist(self: Any, worker: Any, at: int, first: int, last: int) -> np.ndarray:
        """Return the features in `drawn[first:last]`, less those quickly seen to be constant."""
        builder, scratch = worker.builder, worker.scratch
        node = builder.pending[at]
        if node.is_tiled:  # the screen sees faster which are constant
            copy_into(span(scratch.drawn, first, last), span(scratch.shortlist, 0, last - first))
            return span(scratch.shortlist, 0, last - first)
        compares_rows = node.histogram == NO_HISTOGRAM and len(self.difference_words) > 0
        if compares_rows:
            self.compare_rows(builder.rows[node.start : node.end])
        n_listed = 0
        for feature in scratch.drawn[first:last]:
            storage, column = self.features[feature].storage, self.features[feature].position
            may_vary = True
            if storage == BINNED and compares_rows:
                may_vary = self.differences[unsigned(column)] != 0
            elif storage == BINNED and node.histogram != NO_HISTOGRAM:
                may_vary = builder.varies[at, unsigned(column)]
            scratch.shortlist[unsigned(n_listed)] = feature
            n_listed += may_vary
        return scratch.shortlist[:n_listed]

    @helper
    def compare_rows(self: Any, rows: np.ndarray) -> None:
        """Set `differences` where any row differs from the first, eight bytes at a time."""
        for word in range(len(self.difference_words)):
            first, difference = self.binned_words[rows[0], word], 0
            for row in rows:
                difference |= self.binned_words[row, word] ^ first
            self.difference_words[word] = difference

    @inlined
    def binned_code(self: Any, rows: np.ndarray, place: int, position: int) -> int:
        prefetch(self.binned[rows[unsigned(min(place + ROWS_AHEAD, len(rows) - 1))]], position)
        return signed(self.binned[rows[unsigned(place)], unsigned(position)])

    @inlined
    def code_at(self: Any, column: Column, row: Any) -> int:
        """Return a row's code. That of a SORTED feature must be in the tile."""
        if column.storage == BINNED:
            return signed(self.binned[row, unsigned(column.position)])
        if column.storage == RANKED:
            return signed(self.ranks[row, unsigned(column.position)])
        value = self.tile[self.place_in_tile[row], unsigned(column.position)]
        return int(value if value < column.missing_code else column.missing_code)

    @inlined
    def column_of(self: Any, index: int, is_rough: bool) -> Column:
        feature = self.features[unsigned(index)]
        storage, missing_code = signed(feature.storage), feature.missing_code
        if is_rough and feature.rough_shift:
            return Column(
                BINNED, signed(feature.rough_position), signed(feature.rough_shift), missing_code
            )
        return Column(
            storage, index if storage == SORTED else signed(feature.position), 0, missing_code
        )

    @helper
    def list_rows(self: Any, column: Column, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
        storage, position, shift, missing_code = column
        for place in range(len(rows) if storage == BINNED else 0):
            code = min(self.binned_code(rows, place, position) << shift, missing_code)
            out[place] = make_entry(code, rows[place])
        for place in range(0 if storage == BINNED else len(rows)):
            out[place] = make_entry(self.code_at(column, rows[place]), rows[place])
        return span(out, 0, len(rows))

    @inlined
    def screen(self: Any, worker: Any, node: Any, features: np.ndarray) -> bool:
        """Bound the gains of `features`, or return False. Lists and histograms are just scanned."""
        is_listed, findings = self.has_lists() and not node.is_tiled, worker.scratch.screen.findings
        if node.histogram != NO_HISTOGRAM or (is_listed and len(self.bin_starts) <= MIN_FEATURES):
            return False
        bound_features(worker, node, features)
        for place in range(len(features) if is_listed or self.has_categories else 0):
            feature = self.features[features[place]]
            if feature.is_categorical or (is_listed and feature.storage == SORTED):
                findings[BOUND, place] = np.inf
                findings[ESTIMATE, place] = findings[TARGET, place] = 0.0
        return True

    @inlined
    def gather(self: Any, worker: Any, at: int, split: Any, window: int) -> Gathered:
        """Put a node's rows or bins in order of `split.feature`, the cheapest way there is.

        Only the cuts between the two codes of `window` need be offered.
        """
        builder, criterion, scratch = worker.builder, worker.criterion, worker.scratch
        node, feature = builder.pending[unsigned(at)], self.features[unsigned(split.feature)]
        storage, position, n_codes = feature.storage, feature.position, feature.missing_code + 1
        if storage == SORTED and not node.is_tiled:
            entries = span(self.sorted_lists[unsigned(position)], node.start, node.end)
            return Gathered(entries, scratch.bins, EVERY_CUT, False, False)
        if storage == BINNED and node.histogram != NO_HISTOGRAM:
            bins = builder.histograms[at, self.bin_starts[position] :]
            entries = list_occupied(bins, criterion.width, n_codes, scratch.entries)
            builder.varies[at, position] = len(entries) > 1
            return Gathered(entries, bins, EVERY_CUT, True, False)
        rows = span(builder.rows, node.start, node.end)
        if storage == RAW:
            n_left = cut_at_random(
                self.raw_for(len(rows))[:, position], rows, node.seed, split, scratch
            )
            entries = span(scratch.entries, 0, len(rows))
            return Gathered(entries, scratch.bins, (n_left - 1, n_left), False, False)
        is_narrow = window >= 0
        if is_narrow and (storage != BINNED or len(rows) < WINDOW_ROWS_PER_CODE * n_codes):
            return self.gather_window(rows, split.feature, window, scratch)
        is_countable = storage == BINNED and criterion.scans_bins()
        if is_countable and _counting_is_cheaper(len(rows), n_codes, criterion.n_channels()):
            for place in range(len(rows)):
                code = self.binned_code(rows, place, signed(position))
                count_row(criterion, signed(rows[place]), scratch.bins, code)
            entries = list_occupied(scratch.bins, criterion.width, n_codes, scratch.entries)
            return Gathered(entries, scratch.bins, EVERY_CUT, True, True)
        entries = self.list_rows(self.column_of(split.feature, False), rows, scratch.entries)
        is_counted = feature.is_categorical
        if is_counted:
            entries = count_levels(criterion, entries, scratch.bins)
        sort_entries(entries, scratch.spare, scratch.digit_counts)
        return Gathered(entries, scratch.bins, EVERY_CUT, is_counted, is_counted)

    @helper
    def gather_window(
        self: Any, rows: np.ndarray, index: int, window: int, scratch: Any
    ) -> Gathered:
        """Sort only the rows in `window`. For the others, rough codes are enough."""
        rough, exact = self.column_of(index, len(rows) > BLOCK_ROWS), self.column_of(index, False)
        findings, shift, missing_code = scratch.screen.findings, rough.shift, rough.missing_code
        low = int(max(findings[LOW, window], 0.0)) >> shift << shift
        end = min((int(findings[HIGH, window]) >> shift) + 1 << shift, missing_code)
        gap = (int(findings[GAP_LOW, window]) >> shift) + 1 << shift
        gap_end = int(max(findings[GAP_HIGH, window], 0.0)) >> shift << shift
        if gap >= gap_end:
            gap = gap_end = end
        self.list_rows(rough, rows, scratch.spare)
        first = collect(scratch.spare, len(rows), 0, low, scratch.entries, 0)
        before_gap = collect(scratch.spare, len(rows), low, gap, scratch.entries, first)
        after_gap = collect(scratch.spare, len(rows), gap, gap_end, scratch.entries, before_gap)
        last = collect(scratch.spare, len(rows), gap_end, end, scratch.entries, after_gap)
        n_present = collect(scratch.spare, len(rows), end, missing_code, scratch.entries, last)
        collect(
            scratch.spare, len(rows), missing_code, missing_code + 1, scratch.entries, n_present
        )
        for place in range(before_gap, after_gap):
            scratch.entries[unsigned(place)] = make_entry(
                gap, index_of(scratch.entries[unsigned(place)])
            )
        for start, stop in ((first, before_gap), (after_gap, last)):
            inside = span(scratch.entries, start, stop)
            for place in range(len(inside) if shift else 0):
                row = index_of(inside[place])
                inside[place] = make_entry(self.code_at(exact, unsigned(row)), row)
            sort_entries(inside, scratch.spare, scratch.digit_counts)
        entries = span(scratch.entries, 0, len(rows))
        has_higher = last < n_present
        return Gathered(entries, scratch.bins, (first, last - has_higher), False, False)

    @helper
    def rows_in_level_order(
        self: Any, worker: Any, node: Any, feature: int, ordered: np.ndarray
    ) -> np.ndarray:
        """Turn ordered bins of levels back into rows, for a criterion that cannot scan bins."""
        scratch = worker.scratch
        for entry in ordered:
            scratch.level_means[index_of(entry)] = code_of(entry)
        rows = worker.builder.rows[node.start : node.end]
        entries = self.list_rows(self.column_of(feature, False), rows, scratch.level_rows)
        for place in range(len(entries)):
            entries[place] = make_entry(scratch.level_means[code_of(entries[place])], rows[place])
        sort_entries(entries, scratch.spare, scratch.digit_counts)
        return entries

    @inlined
    def release(self: Any, worker: Any, node: Any) -> None:
        pass

    @helper
    def mark_sides(self: Any, worker: Any, at: int, split: Any) -> tuple[np.ndarray, bool]:
        """Return the `sides` of the node's rows, and whether they are by row; see `partition`."""
        node, feature = worker.builder.pending[at], self.features[split.feature]
        rows, goes_left = span(worker.builder.rows, node.start, node.end), worker.builder.goes_left
        last_left, missing_code = code_of(split.lower), feature.missing_code
        missing_left = split.missing_left != 0
        column = self.column_of(split.feature, len(rows) > BLOCK_ROWS)
        if feature.storage == SORTED and not node.is_tiled:
            for entry in span(self.sorted_lists[feature.position], node.start, node.end):
                goes_left[index_of(entry)] = side_of(
                    code_of(entry), last_left, missing_code, missing_left
                )
            return goes_left, True
        if feature.is_categorical:
            for row in rows:
                goes_left[row] = worker.scratch.level_goes_left[self.code_at(column, row)]
            return goes_left, True
        limit, last = float(last_left >> column.shift), float(missing_code - 1 >> column.shift)
        if feature.storage == RAW:
            limit, last = split.threshold, np.inf
        values, sides = worker.scratch.screen.block, worker.scratch.sides
        for start in range(0, len(rows), BLOCK_ROWS):
            part = span(rows, start, min(start + BLOCK_ROWS, len(rows)))
            self.read_column(column, part, self.raw_for(len(rows)), values)
            for first in range(0, len(part), VECTOR_LENGTH):
                vector = load(values, first)
                bits = bits_of(vector <= limit) | ~bits_of(vector <= last) * missing_left
                if column.shift and bits_of(vector == limit):  # only their ranks can tell
                    for place in range(first, min(first + VECTOR_LENGTH, len(part))):
                        if values[place] == limit:
                            is_right = self.ranks[part[place], feature.position] > last_left
                            bits ^= is_right << place - first
                sides[unsigned(start + first >> 3)] = bits & 0xFF
        return sides, False

    @inlined
    def read_column(
        self: Any, column: Column, rows: np.ndarray, raw: np.ndarray, out: np.ndarray
    ) -> None:
        storage, position = column.storage, unsigned(column.position)
        if storage == BINNED:
            _read_column(self.binned, position, rows, out)
        elif storage == RANKED:
            _read_column(self.ranks, position, rows, out)
        elif storage == RAW:
            _read_column(raw, position, rows, out)
        else:
            for place in range(len(rows)):
                out[place] = self.tile[self.place_in_tile[rows[place]], position]


@inlined
def _read_column(matrix, position, rows, out):
    for place in range(len(rows)):
        out[place] = matrix[rows[place], position]


@inlined
def _counting_is_cheaper(n_rows: int, n_codes: int, n_channels: int) -> bool:
    """Weigh visiting every code, and each channel of the occupied ones, against sorting rows."""
    return n_codes + 4 * n_channels * min(n_rows, n_codes) < 12 * n_rows
