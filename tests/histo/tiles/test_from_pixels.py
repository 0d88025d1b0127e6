import json

import numpy as np
import pandas as pd
import pytest
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score

from histo import early_stop, sampling
from histo.embed import embed_slides
from histo.encoders.extractor import load_extractor
from histo.predict import predict_cases
from histo.slides.finding import find_slides
from histo.tiles import epochs, topk
from histo.tiles.diagnoses import read_diagnoses
from histo.tiles.extractor import train_extractor
from histo.tiles.pixels import PixelBag, find_tiles
from histo.tiles.scorers import PixelScorer
from histo.train import train_model
from histo.training.model import load_model
from labels.core.errors import InputError, UsageError
from tests.builders.features import read_features, read_scores
from tests.builders.slides import damage_tile, tiny_encoder, tissue, write_slide

TILE = 224
NAMES = [f"{number:03}" for number in range(16)]
LABELS = pd.DataFrame({"patient_id": NAMES, "label": [0, 1] * 8})
DIAGNOSES = pd.DataFrame({"slide_id": NAMES, "diagnosis": ["Benign", "invasive"] * 8})


def planted_slide(path, planted, columns=3, rows=2, seed=0):
    """Stroma with few nuclei, and crowded nuclei in the tiles numbered `planted`."""
    kinds = [tissue(TILE, TILE, 100 * seed + n, 0.6 if n in planted else 0.15) for n in range(columns * rows)]
    pixels = np.vstack([np.hstack(kinds[row * columns : (row + 1) * columns]) for row in range(rows)])
    return write_slide(path, pixels)


def planted_in(number):
    return [number // 2 % 6, (number // 2 + 2) % 6] if number % 2 else []


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pixels")
    for number, name in enumerate(NAMES):
        planted_slide(folder / "slides" / f"{name}.svs", planted_in(number), seed=number)
    planted_slide(folder / "large" / "tumour.svs", range(0, 64, 2), 8, 8, seed=20)
    planted_slide(folder / "large" / "benign.svs", [], 8, 8, seed=21)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GENOSLIDE_CACHE", str(folder / "cache"))
        yield folder


@pytest.fixture(scope="module")
def tiny(work):
    return tiny_encoder(work)


@pytest.fixture(scope="module")
def fine_tuned(work, tiny):
    options = {"architecture": "topk-rnn", "folds": 4, "epochs": 1, "top_k": 2}
    return train_model(LABELS, slides=work / "slides", out=work / "model", **options, **tiny)


@pytest.fixture(scope="module")
def extractor(work, tiny):
    return train_extractor(work / "slides", DIAGNOSES, out=work / "extractor", epochs=2, top_k=2, **tiny)


def test_a_bag_reads_the_right_pixels_across_slides(work):
    found, _ = find_tiles(find_slides([work / "slides" / "000.svs", work / "slides" / "001.svs"]))
    tiles = PixelBag(list(found.values()))[np.array([1, 5, 6, 7, 8])]
    expected = [
        tissue(TILE, TILE, *kind) for kind in [(1, 0.15), (5, 0.15), (100, 0.6), (101, 0.15), (102, 0.6)]
    ]
    assert np.abs(tiles - np.array(expected, float)).mean(axis=(1, 2, 3)).max() < 12


def test_fine_tuning_finds_the_planted_tiles_of_held_out_slides(work, fine_tuned):
    assert fine_tuned.metrics["auc"]["value"] == 1
    model, (found, _) = load_model(work / "model"), find_tiles(find_slides(work / "slides"))
    for number in range(1, 16, 2):
        view = model.explain(PixelBag([found[NAMES[number]]]), model.fold_of(NAMES[number]))
        assert np.flatnonzero(view.attention).tolist() == sorted(planted_in(number))


def test_the_stored_model_repeats_its_out_of_fold_predictions(work, fine_tuned):
    again = predict_cases(work / "model", slides=work / "slides").predictions
    assert again["probability"].tolist() == pytest.approx(
        fine_tuned.predictions["probability"].tolist(), abs=0.01
    )


def test_the_valieris_protocol_splits_70_30_and_trains_the_whole_network(work, tiny, cli):
    LABELS.to_csv(work / "labels.csv", index=False)
    given = ["--labels", work / "labels.csv", "--slides", work / "slides", "--out", work / "valieris"]
    cli(
        "histo",
        "train",
        *given,
        "--protocol",
        "valieris",
        "--epochs",
        2,
        "--encoder",
        tiny["encoder"],
        "--weights",
        tiny["weights"],
    )
    roles = pd.read_csv(work / "valieris" / "splits.tsv", sep="\t")["role"]
    assert roles.value_counts().to_dict() == {"train": 12, "test": 4}
    scorer = load_model(work / "valieris").scorers[0]
    assert (scorer.k, scorer.aggregator.recurrence.hidden_size) == (10, 128)

    assert not scorer.tiles.body.backbone.conv1[0].weight.equal(load_file(tiny["weights"])["conv1.0.weight"])


def test_embed_stores_an_extractors_scores_and_patients(work, extractor):
    embed_slides(work / "large", out=work / "scored", encoder=work / "extractor")
    stored = read_features(work / "scored" / "tumour.h5")
    scores, classes, seen = read_scores(work / "scored" / "tumour.h5")
    assert (stored.features.shape, classes, seen) == ((64, 512), ["invasive"], NAMES)
    assert roc_auc_score(np.arange(64) % 2 == 0, scores[:, 0]) == 1
    tuned = extractor.slides.query("role == 'tune'").iloc[-1]
    embed_slides(work / "slides" / f"{tuned['slide_id']}.svs", out=work / "one", encoder=work / "extractor")
    top = read_scores(work / "one" / f"{tuned['slide_id']}.h5")[0].max()
    assert top == pytest.approx(tuned["invasive_score"], abs=0.03)


def test_an_interrupted_extractor_resumes_to_the_same_weights(work, tiny, extractor, monkeypatch):
    train_epoch, trained = topk._Trainer.train_epoch, []

    def interrupted_once(self, epoch, optimiser):
        trained.extend([epoch] if isinstance(self.scorer, PixelScorer) else [])
        if trained == [1, 2]:
            raise KeyboardInterrupt
        train_epoch(self, epoch, optimiser)

    monkeypatch.setattr(epochs, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(topk._Trainer, "train_epoch", interrupted_once)
    options = {"out": work / "resumed", "epochs": 2, "top_k": 2, **tiny}
    with pytest.raises(KeyboardInterrupt):
        train_extractor(work / "slides", DIAGNOSES, **options)
    assert not (work / "resumed" / "extractor.json").exists()
    train_extractor(work / "slides", DIAGNOSES, **options)
    assert trained == [1, 2, 2]
    weights = [(work / name / "extractor.safetensors").read_bytes() for name in ("resumed", "extractor")]
    assert weights[0] == weights[1]


def test_se_resnet_50_learns_three_classes_and_a_damaged_slide_is_listed(tmp_path, cli):
    kinds = ["benign", "Pre-malignant", "DCIS", "invasive"] * 2 + ["benign"]
    for number in range(9):
        planted_slide(tmp_path / "slides" / f"{number}.svs", [], 1, 1, seed=number)
    damage_tile(tmp_path / "slides" / "8.svs", 0)
    pd.DataFrame({"slide": range(9), "diagnosis": kinds}).to_csv(tmp_path / "kinds.csv", index=False)
    given = [
        "--slides",
        tmp_path / "slides",
        "--diagnoses",
        tmp_path / "kinds.csv",
        "--out",
        tmp_path / "out",
    ]
    assert (
        "Left out: 8."
        in cli("histo", "train-extractor", *given, "--from-scratch", "--epochs", 1, ok=False).output
    )
    config = json.loads((tmp_path / "out" / "extractor.json").read_text())
    assert (config["backbone"], config["width"]) == ("seresnet50", 512)
    assert config["classes"] == ["premalignant", "in_situ", "invasive"]
    assert load_extractor(tmp_path / "out").embedding[0].in_features == 2048


def test_a_worst_diagnosis_says_nothing_of_lesser_lesions():
    kinds = pd.DataFrame(
        {"slide_id": ["a.svs", "b", "c", "d"], "diagnosis": ["benign", "In situ", "ILC", ""]}
    )
    expected = [[0, 0, 0], [np.nan, 1, 0], [np.nan, np.nan, 1]]
    np.testing.assert_array_equal(read_diagnoses(kinds).loc[["a", "b", "c"]], expected)
    columns = pd.DataFrame({"slide_id": ["a", "b"], "Invasive": ["yes", "0"], "in situ": ["", "1"]})
    np.testing.assert_array_equal(read_diagnoses(columns), [[np.nan, np.nan, 1], [np.nan, 1, 0]])
    with pytest.raises(InputError, match=r"line 3.*a has a second, different diagnosis"):
        read_diagnoses(columns.assign(slide_id="a"))


@pytest.mark.parametrize(
    "diagnoses", [DIAGNOSES.assign(diagnosis="invasive"), DIAGNOSES.assign(slide_id="x")[:1]]
)
def test_an_extractor_needs_slides_with_and_without_carcinoma(work, diagnoses):
    with pytest.raises(UsageError, match="0 have slides without"):
        train_extractor(work / "slides", diagnoses, out=work / "never")


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(sampling, "FIRST_LOOK", 16)
    monkeypatch.setattr(sampling, "FEWEST_FOR_NEGATIVE", 32)


@pytest.fixture(scope="module")
def frozen(work, tiny):
    return train_model(
        LABELS, slides=work / "slides", out=work / "frozen", architecture="linear", folds=4, **tiny
    )


@pytest.mark.parametrize("kind", ["frozen", "fine_tuned"])
def test_early_stopping_gives_the_same_calls_from_fewer_tiles(
    work, small_samples, kind, request, tmp_path, cli
):
    model = request.getfixturevalue(kind).folder
    slides = [work / "large", work / "slides" / "003.svs"]
    whole = predict_cases(model, slides=slides).predictions
    given = [part for path in slides for part in ("--slides", path)]
    cli("histo", "predict", "--model", model, *given, "--early-stop", "--out", tmp_path)
    early = pd.read_csv(tmp_path / "predictions.tsv", sep="\t")
    assert early["call"].tolist() == whole["call"].tolist() == ["positive", "negative", "positive"]
    assert early["probability"][0] == pytest.approx(whole["probability"][0], abs=0.01)
    counts = pd.read_csv(tmp_path / "slides.tsv", sep="\t")
    assert counts["tiles_total"].tolist() == [6, 64, 64]
    assert counts["tiles_sampled"].tolist() == [6, 32 if kind == "frozen" else 64, 16]


def test_early_stopping_lists_a_damaged_slide_and_uses_the_patients_other(work, frozen, tmp_path):
    for name in "ab":
        planted_slide(tmp_path / f"{name}.svs", [0, 1])
    damage_tile(tmp_path / "a.svs", 1)
    sheet = pd.DataFrame({"patient_id": "p", "slide_id": ["a", "b"]})
    result = predict_cases(frozen.folder, slides=tmp_path, samples=sheet, early_stop=True)
    assert "damaged" in result.failures["a"]
    assert result.predictions[["call", "tiles"]].to_numpy().tolist() == [["positive", 6]]


def test_early_stopping_resumes_without_embedding_again(work, frozen, small_samples, tmp_path, monkeypatch):
    encode, embedded, interruptions = early_stop._Frozen.encode, [], [KeyboardInterrupt]

    def interrupted_once(self, tiles, fold):
        if sum(embedded) == uninterrupted["tiles"][0] and interruptions:
            raise interruptions.pop()
        embedded.append(len(tiles))
        return encode(self, tiles, fold)

    options = {"slides": work / "large", "early_stop": True}
    uninterrupted = predict_cases(frozen.folder, **options).predictions
    monkeypatch.setattr(early_stop._Frozen, "encode", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        predict_cases(frozen.folder, out=tmp_path, **options)
    resumed = predict_cases(frozen.folder, out=tmp_path, **options).predictions
    pd.testing.assert_frame_equal(resumed, uninterrupted)
    assert sum(embedded) == resumed["tiles"].sum()


def test_early_stopping_reads_all_of_a_slide_before_saying_it_has_no_invasive_tile(
    work, extractor, small_samples, tmp_path
):
    for number in range(8):
        planted_slide(tmp_path / "slides" / f"n{number}.svs", range(1 + number % 2), 2, 1, seed=30 + number)
    labels = pd.DataFrame({"patient_id": [f"n{number}" for number in range(8)], "label": [0, 1] * 4})
    options = {"architecture": "linear", "folds": 4, "encoder": work / "extractor", "tile_threshold": 0.5}
    train_model(labels, slides=tmp_path / "slides", out=tmp_path / "model", **options)
    slides = [work / "large" / "benign.svs", work / "slides" / "001.svs"]
    rows = predict_cases(tmp_path / "model", slides=slides, early_stop=True, out=tmp_path / "new").predictions
    assert rows[["tiles", "no_call_reason", "out_of_fold"]].to_numpy().tolist() == [
        [2, "", "no"],
        [0, "no_invasive_tile", "yes"],
    ]
    assert pd.read_csv(tmp_path / "new" / "slides.tsv", sep="\t")["tiles_sampled"].tolist() == [6, 64]
