"""Rows to leaves, for one tree or a whole forest.

A single descent is a chain of dependent loads and unpredictable branches. So many descents
("lanes") advance in lockstep, each step is branch-free, and the CPU overlaps their loads.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from fasttree._instructions import either
from fasttree._jit import helper, kernel, readonly
from fasttree._linking import by_reference
from fasttree._threads import even_spans, map_in_threads, threads_worth_starting
from fasttree.tree.table import Table, dense_tiles

if TYPE_CHECKING:
    from fasttree.tree.tree import Tree

LANES = 2048
STEPS_PER_ROUND = 4  # finished lanes are dropped between rounds
STEPS_PER_SPAN = 1 << 20  # of rows times trees; Ctrl-C is noticed between spans
FEW_LANES = 512  # so few are not worth a look at threads or tiles

# Four nodes to a cache line. A value below `bound` goes left, to the next node, as numbering is
# preorder. A leaf's bound is -inf and it is its own right child. A bound of NaN marks a question
# that one comparison cannot answer, so it shares the slow path with missing values.
STEP = np.dtype((np.record, [("bound", "f8"), ("right", "u4"), ("question", "u4")]))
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
        if sizes.sum() >= 2**32:
            raise ValueError(f"The trees have {sizes.sum():,} nodes; the limit is {2**32 - 1:,}.")
        roots = (np.cumsum(sizes) - sizes).astype(np.uint32)
        is_used = np.zeros(trees[0].n_features, bool)
        for tree in trees:
            is_used[tree.feature[tree.feature >= 0]] = True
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
        self.routes, self.n_trees = Routes(steps, roots, offsets, levels), len(trees)

    def apply(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """Return the leaf of each row (axis 0) in each tree (axis 1)."""
        leaves = np.empty((table.shape[0], self.n_trees), np.intp)
        self._route(table, _NO_VALUES, leaves, _NO_MEANS, n_jobs)
        return leaves

    def average(self, table: Table, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Return each row's mean, over the trees in order, of its leaves' C-ordered `values`."""
        means = np.zeros((table.shape[0], *values.shape[1:]))
        self._route(table, values, _NO_LEAVES, means, n_jobs)
        return means

    def _route(
        self,
        table: Table,
        values: np.ndarray,
        leaves: np.ndarray,
        means: np.ndarray,
        n_jobs: int | None,
    ) -> None:
        n_lanes, values = table.shape[0] * self.n_trees, readonly(values)
        if n_lanes <= FEW_LANES and type(table) is np.ndarray:
            lanes = np.empty((3, n_lanes), np.uint32)
            _route(self.routes, readonly(table), self.features, lanes, values, leaves, means)
            return
        if issparse(table):
            table = table.tocsr()  # type: ignore[union-attr]

        def route_span(span: tuple[int, int]) -> None:
            lanes = np.empty((3, LANES), np.uint32)
            for first, tile, columns in dense_tiles(table, self.features, *span):
                _route(self.routes, tile, columns, lanes, values, leaves[first:], means[first:])

        n_threads = threads_worth_starting(n_jobs, 4 * n_lanes)
        n_spans = n_threads * (1 + n_lanes // (STEPS_PER_SPAN * n_threads))
        map_in_threads(route_span, even_spans(table.shape[0], n_spans), n_threads)


_NO_LEAVES, _NO_VALUES, _NO_MEANS = (
    np.empty((0, 0), np.intp),
    np.empty((0, 0, 0)),
    np.empty((0, 0, 0)),
)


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
            step.bound, step.right, step.question = -np.inf, root + node, 0
        else:
            flags = MISSING_LEFT * missing_go_to_left[node] + CATEGORICAL * np.isnan(
                threshold[node]
            )
            step.bound = (
                np.nextafter(threshold[node], np.inf) if threshold[node] < np.inf else np.nan
            )
            step.right = root + right[node]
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
    return missing_left if np.isnan(value) else not value >= step.bound


@helper
def _descend(
    routes: Routes, tile: np.ndarray, columns: np.ndarray, lanes: np.ndarray, n_active: Any
) -> None:
    """Take lanes to their leaves.

    `lanes[0]` holds each lane's node, `lanes[1]` its row, and `lanes[2]` the lanes still moving.
    """
    nodes, rows, active = lanes[0], lanes[1], lanes[2]
    while n_active:
        n_moving = 0
        for lane in active[:n_active]:
            node, cells = np.int64(nodes[lane]), tile[rows[lane]]
            for _ in range(STEPS_PER_ROUND):
                step = routes.steps[np.uint64(node)]
                value = np.float64(cells[columns[step.question >> np.uint32(FLAG_BITS)]])
                if np.isnan(value) | np.isnan(step.bound):
                    node = either(goes_left(routes, node, value), node + 1, step.right)
                else:
                    node = either(value < step.bound, node + 1, step.right)
            nodes[lane], active[np.uint64(n_moving)] = node, lane
            n_moving += routes.steps[np.uint64(node)].right != node
        n_active = n_moving


@kernel
def _route(
    packed: Routes,
    tile: np.ndarray,
    columns: np.ndarray,
    lanes: np.ndarray,
    values: np.ndarray,
    leaves: np.ndarray,
    means: np.ndarray,
) -> None:
    """Fill `leaves`, or `means` if there are `values`. Few rows share their lanes between trees."""
    routes, n_trees = by_reference(packed), len(packed.roots)
    width = values.shape[1] * values.shape[2]
    flat_values, flat_means = values.flat, means.flat
    for first_row in range(0, len(tile), lanes.shape[1]):
        n_rows = min(lanes.shape[1], len(tile) - first_row)
        trees_at_once = lanes.shape[1] // n_rows
        for first_tree in range(0, n_trees, trees_at_once):
            trees, lane = range(first_tree, min(first_tree + trees_at_once, n_trees)), np.uint64(0)
            for tree in trees:
                for row in range(n_rows):
                    lanes[0, lane], lanes[1, lane], lanes[2, lane] = routes.roots[tree], row, lane
                    lane += np.uint64(1)
            if len(columns):  # otherwise every root is a leaf
                _descend(routes, tile[first_row:], columns, lanes, np.int64(lane))
            lane = np.uint64(0)
            for tree in trees:
                for row in range(first_row, first_row + n_rows):
                    leaf = np.int64(lanes[0, lane])
                    lane += np.uint64(1)
                    if width == 0:
                        leaves[np.uint64(row), tree] = leaf - routes.roots[tree]
                    for index in range(width):
                        flat_means[row * width + index] += flat_values[leaf * width + index]
        for index in range(first_row * width, (first_row + n_rows) * width * (n_trees > 1)):
            flat_means[index] /= n_trees
