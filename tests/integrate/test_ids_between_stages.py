"""Patients with a primary and a metastasis, named by patient, sample or slide as each lab's tables do."""

import pandas as pd
import pytest

from histo import evaluate_predictions, predict_cases, train_model
from integrate import audit_predictions, review_cases
from labels import GenoslideError
from tests.builders.features import simulate_bags, write_npz

PATIENTS, PRIMARIES = simulate_bags()
SHEET = (
    pd.concat(
        PATIENTS[["patient_id"]].assign(sample_id=PATIENTS["patient_id"] + end, type=kind)
        for end, kind in (("-T", "primary"), ("-M", "met"))
    )
    .assign(slide_id=lambda rows: "slide " + rows["sample_id"])
    .reset_index(drop=True)
)
LABELS = SHEET.merge(PATIENTS)[["patient_id", "sample_id", "label"]]
CALLED = LABELS.assign(probability=0.9, call="positive", fold=0)
EVIDENCE = pd.DataFrame(
    {"sample_id": ["001-M"], "mechanism": "splice", "status": "found", "biallelic": "yes"}
)


@pytest.fixture
def features(tmp_path):
    bags = [*PRIMARIES.values(), *simulate_bags(seed=1)[1].values()]
    return write_npz(tmp_path / "bags.npz", dict(zip(SHEET["slide_id"], bags, strict=True)))


@pytest.fixture
def train(features, tmp_path):
    def run(labels, samples, **options):
        options |= {"architecture": "linear", "folds": 4, "out": tmp_path / "model"}
        return train_model(labels, features=features, samples=samples, **options)

    return run


def test_a_sheet_without_patients_does_not_excuse_labels_that_lack_some(train):
    merged = LABELS.assign(patient_id=LABELS["patient_id"].mask(LABELS["patient_id"].duplicated(), ""))
    with pytest.raises(GenoslideError, match="No patient is given for 40 of 80"):
        train(merged, SHEET[["sample_id", "slide_id"]])


def test_labels_and_sheet_must_agree_on_a_samples_patient(train):
    with pytest.raises(GenoslideError, match="001-M belongs to another patient"):
        train(
            LABELS, SHEET.assign(patient_id=SHEET["patient_id"].mask(SHEET["sample_id"] == "001-M", "other"))
        )


def test_a_new_slide_of_a_training_sample_gets_the_fold_that_held_it_out(train, tmp_path):
    run = train(LABELS, SHEET[["sample_id", "slide_id"]])
    recut = write_npz(tmp_path / "recut.npz", {"recut": PRIMARIES["001"]})
    sheet = pd.DataFrame({"sample_id": ["001-T"], "slide_id": "recut"})
    (fold,) = predict_cases(run.folder, features=recut, samples=sheet).predictions["fold"]
    assert fold == str(run.predictions.set_index("sample_id").loc["001-T", "fold"])


def test_a_model_of_primaries_is_not_explained_by_a_metastasis(train, features):
    run = train(PATIENTS, SHEET, include="type=primary")
    assert set(run.predictions["sample_id"].str[-2:]) == {"-T"}
    again = predict_cases(run.folder, features=features, samples=SHEET, include="type=primary").predictions
    assert again["probability"].tolist() == pytest.approx(run.predictions["probability"].tolist())
    evidence = pd.concat([EVIDENCE, EVIDENCE.assign(sample_id="002-T")])
    cases = audit_predictions(run.predictions.assign(call="positive"), evidence, samples=SHEET).cases
    assert cases["sample_id"][cases["explained"] == "yes"].tolist() == ["002-T"]


def test_a_label_for_one_slide_is_not_lent_to_the_patients_other_tumour(train):
    labels = SHEET[SHEET["type"] == "primary"].merge(PATIENTS)[["patient_id", "slide_id", "label"]]
    assert train(labels, SHEET).predictions["tiles"].tolist() == [len(bag) for bag in PRIMARIES.values()]


def test_a_sheet_links_predictions_and_labels_that_name_only_slides():
    by_slide = CALLED.drop(columns=["patient_id", "label"]).assign(sample_id="slide " + CALLED["sample_id"])
    labels = SHEET.merge(PATIENTS)[["slide_id", "label"]]
    cases = audit_predictions(by_slide, EVIDENCE, labels=labels, samples=SHEET).cases
    assert len(cases) == 80
    assert cases["patient_id"][cases["explained"] == "yes"].tolist() == ["001"]


def test_a_patients_annotation_holds_for_each_tumour():
    grades = PATIENTS[["patient_id"]].assign(grade=["high", "low"] * 20)
    called = CALLED.assign(
        call=["positive" if int(name) % 2 else "negative" for name in CALLED["patient_id"]]
    )
    by_patient, by_sample = (
        audit_predictions(called, annotations=table).enrichment
        for table in (grades, SHEET.merge(grades)[["sample_id", "grade"]])
    )
    assert len(by_patient)
    pd.testing.assert_frame_equal(by_patient, by_sample)


def test_evaluation_takes_the_truth_that_a_patients_samples_share_and_no_training_row():
    called = PATIENTS.assign(probability=0.9, call="positive", fold=["train"] * 10 + ["1"] * 30)
    assert evaluate_predictions(called, LABELS, column="label", positive="positive").metrics["cases"] == 30


def test_revised_labels_keep_what_retraining_needs(train, tmp_path):
    audit = audit_predictions(CALLED, EVIDENCE, samples=SHEET, include="type=met")
    given = PATIENTS.assign(score=range(40), site="north")
    review_cases(audit.cases, labels=given, samples=SHEET, out=tmp_path / "review")
    run = train(tmp_path / "review", SHEET, target="score")
    rows = run.predictions.set_index("sample_id")
    assert rows.loc[["001-M", "001-T"], "label"].tolist() == ["positive", "negative"]
    assert (len(rows), rows.loc["002-M", "target"], set(rows["site"])) == (80, 2, {"north"})
