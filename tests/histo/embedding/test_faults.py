"""What happens to whole processes: kills, a full disk, rivals, size, and the network."""

import signal
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile

from histo.embed import embed_slides
from labels.core.errors import UsageError
from labels.core.outputs import locked
from tests.builders.features import read_features
from tests.builders.slides import glass, reduced, tissue, write_slide


def start(*arguments, before="", after=""):
    """`histo embed` in a process of its own, between two pieces of code."""
    code = f"import sys\n{before}\nfrom histo.__main__ import main\ntry: main()\nfinally: {after or 'pass'}"
    command = [sys.executable, "-c", code, "embed", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def features(out):
    return {path.name: read_features(path).features.tolist() for path in out.glob("*.h5")}


@pytest.fixture
def uninterrupted(slides, tiny, tmp_path):
    embed_slides(slides, out=tmp_path / "reference", **tiny)
    return features(tmp_path / "reference")


def test_a_run_that_converts_its_encoder_prints_nothing_after_it_ends(slides, flags, tmp_path, monkeypatch):
    monkeypatch.setenv("GENOSLIDE_CACHE", str(tmp_path / "cache"))
    run = start(slides, "--out", tmp_path / "out", *flags, after="print('the end', flush=True)")
    assert run.communicate()[0].endswith("the end\n")


@pytest.mark.parametrize("renames", [2, 6, 10])
def test_a_kill_before_any_file_lands_loses_at_most_one_slide(
    slides, tiny, flags, tmp_path, uninterrupted, renames
):
    kill = (
        f"import os, itertools; count = itertools.count(1)\n"
        f"sys.addaudithook(lambda event, _: event == 'os.rename' and next(count) == {renames} "
        f"and os.kill(os.getpid(), 9))"
    )
    out = tmp_path / "out"
    assert start(slides, "--out", out, *flags, before=kill).wait() == -signal.SIGKILL
    assert features(out).items() <= uninterrupted.items()
    assert not (out / "run.json").exists()
    survivors = {path: path.stat().st_mtime_ns for path in out.glob("*.h5")}
    assert len(survivors) == min(3, renames // 3)
    embed_slides(slides, out=out, **tiny)
    assert features(out) == uninterrupted
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in survivors.items())
    assert (out / "slides.tsv").read_text() == (tmp_path / "reference/slides.tsv").read_text()
    assert not [*out.rglob("*.unfinished"), *out.rglob("*.partial")]


@pytest.mark.parametrize("room", [5_000, 60_000])
def test_a_full_disk_gives_a_message_and_keeps_earlier_results(slides, flags, tmp_path, uninterrupted, room):
    write_slide(slides / "large.svs", tissue(4480, 2240))
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    process = start(slides, "--out", tmp_path / "reference", *flags, before=limit)
    output = process.communicate()[0]
    assert (process.returncode, "free space" in output, "Traceback" in output) == (1, True, False), output
    assert features(tmp_path / "reference") == uninterrupted
    assert not (tmp_path / "reference/run.json").exists()


def test_a_second_run_is_refused_but_overlapping_shards_work_together(
    slides, tiny, flags, tmp_path, uninterrupted
):
    out = tmp_path / "out"
    with locked(out), pytest.raises(UsageError, match="Another run is writing"):
        embed_slides(slides, out=out, **tiny)
    runs = [start(slides, "--out", out, *flags, "--shard", shard) for shard in ("1/2", "2/2", "1/1")]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert features(out) == uninterrupted
    assert (out / "slides.tsv").read_text() == (tmp_path / "reference/slides.tsv").read_text()
    assert (out / "run.json").exists()


NO_NETWORK = (
    "import os\n"
    "outward = ('socket.connect', 'socket.getaddrinfo', 'os.fork')\n"
    "sys.addaudithook(lambda event, _: event in outward and os._exit(7))"
)


def test_a_converted_encoder_needs_neither_torch_nor_the_network(slides, flags, tmp_path, uninterrupted):
    report = "print([name for name in ('torch', 'openvino_telemetry') if sys.modules.get(name)])"
    process = start(
        slides, "--out", tmp_path / "out", *flags, "--device", "cpu", before=NO_NETWORK, after=report
    )
    assert process.communicate()[0].endswith("[]\n")
    assert process.returncode == 0


def test_a_200_000_pixel_slide_stays_under_2_gb(flags, tmp_path, uninterrupted):
    side, tile, path = 200_704, 1792, tmp_path / "huge.svs"  # tissue fills the last stored tile
    stained = np.tile(tissue(448, 448), (4, 4, 1))
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for step in (1, 16):
            pair = [
                imagecodecs.jpeg8_encode(reduced(pixels, step)) for pixels in (glass(tile, tile), stained)
            ]
            options = {
                "tile": (tile // step,) * 2,
                "compression": "jpeg",
                "photometric": "rgb",
                "metadata": None,
            }
            tiles = (
                iter([pair[0]] * ((side // tile) ** 2 - 1) + [pair[1]])
                if step > 1
                else iter([b""] * ((side // tile) ** 2 - 1) + [pair[1]])
            )
            tiff.write(
                tiles, shape=(side // step, side // step, 3), dtype="u1", subfiletype=int(step > 1), **options
            )
    peak = "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line))"
    process = start(
        path, "--out", tmp_path / "out", "--slide-mpp", 0.25, "--device", "cpu", *flags, after=peak
    )
    assert int(process.communicate()[0].split()[-2]) < 2_000_000
    coords = read_features(tmp_path / "out/huge.h5").coords
    assert (len(coords), coords.min(), coords.max()) == (16, side - tile, side - 448)
