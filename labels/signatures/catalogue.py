"""Signature catalogues: COSMIC's, from SigProfilerAssignment's data files, or a user's own."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from labels.core.errors import InputError, UsageError, listing
from labels.core.files import Source
from labels.genome import Assay, Build
from labels.readers.spectra import read_matrix
from labels.signatures.channels import Kind
from labels.signatures.tissues import tissue_signatures

Normalisation = Literal["exome", "genome"]

MAX_SIGNATURES = 200
_NAME = re.compile(r"(?:cosmic)?[-_ ]?v?(\d(?:\.[1-9]\d*)?)(?:\.0)?(?:[-_: ](sbs|id)\d*)?", re.I)
_NO_ASSAY = (
    "Say what was sequenced: --assay exome, genome or panel.\n"
    "Exomes hold other trinucleotides than genomes, and the wrong catalogue hides Signature 20."
)


@dataclass(frozen=True)
class Catalogue:
    """`signatures` has a row for each signature, summing to one. `version` is empty for a user's own."""

    name: str
    kind: Kind
    signatures: pd.DataFrame
    version: str = ""
    normalisation: Normalisation = "genome"
    whole: bool = True
    note: str = ""

    def named(self, names: Sequence[str]) -> list[str]:
        """These signatures as the catalogue spells them. `Signature 20` is never taken for `SBS20`."""
        spelt = {_signature_key(name): name for name in self.signatures.index}
        if unknown := [name for name in names if _signature_key(name) not in spelt]:
            raise UsageError(
                f"{self.name} has no {listing(unknown)}; it has {listing(self.signatures.index, 4)}.\n"
                "COSMIC v2 and v3 signatures of one number differ, so neither stands in for the other."
            )
        return [spelt[_signature_key(name)] for name in names]

    def among(self, names: Iterable[str]) -> list[str]:
        """Those of the catalogue's signatures that have one of these names."""
        keys = set(map(_signature_key, names))
        return [name for name in self.signatures.index if _signature_key(name) in keys]

    def of_tissue(self, tissue: str | None) -> list[str]:
        """The signatures to fit in a tissue. With none, or for indels, that is all of them."""
        if tissue is None or self.kind == "ID83":
            return list(self.signatures.index)
        if found := self.among(tissue_signatures(tissue)):
            return found
        raise UsageError(
            f"--tissue needs the names of COSMIC v2 or v3, and {self.name} has "
            f"{listing(self.signatures.index, 4)}.\nGive --tissue all to fit every one."
        )

    def only(self, names: Iterable[str]) -> "Catalogue":
        kept = self.signatures.index.isin(list(names))
        return replace(self, signatures=self.signatures[kept], whole=self.whole and bool(kept.all()))


def _signature_key(name: str) -> str:
    return re.sub(r"[ ._-]", "", name.casefold())


def is_cosmic(catalogue: Source) -> bool:
    return isinstance(catalogue, str) and bool(_NAME.fullmatch(catalogue.strip()))


def catalogue_kind(catalogue: Source) -> Kind | None:
    """The kind of mutation that a catalogue describes; None for a COSMIC version that has both."""
    if not isinstance(catalogue, str) or not (named := _NAME.fullmatch(catalogue.strip())):
        return _read_own(catalogue)[1]
    return None if not named[2] else "ID83" if named[2].lower() == "id" else "SBS96"


def _normalisation_for(assay: Assay | None) -> Normalisation:
    if assay not in ("exome", "genome", "panel"):
        raise UsageError(_NO_ASSAY)
    return "genome" if assay == "genome" else "exome"


def load_catalogue(
    catalogue: Source, kind: Kind, build: Build, assay: Assay | None, made_for: Normalisation | None = None
) -> Catalogue:
    """`catalogue` is a COSMIC version (`v2`, `v3.1`, `v3.4-id`) or a table. `made_for` describes a table."""
    if (own_kind := catalogue_kind(catalogue)) not in (None, kind):
        raise UsageError(f"The spectra are {kind} and the catalogue is {own_kind}.\nGive a {kind} catalogue.")
    if isinstance(catalogue, str) and (named := _NAME.fullmatch(catalogue.strip())):
        # COSMIC has a single form of its indel signatures.
        if kind == "ID83":
            return _cosmic(named[1], kind, "GRCh37", "genome")
        return _cosmic(named[1], kind, build, _normalisation_for(assay))
    name = Path(catalogue).name if not isinstance(catalogue, pd.DataFrame) else "the given catalogue"
    own = Catalogue(name, kind, _read_own(catalogue)[0])
    return own if kind == "ID83" else _for_assay(own, build, _normalisation_for(assay), made_for)


def _folder() -> Path:
    # Found without importing the package, which takes longer than a whole fit.
    spec = find_spec("SigProfilerAssignment")
    if spec is None or spec.origin is None:
        raise UsageError("COSMIC's catalogues are missing.\nRun: pip install SigProfilerAssignment")
    return Path(spec.origin).parent / "data" / "Reference_Signatures"


def _versions(kind: Kind) -> list[str]:
    files = (_folder() / "GRCh37").glob(f"COSMIC_v*_{kind[:-2]}_GRCh37.txt")
    return sorted(file.name.split("_")[1][1:] for file in files)


def _cosmic(version: str, kind: Kind, build: Build, normalisation: Normalisation) -> Catalogue:
    suffix = "_exome" if normalisation == "exome" else ""
    path = _folder() / build / f"COSMIC_v{version}_{kind[:-2]}_{build}{suffix}.txt"
    if not path.exists():
        known = ", ".join(f"v{known}" for known in _versions(kind))
        raise UsageError(f"COSMIC v{version} has no {kind} signatures.\nChoose a --catalogue from {known}.")
    name = f"COSMIC v{version} " + (f"({build}, {normalisation})" if kind == "SBS96" else "indels")
    return Catalogue(name, kind, _scaled(read_matrix(path, "catalogue")[0]), version, normalisation)


def _scaled(signatures: pd.DataFrame) -> pd.DataFrame:
    return signatures.div(signatures.sum(axis=1), axis=0)


def _read_own(source: Source) -> tuple[pd.DataFrame, Kind]:
    shown = "the catalogue" if isinstance(source, pd.DataFrame) else source
    if not isinstance(source, pd.DataFrame) and not Path(source).is_file():
        known = ", ".join(f"v{version}" for version in _versions("SBS96"))
        raise UsageError(f"The catalogue {source} is neither a file nor a COSMIC version ({known}).")
    signatures, kind = read_matrix(source, "catalogue")
    if len(signatures) > MAX_SIGNATURES:
        raise InputError(shown, problem=f"it has over {MAX_SIGNATURES} signatures", fix="Remove some.")
    if len(empty := signatures.index[signatures.sum(axis=1) == 0]):
        raise InputError(shown, problem=f"{listing(empty)} is 0 in every class", fix="Remove it.")
    return _scaled(signatures), kind


def _for_assay(
    own: Catalogue, build: Build, wanted: Normalisation, made_for: Normalisation | None
) -> Catalogue:
    """Renormalise a user's catalogue that is known to be for the other assay."""
    made_for = made_for or _copied_form(own.signatures, build)
    if made_for is None:
        note = f"{own.name} is used as it is. If it was not made for {wanted}s, give --catalogue-assay."
        return replace(own, normalisation=wanted, note=note)
    if made_for == wanted:
        return replace(own, normalisation=wanted)
    # The two forms of a signature with no empty class differ by each trinucleotide's frequency.
    source, target = (
        _cosmic("2", "SBS96", build, form).signatures.loc["Signature_5"] for form in (made_for, wanted)
    )
    note = f"{own.name} was made for {made_for}s, so it is renormalised for {wanted}s."
    return replace(own, signatures=_scaled(own.signatures * target / source), normalisation=wanted, note=note)


def _copied_form(signatures: pd.DataFrame, build: Build) -> Normalisation | None:
    """The form of COSMIC's signatures that most of these are copies of, if any."""
    forms: tuple[Normalisation, ...] = ("genome", "exome")
    versions = ("2", _versions("SBS96")[-1])
    likeness = {}
    for form in forms:
        cosmic = np.vstack([_cosmic(version, "SBS96", build, form).signatures for version in versions])
        ours, theirs = (m / np.linalg.norm(m, axis=1, keepdims=True) for m in (signatures.to_numpy(), cosmic))
        likeness[form] = np.median((ours @ theirs.T).max(axis=1))
    closest = max(forms, key=likeness.__getitem__)
    return closest if likeness[closest] > 0.999 else None
