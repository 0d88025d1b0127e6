"""PNG and JPEG microscope fields, which are decoded whole."""

import threading
import warnings
from pathlib import Path

import numpy as np
from PIL import Image

from histo.slides.pyramid import Level, Pixels, UnreadableError, not_colour, over_white, white
from histo.slides.tiff import CONVERT

MAX_PIXELS = 120_000_000
MICRONS_PER_INCH = 25_400


class FieldPyramid:
    """A single picture as a pyramid of one level."""

    bounds = (0, 0)
    is_tiled = False

    def __init__(self, path: Path) -> None:
        too_large = UnreadableError(
            f"a PNG or JPEG of over {MAX_PIXELS:,} pixels cannot be read in bounded memory", CONVERT
        )
        try:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                self._image = Image.open(path, formats=["PNG", "JPEG"])
        except Image.DecompressionBombError:
            raise too_large from None
        self.width, self.height = self._image.size
        if self.width * self.height > MAX_PIXELS:
            self.close()
            raise too_large
        if self._image.mode not in ("RGB", "RGBA", "P"):
            self.close()
            raise not_colour(f"mode {self._image.mode}")
        per_x, per_y = (float(dots) for dots in self._image.info.get("dpi", (0, 0)))
        stated = per_x > 0 and per_y > 0
        self.mpp = (MICRONS_PER_INCH / per_x, MICRONS_PER_INCH / per_y) if stated else None
        self.levels = [Level(1.0)]
        self._decoding = threading.Lock()

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        """Cut a rectangle out of the picture."""
        left, top = max(x, 0), max(y, 0)
        right, bottom = min(x + width, self.width), min(y + height, self.height)
        out = white(height, width)
        if left < right and top < bottom:
            with self._decoding:
                part = self._image.crop((left, top, right, bottom))
            rgba = np.asarray(part.convert("RGBA"))
            out[top - y : bottom - y, left - x : right - x] = over_white(rgba)
        return out

    def forget(self) -> None:
        """The picture is its only copy of the pixels, so nothing can go."""

    def close(self) -> None:
        """Release the file and its pixels."""
        self._image.close()
