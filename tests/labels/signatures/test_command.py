import json

import pandas as pd
import pytest

from benchmarks.signature_accuracy import mixtures, simulate
from labels import fit_signatures

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def results(cli, tmp_path):
    spectra = simulate(mixtures(["Signature_1", "Signature_3"], 3, 2), [200, 0, 90])
    spectra.set_axis(["007", "empty", HOSTILE], axis=1).to_csv(tmp_path / "in.tsv", sep="\t")
    options = ("--spectra", tmp_path / "in.tsv", "--assay", "exome", "--tissue", "breast")
    cli("labels", "signatures", *options, "--out", tmp_path / "out")
    return tmp_path / "out"


def test_the_written_spectra_give_the_written_activities(results):
    written = pd.read_csv(results / "activities.tsv", sep="\t", dtype={"patient_id": str, "sample_id": str})
    assert list(written)[:7] == [
        "patient_id",
        "sample_id",
        "signature",
        "mutations",
        "fraction",
        "low",
        "high",
    ]
    again = fit_signatures(spectra=results / "spectra.tsv", assay="exome", tissue="breast")
    pd.testing.assert_frame_equal(written, again, check_dtype=False)
    assert "assumed" in json.loads((results / "run.json").read_text())["summary"]["genome"]


def test_the_report_draws_each_tumour_against_its_fit(results, page):
    page.goto((results / "report.html").as_uri())
    assert page.inner_text("#tumour-title").startswith("007: 200 substitutions, cosine 0.")
    assert page.locator("#spectrum-chart circle").count() == 96
    assert "Signature_3" in page.text_content("#activity-chart")
    page.click("#tumours tbody tr:nth-child(2)")
    assert page.inner_text("#tumour-title").startswith(f"{HOSTILE}: 90 ")
    page.select_option("#cohort-scale", "mutations")
    page.click("#cohort-chart", position={"x": 1000, "y": 100})
    assert page.inner_text("#tumour-title") == "empty: 0 substitutions"
    assert "NaN" not in "".join(chart.inner_html() for chart in page.locator("svg").all())
    with page.expect_download() as saved:
        page.click("[data-save=cohort-chart]")
    assert 'xmlns="http://www.w3.org/2000/svg"' in saved.value.path().read_text()
