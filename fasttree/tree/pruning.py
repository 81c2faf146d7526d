"""Cutting a tree back: by cost and complexity, or by its loss on other data.

Cost-complexity pruning gives every split the alpha at which it goes. Those alphas are the isotonic
regression of the splits' gains along the tree, as no split can outlast its parent. One pass from
the leaves up finds them all, pooling adjacent violators, in O(n log n) for a tree of any shape.
"""

import numpy as np

from fasttree._jit import helper, kernel, record
from fasttree.tree.tree import LEAF, UNDEFINED, Tree

TIE_TOLERANCE = 1e-9  # alphas this close, relatively, are one step of the path
ROUNDING = 1e-13  # a gain this small, relative to the node's loss, is no gain
# Alpha 0 means "do not prune", so a branch that gains nothing goes at the next alpha there is.
LEAST_ALPHA = float(np.finfo(np.float64).tiny)

# A pool is a connected set of splits that go together, stored at its topmost node. The pools of a
# subtree form a skew heap with the largest alpha on top; `first` and `second` are its links.
POOL = record(alpha="f8", gain="f8", count="i8", first="i4", second="i4")
NO_POOL = -1


class CostPath:
    """The nested subtrees that cost-complexity pruning yields, from the whole tree to its root."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        splits = np.flatnonzero(tree.left != LEAF)
        self._node_alphas = _cutting_alphas(tree)
        self._splits = splits[np.argsort(self._node_alphas[splits])]
        self._split_alphas = self._node_alphas[self._splits]

    def steps(self) -> np.ndarray:
        """Return strictly increasing alphas, one for each subtree. The first is 0."""
        alphas = np.concatenate([[0.0], self._split_alphas])
        is_last_of_tie = np.append(alphas[1:] > _reach(alphas[:-1]), True)
        return alphas[is_last_of_tie]

    def subtree(self, alpha: float) -> Tree:
        return _keep_splits(self.tree, self._node_alphas > _reach(alpha))

    def n_leaves(self, alphas: np.ndarray) -> np.ndarray:
        """Count the leaves of the subtree at each alpha."""
        return self.tree.n_leaves - self._n_cuts(alphas)

    def sum_over_leaves(self, amounts: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """Add up `amounts`, given for every node, over the leaves of the subtree at each alpha."""
        changes = _drops(self.tree, amounts)[self._splits]
        totals = np.cumsum(np.append(amounts[self.tree.left == LEAF].sum(), changes))
        return totals[self._n_cuts(alphas)]

    def _n_cuts(self, alphas: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._split_alphas, _reach(alphas), side="right")


def pruning_path(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Return the alphas at which the tree shrinks, and the leaves' total impurity at each."""
    path = CostPath(tree)
    alphas = path.steps()
    impurities = path.sum_over_leaves(_training_losses(tree), alphas)
    return alphas, np.maximum.accumulate(impurities)  # a gain of 0 can round to less


def prune_by_cost(tree: Tree, ccp_alpha: float) -> Tree:
    """Return the smallest subtree that minimises impurity plus `ccp_alpha` for each leaf."""
    if ccp_alpha == 0:
        return tree
    return _keep_splits(tree, _cutting_alphas(tree) > _reach(ccp_alpha))


def prune_by_loss(tree: Tree, losses: np.ndarray) -> Tree:
    """Return the smallest subtree of least total loss, given each node's loss as a leaf."""
    savings = _drops(tree, losses)
    _total_savings(tree.right, losses, savings)
    _cap_by_ancestors(tree.right, savings)
    return _keep_splits(tree, savings > 0)


def _cutting_alphas(tree: Tree) -> np.ndarray:
    """Return the alpha at which each node stops being a split: 0 for a leaf, else positive."""
    losses = _training_losses(tree)
    gains = _drops(tree, losses)
    gains[gains < ROUNDING * losses] = 0.0
    alphas = np.zeros(tree.node_count)
    pools, tops = np.empty(tree.node_count, POOL), np.empty(tree.node_count, np.int32)
    _pool_violators(tree.right, gains, pools, tops, alphas)
    _cap_by_ancestors(tree.right, alphas)
    return alphas


def _reach(alpha: np.ndarray | float) -> np.ndarray | float:
    """Return the largest alpha that ties with `alpha`."""
    return alpha * (1 + TIE_TOLERANCE)


def _training_losses(tree: Tree) -> np.ndarray:
    return tree.weighted_n_node_samples / tree.weighted_n_node_samples[0] * tree.impurity


def _drops(tree: Tree, amounts: np.ndarray) -> np.ndarray:
    """Return each split's amount less its children's, and 0 for a leaf."""
    drops = np.zeros(tree.node_count)
    _subtract_children(tree.right, amounts, drops)
    return drops


def _keep_splits(tree: Tree, is_split: np.ndarray) -> Tree:
    """Keep the marked splits, which must include their ancestors, and their children."""
    is_kept = np.zeros(tree.node_count, bool)
    is_kept[0] = is_kept[tree.left[is_split]] = is_kept[tree.right[is_split]] = True
    node_of = np.cumsum(is_kept) - 1  # what is left of a preorder is a preorder
    kept = np.flatnonzero(is_kept)
    splits = is_split[kept]
    threshold = np.where(splits, tree.threshold[kept], UNDEFINED)

    offsets = levels = np.zeros(0)
    if np.isnan(threshold).any():
        counts = tree.category_counts()
        offsets = np.append(0, np.cumsum(counts[kept] * splits))
        levels = tree.category_levels[np.repeat(is_split, counts)]

    return Tree(
        n_features=tree.n_features,
        n_classes=tree.n_classes,
        feature=np.where(splits, tree.feature[kept], UNDEFINED),
        threshold=threshold,
        left=np.where(splits, node_of[tree.left[kept]], LEAF),
        right=np.where(splits, node_of[tree.right[kept]], LEAF),
        value=tree.value[kept],
        impurity=tree.impurity[kept],
        n_node_samples=tree.n_node_samples[kept],
        weighted_n_node_samples=tree.weighted_n_node_samples[kept],
        missing_go_to_left=tree.missing_go_to_left[kept] * splits,
        category_offsets=offsets,
        category_levels=levels,
    )


@kernel
def _pool_violators(
    right: np.ndarray, gains: np.ndarray, pools: np.ndarray, tops: np.ndarray, alphas: np.ndarray
) -> None:
    """Find the alpha at which each split would go if it were the root."""
    for node in range(len(right) - 1, -1, -1):
        if right[node] == LEAF:
            tops[node] = NO_POOL
            continue
        top = _meld(pools, np.int64(tops[node + 1]), np.int64(tops[right[node]]))
        gain, size = gains[node], 1
        while top != NO_POOL and pools[top].alpha > gain / size:
            outlasting = pools[top]
            gain, size = gain + outlasting.gain, size + outlasting.count
            top = _meld(pools, np.int64(outlasting.first), np.int64(outlasting.second))
        pool = pools[node]
        pool.alpha, pool.gain, pool.count = gain / size, gain, size
        pool.first, pool.second = top, NO_POOL  # no pool below it has a larger alpha
        tops[node] = node
        alphas[node] = max(pool.alpha, LEAST_ALPHA)


@helper
def _meld(pools: np.ndarray, one: np.int64, other: np.int64) -> np.int64:
    """Join two heaps and return the top, in amortised logarithmic time."""
    top = last = np.int64(NO_POOL)
    while one != NO_POOL or other != NO_POOL:
        if one == NO_POOL or (other != NO_POOL and pools[other].alpha > pools[one].alpha):
            one, other = other, one
        if last == NO_POOL:
            top = one
        else:
            pools[last].first = one
        if other == NO_POOL:
            break
        last, one = one, np.int64(pools[one].second)
        pools[last].second = pools[last].first
    return top


@kernel
def _total_savings(right: np.ndarray, losses: np.ndarray, savings: np.ndarray) -> None:
    """Turn what each split saves alone into what its best branch saves, or 0."""
    for node in range(len(right) - 1, -1, -1):
        if right[node] != LEAF:
            saving = savings[node] + savings[node + 1] + savings[right[node]]
            savings[node] = saving if saving > TIE_TOLERANCE * losses[node] else 0.0


@kernel
def _cap_by_ancestors(right: np.ndarray, amounts: np.ndarray) -> None:
    for node in range(len(right)):
        if right[node] != LEAF:
            for child in (node + 1, np.int64(right[node])):
                if not amounts[child] <= amounts[node]:  # a NaN must not orphan a node either
                    amounts[child] = amounts[node]


@kernel
def _subtract_children(right: np.ndarray, amounts: np.ndarray, drops: np.ndarray) -> None:
    for node in range(len(right)):
        if right[node] != LEAF:
            drops[node] = amounts[node] - amounts[node + 1] - amounts[right[node]]
