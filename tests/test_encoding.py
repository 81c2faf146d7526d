"""Ranks, bins and memory layouts: how X was stored never shows in the tree."""

import tracemalloc

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array
from scipy.stats import rankdata

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree.data.ranking import rank_columns
from tests.oracle import assert_same_tree
from tests.problems import make_table

HIST = {"splitter": "hist"}


def thresholds(x, weights=None, **parameters):
    """Return every bin edge, by asking for a tree that needs them all."""
    model = DecisionTreeRegressor(**HIST, **parameters).fit(x[:, np.newaxis], rankdata(x), weights)
    return np.sort(model.tree_.threshold[model.tree_.left > 0])


@pytest.mark.kernels
def test_ranks_tell_apart_values_that_differ_in_the_last_bit():
    rng = np.random.default_rng(0)
    crowded = 1 + rng.integers(200, size=500) * 2.0**-52
    columns = np.array(
        [
            np.append(crowded[:-2], [-1e300, 1e300]),
            np.where(rng.random(500) < 0.05, crowded, rng.normal(size=500)),
            rng.choice([np.nan, -np.inf, -0.0, 0.0, 5e-324, np.inf], 500),
            np.full(500, np.nan),
            rng.normal(size=500).astype(np.float32),
        ]
    )
    entries = columns.copy()
    missing_codes = rank_columns(entries)
    for values, column, missing_code in zip(
        columns, entries.view("i8"), missing_codes, strict=True
    ):
        distinct, ranks = np.unique(values, return_inverse=True)
        np.testing.assert_array_equal(column, np.sort(ranks << 32 | np.arange(500)))
        assert missing_code == np.count_nonzero(~np.isnan(distinct))


@pytest.mark.parametrize("splitter", ["best", "hist", "random"])
def test_dtype_and_memory_order_do_not_matter(splitter):
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.integers(count, size=3000) for count in (2, 30, 300, 30000)])
    y = (X / X.max(axis=0)).sum(axis=1) + rng.normal(size=3000) > 2
    frozen = X.astype(np.float32)
    frozen.flags.writeable = False
    forms = X, frozen, np.asfortranarray(X, float), np.repeat(X * 1.0, 2, axis=1)[:, ::2]
    reference = DecisionTreeClassifier(splitter=splitter, random_state=0).fit(X * 1.0, y)
    for form in (*forms, X.astype(">f4"), X.tolist()):
        model = DecisionTreeClassifier(splitter=splitter, random_state=0).fit(form, y)
        assert_same_tree(model.tree_, reference.tree_)
        np.testing.assert_array_equal(model.apply(form), reference.apply(X * 1.0))


@pytest.mark.parametrize(("n_rows", "max_bins"), [(6, 255), (5000, 255), (5000, 4000)])
def test_hist_is_exact_on_few_values(n_rows, max_bins):
    rng = np.random.default_rng(2)
    X, y = make_table(rng, n_rows, (2, 40, max_bins), missing=0.1)
    y += rng.normal(size=n_rows)
    hist = DecisionTreeRegressor(**HIST, max_bins=max_bins).fit(X, y)
    assert_same_tree(hist.tree_, DecisionTreeRegressor().fit(X, y).tree_)


@pytest.mark.parametrize("splitter", ["best", "hist"])
@pytest.mark.parametrize("rare", [0.123, 3.0, 1e9, -np.inf, np.nan])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_value_that_occurs_once_gets_its_bin(splitter, rare, weighted):
    rng = np.random.default_rng(3)
    X, y = rng.choice([0.0, 1, 2, 4], size=(300_000, 1)), np.zeros(300_000, int)
    X[123_456], y[123_456] = rare, 1
    weights = rng.random(len(y)) if weighted else None
    assert DecisionTreeClassifier(splitter=splitter).fit(X, y, weights).score(X, y) == 1


def test_a_column_with_many_rare_values_is_still_exact():
    rng = np.random.default_rng(4)
    X = np.where(rng.random((50_000, 2)) < 0.02, rng.normal(size=(50_000, 2)), 0)
    y = X.sum(axis=1)
    assert_same_tree(*(DecisionTreeRegressor().fit(form, y).tree_ for form in (X, csr_array(X))))


def test_256_values_and_one_gap():
    x = np.arange(20_000.0) % 256
    for gap in (x[77], np.nan):
        x[77] = gap
        X, y = x[:, np.newaxis], np.nan_to_num(x, nan=-5)
        np.testing.assert_array_equal(DecisionTreeRegressor().fit(X, y).predict(X), y)


@pytest.mark.kernels
@pytest.mark.parametrize("max_bins", [2, 3, 16, 255])
def test_training_rows_land_where_they_were_counted(max_bins):
    rng = np.random.default_rng(5)
    X = np.column_stack([rng.normal(size=600), rng.pareto(0.1, 600), rng.integers(400, size=600)])
    X[rng.random(X.shape) < 0.05] = np.nan
    X[:3, 0] = -np.inf, np.inf, 1e308
    model = DecisionTreeRegressor(**HIST, max_bins=max_bins).fit(X, rng.normal(size=600))
    tree = model.tree_
    np.testing.assert_array_equal(model.decision_path(X).toarray().sum(axis=0), tree.n_node_samples)


@pytest.mark.parametrize("max_bins", [2, 5, 32, 255, 1000])
@pytest.mark.parametrize("dominant", [None, -9.0, 0.0, 9.0])
def test_nearly_all_bins_are_used(max_bins, dominant):
    rng = np.random.default_rng(6)
    x = rng.normal(size=60_000)
    if dominant is not None:
        x[rng.random(len(x)) < 0.9] = dominant
    assert 0.9 * max_bins <= len(thresholds(x, max_bins=max_bins)) + 1 <= max_bins


@pytest.mark.parametrize("quantile", [0.999, 0.9993, 0.9995])
def test_a_step_in_a_heavy_tail_is_found(quantile):
    x = np.random.default_rng(7).pareto(1.5, (400_000, 1))
    y = x[:, 0] > np.quantile(x, quantile)
    assert DecisionTreeRegressor(**HIST, max_depth=2).fit(x, y).score(x, y) >= 0.9


def test_edges_ignore_the_order_of_rows():
    x = np.random.default_rng(8).random(200_000)
    for form in (x, np.sort(x), np.sort(x).reshape(8, -1).T.ravel()):
        assert np.diff(thresholds(form), prepend=0, append=1).max() < 0.012


def test_edges_follow_weights():
    rng = np.random.default_rng(9)
    x = rng.random(3000)
    counts = np.where(x < 0.3, 9, 1)
    np.testing.assert_array_equal(thresholds(x, counts), thresholds(np.repeat(x, counts)))
    assert np.mean(thresholds(x, counts / 7, max_bins=10) < 0.3) > 0.7


def test_a_threshold_lies_midway_between_occupied_bins():
    rng = np.random.default_rng(10)
    x = rng.random(20_000)
    is_outer = (x < 0.2) | (x > 0.6)
    deep = DecisionTreeRegressor(**HIST).fit(
        np.column_stack([x, is_outer]), 9 * is_outer + (x > 0.6)
    )
    assert deep.tree_.threshold[deep.tree_.feature == 0] == pytest.approx([0.4], abs=0.01)


@pytest.mark.parametrize("weights", [None, np.linspace(0, 1, 400_000)])
def test_a_memory_map_is_never_copied(tmp_path, weights):
    X = np.random.default_rng(11).random((400_000, 40))
    X[:, 2], X[77, 2] = 0, 0.5  # no sample sees this, so the column is read again
    np.save(tmp_path / "X.npy", X)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    y = X[:, 0] + X[:, 1] > 1
    model = DecisionTreeClassifier(**HIST, max_depth=6).fit(X[:500], y[:500])
    tracemalloc.start()
    score = model.fit(X, y, weights).score(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > 0.95 and peak < X.nbytes / 2


def test_a_million_sparse_columns():
    X = random_array((100_000, 1_000_000), density=3e-6, format="csr", rng=0)
    y = X[:, :2000].sum(axis=1) > 0
    tree = DecisionTreeClassifier(max_depth=20).fit(X, y).tree_
    assert tree.max_depth == 20 and tree.feature.max() < 2000


def test_one_heavy_row_does_not_take_all_the_bins():
    x, weights = np.random.default_rng(12).random(5000), np.ones(5000)
    weights[0] = 1e10
    assert len(thresholds(x, weights)) > 200
