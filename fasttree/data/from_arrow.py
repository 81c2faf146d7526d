"""Arrow's columns, in a PyArrow table or inside pandas. Imported only when X has one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fasttree.data.cells import FEW_ROWS, Cells, Coded, Source, native_numbers

_KIND_TESTS = {
    "number": (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal),
    "boolean": (pa.types.is_boolean,),
    "text": (
        pa.types.is_string,
        pa.types.is_large_string,
        pa.types.is_string_view,
        pa.types.is_binary,
        pa.types.is_large_binary,
        pa.types.is_binary_view,
    ),
    "date": (pa.types.is_date,),
    "timestamp": (pa.types.is_timestamp,),
    "duration": (pa.types.is_duration,),
    "category": (pa.types.is_dictionary,),
    "missing": (pa.types.is_null,),
}
_kind_of_id: dict[int, str] = {}


def open_frame(table: pa.Table) -> Source:
    return Source(table.shape, table.schema.names, lambda index: ArrowCells(table.column(index)))


def _kind_of(dtype: pa.DataType) -> str:
    if dtype.id not in _kind_of_id:
        for kind, tests in _KIND_TESTS.items():
            if any(test(dtype) for test in tests):
                _kind_of_id[dtype.id] = kind
    return _kind_of_id.get(dtype.id) or str(dtype)


class ArrowCells(Cells):
    def __init__(self, column: pa.ChunkedArray) -> None:
        self.column, dtype = column, column.type
        self.kind = _kind_of(dtype)
        if self.kind == "category" and dtype.ordered:
            self.kind = "ordered"
        elif self.kind == "timestamp" and dtype.tz:
            self.time_zone = "UTC" if dtype.tz[0] in "+-" else dtype.tz

    def numbers(self) -> np.ndarray:
        column = self.column
        if self.kind in ("category", "ordered", "missing"):
            return super().numbers()
        if self.kind == "boolean" and column.null_count:
            column = column.cast(pa.float32())
        elif pa.types.is_decimal(column.type):  # only by way of text is it the nearest float
            column = column.cast(pa.string()).cast(pa.float64())
        return native_numbers(column.to_numpy())

    def coded(self) -> Coded:
        if len(self.column) <= FEW_ROWS:
            return Coded(None, self.column.to_pylist())
        codes = []
        values: list[Any] = []
        dictionary, offset = None, 0
        for chunk in self.column.dictionary_encode().chunks:
            if dictionary is None or not chunk.dictionary.equals(dictionary):
                dictionary, offset = chunk.dictionary, len(values)
                values += dictionary.to_pylist()
            indices = chunk.indices.cast(pa.int64())
            if indices.null_count:
                indices = indices.fill_null(-1 - offset)
            codes.append(indices.to_numpy() + offset if offset else indices.to_numpy())
        return Coded(codes[0] if len(codes) == 1 else np.concatenate(codes), values)

    def declared_order(self) -> Sequence[Any]:
        dictionaries = [chunk.dictionary for chunk in self.column.chunks]
        longest = max(dictionaries, key=len)
        if not all(longest[: len(other)].equals(other) for other in dictionaries):
            raise ValueError("its chunks declare different orders. Give them one dictionary.")
        return longest.to_pylist()
