"""Gathering from a dense encoding: a node's rows or bins of one feature, in order."""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import span
from fasttree._jit import helper, inlined
from fasttree.data.encoding import BINNED, RAW, SORTED
from fasttree.data.entries import code_of, index_of, make_entry, signed, unsigned
from fasttree.growth.histogram import count_levels, count_row, list_occupied, update_histograms
from fasttree.growth.partition import partition, side_of
from fasttree.growth.random_cut import cut_at_random
from fasttree.growth.scan import EVERY_CUT, Gathered, is_constant
from fasttree.growth.sorting import sort_entries
from fasttree.growth.state import NO_HISTOGRAM, NOT_LISTED


class DenseSource(NamedTuple):
    """The arrays of a `DenseEncoding`. `SparseSource` answers the same methods."""

    features: np.ndarray
    binned: np.ndarray  # flat
    row_stride: int
    column_stride: int
    bin_starts: np.ndarray  # where each binned column begins in a histogram
    sorted_lists: np.ndarray  # a node owns the same slice of each as it does of the rows
    ranks: np.ndarray
    raw: np.ndarray
    binned_words: np.ndarray  # `binned` as 8-byte words, if it is in C order
    differences: np.ndarray  # by binned column
    difference_words: np.ndarray  # the same memory

    @inlined
    def has_lists(self: Any) -> bool:
        return len(self.sorted_lists) > 0

    @helper
    def follow_split(self: Any, worker: Any, first: int, last: int) -> None:
        """Hand the parent's lists and histogram to its children, for a range of features."""
        builder, progress = worker.builder, worker.builder.progress
        start, end = progress.start, progress.end
        offset = builder.pending[builder.children[0]].listed_from
        if progress.makes_lists:
            self.make_small_lists(worker, first, last)
        is_partitioned = progress.n_children == 2 and (offset != NOT_LISTED or self.has_lists())
        for feature in self.features[first : last if is_partitioned else first]:
            column = unsigned(feature.position)
            if feature.storage == SORTED:
                entries = span(self.sorted_lists[column], start, end)
            elif feature.storage == BINNED and offset != NOT_LISTED and builder.is_listed[column]:
                entries = span(builder.small_lists[column], start - offset, end - offset)
            else:
                continue
            # A constant slice is left as it is: any part of it still reads as constant.
            if not is_constant(entries):
                partition(entries, builder.goes_left, worker.scratch.spare)
        update_histograms(worker, first, last)

    @helper
    def make_small_lists(self: Any, worker: Any, first: int, last: int) -> None:
        """Sort the binned columns that vary in a small node, once for its whole subtree."""
        builder, scratch = worker.builder, worker.scratch
        rows = builder.rows[builder.progress.start : builder.progress.end]
        self.compare_rows(rows)
        for feature in self.features[first:last]:
            if feature.storage == BINNED:
                column = feature.position
                builder.is_listed[column] = self.differences[column] and not feature.is_categorical
                if builder.is_listed[column]:
                    entries = self.list_rows(feature, rows, builder.small_lists[column])
                    sort_entries(entries, scratch.spare, scratch.digit_counts)

    @helper
    def shortlist(self: Any, worker: Any, at: int, first: int, last: int) -> np.ndarray:
        """Return the features in `drawn[first:last]`, less those quickly seen to be constant."""
        builder, scratch = worker.builder, worker.scratch
        node = builder.pending[at]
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
    def code_at(self: Any, storage: int, position: int, row: Any) -> int:
        if storage == BINNED:
            at = signed(row) * self.row_stride + position * self.column_stride
            return signed(self.binned[unsigned(at)])
        return signed(self.ranks[unsigned(position), row])

    @helper
    def list_rows(self: Any, feature: Any, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
        storage, position = feature.storage, feature.position
        for place in range(len(rows)):
            out[place] = make_entry(self.code_at(storage, position, rows[place]), rows[place])
        return out[: len(rows)]

    @inlined
    def gather(self: Any, worker: Any, at: int, split: Any) -> Gathered:
        """Put a node's rows or bins in order of `split.feature`, the cheapest way there is."""
        builder, criterion, scratch = worker.builder, worker.criterion, worker.scratch
        node, feature = builder.pending[unsigned(at)], self.features[unsigned(split.feature)]
        storage, position, n_codes = feature.storage, feature.position, feature.missing_code + 1
        if storage == SORTED:
            entries = span(self.sorted_lists[unsigned(position)], node.start, node.end)
            return Gathered(entries, scratch.bins, EVERY_CUT, False, False)
        offset = node.listed_from
        if storage == BINNED and offset != NOT_LISTED and builder.is_listed[unsigned(position)]:
            start, end = node.start - offset, node.end - offset
            entries = span(builder.small_lists[unsigned(position)], start, end)
            return Gathered(entries, scratch.bins, EVERY_CUT, False, False)
        if storage == BINNED and node.histogram != NO_HISTOGRAM:
            bins = builder.histograms[at, self.bin_starts[position] :]
            entries = list_occupied(bins, criterion.width, n_codes, scratch.entries)
            builder.varies[at, position] = len(entries) > 1
            return Gathered(entries, bins, EVERY_CUT, True, False)
        rows = span(builder.rows, node.start, node.end)
        if storage == RAW:
            n_left = cut_at_random(self.raw[:, position], rows, node.seed, split, scratch)
            return Gathered(scratch.entries[: len(rows)], scratch.bins, n_left - 1, False, False)
        is_countable = storage == BINNED and criterion.scans_bins()
        if is_countable and _counting_is_cheaper(len(rows), n_codes, criterion.n_channels()):
            for row in rows:
                count_row(criterion, signed(row), scratch.bins, self.code_at(BINNED, position, row))
            entries = list_occupied(scratch.bins, criterion.width, n_codes, scratch.entries)
            return Gathered(entries, scratch.bins, EVERY_CUT, True, True)
        entries = self.list_rows(feature, rows, scratch.entries)
        is_counted = feature.is_categorical
        if is_counted:
            entries = count_levels(criterion, entries, scratch.bins)
        sort_entries(entries, scratch.spare, scratch.digit_counts)
        return Gathered(entries, scratch.bins, EVERY_CUT, is_counted, is_counted)

    @helper
    def rows_in_level_order(
        self: Any, worker: Any, node: Any, feature: Any, ordered: np.ndarray
    ) -> np.ndarray:
        """Turn ordered bins of levels back into rows, for a criterion that cannot scan bins."""
        scratch = worker.scratch
        for entry in ordered:
            scratch.level_means[index_of(entry)] = code_of(entry)
        rows = worker.builder.rows[node.start : node.end]
        entries = self.list_rows(feature, rows, scratch.level_rows)
        for place in range(len(entries)):
            entries[place] = make_entry(scratch.level_means[code_of(entries[place])], rows[place])
        sort_entries(entries, scratch.spare, scratch.digit_counts)
        return entries

    @inlined
    def release(self: Any, worker: Any, node: Any) -> None:
        pass

    @helper
    def mark_sides(self: Any, worker: Any, at: int, split: Any) -> None:
        """Set `goes_left` for each of the node's rows."""
        node, feature = worker.builder.pending[at], self.features[split.feature]
        rows, goes_left = worker.builder.rows[node.start : node.end], worker.builder.goes_left
        storage, position, missing_code = feature.storage, feature.position, feature.missing_code
        last_left = code_of(split.lower)
        if storage == SORTED:
            for entry in self.sorted_lists[position, node.start : node.end]:
                goes_left[index_of(entry)] = side_of(code_of(entry), last_left, missing_code, split)
        elif storage == RAW:
            for row in rows:
                value = np.float64(self.raw[row, unsigned(position)])
                code = (value > split.threshold) + missing_code * np.isnan(value)
                goes_left[row] = side_of(code, last_left, missing_code, split)
        elif feature.is_categorical:
            for row in rows:
                level = self.code_at(storage, position, row)
                goes_left[row] = worker.scratch.level_goes_left[level]
        else:
            for row in rows:
                code = self.code_at(storage, position, row)
                goes_left[row] = side_of(code, last_left, missing_code, split)


@inlined
def _counting_is_cheaper(n_rows: int, n_codes: int, n_channels: int) -> bool:
    """Weigh visiting every code, and each channel of the occupied ones, against sorting rows."""
    return n_codes + 4 * n_channels * min(n_rows, n_codes) < 12 * n_rows
