"""Where the boxes of a tree go so that none overlap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasttree.export.view import Visit

COLUMN_GAP = 0.8
ROW_GAP = 2.6


class Layout(NamedTuple):
    """Boxes in the order of the visits, measured in font sizes from the top left corner."""

    centres: np.ndarray
    tops: np.ndarray
    heights: np.ndarray
    size: np.ndarray  # the width and height of the whole


def lay_out(visits: Sequence[Visit], widths: np.ndarray, heights: np.ndarray) -> Layout:
    """Give each depth a row, centre parents over children, and push subtrees close together."""
    offsets = {}  # from the parent's centre
    # For each finished subtree: its root, and its left and right edge in every row it reaches.
    outlines: list[tuple[Visit, np.ndarray]] = []
    for visit, width in zip(reversed(visits), widths[::-1], strict=True):
        outline = np.array([[-1, 1]]) * (width + COLUMN_GAP) / 2
        if outlines and outlines[-1][0].parent == visit.node:
            (left, left_edges), (right, right_edges) = outlines.pop(), outlines.pop()
            shared = min(len(left_edges), len(right_edges))
            shift = np.max(left_edges[:shared, 1] - right_edges[:shared, 0]) / 2
            offsets[left.node], offsets[right.node] = -shift, shift
            left_edges, right_edges = left_edges - shift, right_edges + shift
            both = np.column_stack([left_edges[:shared, 0], right_edges[:shared, 1]])
            outline = np.concatenate([outline, both, left_edges[shared:], right_edges[shared:]])
        outlines.append((visit, outline))

    edges = outlines[0][1]
    centres = {0: -edges.min()}
    for visit in visits[1:]:
        centres[visit.node] = centres[visit.parent] + offsets[visit.node]
    depths = [visit.depth for visit in visits]
    rows = np.zeros(len(edges))
    np.maximum.at(rows, depths, heights + ROW_GAP)
    tops = (np.cumsum(rows) - rows + ROW_GAP / 2)[depths]
    size = np.array([np.ptp(edges), rows.sum()])
    return Layout(np.array(list(centres.values())), tops, heights, size)
