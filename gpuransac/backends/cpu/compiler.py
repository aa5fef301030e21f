"""Turning LLVM IR into functions that Python can call."""

import sys
from itertools import count
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm

from gpuransac.backends.cpu import calling
from gpuransac.backends.cpu.cache import cached

_HAS_JITLINK = sys.platform != "win32"
# The tracer has shared and hoisted all it can, so a full pipeline only adds start-up time.
_PASSES = "sroa", "instruction_combine"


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
        self._identity = f"{llvmlite.__version__} {target.triple} {settings} {_PASSES}\n"
        self._linker = llvm.create_lljit_compiler(use_jit_link=_HAS_JITLINK)
        self._serial = count()
        self._entries = self._link(calling.LAUNCH, calling.SYMBOLS), self._link(calling.REPLAY, {})
        self.launch = calling.LAUNCH_TYPE(self._entries[0]["kernel"])
        self.replay = calling.REPLAY_TYPE(self._entries[1]["kernel"])

    def compile(self, source: str) -> Code:
        library = self._link(source, {})
        return Code(library["kernel"], library)

    def _link(self, source: str, symbols: dict[str, Any]) -> Any:
        builder = llvm.JITLibraryBuilder()
        for name, address in symbols.items():
            builder.import_symbol(name, address)
        return (
            builder.add_object_img(
                cached(self._identity + source, lambda: self._machine_code(source))
            )
            .add_current_process()
            .export_symbol("kernel")
            .link(self._linker, f"kernel{next(self._serial)}")
        )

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
