"""Tell H&E-stained tissue from glass and pen by colour, and sharp tiles from blurred ones.

Haematoxylin and eosin both absorb green most, so tissue is magenta however pale it is. Glass,
dust and cover-slip edges are grey; marker inks are green, blue, black or a far purer red.
"""

from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from histo.slides.pyramid import WHITE, Pixels

TissueRule = Literal["stain", "otsu", "all"]
Mask = NDArray[np.bool_]

MIN_MAGENTA = 4
"""Grey levels by which green falls short of red and blue's mean; JPEG noise on glass gives 1-2."""
STROKE_EDGE_PX = 12
NOISE = 2.0
"""The fine detail that a sensor and JPEG leave in any tile."""
MIN_SHARPNESS = 0.025
"""Real tissue scores about 1, and falls to this under a Gaussian blur of 2 to 3 microns."""
MIN_CONTRAST = 2.5
"""Grey levels. Under this a tile is tinted glass, whose noise would pass for detail."""
OTSU_CUTOFF = 0.1


def glass_colour(overview: Pixels) -> NDArray[np.float64]:
    """The scanner's white: the usual bright, nearly grey pixel. Pure white if none shows."""
    pixels = _sample(overview)
    low, high = pixels.min(axis=1), pixels.max(axis=1)
    bright = (low > 170) & (high - low < 20) & (low < WHITE - 1)
    if bright.any():
        bright &= low >= np.percentile(low[bright], 90) - 8
    enough = bright.sum() > max(0.05 * len(pixels), (low >= WHITE - 1).sum() / 4)
    return np.median(pixels[bright], axis=0) if enough else np.full(3, float(WHITE))


def is_dark_field(overview: Pixels) -> bool:
    """Whether the picture is signal on black, as fluorescence is, and not stain on white."""
    grey = _sample(overview).mean(axis=1)
    return bool((grey < 40).mean() > 0.5 and (grey > 120).mean() < 0.02)


def is_immunostain(overview: Pixels) -> bool:
    """Whether the section is more brown than blue and has next to no eosin, as with DAB on haematoxylin."""
    red, green, blue = _balanced(_sample(overview), glass_colour(overview))
    brown = (red - green >= 12) & (green - blue >= 12)
    others = _is_magenta(red, green, blue) & ~brown
    pink = others & (red - green >= 12)
    return bool(brown.mean() > max(0.01, others.mean()) and pink.mean() < 0.1 * others.mean())


def _sample(overview: Pixels) -> Pixels:
    step = max(1, int((overview.size / 300_000) ** 0.5))
    return overview[::step, ::step].reshape(-1, 3)


def find_tissue_and_pen(image: Pixels, glass: NDArray[np.float64]) -> tuple[Mask, Mask]:
    """Mark the tissue and the pen in a low-power picture, of about 7 microns a pixel."""
    channels = _balanced(image, glass)
    pen = _find_pen(*channels)
    return _is_magenta(*channels) & ~_grown(pen), pen


def _balanced(image: Pixels, glass: NDArray[np.float64]) -> list[NDArray[np.int16]]:
    """Red, green and blue, scaled so that the glass is white."""
    scaled = np.minimum(np.arange(256)[:, None] * WHITE / glass, WHITE).round().astype(np.int16)
    return [scaled[:, channel][image[..., channel]] for channel in range(3)]


def _is_magenta(red: Any, green: Any, blue: Any) -> Mask:
    # A grey shadow picks up a colour cast in step with its depth.
    least = 2 * MIN_MAGENTA + (WHITE - green) // 8
    return (red + blue - 2 * green >= least) & (red >= green - 12)


def _find_pen(red: Any, green: Any, blue: Any) -> Mask:
    redness, blueness, brightest = red - green, blue - green, np.maximum(red, blue)
    green_or_blue = (redness < -12) | ((blue - red > 100) & (redness <= 0))
    black_or_navy = ((brightest < 75) & (blueness < 22)) | ((red < 45) & (redness < 12))
    pure_red = (redness > 110) & (4 * blueness < redness) & (green < 60)
    # A stroke is wide; a lone nucleus or red cell of the same colour is not.
    ink = (green_or_blue | black_or_navy | pure_red).view(np.uint8)
    pen = cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
    if pen.any():
        # Thinner ink could pass for tissue, so it counts only where it joins a stroke.
        thin = (brightest < 110) | ((redness > 40) & (3 * blueness < redness))
        for _ in range(STROKE_EDGE_PX):
            pen |= _grown(pen) & thin
    return pen


def _grown(mask: Mask) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)) > 0


def sharpness(tile: Pixels) -> float:
    """Fine detail as a share of all contrast, so that a pale tile scores as a dark one does."""
    green: Any = cv2.extractChannel(tile, 1)
    green = cv2.resize(green, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    fine = cv2.meanStdDev(cv2.Laplacian(green, cv2.CV_16S))[1].item()
    contrast = cv2.meanStdDev(green)[1].item()
    return float((fine**2 - NOISE**2) / (contrast + 1) ** 2) if contrast >= MIN_CONTRAST else 0.0


def otsu_threshold(tile: Pixels) -> float:
    """Otsu's threshold of a tile's darkness, on a scale from white 0 to black 1."""
    darkness = WHITE - cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY)
    return cv2.threshold(darkness, 0, 1, cv2.THRESH_OTSU)[0] / WHITE


def passes_at_full_size(tiles: Pixels, rule: TissueRule = "stain") -> Mask:
    """The check that needs each tile's own pixels: focus for `stain`, the cut-off for `otsu`."""
    if rule == "stain":
        return np.array([sharpness(tile) >= MIN_SHARPNESS for tile in tiles], bool)
    if rule == "otsu":
        return np.array([otsu_threshold(tile) >= OTSU_CUTOFF for tile in tiles], bool)
    return np.ones(len(tiles), bool)
