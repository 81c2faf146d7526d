"""The screen spares work and decides nothing: with it and without it, a tree is the same."""

import numpy as np
import pytest

from fasttree.data import dense_encoding
from fasttree.growth import codes
from fasttree.growth.workspace import Workspace
from tests.oracle import assert_same_tree
from tests.problems import TASKS, make_table, make_targets, make_tree, make_weights, task_id

SCREENED_TASKS = [task for task in TASKS if task[0] != "absolute_error"]
N_VALUES = 2, 2, 7, 40, 200, 256, 700, 5000, 10**6, 10**6, 1
SETTINGS = [
    {},
    {"max_features": 4},
    {"max_features": 0.7, "min_samples_leaf": 3},
    {"max_features": 5, "categorical_features": [2, 3], "min_weight_fraction_leaf": 0.002},
    {"splitter": "hist"},
    {"splitter": "hist", "max_features": 4, "max_leaf_nodes": 90},
    {"splitter": "random"},
    {"splitter": "random", "max_features": 3},
]


def check(task, X, y, weights, parameters):
    screened = make_tree(task, random_state=0, **parameters).fit(X, y, weights)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Workspace, "_can_screen", lambda *_: False)
        plain = make_tree(task, random_state=0, **parameters).fit(X, y, weights)
    assert screened.get_n_leaves() > 1
    assert_same_tree(screened.tree_, plain.tree_, 1e-9)


@pytest.mark.parametrize("task", SCREENED_TASKS, ids=task_id)
@pytest.mark.parametrize("parameters", SETTINGS, ids=str)
@pytest.mark.parametrize(("kind", "missing"), [("none", 0), ("counts", 0.1), ("real", 0.02)])
def test_no_tree_changes(task, parameters, kind, missing):
    rng = np.random.default_rng(len(str(parameters)))
    X, signal = make_table(rng, 3000, N_VALUES, missing)
    check(task, X, make_targets(task, signal, rng), make_weights(rng, 3000, kind), parameters)


@pytest.mark.kernels
@pytest.mark.parametrize("task", [TASKS[0], TASKS[2], TASKS[5]], ids=task_id)
@pytest.mark.parametrize(
    ("n_rows", "parameters"),
    [
        (40, {}),
        (30, {"max_features": 0.8}),
        (40, {"splitter": "random"}),
        (600, {"max_features": 3, "max_depth": 3}),
    ],
    ids=str,
)
def test_each_method_on_a_small_table(task, n_rows, parameters):
    rng = np.random.default_rng(0)
    X, signal = make_table(rng, n_rows, (3, 40, 200, 5000, 10**6, 10**6, 10**6), missing=0.05)
    check(task, X, make_targets(task, signal, rng), make_weights(rng, n_rows, "none"), parameters)


@pytest.mark.parametrize("max_features", [3, None])
def test_a_cut_at_either_end_of_a_rough_bin(max_features):
    """Heavy tails and a rare class put the best cut among the few most extreme rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 8))
    parameters = {"max_features": max_features, "max_depth": 12}
    check(TASKS[0], X, rng.random(len(X)) < 0.003, None, parameters)
    check(TASKS[4], X, rng.standard_cauchy(len(X)), None, parameters)


@pytest.mark.parametrize("task", [TASKS[0], TASKS[4]], ids=task_id)
def test_constraints_that_forbid_the_best_cut(task):
    rng = np.random.default_rng(0)
    X, signal = make_table(rng, 4000, (7, 40, 200, 5000, 10**6) * 2)
    parameters = {"max_features": 4, "monotonic_cst": [-1, 1] * 5, "min_samples_leaf": 5}
    check(task, X, make_targets(task, signal, rng), make_weights(rng, 4000, "counts"), parameters)


def test_two_byte_bins_share_the_screens_bins():
    rng = np.random.default_rng(0)
    X, signal = make_table(rng, 5000, N_VALUES, missing=0.02)
    parameters = {"splitter": "hist", "max_bins": 2000, "max_features": 4}
    check(TASKS[4], X, make_targets(TASKS[4], signal, rng), None, parameters)


def test_the_order_in_which_raw_values_are_read_changes_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    X, signal = make_table(rng, 40_000, N_VALUES, missing=0.02)
    model = make_tree(TASKS[4], splitter="random", max_features=3, random_state=0, max_depth=9)
    by_rows = model.fit(X, signal).tree_
    monkeypatch.setattr(dense_encoding, "MIN_COPIED_CELLS", 0)
    assert len(X) > 8 * codes.MIN_COLUMN_ROWS
    assert_same_tree(model.fit(X, signal).tree_, by_rows)
    check(TASKS[4], X, signal, None, {"splitter": "random", "max_features": 3, "max_depth": 9})


@pytest.mark.kernels
def test_a_window_beyond_a_features_codes():
    """Weighted rows fool the screen about the leaf limit, so features with no window are tried."""
    rng = np.random.default_rng(0)
    X, signal = make_table(rng, 200, (3, 150) * 10, missing=0.2)
    y, weights = make_targets(TASKS[2], signal, rng), rng.integers(1, 9, size=200) * 1.0
    check(TASKS[2], X, y, weights, {"max_features": 4, "min_samples_leaf": 30})


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_drawn_thresholds_among_many_classes(criterion):
    task, rng = (criterion, 60, 1), np.random.default_rng(0)
    X, signal = make_table(rng, 3000, N_VALUES, missing=0.05)
    y, weights = make_targets(task, signal, rng), make_weights(rng, 3000, "counts")
    check(task, X, y, weights, {"splitter": "random", "max_features": 5})


@pytest.mark.kernels
@pytest.mark.parametrize("task", [TASKS[1], TASKS[4]], ids=task_id)
def test_tallies_that_go_to_the_scan_as_bins(task):
    """Weights hide the numbers of rows, which the leaf limit and the side for gaps depend on."""
    rng = np.random.default_rng(0)
    X, signal = make_table(rng, 900, (2, 3, 5, 60) * 3)
    X[rng.random(900) < 0.2, ::2] = np.nan
    parameters = {"max_features": 3, "max_depth": 2, "min_samples_leaf": 150}
    check(task, X, make_targets(task, signal, rng), make_weights(rng, 900, "real"), parameters)
