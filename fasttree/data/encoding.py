"""Encode a dense table once, so that growth never sees X's dtype or memory order.

Each feature is stored in one of four ways:

    BINNED   a column of a one- or two-byte matrix: few distinct values, levels, or "hist" bins
    SORTED   a list of entries in order, which growth keeps sorted within every node
    RANKED   a column of ranks or levels, sorted or counted node by node
    RAW      the values themselves, between which the random splitter draws
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fasttree._jit import kernel, readonly
from fasttree._threads import even_spans, map_in_threads, threads_worth_starting
from fasttree.data.bin_edges import BinEdges, draw_sample, sample_size
from fasttree.data.binning import assign_bins, plan_columns
from fasttree.data.entries import code_of, index_of, midpoint, signed, unsigned
from fasttree.data.loading import (
    CELLS_PER_TASK,
    ROWS_PER_BLOCK,
    float_type,
    load_columns,
    read_cells,
    row_spans,
)
from fasttree.data.ranking import rank_columns
from fasttree.tree.table import Table

BINNED, SORTED, RANKED, RAW = range(4)
RAW_MISSING_CODE = 2  # a drawn threshold makes the codes 0 and 1
NO_RAW = readonly(np.empty((0, 0), np.float32))

FEATURE = np.dtype(
    (
        np.record,
        [
            ("storage", "i1"),
            ("is_categorical", "?"),
            ("has_gaps", "?"),
            ("position", "i4"),  # its column within that storage
            ("missing_code", "i8"),  # one past its last code
            # Ranks less their last bits also fit a column of the binned matrix, which is read faster.
            ("rough_shift", "i4"),
            ("rough_position", "i4"),
        ],
    ),
    align=True,
)

PROBE_ROWS = 2048  # enough to tell few values from many
MIN_BINNED_ROWS = 256
MIN_ROWS_PER_VALUE = 4  # with fewer, an exact column is scanned faster than it is counted


@dataclass
class DenseEncoding:
    """A table's codes, and the way back from codes to thresholds."""

    table: Table
    features: np.ndarray
    binned: np.ndarray  # (rows, columns), with whole 8-byte words a row
    bins: BinEdges
    sorted_lists: np.ndarray
    ranks: np.ndarray  # (rows, columns)
    raw: np.ndarray
    sweeps_all: bool
    raw_by_column: np.ndarray = None

    def thresholds(self, feature: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Return the thresholds between the entries `lower` and `upper`, in the user's units."""
        low, high = np.empty((2, len(feature)))
        is_binned = self.features["storage"][feature] == BINNED
        at = np.flatnonzero(is_binned)
        column = self.features["position"][feature[at]]
        low[at] = self.bins.edges[column, code_of(lower[at])]
        high[at] = self.bins.edges[column, code_of(upper[at]) - ~self.bins.is_exact[column]]
        at = np.flatnonzero(~is_binned)
        low[at] = read_cells(self.table, index_of(lower[at]), feature[at])
        high[at] = read_cells(self.table, index_of(upper[at]), feature[at])
        return midpoints(low, high)


def encode_dense(
    table: Table,
    category_sizes: dict[int, int],
    weights: np.ndarray | None,
    *,
    splitter: str,
    max_bins: int,
    sweeps_all: bool,
    n_threads: int,
) -> DenseEncoding:
    """Encode `table`. If a node `sweeps_all` features, or most, the layout favours that."""
    n_rows, n_features = table.shape
    n_threads = threads_worth_starting(n_threads, n_rows * n_features)
    features = np.zeros(n_features, FEATURE)
    features["is_categorical"][list(category_sizes)] = True
    features["missing_code"][list(category_sizes)] = list(category_sizes.values())
    makes_ranks = splitter == "best" and not sweeps_all
    binned, bins = _bin_columns(
        table, features, weights, splitter, max_bins, makes_ranks, n_threads
    )

    is_left_over = features["position"] < 0
    features["storage"][is_left_over] = (
        RAW if splitter == "random" else SORTED if sweeps_all else RANKED
    )
    features["storage"][is_left_over & features["is_categorical"]] = RANKED

    raw = _raw_rows(table, features, n_threads) if splitter == "random" else NO_RAW
    by_column = np.empty((2, 2), raw.dtype, order="F")[:0] if 0 else np.empty((0, 2), raw.dtype)
    if raw.size > 1 << 20 and not sweeps_all:
        by_column = np.empty(raw.shape, raw.dtype, order="F")
        load_columns(raw, np.arange(raw.shape[1], dtype=np.uint32), by_column.T, n_threads)
    by_column = readonly(by_column if by_column.size else np.empty((2, 2), raw.dtype, order="F"))
    lists = _load(table, members := _enrol(features, SORTED), n_threads)
    if len(members):
        _rank(lists, features, members, n_threads)
    ranks = _rank_by_row(table, features, binned, n_threads)
    return DenseEncoding(
        table, features, binned, bins, lists.view("i8"), ranks, raw, sweeps_all, by_column
    )


def allocate_codes(n_rows: int, n_columns: int, dtype: type) -> np.ndarray:
    per_word = 8 // np.dtype(dtype).itemsize
    return np.zeros((n_rows, -(-n_columns // per_word) * per_word), dtype)


def level_bins(n_levels: np.ndarray, max_bins: int) -> BinEdges:
    """Return the bins in which each level's code is its own position."""
    edges = np.tile(np.arange(max_bins, dtype=np.float64), (len(n_levels), 1))
    return BinEdges(edges, np.maximum(n_levels, 1), np.ones(len(n_levels), bool))


def _bin_columns(
    table: Table,
    features: np.ndarray,
    weights: np.ndarray | None,
    splitter: str,
    max_bins: int,
    leaves_room: bool,
    n_threads: int,
) -> tuple[np.ndarray, BinEdges]:
    """Bin every feature that can be, and give the others the position -1.

    If it `leaves_room`, the matrix has a column for each feature all the same.
    """
    n_rows, is_hist = table.shape[0], splitter == "hist"
    dtype = np.uint16 if is_hist and min(max_bins, n_rows) > 255 else np.uint8
    max_code = int(np.iinfo(dtype).max)
    room = min(max_bins, n_rows) if is_hist else min(max_code + 1, n_rows // MIN_ROWS_PER_VALUE + 1)

    def plan(members: np.ndarray, rows: np.ndarray | None, *, guess: bool, cut: bool) -> BinEdges:
        n_cells = len(members) * (n_rows if rows is None else len(rows))
        return plan_columns(
            table,
            members,
            rows,
            max_bins=room,
            max_code=max_code,
            guess=guess,
            cut=cut,
            n_threads=threads_worth_starting(n_threads, n_cells),
        )

    n_levels = features["missing_code"]
    is_category = features["is_categorical"]
    categories = np.flatnonzero(is_category & (n_levels <= 255))
    bins = BinEdges.allocate(len(features), max(room, n_levels[categories].max(initial=0)))
    if len(categories):
        bins.update(categories, level_bins(n_levels[categories], bins.edges.shape[1]))
    numbers = np.flatnonzero(~is_category).astype(np.uint32)
    if len(numbers) and (is_hist or (splitter == "best" and n_rows >= MIN_BINNED_ROWS)):
        rows = draw_sample(n_rows, None, PROBE_ROWS)
        bins.update(numbers, plan(numbers, rows, guess=rows is not None, cut=False))
        crowded = numbers[bins.n_bins[numbers] == 0]
        if is_hist and len(crowded):
            rows = draw_sample(n_rows, weights, sample_size(n_rows))
            bins.update(crowded, plan(crowded, rows, guess=False, cut=True))

    members = np.flatnonzero(bins.n_bins).astype(np.uint32)
    bins = bins.select(members)
    codes = allocate_codes(n_rows, len(features) if leaves_room else len(members), dtype)
    features["position"] = -1
    if len(members) == 0:
        return codes, bins
    positions = np.arange(len(members))
    found = assign_bins(table, members, bins, codes, positions, n_threads)
    features["has_gaps"][members], again = found["has_gaps"], np.flatnonzero(found["has_strays"])
    if len(again):  # a sample missed rare values, so these columns are planned from every row
        rows = None if weights is None else np.flatnonzero(weights)
        whole = plan(members[again], rows, guess=False, cut=is_hist)
        bins.update(again, whole)
        again = again[whole.n_bins > 0]
    if len(again):
        assign_bins(table, members[again], bins.select(again), codes, again, n_threads)
    positions = np.flatnonzero(bins.n_bins)
    features["position"][members[positions]] = positions
    features["missing_code"][members[positions]] = bins.n_bins[positions]
    return codes, bins


def _enrol(features: np.ndarray, storage: int) -> np.ndarray:
    """Number the features of one storage, and return them."""
    members = np.flatnonzero(features["storage"] == storage).astype(np.uint32)
    features["position"][members] = np.arange(len(members))
    return members


def _load(table: Table, members: np.ndarray, n_threads: int) -> np.ndarray:
    columns = np.empty((len(members), table.shape[0]))
    if len(members):
        load_columns(table, members, columns, n_threads)
    return columns


def _raw_rows(table: Table, features: np.ndarray, n_threads: int) -> np.ndarray:
    """Return the values row by row, so that a small node's stay in cache; X itself if it can be."""
    members = _enrol(features, RAW)
    if isinstance(table, np.ndarray) and table.dtype.kind == "f" and table.flags.c_contiguous:
        raw, features["position"][members] = table, members
    else:
        raw = np.empty((table.shape[0], len(members)), float_type(table))
        load_columns(table, members, raw.T, n_threads)
    features["missing_code"][members] = RAW_MISSING_CODE
    if raw.size and np.isnan(raw.min()):
        features["has_gaps"][members] = np.isnan(raw.min(axis=0))[features["position"][members]]
    return readonly(raw)


def _rank(columns: np.ndarray, features: np.ndarray, members: np.ndarray, n_threads: int) -> None:
    features["missing_code"][members] = missing_codes = rank_columns(columns, n_threads)
    features["has_gaps"][members] = code_of(columns.view(np.int64)[:, -1]) == missing_codes


def _rank_by_row(
    table: Table, features: np.ndarray, binned: np.ndarray, n_threads: int
) -> np.ndarray:
    """Return the ranks, and put their rough codes in the free columns of `binned`."""
    members = _enrol(features, RANKED)
    ranks = np.empty((table.shape[0], len(members)), np.uint32)
    is_category = features["is_categorical"][members]
    for position in np.flatnonzero(is_category):
        (levels,) = _load(table, members[position : position + 1], 1)
        features["has_gaps"][members[position]] = np.isnan(levels.min())
        ranks[:, position] = np.fmin(
            levels, features["missing_code"][members[position]]
        )  # NaN last
    numbers = np.flatnonzero(~is_category)
    group_size = max(n_threads, CELLS_PER_TASK // table.shape[0])
    if len(numbers):
        taken = features["position"][features["storage"] == BINNED]
        free = np.setdiff1d(np.arange(len(features)), taken)
        features["rough_position"][members[numbers]] = free[: len(numbers)]
    for start in range(0, len(numbers), group_size):
        positions = numbers[start : start + group_size]
        lists = _load(table, members[positions], n_threads)
        _rank(lists, features, members[positions], n_threads)
        group = members[positions]
        features["rough_shift"][group] = np.frexp((features["missing_code"][group] - 1) // 255)[1]
        columns = ranks_by_row(lists.view(np.int64), n_threads)
        map_in_threads(
            partial(_store_ranks, columns, features[group], ranks, binned),
            row_spans(len(ranks), len(group), n_threads),
            n_threads,
        )
    return ranks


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


def midpoints(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    out = np.empty(len(low))
    _fill_midpoints(low, high, out)
    return out


@kernel
def _fill_midpoints(low: np.ndarray, high: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = midpoint(low[index], high[index])
