"""A tree in Graphviz's DOT language."""

import html
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fasttree.export.boxes import Boxes, picture_view
from fasttree.export.view import Visit

LINE_WIDTH = 44
AT_MOST = "\N{LESS-THAN OR EQUAL TO}"


def export_graphviz(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int | None = 3,
    fontname: str = "helvetica",
) -> str | None:
    """Return a tree as DOT source, or write it to `out_file`.

    Parameters not listed here are those of `plot_tree`.

    Parameters
    ----------
    out_file : path or text file, optional
    max_depth : int, optional
        The deepest level drawn. By default the whole tree is.
    leaves_parallel : bool
        Put all leaves in the last row.
    rotate : bool
        Grow from left to right.
    special_characters : bool
        Use HTML-like labels, with subscripts and a real less-or-equal sign.
    fontname : str
    """
    view = picture_view(decision_tree, feature_names, class_names)
    at_most = AT_MOST if special_characters else "<="
    boxes = Boxes(
        view, max_depth, label, impurity, node_ids, proportion, precision, LINE_WIDTH, at_most
    )
    styles = ", ".join(["filled"] * bool(filled) + ["rounded"] * bool(rounded))
    style = f', style="{styles}", color="black"' if styles else ""
    statements = [f"node [shape=box{style}, fontname={_quoted([fontname])}]"]
    if leaves_parallel:
        statements.append("graph [ranksep=equally, splines=polyline]")
    statements.append(f"edge [fontname={_quoted([fontname])}]")
    if rotate:
        statements.append("rankdir=LR")
    for visit in boxes.visits():
        text = (_markup if special_characters else _quoted)(boxes.lines(visit))
        fill = f', fillcolor="{boxes.colour(visit)}"' if filled else ""
        statements.append(f"{visit.node} [label={text}{fill}]")
        if visit.depth > 0:
            statements.append(_edge(visit, rotate))
    if leaves_parallel:
        statements += _ranks(boxes)
    source = "digraph Tree {\n" + "".join(f"{statement} ;\n" for statement in statements) + "}"

    if out_file is None:
        return source
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(source, encoding="utf-8")
    else:
        out_file.write(source)
    return None


def _edge(visit: Visit, rotate: bool) -> str:
    edge = f"{visit.parent} -> {visit.node}"
    if visit.depth > 1:
        return edge
    answer = visit.node == 1
    angle = 45 if answer != bool(rotate) else -45
    return f'{edge} [labeldistance=2.5, labelangle={angle}, headlabel="{answer}"]'


def _ranks(boxes: Boxes) -> Iterator[str]:
    rows = defaultdict(list)
    for visit in boxes.visits():
        is_last = boxes.view.is_leaf(visit.node) or boxes.is_cut(visit)
        rows[boxes.view.tree.node_count if is_last else visit.depth].append(str(visit.node))
    for depth in sorted(rows):
        yield f"{{rank=same ; {'; '.join(rows[depth])}}}"


def _quoted(lines: list[str]) -> str:
    """Return a DOT string. Graphviz reads backslash escapes and HTML entities inside one."""
    escaped = "\\n".join(re.sub(r'["\\]', r"\\\g<0>", line) for line in lines)
    return '"' + re.sub(r"&(?=#?\w*;)", "&amp;", escaped) + '"'


def _markup(lines: list[str]) -> str:
    """Return an HTML-like DOT label."""
    escaped = "<br/>".join(html.escape(line).replace("\\", "\\\\") for line in lines)
    escaped = re.sub(r"\b([xy])\[(\d+)\]", r"\1<SUB>\2</SUB>", escaped)
    return "<" + escaped.replace(AT_MOST, "&le;").replace("node #", "node &#35;") + ">"
