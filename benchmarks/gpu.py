"""`histo embed` on one GPU against a tuned torch loop. Without a GPU there are no cases."""

import sys
from collections.abc import Iterator

from benchmarks.harness import Bench, Case, program, python
from benchmarks.slides import OFFLINE, PEERS, prepare
from histo.encoders.source import find_encoder
from histo.hardware import gpu_count

API = (
    "import sys, histo; histo.embed_slides(sys.argv[1], out=sys.argv[2], encoder='resnet50', device='cuda:0')"
)
#: The first paper's slides had about 17,500 tiles each.
COHORTS = (
    ("40x JPEG", (6, 7), 1),
    ("40x JPEG", (15, 15), 8),
    ("20x JPEG", (7, 8), 8),
    ("40x JPEG 2000", (15, 15), 2),
)


def cases(bench: Bench) -> Iterator[Case]:
    if bench.data is None or not gpu_count():
        return
    find_encoder("resnet50").download()
    for kind, periods, copies in COHORTS:
        slide, tiles, count = prepare(bench, kind, periods)
        folder = slide.with_suffix("")
        folder.mkdir(exist_ok=True)
        for number in range(len(list(folder.iterdir())), copies):
            (folder / f"slide-{number}.svs").hardlink_to(slide)
        yield Case(
            f"histo embed, {kind}, {copies} x {count:,} tiles",
            program(
                "histo", "embed", folder, "--out", bench.out, "--encoder", "resnet50", "--device", "cuda:0"
            ),
            python(API, folder, bench.out) if copies == 1 else None,
            [sys.executable, PEERS, "gpu-loop", folder, tiles, bench.work / "peer.npy"],
            "OpenSlide + DataLoader + fp16 torch",
            target=2 if copies > 1 else None,
            env=OFFLINE,
        )
