"""Keeps compiled kernels on disk and loads them, so that most processes never import Numba."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding as llvm

from adaptnet.kernels.lanes import INLINED
from adaptnet.kernels.step import Kernel

_CHECKSUM_BYTES = 32
_addresses: dict[tuple[Kernel[...], int], int] = {}
_loading = threading.Lock()


def load(kernels: Iterable[Kernel[...]], width: int) -> dict[Kernel[...], int]:
    """The address of each kernel's code for `width` lanes, compiled first if need be."""
    wanted = set(kernels)
    with _loading:
        symbols = {k: _symbol(k, width) for k in wanted if (k, width) not in _addresses}
        if not all(map(_stored, symbols.values())):
            _compile_missing(symbols, width)
        for kernel, symbol in symbols.items():
            _linker().add_object_file(llvm.ObjectFileRef.from_data(_stored(symbol)))
            _linker().finalize_object()
            _addresses[kernel, width] = _linker().get_function_address(symbol)
    return {kernel: _addresses[kernel, width] for kernel in wanted}


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("ADAPTNET_CACHE") or platformdirs.user_cache_dir("adaptnet"))


def _stored(symbol: str) -> bytes:
    """The code on disk, or nothing if it is absent or damaged: bad code would crash the process."""
    path = cache_folder() / symbol
    content = path.read_bytes() if path.is_file() else b""
    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == checksum else b""


def _compile_missing(symbols: dict[Kernel[...], str], width: int) -> None:
    from filelock import FileLock

    cache_folder().mkdir(parents=True, exist_ok=True)
    # Actors start together. One compiles while the others wait, and then find the code.
    with FileLock(cache_folder() / "lock", timeout=600):
        for kernel, symbol in symbols.items():
            if not _stored(symbol):
                from adaptnet.kernels.compiler import compile_kernel

                code = compile_kernel(kernel, width, symbol, _machine())
                (cache_folder() / symbol).write_bytes(hashlib.sha256(code).digest() + code)


def _symbol(kernel: Kernel[...], width: int) -> str:
    """A name that changes with the processor and with anything the kernel is made from."""
    ingredients = (_toolchain(), kernel.parameters, sorted(set(_sources(kernel.function))))
    digest = hashlib.sha256(repr(ingredients).encode()).hexdigest()
    return f"{kernel.function.__name__}_{width}_{digest[:24]}"


def _sources(function: Callable[..., Any]) -> Iterator[str]:
    yield f"{function.__name__} {_file_digest(function.__code__.co_filename)}"
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, int | float | tuple):
            yield f"{name} = {value!r}"
        elif callable(value) and value in INLINED:
            yield from _sources(value)


@cache
def _file_digest(path: str | Path) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@cache
def _toolchain() -> tuple[object, ...]:
    own_files = sorted(Path(__file__).parent.glob("*.py"))
    return (llvmlite.__version__, *_processor(), *map(_file_digest, own_files))


def _processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=3, codemodel="jitdefault", jit=True)


@cache
def _linker() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
