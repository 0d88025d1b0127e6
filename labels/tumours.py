"""The list of tumours that a set of inputs speaks of, and whose each id is."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from labels.core.ids import is_tcga_normal
from labels.core.samples import NO_PATIENT, OTHER_SAMPLE, Join, SampleSheet
from labels.readers.naming import known_name

_KEY = ["patient_id", "sample_id"]


@dataclass
class Tumours:
    """Grows as inputs are added; ``cases`` has patient_id and sample_id."""

    sheet: SampleSheet
    cases: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_KEY, dtype="str"))

    def join(self, names: Iterable[str]) -> Join:
        """Match ids to the tumours so far, also where a file's name added a normal's id to them."""
        known = {*self.cases["sample_id"], *self.cases["patient_id"]}
        plain = {name: known_name(name, known) for name in names}
        found = self.sheet.join(plain.values(), self.cases)
        return Join(
            {name: found.matched[own] for name, own in plain.items() if own in found.matched},
            {name: found.unmatched[own] for name, own in plain.items() if own in found.unmatched},
        )

    def add(self, names: Iterable[str]) -> tuple[Join, dict[str, str]]:
        """Join ids, and make tumours of those that are new. Gives the join and every id's sample_id."""
        join = self.join(names)
        new = [name for name, why in join.unmatched.items() if why in (NO_PATIENT, OTHER_SAMPLE)]
        return join, join.matched | self.enrol(new)

    def enrol(self, names: Iterable[str]) -> dict[str, str]:
        """Make tumours of ids, other than TCGA normals. Gives each id's sample_id."""
        found = self.sheet.identify(name for name in names if not is_tcga_normal(name))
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
