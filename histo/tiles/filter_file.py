"""A fitted tile filter, and the JSON file that holds it."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from scipy.special import expit

from histo.features.space import FeatureSpace
from labels.core.errors import InputError
from labels.core.files import PathLike, read_json
from labels.core.outputs import FORMAT_VERSION, check_format

FILTER_FILE = "filter.json"


class TileFilter(BaseModel):
    """A logistic model of whether a tile is invasive tumour, on frozen features."""

    model_config = ConfigDict(allow_inf_nan=False, frozen=True)

    format_version: int = FORMAT_VERSION
    space: FeatureSpace
    #: The ids of the slides it was fitted on and of their patients, who must stay out of test folds.
    patients_seen: list[str]
    bias: float
    weights: list[float] = Field(repr=False)

    @model_validator(mode="after")
    def _has_a_weight_for_each_feature(self) -> "TileFilter":
        if len(self.weights) != self.space.width:
            raise ValueError(f"it has {len(self.weights)} weights for {self.space.width} features")
        return self

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Give each tile's probability of being tumour."""
        return expit(features @ np.array(self.weights, np.float32) + self.bias)


def load_filter(path: PathLike) -> TileFilter:
    """Read what `histo train-filter` wrote, given its folder or the file itself."""
    file = Path(path, FILTER_FILE) if Path(path).is_dir() else Path(path)
    fix = "Give the --out folder of `histo train-filter`."
    if not file.is_file():
        raise InputError(path, problem=f"this is not a tile filter: it has no {FILTER_FILE}", fix=fix)
    stored = read_json(file)
    if isinstance(stored, dict) and "format_version" in stored:
        check_format(file, stored["format_version"])
    try:
        return TileFilter.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([*map(str, first["loc"]), first["msg"]])
        raise InputError(file, problem=f"this is not a whole tile filter ({cause})", fix=fix) from None
