"""Folds that keep each patient, or each site, together."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from histo.models.names import TRAIN_ONLY, TUNE
from labels.core.errors import UsageError, listing

FOLDS = 10
PARTS = 3
#: One to test and one for each part.
FEWEST_PATIENTS = PARTS + 1
HELD_OUT_OF_SINGLE_SPLIT = 0.3
#: The part of a patient that a fold does not learn from.
UNUSED = -2


@dataclass(frozen=True)
class Splits:
    """Who is tested in which fold, and how each fold divides the others. Both are by patient."""

    #: The fold that tests a patient, or `TRAIN_ONLY`.
    fold: pd.Series
    #: A column for each fold: a part from 0 to 2, `TRAIN_ONLY` or `UNUSED`.
    parts: pd.DataFrame

    def table(self) -> pd.DataFrame:
        """A row for each patient and fold; a patient who is only scored has one row."""
        rows = self.parts.reset_index().melt("patient_id", var_name="fold", value_name="part")
        tested = rows["patient_id"].map(self.fold) == rows["fold"]
        rows["role"] = np.select([tested, rows["part"] == TUNE], ["test", "tune"], "train")
        rows = rows[tested | (rows["part"] != UNUSED)]
        part = rows["part"].where(rows["part"] >= 0).astype("Int64")
        return rows[["patient_id", "fold", "role"]].assign(part=part)


def make_splits(
    patients: pd.DataFrame, *, folds: int = FOLDS, by_site: bool = False, seed: int = 0
) -> Splits:
    """Test a tenth of the patients in each fold, and cut the others in three: 6:3:1.

    `patients` is indexed by patient_id, and has `stratum` (1, 0, or NaN for one who is only
    scored), `site` and `train_only`. There are fewer folds when a class or the sites are too few.
    """
    rng = np.random.default_rng(seed)
    eligible = _eligible(patients)
    folds = min(folds, int(eligible["stratum"].value_counts().min()))
    fold = _whole_sites(eligible, folds, seed) if by_site else deal(eligible["stratum"], folds, rng)
    count = int(fold.max()) + 1
    parts = _unassigned(patients, count)
    for tested in range(count):
        rest = eligible[fold != tested]
        if by_site:
            _check_rest(rest, eligible["site"][fold == tested])
        parts.loc[rest.index, tested] = deal(rest["stratum"], PARTS, rng)
    return Splits(_with_unlabelled(fold, patients, by_site), parts)


def make_single_split(patients: pd.DataFrame, *, by_site: bool = False, seed: int = 0) -> Splits:
    """Train on 70% of the patients; the other 30% both tune and test, as in the second paper."""
    eligible = _eligible(patients)
    if by_site:
        held = _whole_sites(eligible, PARTS, seed) == 0
        _check_rest(eligible[~held], eligible["site"][held])
    else:
        shuffled = eligible.sample(frac=1, random_state=seed).groupby("stratum")["stratum"]
        held = shuffled.cumcount() < (shuffled.transform("size") * HELD_OUT_OF_SINGLE_SPLIT).round()
    parts = _unassigned(patients, 1)
    parts.loc[held.index, 0] = np.where(held, TUNE, TRAIN_ONLY)
    trained = (parts[0] == TRAIN_ONLY) | patients["train_only"]
    return Splits(pd.Series(np.where(trained, TRAIN_ONLY, 0), patients.index), parts)


def deal(strata: pd.Series, hands: int, rng: np.random.Generator) -> pd.Series:
    """Shuffle each stratum and deal it out in turn, so that hands differ by one at most."""
    order = np.lexsort((rng.random(len(strata)), strata.to_numpy()))
    return pd.Series(np.argsort(order) % hands, strata.index)


def _eligible(patients: pd.DataFrame) -> pd.DataFrame:
    eligible = patients[patients["stratum"].notna() & ~patients["train_only"]]
    positive, negative = (int((eligible["stratum"] == side).sum()) for side in (1, 0))
    if min(positive, negative) < FEWEST_PATIENTS:
        seen = int(patients["train_only"].sum())
        others = f" {seen} more trained the tile filter or encoder, and cannot be tested." if seen else ""
        raise UsageError(
            f"Only {positive} positive and {negative} negative patients have both a label and tiles."
            f"{others}\nTraining needs at least {FEWEST_PATIENTS} of each."
        )
    return eligible


def _unassigned(patients: pd.DataFrame, folds: int) -> pd.DataFrame:
    part = np.where(patients["train_only"] & patients["stratum"].notna(), TRAIN_ONLY, UNUSED)
    return pd.DataFrame(dict.fromkeys(range(folds), part), patients.index)


def _whole_sites(patients: pd.DataFrame, hands: int, seed: int) -> pd.Series:
    from sklearn.model_selection import StratifiedGroupKFold

    sites = patients["site"]
    if (sites == "").any():
        raise UsageError(
            f"--group-by site: these patients have no site, or several: {listing(sites.index[sites == ''])}."
            "\nGive each one `site` in the --samples sheet."
        )
    if sites.nunique() == 1:
        raise UsageError(f"--group-by site: every patient is from {sites.iloc[0]}.\nLeave the option out.")
    splitter = StratifiedGroupKFold(min(hands, sites.nunique()), shuffle=True, random_state=seed)
    hand = np.zeros(len(patients), int)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for number, (_, rows) in enumerate(splitter.split(hand, patients["stratum"].astype(int), sites)):
            hand[rows] = number
    return pd.Series(np.unique(hand, return_inverse=True)[1], patients.index)


def _check_rest(rest: pd.DataFrame, tested_sites: pd.Series) -> None:
    if min((rest["stratum"] == side).sum() for side in (0, 1)) < PARTS:
        raise UsageError(
            f"--group-by site: without {listing(tested_sites.unique())}, fewer than {PARTS} patients of a "
            "class are left to train on.\nAdd patients from other sites, or leave the option out."
        )


def _with_unlabelled(fold: pd.Series, patients: pd.DataFrame, by_site: bool) -> pd.Series:
    """Give those who are only scored a fold too: that of their site, if sites are kept apart."""
    folds = int(fold.max()) + 1
    fold = fold.reindex(patients.index)
    if by_site:
        fold = fold.fillna(fold.groupby(patients["site"]).transform("first"))
    fold = fold.fillna((fold.isna().cumsum() - 1) % folds)
    return fold.mask(patients["train_only"], TRAIN_ONLY).astype(int)
