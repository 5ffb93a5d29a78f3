import operator
import os
import socket
import subprocess
import sys
from pathlib import Path

import mne
import numpy as np
import pytest

from mne_thinica import clean_study
from mne_thinica.pipeline.study import executors
from mne_thinica.pipeline.study.executors import choose_runner
from mne_thinica.simulation import simulate_raw


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for seed in range(4):
        raw = simulate_raw(n_channels=12, duration=40, sfreq=128, artifacts=["blink"], rng=seed).raw
        raw.save(folder / f"{seed}_raw.fif")
    return clean_study(folder / "*.fif", folder / "out", report=False)


def assert_as_serial(serial, out, **options):
    outcomes = clean_study([one.source for one in serial], out, report=False, **options)
    assert [outcome.status for outcome in outcomes] == ["cleaned"] * len(serial)
    for pair in zip(serial, outcomes, strict=True):
        assert pair[0].removed == pair[1].removed != ()
        np.testing.assert_array_equal(*(mne.io.read_raw(one.cleaned).get_data() for one in pair))
    assert not list(out.glob(".partial*"))


@pytest.fixture
def cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "allowed_failures": 1},
        local_directory=tmp_path,
    ) as cluster:
        yield cluster


def probes():
    """Return three tasks, of which the second always ends its process."""

    class Probe:  # local, so that it reaches the workers by value
        def __init__(self, is_deadly):
            self.is_deadly = is_deadly

        def __call__(self):
            if self.is_deadly:
                os._exit(1)
            import numpy  # noqa: F401
            from threadpoolctl import threadpool_info

            return [max(library["num_threads"] for library in threadpool_info())]

        def failed(self, error):
            return [str(error)]

    return [Probe(False), Probe(True), Probe(False)]


def test_joblib_equals_serial(serial, tmp_path):
    pytest.importorskip("joblib")
    assert_as_serial(serial, tmp_path, n_jobs=2)


def test_joblib_survives_a_death_and_shares_the_cores(monkeypatch):
    joblib = pytest.importorskip("joblib")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "64")
    results = [result for (result,) in choose_runner(operator.call, 2, None)(probes())]
    (death,) = [result for result in results if isinstance(result, str)]
    assert "worker process died" in death
    results.remove(death)
    assert len(results) == 2
    assert max(results) <= max(joblib.cpu_count() // 2, 1)


def test_dask_equals_serial_although_a_worker_is_killed(serial, cluster, tmp_path):
    from distributed import Client

    mark = tmp_path / "killed"

    def arm():
        replace = Path.replace

        def die_once(self, target):
            if target.name == "2_raw_clean_raw.fif" and not mark.exists():
                mark.touch()
                os._exit(1)
            return replace(self, target)

        Path.replace = die_once

    with Client(cluster, set_as_default=False) as client:
        client.run(arm)
    assert_as_serial(serial, tmp_path / "out", scheduler=cluster.scheduler_address)
    assert mark.exists()


def test_dask_gives_up_on_a_deadly_task(cluster):
    from distributed import Client

    with Client(cluster, set_as_default=False) as client:
        results = [
            result for (result,) in choose_runner(operator.call, None, client)(probes()[1:2])
        ]
    assert results == ["The worker process died, perhaps for lack of memory."]


def test_negative_n_jobs_counts_back_from_the_cores(monkeypatch):
    joblib = pytest.importorskip("joblib")
    sizes = []
    monkeypatch.setattr(executors, "_in_pool", lambda work, tasks, size: sizes.append(size))
    monkeypatch.setattr(joblib._parallel_backends, "cpu_count", lambda: 8)
    for n_jobs in (-1, -2, -5):
        choose_runner(abs, n_jobs, None)(range(20))
    assert sizes == [8, 7, 4]
    assert list(choose_runner(abs, -99, None)([-1, -2])) == [1, 2]


def test_scheduler_needs_no_copy_of_the_package(serial, tmp_path):
    distributed = pytest.importorskip("distributed")
    script = """
import asyncio, sys
sys.modules["mne_thinica"] = None
from distributed import Scheduler
async def serve():
    async with Scheduler(host="127.0.0.1", port=0, dashboard_address="127.0.0.1:0") as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()
asyncio.run(serve())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as scheduler:
        try:
            address = scheduler.stdout.readline().decode().strip()
            command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
            command += ["--host=127.0.0.1", "--no-dashboard", "--nthreads=1"]
            with subprocess.Popen([*command, f"--local-directory={tmp_path}"]) as worker:
                try:
                    with distributed.Client(address, set_as_default=False) as client:
                        assert_as_serial(serial[:1], tmp_path / "out", scheduler=client)
                finally:
                    worker.kill()
        finally:
            scheduler.kill()


def test_unreachable_scheduler(serial, tmp_path):
    dask = pytest.importorskip("dask")
    pytest.importorskip("distributed")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(OSError, match="Cannot reach the Dask scheduler"):
            clean_study(serial[0].source, tmp_path, scheduler=address)
