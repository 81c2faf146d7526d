"""Machine instructions that Numba cannot be asked for in Python, each beside its plain meaning.

The Python body is the definition, and is what runs with the JIT off. The LLVM is portable.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable


def _instruction(result: Any, emit: Callable) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        def typer(first: Any, second: Any, third: Any) -> Any:
            return result

        type_callable(function)(lambda context: typer)
        lower_builtin(function, types.VarArg(types.Any))(emit)
        return function

    return register


def _emit_either(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    kinds = types.boolean, types.int64, types.int64
    casts = zip(arguments, signature.args, kinds, strict=True)
    choice = builder.select(*(context.cast(builder, *cast) for cast in casts))
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


@_instruction(types.int64, _emit_either)
def either(condition: Any, if_true: Any, if_false: Any) -> int:
    """Choose without a branch, which LLVM would otherwise put back in a loop."""
    return int(if_true if condition else if_false)


VECTOR_LENGTH = 8


def _emit_count_below(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    array, start, limit = arguments
    data = context.make_array(signature.args[0])(context, builder, array).data
    vector = ir.VectorType(limit.type, VECTOR_LENGTH)
    items = builder.load(builder.bitcast(builder.gep(data, [start]), vector.as_pointer()), align=8)
    first = builder.insert_element(vector(ir.Undefined), limit, ir.IntType(32)(0))
    limits = builder.shuffle_vector(
        first, first, ir.VectorType(ir.IntType(32), VECTOR_LENGTH)(None)
    )
    is_below = builder.fcmp_ordered if signature.args[2] == types.float64 else builder.icmp_signed
    mask = builder.bitcast(is_below("<", items, limits), ir.IntType(VECTOR_LENGTH))
    return builder.ctpop(builder.zext(mask, ir.IntType(64)))


@_instruction(types.int64, _emit_count_below)
def count_below(items: np.ndarray, start: int, limit: Any) -> int:
    """Count how many of the eight int64 or float64 from `items[start]` on are below `limit`."""
    return sum(int(items[start + lane] < limit) for lane in range(VECTOR_LENGTH))


def _emit_add_pair(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    array, start, pair = arguments
    data = context.make_array(signature.args[0])(context, builder, array).data
    vector = ir.VectorType(ir.DoubleType(), 2)
    addends = vector(ir.Undefined)
    for lane in range(2):
        addend = builder.extract_value(pair, lane)
        addends = builder.insert_element(addends, addend, ir.IntType(32)(lane))
    address = builder.bitcast(builder.gep(data, [start]), vector.as_pointer())
    builder.store(builder.fadd(builder.load(address, align=8), addends), address, align=8)
    return context.get_dummy_value()


@_instruction(types.none, _emit_add_pair)
def add_pair(sums: np.ndarray, start: int, pair: tuple[float, float]) -> None:
    """Add to two neighbouring float64 at once."""
    sums[start] += pair[0]
    sums[start + 1] += pair[1]
