"""What users write without genoslide: the first paper's recipe as a plain loop, and scikit-learn.

python train_peers.py loop FEATURES BAGS: BAGS training steps, one bag at a time.
python train_peers.py score FEATURES FOLDS: every bag through FOLDS aggregators.
python train_peers.py evaluate PREDICTIONS TRUTH OUT: an AUC with a bootstrap interval, and three plots.
"""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

BATCH = 16


def _bags(features: str) -> Iterator[Any]:
    import torch

    if features.endswith(".npz"):
        arrays = iter(np.load(features).values())
    else:
        arrays = map(np.load, sorted(Path(features).glob("*.npy")))
    return (torch.from_numpy(array).float() for array in arrays)


def _aggregator(width: int) -> tuple[Any, Any]:
    from torch import nn

    layers = nn.ModuleList([nn.Linear(width, 512), nn.Linear(512, 512), nn.Linear(512, 4), nn.Linear(512, 1)])
    activation = nn.Sequential(nn.PReLU(), nn.Dropout(0.2))

    def forward(tiles: Any) -> Any:
        keys = activation(layers[0](tiles))
        values = activation(layers[1](keys))
        return layers[3]((layers[2](keys).softmax(0).T @ values).sum(0))

    return nn.ModuleList([layers, activation]), forward


def loop(features: str, bags: str) -> None:
    import torch

    model, forward = _aggregator(next(_bags(features)).shape[1])
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3)
    for step, tiles in zip(range(1, int(bags) + 1), itertools.cycle(_bags(features))):
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            forward(tiles), torch.tensor([step % 2.0])
        )
        (loss / BATCH).backward()
        if step % BATCH == 0:
            optimiser.step()
            optimiser.zero_grad()


def score(features: str, folds: str) -> None:
    import torch

    models = [_aggregator(next(_bags(features)).shape[1]) for _ in range(int(folds))]
    for model, _ in models:
        model.eval()
    with torch.inference_mode():
        for tiles in _bags(features):
            print(torch.cat([forward(tiles) for _, forward in models]).sigmoid().mean())


def evaluate(predictions: str, truth: str, out: str) -> None:
    import pandas as pd
    from matplotlib.figure import Figure
    from sklearn import calibration, metrics

    cases = pd.read_csv(predictions, sep="\t").merge(pd.read_csv(truth, sep="\t"), on="patient_id")
    positive, scores = (cases["label"] == "positive").to_numpy(), cases["probability"].to_numpy()
    draws = np.random.default_rng(0).integers(len(cases), size=(1000, len(cases)))
    print(np.percentile([metrics.roc_auc_score(positive[rows], scores[rows]) for rows in draws], [2.5, 97.5]))
    figure = Figure()
    displays = metrics.RocCurveDisplay, metrics.PrecisionRecallDisplay, calibration.CalibrationDisplay
    for display, axes in zip(displays, figure.subplots(1, 3), strict=True):
        display.from_predictions(positive, scores, ax=axes)
    figure.savefig(out)


if __name__ == "__main__":
    {"loop": loop, "score": score, "evaluate": evaluate}[sys.argv[1]](*sys.argv[2:])  # type: ignore[operator]
