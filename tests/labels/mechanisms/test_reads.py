import pandas as pd
import pysam
import pytest

from labels.alleles import Allele
from labels.core.errors import InputError
from labels.mechanisms.pileup import Pileup
from labels.readers.alignments import Alignments, Read
from tests.builders.screen import CDH1, detail, screen, verdict, write_reads
from tests.builders.segments import profile
from tests.builders.variants import FLANK, sequence, write_reference

# Codons 85 to 125 lie in exon 3.
STOP, LATER_STOP = CDH1.nonsense("T", 100), CDH1.nonsense("T", 110)
SPLICE = CDH1.substitution("T", CDH1.exon_end(3) + 5, "A", "intron_variant")
WILD = [(1, [])]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return write_reference(tmp_path_factory.mktemp("reference") / "locus.fa", CDH1.gene)


def half(*variants):
    return [(1, variants), (1, [])]


def test_depth_and_bases_match_htslib_on_a_real_bam(shared_data):
    path = shared_data / "genomics/formats/bam/purecn_ex1.bam"
    pileup = Pileup(Alignments(path).reads("SEQ1", [(1, 700), (702, 1575)], 0, 20))
    with pysam.AlignmentFile(path) as file:
        expected = file.count_coverage("seq1", 0, 1575, quality_threshold=20)
    assert pileup.letters(1, 1575)[:4].tolist() == [list(counts) for counts in expected]


@pytest.mark.parametrize(
    ("variant", "mechanism", "name"),
    [
        (SPLICE, "splice", "c.387+5G>A"),
        (STOP, "somatic_lof", "c.298C>T p.Q100*"),
        (CDH1.frameshift("T", 100), "somatic_lof", "c.298del"),
        (CDH1.insertion("T", CDH1.coding(298), "GG", "frameshift_variant"), "somatic_lof", "c.298_299insGG"),
    ],
)
def test_reads_show_a_variant_that_was_never_called(tmp_path, reference, variant, mechanism, name):
    write_reads(tmp_path / "one.bam", "T", half(variant), exons=[3], prefix="chr")
    write_reads(tmp_path / "two.bam", "T_normal", WILD, exons=[3])
    evidence = screen(bam=tmp_path, reference=reference, segments=profile("T", 1, 0), assay="exome")
    assert verdict(evidence, "T", mechanism) == ("found", "yes")
    assert detail(evidence, "T", mechanism).startswith(name)
    assert "never called; tumour reads" in detail(evidence, "T", mechanism)
    assert "normal reads: 0 of" in detail(evidence, "T", mechanism)


def test_a_called_variant_is_not_found_a_second_time(tmp_path, reference):
    shift = CDH1.frameshift("T", 100)
    bam = write_reads(tmp_path / "T.bam", "T", half(shift), exons=[3])
    evidence = screen(variants=[shift], bam=bam, reference=reference, segments=profile("T"))
    assert verdict(evidence, "T", "somatic_lof") == ("found", "no")


def test_a_variant_in_the_normal_is_germline(tmp_path, reference):
    tumour = write_reads(tmp_path / "a.bam", "P-0000001-T01-IM5", [(9, [STOP]), (1, [])], exons=[3])
    normal = write_reads(tmp_path / "b.bam", "P-0000001-N01-IM5", half(STOP), exons=[3])
    stranger = write_reads(tmp_path / "c.bam", "P-0000002-N01-IM5", WILD, exons=[3])
    name = "P-0000001-T01-IM5"
    evidence = screen(
        bam=tumour, normal_bam=[normal, stranger], reference=reference, segments=profile(name, 1, 0)
    )
    assert verdict(evidence, name, "germline") == ("found", "yes")
    assert verdict(evidence, name, "somatic_lof")[0] != "found"


def test_a_pair_whose_read_groups_both_name_the_patient_is_told_apart_by_its_files(tmp_path):
    write_reads(tmp_path / "T.tumour.bam", "T", half(STOP), exons=[3])
    write_reads(tmp_path / "T.normal.bam", "T", half(STOP), exons=[3])
    assert verdict(screen(variants=[STOP], bam=tmp_path), "T", "germline")[0] == "found"


@pytest.mark.parametrize(
    ("reads", "why"),
    [({"haplotypes": half(SPLICE), "strand": "+"}, "one strand"), ({"haplotypes": WILD}, "too few reads")],
)
def test_reads_can_refute_a_call(tmp_path, reads, why):
    bam = write_reads(tmp_path / "T.bam", "T", exons=[3], **reads)
    evidence = screen(variants=[SPLICE], bam=bam, assay="exome")
    assert verdict(evidence, "T", "splice")[0] == "absent"
    assert why in detail(evidence, "T", "splice")


def test_a_call_where_the_bam_has_no_reads_stands(tmp_path):
    bam = write_reads(tmp_path / "T.bam", "T", WILD, exons=[9])
    assert verdict(screen(variants=[SPLICE], bam=bam, assay="exome"), "T", "splice")[0] == "found"


@pytest.mark.parametrize(
    ("haplotypes", "biallelic", "words"),
    [
        (half(STOP, LATER_STOP), "no", "in cis with"),
        ([(1, [STOP, LATER_STOP]), (1, [STOP]), (1, [])], "no", "in cis with"),
        ([(1, [STOP]), (1, [LATER_STOP])], "yes", "(in trans)"),
    ],
)
def test_two_hits_in_cis_are_one(tmp_path, haplotypes, biallelic, words):
    bam = write_reads(tmp_path / "T.bam", "T", haplotypes, exons=[3])
    evidence = screen(variants=[STOP, LATER_STOP], bam=bam, segments=profile("T"))
    assert verdict(evidence, "T", "somatic_lof") == ("found", biallelic)
    assert words in detail(evidence, "T", "somatic_lof")


def test_only_deep_reads_over_the_whole_gene_show_absence(tmp_path, reference):
    write_reads(tmp_path / "whole.bam", "whole", WILD, depth=25)
    write_reads(tmp_path / "part.bam", "part", WILD, depth=25, exons=range(3, 15))
    evidence = screen(bam=tmp_path, reference=reference, assay="exome", out=tmp_path / "out")
    assert verdict(evidence, "whole", "splice") == ("absent", "no")
    assert verdict(evidence, "part", "splice") == ("not_assessed", "unknown")
    assert "thin in exons 1-2, 15-16" in detail(evidence, "part", "splice")
    coverage = pd.read_csv(tmp_path / "out/coverage.tsv", sep="\t").set_index(["sample_id", "exon"])
    assert coverage.loc[("whole", 9), "mean_depth"] == pytest.approx(25, abs=1)


def test_overlapping_mates_count_once():
    reads = [
        Read("pair", False, 1, "ATA", ()),
        Read("pair", True, 1, "ATA", ()),
        Read("lone", False, 1, "ACA", ()),
    ]
    support = Pileup(reads).support(Allele(2, 2, "C", "T"))
    assert (support.alt, support.depth, support.alt_forward, support.alt_reverse) == (1, 2, 1, 1)


def test_cram_needs_its_own_reference(tmp_path, reference):
    genome = tmp_path / "genome.fa.gz"
    with pysam.BGZFile(str(genome), "wb") as file:
        before = CDH1.gene.start - FLANK - 1
        file.write((">16\n" + ("N" * before + sequence(CDH1.gene)).ljust(90_354_753, "N") + "\n").encode())
    pysam.faidx(str(genome))
    cram = write_reads(tmp_path / "T.cram", "T", half(SPLICE), exons=[3], reference=genome)
    assert verdict(screen(bam=cram, reference=genome, assay="exome"), "T", "splice")[0] == "found"
    for wrong in (None, reference):
        with pytest.raises(InputError, match="--reference"):
            screen(bam=cram, reference=wrong)


def test_faulty_bams_are_refused_with_their_cause(tmp_path):
    bam = write_reads(tmp_path / "T.bam", "T", WILD, exons=[3])
    with pytest.raises(InputError, match="GRCh37"):
        screen(bam=bam, genome="GRCh38")
    (tmp_path / "T.bam.bai").unlink()
    with pytest.raises(InputError, match="samtools index"):
        screen(bam=bam)
    bam.write_bytes(bam.read_bytes()[:-200])
    with pytest.raises(InputError, match="cannot be read as BAM"):
        screen(bam=bam)


def test_reads_of_another_sequence_are_refused(tmp_path, reference):
    gene = CDH1.gene
    noise = [
        CDH1.variant("T", pos, "N", "A", "") for low, high in gene.exons[2:6] for pos in range(low, high)
    ]
    bam = write_reads(tmp_path / "T.bam", "T", [(1, noise)], depth=8, exons=range(3, 7))
    with pytest.raises(InputError, match="differ from --reference"):
        screen(bam=bam, reference=reference)
