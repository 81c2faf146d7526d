"""Checks that a tree and a schema from a file are ones that a fit could have made.

Kernels check no bounds and trust the preorder, so all of this is plain NumPy and runs first.
"""

from numbers import Integral
from typing import Any, get_args

import numpy as np

from fasttree.tree.schema import Column, Kind, Label, Schema
from fasttree.tree.tree import ARRAY_DTYPES, LEAF, UNDEFINED, Tree

MAX_FEATURES = 2**31 - 1
_SIZED_OTHERWISE = ("n_classes", "value", "category_offsets", "category_levels")


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def is_count(value: Any, lowest: int, highest: int) -> bool:
    return (
        isinstance(value, Integral)
        and not isinstance(value, bool)
        and lowest <= int(value) <= highest
    )


def check_schema(schema: Schema) -> None:
    require(isinstance(schema, Schema), "the schema is missing")
    n_features, names = schema.n_features, schema.names
    require(is_count(n_features, 1, MAX_FEATURES), "the number of features is out of range")
    require(
        names is None or (_is_tuple_of(names, str) and len(names) == n_features),
        "the feature names are not one string for each feature",
    )
    require(schema.gaps is None or isinstance(schema.gaps, tuple), "the schema's gaps are no list")
    for feature, column in schema.columns.items():
        require(is_count(feature, 0, n_features - 1), "a column's position is out of range")
        require(
            isinstance(column, Column)
            and column.kind in get_args(Kind)
            and _is_tuple_of(column.levels, Label)
            and len(set(column.levels)) == len(column.levels)
            and isinstance(column.time_zone, str | None)
            and isinstance(column.had_missing, bool | np.bool_),
            f"column {feature} is malformed",
        )


def _is_tuple_of(items: Any, kind: Any) -> bool:
    return isinstance(items, tuple) and all(isinstance(item, kind) for item in items)


def check_trees(trees: list[Tree], schema: Schema, n_classes: list[int]) -> None:
    """Check trees that read the columns of `schema` and predict `n_classes` for each output."""
    sizes = schema.category_sizes()
    categories = np.array([*sorted(sizes.items()), (MAX_FEATURES, 0)]).T
    for tree in trees:
        require(isinstance(tree, Tree), "a tree is missing")
        require(
            is_count(tree.n_features, schema.n_features, schema.n_features),
            "a tree's number of features is not the schema's",
        )
        _check_shapes(tree, n_classes)
        _check_preorder(tree)
        _check_nodes(tree)
        _check_categories(tree, *categories)


def _check_shapes(tree: Tree, n_classes: list[int]) -> None:
    n_nodes = tree.feature.size
    for name in ARRAY_DTYPES.keys() - _SIZED_OTHERWISE:
        require(getattr(tree, name).shape == (n_nodes,), "a tree's arrays differ in length")
    require(
        np.array_equal(tree.n_classes, n_classes)
        and tree.value.shape == (n_nodes, len(n_classes), max(n_classes)),
        "a tree's values do not match the model's outputs and classes",
    )


def _check_preorder(tree: Tree) -> None:
    """Check that the links form one tree, numbered in preorder: no cycle, sharing or orphan."""
    fault = "a tree's nodes do not form a tree in preorder"
    is_leaf = tree.left == LEAF
    splits = np.flatnonzero(~is_leaf)
    rights = tree.right[splits]
    require(
        tree.node_count == 2 * len(splits) + 1
        and np.array_equal(is_leaf, tree.right == LEAF)
        and np.array_equal(tree.left[splits], splits + 1)
        and np.all((splits < rights) & (rights < tree.node_count)),
        fault,
    )
    # A walk in preorder puts off each right child, and takes up the latest one after each leaf.
    # It is the latest if as many are waiting just before it as just before its parent.
    n_waiting = np.cumsum(1 - 2 * is_leaf.view(np.int8), dtype=np.int32)
    is_right_child = np.zeros(tree.node_count, bool)
    is_right_child[rights] = True
    require(
        np.array_equal(is_right_child[1:], is_leaf[:-1])
        and np.array_equal(n_waiting[rights - 1], n_waiting[splits] - 1),
        fault,
    )


def _check_nodes(tree: Tree) -> None:
    is_leaf, weights = tree.left == LEAF, tree.weighted_n_node_samples
    is_in_range = (tree.feature >= 0) & (tree.feature < tree.n_features)
    is_blank = (tree.feature == UNDEFINED) & (tree.threshold == UNDEFINED)
    require(np.all((is_leaf & is_blank) | (~is_leaf & is_in_range)), "a question is out of range")
    require(tree.missing_go_to_left.max() <= 1, "a side for missing values is neither 0 nor 1")
    require(np.isfinite(tree.value).all(), "a node's value is not finite")
    require(not np.isnan(tree.impurity).any(), "a node's impurity is NaN")
    require(
        weights.min() > 0 and weights.max() < np.inf and tree.n_node_samples.min() > 0,
        "a node's rows or weight are not a positive number",
    )


def _check_categories(tree: Tree, features: np.ndarray, sizes: np.ndarray) -> None:
    """`features` are the categorical ones, ascending and with a sentinel, and have `sizes`."""
    fault = "a tree's category sets are malformed"
    offsets, levels = tree.category_offsets, tree.category_levels
    nodes = np.flatnonzero(np.isnan(tree.threshold))
    if offsets.shape == levels.shape == nodes.shape == (0,):
        return
    require(
        offsets.shape == (tree.node_count + 1,)
        and offsets[0] == 0
        and levels.shape == (offsets[-1],)
        and np.all(offsets[:-1] <= offsets[1:]),
        fault,
    )
    counts = offsets[nodes + 1] - offsets[nodes]
    found = np.searchsorted(features, tree.feature[nodes])
    require(counts.sum() == len(levels) and np.all(features[found] == tree.feature[nodes]), fault)
    owners = np.repeat(nodes, counts)
    require(
        np.all((levels >= 0) & (levels < np.repeat(sizes[found], counts)))
        and np.all((levels[:-1] < levels[1:]) | (owners[:-1] != owners[1:])),
        fault,
    )
