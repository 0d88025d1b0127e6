import pandas as pd
import pytest

from labels import build_labels, screen_genes
from tests.builders.maf import maf_frame, write_maf
from tests.builders.variants import Locus

CDH1, BRCA2 = Locus(), Locus("BRCA2")


def reasons(**options):
    labels = build_labels(options.pop("biomarker", "cdh1"), **options)
    return dict(zip(labels["sample_id"], labels["reason"], strict=True))


@pytest.fixture
def study(tmp_path):
    """WIDE lists CDH1 and NARROW does not. UNDEFINED has no file, and no call in the gene."""
    panels = {"a": "WIDE", "b": "NARROW", "c": "UNDEFINED", "d": "NA", "e": "WXS"}
    write_maf(
        tmp_path / "data_mutations.txt", [BRCA2.missense(name) for name in panels], dialect="cbioportal"
    )
    rows = "".join(f"{name}\t{panel}\tOTHER\n" for name, panel in panels.items())
    (tmp_path / "data_gene_panel_matrix.txt").write_text("SAMPLE_ID\tmutations\tcna\n" + rows)
    for name, genes in {"WIDE": "BRCA2\tCDH1", "NARROW": "BRCA2"}.items():
        text = f"stable_id: {name}\ndescription: A panel\ngene_list:\t{genes}\n"
        (tmp_path / f"data_gene_panel_{name.lower()}.txt").write_text(text)
    return tmp_path


def test_a_studys_tumours_are_negative_only_on_panels_that_have_the_gene(study):
    expected = {"a": "no_lof", "b": "not_sequenced", "c": "not_sequenced", "d": "no_lof", "e": "no_lof"}
    assert reasons(mutations=study) == expected


def test_the_screen_does_not_assess_a_gene_that_a_tumours_panel_lacks(study):
    sv = pd.DataFrame({"sample_id": ["a", "b"], "chrom1": "1", "pos1": 1000, "chrom2": "2", "pos2": 1000})
    evidence = screen_genes("cdh1", mutations=study, sv=sv).set_index(["sample_id", "mechanism"])
    for mechanism in ("somatic_lof", "rearrangement"):
        assert [evidence.loc[(name, mechanism), "status"] for name in "ab"] == ["absent", "not_assessed"]
    assert evidence.loc[("b", "somatic_lof"), "detail"] == "the panel NARROW does not include CDH1"


@pytest.mark.parametrize("column", ["panel", "SEQ_ASSAY_ID", "Gene panel"])
def test_a_call_in_the_gene_speaks_for_its_own_panel_only(column):
    calls = maf_frame([CDH1.missense("a"), BRCA2.missense("b"), BRCA2.missense("c")])
    sheet = pd.DataFrame({"sample_id": list("abc"), column: ["Onco2", "ONCO2", "Onco1"]})
    assert reasons(mutations=calls, samples=sheet) == {"a": "no_lof", "b": "no_lof", "c": "not_sequenced"}
    assert reasons(mutations=calls, samples=sheet, assay="exome")["c"] == "no_lof"


def test_msk_impact_versions_are_judged_apart_but_all_have_the_built_in_genes(tmp_path):
    names = ["P-0000001-T01-IM3", "P-0000002-T01-IM6", "P-0000003-T01-IM6"]
    newer = BRCA2.missense(names[1]).but(gene="NEWGENE", chrom="5")
    calls = maf_frame([*(BRCA2.missense(name) for name in names), newer])
    biomarker = tmp_path / "new.toml"
    biomarker.write_text('name = "new"\nkind = "biallelic_mutation"\ngenes = ["NEWGENE"]\n')
    assert list(reasons(mutations=calls, biomarker=biomarker).values()) == [
        "not_sequenced",
        "no_lof",
        "no_lof",
    ]
    assert set(reasons(mutations=calls).values()) == {"no_lof"}


def test_a_sequence_source_of_msk_impact_shows_the_built_in_genes_covered():
    calls = maf_frame([BRCA2.missense("a")]).assign(Sequence_Source="MSK-IMPACT")
    assert reasons(mutations=calls) == {"a": "no_lof"}
