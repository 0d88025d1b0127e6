import json
import shutil
from pathlib import Path

import cv2
import h5py
import numpy as np
import pandas as pd
import pytest
import torch

from histo.embed import check_slides, embed_slides
from histo.embedding.settings import options_from_attrs
from histo.encoders.extractor import Extractor, save_extractor
from histo.encoders.extractor_config import ExtractorConfig
from histo.encoders.networks import build_network
from histo.features.dialects import read_slide
from histo.features.finding import find_features
from histo.features.store import read_attrs
from histo.jobs import Slurm
from histo.slides.reader import Slide
from labels.core.errors import InputError, UsageError
from tests.builders.features import read_features, read_scores
from tests.builders.slides import damage_tile, glass, section, tissue, write_regions, write_slide


def listed(out):
    return pd.read_csv(out / "slides.tsv", sep="\t", dtype=str).set_index("slide_id")


def stamps(out):
    return {path.name: path.stat().st_mtime_ns for path in out.glob("*.h5")}


def test_the_command_writes_the_contracts_files(cli, slides, flags, tiny, tmp_path):
    out = tmp_path / "out"
    assert "3 of 3 slides embedded, 6 tiles" in cli("histo", "embed", slides, "--out", out, *flags).output
    with h5py.File(out / "b.h5") as file, Slide(slides / "b.svs") as slide, torch.no_grad():
        assert file["coords"][:].tolist() == [[224, 224], [448, 224]]
        tiles = torch.from_numpy(slide.read_tiles(file["coords"][:], 224))
        expected = build_network(tiny["encoder"], tiny["weights"])(tiles)
        np.testing.assert_allclose(file["features"][:], expected, atol=0.02 * expected.max().item())
        geometry = ("mpp", "tile_px", "tile_size_level0", "slide_mpp", "slide_width", "slide_height")
        assert [file.attrs[name] for name in geometry] == [0.5, 224, 224, 0.5, 896, 448]
        assert file.attrs["precision"] in ("bf16", "fp16", "fp32")
    assert listed(out)["tiles"].to_dict() == {"007": "1", "b": "2", "c": "3"}
    assert cv2.imread(out / listed(out).loc["007", "qc"]).shape == (200, 400, 3)
    assert json.loads((out / "run.json").read_text())["summary"] == {"done": 3}


def test_bad_slides_are_listed_with_their_causes_and_the_rest_finish(cli, slides, flags, tmp_path):
    damage_tile(write_slide(slides / "damaged.svs", tissue(1344, 1344)), 27)
    write_slide(slides / "blank.svs", glass(448, 448))
    write_slide(slides / "blurred.svs", cv2.GaussianBlur(tissue(448, 448), (0, 0), 12))
    write_slide(slides / "coarse.svs", tissue(448, 448), mpp=2)
    out = tmp_path / "out"
    cli("histo", "embed", slides, "--out", out, *flags, ok=False)
    problems = listed(out)["problem"]
    assert "the image is damaged near" in problems["damaged"]
    assert "tissue detection found glass" in problems["blank"]
    assert "the blur filter dropped all 4 tiles" in problems["blurred"]
    assert "too coarse" in problems["coarse"]
    assert sorted(stamps(out)) == ["007.h5", "b.h5", "c.h5"]
    assert not list(out.rglob("*.unfinished"))
    assert list(check_slides(slides)[1]) == ["coarse"]


def test_a_rerun_redoes_only_what_changed(slides, tiny, tmp_path):
    out = tmp_path / "out"
    first = embed_slides(slides, out=out, **tiny)
    before = stamps(out)
    pd.testing.assert_frame_equal(embed_slides(slides, out=out, slide_mpp=0.25, **tiny), first)
    assert stamps(out) == before

    write_slide(slides / "b.svs", section(896, 448, (0, 0, 896, 224)))
    (out / "c.h5").unlink()
    assert embed_slides(slides, out=out, **tiny)["tiles"].tolist() == [1, 4, 3]
    assert [name for name, stamp in stamps(out).items() if stamp == before[name]] == ["007.h5"]

    embed_slides(slides, out=out, tile_px=112, **tiny)
    assert read_attrs(out / "007.h5")["tile_size_level0"] == 112


@pytest.mark.parametrize("damage", ["byte", "cut"])
def test_a_damaged_feature_file_is_refused_then_redone(slides, tiny, tmp_path, damage):
    embed_slides(slides / "b.svs", out=tmp_path / "out", **tiny)
    path = tmp_path / "out/b.h5"
    good, content = read_features(path).features, bytearray(path.read_bytes())
    content[content.index(good.tobytes()) + 2] ^= 1
    path.write_bytes(content if damage == "byte" else content[:3000])
    with pytest.raises(InputError, match="damaged"):
        read_features(path)
    embed_slides(slides / "b.svs", out=tmp_path / "out", **tiny)
    assert np.array_equal(read_features(path).features, good)


def test_a_failed_rerun_keeps_the_earlier_features(tiny, tmp_path):
    slide, out = write_slide(tmp_path / "a.svs", tissue(224, 224), mpp=None), tmp_path / "out"
    embed_slides(slide, out=out, slide_mpp=0.5, **tiny)
    before = stamps(out)
    assert embed_slides(slide, out=out, **tiny)["status"].item() == "failed"
    embed_slides(slide, out=out, slide_mpp=0.5, **tiny)
    assert listed(out)["status"].item() == "done"
    assert stamps(out) == before


def test_a_mistyped_encoder_leaves_a_finished_folder_as_it_was(slides, tiny, tmp_path):
    out = tmp_path / "out"
    embed_slides(slides, out=out, **tiny)
    before = {path: path.read_bytes() for path in out.glob("*.*") if path.is_file()}
    with pytest.raises(UsageError, match="no encoder resnet43"):
        embed_slides(slides, out=out, encoder="resnet43")
    assert {path: path.read_bytes() for path in before} == before


def test_a_folder_copied_without_its_hidden_files_is_not_embedded_again(slides, tiny, tmp_path):
    embed_slides(slides, out=tmp_path / "out", **tiny)
    shutil.rmtree(tmp_path / "out/.genoslide")
    before = stamps(tmp_path / "out")
    assert embed_slides(slides, out=tmp_path / "out", **tiny)["tiles"].tolist() == [1, 2, 3]
    assert stamps(tmp_path / "out") == before


@pytest.mark.parametrize("shards", [("1/2", "2/2"), ("0/2", "1/2"), ("1/4", "4/4", "2/4", "3/4")])
def test_shards_cover_each_slide_once_and_the_last_finishes_the_folder(slides, tiny, tmp_path, shards):
    out, embedded = tmp_path / "out", []
    for shard in shards:
        assert not (out / "run.json").exists()
        embedded += list(embed_slides(slides, out=out, shard=shard, **tiny)["slide_id"])
        assert (listed(out)["status"] == "pending").sum() == 3 - len(embedded)
    assert sorted(embedded) == ["007", "b", "c"]
    assert (out / "run.json").exists()


def test_submitted_shards_give_the_local_result(slides, tiny, tmp_path):
    here = embed_slides(slides, out=tmp_path / "here", **tiny)
    there = embed_slides(slides, out=tmp_path / "there", slurm=Slurm(cpus=1, cluster="local"), jobs=2, **tiny)
    pd.testing.assert_frame_equal(there, here)
    assert np.array_equal(*(read_features(tmp_path / name / "c.h5").features for name in ("here", "there")))


@pytest.mark.parametrize(
    "options",
    [
        {"shard": "3/2"},
        {"shard": "1/0"},
        {"shard": "2"},
        {"mpp": 0},
        {"mpp": float("nan")},
        {"slide_mpp": -1},
        {"tissue": "x"},
        {"threads": 0},
    ],
)
def test_senseless_options_are_refused(slides, tmp_path, options):
    with pytest.raises(UsageError, match=next(iter(options)).replace("_", "-")):
        embed_slides(slides, out=tmp_path / "out", **options)


def test_regions_limit_the_tiles_and_a_slide_without_any_fails(slides, tiny, tmp_path):
    write_regions(slides / "c.geojson", ("Tumor", 440, 0, 300, 448))
    write_regions(slides / "b.geojson", ("Tumor", 0, 0, 200, 200))
    problems = embed_slides(slides, out=tmp_path / "out", regions=slides, **tiny)["problem"]
    assert read_features(tmp_path / "out/c.h5").coords.tolist() == [[448, 224]]
    assert problems[0] == "--regions has no 007.geojson"
    assert "all 2 tissue tiles lie outside its --regions" in problems[1]


def test_a_feature_file_recreates_its_own_settings(slides, tiny, tmp_path):
    options = {"mpp": 0.75, "tile_px": 128, "tissue": "otsu", "normalise": "macenko", "precision": "fp32"}
    embed_slides(slides / "c.svs", out=tmp_path / "first", **tiny, **options)
    first = read_features(tmp_path / "first/c.h5")
    embed_slides(slides / "c.svs", out=tmp_path / "second", **options_from_attrs(first.attrs))
    second = read_features(tmp_path / "second/c.h5")
    assert second.attrs == first.attrs
    assert np.array_equal(second.features, first.features)


def test_a_trained_extractor_adds_its_scores_and_sets_the_resolution(slides, tiny, tmp_path):
    config = ExtractorConfig(
        backbone="test_resnet", classes=["in_situ", "invasive"], mpp=1, patients_seen=["007"]
    )
    extractor = Extractor(config, build_network(tiny["encoder"], tiny["weights"])).eval()
    save_extractor(extractor, tmp_path)
    embed_slides(slides / "c.svs", out=tmp_path / "out", encoder=tmp_path, precision="fp32")
    stored = read_features(tmp_path / "out/c.h5")
    with Slide(slides / "c.svs") as slide, torch.no_grad():
        embedding, logits = extractor(torch.from_numpy(slide.read_tiles(stored.coords, 448)))
    np.testing.assert_allclose(stored.features, embedding, atol=1e-4)
    scores, classes, seen = read_scores(tmp_path / "out/c.h5")
    np.testing.assert_allclose(scores, logits.sigmoid(), atol=1e-4)
    assert (stored.features.shape[1], classes, seen) == (512, config.classes, ["007"])


def test_other_peoples_files_are_never_overwritten(slides, tiny, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "slides.tsv").write_text("my sample sheet")
    for _ in range(2):
        with pytest.raises(UsageError, match=r"already holds slides\.tsv"):
            embed_slides(slides, out=out, **tiny)
    (out / "slides.tsv").rename(out / "c.h5")
    with h5py.File(out / "b.h5", "w") as clam:
        clam["features"] = np.ones((1, 4))
    before = stamps(out)
    assert embed_slides(slides, out=out, **tiny)["status"].tolist() == ["done", "failed", "failed"]
    assert before.items() <= stamps(out).items()


def test_the_qc_page_shows_each_slide_and_keeps_ids_as_text(slides, tiny, tmp_path, page):
    name = "=<img src=x onerror=alert(1)>"
    (slides / "b.svs").rename(slides / f"{name}.svs")
    write_slide(slides / "blank.svs", glass(448, 448))
    table = embed_slides(slides, out=tmp_path / "out", **tiny).set_index("slide_id")
    assert read_attrs(tmp_path / "out" / table.loc[name, "features"])["slide_id"] == name
    page.goto((tmp_path / "out/report.html").as_uri())
    captions = page.locator("figcaption").all_inner_texts()
    assert captions == ["blank: failed", "007: 1 tile", f"{name}: 2 tiles", "c: 3 tiles"]


def test_a_feature_file_of_format_1_is_read_and_a_later_one_refused(tmp_path):
    kept = Path(__file__).with_name("format_1.h5")
    stored = read_features(kept)
    assert stored.coords.tolist() == [[224, 224]]
    assert options_from_attrs(stored.attrs)["encoder"] == "resnet34"
    with h5py.File(shutil.copy(kept, tmp_path), "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match="Upgrade genoslide"):
        read_features(tmp_path / kept.name)


def test_each_real_file_gives_features_or_its_true_cause(shared_data, tiny, tmp_path):
    def outcomes(**options):
        table = embed_slides(shared_data / "histology/slides", out=tmp_path, **tiny, **options)
        return dict(zip(table["slide_id"], table["problem"].fillna("done"), strict=True))

    expected = {
        "CMU-1-Small-Region": "done",
        "OS-1-detail": "done",
        "camelyon": "too coarse",
        "kidney-48-5": "no resolution",
        "sm_image": "smaller than one tile",
        "tcga-cr-7395-01a-01-ts1": "no resolution",
        "test3-TRITC 2 (560)": "not an H&E scan",
        "valid_tiff": "implausible 1000",
    }
    assert all(expected[name] in outcome for name, outcome in outcomes().items())
    expected |= {"tcga-cr-7395-01a-01-ts1": "done", "kidney-48-5": "no tissue", "valid_tiff": "no tissue"}
    assert all(expected[name] in outcome for name, outcome in outcomes(slide_mpp=0.5).items())


def test_default_features_match_fp32_and_the_usual_loop_on_real_tissue(shared_data, tmp_path, monkeypatch):
    from benchmarks.slide_peers import loop
    from histo.encoders.encoder import load_encoder
    from histo.encoders.source import find_encoder

    with Slide(shared_data / "histology/bcss_regions/1008.jpg") as region:
        slide = write_slide(tmp_path / "a.svs", region.read_region(0, 0, 1800, 900, (1800, 900)), 0.2527)
    embed_slides(slide, out=tmp_path / "out")
    stored = read_features(tmp_path / "out/a.h5")
    find_encoder().download()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    loop(slide, tmp_path / "out/a.h5", tmp_path / "loop.npy")
    with Slide(slide) as opened:
        exact = load_encoder(find_encoder(), precision="fp32").embed(opened.read_tiles(stored.coords, 443))
    for other, least in ((exact, 0.999), (np.load(tmp_path / "loop.npy"), 0.99)):
        assert (
            torch.cosine_similarity(torch.from_numpy(stored.features), torch.from_numpy(other)).min() > least
        )


def test_a_failed_slide_is_forgotten_once_it_is_deleted(slides, tiny, tmp_path):
    (slides / "junk.svs").write_text("junk")
    embed_slides(slides, out=tmp_path / "out", **tiny)
    embed_slides(slides / "b.svs", out=tmp_path / "out", **tiny)
    assert "junk" in (tmp_path / "out/slides.tsv").read_text()
    (slides / "junk.svs").unlink()
    embed_slides(slides, out=tmp_path / "out", **tiny)
    assert "junk" not in (tmp_path / "out/slides.tsv").read_text()


def test_a_broken_link_is_one_failed_slide_even_when_named(slides, tiny, tmp_path):
    (slides / "a.svs").symlink_to(tmp_path / "unmounted.svs")
    rows = embed_slides([slides / "a.svs", slides / "b.svs"], out=tmp_path / "out", **tiny)
    assert rows["status"].tolist() == ["failed", "done"]


def test_features_that_outlive_a_failed_rerun_are_kept_but_not_used(slides, tiny, tmp_path):
    out = tmp_path / "out"
    embed_slides(slides, out=out, **tiny)
    write_regions(slides / "c.geojson", ("Tumor", 440, 0, 300, 448))
    embed_slides(slides, out=out, regions=slides, **tiny)
    files = find_features(out)
    assert json.loads(read_slide(files["c"]).attrs["settings"])["in_regions"]
    with pytest.raises(InputError, match="earlier run only; the last failed: --regions has no"):
        read_slide(files["b"])
    embed_slides(slides, out=out, **tiny)
    assert len(read_slide(find_features(out)["b"]).features) == 2
