"""Rows to leaves, for one tree or a whole forest.

A single descent is a chain of dependent loads and unpredictable branches. So many descents
("lanes") advance in lockstep, each step is branch-free, and the CPU overlaps their loads.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from fasttree._instructions import either, span
from fasttree._jit import helper, kernel
from fasttree._linking import by_reference
from fasttree._threads import even_spans, map_in_threads, threads_worth_starting
from fasttree.tree.table import Table, dense_tiles

if TYPE_CHECKING:
    from fasttree.tree.tree import Tree

LANES = 256
STEPS_PER_ROUND = 4  # finished lanes are dropped between rounds
STEPS_PER_SPAN = 1 << 22  # of rows times trees; Ctrl-C is noticed between spans
CACHED_NODES = 1 << 18  # the trees of a larger forest are worth more rows a visit
FEW_LANES = 512  # so few are not worth a look at threads or tiles

# Four nodes to a cache line. A value below `bound` goes left, to the next node, as numbering is
# preorder. A leaf's bound is -inf and it is its own right child. A bound of NaN marks a question
# that one comparison cannot answer, so it shares the slow path with missing values.
STEP = np.dtype((np.record, [("bound", "f8"), ("right", "u4"), ("question", "u4")]))
# `question` holds the position among the used features, above these two flags.
MISSING_LEFT, CATEGORICAL, FLAG_BITS = 1, 2, 2
NODE, ROW, HOME, LEAF = range(4)  # the rows of `lanes`; a lane's leaf is left at its home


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
        self.rows_per_visit = max(LANES, len(steps) // len(trees) * (len(steps) > CACHED_NODES))

    def apply(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """Return the leaf of each row (axis 0) in each tree (axis 1)."""
        return self._route(
            table, _NO_VALUES, np.empty((table.shape[0], self.n_trees), np.intp), n_jobs
        )

    def average(self, table: Table, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Return each row's mean, over the trees in order, of its leaves' rows of `values`."""
        return self._route(table, values, np.zeros((table.shape[0], values.shape[1])), n_jobs)

    def _route(
        self, table: Table, values: np.ndarray, out: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        n_lanes = len(out) * self.n_trees
        if n_lanes <= FEW_LANES and type(table) is np.ndarray:  # not even a read-only view
            lanes = np.empty((4, n_lanes), np.uint32)
            _route(self.routes, table, self.features, lanes, len(out), values, out)
            return out
        if issparse(table):
            table = table.tocsr()  # type: ignore[union-attr]

        def route_span(rows: tuple[int, int]) -> None:
            lanes = np.empty((4, LANES), np.uint32)
            for first, tile, columns in dense_tiles(table, self.features, *rows):
                _route(self.routes, tile, columns, lanes, self.rows_per_visit, values, out[first:])

        n_threads = threads_worth_starting(n_jobs, 4 * n_lanes)
        n_spans = n_threads * (1 + n_lanes // (STEPS_PER_SPAN * n_threads))
        map_in_threads(route_span, even_spans(len(out), n_spans), n_threads)
        return out


_NO_VALUES = np.empty((0, 0))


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
def _step(
    routes: Routes, tile: np.ndarray, columns: np.ndarray, nodes: np.ndarray, rows: np.ndarray
) -> None:
    """Move each lane down one node. A lane at a leaf stays."""
    steps = routes.steps
    for lane in range(len(nodes)):
        node = np.int64(nodes[lane])
        step = steps[nodes[lane]]
        value = np.float64(tile[rows[lane], columns[step.question >> np.uint32(FLAG_BITS)]])
        is_left = value < step.bound
        if not (is_left | (value >= step.bound)):  # either is NaN
            is_left = goes_left(routes, node, value)
        nodes[lane] = either(is_left, node + 1, step.right)


@helper
def _descend(
    routes: Routes, tile: np.ndarray, columns: np.ndarray, lanes: np.ndarray, n_moving: Any
) -> None:
    """Take lanes from their NODE to their LEAF. Those still moving are kept at the front."""
    nodes, rows, homes, leaves = lanes[NODE], lanes[ROW], lanes[HOME], lanes[LEAF]
    while n_moving:
        for _ in range(STEPS_PER_ROUND if len(columns) else 0):  # none if every root is a leaf
            _step(routes, tile, columns, nodes[:n_moving], rows)
        n_left = 0
        for lane in range(n_moving):
            node, kept = nodes[lane], np.uint64(n_left)
            leaves[homes[lane]] = node
            nodes[kept], rows[kept], homes[kept] = node, rows[lane], homes[lane]
            n_left += routes.steps[node].right != node
        n_moving = n_left


@helper
def _add_values(leaves: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for column in range(values.shape[1] if values.shape[1] <= 2 else 0):
        for row in range(len(leaves)):
            sums[row, column] += values[leaves[row], column]
    for row in range(len(leaves) if values.shape[1] > 2 else 0):
        for column in range(values.shape[1]):
            sums[row, column] += values[leaves[row], column]


@helper
def _route_block(
    routes: Routes,
    trees: tuple[int, int],
    tile: np.ndarray,
    columns: np.ndarray,
    lanes: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Route some rows through some trees, with a lane for each pair."""
    (first_tree, n_trees), n_rows = trees, len(tile)
    for tree in range(n_trees):
        root = routes.roots[first_tree + tree]
        for row in range(n_rows):
            lane = np.uint64(tree * n_rows + row)
            lanes[NODE, lane], lanes[ROW, lane], lanes[HOME, lane] = root, row, lane
    _descend(routes, tile, columns, lanes, n_trees * n_rows)
    for tree in range(n_trees):
        leaves = span(lanes[LEAF], tree * n_rows, (tree + 1) * n_rows)
        if len(values):
            _add_values(leaves, values, out)
        else:
            root = np.int64(routes.roots[first_tree + tree])
            for row in range(n_rows):
                out[row, first_tree + tree] = leaves[row] - root


@kernel
def _route(
    packed: Routes,
    tile: np.ndarray,
    columns: np.ndarray,
    lanes: np.ndarray,
    rows_per_visit: int,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with leaves, or with mean `values` if there are any.

    A tree takes `rows_per_visit` rows before the next has its turn in the cache. Where rows are
    few, several trees share the lanes.
    """
    routes, n_trees, n_lanes = by_reference(packed), len(packed.roots), lanes.shape[1]
    for first_row in range(0, len(tile), rows_per_visit):
        end_row = min(first_row + rows_per_visit, len(tile))
        at_once = max(1, n_lanes // (end_row - first_row))
        for tree in range(0, n_trees, at_once):
            trees = tree, min(at_once, n_trees - tree)
            for row in range(first_row, end_row, n_lanes):
                rows = slice(row, min(row + n_lanes, end_row))
                _route_block(routes, trees, tile[rows], columns, lanes, values, out[rows])
        for row in range(first_row, end_row if len(values) and n_trees > 1 else 0):
            for column in range(out.shape[1]):
                out[row, column] /= n_trees
