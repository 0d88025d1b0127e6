"""``labels signatures``: how many of each tumour's mutations each signature made."""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import pandas as pd

from labels.core.errors import UsageError
from labels.core.files import PathLike, Source, Sources, as_list
from labels.core.outputs import OutputFolder
from labels.core.progress import note, warn
from labels.core.report import Report
from labels.genome import Assay, Build
from labels.inputs import Inputs
from labels.readers.columns import ColumnNames
from labels.signatures.catalogue import Catalogue, Normalisation, catalogue_kind, is_cosmic, load_catalogue
from labels.signatures.channels import CHANNELS, UNIT
from labels.signatures.charts import add_charts
from labels.signatures.fit import Fit, Method, fit_spectra
from labels.signatures.spectra import Spectra, load_spectra
from labels.signatures.tissues import tissue_name


def fit_signatures(
    *,
    spectra: Sources = None,
    mutations: Sources = None,
    reference: PathLike | None = None,
    samples: Sources = None,
    assay: Assay | None = None,
    genome: Build | None = None,
    tissue: str | None = None,
    signature: Sequence[str] | None = None,
    catalogue: Source = "v2",
    catalogue_assay: Normalisation | None = None,
    method: Method = "likelihood",
    tumour_sample: Sequence[str] | None = None,
    mutation_column: ColumnNames = None,
    simulated: bool = False,
    out: PathLike | None = None,
) -> pd.DataFrame:
    """Fit each tumour's spectrum with a catalogue of signatures.

    Give ready ``spectra``, or ``mutations`` with a ``reference`` or a context column. The options are those
    of ``labels signatures``. Returns the rows of activities.tsv; with ``out``, also writes that file,
    spectra.tsv, tumours.tsv and report.html.
    """
    inputs = Inputs(
        spectra=spectra,
        mutations=mutations,
        reference=reference,
        samples=samples,
        assay=assay,
        genome=genome,
        tissue=tissue,
        tumour_sample=tumour_sample,
        mutation_column=mutation_column,
    )
    tissue = tissue_name(tissue) if tissue else None
    settings = inputs.options() | {
        "method": method,
        "signature": signature,
        "catalogue_assay": catalogue_assay,
    }
    files = inputs.files() | {"catalogue": None if is_cosmic(catalogue) else catalogue}
    with (
        OutputFolder(out, "labels signatures", settings=settings, inputs=files)
        if out
        else nullcontext() as folder
    ):
        cohort = load_spectra(inputs, catalogue_kind(catalogue)).sequenced()
        whole = load_catalogue(catalogue, cohort.kind, cohort.build, cohort.assay, catalogue_assay)
        chosen = _chosen(whole, tissue, as_list(signature))
        if chosen.whole and chosen.version and cohort.kind == "SBS96" and not inputs.tissue:
            cohort.notes.append(
                "Every signature is fitted. --tissue gives narrower intervals and fewer strays."
            )
        remark_on_fit(cohort, chosen, tissue, method)
        for line in [
            *(f"{name.capitalize()}: {value}." for name, value in cohort.facts.items()),
            *cohort.notes,
        ]:
            note(line)
        for line in cohort.warnings:
            warn(line)
        fit = fit_spectra(cohort.counts, chosen, cohort.build, method)
        activities = _activities(cohort, chosen, fit)
        note(_summary(cohort, fit))
        if folder:
            folder.table("activities.tsv", activities)
            _write_rest(folder, cohort, chosen, fit, simulated)
    return activities


def _chosen(catalogue: Catalogue, tissue: str | None, names: list[str]) -> Catalogue:
    if not all(names):
        raise UsageError("--signature needs a name, such as Signature_3.")
    return catalogue.only(
        catalogue.named(names) + (catalogue.of_tissue(tissue) if tissue or not names else [])
    )


def remark_on_fit(cohort: Spectra, catalogue: Catalogue, tissue: str | None, method: Method) -> None:
    """Record what was fitted among the cohort's facts and notes."""
    scope = f" for {tissue}" if tissue and not catalogue.whole else ""
    cohort.facts |= {
        "assay": cohort.assay or "not stated",
        "catalogue": f"{catalogue.name}, {len(catalogue.signatures)} signatures{scope}",
        "method": method,
    }
    cohort.notes += filter(None, [catalogue.note])


def _activities(cohort: Spectra, catalogue: Catalogue, fit: Fit) -> pd.DataFrame:
    burden = cohort.counts.sum(axis=1, keepdims=True)
    tumour, signature = np.indices(fit.fractions.shape).reshape(2, -1)
    return pd.DataFrame(
        {
            "patient_id": cohort.tumours["patient_id"].array.take(tumour),
            "sample_id": cohort.tumours["sample_id"].array.take(tumour),
            "signature": catalogue.signatures.index.array.take(signature),
            "mutations": (fit.fractions * burden).round(3).ravel(),
            "fraction": fit.fractions.round(6).ravel(),
            "low": (fit.low * burden).round(3).ravel(),
            "high": (fit.high * burden).round(3).ravel(),
            "fraction_low": fit.low.round(6).ravel(),
            "fraction_high": fit.high.round(6).ravel(),
            "burden": burden.round(3).ravel()[tumour],
            "cosine": fit.cosine.round(4)[tumour],
        }
    )


def _summary(cohort: Spectra, fit: Fit) -> str:
    burdens = cohort.counts.sum(axis=1)
    cosine = f" and a median cosine to the fit of {np.nanmedian(fit.cosine):.2f}" if burdens.any() else ""
    return (
        f"{len(burdens):,} tumours, with a median of {np.median(burdens):,.0f} {UNIT[cohort.kind]}{cosine}."
    )


def _write_rest(
    folder: OutputFolder, cohort: Spectra, catalogue: Catalogue, fit: Fit, simulated: bool
) -> None:
    counts = cohort.counts if (cohort.counts % 1).any() else cohort.counts.astype(np.int64)
    # As one block of numbers: written a column at a time, a wide matrix takes longer than its fit.
    matrix = pd.DataFrame(counts.T, CHANNELS[cohort.kind], cohort.tumours["sample_id"].tolist())
    matrix.to_csv(folder.path("spectra.tsv"), sep="\t", index_label="MutationType", lineterminator="\n")
    largest = pd.Series(catalogue.signatures.index[fit.fractions.argmax(axis=1)]).where(
        fit.fractions.any(axis=1)
    )
    tumours = cohort.burdens().assign(cosine=fit.cosine.round(4), largest=largest)
    tumours = tumours.join(cohort.left_out.add_prefix("left_out_"))
    folder.table("tumours.tsv", tumours)
    folder.settings |= {"catalogue": catalogue.name, "fitted": catalogue.signatures.index.tolist()}
    folder.summary.update(cohort.facts, notes=[*cohort.warnings, *cohort.notes])

    report = Report("Mutational signatures", lead=_summary(cohort, fit), simulated=simulated)
    for line in cohort.cautions():
        report.warning(line)
    add_charts(report, tumours, cohort.counts, catalogue, fit)
    report.heading("Inputs")
    report.facts({name.capitalize(): value for name, value in cohort.facts.items()})
    report.items(cohort.notes)
    report.save(folder.path("report.html"))
