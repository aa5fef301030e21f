import os
import platform
import subprocess
import sys

import pytest

from gpuransac.backends.cpu import compiler
from gpuransac.backends.cpu.cache import cached

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPURANSAC_CACHE", str(tmp_path / "cache"))


def test_each_key_is_made_once():
    assert [cached("a", lambda: b"1"), cached("b", lambda: b"2")] == [b"1", b"2"]
    assert cached("a", pytest.fail) == b"1"


@pytest.mark.parametrize("kept", [0, 20, -1])
def test_a_damaged_entry_is_made_again(tmp_path, kept):
    cached("a", lambda: b"code")
    [entry] = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:kept])
    assert cached("a", lambda: b"anew") == cached("a", pytest.fail) == b"anew"


@pytest.mark.parametrize("folder", ["", f"{os.devnull}/cache"])
def test_without_a_usable_folder_nothing_is_kept(monkeypatch, folder):
    monkeypatch.setenv("GPURANSAC_CACHE", folder)
    assert [cached("a", lambda: b"1"), cached("a", lambda: b"2")] == [b"1", b"2"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only there do both linkers work")
def test_code_for_another_linker_is_kept_apart(tmp_path, monkeypatch):
    counts = []
    for has_jitlink in (True, False):
        monkeypatch.setattr(compiler, "_HAS_JITLINK", has_jitlink)
        compiler.Compiler()
        counts.append(len(list((tmp_path / "cache").iterdir())))
    assert counts[1] == 2 * counts[0] > 0


def test_a_second_process_compiles_nothing():
    fit = "import gpuransac as gr; print(gr.fit(gr.Line(), [[0, 1], [1, 3]], 1, backend='cpu'))"
    no_compiler = "import llvmlite.binding as llvm; llvm.parse_assembly = None; "
    first, second = (
        subprocess.check_output([sys.executable, "-c", x]) for x in (fit, no_compiler + fit)
    )
    assert first == second
