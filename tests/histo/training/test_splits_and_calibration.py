import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import _sigmoid_calibration
from sklearn.metrics import f1_score, mean_absolute_error, r2_score

from histo.training import metrics
from histo.training.calibration import calibration_error, choose_threshold, fit_platt
from histo.training.splits import make_single_split, make_splits
from labels.core.errors import UsageError


def cohort(positive, negative, sites=1, unlabelled=0):
    strata = [1.0] * positive + [0.0] * negative + [np.nan] * unlabelled
    site = [f"s{number % sites}" for number in range(len(strata))]
    ids = pd.Index([f"p{number}" for number in range(len(strata))], name="patient_id")
    return pd.DataFrame({"stratum": strata, "site": site, "train_only": False}, ids)


def test_ten_folds_are_six_three_one():
    table = make_splits(cohort(20, 80)).table()
    assert (
        pd.crosstab(table["fold"], table["role"])[["train", "tune", "test"]].to_numpy().tolist()
        == [[60, 30, 10]] * 10
    )


@given(st.integers(4, 30), st.integers(4, 60), st.integers(0, 5), st.integers(0, 99))
def test_each_patient_is_tested_once_and_every_part_has_both_classes(positive, negative, unlabelled, seed):
    patients = cohort(positive, negative, unlabelled=unlabelled)
    table = make_splits(patients, seed=seed).table().join(patients["stratum"], on="patient_id")
    assert sorted(table["patient_id"][table["role"] == "test"]) == sorted(patients.index)
    assert not table.duplicated(["patient_id", "fold"]).any()
    learning = table[table["role"] != "test"]
    assert learning["stratum"].notna().all()
    assert learning.groupby(["fold", "part"])["stratum"].nunique().tolist() == [2] * 3 * min(
        10, positive, negative
    )


@pytest.mark.parametrize("sites", [2, 3, 17])
def test_no_site_is_on_both_sides(sites):
    patients = cohort(30, 70, sites, unlabelled=9)
    table = make_splits(patients, by_site=True).table().join(patients["site"], on="patient_id")
    assert ((table["role"] == "test").groupby([table["fold"], table["site"]]).nunique() == 1).all()


def test_a_site_that_holds_all_the_positives_is_named():
    patients = cohort(10, 30, 3)
    patients.loc[patients["stratum"] == 1, "site"] = "referral"
    with pytest.raises(UsageError, match="without referral"):
        make_splits(patients, by_site=True)


def test_patients_seen_by_a_filter_only_train():
    patients = cohort(12, 30)
    patients.loc[["p0", "p20"], "train_only"] = True
    for splits in (make_splits(patients), make_single_split(patients)):
        assert set(splits.table().query("patient_id in ['p0', 'p20']")["role"]) == {"train"}


def test_the_single_split_holds_out_three_in_ten_of_each_class():
    patients = cohort(20, 80)
    held = make_single_split(patients).fold == 0
    assert patients["stratum"][held].value_counts().to_dict() == {0: 24, 1: 6}


def test_platt_scaling_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth = (rng.random(200) < 0.2).astype(float)
    scores = 30 + 5 * rng.normal(truth)
    assert fit_platt(scores, truth) == pytest.approx(-np.array(_sigmoid_calibration(scores, truth)), rel=1e-3)


def test_calibration_never_reverses_a_score():
    assert fit_platt(np.arange(10.0), np.arange(10) < 5)[0] > 0


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 9)), min_size=1, max_size=12))
def test_no_threshold_has_a_better_f1(cases):
    truth, levels = np.array([*cases, (True, 5)]).T
    best = max(f1_score(truth, levels >= level) for level in set(levels))
    assert f1_score(truth, levels / 10 >= choose_threshold(truth, levels / 10)) == pytest.approx(best)


def test_the_threshold_for_a_sensitivity_is_the_highest_that_reaches_it():
    truth, probabilities = [1, 1, 0, 1, 0, 1, 0], [0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.1]
    assert choose_threshold(truth, probabilities, 0.75) == pytest.approx(0.5)
    assert choose_threshold(truth, probabilities, 0.8) == pytest.approx(0.2)


def test_calibration_error_by_hand():
    # Four cases at 0.15 with one positive, and one negative at 1: (4 x 0.1 + 1) / 5.
    assert calibration_error([1, 0, 0, 0, 0], [0.15] * 4 + [1.0]) == pytest.approx(0.28)


def test_regression_metrics_agree_with_other_libraries():
    targets, noise = np.random.default_rng(0).poisson(4, size=(2, 80)).astype(float)
    found, frame = metrics.regression(targets, targets + noise), pd.DataFrame([targets, targets + noise]).T
    expected = [frame.corr(method).iloc[0, 1] for method in ("pearson", "spearman")]
    expected += [r2_score(targets, targets + noise), mean_absolute_error(targets, targets + noise)]
    assert [each["value"] for each in found.values()] == pytest.approx(expected)
    assert all(each["low"] < each["value"] < each["high"] for each in found.values())


def test_a_model_that_only_knows_the_site_is_at_chance_within_sites():
    truth = np.r_[np.arange(50) < 45, np.arange(50) < 5].astype(float)
    cases = pd.DataFrame({"patient_id": range(100), "site": np.repeat(["a", "b"], 50), "truth": truth})
    sites = metrics.site_effects(cases.assign(probability=np.repeat([0.9, 0.1], 50), called=False))
    assert sites["within_site_auc"] == 0.5
    assert sites["site_alone_auc"]["value"] == pytest.approx(0.9, abs=0.06)
