"""Rows to leaves, for one tree or a whole forest.

A single descent is a chain of dependent loads and unpredictable branches. So many descents
("lanes") advance in lockstep, each step is branch-free, and the CPU overlaps their loads.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from fasttree._instructions import either, is_rare, prefetch, span
from fasttree._jit import helper, kernel, readonly, record
from fasttree._reference import by_reference
from fasttree._threads import even_spans, map_in_threads, threads_worth_starting
from fasttree.tree.table import Table, dense_tiles, stream_rows

if TYPE_CHECKING:
    from fasttree.tree.tree import Tree

N_LANES = 256
STEPS_PER_ROUND = 4  # finished lanes are dropped between rounds
STEPS_PER_SPAN = 1 << 22  # of rows times trees; Ctrl-C is noticed between spans
FEW_LANES = 512  # so few are not worth a look at threads or tiles
BLOCK_BYTES, MIN_BLOCK_ROWS = 1 << 18, 32  # these rows stay in cache while every tree reads them
CACHED_VALUES = 1 << 18  # so few stay in cache, and need no fetching
FEW_COLUMNS = 16  # of values; so few are added a column at a time, with many rows in flight

# Eight nodes to a cache line. A value below `bound` goes left, to the next node, as numbering is
# preorder. From the top, `code` holds the distance to the right child, whether missing values go
# left, and the feature's position among those in use. A leaf has a bound of -inf and a code of 0,
# so it leads to itself.
#
# Rounding to float32 keeps order, but not equality. So a value that equals the bound is settled by
# the real threshold. A bound of NaN sends every value that way: the node is categorical, or its
# right child is too far for `code`.
STEP = record(bound="f4", code="u4")
CODE_BITS = 32
FAR = 1  # in place of a distance, as no right child is that near
NODE, ROW, HOME, END = range(4)  # the rows of `lanes`; a lane's leaf is left at its home


class Routes(NamedTuple):
    """The nodes of several trees, end to end."""

    steps: np.ndarray
    feature_bits: int
    steps_per_row: int  # about
    roots: np.ndarray
    threshold: np.ndarray
    distances: np.ndarray  # to the right child; empty if none is FAR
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

        steps, feature_bits = np.empty(sizes.sum(), STEP), len(self.features).bit_length()
        n_far = 0
        for tree, root in zip(trees, roots.tolist(), strict=True):
            questions = tree.feature, tree.threshold, tree.right, tree.missing_go_to_left
            n_far += _pack(*questions, position, feature_bits, CODE_BITS, steps[root:])
        threshold, levels = _join(trees, "threshold"), _join(trees, "category_levels")
        distances, offsets = np.zeros(0, np.int32), np.zeros(0, np.int64)
        if n_far:
            distances = np.concatenate([tree.right - tree.left + 1 for tree in trees])
        if np.isnan(threshold).any():
            counts = np.concatenate([[0], *(tree.category_counts() for tree in trees)])
            offsets = np.cumsum(counts)
        depths, self.n_trees = int(np.log2(sizes).sum()), len(trees)
        self.routes = Routes(
            steps, feature_bits, depths, roots, threshold, distances, offsets, levels
        )
        self._fields = tuple(self.routes)  # Numba takes a plain tuple faster than a named one

    def apply(self, table: Table, n_jobs: int | None = None) -> np.ndarray:
        """Return the leaf of each row (axis 0) in each tree (axis 1)."""
        leaves = np.empty((table.shape[0], self.n_trees), np.intp)
        return self._route(table, _NO_VALUES, leaves, n_jobs)

    def average(self, table: Table, values: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Return each row's mean, over the trees in order, of its leaves' rows of `values`."""
        return self._route(table, values, np.zeros((table.shape[0], values.shape[1])), n_jobs)

    def _route(
        self, table: Table, values: np.ndarray, out: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        n_lanes = len(out) * self.n_trees
        if n_lanes <= FEW_LANES and type(table) is np.ndarray:  # not even a read-only view
            lanes = np.empty((4, n_lanes), np.uint32)
            _route(self._fields, table, self.features, lanes, len(out), values, out)
            return out
        if issparse(table):
            table = table.tocsr()  # type: ignore[union-attr]

        def route_span(rows: tuple[int, int]) -> None:
            lanes = np.empty((4, N_LANES), np.uint32)
            for first, tile, columns in dense_tiles(table, self.features, *rows):
                n_rows = max(MIN_BLOCK_ROWS, BLOCK_BYTES // max(1, tile.shape[1] * tile.itemsize))
                _route(self._fields, tile, columns, lanes, n_rows, values, out[first:])

        n_threads = threads_worth_starting(n_jobs, 4 * n_lanes)
        n_spans = n_threads * (1 + n_lanes // (STEPS_PER_SPAN * n_threads))
        map_in_threads(route_span, even_spans(len(out), n_spans), n_threads)
        return out


_NO_VALUES = np.empty((0, 0))


def _join(trees: Sequence["Tree"], name: str) -> np.ndarray:
    arrays = [getattr(tree, name) for tree in trees]
    return arrays[0] if len(arrays) == 1 else readonly(np.concatenate(arrays))


@kernel
def _pack(
    feature: np.ndarray,
    threshold: np.ndarray,
    right: np.ndarray,
    missing_go_to_left: np.ndarray,
    position: np.ndarray,
    feature_bits: int,
    code_bits: int,
    steps: np.ndarray,
) -> int:
    """Fill `steps` for one tree. Return how many of its right children are FAR."""
    n_far = 0
    for node in range(len(feature)):
        step, distance = steps[node], np.int64(right[node]) - node
        if feature[node] < 0:
            step.bound, step.code = -np.inf, 0
            continue
        is_near = 2 * distance << feature_bits < 1 << code_bits
        step.bound = threshold[node] if is_near else np.nan
        ways = 2 * (distance if is_near else FAR) + missing_go_to_left[node]
        step.code = ways << feature_bits | position[feature[node]]
        n_far += not is_near
    return n_far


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
    threshold = routes.threshold[node]
    missing_left = np.int64(routes.steps[node].code) >> routes.feature_bits & 1 != 0
    if np.isnan(threshold):
        start, stop = routes.category_offsets[node], routes.category_offsets[node + 1]
        return is_listed(routes.category_levels, start, stop, value) != missing_left
    return missing_left if np.isnan(value) else value <= threshold


@helper
def _step(
    routes: Routes, tile: np.ndarray, columns: np.ndarray, nodes: np.ndarray, rows: np.ndarray
) -> None:
    """Move each lane down one node, and start fetching the next. A lane at a leaf stays."""
    steps, feature_bits = routes.steps, routes.feature_bits
    feature_mask, lane = (1 << feature_bits) - 1, 0
    while lane < len(nodes):
        node = nodes[np.uint64(lane)]
        code, bound = np.int64(steps[node].code), steps[node].bound
        value = np.float64(tile[rows[np.uint64(lane)], columns[np.uint64(code & feature_mask)]])
        if is_rare(not ((bound > np.float32(value)) | (bound < np.float32(value)))):
            distance = _settle(routes, node, value)
        else:
            distance = either(bound > np.float32(value), 1, code >> feature_bits + 1)
        following = nodes[np.uint64(lane)] = np.int64(node) + distance
        prefetch(steps, following)
        lane += 1


@helper
def _settle(routes: Routes, node: Any, value: float) -> int:
    """Return the distance to the next node, where no comparison with the bound gives it."""
    step = routes.steps[node]
    ways = np.int64(step.code) >> routes.feature_bits
    if ways == 0 or (np.isnan(value) and not np.isnan(step.bound)):
        return either(ways & 1, 1, ways >> 1)
    distance = routes.distances[node] if ways >> 1 == FAR else ways >> 1
    return either(goes_left(routes, node, value), 1, distance)


@helper
def _descend(
    routes: Routes,
    tile: np.ndarray,
    columns: np.ndarray,
    lanes: np.ndarray,
    n_moving: Any,
    values: np.ndarray,
) -> None:
    """Take lanes from their NODE to their END. Those still moving are kept at the front."""
    nodes, rows, homes, leaves = lanes[NODE], lanes[ROW], lanes[HOME], lanes[END]
    while n_moving:
        for _ in range(STEPS_PER_ROUND if len(columns) else 0):  # none if every root is a leaf
            _step(routes, tile, columns, span(nodes, 0, n_moving), rows)
        n_left = 0
        for lane in range(n_moving):
            node, kept = nodes[lane], np.uint64(n_left)
            leaves[homes[lane]] = node
            nodes[kept], rows[kept], homes[kept] = node, rows[lane], homes[lane]
            is_moving = routes.steps[node].code != 0
            n_left += is_moving
            if values.size > CACHED_VALUES:  # fetch a leaf's values while others descend
                value = values[np.uint64(either(is_moving, 0, node))]
                prefetch(value, 0)
                prefetch(value, len(value) - 1)
        n_moving = n_left


@helper
def _add_values(leaves: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    n_columns = values.shape[1]
    for column in range(n_columns if n_columns <= FEW_COLUMNS else 0):
        for row in range(len(leaves)):
            sums[row, column] += values[leaves[row], column]
    for row in range(len(leaves) if n_columns > FEW_COLUMNS else 0):
        for column in range(n_columns):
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
        nodes, rows, homes = lanes[NODE], lanes[ROW], lanes[HOME]
        for row in range(n_rows):
            lane = np.uint64(tree * n_rows + row)
            nodes[lane], rows[lane], homes[lane] = root, row, lane
    _descend(routes, tile, columns, lanes, n_trees * n_rows, values)
    for tree in range(n_trees):
        leaves = span(lanes[END], tree * n_rows, (tree + 1) * n_rows)
        if len(values):
            _add_values(leaves, values, out)
        else:
            root = np.int64(routes.roots[first_tree + tree])
            for row in range(n_rows):
                out[row, first_tree + tree] = leaves[row] - root


@kernel
def _route(
    fields: tuple,
    tile: np.ndarray,
    columns: np.ndarray,
    lanes: np.ndarray,
    rows_per_block: int,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with leaves, or with mean `values` if there are any.

    Each block of rows goes through every tree. Where rows are few, several trees share the lanes.
    """
    routes = by_reference(Routes(*fields))
    n_trees, n_lanes = len(routes.roots), lanes.shape[1]
    for first_row in range(0, len(tile), rows_per_block):
        end_row = min(first_row + rows_per_block, len(tile))
        stream_rows(tile, first_row, end_row, routes.steps_per_row)
        at_once = max(1, n_lanes // (end_row - first_row))
        for tree in range(0, n_trees, at_once):
            trees = tree, min(at_once, n_trees - tree)
            for row in range(first_row, end_row, n_lanes):
                rows = slice(row, min(row + n_lanes, end_row))
                _route_block(routes, trees, tile[rows], columns, lanes, values, out[rows])
        for row in range(first_row, end_row if len(values) and n_trees > 1 else 0):
            for column in range(out.shape[1]):
                out[row, column] /= n_trees
