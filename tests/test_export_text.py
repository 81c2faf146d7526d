"""`export_text` and `export_rules`: what they print must be what the model does."""

import ast
import operator
import re
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.tree
from export_models import GRADES, chain, mixed_frame, mixed_model, stump, two_outputs
from sklearn.exceptions import NotFittedError

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, export_rules, export_text
from fasttree.export.conditions import describe_question
from fasttree.tree.schema import Column, Schema


def reader(X):
    """Return a function that applies a printed condition to X, knowing nothing of the tree."""
    X = X.assign(
        grade=X["grade"].astype(object).map(dict(zip(GRADES, range(5), strict=True))),
        single=X["single"].astype(float),
        day=pd.to_datetime(X["day"]),
    )

    def value(name, text):
        if name == "grade":
            return GRADES.index(ast.literal_eval(text))
        if name == "wait":
            return pd.Timedelta(text.lstrip("-")) * (-1 if text[0] == "-" else 1)
        if X[name].dtype.kind == "M":
            return pd.Timestamp(text)
        return float(text) if "inf" in text else ast.literal_eval(text)

    @cache
    def holds(words):
        if words.endswith(" or missing"):
            words = words.removesuffix(" or missing")
            return holds(words) | holds(f"{re.search('|'.join(X), words)[0]} is missing")
        if words.endswith(" or unseen"):
            cells = X[words.split()[0]]
            return holds(words.removesuffix(" or unseen")) | cells.isin(["new", 15]).to_numpy()
        if " < " in words:
            lower, name, rest = re.fullmatch(r"(.*) < (\w+) (.*)", words).groups()
            return holds(f"{name} > {lower}") & holds(f"{name} {rest}")
        name, sign, text = re.fullmatch(r"(\w+) (<=|>|=|!=|in|not in|is) +(.*)", words).groups()
        present = X[name].notna().to_numpy()
        if sign == "is":
            return {"missing": ~present, "not missing": present}[text]
        if sign in ("<=", ">"):
            answers = {"<=": operator.le, ">": operator.gt}[sign](X[name], value(name, text))
        else:
            inside = X[name].isin(value(name, text) if "in" in sign else [value(name, text)])
            answers = inside if sign in ("=", "in") else ~inside
        return answers.to_numpy(bool, na_value=False) & present

    return holds


def test_each_rule_selects_the_rows_of_its_leaf():
    model, X = mixed_model(), mixed_frame(1500, seed=7, unseen=True)
    holds, leaves = reader(X), model.apply(X)
    rules = export_rules(model)
    assert len(rules) == model.tree_.n_leaves
    for rule in rules:
        parts = [part.strip("()") for part in rule["rule"].split(" and ")]
        assert len({re.search("|".join(X), part)[0] for part in parts}) == len(parts)
        selected = np.all([holds(part) for part in parts], axis=0)
        np.testing.assert_array_equal(selected, leaves == rule["leaf"], rule["rule"])


def test_following_the_text_gives_the_predictions():
    model, X = mixed_model(), mixed_frame(1500, seed=7, unseen=True)
    holds, path, followed = reader(X), [], np.full(len(X), -1)
    for line in export_text(model, max_depth=None).splitlines():
        indent, words = line.split("|--- ")
        del path[len(indent) // 4 :]
        if words.startswith("class: "):
            followed[np.all(path, axis=0)] = int(words.split()[1])
        else:
            path.append(holds(words))
    np.testing.assert_array_equal(followed, model.predict(X))


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
@pytest.mark.parametrize(
    "options",
    [{}, {"max_depth": 0}, {"spacing": 1, "decimals": 4}, {"show_weights": True}],
)
def test_the_format_is_scikit_learns(name, options):
    X, y = pd.DataFrame({"x": np.arange(10.0)}), [0, 0, 0, 0, 0, 2, 2, 2, 1, 2]
    theirs = getattr(sklearn.tree, name)().fit(X, y)
    expected = sklearn.tree.export_text(theirs, feature_names=["x"], **options)
    assert export_text(getattr(fasttree, name)().fit(X, y), **options) == expected


@pytest.mark.parametrize(
    ("x", "left", "right"),
    [
        ([7, 8, np.nan, np.nan], "x is not missing", "x is missing"),
        ([0.001, 0.001, 0.003, 0.003], "x <= 0.002", "x > 0.002"),
        ([1, np.nan, 2, 2], "(x <= 1.5 or missing)", "x > 1.5"),
        ([False, False, True, True], "x = False", "x = True"),
        ([date(2024, 2, d) for d in (1, 2, 5, 6)], "x <= 2024-02-03", "x > 2024-02-03"),
        (pd.to_timedelta([1, 200, 400, 500], "ns"), "x <= 0.0000003s", "x > 0.0000003s"),
        (pd.to_timedelta([-4, -3, -1, 0], "h"), "x <= -2h", "x > -2h"),
        (
            pd.date_range("2024-01-01", periods=4, tz="Asia/Tokyo"),
            "x <= 2024-01-02 03:00:00 UTC",
            "x > 2024-01-02 03:00:00 UTC",
        ),
        (pd.Categorical(GRADES[:4], GRADES, ordered=True), "x <= 'fair'", "x > 'fair'"),
    ],
)
def test_wording(x, left, right):
    assert [rule["rule"] for rule in export_rules(stump(x))] == [left, right]


def test_small_numbers_are_not_printed_as_zero():
    X = pd.DataFrame({"x": [0.001, 0.003]})
    assert export_text(DecisionTreeRegressor().fit(X, [0, 0.00042])).splitlines() == [
        "|--- x <= 0.002",
        "|   |--- value: [0.00]",
        "|--- x >  0.002",
        "|   |--- value: [0.00042]",
    ]


def test_describe_question():
    schema = Schema(2, ("a\nb", "town"), {1: Column("category", tuple("abcdefghijk"))})
    assert describe_question(schema, 0, 1.5, True, [], False) == r"a\nb <= 1.5"
    assert describe_question(schema, 0, -np.inf, True, [], True) == r"a\nb <= -inf or missing"
    assert describe_question(schema, 1, np.nan, True, [2], True) == "town != 'c' or missing"
    assert describe_question(schema, 1, np.nan, True, range(10), False) == "town = 'k' or unseen"
    assert describe_question(schema, 1, np.nan, True, [], False) == "town is anything"
    assert describe_question(schema, 1, np.nan, False, np.arange(9), True) == (
        "town in {'a', 'b', 'c', 'd', 'e', ... 4 more}"
    )


def test_a_chain():
    model, X = chain()
    assert model.tree_.max_depth > 1000
    assert "truncated branch of depth" in export_text(model)
    assert export_text(model, max_depth=None).count("class:") == len(X)
    assert max(len(rule["rule"]) for rule in export_rules(model)) < 50


def test_weighted_figures_are_labelled_and_observed_ones_are_not_weighted():
    X, y = pd.DataFrame({"x": [0] * 10 + [1] * 10}), ["stay"] * 17 + ["churn"] * 3
    rules = export_rules(DecisionTreeClassifier(class_weight="balanced").fit(X, y), X, y)
    assert "share_churn" not in rules[1]
    assert str(rules[1:]).splitlines() == [
        "leaf 2: if x > 0.5",
        "    then churn",
        "    fitted: rows 10, weighted rows 14.1176, weighted P(churn) 70.8%, "
        "weighted P(stay) 29.2%",
        "    observed: rows 10, P(churn) 30.0%, P(stay) 70.0%",
    ]


def test_rules_load_into_frames_and_agree_with_a_group_by():
    model, X = mixed_model(), mixed_frame(300, seed=3)
    y = pd.Series(np.arange(300) % 3)
    rules = export_rules(model, X, y)
    frame = pd.DataFrame(rules).set_index("leaf")
    assert pl.DataFrame(rules).shape == (len(rules), len(rules[0]))
    groups = (y == 2).groupby(model.apply(X))
    np.testing.assert_array_equal(frame.observed_rows, groups.size().reindex(frame.index).fillna(0))
    np.testing.assert_allclose(frame.observed_share_2, groups.mean().reindex(frame.index))
    reached = frame.loc[model.apply(X)]
    np.testing.assert_array_equal(reached.prediction, model.predict(X))
    np.testing.assert_allclose(reached.filter(regex="^share_"), model.predict_proba(X))
    assert "nan" not in str(rules)


def test_several_outputs():
    model, X, y = two_outputs()
    assert "weights: [[2.00, 0.00], [2.00, 0.00, 0.00]] class: [a, u]" in export_text(
        model, show_weights=True
    )
    assert "class: [B, W]" in export_text(model, class_names=[[*"AB"], [*"UVW"]])
    last = export_rules(model, X, y)[-1]
    assert (last["prediction[1]"], last["share_w[1]"], last["observed_share_b[0]"]) == ("w", 1, 1)
    model, X, y = two_outputs(regression=True)
    assert "value: [2.00, 50.00]" in export_text(model)
    assert [rule["observed_mean[1]"] for rule in export_rules(model, X, y)] == [10, 30, 50]


def test_a_single_leaf():
    model = stump([1, 2], ["a", "a"])
    assert export_text(model) == "|--- class: a\n"
    assert export_rules(model)[0]["rule"] == "always"


@pytest.mark.parametrize(
    ("export", "options", "message"),
    [
        (export_text, {"feature_names": ["a", "b"]}, "feature_names must contain 1"),
        (export_text, {"feature_names": "a"}, "list of names"),
        (export_text, {"class_names": ["a"]}, "class_names must contain 2"),
        (export_text, {"max_depth": -1}, "max_depth"),
        (export_text, {"spacing": 0}, "spacing"),
        (export_rules, {"y": [0]}, "y without X"),
        (export_rules, {"X": pd.DataFrame({"x": [0]}), "y": [0, 1]}, "y has shape"),
        (export_rules, {"X": pd.DataFrame({"x": [0]}), "y": ["0"]}, "not one of the classes"),
    ],
)
def test_bad_arguments(export, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        export(stump([0, 1, 2, 3]), **options)


def test_only_a_fitted_fasttree_tree_is_taken():
    with pytest.raises(NotFittedError):
        export_text(DecisionTreeClassifier())
    with pytest.raises(TypeError, match="Expected a fasttree estimator"):
        export_text(sklearn.tree.DecisionTreeClassifier().fit([[0]], [0]))
    with pytest.raises(TypeError, match=r"estimators_\[0\]"):
        export_text(fasttree.RandomForestClassifier(2).fit([[0], [1]], [0, 1]))
