"""The accuracy figures of docs/signatures.md: `python -m benchmarks.signature_accuracy`.

The simulations always run; the TCGA figures need GENOSLIDE_DATA.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from labels import build_labels, fit_signatures, score_scars
from labels.core.progress import log
from labels.core.stats import auc
from labels.signatures.catalogue import load_catalogue

BURDENS = (30, 50, 100, 300)
BACKGROUNDS = {"hrd-sig3": (1, 2, 5, 8, 13), "mmrd-sig20": (1, 5, 17, 18), "mmrd": (1, 2, 5, 13, 17)}
# Each biomarker's signatures, and the range of their share in a simulated deficient tumour.
DEFECTS = {"hrd-sig3": ((3,), 0.3, 0.7), "mmrd-sig20": ((20,), 0.2, 0.5), "mmrd": ((6, 15, 20, 26), 0.5, 0.9)}


def simulate(mixtures: pd.DataFrame, burden: int | np.ndarray, seed: int = 0) -> pd.DataFrame:
    """Exome spectra in SigProfiler's layout, from tumours x COSMIC v2 fractions."""
    signatures = load_catalogue("v2", "SBS96", "GRCh37", "exome").signatures.loc[mixtures.columns]
    counts = np.random.default_rng(seed).multinomial(burden, mixtures.to_numpy() @ signatures.to_numpy())
    return pd.DataFrame(counts.T, pd.Index(signatures.columns, name="MutationType"), mixtures.index)


def mixtures(names: Sequence[str], tumours: int, active: int, seed: int = 0) -> pd.DataFrame:
    """Random shares of `active` of the signatures in each tumour."""
    random = np.random.default_rng(seed)
    shares = np.zeros((tumours, len(names)))
    shares[:, :active] = random.dirichlet(np.ones(active), tumours)
    return pd.DataFrame(random.permuted(shares, axis=1), [f"T{n:05}" for n in range(tumours)], names)


def coverage(tissue: str, active: int, burden: int, tumours: int) -> dict[str, float]:
    """How often the 95% intervals hold the truth, for all signatures and for those present."""
    names = load_catalogue("v2", "SBS96", "GRCh37", "exome").of_tissue(None if tissue == "all" else tissue)
    truth = mixtures(names, tumours, active)
    fitted = fit_signatures(spectra=simulate(truth, burden), assay="exome", tissue=tissue)
    true_counts = truth.to_numpy().ravel() * burden
    covered = ((fitted["low"] <= true_counts) & (true_counts <= fitted["high"])).to_numpy()
    return {"all": covered.mean(), "present": covered[true_counts > 0].mean()}


def simulated_calls(biomarker: str, burden: int, tumours: int) -> dict[str, float]:
    """Half of the tumours have the defect, on a random background."""
    defect, least, most = DEFECTS[biomarker]
    background, own = (
        mixtures([f"Signature_{n}" for n in numbers], tumours, len(numbers))
        for numbers in (BACKGROUNDS[biomarker], defect)
    )
    deficient = np.arange(tumours) % 2 == 1
    share = (np.random.default_rng(1).uniform(least, most, tumours) * deficient)[:, None]
    spectra = simulate(pd.concat([background * (1 - share), own * share], axis=1), burden)
    return _rates(build_labels(biomarker, spectra=spectra, assay="exome")["label"], deficient)


def _rates(labels: pd.Series, truth: np.ndarray) -> dict[str, float]:
    """Sensitivity and specificity are among the tumours that are not indeterminate."""
    called = (labels != "indeterminate").to_numpy()
    return {
        "indeterminate": 1 - called.mean(),
        "sensitivity": (labels[truth & called] == "positive").mean(),
        "specificity": (labels[~truth & called] == "negative").mean(),
    }


def knijnenburg_scores(data: Path) -> pd.DataFrame:
    table = pd.read_csv(data / "genomics/tcga_brca/knijnenburg2018_ddr_scores.txt.gz", sep="\t")
    names = {"HRD_LOH": "loh", "HRD_LST": "lst", "HRD_TAI": "tai", "HRD_Score": "hrd_score"}
    return table.set_index(table["patient_id"].str[:12])[list(names)].rename(columns=names).dropna()


def tcga_labels(data: Path, biomarker: str) -> pd.DataFrame:
    """A biomarker's labels, one tumour a patient, with the independent `truth`."""
    if biomarker == "hrd-sig3":
        cohort, truth = "tcga_brca", knijnenburg_scores(data)["hrd_score"] >= 42
    else:
        table = data / "genomics/tcga_stad/liu2018_gi_master_table.xlsx"
        status = pd.read_excel(table, index_col=0, engine="calamine")["MSI Status"].dropna()
        cohort, truth = "tcga_stad", status == "MSI-H"
    labels = build_labels(biomarker, spectra=data / "genomics" / cohort / "sbs96.csv.gz", assay="exome")
    return labels.drop_duplicates("patient_id").join(truth.rename("truth"), on="patient_id", how="inner")


def scar_agreement(data: Path) -> dict[str, float]:
    ours = score_scars(data / "genomics/tcga_brca/ascat3_segments.tsv.gz").set_index("patient_id")
    ours, theirs = ours.align(knijnenburg_scores(data), join="inner")
    ours = ours.astype(float)
    return {
        "tumours": len(ours),
        **{f"r {name}": ours[name].corr(theirs[name]) for name in ours},
        **{f"bias {name}": (ours[name] - theirs[name]).mean() for name in ours},
        "same call": ((ours["hrd_score"] >= 42) == (theirs["hrd_score"] >= 42)).mean(),
        "auc": auc(theirs["hrd_score"] >= 42, ours["hrd_score"])["value"],
    }


def _show(title: str, rows: Mapping[object, Mapping[str, float]]) -> None:
    print(f"\n{title}\n{pd.DataFrame(rows).T.round(3).to_string()}")


def _show_tcga(data: Path) -> None:
    for biomarker in DEFECTS:
        labels = tcga_labels(data, biomarker)
        aucs = {name: dict(auc(labels["truth"], labels[name])) for name in ("count", "fraction", "burden")}
        _show(f"{biomarker} on TCGA, {labels['truth'].sum()} of {len(labels)} deficient: AUC", aucs)  # type: ignore[arg-type]
        bins = pd.cut(labels["burden"], [0, *BURDENS, np.inf], right=False)
        groups = [*labels.groupby(bins, observed=True), ("all", labels)]
        rates = {
            str(name): {"tumours": len(rows), "deficient": rows["truth"].sum()}
            | _rates(rows["label"], rows["truth"].to_numpy())
            for name, rows in groups
        }
        _show("By burden", rates)
    _show("Scars against Knijnenburg et al.", {"ASCAT": scar_agreement(data)})


def main() -> None:
    log.disabled = True
    designs = [("breast", 3), ("breast", 6), ("breast", 13), ("stomach", 4), ("all", 5)]
    covered = {(*d, n): coverage(*d, n, tumours=500) for d in designs for n in (50, 200, 2000)}
    _show("Simulated: coverage by tissue, active signatures and burden", covered)
    calls = {(name, n): simulated_calls(name, n, tumours=1000) for name in DEFECTS for n in (*BURDENS, 1000)}
    _show("Simulated: labels by burden", calls)
    if folder := os.environ.get("GENOSLIDE_DATA"):
        _show_tcga(Path(folder))


if __name__ == "__main__":
    main()
