"""Parameters, labels and errors, and agreement with scikit-learn where no tie can interfere."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import tree as sklearn_tree
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.oracle import assert_same_tree

X = np.array([[0.0, 1], [1, 0], [2, 1], [3, 0]])


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("DecisionTreeClassifier", {"criterion": "gini", "class_weight": {0: 2.5}}),
        ("DecisionTreeClassifier", {"criterion": "log_loss", "min_impurity_decrease": 0.004}),
        ("DecisionTreeRegressor", {"min_samples_split": 0.1, "max_leaf_nodes": 12}),
        ("DecisionTreeRegressor", {"criterion": "poisson", "min_weight_fraction_leaf": 0.03}),
        ("DecisionTreeRegressor", {"monotonic_cst": [1, -1, 0], "ccp_alpha": 0.001}),
    ],
)
def test_the_tree_is_scikit_learns(name, parameters):
    rng = np.random.default_rng(0)
    table, weights = rng.random((2000, 3), np.float32), rng.random(2000)
    y = table @ [2, -1, 1] + 1 + rng.random(2000)
    y = y.astype(int) if name.endswith("Classifier") else y
    ours, theirs = (
        getattr(library, name)(max_depth=5, min_samples_leaf=20, **parameters).fit(
            table, y, weights
        )
        for library in (fasttree, sklearn_tree)
    )
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_allclose(ours.tree_.predict(table), theirs.tree_.predict(table), atol=1e-12)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize(
    "y",
    [
        np.array([True, False, True, False]),
        np.array([7, -3, 7, 10**12]),
        np.array([2.0, 5, 2, 5], np.float32),
        np.array([255, 0, 255, 0], np.uint8),
        np.array(["b", "a", "b", "a"]),
        pd.Series(["b", "a", "b", "a"], dtype="category"),
    ],
)
def test_labels_of_any_type_come_back(y):
    predictions = DecisionTreeClassifier().fit(X, y).predict(X)
    assert predictions.tolist() == list(y)
    assert predictions.dtype == np.asarray(y).dtype


@pytest.mark.parametrize(
    ("table", "y", "message"),
    [
        (X[:0], [], "0 sample"),
        (X[:, :0], [0, 1, 0, 1], "0 feature"),
        (X[:, 0], [0, 1, 0, 1], "2D array"),
        (X, [0, 1], "Number of labels=2"),
        (X, [0, 1, np.nan, 1], "y contains NaN"),
        (X, [0, 1, np.inf, 1], "y contains inf"),
        (X, None, "requires y"),
    ],
)
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_bad_data_is_named(kind, table, y, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(table, y)


@pytest.mark.parametrize(
    ("y", "message"), [([0.5, 1, 2, 3], "continuous"), (["a", None, "b", "a"], "missing")]
)
def test_bad_labels_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit(X, y)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="limit is 65,536"):
        DecisionTreeClassifier().fit(np.zeros((70_000, 1)), np.arange(70_000))


@pytest.mark.parametrize(
    "parameter",
    [
        {"max_bins": 1},
        {"max_bins": 65_536},
        {"splitter": "exact"},
        {"n_jobs": 0},
        {"handle_unknown": "drop"},
        {"class_weight": {0: -1, 1: 1}},
        {"monotonic_cst": [1]},
    ],
    ids=str,
)
def test_bad_parameters_are_named(parameter):
    with pytest.raises(ValueError, match=next(iter(parameter))):
        DecisionTreeClassifier(**parameter).fit(X, [0, 1, 0, 1])


@pytest.mark.parametrize("method", ["predict", "predict_proba", "apply", "decision_path"])
def test_predicting_needs_a_fit_and_its_width(method):
    model = DecisionTreeClassifier()
    with pytest.raises(NotFittedError):
        getattr(model, method)(X)
    with pytest.raises(ValueError, match="X has 1 features"):
        getattr(model.fit(X, [0, 1, 0, 1]), method)(X[:1, :1])


def test_only_values_can_be_edited_in_place():
    model = DecisionTreeRegressor().fit(X, [0, 1, 0, 1])
    model.predict(X)
    model.tree_.value *= 5
    assert model.predict(X).tolist() == [0, 5, 0, 5]
    with pytest.raises(ValueError, match="read-only"):
        model.tree_.children_left[0] = -1


def test_a_refit_drops_stale_names_but_not_a_subclasss_attributes():
    model = DecisionTreeRegressor().fit(pd.DataFrame(X, columns=["a", "b"]), [0, 1, 0, 1])
    model.mean_ = 3
    model.fit(X, [0, 1, 0, 1])
    assert model.mean_ == 3 and not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("splitter", ["best", "hist", "random"])
@pytest.mark.parametrize("max_features", [1, 4, 20])
@pytest.mark.parametrize("constant", [0.0, 3.0, np.nan])
def test_growth_goes_on_when_the_drawn_features_are_constant(splitter, max_features, constant):
    rng = np.random.default_rng(0)
    X = np.full((1500, 30), constant)
    X[:, [7, 29]] = rng.integers(-15, 15, (1500, 2))
    y = 100 * X[:, 7] + X[:, 29]
    model = DecisionTreeRegressor(splitter=splitter, max_features=max_features, random_state=0)
    np.testing.assert_array_equal(model.fit(X, y).predict(X), y)
    if not np.isnan(constant):
        assert_same_tree(model.tree_, clone(model).fit(csr_array(X), y).tree_, 1e-9)
