"""`integrate profile`: the biology of each predicted class."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import pandas as pd

from integrate.audit.annotations import read_annotations
from integrate.audit.cohort import called_cases
from integrate.audit.contrasts import fisher, mann_whitney, q_values, rates_of
from integrate.audit.evidence import load_evidence
from integrate.profile import traits as kinds
from integrate.profile.traits import SECTIONS, Trait
from labels import find_lesions
from labels.core import stats
from labels.core.errors import UsageError, listing
from labels.core.files import PathLike, Sources, as_list
from labels.core.outputs import OutputFolder
from labels.core.progress import note
from labels.core.samples import SampleSheet, read_samples

COLUMNS = [
    *(
        "section",
        "feature",
        "source",
        "positive_found",
        "positive_assessed",
        "negative_found",
        "negative_assessed",
    ),
    *("odds_ratio", "positive_median", "negative_median", "auc", "p_value"),
]


def profile_classes(
    predictions: Sources,
    *,
    mutations: Sources = None,
    segments: Sources = None,
    evidence: Sources = None,
    expression: Sources = None,
    methylation: Sources = None,
    annotations: Sources = None,
    genes: str | Sequence[str] = (),
    gene_sets: PathLike | None = None,
    gtf: PathLike | None = None,
    samples: Sources = None,
    include: str | Sequence[str] = (),
    genome: Any = None,
    figure_format: str = "svg",
    simulated: bool = False,
    out: PathLike | None = None,
) -> pd.DataFrame:
    """Compare the tumours called positive with those called negative. No label is needed.

    `genes` replaces the DNA repair genes, and `gene_sets` (GMT) the immune sets. Returns profile.tsv.
    """
    data: dict[str, Any] = {"mutations": mutations, "segments": segments, "evidence": evidence}
    data |= {"expression": expression, "methylation": methylation, "annotations": annotations}
    if not any(map(as_list, data.values())):
        raise UsageError(
            f"There is nothing to profile.\nGive any of {listing((f'--{name}' for name in data), 6)}."
        )
    symbols = [gene.upper() for cell in as_list(genes) for gene in cell.replace(",", " ").split()]
    settings = {"genes": list(dict.fromkeys(symbols or kinds.REPAIR_GENES)), "include": as_list(include)}
    settings |= {"genome": genome, "figure_format": figure_format, "simulated": simulated}  # type: ignore[dict-item]
    inputs = {"predictions": predictions, **data, "gene_sets": gene_sets, "gtf": gtf, "samples": samples}
    with (
        OutputFolder(out, "integrate profile", settings=settings, inputs=inputs)
        if out
        else nullcontext() as folder
    ):
        sheet, notes = read_samples(samples), list[str]()
        cases = called_cases(predictions, sheet, include, notes)
        positive = cases.set_index("sample_id")["call"] == "positive"
        if positive.nunique() < 2:
            raise UsageError(
                "Every tumour has the same call, so there are no classes to compare.\n"
                "Check --predictions and --include."
            )
        traits, expressed, betas = _gather(cases, sheet, inputs, settings, notes)
        profile = _compare(traits, positive)
        if folder:
            from integrate.profile.report import Profile, write_report

            folder.table("profile.tsv", profile)
            write_report(Profile(profile, traits, positive, expressed, betas, notes), folder)
    for line in notes:
        note(line)
    return profile.reset_index(drop=True)


def _gather(
    cases: pd.DataFrame,
    sheet: SampleSheet,
    inputs: dict[str, Any],
    settings: dict[str, Any],
    notes: list[str],
) -> tuple[list[Trait], dict[str, pd.Series], dict[str, pd.Series]]:
    """The traits, then the expression and the methylation of each gene."""
    genes, sets = settings["genes"], kinds.read_gene_sets(inputs["gene_sets"] or kinds.GENE_SETS)
    files = {name: inputs[name] for name in ("mutations", "segments", "gtf")}
    lesions = find_lesions(cases, sheet, **files, genome=settings["genome"])
    notes += lesions.notes
    evidence = load_evidence(inputs["evidence"], cases, sheet, notes)
    tables = {
        name: read_annotations(inputs[name], cases, sheet, notes)
        for name in ("expression", "methylation", "annotations")
    }
    of_interest = {*genes, *evidence["gene"].unique()}
    expressed = kinds.gene_values(tables["expression"], of_interest.union(*sets.values()))
    betas = kinds.gene_values(tables["methylation"], of_interest)
    for name, found in (("expression", expressed), ("methylation", betas)):
        if tables[name] and not found:
            raise UsageError(
                f"The --{name} table has no row or column named for any of {listing(genes)}.\nGive values by "
                "gene symbol, or other --genes. For probes or ddPCR, run `labels screen` and pass --evidence."
            )
    traits = [
        *kinds.evidence_traits(evidence),
        *kinds.silencing_traits(betas),
        *kinds.lesion_traits(lesions, genes),
    ]
    traits += [
        trait for table in tables["annotations"] for trait in kinds.annotation_traits(table, of_interest)
    ]
    silenced = dict.fromkeys(t.gene for t in traits if t.section == "silencing" and t.gene in expressed)
    traits += [Trait("silencing", f"{gene} expression", expressed[gene]) for gene in silenced]
    traits += kinds.gene_set_traits(sets, expressed)
    # The screen's closer look at a gene replaces the same trait from the files.
    distinct = {(t.name, t.source.replace("evidence", "")): t for t in reversed(traits)}
    return list(distinct.values())[::-1], expressed, betas


def _compare(traits: Sequence[Trait], positive: pd.Series) -> pd.DataFrame:
    """A row for each trait that both classes were assessed for, indexed by its place in `traits`."""
    rows = pd.DataFrame([_row(trait, positive) for trait in traits], columns=COLUMNS)
    carriers = rows["positive_found"] + rows["negative_found"]
    rows = rows[(rows["positive_assessed"] > 0) & (rows["negative_assessed"] > 0) & (carriers != 0)]
    rows = rows.astype({"positive_found": "Int64", "negative_found": "Int64"}).assign(
        q_value=q_values(rows["p_value"])
    )
    place = rows["section"].map({section: n for n, section in enumerate(SECTIONS)})
    return rows.assign(place=place).sort_values(["place", "p_value", "feature"]).drop(columns="place")


def _row(trait: Trait, positive: pd.Series) -> dict[str, Any]:
    named = {"section": trait.section, "feature": trait.name, "source": trait.source}
    if trait.is_rate:
        counts = rates_of(trait.values, positive)
        odds_ratio, p_value = fisher(*counts)
        return {
            **named,
            **dict(zip(COLUMNS[3:7], counts, strict=True)),
            "odds_ratio": odds_ratio,
            "p_value": p_value,
        }
    side = positive[trait.values.index]
    first, second = trait.values[side], trait.values[~side]
    return {
        **named,
        "positive_assessed": len(first),
        "negative_assessed": len(second),
        "positive_median": first.median(),
        "negative_median": second.median(),
        "auc": stats.auc(side, trait.values)["value"],
        "p_value": mann_whitney(first, second),
    }
