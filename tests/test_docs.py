"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def examples(page):
    return re.findall(r"^```(sh|python) run\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page_file", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_the_examples_run(page_file, shared_data, tmp_path):
    (tmp_path / "data").symlink_to(ROOT / "data")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = os.environ | {"PATH": path, "GENOSLIDE_DATA": str(shared_data)}
    for language, code in examples(page_file):
        run = subprocess.run([*RUNNERS[language], code], cwd=tmp_path, env=settings, capture_output=True)
        assert run.returncode == 0, f"{code}\n{run.stderr.decode()}"


@pytest.mark.parametrize("page_file", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page_file):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page_file)):
        name, _, anchor = link.partition("#")
        target = page_file.parent / name if name else page_file
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("page_file", PAGES, ids=lambda page: page.stem)
def test_examples_that_need_your_own_files_use_real_options(page_file, cli):
    text = page_file.read_text().replace("\\\n", " ")
    for program, command, rest in re.findall(
        r"^(labels|histo|integrate) +([a-z-]+) (.*--.*)", text, re.MULTILINE
    ):
        known = re.findall(r"--[a-z-]+", cli(program, command, "--help").output)
        assert set(re.findall(r"--[a-z-]+", rest)) <= set(known), f"{program} {command} {rest}"
