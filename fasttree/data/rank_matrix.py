"""Ranks by row, which serve in place of sorted lists where a node reads few features."""

from functools import partial

import numpy as np

from fasttree._jit import kernel
from fasttree._threads import even_spans, map_in_threads
from fasttree.data.entries import code_of, index_of, signed, unsigned
from fasttree.data.loading import CELLS_PER_TASK, ROWS_PER_BLOCK, load_columns, row_spans
from fasttree.data.ranking import sorted_lists
from fasttree.data.storage import BINNED, RANKED, enrol
from fasttree.tree.table import Table

MAX_ROUGH_CODES = 255  # and one for missing


def rank_matrix(
    table: Table, features: np.ndarray, binned: np.ndarray, n_threads: int
) -> np.ndarray:
    """Return the RANKED features' codes, and put rough ones in the free columns of `binned`."""
    members, n_rows = enrol(features, RANKED), table.shape[0]
    ranks = np.empty((n_rows, len(members)), np.uint32)
    is_category = features["is_categorical"][members]
    for position in np.flatnonzero(is_category):
        load_columns(table, members[position : position + 1], levels := np.empty((1, n_rows)))
        features["has_gaps"][members[position]] = np.isnan(levels.min())
        ranks[:, position] = np.fmin(
            levels, features["missing_code"][members[position]]
        )  # NaN last
    numbers = members[~is_category]
    if len(numbers):
        taken = features["position"][features["storage"] == BINNED]
        free = np.setdiff1d(np.arange(len(features)), taken)
        features["rough_position"][numbers] = free[: len(numbers)]
    group_size = max(n_threads, CELLS_PER_TASK // n_rows)
    for start in range(0, len(numbers), group_size):
        group = numbers[start : start + group_size]
        columns = ranks_by_row(sorted_lists(table, features, group, n_threads), n_threads)
        _, n_bits = np.frexp((features["missing_code"][group] - 1).clip(0) // MAX_ROUGH_CODES)
        features["rough_shift"][group] = n_bits
        store = partial(_store_ranks, columns, features[group], ranks, binned)
        map_in_threads(store, row_spans(n_rows, len(group), n_threads), n_threads)
    return ranks


def ranks_by_row(lists: np.ndarray, n_threads: int = 1) -> np.ndarray:
    ranks = np.empty(lists.shape, np.uint32)
    parts = [slice(*span) for span in even_spans(len(lists), n_threads)]
    map_in_threads(lambda part: _scatter_ranks(lists[part], ranks[part]), parts, n_threads)
    return ranks


@kernel
def _scatter_ranks(lists: np.ndarray, ranks: np.ndarray) -> None:
    for index in range(len(lists)):
        by_row = ranks[index]
        for entry in lists[index]:
            by_row[index_of(entry)] = code_of(entry)


@kernel
def _store_ranks(
    columns: np.ndarray,
    features: np.ndarray,
    ranks: np.ndarray,
    binned: np.ndarray,
    rows: tuple[int, int],
) -> None:
    first, stop = rows
    for start in range(first, stop, ROWS_PER_BLOCK):
        for index in range(len(features)):
            feature = features[index]
            shift, missing_code = signed(feature.rough_shift), feature.missing_code
            position, rough_position = unsigned(feature.position), unsigned(feature.rough_position)
            for row in range(start, min(start + ROWS_PER_BLOCK, stop)):
                rank = ranks[unsigned(row), position] = columns[index, unsigned(row)]
                rough = (min(signed(rank), missing_code - 1) >> shift) + (rank == missing_code)
                binned[unsigned(row), rough_position] = rough
