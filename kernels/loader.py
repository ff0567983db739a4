"""Turns kernels into machine code, and keeps that on disk under a hash of all that it came from."""

import hashlib
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding as llvm

from adaptnet.kernels.compiler import to_ir
from adaptnet.kernels.step import Variant

CACHE_BYTES = 100 * 2**20
_CHECKSUM_BYTES = 32
_PIPELINE = 3  # raise this with any change to `_machine_code`
_addresses: dict[tuple[Variant, int], int] = {}
_loading = threading.Lock()


def load(variant: Variant, width: int) -> int:
    """The address of its code for `width` lanes, compiled first if need be."""
    with _loading:
        if (key := (variant, width)) not in _addresses:
            _addresses[key] = _link(to_ir(variant.kernel.function, variant.parameters, width))
        return _addresses[key]


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("ADAPTNET_CACHE") or platformdirs.user_cache_dir("adaptnet"))


def _link(ir: str) -> int:
    ingredients = repr((llvmlite.__version__, _PIPELINE, _processor(), ir))
    symbol = f"kernel_{hashlib.sha256(ingredients.encode()).hexdigest()[:32]}"
    if not _linker().get_function_address(symbol):
        path = cache_folder() / symbol
        if not (code := _stored(path)):
            code = _machine_code(ir.replace("@kernel(", f"@{symbol}(", 1))
            with suppress(OSError):  # without a cache, the next process compiles it again
                _store(path, code)
        _linker().add_object_file(llvm.ObjectFileRef.from_data(code))
        _linker().finalize_object()
    return int(_linker().get_function_address(symbol))


def _machine_code(ir: str) -> bytes:
    machine, module = _machine(), llvm.parse_assembly(ir)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.slp_vectorization = False  # in LLVM 22 it can break the IR, and abort the process
    options.loop_interleaving = False  # loops over neighbors are short
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))


def _stored(path: Path) -> bytes:
    """The code on disk, or nothing if it is absent or damaged: bad code would crash the process."""
    content = b""
    with suppress(OSError):
        content = path.read_bytes()
        os.utime(path)  # so that what is in use is the last to go
    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == checksum else b""


def _store(path: Path, code: bytes) -> None:
    """Processes that race write the same bytes, and a reader who sees half of them compiles."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _make_room(path.parent)
    path.write_bytes(hashlib.sha256(code).digest() + code)


@cache
def _make_room(folder: Path) -> None:
    """Once per process, drop the code that has gone unused the longest."""
    files = [(path.stat(), path) for path in folder.glob("kernel_" + "[0-9a-f]" * 32)]
    room = CACHE_BYTES
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        room -= status.st_size
        if room < 0:
            path.unlink()


@cache
def _processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=2, codemodel="jitdefault", jit=True)


@cache
def _linker() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
