"""From a kernel's Python source to machine code, by way of Numba."""

from typing import Any

from llvmlite import binding as llvm
from numba import cfunc, types
from numba.extending import register_jitable

from adaptnet.kernels.lanes import INLINED
from adaptnet.kernels.lowering import argument_reader
from adaptnet.kernels.step import Kernel

# No fastmath: sums keep their order, so every placement rounds alike.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_registered: set[Any] = set()


def compile_kernel(kernel: Kernel[...], width: int, symbol: str, machine: Any) -> bytes:
    """An object file that defines `void symbol(int64 arguments_address, int64 round)`."""
    function: Any = kernel.function
    for callee in {function, *INLINED} - _registered:
        register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(callee)
        _registered.add(callee)
    read_arguments = argument_reader(kernel.parameters, width)

    def entry(address: int, now: int) -> None:
        function(*read_arguments(address, now))

    compiled = cfunc(types.void(types.int64, types.int64), forceinline=True, **_OPTIONS)(entry)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    _keep_only(module, compiled.native_name, symbol, machine)
    return bytes(machine.emit_object(module))


def _keep_only(module: Any, entry: str, symbol: str, machine: Any) -> None:
    """Drop all but the entry point, so that the code loads in a process without Numba."""
    for value in (*module.functions, *module.global_variables):
        if value.name == entry:
            value.name = symbol
        elif not value.is_declaration:
            value.linkage = "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.slp_vectorization = True  # packs independent sums, and reorders none
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    needed = [
        f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")
    ]
    if needed:
        raise TypeError(f"{symbol} may raise or allocate, which kernels cannot: it needs {needed}")
