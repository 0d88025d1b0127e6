"""One slide filed under two patients, as after a renaming, must not be both trained and tested on."""

from collections.abc import Mapping

import pandas as pd

from labels.core.errors import listing


def fold_groups(cases: pd.DataFrame, contents: Mapping[str, bytes]) -> pd.Series:
    """For each patient, the patient whose fold they share. `contents` has a hash of each slide's features."""
    groups = _twin_groups(cases, contents)
    return groups.index.to_series() if _mostly_copies(groups) else groups


def twin_warnings(cases: pd.DataFrame, contents: Mapping[str, bytes]) -> list[str]:
    groups = _twin_groups(cases, contents)
    twins = groups[groups.duplicated(keep=False)]
    if twins.empty:
        return []
    named = listing((listing(own.index, 4).replace(", ", " = ") for _, own in twins.groupby(twins)), 5)
    outcome = "so the results are not from unseen tissue" if _mostly_copies(groups) else "and so share a fold"
    return [f"These patients have a slide with the same features, {outcome}: {named}. Is one misfiled?"]


def _mostly_copies(groups: pd.Series) -> bool:
    """Then too few groups would be left to split."""
    return 2 * groups.nunique() <= len(groups)


def _twin_groups(cases: pd.DataFrame, contents: Mapping[str, bytes]) -> pd.Series:
    slides = cases[["patient_id", "slides"]].explode("slides", ignore_index=True)
    content, group = slides["slides"].map(contents), slides["patient_id"]
    shared = content.notna() & content.duplicated(keep=False)
    while shared.any():
        linked = group.mask(shared, group[shared].groupby(content[shared]).transform("min"))
        linked = linked.groupby(slides["patient_id"]).transform("min")
        if linked.equals(group):
            break
        group = linked
    return group.groupby(slides["patient_id"]).first()
