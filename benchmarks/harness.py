"""Times whole processes, with their peak memory.

An area is a module of this package with `cases(bench)`, which yields each `Case` once its inputs are written.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

Command = Sequence[object]


@dataclass(frozen=True)
class Bench:
    """`work` holds the area's inputs, which later runs may reuse. `out` is emptied before each timing.

    `data` is the folder of real cohorts and slides, if there is one.
    """

    work: Path
    out: Path
    data: Path | None


@dataclass(frozen=True)
class Case:
    """One job through the command line and the Python API, against a peer or a floor.

    `target` is the least acceptable speed-up, the peer's time over ours: 2 is twice as fast as a peer, and
    1 / 3 is within three times a floor. `peer_scale` extrapolates a peer that does part of the job; say so in
    `peer_name`. Cases with the same `peer` share its timing.
    """

    name: str
    cli: Command | None
    api: Command | None
    peer: Command
    peer_name: str
    target: float | None = None
    peer_scale: float = 1
    repeats: int = 1
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float


def program(name: str, *arguments: object) -> Command:
    """One of the installed commands: `program("labels", "build", ...)`."""
    return [Path(sys.executable).with_name(name), *arguments]


def python(code: str, *arguments: object) -> Command:
    """A Python process; the arguments are its `sys.argv[1:]`."""
    return [sys.executable, "-c", code, *arguments]


def bare_read(*tables: Path) -> Command:
    """The floor for a job on tables: a process that only reads them with pandas."""
    code = (
        "import sys, pandas\n"
        "for path in sys.argv[1:]:\n"
        "    pandas.read_csv(path, sep=',' if '.csv' in path else '\\t', low_memory=False)"
    )
    return python(code, *tables)


def measure(command: Command, out: Path, repeats: int = 1, env: dict[str, str] | None = None) -> Timing:
    """The quickest of `repeats` runs."""
    return min((_run(command, out, env or {}) for _ in range(repeats)), key=lambda timing: timing.seconds)


def _run(command: Command, out: Path, env: dict[str, str]) -> Timing:
    shutil.rmtree(out, ignore_errors=True)
    with tempfile.TemporaryFile() as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([str(part) for part in command], stdout=log, stderr=log, env=os.environ | env)
        while process.poll() is None:
            # Sampled over the whole process tree, since workers count too; less often as the run gets long.
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])
                )
            with suppress(psutil.TimeoutExpired):
                process.wait(min(0.25, 0.02 + (time.perf_counter() - start) / 50))
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(
                f"{command} failed:\n{log.read().decode(errors='replace')[-3000:]}"
            )
    return Timing(seconds, peak / 1e6)
