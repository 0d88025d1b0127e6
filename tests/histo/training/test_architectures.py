import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from histo.features.bags import Bag
from histo.models import attention, ridge
from histo.models.attention import Attention
from histo.models.base import FitSettings, FoldData, load_architecture
from histo.models.blend import Blend, blend_weights
from histo.models.linear import MeanPool
from histo.tiles import epochs
from tests.builders.features import simulate_bags


def fold_data(patients=36, **options):
    labels, bags = simulate_bags(patients, **options)
    targets = (labels["label"] == "positive").to_numpy(float)
    return FoldData([Bag.of(bag) for bag in bags.values()], targets, np.arange(patients) // 3 % 3)


def test_the_aggregator_has_the_papers_size():
    assert sum(weights.numel() for weights in Attention(512).parameters()) == 529_413


def test_the_aggregator_sums_four_heads_of_pooled_values():
    model, bags = Attention(8).eval(), fold_data(3).bags
    for bag, score in zip(bags, model.score(bags), strict=True):
        keys = model.activation(model.first(bag.read()))
        values = model.activation(model.second(keys))
        pooled = sum(torch.softmax(keys @ head, 0) @ values for head in model.heads.weight)
        assert score == pytest.approx(model.output(pooled)[0].item(), abs=1e-5)


def test_a_batch_in_blocks_has_the_gradient_of_the_whole_batch(monkeypatch):
    model, data = Attention(8), fold_data(6)
    model.dropout.p = 0
    logits = model([bag.read() for bag in data.bags])
    torch.nn.BCEWithLogitsLoss()(logits, torch.tensor(data.targets).float()).backward()
    whole = model.first.weight.grad.clone()
    model.zero_grad()
    monkeypatch.setattr(attention, "TILES_AT_ONCE", 25)
    model._add_gradients(data.bags, data.targets, continuous=False)
    assert torch.allclose(model.first.weight.grad, whole, atol=1e-6)


def test_attention_resumes_inside_a_fold(tmp_path, monkeypatch):
    data, settings = fold_data(18), FitSettings("pareja", epochs=4, checkpoints=tmp_path)
    merits = iter([1, 2, 3, 4, 1, 2, KeyboardInterrupt(), 3, 4])

    def scripted(*_):
        if isinstance(merit := next(merits), KeyboardInterrupt):
            raise merit
        return merit

    monkeypatch.setattr(attention, "tune_merit", scripted)
    monkeypatch.setattr(epochs, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    unbroken = Attention.fit(data, FitSettings("pareja", epochs=4))
    with pytest.raises(KeyboardInterrupt):
        Attention.fit(data, settings)
    assert np.array_equal(Attention.fit(data, settings).held_out, unbroken.held_out, equal_nan=True)


def test_the_baseline_is_scikit_learns_balanced_logistic_regression():
    data = fold_data()
    means = np.stack([bag.read().numpy().mean(0) for bag in data.bags])
    peer = make_pipeline(StandardScaler(), LogisticRegression(alpha=10, class_weight="balanced"))
    expected = peer.fit(means, data.targets).decision_function(means)
    assert MeanPool.fit(data, FitSettings()).model.score(data.bags) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("width", [5, 100])
def test_ridge_agrees_with_scikit_learn_in_both_forms(width, monkeypatch):
    monkeypatch.setattr(ridge, "PENALTIES", (0.3,))
    data, features = fold_data(), np.random.default_rng(0).normal(3, 2, size=(36, width))
    peer = make_pipeline(StandardScaler(), Ridge(alpha=0.3 * width)).fit(features, data.targets)
    fitted = ridge.fit_ridge(torch.tensor(features), torch.ones(width), data)
    scores = (torch.tensor(features) @ fitted.weights + fitted.bias).numpy()
    assert scores + data.targets.mean() == pytest.approx(peer.predict(features), abs=1e-5)


def test_the_blend_drops_useless_members_and_shares_between_like_ones():
    rng = np.random.default_rng(0)
    targets, noise = rng.normal(size=200), rng.normal(size=(200, 3))
    assert blend_weights(noise + np.outer(targets, [0, 1, 0]), targets)[0][1] > 0.9
    assert blend_weights(noise + targets[:, None], targets)[0] == pytest.approx([1 / 3] * 3, abs=0.05)


@pytest.mark.parametrize("name", ["blend", "attention", "linear"])
def test_planted_tiles_get_the_highest_scores(name):
    data = fold_data(tiles=(20, 20))
    model = load_architecture(name).fit(data, FitSettings(epochs=3)).model
    view, planted = model.explain(data.bags[0]), np.arange(20) < 6
    assert roc_auc_score(planted, view.scores) > 0.9
    assert len(view.vectors) == 20
    if name != "linear":
        assert view.attention.sum() == pytest.approx(1, abs=1e-5)
    if name == "blend":
        assert view.attention[planted].sum() > 0.5


def test_the_blend_sees_what_the_mean_cannot():
    """Half of a positive's tiles move each way, so its mean does not move."""
    train, test = (fold_data(60, tiles=(20, 20), shift=0, seed=seed) for seed in (0, 1))
    for data in (train, test):
        for bag, target in zip(data.bags, data.targets, strict=True):
            bag.read()[:, 0] += torch.tensor([-2.0, 2.0] * 10) * target
    blend, mean = (kind.fit(train, FitSettings()).model.score(test.bags) for kind in (Blend, MeanPool))
    assert roc_auc_score(test.targets, blend) > 0.95
    assert roc_auc_score(test.targets, mean) < 0.7


@pytest.mark.parametrize("name", ["blend", "attention", "linear"])
@pytest.mark.parametrize("make", [lambda rng: rng.normal(size=(1, 1)), lambda rng: np.ones((3, 2))])
def test_one_tile_of_one_feature_and_constant_features_give_finite_scores(name, make):
    rng = np.random.default_rng(0)
    bags = [Bag.of(make(rng).astype(np.float32)) for _ in range(6)]
    fit = load_architecture(name).fit(
        FoldData(bags, np.arange(6) % 2.0, np.arange(6) // 2), FitSettings(epochs=1)
    )
    assert np.isfinite([*fit.model.score(bags), *fit.held_out[:2]]).all()
