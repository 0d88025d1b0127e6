import pandas as pd
import pytest

from tests.builders.screen import CDH1, bedpe, detail, screen, split_profile, verdict
from tests.builders.segments import Segment, profile

END = 80_000_000
# CDH1 on GRCh37: exon 2 ends at 68,772,314; exons 3-7 span 68,835,573-68,845,762; exon 8 is at 68,846,038.
EXONS_3_TO_7 = ("16", 68_835_000, "+", "16", 68_845_900, "-")


def deleted(sample, start, end, cell_fraction=0.6, around=(1, 0)):
    return split_profile(sample, (start - 1, *around), (end, 0, 0, cell_fraction), (END, *around))


@pytest.mark.parametrize(
    ("start", "end", "expected", "words"),
    [
        (68_500_001, 69_000_000, ("found", "yes"), "whole gene lost; 500.0 kb; cell fraction 0.60"),
        (68_578_061, 68_778_188, ("found", "yes"), "exons 1-2 of 16 and the start of transcription lost"),
        (68_780_000, 68_800_000, ("absent", "no"), "no exon lost"),
        (68_868_000, 69_000_000, ("absent", "no"), "only untranslated sequence lost"),
        (69_000_000, 69_500_000, ("absent", "no"), "total copy number 1"),
        (
            40_000_001,
            70_000_000,
            ("found", "unknown"),
            "30.0 Mb; cell fraction 0.60; flagged: implausibly long",
        ),
    ],
)
def test_homozygous_deletion_by_extent(start, end, expected, words):
    evidence = screen(segments=deleted("T", start, end))
    assert verdict(evidence, "T", "homozygous_deletion") == expected
    assert words in detail(evidence, "T", "homozygous_deletion")


def test_a_long_deletion_cut_into_short_segments_is_still_not_trusted():
    pieces = [(60_000_000, 1, 0), (66_000_000, 0, 0), (72_000_000, 0, 0), (END, 1, 0)]
    assert verdict(screen(segments=split_profile("T", *pieces)), "T", "homozygous_deletion") == (
        "found",
        "unknown",
    )


def test_a_deletion_in_a_third_of_tumour_cells_is_not_biallelic_loss():
    purity = pd.DataFrame({"sample": ["T"], "purity": [0.9]})
    evidence = screen(segments=deleted("T", 68_500_001, 69_000_000, 0.3), purity=purity)
    assert verdict(evidence, "T", "homozygous_deletion") == ("found", "unknown")
    assert "33% of tumour cells" in detail(evidence, "T", "homozygous_deletion")


def test_no_segment_over_the_gene_is_not_absence():
    gap = [Segment("gap", "16", 1, 68_000_000, 2, 1), Segment("gap", "16", 69_000_000, END, 2, 1)]
    evidence = screen(variants=[CDH1.silent("none")], segments=gap)
    assert verdict(evidence, "gap", "homozygous_deletion") == ("not_assessed", "unknown")
    assert verdict(evidence, "none", "homozygous_deletion") == ("not_assessed", "unknown")


@pytest.mark.parametrize(
    ("state", "biallelic", "loh"),
    [
        ((1, 0), "yes", "found"),
        ((2, 0), "yes", "found"),
        ((2, 1), "no", "absent"),
        ((2, None), "unknown", "not_assessed"),
    ],
)
def test_the_papers_intragenic_deletion_needs_loh(state, biallelic, loh):
    evidence = screen(segments=profile("T", *state), sv=bedpe(("T", *EXONS_3_TO_7)))
    assert verdict(evidence, "T", "intragenic_deletion") == ("found", biallelic)
    # Exons 3 to 7 hold c.164 to c.1008: 845 bases.
    assert "exons 3-7 of 16 lost; out of frame" in detail(evidence, "T", "intragenic_deletion")
    assert verdict(evidence, "T", "rearrangement") == ("absent", "no")
    assert verdict(evidence, "T", "loh")[0] == loh


@pytest.mark.parametrize(
    ("around", "inside", "biallelic"),
    [((2, 1), (1, 0), "no"), ((2, 0), (1, 0), "no"), ((1, 0), (0, 0), "yes")],
)
@pytest.mark.parametrize("called", [False, True])
def test_a_deletion_is_not_its_own_second_hit(around, inside, biallelic, called):
    segments = split_profile("T", (68_835_000, *around), (68_845_899, *inside), (END, *around))
    evidence = screen(segments=segments, sv=bedpe(("T", *EXONS_3_TO_7)) if called else None)
    assert verdict(evidence, "T", "intragenic_deletion") == ("found", biallelic)


def test_a_deletion_within_an_intron_is_set_aside():
    evidence = screen(
        segments=profile("T", 1, 0), sv=bedpe(("T", "16", 68_780_000, "+", "16", 68_790_000, "-"))
    )
    assert verdict(evidence, "T", "intragenic_deletion") == ("absent", "no")


def test_a_deletion_and_a_nonsense_variant_are_two_hits():
    evidence = screen(
        variants=[CDH1.nonsense("T", 700)], segments=profile("T"), sv=bedpe(("T", *EXONS_3_TO_7))
    )
    assert (
        verdict(evidence, "T", "intragenic_deletion")
        == verdict(evidence, "T", "somatic_lof")
        == ("found", "yes")
    )
