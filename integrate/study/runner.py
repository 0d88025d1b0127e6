"""Running one stage for one cohort, with the options that reach it."""

import inspect
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import labels
from integrate.study.file import Options, Study
from integrate.study.reuse import run_unless_current, summary_of
from integrate.study.stages import STAGES
from labels.core.progress import note

FOLDERS = {"embed": "features", "train": "model", "predict": "predictions"}


@dataclass(frozen=True)
class Step:
    """A stage that a study went through. `cohort` is empty for the training cohort."""

    cohort: str
    stage: str
    folder: Path
    reused: bool
    seconds: float


@dataclass
class Runner:
    """One cohort of a study, and what has been made for it so far."""

    study: Study
    name: str
    inputs: Options
    root: Path
    steps: list[Step] = field(default_factory=list)
    failed_slides: set[str] = field(default_factory=set)

    def folder(self, stage: str) -> Path:
        return self.root / FOLDERS.get(stage, stage)

    def options(self, stage: str, **wired: Any) -> Options:
        """The study's settings, then the cohort's, then the stage's own table, then earlier stages' files."""
        takes = inspect.signature(STAGES[stage].function).parameters
        shared = {name: value for name, value in self.study.shared.items() if name in takes}
        own = {name: value for name, value in self.inputs.items() if name in STAGES[stage].options}
        options = shared | own | self.study.stages.get(stage, {}) | wired
        if stage in ("predict", "explain") and "slide_mpp" not in options:
            options["slide_mpp"] = self.options("embed").get("slide_mpp")
        if stage in ("train", "predict") and not options.get("slides"):
            options.pop("slide_mpp", None)
        return {name: value for name, value in options.items() if value is not None}

    def run(self, stage: str, **wired: Any) -> Path:
        """Run a stage, unless its folder is up to date. Returns the folder."""
        options, folder = self.options(stage, **wired), self.folder(stage)
        start = self._announce(stage)
        ran = run_unless_current(
            folder,
            options | _biomarker_contents(options),
            lambda: STAGES[stage].function(**options, out=folder),
        )
        if not ran:
            note("Up to date.")
        self.failed_slides.update(summary_of(folder).get("failed_slides", ()))
        self.steps.append(Step(self.name, stage, folder, not ran, time.monotonic() - start))
        return folder

    def embed(self, slides: list[Path]) -> list[Path]:
        """The feature files of these slides. Embedding keeps track of its own work, slide by slide."""
        folder = self.folder("embed")
        start = self._announce("embed")
        before = {file: file.stat().st_mtime_ns for file in folder.glob("*.h5")}
        rows = STAGES["embed"].function(slides, **self.options("embed"), out=folder)
        done = rows["status"] == "done"
        files = [folder / name for name in rows["features"][done]]
        self.failed_slides.update(rows["slide_id"][~done])
        reused = all(before.get(file) == file.stat().st_mtime_ns for file in files)
        self.steps.append(Step(self.name, "embed", folder, reused, time.monotonic() - start))
        return files

    def _announce(self, stage: str) -> float:
        note(f"\n== {STAGES[stage].title}" + (f" ({self.name})" if self.name else ""))
        return time.monotonic()


def _biomarker_contents(options: Options) -> Options:
    """A biomarker is known by what its file says, not by its name."""
    if "biomarker" not in options:
        return {}
    settings = labels.load_biomarker(options["biomarker"])
    return {"biomarker": settings.model_dump(mode="json"), "biomarker files": list(settings.files().values())}
