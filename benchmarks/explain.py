"""`histo explain` against the usual OpenSlide, matplotlib and scikit-learn script, and `histo view`
against OpenSlide's Deep Zoom generator. The features are simulated; the large slide is real tissue.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Bench, Case, program, python
from benchmarks.slide_files import write_benchmark_slide

PEERS = Path(__file__).with_name("explain_peers.py")
SCRIPT = "OpenSlide + matplotlib + scikit-learn t-SNE"
API = "import sys, histo; m, f, s, o = sys.argv[1:]; histo.explain_model(m, features=f, slides=s, out=o)"
WIDTH, TISSUE_KINDS = 512, 12


def _study(folder: Path, slide: Path, count: int) -> tuple[list[Path], int]:
    """A model, features and slides for `count` patients who share one slide file, and its tiles."""
    from histo import train_model
    from histo.features.store import write_features
    from histo.slides.grid import plan_tiles
    from histo.slides.reader import Slide

    with Slide(slide) as opened:
        grid = plan_tiles(opened)
    model, features, slides = (folder / name for name in ("model", "features", "slides"))
    if not (model / "run.json").exists():
        rng = np.random.default_rng(0)
        kinds = rng.normal(size=(TISSUE_KINDS, WIDTH))
        labels = pd.DataFrame({"patient_id": [f"p{n}" for n in range(count)], "label": np.arange(count) % 2})
        attrs = {"encoder": "simulated", "mpp": 0.5, "tile_px": 224, "tile_size_level0": grid.size_level0}
        features.mkdir(parents=True, exist_ok=True)
        slides.mkdir(exist_ok=True)
        for name, label in labels.to_numpy():
            (link := slides / f"{name}{slide.suffix}").unlink(missing_ok=True)
            link.symlink_to(slide.absolute())
            tiles = kinds[rng.integers(TISSUE_KINDS - 1 + label, size=len(grid.coords))]
            with write_features(features / f"{name}.h5", attrs) as writer:
                writer.append(tiles + rng.normal(size=tiles.shape), grid.coords)
        train_model(labels, features=features, folds=4, out=model)
    return [model, features, slides], len(grid.coords)


def _explain(bench: Bench, slide: Path, count: int, target: float | None) -> Case:
    paths, tiles = _study(bench.work / f"{slide.stem}-{count}", slide, count)
    options = [
        part for pair in zip(("--model", "--features", "--slides"), paths, strict=True) for part in pair
    ]
    cli = program("histo", "explain", *options, "--out", bench.out)
    peer = [sys.executable, PEERS, "explain", *paths, bench.out]
    name = f"histo explain, {count} slides of {tiles:,} tiles"
    return Case(name, cli, python(API, *paths, bench.out), peer, SCRIPT, target)


def cases(bench: Bench) -> Iterator[Case]:
    from integrate.simulation.slides import write_slide

    yield _explain(bench, write_slide(bench.work / "small.tiff", pattern="nested").path, 16, None)
    if bench.data is None:
        return
    large = bench.work / "large.svs"
    write_benchmark_slide(large, bench.data, "jpeg", 0.2527, (2, 3))
    yield _explain(bench, large, 32, 2)
    ours, theirs = ([sys.executable, PEERS, name, large] for name in ("view", "deep_zoom"))
    yield Case("histo view, every tile of a slide", None, ours, theirs, "OpenSlide Deep Zoom, no server", 2)
