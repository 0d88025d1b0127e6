import cv2
import numpy as np
import pytest
from PIL import Image

from histo.slides.grid import Cell, classify_cells, plan_tiles, require_tissue
from histo.slides.reader import Slide
from histo.slides.stains import normalise_stain
from histo.slides.tissue import find_tissue_and_pen, glass_colour, otsu_threshold, passes_at_full_size
from labels.core.errors import InputError
from tests.builders.slides import GLASS, glass, section, thumbnail, tissue, write_slide


def cells_of(tmp_path, pixels):
    with Slide(write_slide(tmp_path / "a.svs", pixels)) as slide:
        return plan_tiles(slide).cells


def test_every_piece_is_tiled_and_a_larger_grey_artefact_is_not(tmp_path):
    pixels = section(1792, 896, (0, 0, 224, 224), (1568, 672, 224, 224))
    pixels[:, 448:1344] = (170, 170, 172)
    assert np.argwhere(cells_of(tmp_path, pixels) == Cell.TISSUE).tolist() == [[0, 0], [3, 7]]


def test_faint_tissue_is_kept(tmp_path):
    pixels = section(672, 224, (0, 0, 224, 224))
    faint = (GLASS + 0.12 * (pixels - np.float32(GLASS))).astype(np.uint8)
    assert cells_of(tmp_path, faint).tolist() == [[Cell.TISSUE, Cell.GLASS, Cell.GLASS]]
    assert passes_at_full_size(faint[None, :, :224]).all()


def test_an_immunostain_is_refused_but_h_and_e_beside_brown_glue_is_not(tmp_path):
    # The optical densities of Ruifrok and Johnston (2001).
    haematoxylin, dab = np.array([0.65, 0.70, 0.29]), np.array([0.27, 0.57, 0.78])
    pixels = section(896, 224, (0, 0, 224, 224))
    pixels[:, 224:672] = GLASS * np.exp(-dab)
    assert cells_of(tmp_path, pixels)[0, 0] == Cell.TISSUE
    pixels[:, :224] = GLASS * np.exp(-0.5 * haematoxylin)
    with pytest.raises(InputError, match="immunohistochemistry"):
        cells_of(tmp_path, pixels)


def test_a_thin_septum_is_kept_beside_tissue_but_a_lone_fibre_is_not(tmp_path):
    pixels = section(1120, 224, (0, 0, 224, 224), (224, 98, 224, 14), (896, 98, 224, 14))
    assert cells_of(tmp_path, pixels).tolist() == [[1, 1, 0, 0, 0]]


@pytest.mark.parametrize("ink", [(40, 160, 140), (40, 90, 200), (25, 22, 20), (205, 20, 30), (15, 15, 90)])
def test_pen_over_tissue_is_dropped(tmp_path, ink):
    pixels = tissue(672, 224)
    pixels[:, 280:390] = ink
    assert cells_of(tmp_path, pixels).tolist() == [[Cell.TISSUE, Cell.PEN, Cell.TISSUE]]


@pytest.mark.parametrize("stain", [(70, 35, 120), (235, 90, 120), (130, 125, 190)])
def test_dense_lymphocytes_and_strong_eosin_are_not_pen(tmp_path, stain):
    pixels = np.full((224, 224, 3), stain, np.uint8)
    assert cells_of(tmp_path, pixels).tolist() == [[Cell.TISSUE]]


def test_blur_and_tinted_glass_fail_the_full_size_check():
    sharp = tissue(224, 224)
    haze = np.random.default_rng(0).normal((228, 222, 235), 1.5, (224, 224, 3)).astype(np.uint8)
    tiles = np.stack([sharp, cv2.GaussianBlur(sharp, (0, 0), 9), haze])
    assert passes_at_full_size(tiles).tolist() == [True, False, False]


def test_the_otsu_rule_drops_tiles_whose_threshold_is_under_a_tenth():
    tiles = np.stack([glass(224, 224)] * 2)
    tiles[0, :100], tiles[0, 100:] = 255 - 20, 255 - 200
    tiles[1, :100], tiles[1, 100:] = 255 - 40, 255 - 200
    assert [otsu_threshold(tile) for tile in tiles] == [20 / 255, 40 / 255]
    assert passes_at_full_size(tiles, "otsu").tolist() == [False, True]


def test_an_empty_slide_names_the_step_that_emptied_it(tmp_path):
    inked = glass(448, 448)
    inked[:100] = (40, 160, 140)
    for pixels, cause in ((glass(448, 448), "found glass"), (inked, "2 tiles hold pen")):
        with Slide(write_slide(tmp_path / "a.svs", pixels)) as slide, pytest.raises(InputError, match=cause):
            require_tissue(slide, plan_tiles(slide))


def test_macenko_brings_two_stainings_together_and_leaves_glass_alone():
    strong = tissue(224, 224)
    weak = (240 * (strong / 240) ** 0.6).astype(np.uint8)
    flat = np.full_like(strong, (150, 80, 160))
    after = normalise_stain(np.stack([strong, weak, glass(224, 224), flat]), "macenko").astype(int)
    assert np.abs(after[0] - after[1]).mean() < np.abs(strong.astype(int) - weak).mean() / 2
    assert np.array_equal(after[2], glass(224, 224))


def overview(shared_data, name):
    with Slide(shared_data / "histology/artefacts" / name) as slide:
        return thumbnail(slide, 3510)


@pytest.mark.parametrize(("colour", "least_precision"), [("black", 0.99), ("green", 0.7)])
def test_pen_agrees_with_histoqcs_masks(shared_data, colour, least_precision):
    image = overview(shared_data, f"pen_masks/pen_{colour}.png")
    mask = Image.open(shared_data / f"histology/artefacts/pen_masks/pen_{colour}_mask.png")
    truth = np.asarray(mask.convert("L")) > 127
    found, pen = find_tissue_and_pen(image, glass_colour(image))
    assert pen[truth].mean() > 0.98
    assert truth[pen].mean() > least_precision  # the green mask leaves out a blue dot and brown ink
    assert found[truth].mean() < 0.001


@pytest.mark.parametrize("name", ["no-tissue", "no-tissue-line", "no-tissue-green-pen", "no-tissue-red-pen"])
def test_real_glass_and_pen_give_no_tiles(shared_data, name):
    with Slide(shared_data / f"histology/artefacts/tiles/{name}.png", 0.5) as slide:
        assert not passes_at_full_size(slide.read_tiles(plan_tiles(slide).coords, 224)).any()


def test_a_very_faint_real_section_is_kept(shared_data):
    cells = classify_cells(overview(shared_data, "overviews/tupac-21.png")[:568], 4)
    assert (cells[70:95, 40:110] == Cell.TISSUE).mean() > 0.97
    assert not cells[:20].any()


def test_real_tumour_is_all_kept(shared_data):
    for path in shared_data.glob("histology/bcss_regions/*.jpg"):
        with Slide(path, 0.25) as slide:
            grid = plan_tiles(slide)
            assert (grid.cells == Cell.TISSUE).all()
            assert passes_at_full_size(slide.read_tiles(grid.coords, 448)).all()
