"""How many tumour cells and gene copies carry a variant, and which allele LOH removed."""

from dataclasses import dataclass
from math import isnan, log, nan

import numpy as np

from labels.copy_number import CopyState

_FRACTIONS = np.arange(1, 1001) / 1000
# The reads must favour one allele over the other by this likelihood ratio.
_DECISIVE = log(10)
_READ_ERROR = 0.005


@dataclass(frozen=True)
class Clonality:
    """Unknown numbers are NaN.

    ``clonality`` is ``clonal``, ``subclonal`` or ``unknown``. ``lost_allele`` is ``wild_type`` or
    ``mutant``; ``none`` without LOH; ``before_mutation`` when the variant arose on only some of
    the copies that LOH left; or ``unknown``.
    """

    ccf: float = nan
    ccf_low: float = nan
    ccf_high: float = nan
    mutant_copies: float = nan
    clonality: str = "unknown"
    lost_allele: str = "unknown"


def estimate_clonality(
    alt_count: float, depth: float, purity: float, state: CopyState, *, germline: bool = False
) -> Clonality:
    """Cancer cell fraction and mutant copies by the method of facets-suite."""
    unknown = Clonality(lost_allele="none" if state.loh is False else "unknown")
    if not (depth > 0 and 0 <= alt_count <= depth and purity > 0) or isnan(state.total):
        return unknown
    if germline:
        return _germline(alt_count, depth, purity, state)
    total = max(state.total, 1)
    per_copy = purity / (purity * total + 2 * (1 - purity))
    copies = min(total, round(max(1, alt_count / depth / per_copy)))
    likelihood = _log_likelihood(alt_count, depth, _FRACTIONS * copies * per_copy, error=1e-9)
    plausible = _FRACTIONS[likelihood >= likelihood.max() - log(2)]
    ccf, low, high = (float(x) for x in (_FRACTIONS[likelihood.argmax()], *plausible[[0, -1]]))
    clonality = "clonal" if ccf > 0.8 or (ccf > 0.7 and high > 0.9) else "subclonal"
    if state.cell_fraction < 0.6 * purity:
        clonality = "unknown"
    lost = unknown.lost_allele
    if state.loh and state.total > 0:
        # A somatic variant that is still seen lies on the allele that LOH kept.
        odds = _odds(alt_count, depth, total * per_copy, (total - 1) * per_copy)
        lost = "before_mutation" if total > 1 and odds < -_DECISIVE else "wild_type"
    return Clonality(ccf, low, high, float(copies), clonality, lost)


def _germline(alt_count: float, depth: float, purity: float, state: CopyState) -> Clonality:
    """A germline variant is also on one copy in every normal cell."""
    copies = purity * state.total + 2 * (1 - purity)
    if not copies:
        return Clonality()
    mutant = round(min(state.total, max(0, (alt_count / depth * copies - (1 - purity)) / purity)))
    lost = "none" if state.loh is False else "unknown"
    if state.loh and state.total > 0:
        kept, gone = (purity * state.total + 1 - purity) / copies, (1 - purity) / copies
        odds = _odds(alt_count, depth, kept, gone)
        if abs(odds) >= _DECISIVE:
            lost = "wild_type" if odds > 0 else "mutant"
    return Clonality(mutant_copies=float(mutant), lost_allele=lost)


def _odds(alt_count: float, depth: float, first: float, second: float) -> float:
    """Log likelihood ratio of two expected allele fractions."""
    likelihood = _log_likelihood(alt_count, depth, np.array([first, second]), _READ_ERROR)
    return float(likelihood[0] - likelihood[1])


def _log_likelihood(alt_count: float, depth: float, vaf: np.ndarray, error: float) -> np.ndarray:
    vaf = vaf.clip(error, 1 - error)
    return np.asarray(alt_count * np.log(vaf) + (depth - alt_count) * np.log1p(-vaf))
