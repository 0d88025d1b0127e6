import io
import json
import shutil
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import openslide
import pytest
from openslide.deepzoom import DeepZoomGenerator
from PIL import Image

from histo.explain.run import explain_model
from histo.explain.viewer import view_slides
from labels.core.errors import UsageError
from tests.builders.explained import MARKUP, PATIENT_MARKUP, embed_colours, planted_section
from tests.builders.slides import damage_tile, write_slide


def serve(*slides, **options):
    return view_slides(slides, browser=False, wait=False, **options)


def get(server, path, host=None):
    """`path` follows the viewer's address, unless it starts with a slash."""
    with closing(HTTPConnection(*server.server_address)) as connection:
        target = path if path.startswith("/") else f"/{server.key}/{path}"
        connection.request("GET", target, headers={"Host": host} if host else {})
        response = connection.getresponse()
        return response.status, response.read()


def pixels_of(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"), float)


def settle(page):
    page.wait_for_function(
        "() => viewer.world.getItemAt(0)?.getFullyLoaded() && "
        "viewer.viewport.getBounds(true).equals(viewer.viewport.getBounds())"
    )
    page.evaluate("() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def test_only_this_machine_and_this_user_are_answered(study):
    with serve(study.slides) as server:
        assert server.server_address[0] == "127.0.0.1"
        for host in (None, "localhost:9000"):
            assert get(server, "slides.json", host)[0] == 200
        for host in ("example.test", "localhost.example.test", "127.0.0.1.example.test:80"):
            assert get(server, "slides.json", host)[0] == 403
        for path in ("/", "/slides.json", "/wrong/slides.json", "/slides/0/0/0_0.jpg"):
            assert get(server, path)[0] == 403


@pytest.mark.parametrize(
    "path",
    [
        "../server.py",
        "slides/0/label.jpg",
        "slides/0/macro.jpg",
        "slides/1.json",
        "slides/0/11/0_0.jpg",
        "slides/0/10/2_0.jpg",
    ],
)
def test_nothing_but_the_viewer_and_the_scans_tiles_is_served(offset, path):
    with serve(offset / "offset.scn") as server:
        assert get(server, path)[0] == 404


def test_tiles_are_openslides_deep_zoom_tiles_and_never_the_macro(offset):
    with serve(offset / "offset.scn") as server, openslide.OpenSlide(offset / "offset.scn") as slide:
        assert "macro" in slide.associated_images
        peer = DeepZoomGenerator(slide, 512, overlap=0, limit_bounds=True)
        for level, (columns, rows) in enumerate(peer.level_tiles):
            for column, row in np.ndindex(columns, rows):
                ours = pixels_of(get(server, f"slides/0/{level}/{column}_{row}.jpg")[1])
                assert ours.shape[1::-1] == peer.get_tile_dimensions(level, (column, row))
                assert (ours[..., 1] < ours[..., 0] + 20).all()
                if level >= peer.level_count - 2:
                    assert np.abs(ours - np.asarray(peer.get_tile(level, (column, row)))).mean() < 5


def test_the_heatmap_lies_on_the_planted_tile_of_an_offset_scan(page, offset):
    def middles_of_tiles():
        """The mean colour of each of the 3 x 4 tiles; the scan fills the stage's width."""
        stage = pixels_of(page.locator("#stage").screenshot())
        side = stage.shape[1] // 4
        top = (len(stage) - 3 * side) // 2
        return stage[top : top + 3 * side, : 4 * side].reshape(3, side, 4, side, 3).mean(axis=(1, 3))

    page.set_viewport_size({"width": 850, "height": 900})
    with serve(explanations=offset / "out") as server:
        page.goto(server.url)
        settle(page)
        tinted = middles_of_tiles()
        page.keyboard.press("h")
        plain = middles_of_tiles()
    darkest, reddest = plain.sum(axis=2).argmin(), (tinted[..., 0] - tinted[..., 2]).argmax()
    assert divmod(darkest, 4) == divmod(reddest, 4) == (1, 2)


def test_the_top_tile_is_shown_close_up_in_its_own_colours(page, offset):
    with serve(explanations=offset / "out") as server:
        page.goto(server.url)
        settle(page)
        page.keyboard.press("n")
        settle(page)
        assert "rank 1 of 12" in page.inner_text("#under-pointer")
        stage = pixels_of(page.locator("#stage").screenshot())
    row, column = len(stage) // 2, stage.shape[1] // 2
    planted = planted_section((448, 224), seed=99)[224:448, 448:672]
    seen = stage[row - 100 : row + 100, column - 100 : column + 100]
    assert seen.mean(axis=(0, 1)) == pytest.approx(planted.mean(axis=(0, 1)), abs=6)


def test_the_scale_bar_is_as_long_as_it_says(page, offset):
    with serve(offset / "offset.scn") as server:
        page.goto(server.url)
        settle(page)
        microns = float(page.inner_text("#scale-text").removesuffix(" µm"))
        # The scan, 448 microns wide, fills the width of the stage.
        share = (
            page.locator("#scale-bar").bounding_box()["width"]
            / page.locator("#stage").bounding_box()["width"]
        )
        assert share == pytest.approx(microns / 448, rel=0.01)
        assert page.is_hidden("#heatmap-controls")


def test_ids_with_markup_stay_text(page, explained):
    with serve(explanations=explained[0]) as server:
        page.goto(server.url)
        settle(page)
        page.fill("#filter", "onerror")
        page.click("#slides a")
        page.wait_for_function("name => document.getElementById('title').textContent === name", arg=MARKUP)
        assert PATIENT_MARKUP in page.inner_text("#facts")
        settle(page)
        page.select_option("#layer", "Attention")
        assert "even share" in page.inner_text("#legend-title")
        assert page.locator("img").count() == 0


def test_a_damaged_slide_says_so(page, tmp_path):
    damage_tile(write_slide(tmp_path / "a.svs", planted_section(), steps=(1,)), 1)
    (tmp_path / "b.svs").write_bytes(b"not a slide")
    with serve(tmp_path) as server:
        page.goto(server.url)
        page.wait_for_selector("#problem:has-text('could not be read')")
        page.click("#slides a >> nth=1")
        page.wait_for_selector("#problem:has-text('b.svs')")


def test_another_image_of_the_same_name_gets_no_heatmap(explained, tmp_path):
    with serve(
        write_slide(tmp_path / "slide-04.svs", planted_section()[:600]), explanations=explained[0]
    ) as server:
        status, text = get(server, "slides/0.json")
    assert status == 422 and b"another image" in text


def test_moved_slides_and_a_busy_port_are_named(cli, study, model, tmp_path):
    slide = shutil.copy(study.slides / "slide-04.svs", tmp_path)
    explain_model(model, features=study.features / "slide-04.h5", slides=slide, out=tmp_path / "out")
    (tmp_path / "slide-04.svs").unlink()
    assert "no longer at" in cli("histo", "view", "--explanations", tmp_path / "out", ok=False).output
    with serve(study.slides / "slide-04.svs", explanations=tmp_path / "out") as server:
        assert len(json.loads(get(server, "slides/0.json")[1])["coords"]) == 12
        with pytest.raises(UsageError, match="--port"):
            serve(study.slides, port=server.server_address[1])


def test_real_tissue_in_the_report_and_the_viewer(page, shared_data, model, tmp_path):
    slide = next((shared_data / "histology/slides/aperio_jpeg").glob("*.svs"))
    features = embed_colours(slide, tmp_path / "features")
    result = explain_model(model, features=features, slides=slide, out=tmp_path / "out")
    top = result.latent_map.tiles.iloc[0]
    with openslide.OpenSlide(slide) as opened:
        expected = opened.read_region((top["x"], top["y"]), 0, (224, 224)).convert("RGB").resize((176, 176))
    gallery = pixels_of((tmp_path / "out" / result.slides.loc[0, "top_tiles"]).read_bytes())
    assert np.corrcoef(gallery[:176, :176].ravel(), np.ravel(expected))[0, 1] > 0.95
    page.goto((tmp_path / "out/report.html").as_uri())
    assert page.locator("#slide-pictures img").count() == 5
    with serve(explanations=tmp_path / "out") as server:
        page.goto(server.url)
        settle(page)
        assert page.is_visible("#legend") and page.is_hidden("#problem")
