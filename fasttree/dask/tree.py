"""One tree over all the partitions: its top level by level, and then its subtrees.

source --survey--> plan --encode--> shards --tally--> sums --search--> splits
                                      ^------------------divide----------'
"""

import logging
from typing import Any

import dask
import numpy as np
from dask.sizeof import sizeof
from sklearn.base import clone

from fasttree.dask import shards
from fasttree.dask.cluster import Cluster
from fasttree.dask.search import Node, Searcher, part_workspace, summary_of
from fasttree.dask.subtrees import Stock, bundle, graft, grow_subtrees
from fasttree.dask.survey import Plan, make_plan, merge_digests, survey
from fasttree.dask.tallies import merge_tallies, recentred
from fasttree.data.bin_edges import MAX_SAMPLE_ROWS
from fasttree.growth.builder import is_open, may_split
from fasttree.growth.histogram import MIN_INHERITED_SHARE
from fasttree.growth.limits import Limits
from fasttree.growth.seeds import seed_for_only_child
from fasttree.growth.state import CENTRE
from fasttree.tree.pruning import prune_by_cost
from fasttree.tree.tree import Tree

logger = logging.getLogger("fasttree.dask")

SUBTREES_PER_THREAD = 3  # at least; more would even out the work, but need more levels first
SUBTREE_MEMORY_SHARE = 1 / 5  # of a thread's
BUILDER_BYTES_PER_ROW = 32  # a histogram tree's rows, marks and spare space
MIN_SAMPLED_ROWS = 64  # from each partition


def fit_tree(estimator: Any, partitions: list, cluster: Cluster) -> dict[str, Any]:
    """Return the fitted attributes."""
    blank = clone(estimator)
    n_sampled = max(MIN_SAMPLED_ROWS, MAX_SAMPLE_ROWS // len(partitions))
    digests = cluster.read(survey, partitions, dask.delayed(blank, traverse=False), n_sampled)
    digest = cluster.reduce(merge_digests, digests, estimator=blank)
    plan = cluster.submit_aloud(make_plan, digest, blank).result()
    del digests, digest
    encoded = cluster.read(shards.encode, partitions, dask.delayed(plan, traverse=False))
    limits = estimator._limits(plan.schema, plan.extremes, plan.n_rows)
    tree = Growth(cluster, plan, limits, encoded).run(estimator._seed(plan.schema.n_features))
    tree = prune_by_cost(tree, estimator.ccp_alpha)
    return estimator._describe(plan.schema, plan.extremes) | {"tree_": tree}


class Growth:
    """The client's side. It holds sums of nodes and futures of rows, never rows."""

    def __init__(self, cluster: Cluster, plan: Plan, limits: Limits, encoded: list) -> None:
        self.cluster, self.plan, self.limits = cluster, plan, limits
        self.shared_plan = cluster.submit(_itself, plan)
        measures = cluster.client.gather(cluster.map(shards.measure, encoded))
        n_rows, weights, heaviest, n_bytes = zip(*measures, strict=True)
        self.n_rows, self.weight, self.heaviest = sum(n_rows), sum(weights), max(heaviest)
        if self.n_rows == 0:
            raise ValueError("class_weight makes all weights zero.")
        self.shards = [shard for shard, count in zip(encoded, n_rows, strict=True) if count]
        self.layouts: list = [None] * len(self.shards)
        stand_in = shards.stand_in(plan, self.heaviest)
        self.workspace = part_workspace(stand_in, plan, limits, self.weight)
        self.searcher = Searcher(self.workspace)

        # A subtree's rows are held twice: as pieces, and joined.
        self.row_bytes = sum(n_bytes) // self.n_rows
        room = SUBTREE_MEMORY_SHARE * cluster.least_memory / cluster.most_threads
        affordable = room / (2 * self.row_bytes + BUILDER_BYTES_PER_ROW)
        even = self.n_rows / (SUBTREES_PER_THREAD * cluster.n_threads)
        self.max_subtree_rows = int(min(affordable, even, 2**30))

    def run(self, seed: int) -> Tree:
        root, n_nodes = Node(0, self.n_rows, 0, seed), 1
        self._tally([], [root], [])
        small: list[Node] = []
        level = [root]
        while level:
            level = [node for node in level if is_open(self.workspace.rules, node.record)]
            small += [node for node in level if self._is_small(node)]
            parents = []
            for node in level:
                if not self._is_small(node) and (split := self.searcher.search(node)):
                    sizes = split.left_rows, node.n_rows - split.left_rows
                    seeds = (seed_for_only_child(int(node.record.seed), side) for side in (0, 1))
                    node.split, node.children = (
                        split,
                        tuple(
                            Node(n_nodes + side, sizes[side], node.depth + 1, child_seed)
                            for side, child_seed in enumerate(seeds)
                        ),
                    )
                    n_nodes += 2
                    parents.append(node)
            if parents:
                self._open_children(parents)
            for node in level:
                node.histogram = None
            level = [child for parent in parents for child in parent.children]
        self._finish(small)
        return graft(root, self.workspace)

    def _is_small(self, node: Node) -> bool:
        return node.n_rows <= self.max_subtree_rows

    def _needs_histogram(self, node: Node) -> bool:
        return may_split(self.workspace.rules, node.record) and not self._is_small(node)

    def _open_children(self, parents: list[Node]) -> None:
        """Count each smaller child, and leave the rest of its parent's histogram to the larger."""
        pairs = [sorted(parent.children, key=lambda node: node.n_rows) for parent in parents]
        counted = [smaller for smaller, larger in pairs if self._needs_histogram(larger)]
        others = {node.number: node for pair in pairs for node in pair}
        for node in counted:
            del others[node.number]
        self._tally(parents, counted, list(others.values()))
        afresh = [
            larger
            for parent, (smaller, larger) in zip(parents, pairs, strict=True)
            if self._needs_histogram(larger)
            and is_open(self.workspace.rules, larger.record)
            and not self._inherit(larger, parent, smaller)
        ]
        if afresh:
            self._tally([], afresh, [])
        for parent in parents:
            self.searcher.bound(parent.children, parent)

    def _inherit(self, node: Node, parent: Node, sibling: Node) -> bool:
        """Subtract histograms, unless that would cancel too many digits."""
        own, weight, loss = node.record, parent.record.counted_weight, parent.record.counted_loss
        if own.weight < MIN_INHERITED_SHARE * weight or own.loss < MIN_INHERITED_SHARE * loss:
            return False
        own.counted_weight, own.counted_loss = weight, loss
        centre = CENTRE, slice(self.workspace.objective.n_channels)
        whole, part = (
            recentred(other.histogram, other.summary[centre] - node.summary[centre])
            for other in (parent, sibling)
        )
        node.histogram = whole - part
        return True

    def _tally(self, parents: list[Node], counted: list[Node], others: list[Node]) -> None:
        """In one round trip, divide the rows of `parents` and sum those of the other two lists."""
        cluster, nodes = self.cluster, counted + others
        if parents or self.layouts[0] is None:
            divisions = [
                shards.Division(node.number, node.split.feature, node.split.code_goes_left)
                for node in parents
                if node.split
            ]
            self.layouts = cluster.map(
                shards.divide, self.shards, self.layouts, divisions=divisions
            )
        parts = cluster.map(
            shards.tally,
            self.shards,
            self.layouts,
            plan=self.shared_plan,
            heaviest=self.heaviest,
            numbers=np.array([node.number for node in nodes]),
            n_counted=len(counted),
        )
        merged = cluster.reduce(merge_tallies, parts, objective=self.workspace.objective)
        del parts  # so that each is freed once it is merged
        sums = merged.result()
        message = "depth %d: %d nodes, %d counted; %d bytes from each of %d partitions"
        sizes = len(nodes), len(counted), sizeof(sums), len(self.shards)
        logger.debug(message, nodes[0].depth, *sizes)
        for at, node in enumerate(nodes):
            for name in ("weight", "loss", "tolerance", "is_pure"):
                node.record[name] = getattr(sums, name)[at]
            node.summary = summary_of(sums.value[at], sums.total[at], sums.centre[at])
        for node, histogram in zip(counted, sums.histograms, strict=True):
            node.histogram, record = histogram, node.record
            record.counted_weight, record.counted_loss = record.weight, record.loss

    def _finish(self, nodes: list[Node]) -> None:
        """Move each small node's rows to one worker, which grows its subtree."""
        cluster, unit = self.cluster, self.workspace.objective.y_unit
        n_bytes = self.row_bytes * sum(node.n_rows for node in nodes)
        logger.debug("%d subtrees: %d bytes of rows", len(nodes), n_bytes)
        bundles, futures = bundle(nodes, self.max_subtree_rows), []
        for turn, members in enumerate(bundles):
            numbers = np.array([node.number for node in members])
            pieces = cluster.map(
                shards.extract, self.shards, self.layouts, numbers=numbers, priority=-turn
            )
            stocks = [
                Stock(
                    node.root_seed, node.depth, node.record.floor * unit, node.record.ceiling * unit
                )
                for node in members
            ]
            shared = self.shared_plan, self.limits, self.weight
            futures.append(cluster.submit(grow_subtrees, pieces, stocks, *shared, priority=-turn))
        for members, trees in zip(bundles, cluster.client.gather(futures), strict=True):
            for node, tree in zip(members, trees, strict=True):
                node.subtree = tree


def _itself(value: Any) -> Any:
    """As a task, send `value` to each worker once, in a way that survives the worker."""
    return value
