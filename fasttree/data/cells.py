"""One column of X, whichever library holds it, read as numbers or as labels."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cache
from itertools import compress
from numbers import Real
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from fasttree.tree.schema import Label

FEW_ROWS = 32  # up to here, looking up every cell costs less than finding the distinct ones

NUMERIC = frozenset({"number", "boolean"})
INSTANTS = frozenset({"date", "timestamp"})
TEMPORAL = INSTANTS | {"duration"}
DECLARED = frozenset({"category", "ordered"})
TEXTUAL = frozenset({"text", "mixed"})
READABLE = NUMERIC | TEMPORAL | DECLARED | TEXTUAL | {"missing"}

_EPOCH = dt.datetime(1970, 1, 1)
_KIND_OF_DTYPE = dict.fromkeys("iuf", "number") | {
    "b": "boolean",
    "M": "timestamp",
    "m": "duration",
}
_KIND_OF_CLASS: dict[Any, str] = {  # a subclass comes before its base
    (str, bytes, UUID): "text",
    (bool, np.bool_): "boolean",
    (dt.timedelta, np.timedelta64): "duration",
    (Real, Decimal): "number",
    (dt.datetime, np.datetime64): "timestamp",
    dt.date: "date",
}


class Coded(NamedTuple):
    """Row `i` holds `values[codes[i]]`, or is missing where the code is -1.

    Without codes, it holds `values[i]`. Values may repeat, be missing, or be held by no row.
    """

    codes: np.ndarray | None
    values: Sequence[Any]

    def spread(self, results: np.ndarray) -> np.ndarray:
        """Give each row its value's result. A last, extra result is that of the code -1."""
        return results[:-1] if self.codes is None else results.take(self.codes)

    def counts(self) -> np.ndarray:
        """Count the rows that hold each value and, last, those of the code -1."""
        if self.codes is None:
            return np.append(np.ones(len(self.values), np.intp), 0)
        shifted = np.add(self.codes, 1, dtype=np.intp)
        return np.roll(np.bincount(shifted, minlength=len(self.values) + 1), -1)


class Source(NamedTuple):
    """X as columns. `matrix` is all of them as a 2-D float array, where that takes no copy."""

    shape: tuple[int, int]
    names: list[Any] | None
    cells: Callable[[int], "Cells"]
    matrix: np.ndarray | None = None


class Cells(ABC):
    """A column that has not been converted yet: making one costs little more than its dtype.

    `kind` is a `Column`'s kind, "text", "mixed" (text beside numbers) or "missing" (no values and
    no type). Any other string describes cells that cannot be read.
    """

    kind: str
    time_zone: str | None = None

    @abstractmethod
    def coded(self) -> Coded:
        """Return the cells as Python values, with each distinct one made once if rows are many."""

    def numbers(self) -> np.ndarray:
        """Return the numbers that a `Column` of this kind compares, with NaN for missing."""
        coded = self.coded()
        return coded.spread(np.array([*map(_as_number, coded.values), np.nan]))

    def declared_order(self) -> Sequence[Any]:
        """Return all levels of an "ordered" column, lowest first."""
        return self.coded().values

    def labels(self) -> list[Label]:
        """Return the labels that some row holds, each once."""
        coded = self.coded()
        held = map(as_label, compress(coded.values, coded.counts().tolist()))
        return [label for label in dict.fromkeys(held) if label is not None]


def numpy_cells(array: np.ndarray) -> Cells:
    """Wrap a 1-D array of any dtype."""
    if array.dtype.kind in "OSUT":
        return ObjectCells(array.astype(object, copy=False))
    return TypedCells(array)


class TypedCells(Cells):
    """A NumPy array of numbers, booleans, instants (in UTC, if there is a zone) or durations."""

    def __init__(self, array: np.ndarray, time_zone: str | None = None) -> None:
        self.array, self.time_zone = array, time_zone
        self.kind = _KIND_OF_DTYPE.get(array.dtype.kind) or str(array.dtype)

    def numbers(self) -> np.ndarray:
        return native_numbers(self.array)

    def coded(self) -> Coded:
        array = self.array
        if self.kind in TEMPORAL:
            distinct, codes = np.unique(array, return_inverse=True)
            return Coded(codes, [_in_zone(_as_python(value), self.time_zone) for value in distinct])
        if len(array) <= FEW_ROWS:
            return Coded(None, array.tolist())
        if array.dtype.kind in "iu" and array.min() >= 0 and array.max() < len(array) // 16:
            return Coded(array.astype(np.intp, copy=False), range(int(array.max()) + 1))
        distinct = np.unique(array)
        return Coded(np.searchsorted(distinct, array), distinct.tolist())


class ObjectCells(Cells):
    """A NumPy array of Python objects, whose kind is that of the cells that are not missing."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self._coded: Coded | None = None
        kinds = set(map(_kind_of_class, set(map(type, array)))) - {"missing"}
        if not kinds <= READABLE:
            self.kind = min(kinds - READABLE)
            return
        if len(kinds) > 1:  # NaN is a float, and stands for a gap among cells of any kind
            values = self.coded().values
            kinds = {_kind_of_class(type(value)) for value in values if not is_missing(value)}
        self.kind = _common_kind(kinds)
        if self.kind == "timestamp":
            values = self.coded().values
            zones = {getattr(value, "tzinfo", None) for value in values if not is_missing(value)}
            if None not in zones and zones:
                self.time_zone = zone_name(zones.pop()) if len(zones) == 1 else "UTC"
            elif len(zones) > 1:
                self.kind = "timestamps both with and without a time zone"

    def numbers(self) -> np.ndarray:
        if holds_only_numbers(self.array):
            return self.array.astype(np.float64)
        return super().numbers()

    def coded(self) -> Coded:
        if self._coded is None:
            self._coded = _factorize(self.array.tolist())
        return self._coded


def _factorize(values: list[Any]) -> Coded:
    if len(values) <= FEW_ROWS:
        return Coded(None, values)
    distinct = list(dict.fromkeys(values))
    code_of = dict(zip(distinct, range(len(distinct)), strict=True))
    return Coded(np.fromiter(map(code_of.__getitem__, values), np.intp, len(values)), distinct)


def _classify(cls: type) -> str:
    if cls.__name__ in ("NoneType", "NAType", "NaTType"):  # by name, as pandas is optional
        return "missing"
    kinds = (kind for bases, kind in _KIND_OF_CLASS.items() if issubclass(cls, bases))
    return next(kinds, f"{cls.__name__} objects")


_kind_of_class: Callable[[type], str] = cache(_classify)


def _common_kind(kinds: set[str]) -> str:
    if len(kinds) <= 1:
        return next(iter(kinds), "missing")
    if kinds == NUMERIC:
        return "number"
    if kinds == INSTANTS:
        return "timestamp"
    return "mixed" if kinds <= NUMERIC | {"text"} else f"a mix of {' and '.join(sorted(kinds))}"


def holds_only_numbers(array: np.ndarray) -> bool:
    """Tell whether NumPy can cast an object array to floats without parsing or choking."""
    classes = set(map(type, array.flat)) - {type(None)}
    return all(_kind_of_class(cls) in NUMERIC for cls in classes)


def native_numbers(array: np.ndarray) -> np.ndarray:
    """Return a typed array as native integers, float32 or float64; times become microseconds."""
    dtype = array.dtype
    if dtype.kind in "mM":
        return _microseconds(array)
    if dtype.kind == "b":
        return array.view(np.uint8)
    if dtype.char in "eg":
        return array.astype(np.float32 if dtype.char == "e" else np.float64)
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def _microseconds(array: np.ndarray) -> np.ndarray:
    """Convert whole microseconds apart from the rest: an instant is one float in every unit."""
    whole = array.astype(f"{array.dtype.kind}8[us]", copy=False)
    numbers = whole.view(np.int64).astype(np.float64)
    numbers[np.isnat(whole)] = np.nan
    if np.datetime_data(array.dtype)[0] == "ns":
        numbers += (array - whole) / np.timedelta64(1, "us")
    return numbers


def zone_name(zone: dt.tzinfo | None) -> str | None:
    """Return a zone's IANA name. One that has none, such as a fixed offset, counts as UTC."""
    if zone is None:
        return None
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"


def is_missing(value: Any) -> bool:
    kind = _kind_of_class(type(value))
    return kind == "missing" or (kind in READABLE and bool(value != value))


def as_label(value: Any) -> Label | None:
    """Return the plain scalar that names a value's level, or None if the value is missing."""
    if type(value) is str:
        return value
    if is_missing(value):
        return None
    kind = _kind_of_class(type(value))
    if kind == "boolean":
        return bool(value)
    if kind == "number":
        return int(value) if abs(value) != np.inf and value == int(value) else float(value)
    if isinstance(value, str):
        return str.__str__(value)  # the text itself, even of an enum's member
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if kind == "duration":
        return f"PT{as_label(_as_number(value) / 1e6)}S"
    if kind in INSTANTS:
        text = str(np.datetime64(int(_as_number(value)), "us")).removesuffix(".000000")
        return f"{text}Z" if getattr(value, "tzinfo", None) else text.removesuffix("T00:00:00")
    return str(value)


def _as_number(value: Any) -> float:
    if is_missing(value):
        return np.nan
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(_microseconds(np.array([value]))[0])
    if isinstance(value, dt.datetime):
        value -= _EPOCH.replace(tzinfo=dt.UTC) if value.tzinfo else _EPOCH
    elif isinstance(value, dt.date):
        value -= _EPOCH.date()
    if isinstance(value, dt.timedelta):
        seconds = value.days * 86_400 + value.seconds
        return seconds * 10**6 + value.microseconds + getattr(value, "nanoseconds", 0) / 1000
    return float(value)


def _as_python(value: np.generic) -> Any:
    return value.astype(f"{value.dtype.kind}8[us]").item()


def _in_zone(value: Any, time_zone: str | None) -> Any:
    return value.replace(tzinfo=dt.UTC) if time_zone and value is not None else value
