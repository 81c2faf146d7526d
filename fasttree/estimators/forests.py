"""The four forests: each is `BaseForest` with a task, a kind of tree and its defaults."""

from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils._param_validation import StrOptions

from fasttree.data.targets import Targets
from fasttree.estimators import trees
from fasttree.estimators.ensemble import BaseForest
from fasttree.estimators.tasks import (
    CLASSIFIER_CONSTRAINTS,
    REGRESSOR_CONSTRAINTS,
    Classifying,
    Regressing,
)
from fasttree.tree.partial_dependence import partial_dependence


class _ForestClassifier(Classifying, BaseForest):
    _parameter_constraints = {
        **BaseForest._parameter_constraints,
        **CLASSIFIER_CONSTRAINTS,
        "class_weight": [dict, list, StrOptions({"balanced", "balanced_subsample"}), None],
    }

    def _likeliest(self, X: Any) -> np.ndarray:
        return self._values(X).argmax(axis=2)

    def _describe_out_of_bag(self, values: np.ndarray, targets: Targets, rows: np.ndarray) -> dict:
        if targets.y.shape[1] > 1 and targets.n_classes.max() > 2:
            raise ValueError(
                "The type of target cannot be used to compute OOB estimates. "
                "Got multiclass-multioutput."
            )
        shares = values[:, 0] if values.shape[1] == 1 else values.transpose(0, 2, 1)
        truth, predicted = targets.y[rows].astype(np.intp), values[rows].argmax(axis=2)
        score = self._score_out_of_bag(accuracy_score, truth, predicted)
        return {"oob_decision_function_": shares, "oob_score_": score}


class _ForestRegressor(Regressing, BaseForest):
    _parameter_constraints = BaseForest._parameter_constraints | REGRESSOR_CONSTRAINTS

    def _describe_out_of_bag(self, values: np.ndarray, targets: Targets, rows: np.ndarray) -> dict:
        predictions = values[:, 0, 0] if values.shape[1] == 1 else values[:, :, 0]
        score = self._score_out_of_bag(r2_score, targets.y[rows], values[rows, :, 0])
        return {"oob_prediction_": predictions, "oob_score_": score}

    def _compute_partial_dependence_recursion(self, grid: Any, target_features: Any) -> np.ndarray:
        each = [partial_dependence(tree.tree_, grid, target_features) for tree in self.estimators_]
        return np.mean(each, axis=0)


class RandomForestClassifier(_ForestClassifier):
    """Stands in for `sklearn.ensemble.RandomForestClassifier`.

    It takes the parameters of that class and the new ones of `DecisionTreeClassifier`; `splitter`
    is "best" or "hist". With `bootstrap`, weights are the rows' chances of being drawn. A row that
    was never out of bag has a NaN out-of-bag prediction and is left out of `oob_score_`.
    """

    _tree_class = trees.DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        handle_unknown: str = "warn",
        n_jobs: int | None = None,
        verbose: int = 0,
        bootstrap: bool = True,
        oob_score: Any = False,
        warm_start: bool = False,
        max_samples: float | None = None,
    ) -> None:
        self._keep_parameters(locals())


class RandomForestRegressor(_ForestRegressor):
    """Stands in for `sklearn.ensemble.RandomForestRegressor`; see `RandomForestClassifier`."""

    _tree_class = trees.DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        handle_unknown: str = "warn",
        n_jobs: int | None = None,
        verbose: int = 0,
        bootstrap: bool = True,
        oob_score: Any = False,
        warm_start: bool = False,
        max_samples: float | None = None,
    ) -> None:
        self._keep_parameters(locals())


class ExtraTreesClassifier(_ForestClassifier):
    """Stands in for `sklearn.ensemble.ExtraTreesClassifier`; see `RandomForestClassifier`."""

    _tree_class = trees.ExtraTreeClassifier
    splitter, max_bins = "random", 255

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        handle_unknown: str = "warn",
        n_jobs: int | None = None,
        verbose: int = 0,
        bootstrap: bool = False,
        oob_score: Any = False,
        warm_start: bool = False,
        max_samples: float | None = None,
    ) -> None:
        self._keep_parameters(locals())


class ExtraTreesRegressor(_ForestRegressor):
    """Stands in for `sklearn.ensemble.ExtraTreesRegressor`; see `RandomForestClassifier`."""

    _tree_class = trees.ExtraTreeRegressor
    splitter, max_bins = "random", 255

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        handle_unknown: str = "warn",
        n_jobs: int | None = None,
        verbose: int = 0,
        bootstrap: bool = False,
        oob_score: Any = False,
        warm_start: bool = False,
        max_samples: float | None = None,
    ) -> None:
        self._keep_parameters(locals())
