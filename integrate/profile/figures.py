"""The figures of a profile, after Figures 5 and 6 of Valieris et al."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import spearmanr

from integrate.audit.evidence import mechanism_name
from integrate.audit.figures import WIDTH, draw_groups, swatches
from integrate.audit.wording import sentence, small
from integrate.profile.traits import SILENCED_BETA, Trait
from labels.core import plots
from labels.core.plots import GREY, RED, plain

CLASSES = ("Called positive", "Called negative")
_PER_ROW, _MOST_GENES = 4, 20
# The most damaging first, since a tumour shows once for each gene.
_TYPE_COLOURS = {
    "promoter methylation": plots.GREEN,
    "germline variant": plots.PURPLE,
    "homozygous deletion": plots.BLUE,
    "bi-allelic loss": RED,
    "truncating mutation": plots.ORANGE,
    "other": plots.YELLOW,
    "missense or in-frame": plots.SKY,
}
_SAME_AS = {
    mechanism_name("somatic_lof"): "truncating mutation",
    mechanism_name("missense_loh"): "missense or in-frame",
}


def _panels(drawn: Figure, count: int) -> list[Axes]:
    rows, (width, height) = -(-count // _PER_ROW), drawn.get_size_inches()
    margins = {
        "left": 0.7 / width,
        "right": 1 - 0.2 / width,
        "top": 1 - 0.55 / height,
        "bottom": 0.65 / height,
    }
    grid = drawn.add_gridspec(rows, min(count, _PER_ROW), wspace=0.38, hspace=0.6, **margins)
    return [drawn.add_subplot(grid[divmod(n, _PER_ROW)]) for n in range(count)]


def _size(count: int) -> tuple[float, float]:
    return min(WIDTH, 0.6 + 2.7 * count), 3.1 * -(-count // _PER_ROW)


def distributions(traits: Sequence[Trait], q_values: Sequence[float], positive: pd.Series) -> Figure:
    with plots.figure(*_size(len(traits)), layout=None) as drawn:
        for axes, trait, q in zip(_panels(drawn, len(traits)), traits, q_values, strict=True):
            side = positive[trait.values.index]
            draw_groups(
                axes, {"Positive": (trait.values[side], RED), "Negative": (trait.values[~side], GREY)}
            )
            if trait.section == "burden" and trait.values.min() >= 0:
                axes.set_yscale("symlog", linthresh=1, linscale=0.3)
                axes.yaxis.set_major_formatter("{x:g}")
                axes.set_ylim(0.7 * trait.values.min(), 1.4 * trait.values.max() + 1)
            axes.set_title(f"{plain(sentence(trait.name[:32]))}\nq = {small(q)}", fontsize=8.5)
    return drawn


def silencing(pairs: dict[str, pd.DataFrame], positive: pd.Series) -> Figure:
    """Each gene's `expression` against its `methylation`, which holds beta values or yes-or-no calls."""
    with plots.figure(*_size(len(pairs)), layout=None) as drawn:
        panels = _panels(drawn, len(pairs))
        for axes, (gene, rows) in zip(panels, pairs.items(), strict=True):
            x = rows["methylation"].astype(float)
            rho, p_value = spearmanr(x, rows["expression"])
            if rows["methylation"].dtype == bool:
                x += np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
                axes.set_xticks([0, 1], ["Unmethylated", "Methylated"], fontsize=8)
            else:
                axes.axvline(SILENCED_BETA, color=plots.PALE, zorder=0)
                axes.set(xlabel="Promoter beta", xlim=(0, 1))
            for side, colour in ((~positive[rows.index], GREY), (positive[rows.index], RED)):
                axes.plot(
                    x[side],
                    rows["expression"][side],
                    "o",
                    color=colour,
                    markersize=3.5,
                    alpha=0.7,
                    markeredgewidth=0,
                    rasterized=len(x) > 2000,
                )
            axes.set_title(f"{plain(gene)}\nSpearman {rho:.2f}, p = {small(p_value)}", fontsize=8.5)
        panels[0].set_ylabel("Expression")
        panels[0].legend(handles=swatches(dict(zip(CLASSES, (RED, GREY), strict=True))), handlelength=1)
    return drawn


def lesions_by_type(traits: Sequence[Trait], positive: pd.Series) -> Figure | None:
    """The share of each class with a lesion in each gene, among the tumours assessed for any of its types."""
    rank = {kind: n for n, kind in enumerate(_TYPE_COLOURS)}
    parts = [
        pd.DataFrame(
            {
                "gene": t.gene,
                "rank": np.where(t.values, rank.get(_SAME_AS.get(t.kind, t.kind), rank["other"]), len(rank)),
                "case": t.values.index,
            }
        )
        for t in traits
        if t.gene and t.kind
    ]
    worst = pd.concat(parts).groupby(["gene", "case"])["rank"].min().reset_index() if parts else None
    if worst is None or (worst["rank"] == len(rank)).all():
        return None
    shares = 100 * pd.crosstab([worst["case"].map(positive), worst["gene"]], worst["rank"], normalize="index")
    shares = shares.drop(columns=len(rank), errors="ignore")
    totals = shares.sum(axis=1).unstack(0, fill_value=0).reindex(columns=[True, False], fill_value=0)
    genes = totals[totals.any(axis=1)].sort_values([True, False], ascending=False).index[:_MOST_GENES]
    height = 0.24 * max(len(genes), 5) + 0.9
    with plots.figure(WIDTH, height, layout=None) as drawn:
        margins = {
            "left": 0.09,
            "right": 0.79,
            "top": 1 - 0.35 / height,
            "bottom": 0.5 / height,
            "wspace": 0.08,
        }
        panels = drawn.subplots(1, 2, sharex=True, sharey=True, gridspec_kw=margins)
        colours = list(_TYPE_COLOURS.values())
        for axes, side, title in zip(panels, (True, False), CLASSES, strict=True):
            own = shares.reindex([(side, gene) for gene in genes], fill_value=0)
            for kind, starts in (own.cumsum(axis=1) - own).items():
                axes.barh(range(len(genes)), own[kind], 0.7, starts, color=colours[kind])
            axes.set(title=f"{title} (n = {(positive == side).sum():,})", xlabel="Tumours (%)")
        panels[0].set_yticks(range(len(genes)), [plain(gene) for gene in genes])
        panels[0].set(ylim=(len(genes) - 0.5, -0.5), xlim=(0, 1.05 * totals.to_numpy().max()))
        key = {sentence(kind): colour for kind, colour in _TYPE_COLOURS.items() if rank[kind] in shares}
        panels[1].legend(handles=swatches(key), loc="upper left", bbox_to_anchor=(1.02, 1))
    return drawn
