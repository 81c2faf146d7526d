"""`to_sklearn`, checked by scikit-learn's own prediction, shap and ONNX."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import shap
import sklearn.ensemble
import sklearn.tree
from export_models import GRADES, chain, stump, two_outputs
from scipy.sparse import csc_array
from skl2onnx import to_onnx
from sklearn.base import clone, is_classifier

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, to_sklearn

TREES = ["DecisionTreeClassifier", "DecisionTreeRegressor"]
TREES += ["ExtraTreeClassifier", "ExtraTreeRegressor"]
FORESTS = ["RandomForestClassifier", "RandomForestRegressor"]
FORESTS += ["ExtraTreesClassifier", "ExtraTreesRegressor"]


def decimals(n_rows, seed):
    """Two-digit decimals, so that a new row often lies on a threshold."""
    return np.random.default_rng(seed).integers(0, 200, (n_rows, 3)) / 100


def fit(name, X, **parameters):
    parameters |= {"n_estimators": 4} if name in FORESTS else {}
    model = getattr(fasttree, name)(random_state=0, **parameters)
    y = np.random.default_rng(9).normal(size=X.shape[0])
    return model.fit(X, np.where(y > 0, "yes", "no") if is_classifier(model) else y)


def scores(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TREES + FORESTS)
def test_the_copy_is_scikit_learns_own_and_predicts_the_same(name):
    X = pd.DataFrame(decimals(300, 0), columns=[*"abc"]).mask(decimals(300, 1) < 0.2)
    model = fit(name, X, min_samples_leaf=2)
    copy = pickle.loads(pickle.dumps(to_sklearn(model, X)))
    assert type(copy) is getattr(sklearn.tree if name in TREES else sklearn.ensemble, name)
    assert copy.min_samples_leaf == 2
    np.testing.assert_array_equal(copy.apply(X), model.apply(X))
    np.testing.assert_allclose(scores(copy, X), scores(model, X), atol=1e-12)
    np.testing.assert_allclose(copy.feature_importances_, model.feature_importances_)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_new_rows_on_a_threshold_keep_their_leaf_without_x(dtype):
    model = fit("DecisionTreeRegressor", decimals(400, 0).astype(dtype))
    X = decimals(5000, 1).astype(dtype)
    copy = to_sklearn(model)
    np.testing.assert_array_equal(copy.apply(X), model.apply(X))
    copy.tree_.threshold[:] = model.tree_.threshold
    assert np.any(copy.apply(X) != model.apply(X)) == (dtype is np.float64)


def test_x_settles_the_float32_that_is_in_doubt():
    model = DecisionTreeClassifier().fit([[1.0], [2.0]], [0, 1])
    assert to_sklearn(model, [[1.5]]).predict([[1.5]]) == [0]
    assert to_sklearn(model, [[1.5 + 1e-12]]).predict([[1.5 + 1e-12]]) == [1]
    with pytest.raises(ValueError, match="change leaf"):
        to_sklearn(model, [[1.5], [1.5 + 1e-12]])


def test_rows_that_float32_cannot_keep_apart_are_refused():
    x = 1.7e9 + np.array([0, 10, 20, 30])
    with pytest.raises(ValueError, match=r"change leaf.*'x'"):
        to_sklearn(stump(x), pd.DataFrame({"x": x}))
    with pytest.raises(ValueError, match="infinite in float32"):
        to_sklearn(stump(x), pd.DataFrame({"x": [1e300]}))


@pytest.mark.parametrize(
    "x",
    [
        pd.Categorical([*"aabb"]),
        pd.Categorical([10, 20, 30, 40], ordered=True),
        pd.date_range("2024-01-01", periods=4),
    ],
)
def test_splits_that_scikit_learn_would_misread_are_refused_by_name(x):
    with pytest.raises(ValueError, match="splits on 'x'"):
        to_sklearn(stump(x))


def test_an_ordered_category_is_read_as_its_position():
    x = pd.Categorical(GRADES[:4], GRADES, ordered=True)
    copy = to_sklearn(stump(x), pd.DataFrame({"x": x}))
    assert copy.predict(pd.DataFrame({"x": x.codes})).tolist() == [0, 0, 1, 1]


def test_sparse_rows_several_outputs_and_a_chain():
    sparse = csc_array(decimals(100, 0).clip(1) - 1)
    cases = [(fit("DecisionTreeRegressor", sparse), sparse), chain()]
    for model, X in [*cases, two_outputs()[:2], two_outputs(regression=True)[:2]]:
        np.testing.assert_array_equal(to_sklearn(model, X).predict(X), model.predict(X))


def test_the_copy_shares_nothing_and_can_be_fitted_again():
    X = decimals(100, 0)
    model = fit("DecisionTreeClassifier", X, splitter="hist", criterion="gain_ratio")
    before, copy = model.predict(X), to_sklearn(model)
    copy.tree_.value[:], copy.classes_[:] = 0, ""
    np.testing.assert_array_equal(model.predict(X), before)
    assert clone(copy).fit(X, before).score(X, before) == 1


def test_a_cross_validated_tree_becomes_a_plain_one():
    X = decimals(100, 0)
    model = fasttree.DecisionTreeRegressorCV().fit(X, X[:, 0].round() + decimals(100, 1)[:, 0])
    copy = to_sklearn(model, X)
    assert type(copy) is sklearn.tree.DecisionTreeRegressor
    assert copy.ccp_alpha == model.ccp_alpha_
    np.testing.assert_array_equal(copy.predict(X), model.predict(X))


@pytest.mark.parametrize("name", TREES[:2] + FORESTS[:2])
def test_shap_values_add_up_to_the_models_output(name):
    X = decimals(200, 0)
    model = fit(name, X, max_depth=5)
    explainer = shap.TreeExplainer(to_sklearn(model, X))
    total = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(total, scores(model, X), atol=1e-9)


@pytest.mark.parametrize("name", TREES[:2] + FORESTS[:2])
def test_onnx_gives_the_models_output(name):
    model, X = fit(name, decimals(200, 0)), decimals(1000, 1)
    rows = X.astype(np.float32)
    options = {"zipmap": False} if is_classifier(model) else None
    graph = to_onnx(to_sklearn(model), rows[:1], options=options)
    output = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})[-1]
    np.testing.assert_allclose(output.squeeze(), scores(model, X), atol=1e-5)


def test_an_unfitted_model_is_refused():
    with pytest.raises(ValueError, match="not fitted"):
        to_sklearn(DecisionTreeRegressor())
