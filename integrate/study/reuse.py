"""Deciding, by fingerprint, whether a stage's folder already holds the answer."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from labels.core.files import as_list, digest, fingerprint, read_json, signature, write_json
from labels.core.outputs import RUN_FILE

_STAMP = ".study.json"
# Hashing a cohort's slides or features would take longer than some stages do.
_TOO_LARGE_TO_HASH = ("slides", "features", "bam")
_NO_EFFECT_ON_RESULTS = ("slurm", "device", "threads", "jobs")


def run_unless_current(folder: Path, options: Mapping[str, Any], run: Callable[[], object]) -> bool:
    """Call `run` unless `folder` holds, untouched, what these options gave before. Says whether it ran."""
    asked = {
        name: _described(name, value) for name, value in options.items() if name not in _NO_EFFECT_ON_RESULTS
    }
    key = digest([version("genoslide"), asked])
    if (folder / _STAMP).exists() and read_json(folder / _STAMP) == {"key": key, "outputs": _outputs(folder)}:
        return False
    (folder / _STAMP).unlink(missing_ok=True)
    run()
    # A slide that failed may be mended without any input here changing, so such a run is never final.
    if not summary_of(folder).get("failed_slides"):
        write_json(folder / _STAMP, {"key": key, "outputs": _outputs(folder)})
    return True


def summary_of(folder: Path) -> dict[str, Any]:
    return read_json(folder / RUN_FILE).get("summary", {})


def _described(name: str, value: Any) -> list[Any]:
    describe: Callable[[Any], str] = signature if name in _TOO_LARGE_TO_HASH else fingerprint
    return [describe(item) if isinstance(item, Path | pd.DataFrame) else item for item in as_list(value)]


def _outputs(folder: Path) -> str | None:
    if not (folder / RUN_FILE).exists():
        return None
    files = [folder / name for name in read_json(folder / RUN_FILE)["outputs"]]
    return digest([file.exists() and fingerprint(file) for file in files])
