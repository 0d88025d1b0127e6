"""Small, real slide files with simulated tissue, and stand-in weights that need no download."""

import json
from pathlib import Path

import cv2
import numpy as np
import tifffile

GLASS = (243, 242, 244)


def glass(width, height):
    return np.full((height, width, 3), GLASS, np.uint8)


def tissue(width, height, seed=0, nuclei=0.25):
    """Pink, grainy stroma; purple blobs cover the share `nuclei` of it."""
    rng = np.random.default_rng(seed)
    coarse = rng.random((height // 8 + 2, width // 8 + 2), np.float32)
    field = cv2.resize(coarse, None, fx=8, fy=8, interpolation=cv2.INTER_CUBIC)[:height, :width]
    pixels = np.where((field < nuclei)[..., None], np.int16([105, 60, 150]), np.int16([228, 150, 195]))
    return (pixels + rng.integers(-12, 13, (height, width, 1), np.int16)).astype(np.uint8)


def section(width, height, *boxes, seed=0, nuclei=0.25):
    """Glass with a piece of tissue in each (x, y, width, height)."""
    pixels = glass(width, height)
    for number, (x, y, across, down) in enumerate(boxes):
        pixels[y : y + down, x : x + across] = tissue(across, down, seed + number, nuclei)
    return pixels


def reduced(pixels, step):
    size = (pixels.shape[1] // step, pixels.shape[0] // step)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def write_slide(path, pixels, mpp=0.5, *, kind="svs", steps=(1, 4), compression="jpeg", tile=256, **options):
    """A pyramid as Aperio (`svs`), generic tiled TIFF (`tiff`) or OME-TIFF (`ome`); `mpp` may be None."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"tile": (tile, tile), "compression": compression, "photometric": "rgb", **options}
    with tifffile.TiffWriter(path, ome=kind == "ome") as tiff:
        for step in steps:
            level = reduced(pixels, step)
            if options.get("planarconfig") == "separate":
                level = np.moveaxis(level, 2, 0)
            tiff.write(level, **options, **_tags(kind, mpp, step, len(steps)))
    return path


def _tags(kind, mpp, step, levels):
    if kind == "svs":
        return {"description": "Aperio Image Library" + (f"|MPP = {mpp}" if mpp else ""), "metadata": None}
    if kind == "ome" and step == 1:
        sizes = {"PhysicalSizeX": mpp, "PhysicalSizeY": mpp} if mpp else {}
        return {"subifds": levels - 1, "metadata": sizes}
    tags = {"subfiletype": int(step > 1), "metadata": None}
    if mpp:
        tags |= {"resolution": (1e4 / mpp / step,) * 2, "resolutionunit": "CENTIMETER"}
    return tags


def damage_tile(path, index):
    """Zero the second half of one full-resolution tile, as a bad copy would."""
    with tifffile.TiffFile(path) as tiff:
        offset, count = tiff.pages[0].dataoffsets[index], tiff.pages[0].databytecounts[index]
    with Path(path).open("r+b") as file:
        file.seek(offset + count // 2)
        file.write(bytes(count - count // 2))


def write_regions(path, *shapes):
    """QuPath annotations; each shape is (class name, x, y, width, height)."""
    features = [
        {
            "type": "Feature",
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[x, y], [x + w, y], [x + w, y + h], [x, y + h], [x, y]]],
            },
            "properties": {"objectType": "annotation", "classification": {"name": name}},
        }
        for name, x, y, w, h in shapes
    ]
    Path(path).write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return Path(path)


def tiny_encoder(folder, seed=0):
    """Options for `embed_slides` that give a very small timm network with seeded random weights."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(seed)
    model = timm.create_model("test_resnet", num_classes=0, zero_init_last=False)
    weights = Path(folder, f"tiny-{seed}.safetensors")
    save_file(model.state_dict(), weights)
    return {"encoder": "test_resnet", "weights": weights}


def thumbnail(slide, longest):
    scale = min(1.0, longest / max(slide.width, slide.height))
    size = (round(slide.width * scale), round(slide.height * scale))
    return slide.read_region(0, 0, slide.width, slide.height, size)
