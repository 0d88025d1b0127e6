import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from integrate import discover_features
from integrate.audit.annotations import read_annotations
from integrate.discover.families import lesion_families, table_families
from integrate.discover.run import rank_features
from labels import GenoslideError, find_lesions
from labels.core.samples import SampleSheet
from tests.builders.audits import cases, write
from tests.builders.discovery import expression, maf, mutations, segments

CASES = cases(fp=30, tn=370)
SAMPLES = CASES["sample_id"].tolist()
BURDENS = np.random.default_rng(0).lognormal(4, 0.8, 400).astype(int) + 1
BACKGROUND = mutations(SAMPLES, BURDENS)


def significant(findings):
    return set(
        findings.loc[findings["significant"] == "yes", ["feature", "kind", "direction"]].itertuples(
            False, None
        )
    )


def test_planted_genes_are_recovered_from_each_kind_of_data(tmp_path, cli, page):
    planted = maf([*SAMPLES[:10], *SAMPLES[-2:]], "CTNNA1", "5", 138_200_000 + np.arange(12))
    copies = segments(
        *((s, "5", 1, 180_000_000, 1, int(n >= 8)) for n, s in enumerate(SAMPLES)),
        *((s, "1", 70_001, 75_000, 0, 0) for s in SAMPLES[10:17]),
        *((s, "9", 21_200_000, 21_900_000, 0, 0) for s in SAMPLES[17:24]),
    )
    sv = pd.DataFrame(
        {
            "sample_id": SAMPLES[:8] + SAMPLES,
            "chrom1": "1",
            "start1": [92_500] * 8 + [10**8] * 400,
            "chrom2": "2",
            "start2": 5000,
        }
    )
    rna = expression(SAMPLES).rename(index={"G3": "<b>$G3$"})
    rna.iloc[3, :30] /= 8
    files = write(
        tmp_path,
        cases=CASES,
        mutations=pd.concat([BACKGROUND, planted]),
        segments=copies,
        sv=sv,
        annotations=rna.reset_index(),
    )
    cli(
        "integrate",
        "discover",
        *(part for file in files for part in (f"--{file.stem}", file)),
        "--out",
        tmp_path / "out",
    )
    findings = pd.read_csv(tmp_path / "out/findings.tsv", sep="\t")
    assert significant(findings) == {
        ("CTNNA1", "mutation", "enriched"),
        ("CTNNA1", "biallelic_loss", "enriched"),
        ("G7", "deletion", "enriched"),
        ("G7", "biallelic_loss", "enriched"),
        ("chr9:21-22 Mb", "deletion", "enriched"),
        ("G9", "sv", "enriched"),
        ("<b>$G3$", "measurement", "lower"),
    }
    counts = findings.set_index(["feature", "kind"]).loc[:, "fp_found":"tn_assessed"]
    assert counts.loc[("CTNNA1", "mutation")].tolist() == [10, 30, 2, 370]
    assert counts.loc[("CTNNA1", "biallelic_loss")].tolist() == [8, 30, 0, 370]
    page.goto((tmp_path / "out/report.html").as_uri())
    assert "<b>$G3$" in page.inner_text(".grid tbody")
    assert "CTNNA1" in (tmp_path / "out/figures/volcano.svg").read_text()


def test_a_gene_does_not_hide_behind_its_own_share_of_a_small_burden():
    calls = pd.concat([maf(SAMPLES, "TP53", "17", 7_577_000), maf(SAMPLES[:8], "CTNNA1", "5", 138_200_000)])
    assert significant(discover_features(CASES, mutations=calls)) == {("CTNNA1", "mutation", "enriched")}


def test_a_gene_of_the_newer_panel_is_not_found_because_the_false_positives_were_run_on_it():
    newer = SAMPLES[:28] + SAMPLES[-40:]
    calls = pd.concat([BACKGROUND, maf(newer[::2], "CTNNA1", "5", 138_200_000)])
    sheet = pd.DataFrame({"sample_id": SAMPLES, "panel": np.where(np.isin(SAMPLES, newer), "v2", "v1")})
    assert significant(discover_features(CASES, mutations=calls)) == {("CTNNA1", "mutation", "enriched")}
    assert not significant(discover_features(CASES, mutations=calls, samples=sheet))
    planted = pd.concat([calls, maf(SAMPLES[:15], "AXIN2", "17", 63_530_000)])
    assert significant(discover_features(CASES, mutations=planted, samples=sheet)) == {
        ("AXIN2", "mutation", "enriched")
    }


def test_shuffled_calls_hold_the_false_discovery_rate():
    """With nothing to find, the FDR is the share of runs that find anything."""
    lesions = find_lesions(CASES, SampleSheet(), mutations=BACKGROUND)
    sparse = expression(SAMPLES, genes=200)
    table = read_annotations(sparse.where(sparse > 30, 0), CASES, SampleSheet(), [])[0]
    tumours, random = pd.Index(SAMPLES), np.random.default_rng(0)
    families = [*lesion_families(lesions, tumours, 3), *table_families(table, lesions, tumours, 3)]
    runs = [rank_features(families, pd.Series(random.permutation(400) < 30, tumours), 0.1) for _ in range(60)]
    assert np.mean([bool(significant(run)) for run in runs]) <= 0.1


def test_hypermutated_false_positives_make_no_discoveries():
    calls = mutations(SAMPLES, BURDENS * np.where(np.arange(400) < 20, 20, 1))
    findings = discover_features(CASES, mutations=calls)
    crudest = findings.sort_values("fp_found").iloc[-1]
    cells = [[crudest[f"{s}_found"], crudest[f"{s}_assessed"] - crudest[f"{s}_found"]] for s in ("fp", "tn")]
    assert fisher_exact(cells).pvalue < 1e-4
    assert not significant(findings)


def test_explained_unsequenced_and_repeated_tumours_are_left_out():
    audited = CASES.copy()
    audited.loc[0, "explained"] = "yes"
    audited.loc[2, "patient_id"] = audited.loc[3, "patient_id"]
    calls = BACKGROUND[~BACKGROUND["Tumor_Sample_Barcode"].isin(["FP-1", "TN-0"])]
    findings = discover_features(audited, mutations=calls)
    assert findings[["fp_assessed", "tn_assessed"]].drop_duplicates().to_numpy().tolist() == [[27, 369]]


def test_without_an_unexplained_false_positive_the_report_says_so(tmp_path):
    assert discover_features(CASES.assign(explained="yes"), mutations=BACKGROUND, out=tmp_path).empty
    assert "0</b>unexplained false positives" in (tmp_path / "report.html").read_text()


def test_there_must_be_something_to_search():
    with pytest.raises(GenoslideError, match="--mutations"):
        discover_features(CASES)
