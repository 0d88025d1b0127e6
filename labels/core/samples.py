"""The sample sheet, and joins between ids of patients, samples and slides."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import pandas as pd

from labels.core import ids
from labels.core.errors import UsageError, listing
from labels.core.files import Sources, as_list
from labels.core.headers import column_key
from labels.core.ids import Identity, parse_id
from labels.core.sample_rows import IDS, NORMAL, linked, read_rows, stated_roles, with_patients

NO_PATIENT = "no such patient"
OTHER_SAMPLE = "another sample of the patient"
SEVERAL_SAMPLES = "names a patient with several samples"
NORMAL_TISSUE = "normal tissue"


@dataclass(frozen=True)
class Join:
    """`matched` maps each id that joined to its case's sample_id; `unmatched` maps each other id to why."""

    matched: dict[str, str]
    unmatched: dict[str, str]

    def summary(self, what: str) -> str:
        """One line such as `Slides: 90 of 92 matched; 2 no such patient (a, b).`"""
        by_reason = defaultdict(list)
        for name, reason in self.unmatched.items():
            by_reason[reason].append(name)
        parts = [f"{what}: {len(self.matched):,} of {len(self.matched) + len(self.unmatched):,} matched"]
        parts += [f"{len(names):,} {reason} ({listing(names, 3)})" for reason, names in by_reason.items()]
        return "; ".join(parts) + "."

    def required(self, what: str) -> str:
        """The summary. An input that matches nobody is a mistake, not a cohort without findings."""
        if not self.matched:
            raise UsageError(
                f"{self.summary(what)}\nNone of the ids matches. Use the same ids in both inputs, "
                "or give a --samples sheet that links them."
            )
        return self.summary(what).replace(NO_PATIENT, "not among the cases")

    def failures(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.unmatched.items()), columns=["id", "reason"], dtype="str")


class SampleSheet:
    """Says whose an id is. An empty sheet still knows TCGA and MSK-IMPACT ids.

    `rows` has patient_id, sample_id, slide_id, site and sequenced (`yes`, `no`), each empty where unknown,
    then the sheet's other columns, all as text.
    """

    def __init__(self, rows: pd.DataFrame | None = None) -> None:
        rows = read_rows(None) if rows is None else rows
        #: The patients that it names, as against those that a sample or a slide stands for.
        self.named_patients = frozenset(rows["patient_id"].tolist()) - {""}
        self.rows = with_patients(rows)
        patients: dict[str, Identity] = {}
        samples: dict[str, Identity] = {}
        slides: dict[str, Identity] = {}
        for patient, sample, slide, site in zip(
            *(self.rows[n].tolist() for n in (*IDS, "site")), strict=True
        ):
            for known, name, own in (
                (patients, patient, ""),
                (samples, sample, sample),
                (slides, slide, sample),
            ):
                if name and (name not in known or not known[name].site):
                    known[name] = Identity(patient, own, site)
        self._known = patients | slides | samples

    @cached_property
    def ids(self) -> frozenset[str]:
        """Its patients and samples."""
        return frozenset([*self.rows["sample_id"].tolist(), *self.rows["patient_id"].tolist()])

    @cached_property
    def roles(self) -> dict[str, str]:
        return stated_roles(self.rows)

    def is_normal(self, name: str) -> bool:
        """Whether the sheet or a TCGA barcode says that a sample is normal tissue."""
        return self.roles.get(name) == NORMAL or ids.is_tcga_normal(name)

    def identity(self, name: str) -> Identity:
        """An id that is neither in the sheet nor a barcode is a patient of its own."""
        parsed = parse_id(name)
        known = self._known.get(name) or (
            self._known.get(parsed.sample_id or parsed.patient_id) if parsed else None
        )
        if parsed is None:
            return known or Identity(name, "")
        whose = known or self._known.get(parsed.patient_id) or parsed
        return Identity(whose.patient_id, whose.sample_id or parsed.sample_id, whose.site or parsed.site)

    def identify(self, names: Iterable[str]) -> pd.DataFrame:
        """patient_id, sample_id and site, indexed by each distinct id.

        Where an id names only a patient, sample_id is their one sample in the sheet, else the patient's id.
        """
        listed = self.rows[self.rows["sample_id"] != ""].drop_duplicates("sample_id")
        single = listed.drop_duplicates("patient_id", keep=False)
        only = dict(zip(single["patient_id"], single["sample_id"], strict=True))
        found = {name: self.identity(name) for name in dict.fromkeys(names)}
        rows = [
            (patient, sample or only.get(patient, patient), site) for patient, sample, site in found.values()
        ]
        return pd.DataFrame(rows, index=list(found), columns=list(Identity._fields), dtype="str")

    def knowing(self, cases: pd.DataFrame) -> "SampleSheet":
        """This sheet, with the samples of `cases` whose patient neither it nor their own id gives."""
        pairs = cases[["patient_id", "sample_id"]].drop_duplicates()
        new = pairs[[self.identity(sample).patient_id != patient for patient, sample in pairs.to_numpy()]]
        return self.after(new) if len(new) else self

    def after(self, rows: pd.DataFrame) -> "SampleSheet":
        """A sheet of `rows`, then this one's."""
        both = pd.concat([rows, self.rows], ignore_index=True)[list(self.rows)].fillna("")
        return SampleSheet(linked(both))

    def join(self, names: Iterable[str], cases: pd.DataFrame) -> Join:
        """Match ids of patients, samples or slides to `cases`, which has patient_id and sample_id.

        A sample matches itself, or a case that stands for its whole patient. A patient matches their only
        case, or in TCGA their primary tumour.
        """
        by_sample: dict[str, str] = {}
        by_patient: dict[str, dict[str, str]] = defaultdict(dict)
        for patient, case in zip(cases["patient_id"].tolist(), cases["sample_id"].tolist(), strict=True):
            sample = self.identity(case).sample_id or ("" if case == patient else case)
            by_sample[case] = by_sample[sample or case] = case
            by_patient[self.identity(patient).patient_id][sample] = case
        lookalikes = cache(lambda: {_loosely(name) for name in [*by_patient, *by_sample]})
        matched, unmatched = {}, {}
        for name in dict.fromkeys(names):
            patient, sample, _ = self.identity(name)
            own = by_patient.get(patient, {})
            case = by_sample.get(sample or name) or (own.get("") if sample else _patients_case(own))
            if ids.is_tcga_normal(sample) and sample not in by_sample:
                unmatched[name] = NORMAL_TISSUE
            elif case:
                matched[name] = case
            elif own:
                unmatched[name] = OTHER_SAMPLE if sample else SEVERAL_SAMPLES
            elif not parse_id(patient) and _loosely(patient) in lookalikes():
                unmatched[name] = "differs from a known id only in case, punctuation or leading zeros"
            else:
                unmatched[name] = NO_PATIENT
        return Join(matched, unmatched)

    def join_agreeing(self, join: Join, cases: pd.DataFrame, column: str) -> Join:
        """Also match each id that names only a patient, if that patient's `cases` agree on `column`."""
        agreed = cases[cases.groupby("patient_id")[column].transform("nunique") == 1]
        sample_of = dict(zip(agreed["patient_id"], agreed["sample_id"], strict=True))
        loose = {
            name: self.identity(name).patient_id
            for name, why in join.unmatched.items()
            if why == SEVERAL_SAMPLES
        }
        added = {name: sample_of[patient] for name, patient in loose.items() if patient in sample_of}
        return Join(
            join.matched | added, {name: why for name, why in join.unmatched.items() if name not in added}
        )

    def column(self, cases: pd.DataFrame, name: str) -> pd.Series:
        """A sheet column's value for each case: its sample's, else what its patient's rows agree on."""
        written = self._written(name)
        rows = self.rows[self.rows[written] != ""]
        identities = map(self.knowing(cases).identity, cases["sample_id"].tolist())
        by_sample = _agreed(rows[rows["sample_id"] != ""], "sample_id", written)
        by_patient = _agreed(rows, "patient_id", written)
        patient_wide = _agreed(rows[rows["sample_id"] == ""], "patient_id", written)
        values = [
            by_sample.get(sample, patient_wide.get(patient, "")) if sample else by_patient.get(patient, "")
            for patient, sample, _ in identities
        ]
        return pd.Series(values, cases.index, dtype="str", name=name)

    def include(self, cases: pd.DataFrame, conditions: str | Sequence[str] | None) -> pd.Series:
        """Which cases meet each `COLUMN=VALUE`, or have a sample or a slide that does."""
        if not as_list(conditions):
            return pd.Series(True, cases.index)
        names = self.rows["slide_id"].mask(self.rows["slide_id"] == "", self.rows["sample_id"])
        case_of = self.join(names[names != ""], cases).matched
        parts = self.identify(case_of).rename_axis("slide_id").reset_index()
        both = pd.concat([cases[IDS[:2]].assign(slide_id=""), parts[IDS]], ignore_index=True)
        met = self.meeting(both, conditions).to_numpy()
        by_part = parts["slide_id"][met[len(cases) :]].map(case_of)
        return cases["sample_id"].isin(by_part) | met[: len(cases)]

    def meeting(self, slides: pd.DataFrame, conditions: str | Sequence[str] | None) -> pd.Series:
        """Which rows of patient_id, sample_id and slide_id meet each `COLUMN=VALUE`.

        Several values for one column are alternatives. A slide's own value comes before its sample's.
        """
        wanted = defaultdict(set)
        for condition in as_list(conditions):
            column, equals, value = str(condition).partition("=")
            if not equals or self.rows.empty:
                raise UsageError(f"--include {condition} needs the form COLUMN=VALUE, and a --samples sheet.")
            wanted[column.strip().casefold()].add(value.strip().casefold())
        kept = pd.Series(True, slides.index)
        for column, values in wanted.items():
            written = self._written(column)
            own = self.rows[(self.rows[written] != "") & (self.rows["slide_id"] != "")]
            found = slides["slide_id"].map(_agreed(own, "slide_id", written)).astype("str")
            found = found.fillna(self.column(slides, column))
            if unseen := values - set(found.str.casefold()):
                raise UsageError(
                    f"--include: no case has {column}={listing(sorted(unseen))}.\n"
                    f"The values there are {listing(sorted(set(found) - {''}), 12) or 'all empty'}."
                )
            kept &= found.str.casefold().isin(values)
        return kept

    def _written(self, name: str) -> str:
        for column in self.rows:
            if column_key(column) == column_key(name):
                return column
        raise UsageError(f"The sample sheet has no column {name}.\nIt has {listing(self.rows.columns, 20)}.")


def _patients_case(own: dict[str, str]) -> str | None:
    cases = (
        list(own.values()) if len(own) == 1 else [case for s, case in own.items() if ids.is_tcga_primary(s)]
    )
    return cases[0] if len(cases) == 1 else None


def _loosely(name: str) -> str:
    return re.sub(r"(?<!\d)0+", "", column_key(name))


def _agreed(rows: pd.DataFrame, key: str, column: str) -> dict[str, str]:
    pairs = pd.DataFrame({"key": rows[key], "value": rows[column]}).drop_duplicates()
    pairs = pairs.drop_duplicates("key", keep=False)
    return dict(zip(pairs["key"].tolist(), pairs["value"].tolist(), strict=True))


def read_samples(sources: "Sources | SampleSheet") -> SampleSheet:
    """Read sample sheets. Each needs a column of patient, sample or slide ids."""
    return sources if isinstance(sources, SampleSheet) else SampleSheet(read_rows(sources))
