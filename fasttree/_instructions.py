"""Machine instructions that Numba cannot be asked for in Python, each beside its plain meaning.

The Python body is the definition, and is what runs with the JIT off. The LLVM is portable.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

VECTOR_LENGTH, FAN = 8, 16
CACHE_LINE = 64  # bytes


def instruction(result: Any, emit: Callable) -> Callable[[Any], Any]:
    """Compile calls to a function by `emit`. A `result` of None means its first argument's type."""

    def register(function: Any) -> Any:
        def typer(first: Any, second: Any = None, third: Any = None) -> Any:
            return first if result is None else result

        type_callable(function)(lambda context: typer)
        lower_builtin(function, types.VarArg(types.Any))(emit)
        return function

    return register


def address_of(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def broadcast(builder: Any, item: Any, length: int = VECTOR_LENGTH) -> Any:
    vector = ir.VectorType(item.type, length)
    first = builder.insert_element(vector(ir.Undefined), item, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), length)(None))


def _emit_either(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    kinds = types.boolean, types.int64, types.int64
    casts = zip(arguments, signature.args, kinds, strict=True)
    condition, if_true, if_false = (context.cast(builder, *cast) for cast in casts)
    chosen = builder.select(condition, if_true, if_false)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@instruction(types.int64, _emit_either)
def either(condition: Any, if_true: Any, if_false: Any) -> int:
    """Choose without a branch, which LLVM would otherwise put back in a loop."""
    return int(if_true if condition else if_false)


def _emit_is_rare(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    truth = ir.IntType(1)
    kind = ir.FunctionType(truth, [truth, truth])
    expect = cgutils.get_or_insert_function(builder.module, kind, "llvm.expect.i1")
    return builder.call(expect, [*arguments, truth(0)])


@instruction(types.boolean, _emit_is_rare)
def is_rare(condition: Any) -> bool:
    return bool(condition)


def _emit_below(length: int, context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    array, start, limit = arguments
    address = address_of(context, builder, signature.args[0], array, start)
    limits = broadcast(builder, limit, length)
    items = builder.load(builder.bitcast(address, limits.type.as_pointer()), align=4)
    is_float = isinstance(signature.args[2], types.Float)
    is_below = builder.fcmp_ordered if is_float else builder.icmp_signed
    mask = builder.bitcast(is_below("<", items, limits), ir.IntType(length))
    return builder.zext(mask, ir.IntType(64))


@instruction(types.int64, lambda *call: _emit_below(VECTOR_LENGTH, *call))
def mask_below(items: np.ndarray, start: int, limit: Any) -> int:
    """Return a bit for each of eight items from `start` on below a `limit` of their type."""
    return sum(int(items[start + lane] < limit) << lane for lane in range(VECTOR_LENGTH))


@instruction(types.int64, lambda *call: call[1].ctpop(_emit_below(FAN, *call)))
def count_fan(items: np.ndarray, start: int, limit: Any) -> int:
    """Count how many of the FAN items from `start` on are below `limit`."""
    return sum(int(items[start + lane] < limit) for lane in range(FAN))


@instruction(types.int64, lambda context, builder, signature, bits: builder.ctpop(*bits))
def count_bits(bits: int) -> int:
    return int(bits).bit_count()


def _emit_add_pair(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    array, start, pair = arguments
    address = address_of(context, builder, signature.args[0], array, start)
    vector = ir.VectorType(ir.DoubleType(), 2)
    addends = vector(ir.Undefined)
    for lane in range(2):
        addend = builder.extract_value(pair, lane)
        addends = builder.insert_element(addends, addend, ir.IntType(32)(lane))
    address = builder.bitcast(address, vector.as_pointer())
    builder.store(builder.fadd(builder.load(address, align=8), addends), address, align=8)
    return context.get_dummy_value()


@instruction(types.none, _emit_add_pair)
def add_pair(sums: np.ndarray, start: int, pair: tuple[float, float]) -> None:
    """Add to two neighbouring float64 at once."""
    sums[start] += pair[0]
    sums[start + 1] += pair[1]


def _emit_store_chosen(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    def address(kind: Any, place: Any) -> Any:
        first = address_of(context, builder, kind[0], *cgutils.unpack_tuple(builder, place))
        return builder.bitcast(first, vector.as_pointer())

    item = context.get_value_type(signature.args[0][0].dtype)
    vector, mask_type = (ir.VectorType(kind, VECTOR_LENGTH) for kind in (item, ir.IntType(1)))
    source, target = map(address, signature.args[:2], arguments[:2])
    bits = builder.trunc(arguments[2], ir.IntType(VECTOR_LENGTH))
    compress = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(vector, [vector, mask_type, vector]),
        f"llvm.experimental.vector.compress.v{VECTOR_LENGTH}{item}",
    )
    items, mask = builder.load(source, align=4), builder.bitcast(bits, mask_type)
    builder.store(builder.call(compress, [items, mask, vector(ir.Undefined)]), target, align=4)
    return builder.ctpop(builder.zext(bits, ir.IntType(64)))


@instruction(types.int64, _emit_store_chosen)
def store_chosen(source: tuple, target: tuple, bits: int) -> int:
    """Of eight integers at `(array, start)`, pack those whose bit is set; return how many.

    The rest of the eight places at `target` are spoilt.
    """
    (items, start), (out, at) = source, target
    chosen = [items[start + lane] for lane in range(VECTOR_LENGTH) if bits >> lane & 1]
    out[at : at + VECTOR_LENGTH] = chosen + [0] * (VECTOR_LENGTH - len(chosen))
    return len(chosen)


def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    address = address_of(context, builder, signature.args[0], *arguments)
    address, flag = builder.bitcast(address, cgutils.voidptr_t), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
    fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(fetch, [address, flag(0), flag(3), flag(1)])
    return context.get_dummy_value()


@instruction(types.none, _emit_prefetch)
def prefetch(items: np.ndarray, index: int) -> None:
    """Start loading `items[index]` into the cache."""


def _emit_touch(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    array, index = arguments
    view = context.make_array(signature.args[0])(context, builder, array)
    address = cgutils.get_item_pointer(context, builder, signature.args[0], view, [index])
    byte = builder.load(builder.bitcast(address, cgutils.voidptr_t))
    builder.asm(ir.FunctionType(ir.VoidType(), [byte.type]), "", "r", [byte], side_effect=True)
    return context.get_dummy_value()


@instruction(types.none, _emit_touch)
def touch(items: np.ndarray, index: int) -> None:
    """Load `items[index]` for nothing. Unlike a `prefetch`, a busy CPU cannot skip it."""


def _emit_span(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    array, start, stop = (
        context.cast(builder, argument, kind, kind if place == 0 else types.int64)
        for place, (argument, kind) in enumerate(zip(arguments, signature.args, strict=True))
    )
    view = context.make_array(signature.args[0])(context, builder, array)
    view.data, view.nitems = builder.gep(view.data, [start]), builder.sub(stop, start)
    view.shape = cgutils.pack_array(builder, [view.nitems])
    return view._getvalue()


@instruction(None, _emit_span)
def span(items: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Slice a contiguous vector within its bounds, which spares Numba's clipping to them."""
    assert 0 <= start <= stop <= len(items)
    return items[start:stop]
