"""What a screen tells the search about each feature, and the space in which it is worked out."""

from typing import Any, NamedTuple

import numpy as np

from fasttree._instructions import VECTOR_LENGTH
from fasttree._jit import inlined
from fasttree._vectors import (
    Vector,
    aligned_zeros,
    first_lanes,
    larger,
    largest,
    load,
    spread,
    store,
    where,
)
from fasttree.data.entries import signed, unsigned
from fasttree.growth.seeds import PRIORITY, hashed

# The rows of `findings`, which has a column for each place in the node's shortlist.
BOUND = 0  # no cut gains more
ESTIMATE = 1  # some cut gains about this
TARGET = 2  # the estimate that the window was drawn for; 0 for none
# The window: a cut near the target lies between the codes LOW and HIGH, and outside the gap.
LOW, GAP_LOW, GAP_HIGH, HIGH = range(3, 7)
THRESHOLD = 7  # the random splitter's
KEPT_LANE = 8  # the lane of `Screen.kept` that holds its codes
NOT_SCREENED = NOT_KEPT = -1  # in place of a column of `findings`, and of a lane

BLOCK_ROWS = 256  # a larger node is read a block at a time, and by rough codes
RANDOM_BLOCK_ROWS = 1 << 15  # the random splitter passes twice, so it loads more at once
MAX_PAIRED_ROWS = 64
MAX_BINS = 256
MAX_CHANNELS = 24  # in a node: a bound costs more with each class, and a scan does not
PLANE = (2 + MAX_BINS) * VECTOR_LENGTH  # a vector for each bin; bin 0 is for missing values


class Screen(NamedTuple):
    """One thread's arrays. From `block` on they have a lane for each feature of a group."""

    findings: np.ndarray
    weights: np.ndarray  # these two by place in a node of few rows
    amounts: np.ndarray
    block: np.ndarray  # some rows' values
    bins: np.ndarray  # the bins of those values
    tallies: np.ndarray  # a plane of (weight, amount) pairs for each channel; zero between uses
    sums: np.ndarray  # the same, as a plane of weights and then one for each of a node's channels
    gains: np.ndarray  # a plane for the cuts after each bin, and one for those within it
    reaches: np.ndarray  # the most that a cut in or after each bin can gain
    lefts: np.ndarray  # the random splitter's sums, by group
    kept: np.ndarray  # a byte for each row and lane of the last group; eight rows to a line
    kept_cells: np.ndarray  # the same memory

    @classmethod
    def allocate(
        cls, n_features: int, n_rows: int, n_kept_rows: int, n_channels: int, draws: bool
    ) -> "Screen":
        """Make room to screen `n_features` at once; with no channels, only for `note_nothing`."""
        n_cells = min(n_rows, RANDOM_BLOCK_ROWS if draws else BLOCK_ROWS) * VECTOR_LENGTH
        n_tallied, n_groups = 0 if draws else n_channels, -(-n_features // VECTOR_LENGTH)
        n_present = min(n_tallied, MAX_CHANNELS)
        left_width = (2 + n_channels) * VECTOR_LENGTH
        lengths = [n_cells, 2 * n_tallied * PLANE, (1 + n_present) * PLANE, 2 * PLANE, PLANE]
        lengths.append(n_groups * 2 * left_width * draws)
        memory, parts = aligned_zeros(sum(lengths)), []
        for length in lengths:
            parts.append(memory[:length])
            memory = memory[length:]
        block, tallies, sums, gains, reaches, lefts = parts
        kept = np.empty((-(-n_kept_rows // VECTOR_LENGTH), VECTOR_LENGTH**2), np.uint8)
        return cls(
            findings=np.empty((1 + KEPT_LANE, n_features + VECTOR_LENGTH)),
            weights=np.empty(MAX_PAIRED_ROWS),
            amounts=np.empty((n_present, MAX_PAIRED_ROWS)),
            block=block,
            bins=np.empty(BLOCK_ROWS * VECTOR_LENGTH, np.int32),
            tallies=tallies,
            sums=sums,
            gains=gains,
            reaches=reaches,
            lefts=lefts.reshape(-1, 2, left_width),
            kept=kept,
            kept_cells=kept.ravel(),
        )


@inlined
def note_bounds(findings: np.ndarray, first: int, bound: Vector, estimate: Vector) -> None:
    """Fill eight places from `first` on. Their windows take in every code."""
    store(findings[BOUND], first, bound)
    store(findings[ESTIMATE], first, estimate)
    store(findings[TARGET], first, estimate)
    store(findings[HIGH], first, spread(np.inf))


@inlined
def note_nothing(findings: np.ndarray, n_features: int) -> None:
    for first in range(0, n_features, VECTOR_LENGTH):
        note_bounds(findings, first, spread(np.inf), spread(0.0))


@inlined
def guess_from(criterion: Any, target: Any, tolerance: float) -> Any:
    """Return a gain that the cut behind an estimate, and any that ties with it, likely exceed."""
    return target * criterion.tightness - 3 * tolerance


@inlined
def most_promising(findings: np.ndarray, node: Any, features: np.ndarray) -> int:
    """Return the place of the best estimate; of several, the one that would win their tie."""
    estimates, tops = findings[ESTIMATE], spread(0.0)
    for first in range(0, len(features), VECTOR_LENGTH):
        is_used = first_lanes(len(features) - first)
        tops = larger(tops, where(is_used, load(estimates, first), 0.0))
    lowest_tie, best = largest(tops) - node.tolerance / 4, 0
    for place in range(len(features)):
        priority = hashed(node.seed, PRIORITY, signed(features[place]))
        best = max(best, (priority << 31 | place) * (estimates[unsigned(place)] >= lowest_tie))
    return best & 0x7FFFFFFF
