"""Builds fork from a process that has imported TensorRT already."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import is_gone, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def pids(file):
    return [int(word) for word in Path(file).read_text().split()] if Path(file).exists() else []


@pytest.fixture
def counted(classic, diagnosed, monkeypatch):
    """Diagnoses a Softmax that fails in FP16, and notes in a file each process that imports the stand-in."""
    classic("half_only")
    monkeypatch.setenv("STANDIN_IMPORTS", "imports")
    flags = ["--fp16", "--optShapes=x:1x3x8x8"]
    return lambda: diagnosed("image_attention", flags, builder="tensorrt", fix=False)


def test_only_confirming_builds_import_again(counted):
    diagnosis = counted()
    needed = 1 + diagnosis.builds_by_stage["confirm"]
    assert needed <= len(pids("imports")) <= needed + 1 < diagnosis.builds  # one may be left waiting
    assert "a word from the import" in Path(diagnosis.log).read_text()
    assert all(map(is_gone, pids("imports")))


def test_an_import_that_starts_a_thread_is_never_forked(counted, monkeypatch):
    monkeypatch.setenv("STANDIN_THREAD", "1")
    diagnosis = counted()
    assert len(pids("imports")) == 1 + diagnosis.builds
    assert len(diagnosis.reproducers[0].nodes) == 1


@pytest.fixture
def stalled_run(classic, model):
    classic("stall")
    command = [sys.executable, "-m", "trtdoctor", "diagnose", model("healthy")[0], "--no-reduce", "--no-fix"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        wait_until(lambda: pids("stalled"))
        yield process
        process.kill()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_fork_outlives_its_run(stalled_run, how):
    stalled_run.send_signal(how)
    assert ("build-stalled" in stalled_run.communicate()[0]) == (how == signal.SIGINT)
    wait_until(lambda: all(map(is_gone, pids("stalled"))))


@pytest.mark.parametrize("victim", [0, 1], ids=["worker", "preloader"])
def test_a_killed_process_ends_the_build(stalled_run, victim):
    os.kill(pids("stalled")[victim], signal.SIGKILL)
    assert "SIGKILL" in stalled_run.communicate()[0]
    wait_until(lambda: all(map(is_gone, pids("stalled"))))
