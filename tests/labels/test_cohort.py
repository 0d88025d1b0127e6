"""Inputs that would give a wrong label if they were taken at face value."""

import pandas as pd
import pytest

from labels import GenoslideError, build_labels, read_mutations
from tests.builders.maf import maf_frame
from tests.builders.screen import segment_frame
from tests.builders.segments import profile
from tests.builders.variants import Locus
from tests.builders.vcf import write_records

CDH1 = Locus()
LOH = segment_frame(profile("T", 1, 0))


def reasons(biomarker="cdh1", **options):
    labels = build_labels(biomarker, **options)
    return dict(zip(labels["sample_id"], labels["reason"], strict=True))


@pytest.mark.parametrize(
    ("name", "kind", "is_tumour"),
    [
        ("P1-N", "", False),
        ("B7", "Blood Derived Normal", False),
        ("B7", "", True),
        ("12N3", "Primary Tumor", True),
    ],
)
def test_a_normal_in_the_sheet_gets_no_label(name, kind, is_tumour):
    sheet = pd.DataFrame(
        {"patient_id": "P1", "sample_id": ["T", name], "Sample type": ["", kind], "sequenced": "yes"}
    )
    found = reasons(mutations=maf_frame([CDH1.nonsense("T")]), segments=LOH, samples=sheet)
    assert found == {"T": "lof_loh"} | ({name: "no_lof"} if is_tumour else {})


def test_a_vcf_column_that_was_not_read_is_not_a_negative(tmp_path):
    vcf = write_records(tmp_path / "joint.vcf", [], ["blood", "A", "B"])
    sheet = pd.DataFrame({"sample_id": ["A", "B"], "sequenced": "yes"})
    assert reasons(mutations=vcf, samples=sheet) == {"A": "no_lof", "B": "no_lof"}
    assert reasons(mutations=vcf, samples=sheet, tumour_sample="A") == {"A": "no_lof", "B": "not_sequenced"}


def test_a_gene_without_a_model_needs_symbols_in_every_file(tmp_path):
    (tmp_path / "new.toml").write_text('kind = "biallelic_mutation"\ngenes = ["NEW1"]\n')
    named = maf_frame([CDH1.nonsense("A").but(gene="NEW1", chrom="5")])
    vcf = write_records(tmp_path / "B.vcf", ["5 100 . C T . PASS ."], [])
    for bare in (vcf, named.assign(Tumor_Sample_Barcode="B").drop(columns="Hugo_Symbol")):
        with pytest.raises(GenoslideError, match="no variant has a gene symbol"):
            reasons(tmp_path / "new.toml", mutations=[named, bare])


@pytest.mark.parametrize(("offset", "reason"), [(2, "lof_loh"), (3, "no_lof"), (5, "no_lof")])
def test_only_two_bases_of_an_intron_are_a_splice_site_whatever_the_file_says(offset, reason):
    variant = CDH1.variant("T", CDH1.exon_end(9) + offset, "G", "A", "splice_donor_variant")
    assert reasons(mutations=maf_frame([variant]).drop(columns="Consequence"), segments=LOH) == {"T": reason}


def test_a_pathogenic_list_that_cannot_be_compared_is_refused():
    call = CDH1.missense("T")
    cohort = {"mutations": maf_frame([call]), "segments": LOH}
    place = pd.DataFrame({"chrom": ["16"], "pos": call.pos, "ref": call.ref, "alt": call.alt})
    assert reasons(**cohort, pathogenic=place) == {"T": "lof_loh"}
    with pytest.raises(GenoslideError, match="under its GRCh38 position"):
        reasons(**cohort, pathogenic=place.assign(pos=Locus(build="GRCh38").missense("T").pos))
    with pytest.raises(GenoslideError, match="no protein change to compare"):
        reasons(**cohort, pathogenic=pd.DataFrame({"gene": ["CDH1"], "hgvs": "p.D254Y"}))


def test_an_input_of_another_type_is_named(tmp_path):
    parsed = read_mutations(maf_frame([CDH1.nonsense("T")]))
    for out in (None, tmp_path):
        with pytest.raises(GenoslideError, match="of the type Mutations"):
            build_labels("cdh1", mutations=parsed, out=out)
