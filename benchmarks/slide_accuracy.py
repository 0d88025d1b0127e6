"""What lower precision does to features and predictions: `python -m benchmarks.slide_accuracy [ENCODER]`.

BreakHis fields are embedded at each precision. A logistic model of a field's mean features tells malignant
from benign, in five folds by patient.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import paired_cosine_distances
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from histo.embed import embed_slides
from tests.builders.features import read_features


def embed(folder: Path, encoder: str, precision: str) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as out:
        table = embed_slides(folder, out=out, encoder=encoder, precision=precision, slide_mpp=0.5)
        done = table[table["status"] == "done"]
        return {row.slide_id: read_features(Path(out, row.features)).features for row in done.itertuples()}


def out_of_fold(
    trained_on: np.ndarray, given: np.ndarray, truth: np.ndarray, patients: np.ndarray
) -> np.ndarray:
    probability = np.empty(len(truth))
    for train, test in StratifiedGroupKFold(5).split(given, truth, patients):
        model = make_pipeline(
            StandardScaler(), LogisticRegression(alpha=10, class_weight="balanced", max_iter=1000)
        )
        probability[test] = model.fit(trained_on[train], truth[train]).predict_proba(given[test])[:, 1]
    return probability


def main(encoder: str = "resnet34") -> None:
    folder = Path(os.environ["GENOSLIDE_DATA"], "histology/breakhis")
    bags = {precision: embed(folder, encoder, precision) for precision in ("fp32", "auto", "int8")}
    names = list(bags["fp32"])
    sheet = pd.read_csv(folder / "images.csv", dtype=str)
    patients = (
        sheet.set_index(sheet["path"].map(lambda path: Path(path).stem)).loc[names, "patient_id"].to_numpy()
    )
    truth = np.array([name.startswith("SOB_M") for name in names])
    tiles = {precision: np.concatenate(list(bag.values())) for precision, bag in bags.items()}
    means = {
        precision: np.stack([tiles.mean(0) for tiles in bag.values()]) for precision, bag in bags.items()
    }
    exact = out_of_fold(means["fp32"], means["fp32"], truth, patients)
    print(f"{len(names)} fields, {len(tiles['fp32'])} tiles; fp32 AUC {roc_auc_score(truth, exact):.3f}")
    for trained_on, given in (("auto", "auto"), ("int8", "int8"), ("fp32", "int8")):
        cosine = 1 - paired_cosine_distances(tiles[given], tiles["fp32"])
        probability = out_of_fold(means[trained_on], means[given], truth, patients)
        shift = np.abs(probability - exact)
        print(
            f"trained on {trained_on}, given {given}: "
            f"cosine mean {cosine.mean():.5f}, least {cosine.min():.4f}; "
            f"AUC {roc_auc_score(truth, probability):.3f}; probability moves {shift.mean():.3f} on average, "
            f"{shift.max():.3f} at most; {((probability > 0.5) != (exact > 0.5)).sum()} calls change"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
