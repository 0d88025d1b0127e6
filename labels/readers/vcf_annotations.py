"""VEP, SnpEff, SpliceAI, gnomAD and ClinVar annotations of one allele of a VCF record."""

import re
from collections.abc import Collection, Iterable, Mapping
from math import nan

from labels.alleles import Allele
from labels.consequences import SEVERITY, classify
from labels.readers.vcf import Header

Entry = dict[str, str]

# Lower-case names that VEP, vcf2maf and bcftools annotate give to overall frequencies.
POPULATION_FIELDS = (
    *("gnomad_af", "gnomade_af", "gnomadg_af", "gnomad_exome_af", "gnomad_genome_af"),
    *("af_gnomad", "gnd_freq", "exac_af"),
)
CLINVAR_FIELDS = ("clnsig", "clinvar_clnsig", "clin_sig")
SPLICE_FIELDS = tuple(f"spliceai_pred_ds_{kind}" for kind in ("ag", "al", "dg", "dl"))

# SnpEff's fixed fields, under VEP's names.
_SNPEFF = "allele consequence impact symbol gene feature_type feature biotype rank hgvsc hgvsp"
_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Annotations:
    """Reads the annotation fields that one file's header declares."""

    def __init__(self, header: Header, transcripts: Collection[str] = ()) -> None:
        self.transcripts = transcripts
        self.layouts = {"ANN": _SNPEFF.split()}
        for key in ("CSQ", "vep", "ANN"):
            if layout := re.search(r'Format: *([^"]+)', header.info(key)):
                self.layouts[key] = [name.strip(" '").lower() for name in layout[1].split("|")]
        self.declared = any(header.info(key) for key in self.layouts)
        lines = [f"{k}={v}" for k in header.meta if "spliceai" in k.lower() for v in header.meta[k]]
        described = " ".join([header.info("SpliceAI"), *lines])
        version = re.search(r"SpliceAIv[\d.]*\d", described)
        distance = re.search(r"(?:-D|distance)[ =:]*(\d+)", described)
        self.splice_source = (
            f"{version[0] if version else 'SpliceAI'} in {header.path.name}, "
            f"distance {distance[1] + ' bp' if distance else 'not stated'}"
        )

    def entries(
        self, info: Mapping[str, str], ref: str, alts: list[str], index: int, allele: Allele
    ) -> list[Entry]:
        """The transcript entries of the allele ``alts[index]``."""
        key = next((key for key in self.layouts if key in info), None)
        if key is None:
            return []
        layout = self.layouts[key]
        entries = [dict(zip(layout, e.split("|"), strict=False)) for e in info[key].split(",")]
        if len(alts) == 1:
            return entries
        if "allele_num" in layout:
            return [entry for entry in entries if entry.get("allele_num") == str(index + 1)]
        # VEP drops the first base of every allele when one is an indel and all share that base.
        anchored = all(alt[:1] in (ref[0], "*") for alt in alts) and {*map(len, alts)} != {len(ref)}
        by_vep = anchored and layout != _SNPEFF.split()
        for name in (alts[index][1:] or "-" if by_vep else alts[index], allele.alt):
            if own := [entry for entry in entries if entry.get("allele") == name]:
                return own
        return []

    def best(self, entries: Iterable[Entry]) -> Entry:
        """A gene's entry: the model's transcript, else the canonical one, else the worst effect."""

        def preference(entry: Entry) -> tuple[bool, bool, bool, bool, int]:
            return (
                entry.get("feature", "").partition(".")[0] not in self.transcripts,
                not entry.get("mane_select"),
                entry.get("canonical") != "YES",
                entry.get("biotype", "protein_coding") != "protein_coding",
                severity(entry),
            )

        return min(entries, key=preference)


def severity(entry: Entry) -> int:
    return SEVERITY[classify(entry.get("consequence", ""))]


def allele_fields(info: Mapping[str, str], entry: Entry, index: int, alleles: int) -> Entry:
    """The frequency and ClinVar fields of one allele, from its entry or from INFO."""
    fields = dict(entry)
    for key, value in info.items():
        if (name := key.lower()) in POPULATION_FIELDS or name in CLINVAR_FIELDS:
            values = value.split(",")
            fields[name] = values[index] if len(values) == alleles else value
    return fields


def population_frequency(fields: Entry) -> float:
    return largest(part for name in POPULATION_FIELDS for part in fields.get(name, "").split("&"))


def clinvar(fields: Entry) -> str:
    return next((fields[name] for name in CLINVAR_FIELDS if fields.get(name, "").strip(".")), "")


def splice_score(info: Mapping[str, str], entry: Entry, alt: str, symbols: Collection[str]) -> float:
    """The largest delta score of this allele in these genes (any, if none); NaN if unscored."""
    scores = []
    for text in info.get("SpliceAI", "").split(","):
        parts = text.split("|")
        if len(parts) >= 6 and parts[0] == alt and (not symbols or parts[1] in symbols):
            scores += parts[2:6]
    if entry.get("spliceai_pred_symbol", "") in ("", entry.get("symbol")):
        scores += [entry.get(name, "") for name in SPLICE_FIELDS]
    packed = entry.get("spliceai_pred", "").split("&")
    return largest(scores + (packed[1:5] if packed[0] == entry.get("symbol") else []))


def largest(texts: Iterable[str]) -> float:
    numbers = [float(text) for text in texts if text and _NUMBER.fullmatch(text)]
    return max(numbers, default=nan)
