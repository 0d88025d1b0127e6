import pandas as pd
import pytest

from benchmarks.signature_accuracy import simulate, tcga_labels
from labels import GenoslideError, build_labels
from labels.core.stats import auc
from labels.signatures.catalogue import load_catalogue


def cohort(**tumours):
    """Each tumour is its mutations by COSMIC v2 signature number."""
    counts = pd.DataFrame(tumours).fillna(0).T.add_prefix("Signature_")
    burdens = counts.sum(axis=1)
    return simulate(counts.div(burdens, axis=0).fillna(0), burdens.to_numpy(int))


def reasons(biomarker, spectra, **options):
    labels = build_labels(biomarker, spectra=spectra, **{"assay": "exome", **options})
    return dict(zip(labels["sample_id"], labels["reason"], strict=True))


def biomarker(tmp_path, text, signatures='["Signature 3"]'):
    path = tmp_path / "own.toml"
    path.write_text(f'kind = "signature"\ntissue = "breast"\nsignatures = {signatures}\n{text}\n')
    return path


@pytest.mark.parametrize(
    ("name", "signature"), [("hrd-sig3", 3), ("mmrd-sig20", 20), ("mmrd", 6), ("mmrd", 26)]
)
def test_built_in_labels(name, signature):
    spectra = cohort(
        deficient={1: 100, signature: 300}, proficient={1: 150, 5: 150}, sparse={signature: 8}, none={1: 0}
    )
    sheet = pd.DataFrame({"patient_id": ["unsequenced"]})
    labels = build_labels(name, spectra=spectra, samples=sheet, assay="exome").set_index("sample_id")
    assert (labels["label"] + " " + labels["reason"]).to_dict() == {
        "deficient": "positive active",
        "proficient": "negative inactive",
        "sparse": "indeterminate too_few_mutations",
        "none": "indeterminate too_few_mutations",
        "unsequenced": "indeterminate not_sequenced",
    }
    assert labels.loc["deficient", "score"] == pytest.approx(300, rel=0.3)
    assert labels.loc["deficient", "burden"] == 400
    assert labels.loc["unsequenced", ["score", "burden"]].isna().all()


def test_a_large_share_of_too_few_mutations_is_not_negative():
    assert reasons("mmrd", cohort(A={26: 45})) == {"A": "too_few_mutations"}


HYPERMUTATED = cohort(
    apobec={1: 50, 5: 50, 2: 8000, 13: 8000},
    pole={1: 100, 5: 100, 10: 20_000},
    tobacco={5: 300, 4: 2000},
    ultraviolet={1: 50, 7: 9000},
    temozolomide={1: 50, 11: 9000},
)


@pytest.mark.parametrize("name", ["hrd-sig3", "mmrd-sig20", "mmrd"])
def test_hypermutation_of_another_cause_is_negative(name):
    assert set(reasons(name, HYPERMUTATED).values()) <= {"inactive", "other_cause"}


@pytest.mark.parametrize("rule", ["min_count = 5", "min_quantile = 0.1"])
def test_burden_alone_does_not_satisfy_a_count_or_quantile_rule(tmp_path, rule):
    found = set(reasons(biomarker(tmp_path, rule), HYPERMUTATED).values())
    assert "other_cause" in found
    assert "active" not in found


def test_hrd_beside_apobec_stays_positive():
    assert reasons("hrd-sig3", cohort(A={3: 300, 2: 150, 13: 150})) == {"A": "active"}


@pytest.mark.parametrize(
    ("rule", "positive"),
    [
        ("min_fraction = 0.6", {"pure"}),
        ("min_count = 700", {"diluted"}),
        ("min_quantile = 0.5", {"pure", "diluted"}),
        ('min_quantile = 0.9\nscore = "fraction"', {"pure"}),
        ("min_count = 700\nmin_fraction = 0.6", set()),
    ],
)
def test_fraction_count_and_quantile_rules(tmp_path, rule, positive):
    spectra = cohort(pure={3: 500}, diluted={3: 1000, 1: 2000}, weak={3: 60, 1: 400}, none={1: 400})
    assert {
        name for name, why in reasons(biomarker(tmp_path, rule), spectra).items() if why == "active"
    } == positive


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "at least one of min_count"),
        ("min_fraction = 20", "line 4: min_fraction"),
        ('min_count = 5\ncatalogue = "v3.4"', "has no Signature 3"),
        ('min_count = 5\ncatalogue = "mine.tsv"', "catalogue_file"),
    ],
)
def test_a_faulty_biomarker_is_refused(tmp_path, text, message):
    with pytest.raises(GenoslideError, match=message):
        reasons(biomarker(tmp_path, text), HYPERMUTATED)


def test_an_indel_biomarker_with_a_catalogue_beside_its_file(tmp_path):
    indels = load_catalogue("v3.1", "ID83", "GRCh37", None).signatures.T
    indels.to_csv(tmp_path / "indels.csv")
    path = biomarker(tmp_path, 'min_fraction = 0.3\ncatalogue_file = "indels.csv"', '["ID6"]')
    assert reasons(path, (indels[["ID1", "ID6"]] * 300).round()) == {"ID1": "inactive", "ID6": "active"}


def test_a_panel_is_pointed_to_other_biomarkers_before_anything_is_read(cli, tmp_path):
    (tmp_path / "calls.maf").write_text("")
    options = ("--mutations", tmp_path / "calls.maf", "--assay", "panel", "--out", tmp_path / "out")
    said = cli("labels", "build", "--biomarker", "hrd-sig3", *options, ok=False).output
    assert all(words in said for words in ("median of 2", "hr-genes", "hrd-scar"))


@pytest.mark.parametrize(
    ("name", "by_count", "by_fraction"),
    [("hrd-sig3", 0.88, 0.82), ("mmrd-sig20", 0.97, 0.95), ("mmrd", 0.97, 0.95)],
)
def test_tcga_scores_track_independent_truth(shared_data, name, by_count, by_fraction):
    labels = tcga_labels(shared_data, name)
    assert auc(labels["truth"], labels["score"])["value"] >= by_count
    assert auc(labels["truth"], labels["fraction"])["value"] >= by_fraction
