import pandas as pd

from labels.core import plots
from labels.core.report import Report

MARKUP = "</script><img src=x onerror=alert(1)>$a_$"


def test_markup_stays_text_and_a_long_table_sorts_and_filters(tmp_path, page):
    report = Report(MARKUP, lead=MARKUP)
    ids = [MARKUP, *(f"s{n}" for n in range(1, 60))]
    report.table(
        pd.DataFrame({"id": ids, "call": ["yes", "no", "no"] * 20, "score": range(60)}), name="cases"
    )
    with plots.figure(3, 3) as drawn:
        plots.draw_roc(drawn.subplots(), {MARKUP: ([0, 1], [0, 1])})
    report.figure(drawn, MARKUP)
    report.save(tmp_path / "report.html")

    page.goto((tmp_path / "report.html").as_uri())
    first = page.locator("#cases tbody td").first
    assert page.inner_text("h1") == first.inner_text() == MARKUP
    assert page.evaluate("document.images.length === 1 && document.images[0].naturalWidth > 0")
    page.dblclick("#cases th:has-text('score')")
    assert first.inner_text() == "s59"
    page.select_option("#cases select", "yes")
    assert (first.inner_text(), page.inner_text("#cases .count")) == ("s57", "1 to 20 of 20")
    page.fill("#cases input", "s12")
    assert page.locator("#cases tbody tr").count() == 1
