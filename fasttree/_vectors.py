"""Vectors of eight float64, which a kernel keeps in registers.

With the JIT off a vector is a NumPy array, and that is its definition: arithmetic and comparisons
act lane by lane, and a number stands for eight of itself. Never update one in place with `+=`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from fasttree._instructions import CACHE_LINE, VECTOR_LENGTH, address_of, broadcast, instruction
from fasttree._jit import inlined

Vector = Any
_LANE_NUMBERS = np.arange(float(VECTOR_LENGTH))


class _Lanes(types.Type):
    def __init__(self, item: ir.Type) -> None:
        self.machine_type = ir.VectorType(item, VECTOR_LENGTH)
        super().__init__(str(self.machine_type))


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.machine_type)


_NUMBERS, _MASK = _Lanes(ir.DoubleType()), _Lanes(ir.IntType(1))


def _operands(context: Any, builder: Any, signature: Any, arguments: list) -> list:
    return [
        value
        if isinstance(kind, _Lanes)
        else broadcast(builder, context.cast(builder, value, kind, types.float64))
        for value, kind in zip(arguments, signature.args, strict=True)
    ]


def _define(operation: Callable, result: _Lanes, emit: Callable) -> None:
    def typer(left: Any, right: Any) -> Any:
        return result if isinstance(left, _Lanes) or isinstance(right, _Lanes) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
        return emit(builder, *_operands(context, builder, signature, arguments))

    type_callable(operation)(lambda context: typer)
    for kinds in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(operation, *kinds)(lower)


def _comparing(symbol: str) -> Callable:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


_define(operator.add, _NUMBERS, ir.IRBuilder.fadd)
_define(operator.sub, _NUMBERS, ir.IRBuilder.fsub)
_define(operator.mul, _NUMBERS, ir.IRBuilder.fmul)
_define(operator.truediv, _NUMBERS, ir.IRBuilder.fdiv)
_define(operator.le, _MASK, _comparing("<="))
_define(operator.eq, _MASK, _comparing("=="))
_define(operator.ne, _MASK, lambda builder, *pair: builder.fcmp_unordered("!=", *pair))
_define(operator.gt, _MASK, _comparing(">"))


def _emit_spread(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    return _operands(context, builder, signature, arguments)[0]


@instruction(_NUMBERS, _emit_spread)
def spread(number: float) -> Vector:
    return np.full(VECTOR_LENGTH, float(number))


def _as_numbers(builder: Any, vector: Any) -> Any:
    convert = builder.uitofp if isinstance(vector.type.element, ir.IntType) else builder.fpext
    return convert(vector, _NUMBERS.machine_type)


def _emit_load(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    address = address_of(context, builder, signature.args[0], *arguments)
    vector = ir.VectorType(address.type.pointee, VECTOR_LENGTH)
    return _as_numbers(
        builder, builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
    )


@instruction(_NUMBERS, _emit_load)
def load(items: np.ndarray, start: int) -> Vector:
    """Read eight floats, or unsigned integers."""
    return items[start : start + VECTOR_LENGTH].astype(np.float64).reshape(VECTOR_LENGTH)


def _emit_pick(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    kind, (array, row, columns) = signature.args[0], arguments
    matrix = context.make_array(kind)(context, builder, array)
    row = context.cast(builder, row, signature.args[1], types.int64)
    columns = builder.fptosi(columns, ir.VectorType(ir.IntType(64), VECTOR_LENGTH))
    items = ir.VectorType(matrix.data.type.pointee, VECTOR_LENGTH)(ir.Undefined)
    for lane in map(ir.IntType(32), range(VECTOR_LENGTH)):
        cell = [row, builder.extract_element(columns, lane)]
        item = builder.load(cgutils.get_item_pointer(context, builder, kind, matrix, cell))
        items = builder.insert_element(items, item, lane)
    return _as_numbers(builder, items)


@instruction(_NUMBERS, _emit_pick)
def pick(matrix: np.ndarray, row: int, columns: Vector) -> Vector:
    """Like `load`, from eight columns of a matrix."""
    return matrix[row, columns.astype(np.intp)].astype(np.float64)


def _emit_unzip(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    first, second = arguments
    kind = ir.VectorType(ir.IntType(32), VECTOR_LENGTH)
    lanes = [kind(list(range(start, 2 * VECTOR_LENGTH, 2))) for start in range(2)]
    halves = [builder.shuffle_vector(first, second, chosen) for chosen in lanes]
    return context.make_tuple(builder, signature.return_type, halves)


@instruction(types.UniTuple(_NUMBERS, 2), _emit_unzip)
def unzip(first: Vector, second: Vector) -> tuple[Vector, Vector]:
    """Return the even lanes of both, and the odd ones."""
    both = np.concatenate([first, second])
    return both[::2], both[1::2]


def _emit_store(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    array, start, vector = arguments
    address = address_of(context, builder, signature.args[0], array, start)
    if isinstance(signature.args[0].dtype, types.Integer):
        vector = builder.fptosi(vector, ir.VectorType(address.type.pointee, VECTOR_LENGTH))
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)
    return context.get_dummy_value()


@instruction(types.none, _emit_store)
def store(items: np.ndarray, start: int, vector: Vector) -> None:
    """Integer `items` take the whole part."""
    items[start : start + VECTOR_LENGTH] = vector


def _emit_where(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    return builder.select(*_operands(context, builder, signature, arguments))


@instruction(_NUMBERS, _emit_where)
def where(mask: Vector, if_true: Vector, if_false: Vector) -> Vector:
    return np.where(mask, if_true, if_false)


def _emit_bits_of(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    return builder.zext(builder.bitcast(*arguments, ir.IntType(VECTOR_LENGTH)), ir.IntType(64))


@instruction(types.int64, _emit_bits_of)
def bits_of(mask: Vector) -> int:
    """Return a bit for each lane in which a comparison held."""
    return int(np.packbits(mask, bitorder="little")[0])


@instruction(
    types.float64, lambda context, builder, signature, pair: builder.extract_element(*pair)
)
def lane_of(vector: Vector, lane: int) -> float:
    return float(vector[lane])


def _choosing(symbol: str) -> Callable:
    def emit(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
        first, second = _operands(context, builder, signature, arguments)
        return builder.select(builder.fcmp_ordered(symbol, first, second), first, second)

    return emit


@instruction(_NUMBERS, _choosing(">"))
def larger(first: Vector, second: Vector) -> Vector:
    """Where either is NaN, this and `smaller` take `second`."""
    return np.where(first > second, first, second)


@instruction(_NUMBERS, _choosing("<"))
def smaller(first: Vector, second: Vector) -> Vector:
    return np.where(first < second, first, second)


def _emit_largest(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    kind = ir.FunctionType(ir.DoubleType(), [_NUMBERS.machine_type])
    name = f"llvm.vector.reduce.fmax.v{VECTOR_LENGTH}f64"
    reduce = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(reduce, arguments, fastmath=("nnan",))


@instruction(types.float64, _emit_largest)
def largest(vector: Vector) -> float:
    """Return the greatest lane. None may be NaN."""
    return float(vector.max())


def aligned_zeros(size: int, dtype: type = np.float64) -> np.ndarray:
    """Return an array that begins at a cache line, so that its vectors and rows straddle few."""
    memory: np.ndarray = np.zeros(size + CACHE_LINE, dtype)
    return memory[-memory.ctypes.data % CACHE_LINE // memory.itemsize :][:size]


@inlined
def lane_numbers() -> Vector:
    return load(_LANE_NUMBERS, 0)


@inlined
def first_lanes(count: int) -> Vector:
    """Return the mask of the first `count` lanes."""
    return lane_numbers() <= count - 1
