"""A patient with two tumours and a normal, whose names do not show which is which."""

import pandas as pd
import pytest

from labels import build_labels
from labels.core.samples import read_samples
from tests.builders.screen import CDH1, SVTYPE, plate, screen, verdict, write_reads
from tests.builders.segments import profile
from tests.builders.vcf import write_records

SHEET = pd.DataFrame(
    {
        "patient_id": "P",
        "sample_id": ["BL", "PRI", "MET"],
        "sample_type": ["Buffy coat", "Primary", "Metastasis"],
    }
)
COHORT = {
    "samples": SHEET,
    "segments": profile("PRI", 1, 0) + profile("MET", 1, 0),
    "purity": pd.DataFrame({"sample_id": ["PRI", "MET"], "purity": 0.7}),
}
STOP = CDH1.nonsense("PRI")


def calls(path, **reads):
    genotypes = " ".join(f"0/1:{pair}" for pair in reads.values())
    record = (
        f"16 {STOP.pos} . {STOP.ref} {STOP.alt} . PASS ANN={STOP.alt}|stop_gained||CDH1 GT:AD {genotypes}"
    )
    return write_records(path, [record], list(reads))


@pytest.mark.parametrize(
    ("column", "words", "role"),
    [
        ("Sample Type", ["Tumour-adjacent_Normal"], "normal"),
        ("tissue", ["Peripheral blood"], "normal"),
        ("sample_type", ["Primary Blood Derived Cancer"], "tumour"),
        ("tissue", ["tumor", "normal"], "tumour"),
        ("tissue", ["abnormal breast"], None),
        ("PAM50", ["Normal"], None),
        ("status", ["0"], None),
    ],
)
def test_what_a_sheet_says_of_a_samples_tissue(column, words, role):
    assert read_samples(pd.DataFrame({"sample_id": "S", column: words})).roles.get("S") == role


def test_sareks_status_column():
    sheet = pd.DataFrame({"patient": "P", "sample": ["a", "b"], "status": [0, 1], "fastq_1": "reads.fq"})
    assert read_samples(sheet).roles == {"a": "normal", "b": "tumour"}


def test_the_sheets_normal_shows_a_variant_to_be_germline(tmp_path):
    vcf = calls(tmp_path / "joint.vcf", BL="20,20", PRI="20,80", MET="20,80")
    labels = build_labels("cdh1", mutations=vcf, samples=SHEET)
    assert dict(zip(labels["sample_id"], labels["reason"], strict=True)) == {"MET": "no_lof", "PRI": "no_lof"}


@pytest.mark.parametrize(("met", "biallelic"), [({"MET": "80,20"}, "no"), ({}, "unknown")])
def test_each_tumours_own_reads_say_which_germline_allele_it_lost(tmp_path, met, biallelic):
    evidence = screen(germline=calls(tmp_path / "P.vcf", BL="30,30", PRI="20,80", **met), **COHORT)
    assert [verdict(evidence, name, "germline")[1] for name in ("PRI", "MET")] == ["yes", biallelic]


def test_the_normals_reads_and_droplets_do_not_make_it_a_tumour(tmp_path):
    for name in ("BL", "PRI"):
        write_reads(tmp_path / f"{name}.bam", name, [(1, [STOP]), (1, [])], exons=[3])
    evidence = screen(
        variants=[STOP], bam=tmp_path, methylation=plate(("BL", "island 1", 300, 700)), **COHORT
    )
    assert set(evidence.index.get_level_values("sample_id")) == {"PRI", "MET"}
    assert verdict(evidence, "PRI", "germline")[0] == "found"
    assert verdict(evidence, "PRI", "promoter_methylation")[0] == "not_assessed"


@pytest.mark.parametrize(("reads", "status"), [(1, "absent"), (3, "found")])
def test_a_joint_sv_file_needs_more_than_a_stray_read_and_mantas_germline_file_is_left_out(
    tmp_path, reads, status
):
    deletion = "16 68843000 a N <DEL> . PASS SVTYPE=DEL;END=68848000 VF"
    write_records(tmp_path / "P.vcf", [f"{deletion} 0 40 {reads}"], ["BL", "PRI", "MET"], [SVTYPE])
    write_records(tmp_path / "MET_vs_BL.manta.diploid_sv.vcf", [f"{deletion} 20"], ["BL"], [SVTYPE])
    evidence = screen(sv=tmp_path, **COHORT)
    assert [verdict(evidence, name, "intragenic_deletion")[0] for name in ("PRI", "MET")] == ["found", status]
