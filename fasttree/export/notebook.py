"""A fitted tree's top levels as HTML, for notebooks."""

from html import escape
from typing import Any

import numpy as np

from fasttree.export.boxes import class_colour
from fasttree.export.conditions import FEW_LEVELS, Wording
from fasttree.export.view import TreeView, Visit, brief, counted, one_or_list

MAX_ROWS = 31  # four full levels, or more of a narrow tree
MAX_OUTPUTS = 4
# Styles are inline and set no text colour, so that they suit any theme and touch nothing else.
CELL = "padding:2px 10px;text-align:{}"
GUIDE = '<span style="border-left:1px solid #8888;margin:0 1.1em 0 .3em"></span>'


def tree_html(model: Any) -> str:
    """Return an HTML table of a fitted tree's top branches, with their rows and predictions."""
    view = TreeView(model)
    tree = view.tree
    nodes_down_to = np.cumsum(np.bincount(tree.compute_node_depths() - 1))
    depth = int(np.count_nonzero(nodes_down_to <= MAX_ROWS)) - 1
    caption = f"{counted(tree.n_leaves, 'leaf', 'leaves')}, depth {tree.max_depth}"
    if depth < tree.max_depth:
        caption += f"; the top {depth} levels"
    weighted = "weighted " * view.is_weighted
    titles = ["branch", "rows", "prediction", f"{weighted}class shares"]
    if not view.classes:
        titles[2:] = [f"{weighted}prediction"]
    rows = [_row("th", titles)]
    rows += [_row("td", _cells(view, visit, depth)) for visit in view.walk(depth)]
    return (
        '<table style="border-collapse:collapse;font:13px sans-serif">'
        f'<caption style="caption-side:top;{CELL.format("left")}">{caption}</caption>'
        f"{''.join(rows)}</table>"
    )


def _row(tag: str, cells: list[str]) -> str:
    sides = ["left", "right", "left", "left"]
    parts = (
        f'<{tag} style="{CELL.format(side)}">{cell}</{tag}>'
        for cell, side in zip(cells, sides, strict=False)
    )
    return f"<tr>{''.join(parts)}</tr>"


def _cells(view: TreeView, visit: Visit, last_depth: int) -> list[str]:
    node, wording = visit.node, Wording(max_levels=FEW_LEVELS)
    branch = _text(view.describe_branch(visit, wording)) if visit.depth else "all rows"
    if visit.depth == last_depth and not view.is_leaf(node):
        branch += f' <span style="opacity:.6">&hellip; {visit.n_leaves:,} leaves</span>'
    values = view.values(node)
    predicted = view.predicted_names(node) if view.classes else [brief(v[0]) for v in values]
    prediction = _text(one_or_list(predicted[:MAX_OUTPUTS] + ["..."] * (len(values) > MAX_OUTPUTS)))
    cells = [
        f'<div style="display:flex">{GUIDE * visit.depth}<span>{branch}</span></div>',
        f"{view.tree.n_node_samples[node]:,}",
        f"<b>{prediction}</b>" if view.is_leaf(node) else prediction,
    ]
    if view.classes:
        cells.append("<br>".join(map(_bar, view.class_names[:MAX_OUTPUTS], values)))
    return cells


def _bar(names: list[str], shares: np.ndarray) -> str:
    """Return a stacked bar of the class shares, followed by the leading share."""
    segments = "".join(
        f'<span title="{escape(names[i])}: {shares[i]:.1%}" '
        f'style="width:{shares[i]:.1%};background:{class_colour(i, len(shares))}"></span>'
        for i in np.flatnonzero(shares >= 0.001).tolist()
    )
    bar = f'<span style="display:inline-flex;width:100px;height:10px">{segments}</span>'
    return f'<span style="white-space:nowrap">{bar} {shares.max():.1%}</span>'


def _text(text: str) -> str:
    """Escape text. A notebook takes two dollar signs in one run of text for a formula."""
    return escape(text).replace("$", "<span>$</span>")
