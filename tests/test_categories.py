"""Sets of levels, and the charge that keeps thin levels from memorising."""

import pickle

import numpy as np
import pandas as pd
import pytest

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, split_candidates
from tests.problems import TASKS, make_tree, task_id

SPLITTERS = ["best", "hist", "random"]


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("n_rows", [30, 3000])
def test_an_identifier_gets_no_importance(splitter, n_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"id": [f"c{row}x" for row in range(n_rows)], "x": rng.integers(9, size=n_rows)}
    )
    y = X["x"] + rng.normal(0, 2, n_rows) > 4
    model = DecisionTreeClassifier(splitter=splitter, random_state=0).fit(X, y)
    assert model.feature_importances_.tolist() == [0, 1]
    assert b"c17x" not in pickle.dumps(model)


@pytest.mark.kernels
def test_a_tiny_table_splits_until_pure():
    rng = np.random.default_rng(1)
    cells = np.array(np.unravel_index(rng.permutation(27)[:14], (3, 3, 3))).T
    X, y = pd.DataFrame(np.array(list("abc"))[cells], columns=list("pqr")), rng.integers(2, size=14)
    assert DecisionTreeClassifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("task", [TASKS[0], TASKS[2], TASKS[4], TASKS[7]], ids=task_id)
def test_a_thousand_levels_with_signal_are_used(task, splitter):
    rng = np.random.default_rng(2)
    level = rng.integers(1000, size=20_000)
    truth = rng.integers(task[1] or 2, size=1000)[level]
    y = np.where(rng.random(len(level)) < 0.1, 0, truth)
    X = np.column_stack([level, rng.random(len(level))])
    model = make_tree(task, splitter=splitter, max_depth=2, categorical_features=[0]).fit(X, y)
    assert np.mean(np.round(model.predict(X)) == truth) > 0.99


@pytest.mark.kernels
@pytest.mark.parametrize("task", [TASKS[1], TASKS[2]], ids=task_id)
def test_each_class_gets_its_ordering(task):
    for lone_class in range(3):
        level = np.tile(np.arange(6), 10)
        y = np.where(level % 2, lone_class, (lone_class + 1 + np.arange(60) // 30) % 3)
        model = make_tree(task, max_depth=1, categorical_features=[0]).fit(level[:, None], y)
        assert model.tree_.listed_levels(0).tolist() in ([0, 2, 4], [1, 3, 5])


@pytest.mark.kernels
def test_absolute_error_scans_levels_as_rows():
    level = np.tile([0, 1, 2, 3, np.nan], 6)[:, np.newaxis]
    y = np.tile([5.0, 1, 5, 1, 5], 6)
    model = DecisionTreeRegressor(criterion="absolute_error", categorical_features=[0]).fit(
        level, y
    )
    assert model.get_n_leaves() == 2
    np.testing.assert_array_equal(model.predict(level), y)


def test_monotonic_constraints_on_levels_are_refused():
    with pytest.raises(ValueError, match="categorical feature 'a'"):
        DecisionTreeRegressor(monotonic_cst=[1]).fit(pd.DataFrame({"a": list("xy")}), [0, 1])


@pytest.mark.parametrize("parameters", [{}, {"splitter": "hist"}, {"monotonic_cst": [0, 1, 0]}])
def test_the_first_candidate_is_the_nodes_own_split(parameters):
    rng = np.random.default_rng(3)
    X = pd.DataFrame({"pet": rng.choice(["ant", "bee", "cow", None], 900), "x": rng.random(900)})
    X["noise"] = rng.random(900)
    y = (X["pet"] == "bee") + X["x"] + rng.normal(0, 0.3, 900) > 0.8
    limits = {"max_depth": 3, "class_weight": "balanced", "min_weight_fraction_leaf": 0.05}
    model = DecisionTreeClassifier(**limits, **parameters).fit(X, y)
    tree = model.tree_
    loss = tree.impurity * tree.weighted_n_node_samples
    for node in np.flatnonzero(tree.left > 0):
        table = pd.DataFrame(split_candidates(model, X, y, node))
        gain = loss[node] - loss[node + 1] - loss[tree.right[node]]
        assert table["score"].is_monotonic_decreasing
        assert table["feature"][0] == X.columns[tree.feature[node]]
        assert table["gain"][0] == pytest.approx(gain / tree.weighted_n_node_samples[node])
        assert table["left_rows"][0] == tree.n_node_samples[node + 1]
        np.testing.assert_equal(table["threshold"][0], tree.threshold[node])
    assert "'bee'" in repr(split_candidates(model, X, y))
    with pytest.raises(ValueError, match="node must be"):
        split_candidates(model, X, y, 99)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_many_classes_do_not_hide_a_predictive_column(criterion):
    rng = np.random.default_rng(4)
    level = rng.integers(100, size=2000)
    X, model = level[:, np.newaxis], make_tree((criterion, 20, 1), categorical_features=[0])
    assert model.fit(X, level % 20).score(X, level % 20) == 1
    assert model.fit(X, rng.integers(20, size=2000)).get_n_leaves() == 1


@pytest.mark.kernels
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_the_random_splitter_draws_every_division_of_levels(criterion):
    X, y = pd.DataFrame({"level": list("abcd") * 3}), np.tile([0.0, 1, 2, 9], 3)
    divisions = set()
    for seed in range(80):
        model = DecisionTreeRegressor(criterion=criterion, splitter="random", random_state=seed)
        leaves = model.set_params(max_depth=1).fit(X, y).apply(X[:4])
        divisions.add(tuple(leaves == leaves[0]))
    assert len(divisions) == 2**3 - 1
    assert (True,) * 4 not in divisions
