"""No work is lost: what a job may replace, and what a resumed one does again."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gpuransac.batch import reports, running
from gpuransac.io.results_file import ResultsFile
from tests import planted
from tests.cli.running import records, run

FIT = "fit line scans --threshold 0.1 --out r.jsonl"


@pytest.fixture(autouse=True)
def _scans(_scratch_folder):
    Path("scans").mkdir()
    for name in "abc":
        np.save(f"scans/{name}.npy", planted.line(seed=ord(name)).data)


def reasons():
    return {Path(x["file"]).stem: x["reason"] for x in records(Path("r.jsonl").read_text())}


def hidden_files():
    return [name for name in os.listdir() if name.startswith(".")]  # noqa: PTH208


@pytest.mark.parametrize(
    ("inputs", "picture"), [("scans/a.npy", "p.svg"), ("scans", "p-b.npy.svg")]
)
def test_a_picture_replaces_a_file_only_if_asked(inputs, picture):
    Path(picture).write_text("precious")
    command = f"fit line {inputs} --threshold 0.1 --plot p.svg"
    assert "pass --overwrite" in run(command).stderr
    assert Path(picture).read_text() == "precious"
    assert "another output" in run(f"{command} --overwrite --out {picture}").stderr
    assert run(f"{command} --overwrite").exit_code == 0
    assert "<svg" in Path(picture).read_text()


def test_overwriting_keeps_a_files_mode_and_a_link():
    Path("kept.csv").touch(0o600)
    Path("link.csv").symlink_to("kept.csv")
    run("fit line scans/a.npy --threshold 0.1 --labels link.csv --overwrite")
    assert Path("link.csv").is_symlink()
    assert stat.S_IMODE(Path("kept.csv").stat().st_mode) == 0o600
    assert len(Path("kept.csv").read_text().splitlines()) == 201


def test_resuming_replaces_no_file_that_the_job_did_not_write():
    Path("scans/c.npy").rename("c.npy")
    run(f"{FIT} --labels l.csv")
    Path("c.npy").rename("scans/c.npy")
    Path("l-c.npy.csv").write_text("precious")
    assert "--overwrite" in run(f"{FIT} --labels l.csv --resume").stderr
    assert (reasons()["c"], Path("l-c.npy.csv").read_text()) == ("unwritable", "precious")
    assert run(f"{FIT} --labels l.csv --resume --overwrite").exit_code == 0
    assert (reasons(), hidden_files()) == (dict.fromkeys("abc"), [])


def test_resuming_replaces_what_the_job_wrote_before_it_was_stopped(monkeypatch):
    def interrupt(*_):
        np.save("scans/a.npy", planted.line(77).data)  # so that its labels differ
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ResultsFile, "append", interrupt)
        assert run(f"{FIT} --labels l.npy").exit_code == 130
    assert run(f"{FIT} --labels l.npy --resume").exit_code == 0
    assert (len(np.load("l-a.npy.npy")), hidden_files()) == (77, [])


def test_a_file_whose_line_is_deleted_is_done_again():
    run(f"{FIT} --labels l.csv --plot p.svg")
    Path("r.jsonl").write_text("".join(Path("r.jsonl").read_text().splitlines(True)[:2]))
    assert run(f"{FIT} --labels l.csv --plot p.svg --resume").exit_code == 0


KILLED_WHILE_WRITING = """
import os, gpuransac.batch.reports as reports, gpuransac.cli as cli
reports.write_labels = lambda *_: os._exit(9)
cli.main()
"""


def test_resuming_removes_what_a_killed_job_half_wrote():
    arguments = f"{FIT} --labels l.csv".split()
    subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, *arguments], check=False)
    assert [name.endswith(".partial") for name in hidden_files()] == [True]
    assert run(f"{FIT} --labels l.csv --resume").exit_code == 0
    assert hidden_files() == []


class Panic(BaseException):
    pass


@pytest.mark.parametrize(
    ("module", "name", "error", "reason"),
    [
        (running, "read_problem", MemoryError, "out_of_memory"),
        (reports, "write_labels", Panic, "unwritable"),
    ],
)
def test_a_passing_failure_is_tried_again(monkeypatch, module, name, error, reason):
    def fail_once(*arguments):
        monkeypatch.setattr(module, name, real)
        raise error

    real = getattr(module, name)
    monkeypatch.setattr(module, name, fail_once)
    assert run(f"{FIT} --labels l.npy").exit_code == 2
    assert reasons() == {"a": reason, "b": None, "c": None}
    assert run(f"{FIT} --labels l.npy --resume").stderr == "3 files: 3 ok\n"
    assert len(Path("r.jsonl").read_text().splitlines()) == 3


def test_a_name_that_standard_output_cannot_encode():
    Path("scans/a.npy").rename("scans/\u65e5.npy")
    arguments = [sys.executable, "-m", "gpuransac", *FIT.split()[:-2]]
    printed = subprocess.check_output(arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert printed.count(b"Line fit on") == 3
    assert rb"\u65e5.npy" in printed
