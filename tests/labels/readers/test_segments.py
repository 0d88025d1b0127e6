import numpy as np
import pandas as pd
import pytest

from labels.copy_number import flat_profiles
from labels.core.errors import InputError
from labels.readers.gtf import gene_spans
from labels.readers.panel import read_panel
from labels.readers.purity import read_purity
from labels.readers.segments import read_segments
from tests.builders.segments import DIALECTS, Segment, profile, write_segment_folder, write_segments

ROWS = [
    Segment("007", "16", 101, 5000, 1, 0),
    Segment("007", "16", 6001, 9000, 5, 2),
    Segment("007", "16", 9001, 9900, 2, None),
    Segment("007", "X", 2, 800, 0, 0),
]
COLUMNS = ["sample_id", "chrom", "start", "end", "minor_cn"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_segments(tmp_path, dialect):
    table = read_segments(write_segment_folder(tmp_path, ROWS[::-1], dialect, "chr")).table
    assert table[COLUMNS].fillna(-1).values.tolist() == [
        [*r[:4], -1 if r.minor is None else r.minor] for r in ROWS
    ]
    assert table["total_cn"][[0, 1, 3]].tolist() == [1, 5, 0]


def test_options_name_the_columns_of_another_table():
    table = pd.DataFrame([["S", "1", 1, 9, 3, 1]], columns=["who", "where", "from", "to", "x", "y"])
    with pytest.raises(InputError, match="--segment-column"):
        read_segments(table)
    names = {"sample_id": "who", "chrom": "where", "start": "from", "end": "to", "minor_cn": "y"}
    assert read_segments(table, columns=names | {"major_cn": "x"}).table["total_cn"].item() == 4
    assert read_segments(table, columns=names | {"total_cn": "x"}).table["total_cn"].item() == 3


def test_two_callers_profiles_of_one_tumour_are_refused_and_a_copy_is_not(tmp_path):
    first, copy = (write_segments(tmp_path / name, profile("S", 1, 0)) for name in ("a.tsv", "b.tsv"))
    assert len(read_segments([first, copy]).table) == 2
    with pytest.raises(InputError, match="one copy-number profile"):
        read_segments([first, write_segments(copy, profile("S", 2, 1))])


def test_a_joined_table_of_both_facets_runs_gives_the_finer():
    names = {"ID": ["S_purity", "S_hisens"], "chrom": 1, "loc.start": 1, "loc.end": 9}
    table = read_segments(pd.DataFrame({**names, "tcn.em": [2, 3], "lcn.em": 1})).table
    assert table[["sample_id", "total_cn"]].values.tolist() == [["S", 3]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (Segment("S", "1", 9, 1, 2, 1), "before the segment's start"),
        (Segment("S", "1", 1, 9, 1, 2), "above the total"),
        (Segment("S", "1", 1, 9, -2, 0), "below 0"),
    ],
)
def test_impossible_segments_are_refused_with_their_line(tmp_path, row, message):
    with pytest.raises(InputError, match=f"line 3.*{message}"):
        read_segments(write_segments(tmp_path / "S.tsv", [ROWS[0], row], "facets"))


def test_a_damaged_file_in_a_folder_is_not_passed_over(tmp_path):
    write_segment_folder(tmp_path, ROWS, "facets")
    (tmp_path / "notes.txt").write_text("Rerun on Monday.\n")
    assert len(read_segments(tmp_path).table) == 4
    (tmp_path / "B_hisens.cncf.txt").write_text("")
    with pytest.raises(InputError, match="B_hisens"):
        read_segments(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "purity"),
    [
        ("S_purity.out", "# purity_cval = 100\n# Purity = 0.62\n# Ploidy = 2\n", 0.62),
        ("S_hisens.out", "# Purity = NA\n# Ploidy = 2\n", -1),
        ("S.samplestatistics.txt", "NormalContamination 0.5\nPloidy 3.1\nrho 0.4\n", 0.4),
        ("S.samplestatistics.txt", "NormalContamination ?\nPloidy ?\nrho 0\n", -1),
        ("S.purple.purity.tsv", "purity\tploidy\tstatus\n0.8\t2\tNORMAL\n", 0.8),
        ("S.purple.purity.tsv", "purity\tploidy\tstatus\n1.0\t2\tNO_TUMOR\n", -1),
        ("S_confints_CP.txt", "cellularity\tploidy.estimate\n0.4\t2\n0.5\t2.1\n0.6\t2.2\n", 0.5),
        ("S_alternative_solutions.txt", "cellularity\tploidy\tSLPP\n0.7\t2\t0.9\n0.3\t4\t0.1\n", 0.7),
        ("table.csv", "Sample;Purity\nS;0,35\n", 0.35),
    ],
)
def test_each_callers_purity(tmp_path, name, text, purity):
    (tmp_path / name).write_text(text)
    found = read_purity(tmp_path / name).fillna(-1)
    assert found[["sample_id", "purity", "fitted"]].values.tolist() == [["S", purity, purity > 0]]


@pytest.mark.parametrize(("values", "message"), [([65, 65], "0.65 for 65%"), ([0.2, 0.9], "one purity")])
def test_percentages_and_rival_purities_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        read_purity(pd.DataFrame({"sample": "S", "purity": values}))


def test_bed_starts_are_zero_based_and_overlaps_count_once(tmp_path):
    (tmp_path / "panel.bed").write_text("#chrom\tstart\tend\nchr1\t10\t20\nchr1\t15\t30\n")
    panel = read_panel(tmp_path / "panel.bed")
    assert [panel.covers("1", *span) for span in ((11, 30), (10, 10), (21, 40))] == [1, 0, 0.5]


def test_a_bed_position_past_any_chromosome_is_refused(tmp_path):
    (tmp_path / "panel.bed").write_text(f"1\t10\t{10**24}\n")
    with pytest.raises(InputError, match="line 1"):
        read_panel(tmp_path / "panel.bed")


def test_gene_spans_come_from_exons_where_a_gtf_has_nothing_else(tmp_path):
    lines = (f'chr1\tx\texon\t{a}\t{b}\t.\t+\t.\tgene_id "A";\n' for a, b in ((5, 9), (20, 30)))
    (tmp_path / "genes.gtf").write_text("".join(lines))
    assert gene_spans(tmp_path / "genes.gtf").values.tolist() == [["A", "1", 5, 30]]


@pytest.fixture
def real(shared_data):
    return shared_data / "genomics" / "formats" / "copy_number"


@pytest.mark.parametrize(
    ("name", "rows", "first"),
    [
        ("HCC2218.cnvkit_call.cns.gz", 163, [30335, 622042, 3, np.nan]),
        ("HCC2218.facets_cncf.tsv.gz", 73, [13483, 31905860, 1, 0]),
        ("HCC2218.purple_old.cnv.tsv.gz", 73, [1, 36946000, 1, 0]),
        ("breast560.ascat_ngs.tsv.gz", 9999, [61735, 19569783, 2, 1]),
        ("facets_multisample.cncf.gz", 6112, [133200, 65301100, 5, 2]),
        ("purple.cnv.somatic.tsv.gz", 222, [1, 87337011, 3, 1]),
        ("sequenza_scarhrd.txt.gz", 222, [14574, 952448, 5, 0]),
    ],
)
def test_real_files_read_as_they_are(real, name, rows, first):
    table = read_segments(real / name).table
    assert len(table) == rows
    np.testing.assert_array_equal(table.loc[0, ["start", "end", "total_cn", "minor_cn"]].astype(float), first)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("msk_impact.data_cna_hg19.seg.gz", "log ratios"), ("HCC2218.truthset.tsv.gz", "total copy")],
)
def test_files_without_alleles_cannot_show_loh(real, name, cause):
    with pytest.raises(InputError, match=f"cannot show loss of heterozygosity.*{cause}"):
        read_segments(real / name)
    assert len(read_segments(real / name, require_alleles=False).table) > 100


def test_purples_purity_joins_its_segments(real):
    found = read_segments([real / "purple.cnv.somatic.tsv.gz", real / "purple.purity.tsv.gz"])
    assert found.purity.values.tolist() == [[found.table["sample_id"][0], 0.99, 3.1, True]]


def test_every_profile_that_ascat_calls_likely_normal_is_flat(shared_data):
    folder = shared_data / "genomics" / "tcga_brca"
    flat = flat_profiles(read_segments(folder / "ascat3_segments.tsv.gz").table)
    verdict = pd.read_csv(folder / "ascat3_summary.tsv.gz", sep="\t", index_col="name")["QC"]
    assert verdict[flat.index[flat]].value_counts().to_dict() == {"Likely normal": 35, "Pass": 7}


def test_two_profiles_in_one_file_are_refused_but_nested_genes_are_not():
    header = ["Specimen", "chrom", "start", "end", "total_cn", "minor_cn"]
    two = pd.DataFrame([["a", "1", 1, 90_000_000, 2, 1], ["b", "1", 500, 60_000_000, 1, 0]], columns=header)
    with pytest.raises(InputError, match="--segment-column sample_id"):
        read_segments(two.assign(sample_id="cohort"))
    assert len(read_segments(two, columns={"sample_id": "Specimen"}).table) == 2
    assert len(read_segments(two.assign(sample_id="a", end=[2_000_000, 900_000])).table) == 2
