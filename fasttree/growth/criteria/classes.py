"""Gini impurity and entropy."""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, is_rare, span
from fasttree._jit import helper, inlined
from fasttree._vectors import lane_numbers, lane_of, spread, where
from fasttree.data.entries import row_of, signed, unsigned
from fasttree.growth.criteria.base import LEAP, Criterion, Cursor, Divergence, Squares, conclude
from fasttree.growth.criteria.numbers import SquaredError
from fasttree.growth.state import CENTRE, TOTAL, VALUE

HEAVY = 16  # when a row this much heavier than the rest leaves, their running sum loses digits
RUN_BITS = 5  # hold a count up to LEAP, so a dozen classes are counted in one register


class _Classes:
    """Targets that are class channels: a row changes one channel an output, however many exist."""

    @inlined
    def cell(self: Any, row: int, output: int, centre: np.ndarray) -> tuple:
        weight = self.weight_of(row)
        return output, weight, self.target(row, output), weight

    @inlined
    def amount_in(self: Any, row: int, channel: int) -> float:
        n_labels = 0
        for output in range(self.n_outputs()):
            n_labels += self.target(row, output) == channel
        return n_labels * self.weight_of(row)

    @inlined
    def amount_range(self: Any, rows: np.ndarray, channel: int) -> tuple[float, float]:
        """Return the least and most that a unit of weight adds to a channel."""
        return 0.0, 1.0

    @inlined
    def move_row(self: Any, cursor: Cursor, row: int) -> Cursor:
        weight, left, right = self.weight_of(row), cursor.left, cursor.right
        for output in range(self.n_outputs()):
            channel = self.target(row, output)
            moved = self.left[channel]
            remaining = self.total[channel] - moved
            self.left[channel] = moved + weight
            left += self.term(moved + weight) - self.term(moved)
            right += self.term(remaining - weight) - self.term(remaining)
        if is_rare(weight > HEAVY * (self.current.weight - cursor.weight - weight)):
            return self.recount(cursor.n_rows + 1, cursor.weight + weight)
        return Cursor(cursor.n_rows + 1, cursor.weight + weight, left, right)

    @inlined
    def add_in_bulk(
        self: Any, bins: np.ndarray, at: int, cell: tuple, sign: float, is_weighted: bool
    ) -> None:
        if is_weighted:
            self.add_to_bin(bins, at, cell, sign)
        else:
            _, _, channel, _ = cell
            bins[unsigned(at + 1 + channel)] += sign

    @inlined
    def settle_bins(self: Any, bins: np.ndarray) -> None:
        for at in range(0, len(bins), self.width):
            n_labels = 0.0
            for channel in range(1, self.width):
                n_labels += bins[unsigned(at + channel)]
            bins[unsigned(at)] = n_labels / self.n_outputs()

    @inlined
    def measure_run(self: Any, cursor: Cursor, entries: np.ndarray, start: int) -> tuple:
        """The worst case, for each class, is that all its rows come first or all come last."""
        channels, run, weight = span(self.channels, 0, self.n_channels()), self.after_run, 0.0
        if self.n_outputs() == 1 and not self.weight_mask and len(run) * RUN_BITS < 64:
            counts, weight = 0, float(LEAP)
            for place in range(LEAP):
                row = row_of(entries[unsigned(start + place)])
                counts += 1 << RUN_BITS * signed(self.target(row, 0))
            for channel in channels:
                run[channel] = counts >> RUN_BITS * signed(channel) & 2 * LEAP - 1
        else:
            for channel in channels:
                run[channel] = 0.0
            for entry in span(entries, start, start + LEAP):
                weight += self.weight_of(row_of(entry))
                for output in range(self.n_outputs()):
                    run[self.target(row_of(entry), output)] += self.weight_of(row_of(entry))
        squares, per_weight = 0.0, 1 / self.current.weight
        for channel in channels:
            count, share = run[channel], self.total[channel] * per_weight
            excess = self.left[channel] - cursor.weight * share
            farthest = max(excess + count * (1 - share), (weight - count) * share - excess)
            squares += farthest * farthest * self.curvature(share)
            run[channel] += self.left[channel]
        return Cursor(cursor.n_rows + LEAP, cursor.weight + weight, 0.0, 0.0), squares

    @inlined
    def n_orderings(self: Any) -> int:
        return 1 if self.n_channels() == 2 else self.n_channels()

    @helper
    def reachable_share(self: Any) -> float:
        loss = largest = 0.0
        for channel in self.channels[: self.n_channels()]:
            part = self.total[channel] * self.surprise(self.total[channel], self.current.weight)
            loss, largest = loss + part, max(largest, part)
        return 2 * largest / loss if 2 * largest < loss else 1.0

    @helper
    def summarize(self: Any, rows: np.ndarray, summary: np.ndarray, node: Any, _: Any) -> None:
        """Fill `summary` and the node's weight, loss, tolerance and purity. Spoils `channels`."""
        totals = summary[TOTAL]
        for channel in range(len(totals)):
            totals[channel] = summary[CENTRE, channel] = 0.0
        weight, lanes, fit_lanes = 0.0, spread(0.0), len(totals) <= VECTOR_LENGTH
        for row in rows:
            amount = self.weight_of(signed(row))
            weight += amount
            for output in range(self.n_outputs()):
                channel = self.target(signed(row), output)
                if fit_lanes:  # in a register, a row need not wait for the one before to be stored
                    lanes = where(lane_numbers() == channel, lanes + amount, lanes)
                else:
                    totals[channel] += amount
        for channel in range(len(totals) if fit_lanes else 0):
            totals[channel] = lane_of(lanes, channel)
        for channel in range(len(totals)):
            summary[VALUE, channel] = totals[channel] / weight
        n_present, loss = self.list_channels(totals), 0.0
        for channel in span(self.channels, 0, n_present):
            loss += totals[channel] * self.surprise(totals[channel], weight)
        conclude(node, weight, loss * self.scale, weight, n_present == self.n_outputs())


class Gini(_Classes, Squares, Criterion):
    @inlined
    def surprise(self: Any, count: float, weight: float) -> float:
        return (weight - count) / weight

    @inlined
    def bounded(self: Any, terms: float, weight: float) -> float:
        """Keep the rounding of a running sum from dominating a side of tiny weight."""
        limit = self.n_outputs() * weight * weight
        return terms if terms < limit else limit


class Entropy(_Classes, Divergence, Criterion):
    """`extra` is a table of `n log n` where all weights are whole, and is empty otherwise."""

    @inlined
    def term(self: Any, amount: float) -> float:
        if len(self.extra):
            return self.extra[unsigned(int(amount))]
        return amount * np.log(amount) if amount > 0.0 else 0.0

    @inlined
    def surprise(self: Any, count: float, weight: float) -> float:
        return np.log(weight / count)

    @inlined
    def baseline(self: Any) -> float:
        return self.current.terms - self.n_outputs() * self.term(self.current.weight)

    @inlined
    def score(self: Any, cursor: Cursor, bar: float) -> tuple[float, float]:
        weights = self.term(cursor.weight) + self.term(self.current.weight - cursor.weight)
        sides = cursor.left + cursor.right - self.n_outputs() * weights
        return (sides - self.current.baseline) * self.scale, 1.0


class TwoClassGini(SquaredError):
    """The Gini impurity of two classes is twice the squared error of their labels, 0 and 1."""

    @helper
    def summarize(self: Any, rows: np.ndarray, summary: np.ndarray, node: Any, _: Any) -> None:
        zeros = ones = 0.0
        for row in rows:
            weight = self.weight_of(signed(row))
            share = weight * self.target(signed(row), 0)
            zeros, ones = zeros + (weight - share), ones + share
        weight = zeros + ones
        summary[VALUE, 0], summary[VALUE, 1] = zeros / weight, ones / weight
        summary[CENTRE, 0] = ones > zeros  # about the majority, counts stay whole and exact
        summary[TOTAL, 0] = -zeros if ones > zeros else ones
        conclude(node, weight, 2 * zeros * (ones / weight), 0.0, min(zeros, ones) == 0.0)

    @inlined
    def amount_range(self: Any, rows: np.ndarray, channel: int) -> tuple[float, float]:
        return -self.current.centre, 1 - self.current.centre

    @inlined
    def sum_run(self: Any, entries: np.ndarray, start: int, output: int, drift: float) -> tuple:
        weight, ones = float(LEAP), 0.0
        if self.weight_mask:
            weight = 0.0
            for place in range(LEAP):
                row = row_of(entries[unsigned(start + place)])
                weight += self.weight_of(row)
                ones += self.weight_of(row) * self.target(row, 0)
        else:
            count = 0
            for place in range(LEAP):
                count += signed(self.target(row_of(entries[unsigned(start + place)]), 0))
            ones = float(count)
        above, below = (
            (1 - self.current.centre - drift) * ones,
            (self.current.centre + drift) * (weight - ones),
        )
        return weight, above - below, above + below
