"""One tumour's copy number along a chromosome, and its reads at a variant."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from labels.alleles import Allele
from labels.core import plots
from labels.genes import Gene
from labels.genome import Build, chromosome_lengths
from labels.mechanisms.pileup import Pileup, carries
from labels.readers.alignments import Read

MOST_COPIES = 6
READ_FLANK_BP = 35
_MOST_READS = 60
_CLOSE_UP_BP = 150_000
_MARKS = {
    "A": plots.GREEN,
    "C": plots.BLUE,
    "G": plots.ORANGE,
    "T": plots.RED,
    "-": "black",
    "+": plots.PURPLE,
}
_STRANDS = {"forward": "#c9d6e3", "reverse": "#e6d5c8"}


def copy_number_picture(profile: pd.DataFrame, gene: Gene, build: Build) -> Figure:
    """The whole chromosome, and a close-up where a segment ends near the gene."""
    rows = profile[profile["chrom"] == gene.chrom]
    near = (gene.start - _CLOSE_UP_BP, gene.end + _CLOSE_UP_BP)
    close_up = (rows["start"].between(*near) | rows["end"].between(*near)).any()
    top = min(MOST_COPIES, max(3, rows["total_cn"].max()))
    with plots.figure(4.6, 2.1, layout=None) as figure:
        axes = figure.add_axes((0.1, 0.2, 0.55 if close_up else 0.88, 0.66))
        _draw_segments(
            axes, rows, gene, (0, chromosome_lengths(build).get(gene.chrom, rows["end"].max())), top
        )
        axes.set(
            xlabel=f"Chromosome {plots.plain(gene.chrom)} (Mb)", ylabel="Copies", yticks=range(int(top) + 1)
        )
        axes.text(
            (gene.start + gene.end) / 2e6,
            top + 0.55,
            plots.plain(gene.symbol),
            ha="center",
            size=8,
            color=plots.RED,
        )
        figure.legend(loc="upper left", ncols=2, borderaxespad=0, handlelength=1, columnspacing=1)
        if close_up:
            axes = figure.add_axes((0.7, 0.2, 0.28, 0.66))
            _draw_segments(axes, rows, gene, near, top)
            axes.set(
                xlabel="Close-up",
                yticks=[],
                xticks=[round(gene.start / 1e6 - 0.05, 2), round(gene.end / 1e6 + 0.05, 2)],
            )
    return figure


def _draw_segments(axes: Axes, rows: pd.DataFrame, gene: Gene, span: tuple[float, float], top: float) -> None:
    for column, colour, shift in (("total_cn", "#30363d", 0.09), ("minor_cn", plots.SKY, -0.09)):
        height = np.minimum(rows[column].to_numpy(), top) + shift
        gaps = np.full(len(rows), np.nan)
        x = np.c_[rows["start"] / 1e6, rows["end"] / 1e6, gaps].ravel()
        axes.plot(x, np.c_[height, height, gaps].ravel(), color=colour, linewidth=2.5, label=column[:5])
    axes.axvspan(gene.start / 1e6, gene.end / 1e6, color=plots.RED, alpha=0.3, linewidth=1)
    axes.set(xlim=(span[0] / 1e6, span[1] / 1e6), ylim=(-0.4, top + 0.4))


def reads_picture(pileup: Pileup, chrom: str, allele: Allele, reference: str) -> Figure:
    """An even sample of the reads over a variant, those that carry it first. ``reference`` may be empty."""
    start, end = allele.start - READ_FLANK_BP, allele.start + READ_FLANK_BP
    reads = sorted(
        pileup.over(allele.start, allele.start),
        key=lambda read: (not carries(read, allele), read.reverse, read.start),
    )
    shown = [
        reads[int(at)] for at in np.linspace(0, len(reads), min(len(reads), _MOST_READS), endpoint=False)
    ]
    reference = reference or _commonest_bases(reads, allele, start, end)
    image = np.array([_row(read, start, reference) for read in shown])
    colours = {"": "white", **_STRANDS, **_MARKS}
    with plots.figure(4.6, 2.9, layout=None) as figure:
        axes = figure.add_axes((0.03, 0.2, 0.94, 0.7))
        extent = (start - 0.5, end + 0.5, len(image), 0)
        axes.imshow(
            image,
            cmap=ListedColormap(list(colours.values())),
            vmin=0,
            vmax=len(colours) - 1,
            extent=extent,
            aspect="auto",
            interpolation="none",
        )
        axes.set(yticks=[], title=f"{len(shown)} of {len(reads):,} reads")
        axes.set_xticks([allele.start], [f"{plots.plain(chrom)}:{allele.start:,}"])
        axes.spines["left"].set_visible(False)
        names = {"-": "deleted", "+": "inserted"}
        keys = [
            Line2D([], [], marker="s", linestyle="", color=colour, label=names.get(name, name))
            for name, colour in colours.items()
            if name
        ]
        figure.legend(
            handles=keys, loc="lower center", ncols=8, columnspacing=0.5, handletextpad=0, fontsize=7
        )
    return figure


def _commonest_bases(reads: list[Read], allele: Allele, start: int, end: int) -> str:
    """Stands in for a reference: what most reads without the variant have."""
    letters = Pileup(read for read in reads if not carries(read, allele)).letters(start, end)[:4]
    return "".join("ACGT"[column.argmax()] if column.any() else "N" for column in letters.T)


def _row(read: Read, start: int, reference: str) -> list[int]:
    """A number for each position: 0 beyond the read, its strand's where it matches, else its mark's."""
    codes = {mark: number for number, mark in enumerate(_MARKS, start=1 + len(_STRANDS))}
    inserted = {indel.start for indel in read.indels if indel.is_insertion}
    row = []
    for pos, expected in enumerate(reference, start):
        base = read.bases[pos - read.start] if read.start <= pos <= read.end else ""
        mark = "+" if pos in inserted else base * (expected not in (base, "N"))
        row.append(codes.get(mark, 1 + read.reverse) if base else 0)
    return row
