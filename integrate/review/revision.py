"""Labels revised by mechanisms and by review, each with where it came from."""

import re

import pandas as pd

from integrate.audit.cohort import join_by_sample
from integrate.audit.saved import has_mechanism
from labels.core.samples import SampleSheet

COLUMNS = [
    *(
        "patient_id",
        "sample_id",
        "biomarker",
        "label",
        "reason",
        "score",
        "original_label",
        "source",
        "detail",
    ),
    *("derived_from_model", "defined_by", "site"),
]
#: What the given labels lend to the revised ones, so that a model can be retrained as before.
CARRIED = ["score", "site"]


def consensus(verdicts: pd.DataFrame) -> pd.DataFrame:
    """A row a case: the verdict that most of its reviews give, which is `unsure` on a tie."""
    rows = []
    for case, own in verdicts.groupby("sample_id"):
        votes = own["verdict"][own["verdict"] != "unsure"].value_counts()
        clear = len(votes) == 1 or (len(votes) > 1 and votes.iloc[0] > votes.iloc[1])
        said = [
            " ".join(filter(None, [reviewer and f"{reviewer}:", verdict, comment and f"({comment})"]))
            for verdict, reviewer, comment in zip(
                own["verdict"], own["reviewer"], own["comment"], strict=True
            )
        ]
        rows.append((case, votes.index[0] if clear else "unsure", "; ".join(sorted(said))))
    return pd.DataFrame(rows, columns=["sample_id", "verdict", "reviews"], dtype="str")


def revise(cases: pd.DataFrame) -> pd.DataFrame:
    """Revise the audited `cases`, which have a `verdict`. A verdict outranks a mechanism."""
    by_mechanism = has_mechanism(cases)
    reviewed = cases["verdict"].isin(["positive", "negative", "exclude"])
    label = (
        cases["label"]
        .mask(by_mechanism, "positive")
        .mask(reviewed, cases["verdict"].replace("exclude", "indeterminate"))
    )
    changed = label != cases["label"]
    source = (
        pd.Series("original", cases.index)
        .mask(changed, "review")
        .mask(by_mechanism & (label == "positive"), "mechanism")
    )
    detail = (cases["mechanisms"].where(by_mechanism, "") + "; " + cases["reviews"]).str.strip("; ")
    reasons = source.map({"mechanism": "mechanism_found", "review": "reviewed"}).mask(
        label == "indeterminate", "excluded_by_review"
    )
    inherited = cases["derived_from_model"].str.lower() == "yes"
    # The mechanisms now help to define the label, so a later audit must not count them again.
    named = [*cases["defined_by"].unique(), *cases["mechanisms"][source == "mechanism"].unique()]
    return cases.assign(
        label=label,
        original_label=cases["label"],
        source=source,
        detail=detail,
        reason=cases["reason"].mask(changed, reasons),
        score="",
        site="",
        derived_from_model=(changed | inherited).map({True: "yes", False: "no"}),
        defined_by=",".join(sorted(set(re.findall(r"\w+", " ".join(named))))),
    )[COLUMNS]


def with_unaudited(
    revised: pd.DataFrame, labels: pd.DataFrame, sheet: SampleSheet
) -> tuple[pd.DataFrame, str]:
    """Add the tumours that the audit never saw, as they were. Also returns the join's summary."""
    join = join_by_sample(revised, labels, sheet)
    given = labels.set_index("sample_id")[CARRIED].reindex(revised["sample_id"].map(join.matched))
    revised = revised.assign(**given.fillna("").set_axis(revised.index))
    revised["score"] = revised["score"].where(revised["label"] == revised["original_label"], "")
    used = labels["sample_id"].isin(join.matched.values())
    # A patient's label still holds for those of their samples that were not audited.
    others = sheet.rows.loc[
        ~sheet.rows["sample_id"].isin(["", *revised["sample_id"]]), ["patient_id", "sample_id"]
    ]
    whole = labels[
        used & (labels["sample_id"] == labels["patient_id"]) & ~labels["sample_id"].isin(revised["sample_id"])
    ]
    rest = pd.concat([labels[~used], whole.drop(columns="sample_id").merge(others.drop_duplicates())])
    rest = rest.assign(
        original_label=rest["label"], source="original", detail="", defined_by=revised["defined_by"].iloc[0],
        derived_from_model=rest["derived_from_model"].replace("", "no"),
    )  # fmt: skip
    together = (
        pd.concat([revised, rest]).drop_duplicates("sample_id").sort_values("sample_id", ignore_index=True)
    )
    return together[COLUMNS], join.required("Audited cases with a row in the labels")
