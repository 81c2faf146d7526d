"""`explain` on fitted estimators, against the shap package."""

import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.exceptions import NotFittedError

import fasttree
from fasttree import explain, to_sklearn

RNG = np.random.default_rng(0)
X = (RNG.integers(-8, 9, (300, 12)) * (RNG.random((300, 12)) < 0.7)).astype(np.float32)
NUMBERS = X[:, :2] * X[:, 2:4] + RNG.normal(size=(300, 2))
LABELS = np.column_stack([NUMBERS[:, 0] > 0, np.digitize(NUMBERS[:, 1], [-2, 2])])
X[RNG.random(X.shape) < 0.05] = np.nan


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (fasttree.DecisionTreeClassifier(), LABELS[:, 0]),
        (fasttree.DecisionTreeClassifier(class_weight="balanced"), LABELS[:, 1]),
        (fasttree.DecisionTreeRegressor(), NUMBERS[:, 0]),
        (fasttree.DecisionTreeRegressor(max_depth=5), NUMBERS),
        (fasttree.RandomForestClassifier(4, random_state=0), LABELS[:, 1]),
        (fasttree.RandomForestRegressor(4, random_state=0), NUMBERS[:, 0]),
    ],
)
def test_equal_to_shap(model, y):
    explainer = shap.TreeExplainer(to_sklearn(model.fit(X, y), X))
    explanation = explain(model, X)
    assert_allclose(explanation.values, explainer.shap_values(X), atol=1e-10, strict=True)
    assert_allclose(explanation.baseline, np.squeeze(explainer.expected_value), strict=True)


@pytest.mark.parametrize("y", [LABELS, LABELS > 0, np.zeros((300, 2))])
def test_several_outputs_of_classes(y):
    model = fasttree.DecisionTreeClassifier().fit(X, y)
    values, baseline = explain(model, X)
    for output, shares in enumerate(model.predict_proba(X)):
        totals = baseline[output] + values[:, :, output].sum(axis=1)
        assert_allclose(totals[:, : shares.shape[1]], shares, atol=1e-12)
        assert not totals[:, shares.shape[1] :].any()


def test_a_frames_columns_with_medians_for_values():
    frame = pd.DataFrame({"shop": RNG.choice([*"abcde", None], 300), "x": X[:, 0], "same": 1.0})
    y = 9 * frame["shop"].isin(["a", "d"]) + NUMBERS[:, 0]
    model = fasttree.DecisionTreeRegressor(criterion="absolute_error", max_depth=4).fit(frame, y)
    values, baseline = explain(model, frame)
    assert_allclose(baseline + values.sum(axis=1), model.predict(frame))
    assert values.any(axis=0).tolist() == [True, True, False]


def test_a_column_that_no_split_reads_may_hold_new_levels():
    frame = pd.DataFrame({"shop": "a", "x": NUMBERS[:, 0]})
    model = fasttree.DecisionTreeRegressor(handle_unknown="error").fit(frame, NUMBERS[:, 0])
    assert_array_equal(explain(model, frame.assign(shop="b")).values, explain(model, frame).values)


def test_threads_batches_and_sparsity_change_no_bit():
    model = fasttree.RandomForestRegressor(5, random_state=0).fit(X, NUMBERS[:, 0])
    rows = np.nan_to_num(X)
    values = explain(model, rows).values
    assert_array_equal(explain(model, rows[7:8]).values, values[7:8])
    assert_array_equal(explain(model.set_params(n_jobs=2), csr_array(rows)).values, values)


def test_bad_input():
    model = fasttree.DecisionTreeRegressor()
    with pytest.raises(NotFittedError):
        explain(model, X)
    with pytest.raises(ValueError, match="expecting 12 features"):
        explain(model.fit(X, NUMBERS), X[:, :3])
    with pytest.raises(TypeError, match="Expected a fasttree estimator"):
        explain(to_sklearn(model), X)
