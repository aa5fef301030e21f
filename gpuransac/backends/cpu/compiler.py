"""Turning LLVM IR into functions that Python can call."""

from itertools import count
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from gpuransac.backends.cpu import calling
from gpuransac.backends.cpu.cache import cached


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
        self._machine = target.create_target_machine(
            cpu=self.processor, features=features, opt=2, reloc="pic", codemodel="small", jit=True
        )
        self._identity = f"{llvmlite.__version__} {target.triple} {self.processor} {features}\n"
        self._linker = llvm.create_lljit_compiler()
        self._serial = count()
        self._relay = self._link(calling.RELAY, calling.SYMBOLS)

    def compile(self, source: str) -> calling.Entries:
        return calling.entries(self._link(source, {}), self._relay)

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
        # The tracer has shared and hoisted all it can, so a full pipeline only adds start-up time.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, llvm.create_pass_builder(self._machine, llvm.PipelineTuningOptions()))
        code: bytes = self._machine.emit_object(module)
        return code
