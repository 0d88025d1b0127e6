import importlib.util

import pandas as pd
import pytest

from tests.builders import lrg
from tests.builders.maf import maf_frame
from tests.builders.screen import CDH1, detail, screen, verdict
from tests.builders.segments import profile
from tests.builders.variants import Locus
from tests.builders.vcf import CSQ, write_records

needs_splice_extra = pytest.mark.skipif(
    not importlib.util.find_spec("cispliceai"), reason="needs the splice extra"
)
BRCA1 = Locus("BRCA1")
LOH = profile("T", 1, 0)
DEEP = {"alt_count": 150, "ref_count": 150}
# The paper's two variants and a silent one in the middle of exon 13, on GRCh37.
LAST_BASE = CDH1.variant("T", 68_846_166, "G", "A", "synonymous_variant").but(**DEEP)
DONOR_5 = CDH1.variant("T", 68_847_403, "G", "A", "intron_variant").but(**DEEP)
MID_EXON = CDH1.variant("T", 68_857_441, "T", "C", "synonymous_variant").but(**DEEP)
DEEP_INTRON = CDH1.variant("T", 68_800_000, "A", "G", "intron_variant").but(**DEEP)
SPLICEAI = '##INFO=<ID=SpliceAI,Number=.,Type=String,Description="SpliceAIv1.3.1 annotation, -D 500">'


def database(path, field, *records):
    meta = [SPLICEAI if field == "SpliceAI" else f'##INFO=<ID={field},Number=.,Type=String,Description="">']
    return write_records(
        path, [f"{v.chrom} {v.pos} . {v.ref} {v.alt} . . {field}={text}" for v, text in records], (), meta
    )


@pytest.mark.parametrize(
    ("variant", "name", "expected"),
    [
        (LAST_BASE, "c.1137G>A", ("found", "yes")),
        (DONOR_5, "c.1320+5G>A", ("found", "yes")),
        (MID_EXON, "", ("absent", "no")),
    ],
)
def test_conserved_positions_decide_without_a_score(variant, name, expected):
    evidence = screen(variants=[variant], segments=LOH, assay="panel")
    assert verdict(evidence, "T", "splice") == expected
    assert detail(evidence, "T", "splice").startswith(name)
    assert verdict(evidence, "T", "somatic_lof") == ("absent", "no")


@needs_splice_extra
def test_the_local_model_gives_the_published_weights_scores(shared_data):
    variants = [
        variant.but(sample=name) for name, variant in zip("ABC", (LAST_BASE, DONOR_5, MID_EXON), strict=True)
    ]
    segments = [segment for name in "ABC" for segment in profile(name, 1, 0)]
    reference = shared_data / "genomics/reference/CDH1_locus.GRCh37.fa.gz"
    evidence = screen(
        variants=variants, segments=segments, reference=reference, splice_model=True, assay="panel"
    )
    assert [verdict(evidence, name, "splice") for name in "ABC"] == [("found", "yes")] * 2 + [
        ("absent", "no")
    ]
    assert "splice score 0.84 (CI-SpliceAI" in detail(evidence, "A", "splice")
    assert "splice score 0.45 (CI-SpliceAI" in detail(evidence, "B", "splice")
    assert "splice score 0.00 (CI-SpliceAI" in detail(evidence, "C", "noncoding")


@pytest.mark.parametrize(
    ("offset", "base", "status"),
    [(5, "A", "found"), (4, "C", "found"), (3, "G", "absent"), (6, "C", "absent"), (20, "A", "absent")],
)
def test_conserved_positions_on_the_minus_strand(offset, base, status):
    variant = BRCA1.substitution("T", BRCA1.exon_end(5) - offset, base, "intron_variant")
    evidence = screen("hr-genes", variants=[variant], assay="exome")
    assert verdict(evidence[evidence["gene"] == "BRCA1"], "T", "splice")[0] == status


@pytest.mark.parametrize(
    ("assay", "alt", "ref", "status"),
    [
        ("panel", 100, 100, "found"),
        ("panel", 100, 99, "not_assessed"),
        (None, 15, 14, "not_assessed"),
        ("exome", 15, 14, "found"),
        ("exome", 8, 8, "not_assessed"),
        ("genome", 8, 8, "found"),
        ("panel", 30, 270, "found"),
        ("panel", 29, 271, "absent"),
    ],
)
def test_depth_and_allele_fraction(assay, alt, ref, status):
    evidence = screen(variants=[LAST_BASE.but(alt_count=alt, ref_count=ref)], assay=assay)
    assert verdict(evidence, "T", "splice")[0] == status


def test_missing_depth_is_unknown_not_zero():
    calls = maf_frame([LAST_BASE]).drop(columns=["t_depth", "t_ref_count", "t_alt_count"])
    evidence = screen(mutations=calls, segments=LOH, assay="panel")
    assert verdict(evidence, "T", "splice") == ("found", "yes")
    assert "depth unknown" in detail(evidence, "T", "splice")


def test_what_an_assay_can_rule_out():
    stripped = screen(mutations=maf_frame([CDH1.missense("T")]), assay="genome")
    exome, genome = (screen(variants=[CDH1.missense("T")], assay=assay) for assay in ("exome", "genome"))
    statuses = [
        [verdict(e, "T", name)[0] for name in ("splice", "noncoding")] for e in (stripped, exome, genome)
    ]
    assert statuses == [["not_assessed", "not_assessed"], ["absent", "not_assessed"], ["absent", "absent"]]
    elsewhere = pd.DataFrame([("1", 100, 200)])
    off_panel = screen(
        variants=[CDH1.missense("T").but(gene="OTHER", chrom="1")], panel=elsewhere, assay="panel"
    )
    assert set(off_panel["status"]) == {"not_assessed"}


def test_the_users_databases(tmp_path):
    variants = [
        LAST_BASE.but(sample="common"),
        DONOR_5.but(sample="harmless"),
        DEEP_INTRON.but(sample="cryptic"),
        MID_EXON.but(sample="known"),
    ]
    scores = [
        (DONOR_5, "A|CDH1|0.01|0|0|0.05|1|1|1|1,A|OTHER|0.9|0|0|0|1|1|1|1"),
        (DEEP_INTRON, "G|CDH1|0.1|0|0|0|1|1|1|1,G|CDH1|0|0|0.7|0|1|1|1|1"),
    ]
    evidence = screen(
        variants=variants,
        assay="genome",
        gnomad=database(tmp_path / "gnomad.vcf.gz", "AF", (LAST_BASE.but(alt="C,A"), "0.00001,0.02")),
        clinvar=database(tmp_path / "clinvar.vcf", "CLNSIG", (MID_EXON, "Pathogenic/Likely_pathogenic")),
        spliceai=database(tmp_path / "scores.vcf.gz", "SpliceAI", *scores[::-1]),
    )
    assert verdict(evidence, "common", "splice")[0] == verdict(evidence, "harmless", "splice")[0] == "absent"
    assert (
        verdict(evidence, "cryptic", "noncoding")[0] == verdict(evidence, "known", "noncoding")[0] == "found"
    )
    assert "0.70 (SpliceAIv1.3.1 in scores.vcf.gz, distance 500 bp)" in detail(
        evidence, "cryptic", "noncoding"
    )


def test_an_unscored_multi_base_change_at_a_donor_is_still_canonical_and_one_hit(tmp_path):
    info = "CSQ=AC|splice_donor_variant|CDH1|T1;SpliceAI=AC|CDH1|.|.|.|.|.|.|.|."
    path = write_records(
        tmp_path / "T.vcf", [f"16 68846167 . GT AC . PASS {info} AD 50,0 30,30"], meta=[CSQ, SPLICEAI]
    )
    evidence = screen(mutations=path, segments=profile("T"), assay="exome")
    assert verdict(evidence, "T", "splice") == verdict(evidence, "T", "somatic_lof") == ("found", "no")


def test_missense_with_loh_is_never_biallelic_nor_a_second_hit():
    variants = [CDH1.missense("T"), CDH1.missense("U"), CDH1.nonsense("U")]
    evidence = screen(variants=variants, segments=LOH + profile("U"))
    assert verdict(evidence, "T", "missense_loh") == ("found", "unknown")
    assert verdict(evidence, "U", "missense_loh") == ("absent", "no")
    assert verdict(evidence, "U", "somatic_lof") == ("found", "no")


def test_no_loh_at_low_purity_leaves_the_second_allele_unknown():
    purity = pd.DataFrame({"sample": ["T"], "purity": [0.2]})
    evidence = screen(variants=[CDH1.nonsense("T")], segments=profile("T"), purity=purity)
    assert verdict(evidence, "T", "somatic_lof") == ("found", "unknown")


def test_cell_fraction_by_hand():
    # Purity 0.5 and one copy: a clonal variant is on 0.5 of 1.5 copies, so 1 read in 6 is half of the cells.
    purity = pd.DataFrame({"sample": ["T"], "purity": [0.5]})
    evidence = screen(
        variants=[CDH1.nonsense("T").but(alt_count=100, ref_count=500)], segments=LOH, purity=purity
    )
    row = evidence.loc["T", "somatic_lof"]
    assert (row["ccf"], row["clonality"], row["allele_lost"]) == (0.5, "subclonal", "wild_type")


@pytest.mark.parametrize("purity", [0.6, None])
@pytest.mark.parametrize(("alt", "biallelic", "lost"), [(140, "yes", "wild_type"), (60, "no", "mutant")])
def test_loh_is_a_germline_variants_second_hit_only_if_it_removed_the_wild_type(alt, biallelic, lost, purity):
    variant = CDH1.nonsense("T").but(germline=True, alt_count=alt, ref_count=200 - alt)
    evidence = screen(
        variants=[variant], segments=LOH, purity=pd.DataFrame({"sample": ["T"], "purity": [purity]})
    )
    assert verdict(evidence, "T", "germline") == ("found", biallelic)
    assert evidence.loc[("T", "germline"), "allele_lost"] == lost
    assert verdict(evidence, "T", "somatic_lof") == ("absent", "no")


def test_germline_calls_from_blood():
    inherited = [CDH1.nonsense(name) for name in ("second", "loh", "two")] + [
        CDH1.frameshift("two"),
        CDH1.missense("clear"),
        CDH1.nonsense("tail", 880),
    ]
    somatic = [
        CDH1.frameshift("second"),
        *(CDH1.silent(name) for name in ("loh", "two", "clear", "tail", "untested")),
    ]
    segments = profile("second") + profile("two") + profile("loh", 1, 0) + profile("tail")
    evidence = screen(
        variants=somatic,
        germline=maf_frame([variant.but(germline=True) for variant in inherited]),
        segments=segments,
    )
    assert {name: verdict(evidence, name, "germline") for name in evidence.index.unique(0)} == {
        "second": ("found", "yes"),
        "loh": ("found", "unknown"),
        "two": ("found", "no"),
        "tail": ("found", "unknown"),
        "clear": ("absent", "no"),
        "untested": ("not_assessed", "unknown"),
    }


@pytest.mark.parametrize(
    ("variant", "clinvar", "status"),
    [
        (CDH1.missense("T"), "Likely_pathogenic", "found"),
        (CDH1.missense("T"), "Conflicting_classifications_of_pathogenicity", "absent"),
        (CDH1.nonsense("T"), "Benign", "absent"),
    ],
)
def test_clinvar_decides_on_germline_variants(variant, clinvar, status):
    evidence = screen(germline=maf_frame([variant.but(germline=True)]).assign(CLIN_SIG=clinvar))
    assert verdict(evidence, "T", "germline")[0] == status


@needs_splice_extra
def test_the_local_model_reads_the_minus_strand(shared_data, tmp_path):
    record = next(record for record in lrg.records(shared_data, "GRCh37") if record.symbol == "BRCA1")
    (tmp_path / "BRCA1.fa").write_text(record.fasta())
    variant = BRCA1.variant("T", 41_276_029, "C", "T", "intron_variant")
    (tmp_path / "brca1.toml").write_text('kind = "gene_loss"\ngenes = ["BRCA1"]\n')
    options = {"reference": tmp_path / "BRCA1.fa", "splice_model": True, "assay": "exome"}
    evidence = screen(tmp_path / "brca1.toml", variants=[variant], **options)
    assert verdict(evidence, "T", "splice")[0] == "found"
    assert all(words in detail(evidence, "T", "splice") for words in ("c.80+5G>A", "CI-SpliceAI"))
