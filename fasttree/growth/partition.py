"""Dividing a node's slice between its children.

The partition is stable, so a sorted list stays sorted in both halves and is never sorted again:

    rows by x       4  0  3  1  2
    goes_left       1  0  1  1  0
    afterwards      4  3  1| 0  2
"""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, span, store_chosen
from fasttree._jit import inlined
from fasttree.data.entries import index_of, signed, unsigned
from fasttree.growth.sorting import copy_into


@inlined
def partition(items: np.ndarray, goes_left: np.ndarray, spare: np.ndarray) -> int:
    """Move the rows, or entries, that go left to the front. Return how many they are."""
    n_left, n_whole = 0, len(items) & -VECTOR_LENGTH
    for start in range(0, n_whole, VECTOR_LENGTH):
        bits = 0
        for lane in range(VECTOR_LENGTH):
            bits |= signed(goes_left[index_of(signed(items[unsigned(start + lane)]))]) << lane
        store_chosen((items, start), (spare, start - n_left), ~bits)
        n_left += store_chosen((items, start), (items, n_left), bits)
    for place in range(n_whole, len(items)):
        # Each item is written to both sides and one side advances: there is no branch to guess.
        item = items[unsigned(place)]
        items[unsigned(n_left)] = spare[unsigned(place - n_left)] = item
        n_left += signed(goes_left[index_of(signed(item))])
    copy_into(spare, span(items, n_left, len(items)))
    return n_left


@inlined
def side_of(code: int, last_left_code: int, missing_code: int, split: Any) -> bool:
    """Tell whether a numeric split sends `code` left."""
    return (code <= last_left_code) | ((code == missing_code) & (split.missing_left != 0))
