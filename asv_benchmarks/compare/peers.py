"""The other tree learners, each set to grow the tree that a case asks for.

Every `fit` starts from the NumPy arrays, so conversion and binning are timed. The boosters fit one
round of squared error, to the class number where there are classes, since their own objectives
would grow a tree for each class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sklearn.ensemble
import sklearn.tree
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder

from asv_benchmarks.benchmarks.cases import Case
from asv_benchmarks.benchmarks.datasets import Data
from asv_benchmarks.benchmarks.measures import count_leaves

UNLIMITED_DEPTH = 10_000  # for learners that need a number
LIGHTGBM_MAX_LEAVES = 131_072


@dataclass(frozen=True)
class Peer:
    name: str
    fit: Callable[[Case, Data], Any]
    count_leaves: Callable[[Any], int]


def sklearn_module(case: Case) -> Any:
    return sklearn.tree if case.family == "DecisionTree" else sklearn.ensemble


def sklearn_pipeline(case: Case, data: Data, one_hot: bool) -> Pipeline:
    """Return the encoders and tree that scikit-learn needs for a frame."""
    if one_hot:  # its trees take no NaN in a sparse matrix
        levels, numbers = OneHotEncoder(handle_unknown="ignore"), SimpleImputer()
    else:
        levels = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
        numbers = "passthrough"
    instants = FunctionTransformer(lambda frame: frame.astype("int64"))
    encoders = [
        (kind, encoder, make_column_selector(dtype_include=kind))
        for kind, encoder in [("category", levels), ("number", numbers), ("datetimetz", instants)]
    ]
    return make_pipeline(ColumnTransformer(encoders), case.estimator(data, sklearn.tree))


def _fit_ydf(case: Case, data: Data) -> Any:
    import ydf

    learner = ydf.CartLearner(
        label="y",
        task=ydf.Task.REGRESSION if data.is_regression else ydf.Task.CLASSIFICATION,
        max_depth=(case.params["max_depth"] or UNLIMITED_DEPTH) + 1,  # it counts the root
        min_examples=1,
        validation_ratio=0.0,
        num_threads=case.threads,
    )
    return learner.train({"X": data.X, "y": data.y}, verbose=0)


def _count_ydf_leaves(model: Any) -> int:
    return (model.num_nodes() + 1) // 2


def _fit_xgboost(method: str, case: Case, data: Data) -> Any:
    import xgboost

    matrix = xgboost.QuantileDMatrix if method == "hist" else xgboost.DMatrix
    params = {
        "tree_method": method,
        "objective": "reg:squarederror",
        "learning_rate": 1,
        "reg_lambda": 0,
        "max_depth": case.params["max_depth"] or UNLIMITED_DEPTH,
        "nthread": case.threads,
    }
    return xgboost.train(params, matrix(data.X, data.y, nthread=case.threads), num_boost_round=1)


def _count_xgboost_leaves(booster: Any) -> int:
    return booster.get_dump()[0].count("leaf=")


def _fit_lightgbm(expected_leaves: int, case: Case, data: Data) -> Any:
    import lightgbm

    if expected_leaves > LIGHTGBM_MAX_LEAVES:
        raise NotImplementedError(f"it grows at most {LIGHTGBM_MAX_LEAVES:,} leaves")
    depth = case.params["max_depth"]
    params = {
        "objective": "regression",
        "learning_rate": 1,
        "max_depth": depth or -1,
        # It pays for every leaf it is allowed, so allow ample room but not the maximum.
        "num_leaves": 2**depth if depth else min(2 * expected_leaves, LIGHTGBM_MAX_LEAVES),
        "min_data_in_leaf": 1,
        "min_data_in_bin": 1,
        "min_gain_to_split": 1e-9,  # or rounding errors make it split pure nodes
        "histogram_pool_size": 4096,
        "force_col_wise": True,  # spares it a trial of both layouts, which one round cannot repay
        "num_threads": case.threads,
        "verbose": -1,
    }
    rows = lightgbm.Dataset(data.X, data.y, params=params)
    return lightgbm.train(params, rows, num_boost_round=1, keep_training_booster=True)


def _count_lightgbm_leaves(booster: Any) -> int:
    return int(booster.model_to_string().partition("num_leaves=")[2].split(maxsplit=1)[0])


def _fit_onedal(case: Case, data: Data) -> Any:
    import sklearnex.ensemble

    if case.family == "DecisionTree":
        one_tree = case.params | {"n_estimators": 1, "bootstrap": False, "max_features": None}
        case = Case(case.name, case.dataset, one_tree, "RandomForest", case.threads)
    model = case.fit(data, sklearnex.ensemble)
    if not hasattr(model, "_onedal_estimator"):
        raise NotImplementedError("it hands this input to scikit-learn")
    return model


ONEDAL = Peer("oneDAL", _fit_onedal, count_leaves)
EXACT_PEERS = [
    Peer("YDF", _fit_ydf, _count_ydf_leaves),
    Peer("XGBoost exact", partial(_fit_xgboost, "exact"), _count_xgboost_leaves),
]


def hist_peers(expected_leaves: int) -> list[Peer]:
    return [
        ONEDAL,
        Peer("LightGBM", partial(_fit_lightgbm, expected_leaves), _count_lightgbm_leaves),
        Peer("XGBoost hist", partial(_fit_xgboost, "hist"), _count_xgboost_leaves),
    ]
