"""`BaseForest`: many trees grown on one encoding, and predicted from in one pass."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import hstack, issparse
from sklearn.base import MetaEstimatorMixin, _fit_context
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.validation import check_is_fitted

from fasttree._threads import map_in_threads, threads_worth_starting
from fasttree.data.features import warn_of_identifiers
from fasttree.estimators.bagging import Bagging
from fasttree.estimators.base import BaseModel, TrainingData
from fasttree.growth.grow import grow_tree
from fasttree.tree.pruning import prune_by_cost
from fasttree.tree.traversal import Router
from fasttree.tree.tree import Tree


class _Packed(NamedTuple):
    """The trees as prediction reads them. What is copied here, each tree keeps only as a view."""

    trees: list[Tree]
    router: Router
    values: np.ndarray
    is_stale: list[bool]  # not empty once some tree is a view of a later pack

    @classmethod
    def of(cls, trees: list[Tree]) -> "_Packed":
        router, values = Router(trees), np.concatenate([tree.value for tree in trees])
        is_stale: list[bool] = []
        for tree in trees:
            vars(tree).pop("pack_is_stale", []).append(True)
        for tree, root in zip(trees, router.routes.roots.tolist(), strict=True):
            nodes = slice(root, root + tree.node_count)
            tree.value, tree.threshold = values[nodes], router.routes.threshold[nodes]
            vars(tree).pop("router", None)  # it would keep the old thresholds alive
            vars(tree)["pack_is_stale"] = is_stale
        return cls(trees, router, values, is_stale)


class BaseForest(MetaEstimatorMixin, BaseModel):
    _parameter_constraints: dict = {
        **BaseModel._parameter_constraints,
        "splitter": [StrOptions({"best", "hist"})],
        "n_estimators": [Interval(Integral, 1, None, closed="left")],
        "bootstrap": ["boolean"],
        "oob_score": ["boolean", callable],
        "warm_start": ["boolean"],
        "max_samples": [
            None,
            Interval(RealNotInt, 0.0, None, closed="neither"),
            Interval(Integral, 1, None, closed="left"),
        ],
    }
    _tree_class: Any
    estimators_: list

    @_fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. The arguments are those of `DecisionTreeClassifier.fit`."""
        self._refuse_conflicts(y)
        data = self._prepare(X, y, sample_weight)
        if data.targets.y.shape[1] == 1 and np.asarray(y).ndim == 2:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        bagging = Bagging.plan(self, data.targets, data.sample_weight)
        kept = self._kept_estimators(data)
        seeds = self._draw_seeds()[len(kept) :]
        return self._finish(data, bagging, kept, seeds, self._grow(data, bagging, seeds))

    def _refuse_conflicts(self, y: Any) -> None:
        if issparse(y):
            raise ValueError("sparse multilabel-indicator for y is not supported.")
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError(
                "`max_sample` cannot be set if `bootstrap=False`. Either switch to "
                "`bootstrap=True` or set `max_sample=None`."
            )
        if not self.bootstrap and self.oob_score:
            raise ValueError("Out of bag estimation only available if bootstrap=True")

    def _kept_estimators(self, data: TrainingData) -> list:
        """Return the trees that a warm start builds on."""
        kept = list(getattr(self, "estimators_", [])) if self.warm_start else []
        if len(kept) > self.n_estimators:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"len(estimators_)={len(kept)} when warm_start==True"
            )
        if len(kept) == self.n_estimators:
            message = "Warm-start fitting without increasing n_estimators does not fit new trees."
            warnings.warn(message, stacklevel=4)
        if self.warm_start and isinstance(self.class_weight, str):
            message = (
                'class_weight presets "balanced" or "balanced_subsample" are not recommended for '
                "warm_start: they follow the classes of each fit's own data."
            )
            warnings.warn(message, stacklevel=4)
        if kept:
            described = self._describe_fit(data, kept)
            is_renamed = data.schema.names != self.schema_.names
            if conflict := "other columns" if is_renamed else _conflict(described, vars(self)):
                raise ValueError(
                    "warm_start needs the columns, levels and classes of the earlier fit, which "
                    f"had {conflict}; its trees would be misread. Fit anew with warm_start=False."
                )
        return kept

    def _describe_fit(self, data: TrainingData, kept: list) -> dict[str, Any]:
        schema = data.schema.remembering(kept[-1].schema_) if kept else data.schema
        return self._describe(schema, data.targets)

    def _draw_seeds(self) -> list[int]:
        generator = check_random_state(self.random_state)
        return generator.randint(2**31 - 1, size=int(self.n_estimators)).tolist()

    def _grow(self, data: TrainingData, bagging: Bagging, seeds: list[int]) -> list[Tree]:
        limits = self._limits(data.schema, data.targets, bagging.n_rows)
        # A small tree is mostly Python, which threads would only slow down.
        n_threads = threads_worth_starting(
            self.n_jobs, 20 * bagging.n_rows * data.schema.n_features**0.5
        )
        cancelled = np.zeros(1, bool)

        def grow(seed: int) -> Tree:
            tree = grow_tree(
                data.encoding,
                data.objective,
                bagging.tree_weights(seed, data.targets),
                limits,
                seed,
                n_threads=max(1, n_threads // len(seeds)),
                cancelled=cancelled,
            )
            if report:
                report(1)
            return prune_by_cost(tree, self.ccp_alpha)

        with self._progress(len(seeds), "tree") as report:
            try:
                return map_in_threads(grow, seeds, n_threads)
            finally:
                cancelled[0] = True  # stops the other trees after an error or Ctrl-C

    def _finish(
        self, data: TrainingData, bagging: Bagging, kept: list, seeds: list[int], trees: list[Tree]
    ) -> Self:
        attributes = self._describe_fit(data, kept)
        template = self.estimator
        estimators = list(kept)
        for seed, tree in zip(seeds, trees, strict=True):
            estimator = object.__new__(self._tree_class)
            vars(estimator).update(vars(template), **attributes, random_state=seed, tree_=tree)
            estimators.append(estimator)
        if data.schema.columns:
            used = np.concatenate([np.unique(member.tree_.feature) for member in estimators])
            warn_of_identifiers(data.schema, data.table, np.unique(used[used >= 0]))
        if self.oob_score:
            attributes |= self._out_of_bag(data, bagging, estimators)
        self._set_fitted(attributes | {"estimators_": estimators, "bagging_": bagging})
        return self

    @property
    def estimator(self) -> Any:
        """An unfitted tree with this forest's parameters. Weights reach it as samples."""
        return self._tree_class(**{name: getattr(self, name) for name in self.estimator_params})

    @property
    def estimator_params(self) -> tuple[str, ...]:
        """The names of the parameters that the trees share with the forest."""
        own = "class_weight", "n_jobs", "verbose"
        return tuple(name for name in self._tree_class._get_param_names() if name not in own)

    def _out_of_bag(self, data: TrainingData, bagging: Bagging, estimators: list) -> dict:
        table = data.table.tocsr() if issparse(data.table) else data.table  # type: ignore[union-attr]
        totals = np.zeros((bagging.n_rows, *estimators[0].tree_.value.shape[1:]))
        counts = np.zeros(bagging.n_rows)
        for estimator in estimators:
            rows = bagging.out_of_bag(estimator.random_state)
            leaves = Router([estimator.tree_]).apply(table, self.n_jobs)[:, 0]
            totals[rows] += estimator.tree_.value[leaves[rows]]
            counts[rows] += 1
        if not counts.all():
            message = (
                "Some inputs do not have OOB scores: they were in every tree's sample, and are "
                "left out of oob_score_. More trees would cover them."
            )
            warnings.warn(message, stacklevel=5)
        values = totals / np.where(counts, counts, np.nan)[:, np.newaxis, np.newaxis]
        is_scored = counts > 0
        if data.sample_weight is not None:
            is_scored &= data.sample_weight > 0
        return self._describe_out_of_bag(values, data.targets, np.flatnonzero(is_scored))

    def _score_out_of_bag(self, default: Callable, truth: Any, predicted: np.ndarray) -> float:
        score = self.oob_score if callable(self.oob_score) else default
        if truth.shape[1] == 1:
            truth, predicted = truth[:, 0], predicted[:, 0]
        return score(truth, predicted) if len(truth) else np.nan

    def _check_members(self) -> None:
        """Refuse trees that the user has added to `estimators_` from a fit on unlike data."""
        one_of_each_fit = {id(member.schema_): member for member in self.estimators_}
        for member in one_of_each_fit.values():
            if conflict := _conflict(vars(self), vars(member)):
                raise ValueError(
                    f"estimators_ holds a tree that was fitted with {conflict}, which this forest "
                    "would misread. Fit on all the rows, or average the forests' predictions."
                )

    def _packed(self) -> _Packed:
        """Pack the trees once; again if `estimators_` has changed or another forest packed them."""
        if not hasattr(self, "estimators_"):
            check_is_fitted(self)
        trees = [estimator.tree_ for estimator in self.estimators_]
        cache = self._packed_
        if not cache or cache[0].trees != trees or cache[0].is_stale:
            self._check_members()
            cache[:] = [_Packed.of(trees)]
        return cache[0]

    def __getstate__(self) -> dict:
        state = super().__getstate__()
        return state | {"_packed_": []} if "_packed_" in state else state

    def _set_fitted(self, attributes: dict[str, Any]) -> None:
        super()._set_fitted(attributes | {"_packed_": []})  # filled by the first prediction

    def _values(self, X: Any) -> np.ndarray:
        _, router, values, _ = self._packed()
        table = self._read(X, router.features)
        means = router.average(table, values.reshape(len(values), -1), self.n_jobs)
        return means.reshape(-1, *values.shape[1:])

    def apply(self, X: Any) -> np.ndarray:
        """Return each row's leaf in each tree, with shape (n_rows, n_estimators)."""
        router = self._packed().router
        return router.apply(self._read(X, router.features), self.n_jobs)

    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """Return the trees' decision paths side by side, and the column at which each begins."""
        pairs = zip(self.apply(X).T, self._packed().trees, strict=True)
        paths = [tree.paths_to(leaves) for leaves, tree in pairs]
        return hstack(paths, format="csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    @property
    def feature_importances_(self) -> np.ndarray:
        """The trees' mean importances."""
        check_is_fitted(self)
        total = np.zeros(self.n_features_in_)
        for estimator in self.estimators_:
            total += estimator.feature_importances_
        return total / (total.sum() or 1.0)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each tree was drawn."""
        return [self.bagging_.rows(estimator.random_state) for estimator in self.estimators_]

    @property
    def estimator_(self) -> Any:
        """`estimator`, once the forest is fitted."""
        check_is_fitted(self)
        return self.estimator

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator:
        return iter(self.estimators_)


def _conflict(forest: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    """Given fitted attributes, say why the forest would misread the other's trees, if it would."""
    ours, theirs = (
        (each["n_outputs_"], [np.asarray(part).tolist() for part in each.get("classes_", [])])
        for each in (forest, other)
    )
    if ours != theirs:
        return "other classes or outputs"
    return forest["schema_"].conflict(other["schema_"])
