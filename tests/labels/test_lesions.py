import pandas as pd
import pytest

from labels import GenoslideError, find_lesions
from labels.core.samples import SampleSheet, read_samples
from tests.builders.discovery import maf, segments
from tests.builders.vcf import write_records

SAMPLES = list("abcdefg")
CASES = pd.DataFrame({"patient_id": SAMPLES, "sample_id": SAMPLES})


def carriers(lesions, kind, gene):
    hits = lesions.hits[kind]
    return "".join(sorted(hits["sample_id"][hits["gene"] == gene]))


def test_biallelic_loss_needs_loh_a_second_event_or_a_deletion():
    calls = pd.concat([maf("abcdeg", "X1", "2", 5000), maf("cde", "X1", "2", [5000, 5001, 6000])])
    copies = segments(
        ("a", "chr2", 1, 9000, 2, 0),
        ("b", "2", 1, 4000, 1, 0),
        ("b", "2", 7000, 9000, 2, 0),
        *((sample, "2", 1, 9000, 1, 1) for sample in "cde"),
        ("f", "2", 5500, 9000, 0, 0),
        ("g", "2", 1, 4000, 1, 0),
        ("g", "2", 7000, 9000, 1, 1),
    )
    lesions = find_lesions(CASES, SampleSheet(), mutations=calls, segments=copies)
    assert carriers(lesions, "biallelic_loss", "X1") == "abef"
    assert lesions.burden["mutations"].to_dict() == {"a": 1, "b": 1, "c": 1, "d": 2, "e": 2, "g": 1}


def test_a_tumour_with_only_silent_or_no_mutations_stays_in_the_denominator():
    calls = maf("ab", "X1", "2", 5000, ["Missense_Mutation", "Silent"])
    sheet = read_samples(pd.DataFrame({"sample_id": ["c"], "sequenced": ["yes"]}))
    assert find_lesions(CASES, sheet, mutations=calls).burden["mutations"].to_dict() == {
        "a": 1,
        "b": 0,
        "c": 0,
    }


def test_a_gtf_places_deletions_and_a_vast_one_is_not_trusted(tmp_path):
    gtf = tmp_path / "genes.gtf"
    gtf.write_text('#!genome-build GRCh38\nchr2\tx\tgene\t1000\t2000\t.\t+\t.\tgene_name "X1";\n')
    copies = segments(
        ("a", "2", 2000, 3000, 0, 0), ("b", "2", 2001, 3000, 0, 0), ("c", "2", 1, 50_000_000, 0, 0)
    )
    assert carriers(find_lesions(CASES, SampleSheet(), segments=copies, gtf=gtf), "deletion", "X1") == "a"
    with pytest.raises(GenoslideError, match="GRCh38"):
        find_lesions(CASES, SampleSheet(), segments=copies, gtf=gtf, genome="GRCh37")


def test_tcga_breast_has_its_94_biallelic_tumours_and_one_deletion(shared_data):
    folder = shared_data / "genomics/tcga_brca"
    patients = (
        pd.read_csv(folder / "mc3.maf.gz", sep="\t", usecols=["Tumor_Sample_Barcode"])
        .squeeze()
        .str[:12]
        .unique()
    )
    cases = pd.DataFrame({"patient_id": patients, "sample_id": patients + "-01"})
    lesions = find_lesions(
        cases, SampleSheet(), mutations=folder / "mc3.maf.gz", segments=folder / "ascat3_segments.tsv.gz"
    )
    lost, deleted = (
        set(lesions.hits[kind].query("gene == 'CDH1'")["sample_id"])
        for kind in ("biallelic_loss", "deletion")
    )
    assert deleted == {"TCGA-E2-A1LG-01"}
    assert len(lost - deleted) == 94


@pytest.mark.parametrize("lacking", ["Hugo_Symbol", "Variant_Classification", "vcf"])
def test_an_unannotated_file_among_annotated_ones_is_not_taken_for_unmutated(tmp_path, lacking):
    if lacking == "vcf":
        bare = write_records(tmp_path / "b.vcf", ["2 5000 . C T . PASS ."], [])
    else:
        bare = maf("b", "X1", "2", 5000).drop(columns=lacking)
    empty = write_records(tmp_path / "c.vcf", [], [])
    annotated = [maf("a", "X1", "2", 5000), empty]
    assert carriers(find_lesions(CASES, SampleSheet(), mutations=annotated), "mutation", "X1") == "a"
    with pytest.raises(GenoslideError, match="would seem unmutated"):
        find_lesions(CASES, SampleSheet(), mutations=[*annotated, bare])
