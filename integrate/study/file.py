"""Reading and checking a study file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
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
_NAME_OR_PATH = ("biomarker", "encoder", "catalogue")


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


def read_study(path: PathLike) -> Study:
    path = Path(path)
    values = read_toml(path)
    tables = {name: values.pop(name) for name in STAGES if isinstance(values.get(name), dict)}
    outline = validate(_Outline, values, path)
    return Study(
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
    """A bare word stays a name even beside a folder called the same, which is often the study's own output."""
    is_path = text.endswith(".toml") or (Path(text).name != text and _beside(text, study).exists())
    return str(_beside(text, study)) if is_path else text
