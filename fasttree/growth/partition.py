"""Dividing a node's slice between its children.

The partition is stable, so a sorted list stays sorted in both halves and is never sorted again:

    rows by x       4  0  3  1  2
    goes_left       1  0  1  1  0
    afterwards      4  3  1| 0  2
"""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, mask_below, span, store_chosen
from fasttree._jit import helper, inlined
from fasttree.data.entries import index_of, make_entry, signed, unsigned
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


@helper
def divide(
    entries: np.ndarray, n_entries: int, low: int, end: int, missing_code: int, out: np.ndarray
) -> tuple[int, int]:
    """Copy out the entries below `low`, those from there up to `end`, the higher, and the missing.

    Return where the second part begins and ends. Both arrays have a vector's length to spare.
    """
    n_out = first = last = lowest = 0
    for part, limit in enumerate((low, end, missing_code, missing_code + 1)):
        for start in range(
            0, n_entries if lowest < limit and n_out < n_entries else 0, VECTOR_LENGTH
        ):
            bits = mask_below(entries, start, make_entry(limit, 0))
            bits &= ~mask_below(entries, start, make_entry(lowest, 0))
            bits &= (1 << min(n_entries - start, VECTOR_LENGTH)) - 1
            n_out += store_chosen((entries, start), (out, n_out), bits)
        first, last, lowest = n_out if part == 0 else first, n_out if part == 1 else last, limit
    return first, last


@inlined
def side_of(code: int, last_left_code: int, missing_code: int, missing_left: bool) -> bool:
    """Tell whether a numeric split sends `code` left."""
    return (code <= last_left_code) | ((code == missing_code) & missing_left)
