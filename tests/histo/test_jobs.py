import os
import shutil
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
