"""Trees that choose their own `ccp_alpha`, from one tree for each fold."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import _fit_context, clone, is_classifier
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils._param_validation import StrOptions

from fasttree.data.targets import Targets, apply_class_weight
from fasttree.estimators.base import TrainingData
from fasttree.estimators.trees import BaseTree, DecisionTreeClassifier, DecisionTreeRegressor
from fasttree.tree.losses import squared_losses
from fasttree.tree.pruning import TIE_TOLERANCE, CostPath
from fasttree.tree.table import ColumnTable, Table

MAX_SCORER_ALPHAS = 100


class _Fold(NamedTuple):
    path: CostPath  # of the tree grown without the held-out rows
    held_out: np.ndarray


class _ChoosingAlpha(BaseTree):
    _plain_class: Any

    @_fit_context(prefer_skip_nested_validation=True)
    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        check_input: bool = True,
    ) -> Self:
        """Grow a tree on all rows, and prune it with the alpha that cross-validation chooses.

        `groups` goes to the splitter. The other arguments are those of a plain tree's `fit`.
        """
        data = self._prepare(X, y, sample_weight)
        splits = self._split(data, X, groups)
        path = CostPath(self._grow(data, data.sample_weight))
        alphas, folds = _candidates(path), self._grow_folds(data, splits)
        if self.scoring is None:
            scores = np.array(list(self._score_by_nodes(data, folds, alphas)))
        else:
            alphas = _thin_out(alphas, path.n_leaves(alphas))
            scores = np.array(list(self._score_by_scorer(data, X, folds, alphas)))
        means, errors = _summarise(scores)
        best = _choose(means, errors if self.rule == "1se" else np.zeros(len(means)))
        return self._finish(
            data,
            path.subtree(alphas[best]),
            ccp_alpha_=float(alphas[best]),
            best_index_=best,
            best_score_=float(means[best]),
            cv_results_={
                "ccp_alpha": alphas,
                "n_leaves": path.n_leaves(alphas),
                "mean_test_score": means,
                "standard_error": errors,
            },
        )

    def _split(self, data: TrainingData, X: Any, groups: Any) -> Iterator[tuple[Any, Any]]:
        targets = data.targets
        if isinstance(self.cv, Integral | None):
            targets = Targets(targets.y, None)  # the same folds, without sorting text labels
        y = _as_given(targets)
        return check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, groups)

    def _grow_folds(self, data: TrainingData, splits: Iterator[tuple[Any, Any]]) -> Iterator[_Fold]:
        """Yield the folds that hold out some weight. One fold's tree is alive at a time."""
        rows = np.arange(len(data.targets.y))
        weights = np.ones(len(rows)) if data.sample_weight is None else data.sample_weight
        for train, test in splits:
            held_out = rows[test]
            if weights[held_out].any():
                fold_weights = weights * np.bincount(rows[train], minlength=len(rows))
                if not fold_weights.any():
                    raise ValueError("A fold of cv trains on no row with a positive sample_weight.")
                yield _Fold(CostPath(self._grow(data, fold_weights)), held_out)

    def _score_by_nodes(
        self, data: TrainingData, folds: Iterator[_Fold], alphas: np.ndarray
    ) -> Iterator[np.ndarray]:
        table = data.table.tocsr() if issparse(data.table) else data.table  # type: ignore[union-attr]
        all_weights = apply_class_weight(self.class_weight, data.targets, data.sample_weight)
        for path, rows in folds:
            weights = np.ones(len(rows)) if all_weights is None else all_weights[rows]
            if weights.any():
                leaves = path.tree.router.apply(_take_rows(table, rows), self.n_jobs)[:, 0]
                truth, shares = data.targets.y[rows], weights / weights.sum()
                losses = squared_losses(path.tree, leaves, truth, shares, is_classifier(self))
                yield -path.sum_over_leaves(losses, alphas)

    def _score_by_scorer(
        self, data: TrainingData, X: Any, folds: Iterator[_Fold], alphas: np.ndarray
    ) -> Iterator[np.ndarray]:
        scorer, (X, y) = get_scorer(self.scoring), indexable(X, _as_given(data.targets))
        model, description = self._unfitted(), self._describe(data.schema, data.targets)
        for path, rows in folds:
            held_out, weights = (_safe_indexing(X, rows), y[rows]), data.sample_weight
            options = {} if weights is None else {"sample_weight": weights[rows]}
            # Alphas that leave this fold's tree the same size leave it the same tree.
            _, firsts, copies, _ = np.unique_all(path.n_leaves(alphas))
            scores = []
            for alpha in alphas[firsts].tolist():
                model.ccp_alpha = alpha
                model._set_fitted(description | {"tree_": path.subtree(alpha)})
                scores.append(float(scorer(model, *held_out, **options)))
            yield np.array(scores)[copies]

    def _unfitted(self) -> Any:
        names = set(self._plain_class._get_param_names()) - {"ccp_alpha"}
        parameters = {name: getattr(self, name) for name in names}
        return clone(self._plain_class(**parameters, ccp_alpha=getattr(self, "ccp_alpha_", 0.0)))


def _candidates(path: CostPath) -> np.ndarray:
    """Return an alpha well inside each step of the path, where a fold's tree is most like it."""
    roots = np.sqrt(path.steps())
    return np.append(roots[:-1] * roots[1:], 2 * path.tree.impurity[0])


def _thin_out(alphas: np.ndarray, n_leaves: np.ndarray) -> np.ndarray:
    """Keep the smallest trees, and above them sizes that grow by a constant factor."""
    if len(alphas) <= MAX_SCORER_ALPHAS:
        return alphas
    sizes = np.geomspace(1, n_leaves[0], MAX_SCORER_ALPHAS)
    ranks = np.arange(MAX_SCORER_ALPHAS)
    from_root = np.maximum(np.searchsorted(n_leaves[::-1], sizes), ranks)
    return np.unique(alphas[::-1][from_root])


def _summarise(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and standard error over the folds (axis 0)."""
    if len(scores) == 0:
        raise ValueError("cv gave no fold that holds out a row with a positive weight.")
    means = scores.mean(axis=0)
    if not np.isfinite(means).any():
        raise ValueError(
            "No alpha has a finite score in every fold. Does a fold lack a class, or hold too few "
            "rows, for this scoring?"
        )
    return means, scores.std(axis=0, ddof=min(1, len(scores) - 1)) / np.sqrt(len(scores))


def _choose(means: np.ndarray, margins: np.ndarray) -> int:
    """Return the last candidate, so the smallest tree, within the best one's margin."""
    best = np.argmax(np.where(np.isfinite(means), means, -np.inf))
    lowest = means[best] - margins[best] - TIE_TOLERANCE * abs(means[best])
    return int(np.flatnonzero(means >= lowest)[-1])


def _as_given(targets: Targets) -> np.ndarray:
    """Return y as splitters and scorers expect it: labels, and 1-D for a single output."""
    y = targets.y
    if targets.classes is not None:
        pairs = zip(targets.classes, y.T, strict=True)
        y = np.column_stack([classes[positions] for classes, positions in pairs])
    return y[:, 0] if y.shape[1] == 1 else y


def _take_rows(table: Table, rows: np.ndarray) -> Table:
    if isinstance(table, ColumnTable):
        columns = {feature: column[rows] for feature, column in table.columns.items()}
        return ColumnTable((len(rows), table.shape[1]), columns)
    return table[rows]


def _constraints(plain_class: Any) -> dict:
    constraints = plain_class._parameter_constraints | {
        "cv": ["cv_object"],
        "scoring": [StrOptions(set(get_scorer_names())), callable, None],
        "rule": [StrOptions({"best", "1se"})],
    }
    del constraints["ccp_alpha"]
    return constraints


class DecisionTreeClassifierCV(_ChoosingAlpha, DecisionTreeClassifier):
    """A `DecisionTreeClassifier` whose `ccp_alpha` is chosen by cross-validation.

    Parameters
    ----------
    cv : int, scikit-learn splitter or iterable of (train, test) indices, default=5
    scoring : str or callable, optional
        By default the negated Brier score, which scores every alpha in one pass. Any other
        scorer sees at most 100 alphas.
    rule : {"best", "1se"}, default="best"
        Take the best mean score, or the smallest tree within one standard error of it.

    Attributes
    ----------
    ccp_alpha_, best_score_ : float
    cv_results_ : dict of arrays
        "ccp_alpha", "n_leaves", "mean_test_score" and "standard_error" of each candidate.
    best_index_ : int
        The chosen candidate.
    """

    _plain_class = DecisionTreeClassifier
    _parameter_constraints = _constraints(DecisionTreeClassifier)

    def __init__(
        self,
        *,
        cv: Any = 5,
        scoring: Any = None,
        rule: str = "best",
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
        monotonic_cst: Any = None,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        handle_unknown: str = "warn",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())


class DecisionTreeRegressorCV(_ChoosingAlpha, DecisionTreeRegressor):
    """The regressor like `DecisionTreeClassifierCV`. It scores by squared error by default."""

    _plain_class = DecisionTreeRegressor
    _parameter_constraints = _constraints(DecisionTreeRegressor)

    def __init__(
        self,
        *,
        cv: Any = 5,
        scoring: Any = None,
        rule: str = "best",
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
        monotonic_cst: Any = None,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        handle_unknown: str = "warn",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())
