"""Every data set of the benchmarks, by name.

Real tables are Parquet files, with the label in `target`, in the folder that FASTTREE_DATA names.
Where it is unset, generated look-alikes stand in. FASTTREE_PROFILE=smoke makes every set tiny.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array
from sklearn.datasets import load_iris, make_classification, make_friedman1
from sklearn.model_selection import train_test_split

PROFILE = os.environ.get("FASTTREE_PROFILE", "quick")
if PROFILE not in ("smoke", "quick", "full"):
    raise ValueError(f"FASTTREE_PROFILE must be smoke, quick or full, not {PROFILE!r}.")
FOLDER = os.environ.get("FASTTREE_DATA")
SMOKE_ROWS = 600


@dataclass(frozen=True)
class Data:
    """Rows to fit on. Float targets mean regression. Some generated sets bring test rows too."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None
    test: "Data | None" = None

    @property
    def is_regression(self) -> bool:
        return self.y.dtype.kind == "f"

    def split(self, seed: int = 0) -> "Data":
        """Return these rows with a random quarter set aside as `test`."""
        X, X_test, y, y_test = train_test_split(self.X, self.y, random_state=seed)
        return Data(X, y, test=Data(X_test, y_test))

    def head(self, n_rows: int) -> "Data":
        weights = None if self.weights is None else self.weights[:n_rows]
        return Data(self.X[:n_rows], self.y[:n_rows], weights)


def _rows(n_rows: int) -> int:
    return min(n_rows, SMOKE_ROWS) if PROFILE == "smoke" else n_rows


def _with_test_rows(generate: Callable[[int], tuple], n_rows: int) -> Data:
    n_rows = _rows(n_rows)
    X, y = generate(n_rows + min(n_rows, 50_000))
    return Data(X[:n_rows], y[:n_rows], test=Data(X[n_rows:], y[n_rows:]))


def _classification(n_rows: int, n_features: int = 28, **options: Any) -> Data:
    options = {"n_informative": 20, "flip_y": 0.05, "random_state": 0} | options
    return _with_test_rows(partial(make_classification, n_features=n_features, **options), n_rows)


def _friedman(n_rows: int, n_features: int = 28) -> Data:
    generate = partial(make_friedman1, n_features=n_features, noise=1.0, random_state=0)
    return _with_test_rows(generate, n_rows)


def _pixels(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten noisy patterns of 800 small integers, mostly zero, like scanned digits."""
    rng = np.random.default_rng(0)
    patterns = rng.normal(-2, 3, 800) + rng.normal(0, 2.5, (10, 800))
    y = rng.integers(0, 10, n_rows)
    return np.clip(patterns[y] + rng.normal(0, 5, (n_rows, 800)), 0, 15).round(), y


def _tall(n_rows: int) -> Data:
    """A table made in float32 from the start, so that making it needs no more than it holds."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((_rows(n_rows), 28), np.float32)
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:13].sum(axis=1) / 3
    return Data(X, (signal > rng.standard_normal(len(X), np.float32)).astype(np.int64))


def _bag_of_words() -> Data:
    """Documents of 30 words from a Zipf vocabulary, a fifth of them from the topic's own order."""
    rng = np.random.default_rng(0)
    n_rows, n_words = _rows(40_000), _rows(10_000)
    shares = 1 / np.arange(1, n_words + 1)
    words = rng.choice(n_words, (n_rows, 30), p=shares / shares.sum())
    y = rng.integers(0, 4, n_rows)
    words[:, :6] = (words[:, :6] + 100 * (y[:, None] + 1)) % n_words
    cells = np.repeat(np.arange(n_rows, dtype=np.int32), 30), words.ravel().astype(np.int32)
    return Data(csc_array((np.ones(words.size), cells), shape=(n_rows, n_words)), y)


def _weighted() -> Data:
    data = _classification(40_000)
    return replace(data, weights=np.random.default_rng(0).lognormal(0, 0.5, len(data.y)))


def _altered(change: Callable[[np.ndarray], np.ndarray], n_rows: int = 40_000) -> Data:
    data = _classification(n_rows)
    return Data(change(data.X), data.y)


def _with_gaps(X: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)


def _counts() -> Data:
    data = _friedman(40_000)
    return Data(data.X, np.random.default_rng(0).poisson(np.exp(data.y / 10)).astype(float))


def _four_outputs() -> Data:
    data = _friedman(40_000)
    others = 10 * data.X[:, 5:8] * data.X[:, 8:11] + data.y[:, None] / 4
    return Data(data.X, np.column_stack([data.y, others]))


def _monotone_columns(direction: int) -> Data:
    """Every column in order, as running totals over time are."""
    data = _friedman(40_000)
    X = np.cumsum(data.X, axis=0)
    y = np.sin(20 * X[:, 0] / X[-1, 0]) + data.y / 10
    return Data(X[::direction].copy(), y[::direction].copy())


def _chain() -> Data:
    """Alternating labels: every split peels off one row."""
    x = np.arange(_rows(5_000))
    return Data(x[:, None].astype(float), x % 2)


# Rows, classes (0 for regression), distinct values of each number column, levels of each category.
_LOOK_ALIKES = {
    "adult": (48_842, 2, [74, 28_000, 16, 120, 100, 96], [8, 16, 7, 14, 6, 5, 2, 41]),
    "bank_marketing": (45_211, 2, [77, 7_000, 31, 1_500, 48, 560, 41], [12, 3, 4, 2, 2, 3, 12, 4]),
    "covertype": (100_000, 7, [1_800, 360, 58, 490, 580, 5_400, 190, 160, 250, 5_300], [4, 40]),
    "diamonds": (53_940, 0, [270, 180, 130, 550, 550, 380], [5, 7, 8]),
    "higgs": (10_984, 2, [10_000] * 28, []),
    "nycflights13": (
        327_346,
        0,
        [12, 31, 1_000, 1_200, 210, 6_900, 2_400] + [20, 50, 170] * 5,
        [16, 3_835, 4_037, 3, 104, 3, 35, 127, 6],
    ),
    "telco_churn": (7_043, 2, [73, 1_600, 6_500, 2], [7_043, 4] + [2, 3] * 7),
}


def _look_alike(name: str) -> pd.DataFrame:
    """Generate a table with about the real one's shape and numbers of distinct values."""
    n_rows, n_classes, numbers, categories = _LOOK_ALIKES[name]
    n_rows = _rows(n_rows)
    rng = np.random.default_rng(0)
    columns: dict[str, Any] = {}
    signal = rng.normal(0, 0.3, n_rows)
    for position, n_values in enumerate(numbers):
        shares = rng.random(n_rows)
        columns[f"number_{position}"] = np.floor(shares * n_values)
        signal += np.sin(5 * shares) / (1 + position)
    for position, n_levels in enumerate(categories):
        codes = (rng.random(n_rows) ** 2 * n_levels).astype(int)
        levels = [f"level {code}" for code in range(n_levels)]
        columns[f"category_{position}"] = pd.Categorical.from_codes(codes, levels)
        signal += rng.normal(0, n_levels**-0.5, n_levels)[codes]
    table = pd.DataFrame(columns)
    if name == "covertype":  # the real table spells its two categories as binary columns
        table = pd.get_dummies(table, dtype=np.int16)
    return table.assign(target=pd.qcut(signal, n_classes, labels=False) if n_classes else signal)


def _frame(name: str) -> Data:
    table = pd.read_parquet(Path(FOLDER, f"{name}.parquet")) if FOLDER else _look_alike(name)
    if _rows(len(table)) < len(table):
        table = table.sample(SMOKE_ROWS, random_state=0)
    target = table.pop("target")
    n_classes = _LOOK_ALIKES[name][1]
    return Data(table, pd.factorize(target, sort=True)[0] if n_classes else target.to_numpy(float))


def _as_codes(name: str) -> Data:
    """A table as numbers: categories and timestamps become their ranks, and gaps stay NaN."""
    data = _frame(name)
    for column in data.X.select_dtypes(exclude="number"):
        codes = pd.factorize(data.X[column], sort=True)[0]
        data.X[column] = np.where(codes < 0, np.nan, codes)
    return Data(np.ascontiguousarray(data.X.to_numpy(float)), data.y)


_MAKERS: dict[str, Callable[[], Data]] = {
    "classification": partial(_classification, 200_000),
    "friedman": partial(_friedman, 200_000, 20),
    "covertype codes": partial(_as_codes, "covertype"),
    "nycflights13 codes": partial(_as_codes, "nycflights13"),
    "rare class": partial(_classification, 100_000, 75, weights=[0.98], flip_y=0.002),
    "wide": partial(_with_test_rows, _pixels, 20_000),
    "iris": lambda: Data(*load_iris(return_X_y=True)),
    "classification 1k": partial(_classification, 1_000),
    "classification 40k": partial(_classification, 40_000),
    "classification 100k": partial(_classification, 100_000),
    "friedman 10k": partial(_friedman, 10_000),
    "friedman 40k": partial(_friedman, 40_000),
    "friedman 100k": partial(_friedman, 100_000),
    "friedman 1M": partial(_friedman, 1_000_000, 10),
    "tall 1M": partial(_tall, 1_000_000),
    "tall 2M": partial(_tall, 2_000_000),
    "tall 10M": partial(_tall, 10_000_000),
    "weighted": _weighted,
    "gaps": partial(_altered, _with_gaps),
    "100 classes": partial(_classification, 40_000, n_classes=100, n_clusters_per_class=1),
    "1000 classes": partial(_classification, 20_000, n_classes=1_000, n_clusters_per_class=1),
    "counts": _counts,
    "four outputs": _four_outputs,
    "bag of words": _bag_of_words,
    "sorted": partial(_monotone_columns, 1),
    "reversed": partial(_monotone_columns, -1),
    "duplicates": partial(_altered, lambda X: np.where(np.abs(X) < 4, 0, X.round(1))),
    "F order": partial(_altered, np.asfortranarray),
    "short and wide": partial(_classification, 200, _rows(20_000)),
    "chain": _chain,
    **{name: partial(_frame, name) for name in _LOOK_ALIKES},
}


@lru_cache(maxsize=4)
def load(name: str, dtype: str = "float32") -> Data:
    """Return a data set, with X in `dtype` unless it is a frame."""
    data = _MAKERS[name]()
    if isinstance(data.X, pd.DataFrame):
        return data
    test = data.test and replace(data.test, X=data.test.X.astype(dtype))
    return replace(data, X=data.X.astype(dtype, copy=False), test=test)


def label(name: str) -> str:
    """Return the name to print, which says so if a look-alike stands in for a real table."""
    table = name.removesuffix(" codes")
    return f"{table} look-alike" if table in _LOOK_ALIKES and not FOLDER else table
