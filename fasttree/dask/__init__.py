"""Fitting and predicting on Dask collections. This is the extra `fasttree[dask]`."""

from fasttree.dask.fitting import fit
from fasttree.dask.prediction import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]
