"""Turning LLVM IR into functions that Python can call."""

import sys
from collections.abc import Callable
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from gpuransac.backends import replaying
from gpuransac.backends.cpu import calling, ir, kernels, printer
from gpuransac.backends.cpu.cache import cached
from gpuransac.formula import program, tape, values

_HAS_JITLINK = sys.platform != "win32"
# The tracer has shared and hoisted all it can, so a full pipeline only adds start-up time.
_PASSES = "sroa", "instruction_combine"
_WRITERS = ir, kernels, printer, program, replaying, tape, values
"""The modules that decide a kernel's text."""


class Code(NamedTuple):
    address: int
    library: Any
    """It stays in memory for as long as this does."""


class Compiler:
    """Compiles for one processor: by default, the one that this process runs on."""

    def __init__(self, processor: str | None = None, features: str | None = None) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self.processor = processor or llvm.get_host_cpu_name()
        if features is None:
            features = llvm.get_host_cpu_features().flatten()
        enabled = features.split(",")
        self.vector_bytes = 64 if "+avx512f" in enabled else 32 if "+avx" in enabled else 16
        target = llvm.Target.from_triple(llvm.get_process_triple())
        # Small-model code must lie within 2 GB of its constants. JITLink gives both one block; the
        # older linker may put them on either side of a large array. Arm has no large model for
        # position-independent code, and llvmlite has no JITLink on Windows.
        settings = {
            "cpu": self.processor,
            "features": features,
            "codemodel": "small" if _HAS_JITLINK else "large",
            "reloc": "pic",
            "opt": 2,
            "jit": True,
        }
        self._machine = target.create_target_machine(**settings)
        writers = sha256(b"".join([Path(str(x.__file__)).read_bytes() for x in _WRITERS]))
        self._identity = llvmlite.__version__, target.triple, settings, _PASSES, writers.digest()
        self._linker = llvm.create_lljit_compiler(use_jit_link=_HAS_JITLINK)
        self._serial = count()
        self._entries = [self.compile(str, x) for x in (calling.LAUNCH, calling.REPLAY)]
        self.launch = calling.LAUNCH_TYPE(self._entries[0].address)
        self.replay = calling.REPLAY_TYPE(self._entries[1].address)

    def compile(self, write: Callable[..., str], *arguments: Any) -> Code:
        """The IR that `write` gives. That is slow to write, so the cache goes by the arguments."""
        key = repr((self._identity, write.__name__, arguments))
        builder = llvm.JITLibraryBuilder()
        for name, address in calling.SYMBOLS.items():
            builder.import_symbol(name, address)
        library = (
            builder.add_object_img(cached(key, lambda: self._machine_code(write(*arguments))))
            .add_current_process()
            .export_symbol("kernel")
            .link(self._linker, f"kernel{next(self._serial)}")
        )
        return Code(library["kernel"], library)

    def _machine_code(self, source: str) -> bytes:
        module = llvm.parse_assembly(source)
        module.triple = self._machine.triple
        module.data_layout = str(self._machine.target_data)
        passes = llvm.create_new_module_pass_manager()
        for name in _PASSES:
            getattr(passes, f"add_{name}_pass")()
        passes.run(module, llvm.create_pass_builder(self._machine, llvm.PipelineTuningOptions()))
        code: bytes = self._machine.emit_object(module)
        return code
