import json
import subprocess
import sys

import pandas as pd
import pytest

from histo.evaluate import evaluate_predictions
from labels.core.errors import UsageError

PREDICTIONS = pd.DataFrame(
    {
        "patient_id": ["01", "02", "03", "04", "05", "06", "07"],
        "sample_id": list("abcdefg"),
        "probability": [0.9, 0.8, 0.4, 0.6, 0.2, 0.1, 0.99],
        "call": ["positive", "positive", "negative", "positive", "negative", "negative", "positive"],
    }
)
TRUTH = pd.DataFrame(
    {
        "patient_id": PREDICTIONS["patient_id"],
        "histology": ["ILC", "ilc", "ILC", "IDC", "IDC", "Mixed", "[Not Available]"],
        "score": [50, 42, 60, 41, 3, 9, None],
        "er": ["+", "-", "+", "+", "<b>$x$", "-", "+"],
    }
)


def evaluate(predictions=PREDICTIONS, truth=TRUTH, column="histology", positive="ILC", **options):
    return evaluate_predictions(predictions, truth, column=column, positive=positive, **options).metrics


@pytest.mark.parametrize("options", [{}, {"column": "score", "positive": ">=42"}])
def test_metrics_by_hand_with_an_unknown_truth_left_out(options):
    found = evaluate(**options)
    assert found["cases"] == 6
    assert [found[key]["value"] for key in ("auc", "sensitivity", "specificity")] == pytest.approx(
        [8 / 9, 2 / 3, 2 / 3]
    )


@pytest.mark.parametrize("word", ["[Not Evaluated]", "Equivocal", "#DIV/0!", "not done", "N/A"])
def test_a_truth_that_was_not_established_is_not_a_negative(word):
    truth = TRUTH.assign(histology=[word, *TRUTH["histology"][1:]])
    assert evaluate(truth=truth)["cases"] == 5


def test_naming_the_negatives_leaves_the_rest_out():
    assert evaluate(negative="IDC")["auc"]["value"] == pytest.approx(5 / 6)


def test_full_sensitivity_saves_the_cases_below_the_lowest_positive():
    row = evaluate(sensitivity=1)["triage"][-1]
    assert (row["threshold"], row["sequencing_saved"]["value"]) == pytest.approx((0.3, 2 / 6))


def test_subgroups_come_from_the_truth_or_the_sheet():
    from_truth = evaluate(subgroup="er")["subgroups"]["er"]
    assert (from_truth[0]["name"], from_truth[0]["cases"], from_truth[0]["auc"]["value"]) == ("+", 3, 0.5)
    sheet = TRUTH[["patient_id", "er"]]
    assert repr(
        evaluate(truth=TRUTH.drop(columns="er"), samples=sheet, subgroup="er")["subgroups"]["er"]
    ) == repr(from_truth)
    assert evaluate(samples=sheet, include="er=+")["cases"] == 3


def test_another_model_is_compared_on_the_cases_that_both_scored():
    other = PREDICTIONS.assign(probability=1 - PREDICTIONS["probability"]).drop(5)[::-1]
    (found,) = evaluate(compare=other)["comparisons"]
    assert (found["cases"], found["auc_difference"]["value"]) == (5, pytest.approx(5 / 6 - 1 / 6))


def test_in_sample_rows_and_contradicted_truth_are_left_out():
    assert evaluate(PREDICTIONS.assign(out_of_fold=["no"] + ["yes"] * 6))["cases"] == 5
    assert evaluate(truth=pd.concat([TRUTH, TRUTH[:1], TRUTH[1:2].assign(histology="IDC")]))["cases"] == 5


def test_a_value_that_is_not_there_lists_those_that_are():
    with pytest.raises(UsageError, match=r"(?s)lobular matches no row.*IDC"):
        evaluate(positive="lobular")


def test_the_command_runs_without_torch(tmp_path, page):
    PREDICTIONS.to_csv(tmp_path / "p.csv", index=False)
    TRUTH.to_csv(tmp_path / "t.csv", index=False)
    arguments = (
        "evaluate --predictions p.csv --truth t.csv --column histology --positive ILC --subgroup er --out out"
    )
    code = "import sys; from histo.__main__ import main; main(standalone_mode=False)"
    code += "; assert not {'torch', 'sklearn', 'h5py', 'safetensors'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code, *arguments.split()], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "out/metrics.json").read_text())["auc"]["value"] == pytest.approx(8 / 9)
    page.goto((tmp_path / "out/report.html").as_uri())
    assert "<b>$x$" in page.inner_text("body")


def test_a_rule_on_percentages_is_written_in_percent():
    truth = TRUTH.assign(til=["57%", "29%", "90%", "28%", "0%", "7%", ""])
    assert evaluate(truth=truth, column="til", positive=">=29%")["auc"]["value"] == pytest.approx(8 / 9)
    for column, rule in (("til", "<29"), ("score", ">=42%")):
        with pytest.raises(UsageError, match="a % sign"):
            evaluate(truth=truth, column=column, positive=rule)
