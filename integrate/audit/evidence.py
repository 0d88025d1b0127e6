"""What each row of evidence means for its case.

A route is a mechanism in one gene. Its `state` in a case is `explains`, `defines` (it made the label, so it
is never counted), `found` (one allele, a candidate or support), `absent` or `not_assessed`.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from integrate.audit.cohort import join_by_sample
from labels.core import ids
from labels.core.errors import UsageError, listing
from labels.core.files import Sources, as_list
from labels.core.samples import SampleSheet
from labels.core.stages import read_evidence

METHYLATION = "promoter_methylation"
STRUCTURAL = ("homozygous_deletion", "intragenic_deletion", "rearrangement", "splice", "noncoding")
INACTIVATING = (METHYLATION, *STRUCTURAL, "germline")
CANDIDATES = ("missense_loh",)
SUPPORT = ("low_expression", "loh")
_KNOWN = {*INACTIVATING, *CANDIDATES, *SUPPORT, "somatic_lof", "fusion"}
MAX_CELLS = 5_000_000
STATES = ("explains", "defines", "found", "absent", "not_assessed")
# Built-in biomarkers made from evidence, for labels that do not say so themselves.
_MADE_FROM_EVIDENCE = ("cdh1-any", "hr-genes")
_NAMES = {
    "splice": "splice variant",
    "noncoding": "non-coding variant",
    "germline": "germline variant",
    "somatic_lof": "somatic LoF variant",
    "missense_loh": "missense with LOH",
    "loh": "LOH",
}
_COLUMNS = ["sample_id", "gene", "mechanism", "status", "biallelic", "detail"]
_COLUMNS += ["purity", "ccf", "clonality", "allele_lost"]


def mechanism_name(mechanism: str) -> str:
    return _NAMES.get(mechanism, mechanism.replace("_", " "))


def role_of(mechanism: str) -> str:
    return "support" if mechanism in SUPPORT else "candidate" if mechanism in CANDIDATES else "inactivating"


def defining_mechanisms(cases: pd.DataFrame) -> set[str]:
    named = {name for cell in cases["defined_by"].unique() for name in re.findall(r"\w+", cell.lower())}
    if not named and cases["biomarker"].str.lower().isin(_MADE_FROM_EVIDENCE).any():
        return {*INACTIVATING, "somatic_lof"}
    return named


def load_evidence(
    sources: Sources,
    cases: pd.DataFrame,
    sheet: SampleSheet,
    notes: list[str],
    defining: Collection[str] = (),
    biomarkers: Collection[str] = (),
) -> pd.DataFrame:
    """A row for every case and route, with its `state`, `role` and `route` (a name for people).

    What the files leave out was not assessed. Where they repeat a route, the strongest finding stands.
    """
    rows = pd.DataFrame(columns=_COLUMNS, dtype="str").astype({"purity": float, "ccf": float})
    if as_list(sources):
        rows = read_evidence(sources, sheet)
        join = join_by_sample(rows, cases, sheet)
        notes.append(join.required("Tumours in the evidence"))
        rows = rows.assign(case=rows["sample_id"].map(join.matched)).dropna(subset="case")
        rows = _of_the_labels_gene(rows, biomarkers, notes)
        rows["gene"] = _one_spelling(rows["gene"])
        rows = _of_the_slides_tumour(rows, sheet, notes)
        rows["sample_id"] = rows["case"]
        if unknown := sorted(set(rows["mechanism"].unique()) - _KNOWN):
            notes.append(f"Unknown mechanisms, which explain a case if bi-allelic: {listing(unknown)}.")
        if len(lacking := cases["sample_id"][~cases["sample_id"].isin(rows["sample_id"])]):
            notes.append(f"Cases with no evidence: {len(lacking):,} ({listing(lacking, 3)}).")
    rows["state"] = _states(rows, defining)
    key = ["sample_id", "gene", "mechanism"]
    rows = rows.sort_values(["state", "detail"], ascending=[True, False]).drop_duplicates(key)
    routes = _routes(rows)
    if len(routes) * len(cases) > MAX_CELLS:
        raise UsageError(
            f"The evidence has {len(routes):,} pairs of a gene and a mechanism for {len(cases):,} cases, "
            f"and an audit takes {MAX_CELLS:,} in all.\n"
            "Keep the biomarker's genes; `integrate discover` searches the rest."
        )
    grid = cases[["sample_id"]].merge(routes, how="cross")
    grid = grid.merge(rows[[*_COLUMNS, "state"]].astype(dict.fromkeys(key, "str")), on=key, how="left")
    unassessed = {"state": "not_assessed", "status": "not_assessed", "biallelic": "unknown"}
    return grid.fillna({**unassessed, "detail": "", "clonality": "", "allele_lost": ""})


def _of_the_labels_gene(rows: pd.DataFrame, biomarkers: Collection[str], notes: list[str]) -> pd.DataFrame:
    """A biomarker that is named after a gene is not explained by the loss of another."""
    genes = rows["gene"].str.upper()
    given = set(genes.unique()) - {""}
    own = {name.upper().removesuffix("-ANY") for name in biomarkers if name}
    if not own or not own <= {*given, "CDH1"} or given <= own:
        return rows
    kept = rows[genes.isin([*own, ""])]
    others = f"about {listing(sorted(given - own))}, and the labels are about {listing(sorted(own))}"
    if kept.empty:
        raise UsageError(f"The evidence is {others}.\nGive the evidence of the same biomarker.")
    notes.append(f"Left out evidence that is {others}. `integrate discover` tests other genes.")
    return kept


def _of_the_slides_tumour(rows: pd.DataFrame, sheet: SampleSheet, notes: list[str]) -> pd.DataFrame:
    """A case that names only its patient can gather several samples, of which the slide shows one.

    In TCGA that is the primary tumour. Elsewhere, what one sample has and another lacks was not assessed.
    """
    named = rows[(rows["sample_id"] != rows["case"]) & (rows["sample_id"] != rows["patient_id"])]
    tumours = named["sample_id"].map(
        {name: sheet.identity(name).sample_id or name for name in named["sample_id"].unique()}
    )
    named = named.assign(tumour=tumours)[tumours.groupby(named["case"]).transform("nunique") > 1]
    if named.empty:
        return rows
    primary = named["tumour"].map(ids.is_tcga_primary).astype(bool)
    secondary = named.index[~primary & primary.groupby(named["case"]).transform("any")]
    rows, named = rows.drop(secondary), named.drop(secondary)
    route = [named["case"], named["gene"], named["mechanism"]]
    found = (named["status"] == "found").groupby([*route, named["tumour"]]).transform("any")
    lacking = (named["status"] == "absent") & ~found
    split = named.index[found.groupby(route).transform("any") & lacking.groupby(route).transform("any")]
    if len(split):
        notes.append(
            "These patients' samples disagree on a mechanism and the slide's sample is unknown, so it is not "
            f"counted: {listing(sorted(set(rows['case'][split])), 20)}."
        )
        detail = "found in one of the patient's samples and absent from another"
        rows.loc[split, ["status", "biallelic", "detail"]] = ["not_assessed", "unknown", detail]
    return rows


def _one_spelling(genes: pd.Series) -> pd.Series:
    """In a one-gene study, rows that name no gene are about that gene."""
    spelling = {gene.upper(): gene for gene in sorted(genes.unique(), reverse=True) if gene}
    spelling[""] = next(iter(spelling.values())) if len(spelling) == 1 else ""
    return genes.str.upper().map(spelling).astype("str")


def _states(rows: pd.DataFrame, defining: Collection[str]) -> pd.Categorical:
    both_alleles = (rows["biallelic"] == "yes") | (rows["mechanism"] == METHYLATION)
    found = rows["status"] == "found"
    sufficient = found & both_alleles & ~rows["mechanism"].isin(SUPPORT + CANDIDATES)
    defines = rows["mechanism"].isin(defining)
    states = np.select(
        [sufficient & defines, sufficient], ["defines", "explains"], rows["status"].to_numpy(str)
    )
    return pd.Categorical(states, STATES, ordered=True)


def _routes(rows: pd.DataFrame) -> pd.DataFrame:
    """Every route in the files, and any usual mechanism that they never mention."""
    pairs = rows[["gene", "mechanism"]].drop_duplicates()
    genes = set(pairs["gene"])
    gene = next(iter(genes)) if len(genes) == 1 else ""
    mentioned = set(pairs["mechanism"])
    # A tumour defined by a fusion has lost no gene, so the ways of losing one are no gaps in its evidence.
    usual = () if mentioned == {"fusion"} else (*INACTIVATING, "low_expression")
    unmentioned = [name for name in usual if name not in mentioned]
    routes = [*pairs.itertuples(index=False, name=None), *((gene, name) for name in unmentioned)]
    place = {name: n for n, name in enumerate(INACTIVATING)}
    place |= {name: n for n, name in enumerate(CANDIDATES + SUPPORT, len(INACTIVATING) + 1)}
    routes.sort(key=lambda route: (place.get(route[1], len(INACTIVATING)), route[1], route[0]))
    named = [
        (gene, name, role_of(name), f"{gene if len(genes) > 1 else ''} {mechanism_name(name)}".strip())
        for gene, name in routes
    ]
    return pd.DataFrame(named, columns=["gene", "mechanism", "role", "route"], dtype="str")


def listed(
    rows: pd.DataFrame, cases: pd.DataFrame, column: str = "mechanism", separator: str = ","
) -> pd.Series:
    """Each case's distinct values among these rows of evidence, as one cell."""
    values: dict[str, dict[str, None]] = {}
    for case, value in zip(rows["sample_id"].tolist(), rows[column].tolist(), strict=True):
        values.setdefault(case, {})[value] = None
    cells = [separator.join(values.get(case, ())) for case in cases["sample_id"].tolist()]
    return pd.Series(cells, cases.index, dtype="str")
