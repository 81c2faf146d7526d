"""Rows to leaves, for one tree or a whole forest.

A single descent is a chain of dependent loads and unpredictable branches. So many descents
("lanes") advance in lockstep, each step is branch-free, and the CPU overlaps their loads.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import issparse

from fasttree._jit import helper, kernel
from fasttree._threads import even_spans, map_in_threads, threads_worth_starting
from fasttree.tree.table import Table, dense_tiles

if TYPE_CHECKING:
    from fasttree.tree.tree import Tree

LANES = 256
ROWS_PER_SPAN = 1 << 16  # Ctrl-C is noticed between spans

# Four nodes to a cache line. The left child is the next node, as numbering is preorder. A leaf has
# a NaN threshold, which nothing is at or below, and is its own right child.
STEP = np.dtype((np.record, [("threshold", "f8"), ("right", "u4"), ("question", "u4")]))
# `question` holds the position among the used features, above these two flags.
MISSING_LEFT, CATEGORICAL, FLAG_BITS = 1, 2, 2


class Routes(NamedTuple):
    """The nodes of several trees, end to end."""

    steps: np.ndarray
    roots: np.ndarray
    category_offsets: np.ndarray  # empty if no split is categorical
    category_levels: np.ndarray


class Router:
    """A packed copy of some trees' questions, made once and read by every prediction."""

    def __init__(self, trees: Sequence["Tree"]) -> None:
        sizes = np.array([tree.node_count for tree in trees])
        roots = (np.cumsum(sizes) - sizes).astype(np.uint32)
        is_used = np.zeros(trees[0].n_features, bool)
        for tree in trees:
            is_used[tree.feature[tree.feature >= 0]] = True
        is_used[0] |= not is_used.any()  # leaves read, and ignore, the first used feature
        self.features = np.flatnonzero(is_used).astype(np.uint32)
        position = np.maximum(np.cumsum(is_used, dtype=np.int64) - 1, 0)

        steps = np.empty(sizes.sum(), STEP)
        for tree, root in zip(trees, roots.tolist(), strict=True):
            questions = tree.feature, tree.threshold, tree.right, tree.missing_go_to_left
            _pack(*questions, position, root, steps)
        levels = np.concatenate([tree.category_levels for tree in trees])
        offsets = np.zeros(0, np.int64)
        if np.any((steps["question"] & CATEGORICAL) != 0):
            counts = np.concatenate([[0], *(tree.category_counts() for tree in trees)])
            offsets = np.cumsum(counts)
        self.routes = Routes(steps, roots, offsets, levels)

    def apply(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """Return the leaf of each tree (axis 0) for each row (axis 1)."""
        leaves = np.empty((len(self.routes.roots), table.shape[0]), np.intp)

        def fill(first: int, tile: np.ndarray, columns: np.ndarray) -> None:
            _find_leaves(self.routes, tile, columns, np.empty((3, LANES), np.uint32), first, leaves)

        self._for_each_tile(table, fill, n_jobs)
        return leaves

    def average(self, table: Table, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Return each row's mean over the trees of `values`, which has a row for each node."""
        total = np.zeros((table.shape[0], values.shape[1]))
        for root, leaves in zip(self.routes.roots, self.apply(table, n_jobs), strict=True):
            total += values[root + leaves]
        return total / len(self.routes.roots)

    def _for_each_tile(
        self, table: Table, visit: Callable[[int, np.ndarray, np.ndarray], None], n_jobs: int | None
    ) -> None:
        if issparse(table):
            table = table.tocsr()  # type: ignore[union-attr]

        def visit_span(span: tuple[int, int]) -> None:
            for tile in dense_tiles(table, self.features, *span):
                visit(*tile)

        n_rows = table.shape[0]
        n_threads = threads_worth_starting(
            effective_n_jobs(n_jobs), n_rows * len(self.routes.roots) * 8
        )
        spans = even_spans(n_rows, max(n_threads, n_rows // ROWS_PER_SPAN))
        map_in_threads(visit_span, spans, n_threads)


@kernel
def _pack(
    feature: np.ndarray,
    threshold: np.ndarray,
    right: np.ndarray,
    missing_go_to_left: np.ndarray,
    position: np.ndarray,
    root: int,
    steps: np.ndarray,
) -> None:
    for node in range(len(feature)):
        step = steps[root + node]
        if feature[node] < 0:
            step.threshold, step.right, step.question = np.nan, root + node, 0
        else:
            flags = MISSING_LEFT * missing_go_to_left[node] + CATEGORICAL * np.isnan(
                threshold[node]
            )
            step.threshold, step.right = threshold[node], root + right[node]
            step.question = position[feature[node]] << FLAG_BITS | flags


@helper
def is_listed(levels: np.ndarray, start: int, stop: int, level: float) -> bool:
    """Tell whether `level` is among the ascending `levels[start:stop]`. NaN never is."""
    if start == stop:
        return False
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (levels[start + half] <= level)
        size -= half
    return levels[start] == level


@helper
def goes_left(routes: Routes, node: Any, value: float) -> bool:
    """Answer a node's question for one value of its feature."""
    step = routes.steps[node]
    missing_left = (step.question & MISSING_LEFT) != 0
    if step.question & CATEGORICAL:
        start, stop = routes.category_offsets[node], routes.category_offsets[node + 1]
        return is_listed(routes.category_levels, start, stop, value) != missing_left
    return (value <= step.threshold) | (np.isnan(value) & missing_left)


@kernel
def _find_leaves(
    routes: Routes,
    tile: np.ndarray,
    columns: np.ndarray,
    lanes: np.ndarray,
    first_row: int,
    leaves: np.ndarray,
) -> None:
    for tree in range(len(routes.roots)):
        for row in range(len(tile)):
            node = np.int64(routes.roots[tree])
            while routes.steps[node].right != node:
                step = routes.steps[node]
                value = tile[row, columns[step.question >> FLAG_BITS]]
                node = node + 1 if goes_left(routes, node, value) else np.int64(step.right)
            leaves[tree, first_row + row] = node - routes.roots[tree]
