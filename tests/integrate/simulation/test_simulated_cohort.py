import gzip

import pandas as pd
import pytest

from integrate.simulation import cohort as simulation
from integrate.simulation import sequencing
from integrate.simulation.cases import MECHANISMS


@pytest.fixture(scope="module", params=[0, 1])
def cohort(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # The genomic files are under test here; the demo's test reads the slides.
        patch.setattr(simulation, "write_slide", lambda path, **_: path.touch())
        return simulation.simulate_cohort(tmp_path_factory.mktemp("cohort"), seed=request.param)


def run(cli, command, cohort, out, *files):
    names = ("samples", "mutations", "segments", "purity", "assay", *files)
    options = [part for name in names for part in (f"--{name}", getattr(cohort, name))]
    cli("labels", command, "--biomarker", "cdh1", "--out", out, *options)


def test_labels_are_those_simulated(cli, cohort, tmp_path):
    run(cli, "build", cohort, tmp_path)
    labels = pd.read_csv(tmp_path / "labels.tsv", sep="\t", index_col="sample_id")
    assert labels["label"].to_dict() == cohort.labels
    assert set(labels.loc[list(cohort.planted), "reason"]) == {"no_lof"}
    assert set(labels["reason"]) == {
        *("lof_loh", "two_lof", "no_lof", "monoallelic"),
        *("loh_unknown", "low_purity", "not_sequenced"),
    }


def test_the_screen_finds_each_planted_mechanism_and_no_other(cli, cohort, tmp_path):
    run(cli, "screen", cohort, tmp_path, "sv", "methylation", "expression", "germline")
    evidence = pd.read_csv(tmp_path / "evidence.tsv", sep="\t")
    found = evidence[(evidence["status"] == "found") & evidence["mechanism"].isin(MECHANISMS)]
    low = found["mechanism"] == "low_expression"
    losses = {s: m for s, m in cohort.planted.items() if m not in ("low_expression", "unexplained")}
    assert sorted(zip(found["sample_id"][~low], found["mechanism"][~low], strict=True)) == sorted(
        losses.items()
    )
    assert set(found["biallelic"][~low]) == {"yes"}
    silent = {cohort.planted.get(sample) for sample in found["sample_id"][low]}
    assert silent - {None} == set(MECHANISMS)


def test_every_site_has_both_labels_and_every_patient_a_slide(cohort):
    sheet = pd.read_csv(cohort.samples, sep="\t")
    counts = pd.crosstab(sheet["site"], sheet["sample_id"].map(cohort.labels))
    assert len(counts) == 3
    assert counts[["positive", "negative"]].min(axis=None) >= 8
    assert {path.stem for path in cohort.slides.iterdir()} == set(sheet["slide_id"])


def test_cdh1_variants_lie_on_the_reference_and_make_stop_codons(shared_data):
    with gzip.open(shared_data / "genomics/reference/CDH1_locus.GRCh37.fa.gz", "rt") as file:
        first = int(next(file).split(":")[1].split("-")[0])
        bases = "".join(line.strip() for line in file)
    others = (sequencing.LAST_BASE_OF_EXON_8, sequencing.HARMLESS_SILENT, sequencing.UNTRANSLATED)
    for variant in (*sequencing.NONSENSE, *others):
        assert bases[variant.position - first] == variant.ref
    for variant in sequencing.NONSENSE:
        at = variant.position - first
        assert variant.alt + bases[at + 1 : at + 3] in ("TAA", "TAG", "TGA")
