"""Partial dependence from a tree alone, with its training weights standing in for the data."""

import numpy as np

from fasttree._jit import kernel, readonly
from fasttree.tree.traversal import Routes, goes_left
from fasttree.tree.tree import LEAF, Tree


def partial_dependence(tree: Tree, grid: np.ndarray, target_features: np.ndarray) -> np.ndarray:
    """Return a regression tree's mean prediction at each row of `grid`.

    `grid[:, i]` holds values of `target_features[i]`, with a category as its level's position. A
    split on any other feature sends a point both ways, in the shares of the training weight.
    """
    points = np.ascontiguousarray(grid, np.float64)
    features = np.asarray(target_features, np.intp)
    if points.ndim != 2 or features.shape != points.shape[1:]:
        raise ValueError(
            f"grid needs a column for each of {features.size} target features, "
            f"but has shape {points.shape}."
        )
    if np.any((features < 0) | (features >= tree.n_features)):
        raise ValueError(f"target_features must be in [0, {tree.n_features - 1}].")
    if tree.value[0].size != 1:
        raise ValueError("Partial dependence by recursion needs a regressor with one output.")
    column_of = np.full(tree.n_features, -1, np.int32)
    column_of[features] = np.arange(len(features))
    means = np.zeros(len(points))
    _average_leaves(
        tree.router.routes,
        column_of[np.maximum(tree.feature, 0)],
        tree.right,
        tree.weighted_n_node_samples,
        readonly(tree.value.ravel()),
        readonly(points),
        np.empty(tree.max_depth + 1, np.int64),
        np.empty(tree.max_depth + 1),
        means,
    )
    return means


@kernel
def _average_leaves(
    routes: Routes,
    columns: np.ndarray,
    right: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    points: np.ndarray,
    pending: np.ndarray,
    shares: np.ndarray,
    means: np.ndarray,
) -> None:
    for point in range(len(points)):
        pending[0], shares[0], n_pending = 0, 1.0, 1
        while n_pending:
            n_pending -= 1
            node, share = pending[n_pending], shares[n_pending]
            while right[node] != LEAF:
                if columns[node] < 0:
                    pending[n_pending] = right[node]
                    shares[n_pending] = share * (weights[right[node]] / weights[node])
                    n_pending += 1
                    share *= weights[node + 1] / weights[node]
                    node += 1
                elif goes_left(routes, node, points[point, columns[node]]):
                    node += 1
                else:
                    node = right[node]
            means[point] += share * values[node]
