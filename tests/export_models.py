"""Models and tables that the export tests share."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor

HOSTILE = [
    "R&D<5",
    'say "hi"',
    "it's",
    "back\\N\\",
    "&amp; <b>bold</b>",
    "$5 to $^",
    "x'); DROP TABLE t; --",
    "größe 大",
    "{a|b}",
]
GRADES = ["poor", "fair", "good", "fine", "ideal"]
EDGES = [-np.inf, -1.7e308, -2.5, 0.0, 5e-324, 1e-9, 0.1, 0.2, 0.3, 1.7e9, 1.5e308, np.inf]


def mixed_frame(n_rows, seed, unseen=False):
    """A column of every kind, each with gaps. With `unseen`, two have a level that is new."""
    rng = np.random.default_rng(seed)
    grades, colours = GRADES + ["new"] * unseen, [*"abcdefgh"] + ["new"] * unseen
    steps = rng.integers(-40, 40, (5, n_rows))
    noon = pd.Timestamp("2024-03-10 12:00")
    frame = pd.DataFrame(
        {
            "edge": rng.choice(EDGES, n_rows),
            "single": (rng.integers(0, 40, n_rows) / 10).astype(np.float32),
            "count": pd.array(rng.integers(-9, 9, n_rows), "Int64"),
            "flag": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "colour": pd.Categorical(rng.choice(colours, n_rows)),
            "code": pd.Categorical(rng.integers(10, 15 + unseen, n_rows)),
            "grade": pd.Categorical(rng.choice(grades, n_rows), grades, ordered=True),
            "day": [date(1970, 1, 1) + timedelta(int(step)) for step in steps[0]],
            "second": (noon + pd.to_timedelta(steps[1], "s")).as_unit("s"),
            "milli": (noon + pd.to_timedelta(steps[2] * 250, "ms")).as_unit("us"),
            "zoned": (noon + pd.to_timedelta(steps[3], "h"))
            .tz_localize("UTC")
            .tz_convert("America/New_York"),
            "wait": pd.to_timedelta(steps[4], "h").as_unit("us"),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.15)


@cache
def mixed_model(seed=0):
    """A tree of noise, so that it asks every kind of question."""
    y = np.random.default_rng(seed + 100).integers(0, 3, 500)
    return DecisionTreeClassifier(handle_unknown="ignore").fit(mixed_frame(500, seed), y)


@cache
def chain(n_rows=1100):
    X = np.arange(n_rows, dtype=float)[:, None]
    return DecisionTreeClassifier().fit(X, np.arange(n_rows) % 2), X


@cache
def hostile():
    """A tree that shows each hostile text as a column name, as a level and as a class."""
    n = len(HOSTILE)
    X = pd.DataFrame(
        {
            name: pd.Categorical(np.where(np.arange(2 * n) // 2 == i, name, "plain"))
            for i, name in enumerate(HOSTILE)
        }
    )
    X.loc[len(X)] = "plain"
    return DecisionTreeClassifier().fit(X, [*np.repeat(HOSTILE, 2), "none"]), X


def stump(x, y=(0, 0, 1, 1), **parameters):
    return DecisionTreeClassifier(max_depth=1, **parameters).fit(pd.DataFrame({"x": x}), list(y))


def two_outputs(regression=False):
    X = pd.DataFrame({"x": [0.0, 1, 2, 3]})
    if regression:
        return DecisionTreeRegressor().fit(X, y := [[1, 10], [1, 10], [2, 30], [2, 50]]), X, y
    y = np.array([["a", "u"], ["a", "u"], ["b", "v"], ["b", "w"]])
    return DecisionTreeClassifier().fit(X, y), X, y
