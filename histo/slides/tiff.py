"""Aperio, OME-TIFF and plain TIFF, read by decoding the file's own tiles or strips."""

import functools
import os
import re
import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile

from histo.slides import codecs
from histo.slides.pyramid import Level, Pixels, UnreadableError, check_size, not_colour, over_white, white

CACHE_BYTES = 256 << 20
MAX_SEGMENT_PIXELS = 64_000_000
MAX_SEGMENT_WIDTH = 36_000
"""A band of wider strips would not fit the cache, and would be decoded again for every tile."""
LARGE_SEGMENT_BYTES = 16 << 20
RAW_STRIP_ROWS = 32
JPEG, APERIO_J2K_YCBCR = 7, 33003
JPEG_2000 = (APERIO_J2K_YCBCR, 33004, 33005, 34712)
RGB, YCBCR = 2, 6
MICRONS_PER_TIFF_UNIT = {2: 25_400.0, 3: 10_000.0, 4: 1_000.0, 5: 1.0}
MICRONS_PER_OME_UNIT = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
CONVERT = "Convert it to a tiled pyramid: vips tiffsave IN OUT.tif --tile --pyramid --bigtiff."


class StoredLevel:
    """One level's grid of segments (tiles or strips), and how to decode them."""

    def __init__(self, pages: list[Any]) -> None:
        page = self.page = pages[0].keyframe
        check_size(page.imagewidth, page.imagelength)
        _check_colour(page, len(pages))
        self.width, self.height = int(page.imagewidth), int(page.imagelength)
        self.planes = len(pages) * (page.samplesperpixel if page.planarconfig == 2 else 1)
        self.offsets = [offset for p in pages for offset in p.dataoffsets]
        self.counts = [count for p in pages for count in p.databytecounts]
        self.segment_width = page.tilewidth if page.is_tiled else self.width
        self.segment_height = page.tilelength if page.is_tiled else page.rowsperstrip
        self.raw = not page.is_tiled and self.planes == 1 and page.is_final
        if self.raw:
            self._cut_into_strips()
        pixels = self.segment_width * self.segment_height
        if pixels > MAX_SEGMENT_PIXELS or self.segment_width > MAX_SEGMENT_WIDTH:
            raise UnreadableError("it is stored in pieces too large to decode one by one", CONVERT)
        self.across = -(-self.width // self.segment_width)
        self.down = -(-self.height // self.segment_height)
        if min(len(self.offsets), len(self.counts)) < self.across * self.down * self.planes:
            raise ValueError("it holds fewer tiles than its size needs")
        plain = self.planes == 1 and page.samplesperpixel == 3
        self.codec = int(page.compression) if plain else None
        stored_as_rgb = page.photometric == RGB and not page.is_jfif
        self.prefix = codecs.jpeg_prefix(page.jpegtables, stored_as_rgb)
        self.decode_any = page.decode

    def _cut_into_strips(self) -> None:
        row_bytes = self.width * self.page.samplesperpixel
        rows = range(0, self.height, RAW_STRIP_ROWS)
        self.offsets = [self.offsets[0] + row * row_bytes for row in rows]
        self.counts = [min(RAW_STRIP_ROWS, self.height - row) * row_bytes for row in rows]
        self.segment_height = RAW_STRIP_ROWS

    def shrinks(self) -> list[int]:
        """The reductions that the codec can make with segments still meeting exactly."""
        if not self.page.is_tiled or (self.codec != JPEG and self.codec not in JPEG_2000):
            return [1]
        return [s for s in (1, 2, 4, 8) if self.segment_width % s == self.segment_height % s == 0]

    def decode(self, descriptor: int, index: int, shrink: int) -> Pixels:
        """One segment as RGB. A segment that was never written is white."""
        height, width = self.segment_height // shrink, self.segment_width // shrink
        indices = [index + plane * self.across * self.down for plane in range(self.planes)]
        if not self.counts[index]:
            return white(height, width)
        chunks = [self._bytes(descriptor, i) for i in indices]
        if self.codec == JPEG:
            return codecs.decode_jpeg(chunks[0], self.prefix, height, width)
        if self.codec in JPEG_2000:
            return self._decode_jpeg2000(chunks[0], shrink, height, width)
        if self.raw:
            pixels = np.frombuffer(chunks[0], np.uint8).reshape(-1, width, self.page.shape[-1])
        else:
            planes = [
                self.decode_any(chunk, i, jpegtables=self.page.jpegtables)[0][0]
                for chunk, i in zip(chunks, indices, strict=True)
            ]
            pixels = np.concatenate(planes, axis=-1)
        return over_white(pixels) if pixels.shape[-1] == 4 else pixels

    def _decode_jpeg2000(self, data: bytes, shrink: int, height: int, width: int) -> Pixels:
        claimed_width, claimed_height = codecs.jpeg2000_size(data)
        if claimed_width > self.segment_width or claimed_height > self.segment_height:
            raise ValueError("a tile claims to be larger than the file's tiles")
        pixels: Any = codecs.decode_jpeg2000(data, shrink)
        if shrink > 1 and pixels.shape[0] > height:
            pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
        # With subsampled chroma, imagecodecs has already converted to RGB.
        if self.codec == APERIO_J2K_YCBCR and not codecs.is_subsampled(data):
            pixels = cv2.cvtColor(pixels[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
        return np.asarray(pixels)

    def _bytes(self, descriptor: int, index: int) -> bytes:
        count = self.counts[index]
        data = os.pread(descriptor, min(count, 4 * MAX_SEGMENT_PIXELS), self.offsets[index])
        if len(data) < count:
            raise ValueError("the file ends early")
        return data


class TiffPyramid:
    """A TIFF-based slide. Recently decoded segments are kept, as neighbouring tiles share them."""

    bounds = (0, 0)

    def __init__(self, path: Path) -> None:
        self._file = tifffile.TiffFile(path)
        try:
            series = max(self._file.series, key=lambda s: s.keyframe.imagewidth * s.keyframe.imagelength)
            self.mpp = _read_mpp(self._file, series)
            self._stored = [StoredLevel(pages) for pages in _level_pages(self._file, series)]
        except Exception:
            self._file.close()
            raise
        self.width, self.height = self._stored[0].width, self._stored[0].height
        self.is_tiled = bool(self._stored[0].page.is_tiled)
        self.levels = [
            Level(
                _downsample(self.width, stored.width) * shrink,
                index,
                shrink,
                shrink > 1 and stored.codec in JPEG_2000,
            )
            for index, stored in enumerate(self._stored)
            for shrink in stored.shrinks()
        ]
        largest = max(3 * s.segment_width * s.segment_height for s in self._stored)
        self._segment = functools.lru_cache(max(2, CACHE_BYTES // largest))(self._decode)
        # Otherwise every thread would decode its own copy of a large segment.
        self._turn: Any = threading.Lock() if largest > LARGE_SEGMENT_BYTES else nullcontext()

    @property
    def has_holes(self) -> bool:
        """Whether any segment was never written."""
        return any(0 in stored.counts for stored in self._stored)

    def _decode(self, stored: int, index: int, shrink: int) -> Pixels:
        return self._stored[stored].decode(self._file.filehandle.fileno(), index, shrink)

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        """Paste together the segments that a rectangle touches."""
        stored, shrink = self._stored[level.stored], level.shrink
        step_x, step_y = stored.segment_width // shrink, stored.segment_height // shrink
        right = min(x + width, -(-stored.width // shrink))
        bottom = min(y + height, -(-stored.height // shrink))
        out = white(height, width)
        for row, top, low in _spans(max(y, 0), bottom, step_y):
            for column, left, end in _spans(max(x, 0), right, step_x):
                with self._turn:
                    segment = self._segment(level.stored, row * stored.across + column, shrink)
                from_x, from_y = column * step_x, row * step_y
                out[top - y : low - y, left - x : end - x] = segment[
                    top - from_y : low - from_y, left - from_x : end - from_x
                ]
        return out

    def forget(self) -> None:
        """Drop the decoded segments."""
        self._segment.cache_clear()

    def close(self) -> None:
        """Release the file and the decoded segments."""
        self.forget()
        self._file.close()


def _spans(start: int, stop: int, step: int) -> list[tuple[int, int, int]]:
    """Each segment that [start, stop) touches along one axis, with the part inside it."""
    touched = range(start // step, -(-stop // step)) if start < stop else ()
    return [(i, max(start, i * step), min(stop, (i + 1) * step)) for i in touched]


def _downsample(full: int, reduced: int) -> float:
    """Writers round a level's size, so a step of 4 can look like 4.0001."""
    ratio = full / reduced
    exact = (2 ** round(np.log2(ratio)), round(ratio))
    return float(next((step for step in exact if abs(full / step - reduced) <= 1), ratio))


def _check_colour(page: Any, pages: int) -> None:
    channels = pages * page.samplesperpixel
    colour = page.photometric in (RGB, YCBCR) or pages == 3
    if not colour or channels not in (3, 4) or page.dtype != np.uint8:
        raise not_colour(f"{channels} channel(s) of {page.dtype}")


def _level_pages(file: tifffile.TiffFile, series: Any) -> list[list[Any]]:
    """Each level's page, or its three pages where OME keeps the colours apart."""
    levels = [_colour_pages(level) for level in series.levels]
    if file.is_ome or len(levels) > 1:
        return levels
    # Label and macro images are untiled, or of another shape.
    height, width = series.keyframe.imagelength, series.keyframe.imagewidth
    for page in (page.aspage() for page in file.pages):
        expected_height = height * page.imagewidth / width
        if page.is_tiled and page.imagewidth < width and abs(page.imagelength - expected_height) < 3:
            levels.append([page])
    return levels


def _colour_pages(level: Any) -> list[Any]:
    """The first focal plane and time point of a level."""
    axes = {axis: size for axis, size in zip(level.axes, level.shape, strict=True) if axis not in "YXS"}
    if "C" not in axes:
        return [level.pages[0]]
    places = ([c if axis == "C" else 0 for axis in axes] for c in range(axes["C"]))
    return [level.pages[int(np.ravel_multi_index(p, tuple(axes.values())))] for p in places]


def _read_mpp(file: tifffile.TiffFile, series: Any) -> tuple[float, float] | None:
    page = series.keyframe
    if aperio := re.search(r"\|\s*MPP\s*=\s*(\d+[.,]?\d*)", page.description):
        return (float(aperio[1].replace(",", ".")),) * 2
    if file.is_ome and (stated := _ome_mpp(file, page)):
        return stated
    unit = MICRONS_PER_TIFF_UNIT.get(page.resolutionunit)
    if (file.imagej_metadata or {}).get("unit") in ("micron", "um", "\\u00B5m"):
        unit = 1.0
    per_x, per_y = page.resolution
    stated_in_tags = unit is not None and "XResolution" in page.tags and per_x > 0 and per_y > 0
    return (unit / per_x, unit / per_y) if unit and stated_in_tags else None


def _ome_mpp(file: tifffile.TiffFile, page: Any) -> tuple[float, float] | None:
    images = tifffile.xml2dict(file.ome_metadata or "")["OME"].get("Image", [])
    described = [image["Pixels"] for image in (images if isinstance(images, list) else [images])]
    sized = [pixels for pixels in described if "PhysicalSizeX" in pixels]
    own = next((p for p in sized if p["SizeX"] == page.imagewidth), None)
    if own is None:
        return None
    scenes = sum(np.isclose(p["PhysicalSizeX"], own["PhysicalSizeX"], rtol=0.01) for p in sized)
    if scenes > 1:
        raise UnreadableError(
            f"it holds {scenes} scanned scenes, and a slide must be one image",
            "Write each scene to a file of its own: bfconvert -series N IN OUT.ome.tif.",
        )
    unit = MICRONS_PER_OME_UNIT.get(own.get("PhysicalSizeXUnit", "µm"))
    across = float(own["PhysicalSizeX"])
    return (across * unit, float(own.get("PhysicalSizeY", across)) * unit) if unit else None
