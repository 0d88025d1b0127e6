"""What a set of features was made with, so that unlike ones are never mixed."""

import math
from dataclasses import dataclass, fields, replace

MPP_TOLERANCE = 0.02
NAMES = {
    "width": "feature width",
    "encoder": "encoder",
    "mpp": "microns per pixel",
    "tile_px": "tile size",
    "stain": "stain normalisation",
    "arithmetic": "precision",
}


@dataclass(frozen=True)
class FeatureSpace:
    """The width of features and, where their files state it, how they were made."""

    width: int
    encoder: str | None = None
    mpp: float | None = None
    tile_px: int | None = None
    stain: str | None = None
    #: `int8` or `floating point`; the kinds of floating point give the same features.
    arithmetic: str | None = None

    def stating(
        self, encoder: str | None, mpp: float | None = None, tile_px: int | None = None
    ) -> "FeatureSpace":
        """Add what a file's attributes say."""
        return replace(
            self,
            encoder=str(encoder) if encoder else None,
            mpp=float(mpp) if mpp else None,
            tile_px=int(tile_px) if tile_px else None,
        )

    def conflict(self, other: "FeatureSpace") -> str | None:
        """Name the first thing that both state differently, as "`other`'s, not ours"."""
        for name, wording in NAMES.items():
            ours, theirs = getattr(self, name), getattr(other, name)
            if ours is None or theirs is None or ours == theirs:
                continue
            if name != "mpp" or not math.isclose(ours, theirs, rel_tol=MPP_TOLERANCE):
                return f"{wording} {theirs}, not {ours}"
        return None

    def completed_by(self, other: "FeatureSpace") -> "FeatureSpace":
        """Take from `other` what is unknown here."""
        unknown = [item.name for item in fields(self) if getattr(self, item.name) is None]
        return replace(self, **{name: getattr(other, name) for name in unknown})

    def describe(self) -> str:
        source = f"from {self.encoder}" if self.encoder else "from an unstated encoder"
        scale = f"at {self.mpp:.3g} microns per pixel" if self.mpp else "at an unstated resolution"
        return f"{self.width} features a tile, {source}, {scale}"
