"""A Circos-style plot of one tumour's genome, drawn with pyCirclize."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from labels.alleles import reverse_complement
from labels.core import plots
from labels.genes import Gene
from labels.genome import Build, chromosome_lengths
from labels.pictures.tumour import MOST_COPIES
from labels.readers.junctions import Junction

_CHANGES = {
    "C>A": plots.SKY,
    "C>G": "black",
    "C>T": plots.RED,
    "T>A": plots.GREY,
    "T>C": plots.GREEN,
    "T>G": plots.PURPLE,
}
_INDELS = {"insertion": plots.GREEN, "deletion": plots.RED}
_COPIES = {"total_cn": "#30363d", "minor_cn": plots.SKY}
_LINKS = {"TRA": plots.PURPLE, "DEL": plots.RED, "DUP": plots.GREEN, "INV": plots.BLUE}
_MOST_LINKS = 1000
_WIDEST_LOG_SPACING = 8


def genome_picture(
    build: Build,
    variants: pd.DataFrame,
    profile: pd.DataFrame,
    junctions: Sequence[Junction],
    genes: Sequence[Gene],
) -> Figure:
    """From outside in: distance between substitutions, indels, copy number, and structural variants."""
    with matplotlib.rc_context():  # Importing pyCirclize changes matplotlib's global settings.
        from pycirclize import Circos

    lengths = chromosome_lengths(build)
    circos = Circos(lengths, space=1.2)
    with plots.figure(6, 6.6, layout=None) as figure:
        axes = figure.add_axes((0.04, 0.12, 0.92, 0.84), projection="polar")
        for sector in circos.sectors:
            sector.text(sector.name, r=103, size=7)
            sector.rect(r_lim=(97, 100), color=plots.GREY)
            sector.rect(r_lim=(52, 68), color="#f3f5f7")
        for chrom in sorted({gene.chrom for gene in genes} & lengths.keys()):
            own = sorted((gene for gene in genes if gene.chrom == chrom), key=lambda gene: gene.tss)
            names = plots.plain(", ".join(gene.symbol for gene in own))
            circos.get_sector(chrom).text(names, x=own[0].tss, r=109, size=7, color=plots.RED)
        for junction in [j for j in junctions if j.type in _LINKS][:_MOST_LINKS]:
            ends = [(end.chrom, end.pos) for end in (junction.first, junction.second)]
            if all(pos <= lengths.get(chrom, 0) for chrom, pos in ends):
                circos.link_line(*ends, r1=50, r2=50, color=_LINKS[junction.type], lw=0.6)
        circos.plotfig(ax=axes)
        _draw_variants(axes, circos, variants[variants["chrom"].isin(list(lengths))])
        _draw_copy_number(axes, circos, profile[profile["chrom"].isin(list(lengths))])
        _add_legend(figure)
    return figure


def _angles(circos: Any, chroms: pd.Series, positions: Any) -> np.ndarray:
    """A track's marks are placed all at once, since a call for each sector and colour is slow."""
    starts = chroms.map({sector.name: sector.rad_lim[0] for sector in circos.sectors}).to_numpy(float)
    return np.asarray(starts + np.asarray(positions) * circos.sectors[0].rad_size / circos.sectors[0].size)


def _draw_variants(axes: Any, circos: Any, variants: pd.DataFrame) -> None:
    growth = variants["alt"].str.strip("-").str.len() - variants["ref"].str.strip("-").str.len()
    single = variants[(growth == 0) & (variants["ref"].str.len() == 1)].sort_values(["chrom", "start"])
    spacing = single.groupby("chrom")["start"].diff().fillna(single["start"]).clip(1, 10**_WIDEST_LOG_SPACING)
    radii = 76 + 19 * np.log10(spacing.to_numpy(float)) / _WIDEST_LOG_SPACING
    changes = np.array([_change(ref, alt) for ref, alt in zip(single["ref"], single["alt"], strict=True)])
    angles = _angles(circos, single["chrom"], single["start"])
    for change, colour in _CHANGES.items() if len(single) else ():
        axes.plot(
            angles[changes == change],
            radii[changes == change],
            ".",
            color=colour,
            markersize=1.5 if len(single) > 1000 else 4,
        )
    for indels, colour in zip((variants[growth > 0], variants[growth < 0]), _INDELS.values(), strict=True):
        axes.vlines(_angles(circos, indels["chrom"], indels["start"]), 70, 74, color=colour, linewidth=0.6)


def _change(ref: str, alt: str) -> str:
    return f"{ref}>{alt}" if ref in "CT" else f"{reverse_complement(ref)}>{reverse_complement(alt)}"


def _draw_copy_number(axes: Any, circos: Any, profile: pd.DataFrame) -> None:
    starts, ends = (_angles(circos, profile["chrom"], profile[side]) for side in ("start", "end"))
    arcs = np.linspace(starts, ends, 12).T
    angles = np.c_[arcs, np.full(len(arcs), np.nan)]
    for column, colour in _COPIES.items():
        radii = (
            53
            + 14 * np.minimum(profile[column].to_numpy(), MOST_COPIES) / MOST_COPIES
            + 0.6 * (column == "total_cn")
        )
        axes.plot(
            angles.ravel(), radii.repeat(angles.shape[1]), color=colour, linewidth=1.2, solid_capstyle="butt"
        )


def _add_legend(figure: Figure) -> None:
    marks = [
        (".", _CHANGES),
        ("|", _INDELS),
        ("_", {f"{name[:5]} copies": colour for name, colour in _COPIES.items()}),
    ]
    keys = [
        Line2D([], [], marker=mark, linestyle="", color=colour, label=name)
        for mark, colours in marks
        for name, colour in colours.items()
    ]
    keys += [Line2D([], [], color=colour, label=name) for name, colour in _LINKS.items()]
    figure.legend(handles=keys, loc="lower center", ncols=7, columnspacing=0.8, handlelength=1, fontsize=7)
