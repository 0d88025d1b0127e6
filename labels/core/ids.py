"""What an id says by itself. TCGA barcodes and MSK-IMPACT ids name their patient; others are just text."""

import re
from typing import NamedTuple

PATIENT_COLUMNS = (
    "patient_id",
    "patient",
    "case_id",
    "bcr_patient_barcode",
    "TCGA Participant Barcode",
    "subject_id",
    "participant_id",
    "donor_id",
)
SAMPLE_COLUMNS = ("sample_id", "sample", "Tumor_Sample_Barcode", "tumour_id", "tumor_id", "sample_name")
SLIDE_COLUMNS = ("slide_id", "slide", "slide_name", "filename")
SLIDE_SUFFIXES = (
    *(".ome.tiff", ".ome.tif", ".tiff", ".tif", ".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu"),
    *(".svslide", ".czi", ".avs", ".btf", ".tf8", ".dcm", ".png", ".jpg", ".jpeg"),
)

# R turns the dashes into dots, and PCAWG's matrices put `Cancer-type::` in front.
_TCGA = re.compile(r"(?:.*::)?TCGA[-._](\w\w)[-._](\w{4})(?:[-._](\d\d)[A-Z]?)?(?![A-Z0-9])", re.I)
_MSK = re.compile(r"P[-._](\d{7})(?:[-._](T\d\d)[-._]([A-Z]{2}\d+)(?![A-Z0-9])|$)", re.I)
_TCGA_PRIMARY, _TCGA_FIRST_NORMAL = "01", "10"


class Identity(NamedTuple):
    """`sample_id` is empty when an id names only the patient."""

    patient_id: str
    sample_id: str
    site: str = ""


def parse_id(text: str) -> Identity | None:
    """A TCGA sample is the barcode's first 15 characters, so its aliquots and slides all join."""
    if tcga := _TCGA.match(text):
        patient = f"TCGA-{tcga[1]}-{tcga[2]}".upper()
        return Identity(patient, f"{patient}-{tcga[3]}" if tcga[3] else "", tcga[1].upper())
    if msk := _MSK.match(text):
        return Identity(f"P-{msk[1]}", f"P-{msk[1]}-{msk[2]}-{msk[3]}".upper() if msk[2] else "")
    return None


def is_tcga_primary(sample_id: str) -> bool:
    tcga = _TCGA.match(sample_id)
    return bool(tcga and tcga[3] == _TCGA_PRIMARY)


def is_tcga_normal(sample_id: str) -> bool:
    tcga = _TCGA.match(sample_id)
    return bool(tcga and tcga[3] and tcga[3] >= _TCGA_FIRST_NORMAL)


def slide_id_of(name: str) -> str:
    """A slide's id from its file name."""
    suffix = next((suffix for suffix in SLIDE_SUFFIXES if name.lower().endswith(suffix)), "")
    return name[: len(name) - len(suffix)]
