"""A slow, plain statement of what a tree should be, which shares no code with the builder."""

from itertools import combinations

import numpy as np
from scipy.special import xlogy

from fasttree.tree.tree import ARRAY_DTYPES


def loss(criterion, y, w):
    """Return weight times impurity, averaged over the outputs."""
    y = np.asarray(y).reshape(len(w), -1)
    return np.mean([_output_loss(criterion, column, w) for column in y.T])


def _output_loss(criterion, y, w):
    if criterion in ("gini", "entropy"):
        shares = np.bincount(y, w) / w.sum()
        if criterion == "gini":
            return w.sum() * (1 - shares @ shares)
        return -w.sum() * xlogy(shares, shares).sum() / np.log(2)
    mean = np.average(y, weights=w)
    if criterion == "squared_error":
        return w @ (y - mean) ** 2
    if criterion == "poisson":
        return w @ xlogy(y, y / mean) if mean > 0 else 0.0
    return min(w @ np.abs(y - centre) for centre in np.unique(y))


def questions(x, is_categorical=False):
    """Yield a mask of the left rows for every question that can be asked of a column."""
    is_missing = np.isnan(x)
    values = np.unique(x[~is_missing])
    if is_categorical:
        subsets = (s for size in range(1, len(values) + 1) for s in combinations(values, size))
        masks = [np.isin(x, subset) for subset in subsets]
    else:
        masks = [x <= value for value in values]
    yield from masks
    if is_missing.any():
        yield from (mask | is_missing for mask in masks)


def best_loss(criterion, X, y, w, min_rows=1, min_weight=0.0, categorical=()):
    """Return the least loss that one allowed split leaves, or infinity if none is allowed."""
    best = np.inf
    for feature, x in enumerate(X.T):
        for left in questions(x, feature in categorical):
            sides = left, ~left
            if any(side.sum() < min_rows or w[side].sum() < min_weight for side in sides):
                continue
            if criterion == "poisson" and any(
                (y[side].any(axis=0) != y.any(axis=0)).any() for side in sides
            ):
                continue
            best = min(best, sum(loss(criterion, y[side], w[side]) for side in sides))
    return best


def goes_left(tree, node, x):
    missing_left = bool(tree.missing_go_to_left[node])
    if tree.is_categorical(node):
        return np.isin(x, tree.listed_levels(node)) != missing_left
    return np.where(np.isnan(x), missing_left, x <= tree.threshold[node])


def check_tree(model, X, y, w=None, categorical=()):
    """Assert that each node describes its rows and has the best split, or rightly has none."""
    tree, criterion = model.tree_, model.criterion
    w = np.ones(len(y)) if w is None else w
    limits = model.min_samples_leaf, model.min_weight_fraction_leaf * w.sum() * (1 - 1e-9)
    leaves, pending, expected_node = model.apply(X), [(0, 0, np.flatnonzero(w))], 0
    while pending:
        node, depth, rows = pending.pop()
        assert node == expected_node, "nodes are numbered in preorder"
        expected_node += 1
        node_loss = loss(criterion, y[rows], w[rows])
        close = {"rtol": 1e-7, "atol": 1e-9}
        assert tree.n_node_samples[node] == len(rows)
        np.testing.assert_allclose(tree.weighted_n_node_samples[node], w[rows].sum())
        np.testing.assert_allclose(tree.impurity[node] * w[rows].sum(), node_loss, **close)
        best = np.inf
        if depth != model.max_depth and (y[rows] != y[rows[0]]).any():
            best = best_loss(criterion, X[rows], y[rows], w[rows], *limits, categorical)
        if tree.left[node] == -1:
            assert best == np.inf
            assert (leaves[rows] == node).all()
            continue
        left = goes_left(tree, node, X[rows, tree.feature[node]])
        sides = rows[left], rows[~left]
        reached = sum(loss(criterion, y[side], w[side]) for side in sides)
        np.testing.assert_allclose(reached, best, **close)
        pending += [(tree.right[node], depth + 1, sides[1]), (tree.left[node], depth + 1, sides[0])]
    assert expected_node == tree.node_count


def assert_same_tree(one, other, tolerance=0):
    """Compare every array; sums of floats to within `tolerance` of their size."""
    for name in ARRAY_DTYPES:
        found, wanted = getattr(one, name), getattr(other, name)
        if tolerance and name in ("value", "impurity", "weighted_n_node_samples"):
            slack = tolerance * 1e-3 * np.abs(wanted).max()
            np.testing.assert_allclose(found, wanted, tolerance, slack, err_msg=name)
        else:
            np.testing.assert_array_equal(found, wanted, name, strict=True)
