"""The heatmaps and top tiles of `histo explain`, as many as a report can hold and still be mailed."""

from collections import defaultdict
from pathlib import Path

from integrate.audit.cohort import join_by_sample
from integrate.audit.result import Audit
from labels.core.errors import InputError, listing
from labels.core.files import PathLike
from labels.core.report import data_uri
from labels.core.samples import SampleSheet
from labels.core.stages import ANY_ID, read_with_ids
from labels.core.tables import open_table

# Base64 adds a third, and mail servers commonly stop at 20 to 25 MB.
BUDGET_BYTES, _LARGEST_BYTES = 12_000_000, 3_000_000
_KINDS = ("heatmap", "top_tiles", "overview")
_SIGNATURES = {b"\xff\xd8\xff": "image/jpeg", b"\x89PNG": "image/png"}
_FIRST = {"FP": 0, "FN": 1, "TP": 2, "TN": 3}

Pictures = dict[str, list[dict[str, str]]]
"""For each case, its slides: `slide_id`, and a data URI for each kind of picture that it has."""


def load_pictures(folder: PathLike | None, audit: Audit, sheet: SampleSheet) -> Pictures:
    if folder is None:
        return {}
    index = Path(folder) if Path(folder).is_file() else Path(folder, "explanations.tsv")
    if not index.is_file():
        raise InputError(
            folder, problem="it has no explanations.tsv", fix="Give the --out folder of `histo explain`."
        )
    table = open_table(index, [ANY_ID, "heatmap"], what="table of explanations")
    rows = read_with_ids(table, sheet, ["slide_id", *_KINDS])
    join = join_by_sample(rows, audit.cases, sheet)
    audit.notes.append(join.required("Tumours in the explanations"))
    rows = rows.assign(sample_id=rows["sample_id"].map(join.matched)).dropna(subset="sample_id")
    rows = rows.merge(audit.cases[["sample_id", "outcome", "probability"]])
    rows = rows.assign(turn=rows["outcome"].map(_FIRST)).sort_values(
        ["turn", "probability"], ascending=[True, False]
    )
    return _embed(rows.to_dict("records"), index.parent.resolve(), audit.notes)


def _embed(slides: list[dict], root: Path, notes: list[str]) -> Pictures:
    pictures: Pictures = defaultdict(list)
    spent, unreadable = 0, []
    for done, slide in enumerate(slides):
        if spent >= BUDGET_BYTES:
            notes.append(
                f"The report holds pictures of {done:,} of {len(slides):,} slides, errors first, so that it "
                "can be mailed. The rest are in the folder of explanations."
            )
            break
        # The plain slide is worth its bytes only where someone has to judge the case.
        kinds = _KINDS if slide["outcome"] in ("FP", "FN") else _KINDS[:2]
        shown = {kind: _picture(root, slide[kind]) for kind in kinds if slide[kind]}
        unreadable += [slide[kind] for kind, picture in shown.items() if not picture]
        if any(shown.values()):
            pictures[slide["sample_id"]].append({"slide_id": slide["slide_id"], **shown})
            spent += sum(map(len, shown.values())) * 3 // 4
    if unreadable:
        notes.append(
            f"Left out, as not small JPEG or PNG files in the folder of explanations: {listing(unreadable)}."
        )
    return dict(pictures)


def _picture(root: Path, name: str) -> str:
    """Only pictures inside the folder are taken: reports get mailed, and the table may be a stranger's."""
    path = (root / name).resolve()
    if not path.is_relative_to(root) or not path.is_file() or path.stat().st_size > _LARGEST_BYTES:
        return ""
    content = path.read_bytes()
    return next(
        (data_uri(content, kind) for start, kind in _SIGNATURES.items() if content.startswith(start)), ""
    )
