"""From the builders' logs to a `Tree` in preorder.

Preorder is the order of the nodes' slices: by `start`, and among the nodes that share a start, from
the outermost down the left turns. So counting the nodes that begin at each row numbers them all.
"""

from typing import NamedTuple

import numpy as np

from fasttree._jit import kernel
from fasttree._threads import map_in_threads, threads_worth_starting
from fasttree.data.encoding import Encoding
from fasttree.data.entries import code_of
from fasttree.growth.state import Log
from fasttree.growth.workspace import Workspace
from fasttree.tree.tree import ARRAY_DTYPES, LEAF, UNDEFINED, Tree


class _Arrays(NamedTuple):
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    impurity: np.ndarray
    n_node_samples: np.ndarray
    weighted_n_node_samples: np.ndarray
    missing_go_to_left: np.ndarray


def assemble(logs: list[Log], workspace: Workspace, n_threads: int) -> Tree:
    objective, encoding = workspace.objective, workspace.encoding
    first_at = np.zeros(len(workspace.rows) + 1, np.int32)  # the first node that begins at a row
    for log in logs:
        _count_starts(log.nodes, first_at)
    n_nodes = int(np.cumsum(first_at, out=first_at)[-1])
    arrays = _Arrays(*(np.empty(n_nodes, ARRAY_DTYPES[name]) for name in _Arrays._fields))
    values = np.empty((n_nodes, objective.n_values))
    n_threads = threads_worth_starting(n_threads, 4 * n_nodes)

    def place_splits(log: Log) -> np.ndarray:
        """Return the log's levels, each below the number of the node that lists it."""
        splits, nodes = log.splits, np.empty(len(log.splits), np.int64)
        _place_splits(splits, find_thresholds(splits, encoding), first_at, arrays, nodes)
        if len(log.levels) == 0:
            return nodes[:0]
        is_listed = encoding.features["is_categorical"][splits["feature"]]
        owners = np.repeat(nodes[is_listed], (splits["upper"] - splits["lower"])[is_listed])
        return (owners << 32 | log.levels)[owners >= 0]

    map_in_threads(
        lambda log: _place_nodes(log.nodes, log.values, first_at, arrays, values), logs, n_threads
    )
    listed = map_in_threads(place_splits, logs, n_threads)

    fields = arrays._asdict()
    fields["impurity"] = objective.to_user_units(arrays.impurity)
    if workspace.weight_unit != 1:
        fields["weighted_n_node_samples"] *= workspace.weight_unit
    if objective.y_unit != 1:
        values *= objective.y_unit
    if sum(map(len, listed)):
        pairs = np.sort(np.concatenate(listed))
        fields["category_offsets"] = np.searchsorted(pairs >> 32, np.arange(n_nodes + 1))
        fields["category_levels"] = pairs.astype(np.int32)
    value = values.reshape(n_nodes, len(objective.n_classes), -1)
    return Tree(workspace.n_features, objective.n_classes, value=value, **fields)


def find_thresholds(splits: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Return each split's threshold as a `Tree` holds it."""
    thresholds, open_splits = np.empty(len(splits)), np.empty((4, len(splits)), np.int64)
    n_open = _list_open(splits, encoding.features, thresholds, open_splits)
    at, feature, lower, upper = open_splits[:, :n_open]
    thresholds[at] = encoding.thresholds(feature, lower, upper)
    return thresholds


@kernel
def _list_open(
    splits: np.ndarray, features: np.ndarray, thresholds: np.ndarray, out: np.ndarray
) -> int:
    """Fill in the thresholds that are known, and list the splits that lie between two values."""
    n_open = 0
    for index in range(len(splits)):
        split = splits[index]
        feature = features[split.feature]
        is_open = np.isnan(split.threshold) and not feature.is_categorical
        thresholds[index] = (
            np.inf if is_open else split.threshold
        )  # if only missing values lie above
        out[0, n_open], out[1, n_open] = index, split.feature
        out[2, n_open], out[3, n_open] = split.lower, split.upper
        n_open += is_open and code_of(split.upper) != feature.missing_code
    return n_open


@kernel
def _count_starts(nodes: np.ndarray, counts: np.ndarray) -> None:
    for node in nodes:
        counts[node.start + 1] += 1


@kernel
def _place_nodes(
    nodes: np.ndarray, logged: np.ndarray, first_at: np.ndarray, tree: _Arrays, values: np.ndarray
) -> None:
    for index in range(len(nodes)):
        node = nodes[index]
        at = first_at[node.start] + node.left_turns
        tree.feature[at], tree.threshold[at], tree.missing_go_to_left[at] = UNDEFINED, UNDEFINED, 0
        tree.left[at] = tree.right[at] = LEAF
        tree.impurity[at], tree.n_node_samples[at] = node.impurity, node.n_rows
        tree.weighted_n_node_samples[at] = node.weight
        for channel in range(values.shape[1]):
            values[at, channel] = logged[index, channel]


@kernel
def _place_splits(
    splits: np.ndarray, thresholds: np.ndarray, first_at: np.ndarray, tree: _Arrays, out: np.ndarray
) -> None:
    """Set `out` to each split's node, or to -1 where `max_leaves` ended growth before it."""
    for index in range(len(splits)):
        split = splits[index]
        at = first_at[split.start] + split.left_turns
        out[index] = at if at + 1 < first_at[split.start + 1] else -1
        if out[index] >= 0:
            tree.feature[at], tree.threshold[at] = split.feature, thresholds[index]
            tree.missing_go_to_left[at] = split.missing_left
            tree.left[at] = at + 1
            tree.right[at] = first_at[split.start + tree.n_node_samples[at + 1]]
