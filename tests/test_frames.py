"""pandas, Polars and Arrow frames as X: their schemas and numbers, at fit and at predict."""

import datetime as dt
import json
import pickle
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fasttree.data.features import read_features, read_training_features, warn_of_identifiers
from fasttree.tree.schema import EMPTY, Column

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
DAY = 86_400e6
TOKYO = ZoneInfo("Asia/Tokyo")
NOON = dt.datetime(1970, 1, 2, 12)

LIBRARIES = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "pandas arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "narwhals": lambda data: nw.from_native(pl.DataFrame(data)),
}
CATEGORIES = {
    "pandas": lambda values: pd.DataFrame({"x": pd.Categorical(values)}),
    "pandas python strings": lambda values: pd.DataFrame({"x": pd.array(values, "string[python]")}),
    "polars": lambda values: pl.DataFrame({"x": pl.Series(values, dtype=pl.Categorical)}),
    "arrow": lambda values: pa.table({"x": pa.array(values).dictionary_encode()}),
    "arrow views": lambda values: pa.table({"x": pa.array(values, pa.string_view())}),
    "arrow chunks": lambda values: pa.concat_tables(
        pa.table({"x": pa.array(part, pa.string()).dictionary_encode(null_encoding=nulls)})
        for part, nulls in [(values[:1], "mask"), (values[1:4], "encode"), (values[4:], "mask")]
    ),
}


@pytest.fixture(params=LIBRARIES)
def frame(request):
    return lambda **data: LIBRARIES[request.param](data)


@pytest.fixture(params=[1, 40], ids=["few rows", "many rows"])
def repeats(request):
    return request.param


def fit(X, categorical_features="from_dtype"):
    return read_training_features(X, categorical_features, "Model")


def learn(categorical_features="from_dtype", **data):
    return fit(pd.DataFrame(data), categorical_features)[0]


def read(X, schema, handle_unknown="warn", needed=None):
    return read_features(X, schema, handle_unknown, "Model", needed)


def column_of(table, feature=0):
    return table[:, feature] if isinstance(table, np.ndarray) else table.columns[feature]


KINDS = [
    ([3, -1], Column("number"), [3, -1]),
    ([0.1, 1e-300], Column("number"), [0.1, 1e-300]),
    ([Decimal("0.30"), Decimal("1234.57")], Column("number"), [0.3, 1234.57]),
    ([True, False], Column("boolean"), [1, 0]),
    (["bee", "ant"], Column("category", ("ant", "bee")), [1, 0]),
    ([dt.date(1970, 1, 3), dt.date(1969, 12, 31)], Column("date"), [2 * DAY, -DAY]),
    ([NOON], Column("timestamp"), [1.5 * DAY]),
    ([NOON.replace(tzinfo=TOKYO)], Column("timestamp", (), "Asia/Tokyo"), [27 / 24 * DAY]),
    ([dt.timedelta(days=-1, microseconds=5)], Column("duration"), [5 - DAY]),
]


@pytest.mark.parametrize("gap", [[], [None]], ids=["complete", "gap"])
@pytest.mark.parametrize(("values", "column", "numbers"), KINDS)
def test_every_library_gives_one_schema_and_table(frame, repeats, gap, values, column, numbers):
    X = frame(x=(values + gap) * repeats)
    expected = (numbers + [NAN] * len(gap)) * repeats
    schema, table = fit(X)
    assert schema.names == ("x",)
    assert schema.column(0) == Column(column.kind, column.levels, column.time_zone, bool(gap))
    assert_array_equal(column_of(table), expected)
    assert_array_equal(column_of(read(X, schema)), expected)


@pytest.mark.parametrize("values", [values for values, _, _ in KINDS])
def test_any_kind_can_be_listed_as_categorical(frame, repeats, values):
    X = frame(x=[*values, None] * repeats)
    schema, table = fit(X, ["x"])
    levels = schema.column(0).levels
    assert schema == learn(["x"], x=[*values, None])
    assert json.loads(json.dumps(levels)) == list(levels)
    expected = [*(sorted(values).index(value) for value in values), NAN] * repeats
    assert_array_equal(column_of(table), expected)
    assert_array_equal(column_of(read(X, schema)), expected)


@pytest.mark.parametrize("library", CATEGORIES)
def test_categories_match_by_label(library, repeats):
    make = CATEGORIES[library]
    values = ["cow", None, "ant", "bee", None] * repeats
    schema, table = fit(make(["never", *values])[1:])
    assert schema == learn(x=values)
    assert_array_equal(column_of(table), [2, NAN, 0, 1, NAN] * repeats)
    assert_array_equal(column_of(read(make(["dog"] + ["cow"] * repeats)[1:], schema)), 2)
    with pytest.warns(
        UserWarning, match=rf"'x' has levels unseen at fit in {repeats} rows? \('dog'"
    ):
        table = read(make(["bee", "dog", None] * repeats), schema)
    assert_array_equal(column_of(table), [1, NAN, NAN] * repeats)


def test_ordered_categories_keep_every_declared_level(repeats):
    order, values = ["low", "mid", "high"], ["high", "low"] * repeats
    X = pd.DataFrame({"x": pd.Categorical(values, order, ordered=True)})
    for same in [X, pa.table(X), pl.DataFrame({"x": pl.Series(values, dtype=pl.Enum(order))})]:
        schema, table = fit(same)
        assert schema.column(0) == Column("ordered", tuple(order), had_missing=False)
        assert_array_equal(column_of(table), [2, 0] * repeats)
    assert_array_equal(column_of(read(pd.DataFrame({"x": ["mid"]}), schema)), [1])
    assert fit(X, ["x"])[0].column(0) == Column("category", ("high", "low"), had_missing=False)


def test_chunks_that_disagree_on_the_order_are_refused():
    chunks = [pa.DictionaryArray.from_arrays([0], [level], ordered=True) for level in "ba"]
    with pytest.raises(ValueError, match="'x' is ordered, but its chunks declare different"):
        fit(pa.table({"x": pa.chunked_array(chunks)}))


def test_intervals_are_labelled_by_their_text():
    X = pd.DataFrame({"x": pd.cut([15, 3], [0, 5, 10, 20])})
    schema, _ = fit(X)
    assert schema.column(0).levels == ("(0, 5]", "(5, 10]", "(10, 20]")
    assert_array_equal(column_of(read(X, schema)), [2, 0])


@pytest.mark.parametrize("n_levels", [3, 255, 256, 257, 70_000])
def test_positions_are_exact_and_compact(n_levels):
    positions = np.tile(np.arange(n_levels)[::-1], 20 if n_levels < 1000 else 1)
    numbers = column_of(fit(pd.DataFrame({"x": positions}), [0])[1])
    assert_array_equal(numbers, positions)
    assert numbers.itemsize == np.min_scalar_type(n_levels).itemsize


def test_a_level_is_the_same_as_integer_and_float(frame, repeats):
    schema = learn(["x"], x=[1, 2, None])
    assert list(map(type, schema.column(0).levels)) == [int, int]
    assert_array_equal(column_of(read(frame(x=[2.0, None] * repeats), schema)), [1, NAN] * repeats)
    assert_array_equal(column_of(read(frame(x=[2, 1] * repeats), schema)), [1, 0] * repeats)


def test_long_integers_beside_a_gap_stay_distinct_levels(repeats):
    values = [2**60, 2**60 + 1, None] * repeats
    frames = pd.DataFrame({"x": pd.array(values, "Int64")}), pl.DataFrame({"x": values})
    for X in [*frames, pa.table({"x": values})]:
        assert fit(X, ["x"])[0].column(0).levels == (2**60, 2**60 + 1)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_timestamps_match_by_instant(unit, convert):
    seconds = np.random.default_rng(0).integers(1.6e9, 1.9e9, 50)
    instants = pd.to_datetime(seconds, unit="s", utc=True)
    X = convert(pd.DataFrame({"x": instants.tz_convert("America/Lima").as_unit(unit)}))
    assert_array_equal(column_of(read(X, learn(x=instants))), seconds * 10**6)


def test_nanoseconds_count():
    X = pd.DataFrame({"x": pd.to_timedelta([1, 1500, None], unit="ns")})
    for same in [X, X.astype(object)]:
        assert_array_equal(column_of(fit(same)[1]), [0.001, 1.5, NAN])


def test_dates_periods_and_naive_timestamps_match():
    schema = learn(x=[dt.date(2024, 1, 1)])
    for values in [pd.to_datetime(["1970-01-02"]), pd.PeriodIndex(["1970-01-02"], freq="D")]:
        assert_array_equal(column_of(read(pd.DataFrame({"x": values}), schema)), [DAY])


def test_columns_match_by_name_and_extras_are_ignored(frame):
    schema = learn(a=[1.0], b=[2.0])
    table = read(frame(extra=[[1]], b=[20.5], a=[10.5]), schema)
    assert (table.shape, column_of(table, 0), column_of(table, 1)) == ((1, 2), 10.5, 20.5)
    assert column_of(read(frame(b=[20.5], a=[10.5]), schema), 0) == 10.5
    with pytest.raises(ValueError, match=r"unseen at fit time:\n- B\n.*yet now missing:\n- b\n"):
        read(frame(a=[1], B=[2]), schema, needed=np.array([0]))


@pytest.mark.parametrize("needed", [[0], [1]])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (1.5, "1.5"),
        (1.5, NOON),
        ("ant", 1),
        ("ant", True),
        ("ant", NOON),
        (True, 2.0),
        (True, "True"),
        (NOON, "1970-01-02"),
        (NOON, 1),
        (NOON, NOON.replace(tzinfo=TOKYO)),
        (NOON.replace(tzinfo=TOKYO), NOON),
        (dt.timedelta(1), 1),
    ],
)
def test_a_change_of_kind_names_the_column(frame, needed, before, after):
    schema = learn(a=[0.5], x=[before])
    with pytest.raises(ValueError, match=r"Column 'x' held .* at fit, but now holds"):
        read(frame(a=[0.5], x=[after]), schema, "ignore", np.array(needed))


def test_numbered_categories_do_not_pass_for_text():
    with pytest.raises(ValueError, match=r"'x' held categories \('1'\).*categories \(1\)"):
        read(pd.DataFrame({"x": pd.Categorical([1])}), learn(x=pd.Categorical(["1"])))


@pytest.mark.parametrize("values", [values for values, _, _ in KINDS])
def test_an_all_missing_column_matches_any_kind(values, repeats):
    schema = learn(x=[*values, None])
    gaps = [[gap] * repeats for gap in (None, NAN, pd.NA, pd.NaT)]
    frames = [pd.DataFrame({"x": gap}, dtype=dtype) for gap in gaps for dtype in (None, object)]
    frames += [pd.DataFrame({"x": gaps[0]}, dtype=dtype) for dtype in ("str", "category", "Int8")]
    frames += [pl.DataFrame({"x": gaps[0]}, {"x": dtype}) for dtype in (pl.Null, pl.String)]
    frames += [pa.table({"x": gaps[0]}), pa.table({"x": gaps[1]})]
    for X in frames:
        assert_array_equal(column_of(read(X, schema)), [NAN] * repeats, strict=False)
        empty = fit(X)[0]
        assert empty.column(0) == EMPTY
        assert len(column_of(read(pd.DataFrame({"x": values}), empty))) == len(values)


def test_handle_unknown_reports_column_values_and_rows(frame):
    schema = learn(x=["ant", "bee"], n=[1, 2])
    X = frame(x=["Ant", "dog", "dog", None, "bee"], n=[1, None, None, 4, 5])
    message = (
        r"Column 'x' has levels unseen at fit in 3 rows \('dog', 'Ant'\) and missing values in "
        r"1 row, though it had none at fit. Column 'n' has missing values in 2 rows"
    )
    with pytest.warns(UserWarning, match=message):
        read(X, schema)
    with pytest.raises(ValueError, match=message):
        read(X, schema, "error")
    assert_array_equal(column_of(read(X, schema, "ignore")), [NAN, NAN, NAN, NAN, 1])


def test_columns_that_no_split_reads_are_neither_converted_nor_reported(frame):
    schema = learn(id=["c-1", "c-2"], n=[1, 2], x=[1, 2])
    table = read(frame(id=["c-3"], n=[None], x=[5]), schema, "error", np.array([2]))
    assert list(table.columns) == [2]


def test_a_frame_of_floats_is_one_matrix_with_the_same_checks():
    values = np.array([[1, 2, NAN], [3, NAN, NAN]])
    X = pd.DataFrame(values, columns=list("abc"), copy=False)
    schema, table = fit(X)
    assert np.shares_memory(table, values)
    assert np.shares_memory(read(X, schema), values)
    assert schema == fit(pl.from_pandas(X))[0]
    with pytest.warns(UserWarning, match="^Column 'a' has missing values in 2 rows[^']*$"):
        read(X * NAN, schema)
    read(X * NAN, schema, "error", np.array([1]))


def test_plain_numbers_are_not_copied():
    data = {"a": np.arange(5, dtype=np.int16), "b": np.ones(5, np.float32)}
    for X in [pd.DataFrame(data, copy=False), pl.DataFrame(data), pa.table(data)]:
        table = fit(X)[1]
        for feature, name in enumerate(data):
            assert np.shares_memory(table.columns[feature], X[name].to_numpy())


def test_feature_name_warnings_and_arrays_of_labels():
    X = pd.DataFrame({"x": ["bee", "ant"], "when": [NOON, NOON], "n": [1.5, 2.5]})
    with pytest.warns(UserWarning, match="X does not have valid feature names, but Model was"):
        table = read(X.to_numpy(), fit(X)[0])
    assert [column_of(table, feature)[0] for feature in range(3)] == [1, 1.5 * DAY, 1.5]
    with pytest.warns(UserWarning, match="X has feature names, but Model was fitted without"):
        read(X[["n"]], fit([[1.0]])[0])


def test_column_names_must_be_distinct_strings_or_not_strings_at_all():
    assert fit(pd.DataFrame([["a", 1]]))[0].names is None
    with pytest.raises(TypeError, match="all input features have string names"):
        fit(pd.DataFrame([[1, 2]], columns=["a", 0]))
    for X in [pd.DataFrame([[1, 2]], columns=["a", "a"]), pa.table([[1], [2]], names=["a", "a"])]:
        with pytest.raises(ValueError, match="more than once:\n- a"):
            fit(X)
        with pytest.raises(ValueError, match="more than once:\n- a"):
            read(X, learn(a=[1]))
    extras = pd.DataFrame([[1, 2, 3, 4]], columns=["b", "b", 0, "a"])
    assert column_of(read(extras, learn(a=[1]))) == 4


def test_categorical_features_choose_among_numbers_and_leave_text_alone():
    data = {"n": [5, 7], "coded": pd.Categorical([10, 30]), "text": ["a", "b"]}

    def kinds(choice):
        return [column.kind for column in learn(choice, **data).columns.values()]

    assert kinds("from_dtype") == ["number", "category", "category"]
    for choice in [["n"], pd.Index(["n"]), [0], [True, False, False]]:
        assert kinds(choice) == ["category", "number", "category"]
    with pytest.raises(ValueError, match=r"'text' holds text .* categorical_features=None"):
        kinds(None)
    with pytest.raises(ValueError, match=r"X lacks: \['m'\]"):
        kinds(["m"])
    X = pd.DataFrame(data)[["coded"]]
    assert_array_equal(column_of(read(X, fit(X, None)[0])), [10, 30])


@pytest.mark.parametrize("values", [[[1, 2]], [{"a": 1}], [dt.time(9)]])
def test_nested_and_other_unreadable_columns_are_named(frame, values):
    with pytest.raises(TypeError, match="Column 'x' holds"):
        fit(frame(x=values))


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ([29.85, " "], ValueError, r"both numbers \(29.85\) and text \(' '\)"),
        ([NOON, "never"], TypeError, "a mix of text and timestamp"),
        ([NOON, NOON.replace(tzinfo=TOKYO)], TypeError, "with and without a time zone"),
        ([1j], TypeError, "complex"),
    ],
)
def test_mixed_columns_are_named(values, error, message):
    with pytest.raises(error, match=f"Column 'x' holds .*{message}"):
        learn(x=values)


def test_bytes_and_uuids_are_text():
    X = pd.DataFrame({"x": [b"ant", UUID(int=1)]})
    schema = fit(X)[0]
    assert schema.column(0).levels == (str(UUID(int=1)), "ant")
    assert_array_equal(column_of(read(X, schema)), [1, 0])


def test_mixed_labels_can_be_listed():
    X = pd.DataFrame({"x": ["A", 2, 1.0, NAN]})
    schema = fit(X, ["x"])[0]
    assert schema.column(0).levels == (1, 2, "A")
    assert_array_equal(column_of(read(X, schema)), [2, 1, 0, NAN])


def test_lazy_and_empty_frames_are_refused():
    with pytest.raises(TypeError, match=r"lazy frame.*collect"):
        fit(pl.LazyFrame({"x": [1]}))
    with pytest.raises(ValueError, match=r"0 sample\(s\)"):
        read(pd.DataFrame({"x": []}), learn(x=[1]))
    with pytest.raises(ValueError, match=r"0 feature\(s\)"):
        fit(pd.DataFrame(index=[0]))


def test_sparse_columns_keep_their_fill_value():
    X = pd.DataFrame({"a": [0, 1.0, 0], "b": [0, 0, 2.0]}).astype(pd.SparseDtype(float, 0))
    schema, table = fit(X)
    assert_array_equal(table.toarray(), X.to_numpy())
    assert_array_equal(column_of(read(X, schema), 1), [0, 0, 2])
    for fill in [NAN, 5.0]:
        X["b"] = pd.arrays.SparseArray([fill, fill, 2], fill_value=fill)
        assert_array_equal(column_of(fit(X)[1], 1), [fill, fill, 2])


def test_look_up_tables_stay_out_of_pickles():
    X = pd.DataFrame({"x": ["ant", "bee"]})
    schema = fit(X)[0]
    read(X, schema)
    assert b"position_of" not in pickle.dumps(schema)
    assert pickle.loads(pickle.dumps(schema)) == schema


def test_only_used_all_distinct_integer_columns_of_frames_look_like_identifiers():
    ids = np.arange(2000)
    X = pd.DataFrame({"id": ids, "late_repeat": ids % 1999, "real": ids / 2})
    X["label"], X["when"] = pd.Categorical(ids), pd.to_datetime(ids)
    with pytest.warns(UserWarning, match="Column 'id' looks like an identifier") as caught:
        warn_of_identifiers(*fit(X), np.arange(5))
    assert len(caught) == 1
    warn_of_identifiers(*fit(X), np.arange(1, 5))
    warn_of_identifiers(*fit(X[:6]), np.arange(5))
    warn_of_identifiers(*fit(np.column_stack([ids, ids % 2]), [1]), np.arange(2))
