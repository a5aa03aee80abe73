"""The commands, as real processes."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import squares
from filelock import FileLock

import passerby
from passerby.drawn.clip import Passer, write_clip

# Python imports this in every process, workers included, and it sees every use of the socket module.
SPY = """
import os, sys
def spy(event, args):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        with open(os.environ["SPY_LOG"], "a") as log:
            print(event, args, file=log)
        raise OSError("no network in this test")
sys.addaudithook(spy)
open(os.environ["SPY_LOG"] + f".{os.getpid()}", "w").close()
"""


def command(*arguments, cwd, start=("-m", "passerby"), **variables):
    arguments = [sys.executable, *start, *map(str, arguments)]
    return subprocess.run(arguments, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)


def assert_refused(result, *words):
    assert result.returncode == 2, result.stderr
    assert len(result.stderr.strip().splitlines()) == 1, result.stderr
    assert all(word in result.stderr for word in words), result.stderr


@pytest.fixture
def here(tmp_path):
    squares.film(tmp_path / "footage" / "2024-05-06_08-00-00.mp4", [squares.walker(2)], 0, 4)
    return tmp_path


def test_the_demo_counts_what_it_drew_and_check_and_export_read_it(teacher, tmp_path):
    result = command("demo", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "drawn" in result.stdout
    assert "Of the 12 crossings that were drawn, 12 were counted, and 0 more" in result.stdout
    summary = json.loads((tmp_path / "passerby-demo" / "run.json").read_text())
    assert (summary["detector"], summary["seconds_processed"]) == ("teacher", 25)

    checked = command("check", "passerby-demo", "passerby-demo/drawn-clip/crossings.csv", cwd=tmp_path)
    assert re.search(r"cyclist +4 +4 +1.000 +1.000 +1.000", checked.stdout)
    assert command("export", "passerby-demo", "--format", "mot", "--to", "mot", cwd=tmp_path).returncode == 0
    assert len((tmp_path / "mot" / "2024-05-06_08-00-00.txt").read_text().splitlines()) > 500

    moved = command(
        "run", "passerby-demo/drawn-clip/video", "--line", "300,200,300,350", "--out", "passerby-demo", cwd=tmp_path
    )
    assert "stored tracks" in moved.stdout
    assert len(squares.table(tmp_path / "passerby-demo" / "crossings.csv")) == 12


def test_with_the_model_cached_a_run_opens_no_connection(learned, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SPY)
    clip = write_clip(tmp_path, [Passer(passerby.Kind.CYCLIST, 1, "left", 240, 2, 1)], 31)
    for minute in range(1, 4):
        shutil.copy(clip, clip.with_name(f"2024-05-06_08-{minute:02}-00.mp4"))
    shutil.copytree(learned, tmp_path / "passerby-out")
    spying = {"PYTHONPATH": str(tmp_path), "SPY_LOG": str(tmp_path / "spy"), "CI": ""}  # OpenVINO is silent in CI.
    result = command("run", "video", "--site", "site.toml", "--workers", "2", cwd=tmp_path, **spying)
    assert result.returncode == 0, result.stderr
    assert [row["kind"] for row in squares.table(tmp_path / "passerby-out" / "crossings.csv")] == ["cyclist"] * 4
    assert len(list(tmp_path.glob("spy.*"))) >= 3
    assert not (tmp_path / "spy").exists()


def test_bad_input_gets_one_sentence_and_spoils_nothing(here):
    passerby.run(here / "footage", lines=[squares.LINE], out=here / "passerby-out", detector=squares.detect)
    before = (here / "passerby-out" / "counts.csv").read_bytes()
    (here / "empty").mkdir()
    (here / "broken.mp4").write_text("not a video")
    (here / "site.toml").write_text('timzone = "UTC"')
    for arguments, words in (
        (["nowhere"], ["nowhere"]),
        (["empty"], ["no video", "empty"]),
        (["broken.mp4"], ["broken.mp4"]),
        (["footage", "--site", "site.toml"], ["timzone", "timezone"]),
        (["footage", "--line", "400,0,400,100"], ["outside", "320×120"]),
        (["footage", "--detector", "yolo"], ["yolo", "student"]),
        (["footage", "--teacher", "empty"], ["model.safetensors", "empty"]),
    ):
        assert_refused(command("run", *arguments, cwd=here), *words)
    assert (here / "passerby-out" / "counts.csv").read_bytes() == before


def test_no_model_and_no_network(here):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_HUB_CACHE": str(here / "cache"), "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        assert_refused(command("run", "footage", cwd=here, PASSERBY_TEACHER="", **hub), "downloaded", "--teacher")


def test_a_full_disk_spoils_nothing(teacher, here):
    pytest.importorskip("resource")
    passerby.run(here / "footage", lines=[squares.LINE], out=here / "passerby-out", detector=squares.detect)
    before = (here / "passerby-out" / "counts.csv").read_bytes()
    full = "from resource import *; setrlimit(RLIMIT_FSIZE, (100, 100)); import passerby.__main__"
    result = command("run", "footage", cwd=here, start=("-c", full))
    assert_refused(result, "passerby-out")
    assert (here / "passerby-out" / "counts.csv").read_bytes() == before


def test_a_damaged_file_is_named_and_the_rest_counted(teacher, here):
    (here / "footage" / "2024-05-06_09-00-00.mp4").write_bytes(b"")
    result = command("run", "footage", "--line", "160,0,160,120", cwd=here)
    assert result.returncode == 1
    assert "2024-05-06_09-00-00.mp4" in result.stderr
    assert squares.table(here / "passerby-out" / "counts.csv")


def test_a_second_job_in_the_same_folder_is_refused(here):
    with FileLock(here / "passerby-out" / ".lock"):
        assert_refused(command("run", "footage", cwd=here), "Another job")


def test_the_documented_python_examples_run(teacher, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) >= 3
    exec("\n".join(examples), {})
