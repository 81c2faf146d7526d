"""SHAP values of bare trees, against the definition."""

from itertools import combinations
from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csc_array

from fasttree.tree.contributions import contributions
from fasttree.tree.traversal import Router
from tests.handmade import assemble, chain_shape, expected_value, random_rows, random_tree


def explained(trees, table):
    return contributions(trees, Router(trees), table)


def shapley_values(tree, row):
    n = len(row)
    sets = [frozenset(known) for size in range(n + 1) for known in combinations(range(n), size)]
    worth = {known: expected_value(tree, row, known) for known in sets}
    return [
        sum(
            (worth[known | {feature}] - worth[known]) / (n * comb(n - 1, len(known)))
            for known in sets
            if feature not in known
        )
        for feature in range(n)
    ]


@pytest.mark.parametrize("seed", range(12))
def test_the_definition_with_categories_gaps_and_repeated_features(seed):
    n_features = 2 + seed % 4
    tree = random_tree(seed, 1 + 3 * seed, n_features, n_outputs=1 + seed % 3)
    X = random_rows(seed, 6, n_features)
    values, baseline = explained([tree], X)
    assert_allclose(values, [shapley_values(tree, row) for row in X], atol=1e-13)
    assert_allclose(baseline, expected_value(tree, X[0], ()))


def test_trees_are_averaged_over_many_blocks_of_any_table():
    trees, X = [random_tree(seed, 1 + 20 * seed) for seed in range(3)], random_rows(0, 150)
    alone = [explained([tree], X[::-1])[0][::-1] for tree in trees]
    for table in (X.astype(np.float32), csc_array(X)):
        assert_allclose(explained(trees, table)[0], np.mean(alone, axis=0), atol=1e-14)


def test_a_path_of_hundreds_of_features():
    """Only the last leaf is not 0, and all features are alike, so they share its value equally."""
    n = 300
    weights = np.append(0.01 * 0.99 ** np.arange(n), 0.99**n)
    targets = np.eye(n + 1)[:, -1:]
    tree = assemble(chain_shape(n + 1), np.arange(2 * n + 1) // 2, 0.5, weights, targets, n)
    values, _ = explained([tree], np.array([np.ones(n), np.zeros(n)]))
    assert_allclose(values[0], (1 - 0.99**n) / n, rtol=1e-10)
    assert_allclose(values[1], -(0.99**n) / n, rtol=1e-10)


def test_a_chain_thousands_deep_with_weights_of_any_size():
    rng, n = np.random.default_rng(0), 2000
    features, weights = rng.integers(3, size=2 * n - 1), 10 ** rng.uniform(-20, 20, n)
    tree = assemble(chain_shape(n), features, np.arange(2 * n - 1), weights, rng.random((n, 1)), 3)
    X = rng.uniform(n, 3 * n, (2, 3))
    expected = [shapley_values(tree, row) for row in X]
    assert_allclose(explained([tree], X)[0], expected, atol=1e-12)
