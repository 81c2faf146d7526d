"""Encode a dense table once, so that growth never sees X's dtype or memory order."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fasttree._jit import kernel, readonly
from fasttree._threads import threads_worth_starting
from fasttree._vectors import aligned_zeros
from fasttree.data.bin_edges import BinEdges, draw_sample, sample_size
from fasttree.data.binning import assign_bins, plan_columns
from fasttree.data.entries import code_of, index_of, midpoint
from fasttree.data.loading import (
    float_type,
    load_columns,
    read_cells,
)
from fasttree.data.rank_matrix import rank_matrix
from fasttree.data.ranking import sorted_lists
from fasttree.data.storage import (
    BINNED,
    FEATURE,
    RANKED,
    RAW,
    RAW_MISSING_CODE,
    SORTED,
    enrol,
    make_directory,
)
from fasttree.tree.table import Table

NO_RAW = readonly(np.empty((0, 0), np.float32))
MIN_COPIED_CELLS = 1 << 20  # fewer raw values stay in cache in any order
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
    sweeps_all: bool = True
    sorted_lists: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.int64))
    ranks: np.ndarray = field(
        default_factory=lambda: np.empty((0, 0), np.uint32)
    )  # (rows, columns)
    raw: np.ndarray = field(default_factory=lambda: NO_RAW)
    raw_columns: np.ndarray = field(default_factory=lambda: NO_RAW)  # `raw` transposed, or empty

    @cached_property
    def directories(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the screen finds exact codes, and rough ones."""
        exact = make_directory(self.features, False)
        has_rough = self.features["rough_shift"].any()
        return exact, make_directory(self.features, True) if has_rough else exact

    def thresholds(self, feature: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Return the thresholds between the entries `lower` and `upper`, in the user's units."""
        ends, is_binned = (
            np.empty((2, len(feature))),
            (self.features["storage"] == BINNED).take(feature),
        )
        if len(at := np.flatnonzero(is_binned)):
            column, edges = self.features["position"].take(feature.take(at)), self.bins.edges
            first, is_inexact = column * np.intp(edges.shape[1]), ~self.bins.is_exact.take(column)
            ends[0, at] = edges.take(first + code_of(lower.take(at)))
            ends[1, at] = edges.take(first + code_of(upper.take(at)) - is_inexact)
        if len(at := np.flatnonzero(~is_binned)):
            for values, entries in zip(ends, (lower, upper), strict=True):
                values[at] = read_cells(self.table, index_of(entries.take(at)), feature.take(at))
        return midpoints(*ends)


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

    lists = sorted_lists(table, features, enrol(features, SORTED), n_threads)
    ranks = rank_matrix(table, features, binned, n_threads)
    raw = _raw_rows(table, features, n_threads) if splitter == "random" else NO_RAW
    n_copied = raw.shape[1] if raw.size > MIN_COPIED_CELLS and not sweeps_all else 0
    raw_columns = np.empty((n_copied, len(raw)), raw.dtype)
    if n_copied:
        load_columns(raw, np.arange(n_copied, dtype=np.uint32), raw_columns, n_threads)
    return DenseEncoding(
        table, features, binned, bins, sweeps_all, lists, ranks, raw, readonly(raw_columns)
    )


def allocate_codes(n_rows: int, n_columns: int, dtype: type) -> np.ndarray:
    per_word = 8 // np.dtype(dtype).itemsize
    width = -(-n_columns // per_word) * per_word
    return aligned_zeros(n_rows * width, dtype).reshape(n_rows, width)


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
            rows = draw_sample(n_rows, weights, sample_size(n_rows, max_bins))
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


def _raw_rows(table: Table, features: np.ndarray, n_threads: int) -> np.ndarray:
    """Return the values row by row, so that a small node's stay in cache; X itself if it can be."""
    members = enrol(features, RAW)
    if isinstance(table, np.ndarray) and table.dtype.kind == "f" and table.flags.c_contiguous:
        raw, features["position"][members] = table, members
    else:
        raw = np.empty((table.shape[0], len(members)), float_type(table))
        load_columns(table, members, raw.T, n_threads)
    features["missing_code"][members] = RAW_MISSING_CODE
    if raw.size and np.isnan(raw.min()):
        features["has_gaps"][members] = np.isnan(raw.min(axis=0))[features["position"][members]]
    return readonly(raw)


def midpoints(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    out = np.empty(len(low))
    _fill_midpoints(low, high, out)
    return out


@kernel
def _fill_midpoints(low: np.ndarray, high: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = midpoint(low[index], high[index])
