import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import ortho_group

from histo.explain import latent
from histo.explain.latent import TopTiles


def slide(vectors, call="positive", fold=0, anchors=None):
    return TopTiles(pd.DataFrame(), call, fold, vectors, anchors)


@given(st.integers(0, 1000))
def test_folds_that_differ_by_a_turn_and_a_scale_share_one_space(seed):
    rng = np.random.default_rng(seed)
    turns = ortho_group.rvs(6, size=3, random_state=seed)

    def embed(fold, tiles):
        return tiles @ turns[fold] * (fold + 1) + 10 * fold

    tiles = rng.normal(size=(3, 20, 6))
    slides = [slide(embed(fold, own), fold=fold, anchors=own[:5]) for fold, own in enumerate(tiles)]
    ratios = pdist(latent.common_space(slides, embed)) / pdist(tiles.reshape(-1, 6))
    assert ratios == pytest.approx(ratios[0])


def test_a_large_cohort_is_sampled_with_its_rare_class_whole():
    cohort = [slide(np.zeros((100, 1)), "negative" if number % 20 else "positive") for number in range(1000)]
    calls = pd.Series(chosen.call for chosen in latent.sample_slides(cohort))
    assert calls.value_counts().to_dict() == {"negative": 70, "positive": 50}


def test_regions_are_the_clumps_in_order_of_prediction():
    rng = np.random.default_rng(0)
    clumps = [rng.normal(centre, 0.5, (200, 2)) for centre in ([-20, 0], [20, 0], [0, 30])]
    points = np.vstack([*clumps, rng.uniform(-60, 60, (30, 2))])
    regions = latent.dense_regions(points, np.repeat([0.5, 0.9, 0.1, 0.5], [200, 200, 200, 30]))
    found = [set(regions[start : start + 200]) - {0} for start in (200, 0, 400)]
    assert all(found) and max(found[0]) < min(found[1]) and max(found[1]) < min(found[2])
    assert (regions[600:] == 0).mean() > 0.5


def test_a_large_cloud_without_gaps_still_has_regions():
    points = np.random.default_rng(0).uniform(-50, 50, (12_000, 2))
    regions = latent.dense_regions(points, points[:, 0])
    assert np.bincount(regions)[1:].tolist() == [240] * 8


def test_a_gallery_gives_patients_their_shares_of_the_region():
    region = pd.DataFrame({"patient_id": list("abac" * 10), "prediction": 0.5})
    assert "".join(latent.typical_tiles(region, 4)["patient_id"]) == "aabc"
    assert len(latent.typical_tiles(region[:3], 4)) == 3


def test_the_map_gathers_planted_tiles_across_folds(study, explained):
    out, result = explained
    tiles = result.latent_map.tiles
    planted = np.array([study.planted.get(t.slide_id) == (t.x, t.y) for t in tiles.itertuples()])
    points = tiles[["tsne_1", "tsne_2"]].to_numpy()
    distances = np.linalg.norm(points[planted, None] - points, axis=2)
    assert tiles["fold"][planted].nunique() == 4
    assert planted[distances.argsort(axis=1)[:, :6]].all()
    regions = result.latent_map.regions
    assert len(regions) and regions["tiles"].sum() == (tiles["region"] > 0).sum()
    assert all((out / name).is_file() for name in regions["gallery"])
