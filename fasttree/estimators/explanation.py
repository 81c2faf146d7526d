"""`explain`: how much each column adds to each prediction."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from fasttree.export.view import check_model
from fasttree.tree.contributions import contributions
from fasttree.tree.traversal import Router


class Explanation(NamedTuple):
    """SHAP values and their starting point: `baseline + values.sum(axis=1)` is the prediction."""

    values: np.ndarray
    baseline: np.ndarray | float


def explain(model: Any, X: Any) -> Explanation:
    """Return exact path-dependent SHAP values, using the model's `n_jobs` threads.

    Parameters
    ----------
    model : fitted fasttree tree or forest
    X : array, frame or sparse matrix of shape (n_samples, n_features)

    Returns
    -------
    values : ndarray of shape (n_samples, n_features, ...)
        What each column adds to `predict_proba`, or to a regressor's `predict`. An axis of
        outputs follows if there are several, and then a classifier's axis of classes, on which an
        output with fewer classes than another is padded with zeros.
    baseline : float or ndarray
        The weighted mean prediction over the training rows, with those last axes.
    """
    check_model(model)
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    router = Router(trees)
    table = model._read(X, router.features)
    values, baseline = contributions(trees, router, table, model.n_jobs)
    outputs = slice(None) if model.n_outputs_ > 1 else 0
    classes = slice(None) if is_classifier(model) else 0
    return Explanation(values[:, :, outputs, classes], baseline[outputs, classes])
