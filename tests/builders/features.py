"""Simulated bags of features, written as our own files and as other tools write theirs."""

import h5py
import numpy as np
import pandas as pd

from histo.features.dialects import FeatureFile, read_slide
from histo.features.store import feature_path, write_features


def simulate_bags(patients=40, width=8, tiles=(6, 20), share=0.3, shift=4.0, seed=0):
    """Give labels and bags by slide id. Every third patient is positive: their first tiles are shifted."""
    rng = np.random.default_rng(seed)
    ids = [f"{number:03}" for number in range(patients)]
    labels = ["negative" if number % 3 else "positive" for number in range(patients)]
    bags = {}
    for name, label in zip(ids, labels, strict=True):
        bag = rng.normal(size=(rng.integers(tiles[0], tiles[1] + 1), width)).astype(np.float32)
        bag[: int(np.ceil(share * len(bag))), 0] += shift * (label == "positive")
        bags[name] = bag
    return pd.DataFrame({"patient_id": ids, "label": labels}), bags


def write_npz(path, bags):
    np.savez(path, **bags)
    return path


def grid(tiles, side):
    return np.column_stack([np.arange(tiles) % 4, np.arange(tiles) // 4]) * side


def write_own(folder, bags, **attrs):
    """Write a folder of files as `histo embed` does."""
    folder.mkdir(parents=True, exist_ok=True)
    usual = {"encoder": "simulated", "mpp": 0.5, "tile_px": 224, "tile_size_level0": 448, "precision": "fp32"}
    for name, bag in bags.items():
        with write_features(feature_path(folder, name), {"slide_id": name, **usual, **attrs}) as file:
            file.append(bag, grid(len(bag), 448))
    return folder


def write_h5(path, datasets, attrs=None):
    """`attrs` maps a dataset's name, or `/` for the root, to its attributes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values
        for name, values in (attrs or {}).items():
            file[name].attrs.update(values)
    return path


def read_features(path):
    """A feature file as training reads it."""
    return read_slide(FeatureFile(path.stem, path))


def read_scores(path):
    """An extractor's tile scores, their classes, and the patients that it learnt from."""
    with h5py.File(path) as file:
        scores = file["tile_scores"]
        return scores[:], list(scores.attrs["classes"]), list(file["patients_seen"].asstr()[:])
