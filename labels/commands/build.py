from typing import Any

import click

from labels.commands._inputs import biomarker_option, cohort_options
from labels.core.cli import files_option, out_option


@click.command()
@biomarker_option
@cohort_options
@files_option("--spectra", "96-channel mutation counts, for a signature biomarker.")
@click.option("--tissue", metavar="NAME", help="Whose signatures to fit, if not the biomarker's own.")
@files_option("--evidence", "evidence.tsv of `labels screen`, for a biomarker built from it.")
@files_option("--sv", "Structural variant calls, for a fusion or gene-loss biomarker.")
@out_option
def command(**options: Any) -> None:
    """Give every tumour a label and a reason.

    Writes labels.tsv, hits.tsv and report.html. File options repeat, take folders and read .gz.
    """
    from labels.build import build_labels

    build_labels(**options)
