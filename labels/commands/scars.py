from typing import Any

import click

from labels.commands._inputs import purity_column_option, purity_option, segment_column_option
from labels.core.cli import assay_option, files_option, genome_option, out_option, samples_option


@click.command()
@files_option("--segments", "Allele-specific copy-number segments, or a folder of them.", required=True)
@purity_option
@samples_option
@genome_option
@assay_option
@segment_column_option
@purity_column_option
@out_option
def command(**options: Any) -> None:
    """Score genomic scars: LOH, LST and telomeric AI.

    Writes scars.tsv and report.html.
    """
    from labels.signatures.scars import score_scars

    score_scars(**options)
