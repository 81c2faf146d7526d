"""The way in: refuse what cannot be distributed, then fit one tree or a forest."""

from typing import Any

from distributed import Client, get_client

from fasttree.dask.cluster import Cluster
from fasttree.dask.forest import fit_forest
from fasttree.dask.partitions import align
from fasttree.dask.tree import fit_tree
from fasttree.estimators.ensemble import BaseForest
from fasttree.estimators.trees import BaseTree


def fit(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None, client: Client | None = None
) -> Any:
    """Fit `estimator` on a Dask cluster and return it, as its own `fit` would.

    Parameters
    ----------
    estimator : a fasttree tree with `splitter="hist"`, or a fasttree forest
        A tree's table may exceed the cluster's memory. A forest's must fit one worker's.
    X : Dask array or data frame of shape (n_rows, n_features)
    y : Dask array, series or data frame of shape (n_rows,) or (n_rows, n_outputs)
    sample_weight : Dask array or series of shape (n_rows,), optional
    client : distributed.Client, optional
        By default, the current one.
    """
    if not isinstance(estimator, BaseTree | BaseForest):
        name = f"{type(estimator).__module__}.{type(estimator).__name__}"
        raise TypeError(f"fasttree.dask.fit takes a fasttree tree or forest, but got a {name}.")
    estimator._validate_params()
    if isinstance(estimator, BaseForest):
        estimator._refuse_conflicts(y)
    else:
        _refuse_local_options(estimator)
    partitions = align(X, y, sample_weight)
    fit_kind = fit_forest if isinstance(estimator, BaseForest) else fit_tree
    estimator._set_fitted(fit_kind(estimator, partitions, Cluster(client or get_client())))
    return estimator


def _refuse_local_options(tree: Any) -> None:
    if hasattr(tree, "cv"):
        option, remedy = type(tree).__name__, "Fit a plain tree with a ccp_alpha."
    elif tree.splitter != "hist":
        option, remedy = f"splitter={tree.splitter!r}", 'Use splitter="hist".'
    elif tree.max_leaf_nodes is not None:
        option, remedy = "max_leaf_nodes", "Use max_depth, min_samples_leaf or ccp_alpha."
    elif tree.criterion == "absolute_error":
        option, remedy = "criterion='absolute_error'", 'Use "squared_error" or "poisson".'
    else:
        return
    raise ValueError(f"One tree cannot be spread over workers with {option}. {remedy}")
