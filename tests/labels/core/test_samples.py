import pandas as pd
import pytest

from labels.core import samples
from labels.core.errors import InputError, UsageError
from labels.core.ids import parse_id
from labels.core.samples import SampleSheet, read_samples


def cases(*pairs):
    return pd.DataFrame(pairs, columns=["patient_id", "sample_id"])


@pytest.fixture
def sheet(tmp_path):
    (tmp_path / "sheet.csv").write_text(
        "Patient ID,Sample ID,Slide,Site,ER\n"
        "007,a1,scans/one.svs,North,Positive\n"
        "007,a2,two,North,Negative\n"
        "007,,three,North,\n"
        "NA,b1,four,South,positive\n"
    )
    return read_samples(tmp_path / "sheet.csv")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("TCGA-A7-A5ZX-a", ("TCGA-A7-A5ZX", "", "A7")),
        ("TCGA-A7-A5ZX-01A-12D-A29N-09", ("TCGA-A7-A5ZX", "TCGA-A7-A5ZX-01", "A7")),
        ("tcga.a7.a5zx.06a", ("TCGA-A7-A5ZX", "TCGA-A7-A5ZX-06", "A7")),
        ("Breast-cancer::TCGA-3C-AAAU-01A", ("TCGA-3C-AAAU", "TCGA-3C-AAAU-01", "3C")),
        ("P-0000001-T01-IM5_P-0000001-N01-IM5", ("P-0000001", "P-0000001-T01-IM5", "")),
        ("P-0000001", ("P-0000001", "", "")),
        ("007", None),
    ],
)
def test_barcodes_name_their_patient(text, expected):
    assert parse_id(text) == expected


def test_tcga_ids_join_without_a_sheet():
    patient = "TCGA-A7-A5ZX"
    both = cases((patient, f"{patient}-01"), (patient, f"{patient}-06"))
    names = [f"{patient}{tail}" for tail in ("-a", "-06Z-00-DX1.F6", "-11A-01-TS1", "-02A")]
    join = SampleSheet().join(names, both)
    assert list(join.matched.values()) == [f"{patient}-01", f"{patient}-06"]
    assert list(join.unmatched.values()) == [samples.NORMAL_TISSUE, samples.OTHER_SAMPLE]


def test_a_patients_label_serves_tumour_slides_but_not_normal_ones():
    join = SampleSheet().join(["TCGA-A7-A5ZX-01Z-00-DX1", "TCGA-A7-A5ZX-11A"], cases(("TCGA-A7-A5ZX",) * 2))
    assert join.matched == {"TCGA-A7-A5ZX-01Z-00-DX1": "TCGA-A7-A5ZX"}


def test_a_slide_takes_its_own_sample(sheet):
    join = sheet.join(["one", "two", "three", "four", "7"], cases(("007", "a1"), ("007", "a2"), ("NA", "b1")))
    assert join.matched == {"one": "a1", "two": "a2", "four": "b1"}
    assert join.unmatched["three"] == samples.SEVERAL_SAMPLES
    assert "leading zeros" in join.unmatched["7"]
    assert join.summary("Slides").startswith("Slides: 3 of 5 matched")


def test_include_selects_by_sample_whatever_the_case(sheet):
    tumours = cases(("007", "a1"), ("007", "a2"), ("NA", "b1"))
    assert sheet.include(tumours, ["er=positive"]).tolist() == [True, False, True]
    assert sheet.include(tumours, ["er=positive", "site=South"]).tolist() == [False, False, True]
    with pytest.raises(UsageError, match="no case has er=pos"):
        sheet.include(tumours, ["er=pos"])


def test_a_sample_cannot_have_two_patients(tmp_path):
    (tmp_path / "sheet.csv").write_text("patient_id,sample_id\na,s\nb,s\n")
    with pytest.raises(InputError, match="line 3, column sample_id: s is listed under a second patient_id"):
        read_samples(tmp_path / "sheet.csv")
