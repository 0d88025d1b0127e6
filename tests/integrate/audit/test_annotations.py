import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

from integrate import audit_predictions
from integrate.audit.annotations import read_annotations
from labels import GenoslideError
from labels.core.samples import SampleSheet
from tests.builders.audits import evidence, predictions

CALLED = predictions(fp=10, tn=40)
SAMPLES = CALLED["sample_id"].tolist()
# The ten false positives have the ten lowest values.
PROTEIN = pd.DataFrame({"ECAD": np.arange(50) + 0.5, "ACTB": np.arange(50) * 7 % 50 + 0.25}, SAMPLES)


def read(table):
    notes = []
    return read_annotations(table, CALLED, SampleSheet(), notes)[0], notes


LAYOUTS = {
    "rows": lambda path: PROTEIN.rename_axis("tumour").to_csv(path),
    "unnamed ids": lambda path: PROTEIN.to_csv(path),
    "R row names": lambda path: PROTEIN.to_csv(path, sep="\t", index_label=False),
    "ids last": lambda path: PROTEIN.assign(barcode=SAMPLES).to_csv(path, index=False),
    "patients": lambda path: PROTEIN.assign(patient=CALLED["patient_id"].tolist()).to_csv(path, index=False),
    "decimal commas": lambda path: PROTEIN.to_csv(path, sep=";", decimal=","),
    "columns": lambda path: PROTEIN.T.to_csv(path),
    "columns from R": lambda path: PROTEIN.T.to_csv(path, sep="\t", index_label=False),
    "cBioPortal": lambda path: pd.concat(
        [pd.Series([999, 60], ["ECAD", "ACTB"], name="Entrez_Gene_Id"), PROTEIN.T], axis=1
    ).to_csv(path),
    "columns with remarks": lambda path: PROTEIN.T.assign(remarks="checked").to_csv(path),
    "long": lambda path: PROTEIN.stack().rename_axis(["sample", "gene"]).rename("value").to_csv(path),
    "replicates": lambda path: pd.concat([PROTEIN - 1, PROTEIN + 1]).to_csv(path),
    "wide": lambda path: PROTEIN.join(pd.DataFrame(1.5, SAMPLES, range(600))).to_csv(path),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_numbers(tmp_path, layout):
    LAYOUTS[layout](tmp_path / "protein.csv")
    table, _ = read(tmp_path / "protein.csv")
    np.testing.assert_allclose(table.numbers.loc[SAMPLES, ["ECAD", "ACTB"]], PROTEIN)


def test_a_low_protein_and_a_histology_are_found_with_no_hint():
    histology = ["Lobular"] * 4 + ["lobular", "lobular."] + ["ductal"] * 43 + ["[Not Available]"]
    audit = audit_predictions(CALLED, annotations=PROTEIN.assign(histology=histology))
    assert audit.enriched[["column", "value"]].to_numpy().tolist() == [
        ["ECAD", "low"],
        ["histology", "Lobular"],
    ]
    low, lobular = audit.enriched.to_dict("records")
    assert [lobular[name] for name in ("fp_found", "fp_assessed", "tn_found", "tn_assessed")] == [
        6,
        10,
        0,
        39,
    ]
    assert low["p_value"] == pytest.approx(hypergeom.pmf(10, 50, 10, 10))


def test_errors_that_cluster_in_a_hospital_show_from_the_sample_sheet():
    sheet = CALLED[["patient_id", "sample_id"]].assign(site=["north"] * 12 + ["south"] * 38)
    audit = audit_predictions(CALLED, evidence(("FP-0", "splice", "absent")), samples=sheet)
    assert audit.enriched[["column", "value"]].to_numpy().tolist() == [["site", "north"]]


def test_a_dash_beside_a_plus_is_a_result():
    table, _ = read(pd.DataFrame({"sample": SAMPLES[:3], "er": ["+", "-", ""], "type": ["a", "-", "b"]}))
    assert table.categories.notna().sum().to_dict() == {"er": 2, "type": 2}


def test_a_word_among_numbers_is_reported_and_never_made_a_category():
    table, notes = read(PROTEIN.assign(ECAD=["n.d.", *PROTEIN["ECAD"][1:]]))
    assert "ECAD" not in [*table.numbers, *table.categories]
    assert any("line 2, column ECAD" in note for note in notes)


def test_a_table_of_strangers_is_an_error():
    with pytest.raises(GenoslideError, match="holds a case's id"):
        read(PROTEIN.rename(index="x{}".format))


def test_a_whole_transcriptome_is_sent_to_discover():
    with pytest.raises(GenoslideError, match="integrate discover"):
        audit_predictions(CALLED, annotations=pd.DataFrame(1.5, [f"G{n}" for n in range(1001)], SAMPLES))
