"""Worked examples, and faults that other tree libraries have had."""

import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_breast_cancer, load_iris, make_classification
from sklearn.model_selection import cross_val_score, train_test_split

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, split_candidates

pytestmark = pytest.mark.kernels
approx = pytest.approx


def column(values):
    return np.array(values, float).reshape(-1, 1)


def split_of(loader):
    X, y = loader(return_X_y=True)
    return train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)


@pytest.mark.parametrize(("criterion", "root"), [("gini", 1), ("entropy", 0), ("gain_ratio", 1)])
def test_tickets(criterion, root):
    X = np.repeat([[0, 0], [1, 0], [1, 0], [1, 1]], [60, 20, 10, 10], axis=0)
    y = np.repeat([0, 1], [80, 20])
    model = DecisionTreeClassifier(criterion=criterion).fit(X, y)
    assert model.tree_.feature[0] == root
    scores = {"gini": [0.1422, 0.12], "entropy": [0.3219, 0.2690], "gain_ratio": [0.5736, 0.3315]}
    found = [candidate["score"] for candidate in split_candidates(model, X, y)]
    assert found == approx(scores[criterion], abs=1e-4)


def test_churn_by_days():
    tree = (
        DecisionTreeClassifier().fit(column([10, 30, 60, 120, 200, 300]), [0, 0, 0, 1, 0, 1]).tree_
    )
    assert (tree.impurity[0], tree.threshold[0]) == (approx(0.444, abs=1e-3), 90)
    assert tree.impurity[[1, tree.right[0]]].mean() == approx(0.222, abs=1e-3)


def test_iris():
    X, X_test, y, y_test = split_of(load_iris)
    model = DecisionTreeClassifier(max_depth=3).fit(X, y)
    assert (model.tree_.feature[0], round(model.tree_.threshold[0], 2)) in [(2, 2.35), (3, 0.8)]
    assert model.score(X_test, y_test) == approx(0.956, abs=1e-3)


def test_breast_cancer_by_depth():
    X, X_test, y, y_test = split_of(load_breast_cancer)
    models = [DecisionTreeClassifier(max_depth=depth).fit(X, y) for depth in (1, 2, None)]
    assert [model.get_n_leaves() for model in models] in ([2, 4, 16], [2, 4, 19])
    assert [model.score(X, y) for model in models] == approx([0.932, 0.942, 1], abs=1e-3)
    assert [model.score(X_test, y_test) for model in models[:2]] == approx([0.889, 0.906], abs=1e-3)


@pytest.mark.parametrize(
    ("seed", "feature", "threshold"),
    [(0, 22, 110.05), (1, 22, 106.1), (2, 27, 0.115), (3, 20, 16.815), (4, 20, 17.005)],
)
def test_resampled_roots(seed, feature, threshold):
    X, _, y, _ = split_of(load_breast_cancer)
    rows = np.random.default_rng(seed).integers(0, len(y), size=len(y))
    tree = DecisionTreeClassifier(max_depth=1).fit(X[rows], y[rows]).tree_
    assert (tree.feature[0], tree.threshold[0]) == (feature, approx(threshold, abs=1e-3))


def test_noise_columns_take_importance():
    X, y = make_classification(
        1000, n_features=3, n_informative=3, n_redundant=0, n_clusters_per_class=1,
        flip_y=0.15, shuffle=False, random_state=0,
    )  # fmt: skip
    X = np.hstack([X, np.random.default_rng(0).normal(size=(1000, 10))])
    X, _, y, _ = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    model = DecisionTreeClassifier().fit(X, y)
    assert model.score(X, y) == 1
    assert model.feature_importances_[3:].sum() == approx(0.21, abs=0.02)


def test_sine():
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 6, 120))
    y, grid = np.sin(x) + rng.normal(0, 0.3, 120), np.linspace(0, 6, 300)
    models = [DecisionTreeRegressor(max_depth=d).fit(column(x), y) for d in (1, 2, 3, 5, 8, None)]
    stump = models[0].tree_
    assert stump.threshold[0] == approx(3.2412, abs=1e-4)
    assert stump.impurity * stump.n_node_samples @ [1, -1, -1] == approx(50.17, abs=1e-2)
    assert stump.value[1:, 0, 0] == approx([0.5460, -0.7487], abs=1e-4)
    assert [model.get_n_leaves() for model in models] == [2, 4, 8, 29, 87, 120]
    errors = [np.mean((model.predict(column(grid)) - np.sin(grid)) ** 2) for model in models]
    assert errors == approx([0.0907, 0.0625, 0.0333, 0.0564, 0.0971, 0.1035], abs=1e-4)


@pytest.mark.parametrize(
    ("categorical", "depth", "accuracy"), [(None, 2, 0.719), (None, 4, 0.791), ([0], 1, 0.9435)]
)
def test_twelve_levels(categorical, depth, accuracy):
    rng = np.random.default_rng(1)
    level = rng.integers(0, 12, 2000)
    y = np.isin(level, [1, 4, 7, 9]) ^ (rng.random(2000) < 0.05)
    model = DecisionTreeClassifier(max_depth=depth, categorical_features=categorical)
    assert cross_val_score(model, column(level), y).mean() == approx(accuracy, abs=6e-4)


@pytest.mark.parametrize("splitter", ["best", "hist"])
@pytest.mark.parametrize(
    "x",
    [1.7e9 + np.array([0, 10, 20, 30]), np.array([1, 2, 8, 9]) * 1e-9, [7, 7, np.nan, np.nan]],
)
def test_distinct_values_are_distinct(x, splitter):
    model = DecisionTreeClassifier(splitter=splitter).fit(column(x), [0, 0, 1, 1])
    assert model.apply(column(x)).tolist() == [1, 1, 2, 2]
    assert model.decision_path(column(x)).toarray().tolist() == [[1, 1, 0]] * 2 + [[1, 0, 1]] * 2


def test_an_offset_in_y_costs_no_precision():
    tree = DecisionTreeRegressor().fit(column(range(6)), 1e8 + np.repeat([0, 1], 3)).tree_
    assert (tree.threshold[0], tree.impurity[0]) == (2.5, 0.25)


def test_equal_targets_make_one_leaf():
    model = DecisionTreeRegressor().fit(column(range(10)), np.full(10, 1234.56))
    assert (model.get_n_leaves(), model.predict([[0]])[0]) == (1, 1234.56)


def test_the_threshold_itself_goes_left():
    model = DecisionTreeClassifier().fit(column([0.1, 0.2]), [0, 1])
    assert model.predict([[model.tree_.threshold[0]]]) == 0


def test_huge_values_do_not_overflow():
    model = DecisionTreeClassifier().fit(column([1.5e308, 1.7e308]), [0, 1])
    assert model.predict(column([-np.inf, 1.5e308, 1.7e308, np.inf])).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("w", [[1] * 6, [0.3] * 6, [0.3, 0.1, 0.7, 0.7, 0.1, 0.3]])
def test_the_lowest_of_tied_thresholds_wins(w):
    model = DecisionTreeClassifier(max_depth=1).fit(column(range(6)), [0, 0, 1, 1, 0, 0], w)
    assert model.tree_.threshold[0] == 1.5


@pytest.mark.parametrize("w", [[1, -1], [1, np.nan], [1, np.inf], [0, 0], [1], [[1], [1]]])
def test_bad_weights_are_named(w):
    with pytest.raises(ValueError, match="sample_weight"):
        DecisionTreeClassifier().fit(column([0, 1]), [0, 1], w)


def test_class_weight_keys_may_be_digits_as_text():
    model = DecisionTreeClassifier(class_weight={"1": 1, "2": 3})
    assert model.fit(column([0] * 4), list("1112")).predict_proba([[0]]).tolist() == [[0.5, 0.5]]


def test_balanced_evens_out_weight():
    model = DecisionTreeClassifier(class_weight="balanced").fit(column([0, 0]), [0, 1], [1, 9])
    assert model.predict_proba([[0]])[0] == approx([0.5, 0.5])


def test_sparse_with_int64_indices():
    X = csr_array(np.eye(4))
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    assert DecisionTreeClassifier().fit(X, [0, 0, 1, 1]).predict(X).tolist() == [0, 0, 1, 1]


def test_a_chain_over_a_thousand_deep():
    X, y = column(range(1100)), np.arange(1100) % 2
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert (model.get_depth(), model.score(X, y)) == (1099, 1)


@pytest.mark.parametrize("splitter", ["best", "hist"])
def test_a_weightless_row_moves_nothing(splitter):
    model = DecisionTreeClassifier(splitter=splitter).fit(column([0, 1, 10]), [0, 0, 1], [1, 0, 1])
    assert model.tree_.threshold[0] == 5


def test_leaf_size_counts_rows_not_weight():
    model = DecisionTreeRegressor(splitter="hist", min_samples_leaf=3)
    tree = model.fit(column(range(10)), np.arange(10), [100] + [1] * 9).tree_
    assert tree.n_leaves > 1 and tree.n_node_samples.min() >= 3
