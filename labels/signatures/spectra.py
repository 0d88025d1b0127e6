"""A cohort's spectra, from ready matrices or from mutation calls."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from labels.builds import BuildClue, settle_build
from labels.core.errors import InputError, UsageError, listing
from labels.core.files import as_list, expand
from labels.core.progress import warn
from labels.core.samples import read_samples
from labels.core.textfiles import read_ahead
from labels.genome import Assay, Build, other_build
from labels.inputs import Inputs
from labels.readers.mutations import MutationStream, settle_assay
from labels.readers.spectra import read_matrix
from labels.signatures.channels import UNIT, Kind
from labels.signatures.contexts import ContextReference
from labels.signatures.counting import collect_calls, count_calls
from labels.signatures.likelihood import Floats
from labels.tumours import Joined, Tumours

MAX_TUMOURS = 100_000
MAX_MUTATIONS = 1e8
PANEL_ADVICE = (
    "A gene panel leaves too few mutations for signatures: a median of 2 substitutions in breast cancer. "
    "For homologous recombination deficiency use `labels build --biomarker hr-genes` or `hrd-scar`."
)
# Nominal, for a burden that compares across assays.
_MEGABASES = {"exome": 38, "genome": 2800}


@dataclass
class Spectra:
    """`tumours` has patient_id, sample_id and sequenced, in the order of the rows of `counts`.

    `left_out` counts each tumour's calls by the reason they are not in its spectrum.
    """

    kind: Kind
    tumours: pd.DataFrame
    counts: Floats
    assay: Assay | None
    build: Build = "GRCh37"
    facts: dict[str, object] = field(default_factory=dict)
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def sequenced(self) -> "Spectra":
        """Without the tumours that only the sample sheet names."""
        kept = self.tumours["sequenced"].to_numpy()
        left_out = self.left_out.reindex(self.tumours.index)[kept].reset_index(drop=True)
        tumours = self.tumours[kept].reset_index(drop=True)
        return replace(self, tumours=tumours, counts=self.counts[kept], left_out=left_out)

    def cautions(self) -> list[str]:
        """The warnings, and the one on panels that was given before any work began."""
        return [PANEL_ADVICE] * (self.assay == "panel") + self.warnings

    def burdens(self) -> pd.DataFrame:
        """patient_id, sample_id, burden and burden_per_mb; unknown for a tumour that was not sequenced."""
        burden = pd.Series(self.counts.sum(axis=1)).where(self.tumours["sequenced"])
        per_mb = (burden / _MEGABASES.get(self.assay or "", np.nan)).round(3)
        return self.tumours[["patient_id", "sample_id"]].assign(burden=burden, burden_per_mb=per_mb)


def load_spectra(inputs: Inputs, kind: Kind | None) -> Spectra:
    """Calls become spectra of `kind`, SBS96 if None. A matrix is of the kind that its labels say."""
    if inputs.assay == "panel":
        warn(PANEL_ADVICE)
    joined = Joined(Tumours(read_samples(inputs.samples)))
    if as_list(inputs.spectra):
        spectra = _from_matrices(inputs, joined)
    elif as_list(inputs.mutations):
        spectra = _from_calls(inputs, joined, kind or "SBS96")
    else:
        raise UsageError("Signatures need --spectra, or --mutations.")
    if len(joined.tumours.sheet.rows):
        listed = Joined(Tumours(joined.tumours.sheet))
        listed.add_sheet()
        spectra.notes.append(
            listed.tumours.join(sorted(joined.sequenced)).summary("Spectra, in the sample sheet")
        )
    return spectra


def _tumours(
    joined: Joined, names: list[str], unread: Collection[str] = ()
) -> tuple[pd.DataFrame, np.ndarray]:
    """Every tumour in order of id, the sample sheet's too, and the row of each name; -1 for a normal."""
    if len(names) > MAX_TUMOURS:
        raise UsageError(f"The inputs name over {MAX_TUMOURS:,} tumours.\nSplit the cohort.")
    ids = joined.tumours.enrol(names)
    joined.sequenced.update(ids.values())
    joined.add_sheet(unread)
    if not joined.sequenced:
        raise UsageError("The inputs name no tumour.\nCheck that the files have rows below their header.")
    tumours = joined.tumours.cases.sort_values(["patient_id", "sample_id"], ignore_index=True)
    tumours["sequenced"] = tumours["sample_id"].isin(joined.sequenced)
    return tumours, pd.Index(tumours["sample_id"]).get_indexer(
        pd.Index([ids.get(name, "") for name in names])
    )


def _settle_build(spectra: Spectra, clues: list[BuildClue], option: Build | None) -> bool:
    """Whether the build is known. Here it only chooses between two near-identical catalogues."""
    known = bool(option) or any(clue.firm for clue in clues) or len({clue.build for clue in clues}) == 1
    why = "assumed for the catalogue, as the inputs do not show it; --genome says otherwise"
    if known:
        spectra.build, why = settle_build(clues, option)
    spectra.facts["genome"] = f"{spectra.build} ({why})"
    return known


def _from_matrices(inputs: Inputs, joined: Joined) -> Spectra:
    sources = expand(inputs.spectra)
    matrices, kinds = zip(*(read_matrix(source, "matrix of spectra") for source in sources), strict=True)
    if len(set(kinds)) > 1:
        raise UsageError("--spectra has both substitutions and indels.\nGive one kind in a run.")
    for source, matrix in zip(sources, matrices, strict=True):
        _require_counts("the spectra" if isinstance(source, pd.DataFrame) else source, matrix)
    matrix = pd.concat(matrices)
    # PCAWG puts the cancer type before each id.
    names = [name.rpartition("::")[2] for name in matrix.index.tolist()]
    tumours, rows = _tumours(joined, names)
    spectra = Spectra(kinds[0], tumours, np.zeros((len(tumours), matrix.shape[1])), inputs.assay)
    _settle_build(spectra, [], inputs.genome)
    values = matrix.to_numpy()
    richest_first = np.lexsort((np.array(names), -values.sum(axis=1)))
    kept = richest_first[np.unique(rows[richest_first], return_index=True)[1]]
    kept = kept[rows[kept] >= 0]
    spectra.counts[rows[kept]] = values[kept]
    if spare := [names[at] for at in np.setdiff1d(np.arange(len(names)), kept)]:
        spectra.warnings.append(
            f"Left out, as normal tissue or a tumour's second, smaller spectrum: {listing(spare)}."
        )
    if as_list(inputs.mutations):
        spectra.notes.append("The spectra come from --spectra, and --mutations is not used.")
    return spectra


def _require_counts(source: object, matrix: pd.DataFrame) -> None:
    values = matrix.to_numpy()
    totals = values.sum(axis=1)
    shares = (values % 1 > 0).any(axis=1) & (totals < 1.05)
    percentages = (values % 1 > 0).any(axis=1) & (np.abs(totals - 100) < 0.5)
    if shares.any() or (percentages.all() and len(totals) > 1):
        name = matrix.index[shares.argmax()]
        problem = f"{name} holds proportions, which cannot show how sure a fit is"
        raise InputError(source, problem=problem, fix="Give counts of mutations.")
    if totals.max() > MAX_MUTATIONS:
        problem = f"{matrix.index[totals.argmax()]} has over {MAX_MUTATIONS:,.0f} mutations"
        raise InputError(source, problem=problem, fix="Give counts of somatic mutations.")


def _from_calls(inputs: Inputs, joined: Joined, kind: Kind) -> Spectra:
    if kind == "ID83" and not inputs.reference:
        raise UsageError("Indels are classed by the repeats around them.\nGive --reference FASTA.")
    reference = ContextReference(inputs.reference) if inputs.reference else None
    sheet = joined.tumours.sheet
    stream = MutationStream(
        inputs.mutations,
        annotations=False,
        tumour_sample=inputs.tumour_sample,
        known=sheet.ids,
        roles=sheet.roles,
        columns=inputs.mutation_column,
    )
    calls = collect_calls(read_ahead(iter(stream)), kind)
    assay = settle_assay(stream.assays, inputs.assay)
    if assay == "panel" and not inputs.assay:
        warn(PANEL_ADVICE)
    names = [*calls.samples, *stream.counts.index.difference(calls.samples)]
    tumours, rows = _tumours(joined, names, stream.reading.unread)
    counts, left_out = count_calls(calls, rows, len(tumours), reference)
    spectra = Spectra(kind, tumours, counts, assay, left_out=left_out.loc[:, left_out.any()])
    known = _settle_build(
        spectra, [*stream.reading.clues, *(reference.clues if reference else [])], inputs.genome
    )
    _refuse_unplaced(spectra, left_out, reference, spectra.build if known else None)
    reasons = ", ".join(f"{n:,} {reason.replace('_', ' ')}" for reason, n in spectra.left_out.sum().items())
    spectra.notes.append(
        f"{counts.sum():,.0f} {UNIT[kind]} are in the spectra. Left out: {reasons or 'none'}."
    )
    if not stream.counts["noncoding_calls"].any() and counts.sum() > 100:
        spectra.warnings.append(
            "The calls hold no silent or intronic variants, so burdens and fitted counts are too low."
        )
    return spectra


def _refuse_unplaced(
    spectra: Spectra, left_out: pd.DataFrame, reference: ContextReference | None, build: Build | None
) -> None:
    """Stop if many calls, of the cohort or of one tumour, do not fit the reference or have no context."""
    tried = spectra.counts.sum(axis=1) + left_out["no_context"] + left_out["reference_mismatch"]
    source = reference.path if reference else "--mutations"

    def many(faults: pd.Series) -> str:
        share = faults.sum() / max(tried.sum(), 1)
        in_one = (faults >= 5) & (faults > 0.4 * tried)
        if not (share > 0.5 or (share > 0.1 and faults.sum() >= 3) or in_one.any()):
            return ""
        worst = faults[faults > 0].sort_values(ascending=False).index
        each = (f"{spectra.tumours['sample_id'][row]} ({faults[row]} of {tried[row]:.0f})" for row in worst)
        return f"{faults.sum():,} of {tried.sum():,.0f} {UNIT[spectra.kind]} ({listing(each)})"

    if found := many(left_out["reference_mismatch"]):
        if reference is None:
            problem = f"the middle base of the context is not the reference allele in {found}"
            raise InputError(source, problem=problem, fix="Give --reference FASTA, which is used instead.")
        likely = f"{other_build(build)} and not {build}" if build else "different builds (GRCh37 and GRCh38)"
        fix = f"These calls, or the FASTA, are probably on {likely}. Use one build."
        raise InputError(source, problem=f"the reference allele does not match in {found}", fix=fix)
    if found := many(left_out["no_context"]):
        fix = "Give --reference with the whole genome's FASTA, or a MAF with a CONTEXT column."
        raise InputError(source, problem=f"the neighbouring bases are unknown for {found}", fix=fix)
