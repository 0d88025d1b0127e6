"""The signatures that are fitted in each tissue.

Leaving out signatures that a tissue never shows stops them from taking mutations off those it does.
Each v2 list holds COSMIC's for that cancer type; the additions, and the v3 lists, are our own choice.
"""

from labels.core.errors import UsageError

# Clock-like, APOBEC and POLE: without the last two a hypermutated tumour's burden would be
# forced onto whichever signature resembles it most.
_EVERYWHERE = {"v2": "1 2 5 10 13", "v3": "1 2 5 10a 10b 13 40 40a 40b 40c"}

_TISSUES = {
    "bladder": {"v2": "", "v3": "4 8 29"},
    "breast": {"v2": "3 6 8 17 18 20 26 30", "v3": "3 6 8 17a 17b 18 20 26 30 44"},
    "cervix": {"v2": "6 26", "v3": "6 18 26"},
    "colorectum": {"v2": "6 15 17 18 20 26 28", "v3": "6 15 17a 17b 18 20 21 26 28 44 88"},
    "lung": {"v2": "4 6 15 17", "v3": "3 4 6 15 17a 17b 18 29"},
    "oesophagus": {"v2": "4 6 17 18", "v3": "3 4 6 17a 17b 18 28"},
    "ovary": {"v2": "3 6 8", "v3": "3 6 8 18 26"},
    "pancreas": {"v2": "3 6 8 17 18", "v3": "3 6 8 17a 17b 18 20 26 28 30"},
    "prostate": {"v2": "3 6 8", "v3": "3 6 8 18 33 37 41"},
    "stomach": {"v2": "15 17 18 20 21 26 28", "v3": "3 15 17a 17b 18 20 21 26 28 44"},
    "uterus": {"v2": "3 6 14 15 20 26 28", "v3": "3 6 14 15 20 21 26 28 44"},
}

_OTHER_NAMES = {
    "bladder": "blca",
    "breast": "brca",
    "cervix": "cervical cesc",
    "colorectum": "colorectal colon rectum crc coad read",
    "lung": "luad lusc",
    "oesophagus": "esophagus oesophageal esophageal esca",
    "ovary": "ovarian ov",
    "pancreas": "pancreatic paad",
    "prostate": "prad",
    "stomach": "gastric stad",
    "uterus": "uterine endometrium endometrial ucec",
}


def tissue_name(text: str) -> str | None:
    """The tissue that a name or TCGA code stands for; None for `all`."""
    wanted = text.strip().lower()
    if wanted == "all":
        return None
    for tissue, others in _OTHER_NAMES.items():
        if wanted in (tissue, *others.split()):
            return tissue
    raise UsageError(f"Unknown tissue {text!r}. Choose from {', '.join(_TISSUES)}, or all.")


def tissue_signatures(tissue: str) -> set[str]:
    return _names(_EVERYWHERE) | _names(_TISSUES[tissue])


def hypermutators() -> set[str]:
    """APOBEC, POLE, tobacco, ultraviolet light, temozolomide and aristolochic acid."""
    return _names({"v2": "2 13 10 4 7 11 22", "v3": "2 13 10a 10b 10c 10d 4 7a 7b 7c 7d 11 22 22a 22b"})


def _names(numbers: dict[str, str]) -> set[str]:
    """Names in both COSMIC v2 and v3; they never overlap, so a catalogue picks its own."""
    prefixes = {"v2": "Signature_", "v3": "SBS"}
    return {prefixes[version] + number for version, text in numbers.items() for number in text.split()}
