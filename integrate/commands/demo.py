from pathlib import Path

import click

from integrate.commands._study import conclude
from labels.core.cli import out_option, seed_option


@click.command()
@out_option
@seed_option
def command(out: Path, seed: int) -> None:
    """Run a whole study on a simulated cohort.

    Its inputs and study file are left in DIR/inputs, as examples of each format.
    """
    from integrate.demo import run_demo

    demo = run_demo(out=out, seed=seed)
    click.echo(
        "\nSimulated tumours that look lobular without a bi-allelic mutation, and what the audit found:\n"
    )
    click.echo(demo.planted.to_string(index=False))
    conclude(demo.study)
