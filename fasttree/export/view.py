"""A fitted tree as every export reads it: with names, and walked without recursion."""

from collections.abc import Iterator
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from fasttree.export.conditions import (
    Condition,
    Wording,
    branch_conditions,
    default_name,
    printable,
)
from fasttree.tree.schema import Schema
from fasttree.tree.tree import LEAF, Tree


class Visit(NamedTuple):
    node: int
    parent: int  # -1 at the root
    depth: int  # 0 at the root
    stop: int  # the subtree is the nodes `[node, stop)`

    @property
    def n_leaves(self) -> int:
        return (self.stop - self.node + 1) // 2


class TreeView:
    """One fitted tree with the names of its features and classes."""

    def __init__(
        self,
        model: Any,
        feature_names: Any = None,
        class_names: Any = None,
        unnamed: str = "feature_{}",
    ) -> None:
        check_model(model)
        if not hasattr(model, "tree_"):
            raise TypeError(
                f"A {type(model).__name__} holds many trees. Pass one, such as estimators_[0]."
            )
        self.model = model
        self.tree: Tree = model.tree_
        self.schema: Schema = model.schema_
        self.classes: list[np.ndarray] = []  # one array for each output; none in regression
        if is_classifier(model):
            self.classes = [model.classes_] if self.tree.n_outputs == 1 else model.classes_
        self.class_names = self._name_classes(class_names)
        self._unnamed = unnamed
        self._names = None
        if feature_names is not None:
            self._names = _read_names(feature_names, self.tree.n_features, "feature_names")

    def _name_classes(self, given: Any) -> list[list[str]]:
        per_output = self.classes
        if given is not None and self.classes:
            per_output = [given] if self.tree.n_outputs == 1 else list(given)
            if len(per_output) != self.tree.n_outputs:
                raise ValueError(
                    f"class_names must hold a list for each of {self.tree.n_outputs} outputs."
                )
        return [
            [printable(name) for name in _read_names(names, len(classes), "class_names")]
            for names, classes in zip(per_output, self.classes, strict=True)
        ]

    def name(self, feature: int) -> str:
        if self._names is not None:
            return self._names[feature]
        return default_name(self.schema, feature, self._unnamed)

    @cached_property
    def is_weighted(self) -> bool:
        """Whether the tree's shares and means are not those of its rows, each counted once."""
        return getattr(self.model, "class_weight", None) is not None or not np.array_equal(
            self.tree.weighted_n_node_samples, self.tree.n_node_samples
        )

    def is_leaf(self, node: int) -> bool:
        return self.tree.left[node] == LEAF

    def values(self, node: int) -> list[np.ndarray]:
        """Return each output's class shares, or its one predicted number."""
        return [row[:n] for row, n in zip(self.tree.value[node], self.tree.n_classes, strict=True)]

    def predicted_names(self, node: int) -> list[str]:
        """Return the name of the class that a classifier predicts for each output."""
        pairs = zip(self.class_names, self.values(node), strict=True)
        return [names[shares.argmax()] for names, shares in pairs]

    def predictions(self, nodes: np.ndarray, output: int) -> np.ndarray:
        values = self.tree.value[nodes, output]
        return self.classes[output][values.argmax(axis=1)] if self.classes else values[:, 0]

    def branches(self, node: int) -> tuple[Condition, Condition]:
        tree = self.tree
        levels = tree.listed_levels(node).tolist() if tree.is_categorical(node) else []
        missing_left = bool(tree.missing_go_to_left[node])
        return branch_conditions(float(tree.threshold[node]), missing_left, levels)

    def describe(self, feature: int, condition: Condition, wording: Wording) -> str:
        column = self.schema.column(feature)
        return wording.describe(
            condition, self.name(feature), column, self.schema.had_missing(feature)
        )

    def describe_branch(self, visit: Visit, wording: Wording) -> str:
        """Return the condition that leads from a node's parent to the node."""
        left, right = self.branches(visit.parent)
        condition = left if visit.node == visit.parent + 1 else right
        return self.describe(int(self.tree.feature[visit.parent]), condition, wording)

    def walk(self, max_depth: int | None = None) -> Iterator[Visit]:
        """Visit, in preorder, the nodes that are no deeper than `max_depth`."""
        stack = [Visit(0, -1, 0, self.tree.node_count)]
        while stack:
            yield (visit := stack.pop())
            if not self.is_leaf(visit.node) and visit.depth != max_depth:
                right = int(self.tree.right[visit.node])
                stack.append(Visit(right, visit.node, visit.depth + 1, visit.stop))
                stack.append(Visit(visit.node + 1, visit.node, visit.depth + 1, right))

    @cached_property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.tree.left == LEAF)

    def leaf_conditions(self) -> Iterator[dict[int, Condition]]:
        """Yield, for each of `leaves`, all that its path asks of each feature."""
        stack: list[dict[int, Condition]] = [{}]
        for node in range(self.tree.node_count):
            asked = stack.pop()
            if self.is_leaf(node):
                yield asked
                continue
            feature = int(self.tree.feature[node])
            for branch in reversed(self.branches(node)):
                merged = asked[feature] & branch if feature in asked else branch
                stack.append(asked | {feature: merged})


def check_model(model: Any) -> None:
    """Refuse anything but a fitted fasttree estimator."""
    check_is_fitted(model)
    if not hasattr(model, "schema_"):
        kind = type(model)
        raise TypeError(f"Expected a fasttree estimator, got {kind.__module__}.{kind.__name__}.")
    if hasattr(model, "estimators_"):
        model._check_members()


def check_counts(**counts: int | None) -> None:
    """Refuse any parameter that is neither None nor an integer from 0 up."""
    for name, count in counts.items():
        if count is not None:
            check_scalar(count, name, Integral, min_val=0)


def rounded(value: float, decimals: int | None, pad: bool = False) -> str:
    """Round a figure for display, but never to a zero that it is not."""
    value = float(value)
    if decimals is None:
        return repr(value)
    if value != 0 and round(value, decimals) == 0:
        return f"{value:.{decimals}g}"
    return f"{value:.{decimals}f}" if pad else repr(round(value, decimals))


def brief(value: float) -> str:
    """Write a figure to six digits, or to all of its whole ones."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e16 else f"{value:,.6g}"


def bracketed(items: list[str]) -> str:
    return f"[{', '.join(items)}]"


def one_or_list(items: list[str]) -> str:
    return items[0] if len(items) == 1 else bracketed(items)


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _read_names(given: Any, expected: int, parameter: str) -> list[str]:
    if isinstance(given, str) or not np.iterable(given):
        raise TypeError(f"{parameter} must be a list of names, got {given!r}.")
    names = [str(name) for name in given]
    if len(names) != expected:
        raise ValueError(f"{parameter} must contain {expected} elements, got {len(names)}.")
    return names
