"""The output folder of `histo embed`, which grows slide by slide and which shards share."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from histo.features.store import feature_path, read_attrs, verify
from histo.slides.finding import QC_SUFFIX
from labels.core.errors import InputError, UsageError, listing
from labels.core.files import publish, read_json, safe_name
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


def count_tiles(count: int) -> str:
    """`1 tile`, `2,000 tiles`."""
    return "1 tile" if count == 1 else f"{count:,} tiles"


class FeatureFolder:
    """Each slide has its own lock, files and record, so that no run waits for or undoes another's."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._private = root / ".genoslide" / "slides"

    def claim(self) -> None:
        """Refuse a folder whose summary files are not ours."""
        foreign = [name for name in SUMMARY_FILES if os.path.lexists(self.root / name)]
        if foreign and not self._private.is_dir() and not self._is_copy():
            raise UsageError(
                f"{self.root} already holds {listing(foreign)}, which `histo embed` did not write.\n"
                "Move that away, or choose another --out."
            )
        self._private.mkdir(parents=True, exist_ok=True)

    def mark_unfinished(self) -> None:
        """Remove run.json, which must not vouch for a folder that is changing."""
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

    def slide_lock(self, slide_id: str) -> FileLock:
        """Held while one slide's files change."""
        return FileLock(self._file(slide_id, ".lock"))

    @contextmanager
    def staged(self, path: Path) -> Iterator[Path]:
        """A scratch file that becomes `path` if the block ends well. Hold the lock that guards `path`.

        Its name is fixed, so that it overwrites what a killed run left.
        """
        scratch = self._private / f"{path.name}.unfinished"
        try:
            yield scratch
            path.parent.mkdir(exist_ok=True)
            publish(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)

    def require_replaceable(self, slide_id: str) -> None:
        """Raise if the slide's feature file would overwrite another tool's."""
        path = feature_path(self.root, slide_id)
        if not os.path.lexists(path):
            return
        try:
            ours = "fingerprint" in read_attrs(path)
        except InputError:
            ours = self.has_features(slide_id)
        if not ours:
            raise InputError(
                path,
                problem="the file is already there, and `histo embed` did not write it",
                fix="Move it away, or choose another --out.",
            )

    def has_features(self, slide_id: str) -> bool:
        """Whether some run of ours left a feature file for the slide."""
        return feature_path(self.root, slide_id).exists() and self.qc_path(slide_id).exists()

    def is_finished(self, slide_id: str, fingerprint: str | None) -> bool:
        """Whether the slide's feature file is whole and was made from the same inputs."""
        path = feature_path(self.root, slide_id)
        try:
            if read_attrs(path).get("fingerprint") != fingerprint:
                return False
            verify(path)
        except InputError:
            return False
        return True

    def save(self, record: SlideRecord) -> None:
        """Remember a slide's latest outcome, for whichever shard writes slides.tsv."""
        path = self._file(record.slide_id, ".json")
        if _read_record(path) != record:
            with self.staged(path) as scratch:
                scratch.write_text(json.dumps(asdict(record)), encoding="utf-8")

    def records(self) -> dict[str, SlideRecord]:
        """Every slide that failed here or whose features are still here."""
        records = (_read_record(file) for file in self._private.glob("*.json"))
        return {
            record.slide_id: record
            for record in records
            if record and (record.status == "failed" or feature_path(self.root, record.slide_id).exists())
        }


def _read_record(file: Path) -> SlideRecord | None:
    """The next run over a slide mends a record that is missing or damaged."""
    try:
        return SlideRecord(**read_json(file))
    except (FileNotFoundError, InputError, TypeError):
        return None
