import subprocess
import sys

import numpy as np
import pandas as pd

from benchmarks.signature_accuracy import mixtures, simulate
from labels import fit_signatures
from labels.signatures.catalogue import load_catalogue

LIBRARY = """
from SigProfilerAssignment import Analyzer
options = dict(make_plots=False, export_probabilities=False, cpu=1)
Analyzer.cosmic_fit("sbs.txt", "sbs", cosmic_version=2, exome=True, genome_build="GRCh38", **options)
Analyzer.cosmic_fit("id.txt", "id", cosmic_version=3.1, collapse_to_SBS96=False, **options)
"""


def test_the_numbers_are_the_librarys_own_and_its_traps_are_avoided(tmp_path):
    substitutions = simulate(mixtures(["Signature_1", "Signature_3", "Signature_13"], 3, 3), 400)
    by_indel = load_catalogue("v3.1", "ID83", "GRCh37", None).signatures.T
    indels = (by_indel[["ID1", "ID6"]] @ np.array([[90, 10], [40, 200]])).round().astype(int).add_prefix("T")
    substitutions.to_csv(tmp_path / "sbs.txt", sep="\t")
    indels.to_csv(tmp_path / "id.txt", sep="\t", index_label="MutationType")
    subprocess.run([sys.executable, "-c", LIBRARY], cwd=tmp_path, check=True, capture_output=True)

    def theirs(kind):
        path = tmp_path / kind / "Assignment_Solution/Activities/Assignment_Solution_Activities.txt"
        return pd.read_csv(path, sep="\t", index_col=0)

    def ours(spectra, **options):
        fitted = fit_signatures(
            spectra=spectra.sample(frac=1, random_state=0), method="sigprofiler", **options
        )
        assert fitted["low"].isna().all()
        return fitted.pivot(index="sample_id", columns="signature", values="mutations")

    expected = theirs("sbs")
    awkward = substitutions.set_axis(["007", "7", "NA"], axis=1).assign(empty=0)
    shuffled = load_catalogue("v2", "SBS96", "GRCh38", "exome").signatures.T.sample(frac=1, random_state=1)
    for catalogue in ("2.0", shuffled):
        found = ours(awkward, catalogue=catalogue, assay="exome", genome="GRCh38")[expected.columns]
        assert found.loc[["007", "7", "NA"]].to_numpy().tolist() == expected.to_numpy().tolist()
        assert not found.loc["empty"].any()
    expected = theirs("id")
    assert (
        ours(indels, catalogue="v3.1")[expected.columns].to_numpy().tolist() == expected.to_numpy().tolist()
    )


def test_a_cohort_without_mutations_keeps_its_rows():
    spectra = simulate(mixtures(["Signature_1"], 2, 1), 0)
    fitted = fit_signatures(spectra=spectra, assay="exome", method="sigprofiler")
    assert (len(fitted), fitted["mutations"].sum()) == (60, 0)
