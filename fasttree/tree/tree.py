"""`Tree`: one decision tree as flat parallel arrays."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.utils import check_array

from fasttree._jit import kernel, readonly
from fasttree.tree.table import ColumnTable, Table
from fasttree.tree.traversal import Router

LEAF = -1  # `left` and `right` of a leaf
UNDEFINED = -2  # `feature` and `threshold` of a leaf

ARRAY_DTYPES = {
    "n_classes": np.intp,
    "feature": np.int32,
    "threshold": np.float64,
    "left": np.int32,
    "right": np.int32,
    "value": np.float64,
    "impurity": np.float64,
    "n_node_samples": np.int64,
    "weighted_n_node_samples": np.float64,
    "missing_go_to_left": np.uint8,
    "category_offsets": np.int64,
    "category_levels": np.int32,
}


@dataclass(eq=False, repr=False)
class Tree:
    """A binary tree in which node `i` is position `i` of every array.

    Nodes are numbered in preorder: the root is 0, a left child follows its parent, and a subtree
    is a run of consecutive nodes. Every array but `value` is read-only, since prediction works
    from a packed copy of them.

    Attributes
    ----------
    n_features : int
    n_classes : array of shape (n_outputs,)
        All ones for regression.
    feature, threshold : arrays of shape (node_count,)
        A row goes left if `x[feature] <= threshold`. Both are -2 at a leaf. The threshold is
        infinity where the question is "is it missing?", and NaN at a categorical split.
    left, right : arrays of shape (node_count,)
        The children, or -1 at a leaf.
    value : array of shape (node_count, n_outputs, max_n_classes)
        Weighted class shares, or the predicted number.
    impurity, n_node_samples, weighted_n_node_samples : arrays of shape (node_count,)
    missing_go_to_left : array of shape (node_count,)
    category_offsets, category_levels : arrays
        `category_levels[category_offsets[i]:category_offsets[i + 1]]` lists, ascending, the
        levels that go to the side of node `i` that missing values do not take. Every other
        level, seen or not, goes with the missing values. Both are empty in a numeric tree.
    """

    n_features: int
    n_classes: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    impurity: np.ndarray
    n_node_samples: np.ndarray
    weighted_n_node_samples: np.ndarray
    missing_go_to_left: np.ndarray
    category_offsets: np.ndarray = field(default_factory=lambda: np.zeros(0))
    category_levels: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        for name, dtype in ARRAY_DTYPES.items():
            array = np.ascontiguousarray(getattr(self, name), dtype)
            setattr(self, name, array if name == "value" else readonly(array))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, member.name) for member in fields(self))

    def __repr__(self) -> str:
        return f"<Tree of {self.n_leaves} leaves and depth {self.max_depth}>"

    @property
    def children_left(self) -> np.ndarray:
        return self.left

    @property
    def children_right(self) -> np.ndarray:
        return self.right

    @property
    def node_count(self) -> int:
        return len(self.feature)

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def n_outputs(self) -> int:
        return self.value.shape[1]

    @property
    def max_n_classes(self) -> int:
        return self.value.shape[2]

    @cached_property
    def max_depth(self) -> int:
        return int(self.compute_node_depths().max()) - 1

    @cached_property
    def router(self) -> Router:
        return Router([self])

    def is_categorical(self, node: int) -> bool:
        return bool(np.isnan(self.threshold[node]))

    def listed_levels(self, node: int) -> np.ndarray:
        """Return the levels that a categorical split sends away from the missing values."""
        return self.category_levels[self.category_offsets[node] : self.category_offsets[node + 1]]

    def category_counts(self) -> np.ndarray:
        """Return how many levels each node lists."""
        if len(self.category_offsets) == 0:
            return np.zeros(self.node_count, np.int64)
        return np.diff(self.category_offsets)

    def compute_node_depths(self) -> np.ndarray:
        """Return each node's depth, counting the root as 1, as scikit-learn does."""
        depths = np.ones(self.node_count, np.int64)
        _fill_depths(self.left, self.right, depths)
        return depths

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """Sum the weighted impurity that each feature's splits remove."""
        loss = self.weighted_n_node_samples / self.weighted_n_node_samples[0] * self.impurity
        splits = np.flatnonzero(self.left != LEAF)
        gains = loss[splits] - loss[self.left[splits]] - loss[self.right[splits]]
        importances = np.bincount(self.feature[splits], np.maximum(gains, 0), self.n_features)
        total = importances.sum()
        return importances / (total if normalize and total > 0 else 1.0)

    def apply(self, X: Table) -> np.ndarray:
        """Return each row's leaf. X holds numbers, with a category as its level's position."""
        if not isinstance(X, ColumnTable):
            X = check_array(X, "csr", dtype=(np.float64, np.float32), ensure_all_finite=False)
        if X.shape[1] != self.n_features:
            raise ValueError(f"X has {X.shape[1]} features, but the tree has {self.n_features}.")
        if issparse(X):
            X.check_format()  # type: ignore[union-attr]
        return self.router.apply(X)[:, 0]

    def predict(self, X: Table) -> np.ndarray:
        """Return each row's leaf value; the outputs' axis is dropped if there is only one."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Table) -> csr_matrix:
        """Return a matrix with a 1 at each node (column) that each row passes."""
        return self.paths_to(self.apply(X))

    def paths_to(self, leaves: np.ndarray) -> csr_matrix:
        """Return `decision_path` for rows that end at `leaves`."""
        indptr = np.concatenate([[0], np.cumsum(self.compute_node_depths()[leaves])])
        indices = np.empty(indptr[-1], np.int32)
        _fill_paths(self.right, leaves, indices)
        ones = np.ones(len(indices), np.intp)
        return csr_matrix((ones, indices, indptr), shape=(len(leaves), self.node_count))


@kernel
def _fill_depths(left: np.ndarray, right: np.ndarray, depths: np.ndarray) -> None:
    for node in range(len(left)):  # a parent comes before its children
        if left[node] != LEAF:
            depths[left[node]] = depths[right[node]] = depths[node] + 1


@kernel
def _fill_paths(right: np.ndarray, leaves: np.ndarray, indices: np.ndarray) -> None:
    filled = 0
    for leaf in leaves:
        node = 0
        while True:
            indices[filled] = node
            filled += 1
            if node == leaf:
                break
            # In preorder, the left subtree is all that lies between a node and its right child.
            node = node + 1 if leaf < right[node] else right[node]
