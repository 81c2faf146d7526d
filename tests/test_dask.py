"""Distributed fits against local ones, on a cluster of two worker processes."""

import logging
import subprocess
import sys
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.dummy import DummyRegressor

import fasttree
import fasttree.dask
from fasttree.dask import forest as dask_forest
from fasttree.dask import tree as dask_tree
from tests.oracle import assert_same_tree

N_ROWS = 1500
CUTS = [0, 0, 1, 400, 400, 1100, N_ROWS]  # two partitions are empty, and one is a single row


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GiB"}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def classifier(**parameters):
    return fasttree.DecisionTreeClassifier(splitter="hist", **parameters)


def regressor(**parameters):
    return fasttree.DecisionTreeRegressor(splitter="hist", **parameters)


def spread(data, cuts=CUTS):
    if data is None:
        return None
    if isinstance(data, np.ndarray):
        return da.from_array(data, chunks=(tuple(np.diff(cuts).tolist()), *data.shape[1:]))
    parts = [dask.delayed(data.iloc[start:stop]) for start, stop in pairwise(cuts)]
    return dd.from_delayed(parts, meta=data.iloc[:0], verify_meta=False)


def make_table():
    """Return few-valued columns with gaps, a target that the rows are sorted by, and weights."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 40, (N_ROWS, 5)) / 4
    signal = X[:, 0] + X[:, 1] * (X[:, 2] > 5) + rng.normal(size=N_ROWS)
    X[rng.random(X.shape) < 0.05] = np.nan
    order = np.argsort(signal)
    weights = rng.random(N_ROWS) * (rng.random(N_ROWS) < 0.9)
    weights[0] = 0  # a whole partition
    return X[order], signal[order], weights


X, SIGNAL, WEIGHTS = make_table()
TWO, FOUR = (SIGNAL > 7).astype(int), np.digitize(SIGNAL, [3, 7, 11])


def make_frame():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"])
    shop = np.array(list("pqrstu"), object)[(FOUR + rng.integers(0, 3, N_ROWS))]
    shop[500:520], shop[1200:1230] = "only here", None
    frame["shop"] = pd.array(shop, "str")
    frame["town"] = pd.Categorical(FOUR * 90 + rng.integers(0, 120, N_ROWS))
    frame["size"] = pd.Categorical.from_codes(rng.integers(0, 3, N_ROWS), list("SML"), ordered=True)
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 30, N_ROWS), "D")
    frame["late"] = np.where(np.arange(N_ROWS) < 1100, np.nan, rng.integers(0, 5, N_ROWS))
    frame["flag"] = rng.random(N_ROWS) < 0.5
    return frame


def check(estimator, X, y, weights=None, cuts=CUTS):
    local = clone(estimator).fit(X, y, weights)
    model = fasttree.dask.fit(estimator, spread(X, cuts), spread(y, cuts), spread(weights, cuts))
    assert model is estimator
    assert model.schema_ == local.schema_
    assert vars(model).keys() == vars(local).keys()
    assert_same_tree(model.tree_, local.tree_, 1e-7)
    return model


CASES = {
    "two classes": (classifier(), TWO, None),
    "weights": (classifier(min_weight_fraction_leaf=0.01), TWO, WEIGHTS),
    "four classes": (classifier(class_weight="balanced", min_samples_leaf=0.01), FOUR, WEIGHTS),
    "a class without weight": (classifier(class_weight={0: 0, 1: 2, 2: 1, 3: 1}), FOUR, None),
    "entropy": (classifier(criterion="entropy", min_impurity_decrease=0.002), FOUR, None),
    "gain ratio": (classifier(criterion="gain_ratio", max_depth=5), FOUR, None),
    "drawn features": (classifier(max_features=2, random_state=3, ccp_alpha=0.001), FOUR, None),
    "monotonic classes": (classifier(monotonic_cst=[1, 1, 0, -1, 0]), TWO, None),
    "monotonic numbers": (regressor(monotonic_cst=[1, 1, 0, -1, 0]), SIGNAL, WEIGHTS),
    "offset": (regressor(max_depth=6), SIGNAL + 1e9, None),
    "extreme units": (regressor(max_depth=6), SIGNAL * 1e-100, WEIGHTS * 1e200),
    "outliers": (regressor(max_depth=6), SIGNAL + 1e9 * (X[:, 3] == 0), None),
    "poisson": (regressor(criterion="poisson", max_depth=6), FOUR * 1.0, WEIGHTS),
    "two numbers": (regressor(max_depth=6), np.column_stack([SIGNAL, FOUR]), None),
    "two labels": (classifier(class_weight="balanced"), np.column_stack([TWO, FOUR]), None),
    "constant": (regressor(), np.full(N_ROWS, 0.1), WEIGHTS),
}


@pytest.mark.parametrize("case", CASES)
def test_tree_is_the_local_one(case):
    estimator, y, weights = CASES[case]
    check(clone(estimator), X, y, weights)


def test_tree_grown_wholly_from_summed_histograms(monkeypatch, caplog):
    monkeypatch.setattr(dask_tree, "SUBTREES_PER_THREAD", N_ROWS)
    with caplog.at_level(logging.DEBUG, "fasttree.dask"):
        check(classifier(max_depth=7), X, FOUR, cuts=list(range(0, N_ROWS + 1, 150)))
    assert "0 subtrees: 0 bytes of rows" in caplog.messages


def test_frame_with_levels_seen_in_one_partition():
    labels = pd.Series(np.array(["low", "mid", "high", "top"])[FOUR])
    model = check(classifier(), make_frame(), labels, pd.Series(WEIGHTS))
    assert model.classes_.tolist() == ["high", "low", "mid", "top"]
    assert np.isnan(model.tree_.threshold[:3]).any()


def test_categories_that_differ_by_partition(tmp_path):
    frame = make_frame()[["a", "shop"]].assign(y=SIGNAL)
    spread(frame).to_parquet(tmp_path)
    stored = dd.read_parquet(tmp_path).astype({"shop": "category"})
    model = fasttree.dask.fit(regressor(max_depth=5), stored[["a", "shop"]], stored["y"])
    assert_same_tree(model.tree_, clone(model).fit(frame[["a", "shop"]], SIGNAL).tree_, 1e-7)


def test_listed_categories_of_an_array():
    check(regressor(max_depth=5, categorical_features=[0]), X, SIGNAL)


def test_rare_values_that_no_sample_holds(monkeypatch):
    monkeypatch.setattr(dask_tree, "MAX_SAMPLE_ROWS", 1)
    rare = X.copy()
    rare[-3:, 4] = 20.5, 21.5, 22.5
    check(regressor(max_depth=4), rare, SIGNAL + 99 * (rare[:, 4] > 21))


def test_rows_reach_the_leaves_that_counted_them(monkeypatch):
    monkeypatch.setattr(dask_tree, "MAX_SAMPLE_ROWS", 1)
    noisy = X + np.random.default_rng(2).random(X.shape)
    y = da.from_array(SIGNAL, chunks=77)
    model = fasttree.dask.fit(regressor(max_depth=6), da.from_array(noisy, chunks=(400, 2)), y)
    is_leaf = model.tree_.left < 0
    counts = np.bincount(model.apply(noisy), minlength=len(is_leaf))
    assert_array_equal(counts[is_leaf], model.tree_.n_node_samples[is_leaf])
    assert model.score(noisy, SIGNAL) > clone(model).fit(noisy, SIGNAL).score(noisy, SIGNAL) - 0.02


@pytest.mark.parametrize(
    "forest",
    [
        fasttree.RandomForestClassifier(25, oob_score=True, random_state=0),
        fasttree.ExtraTreesRegressor(5, max_depth=6, random_state=0),
    ],
    ids=["random forest", "extra trees"],
)
def test_forest_is_the_local_one(forest):
    frame = make_frame()
    local = clone(forest).fit(frame, TWO)
    fasttree.dask.fit(forest, spread(frame), spread(pd.Series(TWO)))
    assert vars(forest).keys() == vars(local).keys()
    assert getattr(forest, "oob_score_", None) == getattr(local, "oob_score_", None)
    for member, expected in zip(forest, local, strict=True):
        assert member.get_params() == expected.get_params()
        assert_same_tree(member.tree_, expected.tree_)


def test_warm_start_adds_the_local_trees():
    forest = fasttree.RandomForestClassifier(2, warm_start=True, random_state=0).fit(X, TWO)
    fasttree.dask.fit(forest.set_params(n_estimators=5), spread(X), spread(TWO))
    assert_array_equal(forest.predict_proba(X), clone(forest).fit(X, TWO).predict_proba(X))


def test_forest_on_too_large_a_table_is_refused(monkeypatch):
    monkeypatch.setattr(dask_forest, "USABLE_MEMORY_SHARE", 1e-5)
    with pytest.raises(ValueError, match="RandomForestClassifier needs the whole table"):
        fasttree.dask.fit(fasttree.RandomForestClassifier(), spread(X), spread(TWO))


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (fasttree.DecisionTreeClassifier(), "splitter='best'"),
        (fasttree.ExtraTreeClassifier(), "splitter='random'"),
        (classifier(max_leaf_nodes=8), "max_leaf_nodes"),
        (regressor(criterion="absolute_error"), "absolute_error"),
        (regressor(max_depth=0), "max_depth"),
    ],
)
def test_refusals_come_before_any_work(estimator, name):
    unreadable = da.from_delayed(dask.delayed(int)("never computed"), (4, 2), float)
    with pytest.raises(ValueError, match=name):
        fasttree.dask.fit(estimator, unreadable, unreadable[:, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, spread(TWO)), "X must be a Dask array"),
        ((spread(X), TWO), "y must be a Dask"),
        ((spread(X), spread(TWO)[1:]), "X has 1500 rows, but y has 1499"),
        ((spread(X), spread(pd.Series(TWO), [0, N_ROWS])), "6 partitions, but y has 1"),
        ((spread(X, [0, 9, N_ROWS]), spread(pd.Series(TWO), [0, 8, N_ROWS])), "in one of its"),
        ((spread(X), spread(np.where(TWO, np.nan, 1))), "NaN"),
        ((spread(X), spread(TWO), spread(-WEIGHTS)), "Negative"),
        ((spread(X), spread(TWO), spread(0 * WEIGHTS)), "all weights zero"),
        ((spread(X)[:0], spread(TWO)[:0]), "0 sample"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fasttree.dask.fit(classifier(), *arguments)


def test_negative_counts_are_refused():
    with pytest.raises(ValueError, match="negative"):
        fasttree.dask.fit(regressor(criterion="poisson"), spread(X), spread(SIGNAL - 9))


def test_warnings_reach_the_client():
    frame = pd.DataFrame({"city": np.where(np.arange(N_ROWS) < 400, "Paris", "paris")})
    with pytest.warns(UserWarning, match="differ only in case"):
        fasttree.dask.fit(classifier(), spread(frame), spread(pd.Series(TWO)))


@pytest.mark.parametrize("y", [np.array(["no", "yes"])[TWO], np.column_stack([TWO, FOUR])])
@pytest.mark.parametrize("features", [X, make_frame()[::-1]], ids=["array", "frame"])
def test_predictions_are_lazy_and_local(features, y):
    model, lazy = classifier(max_depth=4).fit(features, y), spread(features)
    labels, shares = fasttree.dask.predict(model, lazy), fasttree.dask.predict_proba(model, lazy)
    assert_array_equal(labels.compute(), model.predict(features))
    expected = model.predict_proba(features)
    if y.ndim == 1:
        shares, expected = [shares], [expected]
    for found, wanted in zip(shares, expected, strict=True):
        assert_array_equal(found.compute(), wanted)
    if isinstance(features, pd.DataFrame):
        assert_array_equal(labels.compute().index, features.index)


def test_import_leaves_dask_alone():
    code = "import fasttree, sys; sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_killed_worker_changes_nothing(client, monkeypatch):
    data = spread(X), spread(SIGNAL), spread(WEIGHTS)
    expected = fasttree.dask.fit(regressor(), *data)
    open_children, killed = dask_tree.Growth._open_children, []

    def kill_then_open(growth, parents):
        if parents[0].depth == 2:
            (address, *_), *_ = client.who_has(growth.layouts[-1:]).values()
            nannies = client.cluster.workers.values()
            (nanny,) = (each for each in nannies if each.worker_address == address)
            client.sync(nanny.process.process.kill)
            killed.append(address)
        open_children(growth, parents)

    monkeypatch.setattr(dask_tree.Growth, "_open_children", kill_then_open)
    model = fasttree.dask.fit(regressor(), *data)
    assert len(killed) == 1
    assert killed[0] not in client.nthreads()
    assert_same_tree(model.tree_, expected.tree_)


def test_a_weightless_outlier_changes_nothing():
    check(regressor(), X, np.where(WEIGHTS > 0, SIGNAL, 1e200), WEIGHTS)


def test_bytes_in_either_order():
    check(regressor(), X.astype(">f8"), SIGNAL)


def test_predict_refuses_other_models():
    with pytest.raises(TypeError, match="fasttree tree or forest"):
        fasttree.dask.predict(DummyRegressor().fit(X, SIGNAL), spread(X))


def test_an_adaptive_cluster_without_workers_starts_one():
    options = {"n_workers": 0, "processes": False, "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as idle:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        model = fasttree.dask.fit(regressor(max_depth=2), spread(X), spread(SIGNAL), client=idle)
    assert_same_tree(model.tree_, regressor(max_depth=2).fit(X, SIGNAL).tree_, 1e-7)
