"""`histo train`, `predict` and `evaluate` on simulated bags.

The large cohort has 100 paper-sized bags (1.8 GB), or with GENOSLIDE_BENCH_FULL the paper's 1,057 (19 GB).
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Bench, Case, program, python

PEERS = Path(__file__).with_name("train_peers.py")
TRAIN = "import sys, histo; histo.train_model(sys.argv[1], features=sys.argv[2], out=sys.argv[3])"
PREDICT = "import sys, histo; histo.predict_cases(sys.argv[1], features=sys.argv[2], out=sys.argv[3])"
EVALUATE = (
    "import sys, histo; "
    "histo.evaluate_predictions(*sys.argv[1:3], column='label', positive='positive', out=sys.argv[3])"
)
TISSUES, NOISE_ROWS = 16, 40_000
FOLDS, EPOCHS, TRAINING_SHARE = 10, 128, 0.6


def write_cohort(folder: Path, bags: int, tiles: int, width: int, first: int = 0) -> Path:
    """Write `labels.tsv` and `features/`, and give the folder.

    Each bag mixes 16 tissues in its own proportions under its own stain. In a fifth of the bags
    (`planted`), 2% to 20% of the tiles are a variant of the first tissue. One label in fifty is wrong.
    """
    if (folder / "labels.tsv").exists():
        return folder
    (folder / "features").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 0.7, (TISSUES + 1, width)).astype(np.float32)
    centres[TISSUES] = centres[0] + rng.normal(0, 0.5, width)
    noise = rng.standard_normal((NOISE_ROWS, width), np.float32)
    rows = []
    for number in range(first, first + bags):
        rng, planted = np.random.default_rng([1, number]), number % 5 == 0
        share = 0.02 * 10 ** rng.random() * planted
        kinds = rng.choice(TISSUES + 1, tiles, p=[*rng.dirichlet(np.ones(TISSUES)) * (1 - share), share])
        stained = centres + rng.normal(0, 0.3, width).astype(np.float32)
        features = stained[kinds] + noise[rng.integers(NOISE_ROWS, size=tiles)]
        np.save(folder / f"features/p{number:05}.npy", features.astype(np.float16))
        rows.append(
            (f"p{number:05}", "positive" if planted != (rng.random() < 0.02) else "negative", int(planted))
        )
    pd.DataFrame(rows, columns=["patient_id", "label", "planted"]).to_csv(
        folder / "labels.tsv", sep="\t", index=False
    )
    return folder


def _training(bench: Bench, bags: int, tiles: int, width: int, timed_steps: int, api: bool) -> Case:
    cohort = write_cohort(bench.work / f"{bags}x{tiles}x{width}", bags, tiles, width)
    labels, features = cohort / "labels.tsv", cohort / "features"
    return Case(
        f"histo train, {bags:,} bags of {tiles:,} x {width}",
        program("histo", "train", "--labels", labels, "--features", features, "--out", bench.out),
        python(TRAIN, labels, features, bench.out) if api else None,
        [sys.executable, PEERS, "loop", features, timed_steps],
        f"torch loop on the paper's recipe, extrapolated from {timed_steps:,} steps with its start-up",
        target=10,
        peer_scale=FOLDS * EPOCHS * TRAINING_SHARE * bags / timed_steps,
    )


def _prediction(bench: Bench, bags: int, tiles: int, model: Path) -> Case:
    features = write_cohort(bench.work / f"new-{bags}x{tiles}", bags, tiles, 512, first=50_000) / "features"
    return Case(
        f"histo predict, {bags:,} bags of {tiles:,} x 512",
        program("histo", "predict", "--model", model, "--features", features, "--out", bench.out),
        python(PREDICT, model, features, bench.out),
        [sys.executable, PEERS, "score", features, FOLDS],
        "the paper's ten aggregators in torch",
    )


def _evaluation(bench: Bench, cases: int) -> Case:
    rng = np.random.default_rng(0)
    positive = rng.random(cases) < 0.2
    ids = {"patient_id": [f"p{number}" for number in range(cases)]}
    probability = 1 / (1 + np.exp(2 - rng.normal(2 * positive)))
    predictions, truth = bench.work / f"predictions-{cases}.tsv", bench.work / f"truth-{cases}.tsv"
    calls, labels = (np.where(side, "positive", "negative") for side in (probability > 0.5, positive))
    pd.DataFrame(ids).assign(probability=probability, call=calls).to_csv(predictions, sep="\t", index=False)
    pd.DataFrame(ids).assign(label=labels, site=rng.integers(30, size=cases)).to_csv(
        truth, sep="\t", index=False
    )
    options = ["--column", "label", "--positive", "positive", "--out", bench.out]
    return Case(
        f"histo evaluate, {cases:,} cases",
        program("histo", "evaluate", "--predictions", predictions, "--truth", truth, *options),
        python(EVALUATE, predictions, truth, bench.out),
        [sys.executable, PEERS, "evaluate", predictions, truth, bench.work / "curves.svg"],
        "scikit-learn with a bootstrap",
        target=2,
    )


def cases(bench: Bench) -> Iterator[Case]:
    from histo.train import train_model

    yield _training(bench, 700, 30, 192, timed_steps=8400, api=True)
    yield _training(bench, 10_000, 30, 192, timed_steps=8400, api=False)
    yield _training(
        bench, 1057 if os.environ.get("GENOSLIDE_BENCH_FULL") else 100, 17_500, 512, 48, api=False
    )
    model = bench.work / "model"
    if not (model / "run.json").exists():
        cohort = write_cohort(bench.work / "for-the-model", 60, 600, 512)
        train_model(cohort / "labels.tsv", features=cohort / "features", out=model, epochs=1)
    yield _prediction(bench, 100, 300, model)
    yield _prediction(bench, 10, 17_500, model)
    yield _evaluation(bench, 1000)
    yield _evaluation(bench, 10_000)
