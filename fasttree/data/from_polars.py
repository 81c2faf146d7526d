"""The columns of a Polars frame. Imported only when X is one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fasttree.data.cells import FEW_ROWS, Cells, Coded, Source, native_numbers, numpy_cells

_KIND_OF_DTYPE: dict[type, str] = {
    pl.Boolean: "boolean",
    pl.String: "text",
    pl.Binary: "text",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.Duration: "duration",
    pl.Categorical: "category",
    pl.Enum: "ordered",
    pl.Null: "missing",
}


def open_frame(frame: pl.DataFrame) -> Source:
    def cells(index: int) -> Cells:
        series = frame.to_series(index)
        dtype = series.dtype
        return numpy_cells(series.to_numpy()) if dtype.is_object() else PolarsCells(series, dtype)

    return Source(frame.shape, frame.columns, cells)


class PolarsCells(Cells):
    def __init__(self, series: pl.Series, dtype: Any) -> None:
        self.series, self.dtype = series, dtype
        self.kind = _KIND_OF_DTYPE.get(type(dtype)) or (
            "number" if dtype.is_numeric() else str(dtype)
        )
        if self.kind == "timestamp":
            self.time_zone = dtype.time_zone

    def numbers(self) -> np.ndarray:
        series = self.series
        if self.kind in ("category", "ordered", "missing"):
            return super().numbers()
        if self.kind == "boolean" and series.has_nulls():
            series = series.cast(pl.Float32)
        elif type(self.dtype).__name__ in ("Decimal", "Int128", "UInt128"):  # NumPy has none
            series = series.cast(pl.String).cast(pl.Float64)  # by way of text, the nearest float
        return native_numbers(series.to_numpy())

    def coded(self) -> Coded:
        series = self.series
        if len(series) <= FEW_ROWS or self.kind == "missing":
            return Coded(None, series.to_list())
        if self.kind == "ordered":
            return Coded(_as_codes(series.to_physical()), self.declared_order())
        distinct = series.unique().drop_nulls()
        if self.kind == "category":  # its ids index a dictionary that other columns share
            ids = _as_codes(distinct.to_physical())
            code_of = np.full(ids.max(initial=0) + 2, -1)
            code_of[ids] = np.arange(len(ids))
            return Coded(code_of.take(_as_codes(series.to_physical())), distinct.to_list())
        if self.dtype == pl.String:
            codes = series.cast(pl.Enum(distinct)).to_physical()
        else:
            positions = pl.Series(np.arange(len(distinct)))
            codes = series.replace_strict(distinct, positions, default=None)
        return Coded(_as_codes(codes), distinct.to_list())

    def declared_order(self) -> Sequence[Any]:
        return self.dtype.categories.to_list()


def _as_codes(integers: pl.Series) -> np.ndarray:
    integers = integers.cast(pl.Int64)
    return (integers.fill_null(-1) if integers.has_nulls() else integers).to_numpy()
