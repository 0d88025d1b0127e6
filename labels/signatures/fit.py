"""A cohort's spectra fitted to a catalogue, by either method."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from labels.core.errors import UsageError
from labels.core.progress import progress
from labels.genome import Build
from labels.signatures.catalogue import Catalogue
from labels.signatures.intervals import profile_intervals
from labels.signatures.likelihood import Floats, as_probabilities, cosines, fit_fractions
from labels.signatures.sigprofiler import sigprofiler_mutations

Method = Literal["likelihood", "sigprofiler"]

_TUMOURS_A_TASK = 256


@dataclass(frozen=True)
class Fit:
    """Tumours x signatures fractions with their 95% bounds, which are NaN where none was computed."""

    fractions: Floats
    low: Floats
    high: Floats
    cosine: Floats


def fit_spectra(
    counts: Floats,
    catalogue: Catalogue,
    build: Build,
    method: Method = "likelihood",
    *,
    intervals: bool = True,
) -> Fit:
    signatures = as_probabilities(catalogue.signatures.to_numpy().T)
    if method == "likelihood":
        fractions, low, high = _on_all_cores(counts, signatures, intervals)
    elif method == "sigprofiler":
        mutations = sigprofiler_mutations(counts, catalogue, build)
        fractions = mutations / np.maximum(mutations.sum(axis=1, keepdims=True), 1)
        low = high = np.full_like(fractions, np.nan)
    else:
        raise UsageError(f"Unknown method {method!r}. Choose likelihood or sigprofiler.")
    return Fit(fractions, low, high, cosines(counts, signatures, fractions))


def _on_all_cores(counts: Floats, signatures: Floats, intervals: bool) -> Floats:
    result = np.full((3, len(counts), signatures.shape[1]), np.nan)

    def fit(start: int) -> None:
        rows = slice(start, start + _TUMOURS_A_TASK)
        result[0, rows] = fractions = fit_fractions(counts[rows], signatures)
        if intervals:
            low, high = profile_intervals(counts[rows], signatures)
            result[1:, rows] = np.minimum(low, fractions), np.maximum(high, fractions)

    # The products are too small for BLAS to share out, so its threads take whole tumours instead.
    cores = max((pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"), default=1)
    starts = range(0, len(counts), _TUMOURS_A_TASK)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(cores, 8)) as workers:
        for _ in progress(
            workers.map(fit, starts), what="Fitting signatures", total=len(starts), unit="batch"
        ):
            pass
    return result
