"""Fast decision trees and forests with scikit-learn's interface."""

from fasttree.tree.tree import Tree

__all__ = [
    "Tree",
]
