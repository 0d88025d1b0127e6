import gzip
from collections import Counter, defaultdict
from inspect import signature
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pysam
import pytest

from labels import GenoslideError, fit_signatures
from labels.inputs import Inputs
from labels.signatures.channels import CHANNELS
from labels.signatures.spectra import load_spectra
from tests.builders.vcf import write_records

#           1234567890123456789012345678901234567890123
SEQUENCE = "GACGTTCAGGTTTTTAGCACACATGCTAGCCTAGGACTCNAGT"
COLUMNS = ["Tumor_Sample_Barcode", "Chromosome", "Start_Position", "Reference_Allele", "Tumor_Seq_Allele2"]


def fasta(path, sequence=SEQUENCE, name="chr1", newline="\n"):
    lines = [f">{name}", *(sequence[at : at + 7] for at in range(0, len(sequence), 7)), ""]
    path.write_bytes(newline.join(lines).encode())
    return path


def maf(*calls, sample="A", **columns):
    return pd.DataFrame([(sample, "1", *call) for call in calls], columns=COLUMNS).assign(**columns)


def classes(calls, reference=None, kind="SBS96", **options):
    spectra = load_spectra(Inputs(mutations=calls, reference=reference, assay="exome", **options), kind)
    return {
        name: count for name, count in zip(CHANNELS[kind], spectra.counts.sum(axis=0), strict=True) if count
    }


SUBSTITUTIONS = {
    (3, "C", "T"): "A[C>T]G",
    (4, "G", "A"): "A[C>T]G",  # CGT, the other strand of the same CpG
    (7, "C", "G"): "T[C>G]A",
    (8, "A", "C"): "C[T>G]G",
    (9, "G", "T"): "C[C>A]T",
    (15, "T", "A"): "T[T>A]A",
}


@pytest.mark.parametrize("form", ["plain", "indexed", "soft-masked", "crlf", "gzip", "bgzip", "locus"])
def test_substitutions_worked_by_hand_on_both_strands(tmp_path, form):
    sequence = SEQUENCE.lower() if form == "soft-masked" else SEQUENCE
    shift, name = (1000, "1:1001-1043") if form == "locus" else (0, "chr1")
    path = fasta(tmp_path / "ref.fa", sequence, name, "\r\n" if form == "crlf" else "\n")
    if form == "gzip":
        (path := tmp_path / "ref.fa.gz").write_bytes(gzip.compress((tmp_path / "ref.fa").read_bytes()))
    if form == "bgzip":
        pysam.tabix_compress(str(path), str(path := tmp_path / "ref.fa.gz"))
    if form in ("indexed", "bgzip"):
        pysam.faidx(str(path))
    calls = maf(*[(at + shift, ref, alt) for at, ref, alt in SUBSTITUTIONS])
    assert classes(calls, path) == Counter(SUBSTITUTIONS.values())


def test_a_context_column_stands_in_for_the_reference():
    contexts = [SEQUENCE[at - 3 : at + 2].lower() for at, _, _ in SUBSTITUTIONS]
    assert classes(maf(*SUBSTITUTIONS, CONTEXT=contexts)) == Counter(SUBSTITUTIONS.values())


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ((11, "T", "-"), "1:Del:T:4"),
        ((15, "T", "-"), "1:Del:T:4"),
        ((9, "G", "-"), "1:Del:C:1"),
        ((8, "A", "-"), "1:Del:T:0"),
        ((10, "-", "T"), "1:Ins:T:5"),
        ((10, "-", "G"), "1:Ins:C:2"),
        ((18, "CA", "-"), "2:Del:R:2"),
        ((17, "-", "CA"), "2:Ins:R:3"),
        ((2, "-", "TTTGGA"), "5:Ins:R:0"),
        ((26, "CTAGC", "-"), "5:Del:M:4"),
        ((2, "ACG", "-"), "3:Del:M:1"),
    ],
)
def test_indels_worked_by_hand(tmp_path, call, expected):
    assert classes(maf(call), fasta(tmp_path / "ref.fa"), "ID83") == {expected: 1}


def left_aligned(sequence, at, ref, alt):
    while ref[-1] == alt[-1]:
        at -= 1
        ref, alt = sequence[at - 1] + ref[:-1], sequence[at - 1] + alt[:-1]
    return at, ref, alt


def test_indels_placed_anyhow_get_sigprofilermatrixgenerators_classes(tmp_path):
    from SigProfilerMatrixGenerator.scripts.MutationMatrixGenerator import catalogue_generator_INDEL_single

    random = np.random.default_rng(0)
    units = ("".join(random.choice(list("ACGT"), random.integers(1, 7))) for _ in range(2500))
    sequence = "".join(unit * random.choice([1, 1, 1, 2, 3, 4, 5, 8]) for unit in units)
    calls = []
    for at in range(100, len(sequence) - 100, 3):
        anchor, longer = sequence[at - 1], sequence[at - 1 : at + random.integers(1, 9)]
        novel = anchor + "".join(random.choice(list("ACGT"), len(longer) - 1))
        calls.append([(at, longer, anchor), (at, anchor, longer), (at, anchor, novel)][random.integers(3)])

    (tmp_path / "1.txt").write_text(sequence)
    theirs = defaultdict(lambda: SimpleNamespace(at=Counter()))
    arguments = dict.fromkeys(signature(catalogue_generator_INDEL_single).parameters, False) | {
        "mutation_ID": theirs,
        "lines": [[n, "1", *left_aligned(sequence, *call)] for n, call in enumerate(calls)],
        "chrom": "1",
        "chrom_path": f"{tmp_path}/",
        "limited_indel": True,
        "functionFlag": True,
        "tsb_ref": {ord(base): ["N", base] for base in "ACGT"},
        "log_file": tmp_path / "log",
    }
    catalogue_generator_INDEL_single(**arguments)
    expected = Counter(name for name, _ in theirs["ID"].at)
    assert len(expected) == 83
    in_turn = maf(*calls, Tumor_Sample_Barcode=np.arange(len(calls)) % 10)
    assert classes(in_turn, fasta(tmp_path / "ref.fa", sequence), "ID83") == expected


def test_what_is_left_out_is_counted_by_reason_and_every_tumour_keeps_its_row(tmp_path):
    calls = pd.concat(
        [
            maf(*SUBSTITUTIONS, Variant_Classification="Silent"),
            maf((3, "C", "T"), (11, "T", "-"), (18, "CA", "TT"), (39, "C", "A"), (2, "C", "A")),
            maf((5, "T", "C"), FILTER="weak_evidence"),
            maf((6, "T", "C"), Mutation_Status="Germline"),
            maf((11, "T", "-"), sample="B"),
        ]
    )
    sheet = pd.DataFrame({"sample_id": ["A", "C", "D"], "sequenced": ["", "yes", ""]})
    out = tmp_path / "out"
    reference = fasta(tmp_path / "ref.fa")
    fitted = fit_signatures(mutations=calls, reference=reference, samples=sheet, assay="exome", out=out)
    assert fitted.groupby("sample_id")["mutations"].sum().round().to_dict() == {"A": 6, "B": 0, "C": 0}
    assert pd.read_csv(out / "spectra.tsv", sep="\t", index_col=0).sum().to_dict() == {"A": 6, "B": 0, "C": 0}
    left_out = pd.read_csv(out / "tumours.tsv", sep="\t", index_col="sample_id").filter(like="left_out_")
    reasons = [
        "repeated",
        "indel",
        "multi_base",
        "no_context",
        "reference_mismatch",
        "failed_filter",
        "germline",
    ]
    assert left_out.loc["A"].to_dict() == {f"left_out_{reason}": 1 for reason in reasons}


def test_a_vcf_gives_the_mafs_spectra_and_an_empty_one_keeps_its_tumour(tmp_path):
    records = [f"1 {at} . {ref} {alt} . PASS ." for at, ref, alt in SUBSTITUTIONS]
    records += ["1 10 . GT G . PASS .", "1 20 . C A,T . PASS ."]
    for name, own in (("A", records), ("B", [])):
        write_records(tmp_path / "calls" / f"{name}.vcf", own, samples=(), build=None, prefix="chr")
    reference = fasta(tmp_path / "ref.fa", name="1")
    assert classes(tmp_path / "calls", reference) == Counter([*SUBSTITUTIONS.values(), "A[C>A]A", "A[C>T]A"])
    assert classes(tmp_path / "calls", reference, "ID83") == {"1:Del:T:4": 1}
    fitted = fit_signatures(mutations=tmp_path / "calls", reference=reference, catalogue="v3.1-id")
    assert set(fitted["sample_id"]) == {"A", "B"}
    assert "ID6" in set(fitted["signature"])


def test_row_order_and_file_splitting_change_no_spectrum(tmp_path):
    calls, reference = maf(*SUBSTITUTIONS), fasta(tmp_path / "ref.fa")
    assert classes([calls[::-1].head(4), calls.head(4)], reference) == classes(calls, reference)


def test_calls_of_the_other_build_stop_the_run(tmp_path):
    calls = maf(*[(at + 1, ref, alt) for at, ref, alt in SUBSTITUTIONS], NCBI_Build="GRCh37")
    with pytest.raises(GenoslideError, match=r"(?s)does not match in 5 of 6.*GRCh38 and not GRCh37"):
        classes(calls, fasta(tmp_path / "ref.fa"))


def test_one_tumour_of_another_build_stops_a_large_cohort(tmp_path):
    stray = maf(*[(at + 1, ref, alt) for at, ref, alt in SUBSTITUTIONS], sample="stray")
    cohort = pd.concat([stray, *(maf(*SUBSTITUTIONS, sample=f"T{n}") for n in range(50))])
    with pytest.raises(GenoslideError, match=r"stray \(5 of 6\)"):
        classes(cohort, fasta(tmp_path / "ref.fa"))


@pytest.mark.parametrize("kind", ["SBS96", "ID83"])
def test_without_any_context_the_reference_is_asked_for(kind):
    with pytest.raises(GenoslideError, match="--reference"):
        classes(maf(*SUBSTITUTIONS), kind=kind)


def test_a_real_gdc_maf_needs_no_reference(shared_data):
    path = shared_data / "genomics/formats/maf/gdc_TCGA-LUSC.maf.gz"
    rows = pd.read_csv(path, sep="\t", comment="#").query("Variant_Type == 'SNP' and FILTER == 'PASS'")
    transitions = (rows["Reference_Allele"] + rows["Tumor_Seq_Allele2"]).isin(["CT", "GA"])
    found = pd.Series(classes(path))
    assert (found.sum(), found.filter(like="C>T").sum()) == (len(rows), transitions.sum())
