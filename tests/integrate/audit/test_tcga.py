"""Real tumours, called by a plain logistic model so that the findings do not hang on our own training."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from integrate import audit_predictions, profile_classes
from labels import build_labels, screen_genes


def out_of_fold(labels, embeddings):
    bags = np.load(embeddings)
    means = (
        pd.DataFrame({slide: bags[slide].astype(float).mean(axis=0) for slide in bags})
        .T.groupby(lambda s: s[:12])
        .mean()
    )
    usable = labels["patient_id"].isin(means.index) & (labels["label"] != "indeterminate")
    rows = labels[usable].sort_values("sample_id").drop_duplicates("patient_id")
    model = make_pipeline(
        StandardScaler(), LogisticRegression(alpha=10, class_weight="balanced", max_iter=1000)
    )
    folds = np.arange(len(rows)) % 5
    scores = cross_val_predict(
        model,
        means.loc[rows["patient_id"]],
        rows["label"] == "positive",
        cv=PredefinedSplit(folds),
        method="predict_proba",
    )[:, 1]
    return rows.assign(probability=scores, call=scores >= 0.5, fold=folds)


def test_breast_false_positives_are_lobular_and_low_in_e_cadherin(shared_data, tmp_path):
    folder = shared_data / "genomics/tcga_brca"
    genome = {"mutations": folder / "mc3.maf.gz", "segments": folder / "ascat3_segments.tsv.gz"}
    called = out_of_fold(build_labels("cdh1", **genome), shared_data / "histology/tcga_embeddings/brca.npz")
    tables = [folder / "clinical.tsv.gz", folder / "rppa_cdh1.txt.gz"]
    audit = audit_predictions(
        called, screen_genes("cdh1", **genome, assay="exome"), annotations=tables, out=tmp_path
    )
    assert (
        "Infiltrating Lobular Carcinoma (histological type) and low CDH1|E-Cadherin"
        in (tmp_path / "report.html").read_text()
    )
    missense = audit.candidates[audit.candidates["mechanism"] == "missense_loh"]
    assert len(missense) >= 3 and missense["detail"].str.contains("LOH").all()


def test_stomach_tumours_called_mmrd_have_mlh1_silenced_and_msi(shared_data):
    folder = shared_data / "genomics/tcga_stad"
    labels = build_labels("mmrd-sig20", spectra=folder / "sbs96.csv.gz", assay="exome", genome="GRCh37")
    called = out_of_fold(labels, shared_data / "histology/tcga_embeddings/stad.npz")
    profile = profile_classes(called, annotations=folder / "liu2018_gi_master_table.xlsx").set_index(
        "feature"
    )
    found = profile.loc[["MLH1 methylation", "MSI Status: MSI-H"]]
    assert found["section"].tolist() == ["silencing", "msi"]
    assert (found["odds_ratio"] > 2).all() and (found["q_value"] < 0.01).all()
