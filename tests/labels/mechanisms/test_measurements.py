import pandas as pd
import pytest

from labels.core.errors import InputError
from tests.builders.screen import CDH1, detail, plate, screen, verdict
from tests.builders.segments import profile

METHYLATION = "promoter_methylation"
CONTROLS = [
    ("CpG Methylated DNA", "island 1", 900, 3),
    ("Universal Unmethylated DNA", "island 1", 0, 900),
    ("NTC", "island 1", 0, 1),
]
TSS = CDH1.gene.tss


def statuses(evidence, mechanism=METHYLATION):
    return evidence.xs(mechanism, level="mechanism")["status"].to_dict()


def test_replicates_are_pooled_not_averaged():
    # The wells have 4.76% and 0.10%, whose mean is over 1%; pooled, 7 of 2,107 is 0.33%.
    evidence = screen(methylation=plate(("T", "island 1", 5, 100), ("T", "island 1", 2, 2000), *CONTROLS))
    assert statuses(evidence) == {"T": "absent"}
    assert "MF 0.33% (7 of 2,107 droplets, 2 wells), controls passed" in detail(evidence, "T", METHYLATION)


def test_one_per_cent_in_either_island_is_positive():
    wells = [("at", "island 1", 0, 2000), ("at", "island 2", 10, 990), ("under", "island 1", 10, 991)]
    wells += [
        ("no DNA", "island 1", 1, 9),
        ("few droplets", "island 1", 50, 500, 4000),
        ("half", "island 1", 0, 900),
        ("half", "island 2", 0, 0),
    ]
    evidence = screen(methylation=plate(*wells), segments=profile("at", 1, 0))
    assert statuses(evidence) == {"at": "found", "under": "absent"} | dict.fromkeys(
        ["no DNA", "few droplets", "half"], "not_assessed"
    )
    assert verdict(evidence, "at", METHYLATION) == ("found", "yes")
    assert "no controls on the plate" in detail(evidence, "at", METHYLATION)


@pytest.mark.parametrize(
    "failed",
    [("Positive control", "island 1", 5, 900), ("neg ctrl", "island 1", 30, 900), ("H2O", "island 1", 25, 0)],
)
def test_a_failed_control_voids_its_plate_only(tmp_path, failed):
    plate(("bad", "island 1", 300, 700), failed).to_csv(tmp_path / "one.csv", index=False)
    plate(("good", "island 1", 300, 700), *CONTROLS).to_csv(tmp_path / "two.csv", index=False)
    evidence = screen(methylation=tmp_path)
    assert statuses(evidence) == {"bad": "not_assessed", "good": "found"}
    assert "control failed" in detail(evidence, "bad", METHYLATION)


@pytest.mark.parametrize(
    "text",
    [
        "Well,Sample,TypeAssay,Assay,Positives\nA01,T,Ch1Unknown,CDH1,30\nA01,T,Ch2Unknown,CDH1,970\nA02,,,,\n",
        "Well,Sample,TargetType,Target,Positives\nA01,T,Ch1Unknown,CDH1_Unmet,970\nA01,T,Ch2Unknown,CDH1_Met,30\n",
        "Well,Sample description 1,Target,DyeName(s),Positives\nA01,T,CDH1,HEX,970\nA01,T,CDH1,FAM,30\n",
        "Well,Sample,Target,Ch1+Ch2+,Ch1+Ch2-,Ch1-Ch2+,Ch1-Ch2-\nA01,T,CDH1,5,25,965,15000\n",
        "Well,Sample,TargetType,Target,Positives,Ch1+Ch2+,Ch1+Ch2-,Ch1-Ch2+\nA01,T,Ch1Unknown,CDH1,30,5,25,965\n",
        "Well,Sample,Target,Positives,MergedWells\nA01,T,M,30,\nA01,T,U,970,\nM01,T,M,30,A01\nM01,T,U,970,A01\n",
        "sample_id;gene;methylated;unmethylated\nT;CDH1;30;970\nT;MLH1;900;0\n",
    ],
)
def test_each_export_gives_the_same_counts(tmp_path, text):
    (tmp_path / "plate.csv").write_text(text)
    assert "MF 3.00% (30 of 1,000 droplets, 1 well)" in detail(screen(methylation=tmp_path), "T", METHYLATION)


def test_ambiguous_plates_are_refused():
    wells = plate(("T", "island 1", 30, 970))
    with pytest.raises(InputError, match="lacks a methylated or an unmethylated count"):
        screen(methylation=wells.iloc[:1])
    with pytest.raises(InputError, match="two rows for one target"):
        screen(methylation=pd.concat([wells, wells]))
    with pytest.raises(InputError, match="names BRCA1"):
        screen("hr-genes", methylation=wells)
    with pytest.raises(InputError, match="names CDH1"):
        screen(methylation=plate(("T", "MLH1", 30, 970)))


BETAS = pd.DataFrame(
    {
        "probe": ["cg1", "cg2", "cg3", "cg4", "cg5"],
        "A": [0.6, 0.5, 0.9, 0.9, 0.9],
        "B": [0.05, 0.1, 0.9, 0.9, 0.9],
    }
)
PLACES = {"chromosome": "chr16", "position": [TSS - 100, TSS + 50, TSS + 9000, TSS + 20_000, TSS + 30_000]}
MANIFEST = BETAS[["probe"]].assign(**PLACES)


@pytest.mark.parametrize(
    "inputs",
    [
        {"methylation": BETAS.assign(**PLACES, gene="CDH1")},
        {"methylation": BETAS.assign(gene="CDH1")},
        {"methylation": BETAS.assign(**PLACES, notes="checked").iloc[:, [1, 0, 2, 3, 4, 5]]},
        {"methylation": BETAS, "probes": MANIFEST},
        {"methylation": BETAS.set_index("probe").T.rename_axis("sample"), "probes": MANIFEST},
        {"methylation": BETAS.melt("probe", var_name="sample", value_name="beta"), "probes": MANIFEST},
    ],
)
def test_only_promoter_probes_count_in_any_layout(inputs):
    evidence = screen(**inputs)
    assert statuses(evidence) == {"A": "found", "B": "absent"}
    assert "median beta 0.55 of 2 probe(s)" in detail(evidence, "A", METHYLATION)


@pytest.mark.parametrize(
    "header", ["A.AVG_Beta\tA.Signal_A\tB.AVG_Beta\tB.Detection Pval", "A\tDetection Pval\tB\tDetection Pval"]
)
def test_an_arrays_other_columns_are_not_tumours(tmp_path, header):
    (tmp_path / "betas.txt").write_text(f"ID_REF\t{header}\ncg04658354\t0.7\t0.001\t0.02\t0.6\n")
    evidence = screen("hr-genes", methylation=tmp_path / "betas.txt")
    assert statuses(evidence[evidence["gene"] == "BRCA1"]) == {"A": "found", "B": "absent"}


def test_betas_need_known_probes_and_their_own_scale():
    with pytest.raises(InputError, match="--probes"):
        screen(methylation=BETAS)
    with pytest.raises(InputError, match="M-values"):
        screen(methylation=BETAS.assign(A=-2.5), probes=MANIFEST)
    evidence = screen("hr-genes", methylation=pd.DataFrame({"probe": ["cg04658354_TC21"], "A": [0.7]}))
    assert evidence.loc[evidence["status"] == "found", "gene"].tolist() == ["BRCA1"]


LEVELS = pd.DataFrame(
    {"sample": [f"S{n}" for n in range(10)], "CDH1-AS1": range(10, 0, -1), "CDH1": range(10), "CDH13": 0}
)


@pytest.mark.parametrize(
    "inputs",
    [
        {"expression": LEVELS},
        {"expression": LEVELS.iloc[:, [2, 0]]},
        {"expression": LEVELS.set_index("sample").T.assign(gene=list(LEVELS)[1:]).reset_index(drop=True)},
        {"expression": LEVELS.set_index("sample").T.rename_axis("Hugo_Symbol").assign(Entrez_Gene_Id=999)},
        {"expression": LEVELS.melt("sample", var_name="gene")},
        {"expression": LEVELS.rename(columns={"CDH1": "CDH1|E-Cadherin"})},
        {"expression": LEVELS.rename(columns={"CDH1": "RNA"}), "expression_column": ["RNA"]},
    ],
)
def test_the_lowest_fifth_is_low_and_only_support(inputs):
    evidence = screen(**inputs)
    assert statuses(evidence, "low_expression") == {
        f"S{n}": "found" if n < 2 else "absent" for n in range(10)
    }
    assert verdict(evidence, "S0", "low_expression") == ("found", "unknown")


def test_expression_that_cannot_be_ranked_is_not_called_low():
    assert set(statuses(screen(expression=LEVELS.head(3)), "low_expression").values()) == {"not_assessed"}
    assert set(statuses(screen(expression=LEVELS.assign(CDH1=5)), "low_expression").values()) == {"absent"}
    with pytest.raises(InputError, match="--expression-column"):
        screen(expression=LEVELS.drop(columns="CDH1"))


def test_a_metastasis_is_not_a_control():
    wells = plate(
        ("Met 1", "island 1", 0, 900), ("POS2", "island 1", 90, 900), ("Met ctrl", "island 1", 900, 0)
    )
    assert statuses(screen(methylation=wells)) == {"Met 1": "absent", "POS2": "found"}


def test_a_plate_with_no_wells_assesses_nobody():
    assert statuses(screen(variants=[CDH1.silent("T")], methylation=plate())) == {"T": "not_assessed"}


@pytest.mark.parametrize(
    ("quiet", "methylated", "status"),
    [
        ("Island1", "RASSF1A", "absent"),
        ("CDH1", "MGMT", "absent"),
        ("CDH1", "Island2", "found"),
        ("Ecad 1", "Ecad 2", "found"),
    ],
)
def test_a_target_that_does_not_name_the_gene_counts_unless_it_names_another(quiet, methylated, status):
    evidence = screen(methylation=plate(("T", quiet, 0, 900), ("T", methylated, 500, 900)))
    assert verdict(evidence, "T", "promoter_methylation")[0] == status


@pytest.mark.parametrize("control", ["NTC (water)", "EpiTect unmethylated control DNA"])
def test_a_control_is_known_among_other_words(control):
    evidence = screen(methylation=plate(("T", "island 1", 300, 700), (control, "island 1", 50, 900)))
    assert set(evidence.index.get_level_values("sample_id")) == {"T"}
    assert verdict(evidence, "T", "promoter_methylation")[0] == "not_assessed"


@pytest.mark.parametrize("options", [{}, {"sep": "\t", "index_label": False, "na_rep": "NA"}])
@pytest.mark.parametrize("turned", [False, True])
def test_a_matrix_as_pandas_and_r_save_it(tmp_path, options, turned):
    values = pd.DataFrame(
        [[None, *range(11)], range(12), range(12)], ["TP53", "CDH1", "ESR1"], list("abcdefghijkl")
    )
    (values.T if turned else values).to_csv(tmp_path / "rna.txt", **options)
    evidence = screen(expression=tmp_path / "rna.txt")
    assert [verdict(evidence, name, "low_expression")[0] for name in "al"] == ["found", "absent"]
