"""Scanner formats, through OpenSlide."""

from pathlib import Path

import numpy as np
import openslide

from histo.slides.pyramid import Level, Pixels, check_size, over_white

CACHE_BYTES = 192 << 20


class ScannerPyramid:
    """Any file that OpenSlide opens."""

    is_tiled = True

    def __init__(self, path: Path) -> None:
        self._slide = openslide.OpenSlide(path)
        self.forget()
        stated = self._slide.properties
        self.width, self.height = self._slide.dimensions
        check_size(self.width, self.height)
        self.bounds = (
            int(stated.get(openslide.PROPERTY_NAME_BOUNDS_X, 0)),
            int(stated.get(openslide.PROPERTY_NAME_BOUNDS_Y, 0)),
        )
        across = stated.get(openslide.PROPERTY_NAME_MPP_X)
        down = stated.get(openslide.PROPERTY_NAME_MPP_Y, across)
        self.mpp = (float(across), float(down)) if across and down else None
        self.levels = [Level(d, index) for index, d in enumerate(self._slide.level_downsamples)]

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        """Read a rectangle; OpenSlide takes its corner in level-0 pixels."""
        corner = (round(x * level.downsample), round(y * level.downsample))
        region = self._slide.read_region(corner, level.stored, (width, height))
        return over_white(np.asarray(region))

    def forget(self) -> None:
        """Start an empty cache."""
        self._slide.set_cache(openslide.OpenSlideCache(CACHE_BYTES))

    def close(self) -> None:
        """Release the file."""
        self._slide.close()


def dicom_series(path: Path) -> str | None:
    """The series that a DICOM file belongs to, or None if it does not open."""
    try:
        with openslide.OpenSlide(path) as slide:
            return slide.properties.get("dicom.SeriesInstanceUID")
    except openslide.OpenSlideError:
        return None
