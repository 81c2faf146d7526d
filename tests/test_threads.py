"""Threads, interruptions and processes."""

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from scipy.sparse import csr_array

from fasttree import DecisionTreeRegressor, RandomForestRegressor
from fasttree.growth import schedule, workspace
from tests.oracle import assert_same_tree
from tests.problems import TASKS, make_table, make_targets, make_tree, make_weights, task_id


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X, signal = make_table(rng, 20_000, (2, 7, 40, 200, 5000, 10**6) * 2, missing=0.03)
    return X, signal + rng.normal(size=len(X))


@pytest.mark.parametrize("task", [TASKS[0], TASKS[2], TASKS[4], TASKS[7]], ids=task_id)
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"splitter": "hist"},
        {"splitter": "random"},
        {"max_features": 1},
        {"max_leaf_nodes": 60},
        {"categorical_features": [1, 2, 4], "max_depth": 9},
        {"sparse": True, "max_depth": 3},
    ],
    ids=str,
)
def test_the_same_arrays_for_any_n_jobs(table, task, parameters, monkeypatch):
    monkeypatch.setattr(workspace, "MIN_SHARED_CELLS", 1)
    monkeypatch.setattr(schedule, "CELLS_PER_TURN", 1 << 14)
    rng, parameters = np.random.default_rng(1), dict(parameters)
    X, y, w = table[0], make_targets(task, table[1], rng), make_weights(rng, 20_000, "real")
    if parameters.pop("sparse", False):
        X = csr_array(np.where(X > 0.1, X, 0))
    one, *others = (
        make_tree(task, n_jobs=n_jobs, random_state=0, **parameters).fit(X, y, w)
        for n_jobs in (1, 2, 5)
    )
    for model in others:
        assert_same_tree(model.tree_, one.tree_)
        np.testing.assert_array_equal(model.predict(X), one.predict(X))


def test_the_same_arrays_when_weights_vanish_in_rounding(table, monkeypatch):
    monkeypatch.setattr(workspace, "MIN_SHARED_CELLS", 1)
    weights = 10.0 ** np.random.default_rng(2).uniform(-300, 0, len(table[1]))
    one, two = (DecisionTreeRegressor(max_depth=12, n_jobs=n).fit(*table, weights) for n in (1, 2))
    assert_same_tree(one.tree_, two.tree_)


def fit_and_predict(table):
    return DecisionTreeRegressor(n_jobs=2).fit(*table).predict(table[0][::-1])


def test_from_several_python_threads(table):
    with ThreadPoolExecutor(4) as pool:
        for predictions in pool.map(fit_and_predict, [table] * 4):
            np.testing.assert_array_equal(predictions, table[1][::-1])


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_fork(table):
    expected = fit_and_predict(table)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fit_and_predict, [table]).get(60), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    "kind", [DecisionTreeRegressor, partial(RandomForestRegressor, 2, bootstrap=False)]
)
def test_ctrl_c_stops_every_thread_and_keeps_the_earlier_model(kind, n_jobs, request):
    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # test runners may ignore it
    model = kind(n_jobs=n_jobs).fit([[0.0], [1.0]], [3.0, 3.0])
    X = np.arange(200_000.0)[:, np.newaxis]  # a chain, which would take a minute
    before = set(threading.enumerate())
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, X[:, 0] % 2)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
    assert model.predict([[5.0]]) == 3


def test_a_failed_refit_keeps_the_earlier_model():
    model = DecisionTreeRegressor().fit([[0], [1]], [3, 4])
    with pytest.raises(ValueError, match="NaN"):
        model.fit([[0, 0], [1, 1]], [3, np.nan])
    assert model.predict([[1]]) == 4


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, RandomForestRegressor])
def test_verbose_shows_a_bar(kind, table, capsys):
    kind(verbose=1, max_depth=2).fit(table[0][:500], table[1][:500])
    assert "100%" in capsys.readouterr().err
