"""How often `integrate discover` finds something in shuffled calls, and how often it finds a planted gene.

    python -m benchmarks.discovery_accuracy CASES MAF SEGMENTS

The mutations and segments are real; the calls and the planted gene are simulated.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from integrate.audit.saved import read_cases
from integrate.discover.families import Family, lesion_families
from integrate.discover.run import rank_features
from labels import find_lesions
from labels.core.samples import SampleSheet

RUNS, FALSE_POSITIVES, FDR = 200, 50, 0.05


def _calls(weights: pd.Series, random: np.random.Generator) -> pd.Series:
    chosen = random.choice(weights.index, FALSE_POSITIVES, replace=False, p=weights / weights.sum())
    return pd.Series(weights.index.isin(chosen), weights.index)


def _found(families: list[Family], is_fp: pd.Series) -> set[str]:
    findings = rank_features(families, is_fp, FDR)
    return set(findings["feature"][findings["significant"] == "yes"])


def _planted(family: Family, is_fp: pd.Series, carriers: int, random: np.random.Generator) -> Family:
    """One more gene, in `carriers` false positives and 1% of the true negatives."""
    side = is_fp[family.burdens.index].to_numpy()
    hit = ~side & (random.random(len(side)) < 0.01)
    hit[random.choice(np.flatnonzero(side), carriers, replace=False)] = True
    values = vstack([family.values, csr_array(hit[None], dtype=float)])
    return replace(family, features=family.features.append(pd.Index(["planted"])), values=values)


def main(cases: str, mutations: str, segments: str) -> None:
    sheet, random = SampleSheet(), np.random.default_rng(0)
    lesions = find_lesions(read_cases(cases, sheet), sheet, mutations=mutations, segments=segments)
    burden = lesions.burden["mutations"]
    families = list(lesion_families(lesions, burden.index, 3))
    for name, weights in {"shuffled": burden * 0 + 1, "drawn in proportion to burden": burden + 1}.items():
        runs = sum(bool(_found(families, _calls(weights, random))) for _ in range(RUNS))
        print(f"Calls {name}: {runs} of {RUNS} runs found anything")
    for carriers in (6, 10, 15):
        draws = [_calls(burden * 0 + 1, random) for _ in range(RUNS // 4)]
        runs = sum(
            "planted" in _found([_planted(families[0], d, carriers, random), *families[1:]], d) for d in draws
        )
        print(f"Planted in {carriers} of {FALSE_POSITIVES}: found in {runs} of {len(draws)} runs")


if __name__ == "__main__":
    main(*sys.argv[1:])
