"""A shorter road through Numba's compiler, on which many small functions cost no more than one.

Numba optimises and assembles a function again inside every caller above it, and the builder is a
dozen calls deep. Here a helper is only translated to LLVM IR, and the kernel that uses it optimises
the whole once. Both skip what code that counts no references has no use for.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import (
    cgutils,
    codegen,
    compiler,
    compiler_machinery,
    lowering,
    registry,
    typed_passes,
    untyped_passes,
)
from numba.core.typing import templates
from numba.extending import lower_builtin
from numba.np import arrayobj

call_templates: dict[Callable, type] = {}
with_long_loops: set[Callable] = set()


class _Library(codegen.JITCodeLibrary):
    """A function's IR as text, and that of all the helpers below it."""

    def __init__(self, context: Any, attribute: str | None = None) -> None:
        super().__init__(context.codegen(), "fasttree")
        self.texts: dict[str, None] = {}  # an ordered set
        self.attribute = attribute  # LLVM's, for a helper
        self.unrolls = False

    def add_ir_module(self, module: ir.Module) -> None:
        # LLVM reads a loop's hints from its closing branch, in a node that names itself first.
        loop = ir.MDValue(module, [], str(len(module.metadata)))
        loop.operands = loop, module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        for function in module.functions:
            for block in () if self.unrolls else function.blocks:
                block.terminator.metadata["llvm.loop"] = loop
            if function.blocks and self.attribute:
                function.linkage = "weak_odr"  # kept while linking, before any caller is there
                function.attributes.add(self.attribute)
        self.texts[str(module)] = None

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, _Library):
            self.texts |= library.texts
            self._linking_libraries += library._linking_libraries
        else:
            super().add_linking_library(library)

    def finalize(self) -> None:
        """Only a kernel's library comes to this."""
        for text in self.texts:
            self._final_module.link_in(binding.parse_assembly(text))
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.weak_odr:
                function.linkage = "linkonce_odr"  # "internal" would inline all into one, slowly
        super().finalize()

    def _optimize_final_module(self) -> None:
        passes, options = self._codegen._module_pass_manager()
        passes.run(self._final_module, options)


class _Remembering:
    """A typing context that works out each call once. Numba would try every overload each time."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: tuple, keywords: dict) -> Any:
        assert not keywords, "arguments in kernels are positional"
        return _resolve(self._context, function, tuple(arguments))


@functools.cache
def _resolve(context: Any, function: Any, arguments: tuple) -> Any:
    return context.resolve_function_type(function, arguments, {})


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _InferTypes(typed_passes.NopythonTypeInference):
    """Numba's inference, less its ban on returning a view where references are not counted."""

    _name = "fasttree_infer_types"

    def run_pass(self, state: Any) -> bool:
        contexts = _Remembering(state.typingctx), state.targetctx
        inferred = typed_passes.type_inference_stage(*contexts, state.func_ir, state.args, None)
        state.typemap, state.return_type, state.calltypes, _ = inferred
        return True


class _Lower(lowering.Lower):
    """Reaches an array's item in a few instructions, where Numba emits forty to discard."""

    def _address(self, array: Any, index: Any) -> Any:
        """Return the item's address, or None unless there is an integer for each axis."""
        kind, index_kind, builder = self.typeof(array.name), self.typeof(index.name), self.builder
        is_tuple = isinstance(index_kind, types.BaseTuple)
        kinds = list(index_kind) if is_tuple else [index_kind]
        n_integers = sum(isinstance(each, types.Integer) for each in kinds)
        if not (isinstance(kind, types.Array) and kind.ndim == len(kinds) == n_integers):
            return None
        field = functools.partial(
            self.context.data_model_manager[kind].get, builder, self.loadvar(array.name)
        )
        shape, strides = (
            cgutils.unpack_tuple(builder, field(name)) for name in ("shape", "strides")
        )
        given, places = self.loadvar(index.name), []
        for axis, each in enumerate(kinds):
            place = builder.extract_value(given, axis) if is_tuple else given
            place = self.context.cast(builder, place, each, types.intp)
            if each.signed:
                is_negative = builder.icmp_signed("<", place, place.type(0))
                place = builder.select(is_negative, builder.add(place, shape[axis]), place)
            places.append(place)
        return cgutils.get_item_pointer2(
            self.context, builder, field("data"), shape, strides, kind.layout, places
        )

    def lower_getitem(
        self, result: Any, expression: Any, array: Any, index: Any, signature: Any
    ) -> Any:
        if (address := self._address(array, index)) is None:
            return super().lower_getitem(result, expression, array, index, signature)
        item = arrayobj.load_item(self.context, self.builder, self.typeof(array.name), address)
        return self.context.cast(self.builder, item, signature.return_type, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if (address := self._address(array, index)) is None:
            return super().lower_setitem(array, index, value, signature)
        kind = self.typeof(array.name)
        return arrayobj.store_item(
            self.context, self.builder, kind, self._cast_var(value, kind.dtype), address
        )


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _EmitIR(typed_passes.NativeLowering):
    _name, lowering_class = "fasttree_emit_ir", _Lower


class Compiler(compiler.CompilerBase):
    """Only the passes that plain loops need: no closures, array expressions or `with`."""

    def define_pipelines(self) -> list:
        if self.state.library is None:
            self.state.library = _Library(self.state.targetctx)
            self.state.library.enable_object_caching()
        self.state.library.unrolls = self.state.func_id.func in with_long_loops
        passes = compiler_machinery.PassManager("nopython")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.ReconstructSSA,
            _InferTypes,
            typed_passes.PreLowerStripPhis,
            _EmitIR,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(step)
        passes.finalize()
        return [passes]


def make_callable(function: Callable, options: dict[str, Any], is_inlined: bool) -> None:
    """Let compiled code call `function`, by name or as a method of a reference."""

    @functools.cache
    def translate(argument_types: tuple) -> Any:
        target, flags = registry.cpu_target, compiler.Flags()
        target.options.parse_as_flags(flags, {"nopython": True, "forceinline": False, **options})
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _Library(target.target_context, "alwaysinline" if is_inlined else "nounwind")
        contexts = target.typing_context, target.target_context
        return compiler.compile_extra(
            *contexts, function, argument_types, None, flags, {}, library, Compiler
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
        context.add_linking_libs([translated.library])
        return context.call_internal(builder, translated.fndesc, signature, arguments)

    call_templates[function] = Call
    templates.infer_global(function, types.Function(Call))
