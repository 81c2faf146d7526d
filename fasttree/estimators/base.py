"""What every estimator shares: checking parameters, preparing a fit, and reading X at predict."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.validation import check_is_fitted

from fasttree._threads import threads_worth_starting
from fasttree._warn import warn
from fasttree.data.encoding import Encoding, encode
from fasttree.data.features import read_features, read_training_features
from fasttree.data.targets import Targets, read_sample_weight, read_targets
from fasttree.growth.categorical import chance_share
from fasttree.growth.limits import Limits
from fasttree.growth.objective import Objective
from fasttree.tree.schema import EMPTY, Schema
from fasttree.tree.table import ColumnTable, Table

MOST_WORK_PER_CELL = 64  # as under absolute error
# Not every fit sets these, so a refit must drop them.
_OPTIONAL = ("feature_names_in_", "oob_score_", "oob_prediction_", "oob_decision_function_")


@dataclass(frozen=True)
class TrainingData:
    """One checked and encoded training set, which any number of trees can grow on."""

    schema: Schema
    table: Table
    targets: Targets
    sample_weight: np.ndarray | None
    encoding: Encoding
    objective: Objective


class BaseModel(MultiOutputMixin, BaseEstimator):
    """A fit sets its attributes last, so one that fails leaves the earlier model whole."""

    _parameter_constraints: dict = {
        "splitter": [StrOptions({"best", "hist", "random"})],
        "max_depth": [Interval(Integral, 1, None, closed="left"), None],
        "min_samples_split": [
            Interval(Integral, 2, None, closed="left"),
            Interval(RealNotInt, 0.0, 1.0, closed="right"),
        ],
        "min_samples_leaf": [
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0.0, 1.0, closed="neither"),
        ],
        "min_weight_fraction_leaf": [Interval(Real, 0.0, 0.5, closed="both")],
        "max_features": [
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0.0, 1.0, closed="right"),
            StrOptions({"sqrt", "log2"}),
            None,
        ],
        "random_state": ["random_state"],
        "max_leaf_nodes": [Interval(Integral, 2, None, closed="left"), None],
        "min_impurity_decrease": [Interval(Real, 0.0, None, closed="left")],
        "ccp_alpha": [Interval(Real, 0.0, None, closed="left")],
        "monotonic_cst": ["array-like", None],
        "max_bins": [Interval(Integral, 2, 65_535, closed="both")],
        "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
        "handle_unknown": [StrOptions({"warn", "error", "ignore"})],
        "n_jobs": [
            Interval(Integral, 1, None, closed="left"),
            Interval(Integral, None, -1, closed="right"),
            None,
        ],
        "verbose": ["verbose"],
    }

    def _keep_parameters(self, parameters: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as attributes, as scikit-learn requires."""
        for name, value in parameters.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()  # reading the signature is a tenth of a tiny fit

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _n_threads(self, table: Table) -> int:
        """Return the most threads that any step of a fit can use."""
        return threads_worth_starting(self.n_jobs, MOST_WORK_PER_CELL * math.prod(table.shape))

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> TrainingData:
        owner = type(self).__name__
        schema, table = read_training_features(X, self.categorical_features, owner)
        schema, table = forget_identifiers(schema, table, table.shape[0])
        targets = read_targets(
            y,
            table.shape[0],
            owner,
            classify=isinstance(self, ClassifierMixin),
            are_counts=self.criterion == "poisson",
        )
        weights = read_sample_weight(sample_weight, table.shape[0])
        objective = Objective(self._criterion_name(), targets, weights)
        self._directions(schema, targets)  # refuse bad constraints before the long part
        encoding = encode(
            table,
            schema,
            weights,
            splitter=self.splitter,
            max_bins=int(self.max_bins),
            max_features=self._count_features(schema.n_features),
            n_threads=self._n_threads(table),
        )
        if schema.names is None:
            schema = replace(
                schema, gaps=tuple(encoding.features["has_gaps"].nonzero()[0].tolist())
            )
        return TrainingData(schema, table, targets, weights, encoding, objective)

    def _criterion_name(self) -> str:
        return "squared_error" if self.criterion == "friedman_mse" else self.criterion

    def _count_features(self, n_features: int) -> int:
        choice = self.max_features
        if choice is None or isinstance(choice, Integral):
            return int(choice or n_features)
        if isinstance(choice, str):
            return max(1, int({"sqrt": math.sqrt, "log2": math.log2}[choice](n_features)))
        return max(1, int(choice * n_features))

    def _limits(self, schema: Schema, targets: Targets, n_rows: int) -> Limits:
        def count_rows(limit: Any) -> int:
            return int(limit) if isinstance(limit, Integral) else math.ceil(limit * n_rows)

        return Limits(
            max_depth=self.max_depth and int(self.max_depth),
            max_leaves=self.max_leaf_nodes and int(self.max_leaf_nodes),
            max_features=self._count_features(schema.n_features),
            min_split_rows=count_rows(self.min_samples_split),
            min_leaf_rows=count_rows(self.min_samples_leaf),
            min_leaf_share=self.min_weight_fraction_leaf,
            min_impurity_decrease=self.min_impurity_decrease,
            directions=self._directions(schema, targets),
            draws_thresholds=self.splitter == "random",
        )

    def _directions(self, schema: Schema, targets: Targets) -> np.ndarray | None:
        if self.monotonic_cst is None:
            return None
        refusal = "Monotonicity constraints are not supported with"
        if len(targets.n_classes) > 1:
            raise ValueError(f"{refusal} multiple outputs.")
        if targets.n_classes[0] > 2:
            raise ValueError(f"{refusal} multiclass classification")
        directions = np.asarray(self.monotonic_cst)
        if directions.ndim == 0:
            kind = type(self.monotonic_cst).__name__
            raise ValueError(
                f"monotonic_cst must list a direction for each feature, not be a {kind}."
            )
        if directions.shape != (schema.n_features,):
            raise ValueError(
                f"monotonic_cst has shape {'x'.join(map(str, directions.shape))} but the input "
                f"data X has {schema.n_features} features."
            )
        if not np.isin(directions, (-1, 0, 1)).all():
            raise ValueError(
                "monotonic_cst must be None or an array-like of -1, 0 or 1, but got "
                f"{np.unique(directions)}"
            )
        for feature in schema.category_sizes():
            if directions[feature]:
                name = schema.names[feature] if schema.names else feature
                raise ValueError(f"{refusal} the unordered categorical feature {name!r}.")
        return directions.astype(np.int8)

    def _describe(self, schema: Schema, targets: Targets) -> dict[str, Any]:
        """Return the fitted attributes that say what went in."""
        attributes: dict[str, Any] = {
            "schema_": schema,
            "n_features_in_": schema.n_features,
            "n_outputs_": len(targets.n_classes),
            "max_features_": self._count_features(schema.n_features),
        }
        if schema.names is not None:
            attributes["feature_names_in_"] = np.array(schema.names, object)
        if targets.classes is not None:
            is_single = len(targets.classes) == 1
            attributes["classes_"] = targets.classes[0] if is_single else targets.classes
            attributes["n_classes_"] = targets.n_classes[0] if is_single else targets.n_classes
        return attributes

    def _set_fitted(self, attributes: dict[str, Any]) -> None:
        """Replace all that an earlier fit left, in one step."""
        kept = {name: value for name, value in vars(self).items() if name not in _OPTIONAL}
        self.__dict__ = kept | attributes

    def _read(self, X: Any, needed: np.ndarray | None = None) -> Table:
        if not hasattr(self, "schema_"):
            check_is_fitted(self)
        return read_features(X, self.schema_, self.handle_unknown, type(self).__name__, needed)

    @contextlib.contextmanager
    def _progress(self, total: int, unit: str) -> Iterator[Callable[[int], object] | None]:
        if not self.verbose:
            yield None
            return
        if find_spec("tqdm") is None:  # no reason to stop a program that ran on scikit-learn
            warn("verbose shows a progress bar only if tqdm is installed.")
            yield None
            return
        from tqdm.auto import tqdm

        with tqdm(total=total, unit=unit, desc=type(self).__name__, unit_scale=total > 9999) as bar:
            yield bar.update
            bar.update(total - bar.n)


def forget_identifiers(schema: Schema, table: Any, n_rows: int) -> tuple[Schema, Table]:
    """Blank each category with too many levels ever to split, so that no model carries its ids."""
    sizes = schema.category_sizes().items()
    blanked = [
        at
        for at, size in sizes
        if n_rows > 1 and size > 1 and chance_share(n_rows, size, size) >= 1
    ]
    if not blanked:
        return schema, table
    columns = dict.fromkeys(blanked, EMPTY)
    numbers = dict.fromkeys(blanked, np.broadcast_to(np.float32("nan"), table.shape[0]))
    schema = replace(schema, columns={**schema.columns, **columns})
    return schema, ColumnTable(table.shape, {**table.columns, **numbers})
