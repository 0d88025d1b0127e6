"""Sample ids for files that hold one tumour and do not name it."""

import re
from collections.abc import Collection
from pathlib import Path

# What callers and pipelines append to a sample's name, and what they call their folders.
_WORDS = (
    "gz|bgz|vcf|vcfs|bcf|maf|txt|tsv|csv|xlsx|out|seg|segs|segments|segtab|bam|cram"
    "|somatic|germline|snv|snvs|snp|snps|indel|indels|sv|svs|pass|filtered|sorted|norm|final|hc"
    "|ann|annotated|vep|snpeff|mutect|mutect2|strelka|strelka2|varscan|varscan2|sage|pave"
    "|manta|somaticsv|delly|svaba|gridss|bedpe"
    "|facets|cncf|hisens|purity|gene_level|ascat|ascat_ngs|summary|subclones|titan|loh|copynumber|caveman|samplestatistics|sequenza"
    "|confints_cp|alternative_solutions|purple|cnv|cnvkit|call|cns|absolute"
    "|beta|betas|methylation|expression|tpm"
    "|results|variants|output|default"
)
_ENDING = re.compile(rf"(?:^|[._])(?:{_WORDS})$", re.IGNORECASE)
_FACETS_RUN = re.compile(r"_(hisens|purity)$")
_MSK_TUMOUR = re.compile(r"P-\d{7}-T\d\d-I[MH]\d")
_TUMOUR = re.compile(r"tumou?r|somatic|^TCGA-\w\w-\w{4}-0\d|^P-\d{7}-T|[-_.\d]T\d*$", re.IGNORECASE)
_NORMAL = re.compile(r"normal|germline|blood|^TCGA-\w\w-\w{4}-1\d|^P-\d{7}-N|[-_.\d]N\d*$", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"tumou?r|normal|blood|sample|sample1|unknown", re.IGNORECASE)
_TOOL = re.compile(rf"[._](?:{_WORDS})(?:[._].*)?", re.IGNORECASE)
_PAIRED_NORMAL = re.compile(r"_(.*normal.*|(.*[-_\d])?n\d*)", re.IGNORECASE)


def sample_from_path(path: Path) -> str:
    """The file's name without callers' endings; its folder's, if that leaves nothing."""
    for part in reversed(path.absolute().parts[1:]):
        while ending := _ENDING.search(part):
            part = part[: ending.start()]
        if part:
            return tumour_of_pair(part)
    return path.name


def tumour_of_pair(name: str) -> str:
    """The tumour's id in a name such as ``<tumour>_<normal>_hisens`` or ``<tumour>_vs_<normal>``."""
    if msk := _MSK_TUMOUR.search(name):
        return msk[0]
    return _FACETS_RUN.sub("", name).partition("_vs_")[0]


def is_tumour(name: str) -> bool:
    """Whether a sample's name marks it as a tumour."""
    return _TUMOUR.search(name) is not None


def is_normal(name: str) -> bool:
    """Whether a sample's name marks it as normal tissue or blood."""
    return _NORMAL.search(name) is not None


def is_placeholder(name: str) -> bool:
    """Whether a name, such as ``TUMOR``, tells no sample from another."""
    return _PLACEHOLDER.fullmatch(name) is not None


def known_name(name: str, known: Collection[str]) -> str:
    """The known id that ``name`` extends with a normal's id or a tool's name; else ``name``."""
    if name not in known:
        for cut in reversed([separator.start() for separator in re.finditer(r"[._]", name)]):
            if name[:cut] in known and (_TOOL.fullmatch(name, cut) or _PAIRED_NORMAL.fullmatch(name, cut)):
                return name[:cut]
    return name
