"""Jobs of many files: interrupted, resumed, and spread over workers."""

import errno
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import gpuransac as gr
from tests import planted
from tests.cli.running import records, run

pytestmark = pytest.mark.slow

FILES = 200
FIT = "fit line scans --threshold 0.1 --backend cpu"
SLOW = f"{FIT} --min-iterations 100000"
RESULTS = Path("results.jsonl")


@pytest.fixture(autouse=True)
def _scans(_scratch_folder, monkeypatch):
    monkeypatch.setenv("GPURANSAC_THREADS", "1")  # so that a job outlasts its first results
    Path("scans").mkdir()
    for number in range(FILES):
        np.save(f"scans/{number:03}.npy", planted.line(100 + number, seed=number).data)
    Path("scans/050.npy").write_text("broken")
    Path("scans/notes.md").write_text("not data")
    Path("scans/._000.npy").write_text("not data")


def start(command, **keywords):
    arguments = [sys.executable, "-m", "gpuransac", *command.split()]
    return subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **keywords)


def wait_for_results(job):
    while not RESULTS.exists() or not RESULTS.stat().st_size:
        assert job.poll() is None
        time.sleep(0.005)


def test_a_folder_gives_each_files_own_result_and_a_clean_log():
    result = run(f"{FIT} ./scans/007.npy --out {RESULTS}")
    found = records(RESULTS.read_text())
    assert [x["file"] for x in found] == [f"scans/{number:03}.npy" for number in range(FILES)]
    assert (result.exit_code, result.stdout, found[50]["reason"]) == (2, "", "unreadable")
    assert result.stderr.splitlines()[1:] == ["200 files: 199 ok, 1 unreadable"]
    alone = gr.fit(gr.Line(), np.load("scans/123.npy"), 0.1, backend="cpu")
    assert found[123]["params"]["point"] == alone.params.point.tolist()


def test_progress_shows_on_a_terminal():
    screen, terminal = os.openpty()
    pytest.importorskip("termios").tcsetwinsize(terminal, (24, 80))
    subprocess.run(
        [sys.executable, "-m", "gpuransac", *FIT.split(), "--out", RESULTS],
        stderr=terminal,
        check=False,
    )
    assert b"200/200" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_job_is_completed(stop, status):
    with start(
        f"{SLOW} --out {RESULTS}", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as job:
        wait_for_results(job)
        job.send_signal(stop)
        assert "Traceback" not in job.communicate()[1]
    assert job.returncode == status
    assert len(RESULTS.read_text().splitlines()) < FILES
    assert run(f"{SLOW} --out {RESULTS} --resume").exit_code == 2
    assert RESULTS.read_text() == run(f"{SLOW} --json").stdout


def test_a_full_disk_leaves_whole_records():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    with start(f"{FIT} --out {RESULTS}", preexec_fn=limit) as job:
        assert f"cannot write {RESULTS}: {os.strerror(errno.EFBIG)}" in job.communicate()[1]
    assert 32 < len(records(RESULTS.read_text())) < FILES
    run(f"{FIT} --out {RESULTS} --resume")
    assert RESULTS.read_text() == run(f"{FIT} --json").stdout


@pytest.mark.parametrize("kept", [0, 5, 200, 9000, -1, None])
def test_a_torn_record_is_made_again(kept):
    whole = run(f"{FIT} --json").stdout
    RESULTS.write_text(whole[:kept])
    assert run(f"{FIT} --out {RESULTS} --resume").stderr.endswith(
        "200 files: 199 ok, 1 unreadable\n"
    )
    assert RESULTS.read_text() == whole


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("--threshold 0.2", "threshold was 0.1 and is 0.2"),
        ("--seed 1", "seed was unset"),
        ("--columns 2,1", "columns"),
        ("--backend numpy", "backend was cpu"),
    ],
)
def test_other_options_are_refused_and_change_nothing(change, cause):
    torn = run(f"{FIT} --json").stdout[:9000]
    RESULTS.write_text(torn)
    result = run(f"{FIT} --out {RESULTS} --resume {change}")
    assert (result.exit_code, cause in result.stderr, RESULTS.read_text()) == (2, True, torn)


@pytest.mark.parametrize("text", ["precious", "a,b\n1,2\n", '{"format": 1}\n', "[]\n"])
def test_another_kind_of_file_is_not_resumed(text):
    RESULTS.write_text(text)
    assert "not a result" in run(f"{FIT} --out {RESULTS} --resume").stderr
    assert RESULTS.read_text() == text


def test_a_job_goes_on_with_its_backend_however_its_files_are_spelt():
    run(f"fit line scans/000.npy --threshold 0.1 --backend numpy --out {RESULTS}")
    files = f"./scans/000.npy {Path.cwd()}/scans/001.npy"
    run(f"fit line {files} --threshold 0.1 --out {RESULTS} --resume")
    assert [record["backend"] for record in records(RESULTS.read_text())] == ["numpy"] * 2


def test_two_jobs_cannot_share_a_file():
    with start(f"{SLOW} --out {RESULTS}") as job:
        wait_for_results(job)
        job.send_signal(signal.SIGSTOP)
        second = run(f"{SLOW} --out {RESULTS} --overwrite")
        job.kill()
    assert "another job" in second.stderr
    assert RESULTS.stat().st_size


def test_each_file_has_labels_of_its_own():
    run("detect line scans/001.npy scans/002.npy --threshold 0.1 --min-inliers 40 --labels l.npy")
    assert [len(np.load(f"l-00{number}.npy.npy")) for number in (1, 2)] == [101, 102]


def test_resuming_in_another_folder_cannot_replace_labels():
    Path("others").mkdir()
    np.save("others/001.npy", planted.line().data)
    options = f"--threshold 0.1 --labels l.npy --out {RESULTS} --resume"
    run(f"fit line scans/001.npy scans/002.npy {options}")
    assert "root was scans" in run(f"fit line others {options}").stderr
    assert len(np.load("l-001.npy.npy")) == 101


@pytest.mark.parametrize(("out", "status"), [("", 141), (f"--out {RESULTS}", 2)])
def test_a_closed_pipe_ends_a_job_only_if_nothing_else_is_written(out, status):
    with start(f"{FIT} --json {out}", stdout=subprocess.PIPE) as job:
        job.stdout.close()
        assert "Traceback" not in job.stderr.read()
    assert job.returncode == status
    assert not out or len(records(RESULTS.read_text())) == FILES


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_that_loses_a_worker_gives_the_local_results():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, cluster.get_client() as client:
        pids = client.run(os.getpid)
        with start(f"{SLOW} --out {RESULTS} --scheduler {cluster.scheduler_address}") as job:
            wait_for_results(job)
            busy = next(worker for worker, tasks in client.processing().items() if tasks)
            os.kill(pids[busy], signal.SIGKILL)
            assert job.communicate()[1].endswith("200 files: 199 ok, 1 unreadable\n")
    assert RESULTS.read_text() == run(f"{SLOW} --json").stdout


@pytest.mark.filterwarnings("ignore")
def test_the_chunks_of_a_worker_that_fails_go_to_another():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    failing = "import gpuransac.batch as x; x.Task.fitted = lambda *_: 1 / 0"
    with distributed.LocalCluster(**settings) as cluster, cluster.get_client() as client:
        first, second = client.nthreads()
        client.run(exec, failing, {}, workers=[first])
        on_cluster = f"--json --scheduler {cluster.scheduler_address}"
        result = run(f"{FIT} {on_cluster}")
        assert result.stderr.endswith("200 files: 199 ok, 1 unreadable\n")
        assert result.stdout == run(f"{FIT} --json").stdout
        client.run(exec, failing, {}, workers=[second])
        [record] = records(run(f"fit line scans/000.npy --threshold 0.1 {on_cluster}").stdout)
    assert (record["reason"], "ZeroDivisionError" in record["message"]) == ("crashed", True)


def on_software_device(device, **variables):
    if not os.environ.get("SOFTCUDA") or device != "cuda":
        pytest.skip("needs a device whose number and memory can be set")
    return os.environ | variables


# Each worker imports the main script too, so this notes the devices on which each takes memory.
SPY = """
import os, gpuransac.ransac.api as api
fit_members = api.fit_members
def spy(*arguments):
    import cupy
    for number in (0, 1):
        with cupy.cuda.Device(number):
            if cupy.get_default_memory_pool().total_bytes():
                open(f"used-{os.getpid()}-{number}", "w").close()
    return fit_members(*arguments)
api.fit_members = spy
if __name__ == "__main__":
    from gpuransac.cli import main
    main()
"""


@pytest.mark.parametrize(("option", "devices"), [("--device 1", [1]), ("--workers gpus", [0, 1])])
def test_the_devices_that_are_asked_for_are_used(device, option, devices):
    Path("spy.py").write_text(SPY)
    command = f"spy.py fit line scans --threshold 0.1 --out {RESULTS} {option}".split()
    environment = on_software_device(device, SOFTCUDA_DEVICES="2")
    subprocess.run([sys.executable, *command], env=environment, check=False)
    assert sorted(int(path.name[-1]) for path in Path().glob("used-*")) == devices
    good = [record for record in records(RESULTS.read_text()) if record["ok"]]
    assert [record["backend"] for record in good] == ["cuda"] * 199
    assert all(record["n_inliers"] == round(record["rows"] / 2) for record in good)


def test_a_device_that_does_not_exist_is_named(device):
    result = run(f"fit line scans --threshold 1 --backend {device} --device 99 --out {RESULTS}")
    assert (result.exit_code, RESULTS.exists()) == (2, False)
    assert "no device 99" in result.stderr


@pytest.mark.parametrize("pool", "01")
def test_a_device_that_runs_out_of_memory_takes_less_at_once(device, pool):
    np.save("scans/051.npy", planted.line(200_000).data)
    command = f"fit line scans --threshold 0.1 --out {RESULTS} --backend cuda --memory-budget 1G"
    with start(
        command, env=on_software_device(device, SOFTCUDA_MEMORY="1.5e6", SOFTCUDA_POOL=pool)
    ) as job:
        assert job.communicate()[1].endswith("198 ok, 1 unreadable, 1 out_of_memory\n")
    assert "200,000 rows does not fit" in records(RESULTS.read_text())[51]["message"]
