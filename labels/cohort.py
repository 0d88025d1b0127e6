"""One cohort from mutations, segments, purity and a sample sheet, on one genome build."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from labels import hits
from labels.builds import BuildClue, on_other_build, settle_build
from labels.core.errors import UsageError, listing
from labels.core.files import as_list
from labels.core.ids import is_tcga_normal
from labels.core.samples import Join, SampleSheet, read_samples
from labels.coverage import Coverage, find_coverage, tumour_panels
from labels.genes import Gene, builtin_models
from labels.genome import Assay, Build, other_build
from labels.inputs import Inputs
from labels.listed import on_list
from labels.readers.fasta import Reference
from labels.readers.gtf import read_gtf
from labels.readers.mutations import VARIANT_KEY, Mutations, read_mutations, settle_assay, without_repeats
from labels.readers.panel import Panel, read_panel
from labels.readers.pathogenic import PathogenicList, read_pathogenic
from labels.readers.purity import read_purity
from labels.readers.segments import read_segments
from labels.readers.selection import Selection
from labels.rules.base import GeneSettings
from labels.tumours import Joined, Tumours


@dataclass(frozen=True)
class Cohort:
    """Every frame uses the cohort's own sample ids.

    ``samples`` has a row a tumour: patient_id, sample_id, sequenced, noncoding_calls (its file keeps
    silent and intronic calls), germline_calls (a germline file has its patient, or its own file has
    germline calls), has_segments, flat (its profile shows nothing), purity, ploidy, and purity_failed
    (the caller fitted none).

    ``variants`` holds the calls within 10 kb of the genes, failed ones too, with the columns of
    ``read_mutations`` (``gene`` being the biomarker's) and: listed (on the pathogenic list), lof, event
    (shared by records of one event), ref_mismatch, total_cn, minor_cn, cell_fraction, loh (True, False
    or None), cn_detail, and the fields of ``Clonality``.

    ``segments`` is the table of ``read_segments``. ``genes`` lacks a gene that has no model. ``ids`` maps,
    for each kind of input, its ids to sample ids.
    """

    samples: pd.DataFrame
    variants: pd.DataFrame
    segments: pd.DataFrame
    genes: dict[str, Gene]
    build: Build
    assay: Assay | None
    sheet: SampleSheet
    panel: Panel | None
    reference: Reference | None
    coverage: Coverage
    ids: dict[str, dict[str, str]]
    joins: dict[str, Join]
    facts: dict[str, object]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    build_known: bool = True

    def profile(self, sample_id: str) -> pd.DataFrame:
        """One tumour's segments; empty if it has none."""
        return self.segments.iloc[self._profiles.get(sample_id, np.empty(0, dtype=int))]

    @cached_property
    def _profiles(self) -> dict[object, np.ndarray]:
        return dict(self.segments.groupby("sample_id").indices)


def load_cohort(
    inputs: Inputs,
    settings: GeneSettings,
    others: Mapping[str, Iterable[str]] | None = None,
    *,
    clues: Iterable[BuildClue] = (),
    require_alleles: bool = True,
    positional: bool = True,
) -> Cohort:
    """Read and join the inputs at a biomarker's genes.

    ``others`` gives the sample ids of further inputs by kind, such as ``{"Structural variants": ids}``, and
    ``clues`` their evidence for the build. A tumour that any input names gets a row. If no input is
    ``positional`` and none shows a build, any that the gene models have will do.
    """
    sheet = read_samples(inputs.samples)
    models = gene_models(settings, inputs)
    wanted: list[Gene | str] = [model for own in models.values() for model in own]
    wanted += [symbol for symbol, own in models.items() if not own]
    somatic = read_calls(inputs, sheet, wanted, germline=False)
    germline = read_calls(inputs, sheet, wanted, germline=True) if as_list(inputs.germline) else None
    segments = read_segments(inputs.segments, require_alleles=require_alleles, columns=inputs.segment_column)
    reference = Reference(inputs.reference) if inputs.reference else None
    panel = read_panel(inputs.panel) if as_list(inputs.panel) else None
    listed = read_pathogenic(
        [*as_list(settings.pathogenic), *as_list(inputs.pathogenic)], Selection.of(wanted)
    )

    clues = [*somatic.clues, *(germline.clues if germline else []), *segments.clues, *clues, *listed.clues]
    clues += reference.clues if reference else []
    build_known = bool(positional or clues or inputs.genome)
    if build_known:
        build, why = settle_build(clues, inputs.genome)
    else:
        stated = [model.build for own in models.values() for model in own if model.build]
        build, why = stated[0] if stated else "GRCh37", ""
    genes = {symbol: on_build(own, build) for symbol, own in models.items() if own}
    assay = settle_assay(somatic.assays, inputs.assay)

    joined = Joined(Tumours(sheet))
    calls = joined.add_calls(somatic)
    joined.add_sheet(somatic.unread)
    profiles = joined.add_segments(segments)
    for kind, names in (others or {}).items():
        joined.add(kind, names)
    if germline:
        calls = pd.concat([calls, joined.add_germline(germline)], ignore_index=True)
    samples = joined.samples(
        somatic, profiles, segments.purity, read_purity(inputs.purity, columns=inputs.purity_column)
    )

    variants = _gene_variants(calls, settings, genes, reference, build, listed)
    if somatic.unnamed and (unplaced := [symbol for symbol in settings.genes if symbol not in genes]):
        raise UsageError(
            f"{listing(somatic.unnamed, 3)}: no variant has a gene symbol, so those in {listing(unplaced)} "
            "cannot be found.\nGive --gtf and --reference FASTA; or annotate them with VEP or SnpEff."
        )
    purity = dict(zip(samples["sample_id"].tolist(), samples["purity"].tolist(), strict=True))
    variants = variants.join(
        hits.copy_number_columns(variants, profiles, purity, settings.max_segment_gap_bp)
    )
    named = _panels(samples, sheet, somatic, inputs.assay)
    coverage = find_coverage(
        named, variants, settings, genes, assay=assay, targets=panel, listed=somatic.panels.genes
    )
    facts: dict[str, object] = {
        "genome": f"{build} ({why})" if build_known else "not needed, as no input has positions",
        "assay": assay or "not stated",
    }
    notes, warnings = _remarks(samples, variants, somatic, joined, coverage)
    if len(strays := calls.loc[on_other_build(calls, build), "sample_id"]):
        warnings.append(
            f"{len(strays):,} coding variant(s) lie in an exon on {other_build(build)} but not on {build} "
            f"({listing(strays.unique(), 3)}). Check the build of those tumours."
        )
    return Cohort(
        *(samples, variants, profiles, genes, build, assay, sheet, panel, reference, coverage),
        *(joined.ids, joined.joins, facts, notes, warnings, build_known),
    )


def gene_models(settings: GeneSettings, inputs: Inputs) -> dict[str, list[Gene]]:
    """Each gene's models: the biomarker file's own, else a GTF's, else the built-in ones on both builds."""
    gtf = inputs.gtf or settings.gtf
    from_gtf = read_gtf(gtf, settings.genes, settings.transcripts) if gtf else {}
    models = {}
    for symbol in settings.genes:
        written = [model.as_gene() for model in settings.models if model.gene == symbol]
        models[symbol] = written or ([from_gtf[symbol]] if symbol in from_gtf else builtin_models(symbol))
        if gtf and not models[symbol]:
            raise UsageError(
                f"{gtf} has no gene {symbol}.\nCheck the symbol, and that the file is GTF, not GFF3."
            )
        if symbol in settings.transcripts and not (written or symbol in from_gtf):
            raise UsageError(f"A transcript is named for {symbol}, but no GTF holds it.\nGive --gtf.")
    return models


def on_build(models: list[Gene], build: Build) -> Gene:
    """The one of a gene's models that fits the build."""
    for model in models:
        if model.build in (build, None):
            return model
    raise UsageError(
        f"The model of {models[0].symbol} is on {models[0].build}, and the inputs are on {build}.\n"
        f"Give a gene model for {build}."
    )


def read_calls(inputs: Inputs, sheet: SampleSheet, genes: list[Gene | str], germline: bool) -> Mutations:
    return read_mutations(
        inputs.germline if germline else inputs.mutations,
        genes,
        germline=germline,
        tumour_sample=inputs.tumour_sample,
        known=sheet.ids,
        roles=sheet.roles,
        columns=None if germline else inputs.mutation_column,
    )


def _gene_variants(
    calls: pd.DataFrame,
    settings: GeneSettings,
    genes: dict[str, Gene],
    reference: Reference | None,
    build: Build,
    listed: PathogenicList,
) -> pd.DataFrame:
    calls = calls.assign(ref_mismatch=hits.reference_mismatches(calls, reference, build))
    parts = []
    for symbol in dict.fromkeys(settings.genes):
        gene = genes.get(symbol)
        rows = hits.variants_of(calls, symbol, gene)
        if gene and not gene.build:
            hits.check_model_fits(rows, gene)
        if gene:
            rows = hits.annotated(rows, gene, reference)
        elif rows.empty:
            raise UsageError(
                f"{symbol} has no built-in gene model, and no call bears its symbol.\n"
                "Check the symbol, and give --gtf or a [[models]] table in the biomarker file."
            )
        hits.require_classes(rows, symbol, gene)
        parts.append(rows)
    key = ["sample_id", "gene", *VARIANT_KEY[1:]]
    variants = without_repeats(pd.concat(parts, ignore_index=True), key).sort_values(key, ignore_index=True)
    variants["listed"] = on_list(variants, listed, build)
    variants["lof"] = variants["listed"] | variants["consequence"].isin(settings.loss_of_function)
    variants["event"] = hits.events(variants, settings.same_event_bp)
    return variants


def _panels(samples: pd.DataFrame, sheet: SampleSheet, calls: Mutations, stated: Assay | None) -> pd.Series:
    # An exome's sheet may name its capture kit as a panel.
    if stated in ("exome", "genome"):
        return pd.Series("", samples["sample_id"].tolist(), dtype="str")
    panels = tumour_panels(samples, sheet, calls.panels)
    return panels.replace("", "MSK-IMPACT") if "MSK-IMPACT" in calls.assays.get("panel", "") else panels


def _remarks(
    samples: pd.DataFrame, variants: pd.DataFrame, mutations: Mutations, joined: Joined, coverage: Coverage
) -> tuple[list[str], list[str]]:
    def counted(rows: pd.DataFrame, column: str, words: str) -> list[str]:
        names = rows.loc[rows[column], "sample_id"]
        return [f"{len(names):,} {words} ({listing(names.unique(), 3)})."] if len(names) else []

    notes = [
        *counted(
            samples, "purity_failed", "tumour(s) have no fitted purity, so their purity and CCF are unknown"
        ),
        *counted(samples, "flat", "copy-number profile(s) are flat, so a lack of LOH says little there"),
        *(
            [f"{mutations.repeats:,} repeated record(s) at the genes were counted once."]
            if mutations.repeats
            else []
        ),
    ]
    normals = {*filter(is_tcga_normal, mutations.samples), *joined.normals} - {*samples["sample_id"].tolist()}
    if normals:
        notes.append(f"Left out {len(normals):,} sample(s) of normal tissue ({listing(sorted(normals), 3)}).")
    sequenced = set(samples.loc[samples["sequenced"], "sample_id"].map(coverage.panels))
    gaps = dict.fromkeys(gap.why for (_, panel), gap in coverage.gaps.items() if panel in sequenced)
    warnings = [
        *(f"{why[0].upper()}{why[1:]}." for why in gaps),
        *counted(variants, "ref_mismatch", "reference allele(s) do not match the FASTA"),
        *(
            f"{kind}: no id matches. A --samples sheet can say whose each is."
            for kind, j in joined.joins.items()
            if not j.matched
        ),
    ]
    return notes, warnings
