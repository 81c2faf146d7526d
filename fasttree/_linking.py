"""How kernels call helpers, so that many small functions cost no more than one large one.

Numba optimises and assembles a function again inside every caller above it, and passes a tuple of
arrays as a hundred separate words. With a builder a dozen calls deep, the first makes compiling
slow and the second makes tiny nodes slow. Two extensions remove both costs:

- A helper is only translated to LLVM IR. The kernel that uses it optimises the whole once.
- `by_reference` turns a named tuple into one pointer. Its fields read as before, and its methods
  and class constants are resolved at compile time from the tuple's class.

With the JIT off neither is involved.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import (
    cgutils,
    codegen,
    compiler,
    compiler_machinery,
    registry,
    typed_passes,
    untyped_passes,
)
from numba.core.typing import templates
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

Fields = TypeVar("Fields", bound=tuple)

_templates: dict[Callable, type] = {}


class _LinkOnlyLibrary(codegen.JITCodeLibrary):
    """A helper's IR as it is: neither optimised, linked to its callees, nor assembled."""

    def add_ir_module(self, module: ir.Module) -> None:
        """Forbid unrolling loops of unknown length. Most are short, and it doubles their code."""
        hint = module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        loop = ir.MDValue(module, [], str(len(module.metadata)))
        loop.operands = loop, hint
        for function in module.functions:
            for block in function.blocks:
                block.terminator.metadata["llvm.loop"] = loop
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def with_callees(self) -> list:
        return list(dict.fromkeys([self, *self._linking_libraries]))


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _InferTypes(typed_passes.NopythonTypeInference):
    """Numba's inference, less its ban on returning a view where references are not counted."""

    _name = "fasttree_infer_types"

    def run_pass(self, state: Any) -> bool:
        contexts = state.typingctx, state.targetctx
        inferred = typed_passes.type_inference_stage(*contexts, state.func_ir, state.args, None)
        state.typemap, state.return_type, state.calltypes, _ = inferred
        return True


class _HelperCompiler(compiler.CompilerBase):
    """Only the passes that plain loops need: no closures, array expressions or `with`."""

    def define_pipelines(self) -> list:
        passes = compiler_machinery.PassManager("nopython")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.ReconstructSSA,
            _InferTypes,
            typed_passes.PreLowerStripPhis,
            typed_passes.IRLegalization,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(step)
        passes.finalize()
        return [passes]


def make_callable(function: Callable, options: dict[str, Any]) -> None:
    """Let compiled code call `function`, by name or as a method of a reference."""

    @functools.cache
    def translate(argument_types: tuple) -> Any:
        target, flags = registry.cpu_target, compiler.Flags()
        target.options.parse_as_flags(flags, {"nopython": True, "forceinline": False, **options})
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _LinkOnlyLibrary(target.target_context.codegen(), function.__qualname__)
        contexts = target.typing_context, target.target_context
        return compiler.compile_extra(
            *contexts, function, argument_types, None, flags, {}, library, _HelperCompiler
        )

    class Call(templates.AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: tuple, keywords: dict) -> Any:
            receiver, given = getattr(self, "this", None), tuple(map(types.unliteral, arguments))
            translated = translate(given if receiver is None else (receiver, *given))
            return templates.signature(translated.signature.return_type, *given, recvr=receiver)

    @lower_builtin(function, types.VarArg(types.Any))
    def emit_call(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
        translated = translate(tuple(signature.args))
        context.add_linking_libs(translated.library.with_callees())
        return context.call_internal(builder, translated.fndesc, signature, arguments)

    _templates[function] = Call
    templates.infer_global(function, types.Function(Call))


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
            return types.BoundFunction(_templates[member], reference)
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
