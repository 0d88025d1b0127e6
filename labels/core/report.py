"""One self-contained HTML page, built section by section. Every string given to it is escaped.

report = Report("CDH1 labels", lead="94 of 1,026 tumours have lost both alleles.")
report.heading("Counts by reason")
report.bars({"lof_loh": 93, "two_lof": 1})
report.table(frame)
report.save(folder.path("report.html"))
"""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from labels.core.stats import METRICS, Estimate, describe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATIC_ROWS = 20


@cache
def templates(package: str) -> Environment:
    """The escaping Jinja environment for the `templates` folder of a package."""
    return Environment(
        loader=PackageLoader(package), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def json_script(element_id: str, value: Any) -> Markup:
    """Data for a page's scripts: `JSON.parse(document.getElementById(id).textContent)`."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return Markup('<script type="application/json" id="{}">{}</script>').format(element_id, Markup(text))


def _cells(frame: pd.DataFrame) -> list[list[Any]]:
    """Rows of plain values: null where missing, and floats cut to three significant decimals."""
    columns = []
    for _, column in frame.items():
        values = column.astype(object).where(column.notna(), None).tolist()
        columns.append([_short(value) if isinstance(value, float) else value for value in values])
    return [list(row) for row in zip(*columns, strict=True)]


def _short(value: float) -> float | int | str:
    if abs(value) == float("inf"):
        return str(value)
    return round(value) if abs(value) >= 100 or value.is_integer() else float(f"{value:.3g}")


def lead_of(page: Path) -> str:
    """The answer at the top of a saved report."""
    found = re.search(r'<p class="lead">(.*?)</p>', page.read_text(encoding="utf-8"), re.DOTALL)
    return Markup(found[1]).unescape() if found else ""


class Report:
    def __init__(self, title: str, lead: str = "", *, simulated: bool = False) -> None:
        """`lead` is the answer, in a sentence or two."""
        self.title, self.lead, self.simulated = title, lead, simulated
        self._parts: list[Markup] = []
        self._headings: list[str] = []

    def _add(self, macro: str, *arguments: Any) -> None:
        self._parts.append(
            getattr(templates("labels.core").get_template("parts.html").module, macro)(*arguments)
        )

    def heading(self, text: str) -> None:
        self._headings.append(text)
        self._add("heading", text, len(self._headings))

    def subheading(self, text: str) -> None:
        self._add("subheading", text)

    def text(self, text: str) -> None:
        self._add("text", text, "")

    def warning(self, text: str) -> None:
        self._add("text", text, "warning")

    def items(self, lines: Iterable[str]) -> None:
        self._add("items", list(lines))

    def link(self, title: str, target: Path, aside: str, text: str) -> None:
        """A pointer to a file beside the report."""
        self._add("link", title, quote(target.as_posix()), aside, text)

    def cards(self, values: Mapping[str, object]) -> None:
        """Headline figures, each above its name."""
        self._add("cards", values)

    def facts(self, values: Mapping[str, object]) -> None:
        """Names and values, as for settings."""
        self._add("facts", values)

    def bars(self, counts: Mapping[str, int]) -> None:
        """A bar chart of counts that needs no plotting library."""
        self._add("bars", counts, max([1, *counts.values()]))

    def metrics(self, blocks: Mapping[str, Mapping[str, Estimate]]) -> None:
        """Blocks of `classification_metrics`, a row each."""
        names = {key: "AUC" if key == "auc" else key.replace("_", " ").capitalize() for key in METRICS}
        rows = [
            {"": name, **{names[k]: describe(block[k]) for k in METRICS}} for name, block in blocks.items()
        ]
        self.table(pd.DataFrame(rows))

    def table(self, frame: pd.DataFrame, name: str = "") -> None:
        """A long or named table is sortable, filterable and paged.

        `name` becomes its element's id; a click on a row then sends it a `rowclick` event whose `detail` is
        the row's position in `frame`.
        """
        columns = [str(column) for column in frame.columns]
        if len(frame) <= STATIC_ROWS and not name:
            self._add("table", columns, _cells(frame))
            return
        element = name or f"table-{len(self._parts)}"
        data = json_script(f"{element}-data", {"columns": columns, "rows": _cells(frame)})
        self._add("grid", element, bool(name), data)

    def figure(
        self, drawn: "Figure", caption: str, *, raster: bool = False, save_as: Path | None = None
    ) -> None:
        """Embed a figure as SVG, or as PNG if it has many marks. `save_as` (.svg or .pdf) keeps a copy."""
        from labels.core.plots import render

        format = "png" if raster else "svg"
        content = render(drawn, format)
        self.image(
            content, "image/png" if raster else "image/svg+xml", caption, round(drawn.get_figwidth() * 110)
        )
        if save_as:
            save_as.write_bytes(
                content if save_as.suffix[1:] == format else render(drawn, save_as.suffix[1:])
            )

    def image(self, content: bytes, media_type: str, caption: str, width: int | None = None) -> None:
        """Consecutive images sit side by side where they fit."""
        self._add("image", data_uri(content, media_type), caption, width)

    def html(self, markup: Markup) -> None:
        """Markup from a template of your own, with any styles and scripts. The page may load nothing."""
        self._parts.append(markup)

    def save(self, path: Path) -> None:
        page = templates("labels.core").get_template("report.html")
        text = page.render(
            report=self, parts=[Markup.escape(part) for part in self._parts], headings=self._headings
        )
        path.write_text(text, encoding="utf-8")
