import gzip
import os
from math import isnan
from pathlib import Path

import cyvcf2
import pandas as pd
import pysam
import pytest

from labels.core import textfiles
from labels.core.errors import InputError
from labels.readers import stack
from labels.readers.mutations import MutationStream, read_mutations
from tests.builders.maf import maf_frame, write_maf
from tests.builders.variants import Locus
from tests.builders.vcf import ANN, CALLERS, CSQ, write_records, write_vcf

CDH1 = Locus()
STOP, DELETION = CDH1.nonsense("S"), CDH1.frameshift("S")
INSERTION = CDH1.insertion("S", CDH1.coding(900), "TC", "frameshift_variant")
SHARED = ["sample_id", "chrom", "start", "end", "ref", "alt", "gene", "consequence", "depth", "vaf", "origin"]


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("annotation", ["vep", "snpeff"])
def test_every_callers_vcf_reads_as_the_maf_does(tmp_path, caller, annotation):
    calls = [STOP, DELETION, INSERTION]
    found = read_mutations(write_vcf(tmp_path / "S.vcf", "S", calls, "GRCh37", caller, annotation)).variants
    pd.testing.assert_frame_equal(found[SHARED], read_mutations(maf_frame(calls)).variants[SHARED])
    assert found[["vaf", "normal_depth"]].to_numpy().tolist() == [[0.4, 50]] * 3


@pytest.mark.parametrize("caller", ["mutect2", "varscan2", "sage"])
def test_a_variant_in_the_normal_is_germline(tmp_path, caller):
    vcf = write_vcf(tmp_path / "S.vcf", "S", [STOP.but(germline=True)], caller=caller)
    assert read_mutations(vcf).variants["origin"].item() == "germline"


def test_a_germline_files_reads_are_not_the_tumours(tmp_path):
    vcf = write_records(tmp_path / "g.vcf", ["16 100 . C T . PASS . GT:AD 0/1:20,22"], ["blood"])
    row = read_mutations(vcf, germline=True).variants.iloc[0]
    assert (row["origin"], row["normal_alt_count"], isnan(row["depth"])) == ("germline", 22, True)


def test_germline_calls_never_pass_for_a_tumours(tmp_path):
    write_vcf(tmp_path / "S.somatic.vcf", "S", [])
    germline = write_records(tmp_path / "S.germline.vcf", ["16 100 . C T . PASS . GT 0/1"], ["S"])
    assert read_mutations(tmp_path).variants.empty
    assert read_mutations(tmp_path, germline=True).variants["origin"].tolist() == ["germline"]
    with pytest.raises(InputError, match="--germline"):
        read_mutations(germline)
    typed = maf_frame([STOP]).assign(Mutation_Status="GERMLINE.")
    assert read_mutations(typed).variants["origin"].item() == "germline"


def test_an_unclear_tumour_column_stops_and_lists_the_columns(tmp_path):
    vcf = write_records(tmp_path / "x.vcf", ["16 100 . C T . PASS . AD 30,0 20,10"], ["left", "right"])
    with pytest.raises(InputError, match=r"(?s)left, right.*--tumour-sample"):
        read_mutations(vcf)
    for hint in ({"tumour_sample": ["right"]}, {"known": {"right"}}):
        assert read_mutations(vcf, **hint).variants[["sample_id", "alt_count"]].values.tolist() == [
            ["right", 10]
        ]


@pytest.mark.parametrize(
    ("path", "sample"),
    [
        ("S1.somatic.snvs.vcf", "S1"),
        ("S1/results/variants/somatic.indels.vcf", "S1"),
        ("S1_vs_N1.strelka.somatic_snvs.vcf", "S1"),
        ("S1.2.vcf", "S1.2"),
    ],
)
def test_a_tumor_column_takes_its_files_name(tmp_path, path, sample):
    assert read_mutations(write_records(tmp_path / path, [])).samples == [sample]


def test_a_column_that_differs_from_the_sheet_yields_to_a_file_name_in_it(tmp_path):
    vcf = write_vcf(tmp_path / "S1.vcf", "library_77", [STOP])
    assert read_mutations(vcf).samples == ["library_77"]
    assert read_mutations(vcf, known={"S1"}).samples == ["S1"]


@pytest.mark.parametrize(
    "info",
    [
        "CSQ=-|frameshift_variant|CDH1|T1,TGG|inframe_insertion|CDH1|T1",
        "ANN=ATGG|inframe_insertion|x|CDH1,A|frameshift_variant|x|CDH1",
    ],
)
def test_each_of_several_alleles_has_its_own_depth_and_annotation(tmp_path, info):
    record = f"16 100 . AT A,ATGG,*,AG . PASS {info} GT:AD 0/0:50,0,0,0,0 0/1/2:50,30,20,0,0"
    found = read_mutations(write_records(tmp_path / "S.vcf", [record], meta=[CSQ, ANN])).variants
    assert found[["start", "ref", "alt", "consequence", "vaf"]].values.tolist() == [
        [101, "T", "-", "frameshift", 0.3],
        [101, "-", "GG", "inframe", 0.2],
    ]


def test_a_joint_vcf_gives_each_tumour_its_own_calls(tmp_path):
    meta = ["##tumor_sample=A", "##tumor_sample=B", "##normal_sample=N"]
    record = "16 100 . C T . PASS . GT:AD 0/1:9,9 0/0:80,1 0/0:30,0"
    found = read_mutations(write_records(tmp_path / "x.vcf", [record], ["A", "B", "N"], meta))
    assert (found.samples, found.variants["sample_id"].tolist()) == (["A", "B"], ["A"])


def test_the_models_transcript_outranks_a_worse_effect_on_another(tmp_path):
    entries = (
        "T|stop_gained|CDH1|ENST00000000001,T|missense_variant|CDH1|ENST00000261769.5,T|stop_gained|X|T9"
    )
    vcf = write_records(tmp_path / "S.vcf", [f"16 {STOP.pos} . C T . PASS CSQ={entries}"], (), [CSQ])
    assert read_mutations(vcf, ["CDH1"]).variants[["gene", "consequence"]].values.tolist() == [
        ["CDH1", "missense"]
    ]


def test_splice_scores_are_those_of_the_gene_and_allele_and_unscored_is_not_zero(tmp_path):
    scores = "T|OTHER|0.99|0|0|0|1|1|1|1,T|CDH1|0.1|0.6|0|0|1|1|1|1,"
    scores += "T|CDH1|0.3|0|0|0|1|1|1|1,G|CDH1|.|.|.|.|.|.|.|."
    meta = ['##INFO=<ID=SpliceAI,Number=.,Type=String,Description="SpliceAIv1.3.1, -D 500">']
    record = f"16 {STOP.pos} . C T,G . PASS SpliceAI={scores};gnomAD_AF=0.01,0.2;CLNSIG=Benign"
    found = read_mutations(write_records(tmp_path / "S.vcf", [record], (), meta), ["CDH1"]).variants
    assert found["spliceai"][0] == 0.6
    assert isnan(found["spliceai"][1])
    assert found["spliceai_source"].tolist() == ["SpliceAIv1.3.1 in S.vcf, distance 500 bp", ""]
    assert found[["population_af", "clinvar"]].values.tolist() == [[0.01, "Benign"], [0.2, "Benign"]]


def test_an_indexed_vcf_is_read_at_the_gene_only(tmp_path):
    far = [f"13 {n * 100} . C T . PASS X={n * 7919 % 100003}" for n in range(1, 60_000)]
    vcf = write_records(tmp_path / "S.vcf.gz", [f"16 {STOP.pos} . C T . PASS .", *far], (), prefix="chr")
    damaged = bytearray(vcf.read_bytes())
    damaged[-5000:-4000] = bytes(1000)
    vcf.write_bytes(damaged)
    assert read_mutations(vcf, ["CDH1"]).variants["start"].tolist() == [STOP.pos]
    with pytest.raises(InputError, match="damaged"):
        read_mutations(vcf)


def test_an_index_older_than_its_file_hides_nothing(tmp_path):
    stale = write_records(tmp_path / "old.vcf.gz", ["13 100 . C T . PASS ."], ())
    vcf = write_records(tmp_path / "S.vcf.gz", [f"16 {STOP.pos} . C T . PASS ."], ())
    os.utime(Path(f"{stale}.tbi").replace(f"{vcf}.tbi"), (0, 0))
    assert len(read_mutations(vcf, ["CDH1"]).variants) == 1


def test_bcf_reads_as_its_vcf(tmp_path):
    vcf = write_records(tmp_path / "S.vcf", ["16 100 . C T . PASS CSQ=T|stop_gained|CDH1|T1"], (), [CSQ])
    with (
        pysam.VariantFile(vcf) as source,
        pysam.VariantFile(tmp_path / "S.bcf", "wb", header=source.header) as bcf,
    ):
        bcf.write(next(source))
    assert read_mutations(tmp_path / "S.bcf").variants[SHARED].equals(read_mutations(vcf).variants[SHARED])


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("16 abc . C T . PASS . AD 1,1 1,1", "no position"),
        ("16 100 . C T . PASS . AD 1,1", "10 of 11 fields"),
        ("16 100 . C T . PASS . AD 1,1 x,1", "not valid"),
        ("16 100 . C T . PASS . AD 1,1 inf,1", "not valid"),
        (f"16 {10**30} . C T . PASS . AD 1,1 1,1", "not valid"),
    ],
)
def test_a_broken_record_is_refused_with_its_line(tmp_path, record, cause):
    with pytest.raises(InputError, match=f"line 6: .*{cause}"):
        read_mutations(write_records(tmp_path / "S.vcf", [record]))


def test_a_vcf_cut_short_is_refused_even_away_from_the_gene(tmp_path):
    text = write_records(tmp_path / "S.vcf", ["13 100 . C T . PASS . AD 1,1 1,1"]).read_bytes()
    (tmp_path / "S.vcf").write_bytes(text[:-14])
    (tmp_path / "T.vcf.gz").write_bytes(gzip.compress(text)[:-20])
    for name in ("S.vcf", "T.vcf.gz"):
        with pytest.raises(InputError, match="cut short"):
            read_mutations(tmp_path / name, ["CDH1"])


@pytest.mark.parametrize("column", ["Tumor_Sample_Barcode", "Start_Position", "Tumor_Seq_Allele2"])
def test_a_missing_maf_column_is_named(column):
    with pytest.raises(InputError, match=column):
        read_mutations(maf_frame([STOP]).drop(columns=column))


def test_options_name_the_columns_of_another_table():
    table = pd.DataFrame([["S", "chr16", 100, "CA", "C", "stopgain"]], columns=list("uvwxyz"))
    names = ["sample_id=u", "chrom=v", "start=w", "ref=x", "alt=y", "consequence=z"]
    row = read_mutations(table, columns=names).variants.iloc[0]
    assert row[["start", "end", "ref", "alt", "consequence"]].tolist() == [101, 101, "A", "-", "nonsense"]


def test_maf_quirks():
    rows = maf_frame([STOP.but(term="splice_donor_5th_base_variant")]).assign(
        Tumor_Seq_Allele1="T", Tumor_Seq_Allele2="C", Chromosome="23", t_depth=-1, FILTER="wga"
    )
    row = read_mutations(rows).variants.iloc[0]
    assert row[["alt", "chrom", "consequence", "depth", "passed"]].tolist() == [
        "T",
        "X",
        "splice_region",
        100,
        True,
    ]


def test_vcf2mafs_files_of_tumor_stay_apart(tmp_path):
    for name in "AB":
        write_maf(tmp_path / f"{name}.vep.maf", [STOP.but(sample="TUMOR")])
    assert read_mutations(tmp_path).samples == ["A", "B"]


def test_a_fault_in_one_of_many_alike_files_names_that_file_and_line(tmp_path):
    for name in "ABC":
        write_maf(tmp_path / f"{name}.maf", [STOP, STOP.but(alt="?" if name == "B" else "A")])
    with pytest.raises(InputError, match=r"B\.maf, line 5, column Tumor_Seq_Allele2"):
        read_mutations(tmp_path)


def test_a_large_maf_passes_through_in_small_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(textfiles, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(stack, "_CHUNK_ROWS", 50)
    calls = [STOP.but(sample=f"S{n % 50}", gene="OTHER", chrom="1", pos=1000 + n) for n in range(300)]
    maf = write_maf(tmp_path / "calls.maf", [*calls, STOP])
    assert max(len(chunk) for chunk in MutationStream(maf)) < 60
    found = read_mutations(maf, ["CDH1"])
    assert (len(found.variants), len(found.samples), found.counts["records"].sum()) == (1, 51, 301)


@pytest.mark.parametrize(
    ("name", "variants", "samples", "build"),
    [
        ("maf/gdc_TCGA-LUSC.maf.gz", 602, 3, "GRCh38"),
        ("maf/msk_impact.data_mutations.txt.gz", 2517, 240, "GRCh37"),
        ("maf/vcf2maf_b38.maf.gz", 25, 1, "GRCh38"),
        ("vcf/HCC1395.vep.vcf.gz", 1470, 1, "GRCh38"),
        ("vcf/MCF10A.mutect2.vcf.gz", 1852, 1, "GRCh37"),
        ("vcf/snpeff_1kg_chr22.ann.vcf.gz", 20, 1, "GRCh37"),
        ("vcf/snpeff_cancer.ann.vcf.gz", 2, 1, "GRCh37"),
        ("vcf/strelka.snvs.vcf.gz", 798, 1, "GRCh37"),
        ("vcf/strelka.vcf2maf.vcf.gz", 240, 1, "GRCh37"),
    ],
)
def test_real_files_read_as_they_are(shared_data, name, variants, samples, build):
    found = read_mutations(shared_data / "genomics" / "formats" / name)
    assert (len(found.variants), len(found.samples)) == (variants, samples)
    assert {clue.build for clue in found.clues} == {build}
    assert found.counts["noncoding_calls"].all() == ("msk_impact" not in name)


@pytest.mark.parametrize("name", ["HCC1395.vep.vcf.gz", "MCF10A.mutect2.vcf.gz"])
def test_read_counts_and_filters_agree_with_htslib(shared_data, name):
    path = shared_data / "genomics" / "formats" / "vcf" / name
    found = read_mutations(path)
    vcf = cyvcf2.VCF(str(path), samples=found.samples)
    theirs = [
        (count, record.FILTER is None) for record in vcf for count in record.format("AD")[0, 1:].tolist()
    ]
    assert found.variants["alt_count"].tolist() == [count for count, _ in theirs]
    assert found.variants["passed"].tolist() == [passed and count > 0 for count, passed in theirs]


def joint(tmp_path, samples, *reads):
    record = "16 100 . C T . PASS . GT:AD 0/0:50,0 " + " ".join(f"0/1:{pair}" for pair in reads)
    return write_records(tmp_path / "joint.vcf", [record], ["P1-N", *samples])


def test_a_further_column_is_a_tumour_if_the_sheet_lists_it_and_is_never_passed_over(tmp_path):
    vcf = joint(tmp_path, ["P1-T", "P1-Met"], "30,30", "20,40")
    assert read_mutations(vcf, known={"P1-Met"}).samples == ["P1-T", "P1-Met"]
    with pytest.raises(InputError, match="P1-N, P1-T, P1-Met"):
        read_mutations(vcf)


@pytest.mark.parametrize(
    ("reads", "passed"), [("599,1", False), ("20,2", False), ("996,4", False), ("97,3", True)]
)
def test_a_stray_read_is_no_call_where_another_tumour_earned_the_pass(tmp_path, reads, passed):
    calls = read_mutations(joint(tmp_path, ["P1-T1", "P1-T2"], "30,30", reads)).variants
    assert calls["passed"].tolist() == [True, passed]


def test_the_best_supported_tumour_keeps_its_callers_pass(tmp_path):
    calls = read_mutations(joint(tmp_path, ["P1-T1", "P1-T2"], "995,5", "999,1")).variants
    assert calls["passed"].tolist() == [True, False]
