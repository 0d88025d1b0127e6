"""What a model is and how it was judged, in words, for its card and its report."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from histo.models.names import PROTOCOLS
from histo.training.model import ModelInfo
from labels.core.stats import describe

ARCHITECTURES = {
    "blend": "a blend of two pooled linear models and small attention networks",
    "attention": "the attention aggregator of Pareja et al.",
    "linear": "a linear model on the mean of the tiles' features",
    "topk-rnn": "top-K tile training followed by an RNN, after Valieris et al.",
}
THRESHOLDS = {
    "tune": "on each fold's tune cases",
    "test": "on the pooled test folds",
    "half": "on the reported cases",
}
FEW_PATIENTS = 30
DERIVED = (
    "The labels depend on an earlier model: some were revised after a review of that model's errors. "
    "Agreement with them is not an independent test."
)


@dataclass(frozen=True)
class Account:
    """A finished training run, for the writers of its card and report."""

    info: ModelInfo
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    settings: dict[str, Any]
    derived_from_model: bool
    simulated: bool

    @property
    def subject(self) -> str:
        return self.info.biomarker or self.info.target or "the label"

    def headline(self) -> str:
        found, baseline = self.metrics, self.metrics.get("baseline")
        held_out = "sites" if self.settings["group_by"] == "site" else "patients"
        if "auc" in found:
            size = f"{found['cases']:,} tumours ({found['positives']:,} positive)"
            text = f"AUC {describe(found['auc'])} on {size}"
            other = baseline and baseline["auc"]
        else:
            fit = found["regression"]
            text = f"Correlation {describe(fit['pearson'])} on {fit['cases']:,} tumours"
            other = baseline and baseline["regression"]["pearson"]
        return f"{text} from held-out {held_out}." + (
            f" The mean-pool baseline reaches {describe(other)}." if other else ""
        )

    def facts(self) -> dict[str, str]:
        info, settings = self.info, self.settings
        folds = f"{len(info.folds)} folds by {settings['group_by']}"
        if PROTOCOLS[info.protocol].single_split:
            folds = f"one 70/30 split by {settings['group_by']}"
        facts = {
            "Predicts": self.subject + (f", learnt from the column {info.target}" if info.target else ""),
            "Model": ARCHITECTURES[info.architecture],
            "Input": info.space.describe() if info.space else "tiles of whole slides, as pixels",
            "Tiles": info.selection.describe(),
            "Patients": f"{len(info.patients):,}" + "".join(f"; {part}" for part in settings["include"]),
            "Evaluation": f"{folds}, protocol {info.protocol}, seed {settings['seed']}",
        }
        if info.threshold is not None:
            facts["Threshold"] = f"{info.threshold:.3g} for new cases; {self._threshold_rule()}"
        return facts

    def _threshold_rule(self) -> str:
        source, wanted = PROTOCOLS[self.info.protocol].threshold, self.settings["sensitivity"]
        if source == "half" and not wanted:
            return "fixed, on uncalibrated probabilities"
        return f"chosen for {f'sensitivity {wanted:g}' if wanted else 'the best F1'} {THRESHOLDS[source]}"

    def cautions(self) -> list[str]:
        found, protocol = self.metrics, PROTOCOLS[self.info.protocol]
        sites = found["sites"] if "auc" in found else None
        fewer = min(found["positives"], found["cases"] - found["positives"]) if "auc" in found else None
        applies = {
            DERIVED: self.derived_from_model,
            "As in the paper, the threshold was chosen on the test folds, which flatters sensitivity, "
            "specificity, accuracy and precision.": protocol.threshold == "test",
            "As in the paper, the epoch was picked on the same 30% of patients that is reported, which "
            "flatters every figure. The other 70% are not in predictions.tsv.": protocol.single_split,
            f"The smaller class has only {fewer} tumours, so every figure is uncertain.": (
                fewer is not None and fewer < FEW_PATIENTS
            ),
            "The AUC's interval does not lie above 0.5: this model is not shown to beat chance.": (
                "auc" in found and not found["auc"]["low"] > 0.5
            ),
            "Site alone predicts the label, and each site is in both training and test folds. Train with "
            "--group-by site to see how the model does at a new hospital.": (
                sites and sites["site_alone_auc"]["low"] > 0.5 and self.settings["group_by"] != "site"
            ),
        }
        return [text for text, true in applies.items() if true]


def model_card(account: Account) -> str:
    """Give the card as Markdown."""
    found = account.metrics
    results = {
        name.replace("_", " ").capitalize(): describe(block[name])
        for block in (found, found.get("regression", {}))
        for name in ("sensitivity", "specificity", "precision", "spearman", "mean_absolute_error")
        if name in block
    }
    limits = [
        *(["The data are simulated: no figure here is evidence of accuracy."] if account.simulated else []),
        *account.cautions(),
        "All figures are from the training cohort. Check the model on your own with `histo evaluate`: "
        "another stain, scanner or prevalence changes them.",
        "This folder holds the training patients' ids and values derived from their tiles. Share it as you "
        "would their data.",
    ]
    lines = [
        f"# Model card: {_literal(account.subject)}\n\nFor research use only.\n",
        *(f"- **{name}:** {_literal(value)}" for name, value in account.facts().items()),
        f"\n## Results\n\n{account.headline()} Intervals are 95%.\n",
        *(f"- {name}: {value}" for name, value in results.items()),
        "\n## Limits\n",
        *(f"- {limit}" for limit in limits),
    ]
    return "\n".join(lines) + "\n"


def _literal(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>&])", r"\\\1", " ".join(text.split()))
