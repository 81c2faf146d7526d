"""Exact path-dependent SHAP values, in time linear in the nodes.

Let each feature be known with probability `t`. A row follows a split on a known feature, and
otherwise goes both ways in the shares of the training weight. A feature's Shapley value is the
expected effect of knowing it, integrated over `t` from 0 to 1. That effect is a polynomial in `t`,
so a few Gauss-Legendre points give the integral exactly. At one split and one `t`:

    prior    the share of the weight that the splits above, on the same feature, let through
    agree    t + (1 - t) * prior, the chance of passing those splits where the row passes them
    pull     1 if the row goes left, else 0, less the left share; 0 if it fails one of those splits
    left     left share + pull * t / agree, the chance of going left
    reach    the product of such chances from the root down
    mean     left * the left child's mean + (1 - left) * the right child's mean

and the feature earns `reach * pull * prior / agree**2 * (left mean - right mean)`. Only
probabilities are multiplied and averaged, so depth costs no accuracy. Rows differ in `pull` alone,
so a block of rows ("lanes") takes every step together, in vector instructions.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from scipy.special import roots_legendre

from fasttree._jit import helper, kernel, readonly, record
from fasttree._threads import even_spans, map_in_threads, threads_worth_starting
from fasttree.tree.table import TILE_CELLS, Table, dense_tiles
from fasttree.tree.traversal import Router, Routes, goes_left
from fasttree.tree.tree import LEAF, Tree

MAX_LANES = 256
SCRATCH_CELLS = 1 << 22  # very deep trees take fewer lanes, to stay near this
VISITS_PER_SPAN = 1 << 26  # of a row to a node; Ctrl-C is noticed between spans

# A node's place in its tree. The root is on level 1; level 0 stands for "nothing above".
PLACE = record(
    share="f8",  # of the parent's weight
    prior="f8",
    parent="i4",
    level="i4",
    n_right_turns="i4",
    n_features="i4",  # distinct ones from the root to here
    column="i4",  # the feature's position among those in use
    earlier="i4",  # the nearest split above on the same feature, or -1
)


class _Plan(NamedTuple):
    """All that does not depend on the rows, for one tree."""

    root: int  # in the routes
    right: np.ndarray
    places: np.ndarray
    constants: np.ndarray  # by node and output: the value that all its leaves have, or NaN
    points: np.ndarray
    point_weights: np.ndarray


class _Scratch(NamedTuple):
    pull: np.ndarray  # level, lane
    known: np.ndarray  # level, point: t / agree
    reach: np.ndarray  # level, point, lane
    means: np.ndarray  # right turns, output, point, lane: a left child's is its parent's place


def contributions(
    trees: Sequence[Tree], router: Router, table: Table, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the SHAP values and the baseline of the mean of `trees`, which `router` packs.

    The baseline has the shape of one node's value, and the values add rows and features in front.
    """
    first_tree = trees[0]
    # Two class shares add up to 1, so what one gains the other loses.
    is_binary = bool(np.all(first_tree.n_classes == 2))
    explained = [tree.value[:, :, int(is_binary) :] for tree in trees]
    plans = [
        _plan(tree, values, root, router.features)
        for tree, values, root in zip(trees, explained, router.routes.roots.tolist(), strict=True)
    ]
    values = np.zeros((*table.shape, *first_tree.value.shape[1:]))
    if issparse(table):
        table = table.tocsr()  # type: ignore[union-attr]
    sizes = _scratch_sizes(plans)

    def explain_span(span: tuple[int, int]) -> None:
        for first, tile, columns in dense_tiles(table, router.features, *span):
            cells = np.ascontiguousarray(tile.T[columns], np.float64)
            sums = np.zeros((len(cells), plans[0].constants.shape[1], len(tile)))
            scratch = _allocate(*sizes, len(tile))
            for plan in plans:
                _add_tree(router.routes, plan, cells, scratch, sums)
            sums /= len(trees)
            found = sums.transpose(2, 0, 1).reshape(len(tile), len(cells), *explained[0].shape[1:])
            part = values[first : first + len(tile)]
            part[:, router.features, :, int(is_binary) :] = found
            if is_binary:
                part[:, router.features, :, :1] = 0.0 - found

    n_rows, n_nodes = table.shape[0], sum(tree.node_count for tree in trees)
    n_threads = threads_worth_starting(n_jobs, n_rows * n_nodes)
    row_cells = max(1, len(router.features)) * first_tree.value[0].size
    span_rows = max(MAX_LANES, min(VISITS_PER_SPAN // n_nodes, TILE_CELLS // row_cells))
    map_in_threads(explain_span, even_spans(n_rows, max(n_threads, n_rows // span_rows)), n_threads)
    return values, np.mean([_baseline(tree) for tree in trees], axis=0)


def _baseline(tree: Tree) -> np.ndarray:
    """Average the leaves. The root's own value differs if it is a median or was clipped."""
    leaves = tree.left == LEAF
    return np.average(tree.value[leaves], axis=0, weights=tree.weighted_n_node_samples[leaves])


def _plan(tree: Tree, values: np.ndarray, root: int, features: np.ndarray) -> _Plan:
    places = np.zeros(tree.node_count, PLACE)
    places["column"] = np.searchsorted(features, np.maximum(tree.feature, 0).astype(features.dtype))
    latest = np.full(len(features), -1, np.int32)
    _find_places(tree.right, tree.weighted_n_node_samples, latest, places)
    constants = values.copy().reshape(tree.node_count, -1)
    _find_constants(tree.right, constants)
    return _Plan(root, tree.right, places, constants, *_quadrature(places["n_features"].max()))


@cache
def _quadrature(n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Return points and weights on [0, 1] for paths of up to `n_features` distinct features.

    Half as many points as features are exact. Fewer do for long paths: the integrand is a mean of
    bounded values, so n points err by about exp(-2 n**2 / n_features), here far below rounding.
    """
    n_points = math.ceil(min(n_features / 2, math.sqrt(22 * int(n_features))))
    points, weights = roots_legendre(max(1, n_points))
    return readonly((points + 1) / 2), readonly(weights / 2)


def _scratch_sizes(plans: list[_Plan]) -> tuple[int, int, int, int]:
    return (
        1 + max(int(plan.places["level"].max()) for plan in plans),
        1 + max(int(plan.places["n_right_turns"].max()) for plan in plans),
        plans[0].constants.shape[1],
        max(len(plan.points) for plan in plans),
    )


def _allocate(n_levels: int, n_turns: int, n_outputs: int, n_points: int, n_rows: int) -> _Scratch:
    lane_cells = (n_levels + n_turns * n_outputs) * n_points
    n_lanes = max(1, min(n_rows, MAX_LANES, SCRATCH_CELLS // lane_cells))
    scratch = _Scratch(
        pull=np.ones((n_levels, n_lanes)),
        known=np.zeros((n_levels, n_points)),
        reach=np.empty((n_levels, n_points, n_lanes)),
        means=np.empty((n_turns, n_outputs, n_points, n_lanes)),
    )
    scratch.reach[0] = 1.0
    return scratch


@kernel
def _find_places(
    right: np.ndarray, weights: np.ndarray, latest: np.ndarray, places: np.ndarray
) -> None:
    """Fill in `places`. `latest` holds each column's lowest split on the current path."""
    places[0].share, places[0].level = 1.0, 1
    for node in range(len(right)):
        place = places[node]
        if right[node] == LEAF:
            done = node
            while _is_right_child(places, done):
                done = places[done].parent
                latest[places[done].column] = places[done].earlier
            continue
        earlier = place.earlier = latest[place.column]
        latest[place.column] = node
        if earlier < 0:
            place.prior = 1.0
            place.n_features += 1
        else:
            taken = earlier + 1 if node < right[earlier] else right[earlier]
            place.prior = places[earlier].prior * places[taken].share
        for turn in range(2):
            child = right[node] if turn else node + 1
            below = places[child]
            below.share = weights[child] / (weights[node + 1] + weights[right[node]])
            below.parent, below.level, below.n_features = node, place.level + 1, place.n_features
            below.n_right_turns = place.n_right_turns + turn


@helper
def _is_right_child(places: np.ndarray, node: int) -> bool:
    return node > places[node].parent + 1


@kernel
def _find_constants(right: np.ndarray, constants: np.ndarray) -> None:
    """Mark the outputs that vary below each split. Most classes are absent from most subtrees."""
    for node in range(len(right) - 1, -1, -1):
        if right[node] != LEAF:
            for output in range(constants.shape[1]):
                value = constants[node + 1, output]
                is_shared = value == constants[right[node], output]
                constants[node, output] = value if is_shared else np.nan


@kernel
def _add_tree(
    routes: Routes, plan: _Plan, cells: np.ndarray, scratch: _Scratch, sums: np.ndarray
) -> None:
    """Add to `sums` (column, output, row) one tree's values for `cells` (column, row)."""
    for first in range(0, cells.shape[1], scratch.pull.shape[1]):
        stop = min(first + scratch.pull.shape[1], cells.shape[1])
        for node in range(len(plan.right)):
            if plan.right[node] != LEAF:
                _ask(routes, plan, node, cells[plan.places[node].column][first:stop], scratch.pull)
                _descend(plan, node, stop - first, scratch)
                continue
            done: Any = node
            while _is_right_child(plan.places, done):
                done = np.int64(plan.places[done].parent)
                for output in range(sums.shape[1]):
                    if np.isnan(plan.constants[done, output]):
                        earned = sums[plan.places[done].column, output][first:stop]
                        _ascend(plan, done, output, scratch, earned)


@helper
def _ask(routes: Routes, plan: _Plan, node: int, cells: np.ndarray, pulls: np.ndarray) -> None:
    """Find each lane's pull at a split: positive to the left, negative to the right."""
    places, earlier = plan.places, plan.places[node].earlier
    pull, earlier_pull = (
        pulls[places[node].level],
        pulls[0 if earlier < 0 else places[earlier].level],
    )
    side = 1.0 if earlier < 0 or node < plan.right[earlier] else -1.0
    to_left, to_right = places[plan.right[node]].share, -places[node + 1].share
    for lane in range(len(cells)):
        pull[lane] = goes_left(routes, plan.root + node, cells[lane])
    for lane in range(len(cells)):  # a loop of its own, so that the choices are vector blends
        pulled = to_left if pull[lane] else to_right
        pull[lane] = pulled if earlier_pull[lane] * side > 0 else 0.0


@helper
def _descend(plan: _Plan, node: int, n_lanes: int, scratch: _Scratch) -> None:
    """Find a split's reach from its parent's."""
    place = plan.places[node]
    level, share = place.level, place.share
    side = -1.0 if _is_right_child(plan.places, node) else 1.0
    pull = scratch.pull[level - 1]
    for point in range(len(plan.points)):
        t = plan.points[point]
        scratch.known[level, point] = t / (t + (1 - t) * place.prior)
        known = side * scratch.known[level - 1, point]
        above, reach = scratch.reach[level - 1, point], scratch.reach[level, point]
        for lane in range(n_lanes):
            reach[lane] = above[lane] * (share + known * pull[lane])


@helper
def _ascend(plan: _Plan, node: int, output: int, scratch: _Scratch, earned: np.ndarray) -> None:
    """Credit a split's feature, and find the split's mean from its children's."""
    place, share = plan.places[node], plan.places[node + 1].share
    pull = scratch.pull[place.level]
    left_constant = plan.constants[node + 1, output]
    right_constant = plan.constants[plan.right[node], output]
    for point in range(len(plan.points)):
        known, reach = scratch.known[place.level, point], scratch.reach[place.level, point]
        weight = plan.point_weights[point] * place.prior * (known / plan.points[point]) ** 2
        means = scratch.means[place.n_right_turns, output, point]
        right_means = scratch.means[place.n_right_turns + 1, output, point]
        for lane in range(len(earned)):
            on_left = means[lane] if np.isnan(left_constant) else left_constant
            on_right = right_means[lane] if np.isnan(right_constant) else right_constant
            lane_pull, gap = pull[lane], on_left - on_right
            earned[lane] += weight * reach[lane] * lane_pull * gap
            means[lane] = on_right + (share + known * lane_pull) * gap
