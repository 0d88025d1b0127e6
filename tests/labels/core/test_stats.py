import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, roc_auc_score

from labels.core import stats

SCORED = st.lists(st.tuples(st.booleans(), st.integers(0, 6)), min_size=2, max_size=40).filter(
    lambda cases: len({truth for truth, _ in cases}) == 2
)


@given(st.integers(0, 200), st.integers(1, 200))
def test_wilson_agrees_with_scipy(successes, failures):
    found = stats.wilson(successes, successes + failures)
    expected = binomtest(successes, successes + failures).proportion_ci(method="wilson")
    assert (found["low"], found["high"]) == pytest.approx(tuple(expected))


@given(SCORED)
def test_areas_agree_with_scikit_learn_despite_ties(scored):
    truth, scores = zip(*scored, strict=True)
    assert stats.auc(truth, scores)["value"] == pytest.approx(roc_auc_score(truth, scores))
    assert stats.average_precision(truth, scores)["value"] == pytest.approx(
        average_precision_score(truth, scores)
    )


def test_delong_on_a_case_worked_by_hand():
    # Placements are (1/2, 1) for each class, so the variance is 1/8 / 2 + 1/8 / 2.
    truth, scores = [0, 0, 1, 1], [1, 3, 2, 4]
    assert stats.auc(truth, scores)["low"] == pytest.approx(0.75 - 1.959964 * 0.125**0.5)
    difference, p_value = stats.auc_difference(truth, [1, 2, 3, 4], scores)
    assert (difference["value"], p_value) == pytest.approx((0.25, 0.4795), abs=1e-4)


def test_one_class_gives_no_area():
    found = stats.classification_metrics([0, 0], [0.1, 0.2], [0, 0])
    assert np.isnan([found[name]["value"] for name in ("auc", "sensitivity", "precision")]).all()
    assert found["specificity"]["value"] == 1
