import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.signature_accuracy import scar_agreement
from labels import GenoslideError, build_labels, score_scars
from labels.genome import AUTOSOMES, chromosome_lengths
from labels.signatures.scar_counts import count_scars
from tests.builders.segments import LAYOUTS, Segment, write_segment_folder

MB = 1_000_000


def ascat(pieces, sample="A", chrom="1"):
    """Pieces are (start, end, major, minor), in megabases."""
    rows = [(sample, chrom, round(a * MB) + 1, round(b * MB), major, minor) for a, b, major, minor in pieces]
    return pd.DataFrame(rows, columns=["sample", "chr", "startpos", "endpos", "nMajor", "nMinor"])


def scores(segments, genome="GRCh37"):
    return tuple(score_scars(segments, genome=genome).iloc[0][["loh", "lst", "tai"]])


# Chromosome 1's centromere spans 121.5 to 128.9 Mb in GRCh37.
CASES = {
    "balanced": ([(0, 240, 1, 1)], (0, 0, 0)),
    "a whole chromosome lost": ([(0, 60, 1, 0), (60, 240, 2, 0)], (0, 1, 1)),
    "interstitial loss of 16 Mb": ([(0, 30, 1, 1), (30, 46, 1, 0), (46, 240, 1, 1)], (1, 2, 0)),
    "interstitial loss of 14 Mb": ([(0, 30, 1, 1), (30, 44, 1, 0), (44, 240, 1, 1)], (0, 2, 0)),
    "interstitial loss of 9 Mb": ([(0, 30, 1, 1), (30, 39, 1, 0), (39, 240, 1, 1)], (0, 0, 0)),
    "LOH in two states is one region": (
        [(0, 30, 1, 1), (30, 39, 1, 0), (39, 48, 2, 0), (48, 240, 1, 1)],
        (1, 0, 0),
    ),
    "homozygous deletion is not LOH": ([(0, 30, 1, 1), (30, 50, 0, 0), (50, 240, 1, 1)], (0, 2, 0)),
    "both telomeres": ([(0, 20, 2, 1), (20, 200, 1, 1), (200, 240, 1, 0)], (1, 2, 2)),
    "imbalance across the centromere": ([(0, 135, 2, 2), (135, 240, 2, 2)], (0, 0, 0)),
    "a break at the centromere": ([(0, 125, 1, 1), (125, 240, 2, 1)], (0, 0, 0)),
    "2 Mb are smoothed away": ([(0, 30, 2, 2), (30, 32, 5, 1), (32, 240, 1, 1)], (0, 1, 0)),
    "a gap of 4 Mb hides the break": ([(0, 30, 2, 2), (34, 240, 1, 1)], (0, 0, 0)),
    "a tip under 1 Mb": ([(0, 0.5, 2, 1), (0.5, 240, 1, 1)], (0, 0, 0)),
    "2+1 is balanced on a triploid chromosome": ([(0, 20, 2, 1), (20, 25, 2, 2), (25, 240, 2, 1)], (0, 0, 0)),
    "1+1 is not": ([(0, 5, 1, 1), (5, 240, 2, 1)], (0, 0, 1)),
}


@pytest.mark.parametrize("name", CASES)
def test_cases_worked_by_hand(name):
    pieces, expected = CASES[name]
    assert scores(ascat(pieces)) == expected


def test_each_build_has_its_own_centromeres():
    segments = ascat([(0, 127, 1, 1), (127, 240, 2, 1)])
    assert (scores(segments, "GRCh37")[2], scores(segments, "GRCh38")[2]) == (0, 1)


def test_the_build_is_never_guessed():
    with pytest.raises(GenoslideError, match="--genome"):
        score_scars(ascat([(0, 100, 1, 1)]))


def test_sex_chromosomes_do_not_count():
    loss = [(0, 20, 1, 0), (20, 150, 1, 1)]
    assert scores(pd.concat([ascat(loss), ascat(loss, chrom="X")])) == (1, 1, 1)


@pytest.mark.parametrize("dialect", LAYOUTS)
def test_dialect_prefix_and_row_order_change_no_score(tmp_path, dialect):
    rows = ascat(CASES["both telomeres"][0])[::-1].to_numpy()
    segments = [Segment(name, chrom, a, b, major + minor, minor) for name, chrom, a, b, major, minor in rows]
    assert scores(write_segment_folder(tmp_path, segments, dialect, prefix="chr")) == (1, 2, 2)


def stepwise_transitions(rows):
    """LST within one arm, by the published procedure: remove the first small segment, merge, repeat."""

    def merged(rows):
        runs = []
        for start, end, state in rows:
            runs.append((runs.pop()[0], end, state) if runs and runs[-1][2] == state else (start, end, state))
        return runs

    rows = merged(rows)
    while small := [row for row in rows if row[1] - row[0] < 3 * MB]:
        rows = merged([row for row in rows if row != small[0]])
    pairs = zip(rows, rows[1:], strict=False)  # noqa: RUF007
    return sum(min(a[1] - a[0], b[1] - b[0]) >= 10 * MB and b[0] - a[1] < 3 * MB for a, b in pairs)


@given(
    st.lists(
        st.tuples(st.sampled_from([0.5, 1.4, 2.9, 4, 7, 11]), st.integers(2, 4)), min_size=8, max_size=25
    )
)
def test_lst_equals_the_stepwise_procedure(pieces):
    rows, start = [], 128_900_000
    for size, total in pieces:
        rows.append((start, start + int(size * MB), total))
        start = rows[-1][1] + 1
    segments = pd.DataFrame(rows, columns=["start", "end", "total_cn"]).assign(
        sample_id="A", chrom="1", minor_cn=1
    )
    assert count_scars(segments, pd.Index(["A"]), "GRCh37")["lst"].item() == stepwise_transitions(rows)


def genome(sample, scarred):
    """A telomeric loss, worth 3, on the q arm of the first `scarred` chromosomes."""
    ends = {chrom: chromosome_lengths("GRCh37")[chrom] // MB for chrom in AUTOSOMES}
    return pd.concat(
        ascat([(0, end - 20, 1, 1), (end - 20, end, 1, int(n >= scarred))], sample, chrom)
        for n, (chrom, end) in enumerate(ends.items())
    )


def test_hrd_scar_gives_every_tumour_a_reason():
    scarred = {"at 42": 14, "impure at 42": 14, "at 39": 13, "impure": 13, "flat": 0}
    segments = pd.concat([*(genome(*item) for item in scarred.items()), ascat([(0, 200, 2, 1)], "excerpt")])
    purity = pd.DataFrame({"sample": ["impure at 42", "impure", "at 39"], "purity": [0.1, 0.2, 0.8]})
    sheet = pd.DataFrame({"patient_id": ["no profile"]})
    labels = build_labels("hrd-scar", segments=segments, purity=purity, samples=sheet, genome="GRCh37")
    assert {row.sample_id: (row.label, row.reason, row.score) for row in labels.fillna(-1).itertuples()} == {
        "at 42": ("positive", "high_score", 42),
        "impure at 42": ("positive", "high_score", 42),
        "at 39": ("negative", "low_score", 39),
        "impure": ("indeterminate", "low_purity", 39),
        "flat": ("indeterminate", "low_purity", 0),
        "excerpt": ("indeterminate", "incomplete_profile", 0),
        "no profile": ("indeterminate", "no_segments", -1),
    }


def test_unknown_alleles_give_no_score_rather_than_zero():
    columns = {"ID": "A", "chrom": [1], "start": 1, "end": 200 * MB, "tcn.em": 2, "lcn.em": None}
    table = score_scars(pd.DataFrame(columns), genome="GRCh37")
    assert table["hrd_score"].isna().all()
    assert table["assessed"].item() == 0


def test_two_profiles_of_one_tumour_are_refused():
    segments = pd.concat(genome(f"TCGA-AA-0001-01{vial}", 3) for vial in "AB")
    with pytest.raises(GenoslideError, match="profiles of one tumour"):
        score_scars(segments, genome="GRCh37")


def test_scarhrds_own_example_gives_its_published_scores(shared_data, cli, tmp_path):
    example = shared_data / "genomics/formats/copy_number/sequenza_scarhrd.txt.gz"
    cli("labels", "scars", "--segments", example, "--out", tmp_path)
    row = pd.read_csv(tmp_path / "scars.tsv", sep="\t").iloc[0]
    assert row[["loh", "lst", "tai", "hrd_score"]].tolist() == [25, 33, 35, 93]


def test_tcga_scores_agree_with_knijnenburgs(shared_data):
    agreement = scar_agreement(shared_data)
    assert agreement["tumours"] > 900
    assert min(agreement[f"r {name}"] for name in ("loh", "lst", "tai", "hrd_score")) > 0.93
    assert agreement["same call"] > 0.95
