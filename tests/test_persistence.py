"""`save` and `load` keep a model whole."""

import datetime
import os
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

import fasttree
from fasttree import DecisionTreeClassifier, Tree, load, save
from fasttree.estimators.persistence import ESTIMATORS
from fasttree.export.values import decode, encode
from tests.oracle import assert_same_tree

ROWS = np.arange(60)
FRAME = pd.DataFrame(
    {
        "shop": np.array(["é\n", '"', "c", None, "e"], object)[ROWS % 5],
        "size": pd.Categorical.from_codes(ROWS % 3, [30, 2, 100], ordered=True),
        "day": pd.Timestamp("2024-03-30", tz="Europe/Paris") + pd.to_timedelta(ROWS % 7, "D"),
        "price": np.where(ROWS % 11 == 0, np.nan, np.sin(ROWS)),
        "member": ROWS % 4 == 0,
    }
)
Y = (ROWS % 5 % 2 + (ROWS % 7 > 3)) % 3


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fasttree"


def assert_same(one, other):
    assert type(one) is type(other)
    if isinstance(one, Tree):
        assert_same_tree(one, other)
    elif isinstance(one, np.ndarray):
        assert_array_equal(one, other, strict=True)
    elif isinstance(one, list):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    elif isinstance(one, np.random.RandomState):
        assert_equal(one.get_state(), other.get_state())
    elif hasattr(one, "__dict__") and not hasattr(one, "columns"):
        assert vars(one).keys() == vars(other).keys()
        assert_same(list(vars(one).values()), [vars(other)[name] for name in vars(one)])
    else:
        assert_equal(one, other)


def assert_survives(model, X, path):
    save(model, path)
    loaded = load(path)
    assert_same(model, loaded)
    assert_same(model.predict(X), loaded.predict(X))
    return loaded


def test_every_public_estimator_is_known():
    assert set(ESTIMATORS) == {n for n in fasttree.__all__ if hasattr(getattr(fasttree, n), "fit")}


@pytest.mark.parametrize("kind", ESTIMATORS.values())
@pytest.mark.parametrize("y", [Y, np.column_stack([Y, Y > 0])])
def test_every_estimator(kind, y, path):
    model = kind(random_state=np.random.RandomState(0), max_depth=np.int64(4))
    if hasattr(model, "n_estimators"):
        model.set_params(n_estimators=20, bootstrap=True, oob_score=y.ndim == 1)
    if is_classifier(model) and y.ndim == 1:
        model.set_params(class_weight={0: 1, 1: 2.5, 2: np.float32(2)})
    assert_survives(model.fit(FRAME, y), FRAME, path)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["1", "née", ""]),
        np.array(["1", "nul\0", "\ud800"], object),
        np.array([True, False, True]),
        np.array([-3, 0, 2**62]),
        np.array([1, 2, 3], ">u2"),
        np.array([1, 2, 3], np.float32),
        np.array(["2024-01-01", "2024-01-02", "2024-01-03"], "M8[D]"),
    ],
)
def test_labels(labels, path):
    model = DecisionTreeClassifier(class_weight=dict.fromkeys(labels.tolist(), 2))
    save(model.fit(FRAME, labels[Y]), path)
    loaded = load(path)
    assert loaded.predict(FRAME).tolist() == model.predict(FRAME).tolist()
    assert (loaded.classes_.dtype.kind, loaded.class_weight) == (
        labels.dtype.kind,
        model.class_weight,
    )


@pytest.mark.parametrize(
    "value",
    [
        {(1, "a"): [np.inf, -0.0, 10**30], None: {b"x"}},
        [datetime.date(2024, 2, 29), datetime.datetime(2024, 2, 29, 1, 2), Decimal("1.10")],
        [np.str_(""), np.bool_(True), np.zeros((0, 2)), np.arange(6).reshape(2, 3).T],
        model_selection.RepeatedStratifiedKFold(n_splits=2, random_state=1),
        model_selection.GroupShuffleSplit(test_size=0.3),
        model_selection.TimeSeriesSplit(gap=2),
        model_selection.PredefinedSplit([0, 1, -1]),
        model_selection.LeaveOneOut(),
    ],
)
def test_values(value):
    header, blocks = encode(value)
    found = decode(header, np.concatenate([np.zeros(0, np.uint8), *blocks]))
    assert repr(found) == repr(value)


def test_a_loaded_forest_grows_on(path):
    model = fasttree.RandomForestRegressor(2, warm_start=True, random_state=0).fit(FRAME, Y)
    model.set_params(n_estimators=4, max_depth=2, max_features=2).fit(FRAME, Y)
    loaded = assert_survives(model, FRAME, path)
    assert_equal(loaded.estimators_samples_, model.estimators_samples_)
    grown = [forest.set_params(n_estimators=6).fit(FRAME, Y) for forest in (model, loaded)]
    assert_same(*grown)


def test_a_chain_over_a_thousand_deep(path):
    X = np.arange(1100.0)[:, None]
    model = DecisionTreeClassifier().fit(X, np.arange(1100) % 2)
    assert assert_survives(model, X, path).get_depth() > 1000


def test_code_is_left_out_and_stops_a_refit(path):
    model = fasttree.DecisionTreeRegressorCV(scoring=lambda model, X, y: model.score(X, y))
    with pytest.warns(UserWarning, match="scoring is not saved"):
        save(model.fit(FRAME, Y), path)
    loaded = load(path)
    assert_array_equal(loaded.predict(FRAME), model.predict(FRAME))
    with pytest.raises(ValueError, match=r"'scoring' parameter.*not saved"):
        loaded.fit(FRAME, Y)


def test_what_cannot_be_saved(path):
    class Custom(DecisionTreeClassifier):
        pass

    with pytest.raises(NotFittedError):
        save(DecisionTreeClassifier(), path)
    with pytest.raises(TypeError, match="subclass Custom"):
        save(Custom().fit(FRAME, Y), path)
    model = DecisionTreeClassifier().fit(FRAME, Y)
    with pytest.raises(ValueError, match="not a regular file"):
        save(model, path.parent)
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        save(model, path / "model")
    with pytest.raises(ValueError, match="'max_depth' parameter"):
        save(model.set_params(max_depth=-1), path)
    assert not list(path.parent.iterdir())


def test_a_failure_leaves_the_old_file_whole(path, monkeypatch):
    def fail(descriptor):
        raise OSError("No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        save(DecisionTreeClassifier().fit(FRAME, Y), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_replacing_keeps_a_link_and_the_permissions(path):
    path.touch(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    save(DecisionTreeClassifier().fit(FRAME, Y), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert load(path).n_features_in_ == 5


def test_a_file_of_format_1_still_loads():
    """It holds two trees grown to purity on all of `FRAME`. Never write it anew."""
    forest = load(Path(__file__).with_name("fixtures") / "format-1.fasttree")
    assert (len(forest), forest.class_weight) == (2, {"a": 1, "b": 2, "c": 3})
    assert_array_equal(forest.predict(FRAME), np.array(list("abc"))[Y])
