"""An audit's cases.tsv, read back by the commands that follow it."""

import numpy as np
import pandas as pd

from integrate.audit.metrics import OUTCOMES
from labels.core.files import Sources
from labels.core.numbers import MISSING
from labels.core.samples import SampleSheet
from labels.core.stages import ANY_ID, LABEL_NOTES, one_row_each, read_with_ids, stage_files
from labels.core.tables import YES_NO, open_table


def read_cases(sources: Sources, sheet: SampleSheet) -> pd.DataFrame:
    """The cases by id. `label` and `call` follow from `outcome`; `probability` may be missing."""
    parts = []
    for source in stage_files(sources, "cases.tsv"):
        table = open_table(source, [ANY_ID, "outcome", "explained"], what="table of audited cases")
        rows = read_with_ids(
            table,
            sheet,
            ["outcome", "explained", "mechanisms", "revised_outcome", "probability", *LABEL_NOTES],
        )
        rows["outcome"] = table.choices(
            rows["outcome"], dict(zip(OUTCOMES, OUTCOMES, strict=True)), required=True
        )
        rows["explained"] = table.choices(rows["explained"], YES_NO).replace("", "no")
        rows["mechanisms"] = rows["mechanisms"].mask(rows["mechanisms"].isin(MISSING), "")
        rows["probability"] = table.numbers(rows["probability"], low=0, high=1)
        parts.append((table, rows))
    cases = one_row_each(parts).sort_values("sample_id", ignore_index=True)
    return cases.assign(
        label=np.where(cases["outcome"].isin(["TP", "FN"]), "positive", "negative"),
        call=np.where(cases["outcome"].isin(["TP", "FP"]), "positive", "negative"),
    )


def has_mechanism(cases: pd.DataFrame) -> pd.Series:
    """Labelled negative, yet shown to have lost the gene."""
    missed = (cases["outcome"] == "TN") & (cases["revised_outcome"] == "FN")
    return missed | ((cases["outcome"] == "FP") & (cases["explained"] == "yes"))
