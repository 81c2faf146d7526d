"""Gathering from a dense encoding: a node's rows or bins of one feature, in order."""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, span
from fasttree._jit import helper, inlined
from fasttree._vectors import load, spread, store
from fasttree.data.encoding import BINNED, RANKED, RAW, SORTED
from fasttree.data.entries import code_of, index_of, make_entry, signed, unsigned
from fasttree.growth.histogram import count_levels, count_row, list_occupied, update_histograms
from fasttree.growth.partition import partition, side_of
from fasttree.growth.random_cut import cut_at_random
from fasttree.growth.scan import EVERY_CUT, Gathered, is_constant
from fasttree.growth.screen import MIN_FEATURES, bound_features
from fasttree.growth.sorting import copy_into, sort_entries
from fasttree.growth.state import NO_HISTOGRAM

ROWS_PER_LOAD = 128  # these stay in cache while each feature of a group is read


class DenseSource(NamedTuple):
    """The arrays of a `DenseEncoding`, then one thread's own. `SparseSource` has the same methods."""

    features: np.ndarray
    binned: np.ndarray  # flat
    row_length: int
    bin_starts: np.ndarray  # where each binned column begins in a histogram
    sorted_lists: np.ndarray  # a node owns the same slice of each as it does of the rows
    ranks: np.ndarray
    raw: np.ndarray
    binned_words: np.ndarray  # `binned` as 8-byte words, if nodes read most of them
    has_categories: bool
    differences: np.ndarray  # by binned column
    difference_words: np.ndarray  # the same memory
    # A small subtree's codes of every feature, row by row as the screen reads them.
    tile: np.ndarray  # flat
    tile_width: int
    place_in_tile: np.ndarray  # by row

    @inlined
    def has_lists(self: Any) -> bool:
        return len(self.sorted_lists) > 0

    @helper
    def follow_split(self: Any, worker: Any, first: int, last: int) -> None:
        """Hand the parent's lists and histogram to its children, for a range of features."""
        builder, progress = worker.builder, worker.builder.progress
        is_listed = progress.n_children == 2 and not builder.pending[builder.children[0]].is_tiled
        if progress.makes_tile:
            self.make_tile(span(builder.rows, progress.start, progress.end), progress.start)
        for feature in self.features[first : last if is_listed and self.has_lists() else first]:
            if feature.storage == SORTED:
                column = self.sorted_lists[unsigned(feature.position)]
                entries = span(column, progress.start, progress.end)
                # A constant slice is left as it is: any part of it still reads as constant.
                if not is_constant(entries):
                    partition(entries, builder.goes_left, worker.scratch.spare)
        update_histograms(worker, first, last)

    @helper
    def make_tile(self: Any, rows: np.ndarray, start: int) -> None:
        """Copy out a small node's codes, so that nothing below it needs the sorted lists."""
        for place in range(len(rows)):
            self.place_in_tile[rows[place]] = place
        for index in range(len(self.features)):
            feature = self.features[index]
            if feature.storage != SORTED:
                self.load_feature(
                    index, rows, span(self.tile, index, len(self.tile)), self.tile_width
                )
                continue
            entries = span(self.sorted_lists[unsigned(feature.position)], start, start + len(rows))
            is_stale = is_constant(entries)  # it may name other nodes' rows
            for place in range(len(rows)):
                at = place if is_stale else signed(self.place_in_tile[index_of(entries[place])])
                value = _as_value(code_of(entries[place]), feature.missing_code)
                self.tile[unsigned(at * self.tile_width + index)] = value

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
    def start_in_tile(self: Any, row: Any) -> int:
        return signed(self.place_in_tile[row]) * self.tile_width

    @inlined
    def code_at(self: Any, place: tuple[int, int, int, int], row: Any) -> int:
        """Return a row's code of the feature at `place`. A SORTED one must be in the tile."""
        storage, position, index, missing_code = place
        if storage == BINNED:
            return signed(self.binned[unsigned(signed(row) * self.row_length + position)])
        if storage == RANKED:
            return signed(self.ranks[row, unsigned(position)])
        value = self.tile[unsigned(self.start_in_tile(row) + index)]
        return int(value if value < missing_code else missing_code)

    @inlined
    def place_of(self: Any, index: int) -> tuple[int, int, int, int]:
        feature = self.features[unsigned(index)]
        return signed(feature.storage), signed(feature.position), index, feature.missing_code

    @helper
    def list_rows(self: Any, index: int, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
        found_at = self.place_of(index)
        for place in range(len(rows)):
            out[place] = make_entry(self.code_at(found_at, rows[place]), rows[place])
        return out[: len(rows)]

    @inlined
    def screen(self: Any, worker: Any, node: Any, features: np.ndarray) -> bool:
        """Bound the gains of `features`, or return False. Lists and histograms are just scanned."""
        is_listed, arrays = self.has_lists() and not node.is_tiled, worker.scratch.screen
        if node.histogram != NO_HISTOGRAM or (is_listed and len(self.bin_starts) <= MIN_FEATURES):
            return False
        bound_features(worker, node, features)
        for place in range(len(features) if is_listed or self.has_categories else 0):
            if not self.loads_feature(node, features[place]):
                arrays.bounds[place], arrays.estimates[place] = np.inf, -np.inf
        return True

    @inlined
    def loads_feature(self: Any, node: Any, index: Any) -> bool:
        feature = self.features[index]
        return not feature.is_categorical and (node.is_tiled != 0 or feature.storage != SORTED)

    @helper
    def load_group(self: Any, worker: Any, node: Any, group: np.ndarray, rows: np.ndarray) -> None:
        """Fill the screen's block. The lanes that no loadable feature takes are of no account."""
        block = worker.scratch.screen.block
        if node.is_tiled and worker.rules.max_features == len(self.features):
            for place in range(len(rows)):  # no feature was left out, so the group is a run
                values = load(self.tile, self.start_in_tile(rows[place]) + signed(group[0]))
                store(block, place * VECTOR_LENGTH, values)
            return
        for start in range(0, len(rows), ROWS_PER_LOAD):
            part = span(rows, start, min(start + ROWS_PER_LOAD, len(rows)))
            for place in range(start, start + len(part)):
                store(block, place * VECTOR_LENGTH, spread(0.0))
            for lane in range(len(group)):
                if self.loads_feature(node, group[lane]):
                    out = span(block, start * VECTOR_LENGTH + lane, len(block))
                    self.load_feature(signed(group[lane]), part, out, VECTOR_LENGTH)

    @helper
    def load_feature(self: Any, index: int, rows: np.ndarray, out: np.ndarray, stride: int) -> None:
        storage, position, _, missing_code = found_at = self.place_of(index)
        for place in range(len(rows)):
            if storage == RAW:
                value = np.float64(self.raw[rows[place], unsigned(position)])
            else:
                value = _as_value(self.code_at(found_at, rows[place]), missing_code)
            out[unsigned(place * stride)] = value

    @inlined
    def gather(self: Any, worker: Any, at: int, split: Any) -> Gathered:
        """Put a node's rows or bins in order of `split.feature`, the cheapest way there is."""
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
            n_left = cut_at_random(self.raw[:, position], rows, node.seed, split, scratch)
            return Gathered(scratch.entries[: len(rows)], scratch.bins, n_left - 1, False, False)
        is_countable = storage == BINNED and criterion.scans_bins()
        if is_countable and _counting_is_cheaper(len(rows), n_codes, criterion.n_channels()):
            found_at = BINNED, signed(position), 0, 0
            for row in rows:
                count_row(criterion, signed(row), scratch.bins, self.code_at(found_at, row))
            entries = list_occupied(scratch.bins, criterion.width, n_codes, scratch.entries)
            return Gathered(entries, scratch.bins, EVERY_CUT, True, True)
        entries = self.list_rows(split.feature, rows, scratch.entries)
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
        last_left, found_at = code_of(split.lower), self.place_of(split.feature)
        if storage == SORTED and not node.is_tiled:
            for entry in self.sorted_lists[position, node.start : node.end]:
                goes_left[index_of(entry)] = side_of(code_of(entry), last_left, missing_code, split)
        elif storage == RAW:
            for row in rows:
                value = np.float64(self.raw[row, unsigned(position)])
                code = (value > split.threshold) + missing_code * np.isnan(value)
                goes_left[row] = side_of(code, last_left, missing_code, split)
        elif feature.is_categorical:
            for row in rows:
                level = self.code_at(found_at, row)
                goes_left[row] = worker.scratch.level_goes_left[level]
        else:
            for row in rows:
                code = self.code_at(found_at, row)
                goes_left[row] = side_of(code, last_left, missing_code, split)


@inlined
def _as_value(code: int, missing_code: int) -> float:
    return float(code) if float(code) < float(missing_code) else np.nan


@inlined
def _counting_is_cheaper(n_rows: int, n_codes: int, n_channels: int) -> bool:
    """Weigh visiting every code, and each channel of the occupied ones, against sorting rows."""
    return n_codes + 4 * n_channels * min(n_rows, n_codes) < 12 * n_rows
