"""Training from pixels, the tile filter and early stopping, on simulated inputs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.harness import Bench, Case, Command, program, python
from histo.features.store import write_features
from histo.train import train_model
from integrate.simulation.tissue import paint_section
from tests.builders.slides import write_slide

TILE = 224
PEERS = Path(__file__).with_name("tile_peers.py")


def _peer(*arguments: object) -> Command:
    return program("python", PEERS, *arguments)


def _tissue(pattern: str, seed: int) -> np.ndarray:
    """Six tiles by five, with no glass."""
    size = (8 * TILE, 7 * TILE)
    section = paint_section(pattern, size, mpp=0.5, tumour_fraction=0.5, stain=(1, 1), seed=seed)
    return section.pixels[TILE:-TILE, TILE:-TILE]


def _cohort(work: Path) -> tuple[Path, Path]:
    slides, labels = work / "slides", work / "labels.tsv"
    if not labels.exists():
        for number in range(10):
            write_slide(slides / f"{number}.svs", _tissue("nested" if number % 2 else "stroma", number))
        rows = {"slide_id": range(10), "patient_id": range(10), "label": [0, 1] * 5}
        pd.DataFrame(rows | {"diagnosis": ["benign", "invasive"] * 5}).to_csv(labels, sep="\t", index=False)
    return slides, labels


def _outlined(work: Path, slides: int, side: int) -> tuple[Path, Path]:
    """Square slides of `side` tiles with 512 features, whose left third is tumour."""
    features, masks = work / f"features-{slides}", work / f"masks-{slides}"
    if (masks / f"{slides - 1}.png").exists():
        return features, masks
    features.mkdir(exist_ok=True)
    masks.mkdir(exist_ok=True)
    rng, coords = np.random.default_rng(0), np.argwhere(np.ones((side, side))) * TILE
    mixing = rng.normal(size=(32, 512)).astype(np.float32)
    attrs = {"encoder": "simulated", "mpp": 0.5, "tile_px": TILE, "tile_size_level0": TILE}
    attrs |= {"slide_width": side * TILE, "slide_height": side * TILE, "bounds_x": 0, "bounds_y": 0}
    for number in range(slides):
        latent = rng.normal(rng.normal(0, 0.5, 32), 1, (len(coords), 32))
        latent[coords[:, 0] < side // 3 * TILE, :4] += 1
        with write_features(features / f"{number}.h5", attrs) as writer:
            writer.append(latent @ mixing + rng.normal(size=(len(coords), 512)), coords)
        Image.fromarray(np.tile(np.arange(side * 8) < side // 3 * 8, (side * 8, 1))).save(
            masks / f"{number}.png"
        )
    return features, masks


def _from_pixels(bench: Bench) -> Iterator[Case]:
    slides, labels = _cohort(bench.work)
    given = ["--slides", slides, "--epochs", 1, "--out", bench.out]
    call = "import histo, sys; histo.train_model(sys.argv[1], slides=sys.argv[2], out=sys.argv[3], "
    yield Case(
        "histo train --protocol valieris, 300 tiles, 1 epoch",
        program("histo", "train", "--labels", labels, "--protocol", "valieris", *given),
        python(call + "protocol='valieris', epochs=1)", labels, slides, bench.out),
        _peer("top-k", "resnet34", slides),
        "OpenSlide and an fp32 torch loop, without the RNN",
    )
    yield Case(
        "histo train-extractor, 300 tiles, 1 epoch",
        program("histo", "train-extractor", "--diagnoses", labels, "--from-scratch", *given),
        None,
        _peer("top-k", "seresnet50", slides),
        "OpenSlide and an fp32 torch loop",
    )


def _filters(bench: Bench) -> Iterator[Case]:
    call = "import histo, sys; histo.train_tile_filter(sys.argv[1], masks=sys.argv[2], out=sys.argv[3])"
    for slides, side in ((3, 30), (10, 132)):
        features, masks = _outlined(bench.work, slides, side)
        yield Case(
            f"histo train-filter, {slides} slides of {side**2:,} tiles",
            program("histo", "train-filter", "--features", features, "--masks", masks, "--out", bench.out),
            python(call, features, masks, bench.out),
            _peer("filter", features, masks),
            "h5py and scikit-learn",
        )


def _early_stop(bench: Bench) -> Iterator[Case]:
    slides, labels = _cohort(bench.work)
    model, large = bench.work / "model", bench.work / "large.svs"
    if not large.exists():
        train_model(labels, slides=slides, out=model, folds=4)
        write_slide(large, np.tile(_tissue("nested", 99), (10, 10, 1)), steps=(1, 4, 16))
    predict = program("histo", "predict", "--model", model, "--slides", large, "--out", bench.out)
    yield Case(
        "histo predict --early-stop, 3,000 tiles", [*predict, "--early-stop"], None, predict, "every tile"
    )


def cases(bench: Bench) -> Iterator[Case]:
    for group in (_filters, _from_pixels, _early_stop):
        yield from group(bench)
