"""Small variants of a VCF file: one row for each tumour, allele and gene."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import isnan, nan
from pathlib import Path
from typing import Any, NamedTuple

from labels.alleles import minimal_allele
from labels.builds import position_clues
from labels.consequences import classify, short_hgvs
from labels.core.errors import InputError
from labels.readers import vcf_annotations as annotated
from labels.readers.selection import Reading
from labels.readers.sv_vcf import has_only_structural_variants
from labels.readers.vcf import Columns, Header, Records, parse_info, read_header

Row = dict[str, Any]
Genotype = dict[str, str]

_BASES = re.compile(r"[ACGTN]+")
# Without a genotype, this much support in the normal makes a variant germline.
_GERMLINE_READS, _GERMLINE_SHARE = 5, 0.25
# A joint caller passes a record for any one tumour, and may give every tumour its genotype.
_SHARED_READS, _SHARED_SHARE = 3, 0.01
_GERMLINE = re.compile(r"germline|\bnormal$", re.IGNORECASE)
_VARSCAN_STATUS = {"1": "germline", "2": "somatic", "3": "germline"}


class Support(NamedTuple):
    """Reads at a site in one sample; ``others`` are those without this allele. NaN if not given."""

    others: float = nan
    alt: float = nan
    depth: float = nan


def read_vcf(path: Path, reading: Reading) -> Iterator[Row]:
    header = replace(read_header(path), roles=reading.roles)
    if has_only_structural_variants(header):
        if path not in reading.in_folders:
            raise InputError(
                path,
                problem="it holds structural variants only, so it cannot show that a tumour has no mutation",
                fix="Give it to `labels screen` as --sv, and the small variants as --mutations.",
            )
        reading.left_aside.append(path.name)
        return
    calls = _Calls(header, reading)
    selection = reading.selection
    records = Records(header, selection.regions, selection.unplaced) if selection else Records(header)
    reading.variants.update(dict.fromkeys(calls.names.values(), 0))
    reading.unstripped.update(calls.names.values())
    reading.unread.update(name for n, name in enumerate(header.samples) if n not in calls.names)
    annotated_rows = False
    for line, fields in records:
        try:
            rows = list(calls.rows(fields))
        except (ValueError, IndexError, OverflowError) as error:
            raise InputError(
                path,
                line=line,
                problem=f"the record at {fields[0]}:{fields[1]} is not valid ({error})",
                fix="Give the file as the caller wrote it.",
            ) from error
        reading.variants.update(row["sample_id"] for row in rows)
        annotated_rows = annotated_rows or any(row["terms"] for row in rows)
        yield from rows
    if records.last_positions and not (annotated_rows or calls.annotations.declared):
        reading.unclassed.append(calls.source)
        reading.unnamed.append(calls.source)
    reading.clues += header.clues + position_clues(records.last_positions, path)


class _Calls:
    """Turns the records of one file into rows."""

    def __init__(self, header: Header, reading: Reading) -> None:
        self.source = str(header.path)
        self.selection = reading.selection
        self.annotations = annotated.Annotations(header, self.selection.transcripts if self.selection else ())
        if reading.germline and not header.has_tumour(reading.tumour_sample):
            self.columns = Columns(list(range(len(header.samples))), None)
        else:
            self.columns = header.columns(reading.tumour_sample, reading.known)
        lone = len(header.samples) < 2 and not header.has_tumour(reading.tumour_sample)
        if lone and not reading.germline and _GERMLINE.search(" ".join([header.path.name, *header.samples])):
            raise InputError(
                header.path,
                problem="its name or its only column says that these are germline calls, not a tumour's",
                fix="Give it as --germline; or, if it is a tumour's, name the column with --tumour-sample.",
            )
        subjects: list[int | None] = [*self.columns.tumours] or [None]
        self.names = {column: header.sample_id(column, reading.known) for column in subjects}

    def rows(self, fields: list[str]) -> Iterator[Row]:
        chrom, position, _, ref, alt_list, _, filters, info_text = fields[:8]
        ref, alts, info = ref.upper(), alt_list.upper().split(","), parse_info(info_text)
        if not ref.isalpha() or not 0 <= int(position) < 2**31:
            raise ValueError("it has no reference bases at a possible position")
        keys = fields[8].split(":") if len(fields) > 8 else []

        def genotype(column: int | None) -> Genotype:
            return {} if column is None else dict(zip(keys, fields[9 + column].split(":"), strict=False))

        normal = genotype(self.columns.normal)
        for index, alt in enumerate(alts):
            if alt == ref or not _BASES.fullmatch(alt):
                continue
            allele = minimal_allele(int(position), ref, alt)
            in_normal = read_support(normal, ref, alts, index)
            shared = {
                "chrom": chrom,
                **allele._asdict(),
                "filter": filters,
                "origin": _origin(info, normal, in_normal, index),
                "normal_depth": in_normal.depth,
                "normal_alt_count": in_normal.alt,
                "context": info.get("TNC", ""),
                "source": self.source,
            }
            entries = self.annotations.entries(info, ref, alts, index, allele)
            effects = [self._effect(info, entry, alts, index) for entry in self._chosen(entries)]
            tumours = [genotype(column) for column in self.names]
            supports = [read_support(tumour, ref, alts, index) for tumour in tumours]
            most = max((support.alt for support in supports if support.alt > 0), default=0)
            for name, tumour, support in zip(self.names.values(), tumours, supports, strict=True):
                if self._present(tumour, support, index, shared["origin"]):
                    reads = _reads(tumour, support, index)
                    if shared["origin"] != "germline" and _is_stray(support, most):
                        reads["filter"] = "too few reads in this tumour"
                    yield from ({"sample_id": name, **shared, **reads, **effect} for effect in effects)

    def _present(self, tumour: Genotype, support: Support, index: int, origin: str) -> bool:
        """Read counts decide for one tumour. Among several, a stray read is noise, so genotypes do."""
        called = _carries(tumour, index)
        if len(self.names) > 1:
            return support.alt > 0 if called is None else called
        if origin == "germline":
            return True
        return called is not False if isnan(support.alt) else support.alt > 0 or called is True

    def _chosen(self, entries: list[annotated.Entry]) -> list[annotated.Entry]:
        """An entry for each selected gene; without any, the one of the gene that is worst hit."""
        by_gene: dict[str, list[annotated.Entry]] = {}
        for entry in entries:
            by_gene.setdefault(entry.get("symbol", ""), []).append(entry)
        best = {symbol: self.annotations.best(own) for symbol, own in by_gene.items()}
        selected = [best[symbol] for symbol in best if self.selection and symbol in self.selection.symbols]
        return selected or [min(best.values(), key=annotated.severity, default={})]

    def _effect(self, info: dict[str, str], entry: annotated.Entry, alts: list[str], index: int) -> Row:
        symbol = entry.get("symbol", "")
        selected = self.selection.symbols if self.selection else frozenset()
        scored = [symbol] if symbol and (symbol in selected or not selected) else selected
        score = annotated.splice_score(info, entry, alts[index], scored)
        fields = annotated.allele_fields(info, entry, index, len(alts))
        return {
            "gene": symbol,
            "consequence": classify(entry.get("consequence", "")),
            "terms": entry.get("consequence", ""),
            "transcript": entry.get("feature", ""),
            "hgvs_c": short_hgvs(entry.get("hgvsc", "")),
            "hgvs_p": short_hgvs(entry.get("hgvsp", "")),
            "population_af": annotated.population_frequency(fields),
            "clinvar": annotated.clinvar(fields),
            "spliceai": score,
            "spliceai_source": "" if isnan(score) else self.annotations.splice_source,
        }


def read_support(genotype: Genotype, ref: str, alts: list[str], index: int) -> Support:
    """One sample's reads for the allele ``alts[index]``, in whichever caller's fields."""

    def numbers(key: str) -> list[float]:
        return [_count(text) for text in genotype.get(key, ".").split(",")]

    depth, depths, alt = numbers("DP")[0], numbers("AD"), alts[index]
    if len(depths) == len(alts) + 1:  # Mutect2, SAGE, GATK
        others, count = sum(n for n in depths if n > 0) - depths[index + 1], depths[index + 1]
    elif "RD" in genotype and len(depths) == len(alts):  # VarScan2
        others, count = numbers("RD")[0], depths[index]
    elif "TIR" in genotype:  # Strelka2 indels
        others, count = numbers("TAR")[0], numbers("TIR")[0]
    elif f"{alt}U" in genotype:  # Strelka2 substitutions
        others, count = numbers(f"{ref}U")[0], numbers(f"{alt}U")[0]
    elif len(numbers("AO")) == len(alts) and "RO" in genotype:  # FreeBayes
        others, count = numbers("RO")[0], numbers("AO")[index]
    else:
        return Support(depth=depth)
    return Support(
        others, count, depth if isnan(others + count) or depth > others + count else others + count
    )


def _is_stray(support: Support, most: float) -> bool:
    """Whether a tumour has only noise of a variant that another in the file has `most` reads of."""
    return 0 < support.alt < min(most, max(_SHARED_READS, _SHARED_SHARE * support.depth))


def _count(text: str) -> float:
    if text in (".", "", "-1"):
        return nan
    if not 0 <= (count := float(text)) < 2**31:
        raise ValueError(f"{text} is not a number of reads")
    return count


def _reads(tumour: Genotype, support: Support, index: int) -> Row:
    fractions = tumour.get("AF", "").split(",")
    haplotype, block = tumour.get("PGT", tumour.get("GT", "")), tumour.get("PID", tumour.get("PS", "."))
    sides = [str(side) for side, allele in enumerate(haplotype.split("|")) if allele == str(index + 1)]
    return {
        "depth": support.depth,
        "ref_count": support.others,
        "alt_count": support.alt,
        "vaf": annotated.largest(fractions[index : index + 1]),
        "phase": f"{block}:{sides[0]}" if "|" in haplotype and block != "." and len(sides) == 1 else "",
    }


def _carries(genotype: Genotype, index: int) -> bool | None:
    alleles = set(re.split(r"[/|]", genotype.get("GT", "."))) - {".", ""}
    return str(index + 1) in alleles if alleles else None


def _origin(info: dict[str, str], normal: Genotype, reads: Support, index: int) -> str:
    if status := _VARSCAN_STATUS.get(info.get("SS", "")):
        return status
    if "SOMATIC" in info:
        return "somatic"
    called = _carries(normal, index)
    if called or (called is None and reads.alt >= max(_GERMLINE_READS, _GERMLINE_SHARE * reads.depth)):
        return "germline"
    return "somatic" if normal else "unknown"
