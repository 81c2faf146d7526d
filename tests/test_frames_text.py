"""Text that is really numbers or dates is refused, and real labels are not."""

import numpy as np
import pandas as pd
import pytest

from fasttree.data.features import read_training_features

pytestmark = pytest.mark.filterwarnings("error")

AMOUNTS = np.random.default_rng(0).uniform(1, 2e6, 200).round(2).tolist()
INSTANTS = pd.date_range("2019-01-01 08:30", periods=200, freq="7351min", tz="UTC")
EUROPEAN = str.maketrans(",.", ".,")


def fit(values, categorical_features="from_dtype"):
    X = pd.DataFrame({"x": values})
    return read_training_features(X, categorical_features, "Model")[0].column(0)


@pytest.mark.parametrize(
    "spell",
    [
        str,
        "{:,.0f}".format,
        " {:.2e} ".format,
        "${:,.2f}".format,
        "({:,.2f})".format,
        "\u2212{}".format,
        "{} %".format,
        "{} kg".format,
        lambda amount: f"{amount:,.2f} €".translate(EUROPEAN),
        lambda amount: f"{amount:,.1f}".replace(",", "\u202f").replace(".", ","),
    ],
)
def test_numbers_as_text_are_refused(spell):
    with pytest.raises(ValueError, match=r"'x' is text that looks like numbers.*to_numeric"):
        fit([*map(spell, AMOUNTS), " ", "n/a", "ask Bob", None])


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S%z",
        "%Y/%m/%d",
        "%Y-%m",
        "%d.%m.%Y",
        "%m/%d/%y %I:%M %p",
        "%d-%b-%y",
        "%b-%Y",
        "%B %d, %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_dates_as_text_are_refused(layout):
    with pytest.raises(ValueError, match=r"'x' is text that looks like dates.*to_datetime"):
        fit([*INSTANTS.strftime(layout), ""])


def test_times_as_text_are_refused():
    with pytest.raises(ValueError, match="'x' is text that looks like times"):
        fit(INSTANTS.strftime("%H:%M:%S"))


def test_the_error_shows_values_and_what_kept_them_text():
    with pytest.raises(ValueError, match=r"'1,200', '1,5', beside ' '.*categorical_features"):
        fit(["1,5", "1,200", " "])


def test_declared_categories_may_look_like_numbers():
    assert fit(pd.Categorical(["10", "9"])).levels == fit(["10", "9"], ["x"]).levels == ("10", "9")


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1", "2", "3+"],
        ["18-24", "25-34", "35-44"],
        ["36 months", "60 months"],
        ["jan", "feb", "may"],
        ["", "?", "unknown"],
        ["inf", "nan"],
        ["AA", "Aa", "aa"],
        [f"{number:04}-VHVEG{number % 7}" for number in range(300)],
        [f"C{number}" for number in range(300)],
        [f"{number}{letter}" for number in range(40) for letter in "ABCDEF"],
        [f"10.0.{number}.1" for number in range(200)],
        ["1" * 100_000 + "x", "a"],
    ],
)
def test_labels_stay_labels(labels):
    assert fit(labels).levels == tuple(sorted(labels))


@pytest.mark.parametrize("respelled", ["café max", "Café max ", "Café\xa0max", "Cafe\u0301 max"])
def test_a_respelled_level_is_reported_at_fit(respelled):
    with pytest.warns(UserWarning, match="'x' has levels that differ only in case, spacing"):
        assert len(fit(["Café max", respelled, "Basic"]).levels) == 3
    assert len(fit(pd.Categorical(["Café max", respelled])).levels) == 2


def test_a_file_read_with_the_wrong_separator_is_refused():
    X = pd.DataFrame({"plan;seats": ["Basic;3", "Plus;12"]})
    with pytest.raises(ValueError, match="contain ';'"):
        read_training_features(X, "from_dtype", "Model")
