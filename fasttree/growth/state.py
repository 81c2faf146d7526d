"""The arrays that hold a growing tree. Kernels keep nothing else, so they can stop at any node."""

from typing import Any, NamedTuple

import numpy as np

from fasttree._jit import record
from fasttree.growth.screen.findings import Screen

# A pending node. It owns `rows[start:end]`, already divided at `middle` by its best split.
NODE = record(
    start="i8",
    middle="i8",
    end="i8",
    depth="i8",
    left_turns="i8",  # how many of its nearest ancestors begin at the same `start`
    seed="i8",
    feature="i8",  # NO_SPLIT for a leaf
    gain="f8",
    weight="f8",
    loss="f8",  # weight times impurity
    tolerance="f8",  # gains closer than this are ties
    floor="f8",  # monotonic bounds on its value
    ceiling="f8",
    counted_weight="f8",  # of the node at which its histogram was last counted from rows
    counted_loss="f8",
    is_pure="i8",
    is_open="i8",  # it may be split, so it is searched
    histogram="i8",
    is_tiled="i8",  # its codes are in its thread's tile, and no longer in sorted lists
)
NO_SPLIT = -1
# How a node comes by a histogram of all its binned features.
NO_HISTOGRAM, COUNTED, INHERITED = range(3)

# One feature's best split. It falls between the entries `lower` and `upper`.
SPLIT = record(
    feature="i8",
    priority="i8",  # breaks ties between features
    gain="f8",  # the loss it removes
    merit="f8",  # what features are compared by: the gain, less any charge
    lower="i8",
    upper="i8",
    threshold="f8",  # NaN unless it was drawn at random
    left_rows="i8",
    left_weight="f8",
    has_missing="i8",
    missing_left="i8",
    kept_lane="i8",  # of `Screen.kept`, until the next search; or NOT_KEPT
    n_levels="i8",  # in the node; the first `code_of(lower) + 1` in their ordering go left
)

# Where the builder stands. `start`, `middle` and `end` are those of the node being expanded.
PROGRESS = record(
    bottom="i8",  # the stack is `pending[bottom:top]`; the heap is `heap[:top]`
    top="i8",
    n_leaves="i8",
    start="i8",
    middle="i8",
    end="i8",
    n_children="i8",
    makes_tile="i8",
    settled_rows="i8",  # in finished leaves
    n_nodes="i8",  # how full the log is
    n_splits="i8",
    n_levels="i8",
)

# A node is known by its `start` and `left_turns`, so threads need not agree on numbers.
LOGGED_NODE = record(start="i4", left_turns="i4", n_rows="i4", weight="f8", impurity="f8")
# For a set of levels, `lower` and `upper` delimit it in the log's `levels`.
LOGGED_SPLIT = record(
    start="i4",
    left_turns="i4",
    feature="i4",
    missing_left="u1",
    lower="i8",
    upper="i8",
    threshold="f8",
)

# The rows of a node's summary, each with a column for every channel (see `criteria`).
VALUE, TOTAL, CENTRE = range(3)


class Rules(NamedTuple):
    """The limits of one tree, in rows and in the criterion's units."""

    max_depth: int
    max_leaves: int  # 0 for depth-first growth
    max_features: int
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_weight: float
    min_gain: float
    min_histogram_rows: int
    max_tiled_rows: int
    max_unshared_rows: int  # threads never divide the features of such a node's children
    screens: bool
    typical_bins: int  # of a screened feature
    too_light: float  # no leaf weighs this or less
    draws_thresholds: bool
    by_ratio: bool
    keeps_all: bool  # report every feature's split, not only those that can win
    is_monotonic: bool
    directions: np.ndarray  # -1, 0 or 1 by feature
    level_starts: np.ndarray  # each categorical feature's place in `Builder.orderings`


class Log(NamedTuple):
    """Finished nodes, in the order they were made. A full log is replaced, never copied."""

    nodes: np.ndarray
    values: np.ndarray
    splits: np.ndarray
    levels: np.ndarray


class Builder(NamedTuple):
    """One stack of pending nodes. Arrays of length 2 are for the left and the right child."""

    progress: Any
    pending: np.ndarray
    heap: np.ndarray
    rows: np.ndarray  # shared by all builders, each of which owns other slices
    goes_left: np.ndarray  # by row
    children: np.ndarray  # their positions in `pending`
    summaries: np.ndarray
    candidates: np.ndarray
    n_candidates: np.ndarray
    orderings: np.ndarray
    # The node at `pending[i]` owns row i of these three, if there is one.
    histograms: np.ndarray
    centres: np.ndarray
    varies: np.ndarray  # by binned column; False once known to be constant
    cancelled: np.ndarray


class Scratch(NamedTuple):
    """One thread's working space. Only the part that a tree's nodes reach is ever touched."""

    entries: np.ndarray
    spare: np.ndarray
    spare_rows: np.ndarray
    sides: np.ndarray  # a bit for each of a node's rows
    values: np.ndarray
    digit_counts: np.ndarray
    bins: np.ndarray  # all zero between uses
    ordered_levels: np.ndarray
    level_means: np.ndarray
    level_rows: np.ndarray
    level_goes_left: np.ndarray
    drawn: np.ndarray  # a permutation of the features, the identity between nodes
    place_drawn: np.ndarray  # its inverse
    shortlist: np.ndarray
    screen: Screen


class Worker(NamedTuple):
    """All that a kernel works with. Threads may share a `builder`, but nothing after it."""

    rules: Rules
    builder: Builder
    source: Any
    criterion: Any
    scratch: Scratch
