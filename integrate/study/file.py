"""Reading and checking a study file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click
from pydantic import ConfigDict, Field

from histo import Slurm
from integrate.study.stages import COHORT_OPTIONS, STAGES
from labels.core.config import Settings, line_of, read_toml, validate
from labels.core.errors import InputError, listing
from labels.core.files import PathLike, as_list

Options = dict[str, Any]
_NAME_OR_PATH = ("biomarker", "encoder")
_EMBED_OR_TRAIN = ("encoder", "weights", "mpp", "slide_mpp")
_NEED_EMBEDDING = ("regions", "tile_px", "tissue", "normalise", "precision")


class _Outline(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = ""
    biomarker: str | None = None
    seed: int = Field(default=0, ge=0, le=2**31)
    simulated: bool = False
    cohort: Options
    external: dict[str, Options] = Field(default_factory=dict)
    slurm: Slurm | None = None


@dataclass(frozen=True)
class Study:
    """A study file, with its paths made absolute and its values checked as the commands check them."""

    path: Path
    name: str
    biomarker: str | None
    shared: Options
    """What every stage gets, if it takes it: seed, simulated and slurm."""
    cohort: Options
    external: dict[str, Options]
    stages: dict[str, Options]
    """The tables named after stages; only those that the file has."""

    @property
    def learns_from_pixels(self) -> bool:
        """Whether the model reads slides with an encoder of its own, so that nothing is embedded."""
        train = self.stages.get("train", {})
        usual = "topk-rnn" if train.get("protocol") == "valieris" else None
        return train.get("architecture", usual) == "topk-rnn" and "features" not in self.cohort


def read_study(path: PathLike) -> Study:
    path = Path(path)
    values = read_toml(path)
    tables = {name: values.pop(name) for name in STAGES if isinstance(values.get(name), dict)}
    outline = validate(_Outline, values, path)
    study = Study(
        path=path,
        name=outline.name or path.stem,
        biomarker=outline.biomarker and _name_or_path(outline.biomarker, path),
        shared={"seed": outline.seed, "simulated": outline.simulated, "slurm": outline.slurm},
        cohort=_cohort(outline, outline.cohort, ["cohort"], path),
        external={
            name: _cohort(outline, keys, ["external", name], path) for name, keys in outline.external.items()
        },
        stages={name: _options(keys, STAGES[name].options, [name], path) for name, keys in tables.items()},
    )
    return _with_one_encoder(study)


def _with_one_encoder(study: Study) -> Study:
    """[embed] and [train] can both name the encoder. Hand it to the stage that reads the slides."""
    if "features" in study.cohort:
        return study
    to, other = ("train", "embed") if study.learns_from_pixels else ("embed", "train")
    stages = {name: dict(options) for name, options in study.stages.items()}
    for name in (name for name in _EMBED_OR_TRAIN if name in stages.get(other, {})):
        # The checks open the slides with the options of [embed], so that table keeps its own.
        value = stages[other].pop(name) if other == "train" else stages[other][name]
        if stages.setdefault(to, {}).setdefault(name, value) != value:
            problem = f"{name} differs between [embed] and [train]"
            line = line_of([other, name], study.path)
            raise InputError(study.path, line=line, problem=problem, fix="Give it once.")
    if study.learns_from_pixels:
        _check_pixels(study)
        shared = {name: value for name, value in stages["train"].items() if name in _EMBED_OR_TRAIN}
        stages["embed"] = stages.get("embed", {}) | shared
    return replace(study, stages=stages)


def _check_pixels(study: Study) -> None:
    cause = "topk-rnn reads whole slides with an encoder of its own"
    tables = {("cohort",): study.cohort, ("embed",): study.stages.get("embed", {})}
    for table, keys in [*tables.items(), *((("external", n), keys) for n, keys in study.external.items())]:
        for name in (name for name in ("features", *_NEED_EMBEDDING) if name in keys):
            raise InputError(
                study.path,
                line=line_of([*table, name], study.path),
                problem=f"{cause}, so it cannot use {name}",
                fix="Remove that and give slides, or run `histo embed` first and give [cohort] the features.",
            )


def _cohort(outline: _Outline, keys: Options, table: list[str], path: Path) -> Options:
    options = _options(keys, COHORT_OPTIONS, table, path)
    if "slides" not in options and "features" not in options:
        problem, fix = "names neither slides nor features", 'Add slides = "FOLDER" or features = "FOLDER".'
    elif table == ["cohort"] and not outline.biomarker and "labels" not in options:
        problem, fix = (
            "has nothing to train on",
            'Add biomarker = "cdh1" at the top, or labels = "FILE" here.',
        )
    else:
        return options
    raise InputError(path, line=line_of(table, path), problem=f"[{'.'.join(table)}] {problem}", fix=fix)


def _options(keys: Options, known: Mapping[str, click.Parameter], table: list[str], path: Path) -> Options:
    options = {}
    for key, value in keys.items():
        name = key.replace("-", "_")
        try:
            if name not in known:
                near = get_close_matches(name.lower(), known, n=1)
                problem = f"{key} is not a setting of [{'.'.join(table)}]"
                fix = f"Did you mean {near[0]}?" if near else f"It takes {listing(known, 40)}."
                raise InputError(path, line=line_of([*table, key], path), problem=problem, fix=fix)
            if value != []:
                options[name] = _convert(value, known[name], path)
        except click.BadParameter as error:
            raise InputError(
                path,
                line=line_of([*table, key], path),
                problem=f"{key}: {error.message}",
                fix="Correct it. A path is relative to the study file, and may use $VARIABLES.",
            ) from error
    return options


def _convert(value: Any, option: click.Parameter, path: Path) -> Any:
    items = as_list(value)
    if any(isinstance(item, dict | list) or item == "" for item in items) or (
        len(items) > 1 and not option.multiple
    ):
        raise click.BadParameter(
            "this takes " + ("a value or a list of them" if option.multiple else "one value")
        )
    converted: list[Any]
    if isinstance(option.type, click.Path):
        converted = [Path(option.type.convert(_beside(str(item), path), None, None)) for item in items]
    elif option.name in _NAME_OR_PATH:
        converted = [_name_or_path(str(item), path) for item in items]
    else:
        converted = [option.type.convert(str(item), None, None) for item in items]
    return converted if option.multiple else converted[0]


def _beside(text: str, study: Path) -> Path:
    return study.absolute().parent / Path(os.path.expandvars(text)).expanduser()


def _name_or_path(text: str, study: Path) -> str:
    """A bare word stays a name even beside a folder called the same, often the study's own output."""
    is_path = text.endswith(".toml") or (Path(text).name != text and _beside(text, study).exists())
    return str(_beside(text, study)) if is_path else text
