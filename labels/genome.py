"""Genome builds and their chromosomes.

In memory, positions are 1-based and inclusive, and chromosomes are text without ``chr``.
"""

import csv
import re
import unicodedata
from functools import cache
from importlib.resources import files
from typing import Literal

import pandas as pd

from labels.readers.columns import map_distinct

Build = Literal["GRCh37", "GRCh38"]
Assay = Literal["exome", "genome", "panel"]

BUILDS: tuple[Build, ...] = ("GRCh37", "GRCh38")
AUTOSOMES = tuple(str(number) for number in range(1, 23))
CHROMOSOMES = (*AUTOSOMES, "X", "Y")

_OTHER_NAMES = {"23": "X", "24": "Y", "25": "MT", "M": "MT"}
_BUILD_NAMES: dict[Build, re.Pattern[str]] = {
    "GRCh37": re.compile(r"grch37|hg19|hs37|g1k_v37|assembly19|(?<![a-z0-9])b37|^(37|19)(\.0)?$"),
    "GRCh38": re.compile(r"grch38|hg38|hs38|assembly38|(?<![a-z0-9])b38|^38(\.0)?$"),
}


def canonical_chrom(name: str) -> str:
    """``chr1`` and ``1`` give ``1``; ``chrX``, ``x`` and ``23`` give ``X``."""
    bare = unicodedata.normalize("NFKC", str(name)).strip().upper().removeprefix("CHR")
    if re.fullmatch(r"\d{1,2}(\.0*)?|\d(\.\d+)?E\+0[01]", bare):  # as spreadsheets write numbers
        bare = f"{float(bare):g}"
    elif accession := re.fullmatch(r"NC_0000(\d\d)\.\d+", bare):
        bare = accession[1].lstrip("0")
    return _OTHER_NAMES.get(bare, bare)


def canonical_chroms(names: pd.Series) -> pd.Series:
    """``canonical_chrom`` for a column, computed once for each distinct name."""
    return map_distinct(names.fillna(""), canonical_chrom)


def parse_build(text: str) -> Build | None:
    """The one build that a name or a path mentions (``hg19``, ``38``, ``hs37d5.fa``), if any."""
    named = [build for build, names in _BUILD_NAMES.items() if names.search(text.strip().lower())]
    return named[0] if len(named) == 1 else None


def other_build(build: Build) -> Build:
    return "GRCh38" if build == "GRCh37" else "GRCh37"


@cache
def chromosome_lengths(build: Build) -> dict[str, int]:
    """Length of 1-22, X and Y, in that order."""
    return {row["chrom"]: int(row["length"]) for row in _chromosomes(build)}


def centromeres(build: Build) -> dict[str, tuple[int, int]]:
    """First and last base of each chromosome's centromeric bands."""
    return {
        row["chrom"]: (int(row["centromere_start"]), int(row["centromere_end"]))
        for row in _chromosomes(build)
    }


@cache
def resource_rows(name: str) -> list[dict[str, str]]:
    """The rows of a table that ships in ``labels/resources``."""
    lines = (files("labels") / "resources" / name).read_text().splitlines()
    return list(csv.DictReader((line for line in lines if line[0] != "#"), delimiter="\t"))


def _chromosomes(build: Build) -> list[dict[str, str]]:
    return [row for row in resource_rows("chromosomes.tsv") if row["build"] == build]
