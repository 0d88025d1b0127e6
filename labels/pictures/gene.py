"""A gene with its cohort's hits, and a junction as the product that it makes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from labels.core import plots
from labels.genes import Gene
from labels.mechanisms.evidence import Located
from labels.mechanisms.partners import in_gene
from labels.mechanisms.rearrangements import keeps_start, kept_exons
from labels.readers.junctions import Breakend, Junction

COLOURS = {
    "somatic_lof": "#30363d",
    "homozygous_deletion": plots.BLUE,
    "intragenic_deletion": plots.SKY,
    "rearrangement": plots.PURPLE,
    "splice": plots.RED,
    "noncoding": "#8c6d31",
    "promoter_methylation": plots.ORANGE,
    "germline": plots.GREEN,
    "missense_loh": plots.GREY,
}
_MOST_BARS = 30
_LONGEST_EXON_SHARE = 0.25


class Scale:
    """Places along a gene drawn from 5' to 3' on 0 to 1, with every intron the same short length."""

    def __init__(self, gene: Gene) -> None:
        edges = np.array([edge for low, high in gene.exons for edge in (low - 0.5, high + 0.5)])
        widths = np.diff(edges)
        widths[::2] = np.minimum(widths[::2], widths[::2].sum() * _LONGEST_EXON_SHARE)
        widths[1::2] = np.median(widths[::2]) * 0.7
        places = np.r_[0, widths.cumsum()] / widths.sum()
        self._edges = np.r_[edges[0] - 2000, edges, edges[-1] + 2000]
        self._places = np.r_[-0.03, places, 1.03] if gene.strand == "+" else 1 - np.r_[-0.03, places, 1.03]

    def __call__(self, positions: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(positions, self._edges, self._places))


def gene_picture(gene: Gene, findings: Sequence[Located]) -> Figure:
    """Variants stand above the gene, as tall as their number of tumours; deletions lie below it."""
    scale = Scale(gene)
    drawn = [one for one in findings if one.mechanism in COLOURS and one.finding.found and one.finding.start]
    # A canonical splice variant is found under two mechanisms, and drawn under the first.
    drawn = list(
        {(f.finding.sample_id, f.finding.start, f.finding.end): f for f in reversed(drawn)}.values()
    )[::-1]
    spans = [one for one in drawn if not one.finding.allele and one.finding.end > one.finding.start]
    points = Counter((one.mechanism, one.finding.start) for one in drawn if one not in spans)
    top = max([3, *points.values()])
    with plots.figure(9, 3.2, layout=None) as figure:
        axes = figure.add_axes((0.06, 0.02, 0.92, 0.8))
        for mechanism, colour in COLOURS.items():
            own = {pos: count for (kind, pos), count in points.items() if kind == mechanism}
            bars = [
                (row, one.finding) for row, one in enumerate(spans[:_MOST_BARS]) if one.mechanism == mechanism
            ]
            label = mechanism.replace("_", " ")
            if own:
                axes.vlines(scale(list(own)), 0, list(own.values()), color=colour, linewidth=0.6)
                axes.plot(
                    scale(list(own)), list(own.values()), "o", color=colour, markersize=4.5, label=label
                )
            if bars:
                step = 0.4 / max(8, len(spans[:_MOST_BARS]))
                starts, ends = (scale([getattr(one, side) for _, one in bars]) for side in ("start", "end"))
                rows = [-top * (0.3 + step * row) for row, _ in bars]
                axes.hlines(rows, starts, ends, color=colour, linewidth=2.5, label=label * (not own))
        _draw_exons(axes, gene, scale, top)
        axes.set(xlim=(-0.04, 1.04), ylim=(-top * (0.75 if spans else 0.3), top * 1.1), xticks=[])
        axes.set_yticks(
            [tick for tick in MaxNLocator(4, integer=True).tick_values(0, top) if 0 < tick <= top]
        )
        axes.set_ylabel("Tumours", y=0.7)
        axes.spines["bottom"].set_visible(False)
        axes.spines["left"].set_bounds(0, top)
        figure.text(0.06, 0.94, f"{plots.plain(gene.symbol)}, 5' to 3'", size=10)
        if drawn:
            figure.legend(loc="upper right", ncols=5, columnspacing=1, handletextpad=0.4)
    return figure


def _draw_exons(axes: Axes, gene: Gene, scale: Scale, top: float) -> None:
    axes.plot([0, 1], [-0.08 * top] * 2, color=plots.GREY, linewidth=1, zorder=0)
    for exons, height in ((gene.exons, 0.07), (gene.coding_exons, 0.16)):
        places = [sorted(scale([low - 0.5, high + 0.5])) for low, high in exons]
        axes.broken_barh(
            [(low, high - low) for low, high in places],
            ((-0.08 - height / 2) * top, height * top),
            color="#b8c4cf",
        )
    every = 1 + len(gene.exons) // 30
    for index in range(0, len(gene.exons), every):
        axes.text(
            scale(gene.exons[index]).mean(),
            -0.19 * top,
            str(gene.exon_number(index)),
            ha="center",
            va="top",
            size=7,
        )


def junction_picture(junction: Junction, genes: Sequence[Gene]) -> Figure:
    """Each side of a junction with its break, and below them the joined sequence."""
    sides = [
        (end, next((gene for gene in genes if in_gene(gene, end)), None))
        for end in (junction.first, junction.second)
    ]
    # The side that brings a start of transcription, or that precedes a gene that lost its own, goes first.
    sides.sort(key=lambda side: 1 if side[1] is None else 0 if keeps_start(side[1], side[0]) else 2)
    with plots.figure(6.2, 2.6, layout=None) as figure:
        axes = figure.add_axes((0.02, 0.02, 0.96, 0.86))
        axes.set(xlim=(0, 1), ylim=(-0.5, 2.9), title=plots.plain(junction))
        axes.set_axis_off()
        for row, ((end, gene), colour) in enumerate(zip(sides, (plots.BLUE, plots.ORANGE), strict=True)):
            name = f"{gene.symbol}, break in {gene.locate(end.pos)}" if gene else f"{end.gene} {end}".strip()
            axes.text(0.02, 2.55 - row * 1.1, plots.plain(name), size=8)
            exons = list(range(1, len(gene.exons) + 1)) if gene else []
            kept = kept_exons(gene, end) if gene and end.strand else exons
            _draw_row(axes, exons, kept, (0.02, 0.98), 2.25 - row * 1.1, colour)
            axes.plot(
                [0.02 + 0.96 * _break_place(end, gene)] * 2,
                [2.02 - row * 1.1, 2.48 - row * 1.1],
                color=plots.RED,
            )
            outward = gene is not None and keeps_start(gene, end) == (row == 1) and bool(end.strand)
            _draw_row(
                axes,
                kept[:: -1 if outward else 1],
                kept,
                (0.02 + 0.48 * row, 0.5 + 0.48 * row),
                -0.15,
                colour,
            )
        axes.text(
            0.02,
            0.2,
            "Joined" if all(end.strand for end, _ in sides) else "Joined (orientation unknown)",
            size=8,
        )
        axes.plot([0.5, 0.5], [-0.38, 0.08], color=plots.RED)
    return figure


def _break_place(end: Breakend, gene: Gene | None) -> float:
    if gene is None:
        return 0.5
    place = gene.locate(end.pos)
    return (place.number - 0.5 * (place.kind == "exon")) / len(gene.exons)


def _draw_row(
    axes: Axes, exons: Sequence[int], kept: Sequence[int], span: tuple[float, float], y: float, colour: str
) -> None:
    axes.plot(span, [y, y], color=colour, linewidth=1.5 if exons else 5, zorder=0, solid_capstyle="butt")
    width = (span[1] - span[0]) / max(1, len(exons))
    boxes = [(span[0] + width * (at + 0.15), width * 0.7) for at in range(len(exons))]
    axes.broken_barh(
        boxes, (y - 0.16, 0.32), color=[colour if exon in kept else plots.PALE for exon in exons] or colour
    )
    for (left, size), exon in zip(boxes, exons, strict=True):
        if size > 0.018 or exon in (exons[0], exons[-1]):
            axes.text(
                left + size / 2,
                y - 0.01,
                str(exon),
                ha="center",
                va="center",
                size=6,
                color="white" if exon in kept else plots.GREY,
            )
