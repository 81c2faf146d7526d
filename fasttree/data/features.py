"""X, as users hand it over, becomes a checked `Table`."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from fasttree.tree.schema import Schema
from fasttree.tree.table import Table


def read_training_features(X: Any, categorical_features: Any, owner: str) -> tuple[Schema, Table]:
    """Learn X's schema and return it with X's numbers. `owner` is the estimator's name."""
    table = check_array(X, accept_sparse="csc", ensure_all_finite=False, estimator=owner)
    return Schema(table.shape[1]), table


def read_features(
    X: Any, schema: Schema, handle_unknown: str, owner: str, needed: np.ndarray | None = None
) -> Table:
    """Check X against `schema` and return its numbers, at least for the `needed` features."""
    table = check_array(X, accept_sparse="csr", ensure_all_finite=False, estimator=owner)
    if table.shape[1] != schema.n_features:
        raise ValueError(
            f"X has {table.shape[1]} features, but {owner} is expecting "
            f"{schema.n_features} features as input."
        )
    return table


def warn_of_identifiers(schema: Schema, table: Table, used_features: np.ndarray) -> None:
    """Warn if splits read a frame's integer column in which every row differs."""
