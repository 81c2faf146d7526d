"""A tree drawn with matplotlib."""

from dataclasses import replace
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from fasttree.export.boxes import Boxes, picture_view
from fasttree.export.layout import Layout, lay_out

LINE_WIDTH = 28
POINTS_PER_INCH = 72
SMALLEST_FONT, USUAL_FONT, LARGEST_FONT = 5, 9, 14
SMALLEST_FIGURE, LARGEST_FIGURE = (4, 3), (20, 14)  # inches
# In font sizes:
PADDING = 0.4
LINE_HEIGHT = 1.25
HINTING_SLACK = 1.06  # small glyphs widen as they snap to pixels


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int | None = 3,
    ax: Any = None,
    fontsize: float | None = None,
) -> list[Any]:
    """Draw a tree. Rows for which a box's question is true go left.

    Parameters
    ----------
    decision_tree : fitted tree
    max_depth : int, optional
        The deepest level drawn. By default, as many levels as fit legibly.
    feature_names : list of str, optional
        By default the names seen at fit.
    class_names : list of str or True, optional
        Add the predicted class to each box, by these names or by position.
    label : {"all", "root", "none"}
        Which boxes say what their figures are.
    filled : bool
        Colour boxes by class, or by value.
    impurity, node_ids : bool
        Show these.
    proportion : bool
        Show shares in place of counts.
    rounded : bool
        Round the corners.
    precision : int or None
        Decimals of impurities and values. Thresholds are never rounded.
    ax : matplotlib.axes.Axes, optional
        By default the current axes or, if no figure is open, a new one sized for the tree.
    fontsize : float, optional
        By default the largest that fits.

    Returns
    -------
    list of matplotlib.text.Annotation
        The boxes in preorder, then the "True" and "False" beside the root's arrows.
    """
    view = picture_view(decision_tree, feature_names, class_names)
    boxes = Boxes(view, max_depth, label, impurity, node_ids, proportion, precision, LINE_WIDTH)
    if fontsize is not None:
        check_scalar(fontsize, "fontsize", Real, min_val=0, include_boundaries="neither")
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("plot_tree needs matplotlib: pip install 'fasttree[plot]'") from error

    if ax is None and not plt.get_fignums():
        font = fontsize or USUAL_FONT
        boxes, layout = _fit(boxes, np.multiply(LARGEST_FIGURE, POINTS_PER_INCH) / font)
        inches = np.clip(layout.size * font / POINTS_PER_INCH, SMALLEST_FIGURE, LARGEST_FIGURE)
        ax = plt.figure(figsize=tuple(inches)).add_axes((0, 0, 1, 1))
    else:
        ax = plt.gca() if ax is None else ax
        ax.clear()
        boxes, layout = _fit(boxes, _room(ax) / (fontsize or SMALLEST_FONT))
    ax.set_axis_off()
    fontsize = fontsize or min(LARGEST_FONT, *(_room(ax) / layout.size))
    return _draw(ax, boxes, layout, fontsize, filled, rounded)


def _room(ax: Any) -> np.ndarray:
    """Return the width and height of the axes in points."""
    return ax.get_window_extent().size * POINTS_PER_INCH / ax.figure.dpi


def _fit(boxes: Boxes, room: np.ndarray) -> tuple[Boxes, Layout]:
    """Lay the boxes out, cut at the last depth that fits in `room` unless a depth was asked for."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    @cache
    def line_width(line: str) -> float:
        font = FontProperties(size=1)
        return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]

    def arrange(boxes: Boxes) -> tuple[Boxes, Layout]:
        visits = boxes.visits()
        texts = [boxes.lines(visit) for visit in visits]
        widths = np.array([max(map(line_width, lines)) for lines in texts]) * HINTING_SLACK
        heights = np.array([len(lines) for lines in texts]) * LINE_HEIGHT
        return boxes, lay_out(visits, widths + 2 * PADDING, heights + 2 * PADDING)

    if boxes.max_depth is not None:
        return arrange(boxes)
    best = arrange(replace(boxes, max_depth=0))
    for depth in range(1, boxes.view.tree.max_depth + 1):
        deeper = arrange(replace(boxes, max_depth=depth))
        if np.any(deeper[1].size > room):
            break
        best = deeper
    return best


def _draw(
    ax: Any, boxes: Boxes, layout: Layout, fontsize: float, filled: bool, rounded: bool
) -> list[Any]:
    from matplotlib import rcParams

    ink, stroke = rcParams["text.color"], min(1.0, fontsize / 10)
    xs = layout.centres / layout.size[0]
    tops = 1 - layout.tops / layout.size[1]
    font_height = fontsize / _room(ax)[1]
    # An arrow starts just inside its parent, which is drawn over it.
    tails = tops - (layout.heights - 2 * PADDING) * font_height
    common = {"xycoords": "axes fraction", "fontsize": fontsize, "annotation_clip": False}
    arrow = {"arrowstyle": "<-", "color": ink, "lw": stroke, "relpos": (0.5, 1), "shrinkB": 0}
    shape = f"{'round' if rounded else 'square'},pad={PADDING}"

    drawn, answers, position = [], [], {}
    for index, visit in enumerate(boxes.visits()):
        position[visit.node] = index
        parent = position.get(visit.parent, index)
        is_filled = filled or boxes.is_cut(visit)
        fill = boxes.colour(visit) if is_filled else ax.get_facecolor()
        box = ax.annotate(
            "\n".join(boxes.lines(visit)),
            (xs[parent], tails[parent]),
            (xs[index], tops[index] - PADDING * font_height),
            ha="center",
            va="top",
            color="black" if is_filled else ink,
            bbox={"boxstyle": shape, "fc": fill, "ec": ink, "lw": stroke},
            arrowprops=arrow if visit.depth > 0 else None,
            zorder=3 + 1 / (1 + visit.depth),
            parse_math=False,
            usetex=False,
            **common,
        )
        drawn.append(box)
        if visit.depth == 1:
            text, side = ("True  ", "right") if visit.node == 1 else ("  False", "left")
            place = 0.25 * np.array([xs[0], tails[0]]) + 0.75 * np.array([xs[index], tops[index]])
            answers.append(ax.annotate(text, place, ha=side, va="bottom", **common))
    return drawn + answers
