"""The random splitter: one threshold a feature, drawn evenly between the node's extremes."""

from typing import Any

import numpy as np

from fasttree._instructions import span
from fasttree._jit import helper, inlined
from fasttree._vectors import Vector, lane_of, larger, smaller, spread, where
from fasttree.data.entries import make_entry, signed, unsigned
from fasttree.data.storage import RAW_MISSING_CODE
from fasttree.growth.partition import collect
from fasttree.growth.scan import Gathered
from fasttree.growth.seeds import THRESHOLD, hashed

_LARGEST = float(np.finfo(np.float64).max)


@inlined
def draw_share(seed: int, feature: int) -> float:
    return hashed(seed, THRESHOLD, feature) / 2.0**32


@inlined
def threshold_at(lowest: Any, highest: Any, share: Any) -> Vector:
    """Go a `share` of the way from `lowest` up to, but never reaching, a higher `highest`."""
    low, high = larger(lowest, -_LARGEST), smaller(highest, _LARGEST)
    threshold = larger(low * (1 - share) + high * share, lowest)
    return where(highest > threshold, threshold, lowest)


@helper
def draw_threshold(lowest: float, highest: float, seed: int, feature: int) -> float:
    return lane_of(threshold_at(spread(lowest), spread(highest), draw_share(seed, feature)), 0)


@helper
def cut_at_random(
    values: np.ndarray, rows: np.ndarray, seed: int, split: Any, scratch: Any
) -> Gathered:
    """Draw `split.threshold`, and gather the rows with the code 0 up to it and 1 above it."""
    gathered, unordered = scratch.values, scratch.spare
    evens = odds = np.inf, -np.inf  # two chains of comparisons run side by side
    for place in range(0, len(rows), 2):
        following = unsigned(min(place + 1, len(rows) - 1))
        even = gathered[unsigned(place)] = np.float64(values[rows[unsigned(place)]])
        odd = gathered[following] = np.float64(values[rows[following]])
        evens, odds = _widen(evens, even), _widen(odds, odd)
    (lowest, highest), (odd_lowest, odd_highest) = evens, odds
    lowest, highest = min(lowest, odd_lowest), max(highest, odd_highest)
    threshold = split.threshold = draw_threshold(lowest, highest, seed, split.feature)
    for place in range(len(rows)):
        code = (
            RAW_MISSING_CODE if np.isnan(gathered[place]) else signed(gathered[place] > threshold)
        )
        unordered[place] = make_entry(code, rows[place])
    n_left = collect(unordered, len(rows), 0, 1, scratch.entries, 0)
    n_present = collect(unordered, len(rows), 1, RAW_MISSING_CODE, scratch.entries, n_left)
    collect(
        unordered, len(rows), RAW_MISSING_CODE, RAW_MISSING_CODE + 1, scratch.entries, n_present
    )
    return Gathered(
        span(scratch.entries, 0, len(rows)), scratch.bins, (n_left - 1, n_left), False, False
    )


@inlined
def _widen(extremes: tuple[float, float], value: Any) -> tuple[float, float]:
    """NaN widens nothing."""
    lowest, highest = extremes
    return value if value < lowest else lowest, value if value > highest else highest
