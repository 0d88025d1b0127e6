"""The processes that read tiles for a GPU. A CPU stands in for it, so these run anywhere."""

import subprocess
import sys

import cv2
import numpy as np
import psutil
import pytest

from histo.embed import embed_slides
from histo.embedding import worker
from histo.embedding.readers import Helpers, Request
from histo.encoders.cuda import TorchBackend
from histo.encoders.encoder import Encoder
from histo.slides.reader import Slide
from labels.core.errors import InputError
from tests.builders.features import read_features
from tests.builders.slides import damage_tile, tissue, write_slide

FIRST_TILE = Request(np.array([[224, 224]]), 224, 224, "stain", "none")


def helpers_alive(of=None):
    children = psutil.Process(of).children()
    return [child for child in children if "histo.embedding.readers" in " ".join(child.cmdline())]


@pytest.fixture
def as_if_on_a_gpu(monkeypatch):
    """Call it to have later runs read through helpers. Either way torch embeds, four tiles at a time."""
    monkeypatch.setattr(TorchBackend, "batch_size", 4)
    monkeypatch.setattr(
        worker,
        "load_encoder",
        lambda source, **_: Encoder(source, TorchBackend(source.build(), "fp32", "cpu")),
    )
    return lambda: monkeypatch.setattr("histo.jobs.find_devices", lambda _: ["cuda:0"])


@pytest.mark.parametrize("normalise", ["none", "macenko"])
def test_helpers_give_the_same_tiles_in_the_same_order(as_if_on_a_gpu, tiny, tmp_path, normalise):
    pixels = tissue(224 * 7, 224 * 6)
    pixels[:896, :224] = cv2.GaussianBlur(pixels[:896, :224], None, 9)  # a whole batch, and so an empty one
    slide = write_slide(tmp_path / "a.svs", pixels, tile=240)
    options = {**tiny, "threads": 2, "normalise": normalise, "device": "cpu"}
    here = embed_slides(slide, out=tmp_path / "here", **options)
    as_if_on_a_gpu()
    apart = embed_slides(slide, out=tmp_path / "apart", **options)
    assert here[["tiles", "blurred_tiles"]].values.tolist() == [[38, 4]]
    assert apart.equals(here)
    ours, expected = (read_features(tmp_path / name / "a.h5") for name in ("apart", "here"))
    rows = [[x * 224, y * 224] for y in range(6) for x in range(7) if x or y > 3]
    assert ours.coords.tolist() == expected.coords.tolist() == rows
    np.testing.assert_allclose(ours.features, expected.features, atol=1e-5)
    assert not helpers_alive()


def test_a_damaged_slide_fails_alone(as_if_on_a_gpu, slides, tiny, tmp_path):
    write_slide(slides / "broken.svs", tissue(1792, 896), steps=(1, 4, 16))
    damage_tile(slides / "broken.svs", 8)
    as_if_on_a_gpu()
    table = embed_slides(slides, out=tmp_path / "out", **tiny, device="cpu").set_index("slide_id")
    assert table["status"].to_dict() == {"007": "done", "b": "done", "broken": "failed", "c": "done"}
    assert table.loc["broken", "problem"].startswith("the image is damaged near")


def test_a_helper_that_dies_is_reported_and_replaced(slides):
    helpers = Helpers()
    with Slide(slides / "b.svs") as slide:
        _, before = helpers.read_batch(slide, FIRST_TILE)
        (helper,) = helpers_alive()
        helper.kill()
        with pytest.raises(InputError, match=r"b\.svs: the process that was reading it ended"):
            helpers.read_batch(slide, FIRST_TILE)
        assert np.array_equal(helpers.read_batch(slide, FIRST_TILE)[1], before)
    helpers.close()


def test_helpers_need_no_guard_ignore_the_folders_modules_and_end_with_a_killed_run(slides, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/labels.py").write_text("raise SystemExit('a module of the same name')")
    (tmp_path / "script.py").write_text(
        "import sys, numpy\n"
        "from histo.embedding.readers import Helpers, Request, Slide\n"
        "helpers, request = Helpers(), Request(numpy.array([[224, 224]]), 224, 224, 'stain', 'none')\n"
        "print(helpers.read_batch(Slide(sys.argv[1]), request)[1].shape, flush=True)\n"
        "input()\n"
    )
    command = [sys.executable, tmp_path / "script.py", slides / "b.svs"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=tmp_path / "work", text=True, **pipes) as run:
        assert run.stdout.readline() == "(1, 224, 224, 3)\n"
        assert len(helpers_alive(run.pid)) == 1
        run.kill()
        # The helper shares this pipe, which therefore ends only when it does.
        assert run.communicate(timeout=30)[0] == ""
