"""Small files as pipelines and people write them, run through the commands. Spaces stand for tabs."""

import pandas as pd
import pytest

from labels import fit_signatures
from labels.signatures.channels import SBS96
from labels.signatures.tissues import tissue_signatures

MAF = (
    "Hugo_Symbol Chromosome Start_Position Variant_Classification Reference_Allele Tumor_Seq_Allele2 sample\n"
)
R63_GRCH37 = "CDH1 16 68835596 Nonsense_Mutation C T {}\n"
R63_GRCH38 = "CDH1 chr16 68801693 Nonsense_Mutation C T {}\n"
VCF = "##fileformat=VCFv4.2\n{}#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {}\n"
STOP = "16 68835596 . C T . PASS ANN=T|stop_gained|HIGH|CDH1 GT:AD 0/0:30,0 0/1:20,20\n"
BREAKEND = "13 50000000 a A A[16:68800000[ . PASS SVTYPE=BND PR 30,0 20,10\n"
PAIR = VCF.format("", "NORMAL TUMOR")


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Writes the files and runs a command on CDH1. Gives its main table and what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command, files, ok=True, biomarker="cdh1"):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text if name.endswith(".csv") else text.replace(" ", "\t"))
        result = cli("labels", *command.split(), "--biomarker", biomarker, "--out", "out", ok=ok)
        table = "out/labels.tsv" if command.startswith("build") else "out/evidence.tsv"
        rows = pd.read_csv(table, sep="\t", dtype=str, keep_default_na=False) if ok else None
        return rows, result.output

    return run


def reasons(labels):
    return dict(zip(labels["sample_id"], labels["reason"], strict=True))


def statuses(evidence, mechanism="promoter_methylation", gene="CDH1"):
    rows = evidence[(evidence["mechanism"] == mechanism) & (evidence["gene"] == gene)]
    return dict(zip(rows["sample_id"], rows["status"], strict=True))


def test_a_cohort_that_mixes_builds_is_refused_though_no_file_names_one(run):
    files = {"m.maf": MAF + R63_GRCH37.format("007") + R63_GRCH38.format("NA")}
    assert "contradicts" in run("build --mutations m.maf", files, ok=False)[1]


def test_one_stray_among_many_calls_is_named(run):
    files = {"m.maf": MAF + "".join(map(R63_GRCH37.format, range(9))) + R63_GRCH38.format("odd")}
    assert "an exon on GRCh38 but not on GRCh37 (odd)" in run("build --mutations m.maf", files)[1]


def test_a_silent_variant_shows_the_build_and_ucscs_names_are_understood(run):
    files = {"m.maf": MAF + "CDH1 16 68846166 Silent G A 007\n"}
    assert statuses(run("screen --mutations m.maf", files)[0], "splice") == {"007": "found"}
    assert "contradicts GRCh38" in run("screen --mutations m.maf --genome hg38", files, ok=False)[1]


@pytest.mark.parametrize(
    "text",
    [
        PAIR + BREAKEND,
        PAIR + "16 68840000 d TACGT T . PASS SVTYPE=DEL;END=68840004 PR 30,0 20,10\n",
        VCF.format("##source=GenerateSVCandidates\n##INFO=<ID=SVTYPE,Number=1>\n", "NORMAL TUMOR"),
    ],
)
def test_structural_variants_do_not_make_a_tumour_sequenced(run, text):
    files = {"calls/NA.vcf": text, "calls/007.vcf": PAIR + BREAKEND + STOP}
    assert "as --sv" in run("build --mutations calls/NA.vcf --genome GRCh37", files, ok=False)[1]
    labels, said = run("build --mutations calls", files)
    assert reasons(labels) == {"007": "loh_unknown"}
    assert "Left aside NA.vcf" in said


@pytest.mark.parametrize(("header", "columns"), [("##tumor_sample=007\n", "NORMAL TUMOR"), ("", "blood 007")])
def test_the_header_names_the_tumour(run, header, columns):
    labels, _ = run("build --mutations calls.vcf", {"calls.vcf": VCF.format(header, columns) + STOP})
    assert reasons(labels) == {"007": "loh_unknown"}


BATTENBERG = "chr startpos endpos nMaj1_A nMin1_A frac1_A nMaj2_A nMin2_A\n16 46000000 90000000 "


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("007.ascat_ngs.summary.csv", "1,16,46000000,90000000,2,1,2,0\n", "lof_loh"),
        ("007_subclones.txt", BATTENBERG + "2 0 1 NA NA\n", "lof_loh"),
        ("007_subclones.txt", BATTENBERG + "1 0 0.2 1 1\n", "monoallelic"),
        ("007_loh.csv", "Sampleid,chr,start,end,arm,C,M\n007,chr16,46000000,90000000,q,2,0\n", "lof_loh"),
        (
            "007.titan.txt",
            "Chromosome Start_Position.bp. End_Position.bp. Copy_Number MinorCN\n16 46000000 90000000 3 1\n",
            "monoallelic",
        ),
    ],
)
def test_further_copy_number_callers(run, name, text, reason):
    files = {"m.maf": MAF + R63_GRCH37.format("007"), name: text}
    assert reasons(run(f"build --mutations m.maf --segments {name}", files)[0]) == {"007": reason}


NO_LOH = "chrom start end tcn.em lcn.em\n16 46000000 90000000 2 1\n"


@pytest.mark.parametrize(
    "files",
    [
        {"facets/007.txt": NO_LOH, "facets/purity.tsv": "sample purity\n007 0.2\n"},
        {"facets/007.cncf.txt": NO_LOH, "facets/007.purity.txt": "purity ploidy\n0.2 2\n"},
        {"facets/007.cncf.txt": "# Purity = 0.2\n" + NO_LOH},
    ],
)
def test_a_purity_beside_or_above_the_segments_is_read(run, files):
    labels, _ = run(
        "build --mutations m.maf --segments facets", {"m.maf": MAF + R63_GRCH37.format("007"), **files}
    )
    assert reasons(labels) == {"007": "low_purity"}


def test_hits_from_two_screens_never_make_a_negative(run):
    files = {
        "m.maf": MAF + R63_GRCH37.format("007"),
        "007.txt": NO_LOH,
        "ev.tsv": "sample_id gene mechanism status biallelic\n007 CDH1 rearrangement found no\n",
    }
    labels, _ = run(
        "build --mutations m.maf --segments 007.txt --evidence ev.tsv", files, biomarker="cdh1-any"
    )
    assert reasons(labels) == {"007": "second_hit_unknown"}


def test_segments_that_match_nobody_are_not_said_to_be_missing(run):
    files = {"m.maf": MAF + R63_GRCH37.format("007"), "7.txt": "chrom start end tcn lcn\n16 1 90000000 1 0\n"}
    labels, said = run("build --mutations m.maf --segments 7.txt", files)
    assert reasons(labels) == {"007": "loh_unknown"}
    assert "leading zeros" in said
    assert "No --segments" not in said


def test_a_table_of_breakpoints_is_1_based(run):
    files = {"sv.csv": "sample,chr1,pos1,chr2,pos2\n007,13,50000000,16,68800000\n"}
    evidence, _ = run("screen --sv sv.csv --genome GRCh37", files)
    assert "13:50,000,000 to 16:68,800,000" in evidence.set_index("mechanism").at["rearrangement", "detail"]


@pytest.mark.parametrize(("methylated", "other"), [("mCDH1", "uCDH1"), ("CDH1-Me", "CDH1-UnMe")])
def test_a_targets_name_outranks_its_channel_and_ddpcr_needs_no_build(run, methylated, other):
    wells = [("007", 50, 950), ("NA", 2, 998), ("100% methylated", 900, 1), ("CTRL_UNMETH", 0, 900)]
    text = "Well,Sample,TargetType,Target,Positives\n" + "".join(
        f"A0{n},{name},Ch1Unknown,{other},{u}\nA0{n},{name},Ch2Unknown,{methylated},{m}\n"
        for n, (name, m, u) in enumerate(wells)
    )
    evidence, _ = run("screen --methylation plate.csv", {"plate.csv": text})
    assert statuses(evidence) == {"007": "found", "NA": "absent"}


def test_droplet_counts_need_no_wells(run):
    text = "Sample,Target,Positives\n007,CDH1_M,10\n007,CDH1_M,20\n007,CDH1_U,990\n007,CDH1_U,980\n"
    evidence, _ = run("screen --methylation plate.csv", {"plate.csv": text})
    assert "MF 1.50% (30 of 2,000" in evidence.set_index("mechanism").at["promoter_methylation", "detail"]


def test_a_plate_saved_from_a_spreadsheet_with_grouped_digits(run):
    text = 'Well,Sample,Target,Positives,AcceptedDroplets\nA01,007,M,20,"15,000"\nA01,007,U,980,"15,000"\n'
    evidence, _ = run("screen --methylation plate.csv", {"plate.csv": text})
    assert statuses(evidence) == {"007": "found"}
    nameless = {"plate.csv": text.replace("007", "")}
    assert "column Sample: the cell is empty" in run("screen --methylation plate.csv", nameless, ok=False)[1]


def test_one_tumours_betas_are_named_by_their_file(run):
    files = {
        "betas/007.txt": "cg04658354 0.7\ncg00000029 0.4\n",
        "betas/NA.txt": "ID_REF Beta_value Gene_Symbol\ncg04658354 0.05 BRCA1\ncg99999999 0.9 BRCA1\n",
    }
    evidence, _ = run("screen --methylation betas", files, biomarker="hr-genes")
    assert statuses(evidence, gene="BRCA1") == {"007": "found", "NA": "absent"}


def test_several_tumours_are_never_pooled_under_their_files_name(run):
    files = {"betas.tsv": "who gene beta\n007 CDH1 0.7\nNA CDH1 0.02\n"}
    assert "no column sample_id" in run("screen --methylation betas.tsv", files, ok=False)[1]


def test_probe_positions_need_the_build_and_serve_where_no_listed_probe_is(run):
    files = {"b.tsv": "probe chr pos 007\nsite1 17 41277450 0.7\n"}
    assert "Give --genome" in run("screen --methylation b.tsv", files, ok=False, biomarker="hr-genes")[1]
    evidence, _ = run("screen --methylation b.tsv --genome GRCh37", files, biomarker="hr-genes")
    assert statuses(evidence, gene="BRCA1") == {"007": "found"}


def test_mlh1s_promoter_probes_are_built_in(run):
    files = {
        "mlh1.toml": 'kind = "gene_loss"\ngenes = ["MLH1"]\n',
        "b.tsv": "probe 007 NA\ncg00893636 0.6 0.03\ncg23658326 0.5 0.02\ncg16863190 0.9 0.9\n",
    }
    evidence, _ = run("screen --methylation b.tsv", files, biomarker="mlh1.toml")
    assert statuses(evidence, gene="MLH1") == {"007": "found", "NA": "absent"}


def test_a_file_of_expression_for_each_tumour_is_ranked_together_by_ensembl_id(run):
    files = {f"rna/S{n}.tsv": f"gene_id length TPM\nENSG00000039068.19 4800 {n}\n" for n in range(10)}
    found = statuses(run("screen --expression rna", files)[0], "low_expression")
    assert found == {f"S{n}": "found" if n < 2 else "absent" for n in range(10)}


@pytest.mark.parametrize("spelling", ["{0}{2}{6}>{0}{4}{6}", "{2}{4} {0}.{6}"])
def test_other_spellings_of_the_96_classes(spelling):
    usual = pd.DataFrame({"class": SBS96, "007": range(96)})
    other = usual.assign(**{"class": [spelling.format(*name) for name in SBS96]})
    pd.testing.assert_frame_equal(*(fit_signatures(spectra=s, assay="exome") for s in (usual, other)))


# COSMIC v2's table by cancer type, as TrackSig copies it in annotation/active_signatures_transposed.txt.
COSMIC = {
    "bladder": "1 2 5 10 13",
    "breast": "1 2 3 5 6 8 10 13 17 18 20 26 30",
    "cervix": "1 2 5 6 10 13 26",
    "colorectum": "1 5 6 10",
    "lung": "1 2 4 5 6 13 15 17",
    "oesophagus": "1 2 4 5 6 13 17",
    "ovary": "1 3 5",
    "pancreas": "1 2 3 5 6 13",
    "prostate": "1 5 6",
    "stomach": "1 2 5 13 15 17 18 20 21 26 28",
    "uterus": "1 2 5 6 10 13 14 26",
}


@pytest.mark.parametrize(("tissue", "numbers"), COSMIC.items())
def test_a_tissue_has_every_signature_that_cosmic_gives_it(tissue, numbers):
    assert {f"Signature_{number}" for number in numbers.split()} <= tissue_signatures(tissue)
