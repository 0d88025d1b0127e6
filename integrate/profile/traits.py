"""What is known of each tumour, sorted into the sections of a profile."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from integrate.audit.annotations import Annotations
from integrate.audit.contrasts import refuse_wide
from integrate.audit.evidence import METHYLATION, mechanism_name
from integrate.audit.wording import finding
from labels import Lesions
from labels.core.errors import InputError
from labels.core.files import PathLike

REPAIR_GENES = (
    *("BRCA1", "BRCA2", "PALB2", "RAD51C", "RAD51D", "RAD51B", "BARD1", "BRIP1", "ATM", "CHEK2"),
    *("MLH1", "MSH2", "MSH6", "PMS2", "MSH3", "POLE", "POLD1"),
)
GENE_SETS = Path(__file__).with_name("gene_sets.gmt")
SILENCED_BETA = 0.3
SECTIONS = {
    "silencing": "Promoter silencing",
    "msi": "Microsatellite instability",
    "lesions": "Gene lesions",
    "burden": "Mutation burden",
    "immune": "Immune activity",
    "other": "Other annotations",
}
# An annotation's column name, in lower case with spaces between its words, says where it belongs.
_TOPICS = {
    "msi": r"^(msi|mmr)( status| class| score)?$|microsatellite|msisensor|mantis",
    "burden": r"\btmb\b|mutation(al)? (burden|rate|load|count|density)|hypermutated",
    "immune": r"immun(e|ity)|leu[ck]ocyte|lymphocyte|\b(t|b|nk) cells?\b"
    r"|macrophage|interferon|cytolytic|\btils?\b",
}
_METHYLATED = "yes|pos|(hyper)?methylated|silenced"
_LESION_TYPES = {
    "biallelic_loss": ("bi-allelic loss", ("mutations", "segments")),
    "deletion": ("homozygous deletion", ("segments",)),
    "germline": ("germline variant", ("mutations",)),
    "truncating": ("truncating mutation", ("mutations",)),
    "mutation": ("missense or in-frame", ("mutations",)),
}


@dataclass(frozen=True)
class Trait:
    """`values` are indexed by the tumours assessed: booleans for a rate, else numbers."""

    section: str
    name: str
    values: pd.Series
    source: str = ""
    gene: str = ""
    kind: str = ""

    @property
    def is_rate(self) -> bool:
        return self.values.dtype == bool


def genes_in(name: str, genes: Collection[str]) -> list[str]:
    """The genes that a name such as `MLH1`, `mRNA_MLH1` or `MLH1|4292` mentions."""
    return [word for word in re.split(r"[^A-Z0-9-]+", name.upper()) if word in genes]


def gene_values(tables: Sequence[Annotations], genes: Collection[str]) -> dict[str, pd.Series]:
    """Each gene's value by tumour; the median, if a table has several probes or transcripts for it."""
    found: dict[str, pd.Series] = {}
    for table in tables:
        columns: dict[str, list[str]] = {}
        for column in map(str, table.numbers.columns):
            for gene in genes_in(column, genes):
                columns.setdefault(gene, []).append(column)
        for gene, names in columns.items():
            values = table.numbers[names].median(axis=1).dropna()
            found[gene] = found[gene].combine_first(values) if gene in found else values
    return found


def lesion_traits(lesions: Lesions, genes: Sequence[str]) -> Iterator[Trait]:
    """A gene with a truncating mutation does not also count as missense."""
    carriers = {
        kind: rows[rows["gene"].str.upper().isin(genes)]
        .groupby(rows["gene"].str.upper())["sample_id"]
        .agg(set)
        for kind, rows in lesions.hits.items()
    }
    for gene in genes:
        for kind, (name, needs) in _LESION_TYPES.items():
            if kind in carriers:
                hit = set(carriers[kind].get(gene, ()))
                hit -= set(carriers["truncating"].get(gene, ())) if kind == "mutation" else set()
                assessed = pd.concat([lesions.burden[source] for source in needs], axis=1, join="inner").index
                yield Trait(
                    "lesions", f"{gene} {name}", pd.Series(assessed.isin(hit), assessed), "", gene, name
                )
    if "mutations" in lesions.burden:
        yield Trait("burden", "protein-changing mutations", lesions.burden["mutations"].astype(float))


def evidence_traits(evidence: pd.DataFrame) -> Iterator[Trait]:
    assessed = evidence[(evidence["status"] != "not_assessed") & (evidence["role"] != "support")]
    for (gene, mechanism), rows in assessed.groupby(["gene", "mechanism"], sort=False):
        found, kind = rows.set_index("sample_id")["status"] == "found", mechanism_name(str(mechanism))
        section = "silencing" if mechanism == METHYLATION else "lesions"
        yield Trait(section, f"{gene} {kind}".strip(), found, "evidence", str(gene), kind)


def silencing_traits(betas: dict[str, pd.Series]) -> Iterator[Trait]:
    for gene, values in betas.items():
        if not values.between(0, 1).all():
            raise InputError(
                "--methylation",
                problem=(
                    f"{gene} has values from {values.min():.3g} to {values.max():.3g}, which are not beta "
                    "values"
                ),
                fix="Give beta values between 0 and 1, or pass the table as --annotations.",
            )
        yield Trait(
            "silencing",
            f"{gene} promoter methylation",
            values >= SILENCED_BETA,
            "",
            gene,
            "promoter methylation",
        )


def annotation_traits(table: Annotations, genes: Collection[str]) -> Iterator[Trait]:
    refuse_wide(table)
    for column, value, has in table.levels():
        section, gene = _topic(column, genes)
        kind = "promoter methylation" if gene and re.match(_METHYLATED, value.lower()) else ""
        yield Trait(section, finding(column, value), has, table.name, gene, kind)
    for column in map(str, table.numbers):
        yield Trait(_topic(column, genes)[0], column, table.numbers[column].dropna(), table.name)


def _topic(column: str, genes: Collection[str]) -> tuple[str, str]:
    words = re.sub(r"[\W_]+", " ", column.lower()).strip()
    if re.search("methylat|silenc", words) and (named := genes_in(column, genes)):
        return "silencing", named[0]
    return next((section for section, pattern in _TOPICS.items() if re.search(pattern, words)), "other"), ""


def read_gene_sets(path: PathLike) -> dict[str, list[str]]:
    """A GMT file: on each line a name, a description, then genes, with tabs between."""
    sets = {}
    for number, line in enumerate(Path(path).read_text("utf-8-sig", "replace").splitlines(), 1):
        cells = [cell.strip() for cell in line.split("\t")]
        if any(cells) and not any(cells[2:]):
            fix = "Write a name, a description and the genes, with tabs between, as in a GMT file."
            raise InputError(path, line=number, problem="this gene set has no genes", fix=fix)
        if any(cells):
            sets[cells[0]] = [gene.upper() for gene in cells[2:] if gene]
    return sets


def gene_set_traits(sets: dict[str, list[str]], expression: dict[str, pd.Series]) -> Iterator[Trait]:
    """A set's score is the mean percentile of its genes, which no unit or logarithm changes."""
    percentiles = {gene: 100 * (values.rank() - 0.5) / len(values) for gene, values in expression.items()}
    for name, genes in sets.items():
        present = [percentiles[gene] for gene in genes if gene in percentiles]
        if len(present) >= len(genes) / 2:
            score = pd.concat(present, axis=1).mean(axis=1)
            yield Trait("immune", name, score, f"{len(present)} of {len(genes)} genes")
