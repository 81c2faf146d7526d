"""Lazy predictions, partition by partition."""

from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from fasttree.dask.cluster import for_workers
from fasttree.dask.partitions import check_features
from fasttree.estimators.base import BaseModel


def predict(model: Any, X: Any) -> Any:
    """Return `model.predict(X)` lazily, partitioned as X is.

    A Dask array gives an array. A data frame gives a series with the same index, or for several
    outputs a frame.
    """
    _check_model(model)
    shape = (0,) if model.n_outputs_ == 1 else (0, model.n_outputs_)
    dtype = np.result_type(*_classes(model)) if is_classifier(model) else np.float64
    return _map_rows(_share(model), X, "predict", None, np.empty(shape, dtype), None)


def predict_proba(model: Any, X: Any) -> Any:
    """Return `model.predict_proba(X)` lazily; a list of collections for several outputs.

    A Dask array gives an array. A data frame gives a frame with a column for each class.
    """
    _check_model(model)
    if not is_classifier(model):
        raise TypeError(f"predict_proba needs a classifier, but got a {type(model).__name__}.")
    shared, is_single = _share(model), model.n_outputs_ == 1
    shares = [
        _map_rows(
            shared, X, "predict_proba", None if is_single else at, np.empty((0, len(names))), names
        )
        for at, names in enumerate(_classes(model))
    ]
    return shares[0] if is_single else shares


def _check_model(model: Any) -> None:
    if not isinstance(model, BaseModel):
        name = f"{type(model).__module__}.{type(model).__name__}"
        raise TypeError(f"fasttree.dask predicts with a fasttree tree or forest, but got a {name}.")
    check_is_fitted(model)


def _classes(model: Any) -> list[np.ndarray]:
    return [model.classes_] if model.n_outputs_ == 1 else model.classes_


def _share(model: Any) -> Any:
    """Put the model in the graph once, not once for each partition."""
    return dask.delayed(for_workers(model), traverse=False)


def _map_rows(
    model: Any, X: Any, method: str, output: int | None, empty: np.ndarray, names: Any
) -> Any:
    X, call = check_features(X), _Call(method, output, empty, names)
    if not isinstance(X, da.Array):
        return X.map_partitions(call.on, model, meta=call.on(X._meta, None))
    return da.map_blocks(
        call.on,
        X,
        model=model,
        chunks=(X.chunks[0], *((size,) for size in empty.shape[1:])),
        drop_axis=[1] if empty.ndim == 1 else [],
        meta=empty,
    )


class _Call:
    """One of a model's methods, with the result that it has for no rows."""

    def __init__(self, method: str, output: int | None, empty: np.ndarray, names: Any) -> None:
        self.method, self.output, self.empty, self.names = method, output, empty, names

    def on(self, part: Any, model: Any) -> Any:
        result = self.empty
        if len(part):
            result = getattr(model, self.method)(part)
            result = result if self.output is None else result[self.output]
        if not isinstance(part, pd.DataFrame):
            return result
        dtype = "str" if result.dtype.kind in "OU" else None
        if result.ndim == 1:
            return pd.Series(result, part.index, dtype)
        return pd.DataFrame(result, part.index, self.names, dtype)
