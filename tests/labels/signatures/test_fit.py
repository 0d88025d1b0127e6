import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from benchmarks.signature_accuracy import coverage, mixtures, simulate
from labels import fit_signatures
from labels.signatures.catalogue import load_catalogue
from labels.signatures.intervals import profile_intervals
from labels.signatures.likelihood import as_probabilities, fit_fractions

V2 = load_catalogue("v2", "SBS96", "GRCh37", "exome")
BREAST = V2.of_tissue("breast")
SIGNATURES = as_probabilities(V2.signatures.loc[BREAST].to_numpy().T)


def least_loss(counts, held=None, at=None):
    """SciPy's minimum of the negative log-likelihood, with one fraction fixed if asked."""
    width, total = SIGNATURES.shape[1], counts.sum()
    bounds = [(at, at) if n == held else (0, 1) for n in range(width)]
    best = minimize(
        lambda f: -counts @ np.log(SIGNATURES @ f) / total,
        np.full(width, 1 / width),
        jac=lambda f: -SIGNATURES.T @ (counts / (SIGNATURES @ f)) / total,
        bounds=bounds,
        constraints={"type": "eq", "fun": lambda f: f.sum() - 1},
        method="SLSQP",
        options={"ftol": 1e-14, "maxiter": 1000},
    )
    return best.fun * total


def spectra(burden, tumours=3):
    return simulate(mixtures(BREAST, tumours, 4), burden).to_numpy(float).T


@pytest.mark.parametrize("burden", [1, 40, 3000])
def test_the_fit_reaches_scipys_maximum(burden):
    counts = spectra(burden)
    for row, fractions in zip(counts, fit_fractions(counts, SIGNATURES, prior=1e-6), strict=True):
        assert -row @ np.log(SIGNATURES @ fractions) == pytest.approx(least_loss(row), abs=1e-3)


@pytest.mark.parametrize("burden", [40, 3000, 300_000])
def test_each_bound_lies_where_scipys_profile_reaches_the_critical_deviance(burden):
    counts = spectra(burden, tumours=1)
    estimate = fit_fractions(counts, SIGNATURES, prior=1e-6)[0]
    low, high = (bounds[0] for bounds in profile_intervals(counts, SIGNATURES))
    best = least_loss(counts[0])
    for held in range(len(BREAST)):
        below, above = (
            max(2 * (least_loss(counts[0], held, at[held]) - best), 0) ** 0.5 for at in (low, high)
        )
        assert above == pytest.approx(1.96 + 0.35 * estimate[held] * np.log(len(BREAST)), abs=0.06)
        if low[held] > 0:
            assert below == pytest.approx(1.645 + 0.315 * low[held] / estimate[held], abs=0.06)
        else:
            assert below < 1.7


@pytest.mark.parametrize(
    ("tissue", "active", "burden"), [("breast", 4, 50), ("breast", 13, 1000), ("stomach", 3, 300)]
)
def test_intervals_cover_simulated_truth(tissue, active, burden):
    for share in coverage(tissue, active, burden, tumours=300).values():
        assert 0.90 <= share <= 0.98


def test_a_mixture_without_noise_is_recovered():
    truth = {"Signature_1": 0.2, "Signature_3": 0.5, "Signature_13": 0.3}
    spectrum = 20_000 * pd.Series(truth) @ V2.signatures.loc[list(truth)]
    fitted = fit_signatures(spectra=spectrum.to_frame("A"), assay="exome", tissue="breast").set_index(
        "signature"
    )
    assert fitted["fraction"][list(truth)].to_dict() == pytest.approx(truth, abs=0.01)
    assert fitted["mutations"].sum() == pytest.approx(20_000)
    assert fitted["cosine"].min() > 0.9999


@given(st.lists(st.tuples(st.integers(0, 95), st.sampled_from([1, 2, 7, 500, 10**6])), max_size=8))
def test_any_spectrum_gets_ordered_bounds_and_keeps_its_total(entries):
    spectrum = pd.DataFrame({"A": 0}, V2.signatures.columns)
    for channel, count in entries:
        spectrum.iloc[channel] = count
    fitted = fit_signatures(spectra=spectrum, assay="genome", tissue="stomach")
    assert fitted["mutations"].sum() == pytest.approx(spectrum["A"].sum(), abs=0.01)
    assert (fitted["low"] >= 0).all()
    assert fitted["mutations"].between(fitted["low"], fitted["high"]).all()
    assert (fitted["fraction_high"] <= 1).all()


def test_a_tumours_result_does_not_depend_on_its_cohort():
    cohort = simulate(mixtures(BREAST, 200, 4), np.arange(200) * 10 + 5)
    together = fit_signatures(spectra=cohort, assay="exome", tissue="breast").query("sample_id == 'T00150'")
    alone = fit_signatures(spectra=cohort[["T00150"]], assay="exome", tissue="breast")
    pd.testing.assert_frame_equal(together.reset_index(drop=True), alone, atol=0.2)


def test_one_signature_takes_everything():
    fitted = fit_signatures(
        spectra=simulate(mixtures(BREAST, 1, 4), 80), assay="exome", signature=["signature 5"]
    )
    assert fitted[["signature", "mutations", "low", "high"]].to_numpy().tolist() == [
        ["Signature_5", 80, 80, 80]
    ]
