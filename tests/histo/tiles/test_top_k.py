from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

from histo.models.base import FitSettings, FoldData
from histo.models.rnn import Aggregator, TopKRNN
from histo.tiles import epochs, recipes
from histo.tiles.bags import score_rows
from histo.tiles.scorers import PixelScorer, TileScorer
from histo.tiles.topk import Labelled, train_top_k

PLANTED = 10


def planted_bags(count, seed, size=200):
    """Every second bag has a signal in its first ten tiles."""
    rng = np.random.default_rng(seed)
    targets = np.arange(count)[:, None] % 2.0
    bags = rng.normal(size=(count, size, 16)).astype(np.float32)
    bags[1::2, :PLANTED, :4] += 2
    return Labelled(list(bags), targets)


def all_scores(scorer, bags):
    return score_rows(scorer, bags, [np.arange(len(bag)) for bag in bags])


def brief(recipe, count, **changes):
    return replace(recipe, schedule=replace(recipe.schedule, epochs=count, patience=None, **changes))


@pytest.mark.parametrize("warm_start", [True, False])
def test_slide_labels_alone_find_the_planted_tiles(warm_start):
    scorer = TileScorer(16, 1)
    recipe = replace(brief(recipes.ON_FEATURES, 30, learning_rate=0.02), warm_start=warm_start)
    train_top_k(scorer, planted_bags(60, 0), planted_bags(20, 1), recipe)
    scores = np.concatenate(all_scores(scorer, planted_bags(20, 2).bags[1::2]))
    assert roc_auc_score(np.tile(np.arange(200) < PLANTED, 10), scores) > 0.97


def test_each_class_finds_its_own_tiles_and_unknown_targets_teach_nothing():
    def cohort(seed):
        rng = np.random.default_rng(seed)
        bags = rng.normal(size=(90, 100, 16)).astype(np.float32)
        bags[1::3, :10, :4] += 2.5
        bags[2::3, :10, :4] += 2.5
        bags[2::3, 10:20, 4:8] += 2.5
        return Labelled(list(bags), np.tile([[0, 0], [1, 0], [np.nan, 1]], (30, 1)))

    scorer = TileScorer(16, 2)
    train_top_k(scorer, cohort(0), cohort(1), brief(recipes.ON_FEATURES, 20, learning_rate=0.02))
    scores = np.concatenate(all_scores(scorer, cohort(2).bags[2::3]))
    kind = np.tile(np.arange(100) // 10, 30)
    assert roc_auc_score(kind == 0, scores[:, 0]) > 0.95
    assert roc_auc_score(kind == 1, scores[:, 1]) > 0.95


def test_the_recurrence_is_the_papers():
    aggregator = Aggregator(512)
    for weights in aggregator.parameters():
        nn.init.normal_(weights, std=0.05)
    w_in, w_state, b_in, b_state, w_out, b_out = (
        weights.detach().numpy() for weights in aggregator.parameters()
    )
    tiles = np.random.default_rng(0).normal(size=(10, 512)).astype(np.float32)
    state = np.zeros(128)
    for tile in tiles[:7]:
        state = np.maximum(0, w_in @ tile + b_in + w_state @ state + b_state)
    logit = aggregator(torch.from_numpy(tiles)[None], torch.tensor([7]))
    assert logit.item() == pytest.approx((w_out @ state + b_out).item(), abs=1e-4)


def test_the_rnn_can_start_as_the_mean_of_the_tile_logits():
    torch.manual_seed(0)
    aggregator, head, tiles = Aggregator(16), nn.Linear(16, 1), torch.randn(20, 10, 16)
    aggregator.initialise(0)
    aggregator.start_as_mean(head, 10)
    torch.testing.assert_close(aggregator(tiles, torch.full((20,), 10)), head(tiles).mean(1))


def fitted(bags, targets, **settings):
    data = FoldData(bags, targets[:, 0], np.arange(len(bags)) // 2 % 3)
    return TopKRNN.fit(data, FitSettings(**settings)).model


def test_bags_smaller_than_k_train_and_score_alike_alone_or_in_company():
    def ragged(cohort):
        return [bag[: 1 + index % 13] for index, bag in enumerate(cohort.bags)], cohort.targets

    model = fitted(*ragged(planted_bags(90, 0)))
    bags, targets = ragged(planted_bags(40, 2))
    together = model.score(bags)
    assert roc_auc_score(targets, together) > 0.95
    assert [model.score([bag])[0] for bag in bags] == pytest.approx(together, rel=1e-4, abs=1e-4)
    assert model.score([bag[::-1] for bag in bags]) == pytest.approx(together, rel=1e-4, abs=1e-4)


def test_the_explanation_points_at_the_planted_tiles():
    cohort, bag = planted_bags(90, 0), planted_bags(2, 1).bags[1]
    model = fitted(cohort.bags, cohort.targets)
    view = model.explain(bag)
    assert view.attention.sum() == pytest.approx(1)
    assert view.attention[:PLANTED].sum() >= 0.7
    assert view.scores[3] == pytest.approx(model.score([bag[[3] * 10]])[0], abs=1e-4)


def test_the_loss_matches_torchs_weighted_two_class_cross_entropy():
    logits, targets = torch.tensor([[2.0], [-1.0], [0.3]]), torch.tensor([[1.0], [1.0], [0.0]])
    expected = nn.CrossEntropyLoss(torch.tensor([0.05, 0.95]))(
        torch.cat([torch.zeros(3, 1), logits], dim=1), targets[:, 0].long()
    )
    loss = epochs.weighted_loss(logits, targets, torch.tensor([0.95]))
    assert loss.item() == pytest.approx(expected.item())


def test_the_best_epoch_is_kept_and_patience_ends_training():
    network = nn.Linear(1, 1)
    scores = iter([0.9, 0.4, 0.6, 0.5, 0.1])
    history = epochs.run_epochs(
        network,
        replace(recipes.RNN, patience=2),
        lambda epoch, _: nn.init.constant_(network.bias, epoch),
        lambda: next(scores),
    )
    assert (history.best_epoch, history.tune_scores[1:]) == (2, [0.9, 0.4, 0.6, 0.5])
    assert network.bias.item() == 2


class Interrupting:
    """A bag that counts its reads, and stands in for Ctrl-C after `allowed` of them."""

    def __init__(self, tiles, allowed=np.inf):
        self.tiles, self.allowed, self.reads = tiles, allowed, 0

    def __len__(self):
        return len(self.tiles)

    def __getitem__(self, rows):
        self.reads += 1
        if self.reads > self.allowed:
            raise KeyboardInterrupt
        return self.tiles[rows]


@pytest.mark.parametrize("warm_start", [True, False])
def test_interrupted_training_from_pixels_resumes_to_the_same_weights(tmp_path, monkeypatch, warm_start):
    monkeypatch.setattr(epochs, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    tiles = np.random.default_rng(0).integers(200, size=(8, 12, 8, 8, 3), dtype=np.uint8)
    tiles[1::2, :3] += 50
    targets = np.arange(8)[:, None] % 2.0
    recipe = brief(recipes.ON_PIXELS, 6, learning_rate=0.01)
    recipe = replace(recipe, k=2, candidates=5, warm_start=warm_start)

    def run(first, checkpoint):
        torch.manual_seed(0)
        layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        body = nn.Sequential(*layers)
        body.register_forward_pre_hook(lambda _, given: given[0].permute(0, 3, 1, 2) / 255)
        scorer = PixelScorer(body, 4, 1)
        train, tune = Labelled([first, *tiles[1:]], targets), Labelled(list(tiles), targets)
        return train_top_k(scorer, train, tune, recipe, checkpoint=checkpoint), scorer.state_dict()

    whole, resumed = Interrupting(tiles[0]), Interrupting(tiles[0])
    history, weights = run(whole, None)
    with pytest.raises(KeyboardInterrupt):
        run(Interrupting(tiles[0], allowed=7), tmp_path / "state")
    resumed_history, resumed_weights = run(resumed, tmp_path / "state")
    assert resumed_history == history
    torch.testing.assert_close(resumed_weights, weights, rtol=0, atol=0)
    assert 0 < resumed.reads <= whole.reads - 6
