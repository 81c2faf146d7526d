import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import mutual_info_score

from fasttree.impurity import entropy, gain, gain_ratio, gini, sse


def rows(*children):
    """Return labels and groups for children given as class counts."""
    counts = np.array(children)
    groups, labels = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
    return labels, groups


@pytest.mark.parametrize(
    ("counts", "expected_gini", "expected_entropy"),
    [
        ((10, 0), 0, 0),
        ((9, 1), 0.18, 0.469),
        ((7, 3), 0.42, 0.881),
        ((5, 5), 0.5, 1),
        ((4, 1), 0.32, 0.722),
        ((0, 0), 0, 0),
    ],
)
def test_class_counts(counts, expected_gini, expected_entropy):
    y = ["no"] * counts[0] + ["yes"] * counts[1]
    assert gini(y) == approx(expected_gini)
    assert entropy(y) == approx(expected_entropy, abs=5e-4)


@pytest.mark.parametrize(
    ("children", "gini_gain", "information", "ratio"),
    [
        ([(5, 0), (1, 4)], 0.32, 0.61, 0.61),
        ([(60, 0), (20, 20)], 0.12, 0.3219, 0.3315),
        ([(80, 10), (0, 10)], 0.1422, 0.2690, 0.5736),
        ([(1, 0)] * 80 + [(0, 1)] * 20, 0.32, 0.7219, 0.1087),
        ([(3, 4)], 0, 0, 0),
        ([(0, 0)], 0, 0, 0),
    ],
)
def test_worked_splits(children, gini_gain, information, ratio):
    y, groups = rows(*children)
    found = gain(y, groups), gain(y, groups, "entropy"), gain_ratio(y, groups)
    assert found == approx((gini_gain, information, ratio), abs=6e-5)


def test_information_gain_is_mutual_information():
    y, groups = np.random.default_rng(0).integers(6, size=(2, 500))
    found = gain(pd.Series(y, dtype="category"), pd.Series(groups).astype(str), "log_loss")
    assert found == approx(mutual_info_score(y, groups) / np.log(2))


def test_sums_of_squares():
    assert sse([]) == sse([1234.56] * 10) == 0
    y, groups = 1e8 + np.array([0, 0, 0, 1, 1, 1]), list("aaabbb")
    assert sse(y) == gain(y, groups, "sse") == 1.5
    assert gain(y, groups, "squared_error") == 0.25


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (gini, ([0, np.nan],), "y contains a missing"),
        (gini, (["a", np.nan],), "y contains a missing"),
        (entropy, (pd.array(["a", None], "string"),), "y contains a missing"),
        (gini, (np.eye(2),), "one column"),
        (sse, ([0, np.inf],), "infinity"),
        (gain, ([0, 1], ["a", None]), "groups contains a missing"),
        (gain, ([0, 1], [0]), "y has 2 rows, but groups has 1"),
        (gain, ([0, 1], [0, 1], "Gini"), "criterion must be one of"),
    ],
)
def test_bad_input(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
