"""Which files of a copy-number caller's folder hold the segments, and cnv_facets' VCF."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from labels.core.errors import InputError
from labels.core.files import TABLE_SUFFIXES, expand
from labels.readers.naming import sample_from_path
from labels.readers.purity import PURITY_FILE
from labels.readers.vcf import Header, Records, parse_info
from labels.readers.vcf_annotations import largest

_SUFFIXES = (*TABLE_SUFFIXES, ".cncf", ".cns", ".seg", ".out", ".vcf")
ASCAT_NGS_FILE = re.compile(r"caveman\.csv|ascat_ngs\.summary\.csv")
_SEGMENT_FILE = re.compile(
    rf"cncf|segments|segtab|cnv\.somatic|\.call\.cns|_subclones\.txt|_loh\.csv|{ASCAT_NGS_FILE.pattern}", re.I
)
# What callers write beside their segments.
_COMPANION = re.compile(
    r"\.seg(\.gz)?$|(arm|gene)_level|[._]qc\.|segments_raw|alternative_solutions|_mutations\.txt"
    r"|purple\.(cnv\.gene|cnv\.germline|segment|purity\.range|driver|sv|somatic|germline)|(?<!\.call)\.cns",
    re.I,
)


def folder_files(folder: Path) -> dict[Path, bool]:
    """The files to read, and whether each must read: beside callers' own names, others may be notes."""
    files = expand(folder, _SUFFIXES)
    estimates = {file: True for file in files if PURITY_FILE.search(file.name)}
    tables = [file for file in files if file not in estimates]
    tables = [file for file in tables if not _COMPANION.search(file.name)] or tables
    finer = {file.name.replace("_hisens.", "_purity.") for file in tables if "_hisens." in file.name}
    named = {file: bool(_SEGMENT_FILE.search(file.name)) for file in tables if file.name not in finer}
    return (named if any(named.values()) else dict.fromkeys(named, True)) | estimates


def read_cnv_facets(header: Header) -> pd.DataFrame:
    path = header.path
    if not header.info("TCN_EM"):
        raise InputError(
            path,
            problem="this VCF has no TCN_EM field, so it is not from cnv_facets",
            fix="Give the copy-number caller's segment table.",
        )
    chroms, rows = [], []
    for line, fields in Records(header):
        info, start = parse_info(fields[7]), max(1, int(fields[1]) - 1)
        end, total, minor, share = (largest([info.get(k, "")]) for k in ("END", "TCN_EM", "LCN_EM", "CF_EM"))
        if not start <= end < 2**31 or minor > total or minor < 0 or total < 0 or np.isinf(total):
            problem = "END or the copy numbers are missing or impossible"
            raise InputError(path, line=line, problem=problem, fix="Give the file as cnv_facets wrote it.")
        chroms.append(fields[0])
        rows.append((start, end, total, minor, share))
    frame = pd.DataFrame(rows, columns=["start", "end", "total_cn", "minor_cn", "cell_fraction"], dtype=float)
    return frame.assign(sample_id=sample_from_path(path), chrom=chroms, source=str(path))
