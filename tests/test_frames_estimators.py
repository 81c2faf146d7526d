"""Frames through the estimators, from `fit` to `predict`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

pytestmark = pytest.mark.filterwarnings("error")


def animals(*names):
    return pd.DataFrame({"animal": pd.Categorical(names, dict.fromkeys(filter(None, names)))})


def test_levels_match_by_label_and_an_unseen_one_is_routed_as_missing():
    X = animals(*["ant", "bee", "cow", None] * 10)
    model = DecisionTreeRegressor().fit(X, [1, 2, 3, 4] * 10)
    assert_array_equal(model.predict(animals("cow")), [3])
    assert_array_equal(model.predict(animals("cow", "bee", "ant")), [3, 2, 1])
    with pytest.warns(UserWarning, match=r"'animal' has levels unseen at fit in 1 row \('dog'\)"):
        assert_array_equal(model.predict(animals("dog", None)), [4, 4])


def test_every_library_gives_the_same_tree_and_each_row_alone_the_same_answer():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "plan": rng.choice(["plus", "basic", "family", None], 200),
            "seats": pd.array(rng.choice([1, 2, 3, None], 200), "Int64"),
            "active": rng.random(200) < 0.5,
            "joined": pd.to_datetime(rng.integers(1.6e9, 1.7e9, 200), unit="s", utc=True),
            "notes": None,
        }
    )
    y = rng.normal(size=200) + 3 * (X["plan"] == "family") + X["active"] + X["seats"].isna()
    model = DecisionTreeRegressor(max_depth=6).fit(X, y)
    expected = model.predict(X)
    for same in [X.astype({"plan": "category"}), X.astype(object), pl.from_pandas(X), pa.table(X)]:
        tree = DecisionTreeRegressor(max_depth=6).fit(same, y).tree_
        assert_array_equal(tree.threshold, model.tree_.threshold)
        assert_array_equal(tree.category_levels, model.tree_.category_levels)
        assert_array_equal(model.predict(same), expected)
    for row, record in enumerate(X[:20].to_dict("records")):
        assert model.predict(pd.DataFrame([record])) == expected[row]


def test_an_unused_identifier_is_silent_and_a_used_one_warns():
    X = pd.DataFrame({"id": [f"c-{row}" for row in range(60)], "row": range(60)})
    y = np.arange(60) >= 30
    with pytest.warns(UserWarning, match="'row' looks like an identifier") as caught:
        model = DecisionTreeClassifier().fit(X, y)
    assert caught[0].filename == __file__
    assert_array_equal(model.predict(X.assign(id="new")), y)
