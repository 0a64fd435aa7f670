"""Translates a module's kernels to unoptimized, target-independent LLVM bitcode, with Numba.

Importing this module disables Numba's just-in-time compilation for the whole process. It uses
Numba's internal API, which is why the build requires one minor version of Numba.
"""

import functools
import importlib
import inspect
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.codegen import CPUCodeLibrary, JITCPUCodegen
from numba.core.registry import CPUDispatcher, cpu_target
from numba.extending import intrinsic, typeof_impl

from closedsets_core.kernels.build.emitter import Emitter
from closedsets_core.kernels.build.entry import generate_entries
from closedsets_core.kernels.build.numba_types import to_numba_type
from closedsets_core.kernels.decorators import Intrinsic, Kernel, Subroutine
from closedsets_core.kernels.parameter_types import parse_annotation, parse_parameters

_OPTIONS = {
    "nopython": True,
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}


class _IrLibrary(CPUCodeLibrary):
    """Collects the IR of one function, which Numba would optimize and compile for this machine."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.ir_texts: list[str] = []

    def add_ir_module(self, ir_module: Any) -> None:
        self.ir_texts.append(str(ir_module))

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self.finalize()
        return 0


_codegen_class: Any = JITCPUCodegen
_codegen_class._library_class = _IrLibrary
_codegen_class.set_env = lambda *_: None


class _AnnotatedDispatcher(CPUDispatcher):
    """Compiles only the annotated signature, where Numba would specialize for each constant."""

    def compile(self, sig: Any = None) -> Any:
        return super().compile(tuple(map(to_numba_type, parse_parameters(self.py_func).values())))


@functools.cache
def _get_dispatcher(function: Any, always_inline: bool) -> Any:
    return _AnnotatedDispatcher(function, targetoptions=_OPTIONS | {"forceinline": always_inline})


@typeof_impl.register(Subroutine)
def _get_subroutine_type(subroutine: Subroutine, _context: Any) -> Any:
    return numba.types.Dispatcher(_get_dispatcher(subroutine.py_func, subroutine.always_inline))


@typeof_impl.register(Intrinsic)
def _get_intrinsic_type(declaration: Intrinsic, _context: Any) -> Any:
    return cpu_target.typing_context.resolve_value_type(_define_intrinsic(declaration))


@functools.cache
def _define_intrinsic(declaration: Intrinsic) -> Any:
    result, *parameters = (
        numba.void if annotation is None else to_numba_type(parse_annotation(annotation))
        for annotation in (declaration.result, *declaration.parameters)
    )

    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(parameter)(context, builder, value)
            if isinstance(parameter, numba.types.Array)
            else value
            for parameter, value in zip(parameters, arguments, strict=True)
        ]
        value = declaration.generate(Emitter(context, builder), *values)
        return context.get_dummy_value() if value is None else value

    # Numba reads the parameter names from the signature of this function.
    @functools.wraps(declaration.generate)
    def resolve_types(*_: Any) -> Any:
        return result(*parameters), generate_code

    definition = intrinsic(resolve_types)
    cpu_target.typing_context.refresh()
    return definition


def _compile_kernel(kernel: Kernel) -> Any:
    dispatcher = _get_dispatcher(kernel.function, always_inline=False)
    dispatcher.compile()
    (result,) = dispatcher.overloads.values()
    return result


def translate_module(module_name: str) -> bytes:
    """Return bitcode whose only external definitions are the entries of a module's kernels."""
    members = inspect.getmembers(importlib.import_module(module_name))
    kernels = {
        member: _compile_kernel(member)
        for _, member in members
        if isinstance(member, Kernel) and member.function.__module__ == module_name
    }
    context = cpu_target.target_context
    libraries = [context.codegen().create_library(module_name)]
    with context.push_code_library(libraries[0]):
        module = llvm.parse_assembly(str(generate_entries(context, kernels)))
    libraries += [result.library for result in kernels.values()]
    for library in libraries:  # The list grows to include all transitive callees.
        libraries += set(library._linking_libraries) - set(libraries)
    for ir_text in sorted(text for library in libraries for text in library.ir_texts):
        module.link_in(llvm.parse_assembly(ir_text))
    symbols = {kernel.symbol for kernel in kernels}
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name not in symbols:
            value.linkage = "internal"
    module.verify()
    return module.as_bitcode()
