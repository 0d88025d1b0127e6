import pandas as pd
import pytest

from benchmarks import screen_agreement as agreement
from labels.build import build_labels
from labels.readers.structural import read_structural_variants
from tests.builders.screen import detail, screen, verdict


@pytest.fixture(scope="module")
def mc3(shared_data):
    folder = shared_data / "genomics/tcga_brca"
    names = {
        "mutations": "mc3.maf.gz",
        "segments": "ascat3_segments.tsv.gz",
        "expression": "rppa_cdh1.txt.gz",
    }
    return screen(**{option: folder / name for option, name in names.items()}, assay="exome")


def test_mc3_splice_variants_and_deletion(mc3):
    for sample, words in (
        ("TCGA-D8-A27T-01", ("c.1137G>A", "depth 29")),
        ("TCGA-E2-A107-01", ("p.E336E", "depth 42")),
    ):
        assert verdict(mc3, sample, "splice") == ("found", "yes")
        assert verdict(mc3, sample, "somatic_lof") == ("absent", "no")
        assert all(word in detail(mc3, sample, "splice") for word in words)
    lost = mc3[mc3["biallelic"] == "yes"].reset_index().groupby("mechanism")["patient_id"].agg(set)
    assert lost["homozygous_deletion"] == {"TCGA-E2-A1LG"}
    assert len(lost["somatic_lof"]) == 94


def test_cdh1_any_adds_four_tumours_to_those_of_cdh1(mc3):
    labels = build_labels("cdh1-any", evidence=mc3.reset_index())
    reasons = labels.loc[labels["label"] == "positive", "reason"].value_counts().to_dict()
    assert reasons == {"somatic_lof": 94, "splice": 3, "homozygous_deletion": 1}


def test_low_e_cadherin_is_the_lowest_fifth(mc3):
    low = mc3.xs("low_expression", level="mechanism")
    assert low["status"].value_counts()[["found", "absent"]].tolist() == [176, 700]
    assert low.loc[low["status"] == "found", "detail"].iloc[0].endswith("876 tumours reach -0.283")


@pytest.mark.parametrize(
    ("name", "tumour", "calls"),
    [
        # Counted from the passing records, with each pair of mates as one.
        ("HCC1143.delly", "HCC1143", 210),
        ("HCC1143.svaba", "HCC1143", 500),
        ("HCC2218.manta", "HCC2218C", 13),
        ("COLO829.gridss", "COLO829v003T_dedup.realigned", 91),
    ],
)
def test_each_callers_file_reads_as_it_is(shared_data, name, tumour, calls):
    found = read_structural_variants(shared_data / f"genomics/formats/sv/{name}.vcf.gz")
    assert (list(found.samples), len(found.calls)) == ([tumour], calls)


def test_most_of_dellys_hcc1143_junctions_are_svabas_too(shared_data):
    counts = agreement.hcc1143_consensus(shared_data)
    assert counts["Delly + SvABA"] > 2 * counts["Delly"]


def test_hcc2218_has_lost_cdh1_by_every_callers_account(shared_data):
    found = agreement.hcc2218_cdh1(shared_data)
    assert set(found.loc[found["biallelic"] == "yes", "caller"]) == {"FACETS", "CNVkit", "PURPLE"}
    # The truth set has no copies of 16:68,697,302-68,853,198.
    assert found["detail"].str.startswith("deletion 16:68,697,299-68,853,200").sum() == 3


def test_break_places_agree_with_msks_own_descriptions(shared_data):
    path = shared_data / "genomics/formats/sv/msk_impact.data_sv.txt.gz"
    evidence, theirs = screen(sv=path), pd.read_csv(path, sep="\t")
    whole_exons = (
        theirs["Event_Info"].str.extract(r"^Deletion of (\d+) exons?\s*: (in frame|out of frame)").dropna()
    )
    checked = theirs.loc[whole_exons.index].query("Site1_Hugo_Symbol == 'CDH1'")
    assert len(checked) == 2
    for row, sample in checked["Sample_Id"].items():
        text = detail(evidence, sample, "intragenic_deletion")
        first, last = map(int, text.split("exons ")[1].split()[0].split("-"))
        assert (str(last - first + 1), whole_exons.loc[row, 1] in text) == (whole_exons.loc[row, 0], True)
