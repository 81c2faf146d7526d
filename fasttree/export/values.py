"""Python values as JSON beside raw arrays, and back, from a closed list of types.

What JSON lacks is an object with one key, the type's tag. Reading imports and calls nothing that
the file names. The `json` module does the nesting, so each function here handles one level.
"""

import datetime
import inspect
import json
import math
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection

from fasttree.export.soundness import is_count, require
from fasttree.export.storage import ALIGNMENT
from fasttree.tree.schema import Column, Schema
from fasttree.tree.tree import ARRAY_DTYPES, Tree

RAW_DTYPE = re.compile(r"[<|][biufSUMm][1-9]\d{0,8}(\[([1-9]\d{0,8})?[A-Za-z]+\])?")
MT19937_WORDS = 624
SPLITTERS = {
    name: getattr(model_selection, name)
    for name in model_selection.__all__
    if name.endswith(("Fold", "Split", "Out"))
}


@dataclass(frozen=True, repr=False)
class NotSaved:
    """Stands for a parameter that was code. A refit stops at it, rather than run differently."""

    description: str

    def __repr__(self) -> str:
        return f"<not saved: {self.description}>"


class UnsavableError(TypeError):
    """A value is of no type that a model file can hold."""


def encode(value: Any) -> tuple[bytes, list[np.ndarray]]:
    """Return `value` as a JSON header and the blocks of bytes that it points into."""
    writer = _Writer()
    header = json.dumps(_Pending(value), default=writer.write, separators=(",", ":"))
    return header.encode(), writer.blocks


def decode(header: bytes, data: np.ndarray) -> Any:
    """Invert `encode`. Arrays are views of `data`."""
    return json.loads(header.decode(), object_hook=_Reader(data).read)


@dataclass(slots=True)
class _Pending:
    """Hides a value from `json`, which would write a tuple as a list and a key as a string."""

    value: Any


def _pending(items: Any) -> list[_Pending]:
    return [_Pending(item) for item in items]


def _fields_of(record: Any) -> _Pending:
    return _Pending({member.name: getattr(record, member.name) for member in fields(record)})


def _splitter_arguments(splitter: Any) -> list[Any]:
    settings = vars(splitter) | getattr(splitter, "cvargs", {})
    names = inspect.signature(type(splitter)).parameters
    return [type(splitter).__name__, _Pending({name: settings[name] for name in names})]


def _build_tree(members: dict[str, Any]) -> Tree:
    for name, dtype in ARRAY_DTYPES.items():
        require(members[name].dtype == dtype, f"a tree's {name} has the wrong dtype")
    return Tree(**members)


def _random_state_words(generator: np.random.RandomState) -> list[_Pending]:
    state = generator.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        raise UnsavableError(f"a {generator} cannot be saved")
    return _pending(generator.get_state()[1:])  # type: ignore[index]


def _build_random_state(state: list[Any]) -> np.random.RandomState:
    words, position, has_gauss, gaussian = state
    require(is_count(position, 0, MT19937_WORDS), "a RandomState's position is out of range")
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", words, position, has_gauss, gaussian))
    return generator


def _build_objects(content: list[Any]) -> np.ndarray:
    shape, items = content
    return np.fromiter(items, object).reshape(_checked_shape(shape, len(items)))


def _checked_shape(shape: list[int], limit: int) -> list[int]:
    """An empty array can claim any length on another axis, so each axis is bounded too."""
    is_sound = len(shape) <= 3 and all(is_count(length, 0, limit) for length in shape)
    require(is_sound, "an array's shape is out of range")
    return shape


class _Form(NamedTuple):
    kind: Any
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


# By tag. The first form that fits a value writes it.
_FORMS = {
    "scalar": _Form(np.generic, lambda x: _Pending(np.array(x)), lambda x: x.reshape(())[()]),
    "float": _Form(float, repr, float),
    "tuple": _Form(tuple, _pending, tuple),
    "set": _Form(set | frozenset, _pending, set),
    "dict": _Form(Mapping, lambda x: [_pending(pair) for pair in x.items()], dict),
    "bytes": _Form(bytes, bytes.hex, bytes.fromhex),
    "decimal": _Form(Decimal, str, Decimal),
    "datetime": _Form(datetime.datetime, lambda x: x.isoformat(), datetime.datetime.fromisoformat),
    "date": _Form(datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "objects": _Form(np.ndarray, lambda x: [x.shape, _pending(x.flat)], _build_objects),
    "tree": _Form(Tree, _fields_of, _build_tree),
    "schema": _Form(Schema, _fields_of, lambda x: Schema(**x)),
    "column": _Form(Column, _fields_of, lambda x: Column(**x)),
    "random_state": _Form(np.random.RandomState, _random_state_words, _build_random_state),
    "not_saved": _Form(NotSaved, lambda x: x.description, lambda x: NotSaved(str(x))),
}


class _Writer:
    def __init__(self) -> None:
        self.blocks: list[np.ndarray] = []
        self.size = 0

    def write(self, pending: _Pending) -> Any:
        value = pending.value
        if not isinstance(value, np.generic):
            if isinstance(value, str | int | None):
                return value
            if isinstance(value, float) and math.isfinite(value):
                return value
            if isinstance(value, list | range):
                return _pending(value)
            if hasattr(value, "__array__"):
                value = np.asarray(value)
                if RAW_DTYPE.fullmatch(value.dtype.str.replace(">", "<")):
                    return {"array": self._write_array(value)}
        for tag, form in _FORMS.items():
            if isinstance(value, form.kind):
                return {tag: form.write(value)}
        if type(value) in SPLITTERS.values():
            return {"splitter": _splitter_arguments(value)}
        raise UnsavableError(f"a value of type {type(value).__name__} cannot be saved")

    def _write_array(self, array: np.ndarray) -> list[Any]:
        array = array.astype(array.dtype.newbyteorder("<"), copy=False)
        padding = np.zeros(-array.nbytes % ALIGNMENT, np.uint8)
        self.blocks += [array.ravel().view(np.uint8), padding]
        offset, self.size = self.size, self.size + array.nbytes + len(padding)
        return [array.dtype.str, array.shape, offset]


class _Reader:
    def __init__(self, data: np.ndarray) -> None:
        self.data = data
        self.used = 0

    def read(self, tagged: dict[str, Any]) -> Any:
        ((tag, content),) = tagged.items()
        if tag == "array":
            return self._read_array(*content)
        if tag == "splitter":
            name, arguments = content
            return SPLITTERS[name](**arguments)
        return _FORMS[tag].read(content)

    def _read_array(self, code: str, shape: list[int], offset: int) -> np.ndarray:
        require(RAW_DTYPE.fullmatch(code), "an array's dtype is not allowed")
        dtype = np.dtype(code)
        stop = self.used + dtype.itemsize * math.prod(_checked_shape(shape, len(self.data)))
        require(offset == self.used and stop <= len(self.data), "an array is out of place")
        block, self.used = self.data[self.used : stop], stop + -stop % ALIGNMENT
        if dtype.kind == "U":
            require(np.all(block.view("<u4") <= sys.maxunicode), "a string is not Unicode")
        return block.view(dtype).reshape(shape)
