"""What `histo embed` is timed against: `python slide_peers.py JOB SLIDE ...`.

Each does the same job: ResNet features of 224-pixel tiles at 0.5 microns a pixel. All but LazySlide,
which finds its own tissue, are given the tiles in a feature file.
"""

import os
import sys
from pathlib import Path

import h5py
import numpy as np

MODEL = "resnet34.tv_in1k"
FORK = {"multiprocessing_context": "fork"}
"""Python's default start would have each worker import torch again, which would flatter us."""


def _tiles(features: str) -> tuple[list[list[int]], int]:
    with h5py.File(features) as file:
        return file["coords"][:].tolist(), int(file.attrs["tile_size_level0"])


class OpenSlideTiles:
    """The usual dataset: OpenSlide's best level, then PIL's bilinear resize."""

    def __init__(self, path: str, features: str, transform=None) -> None:
        self.path, self.transform, self.slide = path, transform, None
        self.coords, self.size = _tiles(features)

    def __len__(self) -> int:
        return len(self.coords)

    def __getitem__(self, index: int):
        import openslide
        from PIL import Image

        self.slide = self.slide or openslide.OpenSlide(self.path)
        level = self.slide.get_best_level_for_downsample(self.size / 224)
        side = round(self.size / self.slide.level_downsamples[level])
        tile = self.slide.read_region(tuple(self.coords[index]), level, (side, side)).convert("RGB")
        tile = tile.resize((224, 224), Image.Resampling.BILINEAR)
        return self.transform(tile) if self.transform else np.asarray(tile)


def loop(path: str, features: str, out: str) -> None:
    """OpenSlide, a DataLoader and eager torch."""
    import timm
    import torch
    from torchvision import transforms

    model = timm.create_model(MODEL, pretrained=True, num_classes=0).eval()
    normalise = transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    tiles = OpenSlideTiles(path, features, transforms.Compose([transforms.ToTensor(), normalise]))
    with torch.inference_mode():
        batches = [model(batch) for batch in torch.utils.data.DataLoader(tiles, 32, num_workers=2, **FORK)]
    np.save(out, torch.cat(batches).numpy())


def gpu_loop(folder: str, features: str, out: str) -> None:
    """The same on a GPU, as a careful user would tune it: a worker a core, bytes over the bus, and fp16."""
    import timm
    import torch
    from torch.utils.data import ConcatDataset, DataLoader

    model = timm.create_model("resnet50.tv_in1k", pretrained=True, num_classes=0)
    model = model.eval().to("cuda", memory_format=torch.channels_last)
    mean, std = (255 * torch.tensor(model.pretrained_cfg[key]).cuda() for key in ("mean", "std"))
    tiles = ConcatDataset([OpenSlideTiles(str(path), features, np.array) for path in Path(folder).iterdir()])
    workers = len(os.sched_getaffinity(0))
    with torch.inference_mode(), torch.autocast("cuda"):
        batches = [
            model(((batch.cuda(non_blocking=True) - mean) / std).permute(0, 3, 1, 2))
            for batch in DataLoader(tiles, batch_size=128, pin_memory=True, num_workers=workers, **FORK)
        ]
    np.save(out, torch.cat(batches).cpu().numpy())


def lazyslide(path: str, out: str) -> None:
    """LazySlide's documented steps, with its defaults."""
    import lazyslide as zs
    from wsidata import open_wsi

    wsi = open_wsi(path, store=None)
    zs.pp.find_tissues(wsi)
    zs.pp.tile_tissues(wsi, 224, mpp=0.5)
    np.save(out, zs.tl.feature_extraction(wsi, MODEL, return_features=True, pbar=False))


def read_pil(path: str, features: str) -> None:
    """Reading alone on one core, the usual way."""
    tiles = OpenSlideTiles(path, features)
    for index in range(len(tiles)):
        tiles[index]


def read(path: str, features: str) -> None:
    """Reading alone on one core, our way."""
    from histo.slides.reader import Slide

    coords, size = _tiles(features)
    with Slide(path) as slide:
        for start in range(0, len(coords), 16):
            slide.read_tiles(coords[start : start + 16], size)


if __name__ == "__main__":
    jobs = {"loop": loop, "gpu-loop": gpu_loop, "lazyslide": lazyslide, "read-pil": read_pil, "read": read}
    jobs[sys.argv[1]](*sys.argv[2:])
