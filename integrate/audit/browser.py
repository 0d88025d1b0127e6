"""The report's tables of cases, and the panel that a click on a row opens."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from integrate.audit.annotations import Annotations
from integrate.audit.evidence import listed
from integrate.audit.followup import ASSAYS, CHECKS
from integrate.audit.pictures import Pictures
from integrate.audit.result import Audit
from integrate.audit.wording import without_empty_columns
from labels.core.report import Report, json_script, templates

OUTCOME_NAMES = {"FP": "False positive", "FN": "False negative", "TP": "True positive", "TN": "True negative"}
_ORDERS = {key: f"Order {name.lower()}" for key, name in ASSAYS.items()}
_MOST_ANNOTATIONS = 8


class CaseBrowser:
    def __init__(self, audit: Audit, tables: list[Annotations], pictures: Pictures) -> None:
        self._audit, self._tables, self._pictures = audit, tables, pictures
        turn = audit.cases["outcome"].map({outcome: n for n, outcome in enumerate(OUTCOME_NAMES)})
        ordered = audit.cases.assign(turn=turn).sort_values(
            ["turn", "explained", "probability"], ascending=[True, False, False]
        )
        self._cases = ordered.reset_index(drop=True)
        self._positions = {case: n for n, case in enumerate(self._cases["sample_id"].tolist())}
        self._links: dict[str, list[int]] = {}

    def table(self, report: Report, name: str, frame: pd.DataFrame) -> None:
        """A table whose rows open the case named in its `Case` column."""
        self._links[name] = [self._positions[case] for case in frame["Case"].tolist()]
        report.table(without_empty_columns(frame), name)

    def all_cases(self) -> pd.DataFrame:
        cases, evidence = self._cases, self._audit.evidence
        columns = {
            "Case": cases["sample_id"],
            "Patient": cases["patient_id"],
            "Outcome": cases["outcome"].map(OUTCOME_NAMES),
            "Probability": cases["probability"],
            "Explained": cases["explained"].where(cases["outcome"] == "FP", ""),
            "Mechanisms": listed(evidence[evidence["state"] == "explains"], cases, "route", ", "),
            "Other findings": listed(evidence[evidence["state"] == "found"], cases, "route", ", "),
            "Follow-up": cases["next_assay"].map(_ORDERS).fillna(cases["label_check"].map(CHECKS)).fillna(""),
        }
        if all(map(str.startswith, cases["sample_id"], cases["patient_id"])):
            del columns["Patient"]
        if 0 < len(self._pictures) < len(cases):
            columns["Pictures"] = cases["sample_id"].isin(self._pictures).map({True: "yes", False: "no"})
        return pd.DataFrame(columns)

    def panel(self) -> Markup:
        """Add this last. Each case's pictures are a block of their own, parsed only when it is opened."""
        pictures = [
            json_script(f"pictures-{self._positions[case]}", slides)
            for case, slides in self._pictures.items()
        ]
        page = templates("integrate.audit").get_template("case.html")
        return Markup(page.render(data=json_script("case-data", self._data()), pictures=pictures))

    def _data(self) -> dict[str, Any]:
        cases, audit = self._cases, self._audit
        verdicts = {
            row["sample_id"]: f"Next: {ASSAYS[row['assay']].lower()}. {row['why']}"
            for row in audit.next_assays.to_dict("records")
        }
        verdicts |= {
            row["sample_id"]: f"{CHECKS[row['check']]}. {row['why']}"
            for row in audit.false_negatives.to_dict("records")
        }
        fields = ["sample_id", "patient_id", "outcome", "label", "reason", "call", "fold", "explained"]
        # Cases share most of their evidence, so each distinct finding and detail is stored once.
        parts = audit.evidence[["route", "role", "state", "biallelic"]].astype("str")
        kinds = parts.groupby(list(parts), sort=False).ngroup()
        detail_codes, details = pd.factorize(audit.evidence["detail"])
        order = pd.Index(audit.cases["sample_id"]).get_indexer(pd.Index(cases["sample_id"]))
        return {
            "links": self._links,
            "outcomeNames": OUTCOME_NAMES,
            **{name: cases[name].tolist() for name in fields},
            "probability": cases["probability"].round(3).tolist(),
            "advice": [verdicts.get(case, "") for case in cases["sample_id"].tolist()],
            "kinds": parts[~kinds.duplicated()].to_numpy().tolist(),
            "details": details.tolist(),
            "kindsOf": kinds.to_numpy().reshape(len(cases), -1)[order].tolist(),
            "detailsOf": detail_codes.reshape(len(cases), -1)[order].tolist(),
            "annotations": self._annotations(),
        }

    def _annotations(self) -> list[tuple[str, list[str]]]:
        """Each case's values in the columns that best tell false positives from true negatives."""
        best = self._audit.enrichment.drop_duplicates(["table", "column"]).head(_MOST_ANNOTATIONS)
        tables = {table.name: table for table in self._tables}
        shown = []
        for name, column in zip(best["table"], best["column"], strict=True):
            if column in tables[name].categories:
                text = tables[name].categories[column].astype("str").str.replace("_", " ")
            else:
                values = tables[name].numbers[column].dropna()
                percentiles = (100 * values.rank(pct=True)).round().astype(int).astype("str")
                text = values.map("{:.3g}".format) + " (percentile " + percentiles + ")"
            shown.append(
                (column.replace("_", " "), text.reindex(self._cases["sample_id"]).fillna("").tolist())
            )
        return shown
