"""Real processes on the loopback address: killed runs, two cores, and a Dask cluster."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from steadfield import AdditiveError, InputError
from steadfield._parallel import on_cluster, run_tasks
from steadfield.corrections.simex import simex
from steadfield.studies.catalogue import STUDIES
from steadfield.studies.runner import run_study

STUDY, REPETITIONS = STUDIES["recovery-theorem"], 120


@contextmanager
def running(program, *arguments, **environment):
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | environment, **silent) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def stored(folder):
    path = folder / f"{STUDY.name}.jsonl"
    return path.read_text().split("\n")[1:] if path.exists() else []


def assert_same(folder, reference):
    repetitions = sorted(json.loads(line)["repetition"] for line in stored(folder))
    assert repetitions == list(range(REPETITIONS))
    for name in (f"{STUDY.name}.csv", f"{STUDY.name}.md"):
        assert (folder / name).read_bytes() == (reference / name).read_bytes()


@pytest.fixture(scope="module")
def one_core(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one-core")
    run_study(STUDY, folder, repetitions=REPETITIONS)
    return folder


def test_a_killed_run_resumes_on_two_cores(one_core, tmp_path):
    arguments = ("study", STUDY.name, "--repetitions", REPETITIONS, "--out", tmp_path)
    with running("steadfield", *arguments):
        wait_until(lambda: len(stored(tmp_path)) >= 10)
    before = stored(tmp_path)
    assert len(before) < REPETITIONS
    with running("steadfield", *arguments, "--jobs", 2) as resumed:
        assert resumed.wait(180) == 0
    assert stored(tmp_path)[: len(before)] == before
    assert_same(tmp_path, one_core)


def test_a_cluster_that_loses_a_worker(one_core, tmp_path, run_cli):
    pytest.importorskip("distributed")
    file, local = tmp_path / "scheduler.json", ("--host", "127.0.0.1", "--no-dashboard")
    local += ("--dashboard-address", "127.0.0.1:0", "--scheduler-file", file)
    worker = (
        "dask",
        "worker",
        *local,
        "--nthreads",
        1,
        "--no-nanny",
        "--local-directory",
        tmp_path,
    )
    with (
        running("dask", "scheduler", *local, "--port", 0),
        running(*worker) as doomed,
        running(*worker) as other,
    ):
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]

        def corrected():
            W = np.random.default_rng(0).normal(size=(200, 5))
            fit = simex(lambda X: np.linalg.lstsq(X, W[:, 0])[0], W, AdditiveError(0.2), n_draws=40)
            return fit.estimate

        def processes():
            return set(run_tasks(lambda _: os.getpid(), range(8)))

        with on_cluster(address):
            wait_until(lambda: processes() == {doomed.pid, other.pid})
            on_dask = corrected()
        np.testing.assert_array_equal(on_dask, corrected())

        def kill_midway():
            wait_until(lambda: len(stored(tmp_path)) >= 10)
            doomed.kill()
            return len(stored(tmp_path))

        with ThreadPoolExecutor(1) as pool:
            killed_at = pool.submit(kill_midway)
            options = ("--repetitions", REPETITIONS, "--out", tmp_path, "--scheduler", address)
            assert run_cli("study", STUDY.name, *options).status == 0
        assert killed_at.result() < REPETITIONS

        # A worker that finds another steadfield joins late, and is then there from the start.
        metadata = tmp_path / "other" / "steadfield-0.0.1.dist-info" / "METADATA"
        metadata.parent.mkdir(parents=True)
        metadata.write_text("Name: steadfield\nVersion: 0.0.1\n")
        refused = partial(pytest.raises, InputError, match=r"steadfield is 0\.0\.1, and here")
        with on_cluster(address), running(*worker, PYTHONPATH=str(tmp_path / "other")):
            with refused():
                wait_until(lambda: processes() != {other.pid})
            with refused(), on_cluster(address):
                pass
    assert_same(tmp_path, one_core)


def test_workers_end_with_a_killed_run(tmp_path):
    psutil = pytest.importorskip("psutil")
    options = ("--repetitions", 10_000, "--jobs", 2, "--out", tmp_path)
    with running("steadfield", "study", STUDY.name, *options) as run:
        wait_until(lambda: len(stored(tmp_path)) >= 100)
        workers = psutil.Process(run.pid).children()

    def alive(worker):
        try:
            return worker.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert len(workers) >= 2
    wait_until(lambda: not any(map(alive, workers)))
