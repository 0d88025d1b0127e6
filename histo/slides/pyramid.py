"""What every kind of slide file is reduced to: levels of RGB pixels."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
WHITE = 255
MAX_SIDE = 500_000


class UnreadableError(Exception):
    """A back end cannot use a file. `Slide` adds the file's name."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem)
        self.problem = problem
        self.fix = fix


@dataclass(frozen=True)
class Level:
    """One resolution that a file can be decoded at."""

    downsample: float
    stored: int = 0
    """Index of the level in the file."""
    shrink: int = 1
    """Further reduction that the codec makes while decoding."""
    wavelet: bool = False
    """Whether that reduction is JPEG 2000's, whose pixels lie up and left of a plain average's."""


class Pyramid(Protocol):
    """A back end. `read` may be called from several threads."""

    width: int
    height: int
    bounds: tuple[int, int]
    mpp: tuple[float, float] | None
    levels: list[Level]
    is_tiled: bool
    """Whether a small part can be decoded without the whole width of the image."""

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        """Read a rectangle given in the level's own pixels; what lies off the image is white."""

    def forget(self) -> None:
        """Empty the cache of decoded tiles."""

    def close(self) -> None:
        """Release the file."""


def white(height: int, width: int) -> Pixels:
    """An image of blank glass."""
    return np.full((height, width, 3), WHITE, np.uint8)


def over_white(rgba: Pixels) -> Pixels:
    """Lay an image with transparency on white, so that unscanned areas read as glass."""
    alpha = rgba[..., 3:].astype(np.uint16)
    if alpha.min() == WHITE:
        return np.ascontiguousarray(rgba[..., :3])
    return (WHITE - (WHITE - rgba[..., :3]) * alpha // WHITE).astype(np.uint8)


def check_size(width: int, height: int) -> None:
    """Refuse what no scanner makes, before anything is allocated for it."""
    if max(width, height) > MAX_SIDE:
        raise UnreadableError(
            f"it claims {width:,} x {height:,} pixels, and the limit is {MAX_SIDE:,} a side",
            "Check that the file is not damaged, or split the scan.",
        )


def not_colour(detail: str) -> UnreadableError:
    """The error for an image that cannot be a brightfield scan."""
    return UnreadableError(
        f"this is not an H&E scan: it is not 8-bit RGB ({detail})",
        "Leave out fluorescence and greyscale images; export a brightfield scan as 8-bit RGB.",
    )
