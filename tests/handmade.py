"""Trees that no fit produced, for testing what reads a `Tree` on shapes of our choosing."""

import numpy as np

from fasttree.tree.tree import Tree

N_LEVELS = 5


def assemble(right, feature, threshold, leaf_weights, leaf_values, n_features, **others):
    """Complete a regression tree, as if each leaf held rows of a single target value."""
    right = np.asarray(right)
    is_leaf = right < 0
    weight, impurity = np.zeros((2, len(right)))
    value = np.zeros((len(right), leaf_values.shape[1]))
    weight[is_leaf], value[is_leaf] = leaf_weights, leaf_values
    for node in np.flatnonzero(~is_leaf)[::-1]:
        children = [node + 1, right[node]]
        weight[node] = weight[children].sum()
        shares = weight[children] / weight[node]
        value[node] = shares @ value[children]
        spread = np.square(value[children] - value[node]).mean(axis=1)
        impurity[node] = shares @ (impurity[children] + spread)
    others.setdefault("missing_go_to_left", np.zeros(len(right)))
    return Tree(
        n_features=n_features,
        n_classes=np.ones(value.shape[1]),
        feature=np.where(is_leaf, -2, feature),
        threshold=np.where(is_leaf, -2, threshold),
        left=np.where(is_leaf, -1, np.arange(len(right)) + 1),
        right=right,
        value=value[:, :, None],
        impurity=impurity,
        n_node_samples=np.ceil(weight).clip(max=1e9),
        weighted_n_node_samples=weight,
        **others,
    )


def random_shape(rng, n_leaves):
    """Return `right` for a random tree in preorder."""
    right, pending = [], [n_leaves]
    while pending:
        size = pending.pop()
        on_left = rng.integers(1, size) if size > 1 else 0
        right.append(len(right) + 2 * on_left if on_left else -1)
        pending += [size - on_left, on_left] if on_left else []
    return np.array(right)


def chain_shape(n_leaves):
    right = np.full(2 * n_leaves - 1, -1)
    right[:-1:2] = np.arange(2, len(right), 2)
    return right


def random_tree(seed, n_leaves, n_features=4, n_outputs=1):
    """Feature 0 is categorical. Small whole numbers make for ties and for splits of no gain."""
    rng = np.random.default_rng(seed)
    right = random_shape(rng, n_leaves)
    feature = rng.integers(n_features, size=len(right))
    is_categorical = (feature == 0) & (right >= 0)
    is_listed = (rng.random((len(right), N_LEVELS)) < 0.5) & is_categorical[:, None]
    offsets = np.append(0, is_listed.sum(axis=1).cumsum())
    return assemble(
        right,
        feature,
        np.where(is_categorical, np.nan, rng.integers(N_LEVELS, size=len(right))),
        rng.integers(1, 4, n_leaves),
        rng.integers(4, size=(n_leaves, n_outputs)),
        n_features,
        missing_go_to_left=rng.integers(2, size=len(right)) * (right >= 0),
        category_offsets=offsets if is_categorical.any() else [],
        category_levels=np.nonzero(is_listed)[1],
    )


def random_rows(seed, n_rows, n_features=4):
    rng = np.random.default_rng(seed)
    X = rng.integers(N_LEVELS + 1, size=(n_rows, n_features)).astype(float)
    X[rng.random(X.shape) < 0.1] = np.nan
    return X


def expected_value(tree, row, known):
    """Predict from the `known` features alone, going both ways at any other split."""
    on_left = {}
    for node in np.flatnonzero(tree.left >= 0):
        cell, missing_left = row[tree.feature[node]], bool(tree.missing_go_to_left[node])
        if tree.feature[node] not in known:
            weights = tree.weighted_n_node_samples
            on_left[node] = weights[node + 1] / weights[node]
        elif tree.is_categorical(node):
            on_left[node] = (cell in tree.listed_levels(node)) != missing_left
        else:
            on_left[node] = missing_left if np.isnan(cell) else bool(cell <= tree.threshold[node])
    value = tree.value.copy()
    for node, share in reversed(on_left.items()):
        value[node] = share * value[node + 1] + (1 - share) * value[tree.right[node]]
    return value[0]
