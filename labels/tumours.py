"""The list of tumours that a set of inputs speaks of, and whose each id is."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from labels.copy_number import flat_profiles
from labels.core.sample_rows import NORMAL
from labels.core.samples import NO_PATIENT, NORMAL_TISSUE, OTHER_SAMPLE, Join, SampleSheet
from labels.readers.columns import map_distinct
from labels.readers.mutations import Mutations
from labels.readers.naming import is_normal, known_name
from labels.readers.segments import Segments

_KEY = ["patient_id", "sample_id"]


@dataclass
class Tumours:
    """Grows as inputs are added; ``cases`` has patient_id and sample_id."""

    sheet: SampleSheet
    cases: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_KEY, dtype="str"))

    def join(self, names: Iterable[str], *, paired: bool = False) -> Join:
        """Match ids to the tumours so far. A ``paired`` id may have the normal's id after the tumour's."""
        known = {*self.cases["sample_id"].tolist(), *self.cases["patient_id"].tolist()} if paired else set()
        plain = {name: known_name(name, known) for name in names}
        normals = {own: NORMAL_TISSUE for own in plain.values() if self.sheet.roles.get(own) == NORMAL}
        found = self.sheet.join((own for own in plain.values() if own not in normals), self.cases)
        found.unmatched.update(normals)
        return Join(
            {name: found.matched[own] for name, own in plain.items() if own in found.matched},
            {name: found.unmatched[own] for name, own in plain.items() if own in found.unmatched},
        )

    def add(self, names: Iterable[str], *, paired: bool = False) -> tuple[Join, dict[str, str]]:
        """Join ids, and make tumours of those that are new. Gives the join and every id's sample_id."""
        join = self.join(names, paired=paired)
        new = [name for name, why in join.unmatched.items() if why in (NO_PATIENT, OTHER_SAMPLE)]
        return join, join.matched | self.enrol(new)

    def enrol(self, names: Iterable[str]) -> dict[str, str]:
        """Make tumours of ids, other than normals. Gives each id's sample_id."""
        found = self.sheet.identify(name for name in names if not self.sheet.is_normal(name))
        self.cases = pd.concat([self.cases, found[_KEY]]).drop_duplicates("sample_id").reset_index(drop=True)
        return dict(zip(found.index.tolist(), found["sample_id"].tolist(), strict=True))

    def of_patients(self, names: Iterable[str]) -> pd.DataFrame:
        """Each id (``name``) beside every tumour (``sample_id``) of its patient."""
        known = {*self.cases["sample_id"], *self.cases["patient_id"]}
        patient_of = dict(zip(self.cases["sample_id"], self.cases["patient_id"], strict=True))
        plain = {name: known_name(name, known) for name in names}
        patients = [patient_of.get(own) or self.sheet.identity(own).patient_id for own in plain.values()]
        whose = pd.DataFrame({"name": list(plain), "patient_id": patients}, dtype="str")
        return whose.merge(self.cases, on="patient_id")[["name", "sample_id"]]


@dataclass
class Joined:
    """Puts each input under the cohort's sample ids, and keeps what did not match."""

    tumours: Tumours
    ids: dict[str, dict[str, str]] = field(default_factory=dict)
    joins: dict[str, Join] = field(default_factory=dict)
    sequenced: set[str] = field(default_factory=set)
    germline: set[str] = field(default_factory=set)
    normals: set[str] = field(default_factory=set)

    def add(self, kind: str, names: Iterable[str], *, paired: bool = False) -> dict[str, str]:
        first = self.tumours.cases.empty
        join, self.ids[kind] = self.tumours.add(names, paired=paired)
        if not first and (join.matched or join.unmatched):
            self.joins[kind] = join
        return self.ids[kind]

    def add_calls(self, mutations: Mutations) -> pd.DataFrame:
        ids = self.ids["Mutations"] = self.tumours.enrol(mutations.samples)
        self.sequenced.update(ids.values())
        sheet = self.tumours.sheet
        if len(sheet.rows) and ids:
            listed = sheet.identify(_finest_ids(sheet.rows)).reset_index(drop=True)
            self.joins["Mutations, in the sample sheet"] = sheet.join(mutations.samples, listed)
        calls = _renamed(mutations.variants, ids)
        with_germline = mutations.variants.loc[mutations.variants["origin"] == "germline", "source"]
        self.germline.update(calls.loc[calls["source"].isin(with_germline), "sample_id"])
        return calls

    def add_sheet(self, unread: Collection[str] = ()) -> None:
        """Add its tumours. A sample whose VCF column was ``unread`` is not sequenced, whatever it says."""
        rows = self.tumours.sheet.rows
        if rows.empty:
            return
        roles = rows["sample_id"].map(self.tumours.sheet.roles)
        normal = (roles == NORMAL) | (roles.isna() & map_distinct(rows["sample_id"], is_normal, "bool"))
        self.normals.update(rows.loc[normal, "sample_id"])
        rows = rows[~normal]
        names = _finest_ids(rows)
        # Samples first, so that a patient's own row does not become a further tumour.
        ids = self.tumours.add(names[rows["sample_id"] != ""])[1] | self.tumours.add(names)[1]
        stated = names[(rows["sequenced"] == "yes") & ~names.isin(unread)]
        self.sequenced.update(ids[name] for name in stated if name in ids)

    def add_segments(self, segments: Segments) -> pd.DataFrame:
        names = segments.table["sample_id"].unique().tolist()
        return _renamed(segments.table, self.add("Segments", names, paired=True))

    def add_germline(self, germline: Mutations) -> pd.DataFrame:
        """A patient's germline variants belong to each of their tumours."""
        if self.tumours.cases.empty:
            self.tumours.enrol(germline.samples)
        pairs = self.tumours.of_patients(germline.samples)
        matched = dict(zip(pairs["name"], pairs["sample_id"], strict=True))
        if germline.samples:
            unmatched = {name: NO_PATIENT for name in germline.samples if name not in matched}
            self.joins["Germline calls"] = Join(matched, unmatched)
        self.germline.update(pairs["sample_id"])
        # Which allele a tumour lost is told by its own reads, never by those of the patient's other tumours.
        named = pairs["name"].map(self.tumours.join(germline.samples).matched) == pairs["sample_id"]
        pairs["own_reads"] = named | ~pairs["name"].duplicated(keep=False)
        calls = germline.variants.rename(columns={"sample_id": "name"}).merge(pairs, on="name")
        calls.loc[~calls["own_reads"], ["depth", "ref_count", "alt_count", "vaf"]] = float("nan")
        return calls.drop(columns=["name", "own_reads"])

    def samples(
        self, mutations: Mutations, profiles: pd.DataFrame, with_segments: pd.DataFrame, given: pd.DataFrame
    ) -> pd.DataFrame:
        samples = self.tumours.cases.sort_values(["patient_id", "sample_id"], ignore_index=True)
        names = samples["sample_id"]
        whole = mutations.counts.index[mutations.counts["noncoding_calls"]]
        unstripped = {self.ids["Mutations"].get(name) for name in whole}
        if len(whole) == len(mutations.counts) > 0:
            unstripped = set(self.sequenced)
        flat = flat_profiles(profiles)
        # What --purity says comes before what came with the segments.
        estimates = pd.concat([self._estimates(given, "Purity"), self._estimates(with_segments, "")])
        purity = estimates.drop_duplicates("sample_id").set_index("sample_id").reindex(names)
        return samples.assign(
            sequenced=names.isin(self.sequenced),
            noncoding_calls=names.isin(unstripped),
            germline_calls=names.isin(self.germline),
            has_segments=names.isin(profiles["sample_id"].unique()),
            flat=names.isin(flat.index[flat]),
            purity=purity["purity"].to_numpy(),
            ploidy=purity["ploidy"].to_numpy(),
            purity_failed=purity["fitted"].eq(False).to_numpy(),
        )

    def _estimates(self, purity: pd.DataFrame, kind: str) -> pd.DataFrame:
        """Of several aliquots of one tumour, the least pure comes first."""
        if purity.empty:
            return purity
        join = self.tumours.join(purity["sample_id"].tolist(), paired=True)
        if kind:
            self.joins[kind] = join
        return _renamed(purity, join.matched).sort_values(["purity", "ploidy"])


def _finest_ids(rows: pd.DataFrame) -> pd.Series:
    return rows["sample_id"].mask(rows["sample_id"] == "", rows["patient_id"])


def _renamed(rows: pd.DataFrame, ids: Mapping[str, str]) -> pd.DataFrame:
    names = map_distinct(rows["sample_id"], lambda name: ids.get(name, ""))
    rows = rows.assign(sample_id=names)
    return rows if (names != "").all() else rows[names != ""].reset_index(drop=True)
