"""`export_sql` in real SQLite and DuckDB."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from export_models import chain, hostile, mixed_frame, mixed_model, stump, two_outputs

from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, export_sql


def in_sqlite(sql, frame):
    with closing(sqlite3.connect(":memory:")) as db:
        frame.to_sql("t", db, index=False)
        return [row[0] for row in db.execute(f"SELECT {sql} FROM t ORDER BY rowid")]


def in_duckdb(sql, frame, keep_nan=False):
    columns = {
        name: pa.array(cells, from_pandas=not (keep_nan and cells.dtype.kind == "f"))
        for name, cells in frame.items()
    }
    with duckdb.connect(config={"threads": 1}) as db:
        db.register("source", pa.table(columns))
        db.execute("CREATE TABLE t AS FROM source")
        return [row[0] for row in db.execute(f"SELECT {sql} FROM t").fetchall()]


def in_duckdb_with_nan(sql, frame):
    return in_duckdb(sql, frame, keep_nan=True)


@pytest.fixture(params=[in_sqlite, in_duckdb, in_duckdb_with_nan])
def run(request):
    return request.param


def as_documented(frame):
    return frame.assign(
        zoned=frame["zoned"].dt.tz_convert("UTC"), wait=frame["wait"] / pd.Timedelta(1, "us")
    )


@pytest.mark.parametrize("seed", [0, 1])
def test_every_kind_of_column_with_gaps_and_unseen_levels(run, seed):
    model, X = mixed_model(seed), mixed_frame(1500, seed=7, unseen=True)
    assert set(model.tree_.feature) >= set(range(X.shape[1]))
    assert run(export_sql(model, "leaf"), as_documented(X)) == model.apply(X).tolist()


def test_rules_hold_in_any_order(run):
    model, X = mixed_model(), mixed_frame(500, seed=8, unseen=True)
    first, *whens, last = export_sql(model, "leaf").splitlines()
    assert len(whens) == model.tree_.n_leaves
    backwards = "\n".join([first, *whens[::-1], last])
    assert run(backwards, as_documented(X)) == model.apply(X).tolist()


def test_values_at_and_beside_each_threshold(run):
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=200) * 10.0 ** rng.integers(-30, 30, 200), [0.1, 0.2])
    model = DecisionTreeRegressor().fit(pd.DataFrame({"x": x}), rng.normal(size=len(x)))
    at = model.tree_.threshold[model.tree_.feature == 0]
    probes = np.concatenate([at, np.nextafter(at, np.inf), np.nextafter(at, -np.inf)])
    for dtype in (np.float64, np.float32):
        X = pd.DataFrame({"x": probes.astype(dtype)})
        assert run(export_sql(model), X) == model.predict(X).tolist()


@pytest.mark.parametrize(
    "x",
    [
        [7, 8, np.nan, np.nan],
        [-np.inf, -np.inf, -1.7e308, 0],
        [0, 1.7e308, np.inf, np.inf],
        [1.5e308, 1.5e308, 1.7e308, 1.7e308],
    ],
)
def test_missing_and_infinite(run, x):
    model, X = stump(x), pd.DataFrame({"x": [*x, np.nan, -np.inf, np.inf, 0]})
    assert run(export_sql(model), X) == model.predict(X).tolist()


def test_integers_beyond_float64_round_as_in_the_model(run):
    model, X = stump([2.0**60] * 2 + [2.0**60 + 256] * 2), pd.DataFrame({"x": [2**60 + 1]})
    assert run(export_sql(model), X) == model.predict(X).tolist() == [0]


@pytest.mark.parametrize("style", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%d"])
def test_iso_text_of_any_precision(run, style):
    model = stump(pd.to_datetime(["2024-01-01"] * 2 + ["2024-01-03"] * 2))
    days = pd.date_range("2024-01-01", periods=3)
    assert run(export_sql(model), pd.DataFrame({"x": days.strftime(style)})) == [0, 0, 1]


def test_hostile_names_levels_and_classes(run):
    model, X = hostile()
    assert run(export_sql(model), X) == model.predict(X).tolist()
    assert '"R&D<5"' in export_sql(model)


def test_probability_of_a_named_class(run):
    model, X = stump([0, 0, 0, 1], ["no", "no", "yes", "yes"]), pd.DataFrame({"x": [0, 1]})
    assert run(export_sql(model, "proba", class_name="yes"), X) == [1 / 3, 1]


def test_a_chain_is_flat_and_small(run):
    model, X = chain()
    sql = export_sql(model)
    assert len(sql) < 200 * len(X)
    assert run(sql, pd.DataFrame({"feature_0": X[:, 0]})) == model.predict(X).tolist()


def test_a_rule_over_more_columns_than_sqlite_can_nest():
    X = pd.DataFrame(np.eye(1051, 1050)).add_prefix("c")
    model = DecisionTreeClassifier().fit(X, [0] * 1050 + [1], sample_weight=[1] * 1050 + [1e4])
    longest = max(export_sql(model, "leaf").splitlines(), key=len)
    assert longest.count(" AND ") == 1049
    leaf, rows = int(longest.split()[-1]), X[-3:]
    expected = [leaf if reached == leaf else None for reached in model.apply(rows)]
    for run in (in_sqlite, in_duckdb):
        assert run(f"CASE {longest} END", rows) == expected


def test_a_single_leaf(run):
    assert run(export_sql(stump([1, 2], [True, True])), pd.DataFrame({"x": [0]})) == [True]


def test_several_outputs(run):
    model, X, y = two_outputs()
    assert run(export_sql(model, output_index=1), X) == y[:, 1].tolist()
    with pytest.raises(ValueError, match="output_index"):
        export_sql(model)


def test_a_table_name_makes_sqlite_notice_an_absent_column():
    sql = export_sql(stump([0, 1, 2, 3]), table="t")
    assert in_sqlite(sql, pd.DataFrame({"x": [0, 3]})) == [0, 1]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite(sql, pd.DataFrame({"other": [0, 3]}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"output": "score"}, "output must be"),
        ({"output": "proba"}, r"class_name among \[0, 1\]"),
        ({"output": "proba", "class_name": "1"}, r"class_name among \[0, 1\]"),
        ({"class_name": 1}, "only with output='proba'"),
        ({"output_index": 1}, "output_index"),
        ({"feature_names": ["a\0", "b"]}, "NUL"),
        ({"feature_names": ["age", "Age"]}, "'age' and 'Age'"),
    ],
)
def test_bad_arguments(arguments, message):
    model = DecisionTreeClassifier().fit([[0, 0], [1, 0]], [0, 1])
    with pytest.raises(ValueError, match=message):
        export_sql(model, **arguments)


def test_a_regressor_has_no_probabilities():
    with pytest.raises(ValueError, match="needs a classifier"):
        export_sql(DecisionTreeRegressor().fit([[0], [1]], [0, 1]), "proba", class_name=1)
