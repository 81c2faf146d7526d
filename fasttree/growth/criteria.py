"""What makes a split good. The searches know a criterion only by the methods here.

A row adds an *amount* to one *channel* for each output: its weight to the channel of its class, or
its weighted distance from a centre to the channel of that output. A *bin* holds the sums of some
rows, as `[rows, weight, channel 0, channel 1, ...]`; without weights the first two are one. A
*cursor* stands between two entries of a scan and knows the sums on its left.

Each criterion is a named tuple, so kernels compile for its class and call its methods directly.
"""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import add_pair
from fasttree._jit import helper, inlined
from fasttree.data.entries import index_of, signed, unsigned
from fasttree.growth.state import CENTRE, TOTAL, VALUE, record

TIE_TOLERANCE = 2.0**-33  # of the node's loss: about 1e-10
ROUNDING = 2.0**-46  # what adding up many terms can lose, relative to their total
LEAP = 16  # rows

# Constants of the node being searched.
CURRENT = record(
    n_rows="i8",
    n_channels="i8",
    weight="f8",
    least_weight="f8",  # stands in for a side whose weight was lost to rounding
    baseline="f8",
    terms="f8",
    centre="f8",
)


class Cursor(NamedTuple):
    n_rows: int
    weight: float
    left: float  # each side's sum of `term(channel)`, unless a criterion says otherwise
    right: float


class Criterion(NamedTuple):
    """The fields and methods that all criteria share.

    A subclass adds `summarize`, `cell`, `term` and `score`.
    """

    y: np.ndarray  # flat, row by row
    y_shape: tuple[int, ...]  # its length is known at compile time, which spares one output a loop
    weights: np.ndarray
    weight_mask: int  # 0 without weights: every row then reads the same 1.0
    sums_at: int  # where a bin's channels begin
    width: int  # of a bin
    scale: float  # turns a sum over channels into scikit-learn's impurity
    current: Any
    channels: np.ndarray  # those that the current node has; any other is zero and is skipped
    total: np.ndarray
    centre: np.ndarray
    left: np.ndarray
    extra: Any  # a criterion's own arrays

    @inlined
    def n_outputs(self: Any) -> int:
        return 1 if len(self.y_shape) == 1 else self.y_shape[-1]

    @inlined
    def target(self: Any, row: int, output: int) -> Any:
        return self.y[unsigned(row * self.n_outputs() + output)]

    @inlined
    def weight_of(self: Any, row: int) -> float:
        return self.weights[unsigned(row & self.weight_mask)]

    @inlined
    def right_weight(self: Any, cursor: Cursor) -> float:
        weight = self.current.weight - cursor.weight
        return weight if weight > self.current.least_weight else self.current.least_weight

    @inlined
    def add_to_bin(self: Any, bins: np.ndarray, at: int, cell: tuple, sign: float) -> None:
        """Add, or with a `sign` of -1 remove, what `cell` returned for a row."""
        output, weight, channel, amount = cell
        if output == 0 and self.weight_mask:
            add_pair(bins, at, (sign, sign * weight))
        elif output == 0:
            bins[unsigned(at)] += sign
        bins[unsigned(at + self.sums_at + channel)] += sign * amount

    @inlined
    def add_in_bulk(
        self: Any, bins: np.ndarray, at: int, cell: tuple, sign: float, is_weighted: bool
    ) -> None:
        """Like `add_to_bin`, but without weights it may leave part of the work to `settle_bins`."""
        self.add_to_bin(bins, at, cell, sign)

    @inlined
    def settle_bins(self: Any, bins: np.ndarray) -> None:
        pass

    @inlined
    def clear_bin(self: Any, bins: np.ndarray, at: int) -> None:
        bins[unsigned(at)] = bins[unsigned(at + self.sums_at - 1)] = 0.0
        for index in range(self.n_channels()):
            bins[unsigned(at + self.sums_at + self.channels[index])] = 0.0

    @inlined
    def bin_weight(self: Any, bins: np.ndarray, at: int) -> float:
        weight = bins[unsigned(at + self.sums_at - 1)]
        return weight if weight > 0.0 else self.current.least_weight

    @inlined
    def n_channels(self: Any) -> int:
        return self.current.n_channels

    @inlined
    def n_orderings(self: Any) -> int:
        """Levels are ordered by their mean in each of this many channels, in turn."""
        return self.n_channels()

    @inlined
    def reachable_share(self: Any) -> float:
        """Return about how much of the loss lies in the one direction that a split can follow."""
        return 1 / self.n_outputs()

    @inlined
    def scans_bins(self: Any) -> bool:
        return True

    @inlined
    def leaps(self: Any) -> bool:
        return False

    @inlined
    def leap(self: Any, cursor: Cursor, entries: np.ndarray, start: int, bar: float) -> tuple:
        """Return the cursor LEAP rows on, and whether a cut on the way might gain over `bar`."""
        return cursor, True

    @inlined
    def has_channel(self: Any, total: float) -> bool:
        return total > 0.0

    @helper
    def enter(self: Any, rows: np.ndarray, summary: np.ndarray, node: Any, scratch: Any) -> None:
        """Make `node` the current one."""
        enter_sums(self, node.end - node.start, summary, node)

    @inlined
    def start(self: Any) -> Cursor:
        """Return the cursor that has nothing on its left."""
        for index in range(self.n_channels()):
            self.left[self.channels[index]] = 0.0
        return Cursor(0, 0.0, 0.0, self.current.terms)

    @inlined
    def move_row(self: Any, cursor: Cursor, row: int) -> Cursor:
        for output in range(self.n_outputs()):
            _, _, channel, amount = self.cell(row, output, self.centre)
            self.left[channel] += amount
        return self.recount(cursor.n_rows + 1, cursor.weight + self.weight_of(row))

    @inlined
    def move_bin(self: Any, cursor: Cursor, bins: np.ndarray, at: int) -> Cursor:
        for index in range(self.n_channels()):
            channel = self.channels[index]
            self.left[channel] += bins[unsigned(at + self.sums_at + channel)]
        n_rows = cursor.n_rows + int(bins[unsigned(at)])
        return self.recount(n_rows, cursor.weight + self.bin_weight(bins, at))

    @inlined
    def recount(self: Any, n_rows: int, weight: float) -> Cursor:
        left = right = 0.0
        for index in range(self.n_channels()):
            channel = self.channels[index]
            left += self.term(self.left[channel])
            right += self.term(self.total[channel] - self.left[channel])
        return Cursor(n_rows, weight, left, right)

    @inlined
    def child_values(self: Any, cursor: Cursor) -> tuple[float, float]:
        """Return what the children would predict: the only output, or the second class's share."""
        left, total, centre = self.left[-1], self.total[-1], self.centre[-1]
        return centre + left / cursor.weight, centre + (total - left) / self.right_weight(cursor)


@helper
def enter_sums(criterion: Any, n_rows: int, summary: np.ndarray, node: Any) -> None:
    current = criterion.current
    current.n_rows, current.weight = n_rows, node.weight
    current.least_weight = node.weight * 2.0**-53
    n_channels, terms = 0, 0.0
    for channel in range(len(criterion.total)):
        total = criterion.total[channel] = summary[TOTAL, channel]
        criterion.centre[channel] = summary[CENTRE, channel]
        if criterion.has_channel(total):
            criterion.channels[n_channels] = channel
            n_channels += 1
            terms += criterion.term(total)
    current.n_channels, current.terms, current.centre = n_channels, terms, summary[CENTRE, 0]
    current.baseline = criterion.baseline()


class _Squares:
    """Gini impurity and squared error: a side is worth its squared sums over its weight."""

    @inlined
    def term(self: Any, amount: float) -> float:
        return amount * amount

    @inlined
    def baseline(self: Any) -> float:
        return self.current.terms / self.current.weight

    @inlined
    def score(self: Any, cursor: Cursor, bar: float) -> tuple[float, float]:
        """Return the gain as a fraction, so that a scan divides only when it beats `bar`."""
        left_weight, right_weight = cursor.weight, self.right_weight(cursor)
        product = left_weight * right_weight
        sides = cursor.left * right_weight + self.bounded(cursor.right, right_weight) * left_weight
        return (sides - self.current.baseline * product) * self.scale, product

    @inlined
    def bounded(self: Any, terms: float, weight: float) -> float:
        return terms


class _Classes:
    """Targets that are class channels: a row changes one channel an output, however many exist."""

    @inlined
    def cell(self: Any, row: int, output: int, centre: np.ndarray) -> tuple:
        weight = self.weight_of(row)
        return output, weight, self.target(row, output), weight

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
        """Fill `summary` and the node's weight, loss, tolerance and purity."""
        totals = summary[TOTAL]
        for channel in range(len(totals)):
            totals[channel] = summary[CENTRE, channel] = 0.0
        weight = 0.0
        for row in rows:
            weight += self.weight_of(signed(row))
            for output in range(self.n_outputs()):
                totals[self.target(signed(row), output)] += self.weight_of(signed(row))
        n_present, loss = 0, 0.0
        for channel in range(len(totals)):
            summary[VALUE, channel] = totals[channel] / weight
            if totals[channel] > 0.0:
                n_present += 1
                loss += totals[channel] * self.surprise(totals[channel], weight)
        conclude(node, weight, loss * self.scale, weight, n_present == self.n_outputs())


class _Numbers:
    """Targets that are numbers, with a channel for each output."""

    @inlined
    def cell(self: Any, row: int, output: int, centre: np.ndarray) -> tuple:
        weight = self.weight_of(row)
        return output, weight, output, weight * (self.target(row, output) - centre[output])

    @inlined
    def has_channel(self: Any, total: float) -> bool:
        return True

    @inlined
    def n_channels(self: Any) -> int:
        return self.n_outputs()

    @helper
    def summarize(self: Any, rows: np.ndarray, summary: np.ndarray, node: Any, _: Any) -> None:
        """Take sums about the node's own mean, so that an offset in y costs no precision."""
        weight, loss, is_pure = 0.0, 0.0, True
        for output in range(self.n_outputs()):
            weight, mean, is_constant = average(self, rows, output)
            total = squares = 0.0
            for row in rows:
                distance = self.target(signed(row), output) - mean
                total += self.weight_of(signed(row)) * distance
                squares += self.weight_of(signed(row)) * distance * distance
            summary[VALUE, output] = mean + total / weight
            summary[TOTAL, output], summary[CENTRE, output] = total, mean
            loss += squares - total * total / weight
            is_pure &= is_constant
        conclude(node, weight, loss * self.scale, 0.0, is_pure)


@helper
def average(criterion: Any, rows: np.ndarray, output: int) -> tuple[float, float, bool]:
    """Return the rows' weight, their mean target, and whether their targets are all equal."""
    first = criterion.target(signed(rows[0]), output)
    weight, total, is_constant = 0.0, 0.0, True
    for row in rows:
        target = criterion.target(signed(row), output)
        weight += criterion.weight_of(signed(row))
        total += criterion.weight_of(signed(row)) * target
        is_constant &= target == first
    return weight, first if is_constant else total / weight, is_constant


@inlined
def conclude(node: Any, weight: float, loss: float, magnitude: float, is_pure: bool) -> None:
    """`magnitude` is the size of the terms that cancel in a gain, where it exceeds the loss."""
    node.weight, node.is_pure = weight, is_pure
    node.loss = 0.0 if is_pure else max(loss, 0.0)
    node.tolerance = max(TIE_TOLERANCE * loss + ROUNDING * magnitude, 1e-300)


class Gini(_Classes, _Squares, Criterion):
    @inlined
    def surprise(self: Any, count: float, weight: float) -> float:
        return (weight - count) / weight

    @inlined
    def bounded(self: Any, terms: float, weight: float) -> float:
        """Keep the rounding of a running sum from dominating a side of tiny weight."""
        limit = self.n_outputs() * weight * weight
        return terms if terms < limit else limit


class Entropy(_Classes, Criterion):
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


class SquaredErrors(_Numbers, _Squares, Criterion):
    """Squared error of several outputs."""


class SquaredError(SquaredErrors):
    """Squared error of one output, whose whole cursor stays in registers.

    `cursor.left` is the left side's weighted distance from the node's mean, and the right side's
    is the opposite, so the gain needs nothing else.
    """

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
    def leaps(self: Any) -> bool:
        return True

    @inlined
    def leap(self: Any, cursor: Cursor, entries: np.ndarray, start: int, bar: float) -> tuple:
        """The worst case is that all rows above the mean come first, or all those below."""
        if self.weight_mask:
            weight, total, swing = self.sum_run(entries, start, True)
        else:
            weight, total, swing = self.sum_run(entries, start, False)
        after = Cursor(cursor.n_rows + LEAP, cursor.weight + weight, cursor.left + total, 0.0)
        farthest = abs(cursor.left + total / 2) + swing / 2
        spread, at_start = self.score(Cursor(0, cursor.weight, farthest, 0.0), bar)
        return after, spread >= bar * min(at_start, self.score(after, bar)[1])

    @inlined
    def sum_run(self: Any, entries: np.ndarray, start: int, is_weighted: bool) -> tuple:
        """Return LEAP rows' weight, their distance from the mean, and a bound on its absolute sum."""
        return sum_numbers(self, entries, start, is_weighted)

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


@inlined
def sum_numbers(criterion: Any, entries: np.ndarray, start: int, is_weighted: bool) -> tuple:
    weights = total = swing = 0.0
    for place in range(LEAP):
        row = index_of(entries[unsigned(start + place)])
        weight = criterion.weight_of(row) if is_weighted else 1.0
        amount = weight * (criterion.target(row, 0) - criterion.current.centre)
        weights, total, swing = weights + weight, total + amount, swing + abs(amount)
    drift = weights * criterion.current.baseline
    return weights, total - drift, swing + abs(drift)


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
    def sum_run(self: Any, entries: np.ndarray, start: int, is_weighted: bool) -> tuple:
        if is_weighted:
            return sum_numbers(self, entries, start, True)
        ones, mean = 0, self.current.centre + self.current.baseline
        for place in range(LEAP):
            ones += signed(self.target(index_of(entries[unsigned(start + place)]), 0))
        total = ones - LEAP * self.current.centre - LEAP * self.current.baseline
        return float(LEAP), total, ones * (1 - mean) + (LEAP - ones) * mean


class Poisson(SquaredErrors):
    """Half the Poisson deviance. Sums are taken about zero."""

    @helper
    def summarize(self: Any, rows: np.ndarray, summary: np.ndarray, node: Any, _: Any) -> None:
        weight, loss, magnitude, is_pure = 0.0, 0.0, 0.0, True
        for output in range(self.n_outputs()):
            weight, mean, is_constant = average(self, rows, output)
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
        rounding = min(TIE_TOLERANCE, 2.0**-50 * self.current.n_rows * self.current.n_rows)
        for output in range(self.n_outputs()):
            left, total = self.left[output], self.total[output]
            if total > 0.0:
                right = total - left
                if min(left, right) <= rounding * total:  # no child may predict zero
                    return -np.inf, 1.0
                gain += left * np.log(left * weight / (total * cursor.weight))
                gain += right * np.log(right * weight / (total * self.right_weight(cursor)))
        return gain * self.scale, 1.0
