"""What an audit finds."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from integrate.audit.contrasts import ALPHA


@dataclass(frozen=True)
class Audit:
    """Each table but `evidence` is also a file of the output folder, under the same name."""

    cases: pd.DataFrame
    mechanisms: pd.DataFrame
    enrichment: pd.DataFrame
    next_assays: pd.DataFrame
    false_negatives: pd.DataFrame
    set_aside: pd.DataFrame
    evidence: pd.DataFrame
    metrics: dict[str, Any]
    notes: list[str]

    def having(self, outcome: str) -> pd.DataFrame:
        return self.cases[self.cases["outcome"] == outcome]

    @property
    def genes(self) -> list[str]:
        return sorted(set(self.evidence["gene"].unique()) - {""})

    @property
    def candidates(self) -> pd.DataFrame:
        """Hits in unexplained false positives that fall short of an explanation."""
        open_cases = self.next_assays[["sample_id", "probability"]]
        hits = self.evidence[(self.evidence["state"] == "found") & (self.evidence["role"] != "support")]
        return open_cases.merge(hits).sort_values(["role", "probability"], ascending=[True, False])

    @property
    def enriched(self) -> pd.DataFrame:
        """Each column's best significant excess in false positives. Of a code and its name, only the name."""
        rows = self.enrichment[(self.enrichment["q_value"] < ALPHA) & (self.enrichment["odds_ratio"] > 1)]
        rows = rows.drop_duplicates(["table", "column"])
        wordiest = rows.sort_values(
            "value", key=lambda text: -text.astype("str").str.count("[A-Za-z]"), kind="stable"
        )
        return wordiest.drop_duplicates(["table", "fp_found", "tn_found"]).sort_index()
