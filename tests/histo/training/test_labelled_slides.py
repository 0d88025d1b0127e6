import pandas as pd
import pytest

from histo.training.labelled import check_patients, label_slides
from labels.core.errors import InputError, UsageError
from labels.core.samples import read_samples


def frame(header, *rows):
    return pd.DataFrame([row.split(",") for row in rows], columns=header.split(","))


def summary(labelled):
    return {
        case.sample_id: (case.patient_id, case.label, *case.slides) for case in labelled.cases.itertuples()
    }


def test_ids_stay_text_and_numbers_are_labels(tmp_path):
    (tmp_path / "labels.csv").write_text("Patient ID;Label\n007;1\nNA;0\n1234;\n7;0\n")
    assert summary(label_slides(tmp_path / "labels.csv", ["007", "NA", "1234"])) == {
        "007": ("007", "positive", "007"),
        "1234": ("1234", "", "1234"),
        "NA": ("NA", "negative", "NA"),
    }


def test_a_tcga_slide_takes_its_own_samples_label():
    labels = frame("patient_id,sample_id,label", "TCGA-AA-0001,TCGA-AA-0001-01,positive")
    slides = [
        f"TCGA-AA-0001-{part}.UUID" for part in ("01Z-00-DX1", "01Z-00-DX2", "06Z-00-DX1", "11A-01-TS1")
    ]
    labelled = label_slides(labels, slides)
    assert summary(labelled) == {"TCGA-AA-0001-01": ("TCGA-AA-0001", "positive", *slides[:2])}
    assert labelled.cases["site"].tolist() == ["AA"]
    assert labelled.unmatched["reason"].tolist() == ["another sample of the patient", "normal tissue"]


def test_two_slides_of_one_patient_with_different_labels_are_reported_and_not_trained_on():
    labels = frame("slide_id,patient_id,label", "a.svs,P1,1", "b.svs,P1,0", "c.svs,P2,1", "d.svs,P2,1")
    labelled = label_slides(labels, "abcd")
    assert summary(labelled) == {"P1": ("P1", "indeterminate", "a", "b"), "P2": ("P2", "positive", "c", "d")}
    assert "P1" in labelled.conflicts[0]
    assert "P2" not in labelled.conflicts[0]


def test_a_slide_of_an_unknown_sample_is_labelled_only_if_the_samples_agree():
    labels = frame("patient_id,sample_id,label", "P1,S1,1", "P1,S2,0", "P2,S3,1", "P2,S4,1")
    labelled = label_slides(labels, "ab", samples=frame("slide_id,patient_id", "a,P1", "b,P2"))
    assert summary(labelled) == {"P1": ("P1", "indeterminate", "a"), "P2": ("P2", "positive", "b")}
    assert "P1" in labelled.conflicts[0]


def test_the_sheet_gives_patients_to_labels_that_were_built_without_it():
    labels = frame("patient_id,sample_id,label", "S1,S1,1", "S2,S2,0")
    sheet = frame("slide_id,sample_id,patient_id,site", "a,S1,P1,north", "b,S2,P1,north")
    labelled = label_slides(labels, "ab", samples=sheet)
    assert summary(labelled) == {"S1": ("P1", "positive", "a"), "S2": ("P1", "negative", "b")}
    assert labelled.cases["site"].tolist() == ["north", "north"]
    assert "P1" in labelled.conflicts[0]


def test_a_site_is_one_site_in_any_letter_case():
    labels = frame("patient_id,label,site", "a,1,Bern", "b,0,bern", "c,0,NA")
    assert label_slides(labels, "abc").cases["site"].tolist() == ["Bern", "Bern", ""]


def test_include_keeps_part_of_the_sheet():
    labels = frame("patient_id,sample_id,label,site", "P1,S1,1,north", "P2,S2,0,south")
    sheet = frame("patient_id,ER", "P1,Positive", "P2,Negative")
    cases = label_slides(labels, ["S1", "S2"], samples=sheet, include="er=positive").cases
    assert cases[["sample_id", "site"]].to_numpy().tolist() == [["S1", "north"]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (frame("patient_id,label", "a,1", "b,lobular"), "line 3, column label: lobular is not understood"),
        (frame("patient_id,sample_id,label", "a,1,1", "b,1,0"), "two patients"),
        (frame("patient_id,label,biomarker", "a,1,cdh1", "b,0,mmrd"), "mix the biomarkers"),
        (frame("patient_id,label"), "no labels"),
        (frame("patient_id,label", "x,1"), "No slide matches"),
    ],
)
def test_unusable_labels_name_their_fault(labels, message):
    with pytest.raises((InputError, UsageError), match=message):
        label_slides(labels, "ab")


@pytest.mark.parametrize(
    ("labels", "sheet"),
    [
        (frame("patient_id,slide_id,label", "P1,a,1", ",b,1"), None),
        (frame("slide_id,label", "a,1", "b,1"), frame("patient_id,slide_id", "P1,a")),
    ],
)
def test_a_slide_whose_patient_is_left_out_is_not_a_patient_of_its_own(labels, sheet):
    with pytest.raises(UsageError, match=r"No patient is given for 1 of 2 tumours \(b\)"):
        check_patients(label_slides(labels, "ab", samples=sheet).cases)


def test_merged_patient_cells_in_a_sheet_are_refused_with_their_line(tmp_path):
    (tmp_path / "sheet.csv").write_text("subject_id,slide_id\nP1,a\n,b\n")
    with pytest.raises(InputError, match=r"line 3.*names no patient"):
        label_slides(frame("patient_id,label", "P1,1"), "ab", samples=tmp_path / "sheet.csv")


def test_labels_without_any_patient_are_said_to_be_so():
    (warning,) = check_patients(label_slides(frame("slide_id,label", "a,1", "b,0"), "ab").cases)
    assert "each of 2 tumours counts as a patient" in warning
    assert check_patients(label_slides(frame("patient_id,label", "a,1", "b,0"), "ab").cases) == []


def test_tables_complete_each_others_ids():
    labels = frame("patient_id,slide_id,label", "P1,a,1", "P1,b,1")
    labelled = label_slides(labels, "ab", samples=frame("slide_id,site", "a,north", "b,north"))
    assert summary(labelled) == {"P1": ("P1", "positive", "a", "b")}
    assert labelled.cases["site"].tolist() == ["north"]
    sheets = [frame("sample_id,slide_id", "S1,a"), frame("patient_id,sample_id", "P1,S1")]
    assert summary(label_slides(frame("sample_id,label", "S1,1"), "a", samples=sheets)) == {
        "S1": ("P1", "positive", "a")
    }


@pytest.mark.parametrize("samples", [("S1", "S2", "S3"), ("", "", "")])
def test_include_keeps_the_matching_slides_of_a_patient_and_so_their_prediction(samples):
    sheet = frame("patient_id,slide_id,type", "P1,a,primary", "P1,b,met", "P2,c,met").assign(
        sample_id=samples
    )
    labels = frame("patient_id,label", "P1,1", "P2,0")
    labelled = label_slides(labels, "abc", samples=sheet, include="type=primary")
    assert labelled.cases["slides"].tolist() == [("a",)]
    assert labelled.unmatched["id"].tolist() == ["b", "c"]
    called = labels.assign(sample_id=labels["patient_id"])
    assert read_samples(sheet).include(called, "type=primary").tolist() == [True, False]
