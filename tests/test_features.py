"""Arrays, lists and sparse matrices as X."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fasttree.data.features import read_features, read_training_features
from fasttree.tree.schema import Column, Schema
from fasttree.tree.table import ColumnTable

pytestmark = pytest.mark.filterwarnings("error")

GRID = np.arange(12).reshape(4, 3)
NAN = np.nan


def fit(X, categorical_features="from_dtype"):
    return read_training_features(X, categorical_features, "Model")


def read(X, schema):
    return read_features(X, schema, "warn", "Model")


def dense(table):
    if isinstance(table, ColumnTable):
        return np.column_stack([table.columns[feature] for feature in range(table.shape[1])])
    return table


@pytest.fixture(params=["fit", "predict"])
def check(request):
    """Read a table of three features, at fit or at predict."""
    return lambda X: fit(X)[1] if request.param == "fit" else read(X, Schema(3))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "u2", "i4", "i8", "u8", "?"])
@pytest.mark.parametrize("arrange", [np.asarray, np.asfortranarray, lambda X: X[::-2]])
def test_native_arrays_are_never_copied(check, dtype, arrange):
    X = arrange(GRID.astype(dtype))
    table = check(X)
    assert np.shares_memory(table, X)
    assert table.dtype == (np.uint8 if dtype == "?" else dtype)
    assert_array_equal(table, X)


def test_a_memory_map_is_not_copied(check, tmp_path):
    np.save(tmp_path / "X.npy", GRID)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert np.shares_memory(check(X), X)


@pytest.mark.parametrize("dtype", ["f2", "g", ">f8", ">i4", object, str, bytes])
def test_other_dtypes_become_native_numbers(check, dtype):
    table = dense(check(GRID.astype(dtype)))
    assert table.dtype in (np.float32, np.float64, np.int32)
    assert_array_equal(table, GRID)


@pytest.mark.parametrize(
    "X",
    [
        [[1, None, np.inf]],
        [[True, pd.NA, np.inf]],
        [[Decimal(1), pd.NaT, np.inf]],
        [["1", NAN, np.inf]],
        np.ma.array([[1, 7, np.inf]], mask=[[0, 1, 0]]),
    ],
)
def test_gaps_become_nan_and_infinity_stays(check, X):
    assert_array_equal(dense(check(X)), [[1, NAN, np.inf]])


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.zeros(3), ValueError, "Reshape your data"),
        (pd.Series(["a", "b"]), ValueError, "2-dimensional container"),
        (np.zeros((2, 3, 1)), ValueError, "dim 3"),
        (np.zeros((0, 3)), ValueError, r"0 sample\(s\)"),
        (np.zeros((3, 0)), ValueError, r"0 feature\(s\) \(shape=\(3, 0\)\) while a minimum of 1"),
        (GRID * 1j, ValueError, "Complex data not supported"),
        (sparse.csr_array(GRID * 1j), ValueError, "Complex data not supported"),
        (sparse.coo_array(np.ones(3)), ValueError, "Expected 2D"),
        ([[1, 2, 3], [1]], ValueError, "inhomogeneous"),
        ([[1, "ant", 2]], ValueError, "Column 1 .*'ant'.*categorical_features"),
        ([[1, {}, 2]], (TypeError, ValueError), "Column 1 .*holds dict objects"),
        ({"a": 1, "b": 2, "c": 3}, TypeError, r"not dicts.*DataFrame\(\[row\]\)"),
        ([{"a": 1, "b": 2, "c": 3}], TypeError, "not dicts"),
        (np.broadcast_to(0.0, (2**31 - 1, 3)), ValueError, "maximum of 1073741824"),
        (np.broadcast_to(np.float16(0), (3, 2**29 + 1)), ValueError, "maximum of 536870912"),
        (sparse.coo_array((3, 2**40)), ValueError, "maximum of 536870912"),
        (sparse.csr_array([[0, NAN, 1]]), ValueError, "Input X contains NaN"),
    ],
)
def test_bad_input_is_refused(check, X, error, message):
    with pytest.raises(error, match=message):
        check(X)


@pytest.mark.parametrize("make", [np.asarray, sparse.csr_array, pd.DataFrame, np.ndarray.tolist])
def test_the_number_of_features_must_match(make):
    with pytest.raises(ValueError, match="X has 3 features, but Model is expecting 2 features"):
        read(make(GRID), Schema(2))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("dtype", ["?", "i1", "i8", "f4", "f8"])
def test_sparse_is_csc_at_fit_and_csr_at_predict(layout, dtype):
    values = GRID.astype(dtype) * (GRID % 2 == 1)
    X = sparse.csr_matrix(values).asformat(layout)
    schema, table = fit(X)
    for matrix, expected in [(table, "csc"), (read(X, schema), "csr")]:
        assert (matrix.format, matrix.dtype.kind) == (expected, "f")
        assert_array_equal(matrix.toarray(), values)
    assert X.dtype == dtype


def test_a_canonical_matrix_shares_its_arrays_even_with_wide_indices():
    X = sparse.csc_array(GRID.astype(float))
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    table = fit(X)[1]
    assert np.shares_memory(table.data, X.data)
    assert np.shares_memory(table.indices, X.indices)


@pytest.mark.parametrize("make", [sparse.csr_array, sparse.csc_array])
def test_duplicates_are_summed_in_a_copy(check, make):
    X = make(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3, 3, 3]), shape=(3, 3))
    X.has_canonical_format = True  # as stale as after an edit of `indices`
    table = check(X)
    assert_array_equal(table.data, [2, 5])
    assert_array_equal(table.toarray(), X.toarray())
    assert (X.data.tolist(), X.indices.tolist()) == ([1, 2, 4], [2, 0, 2])


@pytest.mark.parametrize("make", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    ("array", "place", "value"),
    [("indices", 0, 3), ("indices", 1, -1), ("indptr", 1, 99), ("indptr", 3, 0), ("indptr", 3, 9)],
)
def test_broken_sparse_indices_are_refused(check, make, array, place, value):
    X = make(np.eye(3))
    getattr(X, array)[place] = value
    with pytest.raises(ValueError, match="X is not a valid CS"):
        check(X)


def test_sparse_and_categories_do_not_mix():
    X = sparse.csr_array(GRID)
    with pytest.raises(ValueError, match="categorical_features cannot be used with a sparse X"):
        fit(X, [0])
    with pytest.raises(ValueError, match="X is sparse"):
        read(X, fit(GRID, [0])[0])


@pytest.mark.parametrize("choice", [[1], (1,), {1}, np.array([1]), [False, True, False]])
def test_an_array_holds_labels_and_not_positions(choice):
    schema, table = fit(GRID, choice)
    assert schema == Schema(3, None, {1: Column("category", (1, 4, 7, 10))})
    assert_array_equal(table.columns[1], [0, 1, 2, 3])
    with pytest.warns(UserWarning, match=r"Column 1 has levels unseen at fit in 1 row \(2\)"):
        table = read(np.array([[5, 10.0, NAN], [5, 2, 5], [5, NAN, 5]]), schema)
    assert_array_equal(dense(table), [[5, 3, NAN], [5, NAN, 5], [5, NAN, 5]])


def test_a_list_keeps_the_types_of_its_labels():
    X = [["bee", 2**60 + 1, 0.5], ["ant", 2**60, NAN], [NAN, 7, 1.5]]
    schema, table = fit(X, [0, 1])
    assert [schema.column(0).levels, schema.column(1).levels] == [
        ("ant", "bee"),
        (7, 2**60, 2**60 + 1),
    ]
    assert_array_equal(dense(table), [[1, 2, 0.5], [0, 1, NAN], [NAN, 0, 1.5]])
    assert_array_equal(dense(read(X, schema)), dense(table))


def test_an_array_of_dates_is_read_by_instant():
    X = np.array([["1970-01-02"], ["NaT"]], "M8[D]")
    schema, _ = fit(X)
    assert_array_equal(dense(read(X.astype("M8[ns]"), schema)), [[86_400e6], [NAN]])


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (["a"], "no feature names"),
        ([3], r"outside \[0, 2\]"),
        ([-1], r"outside \[0, 2\]"),
        ([True], "mask of length 1"),
        ("a", "must be"),
        (1, "must be"),
        ([0.5], "must be"),
        ([0, "a"], "must be"),
    ],
)
def test_bad_categorical_features_are_refused(choice, message):
    with pytest.raises(ValueError, match=f"categorical_features.*{message}"):
        fit(GRID, choice)
