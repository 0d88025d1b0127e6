"""The accuracy table of docs/training.md: python -m benchmarks.train_accuracy"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import histo
import labels

#: The cohort of each task, and its label from the cohort's table of slides.
TASKS: dict[str, tuple[str, Callable[[pd.DataFrame], pd.Series]]] = {
    "ilc": ("brca", lambda slides: slides["oncotree_code"].map({"ILC": 1, "IDC": 0})),
    "cdh1-mutated": ("brca", lambda slides: slides["cdh1_mutated"]),
    "hrd": ("brca", lambda slides: slides["hrd_score"].dropna() >= 42),
    "stomach-msi": ("stad", lambda slides: slides["msi_status"].dropna() == "MSI-H"),
    "colorectal-msi": ("crc", lambda slides: slides["msi_status"].dropna() == "MSI-H"),
}
SPECIAL = ("shuffled", "cdh1", "cdh1-to-ilc-by-site", "hrd-score")


def _labels(task: str, data: Path, seed: int) -> tuple[pd.DataFrame, str]:
    if task in ("cdh1", "cdh1-to-ilc-by-site"):
        files = data / "genomics/tcga_brca"
        with tempfile.TemporaryDirectory() as out:
            inputs: dict[str, Any] = {
                "mutations": files / "mc3.maf.gz",
                "segments": files / "ascat3_segments.tsv.gz",
            }
            labels.build_labels("cdh1", genome="GRCh37", out=out, **inputs)
            return pd.read_csv(Path(out, "labels.tsv"), sep="\t", dtype=str), "brca"
    cohort, label = TASKS[{"shuffled": "ilc", "hrd-score": "hrd"}.get(task, task)]
    slides = pd.read_csv(data / f"histology/tcga_embeddings/{cohort}_slides.csv").drop_duplicates(
        "patient_id"
    )
    table = slides.filter(["patient_id", "hrd_score"]).assign(label=label(slides)).dropna(subset="label")
    if task == "shuffled":
        table["label"] = np.random.default_rng(seed).permutation(table["label"])
    return table, cohort


def measure(task: str, data: Path, seed: int, options: dict[str, Any]) -> dict[str, float]:
    table, cohort = _labels(task, data, seed)
    folder, by_site = data / "histology/tcga_embeddings", task.endswith("by-site")
    options = options | {"group_by": "site" if by_site else "patient", "seed": seed}
    with tempfile.TemporaryDirectory() as out:
        target = "hrd_score" if task == "hrd-score" else None
        run = histo.train_model(table, features=folder / f"{cohort}.npz", out=out, target=target, **options)
    found, gain = run.metrics, run.metrics["auc_over_baseline"]["value"]
    if by_site:
        truth = folder / "brca_slides.csv"
        found = histo.evaluate_predictions(
            run.predictions, truth, column="oncotree_code", positive="ILC", negative="IDC"
        ).metrics
        gain = found["comparisons"][0]["auc_difference"]["value"]
    auc = found["auc"]["value"]
    figures = {
        "positive": found["positives"],
        "cases": found["cases"],
        "AUC": auc,
        "baseline": auc - gain,
        "gain": gain,
    }
    figures["calibration error"] = run.metrics["calibration_error"]
    return figures | ({"Pearson": found["regression"]["pearson"]["value"]} if target else {})


@click.command()
@click.argument("tasks", nargs=-1, type=click.Choice([*TASKS, *SPECIAL]))
@click.option("--seeds", default=3, help="Average over this many seeds, from 0.")
@click.option("--architecture")
@click.option("--protocol", default="default")
def main(tasks: tuple[str, ...], seeds: int, **options: Any) -> None:
    """Train on the TCGA embeddings in GENOSLIDE_DATA, and print each task's mean figures."""
    data = Path(os.environ["GENOSLIDE_DATA"])
    for task in tasks or (*TASKS, *SPECIAL):
        runs = pd.DataFrame([measure(task, data, seed, options) for seed in range(seeds)])
        figures = ", ".join(f"{name} {value:g}" for name, value in runs.mean().round(3).items())
        click.echo(f"{task}: {figures}; gain by seed {runs['gain'].round(3).tolist()}")


if __name__ == "__main__":
    main()
