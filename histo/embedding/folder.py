"""The output folder of `histo embed`, which grows slide by slide and which shards share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from histo.features.store import feature_path, read_attrs, verify
from histo.slides.finding import QC_SUFFIX
from labels.core.errors import InputError, UsageError, listing
from labels.core.files import publish, read_json, safe_name, write_json
from labels.core.outputs import RUN_FILE

SUMMARY_FILES = ("slides.tsv", "report.html", RUN_FILE)


@dataclass(frozen=True)
class SlideRecord:
    """What happened to one slide: a row of slides.tsv."""

    slide_id: str
    status: Literal["done", "failed", "pending"]
    path: str
    tiles: int | None = None
    pen_tiles: int | None = None
    blurred_tiles: int | None = None
    slide_mpp: float | None = None
    mpp_from: str | None = None
    encoder: str | None = None
    mpp: float | None = None
    precision: str | None = None
    features: str | None = None
    qc: str | None = None
    problem: str | None = None
    fix: str | None = None
    settings: str | None = None
    """A digest, equal for slides that were embedded alike."""
    fingerprint: str | None = None


class FeatureFolder:
    """Each slide has its own lock, files and record, so that no run waits for or undoes another's."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._private = root / ".genoslide" / "slides"

    def claim(self) -> None:
        """Refuse a folder whose summary files are not ours, and mark it as unfinished."""
        foreign = [name for name in SUMMARY_FILES if os.path.lexists(self.root / name)]
        if foreign and not self._private.is_dir() and not self._is_copy():
            raise UsageError(
                f"{self.root} already holds {listing(foreign)}, which `histo embed` did not write.\n"
                "Move that away, or choose another --out."
            )
        self._private.mkdir(parents=True, exist_ok=True)
        with self.summary_lock():
            (self.root / RUN_FILE).unlink(missing_ok=True)

    def _is_copy(self) -> bool:
        """Whether this is one of our folders, copied without its hidden files."""
        run = read_json(self.root / RUN_FILE) if (self.root / RUN_FILE).exists() else None
        return isinstance(run, dict) and run.get("command") == "histo embed"

    def summary_lock(self) -> FileLock:
        """Held while the files that describe the whole folder change."""
        return FileLock(self._private.with_name("summary.lock"))

    def _file(self, slide_id: str, suffix: str) -> Path:
        return self._private / f"{safe_name(slide_id)}{suffix}"

    def qc_path(self, slide_id: str) -> Path:
        """Where a slide's QC picture is."""
        return self.root / "qc" / f"{safe_name(slide_id)}{QC_SUFFIX}"

    def preview_path(self, slide_id: str) -> Path:
        """Where the small copy of it for the cohort's page is."""
        return self._file(slide_id, ".preview")

    @contextmanager
    def working_on(self, slide_id: str) -> Iterator[Path]:
        """Hold a slide and give a scratch path, which also overwrites what a killed run left."""
        partial = self._file(slide_id, ".unfinished")
        with FileLock(self._file(slide_id, ".lock")):
            try:
                yield partial
            finally:
                partial.unlink(missing_ok=True)

    def require_replaceable(self, slide_id: str) -> None:
        """Raise if the slide's feature file would overwrite another tool's."""
        path = feature_path(self.root, slide_id)
        if not os.path.lexists(path):
            return
        try:
            ours = "fingerprint" in read_attrs(path)
        except InputError:
            ours = self._file(slide_id, ".written").exists()
        if not ours:
            raise InputError(
                path,
                problem=f"{path.name} is already there, and `histo embed` did not write it",
                fix="Move it away, or choose another --out.",
            )

    def publish_features(self, slide_id: str, partial: Path) -> None:
        """Put a whole feature file in place."""
        path = feature_path(self.root, slide_id)
        publish(partial, path)
        write_json(self._file(slide_id, ".written"), _stamp(path))

    def save(self, record: SlideRecord) -> None:
        """Remember a slide's outcome. A failure is kept beside earlier finished work, not in its place."""
        write_json(self._file(record.slide_id, f".{record.status}"), asdict(record))
        if record.status == "done":
            self.forget_failure(record.slide_id)

    def forget_failure(self, slide_id: str) -> None:
        """Drop the record of an earlier failure."""
        self._file(slide_id, ".failed").unlink(missing_ok=True)

    def finished(self, slide_id: str, fingerprint: str) -> SlideRecord | None:
        """The slide's record, if its feature file is whole and was made from the same inputs."""
        path = feature_path(self.root, slide_id)
        record = _read_record(self._file(slide_id, ".done"))
        if record is None or record.fingerprint != fingerprint:
            return None
        with suppress(InputError, FileNotFoundError):
            if read_json(self._file(slide_id, ".written")) != _stamp(path):
                verify(path)
            return record if read_attrs(path).get("fingerprint") == fingerprint else None
        return None

    def records(self) -> dict[str, SlideRecord]:
        """Every slide that failed here or whose features are still here."""
        files = [*self._private.glob("*.done"), *self._private.glob("*.failed")]
        records = (_read_record(file) for file in files)
        return {
            record.slide_id: record
            for record in records
            if record and (record.status == "failed" or feature_path(self.root, record.slide_id).exists())
        }


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _read_record(file: Path) -> SlideRecord | None:
    """A record that is missing or damaged only means that its slide is embedded again."""
    try:
        return SlideRecord(**read_json(file))
    except (FileNotFoundError, InputError, TypeError):
        return None
