"""Absolute error: a side's loss is its distance from its weighted median, which sums cannot give.

The node's rows, in order of y, are the leaves of a complete binary tree whose every node holds the
weight and weighted y below it. One such tree counts the whole node and one its left side, so moving
a row and finding either side's median both take O(log n).
"""

from typing import Any, NamedTuple

import numpy as np

from fasttree._jit import helper, inlined, record
from fasttree.data.entries import index_of, make_entry, signed, unsigned
from fasttree.data.ranking import bit_length
from fasttree.growth.criteria.base import ROUNDING, Cursor, conclude, enter_sums
from fasttree.growth.criteria.numbers import SquaredErrors
from fasttree.growth.sorting import sort_entries
from fasttree.growth.state import CENTRE, TOTAL, VALUE

# A node of the binary tree. The root is 1, and the children of i are 2i and 2i + 1.
SUMS = record(weight="f8", total="f8", left_weight="f8", left_total="f8")
SEARCH = record(height="i8", loss="f8", gain_limit="f8")


class Medians(NamedTuple):
    """Each array has a row for every output."""

    y_ranks: np.ndarray  # by row, over the whole table
    leaf_of: np.ndarray  # by row, in the current node
    ordered: np.ndarray  # the current node's y about its centre, ascending
    sums: np.ndarray
    search: Any

    @classmethod
    def allocate(cls, y_ranks: np.ndarray) -> "Medians":
        n_outputs, n_rows = y_ranks.shape
        sums = np.empty((n_outputs, 2 << n_rows.bit_length()), SUMS)
        leaf_of, ordered = np.empty(y_ranks.shape, np.int64), np.empty(y_ranks.shape)
        return cls(y_ranks, leaf_of, ordered, sums, np.zeros(1, SEARCH)[0])


class AbsoluteError(SquaredErrors):
    """Its bins only serve to order a category's levels."""

    @inlined
    def scans_bins(self: Any) -> bool:
        return False

    @inlined
    def leaps(self: Any) -> bool:
        return False

    @helper
    def sort_by_target(self: Any, rows: np.ndarray, output: int, scratch: Any) -> np.ndarray:
        entries = scratch.entries[: len(rows)]
        for place in range(len(rows)):
            entries[place] = make_entry(self.extra.y_ranks[output, rows[place]], rows[place])
        sort_entries(entries, scratch.spare, scratch.digit_counts)
        return entries

    @helper
    def summarize(
        self: Any, rows: np.ndarray, summary: np.ndarray, node: Any, scratch: Any
    ) -> None:
        weight, loss, is_pure = 0.0, 0.0, True
        for row in rows:
            weight += self.weight_of(signed(row))
        for output in range(self.n_outputs()):
            entries = self.sort_by_target(rows, output, scratch)
            place, below = -1, 0.0
            while below < weight * (0.5 - ROUNDING):
                place += 1
                below += self.weight_of(index_of(entries[place]))
            median = self.target(index_of(entries[place]), output)
            if below <= weight * (0.5 + ROUNDING):
                median = median / 2 + self.target(index_of(entries[place + 1]), output) / 2
            total = 0.0
            for row in rows:
                amount = self.weight_of(signed(row)) * (self.target(signed(row), output) - median)
                total, loss = total + amount, loss + abs(amount)
            summary[VALUE, output] = summary[CENTRE, output] = median
            summary[TOTAL, output] = total
            lowest, highest = index_of(entries[0]), index_of(entries[-1])
            is_pure &= self.target(lowest, output) == self.target(highest, output)
        conclude(node, weight, loss * self.scale, 0.0, is_pure)

    @helper
    def enter(self: Any, rows: np.ndarray, summary: np.ndarray, node: Any, scratch: Any) -> None:
        enter_sums(self, len(rows), summary, node)
        medians = self.extra
        medians.search.height, medians.search.loss = bit_length(len(rows) - 1), node.loss
        n_leaves = 1 << medians.search.height
        for output in range(self.n_outputs()):
            entries, sums = self.sort_by_target(rows, output, scratch), medians.sums[output]
            for place in range(n_leaves):
                leaf = sums[n_leaves + place]
                leaf.weight = leaf.total = 0.0
                if place < len(rows):
                    row = index_of(entries[place])
                    _, leaf.weight, _, leaf.total = self.cell(row, output, self.centre)
                    medians.leaf_of[output, row] = n_leaves + place
                    medians.ordered[output, place] = self.target(row, output) - self.centre[output]
            for at in range(n_leaves - 1, 0, -1):
                sums[at].weight = sums[2 * at].weight + sums[2 * at + 1].weight
                sums[at].total = sums[2 * at].total + sums[2 * at + 1].total

    @helper
    def start(self: Any) -> Cursor:
        for output in range(self.n_outputs()):
            for sums in self.extra.sums[output, : 2 << self.extra.search.height]:
                sums.left_weight = sums.left_total = 0.0
        self.extra.search.gain_limit = 0.0
        return Cursor(0, 0.0, 0.0, 0.0)

    @inlined
    def move_row(self: Any, cursor: Cursor, row: int) -> Cursor:
        medians, weight = self.extra, self.weight_of(row)
        for output in range(self.n_outputs()):
            _, _, _, amount = self.cell(row, output, self.centre)
            at = medians.leaf_of[output, unsigned(row)]
            for _level in range(medians.search.height + 1):
                sums = medians.sums[output, unsigned(at)]
                sums.left_weight += weight
                sums.left_total += amount
                at >>= 1
            # The left loss cannot fall, and the right falls by at most this row's farthest reach.
            lowest, highest = medians.ordered[output, 0], medians.ordered[output, self.last_place()]
            reach = max(amount - weight * lowest, weight * highest - amount)
            medians.search.gain_limit += reach * self.scale
        return Cursor(cursor.n_rows + 1, cursor.weight + weight, 0.0, 0.0)

    @inlined
    def last_place(self: Any) -> int:
        return self.current.n_rows - 1

    @inlined
    def median_and_loss(self: Any, output: int, on_left: bool, share: float) -> tuple[float, float]:
        """Descend to the first row of one side at which `share` of its weight is reached."""
        sums, height = self.extra.sums[output], self.extra.search.height
        weight, total = _side(sums[1], on_left)
        at, weight_below, total_below = 1, 0.0, 0.0
        for _level in range(height):
            half_weight, half_total = _side(sums[unsigned(2 * at)], on_left)
            is_above = weight_below + half_weight < weight * share
            at = 2 * at + is_above
            weight_below += is_above * half_weight
            total_below += is_above * half_total
        median = self.extra.ordered[output, min(at - (1 << height), self.last_place())]
        return median, total - 2 * total_below - median * (weight - 2 * weight_below)

    @inlined
    def score(self: Any, cursor: Cursor, bar: float) -> tuple[float, float]:
        search = self.extra.search
        if search.gain_limit > bar:  # otherwise the limit says enough, and no median is needed
            loss = 0.0
            for output in range(self.n_outputs()):
                loss += self.median_and_loss(output, True, 0.5)[1]
                loss += self.median_and_loss(output, False, 0.5)[1]
            search.gain_limit = search.loss - loss * self.scale
        return search.gain_limit, 1.0

    @helper
    def child_values(self: Any, cursor: Cursor) -> tuple[float, float]:
        left = right = self.centre[0]
        for share in (0.5 - ROUNDING, 0.5 + ROUNDING):  # the two middle rows, or the one twice
            left += self.median_and_loss(0, True, share)[0] / 2
            right += self.median_and_loss(0, False, share)[0] / 2
        return left, right


@inlined
def _side(sums: Any, on_left: bool) -> tuple[float, float]:
    if on_left:
        return sums.left_weight, sums.left_total
    return sums.weight - sums.left_weight, sums.total - sums.left_total
