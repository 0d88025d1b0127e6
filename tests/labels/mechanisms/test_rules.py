import pandas as pd
import pytest

from labels.build import build_labels
from labels.core.errors import InputError, UsageError
from labels.screen import screen_genes
from tests.builders.maf import maf_frame
from tests.builders.screen import CDH1, bedpe, plate, segment_frame, split_profile
from tests.builders.segments import profile
from tests.builders.variants import Locus

FUSION = """
kind = "fusion"
five_prime = ["HEAD"]
three_prime = ["TAIL"]

[[models]]
gene = "HEAD"
genome = "GRCh37"
chrom = "3"
strand = "+"
exons = [[1001, 1100], [2001, 2100], [3001, 3100]]
cds = [1001, 3100]

[[models]]
gene = "TAIL"
genome = "GRCh37"
chrom = "5"
strand = "-"
exons = [[1001, 1100], [2001, 2100], [3001, 3100]]
cds = [1001, 3100]
"""


def reasons(labels):
    return {row.sample_id: (row.label, row.reason) for row in labels.itertuples()}


@pytest.fixture(scope="module")
def cohort():
    splice = CDH1.variant("splice", 68_846_166, "G", "A", "synonymous_variant")
    variants = [
        splice,
        *map(CDH1.nonsense, ("lof", "one", "unknown")),
        *map(CDH1.silent, ("none", "deleted", "silenced")),
    ]
    segments = [
        segment
        for name in ("lof", "splice", "none", "unsequenced", "missense")
        for segment in profile(name, 1, 0)
    ]
    segments += profile("one") + split_profile(
        "deleted", (68_700_000, 1, 0), (68_900_000, 0, 0), (80_000_000, 1, 0)
    )
    mutations = maf_frame([*variants, CDH1.missense("missense")])
    return {"mutations": mutations, "segments": segment_frame(segments), "assay": "exome"}


EXPECTED = {
    "lof": ("positive", "somatic_lof"),
    "splice": ("positive", "splice"),
    "deleted": ("positive", "homozygous_deletion"),
    "silenced": ("positive", "promoter_methylation"),
    "one": ("negative", "monoallelic"),
    "none": ("negative", "no_hit"),
    "missense": ("negative", "no_hit"),
    "unknown": ("indeterminate", "second_hit_unknown"),
    "unsequenced": ("indeterminate", "not_sequenced"),
}


def test_cdh1_any_counts_every_route_and_says_that_it_does(tmp_path, cohort):
    screen_genes(
        "cdh1", **cohort, methylation=plate(("silenced", "island 1", 300, 700)), pictures=0, out=tmp_path
    )
    labels = build_labels("cdh1-any", evidence=tmp_path / "evidence.tsv")
    assert reasons(labels) == EXPECTED
    assert {"splice", "promoter_methylation"} < set(labels["defined_by"].iloc[0].split(","))


@pytest.mark.parametrize("spelling", ["cdh1", "Cdh1", ""])
def test_saved_evidence_may_spell_its_gene_in_any_case(tmp_path, cohort, spelling):
    wells = plate(("silenced", "island 1", 300, 700))
    evidence = screen_genes("cdh1", **cohort, methylation=wells).assign(gene=spelling)
    evidence.to_csv(tmp_path / "evidence.csv", index=False)
    assert reasons(build_labels("cdh1-any", evidence=tmp_path / "evidence.csv")) == EXPECTED


def test_evidence_from_one_assay_joins_the_calls(cohort):
    evidence = screen_genes("cdh1", methylation=plate(("silenced", "island 1", 300, 700)), genome="GRCh37")
    assert reasons(build_labels("cdh1-any", **cohort, evidence=evidence)) == EXPECTED


def test_evidence_never_changes_the_cdh1_label(cohort):
    labels = build_labels("cdh1", **cohort, evidence=screen_genes("cdh1", **cohort))
    assert labels.loc[labels["label"] == "positive", "sample_id"].tolist() == ["lof"]


def test_a_required_mechanism_must_be_assessed_for_a_negative(tmp_path, cohort):
    path = tmp_path / "strict.toml"
    path.write_text(
        'kind = "gene_loss"\ngenes = ["CDH1"]\nrequired = ["somatic_lof", "promoter_methylation"]\n'
    )
    assert reasons(build_labels(path, **cohort))["none"] == ("indeterminate", "not_assessed")


def test_thresholds_come_from_the_biomarker_file(tmp_path, cohort):
    path = tmp_path / "deep.toml"
    path.write_text('kind = "gene_loss"\ngenes = ["CDH1"]\n[screen]\nmin_allele_fraction = 0.5\n')
    assert reasons(build_labels(path, **cohort))["splice"] == ("negative", "no_hit")
    path.write_text('kind = "gene_loss"\ngenes = ["CDH1"]\n[screen]\nmin_allele_fractoin = 0.5\n')
    with pytest.raises(InputError, match="line 4"):
        build_labels(path, **cohort)


def test_hr_genes():
    brca1, brca2 = Locus("BRCA1"), Locus("BRCA2")
    inherited = brca2.nonsense("germline").but(germline=True, alt_count=85, ref_count=15)
    variants = [
        inherited,
        brca1.nonsense("two genes"),
        brca2.nonsense("two genes"),
        *map(brca1.silent, ("BRCA1", "BRCA2")),
    ]
    segments = (
        profile("germline", 1, 0, "13")
        + profile("two genes", chrom="13")
        + profile("two genes", chrom="17")[1:]
    )
    wells = plate(("BRCA1", "BRCA1 promoter", 300, 700), ("BRCA2", "BRCA2 promoter", 300, 700))
    evidence = screen_genes(
        "hr-genes", mutations=maf_frame(variants), segments=segment_frame(segments), methylation=wells
    )
    assert reasons(build_labels("hr-genes", evidence=evidence)) == {
        "germline": ("positive", "germline"),
        "two genes": ("negative", "monoallelic"),
        "BRCA1": ("positive", "promoter_methylation"),
        "BRCA2": ("negative", "no_hit"),
    }
    with pytest.raises(UsageError, match="no row about CDH1"):
        build_labels("cdh1-any", evidence=evidence)


def test_a_fusion_needs_its_partners_in_the_right_direction(tmp_path):
    path = tmp_path / "fusion.toml"
    path.write_text(FUSION)
    junctions = {
        "in frame": ("+", 2500, "+"),  # 100 coding bases kept of HEAD, 100 lost of TAIL
        "shifted": ("+", 1500, "+"),
        "antisense": ("+", 2500, "-"),
        "reciprocal": ("-", 2500, "-"),
        "elsewhere": ("+", 9000, "+"),
    }
    calls = bedpe(*((name, "3", 1500, own, "5", pos, far) for name, (own, pos, far) in junctions.items()))
    inputs = {"sv": calls, "genome": "GRCh37", "samples": pd.DataFrame({"sample_id": ["never run"]})}
    labels = build_labels(path, **inputs).set_index("sample_id")
    assert labels["label"].to_dict() == {
        **dict.fromkeys(["in frame", "shifted"], "positive"),
        **dict.fromkeys(["antisense", "elsewhere"], "negative"),
        **dict.fromkeys(["reciprocal", "never run"], "indeterminate"),
    }
    assert "HEAD exon 1 joined to TAIL exons 2-3, in frame" in labels.loc["in frame", "detail"]
    assert "out of frame" in labels.loc["shifted", "detail"]
    screen_genes(path, **inputs, pictures=1, out=tmp_path / "out")
    assert build_labels(path, evidence=tmp_path / "out")["label"].tolist() == labels["label"].tolist()


def test_a_fusion_by_name_with_any_partner(tmp_path):
    path = tmp_path / "alk.toml"
    path.write_text('kind = "fusion"\nthree_prime = ["ALK"]\n[screen]\nsv_complete = true\n')
    calls = pd.DataFrame(
        {"Sample_Id": ["A", "B"], "Site1_Hugo_Symbol": ["EML4", "ALK"], "Site2_Hugo_Symbol": "ALK"}
    )
    labels = build_labels(path, sv=calls, mutations=maf_frame([CDH1.silent("C")]))
    assert labels["label"].tolist() == ["positive", "negative", "negative"]
    with pytest.raises(UsageError, match="--gtf"):
        build_labels(path, sv=bedpe(("A", "2", 1, "+", "2", 900, "+")))


def test_both_builds_give_the_same_evidence():
    def statuses(build):
        locus = Locus("CDH1", build)
        donor = locus.substitution("splice", locus.exon_end(9) + 5, "A", "intron_variant")
        calls = bedpe(("broken", "13", 100, "+", "16", locus.exon_end(2) + 5000, "-"))
        inputs = {"mutations": maf_frame([donor], build), "sv": calls, "assay": "exome"}
        evidence = screen_genes(
            "cdh1", **inputs, segments=segment_frame(profile("splice", 1, 0) + profile("broken", 2, 0))
        )
        return evidence[["sample_id", "mechanism", "status", "biallelic"]]

    assert statuses("GRCh37").equals(statuses("GRCh38"))
    assert statuses("GRCh38").query("biallelic == 'yes'")["mechanism"].tolist() == ["rearrangement", "splice"]
