"""Encode a table once, for the searches that its trees will make."""

import numpy as np
from scipy.sparse import issparse

from fasttree.data.dense_encoding import DenseEncoding, encode_dense
from fasttree.data.sparse_encoding import SparseEncoding, encode_sparse
from fasttree.tree.schema import Schema
from fasttree.tree.table import Table

Encoding = DenseEncoding | SparseEncoding


MIN_SWEPT_SHARE, FEW_FEATURES = 1 / 2, 8


def sweeps_all(max_features: int, n_features: int) -> bool:
    """Tell whether nodes read enough features to repay keeping all lists and histograms."""
    return max_features >= min(MIN_SWEPT_SHARE * n_features, n_features - FEW_FEATURES)


def encode(
    table: Table,
    schema: Schema,
    weights: np.ndarray | None,
    *,
    splitter: str,
    max_bins: int,
    max_features: int,
    n_threads: int,
) -> Encoding:
    if issparse(table):
        return encode_sparse(table, weights, max_bins if splitter == "hist" else None)
    return encode_dense(
        table,
        schema.category_sizes(),
        weights,
        splitter=splitter,
        max_bins=max_bins,
        sweeps_all=sweeps_all(max_features, schema.n_features),
        n_threads=n_threads,
    )
