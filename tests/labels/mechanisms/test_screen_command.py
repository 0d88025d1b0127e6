import json

import pandas as pd
import pytest

from tests.builders.maf import write_maf
from tests.builders.screen import CDH1, bedpe, plate, write_reads
from tests.builders.segments import profile, write_segments
from tests.builders.variants import write_reference

MARKUP = "<img src=x onerror=alert(1)>$a$"
CONTRACT = "homozygous_deletion intragenic_deletion rearrangement splice noncoding"
CONTRACT += " promoter_methylation germline low_expression"


@pytest.fixture(scope="module")
def screened(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("screen")
    splice = CDH1.substitution("007", CDH1.exon_end(3) + 5, "A", "intron_variant")
    bedpe((MARKUP, "13", 60_000_000, "+", "16", 68_800_000, "-")).to_csv(
        folder / "sv.tsv", sep="\t", index=False
    )
    plate(("NA", "island 1", 300, 700), ("NTC", "island 1", 0, 0)).to_excel(
        folder / "plate.xlsx", index=False
    )
    options = {
        "mutations": write_maf(
            folder / "calls.maf", [CDH1.silent("007"), CDH1.silent(MARKUP), CDH1.nonsense("NA")]
        ),
        "segments": write_segments(folder / "segments.tsv", profile("007", 1, 0) + profile("NA", 2, 0)),
        "bam": write_reads(folder / "007.bam", "007", [(1, [splice]), (1, [])], exons=[3]),
        "reference": write_reference(folder / "locus.fa", CDH1.gene),
        "sv": folder / "sv.tsv",
        "methylation": folder / "plate.xlsx",
        "assay": "exome",
        "out": folder / "out",
    }
    cli(
        "labels",
        "screen",
        "--biomarker",
        "cdh1",
        *(part for name, value in options.items() for part in (f"--{name}", value)),
    )
    return folder / "out"


def test_evidence_has_a_row_for_each_sample_and_mechanism(screened):
    evidence = pd.read_csv(screened / "evidence.tsv", sep="\t", dtype=str, keep_default_na=False)
    assert list(evidence)[:7] == [
        "patient_id",
        "sample_id",
        "gene",
        "mechanism",
        "status",
        "biallelic",
        "detail",
    ]
    table = evidence.pivot(index="sample_id", columns="mechanism", values="status")
    assert set(table.index) == {"007", "NA", MARKUP}
    assert table[CONTRACT.split()].isin(["found", "absent", "not_assessed"]).all(axis=None)
    assert (evidence["detail"] != "").all()
    assert (
        json.loads((screened / "run.json").read_text())["summary"]["mechanisms"]["splice"]["biallelic"] == 1
    )


def test_the_report_has_each_picture_and_keeps_ids_as_text(screened, page):
    page.goto((screened / "report.html").as_uri())
    captions = " ".join(page.locator("figcaption").all_inner_texts())
    for words in (
        "Hits in CDH1",
        "Copy number at CDH1",
        "Tumour reads at",
        "joined sequence",
        "From outside in",
    ):
        assert words in captions
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.get_by_role("heading", name=MARKUP).count() == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--biomarker", "hrd-scar"], "names no genes"),
        (["--biomarker", "cdh1"], "nothing to screen"),
        (["--biomarker", "cdh1", "--mutations", "calls.maf", "--show", "nobody"], "--show names no tumour"),
        (["--biomarker", "cdh1", "--mutations", "calls.maf", "--splice-model"], "--splice-model needs"),
    ],
)
def test_what_cannot_work_is_said_plainly(screened, cli, monkeypatch, tmp_path, arguments, words):
    monkeypatch.chdir(screened.parent)
    assert words in cli("labels", "screen", *arguments, "--out", tmp_path, ok=False).output
    assert not (tmp_path / "evidence.tsv").exists()
