"""Planning and allocating what one tree's kernels work with.

Untouched pages of `np.empty` cost no memory.
"""

import numpy as np

from fasttree._instructions import VECTOR_LENGTH
from fasttree._jit import kernel
from fasttree.data.dense_encoding import DenseEncoding
from fasttree.data.encoding import Encoding
from fasttree.data.entries import index_of, signed, unsigned
from fasttree.data.sparse_encoding import SparseEncoding
from fasttree.data.storage import BINNED, RAW_MISSING_CODE
from fasttree.growth import state
from fasttree.growth.criteria import AbsoluteError
from fasttree.growth.dense import WINDOW_ROWS_PER_CODE, DenseSource
from fasttree.growth.limits import Limits
from fasttree.growth.objective import Objective, safe_unit
from fasttree.growth.screen.findings import MAX_BINS, MAX_CHANNELS, MAX_PAIRED_ROWS, PLANE, Screen
from fasttree.growth.screen.plan import MIN_FEATURES
from fasttree.growth.sorting import MAX_DIGIT_BITS
from fasttree.growth.sparse import SparseSource
from fasttree.growth.state import Builder, Log, Rules, Scratch, Worker

HISTOGRAM_BYTES = 64 << 20  # for each thread; nodes beyond it count one feature at a time
SCREENED_ROWS_PER_CODE = 2  # with fewer, screening a node is cheaper than keeping its histogram
TILE_CELLS = 1 << 18
FEW_KEPT_ROWS = 4096  # enough where large nodes have lists or histograms, and are not screened
MIN_SHARED_CELLS = 1 << 18  # of a node whose features are worth dividing among threads
MAX_SCREEN_SUMS = 256 * PLANE  # limits its working space where classes are many
LOG_BYTES = 2 << 20
_HUGE = 1 << 62
_NO_LISTS = np.zeros((0, 0), np.int64)


class Workspace:
    """The arrays that one tree's threads share, and a maker of those they do not."""

    def __init__(
        self,
        encoding: Encoding,
        objective: Objective,
        weights: np.ndarray | None,
        limits: Limits,
        cancelled: np.ndarray,
        *,
        may_consume: bool = False,
    ) -> None:
        """Rows without weight are left out. `may_consume` lets the encoding be reordered."""
        self.encoding, self.objective, self.cancelled = encoding, objective, cancelled
        self.n_table_rows = objective.y_shape[0]
        self.weight_unit, self.weights, self.rows = _weigh_rows(weights, self.n_table_rows)
        features = encoding.features
        self.n_features, self.width = len(features), objective.width(self.weights is not None)
        self.n_searched = min(limits.max_features or _HUGE, self.n_features)
        n_levels = features["missing_code"] * features["is_categorical"]
        self.max_levels, self.n_levels = int(n_levels.max()), int(n_levels.sum())
        self.max_codes, self.n_histograms, min_histogram_rows = 1, 0, _HUGE
        self.bin_starts, self.max_tiled_rows, self.n_kept_rows = np.zeros(1, np.int64), 0, 0
        self.weight, self.lightest = float(len(self.rows)), 1.0
        if self.weights is not None:
            self.weight, self.lightest = self.weights.sum(), self.weights[self.rows].min()
        self.screens = isinstance(encoding, DenseEncoding) and self._can_screen(limits)
        if isinstance(encoding, DenseEncoding):
            self.sorted_lists = self._own_lists(encoding.sorted_lists, may_consume)
            if may_consume:
                encoding.sorted_lists = _NO_LISTS
            # One builder holds one subtree's tile, which a heap would leave half done.
            screens_most = self.screens and objective.n_channels <= MAX_CHANNELS
            if screens_most and encoding.sweeps_all and not limits.max_leaves:
                self.max_tiled_rows = min(MAX_PAIRED_ROWS, TILE_CELLS // self.n_features)
            screens_large = limits.draws_thresholds or not encoding.sweeps_all
            n_screened = len(self.rows) if screens_large else min(len(self.rows), FEW_KEPT_ROWS)
            self.n_kept_rows = n_screened * self.screens
            min_histogram_rows = self._lay_out_histograms(encoding, limits)
        self.rules = self._make_rules(limits, min_histogram_rows, np.cumsum(n_levels) - n_levels)

    def _can_screen(self, limits: Limits) -> bool:
        """Tell whether features compete on gains that sums can bound, with no weight lost."""
        objective = self.objective
        compete = self.n_searched >= MIN_FEATURES and not limits.keeps_all
        has_bounds = objective.name not in ("gain_ratio", "absolute_error")
        n_sums = self.n_searched if limits.draws_thresholds else PLANE
        has_room = objective.n_channels * n_sums <= MAX_SCREEN_SUMS
        return bool(compete and has_bounds and has_room and self.lightest > 2.0**-36 * self.weight)

    def _own_lists(self, lists: np.ndarray, may_consume: bool) -> np.ndarray:
        if len(lists) == 0 or len(self.rows) == self.n_table_rows:
            return lists if may_consume else lists.copy()
        is_kept = np.zeros(self.n_table_rows, np.uint8)
        is_kept[self.rows] = 1
        kept = lists if may_consume else np.empty((len(lists), len(self.rows) + 1), np.int64)
        _keep_entries(lists, is_kept, kept)
        return kept

    def release_lists(self) -> None:
        """Free the largest arrays, to make room for the finished tree."""
        self.sorted_lists = _NO_LISTS

    def _lay_out_histograms(self, encoding: DenseEncoding, limits: Limits) -> int:
        """Return the fewest rows for which a histogram of every column repays its upkeep."""
        n_codes = encoding.bins.n_bins + 1
        self.max_codes = int(n_codes.max(initial=1))
        self.bin_starts = np.concatenate([[0], np.cumsum(n_codes)]) * self.width
        n_values, n_columns = int(self.bin_starts[-1]), len(n_codes)
        if not (n_columns and encoding.sweeps_all):
            return _HUGE
        min_rows = max(16, n_values // (4 * n_columns))
        if self.screens:
            min_rows = max(min_rows, int(SCREENED_ROWS_PER_CODE * n_codes.mean()), MAX_PAIRED_ROWS)
        if self.objective.kind is AbsoluteError:
            return _HUGE
        n_wanted = limits.max_leaves or (len(self.rows) // min_rows).bit_length()
        self.n_histograms = min(n_wanted, len(self.rows), HISTOGRAM_BYTES // (8 * n_values))
        return min_rows

    def _make_rules(
        self, limits: Limits, min_histogram_rows: int, level_starts: np.ndarray
    ) -> Rules:
        min_leaf_weight = float(limits.min_leaf_share * self.weight * (1 - 1e-12))
        min_leaf_rows = min(limits.min_leaf_rows, _HUGE)
        min_decrease = self.objective.to_user_units(limits.min_impurity_decrease, -1)
        n_bins = np.minimum(self.encoding.features["missing_code"], MAX_BINS)
        return Rules(
            max_depth=min(limits.max_depth or _HUGE, _HUGE),
            max_leaves=min(limits.max_leaves or 0, len(self.rows) + 1),
            max_features=self.n_searched,
            min_split_rows=min(max(limits.min_split_rows, 2 * limits.min_leaf_rows), _HUGE),
            min_leaf_rows=min_leaf_rows,
            min_leaf_weight=min_leaf_weight,
            min_gain=float(min_decrease * self.weight) or -np.inf,
            min_histogram_rows=min_histogram_rows,
            max_tiled_rows=self.max_tiled_rows,
            max_unshared_rows=self._max_unshared_rows(),
            screens=self.screens,
            typical_bins=int(n_bins.sum()) // self.n_features,
            too_light=float(
                max(min_leaf_rows * self.lightest, min_leaf_weight) - self.lightest / 2
            ),
            draws_thresholds=limits.draws_thresholds,
            by_ratio=self.objective.name == "gain_ratio",
            keeps_all=limits.keeps_all,
            is_monotonic=limits.directions is not None,
            directions=np.zeros(0, np.int8) if limits.directions is None else limits.directions,
            level_starts=level_starts,
        )

    @property
    def cells_per_row(self) -> int:
        """Estimate the work that a row adds to a node, in entries scanned."""
        n_searched = self.n_searched
        if isinstance(self.encoding, SparseEncoding):
            return (
                4 + len(self.encoding.by_row) * n_searched // self.n_features // self.n_table_rows
            )
        if self.objective.kind is AbsoluteError:
            return 16 * n_searched * self.objective.n_channels
        n_counted = len(self.bin_starts) - 1 if self.n_histograms else 0
        return 4 + max(n_searched - n_counted, 0) + n_counted // 4

    def _max_unshared_rows(self) -> int:
        """Return the size above which threads may search a node's features apart.

        That must give what one search does. It would not under `max_features`; nor if some weights
        vanish in the rounding of others, for a gain can then exceed the bounds by which one
        feature's result cuts another's search short.
        """
        if self.n_searched < self.n_features or self.lightest <= 2.0**-44 * self.weight:
            return _HUGE
        return max(MIN_SHARED_CELLS // self.cells_per_row, 2 * MAX_PAIRED_ROWS)  # never a tile

    def n_spans(self, n_threads: int) -> int:
        """Choose how finely threads share features. Each span of a histogram rereads the rows."""
        is_narrow = self.n_histograms and len(self.bin_starts) < 64 * n_threads
        return n_threads * (1 if is_narrow and len(self.sorted_lists) < 4 else 4)

    def root(self, seed: int) -> np.ndarray:
        """Return the pending node whose only child is the root."""
        n_rows = len(self.rows)
        node = np.zeros(1, state.NODE)
        node[["middle", "end", "depth", "left_turns"]] = n_rows, n_rows, -1, -1
        node[["seed", "floor", "ceiling"]] = seed, -np.inf, np.inf
        return node

    def new_worker(self) -> Worker:
        criterion = self.objective.criterion(self.weights)
        return Worker(self.rules, self._builder(), self._source(), criterion, self._scratch())

    def new_log(self, n_rows: int) -> Log:
        """Return a log for a subtree of `n_rows` rows, or as much of it as `LOG_BYTES` hold."""
        n_values = self.objective.n_values
        most_leaves = min(n_rows, 1 << min(self.rules.max_depth, 32))
        size = min(2 * most_leaves + 2, max(64, LOG_BYTES // (64 + 8 * n_values)))
        return Log(
            np.empty(size, state.LOGGED_NODE),
            np.empty((size, n_values)),
            np.empty(size // 2 + 2, state.LOGGED_SPLIT),
            np.empty(2 * self.n_levels + (8 * size if self.n_levels else 0), np.int32),
        )

    def _builder(self) -> Builder:
        n_positions = 2 + (self.rules.max_leaves or len(self.rows).bit_length())
        n_histograms, n_values = self.n_histograms, self.objective.n_values
        return Builder(
            progress=np.zeros(1, state.PROGRESS)[0],
            pending=np.empty(n_positions, state.NODE),
            heap=np.zeros(n_positions, np.int64),
            rows=self.rows,
            goes_left=np.empty(self.n_table_rows, np.uint8),
            children=np.zeros(2, np.int64),
            summaries=np.zeros((2, 3, n_values)),
            candidates=np.empty((2, self.n_features + 1), state.SPLIT),
            n_candidates=np.zeros(2, np.int64),
            orderings=np.empty((2, self.n_levels), np.int32),
            histograms=np.empty((n_histograms, self.bin_starts[-1])),
            centres=np.empty((n_histograms, self.objective.n_channels)),
            varies=np.empty((n_histograms, len(self.bin_starts) - 1), bool),
            cancelled=self.cancelled,
        )

    def _scratch(self) -> Scratch:
        n_codes = max(self.max_codes, self.max_levels + 1, RAW_MISSING_CODE + 1)
        n_rows, is_binned = len(self.rows), self.encoding.features["storage"] == BINNED
        if self.max_codes > 1 and is_binned.all() and self.objective.kind is not AbsoluteError:
            # Larger nodes are counted, so their rows never become entries.
            n_rows = min(n_rows, n_codes * max(self.width, WINDOW_ROWS_PER_CODE))
        n_entries = max(n_rows, n_codes) + VECTOR_LENGTH
        return Scratch(
            entries=np.empty(n_entries, np.int64),
            spare=np.empty(n_entries, np.int64),
            spare_rows=np.empty(len(self.rows), np.uint32),
            sides=np.empty(len(self.rows) // 8 + 1, np.uint8),
            values=np.empty(len(self.rows) * self.rules.draws_thresholds),
            digit_counts=np.empty(1 << MAX_DIGIT_BITS, np.uint32),
            bins=np.zeros(n_codes * self.width),
            ordered_levels=np.empty(self.max_levels + 2, np.int64),
            level_means=np.empty(self.max_levels + 2),
            level_rows=np.empty(n_entries if self.max_levels else 0, np.int64),
            level_goes_left=np.empty(self.max_levels + 2, np.uint8),
            drawn=np.arange(self.n_features, dtype=np.uint32),
            place_drawn=np.arange(self.n_features, dtype=np.uint32),
            shortlist=np.empty(self.n_features + VECTOR_LENGTH, np.uint32),
            screen=Screen.allocate(
                self.n_searched,
                len(self.rows),
                self.n_kept_rows,
                self.objective.n_channels * self.screens,
                self.rules.draws_thresholds,
            ),
        )

    def _source(self) -> DenseSource | SparseSource:
        if isinstance(self.encoding, SparseEncoding):
            return SparseSource.allocate(self.encoding)
        return DenseSource.allocate(
            self.encoding, self.sorted_lists, self.bin_starts, self.max_tiled_rows
        )


def in_unit(weights: np.ndarray, unit: float) -> np.ndarray:
    """Rescale weights so that none underflows to zero."""
    return weights if unit == 1 else np.maximum(weights / unit, 5e-324 * (weights > 0))


def _weigh_rows(
    weights: np.ndarray | None, n_rows: int
) -> tuple[float, np.ndarray | None, np.ndarray]:
    """Return a unit of weight, the weights in it (None if all are 0 or 1), and the rows to use."""
    if weights is None:
        return 1.0, None, np.arange(n_rows, dtype=np.uint32)
    heaviest, rows = weights.max(), np.flatnonzero(weights > 0).astype(np.uint32)
    if np.count_nonzero(weights == heaviest) == len(rows):
        return float(heaviest), None, rows
    unit = safe_unit(heaviest)
    return unit, in_unit(weights, unit), rows


@kernel
def _keep_entries(lists: np.ndarray, is_kept: np.ndarray, out: np.ndarray) -> None:
    for column in range(len(lists)):
        kept, n_kept = out[column], 0
        for entry in lists[column]:
            kept[unsigned(n_kept)] = entry
            n_kept += signed(is_kept[index_of(entry)])
