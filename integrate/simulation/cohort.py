"""Write the simulated breast cancer cohort that the demo studies."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from integrate.simulation.assays import ddpcr_export, expression_table, structural_variants
from integrate.simulation.cases import SITE_STAINS, Case, draw_cases
from integrate.simulation.sequencing import ASSAY, GENOME, facets_segments, germline_calls, tumour_calls
from integrate.simulation.slides import write_slide


@dataclass(frozen=True)
class SimulatedCohort:
    """The cohort's files, named as the options that take them, and what was put into it.

    `labels` maps each sample to the `cdh1` label it should get. `planted` maps the samples that
    look lobular without a bi-allelic mutation to the mechanism planted in them, or to
    "unexplained". Low expression is support only, so that sample stays unexplained too.
    """

    samples: Path
    slides: Path
    mutations: Path
    segments: Path
    purity: Path
    sv: Path
    methylation: Path
    expression: Path
    germline: Path
    labels: dict[str, str]
    planted: dict[str, str]
    genome: str = GENOME
    assay: str = ASSAY


def simulate_cohort(folder: Path, seed: int = 0) -> SimulatedCohort:
    """Write slides and genomic files for 64 patients from three sites into `folder`."""
    rng = np.random.default_rng(seed)
    cases = draw_cases(rng)
    sequenced = [case for case in cases if case.story.sequenced]
    followed_up = [case for case in cases if case.followed_up]

    def save(name: str, table: pd.DataFrame, separator: str = "\t") -> Path:
        table.to_csv(folder / name, sep=separator, index=False)
        return folder / name

    return SimulatedCohort(
        slides=_write_slides(folder / "slides", cases, rng),
        samples=save("samples.tsv", _sample_sheet(cases)),
        mutations=save("mutations.maf", tumour_calls(sequenced, rng)),
        segments=save("facets.cncf.tsv", facets_segments(sequenced, rng)),
        purity=save("purity.tsv", _purities(sequenced)),
        sv=save("structural_variants.bedpe", structural_variants(followed_up, rng)),
        methylation=save("ddpcr.csv", ddpcr_export(followed_up, rng), ","),
        expression=save("expression.tsv", expression_table(sequenced, rng)),
        germline=save("germline.maf", germline_calls(sequenced, rng)),
        labels={case.sample_id: case.story.label for case in cases},
        planted={case.sample_id: str(case.story.lesion) for case in cases if case.planted},
    )


def _write_slides(folder: Path, cases: list[Case], rng: np.random.Generator) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for case in cases:
        haematoxylin, eosin = rng.normal(SITE_STAINS[case.site], 0.02)
        write_slide(
            folder / f"{case.slide_id}.tiff",
            pattern=case.story.pattern,
            seed=int(rng.integers(2**32)),
            tumour_fraction=rng.uniform(0.6, 0.8),
            stain=(haematoxylin, eosin),
        )
    return folder


def _sample_sheet(cases: list[Case]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "patient_id": case.patient_id,
            "sample_id": case.sample_id,
            "slide_id": case.slide_id,
            "site": case.site,
            "histology": "lobular" if case.story.pattern == "single_file" else "ductal",
        }
        for case in cases
    )


def _purities(cases: list[Case]) -> pd.DataFrame:
    return pd.DataFrame({"sample_id": case.sample_id, "purity": case.purity} for case in cases)
