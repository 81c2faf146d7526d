"""Running the builder on threads.

A busy thread hands its oldest pending node, which is its largest, to an idle one. While one node
holds most of the unsettled rows, threads share its features instead. Neither changes the tree.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from fasttree._threads import even_spans, threads_worth_starting, wait_for
from fasttree.growth.builder import COMMIT, EXPAND, OPEN, SEARCH, advance, has_room
from fasttree.growth.pending import is_finished, next_position
from fasttree.growth.state import NO_HISTOGRAM, NO_SPLIT, Builder, Log, Worker
from fasttree.growth.workspace import Workspace

# Work is counted in cells: a node's rows times the features searched.
CELLS_PER_TURN = 1 << 19  # between looks for an idle thread
CELLS_PER_LONE_TURN = 1 << 23  # between looks for Ctrl-C
MIN_HANDED_CELLS = 1 << 13


class Subtree(NamedTuple):
    """A pending node on its way to another builder, where it keeps its position."""

    node: np.ndarray
    position: int
    histogram: tuple[np.ndarray, ...] = ()


class Schedule:
    """Grows one tree, and collects the logs of all its builders."""

    def __init__(
        self, workspace: Workspace, n_threads: int, report: Callable[[int], object] | None = None
    ) -> None:
        self.workspace, self.report = workspace, report
        self.row_cells = workspace.cells_per_row
        self.n_cells = len(workspace.rows) * self.row_cells
        self.n_threads = threads_worth_starting(n_threads, 4 * self.n_cells)
        self.logs: list[Log] = []
        self._unsettled_rows = len(workspace.rows)
        self._n_busy = 0
        self._futures: list[Future] = []
        self._lock = threading.Lock()
        self._local = threading.local()

    def run(self, root: np.ndarray) -> list[Log]:
        is_main = threading.current_thread() is threading.main_thread()
        if self.n_threads == 1 and not (is_main and self.n_cells > CELLS_PER_LONE_TURN):
            self._grow(Subtree(root, 0))
            return self.logs
        # The caller only waits, so it sees Ctrl-C at once, and kernels see `cancelled`.
        self._pool = ThreadPoolExecutor(self.n_threads)
        try:
            self._hand_over(Subtree(root, 0))
            for future in self._futures:  # grows while it is walked
                wait_for(future)
        except BaseException:
            self.workspace.cancelled[0] = True
            raise
        finally:
            self._pool.shutdown(wait=False, cancel_futures=True)
            self._local = threading.local()
        return self.logs

    def _worker(self) -> Worker:
        if not hasattr(self._local, "worker"):
            self._local.worker = self.workspace.new_worker()
        return self._local.worker

    def _hand_over(self, subtree: Subtree) -> None:
        with self._lock:
            self._n_busy += 1
            self._futures.append(self._pool.submit(self._grow, subtree))

    def _grow(self, subtree: Subtree) -> None:
        worker = self._worker()
        builder, rules, progress = worker.builder, worker.rules, worker.builder.progress
        _adopt(builder, subtree)
        n_rows = int(subtree.node["end"][0] - subtree.node["start"][0])
        log = self.workspace.new_log(n_rows)
        turn = CELLS_PER_TURN if self.n_threads > 1 else CELLS_PER_LONE_TURN
        while not is_finished(builder, rules):
            if not has_room(builder, log):
                self._file(builder, log)
                log = self.workspace.new_log(n_rows)
            if self.n_threads > 1 and self._n_busy < self.n_threads and not rules.max_leaves:
                self._offer_oldest(builder)
            node, max_rows = builder.pending[next_position(builder, rules)], self._max_lone_rows()
            if node["end"] - node["start"] > max_rows:
                self._expand_together(worker, log)
            else:
                n_features = self.workspace.n_features
                advance(worker, log, EXPAND, 0, n_features, turn // self.row_cells, max_rows)
            settled, progress["settled_rows"] = int(progress["settled_rows"]), 0
            self._unsettled_rows -= settled  # only a hint, so races do no harm
            if self.report:
                self.report(settled)
        self._file(builder, log)
        with self._lock:
            self._n_busy -= 1

    def _file(self, builder: Builder, log: Log) -> None:
        n_nodes, n_splits, n_levels = builder.progress.item()[-3:]
        used = log.nodes[:n_nodes], log.values[:n_nodes], log.splits[:n_splits]
        is_mostly_empty = 2 * n_nodes < len(log.nodes)
        parts = (
            part.copy() if is_mostly_empty else part for part in (*used, log.levels[:n_levels])
        )
        self.logs.append(Log(*parts))
        for count in ("n_nodes", "n_splits", "n_levels"):
            builder.progress[count] = 0

    def _offer_oldest(self, builder: Builder) -> None:
        progress = builder.progress
        while progress["bottom"] < progress["top"] - 1:
            position = int(progress["bottom"])
            node = builder.pending[position : position + 1].copy()
            if node["feature"][0] == NO_SPLIT:
                progress["bottom"] += 1
                continue
            n_cells = (node["end"][0] - node["start"][0]) * self.row_cells
            if n_cells >= MIN_HANDED_CELLS and not node["is_tiled"][0]:
                progress["bottom"] += 1
                owned = () if node["histogram"][0] == NO_HISTOGRAM else _histogram_arrays(builder)
                self._hand_over(Subtree(node, position, tuple(a[position].copy() for a in owned)))
            return

    def _max_lone_rows(self) -> int:
        """Return the size above which a node's features are shared between threads."""
        workspace = self.workspace
        if self.n_threads == 1:
            return len(workspace.rows)
        most = 0 if workspace.rules.max_leaves else 3 * self._unsettled_rows // (2 * self.n_threads)
        return max(workspace.rules.max_unshared_rows, most)

    def _expand_together(self, worker: Worker, log: Log) -> None:
        builder, n_features = worker.builder, self.workspace.n_features
        advance(worker, log, OPEN, 0, 0, 0, 0)
        builder.candidates["merit"] = -np.inf  # each span fills the start of its own places
        spans = iter(even_spans(n_features, self.workspace.n_spans(self.n_threads)))

        def search() -> None:
            helping = self._worker()._replace(builder=builder)
            for first, last in spans:
                advance(helping, log, SEARCH, first, last, 0, 0)

        helpers = [self._pool.submit(search) for _ in range(self.n_threads - 1)]
        search()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        builder.n_candidates[:] = n_features
        advance(worker, log, COMMIT, 0, 0, 0, 0)


def _histogram_arrays(builder: Builder) -> tuple[np.ndarray, ...]:
    return builder.histograms, builder.centres, builder.varies


def _adopt(builder: Builder, subtree: Subtree) -> None:
    builder.pending[subtree.position] = subtree.node[0]
    builder.progress["bottom"], builder.progress["top"] = subtree.position, subtree.position + 1
    for array, row in zip(_histogram_arrays(builder), subtree.histogram, strict=False):
        array[subtree.position] = row
