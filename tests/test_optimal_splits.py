"""Every node's split reaches the impurity that brute force does."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csc_array

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.oracle import assert_same_tree, check_tree
from tests.problems import TASKS, make_table, make_targets, make_tree, make_weights, task_id

pytestmark = pytest.mark.kernels
every_task = pytest.mark.parametrize("task", TASKS, ids=task_id)
quick = settings(max_examples=30, deadline=None, derandomize=True, database=None)
seeds, weight_kinds = st.integers(0, 2**32 - 1), st.sampled_from(["none", "counts", "real"])
CELLS = st.sampled_from([np.nan, -np.inf, -2.5, -0.0, 0.0, 1e-300, 1.0, 1 + 2e-16, 7.0, np.inf])


@every_task
@quick
@given(
    rows=st.lists(st.tuples(CELLS, CELLS, st.floats(-3, 3)), min_size=4, max_size=24),
    seed=seeds,
    weights=weight_kinds,
    splitter=st.sampled_from(["best", "hist"]),
    min_samples_leaf=st.integers(1, 3),
    min_weight_fraction_leaf=st.sampled_from([0.0, 0.0, 0.17]),
)
def test_small_tables(task, rows, seed, weights, **parameters):
    rng, X = np.random.default_rng(seed), np.array(rows)
    y, w = make_targets(task, X[:, 2], rng), make_weights(rng, len(X), weights)
    check_tree(make_tree(task, **parameters).fit(X, y, w), X, y, w)


@every_task
@pytest.mark.parametrize("weights", ["none", "real"])
def test_tables_large_enough_for_histograms(task, weights):
    rng = np.random.default_rng(0)
    n_rows = 120 if task[0] == "absolute_error" else 400
    X, signal = make_table(rng, n_rows, (2, 7, 25, 110), missing=0.1)
    y, w = make_targets(task, signal, rng), make_weights(rng, n_rows, weights)
    check_tree(make_tree(task, max_depth=4).fit(X, y, w), X, y, w)


@pytest.mark.parametrize("task", [TASKS[0], TASKS[4]], ids=task_id)
@quick
@given(seed=seeds, weights=weight_kinds, splitter=st.sampled_from(["best", "hist"]))
def test_sets_of_levels(task, seed, weights, splitter):
    rng = np.random.default_rng(seed)
    levels = np.append(np.arange(5.0), rng.integers(5, size=45))
    X = np.column_stack([levels, rng.integers(3, size=50)])
    y, w = (
        make_targets(task, rng.normal(size=5)[levels.astype(int)], rng),
        make_weights(rng, 50, weights),
    )
    X[5:, 0][rng.random(45) < 0.1] = np.nan
    model = make_tree(task, categorical_features=[0], splitter=splitter).fit(X, y, w)
    check_tree(model, X, y, w, categorical=[0])


@pytest.mark.parametrize("task", [TASKS[0], TASKS[2], TASKS[4], TASKS[7]], ids=task_id)
@pytest.mark.parametrize("splitter", ["best", "hist", "random"])
@pytest.mark.parametrize("max_features", [None, 1, 4])
def test_sparse_gives_the_dense_tree(task, splitter, max_features):
    rng = np.random.default_rng(1)
    X, signal = make_table(rng, 150, (2, 7, 40, 5000) * 3)
    X[rng.random(X.shape) < np.linspace(0.2, 1, 12)] = 0
    y, w = (
        make_targets(task, signal, rng),
        make_weights(rng, 150, "real" if max_features else "none"),
    )
    parameters = {
        "splitter": splitter,
        "max_features": max_features,
        "max_bins": 9,
        "random_state": 0,
    }
    dense = make_tree(task, **parameters).fit(X, y, w)
    sparse = make_tree(task, **parameters).fit(csc_array(X), y, w)
    assert_same_tree(dense.tree_, sparse.tree_)
    np.testing.assert_array_equal(sparse.apply(csc_array(X)), dense.apply(X))


@pytest.mark.parametrize("task", [TASKS[1], TASKS[4]], ids=task_id)
def test_best_first_takes_the_largest_gain_each_time(task):
    rng = np.random.default_rng(2)
    X, signal = make_table(rng, 300)
    y = make_targets(task, signal, rng)
    full = make_tree(task).fit(X, y).tree_
    assert_same_tree(full, make_tree(task, max_leaf_nodes=10**30).fit(X, y).tree_)
    loss = full.impurity * full.weighted_n_node_samples
    gain = np.where(full.left < 0, -1, loss - loss[full.left] - loss[full.right])
    leaves = {0}
    for n_leaves in range(2, 12):
        node = max(leaves, key=gain.__getitem__)
        leaves ^= {node, full.left[node], full.right[node]}
        tree = make_tree(task, max_leaf_nodes=n_leaves).fit(X, y).tree_
        reached = (tree.impurity * tree.weighted_n_node_samples)[tree.left < 0].sum()
        assert (tree.n_leaves, reached) == (n_leaves, pytest.approx(loss[list(leaves)].sum()))


@pytest.mark.parametrize("task", [TASKS[0], ("entropy", 2, 1), *TASKS[4::2], TASKS[7]], ids=task_id)
@pytest.mark.parametrize("splitter", ["best", "hist", "random"])
def test_predictions_are_monotonic(task, splitter):
    rng = np.random.default_rng(3)
    X, signal = make_table(rng, 200, (7, 40, 5000), missing=0.05)
    y = make_targets(task, signal + 3 - 6 * np.sin(3 * np.nan_to_num(X[:, 1])), rng)
    model = make_tree(task, splitter=splitter, monotonic_cst=[0, -1, 1], random_state=0).fit(X, y)
    predict = (lambda X: model.predict_proba(X)[:, 1]) if task[1] else model.predict
    assert model.get_n_leaves() > 5
    for step in ([0, -0.1, 0], [0, 0, 0.1]):
        assert (predict(X + step) >= predict(X)).all()


def test_a_light_child_is_counted_afresh():
    """Subtraction would leave the small targets' sums as the rounding error of the large ones."""
    rng = np.random.default_rng(4)
    X, signal = make_table(rng, 400, (5, 7, 9))
    y = np.where(X[:, 0] < -0.4, 1e15 * (1 + rng.random(400)), signal)
    small = X[:, 0] >= -0.4
    whole = DecisionTreeRegressor(max_depth=4).fit(X, y)
    alone = DecisionTreeRegressor(max_depth=3).fit(X[small], y[small])
    np.testing.assert_allclose(whole.predict(X[small]), alone.predict(X[small]))


@pytest.mark.parametrize("task", TASKS[:3] + TASKS[4:6], ids=task_id)
def test_weights_of_any_size_still_fit_every_row(task):
    rng = np.random.default_rng(5)
    X, signal = make_table(rng, 100, (9, 10**6))
    y = make_targets(task, signal, rng)
    model = make_tree(task).fit(X, y, 10.0 ** rng.uniform(-40, 0, 100))
    np.testing.assert_allclose(model.predict(X), y)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_units_of_targets_and_weights_do_not_matter(scale):
    rng = np.random.default_rng(6)
    X, y = make_table(rng, 100)
    w = make_weights(rng, 100, "real")
    plain = DecisionTreeRegressor(max_depth=4).fit(X, y, w)
    scaled = DecisionTreeRegressor(max_depth=4).fit(X, y * scale, w / scale)
    np.testing.assert_array_equal(plain.tree_.threshold, scaled.tree_.threshold)
    np.testing.assert_allclose(plain.predict(X), scaled.predict(X) / scale)


def test_ties_between_features_favour_no_column():
    rng = np.random.default_rng(7)
    X, y = np.tile(rng.random((600, 1)), 4), rng.integers(2, size=600)
    model = DecisionTreeClassifier().fit(X, y)
    assert model.feature_importances_.min() > 0.15
    assert_same_tree(model.tree_, DecisionTreeClassifier().fit(X, y).tree_)


def test_cuts_that_gain_nothing_make_no_chain():
    rng = np.random.default_rng(8)
    X, y = rng.random((500, 2)), rng.random(500) < 0.05
    model = DecisionTreeRegressor(criterion="absolute_error").fit(X, y)
    assert model.score(X, y) == 1 and model.get_depth() < 80


def test_poisson_on_a_wide_range():
    X, y = [[0], [1], [2]], [1, 2, 1e11]
    assert DecisionTreeRegressor(criterion="poisson").fit(X, y).predict(X).tolist() == y


def test_the_target_of_a_weightless_row_is_never_read():
    model = DecisionTreeRegressor().fit([[0], [1], [2], [3]], [1e300, 1, 2, 9], [0, 1, 1, 1])
    assert model.tree_.threshold[0] == 2.5


@pytest.mark.kernels
@pytest.mark.parametrize(("outlier", "weight"), [(1e17, 1e-60), (1e30, 1e-80), (1e5, 1.0)])
def test_an_outlier_in_the_first_row_costs_no_precision(outlier, weight):
    y, weights = 1e9 + np.random.default_rng(0).normal(size=50), np.ones(50)
    y[0], weights[0] = outlier, weight
    tree = make_tree(TASKS[4], max_depth=1).fit(np.zeros((50, 1)), y, weights).tree_
    mean = np.average(y, weights=weights)
    assert tree.value.item() == pytest.approx(mean, rel=1e-14)
    assert tree.impurity[0] == pytest.approx(np.average((y - mean) ** 2, weights=weights), rel=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_one_heavy_row_does_not_mislead_gini(seed):
    """The reference works in fractions, and so without rounding."""
    rng = np.random.default_rng(seed)
    y, weights = rng.integers(3, size=40), rng.uniform(1, 2, 40)
    weights[3] = 2.0**30

    def loss(rows):
        sums = [sum(map(Fraction, weights[rows][y[rows] == label])) for label in range(3)]
        return sum(sums) - sum(total**2 for total in sums) / sum(sums)

    losses = [loss(slice(cut)) + loss(slice(cut, None)) for cut in range(1, 40)]
    tree = make_tree(TASKS[1], max_depth=1).fit(np.arange(40.0)[:, np.newaxis], y, weights).tree_
    assert losses[tree.n_node_samples[1] - 1] - min(losses) < 1e-4


@pytest.mark.parametrize("seed", range(6))
def test_no_poisson_leaf_predicts_zero_after_subtracted_histograms(seed):
    """Large groups are peeled off. What rounding leaves of their targets is no target."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(9), [70, *(60 * 2 ** np.arange(8))])
    X = np.column_stack([np.eye(9)[group, 1:], rng.integers(2, size=len(group))])
    y = np.where(group > 0, 1 + (group + rng.random(len(group))) / 20, 0)
    y[0] = 0.05
    assert make_tree(TASKS[6]).fit(X, y).tree_.value.min() > 0
