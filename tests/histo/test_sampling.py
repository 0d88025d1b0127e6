import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from histo.sampling import sample_until_settled


def by_mean(rows):
    return float(expit(4 * rows.mean()))


def by_top_ten(rows):
    return float(expit(2 * (np.sort(rows[:, 0])[-10:].mean() - 4.5)))


def sample(tiles, probability, seed=0):
    return sample_until_settled(len(tiles), lambda rows: probability(tiles[rows]), 0.5, seed)


def shifted_slide(rng):
    return rng.normal(rng.normal(0, 0.5), 1, (17_500, 1))


def slide_with_or_without_a_lesion(rng):
    tiles = rng.normal(size=(17_500, 1))
    tiles[: rng.choice([0, 0, 0, 100, 500, 3000])] += 6
    return tiles


@pytest.mark.parametrize(
    ("make", "probability"), [(shifted_slide, by_mean), (slide_with_or_without_a_lesion, by_top_ten)]
)
def test_five_times_fewer_tiles_leave_99_percent_of_calls_unchanged(make, probability):
    rng = np.random.default_rng(0)
    used, unchanged = [], []
    for seed in range(300):
        tiles = make(rng)
        early = sample(tiles, probability, seed)
        used.append(len(early))
        unchanged.append((probability(tiles[early]) >= 0.5) == (probability(tiles) >= 0.5))
    assert np.mean(unchanged) >= 0.99
    assert np.mean(used) <= 17_500 / 5


def test_a_slide_on_the_threshold_is_read_to_the_end():
    tiles = np.tile([[-1.0], [1.0]], (2000, 1))
    assert len(sample(tiles, by_mean)) == 4000


def test_a_model_of_top_tiles_stops_early_only_on_a_positive_call():
    used = [len(sample_until_settled(3000, lambda _, p=p: p, 0.5, by_top_tiles=True)) for p in (0.01, 0.99)]
    assert used == [3000, 512]


def test_a_sample_that_allows_no_call_is_never_settled():
    early = sample(np.zeros((3000, 1)), lambda _: float("nan"))
    assert len(early) == 3000


@given(st.integers(1, 3000), st.integers(0, 99))
def test_only_the_tiles_of_the_final_sample_are_ever_asked_for(count, seed):
    tiles = np.random.default_rng(seed).normal(size=(count, 1))
    asked = set()

    def probability(rows):
        asked.update(rows)
        return by_mean(tiles[rows])

    early = sample_until_settled(count, probability, 0.5, seed)
    assert asked <= set(early) <= set(range(count))
    assert min(count, 512) <= len(early) == len(set(early))
