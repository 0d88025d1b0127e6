import numpy as np
import pandas as pd
import pytest

from labels import GenoslideError, fit_signatures
from labels.readers.spectra import read_matrix
from labels.signatures.channels import ID83, SBS96

COUNTS = pd.DataFrame(
    {"007": np.arange(96), "NA": np.arange(96)[::-1] * 2}, pd.Index(SBS96, name="MutationType")
)


def pcawg(counts):
    labels = {
        "Mutation type": [n[2:5] for n in counts.index],
        "Trinucleotide": [n[0:3:2] + n[6] for n in counts.index],
    }
    return counts.set_axis(pd.MultiIndex.from_frame(pd.DataFrame(labels))).sort_index()


LAYOUTS = {
    "sigprofiler.txt": lambda path: COUNTS.to_csv(path, sep="\t"),
    "shuffled.tsv.gz": lambda path: COUNTS.sample(frac=1, random_state=0).to_csv(path, sep="\t"),
    "pcawg.csv": lambda path: pcawg(COUNTS).to_csv(path),
    "semicolons.csv": lambda path: pcawg(COUNTS).astype(float).to_csv(path, sep=";", decimal=","),
    "tumours_in_rows.csv": lambda path: COUNTS.T.to_csv(path),
    "r_names.txt": lambda path: COUNTS.rename(lambda n: ".".join(n[::2])).T.to_csv(
        path, sep="\t", index_label=False
    ),
    "workbook.xlsx": lambda path: COUNTS.to_excel(path, engine="xlsxwriter"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_matrix(tmp_path, name):
    LAYOUTS[name](tmp_path / name)
    matrix, kind = read_matrix(tmp_path / name, "matrix")
    assert (kind, matrix.to_dict("index")) == ("SBS96", COUNTS.to_dict())


def test_pcawgs_indel_layout(tmp_path):
    rows = ["Type,Subtype,Indel_size,Repeat_MH_size,A"]
    for count, name in enumerate(ID83):
        size, event, context, repeats = (part.replace("5", "5+") for part in name.split(":"))
        rows.append(
            f"{event.upper()},{context.replace('R', 'repeats').replace('M', 'MH')},{size},{repeats},{count}"
        )
    (tmp_path / "id.csv").write_text("\n".join(rows))
    matrix, kind = read_matrix(tmp_path / "id.csv", "matrix")
    assert (kind, matrix.loc["A", "1:Del:T:5"], matrix.loc["A", "5:Del:M:5"]) == ("ID83", 11, 82)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (COUNTS.drop("C[T>G]A"), r"lacks 1 of the 96 classes: C\[T>G\]A"),
        (COUNTS.rename({"A[C>A]C": "A[G>A]C"}), r"line 3: A\[G>A\]C is not a mutation class"),
        (COUNTS.rename({"A[C>A]C": "A[C>A]A"}), r"line 3: A\[C>A\]A appears twice"),
        (COUNTS.replace(3, -3), "line 5, column 007: it is negative"),
        (COUNTS.replace(3, np.nan), "line 5, column 007: a number is needed"),
        (COUNTS.set_axis(["A", "A"], axis=1), "A is named twice"),
        (COUNTS / COUNTS.sum(), "007 holds proportions"),
        (100 * COUNTS / COUNTS.sum(), "holds proportions"),
        (COUNTS * 10**9, "over 100,000,000 mutations"),
        (COUNTS.head(0), "holds no values"),
        (pd.concat([COUNTS, COUNTS.head(1).set_axis(["1:Del:C:0"])]), "mixes substitutions and indels"),
    ],
)
def test_a_faulty_matrix_is_refused_with_its_cause(tmp_path, table, message):
    table.to_csv(tmp_path / "spectra.tsv", sep="\t")
    with pytest.raises(GenoslideError, match=message):
        fit_signatures(spectra=tmp_path / "spectra.tsv", assay="exome")


def test_splitting_and_shuffling_change_no_activity():
    whole = fit_signatures(spectra=COUNTS, assay="exome", tissue="ovary")
    parts = [COUNTS[["NA"]].sample(frac=1, random_state=0), COUNTS[["007"]]]
    pd.testing.assert_frame_equal(fit_signatures(spectra=parts, assay="exome", tissue="ovary"), whole)
    assert whole["sample_id"].unique().tolist() == ["007", "NA"]


def test_of_two_aliquots_the_richer_is_kept_and_normals_are_not_tumours(caplog):
    names = ["Breast::TCGA-AA-0001-01A-11D", "Breast::TCGA-AA-0001-01B-11D", "TCGA-AA-0001-10A"]
    spectra = COUNTS.assign(normal=1).set_axis(names, axis=1)
    fitted = fit_signatures(spectra=spectra, assay="exome", tissue="ovary")
    assert set(zip(fitted["sample_id"], fitted["burden"], strict=True)) == {("TCGA-AA-0001-01", 9120)}
    assert "TCGA-AA-0001-01A-11D, TCGA-AA-0001-10A" in caplog.text


@pytest.mark.parametrize("turned", [False, True])
def test_a_spreadsheets_totals_are_neither_tumours_nor_classes(tmp_path, turned):
    summed = COUNTS.assign(Total=COUNTS.sum(axis=1))
    summed.loc["Grand Total"] = summed.sum()
    (summed.T if turned else summed).to_csv(tmp_path / "spectra.csv")
    matrix, _ = read_matrix(tmp_path / "spectra.csv", "spectra")
    assert matrix.sum(axis=1).to_dict() == {"007": 4560, "NA": 9120}


def test_a_second_column_of_names_is_refused_as_such(tmp_path):
    COUNTS.T.rename_axis("sample_id").assign(patient_id="P").set_index("patient_id", append=True).to_csv(
        tmp_path / "spectra.csv"
    )
    with pytest.raises(GenoslideError, match="2 columns come before the classes"):
        read_matrix(tmp_path / "spectra.csv", "spectra")
