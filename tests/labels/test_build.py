import subprocess
import sys

import pandas as pd
import pytest

from labels.biomarker import builtin_biomarkers, load_biomarker
from labels.build import build_labels
from labels.commands._inputs import biomarker_option
from labels.core.errors import GenoslideError, InputError
from labels.genes import Gene
from tests.builders.maf import maf_frame, write_maf
from tests.builders.segments import profile, write_segments
from tests.builders.variants import Locus, write_reference
from tests.builders.vcf import write_vcf

HEAD = 'kind = "biallelic_mutation"\ngenes = ["TOY1"]\n'
TOY = Gene(
    "TOY1", "GRCh37", "17", "-", ((7_000_001, 7_000_400), (7_001_001, 7_001_500)), 7_000_101, 7_001_450
)


def write_gtf(path, header="#!genome-build GRCh37.p13"):
    """TOY1's canonical transcript, after a longer one. As in Ensembl, the CDS leaves out the stop codon."""
    rows = [
        ("gene", 7_000_001, 7_009_000, ""),
        ("exon", 7_005_001, 7_009_000, 'transcript_id "LONG.1";'),
        ("CDS", 7_005_001, 7_008_000, 'transcript_id "LONG.1";'),
        *(("exon", *exon, 'transcript_id "MAIN.2"; tag "Ensembl_canonical";') for exon in TOY.exons),
        ("CDS", 7_001_001, 7_001_450, 'transcript_id "MAIN.2";'),
        ("CDS", 7_000_104, 7_000_400, 'transcript_id "MAIN.2";'),
        ("stop_codon", 7_000_101, 7_000_103, 'transcript_id "MAIN.2";'),
    ]
    lines = [
        f'chr17\tx\t{kind}\t{a}\t{b}\t.\t-\t.\tgene_id "G"; gene_name "TOY1"; {more}'
        for kind, a, b, more in rows
    ]
    path.write_text("\n".join([header, *lines]) + "\n")
    return path


@pytest.mark.parametrize(
    "model",
    [
        'gtf = "genes.gtf"',
        '[[models]]\ngene = "TOY1"\ngenome = "GRCh37"\nchrom = 17\nstrand = "-"\n'
        "exons = [[7001001, 7001500], [7000001, 7000400]]\ncds = [7000101, 7001450]",
    ],
)
def test_a_gene_is_added_with_one_file(tmp_path, model):
    write_gtf(tmp_path / "genes.gtf")
    (tmp_path / "toy.toml").write_text(HEAD + model)
    labels = build_labels(
        tmp_path / "toy.toml",
        mutations=write_vcf(tmp_path / "S.vcf", "S", [Locus(TOY).nonsense("S", 200)], annotation=None),
        segments=write_segments(tmp_path / "segments.tsv", profile("S", 1, 0, chrom="17")),
        reference=write_reference(tmp_path / "reference.fa", TOY),
    )
    assert labels.iloc[0, :5].tolist() == ["S", "S", "toy", "positive", "lof_loh"]
    assert "p.Q200*" in labels["detail"].item()


def test_annotated_calls_need_no_gene_model_but_a_misspelt_gene_is_refused(tmp_path):
    calls = maf_frame([Locus(TOY).nonsense("S"), Locus(TOY).splice("S", 1)])
    (tmp_path / "toy.toml").write_text(HEAD)
    assert build_labels(tmp_path / "toy.toml", mutations=calls)["reason"].item() == "two_lof"
    (tmp_path / "toy.toml").write_text(HEAD.replace("TOY1", "TYO1"))
    with pytest.raises(GenoslideError, match="TYO1 has no built-in gene model"):
        build_labels(tmp_path / "toy.toml", mutations=calls)


@pytest.mark.parametrize(("header", "shift"), [("#!genome-build GRCh38.p14", 0), ("#", 90_000)])
def test_a_gtf_of_another_build_is_refused(tmp_path, header, shift):
    (tmp_path / "toy.toml").write_text(HEAD)
    stop = Locus(TOY).nonsense("S")
    calls, gtf = maf_frame([stop.but(pos=stop.pos + shift)]), write_gtf(tmp_path / "genes.gtf", header)
    with pytest.raises(GenoslideError, match=r"GRCh38|same genome build"):
        build_labels(tmp_path / "toy.toml", mutations=calls, gtf=gtf)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "min_purity = 0.2", "line 3: min_purity is not a known setting"),
        (HEAD + "min_purity_no_lof = 15", "line 3: min_purity_no_lof"),
        (HEAD + 'loss_of_function = ["nonsence"]', "nonsence is not one of"),
        (HEAD + 'gtf = "absent.gtf"', "there is no file"),
        ('kind = "os.system"', "not a kind of rule"),
        ('kind = "base"', "not a kind of rule"),
        ('genes = ["CDH1"]', "kind is missing"),
    ],
)
def test_a_faulty_biomarker_file_is_refused(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_biomarker(tmp_path / "bad.toml")


def test_every_builtin_biomarker_loads_and_is_in_the_help():
    (option,) = biomarker_option(lambda: None).__click_params__
    for name in builtin_biomarkers():
        assert load_biomarker(name).name == name
        assert f"{name}," in option.help


def test_building_labels_imports_no_heavy_library(tmp_path):
    maf = write_maf(tmp_path / "calls.maf", [Locus().nonsense("S")])
    code = (
        "import sys, labels; labels.build_labels('cdh1', mutations=sys.argv[1], out=sys.argv[2]);"
        "print({'torch', 'scipy', 'matplotlib', 'pysam', 'cyvcf2'} & sys.modules.keys())"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, maf, tmp_path / "out"], capture_output=True, check=True
    )
    assert done.stdout.strip() == b"set()"


def test_the_report_shows_counts_and_keeps_ids_as_text(tmp_path, page):
    name = "<img src=x onerror=alert(1)>"
    calls = maf_frame([Locus().nonsense(name), Locus().splice(name), Locus().silent("quiet")])
    build_labels("cdh1", mutations=calls, out=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    text = page.inner_text("body")
    assert "1 of 2 tumours are positive" in text
    assert name in text


@pytest.fixture(scope="module")
def breast(shared_data):
    return shared_data / "genomics" / "tcga_brca"


def test_mc3_with_ascat_gives_the_94_biallelic_tumours(cli, breast, tmp_path):
    files = ["--mutations", breast / "mc3.maf.gz", "--segments", breast / "ascat3_segments.tsv.gz"]
    assert "Genome: GRCh37" in cli("labels", "build", "--biomarker", "cdh1", *files, "--out", tmp_path).output
    labels = pd.read_csv(tmp_path / "labels.tsv", sep="\t")

    maf = pd.read_csv(breast / "mc3.maf.gz", sep="\t", dtype={"Chromosome": str}, low_memory=False)
    lof = maf.query("Hugo_Symbol == 'CDH1' and sample_type_description == 'Primary Solid Tumor'")
    lof = lof[lof["Variant_Classification"].str.match("Frame_Shift|Nonsense|Splice_Site")]
    segments = pd.read_csv(breast / "ascat3_segments.tsv.gz", sep="\t", dtype={"chr": str}).query(
        "chr == '16'"
    )
    pairs = lof.assign(patient=lof["Tumor_Sample_Barcode"].str[:12]).merge(
        segments.assign(patient=segments["sample"].str[:12])
    )
    by_hand = set(pairs.query("startpos <= Start_Position <= endpos and nMinor == 0")["patient"])

    positive = labels.query("label == 'positive'")
    assert len(positive) == 94
    assert set(positive["patient_id"]) == by_hand >= {"TCGA-A7-A5ZX"}
    primary = labels[labels["sample_id"].str.endswith("-01")]["reason"].value_counts().to_dict()
    assert primary == {"no_lof": 910, "lof_loh": 94, "monoallelic": 10, "low_purity": 3, "loh_unknown": 3}


def test_ascats_purity_undoes_five_more_monoallelic_calls(breast):
    files = {"segments": breast / "ascat3_segments.tsv.gz", "purity": breast / "ascat3_summary.tsv.gz"}
    labels = build_labels("cdh1", mutations=breast / "mc3.maf.gz", **files)
    assert labels.query("score == 1")["reason"].value_counts()[["low_purity", "monoallelic"]].tolist() == [
        8,
        5,
    ]
    assert (labels["label"] == "positive").sum() == 94


def test_two_stomach_tumours_are_biallelic(shared_data):
    folder = shared_data / "genomics" / "tcga_stad"
    labels = build_labels(
        "cdh1", mutations=folder / "firehose.maf.gz", segments=folder / "ascat3_segments.tsv.gz"
    )
    assert (labels["label"] == "positive").sum() == 2
