"""A tiny study to explain: slides with one dark tile planted in the positives, and features of colour."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from histo.features.store import feature_path, write_features
from histo.slides.reader import Slide
from tests.builders.slides import tissue, write_slide

SIDE, COLUMNS, ROWS = 224, 4, 3
MARKUP = "<img src=x onerror=alert(1)>'$x$ & #1"
PATIENT_MARKUP = "</script><script>alert(2)</script>"


@dataclass(frozen=True)
class Study:
    slides: Path
    features: Path
    samples: pd.DataFrame
    #: The top left corner of the planted tile of each positive slide.
    planted: dict


def planted_section(corner=None, seed=0):
    """Twelve tiles that vary in nuclei and in tint; the one at `corner` is far darker."""
    rng = np.random.default_rng(seed)

    def tile(x, y):
        nuclei = 0.9 if (x * SIDE, y * SIDE) == corner else rng.uniform(0.05, 0.25)
        return (tissue(SIDE, SIDE, seed + x + y, nuclei) + rng.integers(-8, 9, 3)).astype(np.uint8)

    return np.vstack([np.hstack([tile(x, y) for x in range(COLUMNS)]) for y in range(ROWS)])


def colour_features(path, side=SIDE, origin=(0, 0)):
    """The mean and spread of each colour, for every whole tile from `origin` on."""
    with Slide(path) as slide:
        columns, rows = (
            range(first, size - side + 1, side)
            for first, size in zip(origin, (slide.width, slide.height), strict=True)
        )
        coords = np.array([(x, y) for y in rows for x in columns])
        tiles = slide.read_tiles(coords, side, 56) / 255
    return np.hstack([tiles.mean(axis=(1, 2)), tiles.std(axis=(1, 2))]).astype(np.float32), coords


def embed_colours(path, folder, side=SIDE):
    """Write a slide's colour features as `histo embed` would."""
    folder.mkdir(exist_ok=True)
    with Slide(path) as slide:
        attrs = {"slide_id": path.stem, "encoder": "colour", "mpp": 0.5, "tile_px": SIDE, "precision": "fp32"}
        attrs |= {"tile_size_level0": side, "slide_mpp": slide.mpp, "slide_width": slide.width}
        attrs |= {"slide_height": slide.height, "bounds_x": slide.bounds_x, "bounds_y": slide.bounds_y}
    with write_features(feature_path(folder, path.stem), attrs) as file:
        file.append(*colour_features(path, side, (attrs["bounds_x"], attrs["bounds_y"])))
    return folder


def write_study(folder, patients=18):
    """Even patients are positive. The first has markup in their ids, and the third a second, plain slide."""
    rows, planted = [], {}
    for number in range(patients):
        patient, slide = (PATIENT_MARKUP, MARKUP) if number == 0 else (f"{number:03}", f"slide-{number:02}")
        if number % 2 == 0:
            planted[slide] = (number // 2 % COLUMNS * SIDE, number // 2 % ROWS * SIDE)
        write_slide(folder / "slides" / f"{slide}.svs", planted_section(planted.get(slide), number))
        rows.append((patient, slide, "positive" if slide in planted else "negative"))
    shutil.copy(folder / "slides" / "slide-01.svs", folder / "slides" / "slide-02b.svs")
    rows.append(("002", "slide-02b", "positive"))
    for path in (folder / "slides").iterdir():
        embed_colours(path, folder / "features")
    samples = pd.DataFrame(rows, columns=["patient_id", "slide_id", "label"])
    return Study(folder / "slides", folder / "features", samples, planted)


def write_leica(path, pixels, bounds):
    """A Leica SCN slide at 0.5 microns a pixel whose scan starts at `bounds`; its macro image is green."""
    nanometres = 500
    height, width = pixels.shape[:2]
    whole = f'sizeX="{(bounds[0] + width) * nanometres}" sizeY="{(bounds[1] + height) * nanometres}"'
    scan = (
        f'sizeX="{width * nanometres}" sizeY="{height * nanometres}" '
        f'offsetX="{bounds[0] * nanometres}" offsetY="{bounds[1] * nanometres}"'
    )
    macro = np.full((64, 64, 3), (0, 255, 0), np.uint8)
    images = "".join(
        f'<image><device model="simulated" version="1"/><pixels><dimension sizeX="{picture.shape[1]}" '
        f'sizeY="{picture.shape[0]}" r="0" ifd="{ifd}"/></pixels><view {view}/><scanSettings>'
        "<objectiveSettings><objective>20</objective></objectiveSettings>"
        "<illuminationSettings><illuminationSource>brightfield</illuminationSource></illuminationSettings>"
        "</scanSettings></image>"
        for ifd, (picture, view) in enumerate([(macro, f'{whole} offsetX="0" offsetY="0"'), (pixels, scan)])
    )
    namespace = "http://www.leica-microsystems.com/scn/2010/10/01"
    xml = f'<?xml version="1.0"?><scn xmlns="{namespace}"><collection {whole}>{images}</collection></scn>'
    tags = {"tile": (256, 256), "compression": "jpeg", "metadata": None, "description": xml}
    with tifffile.TiffWriter(path) as tiff:
        for picture in (macro, pixels):
            tiff.write(picture, resolution=(20_000, 20_000), resolutionunit="CENTIMETER", **tags)
    return path
