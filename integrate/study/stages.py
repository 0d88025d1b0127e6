"""The commands that a study runs. Their own options are the study file's keys, so the two cannot drift."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import click


@dataclass(frozen=True)
class Stage:
    """`wired` are the options that the study fills in itself, from earlier stages."""

    package: str
    command: str
    function_name: str
    wired: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.package} {self.command}"

    @property
    def function(self) -> Callable[..., Any]:
        return getattr(import_module(self.package), self.function_name)

    @cached_property
    def options(self) -> dict[str, click.Parameter]:
        """What a study file may set. Slurm has a table of its own."""
        parameters = import_module(f"{self.package}.commands.{self.command}").command.params
        fixed = ("out", "shard", *self.wired)
        return {p.name: p for p in parameters if p.name not in fixed and not p.name.startswith("slurm")}


STAGES = {
    "labels": Stage("labels", "build", "build_labels", ("biomarker", "evidence")),
    "screen": Stage("labels", "screen", "screen_genes"),
    "embed": Stage("histo", "embed", "embed_slides", ("slides",)),
    "train": Stage("histo", "train", "train_model", ("labels", "features", "slides")),
    "predict": Stage("histo", "predict", "predict_cases", ("model", "features", "slides")),
    "evaluate": Stage(
        "histo",
        "evaluate",
        "evaluate_predictions",
        ("predictions", "truth", "column", "positive", "negative"),
    ),
    "explain": Stage("histo", "explain", "explain_model", ("model", "labels", "features", "slides")),
    "audit": Stage(
        "integrate", "audit", "audit_predictions", ("predictions", "evidence", "labels", "explanations")
    ),
    "discover": Stage("integrate", "discover", "discover_features", ("cases",)),
    "profile": Stage("integrate", "profile", "profile_classes", ("predictions", "evidence")),
}

COHORT_OPTIONS: dict[str, click.Parameter] = {
    **{name: option for stage in ("labels", "screen") for name, option in STAGES[stage].options.items()},
    **{name: STAGES["embed"].options[name] for name in ("slide_mpp", "regions")},
    **{name: STAGES["audit"].options[name] for name in ("include", "annotations")},
    **{
        name: click.Option([f"--{name}"], type=click.Path(exists=True), multiple=True)
        for name in ("slides", "features", "labels", "evidence")
    },
}
"""What describes a cohort. Each key reaches every stage that has an option of its name."""
del COHORT_OPTIONS["biomarker"]
