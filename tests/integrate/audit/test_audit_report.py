from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from integrate import audit_predictions
from integrate.audit import pictures
from labels.core.samples import SampleSheet
from tests.builders.audits import evidence, predictions, write

HOSTILE = "</script><img src=x onerror=alert(1)>$\\frac$&amp;"


def explanations(folder, samples):
    folder.mkdir()
    for name, size in (("heatmap", (90, 60)), ("top_tiles", (80, 20))):
        Image.new("RGB", size, "purple").save(folder / f"{name}.jpg")
    rows = pd.DataFrame({"sample_id": samples, "slide_id": HOSTILE})
    write(
        folder,
        explanations=rows.assign(heatmap="heatmap.jpg", top_tiles="top_tiles.jpg", overview="heatmap.jpg"),
    )
    return folder


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    called = predictions(tp=5, fn=2, fp=8, tn=40).replace("FP-0", HOSTILE).assign(biomarker=HOSTILE)
    rows = evidence(
        ("FP-0", "promoter_methylation", "found"),
        ("FP-0", "splice", "absent"),
        ("FP-1", "missense_loh", "found"),
    )
    rows = rows.replace("FP-0", HOSTILE).assign(detail=HOSTILE, gene=HOSTILE)
    table = pd.DataFrame(
        {"sample": called["sample_id"], HOSTILE: np.where(called["call"] == "positive", HOSTILE, "b")}
    )
    pictured = explanations(folder / "explain", [HOSTILE])
    audit_predictions(
        called, rows, annotations=table, explanations=pictured, simulated=True, out=folder / "audit"
    )
    return folder / "audit"


def test_a_click_opens_the_evidence_beside_the_pictures_and_markup_stays_text(audited, page):
    page.goto((audited / "report.html").as_uri())
    assert page.inner_text(".lead").startswith("1 of 8 false positives")
    assert "simulated" in page.inner_text("header")
    page.click("#cases tbody tr")
    assert page.text_content("#case-name") == f"{HOSTILE} False positive"
    assert page.inner_text("#case-verdict") == "Explained by promoter methylation."
    assert page.inner_text(".evidence.explains") == f"Promoter methylation {HOSTILE}"
    assert "Splice variant" in page.inner_text(".evidence.absent")
    assert "Rearrangement" in page.inner_text(".evidence.not_assessed")
    page.wait_for_function("() => [...document.images].every(image => image.complete)")
    assert page.eval_on_selector_all("#case img", "all => all.map(image => image.naturalWidth)") == [
        90,
        90,
        80,
    ]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    text, picture = (page.locator(part).bounding_box() for part in ("#case-evidence", "#case-pictures"))
    assert picture["x"] >= text["x"] + text["width"] and picture["y"] == text["y"]


def test_a_sorted_and_filtered_row_opens_its_own_case(audited, page):
    page.goto((audited / "report.html").as_uri())
    page.click("#cases th:text('Probability')")
    page.select_option("#cases select[aria-label=Outcome]", "False negative")
    assert page.locator("#cases tbody tr").count() == 2
    for table in ("cases", "candidates", "false-negatives"):
        row = page.locator(f"#{table} tbody tr").last
        row.click()
        assert page.inner_text("#case-name span") == row.locator("td").first.inner_text()
        assert page.locator("#case img").count() == 0
        page.keyboard.press("Escape")


def test_arrow_keys_step_through_the_table_and_across_its_pages(audited, page):
    page.goto((audited / "report.html").as_uri())
    last = page.locator("#cases tbody tr td:first-child").last
    before = last.inner_text()
    last.click()
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#case-name span") == page.inner_text("#cases tbody td") != before
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#case-name span") == before


def test_figures_are_saved_with_their_text_editable(audited):
    assert {path.name for path in (audited / "figures").iterdir()} == {
        "oncoprint.svg",
        "enrichment.svg",
        "probabilities.svg",
    }
    assert "Promoter methylation" in "".join(
        ElementTree.parse(audited / "figures/oncoprint.svg").getroot().itertext()
    )


def test_figures_can_be_pdf(tmp_path):
    audit_predictions(
        predictions(tp=1, fp=1), evidence(("FP-0", "splice", "absent")), figure_format="pdf", out=tmp_path
    )
    assert (tmp_path / "figures/oncoprint.pdf").read_bytes().startswith(b"%PDF")
    assert "simulated" not in (tmp_path / "report.html").read_text()


def test_ten_thousand_cases_put_one_page_of_rows_in_the_document(tmp_path, page):
    audit_predictions(predictions(900, 300, 800, 8000), evidence(("FP-0", "splice", "absent")), out=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
    page.fill("#cases input", "TN-7999")
    page.click("#cases tbody tr")
    assert page.inner_text("#case-name span") == "TN-7999"


def test_pictures_of_errors_come_first_when_not_all_fit(tmp_path, monkeypatch):
    called = predictions(tp=1, fp=1, tn=1)
    audit = audit_predictions(called, evidence(("FP-0", "splice", "absent")))
    folder = explanations(tmp_path / "explain", called["sample_id"])
    monkeypatch.setattr(pictures, "BUDGET_BYTES", 1000)
    assert list(pictures.load_pictures(folder, audit, SampleSheet())) == ["FP-0"]
    assert "1 of 3 slides" in audit.notes[-1]


def test_only_pictures_inside_the_folder_are_embedded(tmp_path):
    audit = audit_predictions(predictions(fp=1), evidence(("FP-0", "splice", "absent")))
    folder = explanations(tmp_path / "explain", ["FP-0"])
    Image.new("RGB", (4, 4)).save(tmp_path / "label.jpg")
    write(
        folder,
        explanations=pd.DataFrame(
            {"sample_id": ["FP-0"], "heatmap": "../label.jpg", "top_tiles": "explanations.tsv"}
        ),
    )
    assert pictures.load_pictures(folder, audit, SampleSheet()) == {}
    assert "../label.jpg, explanations.tsv" in audit.notes[-1]
