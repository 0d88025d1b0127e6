"""`histo embed` against the usual loop and LazySlide, and reading alone against OpenSlide with PIL.

GENOSLIDE_LAZYSLIDE names the Python of an environment that has LazySlide.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, Case, program, python
from benchmarks.slide_files import write_benchmark_slide

PEERS = Path(__file__).with_name("slide_peers.py")
API = "import sys, histo; histo.embed_slides(sys.argv[1], out=sys.argv[2], device='cpu')"
LOOP = "OpenSlide + DataLoader + torch"
OFFLINE = {"HF_HUB_OFFLINE": "1"}
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
"""Stands in for a CPU without bf16."""
KINDS = {"40x JPEG": ("jpeg", 0.2527), "40x JPEG 2000": ("j2k", 0.2527), "20x JPEG": ("jpeg", 0.499)}


def prepare(bench: Bench, kind: str, periods: tuple[int, int]) -> tuple[Path, Path, int]:
    """The slide, a feature file that lists its tiles for the peers, and how many they are."""
    from histo.features.store import write_features
    from histo.slides.grid import plan_tiles
    from histo.slides.reader import Slide

    codec, mpp = KINDS[kind]
    path = bench.work / f"{codec}-{mpp}-{periods[0]}x{periods[1]}.svs"
    write_benchmark_slide(path, bench.data, codec, mpp, periods)
    with Slide(path) as slide:
        grid = plan_tiles(slide)
    with write_features(path.with_suffix(".h5"), {"tile_size_level0": grid.size_level0}) as writer:
        writer.append(np.zeros((len(grid.coords), 1)), grid.coords)
    return path, path.with_suffix(".h5"), len(grid.coords)


def _prepare(bench: Bench, kind: str, large: bool) -> tuple[Path, Path, str]:
    periods = ((6, 7) if large else (2, 3)) if "40x" in kind else ((3, 4) if large else (1, 2))
    slide, tiles, count = prepare(bench, kind, periods)
    return slide, tiles, f"{kind}, {count:,} tiles"


def cases(bench: Bench) -> Iterator[Case]:
    if bench.data is None:
        return
    from histo.encoders.encoder import load_encoder
    from histo.encoders.source import find_encoder

    # Downloading and converting happen once on a machine, so they are not timed.
    load_encoder(find_encoder(), precision="int8")
    has_bf16 = load_encoder(find_encoder(), device="cpu").backend.precision == "bf16"
    target = 3 if has_bf16 else 1.45
    peer_out = bench.work / "peer.npy"

    def embed(kind, large, target, *options, suffix="", env=OFFLINE, api=False) -> Case:
        slide, tiles, name = _prepare(bench, kind, large)
        cli = program("histo", "embed", slide, "--out", bench.out, "--device", "cpu", *options)
        peer = [sys.executable, PEERS, "loop", slide, tiles, peer_out]
        call = python(API, slide, bench.out) if api else None
        return Case(f"histo embed, {name}{suffix}", cli, call, peer, LOOP, target, env=env)

    int8 = ("--precision", "int8")
    yield embed("40x JPEG", False, target, api=True)
    yield embed("40x JPEG", True, target)
    yield embed("40x JPEG", True, 2.5, *int8, suffix=", int8")
    yield embed("40x JPEG 2000", True, target)
    yield embed("20x JPEG", True, target)
    if has_bf16:
        yield embed("40x JPEG", True, 1.45, suffix=", held to AVX2", env=OFFLINE | AVX2)
        yield embed("40x JPEG", True, 2.5, *int8, suffix=", int8, held to AVX2", env=OFFLINE | AVX2)
    if lazyslide := os.environ.get("GENOSLIDE_LAZYSLIDE"):
        for kind in KINDS:
            ours = embed(kind, True, 2)
            peer = [lazyslide, PEERS, "lazyslide", ours.cli[2], peer_out]
            yield Case(f"{ours.name}, beside LazySlide", ours.cli, None, peer, "LazySlide", 2, env=OFFLINE)
    for kind in KINDS:
        slide, tiles, name = _prepare(bench, kind, True)
        ours, peer = ([sys.executable, PEERS, how, slide, tiles] for how in ("read", "read-pil"))
        yield Case(f"reading alone, {name}", None, ours, peer, "OpenSlide + PIL", 4)
