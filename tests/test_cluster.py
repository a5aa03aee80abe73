"""A real Dask scheduler and worker processes, on loopback."""

import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import squares
from distributed import Client, LocalCluster
from test_cli import assert_refused, command
from test_resume import FILES, SECONDS, assert_as_unbroken, enter_archive, stored

import passerby
from passerby import PasserbyError
from passerby.archive import cluster
from passerby.progress import COUNTING


@pytest.fixture
def here(learned, tmp_path, monkeypatch):
    return enter_archive(learned, tmp_path, monkeypatch)


@pytest.fixture
def scheduler():
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as local:
        yield local.scheduler_address


@pytest.fixture
def workers(scheduler, tmp_path_factory):
    """Starts workers with the given numbers of threads, in a folder where the run's relative paths mean nothing."""
    with ExitStack() as stack:

        def start(*threads):
            command = [sys.executable, "-m", "dask", "worker", scheduler, "--no-nanny", "--no-dashboard"]
            command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--nthreads"]
            started = [subprocess.Popen([*command, str(n)], cwd=tmp_path_factory.mktemp("worker")) for n in threads]
            for worker in started:
                stack.enter_context(worker)
                stack.callback(worker.kill)
            with Client(scheduler) as client:
                client.wait_for_workers(len(threads), timeout=60)
            return started

        yield start


def test_a_worker_killed_midway_changes_nothing(here, scheduler, workers):
    doomed, _ = workers(1, 2)
    seen = []

    def progress(stage, done, total):
        if stage == COUNTING and done:
            doomed.kill()
            seen.append(done)

    passerby.run("video", site="site.toml", cluster=scheduler, progress=progress)
    assert_as_unbroken(here)
    assert sorted(set(seen)) == [SECONDS * (n + 1) for n in range(FILES)]


def test_footage_that_a_worker_cannot_see_is_not_an_outage(here, scheduler, workers):
    def unmount():
        opened = Path.open
        Path.open = lambda path, *a, **k: opened(path.with_suffix(".gone") if path.suffix == ".mp4" else path, *a, **k)

    workers(1)
    with Client(scheduler) as client:
        client.run(unmount)
    with pytest.raises(PasserbyError, match=r"On the worker .*mp4 cannot be read.*same path"):
        passerby.run("video", site="site.toml", cluster=scheduler)
    assert not stored(here)


def test_no_workers(here, scheduler, monkeypatch):
    monkeypatch.setattr(cluster, "_WORKERS_SECONDS", 0.1)
    with pytest.raises(PasserbyError, match=r"no workers.*dask worker"):
        passerby.run("video", cluster=scheduler)


def test_another_version_is_refused():
    with pytest.raises(PasserbyError, match="does not have Passerby"):
        cluster._check_version("The worker", "0.0.1")


def test_no_scheduler(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for scheme in ("tcp", "tls", "nonsense"):
            address = f"{scheme}://127.0.0.1:{closed.getsockname()[1]}"
            with pytest.raises(PasserbyError, match="No Dask scheduler"), cluster.connect(address, print):
                pass


def test_a_bad_address_leaves_nothing_but_one_sentence(here):
    assert_refused(command("run", "video", "--cluster", "nonsense://127.0.0.1:1", cwd=here), "No Dask scheduler")


def test_no_dask(here, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(PasserbyError, match=r"passerby\[cluster\]"):
        passerby.run("video", cluster="tcp://127.0.0.1:8786")


def test_a_callers_own_detector_is_refused(tmp_path, scheduler):
    clip = squares.film(tmp_path / "clip.mp4", [], 0, 1)
    with pytest.raises(PasserbyError, match="your own process"):
        passerby.run(clip, out=tmp_path / "out", detector=squares.detect, cluster=scheduler)
