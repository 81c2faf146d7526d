"""The entry: one int64 that pairs a code with the row, or the bin of rows, that has it.

     63        32   31   30        0
    [    code    | bin? | row or bin ]

Sorting entries as plain integers sorts them by code.
"""

from typing import Any

import numpy as np

from fasttree._jit import inlined

CODE_SHIFT = 32
IS_BIN = 1 << 31
INDEX_MASK = IS_BIN - 1

# Kernels compute in int64, since mixing in a uint64 gives floats. An index is made unsigned last,
# which spares Numba's test for a negative one.
signed: Any = np.int64
unsigned: Any = np.uint64


@inlined
def make_entry(code: Any, index: Any) -> Any:
    return np.int64(code) << CODE_SHIFT | np.int64(index)


@inlined
def code_of(entry: Any) -> Any:
    return entry >> CODE_SHIFT


@inlined
def index_of(entry: Any) -> Any:
    return entry & INDEX_MASK


@inlined
def row_of(entry: Any) -> Any:
    """Like `index_of`, for an entry that is no bin. A CPU reads the low half at no cost."""
    return entry & (IS_BIN | INDEX_MASK)


@inlined
def midpoint(lower: Any, upper: Any) -> Any:
    """Return the threshold between two values: `lower <= threshold`, and below a higher `upper`."""
    middle = lower / 2 + upper / 2
    return middle if lower <= middle < upper else lower
