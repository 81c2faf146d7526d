"""Cost-complexity pruning of a bare `Tree`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fasttree.tree.pruning import (
    LEAST_ALPHA,
    CostPath,
    prune_by_cost,
    prune_by_loss,
    pruning_path,
)
from tests.handmade import assemble, chain_shape, random_rows, random_tree


def node_losses(tree):
    return tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]


def best_subtree(tree, losses, alpha):
    """Return the total loss and the leaves of the smallest subtree of least cost."""
    loss, leaves = losses.copy(), np.ones(tree.node_count, int)
    for node in np.flatnonzero(tree.left >= 0)[::-1]:
        children = [tree.left[node], tree.right[node]]
        if loss[children].sum() + alpha * (leaves[children].sum() - 1) < loss[node] - 1e-12:
            loss[node], leaves[node] = loss[children].sum(), leaves[children].sum()
    return loss[0], leaves[0]


@pytest.mark.parametrize("seed", range(30))
def test_each_step_is_the_best_subtree_until_the_next(seed):
    tree = random_tree(seed, n_leaves=1 + 2 * seed)
    alphas, impurities = pruning_path(tree)
    sizes = CostPath(tree).n_leaves(alphas)
    assert (alphas[0], sizes[0], sizes[-1]) == (0, tree.n_leaves, 1)
    assert np.all(np.diff(alphas) > 0)
    assert np.all(np.diff(sizes) < 0)
    ends = np.append(alphas[1:], 100) * (1 - 1e-6)
    for start, end, impurity, size in zip(alphas, ends, impurities, sizes, strict=True):
        for alpha in (start, end):
            pruned = prune_by_cost(tree, alpha)
            assert node_losses(pruned)[pruned.left < 0].sum() == pytest.approx(impurity)
            if alpha >= LEAST_ALPHA:
                assert pruned.n_leaves == size
                assert best_subtree(tree, node_losses(tree), alpha) == pytest.approx(
                    (impurity, size)
                )


@pytest.mark.parametrize("seed", range(10))
def test_rows_stop_on_their_old_path_through_categorical_splits(seed):
    tree, X = random_tree(seed, n_leaves=60), random_rows(seed, 30)
    for alpha in pruning_path(tree)[0][::3]:
        pruned = prune_by_cost(tree, alpha)
        for old, new in zip(tree.decision_path(X), pruned.decision_path(X), strict=True):
            assert_array_equal(pruned.value[new.indices], tree.value[old.indices[: new.nnz]])
        assert pruned.category_counts().sum() == len(pruned.category_levels)
        assert not pruned.category_counts()[pruned.left < 0].any()


@pytest.mark.parametrize("seed", range(10))
def test_pruning_by_any_losses_is_optimal(seed):
    tree = random_tree(seed, n_leaves=40)
    noise = np.random.default_rng(seed).integers(1, 4, tree.node_count)
    losses = tree.weighted_n_node_samples**1.2 // 1 * noise
    assert prune_by_loss(tree, losses).n_leaves == best_subtree(tree, losses, 0)[1]


def test_a_split_of_no_gain_stays_at_zero_and_goes_at_any_other_alpha():
    tree = assemble(chain_shape(2), 0, 0.5, [1, 2], np.full((2, 1), 0.1), 1)
    assert_array_equal(pruning_path(tree)[0], [0, LEAST_ALPHA])
    assert [prune_by_cost(tree, alpha).n_leaves for alpha in (0, 1e-300)] == [2, 1]


def test_a_long_chain():
    targets = np.random.default_rng(0).normal(size=(5000, 1)) * np.linspace(9, 1, 5000)[:, None]
    tree = assemble(chain_shape(5000), 0, np.arange(9999), 1, targets, 1)
    alphas, impurities = pruning_path(tree)
    assert_allclose(impurities[[0, -1]], [0, targets.var()])
    middle = len(alphas) // 2
    loss, leaves = best_subtree(tree, node_losses(tree), alphas[middle])
    assert loss == pytest.approx(impurities[middle])
    assert prune_by_cost(tree, alphas[middle]).n_leaves == leaves
