"""The one table of cases: what is fitted, on which data, with how many threads."""

import inspect
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

from sklearn.utils._param_validation import InvalidParameterError

import fasttree

from .datasets import Data, label, load


def feature(name: str, owner: Any = fasttree) -> Any:
    """Return `owner.name`, or raise the error that makes asv skip a commit that lacks it."""
    if not hasattr(owner, name):
        raise NotImplementedError(f"There is no {name} yet.")
    return getattr(owner, name)


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    dataset: str
    params: dict[str, Any] = field(default_factory=dict)
    family: str = "DecisionTree"  # the estimator's name, less "Classifier" or "Regressor"
    threads: int = 2
    dtype: str = "float32"
    large: bool = False  # asv's quick profile leaves it out

    @property
    def data(self) -> Data:
        return load(self.dataset, self.dtype)

    def but(self, **params: Any) -> "Case":
        return replace(self, params=self.params | params)

    def estimator(self, data: Data, library: ModuleType = fasttree, suffix: str = "") -> Any:
        """Return the unfitted estimator of fasttree, or of a library with the same names."""
        task = "Regressor" if data.is_regression else "Classifier"
        kind = feature(self.family + task + suffix, library)
        known = inspect.signature(kind).parameters
        if unknown := self.params.keys() - known:
            raise NotImplementedError(f"{kind.__name__} does not take {unknown}.")
        if (
            library is fasttree
            and hasattr(data.X, "columns")
            and "categorical_features" not in known
        ):
            raise NotImplementedError(f"{kind.__name__} does not take frames.")
        threads = {"n_jobs": self.threads} if "n_jobs" in known else {}
        estimator = kind(random_state=0, **threads, **self.params)
        try:
            estimator._validate_params()
        except InvalidParameterError as error:
            raise NotImplementedError(str(error)) from error
        return estimator

    def fit(self, data: Data, library: ModuleType = fasttree) -> Any:
        return self.estimator(data, library).fit(data.X, data.y, sample_weight=data.weights)


SETS = ["classification", "friedman", "covertype codes", "nycflights13 codes", "rare class", "wide"]
TABLES = ["adult", "bank_marketing", "telco_churn", "diamonds", "nycflights13"]
READABLE = {"max_depth": 8, "min_samples_leaf": 20}

TREES = [
    Case(f"{label(name)}, {depth_name}", name, {"max_depth": depth})
    for name in SETS
    for depth_name, depth in [("depth 8", 8), ("full depth", None)]
]
TINY = Case("150 x 4", "iris")
SCORED = [Case(label(name), name, READABLE) for name in SETS]
FRAMES = [Case(label(name), name, READABLE) for name in TABLES]
GAIN_RATIO = [Case(label(name), name, READABLE) for name in ["higgs", "adult"]]

VARIANTS = [
    replace(case, threads=1)
    for case in [
        Case("entropy", "classification 40k", {"criterion": "entropy"}),
        Case("float64", "classification 40k", dtype="float64"),
        Case("real weights", "weighted"),
        Case("entropy with weights", "weighted", {"criterion": "entropy"}),
        Case("10% NaN", "gaps"),
        Case("100 classes", "100 classes"),
        Case("500 leaves", "classification 40k", {"max_leaf_nodes": 500}),
        Case("sqrt features", "classification 40k", {"max_features": "sqrt"}),
        Case("random splitter", "classification 40k", {"splitter": "random"}),
        Case("stump", "classification 40k", {"max_depth": 1}),
        Case("monotonic", "friedman 40k", {"monotonic_cst": [0, 0, 0, 1, 1] + [0] * 23}),
        Case("absolute error", "friedman 40k", {"criterion": "absolute_error"}),
        Case("Poisson", "counts", {"criterion": "poisson"}),
        Case("four outputs", "four outputs"),
        Case("ccp_alpha", "classification 40k", {"ccp_alpha": 1e-4}),
        Case("sparse bag of words", "bag of words"),
    ]
]

_TWENTY = {"n_estimators": 20, "max_features": "sqrt"}
FORESTS = [Case(label(name), name, _TWENTY, "RandomForest") for name in SETS]
EXTRA_TREES = [Case(label(name), name, _TWENTY, "ExtraTrees") for name in SETS]
HUNDRED_TREES = Case("100 trees on 1,000 rows", "classification 1k", family="RandomForest")
OTHER_FORESTS = [
    Case("regressor, all features", "friedman 40k", {"n_estimators": 20}, "RandomForest"),
    HUNDRED_TREES,
]

PATHS = [
    Case("path, 10,000 rows", "friedman 10k"),
    Case("path, 40,000 rows", "friedman 40k"),
    Case("path, 1,000,000 rows", "friedman 1M", large=True),
]
CROSS_VALIDATED = [
    Case("CV, 100,000 rows, classes", "classification 100k"),
    Case("CV, 100,000 rows, regression", "friedman 100k"),
]
EXPLAINED = [
    Case("explain, classes, depth 8", "classification 40k", {"max_depth": 8}, threads=1),
    Case("explain, classes, full depth", "classification 40k", threads=1),
    Case("explain, regression, depth 12", "friedman 40k", {"max_depth": 12}, threads=1),
]
EXPLAINED_ROWS = 1_000

UNTUNED = [
    Case("sorted columns", "sorted"),
    Case("reversed columns", "reversed"),
    Case("heavy duplicates", "duplicates"),
    Case("200 x 20,000", "short and wide"),
    Case("1,000 classes, depth 12", "1000 classes", {"max_depth": 12}),
    Case("chain 5,000 deep", "chain"),
    Case("F order", "F order"),
    Case("2,000,000 rows, depth 4", "tall 2M", {"max_depth": 4}, large=True),
]

_TALL = {"max_depth": 12, "splitter": "hist"}
SCALE = [
    Case("hist, 1,000,000 x 28, depth 12", "tall 1M", _TALL),
    Case("hist, 10,000,000 x 28, depth 12", "tall 10M", _TALL, large=True),
]

# What the regression command times: one case for each hot loop, on one thread, which is steadier.
GUARD = [
    replace(case, threads=1)
    for case in [
        Case("exact, classes", "classification 40k"),
        Case("exact, regression", "friedman 40k"),
        Case("exact, few values", "covertype codes", {"max_depth": 8}),
        Case("hist", "classification", {"max_depth": 8, "splitter": "hist"}),
    ]
]

MEMORY = [
    *(case for case in TREES if case.params["max_depth"] is None),
    *SCALE,
    Case("sparse bag of words", "bag of words"),
    Case(f"{label('nycflights13')} as a frame", "nycflights13", READABLE),
    Case("forest", "classification", _TWENTY, "RandomForest"),
]
SAVED = [Case("tree", "classification"), Case("tree of a frame", "adult"), HUNDRED_TREES]
