"""The order in which pending nodes are taken: a stack, or a heap by gain under `max_leaves`.

In both, the larger child takes over its parent's position in `pending`, and so its histogram.
"""

from typing import Any

from fasttree._jit import helper, inlined
from fasttree.growth.state import NO_SPLIT


@helper
def is_finished(builder: Any, rules: Any) -> bool:
    progress = builder.progress
    is_full = rules.max_leaves > 0 and progress.n_leaves >= rules.max_leaves
    return progress.top <= progress.bottom or is_full or builder.cancelled[0]


@inlined
def next_position(builder: Any, rules: Any) -> int:
    return builder.heap[0] if rules.max_leaves else builder.progress.top - 1


@helper
def pop(builder: Any, rules: Any) -> tuple[int, int]:
    """Remove the next node. Return its position, and a free one for its smaller child."""
    progress, position = builder.progress, next_position(builder, rules)
    progress.top -= 1
    if not rules.max_leaves:
        return position, position + 1
    heap, place, sinking = builder.heap, 0, builder.heap[progress.top]
    while 2 * place + 1 < progress.top:
        child = 2 * place + 1
        if child + 1 < progress.top and _comes_first(builder, heap[child + 1], heap[child]):
            child += 1
        if not _comes_first(builder, heap[child], sinking):
            break
        heap[place], place = heap[child], child
    heap[place] = sinking
    return position, max(progress.n_leaves, 1)


@helper
def push_children(builder: Any, rules: Any) -> None:
    """Put back the children that found a split."""
    progress = builder.progress
    progress.n_leaves += 1
    if not rules.max_leaves:
        # A leaf under a pending sibling stays as a gap, so that positions never shift.
        progress.top += progress.n_children
        while (
            progress.top > progress.bottom and builder.pending[progress.top - 1].feature == NO_SPLIT
        ):
            progress.top -= 1
        return
    for rising in builder.children[: progress.n_children]:
        if builder.pending[rising].feature != NO_SPLIT:
            heap, place = builder.heap, progress.top
            while place > 0 and _comes_first(builder, rising, heap[(place - 1) >> 1]):
                heap[place], place = heap[(place - 1) >> 1], (place - 1) >> 1
            heap[place] = rising
            progress.top += 1


@helper
def _comes_first(builder: Any, position: int, other_position: int) -> bool:
    node, other = builder.pending[position], builder.pending[other_position]
    if abs(node.gain - other.gain) <= min(node.tolerance, other.tolerance):
        return node.start < other.start
    return node.gain > other.gain
