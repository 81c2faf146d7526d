"""The builder: take a pending node, open its children, search them, and put them back.

A pending node already knows its split, so the same loop serves a stack and a heap. On the stack the
smaller child lies on top. It is at most half its parent, so the stack is never deeper than log2 of
the rows, however deep the tree is.
"""

from typing import Any

from fasttree._jit import helper, inlined, kernel
from fasttree._reference import by_reference
from fasttree.growth.categorical import choose_levels
from fasttree.growth.histogram import plan_histograms
from fasttree.growth.partition import partition
from fasttree.growth.pending import is_finished, next_position, pop, push_children
from fasttree.growth.search import choose, search_node
from fasttree.growth.seeds import CHILD, hashed
from fasttree.growth.state import NO_HISTOGRAM, NO_SPLIT, VALUE, Log, Worker

# The steps of expanding one node. Threads that share a node's features take them separately.
OPEN, SEARCH, COMMIT = 1, 2, 4
EXPAND = OPEN | SEARCH | COMMIT


@kernel
def advance(
    arrays: Worker, records: Log, steps: int, first: int, last: int, row_budget: int, max_rows: int
) -> None:
    """Take `steps` on the next node, with the features from `first` up to `last`.

    EXPAND goes on to further nodes until they add up to `row_budget` rows, one has more than
    `max_rows`, the log is full or none is left.
    """
    worker, log = by_reference(arrays), by_reference(records)
    builder = worker.builder
    while True:
        if steps & OPEN:
            _open_children(worker, log)
        if steps & SEARCH and _any_open(builder):
            worker.source.follow_split(worker, first, last)
        # A child is committed before the next search overwrites the codes that its screen kept.
        for side in range(builder.progress.n_children):
            if steps & SEARCH and builder.pending[builder.children[side]].is_open:
                search_node(worker, side, first, last)
            if steps & COMMIT:
                _commit(worker, log, side)
        if steps & COMMIT:
            push_children(builder, worker.rules)
        row_budget -= builder.progress.end - builder.progress.start
        if steps != EXPAND or row_budget <= 0 or is_finished(builder, worker.rules):
            return
        node = builder.pending[next_position(builder, worker.rules)]
        if node.end - node.start > max_rows or not has_room(builder, log):
            return


@helper
def has_room(builder: Any, log: Any) -> bool:
    """Tell whether the log can take two more nodes and their splits."""
    progress = builder.progress
    has_levels = progress.n_levels + builder.orderings.size <= len(log.levels)
    has_splits = progress.n_splits + 2 <= len(log.splits)
    return has_levels and has_splits and progress.n_nodes + 2 <= len(log.nodes)


@helper
def _open_children(worker: Any, log: Any) -> None:
    """Replace the next pending node by its children. The root is the only child of all rows."""
    builder, progress = worker.builder, worker.builder.progress
    parent_at, free_at = pop(builder, worker.rules)
    parent = builder.pending[parent_at]
    start, middle, end = parent.start, parent.middle, parent.end
    progress.start, progress.middle, progress.end = start, middle, end
    progress.n_children = 2 if middle < end else 1
    is_small = end - start <= worker.rules.max_tiled_rows
    progress.makes_tile, parent.is_tiled = is_small and not parent.is_tiled, is_small
    builder.pending[free_at] = parent
    feature, has_histogram = parent.feature, parent.histogram != NO_HISTOGRAM
    larger_side = int(end - middle > middle - start)
    builder.children[larger_side], builder.children[1 - larger_side] = parent_at, free_at

    for side in range(progress.n_children):
        child = builder.pending[builder.children[side]]  # so far, a copy of the parent
        child.start, child.end = (middle, end) if side else (start, middle)
        child.left_turns = 0 if side else child.left_turns + 1
        child.depth, child.seed = child.depth + 1, hashed(child.seed, CHILD, side)
        _summarize(worker, side, child)
    if worker.rules.is_monotonic:
        bound_children(builder, worker.rules.directions[feature] if middle < end else 0)
    for side in range(progress.n_children):
        _log_node(builder, log, side)
    plan_histograms(worker, larger_side, has_histogram)
    if _any_open(builder) and worker.source.has_lists() and not is_small:
        for place in range(start, end):
            builder.goes_left[builder.rows[place]] = place < middle


@helper
def _summarize(worker: Any, side: int, node: Any) -> None:
    rows = worker.builder.rows[node.start : node.end]
    worker.criterion.summarize(rows, worker.builder.summaries[side], node, worker.scratch)
    node.is_open, node.feature = is_open(worker.rules, node), NO_SPLIT
    worker.builder.n_candidates[side] = 0


@inlined
def may_split(rules: Any, node: Any) -> bool:
    """Judge by what is known before a node is summarized."""
    return node.end - node.start >= rules.min_split_rows and node.depth < rules.max_depth


@inlined
def is_open(rules: Any, node: Any) -> bool:
    is_heavy = node.weight >= 2 * rules.min_leaf_weight
    return may_split(rules, node) and is_heavy and not node.is_pure


@helper
def bound_children(builder: Any, direction: int) -> None:
    """Clip the children's values to their bounds; a monotonic split sets a new one between them."""
    middle = 0.0
    for side in range(builder.progress.n_children):
        node, value = builder.pending[builder.children[side]], builder.summaries[side, VALUE]
        value[-1] = min(max(value[-1], node.floor), node.ceiling)
        middle += value[-1] / 2
    for side in range(builder.progress.n_children):
        node, value = builder.pending[builder.children[side]], builder.summaries[side, VALUE]
        if direction == 2 * side - 1:
            node.floor = middle
        elif direction != 0:
            node.ceiling = middle
        value[-1] = min(max(value[-1], node.floor), node.ceiling)
        if len(value) == 2:  # the bounds are on the second class
            value[0] = 1 - value[1]


@helper
def _log_node(builder: Any, log: Any, side: int) -> None:
    node, index = builder.pending[builder.children[side]], builder.progress.n_nodes
    logged = log.nodes[index]
    logged.start, logged.left_turns, logged.n_rows = (
        node.start,
        node.left_turns,
        node.end - node.start,
    )
    logged.weight, logged.impurity = node.weight, node.loss / node.weight
    for channel in range(log.values.shape[1]):
        log.values[index, channel] = builder.summaries[side, VALUE, channel]
    builder.progress.n_nodes += 1


@inlined
def _any_open(builder: Any) -> bool:
    left, right = builder.pending[builder.children[0]], builder.pending[builder.children[1]]
    return left.is_open != 0 or (builder.progress.n_children == 2 and right.is_open != 0)


@helper
def _commit(worker: Any, log: Any, side: int) -> None:
    """Choose a child's split, log it, and divide the child's rows by it."""
    builder, at = worker.builder, worker.builder.children[side]
    node, candidates = builder.pending[at], builder.candidates[side, : builder.n_candidates[side]]
    chosen = choose(candidates, node.tolerance)
    if chosen < 0 or candidates[chosen].gain + node.tolerance < worker.rules.min_gain:
        builder.progress.settled_rows += node.end - node.start
        return
    split = candidates[chosen]
    _log_split(worker, log, side, split)
    sides, is_by_row = worker.source.mark_sides(worker, at, split)
    rows = builder.rows[node.start : node.end]
    node.middle = node.start + partition(rows, sides, is_by_row, worker.scratch.spare_rows)
    node.feature, node.gain = split.feature, split.gain


@helper
def _log_split(worker: Any, log: Any, side: int, split: Any) -> None:
    builder, progress = worker.builder, worker.builder.progress
    node, logged = builder.pending[builder.children[side]], log.splits[progress.n_splits]
    logged.start, logged.left_turns, logged.feature = node.start, node.left_turns, split.feature
    logged.lower, logged.upper = split.lower, split.upper
    logged.missing_left, logged.threshold = split.missing_left, split.threshold
    if worker.source.features[split.feature].is_categorical:
        logged.lower = progress.n_levels
        progress.n_levels += choose_levels(worker, side, split, log.levels[progress.n_levels :])
        logged.upper = progress.n_levels
    progress.n_splits += 1
