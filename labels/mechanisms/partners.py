"""What lies at the far end of a junction."""

from collections.abc import Iterable
from functools import cached_property

import pandas as pd

from labels.core.files import PathLike
from labels.genes import Gene
from labels.readers.gtf import gene_spans
from labels.readers.junctions import Breakend


def in_gene(gene: Gene, end: Breakend) -> bool:
    return end.chrom == gene.chrom and gene.start <= end.pos <= gene.end


class Partners:
    """Names a breakend by a gene model, else by a GTF's genes, else as its caller did."""

    def __init__(self, models: Iterable[Gene], gtf: PathLike | None) -> None:
        self._models, self._gtf = list(models), gtf

    def describe(self, end: Breakend, own: Gene) -> str:
        if model := next((gene for gene in self._models if in_gene(gene, end)), None):
            return f"{model.symbol} {model.locate(end.pos)} ({end})"
        # Callers give the nearest gene's name to a break that lies just outside it.
        name = end.gene if end.gene != own.symbol else ""
        if self._gtf and end.pos:
            spans = self._spans[self._spans["chrom"] == end.chrom]
            inside = spans.loc[(spans["start"] <= end.pos) & (spans["end"] >= end.pos), "symbol"]
            name = "/".join(inside) or ("intergenic" if len(spans) else name)
        return f"{name} ({end})" if name else str(end)

    @cached_property
    def _spans(self) -> pd.DataFrame:
        return gene_spans(self._gtf or "")
