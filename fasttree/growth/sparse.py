"""Gathering from a sparse encoding, in time that follows the non-zeros.

A large node filters each column, which is already sorted. A small node collects the non-zeros of
its own rows into short columns first. Either way, all its zeros enter the scan as one bin.
"""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import VECTOR_LENGTH
from fasttree._jit import helper, inlined
from fasttree.data.entries import IS_BIN, code_of, index_of, make_entry, signed, unsigned
from fasttree.data.sparse_encoding import SparseEncoding
from fasttree.growth.histogram import count_row
from fasttree.growth.random_cut import draw_threshold
from fasttree.growth.scan import EVERY_CUT, Gathered
from fasttree.growth.sorting import sort_entries

COLLECTING_COST = 8  # of a non-zero, where filtering one costs 1


class SparseSource(NamedTuple):
    """The arrays of a `SparseEncoding`, then one thread's own. See `DenseSource` for methods."""

    features: np.ndarray
    values: np.ndarray
    zero_code: int
    column_starts: np.ndarray
    by_column: np.ndarray
    row_starts: np.ndarray
    by_row: np.ndarray
    is_member: np.ndarray  # by row, of the node being searched
    spans: np.ndarray  # by shortlisted feature: where its entries lie
    collected: np.ndarray
    spare: np.ndarray
    is_collected: np.ndarray  # whether `spans` point into `collected` or `by_column`

    @classmethod
    def allocate(cls, encoding: SparseEncoding) -> "SparseSource":
        n_stored, n_features = len(encoding.by_row), len(encoding.features)
        room = min(n_stored, (n_stored + 4 * n_features) // COLLECTING_COST) + 1
        return cls(
            **{name: array for name, array in vars(encoding).items() if name != "edges"},
            is_member=np.zeros(len(encoding.row_starts) - 1, np.uint8),
            spans=np.empty((n_features, 2), np.int64),
            collected=np.empty(room, np.int64),
            spare=np.empty(room + VECTOR_LENGTH, np.int64),
            is_collected=np.zeros(1, bool),
        )

    @inlined
    def has_lists(self: Any) -> bool:
        return False

    @inlined
    def follow_split(self: Any, worker: Any, first: int, last: int) -> None:
        pass

    @inlined
    def screen(self: Any, worker: Any, node: Any, features: np.ndarray) -> bool:
        return False

    @helper
    def shortlist(self: Any, worker: Any, at: int, first: int, last: int) -> np.ndarray:
        node, scratch = worker.builder.pending[at], worker.scratch
        rows = worker.builder.rows[node.start : node.end]
        n_stored = 0
        for row in rows:
            self.is_member[row] = 1
            n_stored += self.row_starts[row + 1] - self.row_starts[row]
        n_features = len(self.features)
        share = (last - first) / n_features
        filtering = share * (len(self.by_column) + 4 * n_features)
        is_small = n_stored * (1 + COLLECTING_COST * share) < filtering
        self.is_collected[0] = is_small and n_stored < len(self.collected)
        if self.is_collected[0]:
            return self.collect(rows, first, last, scratch)
        for index in range(last - first):
            feature = scratch.shortlist[index] = scratch.drawn[first + index]
            self.spans[feature, 0] = self.column_starts[feature]
            self.spans[feature, 1] = self.column_starts[feature + 1]
        return scratch.shortlist[: last - first]

    @helper
    def collect(self: Any, rows: np.ndarray, first: int, last: int, scratch: Any) -> np.ndarray:
        n_collected = 0
        for row in rows:
            for entry in self.by_row[self.row_starts[row] : self.row_starts[row + 1]]:
                self.collected[unsigned(n_collected)] = entry
                place = scratch.place_drawn[index_of(entry)]
                n_collected += (first <= place) & (place < last)
        collected = self.collected[:n_collected]
        sort_entries(collected, self.spare, scratch.digit_counts)
        n_listed, previous = 0, -1
        for place in range(n_collected):
            feature = index_of(collected[place])
            if feature != previous:
                scratch.shortlist[n_listed], self.spans[feature, 0] = feature, place
                n_listed, previous = n_listed + 1, feature
            self.spans[feature, 1] = place + 1
            collected[place] = self.by_column[unsigned(code_of(collected[place]))]
        return scratch.shortlist[:n_listed]

    @inlined
    def rows_in_level_order(
        self: Any, worker: Any, node: Any, feature: int, ordered: np.ndarray
    ) -> np.ndarray:
        return ordered  # never reached: no sparse column is categorical

    @helper
    def release(self: Any, worker: Any, node: Any) -> None:
        for row in worker.builder.rows[node.start : node.end]:
            self.is_member[row] = 0

    @inlined
    def column(self: Any, feature: int) -> np.ndarray:
        """Return sorted entries of a shortlisted feature, among which are all the node's."""
        columns = self.collected if self.is_collected[0] else self.by_column
        return columns[self.spans[unsigned(feature), 0] : self.spans[unsigned(feature), 1]]

    @helper
    def varies(self: Any, worker: Any, at: int, feature: int) -> bool:
        node, n_stored, code = worker.builder.pending[at], 0, -1
        for entry in self.column(feature):
            if self.is_member[index_of(entry)]:
                if n_stored and code_of(entry) != code:
                    return True
                n_stored, code = n_stored + 1, code_of(entry)
        return 0 < n_stored < node.end - node.start and code != self.zero_code

    @inlined
    def gather(self: Any, worker: Any, at: int, split: Any, screened_at: int) -> Gathered:
        node, scratch = worker.builder.pending[unsigned(at)], worker.scratch
        entries, n_entries = scratch.entries, 0
        for entry in self.column(split.feature):
            entries[unsigned(n_entries)] = entry
            n_entries += signed(self.is_member[index_of(entry)])
        if 0 < n_entries < node.end - node.start:
            n_entries = self.insert_zeros(worker, node, n_entries)
        first_cut, end_cut = EVERY_CUT
        if worker.rules.draws_thresholds and n_entries:
            lowest = self.values[code_of(entries[0])]
            highest = self.values[code_of(entries[n_entries - 1])]
            split.threshold = draw_threshold(lowest, highest, node.seed, split.feature)
            end_cut = 0
            for entry in entries[:n_entries]:
                end_cut += self.values[code_of(entry)] <= split.threshold
            first_cut = end_cut - 1
        return Gathered(entries[:n_entries], scratch.bins, (first_cut, end_cut), True, False)

    @helper
    def insert_zeros(self: Any, worker: Any, node: Any, n_entries: int) -> int:
        """Open a gap between the negative and the positive entries, and put the zeros in it."""
        criterion, entries, bins = worker.criterion, worker.scratch.entries, worker.scratch.bins
        rows = worker.builder.rows[node.start : node.end]
        if criterion.scans_bins():
            criterion.clear_bin(bins, 0)  # it stays dirty, as nothing else uses these bins
            for entry in entries[:n_entries]:
                count_row(criterion, index_of(entry), bins, 0)
            bins[0] = len(rows) - bins[0]
            if criterion.weight_mask:
                bins[1] = node.weight - bins[1]
            for channel in criterion.channels[: criterion.n_channels()]:
                at = criterion.sums_at + channel
                bins[at] = criterion.total[channel] - bins[at]
        else:
            for entry in entries[:n_entries]:
                self.is_member[index_of(entry)] = 2
        gap, place = 1 if criterion.scans_bins() else len(rows) - n_entries, n_entries
        while place > 0 and code_of(entries[unsigned(place - 1)]) > self.zero_code:
            place -= 1
            entries[unsigned(place + gap)] = entries[unsigned(place)]
        if criterion.scans_bins():
            entries[place] = make_entry(self.zero_code, IS_BIN)
        else:
            for row in rows:
                if self.is_member[row] == 1:
                    entries[place] = make_entry(self.zero_code, row)
                    place += 1
                self.is_member[row] = 1
        return n_entries + gap

    @helper
    def mark_sides(self: Any, worker: Any, at: int, split: Any) -> tuple[np.ndarray, bool]:
        node, goes_left = worker.builder.pending[at], worker.builder.goes_left
        rows, last_left = worker.builder.rows[node.start : node.end], code_of(split.lower)
        for row in rows:
            goes_left[row] = self.zero_code <= last_left
        self.shortlist(worker, at, split.feature, split.feature + 1)
        self.release(worker, node)
        for entry in self.column(split.feature):  # marks on other nodes' rows are never read
            goes_left[index_of(entry)] = code_of(entry) <= last_left
        return goes_left, True
