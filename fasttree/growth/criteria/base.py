"""The methods by which the searches know a criterion.

A row adds an *amount* to one *channel* for each output: its weight to the channel of its class, or
its weighted distance from a centre to the channel of that output. A *bin* holds the sums of some
rows, as `[rows, weight, channel 0, channel 1, ...]`; without weights the first two are one. A
*cursor* stands between two entries of a scan and knows the sums on its left.

Each criterion is a named tuple, so kernels compile for its class and call its methods directly.
"""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import add_pair, prefetch
from fasttree._jit import helper, inlined, record
from fasttree._vectors import Vector, larger
from fasttree.data.entries import unsigned
from fasttree.growth.state import CENTRE, TOTAL

TIE_TOLERANCE = 2.0**-33  # of the node's loss: about 1e-10
ROUNDING = 2.0**-46  # what adding up many terms can lose, relative to their total
LEAP = 16  # rows that a scan passes over at once, where a bound shows that no cut can win
_EMPTY = 2.0**-40  # the share of a node's weight that a bound gives to a side with none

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

    `classes.py` and `numbers.py` add how rows enter the sums, and each criterion its `score`.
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
    means: np.ndarray  # total over weight, in the order of `channels`
    left: np.ndarray
    after_run: np.ndarray  # what `left` will be after the run that was last measured
    extra: Any  # a criterion's own arrays

    has_one_channel = False  # type: ignore[misc]

    @inlined
    def n_outputs(self: Any) -> int:
        return 1 if len(self.y_shape) == 1 else self.y_shape[len(self.y_shape) - 1]

    @inlined
    def target(self: Any, row: int, output: int) -> Any:
        return self.y[unsigned(row * self.n_outputs() + output)]

    @inlined
    def fetch(self: Any, row: int) -> None:
        """Start loading a row's target and weight."""
        prefetch(self.y, row * self.n_outputs())
        prefetch(self.weights, row & self.weight_mask)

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
        """Tell whether `leap` is cheaper here than scoring each of its rows."""
        return self.n_channels() <= LEAP * self.n_outputs()

    @inlined
    def leap(self: Any, cursor: Cursor, entries: np.ndarray, start: int, bar: float) -> tuple:
        """Return the cursor LEAP rows on, for `resume`, and whether no cut up to it beats `bar`.

        A gain is at most the weighted squares of each channel's excess on the left, over the
        product of the sides' weights. `measure_run` bounds the first, and the second is least at
        an end of the run.
        """
        after, squares = self.measure_run(cursor, entries, start)
        least = min(
            cursor.weight * self.right_weight(cursor), after.weight * self.right_weight(after)
        )
        return after, squares * self.current.weight * self.scale <= bar * least

    @inlined
    def resume(self: Any, after: Cursor) -> Cursor:
        """Go on from the run's own sums, so rounding does not depend on whether it was scanned."""
        for index in range(self.n_channels()):
            self.left[self.channels[index]] = self.after_run[self.channels[index]]
        return self.recount(after.n_rows, after.weight)

    @inlined
    def has_channel(self: Any, total: float) -> bool:
        return total > 0.0

    @inlined
    def list_channels(self: Any, totals: np.ndarray) -> int:
        """Fill `channels` without a branch to guess, and return how many there are."""
        n_channels = 0
        for channel in range(len(self.channels)):
            self.channels[unsigned(n_channels)] = channel
            n_channels += self.has_channel(totals[channel])
        return n_channels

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
    for channel in range(len(criterion.total)):
        criterion.total[channel] = summary[TOTAL, channel]
        criterion.centre[channel] = summary[CENTRE, channel]
    n_channels, terms = criterion.list_channels(criterion.total), 0.0
    for index in range(n_channels):
        total = criterion.total[criterion.channels[index]]
        criterion.means[index] = total / node.weight
        terms += criterion.term(total)
    current.n_channels, current.terms, current.centre = n_channels, terms, summary[CENTRE, 0]
    current.baseline = criterion.baseline()


class Squares:
    """Gini impurity and squared error: a side is worth its squared sums over its weight."""

    tightness = 1 - 2.0**-10  # the least share of `gain_bound` that a good cut tends to gain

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

    @inlined
    def curvature(self: Any, mean: float) -> float:
        """Weigh the square of a channel's excess, in the bound that `leap` uses."""
        return 1.0

    @inlined
    def gain_bound(self: Any, left: Vector, weight: Vector, mean: float, whole: float) -> Vector:
        """Bound one channel's part of the gain, before `scale`, for eight cuts; here exactly."""
        excess = left - weight * mean
        return excess * excess * whole / larger(weight * (whole - weight), _EMPTY * whole * whole)


class Divergence:
    """Entropy and Poisson deviance: a side gains `sum * log(sum / expected sum)`."""

    tightness = 0.8

    @inlined
    def curvature(self: Any, mean: float) -> float:
        return 1 / mean if mean > 0.0 else 0.0  # information never exceeds chi-squared

    @inlined
    def gain_bound(self: Any, left: Vector, weight: Vector, mean: float, whole: float) -> Vector:
        on_left = _log_bound(left, larger(weight, _EMPTY * whole) * mean)
        return on_left + _log_bound(
            mean * whole - left, larger(whole - weight, _EMPTY * whole) * mean
        )


@inlined
def _log_bound(found: Vector, expected: Vector) -> Vector:
    """Bound `found * log(found / expected)`: for any x > 0, log x <= (x - 1)(x + 5) / (4x + 2)."""
    numerator = found * (found - expected) * (found + 5.0 * expected)
    return numerator / larger(expected * (4.0 * found + 2.0 * expected), 1e-300)


@inlined
def conclude(node: Any, weight: float, loss: float, magnitude: float, is_pure: bool) -> None:
    """`magnitude` is the size of the terms that cancel in a gain, where it exceeds the loss."""
    node.weight, node.is_pure = weight, is_pure
    node.loss = 0.0 if is_pure else max(loss, 0.0)
    node.tolerance = max(TIE_TOLERANCE * loss + ROUNDING * magnitude, 1e-300)
