"""The estimators that choose `ccp_alpha`, against a grid search that refits for every alpha."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import coo_array
from sklearn.datasets import make_classification, make_friedman1
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from fasttree import (
    DecisionTreeClassifier,
    DecisionTreeClassifierCV,
    DecisionTreeRegressor,
    DecisionTreeRegressorCV,
    export_text,
    to_sklearn,
)
from tests.oracle import assert_same_tree


def classes(n_classes=2):
    return make_classification(120, 5, n_informative=3, n_classes=n_classes, random_state=0)


def shops():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.choice([*"abcdefg", None], 120), "price": rng.random(120)})
    return X, np.where(X["shop"].isin(["a", "d"]) ^ (rng.random(120) < 0.2), "yes", "no")


def two_outputs():
    X, y = make_friedman1(60, random_state=0)
    return coo_array(X), np.column_stack([y, X[:, 0]])


@pytest.mark.parametrize(
    ("data", "scoring", "oracle_scoring", "options"),
    [
        (classes(), None, "neg_brier_score", {}),
        (classes(3), None, "neg_brier_score", {"min_samples_leaf": 0.02}),
        (shops(), "roc_auc", "roc_auc", {"class_weight": "balanced"}),
        (shops(), "accuracy", "accuracy", {}),
        (two_outputs(), None, "neg_mean_squared_error", {"max_depth": 3}),
        (two_outputs(), "r2", "r2", {"max_depth": 3}),
    ],
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_scores_equal_a_grid_searchs(data, scoring, oracle_scoring, options, is_weighted):
    X, y = data
    kind = DecisionTreeRegressorCV if y.ndim == 2 else DecisionTreeClassifierCV
    weighting = {"sample_weight": 1 + np.arange(len(y)) % 3} if is_weighted else {}
    model = kind(cv=3, scoring=scoring, **options).fit(X, y, **weighting)
    results = model.cv_results_
    plain = (DecisionTreeRegressor if y.ndim == 2 else DecisionTreeClassifier)(**options)
    search = GridSearchCV(plain, {"ccp_alpha": results["ccp_alpha"]}, cv=3, scoring=oracle_scoring)
    expected = search.fit(X, y, **weighting).cv_results_
    assert_allclose(results["mean_test_score"], expected["mean_test_score"], atol=1e-12)
    assert_allclose(results["standard_error"], expected["std_test_score"] / np.sqrt(2), atol=1e-12)
    assert model.best_score_ == pytest.approx(search.best_score_)
    assert results["n_leaves"][[model.best_index_, -1]].tolist() == [model.get_n_leaves(), 1]
    plain.set_params(ccp_alpha=model.ccp_alpha_).fit(X, y, **weighting)
    assert_same_tree(model.tree_, plain.tree_)


def test_one_standard_error_takes_the_smallest_tree_within_it():
    X, y = make_friedman1(400, noise=2, random_state=0)
    best, small = (DecisionTreeRegressorCV(rule=rule).fit(X, y) for rule in ("best", "1se"))
    results = pd.DataFrame(small.cv_results_)
    lowest = best.best_score_ - results["standard_error"][best.best_index_]
    within = results["n_leaves"][results["mean_test_score"] >= lowest]
    assert small.get_n_leaves() == within.min() < best.get_n_leaves()


def test_groups_keep_copies_of_a_row_from_vouching_for_it():
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(60), 5)
    X, y = rng.random((60, 3))[groups], rng.normal(size=60)[groups]
    assert DecisionTreeRegressorCV().fit(X, y).get_n_leaves() == 60
    grouped = DecisionTreeRegressorCV(cv=GroupKFold(5), rule="1se").fit(X, y, groups=groups)
    assert grouped.get_n_leaves() == 1


def test_held_out_targets_do_not_reach_the_folds_tree():
    (X, y), trees = shops(), []

    def note_tree(model, X, y):
        if model.ccp_alpha == 0:
            trees.append(model.tree_)
        return 0.0

    split = [(np.arange(80), np.arange(80, 120))]
    for labels in (y, np.append(y[:80], ["yes"] * 40)):
        DecisionTreeClassifierCV(cv=split, scoring=note_tree, class_weight="balanced").fit(
            X, labels
        )
    assert_same_tree(*trees)


def test_a_rare_class_gets_a_real_tree():
    X, y = make_classification(2000, weights=[0.95], class_sep=0.7, random_state=0)
    assert 1 < DecisionTreeClassifierCV().fit(X, y).get_n_leaves() < 20


def test_a_scorer_sees_at_most_a_hundred_alphas_and_every_small_tree():
    X, y = make_friedman1(600, random_state=0)
    cv = ShuffleSplit(1, random_state=0)
    every, some = (
        DecisionTreeRegressorCV(cv=cv, scoring=scoring).fit(X, y).cv_results_["n_leaves"]
        for scoring in (None, "r2")
    )
    assert len(some) <= 100 < len(every)
    assert {600, *every[-20:]} <= set(some)


def test_the_result_is_an_ordinary_tree():
    X, y = classes()
    model = DecisionTreeClassifierCV().fit(X, y)
    same = model.prune(max_leaves=1000)
    assert (type(same), same.ccp_alpha) == (DecisionTreeClassifier, model.ccp_alpha_)
    assert export_text(same) == export_text(model)
    assert_allclose(to_sklearn(model, X).predict_proba(X), model.predict_proba(X))
    assert len(model.cost_complexity_pruning_path(X, y).ccp_alphas) == len(
        model.cv_results_["ccp_alpha"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "2se"}, "'rule' parameter"),
        ({"scoring": "brier"}, "'scoring' parameter"),
        ({"cv": GroupKFold(2)}, "'groups' parameter"),
        ({"cv": []}, "no fold"),
        ({"cv": [([], [0])]}, "trains on no row"),
        ({"scoring": lambda model, X, y: np.nan}, "finite score"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifierCV(**options).fit(*classes())


@parametrize_with_checks([DecisionTreeClassifierCV(), DecisionTreeRegressorCV()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
