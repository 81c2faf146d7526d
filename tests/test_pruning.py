"""`prune`, `prune_on` and the pruning path of fitted estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree as scikit_learn
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_friedman1
from sklearn.exceptions import NotFittedError
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import train_test_split

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree.tree.losses import squared_losses
from tests.oracle import assert_same_tree


@pytest.fixture(scope="module")
def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)


def test_tied_branches_are_one_step():
    X, y = np.arange(4.0)[:, None], [0, 1, 10, 11]
    path = DecisionTreeRegressor(ccp_alpha=99).cost_complexity_pruning_path(X, y)
    assert_allclose(path.ccp_alphas, [0, 0.125, 25])
    assert_allclose(path.impurities, [0, 0.25, 25.25])


def test_the_path_is_scikit_learns():
    X, y = make_friedman1(200, random_state=0)
    weights = np.random.default_rng(0).uniform(0.5, 2, 200)
    ours, theirs = (
        kind(min_samples_leaf=4).cost_complexity_pruning_path(X.astype(np.float32), y, weights)
        for kind in (DecisionTreeRegressor, scikit_learn.DecisionTreeRegressor)
    )
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    assert_allclose(ours.impurities, theirs.impurities)


def test_breast_cancer(cancer):
    X, X_test, y, y_test = cancer
    model = DecisionTreeClassifier().fit(X, y)
    assert model.cost_complexity_pruning_path(X, y).ccp_alphas[-1] == pytest.approx(0.3435, 1e-3)
    assert model.prune(0.00686).get_n_leaves() in (6, 7)
    assert 0.912 <= model.prune(0.00686).score(X_test, y_test) <= 0.930
    small = model.prune(0.02648)
    found = small.get_n_leaves(), small.score(X, y), small.score(X_test, y_test)
    assert found == pytest.approx((3, 0.932, 0.889), abs=1e-3)
    assert model.prune(0.1692).get_n_leaves() == 2


def test_pruning_equals_refitting_and_leaves_the_original_alone():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.choice([*"abcdefg", None], 150), "price": rng.random(150)})
    y = np.where(X["shop"].isin(["a", "d"]) ^ (rng.random(150) < 0.2), "yes", "no")
    model = DecisionTreeClassifier().fit(X, y)
    alphas = model.cost_complexity_pruning_path(X, y).ccp_alphas
    sizes = [model.prune(alpha).get_n_leaves() for alpha in alphas]
    assert np.all(np.diff(sizes) < 0)
    for limit in range(1, sizes[0] + 2, 3):
        pruned = model.prune(max_leaves=limit)
        assert pruned.get_n_leaves() == max(size for size in sizes if size <= limit)
        refitted = clone(pruned).fit(X, y)
        assert_same_tree(pruned.tree_, refitted.tree_)
        assert_array_equal(pruned.predict(X), refitted.predict(X))
    assert (model.ccp_alpha, model.get_n_leaves()) == (0, sizes[0])


def test_a_chain_over_a_thousand_deep():
    X, y = np.arange(1100.0)[:, None], np.arange(1100) % 2
    model = DecisionTreeClassifier().fit(X, y)
    assert model.prune(1e-6).get_depth() == model.prune_on(X, y).get_depth() > 1000
    assert model.prune(max_leaves=1).get_n_leaves() == 1


@pytest.mark.parametrize("offset", [0, 1e9])
def test_node_losses_against_each_nodes_rows(offset):
    rng = np.random.default_rng(0)
    X, y, weights = rng.random((90, 2)), offset + rng.random((90, 2)), rng.random(40)
    tree = DecisionTreeRegressor().fit(X[40:], y[40:]).tree_
    errors = np.square(y[:40, None] - tree.value[:, :, 0]).mean(axis=2)
    expected = weights @ (errors * tree.decision_path(X[:40]).toarray())
    found = squared_losses(tree, tree.apply(X[:40]), y[:40], weights, False)
    assert_allclose(found, expected, atol=1e-12)


def test_validation_data_prunes_at_least_as_well_as_any_alpha(cancer):
    X, X_val, y, y_val = cancer
    model, weights = DecisionTreeClassifier().fit(X, y), np.linspace(0, 3, len(y_val))
    alphas = model.cost_complexity_pruning_path(X, y).ccp_alphas
    pruned = model.prune_on(X_val, y_val, weights)
    losses = [
        brier_score_loss(y_val, tree.predict_proba(X_val)[:, 1], sample_weight=weights)
        for tree in (pruned, *map(model.prune, alphas))
    ]
    assert losses[0] <= min(losses[1:]) + 1e-15
    assert 1 < pruned.get_n_leaves() < model.get_n_leaves()
    assert_same_tree(pruned.prune_on(X_val, y_val, weights).tree_, pruned.tree_)


def test_class_weights_weigh_the_validation_rows(cancer):
    X, X_val, y, y_val = cancer
    by_class = DecisionTreeClassifier(class_weight={0: 1, 1: 30}).fit(X, y).prune_on(X_val, y_val)
    by_row = DecisionTreeClassifier().fit(X, y, 1 + 29 * y).prune_on(X_val, y_val, 1 + 29 * y_val)
    assert_same_tree(by_class.tree_, by_row.tree_)


def test_validation_labels_match_by_label():
    X = np.arange(3.0)[:, None]
    model = DecisionTreeClassifier().fit(X, ["ant", "bee", "cow"])
    assert model.prune_on(X[2:], ["cow"]).predict_proba(X[2:])[0, 2] == 1
    assert model.prune_on(X[2:], ["ant"]).get_n_leaves() == 1
    with pytest.warns(UserWarning, match="'dog'.*left out"):
        assert model.prune_on(X[[2, 2]], ["dog", "cow"]).predict(X[2:]) == "cow"
    with pytest.raises(ValueError, match="not among the model's classes_"):
        model.prune_on(X, [0, 1, 2])
    with pytest.raises(ValueError, match="2 outputs"):
        model.prune_on(X, np.ones((3, 2)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"ccp_alpha": 1, "max_leaves": 2}, "exactly one"),
        ({"ccp_alpha": -1}, "ccp_alpha == -1"),
        ({"ccp_alpha": np.nan}, "finite"),
        ({"ccp_alpha": 0.001}, "already pruned"),
        ({"max_leaves": 0}, "max_leaves == 0"),
    ],
)
def test_bad_arguments(arguments, message):
    model = DecisionTreeRegressor(ccp_alpha=0.01)
    with pytest.raises(NotFittedError):
        model.prune(**arguments)
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1]], [0, 1]).prune(**arguments)
