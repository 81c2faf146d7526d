"""Finishing small nodes with the local builder, and grafting the results onto the top."""

from dataclasses import dataclass, replace

import numpy as np

from fasttree.dask.search import Node, part_workspace
from fasttree.dask.shards import Shard
from fasttree.dask.survey import Plan
from fasttree.growth.assemble import assemble
from fasttree.growth.limits import Limits
from fasttree.growth.schedule import Schedule
from fasttree.growth.state import VALUE
from fasttree.growth.workspace import Workspace
from fasttree.tree.tree import ARRAY_DTYPES, LEAF, UNDEFINED, Tree


@dataclass(frozen=True)
class Stock:
    """What a subtree inherits from the nodes above it."""

    seed: int
    depth: int
    floor: float  # in the user's units
    ceiling: float


def bundle(nodes: list[Node], max_rows: int) -> list[list[Node]]:
    """Group nodes into tasks of at most `max_rows` rows, the largest nodes first."""
    bundles: list[list[Node]] = []
    room = 0
    for node in sorted(nodes, key=lambda node: -node.n_rows):
        if node.n_rows > room:
            bundles.append([])
            room = max_rows
        bundles[-1].append(node)
        room -= node.n_rows
    return bundles


def grow_subtrees(
    pieces: list[list[Shard]], stocks: list[Stock], plan: Plan, limits: Limits, whole_weight: float
) -> list[Tree]:
    """Grow a tree for each stock, on its piece from every shard."""
    trees = []
    for stock, *parts in zip(stocks, *pieces, strict=True):
        own_limits = replace(limits, max_depth=limits.max_depth and limits.max_depth - stock.depth)
        workspace = part_workspace(Shard.join(parts), plan, own_limits, whole_weight)
        root, unit = workspace.root(stock.seed), workspace.objective.y_unit
        root["floor"], root["ceiling"] = stock.floor / unit, stock.ceiling / unit
        trees.append(assemble(Schedule(workspace, 1).run(root), workspace, 1))
    return trees


def graft(root: Node, workspace: Workspace) -> Tree:
    """Join the top's nodes and their subtrees in preorder."""
    parts: dict[Node, Tree] = {}
    starts, n_nodes, stack = {}, 0, [root]
    while stack:
        node = stack.pop()
        parts[node], starts[node] = node.subtree or _lone_node(node, workspace), n_nodes
        n_nodes += parts[node].node_count
        stack += reversed(node.children)
    arrays = {
        name: np.concatenate([getattr(part, name) for part in parts.values()])
        for name in ARRAY_DTYPES.keys() - {"n_classes", "category_offsets"}
    }
    shifts = np.repeat(list(starts.values()), [part.node_count for part in parts.values()])
    for side, name in enumerate(("left", "right")):
        arrays[name] = np.where(arrays[name] == LEAF, LEAF, arrays[name] + shifts)
        for node in parts:
            if node.children:
                arrays[name][starts[node]] = starts[node.children[side]]
    if len(arrays["category_levels"]):
        counts = np.concatenate([[0], *(part.category_counts() for part in parts.values())])
        arrays["category_offsets"] = np.cumsum(counts)
    return Tree(workspace.n_features, workspace.objective.n_classes, **arrays)


def _lone_node(node: Node, workspace: Workspace) -> Tree:
    """Return the node's row of each array, as yet without links to its children."""
    objective, record, split = workspace.objective, node.record, node.split
    levels = split.levels if split else np.zeros(0)
    cells = {
        "feature": split.feature if split else UNDEFINED,
        "threshold": split.threshold if split else UNDEFINED,
        "missing_go_to_left": split.missing_left if split else 0,
        "left": LEAF,
        "right": LEAF,
        "value": node.summary[VALUE].reshape(len(objective.n_classes), -1) * objective.y_unit,
        "impurity": objective.to_user_units(record.loss / record.weight),
        "n_node_samples": node.n_rows,
        "weighted_n_node_samples": record.weight * workspace.weight_unit,
    }
    return Tree(
        workspace.n_features,
        objective.n_classes,
        category_offsets=np.array([0, len(levels)]),
        category_levels=levels,
        **{name: np.array([cell]) for name, cell in cells.items()},
    )
