"""The default model on a whole cohort of paper-sized simulated bags: python -m benchmarks.train_scale WORK"""

from pathlib import Path

import click
import pandas as pd

from benchmarks.harness import measure, program
from benchmarks.train import write_cohort
from labels.core import stats

MOST_MB = 8000
#: No other recipe can then beat it by more than 0.01, however long it trains.
LEAST_AUC = 0.99


@click.command()
@click.argument("work", type=Path)
@click.option("--bags", default=1000)
@click.option("--tiles", default=17_500)
@click.option("--width", default=1024)
def main(work: Path, bags: int, tiles: int, width: int) -> None:
    """Write the cohort in WORK (36 GB by default) and train on it. Exits with 1 if a target is missed."""
    cohort, out = write_cohort(work / f"{bags}x{tiles}x{width}", bags, tiles, width), work / "model"
    inputs = ("--labels", cohort / "labels.tsv", "--features", cohort / "features")
    timing = measure(program("histo", "train", *inputs, "--out", out), out)
    cases = pd.read_csv(out / "predictions.tsv", sep="\t").merge(pd.read_csv(cohort / "labels.tsv", sep="\t"))
    # Judged by what was planted: where the wrong labels happen to rank would move an AUC by 0.01.
    ours, baseline = (
        stats.auc(cases["planted"] == 1, cases[column])["value"]
        for column in ("probability", "baseline_probability")
    )
    click.echo(f"{timing.seconds:.0f} s, {timing.peak_mb:,.0f} MB, AUC {ours:.3f} (baseline {baseline:.3f})")
    raise SystemExit(timing.peak_mb > MOST_MB or ours < LEAST_AUC)


if __name__ == "__main__":
    main()
