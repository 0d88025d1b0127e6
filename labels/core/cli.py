"""What the three command lines share: finding subcommands, printing errors, and common options."""

import atexit
import gc
import logging
import pkgutil
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from labels.core.errors import GenoslideError
from labels.core.progress import log

# The import names that only an extra brings.
_EXTRAS = {
    "histo": "cv2 h5py huggingface_hub imagecodecs openslide openvino safetensors simplejpeg sklearn "
    "submitit tifffile timm torch torchstain",
    "int8": "nncf",
    "phikon": "transformers",
    "splice": "cispliceai",
}


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), err=True)


def _skip_last_collection() -> None:
    # Parts of torch load Triton, whose bindings would list every uncollected object as a leak.
    if "triton" not in sys.modules:
        gc.freeze()


class Program(click.Group):
    """A package's command line. Each module of `<package>.commands` defines one `command`."""

    def __init__(self, package: str, help: str) -> None:
        super().__init__(package, help=help, context_settings={"help_option_names": ["-h", "--help"]})
        click.version_option(package_name="genoslide")(self)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        # Collecting garbage during imports and at exit takes a fifth of a short command's time.
        gc.set_threshold(100_000)
        atexit.register(_skip_last_collection)
        return super().__call__(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(import_module(f"{self.name}.commands").__path__)
        return sorted(module.name.replace("_", "-") for module in modules if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command = import_module(f"{self.name}.commands.{cmd_name.replace('-', '_')}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> Any:
        log.handlers = [_Echo()]
        log.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except GenoslideError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            module = (error.name or "").partition(".")[0]
            for extra, modules in _EXTRAS.items():
                if module in modules.split():
                    raise click.ClickException(
                        f"This needs the `{extra}` extra ({module} is not installed).\n"
                        f'In the genoslide folder, run: pip install ".[{extra}]"'
                    ) from error
            raise
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(
                f"{error}.\nCheck the path, its permissions and the free space, then run the command again."
            ) from error


class _Build(click.Choice):
    """Takes any letter case, and UCSC's names."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        names = {"grch37": "GRCh37", "hg19": "GRCh37", "grch38": "GRCh38", "hg38": "GRCh38"}
        return super().convert(names.get(str(value).lower(), value), param, ctx)


EXISTING = click.Path(exists=True, path_type=Path)
Decorator = Callable[[Any], Any]


def files_option(name: str, help: str, required: bool = False) -> Decorator:
    """An option that repeats and takes files or folders. Its value is a tuple of paths."""
    return click.option(name, type=EXISTING, multiple=True, required=required, metavar="PATH", help=help)


def file_option(name: str, help: str, required: bool = False) -> Decorator:
    return click.option(name, type=EXISTING, required=required, metavar="PATH", help=help)


out_option = click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Folder for the results.",
)
samples_option = files_option("--samples", "Sample sheet: patient_id, sample_id, slide_id, site.")
include_option = click.option(
    "--include",
    multiple=True,
    metavar="COLUMN=VALUE",
    help="Use only this part of the sample sheet. Repeats.",
)
genome_option = click.option(
    "--genome",
    type=_Build(["GRCh37", "GRCh38"]),
    metavar="GRCh37|GRCh38",
    help="Genome build, where the files do not show it.",
)
assay_option = click.option(
    "--assay",
    type=click.Choice(["exome", "genome", "panel"], case_sensitive=False),
    help="What was sequenced.",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31), default=0, show_default=True, metavar="N", help="Random seed."
)
