"""Gathering from a dense encoding: a node's rows or bins of one feature, in order."""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, span
from fasttree._jit import helper, inlined
from fasttree._vectors import aligned_zeros
from fasttree.data.dense_encoding import DenseEncoding
from fasttree.data.entries import code_of, index_of, make_entry, signed, unsigned
from fasttree.data.storage import BINNED, RAW, SORTED
from fasttree.growth.codes import binned_code, column_of, has_list, list_rows, raw_for, rows_differ
from fasttree.growth.histogram import count_levels, count_row, list_occupied, update_histograms
from fasttree.growth.partition import partition
from fasttree.growth.random_cut import cut_at_random
from fasttree.growth.scan import EVERY_CUT, Gathered, is_constant
from fasttree.growth.screen.draws import gather_drawn
from fasttree.growth.screen.findings import HIGH, KEPT_LANE, NOT_KEPT, NOT_SCREENED
from fasttree.growth.screen.groups import make_tile
from fasttree.growth.screen.plan import screen_dense
from fasttree.growth.screen.tallies import gather_tallied
from fasttree.growth.sides import mark_dense_sides
from fasttree.growth.sorting import copy_into, sort_entries
from fasttree.growth.state import NO_HISTOGRAM
from fasttree.growth.window import gather_window

WINDOW_ROWS_PER_CODE = 4  # with more, counting a binned feature is cheaper than sorting its window


class DenseSource(NamedTuple):
    """A `DenseEncoding`'s arrays, then one thread's own. `SparseSource` has the same methods."""

    features: np.ndarray
    has_categories: bool
    binned: np.ndarray
    binned_words: np.ndarray  # `binned` as 8-byte words, if nodes read most of them
    bin_starts: np.ndarray  # where each binned column begins in a histogram
    sorted_lists: np.ndarray  # a node owns the same slice of each as it does of the rows
    ranks: np.ndarray
    raw: np.ndarray
    raw_columns: np.ndarray
    directory: np.ndarray
    rough_directory: np.ndarray
    differences: np.ndarray  # by binned column
    difference_words: np.ndarray  # the same memory
    tile: np.ndarray  # a small subtree's rows of every feature, as the screen loads them
    tile_cells: np.ndarray  # the same memory
    place_in_tile: np.ndarray  # by row

    @classmethod
    def allocate(
        cls, encoding: DenseEncoding, lists: np.ndarray, bin_starts: np.ndarray, n_tiled_rows: int
    ) -> "DenseSource":
        binned, features = encoding.binned, encoding.features
        is_compared = encoding.sweeps_all and binned.size
        words = binned.view(np.int64) if is_compared else np.zeros((0, 0), np.int64)
        difference_words = np.zeros(words.shape[1], np.int64)
        tile_width = -(-len(features) // VECTOR_LENGTH) * VECTOR_LENGTH
        tile = aligned_zeros(n_tiled_rows * tile_width)
        directory, rough_directory = encoding.directories
        return cls(
            features=features,
            has_categories=bool(features["is_categorical"].any()),
            binned=binned,
            binned_words=words,
            bin_starts=bin_starts,
            sorted_lists=lists,
            ranks=encoding.ranks,
            raw=encoding.raw,
            raw_columns=encoding.raw_columns,
            directory=directory,
            rough_directory=rough_directory,
            differences=difference_words.view(binned.dtype),
            difference_words=difference_words,
            tile=tile.reshape(-1, tile_width),
            tile_cells=tile,
            place_in_tile=np.empty(len(binned) if n_tiled_rows else 0, np.uint8),
        )

    @inlined
    def has_lists(self: Any) -> bool:
        return len(self.sorted_lists) > 0

    @helper
    def follow_split(self: Any, worker: Any, first: int, last: int) -> None:
        """Hand the parent's lists and histogram to its children, for a range of features."""
        builder, progress = worker.builder, worker.builder.progress
        if progress.makes_tile:
            make_tile(self, span(builder.rows, progress.start, progress.end), progress.start)
        is_tiled = builder.pending[builder.children[0]].is_tiled
        divides_lists = self.has_lists() and progress.n_children == 2 and not is_tiled
        for feature in self.features[first : last if divides_lists else first]:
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
        node, drawn = builder.pending[at], span(scratch.drawn, first, last)
        has_histogram = node.histogram != NO_HISTOGRAM
        if node.is_tiled or not (has_histogram or len(self.difference_words)):
            copy_into(drawn, span(scratch.shortlist, 0, len(drawn)))
            return span(scratch.shortlist, 0, len(drawn))
        if not has_histogram:
            self.compare_rows(span(builder.rows, node.start, node.end))
        n_listed = 0
        for feature in drawn:
            may_vary, column = True, unsigned(self.features[feature].position)
            if self.features[feature].storage == BINNED:
                may_vary = (
                    builder.varies[at, column] if has_histogram else self.differences[column] != 0
                )
            scratch.shortlist[unsigned(n_listed)] = feature
            n_listed += may_vary
        return span(scratch.shortlist, 0, n_listed)

    @helper
    def compare_rows(self: Any, rows: np.ndarray) -> None:
        """Set `differences` where any row differs from the first, eight bytes at a time."""
        for word in range(len(self.difference_words)):
            first, difference = self.binned_words[rows[0], word], 0
            for row in rows:
                difference |= self.binned_words[row, word] ^ first
            self.difference_words[word] = difference

    @inlined
    def screen(self: Any, worker: Any, node: Any, features: np.ndarray) -> bool:
        return screen_dense(worker, node, features)

    @helper
    def varies(self: Any, worker: Any, at: int, index: int) -> bool:
        node, feature = worker.builder.pending[at], self.features[index]
        if has_list(node, feature) or _has_bins(node, feature):
            return not is_constant(self.look_up(worker, at, feature).entries)
        rows = span(worker.builder.rows, node.start, node.end)
        return rows_differ(self, column_of(self, index), rows)

    @inlined
    def look_up(self: Any, worker: Any, at: int, feature: Any) -> Gathered:
        """Gather a feature of which the node has a sorted list or a histogram."""
        builder, position = worker.builder, unsigned(feature.position)
        node, width = builder.pending[unsigned(at)], worker.criterion.width
        if feature.storage == SORTED:
            entries = span(self.sorted_lists[position], node.start, node.end)
            return Gathered(entries, worker.scratch.bins, EVERY_CUT, False, False)
        bins = builder.histograms[at, self.bin_starts[position] :]
        entries = list_occupied(bins, width, feature.missing_code + 1, worker.scratch.entries)
        builder.varies[at, position] = len(entries) > 1
        return Gathered(entries, bins, EVERY_CUT, True, False)

    @inlined
    def gather(self: Any, worker: Any, at: int, split: Any, screened_at: int) -> Gathered:
        """Put a node's rows or bins in order of `split.feature`, the cheapest way there is.

        `screened_at` is the place of the screen's findings, if they may be used. Cuts that gain
        much less than its estimate can then be left out.
        """
        criterion, scratch = worker.criterion, worker.scratch
        findings = scratch.screen.findings
        node, feature = worker.builder.pending[unsigned(at)], self.features[unsigned(split.feature)]
        if has_list(node, feature) or _has_bins(node, feature):
            return self.look_up(worker, at, feature)
        rows, n_codes = span(worker.builder.rows, node.start, node.end), feature.missing_code + 1
        if screened_at != NOT_SCREENED:
            split.kept_lane = int(findings[KEPT_LANE, unsigned(screened_at)])
            if feature.storage == RAW:
                return gather_drawn(criterion, screened_at, split, scratch)
            is_binned, is_kept = feature.storage == BINNED, split.kept_lane != NOT_KEPT
            if is_binned and is_kept and criterion.n_outputs() == 1:
                return gather_tallied(criterion, n_codes, split.kept_lane, scratch)
            is_crowded = is_binned and len(rows) >= WINDOW_ROWS_PER_CODE * n_codes
            if findings[HIGH, unsigned(screened_at)] < np.inf and not is_crowded:
                return gather_window(self, rows, split, screened_at, scratch)
        elif not rows_differ(self, column_of(self, split.feature), rows):
            return Gathered(span(scratch.entries, 0, 0), scratch.bins, EVERY_CUT, False, False)
        if feature.storage == RAW:
            values = raw_for(self, len(rows))[:, feature.position]
            return cut_at_random(values, rows, node.seed, split, scratch)
        return self.count_or_sort(worker, rows, split.feature)

    @inlined
    def count_or_sort(self: Any, worker: Any, rows: np.ndarray, index: int) -> Gathered:
        criterion, scratch = worker.criterion, worker.scratch
        feature = self.features[unsigned(index)]
        n_codes, is_countable = feature.missing_code + 1, feature.storage == BINNED
        is_countable &= criterion.scans_bins()
        if is_countable and _counting_is_cheaper(len(rows), n_codes, criterion.n_channels()):
            for place in range(len(rows)):
                code = binned_code(self, rows, place, signed(feature.position))
                count_row(criterion, signed(rows[place]), scratch.bins, code)
            entries = list_occupied(scratch.bins, criterion.width, n_codes, scratch.entries)
            return Gathered(entries, scratch.bins, EVERY_CUT, True, True)
        entries = list_rows(self, column_of(self, index), rows, scratch.entries)
        is_counted = feature.is_categorical
        if is_counted:
            entries = count_levels(criterion, entries, scratch.bins)
        sort_entries(entries, scratch.spare, scratch.digit_counts)
        return Gathered(entries, scratch.bins, EVERY_CUT, is_counted, is_counted)

    @helper
    def rows_in_level_order(
        self: Any, worker: Any, node: Any, feature: int, ordered: np.ndarray
    ) -> np.ndarray:
        """Turn ordered bins of levels back into rows, for a criterion that cannot scan bins."""
        scratch = worker.scratch
        for entry in ordered:
            scratch.level_means[index_of(entry)] = code_of(entry)
        rows = span(worker.builder.rows, node.start, node.end)
        entries = list_rows(self, column_of(self, feature), rows, scratch.level_rows)
        for place in range(len(entries)):
            entries[place] = make_entry(scratch.level_means[code_of(entries[place])], rows[place])
        sort_entries(entries, scratch.spare, scratch.digit_counts)
        return entries

    @inlined
    def release(self: Any, worker: Any, node: Any) -> None:
        pass

    @inlined
    def mark_sides(self: Any, worker: Any, at: int, split: Any) -> tuple[np.ndarray, bool]:
        return mark_dense_sides(worker, worker.builder.pending[at], split)


@inlined
def _has_bins(node: Any, feature: Any) -> bool:
    return feature.storage == BINNED and node.histogram != NO_HISTOGRAM


@inlined
def _counting_is_cheaper(n_rows: int, n_codes: int, n_channels: int) -> bool:
    """Weigh visiting every code, and each channel of the occupied ones, against sorting rows."""
    return n_codes + 4 * n_channels * min(n_rows, n_codes) < 12 * n_rows
