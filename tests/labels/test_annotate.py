from math import isnan

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.annotator_agreement import compare, same_class
from labels.annotate import Annotator, translate
from labels.clonality import estimate_clonality
from labels.copy_number import CopyState
from labels.core.errors import InputError
from labels.genes import builtin_genes
from labels.genome import BUILDS, canonical_chrom, parse_build
from labels.readers.fasta import Reference
from tests.builders import lrg
from tests.builders.variants import Locus, coding_positions, on_plus_strand, write_reference


@pytest.fixture(scope="module", params=["CDH1", "PALB2"])
def strand(request, tmp_path_factory):
    """A gene on each strand, with its annotator."""
    locus = Locus(request.param)
    reference = Reference(write_reference(tmp_path_factory.mktemp("fasta") / "r.fa", locus.gene))
    return locus, Annotator(locus.gene, reference)


def effect(annotator, variant):
    return tuple(annotator(variant.pos, variant.ref, variant.alt))


def test_effects_worked_out_by_hand_hold_on_both_strands(strand):
    # Codons 100 to 104, from c.298, are CAA GCT TGG AAC GAT; the one before is GAT.
    locus, annotator = strand
    c = locus.coding
    cases = [
        (locus.nonsense("S"), ("nonsense", "c.298C>T", "p.Q100*")),
        (locus.missense("S", 100), ("missense", "c.298C>G", "p.Q100E")),
        (locus.silent("S", 100), ("silent", "c.300A>G", "p.=")),
        (locus.start_lost("S"), ("start_lost", "c.1A>G", "p.M1?")),
        (locus.deletion("S", c(301), c(303), ""), ("inframe", "c.301_303del", "p.A101del")),
        (locus.insertion("S", c(300), "TGA", ""), ("nonsense", "c.300_301insTGA", "p.A101*")),
        (locus.insertion("S", c(300), "GCT", ""), ("inframe", "c.301_303dup", "p.A101dup")),
        # CAA becomes CA, and the frame then reads CAG CTT GGA ACG ATC AAG, with no stop.
        (locus.deletion("S", c(299), c(299), ""), ("frameshift", "c.300del")),
        (locus.insertion("S", c(298), "A", ""), ("frameshift", "c.300dup")),
    ]
    for variant, wanted in cases:
        assert effect(annotator, variant)[: len(wanted)] == wanted


@pytest.mark.parametrize(
    ("offset", "consequence"), [(1, "splice_site"), (2, "splice_site"), (5, "splice_region"), (9, "intron")]
)
def test_only_the_first_two_intronic_bases_are_canonical(strand, offset, consequence):
    locus, annotator = strand
    end = locus.exon_end(3)
    found, name, _ = effect(annotator, locus.substitution("S", end + offset * locus.step, "C", ""))
    assert found == consequence
    assert name.startswith(f"c.{coding_positions(locus.gene).index(end) + 1}+{offset}")


def test_a_multi_base_substitution_over_a_donor_site_is_a_splice_site(strand):
    locus, annotator = strand
    start = min(locus.exon_end(3), locus.exon_end(3) + locus.step)
    ref = locus.bases(start, start + 1)
    assert annotator(start, ref, ref.translate(str.maketrans("ACGT", "CATG"))).consequence == "splice_site"


@given(st.integers(1, 2600))
def test_coding_positions_count_along_the_transcript(strand, number):
    locus, _ = strand
    assert locus.gene.cdna(locus.coding(number)) == str(number)


def test_places_in_cdh1_match_their_published_names():
    gene = builtin_genes("GRCh37")["CDH1"]
    assert [gene.cdna(p) for p in (68846166, 68847403, 68772198, 68771318, 68867403)] == [
        *("1137", "1320+5", "49-2", "-1", "*1")
    ]
    assert (str(gene.locate(68_800_000)), gene.junction(68846166)) == ("intron 2", ("donor", 8, -1))


@pytest.mark.parametrize("build", BUILDS)
def test_shipped_models_are_the_lrg_records_and_agree_with_gencode(shared_data, build):
    gencode = pd.read_csv(
        shared_data / f"genomics/reference/gencode_canonical_exons.{build}.txt.gz", sep="\t"
    )
    records = lrg.records(shared_data, build)
    assert {record.symbol for record in records} == builtin_genes(build).keys()
    for record in records:
        gene = builtin_genes(build)[record.symbol]
        assert (list(gene.exons), (gene.cds_start, gene.cds_end)) == (record.exons, record.cds)
        row = gencode[gencode["#NAME"] == gene.symbol].iloc[0]
        ends = {int(end) for end in row["EXON_END"].strip(",").split(",")}
        assert row["STRAND"] == gene.strand
        assert len({end for _, end in gene.exons[:-1]} - ends) <= 1  # BRCA1's transcripts differ at one site


def test_shipped_models_spell_the_lrg_proteins(shared_data, tmp_path):
    for record in lrg.records(shared_data, "GRCh37"):
        (tmp_path / "locus.fa").write_text(record.fasta())
        reference, gene = Reference(tmp_path / "locus.fa"), builtin_genes("GRCh37")[record.symbol]
        bases = "".join(reference.fetch(gene.chrom, *exon) for exon in gene.coding_exons)
        protein = translate(on_plus_strand(gene, bases))
        # The reference genome has its own allele at one polymorphism in each of BRCA2 and PMS2.
        assert sum(a != b for a, b in zip(protein, record.protein + "*", strict=True)) <= 1


def test_classes_agree_with_mc3_and_names_with_msk_impact(shared_data):
    mc3 = compare(shared_data, shared_data / "genomics/tcga_brca/mc3.maf.gz")
    assert len(mc3) == 250
    assert same_class(mc3).mean() >= 0.98
    msk = compare(shared_data, shared_data / "genomics/formats/maf/msk_impact.data_mutations.txt.gz")
    assert len(msk) == 36
    assert msk["our_hgvs_c"].tolist() == msk["hgvs_c"].tolist()


@pytest.mark.parametrize(("build", "pos"), [("GRCh37", 68846166), ("GRCh38", 68812263)])
def test_a_gzipped_locus_fasta_serves_as_the_reference(shared_data, build, pos):
    reference = Reference(shared_data / f"genomics/reference/CDH1_locus.{build}.fa.gz")
    assert [clue.build for clue in reference.clues] == [build]
    assert Annotator(builtin_genes(build)["CDH1"], reference)(pos, "G", "A")[:2] == (
        "splice_region",
        "c.1137G>A",
    )


@pytest.mark.parametrize(
    ("alt", "purity", "total", "minor", "wanted"),
    [
        (250, 0.5, 2, 1, (1.0, 1, "clonal", "none")),
        (100, 0.5, 2, 1, (0.4, 1, "subclonal", "none")),
        (500, 0.5, 2, 0, (1.0, 2, "clonal", "wild_type")),
        (250, 0.5, 2, 0, (1.0, 1, "clonal", "before_mutation")),
        (600, 0.8, 1, 0, (0.9, 1, "clonal", "wild_type")),
    ],
)
def test_cancer_cell_fractions_worked_out_by_hand(alt, purity, total, minor, wanted):
    found = estimate_clonality(alt, 1000, purity, CopyState(total, minor, loh=minor == 0))
    assert (found.ccf, found.mutant_copies, found.clonality, found.lost_allele) == wanted
    assert found.ccf_low < found.ccf <= found.ccf_high


@pytest.mark.parametrize(
    ("alt", "depth", "lost"), [(71, 100, "wild_type"), (29, 100, "mutant"), (3, 5, "unknown")]
)
def test_reads_say_which_allele_of_a_germline_variant_was_lost(alt, depth, lost):
    # At purity 0.6 and one copy, a variant is in 1 / 1.4 of reads if kept, and in 0.4 / 1.4 if lost.
    assert estimate_clonality(alt, depth, 0.6, CopyState(1, 0, loh=True), germline=True).lost_allele == lost


def test_a_fasta_shorter_than_its_index_is_refused(tmp_path):
    (tmp_path / "r.fa").write_text(">16\nACGT\n")
    (tmp_path / "r.fa.fai").write_text("16\t400\t4\t4\t5\n")
    with pytest.raises(InputError, match="damaged"):
        Reference(tmp_path / "r.fa").fetch("16", 300, 310)


def test_unknown_purity_gives_an_unknown_fraction():
    assert isnan(estimate_clonality(10, 40, float("nan"), CopyState(2, 1, loh=False)).ccf)


def test_names_of_chromosomes_and_builds():
    assert {*map(canonical_chrom, ["16.0", "1.6E+01", "\uff11\uff16"])} == {"16"}
    assert [*map(canonical_chrom, ["chr1", "23", "chrx", "NC_000016.9", "chrM"])] == [
        "1",
        "X",
        "X",
        "16",
        "MT",
    ]
    assert [*map(parse_build, ["hg19", "38", "/ref/hs37d5.fa", "36", "hg19ToHg38"])] == [
        *("GRCh37", "GRCh38", "GRCh37", None, None)
    ]
