import pytest
from hypothesis import given
from hypothesis import strategies as st

from labels.core.errors import InputError
from labels.mechanisms.consensus import merge_calls
from labels.readers.junctions import Breakend, make_call
from labels.readers.structural import read_structural_variants
from tests.builders.screen import CDH1, SVTYPE, bedpe, detail, screen, split_profile, verdict, write_breakends
from tests.builders.segments import Segment, profile
from tests.builders.vcf import write_records

INTRON_2 = 68_800_000
PAPER = ("13", 60_000_000, "+", "16", INTRON_2, "-")


def places(path):
    return [
        (c.chrom1, c.pos1, c.strand1, c.chrom2, c.pos2, c.strand2, c.type)
        for c in read_structural_variants(path).calls
    ]


@pytest.mark.parametrize("prefix", ["", "chr"])
def test_the_papers_translocation(tmp_path, prefix):
    for caller, shift in (("manta", 0), ("svaba", 120), ("gridss", -300)):
        junction = (*PAPER[:4], INTRON_2 + shift, "-")
        write_breakends(tmp_path / f"T.{caller}.vcf", [junction], source=caller, prefix=prefix)
    evidence = screen(segments=profile("T", 1, 0), sv=tmp_path)
    assert verdict(evidence, "T", "rearrangement") == ("found", "yes")
    text = detail(evidence, "T", "rearrangement")
    assert text.startswith("t(13;16)")
    assert "break in intron 2; exons 1-2 and the start of transcription lost; partner 13:60,000,000" in text
    assert text.endswith("called by GRIDSS and Manta and SvABA")


def test_a_gtf_names_the_partner(tmp_path):
    gtf = tmp_path / "genes.gtf"
    gtf.write_text('13\tx\tgene\t100\t900\t.\t+\t.\tgene_id "G"; gene_name "NEAR";\n')
    evidence = screen(sv=bedpe(("A", *PAPER), ("B", "13", 500, *PAPER[2:])), gtf=gtf)
    assert "partner intergenic (13:60,000,000)" in detail(evidence, "A", "rearrangement")
    assert "partner NEAR (13:500)" in detail(evidence, "B", "rearrangement")


def test_on_the_minus_strand_the_start_lies_to_the_right():
    # BRCA1's exon 1 is at 41,277,288-41,277,500 and its exon 2 at 41,276,034-41,276,132.
    junctions = [
        (name, "17", 41_276_500, strand, "13", 100, "+") for name, strand in (("left", "+"), ("right", "-"))
    ]
    evidence = screen("hr-genes", sv=bedpe(*junctions))
    assert "intron 1; exon 1 and the start of transcription lost" in detail(evidence, "left", "rearrangement")
    assert "intron 1; exons 2-23 lost, start of transcription kept" in detail(
        evidence, "right", "rearrangement"
    )


def test_loh_that_the_break_itself_caused_is_no_second_hit():
    segments = split_profile("T", (INTRON_2, 2, 1), (80_000_000, 1, 0))
    evidence = screen(segments=segments, sv=bedpe(("T", "16", INTRON_2, "+", "13", 100, "-")))
    assert verdict(evidence, "T", "rearrangement") == ("found", "no")


def test_both_junctions_of_a_balanced_translocation_are_one_hit():
    reciprocal = ("T", "13", 60_000_001, "-", "16", INTRON_2 - 1, "+")
    evidence = screen(segments=profile("T"), sv=bedpe(("T", *PAPER), reciprocal))
    assert verdict(evidence, "T", "rearrangement") == ("found", "no")


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ((68_780_000, "+"), (68_790_000, "+"), "absent"),  # an inversion within intron 2
        ((68_780_000, "+"), (68_840_000, "+"), "found"),  # and one of exon 3
        ((68_780_000, "-"), (68_840_000, "+"), "found"),  # a duplication of exon 3
        ((68_700_000, "-"), (68_840_000, "+"), "absent"),  # a duplication of the 5' end
        ((68_868_000, "+"), (69_000_000, "-"), "absent"),  # a deletion from the 3' UTR on
        ((68_700_000, "+"), (69_000_000, "-"), "absent"),  # a deletion of the whole gene is LOH
    ],
)
def test_which_junctions_disrupt_the_gene(first, second, status):
    evidence = screen(sv=bedpe(("T", "16", *first, "16", *second)))
    assert verdict(evidence, "T", "rearrangement")[0] == status


def test_a_tumour_missing_from_the_calls_was_not_assessed_unless_they_are_complete():
    inputs = {"variants": [CDH1.silent("quiet")], "sv": bedpe(("T", *PAPER))}
    assert verdict(screen(**inputs), "quiet", "rearrangement") == ("not_assessed", "unknown")
    assert verdict(screen(**inputs, sv_complete=True), "quiet", "rearrangement") == ("absent", "no")


def test_an_empty_vcf_shows_absence(tmp_path):
    assert verdict(screen(sv=write_breakends(tmp_path / "T.vcf", [])), "T", "rearrangement") == (
        "absent",
        "no",
    )


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("N[16:900[ . PASS SVTYPE=BND", (100, "+", "16", 900, "-", "DEL")),
        ("]16:900]N . PASS SVTYPE=BND", (100, "-", "16", 900, "+", "DUP")),
        ("N]16:900] . PASS SVTYPE=BND", (100, "+", "16", 900, "+", "INV")),
        ("[16:900[N . PASS SVTYPE=BND", (100, "-", "16", 900, "-", "INV")),
        ("<DEL> . PASS SVTYPE=DEL;END=899", (100, "+", "16", 900, "-", "DEL")),
        ("<DEL> . PASS SVTYPE=DEL;SVLEN=-799", (100, "+", "16", 900, "-", "DEL")),
        ("<DUP:TANDEM> . PASS SVTYPE=DUP;END=900", (101, "-", "16", 900, "+", "DUP")),
        ("<INV> . PASS SVTYPE=INV;END=900;INV5", (100, "-", "16", 900, "-", "INV")),
        ("<INV> . PASS SVTYPE=INV;END=900;CT=3to3", (100, "+", "16", 900, "+", "INV")),
        ("<TRA> . PASS SVTYPE=TRA;CHR2=17;END=900;CT=5to3", (100, "-", "17", 900, "+", "TRA")),
        ("<BND> . PASS SVTYPE=BND;CHR2=17;END=101;POS2=900;CT=3to5", (100, "+", "17", 900, "-", "TRA")),
        ("N. . PASS SVTYPE=BND", (100, "+", "", 0, "", "BND")),
    ],
)
def test_each_way_of_writing_a_junction(tmp_path, record, expected):
    path = write_records(tmp_path / "T.vcf", [f"16 100 a N {record}"], (), [SVTYPE])
    assert places(path) == [("16", *expected)]


def test_bedpe_with_no_header_is_0_based_and_named_by_its_file(tmp_path):
    path = tmp_path / "T.bedpe"
    path.write_text("chr16\t99\t100\tchr13\t899\t900\ta\t.\t-\t+\nchr16\t9\t10\t.\t-1\t-1\tb\t.\t+\t.\n")
    assert places(path) == [("13", 900, "+", "16", 100, "-", "TRA"), ("16", 10, "+", "", 0, "", "BND")]
    assert list(read_structural_variants(path).samples) == ["T"]


def test_the_tumour_is_the_column_with_the_variant_reads(tmp_path):
    clear = write_breakends(tmp_path / "a.vcf", [PAPER], ("x", "y"), reads=(30, 0))
    assert list(read_structural_variants(clear).samples) == ["x"]
    unclear = write_breakends(tmp_path / "b.vcf", [PAPER], ("x", "y"), reads=(30, 25))
    with pytest.raises(InputError, match="which of these columns is the tumour: x, y"):
        read_structural_variants(unclear)


def test_a_germline_junction_may_be_on_the_allele_that_loh_removed(tmp_path):
    path = write_breakends(tmp_path / "T.vcf", [PAPER], reads=(15, 20))
    assert verdict(screen(segments=profile("T", 1, 0), sv=path), "T", "rearrangement") == ("found", "unknown")


def test_filtered_calls_are_counted_and_small_variants_refused(tmp_path):
    failed = write_records(
        tmp_path / "a.vcf", ["16 100 a N <DEL> . LowQual SVTYPE=DEL;END=899"], (), [SVTYPE]
    )
    assert (places(failed), read_structural_variants(failed).filtered) == ([], 1)
    with pytest.raises(InputError, match="--mutations"):
        places(write_records(tmp_path / "b.vcf", ["16 100 a A C . PASS ."], ()))


def test_calls_of_another_build_are_refused(tmp_path):
    with pytest.raises(InputError, match="GRCh37"):
        screen(sv=write_breakends(tmp_path / "T.vcf", [PAPER]), genome="GRCh38")


def call(caller, first, second=5000, strands="+-", sample="T"):
    return make_call(sample, caller, Breakend("1", first, strands[0]), Breakend("2", second, strands[1]))


@pytest.mark.parametrize(
    ("other", "junctions"),
    [
        (call("b", 1500, 4500), 1),
        (call("b", 1501), 2),
        (call("b", 1000, 5501), 2),
        (call("b", 1000, strands="++"), 2),
        (call("b", 1000, sample="U"), 2),
    ],
)
def test_consensus_needs_strands_and_both_breakpoints_within_500_bp(other, junctions):
    assert len(merge_calls([call("a", 1000), other])) == junctions


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 3000), st.integers(1, 1500)), max_size=12),
    st.randoms(),
)
def test_consensus_ignores_order_and_never_drifts(rows, chance):
    calls = [call(*row) for row in rows]
    merged = merge_calls(calls)
    assert merge_calls(chance.sample(calls, len(calls))) == merged
    for caller, first, second in rows:
        assert any(
            caller in j.callers and abs(j.first.pos - first) <= 500 >= abs(j.second.pos - second)
            for j in merged
        )


def test_a_cbioportal_folder_says_who_was_searched(tmp_path):
    (tmp_path / "case_lists").mkdir()
    (tmp_path / "case_lists/cases_sv.txt").write_text("stable_id: x_sv\ncase_list_ids: A\tB\n")
    (tmp_path / "data_clinical_sample.txt").write_text("SAMPLE_ID\nA\n")
    header = "Sample_Id Site1_Chromosome Site1_Position Site2_Chromosome Site2_Position Connection_Type"
    (tmp_path / "data_sv.txt").write_text(f"{header}\nA 16 {INTRON_2} 13 100 5to3\n".replace(" ", "\t"))
    evidence = screen(sv=tmp_path)
    assert "exons 1-2 and the start of transcription lost" in detail(evidence, "A", "rearrangement")
    assert verdict(evidence, "B", "rearrangement") == ("absent", "no")


def test_mantas_candidates_are_not_calls(tmp_path):
    write_breakends(tmp_path / "T/results/variants/candidateSV.vcf", [PAPER])
    write_breakends(tmp_path / "T/results/variants/somaticSV.vcf", [])
    assert verdict(screen(sv=tmp_path), "T", "rearrangement") == ("absent", "no")


@pytest.mark.parametrize(
    ("loh", "deleted_to", "expected"),
    [
        ((40_000_000, 80_000_000), 68_900_000, "found"),
        ((68_500_000, 69_200_000), 68_900_000, "absent"),  # the deletion's own LOH, with rough ends
        ((40_000_000, 80_000_000), 72_000_000, "absent"),  # segments would show so long a loss
    ],
)
def test_a_called_deletion_of_the_whole_gene_counts_where_the_other_allele_is_gone(
    tmp_path, loh, deleted_to, expected
):
    segments = [
        Segment("T", "16", 1, loh[0] - 1, 2, 1),
        Segment("T", "16", *loh, 1, 0),
        Segment("T", "16", loh[1] + 1, 90_000_000, 2, 1),
    ]
    evidence = screen(
        segments=segments, sv=bedpe(("T", "16", 68_700_000, "+", "16", deleted_to, "-")), out=tmp_path
    )
    status, biallelic = verdict(evidence, "T", "rearrangement")
    assert (status, biallelic == "yes") == (expected, expected == "found")
    assert "whole gene lost" in (tmp_path / "findings.tsv").read_text()
