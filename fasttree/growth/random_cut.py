"""The random splitter: one threshold a feature, drawn evenly between the node's extremes."""

from typing import Any

import numpy as np

from fasttree._jit import helper
from fasttree.data.encoding import RAW_MISSING_CODE
from fasttree.data.entries import make_entry, signed, unsigned
from fasttree.growth.seeds import THRESHOLD, hashed

_LARGEST = float(np.finfo(np.float64).max)


@helper
def draw_threshold(lowest: float, highest: float, seed: int, feature: int) -> float:
    """Return a threshold from `lowest` up to, but never reaching, a higher `highest`."""
    share = hashed(seed, THRESHOLD, feature) / 2.0**32
    threshold = max(lowest, -_LARGEST) * (1 - share) + min(highest, _LARGEST) * share
    return threshold if lowest <= threshold < highest else lowest


@helper
def cut_at_random(
    values: np.ndarray, rows: np.ndarray, seed: int, split: Any, entries: np.ndarray
) -> int:
    """Draw `split.threshold` and fill `entries` in order: 0 up to it, 1 above, missing last.

    Return how many are up to it.
    """
    lowest, highest, n_present = np.inf, -np.inf, 0
    for row in rows:
        value = values[row]
        lowest = value if value < lowest else lowest
        highest = value if value > highest else highest
        n_present += not np.isnan(value)
    threshold = split.threshold = draw_threshold(lowest, highest, seed, split.feature)
    front, back, tail = 0, n_present - 1, n_present
    for row in rows:
        value = values[row]
        if np.isnan(value):
            entries[unsigned(tail)] = make_entry(RAW_MISSING_CODE, row)
            tail += 1
        else:
            is_above = signed(value > threshold)
            entries[unsigned(front)] = entries[unsigned(back)] = make_entry(is_above, row)
            front, back = front + 1 - is_above, back - is_above
    return front
