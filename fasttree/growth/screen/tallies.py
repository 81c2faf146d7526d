"""Adding a node's rows into bins, for eight features at once. `lanes` has a bit for each in use."""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, add_pair
from fasttree._jit import helper, inlined
from fasttree._vectors import Vector, lane_of, larger, load, spread, store, unzip
from fasttree.data.entries import signed, unsigned
from fasttree.growth.codes import fetch_ahead
from fasttree.growth.histogram import list_occupied
from fasttree.growth.scan import EVERY_CUT, Gathered
from fasttree.growth.screen.findings import PLANE


class Grid(NamedTuple):
    """A value's bin is `1 + (value - origin) * density`."""

    origin: Vector
    density: Vector
    unit: Vector  # how many codes a value stands for
    n_bins: int
    is_coarse: bool  # in some lane a bin holds several codes


@helper
def tally_block(worker: Any, rows: np.ndarray, lanes: int, grid: Grid) -> None:
    """Add the values that were loaded for `rows`."""
    screen, criterion = worker.scratch.screen, worker.criterion
    for at in range(0, len(rows) * VECTOR_LENGTH, VECTOR_LENGTH):
        bins = (load(screen.block, at) - grid.origin) * grid.density + 1.0
        store(screen.bins, at, larger(bins, 0.0))
    for place in range(len(rows)):
        row = signed(rows[place])
        for output in range(criterion.n_outputs()):
            _, weight, channel, amount = criterion.cell(row, output, criterion.centre)
            for lane in range(VECTOR_LENGTH):
                if lanes >> lane & 1:
                    number = screen.bins[unsigned(place * VECTOR_LENGTH + lane)]
                    add_pair(screen.tallies, _pair_at(channel, number, lane), (weight, amount))


@helper
def tally_codes(worker: Any, rows: np.ndarray, lanes: int, columns: Vector, last: Vector) -> None:
    """Add and keep `columns` of the binned matrix. Each code up to `last` has a bin of its own."""
    screen, criterion, binned = worker.scratch.screen, worker.criterion, worker.source.binned
    tallies = screen.tallies
    for place in range(len(rows)):
        fetch_ahead(binned, rows, place, int(lane_of(columns, 0)))
        codes = binned[rows[place]]
        row = signed(rows[place])
        for output in range(criterion.n_outputs()):
            _, weight, channel, amount = criterion.cell(row, output, criterion.centre)
            for lane in range(VECTOR_LENGTH):
                if lanes >> lane & 1:
                    code = codes[unsigned(int(lane_of(columns, lane)))]
                    screen.kept_cells[unsigned(place * VECTOR_LENGTH + lane)] = code
                    add_pair(tallies, _pair_at(channel, 1 + signed(code), lane), (weight, amount))
    for lane in range(VECTOR_LENGTH):  # the missing code follows the last, and belongs in bin 0
        for index in range(criterion.n_channels()):
            at = _pair_at(criterion.channels[index], int(lane_of(last, lane)) + 2, lane)
            weight, amount = tallies[at], tallies[at + 1]
            add_pair(tallies, _pair_at(criterion.channels[index], 0, lane), (weight, amount))
            tallies[at] = tallies[at + 1] = 0.0


@inlined
def _pair_at(channel: Any, number: Any, lane: int) -> int:
    return 2 * (signed(channel) * PLANE + signed(number) * VECTOR_LENGTH + lane)


@inlined
def take_tallies(criterion: Any, screen: Any, n_bins: int) -> None:
    """Move the tallies to `sums`, and leave them zero."""
    tallies = screen.tallies
    for index in range(criterion.n_channels()):
        for number in range(1 + n_bins):
            first, at = _pair_at(criterion.channels[index], number, 0), number * VECTOR_LENGTH
            weight, amount = unzip(load(tallies, first), load(tallies, first + VECTOR_LENGTH))
            store(tallies, first, spread(0.0))
            store(tallies, first + VECTOR_LENGTH, spread(0.0))
            store(screen.sums, (1 + index) * PLANE + at, amount)
            # A row's weight was tallied once for each output.
            accumulate(screen.sums, at, weight * (1 / criterion.n_outputs()), index)


@helper
def gather_tallied(criterion: Any, n_codes: int, lane: int, scratch: Any) -> Gathered:
    """Gather a lane of `tally_codes` as bins. Its sums lack only the numbers of rows.

    Several outputs are not gathered here, as `take_tallies` rounds their weights.
    """
    screen, bins, counts = scratch.screen, scratch.bins, scratch.digit_counts
    for code in range(n_codes):
        counts[code] = 0
    for place in range(criterion.current.n_rows):
        counts[screen.kept_cells[unsigned(place * VECTOR_LENGTH + lane)]] += 1
    for code in range(n_codes):
        number = code + 1 if code + 1 < n_codes else 0
        at, weight_at = code * criterion.width, number * VECTOR_LENGTH + lane
        bins[unsigned(at + criterion.sums_at - 1)] = screen.sums[unsigned(weight_at)]
        bins[unsigned(at)] = counts[code]
        for index in range(criterion.n_channels()):
            amount = screen.sums[unsigned((1 + index) * PLANE + weight_at)]
            bins[unsigned(at + criterion.sums_at + signed(criterion.channels[index]))] = amount
    entries = list_occupied(bins, criterion.width, n_codes, scratch.entries)
    return Gathered(entries, bins, EVERY_CUT, True, True)


@inlined
def accumulate(sums: np.ndarray, at: int, part: Vector, n_earlier: int) -> Vector:
    """Add a channel's `part` to those of the earlier ones, and return the total."""
    total = part + load(sums, at) if n_earlier else part
    store(sums, at, total)
    return total
