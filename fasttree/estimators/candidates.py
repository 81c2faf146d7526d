"""`split_candidates`: why a question won, and by how little."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted

from fasttree.data.encoding import encode
from fasttree.data.targets import apply_class_weight, read_sample_weight, read_targets
from fasttree.export.conditions import default_name, describe_question, printable
from fasttree.export.records import Records
from fasttree.growth.candidates import find_candidates
from fasttree.growth.objective import Objective
from fasttree.tree.tree import LEAF, Tree


class Candidates(Records):
    """A list of one record for each feature. It prints as a table, and a data frame can load it."""

    def __repr__(self) -> str:
        lines = [f"{'score':>10} {'gain':>10} {'rows left':>10} {'right':>10}  question"]
        lines += [
            "{score:>10.4g} {gain:>10.4g} {left_rows:>10} {right_rows:>10}  ".format(**record)
            + printable(record["question"])
            for record in self
        ]
        return "\n".join(lines)


def split_candidates(
    model: Any, X: Any, y: Any, node: int = 0, *, sample_weight: Any = None
) -> Candidates:
    """Return each feature's best question for the rows of X that reach `node`, best first.

    The model's criterion, leaf limits, class weights and bins apply. Every feature and threshold
    is tried, whatever `max_features` or a random splitter drew at fit.

    Returns
    -------
    Candidates
        A list of dicts with `feature`, `question` (true for the left child), `threshold` (NaN for
        a set of levels), `gain` (the fall in the node's impurity), `score`, `left_rows` and
        `right_rows`. Features are compared by `score`: the gain, less a many-level column's
        charge, or the gain ratio. A feature with no valid question is left out.
    """
    check_is_fitted(model)
    if not hasattr(model, "tree_"):
        raise TypeError("split_candidates takes one tree; pass one of a forest's estimators_.")
    tree, schema = model.tree_, model.schema_
    if not (isinstance(node, Integral) and 0 <= node < tree.node_count):
        raise ValueError(f"node must be from 0 to {tree.node_count - 1}, but is {node!r}.")
    table = model._read(X)
    n_rows, owner = table.shape[0], type(model).__name__
    targets = read_targets(
        y,
        n_rows,
        owner,
        classify=hasattr(model, "classes_"),
        are_counts=model.criterion == "poisson",
    )
    sample_weight = read_sample_weight(sample_weight, n_rows)
    weights = apply_class_weight(model.class_weight, targets, sample_weight)
    leaves = tree.router.apply(table, model.n_jobs)[:, 0]
    weights = (1.0 if weights is None else weights) * _is_below(tree, int(node), leaves)
    if not weights.any():
        raise ValueError(f"No row of X reaches node {node}.")

    encoding = encode(
        table.tocsc() if issparse(table) else table,
        schema,
        sample_weight,
        splitter="hist" if model.splitter == "hist" else "best",
        max_bins=model.max_bins,
        max_features=schema.n_features,
        n_threads=model._n_threads(table),
    )
    n_weighted = n_rows if sample_weight is None else int(np.count_nonzero(sample_weight))
    limits = model._limits(schema, targets, n_weighted)
    found = find_candidates(
        encoding,
        Objective(model._criterion_name(), targets, weights),
        weights,
        limits,
        tree.weighted_n_node_samples[0] * limits.min_leaf_share / weights.sum(),
        _bounds(tree, int(node), limits.directions),
    )
    found.sort(
        key=lambda split: (-float(f"{split.merit:.9e}"), split.feature != tree.feature[node])
    )
    return Candidates(
        {
            "feature": default_name(schema, split.feature),
            "question": describe_question(schema, *split[:4], split.has_missing),
            "threshold": split.threshold,
            "gain": split.gain,
            "score": split.merit,
            "left_rows": split.left_rows,
            "right_rows": split.right_rows,
        }
        for split in found
    )


def _is_below(tree: Tree, node: int, leaves: np.ndarray) -> np.ndarray:
    last = node
    while tree.right[last] != LEAF:
        last = tree.right[last]
    return (node <= leaves) & (leaves <= last)


def _bounds(tree: Tree, node: int, directions: np.ndarray | None) -> tuple[float, float]:
    """Return the bounds that monotonic splits above `node` put on its values."""
    bounds, at = [-np.inf, np.inf], 0
    while directions is not None and at != node:
        children = tree.left[at], tree.right[at]
        side, direction = int(node >= children[1]), directions[tree.feature[at]]
        if direction:
            bounds[int(direction != 2 * side - 1)] = tree.value[children, 0, -1].mean()
        at = children[side]
    return bounds[0], bounds[1]
