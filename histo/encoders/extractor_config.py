"""The description of a trained extractor. Reading it needs no torch."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from labels.core.errors import InputError

CONFIG_FILE = "extractor.json"
WEIGHTS_FILE = "extractor.safetensors"


class ExtractorConfig(BaseModel):
    """What `extractor.json` holds."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: Literal[1] = 1
    backbone: str = Field(pattern=r"^[\w.-]+$")
    """A registry or timm name."""
    classes: list[str] = Field(min_length=1)
    width: int = Field(default=512, gt=0, le=8192)
    mpp: float = Field(default=0.5, gt=0)
    tile_px: int = Field(default=224, gt=0)
    patients_seen: list[str] = []
    """Those it was trained on, who must stay out of later test folds."""
    training: dict[str, Any] = {}


def read_extractor_config(folder: Path) -> ExtractorConfig:
    """Read and check an extractor folder's description."""
    fix = "Give a folder that `histo train-extractor` wrote, with this or an earlier release."
    for name in (CONFIG_FILE, WEIGHTS_FILE):
        if not (folder / name).is_file():
            raise InputError(folder, problem=f"it is not an extractor: it has no {name}", fix=fix)
    try:
        return ExtractorConfig.model_validate_json((folder / CONFIG_FILE).read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise InputError(folder / CONFIG_FILE, problem=problem, fix=fix) from None
