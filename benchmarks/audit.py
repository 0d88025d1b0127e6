"""The audit and the commands that follow it, on simulated cohorts, against a bare read of their inputs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Bench, Case, bare_read, program, python
from tests.builders import audits, discovery

GENES = 20_000
_FUNCTIONS = {
    "audit": "audit_predictions",
    "discover": "discover_features",
    "profile": "profile_classes",
    "review": "review_cases",
}


def _simulate(folder: Path, tumours: int, expression: bool) -> None:
    random = np.random.default_rng(0)
    counts = {"tp": tumours // 10, "fn": tumours // 50, "fp": tumours // 20}
    counts["tn"] = tumours - sum(counts.values())
    called = audits.predictions(**counts)
    samples = called["sample_id"].tolist()
    statuses = random.choice(
        ["found", "absent", "not_assessed"], (tumours, len(audits.MECHANISMS)), p=[0.02, 0.68, 0.3]
    )
    evidence = audits.evidence(
        *(
            (sample, name, status, "yes")
            for sample, own in zip(samples, statuses, strict=True)
            for name, status in zip(audits.MECHANISMS, own, strict=True)
        )
    )
    edges = np.linspace(0, 2.4e8, 101).astype(int)
    copies = pd.DataFrame(
        {
            "sample": np.repeat(samples, 100),
            "chr": 1,
            "startpos": np.tile(edges[:-1] + 1, tumours),
            "endpos": np.tile(edges[1:], tumours),
        }
    )
    copies["nMajor"] = random.choice(3, len(copies), p=[0.002, 0.7, 0.298])
    copies["nMinor"] = np.minimum(copies["nMajor"], random.random(len(copies)) < 0.8)
    mutations = discovery.mutations(samples, random.lognormal(4.3, 0.9, tumours).astype(int) + 1, GENES)
    folder.mkdir(parents=True, exist_ok=True)
    if expression:
        audits.write(folder, expression=discovery.expression(samples, GENES).reset_index())
    audits.write(
        folder,
        predictions=called,
        evidence=evidence.assign(detail=evidence["detail"] + " in " + evidence["sample_id"]),
    )
    audits.write(folder, mutations=mutations, segments=copies, cases=audits.cases(**counts))


def _case(bench: Bench, command: str, size: str, target: float | None = None, **files: Path) -> Case:
    options = [part for name, path in files.items() for part in (f"--{name}", path)]
    arguments = {name: str(path) for name, path in {**files, "out": bench.out}.items()}
    return Case(
        f"integrate {command}, {size}",
        program("integrate", command, *options, "--out", bench.out),
        python(f"import integrate; integrate.{_FUNCTIONS[command]}(**{arguments!r})"),
        bare_read(*files.values()),
        "a bare pandas read",
        target,
    )


def cases(bench: Bench) -> Iterator[Case]:
    for tumours in (1000, 10_000):
        folder, size = bench.work / str(tumours), f"{tumours:,} tumours"
        if not (folder / "cases.tsv").exists():
            _simulate(folder, tumours, expression=tumours == 1000)
        file = {path.stem: path for path in folder.glob("*.tsv")}
        genome = {name: file[name] for name in ("mutations", "segments")}
        yield _case(bench, "audit", size, predictions=file["predictions"], evidence=file["evidence"])
        yield _case(bench, "review", size, cases=file["cases"])
        yield _case(bench, "profile", size, predictions=file["predictions"], **genome)
        target = 1 / 5 if tumours == 1000 else None
        yield _case(bench, "discover", f"{size}, {GENES:,} genes", target, cases=file["cases"], **genome)
        if "expression" in file:
            everything = {"cases": file["cases"], **genome, "annotations": file["expression"]}
            yield _case(bench, "discover", f"{size}, {GENES:,} genes, with expression", target, **everything)
