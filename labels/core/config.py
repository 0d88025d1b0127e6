"""TOML settings files, checked against a pydantic model."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from labels.core.errors import InputError
from labels.core.files import PathLike

MAX_BYTES = 1 << 20


class Settings(BaseModel):
    """A table of settings in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def read_toml(path: PathLike) -> dict[str, Any]:
    if Path(path).stat().st_size > MAX_BYTES:
        raise InputError(path, problem="a settings file cannot be over 1 MiB", fix="Check the path.")
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(path, problem="this is not UTF-8 text", fix="Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            path,
            problem=f"this is not valid TOML: {error}",
            fix='Write each setting as name = value, with text in straight "quotes" and a point in decimals.',
        ) from error


def validate[Model: BaseModel](
    model: type[Model], values: Mapping[str, Any], path: PathLike, context: Any = None
) -> Model:
    """Check `values`, read from `path`, and report the first fault with its line."""
    try:
        return model.model_validate(values, context=context)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        keys = [part for part in fault["loc"] if isinstance(part, str)]
        name = ".".join(keys) or "settings"
        problem, fix = {
            "extra_forbidden": (
                f"{name} is not a known setting",
                "Check its spelling and its table, or remove it.",
            ),
            "missing": (f"{name} is missing", "Add it."),
        }.get(fault["type"], (f"{name}: {fault['msg'].removeprefix('Value error, ')}", "Correct the value."))
        line = None if fault["type"] == "missing" else line_of(keys, path)
        raise InputError(path, line=line, problem=problem, fix=fix) from error


def line_of(keys: list[str], path: PathLike) -> int | None:
    """A setting's line. The keys are followed down the file, since a name may stand in several tables."""
    lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    found = 0
    for key in keys:
        pattern = re.compile(rf"\s*\[*(\w+\.)*{re.escape(key)}\s*[=\].]")
        start = max(found - 1, 0)
        found = next((n for n, text in enumerate(lines[start:], start + 1) if pattern.match(text)), found)
    return found or None
