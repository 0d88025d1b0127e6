"""The audit's figures."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import blended_transform_factory

from integrate.audit.followup import LOW_PURITY
from integrate.audit.result import Audit
from integrate.audit.wording import sentence, share, small
from labels.core import plots
from labels.core.outputs import OutputFolder
from labels.core.plots import BLUE, GREEN, GREY, ORANGE, PALE, PURPLE, RED, SKY, plain

WIDTH = 10.0
MAX_TILE_COLUMNS, _NAMED_COLUMNS = 300, 60
_BLANK = "#ffffff"
_FALSE_POSITIVE_KEY = {
    "Explains the case": GREEN,
    "Candidate or one allele": ORANGE,
    "Support only": SKY,
    "Defines the label": PURPLE,
    "Absent": "#cfd5db",
    "Not assessed": _BLANK,
}
_CHECK_KEY = {"Supports the label": BLUE, "Casts doubt": RED, "Unknown": _BLANK}


def figure_path(folder: OutputFolder, name: str) -> Path:
    return folder.path(f"figures/{name}.{folder.settings['figure_format']}")


def oncoprint(audit: Audit) -> Figure | None:
    """False positives by mechanism above false negatives by the check of their label."""
    grids = [
        (_false_positive_grid(audit), _FALSE_POSITIVE_KEY, "False positives"),
        (_false_negative_grid(audit.false_negatives), _CHECK_KEY, "False negatives"),
    ]
    grids = [grid for grid in grids if grid[0].size]
    if not grids:
        return None
    columns = min(max(grid.shape[1] for grid, _, _ in grids), MAX_TILE_COLUMNS)
    named = columns <= _NAMED_COLUMNS
    longest = max(len(name[:24]) for grid, _, _ in grids for name in grid.columns)
    below = 0.45 + (0.065 * longest if named else 0)
    height = sum(0.2 * len(grid) + 0.4 + below for grid, _, _ in grids)
    with plots.figure(WIDTH, height, layout=None) as drawn:
        top = height
        for grid, key, title in grids:
            top -= 0.4 + 0.2 * len(grid)
            width = min(0.22, 7.0 / columns) * min(grid.shape[1], columns)
            axes = drawn.add_axes((2.75 / WIDTH, top / height, width / WIDTH, 0.2 * len(grid) / height))
            draw_tiles(axes, grid.iloc[:, :columns].map(key.__getitem__), named)
            shown = f", the first {columns} shown" if grid.shape[1] > columns else ""
            axes.set_title(f"{title} (n = {grid.shape[1]:,}{shown})", fontweight="bold")
            top -= below
            present = set(grid.to_numpy().ravel())
            place = (2.7 / WIDTH, (top + 0.05) / height)
            handles = swatches({name: colour for name, colour in key.items() if name in present})
            drawn.legend(
                handles=handles,
                loc="lower left",
                bbox_to_anchor=place,
                ncols=6,
                handlelength=1,
                columnspacing=1.2,
            )
    return drawn


def swatches(key: dict[str, str]) -> list[Patch]:
    return [
        Patch(facecolor=colour, edgecolor=GREY, linewidth=0.4, label=plain(name))
        for name, colour in key.items()
    ]


def draw_tiles(axes: Axes, colours: pd.DataFrame, named: bool) -> None:
    rows, columns = np.indices(colours.shape).reshape(2, -1)
    corners = np.array([[-0.44, -0.42], [0.44, -0.42], [0.44, 0.42], [-0.44, 0.42]])
    faces = colours.to_numpy().ravel().tolist()
    edges = to_rgba_array([PALE if face == _BLANK else face for face in faces])
    tiles = np.c_[columns, rows][:, None] + corners
    axes.add_collection(
        PolyCollection(list(tiles), facecolors=to_rgba_array(faces), edgecolors=edges, linewidths=0.4)
    )
    axes.set(xlim=(-0.5, colours.shape[1] - 0.5), ylim=(len(colours) - 0.5, -0.5))
    axes.set_yticks(range(len(colours)), [plain(sentence(name[:45])) for name in colours.index], fontsize=8)
    names = [plain(name[:24]) for name in colours.columns] if named else []
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=6.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _false_positive_grid(audit: Audit) -> pd.DataFrame:
    cases = audit.having("FP").set_index("sample_id")
    rows = audit.evidence[audit.evidence["sample_id"].isin(cases.index)]
    if len(audit.genes) > 1:
        rows = rows[rows["route"].isin(rows["route"][rows["status"] == "found"])]
    if rows.empty:
        return pd.DataFrame()
    names = list(_FALSE_POSITIVE_KEY)
    state = rows["state"]
    candidate = (state == "found") & (rows["role"] != "support")
    tests = [state == "explains", candidate, state == "found", state == "defines", state == "absent"]
    code = np.select(tests, range(len(tests)), len(tests))
    codes = (
        rows.assign(code=code)
        .pivot(index="route", columns="sample_id", values="code")
        .loc[rows["route"].unique()]
    )
    # Explained cases first, each mechanism in a block, as an oncoprint is read.
    keys = [*(codes != 0).to_numpy(), *(codes != 1).to_numpy(), *(codes != 2).to_numpy()]
    order = np.lexsort([-cases["probability"][codes.columns].to_numpy(), *keys[::-1]])
    return codes.iloc[:, order].map(names.__getitem__)


def _false_negative_grid(checked: pd.DataFrame) -> pd.DataFrame:
    checked = checked.sort_values("check", kind="stable").set_index("sample_id")
    supports, doubts, unknown = _CHECK_KEY
    tests = {
        "both alleles hit": (checked["biallelic"] == "yes", checked["biallelic"] == "no"),
        "wild-type allele lost": (checked["allele_lost"] == "wild_type", checked["allele_lost"] == "mutant"),
        "clonal": (checked["clonality"] == "clonal", checked["clonality"] == "subclonal"),
        f"purity at least {LOW_PURITY}": (checked["purity"] >= LOW_PURITY, checked["purity"] < LOW_PURITY),
    }
    cells = {name: np.select(list(pair), [supports, doubts], unknown) for name, pair in tests.items()}
    grid = pd.DataFrame(cells, checked.index).T
    return grid if (grid != unknown).any(axis=None) else pd.DataFrame()


def rate_chart(names: list[str], counts: np.ndarray, remarks: list[str], groups: tuple[str, str]) -> Figure:
    """Paired bars. `counts` has a row a name: found and assessed in the first group, then in the second."""
    height = 0.42 * len(names) + 0.75
    with plots.figure(WIDTH, height, layout=None) as drawn:
        axes = drawn.add_axes((0.34, 0.4 / height, 0.38, 1 - 0.75 / height))
        rows = np.arange(len(names))
        for offset, colour, pairs in ((-0.18, RED, counts[:, :2]), (0.18, GREY, counts[:, 2:])):
            bars = axes.barh(
                rows + offset, 100 * pairs[:, 0] / np.maximum(pairs[:, 1], 1), 0.34, color=colour
            )
            axes.bar_label(bars, [share(*pair) for pair in pairs.tolist()], padding=3, fontsize=7.5)
        for row, remark in enumerate(remarks):
            drawn.text(
                0.86,
                row,
                remark,
                transform=blended_transform_factory(drawn.transFigure, axes.transData),
                va="center",
                fontsize=8,
            )
        axes.set_yticks(rows, [plain(_shortened(name)) for name in names])
        axes.set(xlim=(0, None), ylim=(len(names) - 0.5, -0.5))
        axes.xaxis.set_major_formatter("{x:g}%")
        axes.tick_params(axis="y", length=0)
        axes.legend(
            handles=swatches(dict(zip(groups, (RED, GREY), strict=True))),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=2,
        )
    return drawn


def _shortened(name: str) -> str:
    return name if len(name) <= 50 else f"{name[:22]}…{name[-27:]}"


def draw_groups(axes: Axes, groups: dict[str, tuple[pd.Series, str]]) -> None:
    """Each group's values as dots around a line at the median. A large group shows its quantiles."""
    jitter = np.random.default_rng(0)
    for place, (values, colour) in enumerate(groups.values()):
        shown = np.quantile(values, np.linspace(0, 1, 400)) if len(values) > 400 else values
        axes.plot(
            place + jitter.uniform(-0.25, 0.25, len(shown)),
            shown,
            "o",
            color=colour,
            markersize=3.5,
            alpha=0.6,
            markeredgewidth=0,
        )
        axes.add_line(
            Line2D([place - 0.33, place + 0.33], [values.median()] * 2, color="black", linewidth=1.5)
        )
    names = [f"{name}\nn = {len(values):,}" for name, (values, _) in groups.items()]
    axes.set_xticks(range(len(groups)), names, fontsize=8)
    axes.set_xlim(-0.6, len(groups) - 0.4)


def probabilities(audit: Audit) -> Figure:
    cases = audit.cases
    kind = cases["outcome"].mask(cases["explained"] == "yes", "explained")
    names = {
        "TP": ("True\npositive", BLUE),
        "explained": ("FP,\nexplained", GREEN),
        "FP": ("FP,\nunexplained", RED),
        "FN": ("False\nnegative", ORANGE),
        "TN": ("True\nnegative", GREY),
    }
    groups = {
        name: (cases["probability"][kind == key], colour)
        for key, (name, colour) in names.items()
        if (kind == key).any()
    }
    truths = {
        "As labelled": cases["label"] == "positive",
        "Revised": cases["revised_outcome"].isin(["TP", "FN"]),
    }
    with plots.figure(WIDTH, 3.6, layout=None) as drawn:
        left, right = drawn.subplots(
            1,
            2,
            gridspec_kw={"width_ratios": [1.7, 1], "left": 0.06, "right": 0.98, "bottom": 0.19, "top": 0.91},
        )
        draw_groups(left, groups)
        p_value = small(audit.metrics["probabilities"]["p_value"])
        title = f"Explained against true positives: p = {p_value}" if p_value else "Probability by outcome"
        left.set(title=title, ylabel="Probability", ylim=(-0.03, 1.03))
        plots.draw_roc(right, {name: (truth, cases["probability"]) for name, truth in truths.items()})
    return drawn
