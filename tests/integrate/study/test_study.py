import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from integrate import run_study
from integrate.study.file import read_study
from labels import GenoslideError, InputError
from tests.builders.features import simulate_bags, write_npz
from tests.builders.slides import section, write_slide

STUDY = """\
name = "A <b>study</b>"

[cohort]
labels = "labels.tsv"
features = "bags.npz"
evidence = "evidence.tsv"

[train]
architecture = "linear"
folds = 4
"""
EXTERNAL = '\n[external."site/2"]\nlabels = "more.tsv"\nfeatures = "more.npz"\nevidence = "evidence.tsv"\n'


@pytest.fixture
def study(tmp_path):
    labels, bags = simulate_bags(patients=60)
    labels[:40].to_csv(tmp_path / "labels.tsv", sep="\t", index=False)
    labels[40:].to_csv(tmp_path / "more.tsv", sep="\t", index=False)
    write_npz(tmp_path / "bags.npz", dict(list(bags.items())[:40]))
    write_npz(tmp_path / "more.npz", dict(list(bags.items())[40:]))
    evidence = labels[["patient_id"]].assign(gene="CDH1", mechanism="splice", status="absent", biallelic="no")
    evidence.to_csv(tmp_path / "evidence.tsv", sep="\t", index=False)
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def redone(study):
    return [step.stage for step in run_study(study, out=study.parent / "out").steps if not step.reused]


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_rerun_redoes_only_what_changed(study):
    assert redone(study) == ["train", "audit"]
    (study.parent / "labels.tsv").touch()
    assert redone(study) == []
    edit(study.parent / "evidence.tsv", "absent", "found")
    assert redone(study) == ["audit"]
    (study.parent / "out/audit/cases.tsv").write_text("spoilt")
    assert redone(study) == ["audit"]
    edit(study, "folds = 4", "folds = 5")
    assert redone(study) == ["train", "audit"]


def test_an_external_cohort_is_predicted_and_audited_but_not_trained_on(study, page):
    study.write_text(STUDY + EXTERNAL)
    out = run_study(study, out=study.parent / "out").folder
    (cases,) = (pd.read_csv(path, sep="\t", dtype=str) for path in out.glob("external/*/audit/cases.tsv"))
    trained = pd.read_csv(out / "model/splits.tsv", sep="\t", dtype=str)
    assert set(cases["patient_id"]) == {f"{number:03}" for number in range(40, 60)}
    assert set(cases["patient_id"]).isdisjoint(trained["patient_id"])

    page.goto((out / "report.html").as_uri())
    assert page.inner_text("h1") == "A <b>study</b>"
    page.locator("a:has-text('Audit of the errors')").last.click()
    assert "/external/site_2" in page.url
    assert "false positive" in page.inner_text("main")


def test_a_cohort_that_cannot_join_stops_the_study_before_training(study):
    study.write_text(STUDY + EXTERNAL.replace("more.npz", "bags.npz"))
    with pytest.raises(GenoslideError, match=r"no slide of \[external.site/2\] joins"):
        run_study(study, out=study.parent / "out")
    assert not (study.parent / "out/model").exists()


def test_check_stops_before_the_long_work(study, cli):
    assert "ready to run" in cli("integrate", "run", study, "--out", study.parent / "out", "--check").output
    assert not (study.parent / "out/model").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("folds", "fold", "line 10: fold is not a setting of .train..\nDid you mean folds"),
        ("= 4", "= 4.5", "line 10: folds: '4.5' is not a valid integer"),
        ("= 4", "= [4, 5]", "line 10: folds: this takes one value"),
        ("bags.npz", "gone.npz", "line 5: features: .*gone.npz' does not exist"),
        ("[train]", "[training]", "line 8: training is not a known setting"),
        ('features = "bags.npz"', "", r"line 3: \[cohort\] names neither slides nor features"),
        ('labels = "labels.tsv"', "", "has nothing to train on"),
        ("[train]", "[slurm]\ncpu = 2\n[train]", "line 9: slurm.cpu"),
    ],
)
def test_a_fault_in_the_file_is_named_with_its_line(study, old, new, message):
    edit(study, old, new)
    with pytest.raises(InputError, match=message):
        read_study(study)


@pytest.mark.parametrize("name", ["cdh1", "hrd", "mmrd"])
def test_the_shipped_studies_pass_their_checks(shared_data, tmp_path, name):
    result = run_study(Path(__file__).parents[3] / "data" / f"{name}.toml", out=tmp_path, check=True)
    assert [step.stage for step in result.steps] == ["screen", "labels"]
    assert (pd.read_csv(tmp_path / "labels/labels.tsv", sep="\t")["label"] == "positive").sum() > 30


def test_an_external_cohort_with_labels_alone_is_evaluated(study):
    study.write_text(STUDY + EXTERNAL.replace('evidence = "evidence.tsv"', ""))
    assert redone(study) == ["train", "audit", "predict", "evaluate"]
    (folder,) = study.parent.glob("out/external/*")
    called = pd.read_csv(folder / "predictions/predictions.tsv", sep="\t")
    truth = pd.read_csv(study.parent / "more.tsv", sep="\t")["label"].isin([1, "positive"])
    auc = json.loads((folder / "evaluate/metrics.json").read_text())["auc"]["value"]
    assert auc == pytest.approx(roc_auc_score(truth, called["probability"]))
    assert redone(study) == []


def test_an_external_cohort_of_one_class_is_only_predicted(study):
    (study.parent / "more.tsv").write_text("patient_id\tlabel\n040\t0\n041\t0\nno-slide\t1\n")
    study.write_text(STUDY + EXTERNAL.replace('evidence = "evidence.tsv"', ""))
    assert redone(study) == ["train", "audit", "predict"]


def test_external_slides_are_not_embedded_by_guess_for_another_tools_features(study):
    write_slide(study.parent / "slides/a.svs", section(448, 224, (0, 0, 224, 224)))
    study.write_text(STUDY + '[external.b]\nslides = "slides"\n')
    with pytest.raises(GenoslideError, match="did not come from `histo embed`"):
        redone(study)


@pytest.fixture
def of_slides(study):
    edit(study, 'features = "bags.npz"', 'slides = "."')
    return study


def test_the_encoder_reaches_the_stage_that_reads_the_slides(of_slides):
    edit(of_slides, "folds = 4", 'encoder = "uni"\n[embed]\nmpp = 1.0')
    stages = read_study(of_slides).stages
    assert stages == {"train": {"architecture": "linear"}, "embed": {"encoder": "uni", "mpp": 1.0}}
    edit(of_slides, "linear", "topk-rnn")
    assert read_study(of_slides).stages["train"] == {"architecture": "topk-rnn", "encoder": "uni", "mpp": 1.0}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("mpp = 1.0\n[embed]\nmpp = 2.0", "mpp differs between"),
        ('[embed]\nnormalise = "macenko"', "line 11: topk-rnn .* cannot use normalise"),
        ('[external.b]\nfeatures = "more.npz"', "cannot use features"),
    ],
)
def test_what_a_model_of_pixels_cannot_use_is_refused_at_once(of_slides, more, message):
    edit(of_slides, 'architecture = "linear"\nfolds = 4', f'protocol = "valieris"\n{more}')
    with pytest.raises(InputError, match=message):
        read_study(of_slides)


def test_an_audit_that_could_not_run_stops_the_check(study):
    (study.parent / "evidence.tsv").write_text("patient_id\tmechanism\tstatus\nnobody\tsplice\tfound\n")
    with pytest.raises(GenoslideError, match="evidence: 0 of 1 matched"):
        run_study(study, out=study.parent / "out", check=True)
    edit(study, 'evidence = "evidence.tsv"', "[discover]")
    with pytest.raises(InputError, match="nothing to audit against"):
        run_study(study, out=study.parent / "out", check=True)


def test_a_broken_link_among_the_features_is_one_failed_slide(study):
    (study.parent / "bags").mkdir()
    (study.parent / "bags.npz").rename(study.parent / "bags/bags.npz")
    (study.parent / "bags/lost.npy").symlink_to(study.parent / "unmounted.npy")
    edit(study, "bags.npz", "bags")
    edit(study.parent / "labels.tsv", "\n000\t", "\nlost\t")
    assert run_study(study, out=study.parent / "out").failed_slides == ["lost"]


def test_an_external_cohorts_labels_may_name_its_slides(study):
    labels, bags = simulate_bags(patients=12, seed=1)
    labels = labels.assign(slide_id="slide " + labels["patient_id"], patient_id="X" + labels["patient_id"])
    labels.to_csv(study.parent / "more.tsv", sep="\t", index=False)
    write_npz(study.parent / "more.npz", {f"slide {name}": bag for name, bag in bags.items()})
    study.write_text(STUDY + EXTERNAL.replace('evidence = "evidence.tsv"', ""))
    assert redone(study) == ["train", "audit", "predict", "evaluate"]
    (file,) = study.parent.glob("out/external/*/predictions/predictions.tsv")
    assert pd.read_csv(file, sep="\t")["patient_id"].tolist() == labels["patient_id"].tolist()
