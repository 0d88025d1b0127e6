"""`integrate demo`: a whole study on a small simulated cohort."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from integrate.simulation.cohort import simulate_cohort
from integrate.study.reuse import run_unless_current
from integrate.study.run import StudyResult, run_study
from labels.core.files import PathLike
from labels.core.outputs import OutputFolder
from labels.core.progress import note
from labels.core.tables import open_table

_FILES = (
    "samples",
    "slides",
    "mutations",
    "segments",
    "purity",
    "germline",
    "sv",
    "methylation",
    "expression",
)
_STUDY = """\
name = "CDH1 loss in a simulated cohort"
biomarker = "cdh1"
simulated = true
seed = {seed}

[cohort]
genome = "{cohort.genome}"
assay = "{cohort.assay}"
{files}
"""


@dataclass(frozen=True)
class Demo:
    """`planted` sets each tumour's planted route of losing CDH1 beside the audit's finding."""

    study: StudyResult
    planted: pd.DataFrame


def run_demo(*, out: PathLike, seed: int = 0) -> Demo:
    """Simulate a cohort into `out`/inputs, with its study file, and run that study into `out`."""
    inputs = Path(out) / "inputs"
    run_unless_current(inputs, {"seed": seed}, lambda: _simulate(inputs, seed))
    study = run_study(inputs / "study.toml", out=out)
    planted, cases = (
        open_table(file).read() for file in (inputs / "planted.tsv", study.folder / "audit/cases.tsv")
    )
    return Demo(study, planted.merge(cases[["sample_id", "outcome", "explained", "mechanisms"]], how="left"))


def _simulate(inputs: Path, seed: int) -> None:
    note("Simulating a cohort.")
    with OutputFolder(inputs, "integrate demo", settings={"seed": seed}) as folder:
        study = folder.path("study.toml")
        cohort = simulate_cohort(study.parent, seed)
        files = "\n".join(f'{name} = "{getattr(cohort, name).name}"' for name in _FILES)
        study.write_text(_STUDY.format(seed=seed, cohort=cohort, files=files), encoding="utf-8")
        folder.table("planted.tsv", pd.DataFrame(cohort.planted.items(), columns=["sample_id", "planted"]))
