import zipfile

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from integrate import audit_predictions, review_cases
from integrate.review.worklist import write_worklist
from labels import GenoslideError
from tests.builders.audits import cases, evidence, predictions, write

ODD_IDS = {"FP-1": "=SUM(A1)", "FP-2": "007", "FN-0": "<b>1E5"}
CALLED = predictions(tp=6, fn=2, fp=4, tn=8).replace(ODD_IDS)
EVIDENCE = evidence(("FP-0", "promoter_methylation", "found"))
VERDICTS = {
    "=SUM(A1)": "Positive",
    "007": "negative",
    "FP-3": "exclude",
    "<b>1E5": "negative",
    "FN-1": "unsure",
}


@pytest.fixture(scope="module")
def audited():
    return audit_predictions(CALLED, EVIDENCE).cases


def opened(path):
    """Cells keep their types, so an id stored as a number would not compare equal."""
    header, *rows = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    return pd.DataFrame(rows, columns=header)


def filled(path, verdicts=VERDICTS):
    rows = opened(path)
    return rows.assign(verdict=rows["sample_id"].map(verdicts).fillna(""), reviewer="A")


def test_the_worklist_holds_the_discordant_cases_as_text(audited, tmp_path):
    review_cases(audited, out=tmp_path)
    assert set(opened(tmp_path / "worklist.xlsx")["sample_id"]) == {*VERDICTS, "FP-0"}
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "worklist.xlsx").read("xl/worksheets/sheet1.xml")


def test_a_blinded_folder_gives_nothing_away(audited, tmp_path):
    sheet = CALLED[["patient_id", "sample_id"]].assign(slide_id=[f"s{n}.svs" for n in range(20)])
    review_cases(audited, samples=sheet, blinded=True, controls=4, out=tmp_path)
    rows = opened(tmp_path / "worklist.xlsx")
    assert list(rows) == ["patient_id", "sample_id", "slides", "verdict", "reviewer", "comment"]
    outcomes = rows["patient_id"].str[3:5]
    assert outcomes.value_counts().to_dict() == {"FP": 4, "FN": 2, "TP": 2, "TN": 2}
    assert (outcomes != outcomes.shift()).sum() > 4
    assert rows.set_index("sample_id").loc["FP-0", "slides"] == "s8"
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"worklist.xlsx", "report.html", "run.json"}
    assert "methylation" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("suffix", ["xlsx", "csv", "tsv"])
def test_verdicts_come_back_into_the_metrics_and_the_labels(audited, tmp_path, suffix):
    review_cases(audited, blinded=True, out=tmp_path / "out")
    rows, saved = filled(tmp_path / "out/worklist.xlsx"), tmp_path / f"filled.{suffix}"
    if suffix == "xlsx":
        write_worklist(rows, saved)
    else:
        rows.to_csv(saved, sep=";" if suffix == "csv" else "\t", index=False, encoding="utf-8-sig")
    review = review_cases(audited, worklist=saved, out=tmp_path / "back")
    # 6 TP, 2 FN, 4 FP and 8 TN become 8 TP, 1 FN, 1 FP and 9 TN, with one excluded.
    values = {
        name: review.metrics["reviewed"][name]["value"] for name in ("sensitivity", "specificity", "accuracy")
    }
    assert values == {"sensitivity": 8 / 9, "specificity": 9 / 10, "accuracy": 17 / 19}
    assert "biased upwards" in review.metrics["bias"]
    derived = review.labels[review.labels["derived_from_model"] == "yes"].set_index("sample_id")
    assert derived[["label", "source"]].T.to_dict("list") == {
        "FP-0": ["positive", "mechanism"],
        "=SUM(A1)": ["positive", "review"],
        "FP-3": ["indeterminate", "review"],
        "<b>1E5": ["negative", "review"],
    }


def test_a_majority_of_reviewers_decides_and_a_tie_does_not(audited):
    votes = {"007": ["positive", "positive", "negative"], "FP-3": ["positive", "negative", "unsure"]}
    lists = [
        pd.DataFrame({"sample_id": list(votes), "verdict": own}) for own in zip(*votes.values(), strict=True)
    ]
    assert review_cases(audited, worklist=lists).worklist["verdict"].tolist() == ["positive", "unsure"]


def test_a_worklist_filled_in_place_is_never_overwritten(audited, tmp_path, cli):
    arguments = ["integrate", "review", "--cases", *write(tmp_path, cases=audited), "--out", tmp_path / "out"]
    cli(*arguments)
    cli(*arguments, "--blinded")
    path = tmp_path / "out/worklist.xlsx"
    write_worklist(filled(path), path)
    work = path.read_bytes()
    assert "--worklist" in cli(*arguments, ok=False).output
    assert "5 cases reviewed" in cli(*arguments, "--worklist", path).output
    cli(*arguments, ok=False)
    assert path.read_bytes() == work


def test_an_audit_of_a_retrained_model_never_counts_the_mechanisms_that_revised_its_labels(audited, tmp_path):
    original = pd.DataFrame(
        {"sample_id": [*CALLED["sample_id"], "no-slide"], "label": [*CALLED["label"], "positive"]}
    )
    revised = review_cases(audited, labels=original).labels
    assert revised.set_index("sample_id").loc["no-slide", ["label", "source"]].tolist() == [
        "positive",
        "original",
    ]
    later = evidence(("FP-3", "promoter_methylation", "found"))
    assert audit_predictions(CALLED, later, labels=revised, out=tmp_path).metrics["explained"] == 0
    assert "earlier model" in (tmp_path / "report.html").read_text()


def test_cases_with_only_the_documented_columns_can_be_reviewed(tmp_path):
    review = review_cases(cases(fp=2, tn=3, tp=1), out=tmp_path)
    assert opened(tmp_path / "worklist.xlsx")["sample_id"].tolist() == ["FP-0", "FP-1"]
    assert review.metrics["as_labelled"]["specificity"]["value"] == 3 / 5


@pytest.mark.parametrize(
    ("sample", "verdict", "message"),
    [
        ("007", "lobular", "line 2, column verdict"),
        ("7", "positive", "leading zeros"),
        ("007", "", "no verdict"),
    ],
)
def test_a_bad_worklist_is_named(audited, sample, verdict, message):
    with pytest.raises(GenoslideError, match=message):
        review_cases(audited, worklist=pd.DataFrame({"sample_id": [sample], "verdict": [verdict]}))


@pytest.mark.parametrize("given", [".", "export.csv"])
def test_verdicts_are_read_back_into_their_own_folder_which_keeps_the_filled_worklist(
    audited, tmp_path, given
):
    review_cases(audited, out=tmp_path)
    rows = filled(tmp_path / "worklist.xlsx")
    write_worklist(rows, tmp_path / "worklist.xlsx")
    rows.to_csv(tmp_path / "export.csv", index=False)
    before = (tmp_path / "worklist.xlsx").read_bytes()
    for _ in range(2):
        assert len(review_cases(audited, worklist=tmp_path / given, out=tmp_path).worklist) == len(VERDICTS)
        assert (tmp_path / "worklist.xlsx").read_bytes() == before
