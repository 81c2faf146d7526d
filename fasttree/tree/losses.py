"""What each node would lose on some rows if it were a leaf, from one pass over rows and nodes."""

import numpy as np

from fasttree._jit import kernel, readonly
from fasttree.tree.tree import LEAF, Tree


def squared_losses(
    tree: Tree, leaves: np.ndarray, targets: np.ndarray, weights: np.ndarray, are_classes: bool
) -> np.ndarray:
    """Return each node's weighted sum of squared errors over the rows that pass it.

    Rows end at `leaves`. `targets` has a column for each output, of numbers or of positions among
    the classes. A class counts as a share of 1 for itself and 0 for the others, which makes the
    sum a Brier score. It is scaled as scikit-learn's metrics are: a mean over the outputs, halved
    for two classes.
    """
    weight = np.bincount(leaves, weights, tree.node_count)
    errors, losses = np.zeros(tree.value.shape), np.zeros(tree.node_count)
    targets = np.array(targets, np.float64, order="C").reshape(len(leaves), tree.n_outputs)
    value, weights = readonly(tree.value), np.array(weights, np.float64)
    _add_rows(value, leaves, targets, weights, are_classes, errors, losses)
    _add_children(tree.right, value, weight, errors, losses)
    return losses / (tree.n_outputs * (2 if tree.max_n_classes == 2 else 1))


@kernel
def _add_rows(
    value: np.ndarray,
    leaves: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    are_classes: bool,
    errors: np.ndarray,
    losses: np.ndarray,
) -> None:
    for row, leaf in enumerate(leaves):
        for output in range(value.shape[1]):
            target = targets[row, output]
            for label in range(value.shape[2]):
                truth = 1.0 * (target == label) if are_classes else target
                error = truth - value[leaf, output, label]
                errors[leaf, output, label] += weights[row] * error
                losses[leaf] += weights[row] * error * error


@kernel
def _add_children(
    right: np.ndarray, value: np.ndarray, weight: np.ndarray, errors: np.ndarray, losses: np.ndarray
) -> None:
    """Sum upwards. Errors are about each node's own value, so large targets lose no digits."""
    for node in range(len(right) - 1, -1, -1):
        if right[node] == LEAF:
            continue
        for child in (node + 1, np.int64(right[node])):
            weight[node] += weight[child]
            losses[node] += losses[child]
            for output in range(value.shape[1]):
                for label in range(value.shape[2]):
                    shift = value[child, output, label] - value[node, output, label]
                    error = errors[child, output, label]
                    errors[node, output, label] += error + weight[child] * shift
                    losses[node] += shift * (2 * error + weight[child] * shift)
