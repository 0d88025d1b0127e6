"""The user's list of variants that count as loss of function, whatever their class."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from labels.alleles import Allele, minimal_allele
from labels.builds import BuildClue
from labels.consequences import short_hgvs
from labels.core.files import TABLE_SUFFIXES, Source, Sources, expand
from labels.core.headers import Names
from labels.core.numbers import MISSING
from labels.core.tables import open_table
from labels.genome import canonical_chrom
from labels.readers import maf
from labels.readers.selection import Selection
from labels.readers.vcf import Records, is_vcf, parse_info, read_header

_PLACE = {name: maf.REQUIRED[name] for name in ("chrom", "start", "ref", "alt")}
_NAME: dict[str, Names] = {
    "hgvs_c": ("hgvs_c", "cDNA_Change"),
    "hgvs": ("hgvs", "HGVSp_Short", "hgvs_p", "Protein_Change", "variant", "alteration"),
}
_GENE = maf.OPTIONAL["gene"]


@dataclass
class PathogenicList:
    alleles: set[tuple[str, Allele]] = field(default_factory=set)
    names: set[tuple[str, str]] = field(default_factory=set)
    clues: list[BuildClue] = field(default_factory=list)

    def holds(self, gene: str, chrom: str, allele: Allele, *names: str) -> bool:
        return (chrom, allele) in self.alleles or any(
            (gene.upper(), _plain(name)) in self.names for name in names
        )


def read_pathogenic(source: Sources, selection: Selection) -> PathogenicList:
    """Read tables of chrom, pos, ref and alt, tables of gene and HGVS name, or VCFs.

    Of a VCF with ClinVar's ``CLNSIG``, only pathogenic and likely pathogenic records count.
    """
    listed = PathogenicList()
    for file in expand(source, (*TABLE_SUFFIXES, ".vcf")):
        if isinstance(file, Path) and is_vcf(file):
            _read_vcf(file, selection, listed)
        else:
            _read_table(file, listed)
    return listed


def _read_vcf(path: Path, selection: Selection, listed: PathogenicList) -> None:
    header = read_header(path)
    listed.clues += header.clues
    for _, (chrom, pos, _, ref, alts, _, _, info, *_) in Records(
        header, selection.regions, selection.unplaced
    ):
        verdict = parse_info(info).get("CLNSIG", "" if header.info("CLNSIG") else "pathogenic")
        if re.match(r"(likely_)?pathogenic", verdict, re.IGNORECASE):
            listed.alleles |= {(chrom, minimal_allele(int(pos), ref, alt)) for alt in alts.split(",")}


def _read_table(source: Source, listed: PathogenicList) -> None:
    layouts = {"place": list(_PLACE.values()), "name": [_GENE, (*_NAME["hgvs"], *_NAME["hgvs_c"])]}
    table = open_table(source, dialects=layouts, what="list of pathogenic variants")
    rows = table.read({**_PLACE, **_NAME, "gene": _GENE})
    rows = rows.mask(rows.isin([word for word in MISSING if word != "-"]), "")
    named = (rows["gene"] != "") & (rows["hgvs"] + rows["hgvs_c"] != "")
    placed = (rows[list(_PLACE)] != "").all(axis=1)
    problem = "this row has neither chrom, pos, ref and alt, nor a gene and an HGVS name"
    table.refuse(
        rows["start" if table.dialect == "place" else "gene"], ~(named | placed), problem, "Complete it."
    )
    starts = table.numbers(rows.loc[placed, "start"], integer=True, required=True, low=1).tolist()
    for start, (chrom, ref, alt) in zip(
        starts, rows.loc[placed, ["chrom", "ref", "alt"]].to_numpy(), strict=True
    ):
        listed.alleles.add((canonical_chrom(chrom), minimal_allele(start, ref.upper(), alt.upper())))
    for gene, *names in rows.loc[named, ["gene", "hgvs", "hgvs_c"]].to_numpy():
        listed.names |= {(gene.upper(), _plain(name)) for name in names if name}


def _plain(name: str) -> str:
    """``p.(Asp254Tyr)`` and ``D254Y`` are one name, as are ``c.48delG`` and ``c.48del``."""
    name = name.rpartition(":")[2]
    name = short_hgvs(name if not name or name[:2].lower() in ("c.", "p.") else f"p.{name}")
    return re.sub(r"^(C\..*(?:DEL|DUP))[ACGT]+$", r"\1", name.upper())
