import json

import pandas as pd
import pytest

from labels.build import build_labels
from labels.core.errors import GenoslideError, InputError, UsageError
from tests.builders.maf import maf_frame, write_maf
from tests.builders.segments import Segment, profile, write_facets_out, write_segments
from tests.builders.variants import Locus, write_reference
from tests.builders.vcf import CSQ, write_records, write_vcf

CDH1 = Locus()
STOP = CDH1.nonsense("S")


@pytest.fixture
def label(tmp_path):
    """The label and reason of tumour S."""

    def run(variants, segments=None, purity=None, **options):
        labels = build_labels(
            options.pop("biomarker", "cdh1"),
            mutations=write_maf(tmp_path / "calls.maf", variants) if isinstance(variants, list) else variants,
            segments=segments and write_segments(tmp_path / "segments.tsv", segments, "facets_suite"),
            purity=None if purity is None else pd.DataFrame({"sample": ["S"], "purity": [purity]}),
            out=tmp_path / "out",
            **options,
        )
        return tuple(labels.set_index("sample_id").loc["S", ["label", "reason"]])

    return run


def hits(tmp_path):
    return pd.read_csv(tmp_path / "out" / "hits.tsv", sep="\t")


@pytest.mark.parametrize("kind", ["nonsense", "frameshift", "splice", "start_lost"])
def test_each_kind_of_lof_with_loh_is_positive(label, kind):
    assert label([getattr(CDH1, kind)("S")], profile("S", 1, 0)) == ("positive", "lof_loh")


@pytest.mark.parametrize(("total", "words"), [(1, "LOH by deletion"), (2, "copy-neutral LOH"), (3, "gain")])
def test_the_detail_says_which_kind_of_loh(label, tmp_path, total, words):
    assert label([STOP], profile("S", total, 0)) == ("positive", "lof_loh")
    assert words in hits(tmp_path)["cn_detail"].item()


@pytest.mark.parametrize(
    "variant", [CDH1.missense("S"), CDH1.silent("S"), STOP.but(filter="weak"), STOP.but(germline=True)]
)
def test_only_passing_somatic_lof_counts(label, variant):
    assert label([variant], profile("S", 1, 0)) == ("negative", "no_lof")


def test_a_call_without_supporting_reads_does_not_count(label):
    assert label([STOP.but(alt_count=0)], profile("S", 1, 0)) == ("negative", "no_lof")


def test_one_lof_without_loh_is_negative_and_two_are_positive(label):
    assert label([STOP], profile("S")) == ("negative", "monoallelic")
    assert label([STOP, CDH1.frameshift("S")], profile("S")) == ("positive", "two_lof")
    assert label([STOP, CDH1.frameshift("S")]) == ("positive", "two_lof")


@pytest.mark.parametrize("segments", [None, profile("S", 2, None), profile("S", 1, 0, chrom="17")])
def test_unknown_loh_is_neither_present_nor_absent(label, segments):
    assert label([STOP], segments) == ("indeterminate", "loh_unknown")


def test_one_copy_is_loh_even_when_the_minor_allele_is_missing(label):
    assert label([STOP], profile("S", 1, None)) == ("positive", "lof_loh")


@pytest.mark.parametrize(
    "second",
    [
        STOP.but(alt_count=9),
        CDH1.deletion("S", STOP.pos + 2, STOP.pos + 2, "frameshift_variant"),
        STOP.but(ref=CDH1.bases(STOP.pos, STOP.pos + 1), alt="TG"),
    ],
)
def test_two_records_of_one_event_are_one_hit(label, second):
    assert label([STOP, second], profile("S")) == ("negative", "monoallelic")


def test_an_indel_written_at_both_ends_of_a_repeat_is_one_hit(label):
    left = CDH1.variant("S", STOP.pos, "A", "ACG", "frameshift_variant")
    assert label([left, left.but(pos=STOP.pos + 13, alt="AGC")], profile("S"))[1] == "monoallelic"
    assert label([left, left.but(pos=STOP.pos + 13, alt="ATT")], profile("S"))[1] == "two_lof"


@pytest.mark.parametrize(("phase", "reason"), [("0|1", "monoallelic"), ("1|0", "two_lof")])
def test_two_variants_that_the_caller_phased_in_cis_are_one_hit(label, tmp_path, phase, reason):
    records = [
        f"16 {v.pos} . {v.ref} {v.alt} . PASS CSQ=T|stop_gained|CDH1|T1 GT:AD:PGT:PID 0/1:9,9:{side}:1_C_T"
        for v, side in ((STOP, "0|1"), (CDH1.nonsense("S", 110), phase))
    ]
    assert label(write_records(tmp_path / "a.vcf", records, ["S"], [CSQ]), profile("S"))[1] == reason


@pytest.mark.parametrize(
    ("left", "right", "gap", "reason"),
    [
        ((1, 0), (2, 0), 5000, "lof_loh"),
        ((2, 1), (3, 1), 5000, "monoallelic"),
        ((1, 0), (2, 1), 5000, "loh_unknown"),
        ((1, 0), (2, None), 5000, "loh_unknown"),
        ((1, 0), (1, 0), 6_000_000, "loh_unknown"),
    ],
)
def test_a_variant_between_segments_takes_what_near_neighbours_agree_on(label, left, right, gap, reason):
    sides = [Segment("S", "16", 1, STOP.pos - gap, *left), Segment("S", "16", STOP.pos + gap, 9e7, *right)]
    assert label([STOP], sides)[1] == reason


@pytest.mark.parametrize(
    ("variant", "minor", "purity", "reason"),
    [
        (STOP, 0, 0.05, "lof_loh"),
        (STOP, 1, 0.29, "low_purity"),
        (STOP, 1, 0.3, "monoallelic"),
        (STOP, 1, "NA", "low_purity"),
        (CDH1.silent("S"), 1, 0.14, "low_purity"),
        (CDH1.silent("S"), 1, 0.15, "no_lof"),
        (CDH1.silent("S"), 1, "NA", "no_lof"),
    ],
)
def test_low_purity_undoes_negatives_and_never_positives(label, variant, minor, purity, reason):
    assert label([variant], profile("S", 2, minor), purity)[1] == reason


def test_a_flat_profile_undoes_monoallelic_only(label):
    flat = [Segment("S", str(chrom), 1, 75_000_000, 2, 1) for chrom in range(1, 17)]
    assert label([STOP], flat, 1.0) == ("indeterminate", "low_purity")
    assert label([CDH1.silent("S")], flat, 1.0) == ("negative", "no_lof")


def test_purity_na_leaves_ccf_unknown_and_the_report_says_so(label, tmp_path):
    assert label([STOP], profile("S", 1, 0), "NA") == ("positive", "lof_loh")
    assert hits(tmp_path)[["purity", "ccf"]].isna().all(axis=None)
    assert "no fitted purity" in (tmp_path / "out" / "report.html").read_text()


def test_sequenced_tumours_keep_their_rows_and_others_are_never_wild_type(tmp_path):
    write_vcf(tmp_path / "vcf" / "a.vcf", "empty", [])
    write_vcf(tmp_path / "vcf" / "b.vcf", "007", [CDH1.silent("007")])
    sheet = pd.DataFrame({"sample_id": ["007", "NA", "clinic"], "sequenced": ["", "yes", ""]})
    segments = write_segments(tmp_path / "segments.tsv", profile("arrayed"))
    labels = build_labels("cdh1", mutations=tmp_path / "vcf", samples=sheet, segments=segments)
    assert dict(zip(labels["sample_id"], labels["reason"], strict=True)) == {
        **dict.fromkeys(["007", "NA", "empty"], "no_lof"),
        **dict.fromkeys(["arrayed", "clinic"], "not_sequenced"),
    }


def test_a_patients_profile_is_not_lent_to_one_of_several_tumours(tmp_path):
    sheet = pd.DataFrame({"patient_id": ["P", "P"], "sample_id": ["A", "B"]})
    calls = maf_frame([CDH1.nonsense("A"), CDH1.nonsense("B")])
    segments = write_segments(tmp_path / "segments.tsv", profile("P", 1, 0))
    labels = build_labels("cdh1", mutations=calls, samples=sheet, segments=segments)
    assert labels["reason"].tolist() == ["loh_unknown"] * 2


@pytest.mark.parametrize(
    ("name", "reason"),
    [("S_N1", "lof_loh"), ("S.purple_v2", "lof_loh"), ("S.met", "loh_unknown"), ("S_2", "loh_unknown")],
)
def test_a_profile_joins_past_a_normals_or_tools_name_only(label, name, reason):
    assert label([STOP], profile(name, 1, 0))[1] == reason


def test_a_panel_that_misses_the_gene_cannot_show_it_intact(label, tmp_path):
    bed = tmp_path / "panel.bed"
    exons = [f"chr16\t{start - 1}\t{end}\n" for start, end in CDH1.gene.coding_exons]
    bed.write_text("track name=panel\n" + "".join(exons))
    assert label([CDH1.silent("S")], panel=bed) == ("negative", "no_lof")
    bed.write_text("".join(exons[:8]))
    assert label([CDH1.silent("S")], panel=bed) == ("indeterminate", "not_sequenced")
    assert label([STOP], profile("S", 1, 0), panel=bed) == ("positive", "lof_loh")


def test_a_panel_without_a_bed_file_needs_a_call_in_the_gene(label):
    elsewhere = Locus("BRCA2").silent("S")
    assert label([elsewhere], assay="panel")[1] == "not_sequenced"
    assert label([elsewhere, CDH1.missense("other")], assay="panel")[1] == "no_lof"


MISSENSE = CDH1.missense("S")


@pytest.mark.parametrize(
    "listed",
    [
        {"chrom": "chr16", "pos": MISSENSE.pos, "ref": "C", "alt": "G"},
        {"gene": "CDH1", "hgvs": "NM_004360.3:c.358C>G"},
        {"gene": "CDH1", "hgvs": "p.(Gln120Glu)"},
        {"gene": "CDH1", "hgvs": "Q120E"},
    ],
)
def test_a_variant_on_the_pathogenic_list_is_lof(label, tmp_path, listed):
    options = {
        "pathogenic": pd.DataFrame([listed]),
        "reference": write_reference(tmp_path / "r.fa", CDH1.gene),
    }
    assert label([MISSENSE], profile("S", 1, 0), **options)[1] == "lof_loh"
    assert label([CDH1.missense("S", 125)], profile("S", 1, 0), **options)[1] == "no_lof"


@pytest.mark.parametrize(("verdict", "reason"), [("Likely_pathogenic", "lof_loh"), ("Benign", "no_lof")])
def test_clinvar_serves_as_the_pathogenic_list(label, tmp_path, verdict, reason):
    clinvar = write_records(tmp_path / "clinvar.vcf", [f"16 {MISSENSE.pos} . C G . . CLNSIG={verdict}"], ())
    assert label([MISSENSE], profile("S", 1, 0), pathogenic=clinvar)[1] == reason


def test_oncotators_splice_site_in_an_exons_last_base_is_not_canonical(label):
    last_base = CDH1.substitution("S", CDH1.exon_end(8), "C", "splice_donor_variant")
    assert label([last_base], profile("S", 1, 0)) == ("negative", "no_lof")


def test_a_call_filed_under_an_overlapping_gene_is_judged_by_the_model(label, tmp_path):
    filed = [STOP.but(gene="NEIGHBOUR", term="intron_variant")]
    assert label(filed, profile("S", 1, 0))[1] == "no_lof"
    assert (
        label(filed, profile("S", 1, 0), reference=write_reference(tmp_path / "r.fa", CDH1.gene))[1]
        == "lof_loh"
    )


def test_an_unannotated_vcf_asks_for_a_reference(label, tmp_path):
    vcf = write_vcf(tmp_path / "S.vcf", "S", [STOP], annotation=None)
    with pytest.raises(UsageError, match="--reference"):
        label(vcf)


def test_calls_that_do_not_match_the_reference_stop_the_run(label, tmp_path):
    reference = write_reference(tmp_path / "r.fa", CDH1.gene)
    right = [CDH1.silent(f"other{n}") for n in range(20)]
    wrong = [CDH1.missense("S", codon).but(ref="A") for codon in (50, 60, 70)]
    with pytest.raises(InputError, match=r"(?s)S \(3 of 3\).*probably on GRCh38"):
        label(right + wrong, reference=reference)
    assert label([*right, wrong[0]], reference=reference)[1] == "no_lof"
    assert "1 reference allele(s) do not match" in (tmp_path / "out" / "report.html").read_text()


def test_the_build_comes_from_the_files_or_is_asked_for(label, tmp_path):
    assert label(maf_frame([STOP]).drop(columns="NCBI_Build"))[1] == "loh_unknown"
    assert json.loads((tmp_path / "out" / "run.json").read_text())["summary"]["genome"].startswith("GRCh37")
    mute = maf_frame([CDH1.substitution("S", CDH1.exon_end(3) + 99, "A", "intron_variant")])
    mute = mute.drop(columns="NCBI_Build")
    with pytest.raises(UsageError, match="--genome"):
        label(mute)
    assert label(mute, genome="GRCh37")[1] == "no_lof"


def test_inputs_of_two_builds_are_refused(label):
    ends = [Segment("S", "17", 1, 83_000_000, 2, 1), Segment("S", "18", 1, 80_000_000, 2, 1)]
    mixed = pd.concat([maf_frame([STOP]), maf_frame([Locus(build="GRCh38").nonsense("T")], "GRCh38")])
    for calls, segments, options in (
        ([STOP], ends, {}),
        ([STOP], None, {"genome": "GRCh38"}),
        (mixed, None, {}),
    ):
        with pytest.raises(GenoslideError, match=r"GRCh3[78].*contradicts GRCh3[78]"):
            label(calls, segments, **options)


def test_msk_impact_download_with_a_folder_of_facets_runs(cli, tmp_path):
    names = [f"P-000000{n}-T01-IM5" for n in range(1, 5)]
    (tmp_path / "study" / "case_lists").mkdir(parents=True)
    calls = [CDH1.nonsense(name) for name in names[:3]]
    write_maf(tmp_path / "study" / "data_mutations.txt", calls, dialect="cbioportal")
    (tmp_path / "study" / "data_cna.txt").write_text("Hugo_Symbol\tP-0000001-T01-IM5\nCDH1\t0\n")
    (tmp_path / "study/case_lists/cases_sequenced.txt").write_text("case_list_ids: " + "\t".join(names))
    for name, minor, purity in zip(names, (0, 1, 1), (0.6, 0.5, "NA"), strict=False):
        stem = tmp_path / "facets" / name / f"{name}_{name.replace('T01', 'N01')}"
        write_segments(stem.with_name(f"{stem.name}_hisens.cncf.txt"), profile(name, 2, minor), "facets")
        write_segments(stem.with_name(f"{stem.name}_purity.cncf.txt"), profile(name, 2, 1 - minor), "facets")
        write_facets_out(stem.with_name(f"{stem.name}_purity.out"), purity)
        write_facets_out(stem.with_name(f"{stem.name}_hisens.out"), 0.2)
        stem.with_name(f"{stem.name}_hisens.seg").write_text("ID\tchrom\tloc.start\tloc.end\tseg.mean\n")
    inputs = ["--mutations", tmp_path / "study", "--segments", tmp_path / "facets", "--out", tmp_path / "out"]
    assert "Assay: panel" in cli("labels", "build", "--biomarker", "cdh1", *inputs).output
    labels = pd.read_csv(tmp_path / "out" / "labels.tsv", sep="\t")
    assert labels["patient_id"].tolist() == [name[:9] for name in names]
    assert labels["reason"].tolist() == ["lof_loh", "monoallelic", "low_purity", "no_lof"]
    assert labels["purity"].tolist()[:2] == [0.6, 0.5]
    refused = cli("labels", "build", "--biomarker", "cdh1", *inputs, "--assay", "exome", ok=False)
    assert "MSK-IMPACT" in refused.output
