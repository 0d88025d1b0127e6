"""Output folders: one run at a time, nothing half-written, and nobody else's files touched."""

import csv
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from labels.core.errors import InputError, UsageError, listing
from labels.core.files import PathLike, as_list, fingerprint, publish, read_json, write_json

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
RUN_FILE = "run.json"
_PRIVATE = ".genoslide"
_ROWS_AT_ONCE = 100_000
_LIBRARIES = (
    "numpy",
    "pandas",
    "scipy",
    "sklearn",
    "pysam",
    "cyvcf2",
    "torch",
    "timm",
    "openvino",
    "openslide",
)


def check_format(source: object, found: Any) -> None:
    """Refuse something stored by a later release."""
    if found not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            source,
            problem=f"its format version is {found}, and this release reads up to {FORMAT_VERSION}",
            fix="Upgrade genoslide.",
        )


def run_record(command: str, settings: Mapping[str, Any], inputs: Mapping[str, Any]) -> dict[str, Any]:
    """What run.json says about a run. `inputs` maps an option to its files, folders or DataFrames."""
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {
        "format_version": FORMAT_VERSION,
        "command": command,
        "settings": dict(settings),
        "seed": settings.get("seed"),
        "versions": {"genoslide": version("genoslide"), "python": sys.version.split()[0], **loaded},
        "inputs": {
            option: [
                {"path": str(item) if _is_path(item) else None, "fingerprint": fingerprint(item)}
                for item in as_list(sources)
            ]
            for option, sources in inputs.items()
            if as_list(sources)
        },
    }


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def write_tsv(path: Path, frame: "pd.DataFrame") -> None:
    """Several times quicker than `to_csv` with a float format."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(frame.columns)
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            part = frame.iloc[start : start + _ROWS_AT_ONCE]
            writer.writerows(zip(*(_cells(column) for _, column in part.items()), strict=True))


def _cells(column: "pd.Series") -> list[Any]:
    values = column.to_numpy(object, na_value=None).tolist()
    if column.dtype.kind == "f":
        return [None if value is None else f"{value:.10g}" for value in values]
    return values


@contextmanager
def locked(folder: Path, name: str = "run") -> Iterator[None]:
    """Hold the folder against other runs. The system frees the lock when a run is killed."""
    (folder / _PRIVATE).mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / _PRIVATE / f"{name}.lock", blocking=False).acquire()
    except Timeout:
        raise UsageError(
            f"Another run is writing to {folder}.\nWait for it, or choose another --out."
        ) from None
    with held:
        yield


class OutputFolder:
    """Collects a command's files out of sight, then puts them in place with run.json last.

        with OutputFolder(out, "labels build", settings={...}, inputs={"mutations": paths}) as folder:
            folder.table("labels.tsv", frame)
            report.save(folder.path("report.html"))

    Enter it before long work, so that a busy or foreign folder is refused at once. If the block
    fails, earlier results stay as they were. `settings`, `inputs` and `summary` may be added to
    inside the block.
    """

    def __init__(
        self,
        out: PathLike,
        command: str,
        *,
        settings: Mapping[str, Any] | None = None,
        inputs: Mapping[str, Any] | None = None,
    ) -> None:
        self.root, self.command = Path(out), command
        self.settings, self.inputs = dict(settings or {}), dict(inputs or {})
        self.summary: dict[str, Any] = {}
        self._staging = self.root / _PRIVATE / "staging"
        self._ledger = self.root / _PRIVATE / "written.json"
        self._work = self.root / _PRIVATE / "work"

    def path(self, name: str) -> Path:
        """Where to write the file that will become `name`, which may lie in a subfolder."""
        path = self._staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def table(self, name: str, frame: "pd.DataFrame") -> None:
        write_tsv(self.path(name), frame)

    def json(self, name: str, value: Any) -> None:
        write_json(self.path(name), value)

    def checkpoints(self, key: str) -> Path:
        """A folder that outlives an interrupted run and goes once a run ends well.

        `key` is a digest of all that the saved work depends on.
        """
        (self._work / key).mkdir(parents=True, exist_ok=True)
        return self._work / key

    def __enter__(self) -> "OutputFolder":
        self._session = self._run()
        self._session.__enter__()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._session.__exit__(*failure)

    @contextmanager
    def _run(self) -> Iterator[None]:
        with locked(self.root):
            ours = self._written_before()
            self._refuse_foreign([RUN_FILE, "report.html"], ours)
            shutil.rmtree(self._staging, ignore_errors=True)
            self._staging.mkdir()
            try:
                yield
                self._commit(ours)
            finally:
                shutil.rmtree(self._staging, ignore_errors=True)

    def _written_before(self) -> set[str]:
        """The files that this command wrote here. The ledger exists only while they are being replaced."""
        for path in (self._ledger, self.root / RUN_FILE):
            earlier = read_json(path) if path.exists() else None
            if not isinstance(earlier, dict) or "format_version" not in earlier:
                continue
            if earlier.get("command") != self.command:
                raise UsageError(
                    f"{self.root} holds the results of `{earlier.get('command')}`, which `{self.command}` "
                    "would overwrite.\nGive each command its own --out."
                )
            root = self.root.resolve()
            return {RUN_FILE} | {
                n for n in earlier.get("outputs", []) if root in (root / n).resolve().parents
            }
        return set()

    def _refuse_foreign(self, names: list[str], ours: set[str]) -> None:
        if foreign := [name for name in names if name not in ours and os.path.lexists(self.root / name)]:
            raise UsageError(
                f"{self.root} already holds {listing(foreign)}, which `{self.command}` did not write.\n"
                "Move that away, or choose another --out."
            )

    def _commit(self, ours: set[str]) -> None:
        files = (path for path in self._staging.rglob("*") if path.is_file())
        names = sorted(path.relative_to(self._staging).as_posix() for path in files)
        self._refuse_foreign(names, ours)
        given = {Path(item).resolve() for s in self.inputs.values() for item in as_list(s) if _is_path(item)}
        record = run_record(self.command, self.settings, self.inputs)
        write_json(self._staging / RUN_FILE, {**record, "summary": self.summary, "outputs": names})
        write_json(self._ledger, {**record, "outputs": sorted(ours.union(names))})
        # From here on nothing needs disk space, and without run.json a mix of two runs is not finished.
        (self.root / RUN_FILE).unlink(missing_ok=True)
        for stale in (self.root / name for name in ours.difference(names)):
            if stale.resolve() not in given:
                stale.unlink(missing_ok=True)
                with suppress(OSError):
                    stale.parent.rmdir()
        for name in [*names, RUN_FILE]:
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            publish(self._staging / name, self.root / name)
        self._ledger.unlink()
        shutil.rmtree(self._work, ignore_errors=True)
