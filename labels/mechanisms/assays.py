"""The inputs that only the screen reads, and whose each of their ids is."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from labels.core.errors import UsageError, listing
from labels.core.files import Sources, expand
from labels.core.samples import NO_PATIENT, Join, SampleSheet
from labels.mechanisms.consensus import merge_calls
from labels.mechanisms.reads import Pair
from labels.readers.alignments import Alignments
from labels.readers.junctions import Call, Junction
from labels.readers.naming import is_normal
from labels.readers.structural import StructuralVariants
from labels.tumours import Tumours

_ROLE_ENDING = re.compile(
    r"(?<=^P-\d{7})-[TN]\d\d.*|([-_.]|(?<=\d))(tumou?r|normal|germline|blood|[TN]\d*)$", re.IGNORECASE
)


@dataclass(frozen=True)
class Assays:
    """Each field is the option of ``labels screen`` of its name."""

    bam: Sources = None
    normal_bam: Sources = None
    methylation: Sources = None
    probes: Sources = None
    expression: Sources = None
    gnomad: Sources = None
    clinvar: Sources = None
    spliceai: Sources = None
    expression_column: Sequence[str] | None = None
    splice_model: bool = False
    sv_complete: bool = False

    def files(self) -> dict[str, Any]:
        return {
            field.name: getattr(self, field.name)
            for field in fields(self)
            if field.name not in self.options()
        }

    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("expression_column", "splice_model", "sv_complete")}


class Roster:
    """The cohort's tumours, joined by those that only a further input names."""

    def __init__(self, sheet: SampleSheet, cases: pd.DataFrame) -> None:
        self.tumours = Tumours(sheet, cases[["patient_id", "sample_id"]])
        self.joins: dict[str, Join] = {}

    def add(
        self, kind: str, names: Iterable[str], fallbacks: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """Each name's sample id. One that matches no tumour may match by its fallback, its file's name."""
        names, fallbacks = list(dict.fromkeys(names)), fallbacks or {}
        if not names:
            return {}
        matched = self.tumours.join([*names, *filter(None, fallbacks.values())]).matched
        used = {
            name: fallbacks[name] if name not in matched and fallbacks.get(name) in matched else name
            for name in names
        }
        first = self.tumours.cases.empty
        join, ids = self.tumours.add(used.values())
        if not first:
            self.joins[kind] = join
        return {name: ids[own] for name, own in used.items() if own in ids}

    def samples(self) -> pd.DataFrame:
        if self.tumours.cases.empty:
            raise UsageError("The inputs name no tumour.\nCheck that the files have rows below their header.")
        return self.tumours.cases.sort_values(["patient_id", "sample_id"], ignore_index=True)

    def junctions(self, calls: StructuralVariants, window_bp: int) -> tuple[list[Junction], set[str]]:
        """The consensus of the calls, and the tumours that were searched."""
        ids = self.add("Structural variants", calls.samples, calls.samples)
        own = [Call(ids[call.sample_id], *call[1:]) for call in calls.calls if call.sample_id in ids]
        return merge_calls(own, window_bp), set(ids.values())

    def pairs(
        self, files: Sequence[Alignments], given_normals: Sequence[Alignments], known: Collection[str]
    ) -> dict[str, Pair]:
        """Each tumour's reads and its normal's. A name can mark a normal, unless it is a ``known`` tumour's.

        Where a pair's read groups both name the patient, the files' names tell them apart.
        """
        uses = Counter(file.names[0] for file in files)
        normals = [
            file
            for file in files
            if any(map(self.tumours.sheet.is_normal, file.names))
            or (any(map(is_normal, file.names)) and file.names[0] not in known)
            or (uses[file.names[0]] > 1 and is_normal(file.names[-1]) and file.names[-1] not in known)
        ]
        files = [file for file in files if file not in normals]
        normals += given_normals
        ids = self.add(
            "Tumour reads",
            [file.names[0] for file in files],
            {file.names[0]: file.names[-1] for file in files},
        )
        tumours: dict[str, Alignments] = {}
        for file in (file for file in files if file.names[0] in ids):
            if (other := tumours.setdefault(ids[file.names[0]], file)) is not file:
                raise UsageError(
                    f"{other.path} and {file.path} both hold reads of {ids[file.names[0]]}.\n"
                    "Merge them, or give the normal as --normal-bam."
                )
        paired = self._normals(tumours, normals)
        return {sample: Pair(file, paired.get(sample)) for sample, file in tumours.items()}

    def _normals(
        self, tumours: Mapping[str, Alignments], normals: Sequence[Alignments]
    ) -> dict[str, Alignments]:
        if not normals:
            return {}
        patient_of = dict(zip(self.tumours.cases["sample_id"], self.tumours.cases["patient_id"], strict=True))
        by_key = {key: file for file in normals for name in file.names for key in self._patient_keys(name)}
        paired = {}
        for sample, file in tumours.items():
            keys = [
                patient_of[sample],
                *(key for name in (sample, *file.names) for key in self._patient_keys(name)),
            ]
            if normal := next((by_key[key] for key in keys if key in by_key), None):
                paired[sample] = normal
        if (
            not paired
            and len(tumours) == len(normals) == 1
            and not self.tumours.of_patients(normals[0].names).size
        ):
            paired = dict.fromkeys(tumours, normals[0])
        matched = {file.path.name: sample for sample, file in paired.items()}
        unmatched = {file.path.name: NO_PATIENT for file in normals if file.path.name not in matched}
        if unmatched and not tumours:
            raise UsageError(
                f"There are normal reads ({listing(unmatched)}) but no tumour's.\nGive those as --bam."
            )
        self.joins["Normal reads"] = Join(matched, unmatched)
        return paired

    def _patient_keys(self, name: str) -> list[str]:
        return [self.tumours.sheet.identity(name).patient_id, _ROLE_ENDING.sub("", name)]


def open_alignments(sources: Sources, reference: Any) -> list[Alignments]:
    return [
        Alignments(path, Path(reference) if reference else None)
        for path in expand(sources, (".bam", ".cram"))
    ]
