"""fasttree's estimators under scikit-learn's checks, and inside its meta-estimators."""

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fasttree

FAMILIES = [
    ("DecisionTree", {"splitter": "best"}),
    ("DecisionTree", {"splitter": "hist"}),
    ("DecisionTree", {"splitter": "random"}),
    ("ExtraTree", {}),
    ("RandomForest", {"n_estimators": 5, "splitter": "best"}),
    ("RandomForest", {"n_estimators": 5, "splitter": "hist"}),
    ("ExtraTrees", {"n_estimators": 5}),
]
ESTIMATORS = [
    getattr(fasttree, family + task)(**params)
    for family, params in FAMILIES
    for task in ["Classifier", "Regressor"]
]


def expected_failures(estimator):
    if not getattr(estimator, "bootstrap", False):
        return {}
    reason = "Under bootstrap, weights are draw probabilities, not repeats."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ["dense", "sparse"]
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


# Shallow trees on these rows meet no ties, so both libraries must grow the same ones.
@pytest.fixture(scope="module")
def classes():
    X, y = make_classification(1000, 6, n_informative=4, flip_y=0.2, random_state=0)
    return X.astype(np.float32), y


def both(name, **params):
    return [
        getattr(library, name)(random_state=0, **params) for library in [fasttree, sklearn.tree]
    ]


@pytest.mark.parametrize(
    "wrap",
    [
        pytest.param(lambda tree: make_pipeline(StandardScaler(), tree), id="Pipeline"),
        pytest.param(lambda tree: BaggingClassifier(tree, 5, random_state=0), id="Bagging"),
        pytest.param(lambda tree: AdaBoostClassifier(tree, n_estimators=5), id="AdaBoost"),
        pytest.param(lambda tree: CalibratedClassifierCV(tree, cv=3), id="Calibrated"),
    ],
)
def test_meta_estimator_matches_scikit_learn(wrap, classes):
    X, y = classes
    trees = both("DecisionTreeClassifier", max_depth=2, min_samples_leaf=30)
    ours, theirs = (wrap(tree).fit(X, y).predict_proba(X) for tree in trees)
    assert_allclose(ours, theirs, atol=1e-9)


def test_grid_search_in_two_processes_matches_scikit_learn(classes):
    ours, theirs = (
        GridSearchCV(tree, {"max_depth": [1, 2, 3]}, cv=3, n_jobs=2).fit(*classes)
        for tree in both("DecisionTreeClassifier", min_samples_leaf=30)
    )
    assert ours.best_params_ == theirs.best_params_
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_permutation_importance_matches_scikit_learn(classes):
    ours, theirs = (
        permutation_importance(tree.fit(*classes), *classes, random_state=0).importances
        for tree in both("DecisionTreeClassifier", max_depth=3, min_samples_leaf=30)
    )
    assert ours.max() > 0
    assert_array_equal(ours, theirs)


@pytest.mark.parametrize("features", [[3], [0, 3]])
def test_partial_dependence_matches_scikit_learn(features):
    X, y = make_friedman1(500, random_state=0)
    X = X.astype(np.float32)
    ours, theirs = (
        partial_dependence(tree.fit(X, y), X, features, grid_resolution=8, method="brute").average
        for tree in both("DecisionTreeRegressor", max_depth=4, min_samples_leaf=10)
    )
    assert np.ptp(ours) > 0
    assert_allclose(ours, theirs)
