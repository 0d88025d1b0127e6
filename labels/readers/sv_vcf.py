"""Structural variants from the VCFs of Manta, Delly, SvABA, GRIDSS and callers that write as they do."""

import re
from collections.abc import Collection

import numpy as np

from labels.core.errors import InputError
from labels.genome import canonical_chrom
from labels.readers.junctions import CONNECTIONS, Breakend, Call, make_call
from labels.readers.vcf import Columns, Header, Records, parse_info

_MATE = re.compile(r"([^\[\]]*)([\[\]])(.+):(\d+)[\[\]].*")
_CALLERS = {
    "manta": "Manta",
    "generatesvcandidates": "Manta",
    "svaba": "SvABA",
    "gridss": "GRIDSS",
    "delly": "Delly",
}
# FORMAT fields whose last number counts reads for the variant, by caller: Delly, GRIDSS, SvABA, Manta.
_SUPPORT_FIELDS = (("DV", "RV"), ("VF",), ("AD",), ("PR", "SR"))
# A column with under this share of another's variant reads is the normal; over it, a junction is germline.
_NORMAL_SHARE = 0.25
_MIN_GERMLINE_READS = _MIN_SHARED_READS = 3


def read_sv_vcf(
    header: Header, chosen: Collection[str], known: Collection[str]
) -> tuple[list[Call], list[str], int]:
    """The passing junctions, the tumours that the file is about, and how many records failed a filter."""
    records = [(line, fields) for line, fields in Records(header) if fields[4] != "."]
    structural = [(line, fields) for line, fields in records if _is_structural(fields)]
    if records and not structural and not header.info("SVTYPE"):
        raise InputError(
            header.path,
            problem="this VCF has no SVTYPE field, so it is not from a structural variant caller",
            fix="Give small variants as --mutations.",
        )
    passing = [(line, fields) for line, fields in structural if fields[6].upper() in ("PASS", ".")]
    support = np.array([_support(fields, len(header.samples)) for _, fields in passing], dtype=float)
    support = support.reshape(len(passing), len(header.samples))
    columns = _columns(header, support.sum(axis=0), chosen, known)
    subjects: list[int | None] = [*columns.tumours] or [None]
    tumours = {column: header.sample_id(column, known) for column in subjects}
    caller, calls = _caller(header), []
    mates: set[str] = set()
    for (line, fields), reads in zip(passing, support, strict=True):
        info = parse_info(fields[7])
        if fields[2] in mates:
            continue
        mates.update(filter(None, info.get("MATEID", "").split(",")))
        ends = _breakends(header, line, fields, info)
        stated = "" if _MATE.fullmatch(fields[4]) else info.get("SVTYPE", fields[4])
        in_normal = 0 if columns.normal is None or "SOMATIC" in info else reads[columns.normal]
        # The record passed for the best-supported tumour; in another, a read or two is noise.
        least = min(_MIN_SHARED_READS, reads[columns.tumours].max(initial=1)) if len(tumours) > 1 else 0
        for column, sample_id in tumours.items():
            if len(tumours) == 1 or reads[column] >= least:
                germline = in_normal >= _MIN_GERMLINE_READS and in_normal > _NORMAL_SHARE * reads[column]
                calls.append(make_call(sample_id, caller, *ends, stated, bool(germline)))
    return calls, list(tumours.values()), len(structural) - len(passing)


def has_only_structural_variants(header: Header) -> bool:
    """Whether a VCF is an SV or copy-number caller's. Some callers of small variants write a few SVs too."""
    if not header.info("SVTYPE") and (header.values("INFO") or header.values("contig")):
        return False
    empty = True
    for _, fields in Records(header):
        if not ("SVTYPE=" in fields[7] or _is_structural(fields)):
            return False
        empty = False
    return not empty or _caller(header) in _CALLERS.values()


def _is_structural(fields: list[str]) -> bool:
    """Copy-number records have no junction."""
    return "CNV" not in fields[4] and bool(
        "SVTYPE=" in fields[7] or re.search(r"[\[\]]|<(DEL|DUP|INV|INS)", fields[4])
    )


def _caller(header: Header) -> str:
    said = " ".join([*header.meta, *header.values("source"), *header.values("cmdline")]).lower()
    said += " delly" if header.info("CT") else ""
    return next((name for word, name in _CALLERS.items() if word in said), header.path.name)


def _support(fields: list[str], samples: int) -> list[int]:
    """Reads for the variant in each sample."""
    keys = fields[8].split(":") if samples else []
    used = next((group for group in _SUPPORT_FIELDS if set(group) & set(keys)), ())
    totals = []
    for text in fields[9 : 9 + samples]:
        values = dict(zip(keys, text.split(":"), strict=False))
        counts = (values.get(key, "").rpartition(",")[2] for key in used)
        totals.append(sum(int(count) for count in counts if count.isdecimal()))
    return totals


def _columns(header: Header, reads: np.ndarray, chosen: Collection[str], known: Collection[str]) -> Columns:
    """SV callers rarely say which column is the tumour, but in a somatic file it has the variant reads."""
    try:
        return header.columns(chosen, known)
    except InputError:
        if len(reads) == 2 and reads.min() < _NORMAL_SHARE * reads.max():
            return Columns([int(reads.argmax())], int(reads.argmin()))
        if len(reads) == 2 and not reads.any() and header.sample_id(None, known) in known:
            return Columns([], None)
        raise


def _breakends(
    header: Header, line: int | None, fields: list[str], info: dict[str, str]
) -> tuple[Breakend, Breakend]:
    chrom, pos, ref, alt = fields[0], int(fields[1]), fields[3], fields[4]
    if mate := _MATE.fullmatch(alt):
        far = Breakend(canonical_chrom(mate[3]), int(mate[4]), "+" if mate[2] == "]" else "-")
        return Breakend(chrom, pos, "+" if mate[1] else "-"), far
    if alt.startswith(".") or alt.endswith("."):
        return Breakend(chrom, pos, "+" if alt.endswith(".") else "-"), Breakend()
    kind = info.get("SVTYPE", alt.strip("<>"))[:3]
    far_chrom = canonical_chrom(info.get("CHR2", chrom))
    end = info.get("POS2") or info.get("END") or ""
    length = info.get("SVLEN", "").lstrip("-")
    if end.isdecimal():
        far_pos = int(end)
    elif kind == "INS" or not alt.startswith("<"):
        far_pos = pos + len(ref) - 1
    elif length.isdecimal():
        far_pos = pos + int(length)
    else:
        raise InputError(
            header.path,
            line=line,
            problem=f"this {alt} has neither END nor SVLEN",
            fix="Give the file as the caller wrote it.",
        )
    strands = CONNECTIONS.get(info.get("CT", "")) or (
        "++" if "INV3" in info else "--" if "INV5" in info else ""
    )
    if re.fullmatch(r"[+-]{2}(:\d+)?", info.get("STRANDS", "")):
        strands = info["STRANDS"][:2]
    # POS is the base before the event and END its last base; a breakend is the base that stays joined.
    return (
        Breakend(chrom, pos + (kind == "DUP"), strands[:1]),
        Breakend(far_chrom, far_pos + (kind in ("DEL", "INS")), strands[1:]),
    )
