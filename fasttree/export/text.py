"""A tree as indented text."""

from numbers import Integral
from typing import Any

from sklearn.utils import check_scalar

from fasttree.export.conditions import Wording
from fasttree.export.view import TreeView, bracketed, check_counts, one_or_list, rounded


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = 2,
    show_weights: bool = False,
) -> str:
    """Return a tree as indented text, one line for each branch and each leaf.

    Parameters
    ----------
    decision_tree : fitted tree
    feature_names, class_names : list of str, optional
        By default the names and classes seen at fit. Several outputs take a list of classes each.
    max_depth : int or None
        Branches below this depth are summed up in one line. None shows them all.
    spacing : int
        Width of one indent.
    decimals : int or None
        Decimals of leaf values. A threshold gets more where it needs them to be exact.
    show_weights : bool
        Show the weight of each class at a leaf.
    """
    check_counts(max_depth=max_depth, decimals=decimals)
    check_scalar(spacing, "spacing", Integral, min_val=1)
    view = TreeView(decision_tree, feature_names, class_names)
    wording = Wording(decimals, above="> ")
    depths = view.tree.compute_node_depths()
    cut = None if max_depth is None else max_depth + 1

    def line(depth: int, text: str) -> str:
        return f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {text}\n"

    lines = []
    for visit in view.walk(cut):
        if visit.depth > 0:
            lines.append(line(visit.depth - 1, view.describe_branch(visit, wording)))
        if view.is_leaf(visit.node):
            lines.append(line(visit.depth, _leaf(view, visit.node, decimals, show_weights)))
        elif visit.depth == cut:
            height = depths[visit.node : visit.stop].max() - visit.depth
            lines.append(line(visit.depth, f"truncated branch of depth {height}"))
    return "".join(lines)


def _leaf(view: TreeView, node: int, decimals: int | None, show_weights: bool) -> str:
    def figures(values: Any) -> str:
        return bracketed([rounded(value, decimals, pad=True) for value in values])

    if not view.classes:
        return f"value: {figures(view.tree.value[node, :, 0])}"
    prediction = f"class: {one_or_list(view.predicted_names(node))}"
    if not show_weights:
        return prediction
    total = view.tree.weighted_n_node_samples[node]
    weights = one_or_list([figures(shares * total) for shares in view.values(node)])
    return f"weights: {weights} {prediction}"
