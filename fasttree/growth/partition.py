"""Dividing a node's slice between its children.

The partition is stable, so a sorted list stays sorted in both halves and is never sorted again:

    rows by x       4  0  3  1  2
    goes_left       1  0  1  1  0
    afterwards      4  3  1| 0  2
"""

from typing import Any

import numpy as np

from fasttree._jit import helper, inlined
from fasttree.data.entries import index_of, signed, unsigned
from fasttree.growth.sorting import copy_into


@helper
def partition(items: np.ndarray, goes_left: np.ndarray, spare: np.ndarray) -> int:
    """Move the rows, or entries, that go left to the front. Return how many they are."""
    n_left = 0
    for place in range(len(items)):
        # Each item is written to both sides and one side advances: there is no branch to guess.
        item = items[place]
        items[unsigned(n_left)] = spare[unsigned(place - n_left)] = item
        n_left += signed(goes_left[index_of(signed(item))])
    copy_into(spare, items[n_left:])
    return n_left


@inlined
def side_of(code: int, last_left_code: int, missing_code: int, split: Any) -> bool:
    """Tell whether a numeric split sends `code` left."""
    return (code <= last_left_code) | ((code == missing_code) & (split.missing_left != 0))
