import numpy as np
import pandas as pd
import pytest

from integrate import profile_classes
from integrate.audit.annotations import read_annotations
from integrate.profile.traits import annotation_traits
from labels import GenoslideError
from labels.core.samples import SampleSheet
from tests.builders.audits import evidence, predictions, write
from tests.builders.discovery import maf, mutations, segments

CALLED = predictions(tp=20, tn=60).drop(columns=["label", "fold"])
SAMPLES = CALLED["sample_id"].tolist()
POSITIVE = np.arange(80) < 20
SILENCED = (np.arange(80) < 15) | (np.arange(80) == 79)
NOISE = np.random.default_rng(0).random((3, 80))
BETAS = pd.DataFrame({"MLH1": 0.6 * SILENCED + 0.2 * NOISE[0]}, SAMPLES)
RNA = pd.DataFrame(
    {
        "MLH1|4292": 9 - 6 * SILENCED + NOISE[1],
        "GZMA": POSITIVE + NOISE[1],
        "PRF1": 1000 * (POSITIVE + NOISE[2]),
    },
    SAMPLES,
)
COUNTS = ["positive_found", "positive_assessed", "negative_found", "negative_assessed"]


@pytest.fixture(scope="module")
def profiled(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("profile")
    calls = [mutations(SAMPLES, np.where(POSITIVE, 300, 30)), maf(SAMPLES[:4], "MSH2", "2", 47_700_000)]
    calls.append(maf(SAMPLES[3:6], "MSH2", "2", 47_700_500, "Missense_Mutation"))
    files = write(
        folder,
        predictions=CALLED,
        mutations=pd.concat(calls),
        segments=segments(*((s, "2", 1, 10**8, 1, int(n > 1)) for n, s in enumerate(SAMPLES[:70]))),
        evidence=evidence(("TP-0", "germline", "found", "yes"), ("TN-0", "germline", "absent"), gene="MSH6"),
        expression=RNA.T.reset_index(),
        methylation=BETAS.reset_index(),
        annotations=pd.DataFrame(
            {"id": SAMPLES, "MSI.status": np.where(SILENCED, "MSI-H", "MSS"), "<i>age": 70 * NOISE[2]}
        ),
    )
    cli(
        "integrate",
        "profile",
        *(part for file in files for part in (f"--{file.stem}", file)),
        "--out",
        folder / "out",
    )
    return folder / "out"


def test_each_section_has_the_planted_counts(profiled):
    rows = pd.read_csv(profiled / "profile.tsv", sep="\t", index_col="feature")
    expected = {
        "MLH1 promoter methylation": ["silencing", 15, 20, 1, 60],
        "MSI.status: MSI-H": ["msi", 15, 20, 1, 60],
        "MSH2 truncating mutation": ["lesions", 4, 20, 0, 60],
        "MSH2 missense or in-frame": ["lesions", 2, 20, 0, 60],
        "MSH2 bi-allelic loss": ["lesions", 2, 20, 0, 50],
        "MSH6 germline variant": ["lesions", 1, 1, 0, 1],
    }
    assert {name: rows.loc[name, ["section", *COUNTS]].tolist() for name in expected} == expected
    assert rows.loc[["Cytolytic activity", "protein-changing mutations"], "auc"].tolist() == [1, 1]
    assert (
        rows.loc["MLH1 expression", "positive_median"]
        < 4
        < 9
        < rows.loc["MLH1 expression", "negative_median"]
    )
    assert "Interferon gamma" not in rows.index


def test_the_report_leads_with_the_biology_and_draws_silencing_against_expression(profiled, page):
    page.goto((profiled / "report.html").as_uri())
    for name in ("MLH1 promoter methylation", "MSI-H", "protein-changing mutations", "Cytolytic activity"):
        assert name in page.inner_text(".lead")
    assert "<i>age" in page.inner_text("main")
    assert "Spearman -0." in (profiled / "figures/silencing_expression.svg").read_text()
    assert "Germline variant" in (profiled / "figures/lesions.svg").read_text()


def test_a_users_gene_sets_replace_the_built_in_ones(tmp_path):
    (tmp_path / "sets.gmt").write_text("mine\t\tgzma\tABSENT\n\n")
    assert profile_classes(CALLED, expression=RNA, gene_sets=tmp_path / "sets.gmt")["feature"].tolist() == [
        "mine"
    ]
    (tmp_path / "sets.gmt").write_text("mine,GZMA\n")
    with pytest.raises(GenoslideError, match="line 1"):
        profile_classes(CALLED, expression=RNA, gene_sets=tmp_path / "sets.gmt")


@pytest.mark.parametrize(
    ("called", "data", "message"),
    [
        (CALLED, {"methylation": BETAS * 100}, "not beta values"),
        (CALLED, {"methylation": BETAS.set_axis(["cg0001"], axis=1)}, "labels screen"),
        (CALLED.assign(out_of_fold="no"), {"methylation": BETAS}, "in-sample"),
        (CALLED.assign(call="positive"), {"methylation": BETAS}, "same call"),
        (CALLED, {}, "nothing to profile"),
    ],
)
def test_bad_input_is_named(called, data, message):
    with pytest.raises(GenoslideError, match=message):
        profile_classes(called, **data)


@pytest.mark.parametrize("words", [("1", "0"), ("TRUE", "FALSE"), ("Methylated", "Unmethylated")])
def test_only_the_methylated_level_of_a_call_is_a_lesion(words):
    table = read_annotations(
        pd.DataFrame({"MLH1.silenced": np.where(SILENCED, *words)}, SAMPLES), CALLED, SampleSheet(), []
    )[0]
    assert [trait.values.sum() for trait in annotation_traits(table, ["MLH1"]) if trait.kind] == [16]
