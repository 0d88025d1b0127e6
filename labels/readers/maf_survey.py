"""What the rows of MAF files say of their samples, build and assay, at any gene."""

import numpy as np
import pandas as pd

from labels.builds import BuildClue, exon_clues, position_clues
from labels.consequences import PROTEIN_CHANGING, STRIPPED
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
        self.rows = np.zeros(len(table.tables), dtype=int)
        self.counts = {kind: self.rows.copy() for kind in ("noncoding", "classed", "named", "may_matter")}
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
        kinds = {
            "noncoding": placed["consequence"].isin(STRIPPED),
            "classed": placed["consequence"] != "unknown",
            "named": placed["gene"] != "",
            "may_matter": placed["consequence"].isin([*PROTEIN_CHANGING, "unknown"]),
        }
        placed_files = self.table.files(placed.index)
        for kind, rows in kinds.items():
            self.counts[kind] += np.bincount(placed_files[rows.to_numpy()], minlength=count)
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
        for n, file in enumerate(self.table.tables):
            if self.counts["noncoding"][n] > _STRIPPED_SHARE * self.rows[n] or not classified:
                self.reading.unstripped.update(self.samples[n])
            for kind, lacking in (("classed", self.reading.unclassed), ("named", self.reading.unnamed)):
                if self.counts["may_matter"][n] and not self.counts[kind][n]:
                    lacking.append(file.source)
        self.reading.clues += position_clues(self.last_positions, self.table.source)
        self.reading.clues += exon_clues(pd.concat(self.landmarks), self.table.source)
