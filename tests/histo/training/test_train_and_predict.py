import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from histo.explain.cases import group_slides
from histo.jobs import Slurm
from histo.predict import predict_cases
from histo.train import check_training, train_model
from histo.training import folds
from histo.training.calibration import choose_threshold
from histo.training.model import load_model
from labels.core.errors import InputError, UsageError
from labels.core.samples import read_samples
from labels.core.stats import METRICS
from tests.builders.features import simulate_bags, write_npz, write_own
from tests.builders.slides import section, tiny_encoder, write_slide

QUICK = {"folds": 4, "epochs": 1}
STORED = Path(__file__).with_name("stored")
MARKUP = "<img src=x onerror=alert(1)>$\\x$"


def read(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def study(tmp_path_factory, cli):
    """Forty simulated patients from two sites, of whom 001 is indeterminate."""
    root = tmp_path_factory.mktemp("study")
    labels, bags = simulate_bags()
    labels.loc[1, "label"] = "indeterminate"
    labels = labels.assign(site=["north", MARKUP] * 20, biomarker=MARKUP, reason="why", defined_by="splice")
    labels.assign(derived_from_model=["yes"] + ["no"] * 39).to_csv(root / "labels.tsv", sep="\t", index=False)
    features = write_own(root / "features", bags)
    cli(
        "histo",
        "train",
        "--labels",
        root / "labels.tsv",
        "--features",
        features,
        "--out",
        root / "model",
        "--epochs",
        2,
    )
    return root


@pytest.fixture
def cohort(tmp_path):
    labels, bags = simulate_bags(24)
    return labels, bags, write_npz(tmp_path / "bags.npz", bags)


def test_training_writes_out_of_fold_predictions_and_their_metrics(study):
    rows, metrics = (
        read(study / "model/predictions.tsv"),
        json.loads((study / "model/metrics.json").read_text()),
    )
    assert list(rows)[:6] == ["patient_id", "sample_id", "label", "probability", "call", "fold"]
    assert rows["patient_id"].tolist() == [f"{number:03}" for number in range(40)]
    assert rows.loc[0, ["biomarker", "reason", "defined_by"]].tolist() == [MARKUP, "why", "splice"]
    tested = read(study / "model/splits.tsv").query("role == 'test'").set_index("patient_id")["fold"]
    assert rows["fold"].tolist() == tested[rows["patient_id"]].tolist()
    assert tested.nunique() == 10
    rows = rows.drop(1)
    assert metrics["auc"]["value"] == pytest.approx(
        roc_auc_score(rows["label"], rows["probability"].astype(float))
    )
    assert metrics["auc"]["value"] > 0.95
    assert metrics["accuracy"]["value"] == pytest.approx((rows["label"] == rows["call"]).mean())
    assert all(
        block[key].keys() == {"value", "low", "high"}
        for key in METRICS
        for block in (metrics, metrics["baseline"])
    )


def test_an_indeterminate_case_is_scored_but_never_trained_on(study):
    assert read(study / "model/splits.tsv").query("patient_id == '001'")["role"].tolist() == ["test"]
    assert read(study / "model/predictions.tsv")["call"][1] == "negative"


def test_the_report_and_card_say_what_the_model_rests_on(study, page):
    page.goto((study / "model/report.html").as_uri())
    text, card = page.inner_text("body"), (study / "model/model-card.md").read_text()
    for words in ("labels depend on an earlier model", "No tumour filter", "baseline", "research use"):
        assert words in text
        assert words in card
    assert MARKUP in text
    assert "Site alone predicts" in text
    assert r"\<img" in card


def test_a_training_patient_gets_the_fold_that_held_them_out(study):
    trained = read(study / "model/predictions.tsv")
    again = predict_cases(study / "model", features=study / "features").predictions
    assert again["probability"].tolist() == pytest.approx(
        trained["probability"].astype(float).tolist(), abs=1e-6
    )
    assert again[["call", "fold"]].to_numpy().tolist() == trained[["call", "fold"]].to_numpy().tolist()


def test_a_bag_that_no_fold_held_out_says_so(study):
    trained = read(study / "model/predictions.tsv").drop_duplicates("fold")
    sheet = pd.DataFrame({"slide_id": trained["patient_id"][:2], "patient_id": "merged"})
    rows = predict_cases(study / "model", features=study / "features", samples=sheet).predictions
    assert rows.query("out_of_fold == 'no'")[["patient_id", "fold"]].to_numpy().tolist() == [
        ["merged", "ensemble"]
    ]


def test_new_cases_get_the_ensemble_and_odd_ones_are_flagged(study, tmp_path, cli):
    labels, bags = simulate_bags(12, tiles=(15, 20), seed=1)
    bags = {f"new{name}": bag for name, bag in bags.items()} | {"odd": bags["001"] + 3}
    cli(
        "histo",
        "predict",
        "--model",
        study / "model",
        "--features",
        write_own(tmp_path / "new", bags),
        "--out",
        tmp_path / "out",
    )
    rows = read(tmp_path / "out/predictions.tsv")
    assert rows["call"][:12].tolist() == labels["label"].tolist()
    assert rows["unlike_training"].tolist() == ["no"] * 12 + ["yes"]
    assert set(rows["fold"]) == {"ensemble"}
    assert (rows["spread"].astype(float) > 0).all()


@pytest.mark.parametrize(
    ("width", "attrs", "message"),
    [
        (8, {"encoder": "other"}, "encoder other, not simulated"),
        (8, {"mpp": 1.0}, "microns per pixel 1.0, not 0.5"),
        (8, {"precision": "int8"}, "precision int8"),
        (9, {}, "feature width 9, not 8"),
    ],
)
def test_a_model_refuses_other_features(study, tmp_path, width, attrs, message):
    with pytest.raises(InputError, match=message):
        predict_cases(study / "model", features=write_own(tmp_path, {"new": np.ones((2, width))}, **attrs))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("model.json", b'"blend"', b'"os:system"'),
        ("model.json", b'"format_version": 1', b'"format_version": 99'),
        ("model.json", b'"prototypes": ', b'"prototypes": 99999999'),
        ("weights/fold-3.safetensors", b"centre", b"cent"),
    ],
)
def test_a_changed_model_folder_is_refused(study, tmp_path, file, old, new):
    model = shutil.copytree(study / "model", tmp_path / "model")
    (model / file).write_bytes((model / file).read_bytes().replace(old, new, 1))
    with pytest.raises(InputError):
        predict_cases(model, features=study / "features")


def test_a_model_and_features_stored_in_format_1_give_the_same_probability():
    rows = predict_cases(STORED / "model", features=STORED / "simulated.h5").predictions
    assert rows[["sample_id", "call"]].to_numpy().tolist() == [["simulated", "positive"]]
    assert rows["probability"][0] == pytest.approx(0.845177, abs=1e-5)


def test_nothing_is_learnt_from_the_test_fold(cohort, tmp_path):
    labels, bags, features = cohort
    first = train_model(labels, features=features, out=tmp_path / "a", **QUICK).predictions
    tested = set(first["patient_id"][first["fold"] == 0])
    changed = {name: 50 - 7 * bag if name in tested else bag for name, bag in bags.items()}
    train_model(labels, features=write_npz(tmp_path / "changed.npz", changed), out=tmp_path / "b", **QUICK)

    def learnt(run, fold):
        info = json.loads((tmp_path / run / "model.json").read_text())["folds"][fold]
        return info, (tmp_path / run / f"weights/fold-{fold}.safetensors").read_bytes()

    assert learnt("a", 0) == learnt("b", 0)
    assert learnt("a", 1) != learnt("b", 1)


def test_an_interrupted_run_resumes_to_the_same_result_whatever_the_row_order(cohort, tmp_path, monkeypatch):
    labels, _, features = cohort
    unbroken = train_model(labels, features=features, out=tmp_path / "a", **QUICK)
    fitted, fit_fold = [], folds.fit_fold

    def fail_once(plan, fold, device):
        fitted.append(fold)
        if len(fitted) == 3:
            raise KeyboardInterrupt
        fit_fold(plan, fold, device)

    monkeypatch.setattr(folds, "fit_fold", fail_once)
    with pytest.raises(KeyboardInterrupt):
        train_model(labels, features=features, out=tmp_path / "b", **QUICK)
    with pytest.raises(InputError, match="not a finished model"):
        predict_cases(tmp_path / "b", features=features)
    as_numbers = labels.assign(label=(labels["label"] == "positive").astype(int))[::-1]
    resumed = train_model(as_numbers, features=features, out=tmp_path / "b", **QUICK)
    assert fitted == [0, 1, 2, 2, 3]
    pd.testing.assert_frame_equal(resumed.predictions, unbroken.predictions, check_exact=True)


def test_folds_sent_elsewhere_carry_no_tiles_and_give_the_same_result(tmp_path, monkeypatch):
    labels, bags = simulate_bags(24, tiles=(500, 700))
    labels = labels.assign(site=["north", "south"] * 12)
    options = {"features": write_npz(tmp_path / "bags.npz", bags), "group_by": "site", "epochs": 1}
    here, sent = train_model(labels, out=tmp_path / "a", **options), []

    def run_copies(work, jobs, **_):
        sent.extend(map(pickle.dumps, jobs))
        return [work(pickle.loads(job), "cpu") for job in sent]

    monkeypatch.setattr(folds, "run_jobs", run_copies)
    there = train_model(labels, out=tmp_path / "b", slurm=Slurm(), **options)
    assert [len(job) < 20_000 for job in sent] == [True, True]
    pd.testing.assert_frame_equal(there.predictions, here.predictions, check_exact=True)
    assert here.predictions.groupby("site")["fold"].nunique().tolist() == [1, 1]


def test_a_bad_slide_is_listed_and_the_rest_finish(cohort, tmp_path, cli):
    labels, bags, _ = cohort
    labels.to_csv(tmp_path / "labels.csv", index=False)
    (write_own(tmp_path / "features", bags) / "005.h5").write_bytes(b"damaged")
    inputs = ["--features", tmp_path / "features", "--out"]
    cli(
        "histo",
        "train",
        "--labels",
        tmp_path / "labels.csv",
        "--architecture",
        "linear",
        *inputs,
        tmp_path / "a",
        ok=False,
    )
    cli("histo", "predict", "--model", tmp_path / "a", *inputs, tmp_path / "b", ok=False)
    for run in ("a", "b"):
        rows = read(tmp_path / run / "predictions.tsv")
        assert rows.query("call == ''")[["patient_id", "no_call_reason"]].to_numpy().tolist() == [
            ["005", "no_usable_slide"]
        ]
        assert "cannot be read" in read(tmp_path / run / "slides.tsv")["problem"][5]


def test_the_check_names_the_slides_that_training_would_use(cohort):
    assert check_training(cohort[0][:20], features=cohort[2]) == cohort[0]["patient_id"][:20].tolist()
    with pytest.raises(UsageError, match="no site"):
        check_training(cohort[0], features=cohort[2], group_by="site")


def test_an_empty_class_is_an_error_before_training(cohort, tmp_path):
    with pytest.raises(UsageError, match="Only 0 positive and 24 negative"):
        train_model(cohort[0].assign(label=0), features=cohort[2], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_first_papers_protocol_takes_one_threshold_from_the_test_folds(cohort, tmp_path):
    rows = train_model(
        cohort[0], features=cohort[2], out=tmp_path / "a", protocol="pareja", **QUICK
    ).predictions
    assert set(rows["threshold"]) == {choose_threshold(rows["label"] == "positive", rows["probability"])}
    again = predict_cases(tmp_path / "a", features=cohort[2]).predictions
    assert again["probability"].tolist() == pytest.approx(rows["probability"].tolist(), abs=1e-4)
    assert "flatters" in (tmp_path / "a/model-card.md").read_text()


def test_the_second_papers_protocol_reports_only_its_held_out_patients(cohort, tmp_path):
    rows = train_model(
        cohort[0], features=cohort[2], out=tmp_path / "a", protocol="valieris", epochs=1
    ).predictions
    assert (len(rows), set(rows["threshold"])) == (7, {0.5})
    again = predict_cases(tmp_path / "a", features=cohort[2]).predictions
    assert again["patient_id"][again["out_of_fold"] == "yes"].tolist() == rows["patient_id"].tolist()


@pytest.mark.parametrize("labelled", [True, False])
def test_a_continuous_target_is_predicted_in_its_own_units(tmp_path, labelled):
    labels, bags = simulate_bags(60)
    labels["score"] = [500 + 100 * bag[:, 0].mean() for bag in bags.values()]
    labels = labels.assign(site=["north", "south"] * 30).drop(columns=[] if labelled else ["label"])
    features = write_npz(tmp_path / "bags.npz", bags)
    run = train_model(labels, features=features, out=tmp_path / "a", target="score", **QUICK)
    assert run.metrics["regression"]["r2"]["value"] > 0.75
    assert ("auc" in run.metrics) == labelled == (run.predictions["call"] != "").all()
    again = predict_cases(run.folder, features=features).predictions
    assert again["prediction"].tolist() == pytest.approx(run.predictions["prediction"].tolist())


@pytest.mark.parametrize("shuffled", [False, True])
def test_real_stomach_embeddings_beat_the_baseline_and_shuffled_labels_give_chance(
    shared_data, tmp_path, shuffled
):
    folder = shared_data / "histology/tcga_embeddings"
    labels = pd.read_csv(folder / "stad_slides.csv").dropna(subset="msi_status").drop_duplicates("patient_id")
    positive = (labels["msi_status"] == "MSI-H").to_numpy()
    labels = labels[["patient_id"]].assign(
        label=np.random.default_rng(0).permutation(positive) if shuffled else positive
    )
    metrics = train_model(labels, features=folder / "stad.npz", out=tmp_path).metrics
    assert metrics["calibration_error"] <= 0.05
    if shuffled:
        assert metrics["auc"]["low"] < 0.5 < metrics["auc"]["high"]
    else:
        assert metrics["auc"]["value"] > max(0.78, metrics["baseline"]["auc"]["value"])


def test_slides_are_embedded_first_and_new_ones_in_the_same_way(tmp_path):
    for number in range(9):
        pixels = section(900, 900, (0, 0, 900, 900), seed=number, nuclei=0.1 + 0.4 * (number % 2))
        write_slide(tmp_path / ("new" if number == 8 else "slides") / f"s{number}.svs", pixels)
    labels = pd.DataFrame({"slide_id": [f"s{number}.svs" for number in range(8)], "label": [0, 1] * 4})
    options = {"architecture": "linear", "mpp": 1.0, **tiny_encoder(tmp_path)}
    run = train_model(labels, slides=tmp_path / "slides", out=tmp_path / "model", **options)
    assert run.predictions["call"].tolist() == ["negative", "positive"] * 4
    new = predict_cases(run.folder, slides=tmp_path / "new").predictions
    assert new[["sample_id", "call", "tiles"]].to_numpy().tolist() == [["s8", "negative", 4]]


def test_patients_who_share_a_slide_share_their_place_in_every_fold(tmp_path):
    labels, bags = simulate_bags()
    bags |= dict.fromkeys(["003", "006", "009"], bags["000"])
    run = train_model(
        labels, features=write_npz(tmp_path / "bags.npz", bags), out=tmp_path / "model", architecture="linear"
    )
    roles = read(run.folder / "splits.tsv").pivot(index="patient_id", columns="fold", values="role")
    assert len(roles.loc[["000", "003", "006", "009"]].drop_duplicates()) == 1
    assert len(run.predictions) == len(roles) == 40
    assert "000 = 003 = 006 = 009" in (run.folder / "report.html").read_text()


@pytest.mark.parametrize(("trained", "given"), [(True, False), (False, True), (True, True)])
def test_prediction_says_when_only_one_side_was_limited_to_regions(tmp_path, caplog, trained, given):
    labels, bags = simulate_bags()
    old, new = (
        write_own(tmp_path / name, bags, settings=json.dumps({"in_regions": limited}))
        for name, limited in (("old", trained), ("new", given))
    )
    train_model(labels, features=old, out=tmp_path / "model", architecture="linear", folds=4)
    predict_cases(tmp_path / "model", features=new)
    assert ("outlined regions" in caplog.text) == (trained != given)


def test_explaining_leaves_out_the_slides_that_training_did(tmp_path):
    labels, bags = simulate_bags()
    sheet = pd.DataFrame(
        {"patient_id": [*bags, "000"], "slide_id": [*bags, "frozen"], "prep": ["FFPE"] * 40 + ["OCT"]}
    )
    features = write_npz(tmp_path / "bags.npz", bags | {"frozen": bags["001"] + 1})
    run = train_model(
        labels,
        features=features,
        samples=sheet,
        include="prep=FFPE",
        out=tmp_path / "model",
        architecture="linear",
    )
    cases = group_slides(load_model(run.folder), sheet["slide_id"].tolist(), read_samples(sheet), None)
    assert cases["slides"].tolist() == [(name,) for name in bags]
