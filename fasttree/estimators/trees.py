"""Single trees."""

from typing import Any, Self

import numpy as np
from sklearn.base import _fit_context
from sklearn.utils import check_random_state, metadata_routing
from sklearn.utils.validation import check_is_fitted

from fasttree.data.features import warn_of_identifiers
from fasttree.data.targets import apply_class_weight
from fasttree.estimators.base import BaseModel, TrainingData
from fasttree.estimators.pruning import Pruning
from fasttree.estimators.tasks import (
    CLASSIFIER_CONSTRAINTS,
    REGRESSOR_CONSTRAINTS,
    Classifying,
    Regressing,
)
from fasttree.export.notebook import tree_html
from fasttree.growth.grow import grow_tree
from fasttree.tree.partial_dependence import partial_dependence
from fasttree.tree.pruning import prune_by_cost
from fasttree.tree.tree import Tree


class BaseTree(Pruning, BaseModel):
    """One tree. `check_input` is accepted and has no effect: the checks cost next to nothing."""

    __metadata_request__fit = {"check_input": metadata_routing.UNUSED}

    tree_: Tree

    @_fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array, sparse matrix, or pandas, Polars or PyArrow table of shape (n_rows, n_features)
        y : array of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array of shape (n_rows,), optional
            Finite and not negative. A row of weight zero is as good as absent.
        """
        data = self._prepare(X, y, sample_weight)
        tree = self._grow(data, data.sample_weight, may_consume=True)
        return self._finish(data, prune_by_cost(tree, self.ccp_alpha))

    def _grow(
        self, data: TrainingData, sample_weight: np.ndarray | None, *, may_consume: bool = False
    ) -> Tree:
        """Grow an unpruned tree on the rows that `sample_weight` gives weight to."""
        n_rows = len(data.targets.y) if sample_weight is None else np.count_nonzero(sample_weight)
        limits = self._limits(data.schema, data.targets, int(n_rows))
        weights = apply_class_weight(self.class_weight, data.targets, sample_weight)
        with self._progress(int(n_rows), "row") as report:
            return grow_tree(
                data.encoding,
                data.objective,
                weights,
                limits,
                self._seed(data.schema.n_features),
                n_threads=self._n_threads(data.table),
                may_consume=may_consume,
                report=report,
            )

    def _seed(self, n_features: int) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        is_random = self.splitter == "random" or self._count_features(n_features) < n_features
        if self.random_state is None and not is_random:
            return 0  # it only breaks ties, so the same data gives the same tree
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _finish(self, data: TrainingData, tree: Tree, **attributes: Any) -> Self:
        """Become the fitted model of `tree`."""
        if data.schema.columns:
            warn_of_identifiers(data.schema, data.table, tree.router.features)
        self._set_fitted(self._describe(data.schema, data.targets) | {"tree_": tree} | attributes)
        return self

    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the node number of each row's leaf."""
        router = self._fitted_tree().router
        return router.apply(self._read(X, router.features), self.n_jobs).ravel()

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return a CSR matrix with a 1 at each node (column) that each row passes."""
        return self._fitted_tree().paths_to(self.apply(X))

    def get_depth(self) -> int:
        """Return the most questions that any row can be asked."""
        return self._fitted_tree().max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self._fitted_tree().n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the impurity that the tree removes."""
        return self._fitted_tree().compute_feature_importances()

    def _html_repr(self) -> str:
        """Put a fitted tree's top levels below the diagram that a notebook shows."""
        return super()._html_repr() + (tree_html(self) if hasattr(self, "tree_") else "")

    def _fitted_tree(self) -> Tree:
        if not hasattr(self, "tree_"):
            check_is_fitted(self)
        return self.tree_

    def _values(self, X: Any) -> np.ndarray:
        leaves = self.apply(X)
        return self.tree_.value.take(leaves, 0)

    def _likeliest(self, X: Any) -> np.ndarray:
        leaves, value = self.apply(X), self.tree_.value
        if len(leaves) < len(value):
            return value.take(leaves, 0).argmax(2)
        return value.argmax(axis=2).take(leaves, axis=0)


class DecisionTreeClassifier(Classifying, BaseTree):
    """A classification tree that stands in for `sklearn.tree.DecisionTreeClassifier`.

    It takes the parameters of that class, with their defaults and meanings, and these.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss", "gain_ratio"}, default="gini"
        "gain_ratio" picks thresholds by entropy and compares features as C4.5 does.
    splitter : {"best", "hist", "random"}, default="best"
        Try every threshold, those between `max_bins` bins, or one at random.
    max_bins : int, default=255
        From 2 to 65,535. A column with no more distinct values is split exactly.
    categorical_features : "from_dtype", None, names, indices or a mask, default="from_dtype"
        The columns that split into two sets of levels. By default, text and unordered categories.
    handle_unknown : {"warn", "error", "ignore"}, default="warn"
        What `predict` does about a level, or a gap in a frame's column, that `fit` never saw.
        Such rows go where missing values go.
    n_jobs : int, optional
        Threads for fitting and predicting, as joblib counts them. The tree does not depend on it.
    verbose : int, default=0
        1 shows a progress bar, which needs tqdm.

    Attributes
    ----------
    tree_ : Tree
    schema_ : Schema
        The names, kinds and levels of the columns.
    classes_, n_classes_, n_outputs_, n_features_in_, feature_names_in_, max_features_
        As in scikit-learn.
    """

    _parameter_constraints = BaseModel._parameter_constraints | CLASSIFIER_CONSTRAINTS

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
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
    ) -> None:
        self._keep_parameters(locals())


class DecisionTreeRegressor(Regressing, BaseTree):
    """A regression tree that stands in for `sklearn.tree.DecisionTreeRegressor`.

    `criterion` is "squared_error", "absolute_error" or "poisson". The parameters and attributes
    that scikit-learn lacks are those of `DecisionTreeClassifier`.
    """

    _parameter_constraints = BaseModel._parameter_constraints | REGRESSOR_CONSTRAINTS

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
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
    ) -> None:
        self._keep_parameters(locals())

    def _compute_partial_dependence_recursion(self, grid: Any, target_features: Any) -> np.ndarray:
        return partial_dependence(self.tree_, grid, target_features)


class ExtraTreeClassifier(DecisionTreeClassifier):
    """A `DecisionTreeClassifier` that by default draws both its features and its thresholds."""

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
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
    ) -> None:
        self._keep_parameters(locals())


class ExtraTreeRegressor(DecisionTreeRegressor):
    """A `DecisionTreeRegressor` that by default draws its thresholds."""

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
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
    ) -> None:
        self._keep_parameters(locals())
