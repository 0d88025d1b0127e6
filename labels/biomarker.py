"""Biomarkers: TOML files that name a rule kind and its thresholds."""

import pkgutil
from importlib import import_module
from pathlib import Path
from types import ModuleType

from labels import rules
from labels.core.config import read_toml, validate
from labels.core.errors import InputError, UsageError, listing
from labels.core.files import PathLike
from labels.rules.base import RuleSettings

_BUILT_IN = Path(__file__).parent / "resources" / "biomarkers"


def builtin_biomarkers() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def rule_kinds() -> list[str]:
    names = (module.name for module in pkgutil.iter_modules(rules.__path__))
    return sorted(name for name in names if name != "base" and not name.startswith("_"))


def rule_of(kind: str) -> ModuleType:
    return import_module(f"{rules.__name__}.{kind}")


def load_biomarker(biomarker: PathLike | RuleSettings) -> RuleSettings:
    """The settings of a built-in biomarker, such as ``"cdh1"``, or of a TOML file."""
    if isinstance(biomarker, RuleSettings):
        return biomarker
    name = str(biomarker).lower()
    path = _BUILT_IN / f"{name}.toml" if name in builtin_biomarkers() else Path(biomarker)
    if not path.is_file():
        raise UsageError(
            f"{biomarker} is neither a file nor a built-in biomarker.\n"
            f"Give a TOML file, or one of {listing(builtin_biomarkers(), 20)}."
        )
    values = read_toml(path)
    if values.get("kind") not in rule_kinds():
        raise InputError(
            path,
            problem=f"{values['kind']} is not a kind of rule" if "kind" in values else "kind is missing",
            fix=f'Write kind = "..." at the top, with one of {listing(rule_kinds(), 20)}.',
        )
    return validate(
        rule_of(values["kind"]).Settings, {"name": path.stem, **values}, path, {"folder": path.parent}
    )
