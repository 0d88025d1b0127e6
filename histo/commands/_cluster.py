"""The options that send a command's work to Slurm."""

import functools
from typing import Any

import click

_OPTIONS = [
    click.option("--slurm", is_flag=True, help="Submit the work to Slurm and wait for it."),
    click.option("--slurm-partition", metavar="NAME", help="Partition to submit to."),
    *(
        click.option(
            f"--slurm-{name}",
            type=click.IntRange(least),
            default=usual,
            show_default=True,
            metavar="N",
            help=text,
        )
        for name, least, usual, text in (
            ("cpus", 1, 8, "Cores for each job."),
            ("gpus", 0, 0, "GPUs for each job; one is enough."),
            ("memory", 1, 16, "Gigabytes for each job."),
            ("minutes", 1, 720, "Time limit of each job."),
        )
    ),
    click.option(
        "--slurm-option", multiple=True, metavar="NAME=VALUE", help="Any other sbatch option. Repeats."
    ),
]


def slurm_options(command: Any) -> Any:
    """Add the --slurm options; the command gets them as one argument, `slurm`, which may be None."""

    @functools.wraps(command)
    def gather(slurm: bool, **options: Any) -> Any:
        from histo.jobs import Slurm

        asked = [options.pop(f"slurm_{name}") for name in ("partition", "cpus", "gpus", "memory", "minutes")]
        pairs = [text.lstrip("-").partition("=") for text in options.pop("slurm_option")]
        extra = {name: value or True for name, _, value in pairs}
        if not slurm and (Slurm(*asked) != Slurm() or extra):
            raise click.UsageError("The --slurm-* options need --slurm.")
        return command(slurm=Slurm(*asked, options=extra) if slurm else None, **options)  # type: ignore[misc]

    for option in reversed(_OPTIONS):
        gather = option(gather)
    return gather
