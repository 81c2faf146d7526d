"""The nodes that span workers, and the local builder's search run on their summed histograms."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fasttree._jit import readonly
from fasttree.dask.shards import Shard
from fasttree.dask.survey import Plan
from fasttree.data.entries import code_of
from fasttree.growth import criteria
from fasttree.growth.assemble import find_thresholds
from fasttree.growth.builder import COMMIT, SEARCH, advance, bound_children
from fasttree.growth.limits import Limits
from fasttree.growth.seeds import CHILD, hashed
from fasttree.growth.sides import side_of
from fasttree.growth.state import CENTRE, INHERITED, NO_SPLIT, NODE, TOTAL, VALUE
from fasttree.growth.workspace import Workspace
from fasttree.tree.tree import Tree


@dataclass(frozen=True)
class Split:
    feature: int
    threshold: float
    missing_left: int
    levels: np.ndarray  # as a `Tree` lists them
    code_goes_left: np.ndarray
    left_rows: int


@dataclass(eq=False)
class Node:
    """A node of the top of the tree. Its numbers are in the criterion's units."""

    number: int
    n_rows: int
    depth: int
    root_seed: int  # grows this node as the root of a tree
    record: Any = field(default_factory=lambda: np.zeros(1, NODE)[0])
    summary: Any = None
    histogram: Any = None
    split: Split | None = None
    children: tuple["Node", ...] = ()
    subtree: Tree | None = None

    def __post_init__(self) -> None:
        record = self.record
        record.end, record.depth = self.n_rows, self.depth
        record.seed = hashed(self.root_seed, CHILD, 0)
        record.floor, record.ceiling, record.feature = -np.inf, np.inf, NO_SPLIT


def part_workspace(part: Shard, plan: Plan, limits: Limits, whole_weight: float) -> Workspace:
    """Return a workspace for some rows, in which limits that are shares refer to the whole tree."""
    ratio = whole_weight / (len(part.y) if part.weights is None else part.weights.sum())
    own_limits = replace(
        limits,
        min_leaf_share=limits.min_leaf_share * ratio,
        min_impurity_decrease=limits.min_impurity_decrease * ratio,
    )
    return part.workspace(plan, own_limits)


class Searcher:
    """A builder that has no rows: it is handed each node's sums."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.rules, self.log = workspace, workspace.rules, workspace.new_log(2)
        worker = workspace.new_worker()
        self.builder = worker.builder._replace(
            rows=np.empty(0, np.uint32),
            histograms=np.empty((1, workspace.bin_starts[-1])),
            centres=np.zeros((1, workspace.objective.n_channels)),
            varies=np.empty((1, workspace.n_features), bool),
        )
        criterion = worker.criterion
        if isinstance(criterion, criteria.Entropy):  # its table ends at the stand-in's weight
            criterion = criterion._replace(extra=readonly(np.zeros(0)))
        elif isinstance(criterion, criteria.Poisson):  # the stand-in knows no least amount
            criterion = criterion._replace(extra=0.0)
        self.worker = worker._replace(builder=self.builder, criterion=criterion)

    def bound(self, siblings: tuple[Node, ...], parent: Node | None) -> None:
        """Hand monotonic bounds down, and clip the values to them."""
        if parent is None or parent.split is None or not self.rules.is_monotonic:
            return
        for node in siblings:
            node.record.floor, node.record.ceiling = parent.record.floor, parent.record.ceiling
        self._load(siblings)
        bound_children(self.builder, int(self.rules.directions[parent.split.feature]))
        for side, node in enumerate(siblings):
            node.record = self.builder.pending[side : side + 1].copy()[0]
            node.summary[VALUE] = self.builder.summaries[side, VALUE]

    def search(self, node: Node) -> Split | None:
        builder, features = self.builder, self.workspace.encoding.features
        self._load((node,))
        builder.pending[["is_open", "histogram"]][0] = True, INHERITED  # so nothing is counted
        builder.histograms[0], builder.varies[0] = node.histogram.ravel(), True
        builder.centres[0] = node.summary[CENTRE, : builder.centres.shape[1]]
        advance(self.worker, self.log, SEARCH | COMMIT, 0, len(features), 0, 0)
        if builder.progress.n_splits == 0:
            return None
        logged, levels = self.log.splits[0], np.sort(self.log.levels[: builder.progress.n_levels])
        feature = features[logged.feature]
        codes = np.arange(feature["missing_code"] + 1)
        if feature["is_categorical"]:
            goes_left = np.isin(codes, levels) != bool(logged.missing_left)
        else:
            goes_left = side_of(codes, code_of(logged.lower), codes[-1], logged)  # type: ignore[arg-type,assignment]
        first_bin = self.workspace.bin_starts[logged.feature] // self.workspace.width
        return Split(
            int(logged.feature),
            find_thresholds(self.log.splits[:1], self.workspace.encoding)[0],
            int(logged.missing_left),
            levels,
            goes_left.view(np.uint8),
            int(node.histogram[first_bin + codes[goes_left], 0].sum()),
        )

    def _load(self, nodes: tuple[Node, ...]) -> None:
        builder = self.builder
        for name in builder.progress.dtype.names:
            builder.progress[name] = 0
        builder.pending[:], builder.children[:], builder.n_candidates[:] = 0, (0, 1), 0
        builder.progress.n_children = len(nodes)
        for side, node in enumerate(nodes):
            builder.pending[side], builder.summaries[side] = node.record, node.summary


def summary_of(value: np.ndarray, total: np.ndarray, centre: np.ndarray) -> np.ndarray:
    summary = np.zeros((3, len(value)))
    summary[VALUE], summary[TOTAL, : len(total)] = value, total
    summary[CENTRE, : len(centre)] = centre
    return summary
