"""The settings that decide a slide's features, and how a feature file remembers them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

from histo.encoders.encoder import Precision
from histo.encoders.source import EncoderSource, find_encoder
from histo.slides.stains import StainMethod
from histo.slides.tissue import TissueRule
from labels.core.errors import UsageError
from labels.core.files import PathLike, digest

METHOD_VERSION = 1
"""Raise this when the same settings would give other tiles or pixels."""


@dataclass(frozen=True)
class EmbedSettings:
    """Everything but the slide that its features depend on."""

    source: EncoderSource
    mpp: float
    tile_px: int
    tissue: TissueRule
    normalise: StainMethod
    precision: Precision

    def __post_init__(self) -> None:
        for name, kind in (("tissue", TissueRule), ("normalise", StainMethod), ("precision", Precision)):
            if getattr(self, name) not in get_args(kind):
                raise UsageError(f"--{name} must be one of {', '.join(get_args(kind))}.")
        if not 0.05 <= self.mpp <= 64:
            raise UsageError(f"--mpp is {self.mpp}, but must be from 0.05 to 64 microns per pixel.")
        if not 32 <= self.tile_px <= 1024:
            raise UsageError(f"--tile-px is {self.tile_px}, but must be from 32 to 1024.")

    def _choices(self) -> dict[str, Any]:
        names = ("tile_px", "tissue", "normalise", "precision")
        return {"mpp": float(self.mpp), **{name: getattr(self, name) for name in names}}

    def options(self) -> dict[str, Any]:
        """The keyword arguments of `embed_slides` that give these settings."""
        return {"encoder": self.source.name, "weights": self.source.weights, **self._choices()}

    def identity(self) -> dict[str, Any]:
        """The same for equal settings, wherever the weights are kept."""
        return {"encoder": self.source.identity, "method": METHOD_VERSION, **self._choices()}

    def key(self) -> str:
        """A short digest of `identity`."""
        return digest(self.identity())[:8]


def resolve_settings(
    encoder: PathLike = "resnet34",
    weights: PathLike | None = None,
    mpp: float | None = None,
    tile_px: int | None = None,
    tissue: TissueRule = "stain",
    normalise: StainMethod = "none",
    precision: Precision = "auto",
) -> EmbedSettings:
    """Check the options. Tiles are 224 pixels at 0.5 microns, or as a trained extractor learnt them."""
    source = find_encoder(encoder, weights)
    usual_mpp, usual_px = (source.extractor.mpp, source.extractor.tile_px) if source.extractor else (0.5, 224)
    mpp, tile_px = usual_mpp if mpp is None else mpp, usual_px if tile_px is None else tile_px
    return EmbedSettings(source, mpp, tile_px, tissue, normalise, precision)


def options_from_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments with which `embed_slides` embeds new slides as a feature file was.

    `encoder` and `weights` may be paths on the machine that wrote the file. They can be replaced: the
    `encoder` attr of the new files then shows whether the weights were the same.
    """
    if "settings" not in attrs:
        raise UsageError(
            "These features did not come from `histo embed`, so slides cannot be embedded to match them.\n"
            "Embed the slides with the tool that made them, and give --features."
        )
    stored = json.loads(attrs["settings"])
    known = ("encoder", "weights", "mpp", "tile_px", "tissue", "normalise", "precision")
    return {name: stored[name] for name in known}
