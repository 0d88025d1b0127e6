"""Run a list of jobs here, over this machine's GPUs, or on a Slurm cluster."""

import itertools
import logging
import os
import shutil
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from histo.hardware import find_devices
from labels.core.errors import InputError, UsageError, listing
from labels.core.progress import log, note

QUEUE_CHECK_SECONDS = 20


@dataclass(frozen=True)
class Slurm:
    """What each job asks of the cluster."""

    partition: str | None = None
    cpus: int = 8
    gpus: int = 0
    memory_gb: int = 16
    minutes: int = 720
    options: dict[str, Any] = field(default_factory=dict)
    """Further sbatch options, such as {"account": "lab"}."""
    cluster: Literal["slurm", "local"] = "slurm"
    """`local` runs the same submission as processes on this machine, to try it out."""


def run_jobs[Job, Result](
    work: Callable[[Job, str], Result],
    jobs: Sequence[Job],
    *,
    device: str = "auto",
    slurm: Slurm | None = None,
    logs: Path = Path("slurm"),
) -> list[Result]:
    """Call `work(job, device)` for each job and return the results in order.

    With one device the jobs run in this process. With several GPUs they are dealt to a process for
    each, and with `slurm` they form a job array that writes to `logs`; in both
    cases `work`, the jobs and the results must be picklable.
    """
    if slurm is not None:
        return _run_on_cluster(work, jobs, device, slurm, logs)
    devices = find_devices(device)[: max(1, len(jobs))]
    if len(devices) == 1:
        return [work(job, devices[0]) for job in jobs]
    # loky, since multiprocessing would run the caller's script again in each process.
    from loky import ProcessPoolExecutor

    start = {"initializer": _start_worker, "initargs": (os.getpid(), log.getEffectiveLevel())}
    processes = {name: ProcessPoolExecutor(1, **start) for name in devices}
    try:
        turns = zip(jobs, itertools.cycle(devices))
        running = [processes[name].submit(work, job, name) for job, name in turns]
        return [job.result() for job in running]
    finally:
        for process in processes.values():
            process.shutdown(kill_workers=True)


def _start_worker(parent: int, log_level: int) -> None:
    log.addHandler(logging.StreamHandler())
    log.setLevel(log_level)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """A worker that outlived a killed run would hold its GPU and its locks."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _run_on_node[Job, Result](work: Callable[[Job, str], Result], job: Job, device: str) -> Result:
    return work(job, find_devices(device)[0])


def _run_on_cluster[Job, Result](
    work: Callable[[Job, str], Result], jobs: Sequence[Job], device: str, slurm: Slurm, logs: Path
) -> list[Result]:
    import submitit

    if slurm.cluster == "slurm" and shutil.which("sbatch") is None:
        raise UsageError("--slurm needs sbatch, which is not on the PATH. Run it on a login node.")
    folder = logs.resolve() / uuid.uuid4().hex[:8]
    executor = submitit.AutoExecutor(folder, cluster=slurm.cluster)
    executor.update_parameters(
        name="genoslide",
        cpus_per_task=slurm.cpus,
        mem_gb=slurm.memory_gb,
        timeout_min=slurm.minutes,
        slurm_partition=slurm.partition,
        slurm_additional_parameters=slurm.options,
        **({"gpus_per_node": slurm.gpus} if slurm.gpus else {}),
    )
    submitted: list[Any] = []
    try:
        submitted = executor.map_array(_run_on_node, [work] * len(jobs), jobs, [device] * len(jobs))
        note(f"Submitted {len(submitted)} jobs and waiting for them. Their logs are in {folder}.")
        _wait(submitted, slurm)
        returned = [job for job in submitted if job.paths.result_pickle.exists() and not job.exception()]
        if lost := [job.job_id for job in submitted if job not in returned]:
            raise InputError(
                folder,
                problem=f"{len(lost)} of {len(jobs)} jobs did not come back: {listing(lost)}",
                fix="Their logs are in that folder. Run the command again to finish the rest.",
            )
        return [job.result() for job in submitted]
    except submitit.core.utils.FailedJobError as error:
        raise UsageError(f"Slurm refused the jobs: {error}") from None
    except KeyboardInterrupt:
        for job in submitted:
            job.cancel(check=False)
        raise
    finally:
        # submitit passes jobs through pickles, which must not stay among the results.
        for pickled in folder.glob("*.pkl"):
            pickled.unlink()


def _wait(submitted: list[Any], slurm: Slurm) -> None:
    """Return once every job has a result or has left the queue.

    submitit's own wait asks sacct, and so never ends for a cancelled job on a cluster without accounting.
    """
    if slurm.cluster == "local":
        for job in submitted:
            job.wait()
        return
    in_queue = True
    for second in itertools.count(1):
        if all(job.paths.result_pickle.exists() for job in submitted):
            return
        if second % QUEUE_CHECK_SECONDS == 0:
            # One more round after the queue empties lets a shared disk show the last results.
            if not in_queue:
                return
            in_queue = _is_queued(submitted[0].job_id.partition("_")[0])
        time.sleep(1)


def _is_queued(array: str) -> bool:
    answer = subprocess.run(["squeue", "--noheader", "--jobs", array], capture_output=True, text=True)
    if answer.returncode:  # Slurm has forgotten the jobs, or is too busy to answer
        return "Invalid job id" not in answer.stderr
    return bool(answer.stdout.strip())
