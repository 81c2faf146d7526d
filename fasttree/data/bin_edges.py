"""Where a column's bins end, decided from a sorted sample and never from the target."""

from typing import NamedTuple

import numpy as np

from fasttree._jit import helper, kernel
from fasttree.data.entries import midpoint

# A bin holds an equal share of the rows, except within 1 / TAIL_RATIO of either end, where shares
# shrink in step with the distance to that end. Heavy tails keep their detail.
TAIL_RATIO = 16
SAMPLED_ROWS_PER_BIN, MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS = 64, 16_384, 262_144


class BinEdges(NamedTuple):
    """Code `b` of column `c` holds the values above `edges[c, b - 1]`, up to `edges[c, b]`."""

    edges: np.ndarray
    n_bins: np.ndarray  # also the missing code
    is_exact: np.ndarray  # each edge is the only value in its bin

    @classmethod
    def allocate(cls, n_columns: int, max_bins: int) -> "BinEdges":
        n_bins, is_exact = np.zeros(n_columns, np.int64), np.zeros(n_columns, bool)
        return cls(np.empty((n_columns, max_bins)), n_bins, is_exact)

    def select(self, columns: np.ndarray | slice) -> "BinEdges":
        return BinEdges(*(array[columns] for array in self))

    def update(self, columns: np.ndarray, other: "BinEdges") -> None:
        self.edges[columns, : other.edges.shape[1]] = other.edges
        self.n_bins[columns], self.is_exact[columns] = other.n_bins, other.is_exact


def sample_size(n_rows: int, max_bins: int) -> int:
    return min(max(MIN_SAMPLE_ROWS, SAMPLED_ROWS_PER_BIN * max_bins, n_rows // 16), MAX_SAMPLE_ROWS)


def draw_sample(n_rows: int, weights: np.ndarray | None, size: int) -> np.ndarray | None:
    """Draw ascending rows in proportion to their weight, or return None for "each row once".

    One row comes from a random place in each of `size` equal stretches, so neither sorted nor
    periodic tables bias it. Whole weights that sum to `size` or less act as repeated rows.
    """
    if weights is None and n_rows <= size:
        return None
    total = n_rows if weights is None else weights.sum()
    if weights is not None:
        are_counts = total <= size and np.array_equal(weights, np.round(weights))
        size = int(total) if are_counts else min(size, 8 * n_rows)
    places = (np.arange(size) + np.random.default_rng(0).uniform(0.001, 0.999, size)) / size * total
    if weights is None:
        return places.astype(np.intp)
    return np.searchsorted(np.cumsum(weights), places)


@kernel
def plan_bins(samples: np.ndarray, max_code: int, guess: bool, cut: bool, bins: BinEdges) -> None:
    """Fill `bins` from `samples`, whose rows are sorted columns with NaN last.

    A column with few enough values gets a bin for each; if `guess`, also for the whole numbers
    that the sample probably missed. Any other column is `cut` at quantiles, or left with no bins.
    """
    for column in range(len(samples)):
        n_present = samples.shape[1]
        while n_present and np.isnan(samples[column, n_present - 1]):
            n_present -= 1
        # The missing code follows the last bin, and must fit the codes' type where it is needed.
        room = min(bins.edges.shape[1], max_code + (n_present == samples.shape[1]))
        values, edges = samples[column, :n_present], bins.edges[column, :room]
        n_bins = _list_distinct(values, edges)
        bins.is_exact[column] = n_bins > 0
        if n_bins > 0 and guess:
            n_bins = _widen_whole_numbers(edges, n_bins)
        elif n_bins == 0 and cut:
            n_bins = _cut_at_quantiles(values, edges[:max_code])
        bins.n_bins[column] = n_bins


@helper
def _first_above(values: np.ndarray, start: int, limit: float, or_equal: bool) -> int:
    stop = len(values)
    while start < stop:
        middle = (start + stop) >> 1
        if values[middle] > limit or (or_equal and values[middle] == limit):
            stop = middle
        else:
            start = middle + 1
    return start


@helper
def _end_of_run(values: np.ndarray, place: int) -> int:
    if place + 1 == len(values) or values[place + 1] != values[place]:
        return place + 1
    return _first_above(values, place, values[place], False)


@helper
def _list_distinct(values: np.ndarray, edges: np.ndarray) -> int:
    """Return the number of distinct values, or 0 if `edges` cannot hold them."""
    edges[0] = 0.0  # a column that is all missing still has one bin
    n_distinct = place = 0
    while place < len(values):
        if n_distinct == len(edges):
            return 0
        edges[n_distinct] = values[place]
        n_distinct += 1
        place = _end_of_run(values, place)
    return max(n_distinct, 1)


@helper
def _widen_whole_numbers(edges: np.ndarray, n_bins: int) -> int:
    """Fill the gaps of a dense run of whole numbers and extend it. Empty bins change no tree."""
    lowest, highest = edges[0], edges[n_bins - 1]
    span = highest - lowest + 1
    if not (span <= min(len(edges), 4 * n_bins) and abs(highest) < 2.0**52):
        return n_bins
    for code in range(n_bins):
        if edges[code] != np.floor(edges[code]):
            return n_bins
    margin = 0.0 if span == 2 else np.ceil(span / 2)
    below = min(margin, abs(lowest), np.ceil((len(edges) - span) / 2))
    if lowest >= 0 and 128 <= highest < min(256, len(edges)):  # likely a byte, such as a pixel
        below, margin = lowest, 255 - highest
    n_bins = min(len(edges), int(below + span + margin))
    for code in range(n_bins):
        edges[code] = lowest - below + code
    return n_bins


@helper
def _cut_at_quantiles(values: np.ndarray, edges: np.ndarray) -> int:
    """Find the share per bin that uses nearly all the bins, however many ties there are."""
    max_bins = len(edges)
    share, too_small, large_enough = 1 / max_bins, 0.0, 2.0
    for _ in range(30):
        n_bins = _cut_by_share(values, share, edges)
        if 0.98 * max_bins <= n_bins <= max_bins:
            return n_bins
        if n_bins > max_bins:
            too_small = share
        else:
            large_enough = share
        share *= n_bins / (0.99 * max_bins)
        if not too_small < share < large_enough:
            share = (too_small + large_enough) / 2
    n_bins = _cut_by_share(values, large_enough, edges)
    if n_bins == 1:  # only too many bins or one were on offer, so the last takes what is left
        n_bins = min(max_bins, _cut_by_share(values, too_small, edges))
        edges[n_bins - 1] = np.inf
    return n_bins


@helper
def _cut_by_share(values: np.ndarray, share: float, edges: np.ndarray) -> int:
    """Cut bins of about `share` of the values; return how many, even if `edges` is too short."""
    n_values, n_bins, start = len(values), 0, 0
    owed = 0.0  # the fraction of a value that earlier bins could not take
    nearest_tail = 4 / len(edges) ** 2  # bins stop shrinking this close to an end
    while start < n_values:
        tail = max(min(start, n_values - start) / n_values, nearest_tail)
        owed += max(1.0, n_values * share * min(1.0, TAIL_RATIO * tail))
        size = int(owed)
        owed -= size
        last = min(start + size, n_values) - 1
        stop = _end_of_run(values, last)
        if stop > last + 1 and values[start] != values[last]:
            run_start = _first_above(values, start, values[last], True)
            if stop - run_start >= size:  # a value that fills a bin gets it to itself
                stop = run_start
        if n_bins < len(edges):
            edges[n_bins] = _edge_before(values, stop)
        n_bins += 1
        start = stop
    return n_bins


@helper
def _edge_before(values: np.ndarray, place: int) -> float:
    if place == len(values):
        return np.inf
    return midpoint(np.float64(values[place - 1]), np.float64(values[place]))
