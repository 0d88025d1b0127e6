import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import false_discovery_control, hypergeom, mannwhitneyu

from integrate.discover.association import associate, design, q_values

OUTCOME = np.arange(1000) < 50
INTERCEPT = np.ones((1000, 1))


def carried(in_fp, in_tn):
    return np.r_[np.arange(50) < in_fp, np.arange(950) < in_tn][None]


@pytest.mark.parametrize(("in_fp", "in_tn"), [(2, 1), (3, 0), (3, 7), (5, 5), (8, 30), (25, 250)])
def test_without_covariates_rare_features_get_the_exact_tests_p_value(in_fp, in_tn):
    """For 3 carriers, all false positives, the normal approximation says 4e-14 and the truth is 2e-4."""
    exact = 2 * hypergeom.sf(in_fp - 1, 1000, 50, in_fp + in_tn)
    assert 0.7 < associate(carried(in_fp, in_tn), OUTCOME, INTERCEPT, True)["p_value"][0] / exact < 1.4


def test_sparse_features_give_what_dense_ones_do_across_blocks():
    random = np.random.default_rng(0)
    hits = (random.random((2500, 1000)) < random.uniform(0.003, 0.1, (2500, 1))).astype(float)
    covariates = design(pd.DataFrame({"burden": hits.sum(axis=0)}))
    dense, sparse = (associate(values, OUTCOME, covariates, True) for values in (hits, csr_array(hits)))
    assert (dense["p_value"] < 0.01).any()
    pd.testing.assert_frame_equal(sparse, dense, rtol=1e-5)


def test_a_common_features_odds_ratio_is_the_tables():
    found = associate(carried(25, 250), OUTCOME, INTERCEPT, True).iloc[0]
    table = sm.stats.Table2x2([[25, 25], [250, 700]])
    assert found[["effect", "low", "high"]].tolist() == pytest.approx(
        [table.oddsratio, *table.oddsratio_confint()], rel=0.01
    )


def test_with_covariates_it_is_logistic_regressions_score_test():
    random = np.random.default_rng(1)
    burden = random.lognormal(4, 0.7, 1000)
    outcome = random.random(1000) < burden / (burden + 100)
    values = np.log(burden) + random.normal(size=(6, 1000))
    covariates = design(pd.DataFrame({"burden": burden}))
    null = sm.GLM(outcome, covariates, sm.families.Binomial()).fit()
    expected = [
        null.score_test(exog_extra=pd.Series(row).rank().to_numpy()[:, None])[1].item() for row in values
    ]
    assert associate(values, outcome, covariates, False)["p_value"].tolist() == pytest.approx(
        expected, rel=0.05
    )


def test_a_measurement_agrees_with_mann_whitney_and_its_effect_is_in_percentiles():
    values = np.round(np.random.default_rng(0).normal(size=1000) - 0.45 * OUTCOME, 1)
    found, peer = (
        associate(values[None], OUTCOME, INTERCEPT, False).iloc[0],
        mannwhitneyu(values[:50], values[50:]),
    )
    assert found["p_value"] == pytest.approx(peer.pvalue, rel=0.1)
    assert found["effect"] == pytest.approx(100 * (peer.statistic / (50 * 950) - 0.5))


def test_missing_values_give_the_result_of_leaving_those_tumours_out():
    random = np.random.default_rng(0)
    values, known = random.normal(size=(2, 1000)) + 0.5 * OUTCOME, OUTCOME | (np.arange(1000) % 9 == 0)
    covariates = design(pd.DataFrame({"burden": random.lognormal(4, 1, 1000)}))
    expected = associate(values[:1, known], OUTCOME[known], covariates[known], False)
    values[0, ~known] = np.nan
    pd.testing.assert_frame_equal(associate(values, OUTCOME, covariates, False)[:1], expected, rtol=1e-4)


@pytest.mark.parametrize("binary", [True, False])
def test_a_perfect_marker_and_a_constant_have_finite_results(binary):
    found = associate(np.array([OUTCOME, ~OUTCOME, np.ones(1000)]), OUTCOME, INTERCEPT, binary)
    assert np.isfinite(found.to_numpy()).all()
    assert found["p_value"][:2].max() < 1e-40 and found["p_value"][2] == 1


@given(st.lists(st.floats(1e-9, 1), min_size=1, max_size=30))
def test_q_values_are_benjamini_and_hochbergs_when_every_test_is_able(p_values):
    np.testing.assert_allclose(
        q_values(np.array(p_values), np.zeros(len(p_values))), false_discovery_control(p_values)
    )


def test_a_test_that_could_never_be_so_small_does_not_count():
    found = q_values(np.array([0.001, 0.5, 0.9]), np.array([0, 0.0001, 0.01]))
    assert found.tolist() == pytest.approx([0.002, 0.75, 0.9])
