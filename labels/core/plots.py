"""One look for every figure, and the curves that training, evaluation and the audit all draw."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from labels.core import stats

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW = PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#f0e442",
)  # fmt: skip
GREY, PALE = "#8a939c", "#e3e7eb"
OUTCOME_COLOURS = {"TP": BLUE, "FP": RED, "TN": GREY, "FN": ORANGE}

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "legend.frameon": False,
    "legend.fontsize": 8,
    # Text stays text, so that a figure can be edited for a manuscript; and reruns give the same bytes.
    "svg.fonttype": "none",
    "svg.hashsalt": "genoslide",
    "pdf.fonttype": 42,
    "savefig.dpi": 130,
}
_NO_DATE: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def figure(width: float, height: float, layout: Any = "constrained") -> Iterator[Figure]:
    """A figure, in inches, to draw on inside the block. Nothing global changes, and no window opens.

    `layout=None` with margins set by hand draws in half the time.
    """
    with matplotlib.rc_context(_STYLE):
        yield Figure(figsize=(width, height), layout=layout)


def render(drawn: Figure, format: str = "svg") -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        drawn.savefig(buffer, format=format, metadata=_NO_DATE.get(format))
    return buffer.getvalue()


def plain(text: object) -> str:
    """A user's text for a plot, where dollar signs would start a formula."""
    return str(text).replace("$", r"\$")


Curves = Mapping[str, tuple[ArrayLike, ArrayLike]]
"""A name for each curve, with its truth and its scores."""


def draw_roc(axes: Axes, curves: Curves) -> None:
    axes.plot([0, 1], [0, 1], color=PALE, linewidth=1)
    for name, (truth, scores) in curves.items():
        _, hits, alarms = stats.counts_by_threshold(truth, scores)
        label = f"{plain(name)}, AUC {stats.auc(truth, scores)['value']:.2f}"
        axes.plot(np.r_[0, alarms] / max(alarms[-1], 1), np.r_[0, hits] / max(hits[-1], 1), label=label)
    _finish(axes, "ROC", "1 - specificity", "Sensitivity", "lower right")


def draw_precision_recall(axes: Axes, curves: Curves) -> None:
    for name, (truth, scores) in curves.items():
        _, hits, alarms = stats.counts_by_threshold(truth, scores)
        precision = hits / (hits + alarms)
        label = f"{plain(name)}, AP {stats.average_precision(truth, scores, bootstraps=0)['value']:.2f}"
        axes.step(np.r_[0, hits] / max(hits[-1], 1), np.r_[precision[0], precision], where="pre", label=label)
    _finish(axes, "Precision and recall", "Recall", "Precision", "best")


def _finish(axes: Axes, title: str, x_label: str, y_label: str, legend_at: Any) -> None:
    axes.set(title=title, xlabel=x_label, ylabel=y_label, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.legend(loc=legend_at)
