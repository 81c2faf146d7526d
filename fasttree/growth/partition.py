"""Dividing a node's slice between its children.

The partition is stable, so a sorted list stays sorted in both halves and is never sorted again:

    rows by x       4  0  3  1  2
    goes_left       1  0  1  1  0
    afterwards      4  3  1| 0  2
"""

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, mask_below, span, store_chosen
from fasttree._jit import helper, inlined
from fasttree.data.entries import make_entry, row_of, signed, unsigned
from fasttree.growth.sorting import copy_into


@inlined
def partition(items: np.ndarray, sides: np.ndarray, is_by_row: bool, spare: np.ndarray) -> int:
    """Move the rows, or entries, that go left to the front. Return how many they are.

    `sides` has a byte for each row of the table, or else a bit for each item, set for the left.
    """
    n_left, n_whole = 0, len(items) & -VECTOR_LENGTH
    for start in range(0, n_whole, VECTOR_LENGTH):
        bits = 0
        if is_by_row:
            for lane in range(VECTOR_LENGTH - 1, -1, -1):
                bits = 2 * bits + signed(sides[row_of(signed(items[unsigned(start + lane)]))])
        else:
            bits = signed(sides[unsigned(start >> 3)])
        store_chosen((items, start), (spare, start - n_left), ~bits)
        n_left += store_chosen((items, start), (items, n_left), bits)
    for place in range(n_whole, len(items)):
        # Each item is written to both sides and one side advances: there is no branch to guess.
        item = items[unsigned(place)]
        items[unsigned(n_left)] = spare[unsigned(place - n_left)] = item
        if is_by_row:
            n_left += signed(sides[row_of(signed(item))])
        else:
            n_left += signed(sides[unsigned(place >> 3)]) >> (place & 7) & 1
    copy_into(spare, span(items, n_left, len(items)))
    return n_left


@helper
def collect(
    entries: np.ndarray, n_entries: int, low: int, end: int, out: np.ndarray, n_out: int
) -> int:
    """Append to `out` the entries with codes from `low` up to `end`, and return its new length.

    No entry is collected twice. Both arrays have a vector's length to spare.
    """
    for start in range(0, n_entries if low < end and n_out < n_entries else 0, VECTOR_LENGTH):
        bits = mask_below(entries, start, make_entry(end, 0))
        bits &= ~mask_below(entries, start, make_entry(low, 0))
        bits &= (1 << min(n_entries - start, VECTOR_LENGTH)) - 1
        n_out += store_chosen((entries, start), (out, n_out), bits)
    return n_out
