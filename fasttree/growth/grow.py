"""The way in: encode a table for the searches a tree will need, and grow a tree on it."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import issparse

from fasttree.data.encoding import encode_dense
from fasttree.data.sparse_encoding import encode_sparse
from fasttree.growth.assemble import assemble
from fasttree.growth.objective import Objective
from fasttree.growth.schedule import Schedule
from fasttree.growth.workspace import Encoding, Limits, Workspace
from fasttree.tree.schema import Schema
from fasttree.tree.table import Table
from fasttree.tree.tree import Tree

MIN_SWEPT_SHARE = 1 / 2


def sweeps_all(max_features: int, n_features: int) -> bool:
    """Tell whether nodes read enough features to repay keeping all lists and histograms."""
    return max_features >= MIN_SWEPT_SHARE * n_features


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


def grow_tree(
    encoding: Encoding,
    objective: Objective,
    weights: np.ndarray | None,
    limits: Limits,
    seed: int,
    *,
    n_threads: int = 1,
    may_consume: bool = False,
    cancelled: np.ndarray | None = None,
    report: Callable[[int], object] | None = None,
) -> Tree:
    """Grow one tree on the rows that have weight.

    With `may_consume`, the encoding serves no other tree and is reordered in place. Growth stops
    soon after `cancelled[0]` is set. `report` hears of rows that have reached their leaves.
    """
    cancelled = np.zeros(1, bool) if cancelled is None else cancelled
    workspace = Workspace(encoding, objective, weights, limits, cancelled, may_consume=may_consume)
    logs = Schedule(workspace, n_threads, report).run(workspace.root(seed))
    if cancelled[0]:
        raise KeyboardInterrupt
    workspace.release_lists()
    return assemble(logs, workspace)
