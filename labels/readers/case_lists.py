"""cBioPortal's case lists, which name the samples that an assay was run on."""

from pathlib import Path

from labels.readers.text import read_lines


def read_case_list(path: Path) -> list[str]:
    lines = (line for line in read_lines(path) if line.startswith("case_list_ids:"))
    return [name for line in lines for name in line.partition(":")[2].split()]
