"""`--help`, `integrate run` and `integrate demo`."""

import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Case, program, python

STUDY = Path(__file__).parents[1] / "data" / "cdh1.toml"


def cases(bench: Bench) -> Iterator[Case]:
    for name in ("labels", "histo", "integrate"):
        yield Case(
            f"{name} --help",
            program(name, "--help"),
            None,
            python("import click"),
            "importing click",
            repeats=3,
        )

    kept = bench.work / "demo"
    subprocess.run(program("integrate", "demo", "--out", kept), check=True, capture_output=True)
    yield Case(
        "integrate demo",
        program("integrate", "demo", "--out", bench.out),
        python("import sys, integrate; integrate.run_demo(out=sys.argv[1])", bench.out),
        program("histo", "embed", kept / "inputs/slides", "--out", bench.out),
        "histo embed on its slides",
    )
    rerun = program("integrate", "run", kept / "inputs/study.toml", "--out", kept)
    yield Case("integrate run, nothing changed", rerun, None, python("import torch"), "importing torch")
    if bench.data:
        yield Case(
            "integrate run, TCGA breast",
            program("integrate", "run", STUDY, "--out", bench.out),
            python(
                "import sys, integrate; integrate.run_study(sys.argv[1], out=sys.argv[2])", STUDY, bench.out
            ),
            ["bash", "-ec", _one_by_one(bench.data, bench.out)],
            "its five commands, one by one",
        )


def _one_by_one(data: Path, out: Path) -> str:
    breast, features = data / "genomics/tcga_brca", data / "histology/tcga_embeddings/brca.npz"
    genome = ["--mutations", breast / "mc3.maf.gz", "--segments", breast / "ascat3_segments.tsv.gz"]
    tables = ["--annotations", breast / "clinical.tsv.gz", "--annotations", breast / "rppa_cdh1.txt.gz"]
    steps = {
        "labels": program("labels", "build", "--biomarker", "cdh1", *genome),
        "screen": program("labels", "screen", "--biomarker", "cdh1", "--assay", "exome", *genome),
        "model": program("histo", "train", "--labels", out / "labels/labels.tsv", "--features", features),
        "audit": program(
            "integrate", "audit", "--predictions", out / "model", "--evidence", out / "screen", *tables
        ),
        "discover": program("integrate", "discover", "--cases", out / "audit", *genome, *tables),
    }
    return "\n".join(shlex.join(map(str, [*step, "--out", out / name])) for name, step in steps.items())
