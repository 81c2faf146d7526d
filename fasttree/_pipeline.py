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
from numba.core import codegen, compiler, compiler_machinery, registry, typed_passes, untyped_passes
from numba.core.typing import templates
from numba.extending import lower_builtin

call_templates: dict[Callable, type] = {}
with_long_loops: set[Callable] = set()


class _Library(codegen.JITCodeLibrary):
    """A function's IR as text, and that of all the helpers below it."""

    def __init__(self, context: Any, attribute: str | None = None) -> None:
        super().__init__(context.codegen(), "fasttree")
        self.texts: dict[str, None] = {}  # an ordered set
        self.attribute, self.unrolls = attribute, False

    def add_ir_module(self, module: ir.Module) -> None:
        loop = ir.MDValue(module, [], str(len(module.metadata)))
        loop.operands = loop, module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        for function in module.functions:
            for block in () if self.unrolls else function.blocks:
                block.terminator.metadata["llvm.loop"] = loop
            if function.blocks and self.attribute:
                function.linkage = "weak_odr"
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
                function.linkage = "linkonce_odr"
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
            typed_passes.NativeLowering,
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
