"""Which variants a reader keeps, and what it learns about a file on the way."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from labels.builds import BuildClue
from labels.genes import Gene, builtin_models
from labels.genome import Assay
from labels.readers.cbioportal import GenePanels

FLANK_BP = 10_000


@dataclass(frozen=True)
class Selection:
    """Genes by symbol, and the stretches round their models on either build."""

    symbols: frozenset[str]
    models: tuple[Gene, ...]

    @classmethod
    def of(cls, genes: Iterable[str | Gene]) -> "Selection":
        genes = list(genes)
        models = (builtin_models(gene) if isinstance(gene, str) else [gene] for gene in genes)
        symbols = frozenset(gene if isinstance(gene, str) else gene.symbol for gene in genes)
        return cls(symbols, tuple(model for group in models for model in group))

    @property
    def regions(self) -> dict[str, list[tuple[int, int]]]:
        """By chromosome, stretches that do not overlap."""
        regions: dict[str, list[tuple[int, int]]] = {}
        for model in sorted(self.models, key=lambda model: model.start):
            spans = regions.setdefault(model.chrom, [])
            low, high = max(1, model.start - FLANK_BP), model.end + FLANK_BP
            if spans and low <= spans[-1][1]:
                low, high = spans[-1][0], max(high, spans.pop()[1])
            spans.append((low, high))
        return regions

    @property
    def unplaced(self) -> frozenset[str]:
        """Genes that only their symbol can find: those with no model of a known build."""
        return self.symbols - {model.symbol for model in self.models if model.build}

    @property
    def transcripts(self) -> set[str]:
        names = (name for model in self.models for name in (model.transcript, *model.aliases))
        return {name.partition(".")[0] for name in names if name}


@dataclass
class Reading:
    """What the caller asks of the readers, and what they find besides variants."""

    selection: Selection | None = None
    annotations: bool = True
    germline: bool = False
    tumour_sample: Collection[str] = ()
    known: Collection[str] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    samples: Collection[str] | None = None
    in_folders: set[Path] = field(default_factory=set)
    """Files that were not named one by one, and so may be left aside."""

    variants: Counter[str] = field(default_factory=Counter)
    """Every sequenced sample, with its number of records (of a VCF: those that were read)."""
    unstripped: set[str] = field(default_factory=set)
    """Samples from files that keep silent and intronic calls."""
    unread: set[str] = field(default_factory=set)
    """The columns of VCFs that were not read as tumours."""
    unclassed: list[str] = field(default_factory=list)
    unnamed: list[str] = field(default_factory=list)
    """Files that have variants, but say of none what it does, or in which gene."""
    left_aside: list[str] = field(default_factory=list)
    """Names of the folders' files of structural variants."""
    clues: list[BuildClue] = field(default_factory=list)
    assays: dict[Assay, str] = field(default_factory=dict)
    panels: GenePanels = field(default_factory=GenePanels)
