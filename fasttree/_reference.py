"""Passing a named tuple to helpers as one pointer.

Numba passes a tuple of arrays as a hundred separate words, which makes tiny nodes slow. Through a
reference its fields read as before, and its methods and class constants are resolved at compile
time from the tuple's class. With the JIT off a reference is the tuple itself.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

from fasttree._pipeline import call_templates

Fields = TypeVar("Fields", bound=tuple)


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    @property
    def key(self) -> Any:
        return self.target


register_model(_Reference)(models.OpaqueModel)


def by_reference(fields: Fields) -> Fields:
    """Return a pointer to a named tuple, valid until the calling kernel returns."""
    return fields


@type_callable(by_reference)
def _type_reference(context: Any) -> Callable:
    return lambda fields: _Reference(fields)


@lower_builtin(by_reference, types.BaseNamedTuple)
def _emit_reference(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    pointer = builder.bitcast(cgutils.alloca_once_value(builder, *arguments), cgutils.voidptr_t)
    # Fields are read as invariant loads, which LLVM may move freely. An empty instruction that
    # seems to produce the pointer keeps them after the store above.
    barrier = ir.FunctionType(pointer.type, [pointer.type])
    return builder.asm(barrier, "", "=r,0,~{memory}", [pointer], side_effect=True)


@templates.infer_getattr
class _ReferenceAttributes(templates.AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        target = reference.target
        if name in target.fields:
            field = target[target.fields.index(name)]
            return _Reference(field) if isinstance(field, types.BaseNamedTuple) else field
        member = getattr(target.instance_class, name)
        if callable(member):
            return types.BoundFunction(call_templates[member], reference)
        return self.context.resolve_value_type(member)


@lower_getattr_generic(_Reference)
def _emit_attribute(context: Any, builder: Any, reference: Any, pointer: Any, name: str) -> Any:
    target = reference.target
    if name not in target.fields:
        constant = getattr(target.instance_class, name)
        return context.get_constant(context.typing_context.resolve_value_type(constant), constant)
    index = target.fields.index(name)
    fields = builder.bitcast(pointer, context.get_value_type(target).as_pointer())
    address = cgutils.gep_inbounds(builder, fields, 0, index)
    if isinstance(target[index], types.BaseNamedTuple):
        return builder.bitcast(address, cgutils.voidptr_t)
    value = builder.load(address)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value
