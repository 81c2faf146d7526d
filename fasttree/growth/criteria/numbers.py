"""Squared error and Poisson deviance."""

from typing import Any

import numpy as np

from fasttree._instructions import add_pair
from fasttree._jit import helper, inlined
from fasttree.data.entries import row_of, signed, unsigned
from fasttree.growth.criteria.base import (
    LEAP,
    TIE_TOLERANCE,
    Criterion,
    Cursor,
    Divergence,
    Squares,
    conclude,
)
from fasttree.growth.state import CENTRE, TOTAL, VALUE

MAX_OFFSET_SHARE = 0.9  # of the squares; more would cancel over a digit of the loss


class _Numbers:
    """Targets that are numbers, with a channel for each output."""

    @inlined
    def cell(self: Any, row: int, output: int, centre: np.ndarray) -> tuple:
        weight = self.weight_of(row)
        return output, weight, output, weight * (self.target(row, output) - centre[output])

    @inlined
    def amount_in(self: Any, row: int, channel: int) -> float:
        _, _, _, amount = self.cell(row, signed(channel), self.centre)
        return amount

    @helper
    def amount_range(self: Any, rows: np.ndarray, channel: int) -> tuple[float, float]:
        lowest, highest = np.inf, -np.inf
        for row in rows:
            target = self.target(signed(row), channel)
            lowest, highest = min(lowest, target), max(highest, target)
        return lowest - self.centre[channel], highest - self.centre[channel]

    @inlined
    def has_channel(self: Any, total: float) -> bool:
        return True

    @inlined
    def n_channels(self: Any) -> int:
        return self.n_outputs()

    @inlined
    def measure_run(self: Any, cursor: Cursor, entries: np.ndarray, start: int) -> tuple:
        """The worst case is that all rows above the mean come first, or all those below."""
        weight = squares = 0.0
        for output in range(self.n_outputs()):
            drift = self.total[output] / self.current.weight
            weight, moved, swing = self.sum_run(entries, start, output, drift)
            farthest = abs(self.left[output] - cursor.weight * drift + moved / 2) + swing / 2
            squares += farthest * farthest * self.curvature(drift)
            self.after_run[output] = self.left[output] + moved + weight * drift
        return Cursor(cursor.n_rows + LEAP, cursor.weight + weight, 0.0, 0.0), squares

    @inlined
    def sum_run(self: Any, entries: np.ndarray, start: int, output: int, drift: float) -> tuple:
        """Return LEAP rows' weight, and their signed and absolute distance from the mean."""
        weight = moved = swing = 0.0
        for place in range(LEAP):
            row = row_of(entries[unsigned(start + place)])
            amount = self.target(row, output) - self.centre[output] - drift
            if self.weight_mask:
                weight, amount = weight + self.weight_of(row), amount * self.weight_of(row)
            moved, swing = moved + amount, swing + abs(amount)
        return weight if self.weight_mask else float(LEAP), moved, swing

    @helper
    def summarize(self: Any, rows: np.ndarray, summary: np.ndarray, node: Any, _: Any) -> None:
        """Take sums about one of the node's own targets, so that an offset costs no precision."""
        weight, loss, is_pure = 0.0, 0.0, True
        for output in range(self.n_outputs()):
            centre = self.target(signed(rows[0]), output)
            weight, total, squares, reach = sum_about(self, rows, output, centre)
            is_pure &= reach == 0.0
            if total * (total / weight) > MAX_OFFSET_SHARE * squares:  # the first was an outlier
                weight, total, squares, reach = sum_about(self, rows, output, 0.0)
                centre = total / weight
                weight, total, squares, reach = sum_about(self, rows, output, centre)
            summary[VALUE, output] = centre + total / weight
            summary[TOTAL, output], summary[CENTRE, output] = total, centre
            loss += squares - total * (total / weight)
        conclude(node, weight, loss * self.scale, 0.0, is_pure)


@helper
def sum_about(criterion: Any, rows: np.ndarray, output: int, centre: float) -> tuple:
    """Sum the rows' weights, weighted distances, weighted squares and absolute distances."""
    weight = total = squares = reach = 0.0
    for row in rows:
        distance = criterion.target(signed(row), output) - centre
        amount = criterion.weight_of(signed(row)) * distance
        weight, total = weight + criterion.weight_of(signed(row)), total + amount
        squares, reach = squares + amount * distance, reach + abs(distance)
    return weight, total, squares, reach


class SquaredErrors(_Numbers, Squares, Criterion):
    """Squared error of several outputs."""


class SquaredError(SquaredErrors):
    """Squared error of one output, whose whole cursor stays in registers.

    `cursor.left` is the left side's weighted distance from the node's mean, and the right side's
    is the opposite, so the gain needs nothing else.
    """

    has_one_channel = True

    @inlined
    def baseline(self: Any) -> float:
        return self.total[0] / self.current.weight  # the mean's distance from the centre

    @inlined
    def add_to_bin(self: Any, bins: np.ndarray, at: int, cell: tuple, sign: float) -> None:
        _, weight, _, amount = cell
        if self.weight_mask:
            bins[unsigned(at)] += sign
        add_pair(bins, at + self.sums_at - 1, (sign * weight, sign * amount))

    @inlined
    def start(self: Any) -> Cursor:
        return Cursor(0, 0.0, 0.0, 0.0)

    @inlined
    def move_row(self: Any, cursor: Cursor, row: int) -> Cursor:
        weight = self.weight_of(row)
        distance = self.target(row, 0) - self.current.centre - self.current.baseline
        left = cursor.left + weight * distance
        return Cursor(cursor.n_rows + 1, cursor.weight + weight, left, 0.0)

    @inlined
    def measure_run(self: Any, cursor: Cursor, entries: np.ndarray, start: int) -> tuple:
        weight, moved, swing = self.sum_run(entries, start, 0, self.current.baseline)
        after = Cursor(cursor.n_rows + LEAP, cursor.weight + weight, cursor.left + moved, 0.0)
        farthest = abs(cursor.left + moved / 2) + swing / 2
        return after, farthest * farthest

    @inlined
    def resume(self: Any, after: Cursor) -> Cursor:
        return after

    @inlined
    def move_bin(self: Any, cursor: Cursor, bins: np.ndarray, at: int) -> Cursor:
        weight = self.bin_weight(bins, at)
        left = cursor.left + (bins[unsigned(at + self.sums_at)] - weight * self.current.baseline)
        return Cursor(cursor.n_rows + int(bins[unsigned(at)]), cursor.weight + weight, left, 0.0)

    @inlined
    def score(self: Any, cursor: Cursor, bar: float) -> tuple[float, float]:
        spread = cursor.left * cursor.left * (self.current.weight * self.scale)
        return spread, cursor.weight * self.right_weight(cursor)

    @inlined
    def child_values(self: Any, cursor: Cursor) -> tuple[float, float]:
        mean = self.current.centre + self.current.baseline
        return mean + cursor.left / cursor.weight, mean - cursor.left / self.right_weight(cursor)


class Poisson(Divergence, SquaredErrors):
    """Half the Poisson deviance. Sums are taken about zero.

    `extra` is less than any row's positive amount, so a sum below it is only what rounding left,
    as in a histogram from which much larger sums were subtracted.
    """

    @helper
    def summarize(self: Any, rows: np.ndarray, summary: np.ndarray, node: Any, _: Any) -> None:
        weight, loss, magnitude, is_pure = 0.0, 0.0, 0.0, True
        for output in range(self.n_outputs()):
            first = self.target(signed(rows[0]), output)
            weight, total, _squares, reach = sum_about(self, rows, output, first)
            is_constant = reach == 0.0
            weight, total, _squares, _reach = sum_about(self, rows, output, 0.0)
            mean = first if is_constant else total / weight
            summary[VALUE, output], summary[CENTRE, output] = mean, 0.0
            summary[TOTAL, output] = weight * mean
            magnitude += weight * mean
            is_pure &= is_constant
            for row in rows:
                target = self.target(signed(row), output)
                deviance = mean - target + (target * np.log(target / mean) if target else 0.0)
                loss += self.weight_of(signed(row)) * deviance
        conclude(node, weight, loss * self.scale, 8 * magnitude, is_pure)

    @inlined
    def recount(self: Any, n_rows: int, weight: float) -> Cursor:
        return Cursor(n_rows, weight, 0.0, 0.0)

    @inlined
    def score(self: Any, cursor: Cursor, bar: float) -> tuple[float, float]:
        gain, weight = 0.0, self.current.weight
        for output in range(self.n_outputs()):  # the bound of `leap`, which spares most logarithms
            mean = self.total[output] / weight
            gain += (self.left[output] - cursor.weight * mean) ** 2 * self.curvature(mean)
        product = cursor.weight * self.right_weight(cursor)
        if gain * weight * self.scale <= bar * product:
            return gain * weight * self.scale, product
        gain = 0.0
        rounding = min(TIE_TOLERANCE, 2.0**-50 * self.current.n_rows * self.current.n_rows)
        for output in range(self.n_outputs()):
            left, total = self.left[output], self.total[output]
            if total > 0.0:
                right = total - left
                if min(left, right) <= max(rounding * total, self.extra):
                    return -np.inf, 1.0  # no child may predict zero
                gain += left * np.log(left * weight / (total * cursor.weight))
                gain += right * np.log(right * weight / (total * self.right_weight(cursor)))
        return gain * self.scale, 1.0
