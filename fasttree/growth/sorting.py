"""Sorting a node's entries by code, without allocating."""

import numpy as np

from fasttree._instructions import VECTOR_LENGTH, count_bits, mask_below
from fasttree._jit import helper, inlined
from fasttree.data.entries import CODE_SHIFT, code_of, unsigned
from fasttree.data.ranking import bit_length

MAX_DIGIT_BITS = 11
FEW_ENTRIES = 48
_LAST = (1 << 63) - 1


@helper
def sort_entries(entries: np.ndarray, spare: np.ndarray, digit_counts: np.ndarray) -> None:
    """Sort in place, given entries whose indices ascend. `spare` has a vector's length to spare."""
    n_entries = len(entries)
    if n_entries <= FEW_ENTRIES:
        _sort_few(entries, spare)
        return
    lowest = highest = code_of(entries[0])
    for entry in entries:
        lowest, highest = min(lowest, code_of(entry)), max(highest, code_of(entry))
    n_bits = bit_length(highest - lowest)
    n_passes = -(-n_bits // min(MAX_DIGIT_BITS, bit_length(n_entries) + 1))
    source, target = entries, spare[:n_entries]
    for done in range(n_passes):
        digit_bits = -(-n_bits // n_passes)
        shift = CODE_SHIFT + done * digit_bits
        _distribute(source, target, lowest << CODE_SHIFT, shift, digit_counts[: 1 << digit_bits])
        source, target = target, source
    if n_passes & 1:
        copy_into(spare, entries)


@inlined
def _sort_few(entries: np.ndarray, spare: np.ndarray) -> None:
    """Put each entry after all those below it, counted eight at a time: no branch to mispredict."""
    n_entries = len(entries)
    for place in range(-(-n_entries // VECTOR_LENGTH) * VECTOR_LENGTH):
        spare[place] = entries[place] if place < n_entries else _LAST
    for index in range(n_entries):
        entry, place = spare[index], 0
        for start in range(0, n_entries, VECTOR_LENGTH):
            place += count_bits(mask_below(spare, start, entry))
        entries[unsigned(place)] = entry


@helper
def _distribute(
    source: np.ndarray, target: np.ndarray, offset: int, shift: int, places: np.ndarray
) -> None:
    """One stable pass of a radix sort, on the digit at `shift`."""
    mask = len(places) - 1
    for digit in range(len(places)):
        places[digit] = 0
    for entry in source:
        places[unsigned((entry - offset) >> shift & mask)] += 1
    total = 0
    for digit in range(len(places)):
        places[digit], total = total, total + places[digit]
    for entry in source:
        digit = unsigned((entry - offset) >> shift & mask)
        target[places[digit]] = entry
        places[digit] += 1


@helper
def copy_into(source: np.ndarray, target: np.ndarray) -> None:
    """Fill `target` from the start of `source`."""
    for index in range(len(target)):
        target[index] = source[index]
