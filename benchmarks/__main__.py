"""Run the benchmarks and print a Markdown table."""

import os
import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import click

import benchmarks
from benchmarks.harness import Bench, Case, Timing, measure

COLUMNS = ("Job", "Command", "Python", "Peak", "Against", "Its time", "Its peak", "Ratio", "Target")


def _ratio(speed_up: float) -> str:
    return (
        f"{speed_up:,.{int(speed_up < 100)}f}x faster" if speed_up >= 1 else f"{1 / speed_up:.1f}x its time"
    )


def _target(speed_up: float) -> str:
    return f"{speed_up:g}x faster" if speed_up >= 1 else f"within {1 / speed_up:g}x"


def _row(case: Case, cli: Timing | None, api: Timing | None, peer: Timing) -> tuple[list[str], bool]:
    ours = [timing for timing in (cli, api) if timing]
    peer_seconds = peer.seconds * case.peer_scale
    speed_up = peer_seconds / ours[0].seconds
    met = case.target is None or speed_up >= case.target
    cells = [case.name, *(f"{timing.seconds:.2f} s" if timing else "" for timing in (cli, api))]
    cells += [f"{max(timing.peak_mb for timing in ours):,.0f} MB", case.peer_name]
    cells += [f"{peer_seconds:.2f} s", f"{peer.peak_mb:,.0f} MB", _ratio(speed_up)]
    return [
        *cells,
        "" if case.target is None else _target(case.target) + ("" if met else ", **missed**"),
    ], met


@click.command()
@click.argument("areas", nargs=-1)
@click.option("--only", default="", help="Run only the cases whose names hold this text.")
@click.option("--work", type=Path, help="Keep the generated inputs here for the next run.")
def main(areas: tuple[str, ...], only: str, work: Path | None) -> None:
    """Time AREAS (modules of benchmarks/; all by default). Exits with 1 if a target is missed."""
    data = Path(os.environ["GENOSLIDE_DATA"]).resolve() if os.environ.get("GENOSLIDE_DATA") else None
    names = areas or [
        module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name[0] != "_"
    ]
    click.echo(f"| {' | '.join(COLUMNS)} |\n|{' --- |' * len(COLUMNS)}")
    all_met = True
    peers: dict[str, Timing] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            area = import_module(f"benchmarks.{name}")
            bench = Bench((work or Path(scratch)).resolve() / name, Path(scratch) / "out", data)
            bench.work.mkdir(parents=True, exist_ok=True)
            for case in area.cases(bench) if hasattr(area, "cases") else ():
                if only not in case.name:
                    continue
                cli, api = (
                    measure(command, bench.out, case.repeats, case.env) if command else None
                    for command in (case.cli, case.api)
                )
                if (key := repr((case.peer, case.env))) not in peers:
                    peers[key] = measure(case.peer, bench.out, case.repeats, case.env)
                cells, met = _row(case, cli, api, peers[key])
                all_met &= met
                click.echo(f"| {' | '.join(cells)} |")
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
