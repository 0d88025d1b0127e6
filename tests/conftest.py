import os
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

if "PYTEST_XDIST_WORKER" in os.environ:
    # Workers that each spin on every core take several times as long.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real cohorts and slides, which holds `genomics` and `histology`."""
    if not os.environ.get("GENOSLIDE_DATA"):
        pytest.skip("GENOSLIDE_DATA is not set")
    return Path(os.environ["GENOSLIDE_DATA"]).resolve()


@pytest.fixture(scope="session")
def cli():
    """`cli("labels", "build", ...)` runs a command here and checks its exit; a traceback fails the test."""

    def run(program, *arguments, ok=True):
        main = import_module(f"{program}.__main__").main
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert (result.exit_code == 0) == ok, result.output
        return result

    return run


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A Playwright page. A script error, a dialog or a request that leaves the machine fails the test."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    faults = []
    local = ("file:", "data:", "blob:", "http://127.0.0.1:", "http://localhost:")
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    page.close()
    assert not faults
