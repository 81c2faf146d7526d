"""The packed nodes against a plain descent of the tree's own arrays."""

import numpy as np
import pytest

from fasttree import DecisionTreeRegressor, RandomForestRegressor
from fasttree.tree import traversal
from tests.problems import make_table

pytestmark = pytest.mark.kernels


def descend(tree, row):
    node = 0
    while tree.left[node] != -1:
        value = float(row[tree.feature[node]])
        is_left = (
            tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
        )
        node = tree.left[node] if is_left else tree.right[node]
    return node


def check(model, X):
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    expected = [[descend(tree, row) for tree in trees] for row in X]
    np.testing.assert_array_equal(model.apply(X).reshape(len(X), -1), expected)


@pytest.mark.filterwarnings("ignore:overflow encountered")  # only with the JIT off
@pytest.mark.parametrize(
    "column",
    [
        1 + np.arange(40) * 2.0**-52,
        1.7e9 + np.arange(40),
        np.arange(-20, 20) * 5e-324,
        np.r_[-np.inf, np.linspace(-1.7, 1.7, 38) * 1e308, np.inf],
        (2**53 - 40 + np.arange(40)).astype(np.int64),
        (1 + np.arange(40) * 2.0**-23).astype(np.float32),
    ],
    ids=["ulps", "seconds", "denormal", "huge", "int64", "float32 ulps"],
)
def test_values_that_float32_cannot_tell_apart(column):
    X, y = column[:, np.newaxis], np.random.default_rng(0).random(len(column))
    model = DecisionTreeRegressor().fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    check(model, model.tree_.threshold[:, np.newaxis])


@pytest.mark.parametrize("code_bits", [32, 7, 4])
def test_children_too_far_for_a_packed_node(code_bits, monkeypatch):
    monkeypatch.setattr(traversal, "CODE_BITS", code_bits)
    X, y = make_table(np.random.default_rng(0), 120, missing=0.1)
    check(RandomForestRegressor(3, random_state=0).fit(X, y), X)
    check(DecisionTreeRegressor().fit(X, y), np.asfortranarray(X)[::-1])


def test_a_forest_shares_its_arrays_with_its_trees():
    X, y = make_table(np.random.default_rng(0), 60)
    forest = RandomForestRegressor(3, random_state=0).fit(X, y)
    alone = [member.predict(X) for member in forest]
    np.testing.assert_allclose(forest.predict(X), np.mean(alone, axis=0))
    np.testing.assert_array_equal([member.predict(X) for member in forest], alone)
    assert forest[0].tree_.threshold.base is forest[2].tree_.threshold.base
    assert not forest[1].tree_.threshold.flags.writeable
