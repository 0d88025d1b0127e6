"""Activities from SigProfilerAssignment itself, kept clear of its silent failures."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from labels.core.errors import UsageError
from labels.genome import Build
from labels.signatures.catalogue import Catalogue
from labels.signatures.channels import CHANNELS
from labels.signatures.likelihood import Floats

_WORTH_WORKERS = 200  # tumours; each worker spends seconds on imports
# A process of its own: the library prints, calls sys.exit, starts workers and restyles matplotlib.
_CALL = """
import ast, sys
from SigProfilerAssignment import Analyzer
Analyzer.cosmic_fit(**ast.literal_eval(sys.argv[1]))
"""


def sigprofiler_mutations(counts: Floats, catalogue: Catalogue, build: Build) -> Floats:
    """Return tumours x signatures counts. Tumours with no mutations, which the library drops, get zeros."""
    mutations = np.zeros((len(counts), len(catalogue.signatures)))
    mutated = np.flatnonzero(counts.sum(axis=1))
    if not len(mutated):
        return mutations
    with tempfile.TemporaryDirectory(prefix="genoslide-") as scratch:
        folder = Path(scratch)
        # Tumours go by number, since the library would read ids such as 007 and NA as numbers.
        spectra = pd.DataFrame(counts[mutated], [f"t{row}" for row in mutated], CHANNELS[catalogue.kind])
        options = {
            "samples": _written(spectra, folder / "spectra.txt"),
            "output": scratch,
            "genome_build": build,
            "exome": catalogue.normalisation == "exome",
            "collapse_to_SBS96": catalogue.kind == "SBS96",
            "make_plots": False,
            "cpu": -1 if len(mutated) >= _WORTH_WORKERS else 1,
            "export_probabilities": False,
            **_catalogue_options(catalogue, folder),
        }
        done = subprocess.run(
            [sys.executable, "-c", _CALL, repr(options)], capture_output=True, text=True, cwd=folder
        )
        result = folder / "Assignment_Solution" / "Activities" / "Assignment_Solution_Activities.txt"
        if done.returncode or not result.exists():
            raise UsageError(f"SigProfilerAssignment failed:\n{done.stderr.strip()[-600:]}")
        fitted = pd.read_csv(result, sep="\t", index_col=0)
    mutations[mutated] = fitted.loc[spectra.index, catalogue.signatures.index]
    return mutations


def _catalogue_options(catalogue: Catalogue, folder: Path) -> dict[str, object]:
    if catalogue.version and catalogue.whole:
        # The version becomes part of a file name, where 2.0 finds nothing.
        return {
            "cosmic_version": float(catalogue.version) if "." in catalogue.version else int(catalogue.version)
        }
    # The library reorders the spectra's classes but not a catalogue's, so they must be in its order.
    return {"signature_database": _written(catalogue.signatures, folder / "catalogue.txt")}


def _written(matrix: pd.DataFrame, path: Path) -> str:
    matrix.T.to_csv(path, sep="\t", index_label="MutationType", float_format="%.17g")
    return str(path)
