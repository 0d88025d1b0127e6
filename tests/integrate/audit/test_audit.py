import json
import re
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from integrate import audit_predictions
from integrate.audit.contrasts import fisher
from integrate.audit.findings import answer
from labels import GenoslideError
from tests.builders.audits import MECHANISMS, PAPER_MECHANISMS, evidence, paper_study, predictions, write

NOTHING = evidence(("FP-0", "splice", "absent"))


def by_case(frame):
    return frame.set_index("sample_id")


@pytest.fixture(scope="module")
def paper(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("paper")
    called, assayed = paper_study()
    files = write(folder, predictions=called, evidence=assayed)
    cli("integrate", "audit", "--predictions", files[0], "--evidence", files[1], "--out", folder / "audit")
    return folder / "audit"


# Pareja et al. (2024) give each value with half the width of its Wilson interval.
@pytest.mark.parametrize(
    ("block", "name", "value", "half_width"),
    [
        ("as_labelled", "sensitivity", 0.83, 0.062),
        ("as_labelled", "specificity", 0.96, 0.012),
        ("as_labelled", "accuracy", 0.95, 0.014),
        ("as_labelled", "precision", 0.77, 0.066),
        ("revised", "sensitivity", 0.86, 0.053),
        ("revised", "specificity", 0.99, 0.007),
        ("revised", "accuracy", 0.97, 0.010),
        ("revised", "precision", 0.94, 0.039),
    ],
)
def test_the_papers_table_gives_the_papers_metrics(paper, block, name, value, half_width):
    found = json.loads((paper / "metrics.json").read_text())[block][name]
    assert round(found["value"], 2) == value
    assert (found["high"] - found["low"]) / 2 == pytest.approx(half_width, abs=0.0006)


def test_the_papers_false_positives_are_explained_and_the_bias_is_stated(paper):
    cases = pd.read_csv(paper / "cases.tsv", sep="\t")
    assert list(cases)[:5] == ["patient_id", "sample_id", "outcome", "explained", "mechanisms"]
    assert cases["outcome"].value_counts().to_dict() == {"TN": 884, "TP": 116, "FP": 34, "FN": 23}
    assert cases["mechanisms"][cases["explained"] == "yes"].value_counts().to_dict() == PAPER_MECHANISMS
    metrics = json.loads((paper / "metrics.json").read_text())
    truth = (cases["label"] == "positive") | (cases["explained"] == "yes")
    assert metrics["revised"]["auc"]["value"] == pytest.approx(roc_auc_score(truth, cases["probability"]))
    assert "only false positives were assayed" in metrics["bias"]
    assert metrics["bias"] in (paper / "report.html").read_text()


@pytest.mark.parametrize(
    ("finding", "explained"),
    [
        (("homozygous_deletion", "found", "yes"), "yes"),
        (("promoter_methylation", "found", "unknown"), "yes"),
        (("Intragenic deletion", "Found", "TRUE"), "yes"),
        (("Methylation", "found", ""), "yes"),
        (("low expression.", "found", "yes"), "no"),
        (("splice", "found", "no"), "no"),
        (("rearrangement", "found", "unknown"), "no"),
        (("low_expression", "found", "yes"), "no"),
        (("loh", "found", "yes"), "no"),
        (("missense_loh", "found", "yes"), "no"),
        (("promoter_methylation", "not_assessed", "yes"), "no"),
    ],
)
def test_only_both_alleles_or_methylation_explain(finding, explained):
    audit = audit_predictions(predictions(fp=1, tn=1), evidence(("FP-0", *finding)))
    assert by_case(audit.cases).loc["FP-0", "explained"] == explained


def test_what_the_evidence_leaves_out_was_not_assessed():
    rows = evidence(("FP-0", "splice", "absent"), ("FP-0", "germline", "not_assessed"))
    cases = by_case(audit_predictions(predictions(fp=2, tn=1), rows).cases)
    assert cases["ruled_out"].tolist() == ["splice", "", ""]
    assert set(cases.loc["FP-0", "not_assessed"].split(",")) == set(MECHANISMS) - {"splice"}
    assert set(cases.loc["FP-1", "not_assessed"].split(",")) == set(MECHANISMS)


def test_a_second_file_of_evidence_fills_what_the_first_did_not_assess():
    first = evidence(("FP-0", "promoter_methylation", "not_assessed"))
    second = evidence(("FP-0", "promoter_methylation", "found")).drop(columns=["patient_id", "gene"])
    audit = audit_predictions(predictions(fp=1, tn=1), [first, second])
    assert audit.metrics["explained"] == 1
    assert (audit.mechanisms["mechanism"] == "promoter_methylation").sum() == 1


def test_with_several_genes_a_mechanism_is_ruled_out_only_in_all():
    rows = [evidence(("FP-0", "splice", "absent"), ("FP-1", "splice", "absent"), gene="BRCA1")]
    rows.append(evidence(("FP-0", "splice", "absent"), gene="BRCA2"))
    assert audit_predictions(predictions(fp=2, tn=1), rows).cases["ruled_out"].tolist() == ["splice", "", ""]


def test_rates_are_among_assessed_cases_by_fishers_test():
    """Fisher's tea tasting: 3 of 4 against 1 of 4 has p = 34/70."""
    rows = [(f"FP-{n}", "splice", "found" if n < 3 else "absent", "yes") for n in range(4)]
    rows += [(f"TN-{n}", "splice", "found" if n < 1 else "absent", "yes") for n in range(4)]
    rows.append(("TN-5", "splice", "not_assessed"))
    rates = audit_predictions(predictions(fp=6, tn=30), evidence(*rows)).mechanisms.set_index("mechanism")
    assert rates.loc["splice", "fp_found":"tn_assessed"].tolist() == [3, 4, 1, 4]
    assert rates.loc["splice", ["odds_ratio", "p_value"]].tolist() == pytest.approx([9, 34 / 70])
    assert rates.loc["splice", "verdict"] == "inconclusive"


def test_mechanisms_are_pooled_only_where_both_sides_were_assayed():
    samples = predictions(fp=3, tn=9)["sample_id"]
    rows = [(sample, name, "absent") for sample in samples for name in ("splice", "germline")]
    rows += [
        ("FP-0", "splice", "found", "yes"),
        ("FP-1", "germline", "found", "yes"),
        ("FP-2", "promoter_methylation", "found"),
    ]
    pooled = audit_predictions(predictions(fp=3, tn=10), evidence(*rows)).metrics["any_mechanism"]
    assert list(pooled.values())[:4] == [2, 3, 0, 9]


def test_an_empty_cell_never_turns_the_odds_ratio_round():
    assert fisher(0, 70, 1, 500)[0] < 1 < fisher(1, 500, 0, 70)[0]


def test_a_mechanism_as_common_in_true_negatives_explains_nothing_and_costs_sensitivity(tmp_path):
    samples = [*(f"FP-{n}" for n in range(4)), *(f"TN-{n}" for n in range(20))]
    rows = [(s, "promoter_methylation", "found" if n % 2 else "absent") for n, s in enumerate(samples)]
    audit = audit_predictions(predictions(tp=8, fp=4, tn=20), evidence(*rows), out=tmp_path)
    assert audit.mechanisms.set_index("mechanism").loc["promoter_methylation", "verdict"] == "as_common"
    assert audit.metrics["revised"]["sensitivity"]["value"] == 10 / 20
    assert audit.metrics["revised_false_positives_only"]["sensitivity"]["value"] == 1
    assert audit.metrics["bias"] is None
    assert "explains nothing" in answer(audit)


def test_probabilities_of_explained_cases_are_compared_with_true_positives():
    """Three values all below three others: the exact two-sided p is 2 in 20."""
    called = predictions(tp=3, fp=3).assign(probability=[0.9, 0.95, 0.99, 0.6, 0.7, 0.8])
    rows = evidence(*((f"FP-{n}", "promoter_methylation", "found") for n in range(3)))
    expected = {"explained_median": 0.7, "true_positive_median": 0.95, "p_value": 0.1}
    assert audit_predictions(called, rows).metrics["probabilities"] == pytest.approx(expected)


@pytest.mark.parametrize("column", [{"defined_by": "splice, germline"}, {"biomarker": "cdh1-any"}])
def test_a_mechanism_that_defined_the_label_is_never_counted(column):
    rows = evidence(("FP-0", "splice", "found", "yes"), ("TN-0", "splice", "found", "yes"))
    audit = audit_predictions(predictions(fp=1, tn=1).assign(**column), rows)
    assert audit.cases["revised_outcome"].tolist() == ["FP", "TN"]
    assert audit.mechanisms.set_index("mechanism").loc["splice", "verdict"] == "defines_label"


def test_methylation_is_ordered_first_then_the_genome_and_signs_of_loss_lead():
    rows = [("FP-0", "promoter_methylation", "absent"), ("FP-2", "low_expression", "found")]
    rows += [("FP-3", name, "absent") for name in MECHANISMS] + [("FP-4", "promoter_methylation", "found")]
    called = predictions(fp=6).assign(probability=[0.99, 0.8, 0.6, 0.99, 0.9, 0.7])
    assays = audit_predictions(called, evidence(*rows)).next_assays
    assert assays["sample_id"].tolist() == ["FP-2", "FP-1", "FP-5", "FP-0", "FP-3"]
    assert assays["assay"].tolist() == [*["methylation"] * 3, "whole_genome", "pathology_review"]


def test_false_negatives_have_their_labels_checked():
    rows = evidence(*((f"FN-{n}", "somatic_lof", "found", "yes") for n in range(4))).assign(
        purity=[0.7, 0.2, 0.7, 0.7],
        clonality=["clonal", "clonal", "subclonal", "clonal"],
        allele_lost=["wild_type", "wild_type", "wild_type", "mutant"],
    )
    checked = by_case(audit_predictions(predictions(fn=5), rows).false_negatives).sort_index()
    assert checked["check"].tolist() == ["holds", "doubtful", "doubtful", "doubtful", "not_checked"]
    for why, word in zip(checked["why"][1:4], ["Purity", "subclonal", "mutant"], strict=True):
        assert word in why


@pytest.mark.parametrize(("reason", "check"), [("two_lof", "doubtful"), ("active", "not_checked")])
def test_one_allele_casts_no_doubt_on_a_label_from_a_signature(reason, check):
    audit = audit_predictions(
        predictions(fn=1).assign(reason=reason), evidence(("FN-0", "somatic_lof", "found", "no"))
    )
    assert audit.false_negatives["check"].item() == check


def test_a_fusion_study_is_never_told_to_order_methylation():
    audit = audit_predictions(predictions(fp=2), evidence(("FP-0", "fusion", "absent"), gene="MYB::NFIB"))
    assert by_case(audit.next_assays)["assay"].to_dict() == {
        "FP-0": "pathology_review",
        "FP-1": "whole_genome",
    }


def test_evidence_on_a_whole_genome_is_refused():
    rows = evidence(*[("FP-0", "splice", "absent")] * 6000).assign(gene=range(6000))
    with pytest.raises(GenoslideError, match="integrate discover"):
        audit_predictions(predictions(fp=1000), rows)


@pytest.mark.parametrize("marks", [{"out_of_fold": "no"}, {"fold": "train"}, {"fold": ""}])
def test_in_sample_predictions_are_refused(marks):
    with pytest.raises(GenoslideError, match="in-sample"):
        audit_predictions(predictions(fp=1, tn=1).assign(**marks), NOTHING)


def test_labels_do_not_excuse_in_sample_rows():
    called = predictions(fp=2, tn=1).assign(out_of_fold=["yes", "no", "yes"])
    audit = audit_predictions(called, NOTHING, labels=called[["sample_id", "label"]])
    assert audit.cases["sample_id"].tolist() == ["FP-0", "TN-0"]
    assert audit.set_aside[["sample_id", "why"]].to_numpy().tolist() == [["FP-1", "in_sample"]]


def test_an_external_cohort_takes_its_labels_by_patient():
    called = predictions(tp=1, fp=1, tn=2).assign(label="", fold="")
    with pytest.raises(GenoslideError, match="--labels"):
        audit_predictions(called, NOTHING)
    labels = pd.DataFrame({"patient_id": ["pt-TP-0", "pt-FP-0", "pt-TN-0"], "label": [1, 0, "indeterminate"]})
    audit = audit_predictions(called, NOTHING, labels=labels)
    assert by_case(audit.cases)["outcome"].to_dict() == {"FP-0": "FP", "TP-0": "TP"}
    assert audit.set_aside["why"].tolist() == ["indeterminate", "no_label"]


def test_another_tumour_of_the_patient_explains_nothing():
    other = evidence(("FP-0", "promoter_methylation", "found")).assign(sample_id="metastasis")
    assert audit_predictions(predictions(fp=1, tn=1), [NOTHING, other]).metrics["explained"] == 0


def test_include_limits_the_audit():
    called = predictions(fp=2, tn=2)
    sheet = called[["patient_id", "sample_id"]].assign(er=["pos", "neg", "pos", "neg"])
    audit = audit_predictions(called, NOTHING, samples=sheet, include="er=pos")
    assert audit.cases["sample_id"].tolist() == ["FP-0", "TN-0"]


def test_ids_stay_text(tmp_path):
    called = predictions(fp=3).assign(patient_id=["007", "7", "NA"], sample_id=["007", "7", "NA"])
    rows = evidence(("007", "promoter_methylation", "found")).assign(patient_id="007")
    cases = audit_predictions(*write(tmp_path, predictions=called, evidence=rows)).cases
    assert by_case(cases)["explained"].to_dict() == {"007": "yes", "7": "no", "NA": "no"}


@pytest.mark.parametrize(
    ("called", "rows", "message"),
    [
        (predictions(fp=1), evidence(("stranger", "splice", "absent")), "0 of 1 matched"),
        (predictions(fp=1), evidence(("FP-0", "splice", "maybe")), "line 2, column status: maybe"),
        (predictions(fp=1).assign(probability=65), NOTHING, "65 is not between 0 and 1"),
        (predictions(fp=2).assign(sample_id="FP-0"), NOTHING, "line 3: FP-0 has a second"),
        (predictions(fp=1).drop(columns="call"), NOTHING, "no column call"),
        (predictions(fp=1), None, "--evidence"),
    ],
)
def test_bad_input_is_named(called, rows, message):
    with pytest.raises(GenoslideError, match=message):
        audit_predictions(called, rows)


@pytest.mark.parametrize("counts", [{"tp": 2}, {"tn": 2}, {"fn": 1}, {"fp": 1}])
def test_a_cohort_of_one_outcome_has_a_report(tmp_path, counts):
    called = predictions(**counts)
    audit_predictions(called, evidence((called["sample_id"][0], "splice", "absent")), out=tmp_path)
    prose = re.findall(
        r"<(?:p|li|td|figcaption)\b[^>]*>(.*?)</(?:p|li|td|figcaption)>",
        (tmp_path / "report.html").read_text(),
    )
    assert prose and not re.search(r"\bnan\b", " ".join(prose))


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_row_order_changes_nothing(seed):
    study = paper_study()
    shuffled = audit_predictions(*(frame.sample(frac=1, random_state=seed) for frame in study))
    expected = audit_predictions(*study)
    for name in ("cases", "mechanisms", "next_assays"):
        pd.testing.assert_frame_equal(getattr(shuffled, name), getattr(expected, name))


def test_these_commands_need_no_torch():
    modules = ", ".join(f"integrate.{name}.report" for name in ("audit", "discover", "profile", "review"))
    code = f"import sys, {modules}; assert not {{'torch', 'sklearn', 'h5py'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def of_patients(*rows):
    return pd.DataFrame(rows, columns=["patient_id", "sample_id", "mechanism", "status", "biallelic"])


def false_positives(*patients):
    return pd.DataFrame(
        {"patient_id": patients, "label": "negative", "probability": 0.9, "call": "positive", "fold": 0}
    )


def test_another_tumour_of_the_patient_does_not_explain_a_slide():
    assays = of_patients(
        ("A", "A-primary", "splice", "absent", "no"),
        ("A", "A-liver", "splice", "found", "yes"),
        ("B", "B-primary", "splice", "found", "yes"),
        ("B", "B-liver", "splice", "found", "yes"),
        ("C", "C-primary", "splice", "absent", "no"),
        ("C", "C-primary", "splice", "found", "yes"),
        ("TCGA-AA-0001", "TCGA-AA-0001-01", "splice", "absent", "no"),
        ("TCGA-AA-0001", "TCGA-AA-0001-06", "splice", "found", "yes"),
        ("TCGA-AA-0002", "TCGA-AA-0002-01", "splice", "found", "yes"),
        ("TCGA-AA-0002", "TCGA-AA-0002-06", "splice", "absent", "no"),
    )
    audit = audit_predictions(false_positives(*assays["patient_id"].unique()), assays)
    assert audit.cases["explained"].tolist() == ["no", "yes", "yes", "no", "yes"]
    assert audit.cases["ruled_out"].tolist() == ["", "", "", "splice", ""]
    assert any(note.endswith("not counted: A.") for note in audit.notes)


def test_a_sample_id_that_patients_share_is_refused():
    assays = of_patients(("A", "T1", "splice", "absent", "no"), ("B", "T1", "splice", "found", "yes"))
    with pytest.raises(GenoslideError, match="T1 is given to several patients"):
        audit_predictions(false_positives("A", "B"), assays)


def test_a_sheet_of_patients_reaches_cases_named_by_sample():
    called = predictions(fp=3, tn=2)
    sheet = called[["patient_id"]].assign(er=["Positive", "Negative", "Positive", "Positive", "Negative"])
    audit = audit_predictions(called, NOTHING, samples=sheet, include="er=positive")
    assert audit.cases["sample_id"].tolist() == ["FP-0", "FP-2", "TN-0"]


def test_the_answer_says_when_a_finding_is_not_counted_because_it_defines_the_label():
    called = predictions(fp=2, tn=2).assign(biomarker="cdh1-any")
    audit = audit_predictions(called, evidence(("FP-0", "splice", "found", "yes")))
    assert "defines the label is not counted: splice variant." in answer(audit)


def test_an_external_patient_is_labelled_only_if_their_samples_agree():
    labels = pd.DataFrame({"patient_id": list("AABB"), "sample_id": list("wxyz"), "label": [1, 1, 1, 0]})
    assays = of_patients(("A", "w", "splice", "absent", "no"))
    audit = audit_predictions(false_positives("A", "B").drop(columns="label"), assays, labels=labels)
    assert audit.cases[["patient_id", "outcome"]].values.tolist() == [["A", "TP"]]
    assert audit.set_aside["patient_id"].tolist() == ["B"]


@pytest.mark.parametrize(("biomarker", "explained"), [("cdh1", "no"), ("pten", "yes"), ("hrd-sig3", "yes")])
def test_a_label_about_one_gene_is_not_explained_by_the_loss_of_another(biomarker, explained):
    called = pd.DataFrame(
        {"sample_id": ["a", "b"], "label": ["negative", "positive"], "probability": 0.9, "call": "positive"}
    ).assign(fold=0, biomarker=biomarker)
    assayed = pd.DataFrame(
        {"gene": ["CDH1", "PTEN"], "status": ["absent", "found"], "biallelic": ["no", "yes"]}
    ).assign(sample_id="a", mechanism="homozygous_deletion")
    assert by_case(audit_predictions(called, assayed).cases).loc["a", "explained"] == explained
    if biomarker == "cdh1":
        with pytest.raises(GenoslideError, match="about PTEN, and the labels are about CDH1"):
            audit_predictions(called, assayed[1:])
