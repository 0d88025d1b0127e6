from pathlib import Path

import click

from integrate.commands._study import conclude
from labels.core.cli import out_option


@click.command()
@click.argument("study", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@out_option
@click.option("--check", is_flag=True, help="Make the labels and evidence, check the rest, and stop.")
def command(study: Path, out: Path, check: bool) -> None:
    """Run a whole study from one TOML file.

    Every input and join is checked before the long work. A rerun redoes only what changed.
    """
    from integrate.study.run import run_study

    result = run_study(study, out=out, check=check)
    if check:
        click.echo("\nThe study is ready to run.")
    else:
        conclude(result)
