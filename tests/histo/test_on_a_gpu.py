"""A GPU against the CPU. The other tests also use a GPU when there is one."""

import numpy as np
import pytest
import torch

from histo.embed import embed_slides
from histo.encoders.source import find_encoder
from histo.features.bags import Bag
from histo.models.base import FitSettings, FoldData, load_architecture
from histo.slides.reader import Slide
from tests.builders.features import read_features, simulate_bags
from tests.builders.slides import tiny_encoder, tissue, write_slide

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def fold_of(bags, targets):
    return FoldData(bags, np.array(targets, float), np.arange(len(bags)) // 3 % 3)


@pytest.fixture(scope="module")
def features():
    labels, bags = simulate_bags(36)
    return fold_of([Bag.of(bag) for bag in bags.values()], labels["label"] == "positive")


@pytest.mark.parametrize("precision", ["auto", "bf16", "fp32"])
def test_features_match_the_cpus_tile_for_tile(tmp_path, precision):
    tiny, slide = tiny_encoder(tmp_path), write_slide(tmp_path / "a.svs", tissue(224 * 20, 224 * 15))
    embed_slides(slide, out=tmp_path / "out", **tiny, device="cuda", precision=precision)
    stored = read_features(tmp_path / "out/a.h5")
    with Slide(slide) as opened, torch.no_grad():
        expected = find_encoder(**tiny).build()(torch.from_numpy(opened.read_tiles(stored.coords, 224)))
    assert len(expected) == 300
    assert torch.cosine_similarity(torch.from_numpy(stored.features), expected).min() > 0.999


@pytest.mark.parametrize(
    ("name", "protocol"),
    [("blend", "default"), ("attention", "default"), ("attention", "pareja"), ("topk-rnn", "default")],
)
def test_a_seed_repeats_and_the_model_scores_alike_on_a_cpu(features, name, protocol):
    settings = FitSettings(protocol, device="cuda:0", epochs=3)
    first, second = (load_architecture(name).fit(features, settings).model for _ in range(2))
    scores, view = first.score(features.bags), first.explain(features.bags[0])
    assert np.array_equal(scores, second.score(features.bags))
    assert first.cpu().score(features.bags) == pytest.approx(scores, abs=5e-3)
    assert first.explain(features.bags[0]).scores == pytest.approx(view.scores, abs=5e-3)


def test_a_seed_repeats_from_pixels(tmp_path):
    bags = [np.stack([tissue(224, 224, 4 * n + k, 0.2 + n % 2 / 5) for k in range(4)]) for n in range(18)]
    tiny = {name: str(value) for name, value in tiny_encoder(tmp_path).items()}
    settings = FitSettings("valieris", device="cuda:0", epochs=2, top_k=2, **tiny)
    data = fold_of(bags, np.arange(18) % 2)
    first, second = (load_architecture("topk-rnn").fit(data, settings).model for _ in range(2))
    assert np.array_equal(first.score(bags), second.score(bags))
