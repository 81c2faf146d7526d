"""Columns become lists of entries, sorted, whose codes are the ranks of the distinct values.

NumPy's vectorised `sort` is several times faster than any `argsort`, so each value is packed with
its row into one integer. A float32 or an integer fits whole. A float64 is cut to its leading bits,
and the few neighbours that share them are put right afterwards.
"""

import numpy as np

from fasttree._jit import helper, kernel
from fasttree._threads import even_spans, map_in_threads
from fasttree.data.entries import code_of, make_entry
from fasttree.data.loading import load_columns
from fasttree.tree.table import Table

CELLS_PER_GROUP = 1 << 16  # short columns are sorted several to a call
_MAGNITUDE = (1 << 63) - 1
_INFINITY = 0x7FF << 52
_MISSING = _INFINITY + 1  # the key of every NaN, above that of any number
_PACKED_BITS = 62


def sorted_lists(
    table: Table, features: np.ndarray, members: np.ndarray, n_threads: int
) -> np.ndarray:
    """Return the entries of each of `members`, in order, and describe them in `features`."""
    columns = np.empty((len(members), table.shape[0]))
    if len(members):
        load_columns(table, members, columns, n_threads)
        features["missing_code"][members] = missing_codes = rank_columns(columns, n_threads)
        features["has_gaps"][members] = code_of(columns.view(np.int64)[:, -1]) == missing_codes
    return columns.view(np.int64)


def rank_columns(columns: np.ndarray, n_threads: int = 1) -> np.ndarray:
    """Overwrite each float64 row of `columns` with its int64 entries.

    Return each column's missing code, which is its number of distinct values.
    """
    n_columns, n_rows = columns.shape
    entries = columns.view(np.int64)
    missing_codes = np.empty(n_columns, np.int64)
    row_bits = n_rows.bit_length()

    def rank_group(span: tuple[int, int]) -> None:
        group, codes = entries[slice(*span)], missing_codes[slice(*span)]
        keys, is_cut = np.empty_like(group), np.empty(len(group), bool)
        _pack(group, row_bits, keys, is_cut)
        group.sort(axis=1)
        while (crowded := _assign_ranks(group, row_bits, keys, is_cut, codes)) >= 0:
            group[crowded] = np.argsort(keys[crowded], kind="stable")
            rest = slice(crowded, None)
            group, keys, is_cut, codes = group[rest], keys[rest], is_cut[rest], codes[rest]

    map_in_threads(rank_group, even_spans(n_columns, columns.size // CELLS_PER_GROUP), n_threads)
    return missing_codes


@helper
def bit_length(number: int) -> int:
    length = 0
    while number >> length:
        length += 1
    return length


@kernel
def _pack(group: np.ndarray, row_bits: int, keys: np.ndarray, is_cut: np.ndarray) -> None:
    """Turn float bits into integer `keys` of the same order, then into leading bits and row."""
    for column in range(len(group)):
        lowest, highest, bits_used = _INFINITY, -_INFINITY, 0
        for row in range(group.shape[1]):
            magnitude = group[column, row] & _MAGNITUDE
            key = -magnitude if group[column, row] < 0 else magnitude  # -0.0 becomes 0.0
            is_missing = magnitude > _INFINITY
            keys[column, row] = _MISSING if is_missing else key
            lowest = min(lowest, _INFINITY if is_missing else key)
            highest = max(highest, -_INFINITY if is_missing else key)
            bits_used |= 0 if is_missing else key
        half_range = max(0, (highest >> 1) - (lowest >> 1))
        shift = max(0, bit_length(half_range) + 2 + row_bits - _PACKED_BITS)
        is_cut[column] = bits_used & ((1 << shift) - 1) != 0
        for row in range(group.shape[1]):
            key = keys[column, row]
            lead = 1 << (_PACKED_BITS - row_bits)
            if key != _MISSING:
                lead = (key >> shift) - (lowest >> shift)
            group[column, row] = lead << row_bits | row


@helper
def _finish_sort(packed: np.ndarray, row_bits: int, keys: np.ndarray) -> bool:
    """Order the neighbours that share leading bits. Give up if that is more than linear work."""
    row_mask, moves_left = (1 << row_bits) - 1, 4 * len(packed)
    for unsorted in range(1, len(packed)):
        item, place = packed[unsorted], unsorted
        while (
            place > 0
            and packed[place - 1] >> row_bits == item >> row_bits
            and keys[packed[place - 1] & row_mask] > keys[item & row_mask]
        ):
            packed[place] = packed[place - 1]
            place -= 1
        packed[place] = item
        moves_left -= unsorted - place
        if moves_left < 0:
            return False
    return True


@kernel
def _assign_ranks(
    group: np.ndarray,
    row_bits: int,
    keys: np.ndarray,
    is_cut: np.ndarray,
    missing_codes: np.ndarray,
) -> int:
    """Turn sorted, packed columns into entries. Stop at, and return, one too crowded to finish."""
    row_mask = (1 << row_bits) - 1
    for column in range(len(group)):
        packed, column_keys, cut = group[column], keys[column], is_cut[column]
        if cut and not _finish_sort(packed, row_bits, column_keys):
            return column
        rank, previous = 0, packed[0]
        for place in range(len(packed)):
            item = packed[place]
            differs = item >> row_bits != previous >> row_bits
            if cut and not differs:
                differs = column_keys[item & row_mask] != column_keys[previous & row_mask]
            rank += differs
            packed[place] = make_entry(rank, item & row_mask)
            previous = item
        missing_codes[column] = rank + (column_keys[previous & row_mask] != _MISSING)
    return -1
