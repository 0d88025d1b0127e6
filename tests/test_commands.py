"""What holds for every command, run as a user runs it."""

import os
import random
import resource
import subprocess
import sys
import time
from pathlib import Path

import pytest

DATA = Path(__file__).parents[1] / "data"
BIN = Path(sys.executable).parent
HEAVY = {"numpy", "pandas", "pydantic", "matplotlib", "torch"}


def build(out, mutations=DATA / "mutations.maf"):
    options = ["--mutations", mutations, "--segments", DATA / "segments.tsv", "--out", out]
    return [BIN / "labels", "build", "--biomarker", "cdh1", *options]


def results(out):
    return {name: (out / name).read_bytes() for name in ("labels.tsv", "hits.tsv")}


@pytest.mark.parametrize("program", ["labels", "histo", "integrate"])
def test_help_imports_no_heavy_library(program):
    command = [sys.executable, "-X", "importtime", "-m", program, "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "click" in imported
    assert not imported & HEAVY


def test_the_shell_completes_subcommands():
    asked = {"_HISTO_COMPLETE": "bash_complete", "COMP_WORDS": "histo tr", "COMP_CWORD": "1"}
    run = subprocess.run([BIN / "histo"], env=os.environ | asked, capture_output=True, text=True)
    assert run.stdout.split() == ["plain,train", "plain,train-extractor", "plain,train-filter"]


def test_a_full_disk_gives_a_message_and_keeps_the_earlier_results(tmp_path):
    subprocess.run(build(tmp_path), check=True, capture_output=True)
    before = results(tmp_path)

    def leave_no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    run = subprocess.run(build(tmp_path), preexec_fn=leave_no_room, capture_output=True, text=True)
    assert run.returncode == 1
    assert "free space" in run.stderr and "Traceback" not in run.stderr
    assert results(tmp_path) == before and (tmp_path / "run.json").exists()


def test_a_kill_never_leaves_a_finished_looking_mix(tmp_path):
    fewer = tmp_path / "fewer.maf"
    fewer.write_text(
        "".join(line for line in (DATA / "mutations.maf").open() if not line.endswith("002-T\n"))
    )
    subprocess.run(build(tmp_path / "new", fewer), check=True, capture_output=True)
    start = time.monotonic()
    subprocess.run(build(tmp_path / "out"), check=True, capture_output=True)
    seconds, whole = time.monotonic() - start, [results(tmp_path / name) for name in ("out", "new")]
    moments = random.Random(0)
    for _ in range(4):
        with subprocess.Popen(build(tmp_path / "out", fewer), stderr=subprocess.DEVNULL) as run:
            time.sleep(seconds * moments.uniform(0.6, 1))
            run.kill()
        assert not (tmp_path / "out/run.json").exists() or results(tmp_path / "out") in whole
    subprocess.run(build(tmp_path / "out", fewer), check=True, capture_output=True)
    assert results(tmp_path / "out") == whole[1] != whole[0]
