import copy
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import load_digits, make_friedman1

import fasttree
from fasttree import RandomForestClassifier, RandomForestRegressor
from tests.oracle import assert_same_tree

NAMES = ["RandomForestClassifier", "RandomForestRegressor"]
NAMES += ["ExtraTreesClassifier", "ExtraTreesRegressor"]


def data_for(name):
    if name.endswith("Classifier"):
        return load_digits(return_X_y=True)
    return make_friedman1(1800, noise=1, random_state=0)


@pytest.mark.parametrize("name", NAMES)
def test_scores_as_scikit_learn_does(name):
    X, y = data_for(name)
    ours, theirs = (
        getattr(library, name)(60, random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2])
        for library in (fasttree, ensemble)
    )
    assert ours == pytest.approx(theirs, abs=0.015)


@pytest.mark.parametrize("name", NAMES)
def test_predictions_are_the_trees_mean_to_the_bit_for_any_n_jobs(name):
    X, y = data_for(name)
    method = "predict_proba" if name.endswith("Classifier") else "predict"
    one, two = (getattr(fasttree, name)(30, n_jobs=n, random_state=0).fit(X, y) for n in (1, 2))
    expected = sum(getattr(tree, method)(X) for tree in one.estimators_) / 30
    for model in (one, two, pickle.loads(pickle.dumps(two))):
        for rows in (slice(None), slice(1), slice(100)):
            np.testing.assert_array_equal(getattr(model, method)(X[rows]), expected[rows])
    np.testing.assert_array_equal(getattr(two, method)(csr_array(X)), expected)


@pytest.mark.parametrize("max_features", [1, 1.0])
def test_each_tree_is_a_fit_on_its_sample(max_features):
    X, y = make_friedman1(500, noise=1, random_state=0)
    forest = RandomForestRegressor(3, max_features=max_features, random_state=0).fit(X, y)
    for tree, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        assert_same_tree(tree.tree_, clone(tree).fit(X, y, np.bincount(rows, minlength=500)).tree_)


def test_frames_reach_every_tree():
    X = pd.DataFrame({"pet": ["ant", "bee", "cow", None] * 20, "x": np.arange(80) % 3})
    y = np.where(X["pet"] == "bee", "yes", "no")
    forest = RandomForestClassifier(5, max_features=None, random_state=0).fit(X, y)
    for model in (forest, *forest.estimators_):
        np.testing.assert_array_equal(model.predict(X[["x", "pet"]]), y)


def test_editing_estimators_changes_predictions():
    X, y = make_friedman1(100, random_state=0)
    forest = RandomForestRegressor(4, random_state=0).fit(X, y)
    forest.predict(X)
    del forest.estimators_[1:]
    np.testing.assert_array_equal(forest.predict(X), forest.estimators_[0].predict(X))


def test_balanced_evens_out_weight():
    forest = RandomForestClassifier(3, class_weight="balanced", bootstrap=False)
    shares = forest.fit([[0], [0]], [0, 1], [1, 9]).predict_proba([[0]])
    assert shares[0] == pytest.approx([0.5, 0.5])


def test_a_row_never_out_of_bag_is_nan_and_unscored():
    X, y = np.arange(20.0)[:, np.newaxis], 100 + np.arange(20.0)
    with pytest.warns(UserWarning, match="OOB"):
        forest = RandomForestRegressor(oob_score=True, random_state=0).fit(X, y, [20] + [1] * 19)
    assert np.isnan(forest.oob_prediction_).tolist() == [True] + [False] * 19
    assert forest.oob_score_ > 0.8


def test_a_warm_start_equals_one_fit_and_refuses_other_classes():
    X, y = load_digits(n_class=3, return_X_y=True)
    forest = RandomForestClassifier(3, warm_start=True, random_state=0).fit(X, y)
    forest.set_params(n_estimators=6).fit(X, y)
    cold = RandomForestClassifier(6, random_state=0).fit(X, y)
    np.testing.assert_array_equal(forest.predict_proba(X), cold.predict_proba(X))
    with pytest.raises(ValueError, match="warm_start needs"):
        forest.set_params(n_estimators=9).fit(X, y + 1)


def warm_start(first, second, y, **parameters):
    forest = RandomForestRegressor(5, warm_start=True, random_state=0, **parameters).fit(first, y)
    return forest.set_params(n_estimators=6).fit(second, y)


def test_a_warm_start_refuses_a_column_of_another_kind():
    dates = pd.DataFrame({"day": pd.date_range("2020", periods=60)})
    with pytest.raises(ValueError, match="another kind or other levels in column 'day'"):
        warm_start(dates, dates.astype("int64") / 1e6, np.arange(60.0))


@pytest.mark.parametrize("later", [1.0, np.nan])
def test_a_warm_start_remembers_gaps_and_columns(later):
    X = pd.DataFrame({"a": np.tile([np.nan, 0, 1], 40), "b": 0.0})
    y = np.tile([9.0, 0, 3], 40)
    forest = warm_start(X, X.assign(a=later), y, handle_unknown="error")
    last = forest.estimators_[-1].predict(X)
    np.testing.assert_allclose(forest.predict(X), (5 * y + last) / 6)


def test_trees_from_another_forest(tmp_path):
    def fit(levels):
        X = pd.DataFrame({"level": list(levels) * 50})
        return RandomForestRegressor(4, random_state=0).fit(X, (X["level"] == "c") * 1.0)

    forest, X = fit("abc"), pd.DataFrame({"level": ["b", "c"]})
    forest.estimators_ += fit("cba").estimators_
    assert forest.predict(X).tolist() == [0, 1]
    forest.estimators_ += fit("bc").estimators_
    uses = forest.predict, partial(fasttree.explain, forest)
    for use in (*uses, lambda _: fasttree.save(forest, tmp_path / "model")):
        with pytest.raises(ValueError, match="other levels in column 'level'"):
            use(X)


def test_edited_values_reach_each_forest_that_has_the_tree():
    X, y = make_friedman1(100, random_state=0)
    whole = RandomForestRegressor(4, random_state=0).fit(X, y)
    part = copy.copy(whole)
    part.estimators_ = whole.estimators_[:2]
    assert (whole.predict(X) != part.predict(X)).any()
    for member in whole:
        member.tree_.value[:] = 7
    assert set(whole.predict(X)) == set(part.predict(X)) == {7}


def test_extra_trees_gain_as_much_from_categories_as_from_their_codes():
    rng = np.random.default_rng(0)
    codes = pd.DataFrame(rng.integers(8, size=(3000, 5))).add_prefix("c")
    y = sum(rng.normal(size=8)[codes[name]] for name in codes) + rng.normal(size=3000)
    ours, theirs = (
        library.ExtraTreesRegressor(30, random_state=0)
        .fit(X[:2000], y[:2000])
        .score(X[2000:], y[2000:])
        for library, X in [(fasttree, codes.astype("category")), (ensemble, codes)]
    )
    assert ours > theirs - 0.005
