"""The columns of a pandas frame. Imported only when X is one.

Columns are taken as pandas stores them, through two private names: the public ways build a
`Series` for each column, which costs more than all the rest of predicting one row.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from fasttree.data.cells import (
    FEW_ROWS,
    Cells,
    Coded,
    Source,
    TypedCells,
    numpy_cells,
    zone_name,
)

_MASKED_ARRAYS = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def open_frame(frame: pd.DataFrame) -> Source:
    matrix = None
    if frame._mgr.is_single_block and frame.size:
        first = frame._get_column_array(0)
        if isinstance(first, np.ndarray) and first.dtype in (np.float32, np.float64):
            matrix = frame.to_numpy()
    names = _as_list(frame.columns)
    return Source(frame.shape, names, lambda index: _cells(frame._get_column_array(index)), matrix)


def as_sparse_matrix(frame: pd.DataFrame) -> Any:
    """Return a SciPy matrix if all columns are sparse numbers about zero with no gap, else None."""
    for index in range(frame.shape[1]):
        array = frame._get_column_array(index)
        if not isinstance(array, pd.arrays.SparseArray) or array.sp_values.dtype.kind not in "biuf":
            return None
        if pd.isna(array.fill_value) or array.fill_value != 0 or np.isnan(array.sp_values).any():
            return None
    return frame.sparse.to_coo()


@cache
def _arrow_cells() -> Any:
    from fasttree.data.from_arrow import ArrowCells  # pandas can be installed without PyArrow

    return ArrowCells


def _cells(array: Any) -> Cells:
    if isinstance(array, np.ndarray):
        return numpy_cells(array)
    if isinstance(array, pd.Categorical):
        return CategoricalCells(array)
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _arrow_cells()(array.__arrow_array__())
    if isinstance(array, _MASKED_ARRAYS):
        return MaskedCells(array)
    if isinstance(array, pd.arrays.PeriodArray):
        array = array.to_timestamp()
    if isinstance(array, pd.arrays.DatetimeArray):
        return TypedCells(array.asi8.view(f"M8[{array.unit}]"), zone_name(array.tz))
    return numpy_cells(np.asarray(array))


def _arrow_behind(index: pd.Index) -> Any:
    """Return the Arrow array that holds an index, if one does: pandas is slow to unbox it."""
    if isinstance(index.dtype, pd.StringDtype) and index.dtype.storage == "pyarrow":
        return index.array.__arrow_array__()
    return None


def _as_list(index: pd.Index) -> list[Any]:
    arrow = _arrow_behind(index)
    return index.tolist() if arrow is None else arrow.to_pylist()


class CategoricalCells(Cells):
    def __init__(self, array: pd.Categorical) -> None:
        self.array, self.dtype = array, array.dtype
        self.kind = "ordered" if self.dtype.ordered else "category"

    def coded(self) -> Coded:
        codes, categories = self.array.codes, self.dtype.categories
        if len(codes) * 8 > max(FEW_ROWS, len(categories)):  # a label costs less in bulk
            return Coded(codes, _as_list(categories))
        arrow = _arrow_behind(categories)
        if arrow is None:
            return Coded(None, [None if code < 0 else categories[code] for code in codes.tolist()])
        return Coded(None, [None if code < 0 else arrow[code].as_py() for code in codes.tolist()])

    def declared_order(self) -> Sequence[Any]:
        return _as_list(self.dtype.categories)


class MaskedCells(Cells):
    def __init__(self, array: Any) -> None:
        self.array = array
        self.kind = "boolean" if array.dtype.kind == "b" else "number"

    def numbers(self) -> np.ndarray:
        if self.array.isna().any():
            return self.array.to_numpy(np.float64, na_value=np.nan)
        return TypedCells(self.array.to_numpy(self.array.dtype.numpy_dtype)).numbers()

    def coded(self) -> Coded:
        codes, distinct = self.array.factorize()
        return Coded(codes, distinct.tolist())
