import os
import shutil
import subprocess
import sys
import time

import pytest

from histo import hardware
from histo.jobs import Slurm, run_jobs
from labels.core.errors import InputError, UsageError


def test_on_one_device_jobs_run_here_in_order():
    assert run_jobs(lambda job, device: (job, device, os.getpid()), [2, 1], device="cpu") == [
        (2, "cpu", os.getpid()),
        (1, "cpu", os.getpid()),
    ]


def meet(folder, device):
    """Return only once two devices are at work together."""
    (folder / device).touch()
    deadline = time.monotonic() + 60
    while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    return device, os.getpid()


def test_each_gpu_gets_a_process_of_its_own(tmp_path, monkeypatch, request):
    monkeypatch.setattr(hardware, "gpu_count", lambda: 2)
    monkeypatch.syspath_prepend(request.config.rootpath)
    used = set(run_jobs(meet, [tmp_path] * 5))
    assert sorted(device for device, _ in used) == ["cuda:0", "cuda:1"]
    assert len({process for _, process in used}) == 2


SCRIPT = """
import logging, time
from histo import hardware, jobs
from labels.core.progress import note
hardware.gpu_count = lambda: 2
logging.getLogger("genoslide").setLevel("INFO")
print("started", flush=True)
jobs.run_jobs(lambda seconds, device: (note(device), time.sleep(seconds)), [0, 600])
"""


def test_a_plain_script_runs_once_shows_each_gpus_notes_and_leaves_nothing_when_killed(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], **pipes) as run:
        lines = sorted(run.stdout.readline().strip() for _ in range(3))
        run.kill()
        # The workers share this pipe, which therefore ends only when they do.
        assert "started" not in run.communicate(timeout=30)[0]
    assert lines == ["cuda:0", "cuda:1", "started"]


def refuse(job, device):
    raise InputError(job, problem="it is empty", fix="Fill it.")


def test_an_error_on_one_gpu_reaches_the_caller_whole(monkeypatch, request):
    monkeypatch.setattr(hardware, "gpu_count", lambda: 2)
    monkeypatch.syspath_prepend(request.config.rootpath)
    with pytest.raises(InputError, match="a: it is empty"):
        run_jobs(refuse, ["a", "b"])


def test_a_device_that_is_not_here_is_refused(monkeypatch):
    monkeypatch.setattr(hardware, "gpu_count", lambda: 0)
    with pytest.raises(UsageError, match="no device cuda here"):
        run_jobs(print, [1], device="cuda")


def test_submitted_jobs_come_back_in_order_and_leave_no_pickles(tmp_path):
    results = run_jobs(os.path.join, ["a", "b"], device="cpu", slurm=Slurm(cluster="local"), logs=tmp_path)
    assert results == ["a/cpu", "b/cpu"]
    assert not list(tmp_path.rglob("*.pkl"))


def test_a_job_that_does_not_come_back_is_reported(tmp_path):
    with pytest.raises(InputError, match="1 of 2 jobs did not come back"):
        run_jobs(os.path.join, ["a", None], device="cpu", slurm=Slurm(cluster="local"), logs=tmp_path)


def test_slurm_without_sbatch_says_so(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    with pytest.raises(UsageError, match="needs sbatch"):
        run_jobs(print, [1], slurm=Slurm())


@pytest.mark.parametrize("squeue", ["true", "echo 'Invalid job id specified' >&2; exit 1"])
def test_jobs_that_leave_the_queue_without_a_result_end_the_wait(tmp_path, monkeypatch, squeue):
    for name, script in {"sbatch": "echo Submitted batch job 5", "srun": "true", "squeue": squeue}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    slurm = Slurm(partition="gpu", gpus=1, options={"account": "lab"})
    with pytest.raises(InputError, match="2 of 2 jobs did not come back: 5_0, 5_1"):
        run_jobs(os.path.join, ["a", "b"], slurm=slurm, logs=tmp_path)
    script = next(tmp_path.rglob("5_submission.sh")).read_text()
    assert all(
        f"--{asked}" in script for asked in ("partition=gpu", "gpus-per-node=1", "account=lab", "array=0-1")
    )
