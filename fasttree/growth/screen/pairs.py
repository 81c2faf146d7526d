"""Bounds for a node of few rows. Comparing each row with each needs no sorting and no branch."""

from typing import Any

import numpy as np

from fasttree._instructions import VECTOR_LENGTH
from fasttree._jit import helper
from fasttree._vectors import Vector, bits_of, larger, load, spread, where
from fasttree.data.entries import signed
from fasttree.growth.screen.bounds import if_allowed
from fasttree.growth.screen.groups import put_missing_first


@helper
def prepare_pairs(worker: Any, rows: np.ndarray) -> None:
    """Lay out the node's weights and amounts by place, once for all its groups."""
    screen, criterion = worker.scratch.screen, worker.criterion
    for index in range(criterion.n_channels()):
        for place in range(len(rows)):
            row = signed(rows[place])
            screen.weights[place] = criterion.weight_of(row)
            screen.amounts[index, place] = criterion.amount_in(row, criterion.channels[index])


@helper
def bound_by_pairs(worker: Any, n_rows: int) -> Vector:
    """Cut after each row of the block in turn, and add up the rows that are not above it."""
    screen, criterion, best = worker.scratch.screen, worker.criterion, spread(0.0)
    block, whole = screen.block, criterion.current.weight
    while True:
        checksum = spread(0.0)  # NaN in a lane that has a missing value
        for cut in range(n_rows):
            code, gain, weight = load(block, cut * VECTOR_LENGTH), spread(0.0), spread(0.0)
            for index in range(criterion.n_channels()):
                weight = left = spread(0.0)
                for place in range(n_rows):
                    is_left = load(block, place * VECTOR_LENGTH) <= code
                    weight = where(is_left, weight + screen.weights[place], weight)
                    left = where(is_left, left + screen.amounts[index, place], left)
                gain = gain + criterion.gain_bound(left, weight, criterion.means[index], whole)
            best, checksum = larger(best, if_allowed(worker, weight, gain)), checksum + code
        if not bits_of(checksum != checksum):
            return best * criterion.scale
        put_missing_first(block, n_rows)
