"""The report of `integrate profile`."""

from dataclasses import dataclass

import pandas as pd

from integrate.audit.contrasts import ALPHA
from integrate.audit.figures import figure_path, rate_chart
from integrate.audit.wording import joined, share, small, without_empty_columns
from integrate.profile import figures
from integrate.profile.traits import SECTIONS, SILENCED_BETA, Trait
from labels.core.outputs import OutputFolder
from labels.core.report import Report

_COUNTS = ["positive_found", "positive_assessed", "negative_found", "negative_assessed"]
_MOST_BARS, _MOST_PANELS = 8, 8
_NEEDS = {
    "silencing": "--methylation, --evidence, or --annotations with a column such as 'MLH1 methylation'",
    "msi": "--annotations with a column such as 'MSI status'",
    "lesions": "--mutations, --segments or --evidence",
    "burden": "--mutations",
    "immune": "--expression with the genes of a set",
}


@dataclass(frozen=True)
class Profile:
    """`rows` is indexed by place in `traits`; `positive` holds each tumour's call."""

    rows: pd.DataFrame
    traits: list[Trait]
    positive: pd.Series
    expression: dict[str, pd.Series]
    betas: dict[str, pd.Series]
    notes: list[str]


def _headlines(rows: pd.DataFrame) -> list[dict]:
    """Each section's strongest significant excess in the positive class; a rate, if it has one."""
    excess = rows[(rows["q_value"] < ALPHA) & ((rows["odds_ratio"] > 1) | (rows["auc"] > 0.5))]
    if (excess["section"] == "burden").any():
        # More mutations hit every gene more often, so single hits then say nothing of their own.
        excess = excess[~excess["feature"].str.contains("truncating mutation|missense")]
    best = excess.sort_values("auc", key=pd.Series.notna, kind="stable").drop_duplicates("section")
    best = rows[rows.index.isin(best.index)]
    return (best[best["section"] != "other"] if len(best) > 1 else best).to_dict("records")


def _side(row: dict, side: str) -> str:
    if pd.isna(row[f"{side}_found"]):
        return f"median {row[f'{side}_median']:.4g} (n = {row[f'{side}_assessed']:,})"
    return share(row[f"{side}_found"], row[f"{side}_assessed"])


def answer(rows: pd.DataFrame) -> str:
    if not (best := _headlines(rows)):
        return (
            f"Of {len(rows):,} features, none is significantly more common or higher in the tumours called "
            "positive."
        )
    return f"Tumours called positive stand out for {joined([row['feature'] for row in best])}."


def write_report(profile: Profile, folder: OutputFolder) -> None:
    rows, positive = profile.rows, profile.positive
    report = Report("Profile of the predicted classes", answer(rows), simulated=folder.settings["simulated"])
    counts = {
        "called positive": positive.sum(),
        "called negative": (~positive).sum(),
        "features compared": len(rows),
    }
    report.cards(
        {
            name: f"{n:,}"
            for name, n in {**counts, "differ at a 5% FDR": (rows["q_value"] < ALPHA).sum()}.items()
        }
    )
    report.facts({
        row["feature"]: (
            f"{_side(row, 'positive')} called positive, against {_side(row, 'negative')}; q = "
            f"{small(row['q_value'])}"
        )
        for row in _headlines(rows)
    })  # fmt: skip
    for section, own in rows.groupby("section", sort=False):
        report.heading(SECTIONS[str(section)])
        _draw(report, str(section), own, profile, folder)
        report.table(_table(own))
    report.heading("Methods")
    report.text(
        f"{positive.sum():,} tumours called positive were compared with {(~positive).sum():,} called "
        "negative, among those assessed for each feature: rates by Fisher's exact test and measurements by "
        f"the Mann-Whitney U test, two-sided, with the Benjamini-Hochberg adjustment over {len(rows):,} "
        f"tests. The genes were {', '.join(folder.settings['genes'])}. Bi-allelic loss was a truncating "
        "variant with LOH, two such variants, or a homozygous deletion. A promoter counted as methylated "
        f"from a beta value of {SILENCED_BETA}. A gene set's score was the mean percentile of its genes' "
        "expression."
    )
    missing = [
        f"{SECTIONS[key]}: nothing to show. It needs {needs}."
        for key, needs in _NEEDS.items()
        if key not in set(rows["section"])
    ]
    report.items([*missing, *profile.notes])
    report.save(folder.path("report.html"))


def _draw(report: Report, section: str, rows: pd.DataFrame, profile: Profile, folder: OutputFolder) -> None:
    is_rate = rows["positive_found"].notna()
    rates, measured = rows[is_rate].head(_MOST_BARS), rows[~is_rate].head(_MOST_PANELS)
    if section == "lesions":
        if drawn := figures.lesions_by_type(profile.traits, profile.positive):
            caption = (
                "A tumour counts once in a gene, under its most damaging lesion. Hypermutated tumours hit "
                "any gene more often."
            )
            report.figure(drawn, caption, save_as=figure_path(folder, "lesions"))
    elif section != "other" and len(rates):
        remarks = [f"q = {small(q)}" for q in rates["q_value"]]
        chart = rate_chart(rates["feature"].tolist(), rates[_COUNTS].to_numpy(int), remarks, figures.CLASSES)
        report.figure(chart, "Among the tumours assessed.", save_as=figure_path(folder, f"{section}_rates"))
    if section == "silencing" and (pairs := _methylation_and_expression(profile, rows)):
        caption = "A silenced gene is methylated and barely expressed."
        report.figure(
            figures.silencing(pairs, profile.positive),
            caption,
            save_as=figure_path(folder, "silencing_expression"),
        )
    if section != "other" and len(measured):
        drawn = figures.distributions(
            [profile.traits[n] for n in measured.index], measured["q_value"].tolist(), profile.positive
        )
        report.figure(
            drawn, "By predicted class; lines are medians.", save_as=figure_path(folder, f"{section}_values")
        )


def _methylation_and_expression(profile: Profile, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    pairs: dict[str, pd.DataFrame] = {}
    for trait in (profile.traits[n] for n in rows.index):
        if trait.kind and trait.gene in profile.expression and len(pairs) < _MOST_PANELS:
            columns = {
                "methylation": profile.betas.get(trait.gene, trait.values),
                "expression": profile.expression[trait.gene],
            }
            both = pd.concat(columns, axis=1, join="inner")
            if (both.nunique() > 1).all():
                pairs.setdefault(trait.gene, both)
    return pairs


def _table(rows: pd.DataFrame) -> pd.DataFrame:
    cells = [
        (
            row["feature"],
            row["source"],
            _side(row, "positive"),
            _side(row, "negative"),
            row["odds_ratio"],
            row["p_value"],
            row["q_value"],
        )
        for row in rows.to_dict("records")
    ]
    return without_empty_columns(
        pd.DataFrame(cells, columns=["Feature", "From", *figures.CLASSES, "Odds ratio", "p", "q"])
    )
