"""What the rows of MAF files say of their samples, build and assay, at any gene."""

import numpy as np
import pandas as pd

from labels.builds import BuildClue, exon_clues, position_clues
from labels.consequences import STRIPPED
from labels.core.numbers import MISSING
from labels.genes import builtin_genes
from labels.genome import Assay, parse_build
from labels.readers.selection import Reading
from labels.readers.stack import Stack

# A stripped MAF keeps the odd silent call; a whole one has a fifth or more.
_STRIPPED_SHARE = 0.01
_ASSAYS: dict[str, Assay] = {"wxs": "exome", "wes": "exome", "wgs": "genome", "msk-impact": "panel"}


class Survey:
    """Takes each chunk of a stack, and adds what it learns to the ``Reading``."""

    def __init__(self, table: Stack, reading: Reading) -> None:
        self.table, self.reading = table, reading
        self.samples: list[set[str]] = [set() for _ in table.tables]
        self.rows, self.noncoding = np.zeros((2, len(table.tables)), dtype=int)
        self.last_positions: dict[str, int] = {}
        self.landmarks: list[pd.DataFrame] = []
        for samples, file in zip(self.samples, table.tables, strict=True):
            listed = (
                line.partition(":")[2] for line in file.preamble if line.startswith("#sequenced_samples:")
            )
            names = " ".join(listed).split()
            samples.update(names)
            reading.variants.update(dict.fromkeys(names, 0))

    def add(self, chunk: pd.DataFrame, placed: pd.DataFrame) -> None:
        files, count = self.table.files(chunk.index), len(self.samples)
        for (file, sample), size in chunk.groupby([files, "sample_id"], sort=False).size().to_dict().items():
            self.samples[file].add(sample)
            self.reading.variants[sample] += size
        self.rows += np.bincount(files, minlength=count)
        noncoding = placed.index[placed["consequence"].isin(STRIPPED)]
        self.noncoding += np.bincount(self.table.files(noncoding), minlength=count)
        for chrom, last in placed.groupby("chrom")["start"].max().items():
            self.last_positions[str(chrom)] = max(last, self.last_positions.get(str(chrom), 0))
        known = placed.loc[
            placed["gene"].isin(builtin_genes("GRCh37")), ["gene", "chrom", "start", "consequence"]
        ]
        self.landmarks.append(known)
        self._add_declarations(chunk)

    def _add_declarations(self, chunk: pd.DataFrame) -> None:
        for name in sorted(set(chunk["genome"].unique()) - set(MISSING)):
            rows, build = chunk["genome"] == name, parse_build(name)
            if build is None:
                self.table.refuse(
                    chunk["genome"], rows, "{value} is not GRCh37 or GRCh38", "Lift the calls over."
                )
            else:
                source, _ = self.table.place(chunk.index[rows.argmax()])
                self.reading.clues.append(BuildClue(build, source, f"its build column says {name}"))
        for name in chunk["assay"].unique():
            if assay := _ASSAYS.get(name.lower()):
                self.reading.assays.setdefault(assay, f"{self.table.source} has Sequence_Source {name}")

    def finish(self, classified: bool) -> None:
        for samples, rows, noncoding in zip(self.samples, self.rows, self.noncoding, strict=True):
            if noncoding > _STRIPPED_SHARE * rows or not classified:
                self.reading.unstripped.update(samples)
        self.reading.clues += position_clues(self.last_positions, self.table.source)
        self.reading.clues += exon_clues(pd.concat(self.landmarks), self.table.source)
