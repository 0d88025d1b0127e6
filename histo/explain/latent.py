"""The latent map: t-SNE of the penultimate layer for each slide's top tiles, and its dense regions."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np
import pandas as pd
from scipy.linalg import orthogonal_procrustes
from scipy.spatial import KDTree

TILES_PER_SLIDE = 100
MOST_TILES = 12_000
FEWEST_TILES = 30
ANCHORS_PER_SLIDE, MOST_ANCHORS = 16, 1_000
COMPONENTS = 50
ITERATIONS = 500
MOST_REGIONS = 8
REGION_SHARE, FEWEST_REGION_TILES = 0.02, 12
#: The least distance between two regions' centres, in sums of their radii.
REGION_SPACING = 1.75


@dataclass(frozen=True)
class TopTiles:
    """One slide's share of the map."""

    table: pd.DataFrame
    """A row for each tile: slide_id, tile, x, y, size and prediction."""
    call: str
    fold: int
    """The fold whose network made `vectors`."""
    vectors: np.ndarray
    anchors: np.ndarray
    """The model's input for a few of the tiles, to show to every fold."""


def sample_slides(slides: Iterable[TopTiles]) -> list[TopTiles]:
    """Take slides of each call in turn, up to `MOST_TILES` tiles, so that a rare class is seen."""
    by_call: dict[str, list[TopTiles]] = defaultdict(list)
    counts: dict[str, int] = defaultdict(int)
    for slide in slides:
        if counts[slide.call] < MOST_TILES:
            counts[slide.call] += len(slide.vectors)
            by_call[slide.call].append(slide)
    in_turn = [slide for slide in chain.from_iterable(zip_longest(*by_call.values())) if slide]
    totals = np.cumsum([len(slide.vectors) for slide in in_turn])
    return in_turn[: np.searchsorted(totals, MOST_TILES, side="right")]


def common_space(slides: list[TopTiles], embed: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
    """Every tile's vector, in the first fold's leading principal components.

    Each fold's network has axes of its own, and a map of the raw vectors would show the folds.
    So the same tiles go through every fold by `embed(fold, tiles)`, and each space is turned and
    scaled onto the first. No label is used, and a fold's tiles keep their relative distances.
    """
    folds = sorted({slide.fold for slide in slides})
    if len(folds) == 1:
        vectors = np.concatenate([slide.vectors for slide in slides], dtype=np.float64)
        vectors -= vectors.mean(axis=0)
        return vectors @ _principal_axes(vectors)
    anchors = np.concatenate([slide.anchors for slide in slides])
    anchors = anchors[:: math.ceil(len(anchors) / MOST_ANCHORS)]
    reference, moves = None, {}
    for fold in folds:
        own = embed(fold, anchors).astype(np.float64)
        centre = own.mean(axis=0)
        basis = _principal_axes(own - centre)
        placed = (own - centre) @ basis
        reference = placed if reference is None else reference
        moves[fold] = centre, basis @ orthogonal_procrustes(placed, reference)[0]
    return np.concatenate([(slide.vectors - moves[slide.fold][0]) @ moves[slide.fold][1] for slide in slides])


def _principal_axes(centred: np.ndarray) -> np.ndarray:
    """Columns that project onto the leading components, scaled to unit total variance."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return axes[:, -COMPONENTS:] / np.sqrt(max(variances[-COMPONENTS:].sum(), 1e-12))


def project(vectors: np.ndarray, seed: int) -> np.ndarray:
    """Two t-SNE coordinates for each vector."""
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(vectors) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=ITERATIONS, angle=0.8, random_state=seed)
    return tsne.fit_transform(vectors.astype(np.float32))


def dense_regions(points: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Number the map's densest spots from 1, most positive first; other tiles get 0.

    A region is the smallest disc that holds a set share of the tiles and keeps clear of denser ones.
    Clustering would need gaps between the groups, and real tissue often maps to one cloud.
    """
    size = max(FEWEST_REGION_TILES, round(REGION_SHARE * len(points)))
    tree = KDTree(points)
    radius = np.ravel(tree.query(points, [size])[0])
    free = radius <= np.median(radius)
    discs: list[np.ndarray] = []
    while free.any() and len(discs) < MOST_REGIONS:
        centre = np.flatnonzero(free)[radius[free].argmin()]
        discs.append(np.ravel(tree.query(points[centre], size)[1]))
        free &= np.linalg.norm(points - points[centre], axis=1) > REGION_SPACING * (radius + radius[centre])
    regions = np.zeros(len(points), int)
    for number, disc in enumerate(sorted(discs, key=lambda disc: -prediction[disc].mean()), start=1):
        regions[disc] = number
    return regions


def typical_tiles(region: pd.DataFrame, count: int) -> pd.DataFrame:
    """An even sample of a region, in which each patient has about their share of its tiles."""
    count = min(count, len(region))
    middles = (2 * np.arange(count) + 1) * len(region) // max(1, 2 * count)
    return region.sort_values(["patient_id", "prediction"]).iloc[middles]
