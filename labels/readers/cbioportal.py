"""What a cBioPortal study says beside its calls: who was assayed, and on which gene panel."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from labels.core.ids import SAMPLE_COLUMNS
from labels.core.tables import open_table
from labels.readers.text import read_lines

_MATRIX = re.compile(r"data_gene(_panel)?_matrix\.txt")


@dataclass
class GenePanels:
    """Each sample's panel, and the genes of the panels that the study defines."""

    of_sample: dict[str, str] = field(default_factory=dict)
    genes: dict[str, frozenset[str]] = field(default_factory=dict)

    def read(self, files: Iterable[Path]) -> None:
        """Take in those of a study's files that speak of panels."""
        for file in files:
            if _MATRIX.match(file.name):
                table = open_table(file, [SAMPLE_COLUMNS], what="gene panel matrix")
                rows = table.read({"sample": SAMPLE_COLUMNS, "panel": "mutations"})
                self.of_sample.update(zip(rows["sample"].tolist(), rows["panel"].tolist(), strict=True))
            elif file.name.startswith("data_gene_panel") and (genes := _words(file, "gene_list")):
                self.genes[" ".join(_words(file, "stable_id")).casefold()] = frozenset(map(str.upper, genes))


def read_case_list(path: Path) -> list[str]:
    return _words(path, "case_list_ids")


def _words(path: Path, key: str) -> list[str]:
    lines = (line for line in read_lines(path) if line.startswith(f"{key}:"))
    return [word for line in lines for word in line.partition(":")[2].split()]
