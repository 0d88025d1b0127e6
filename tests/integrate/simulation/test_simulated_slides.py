import numpy as np
import openslide
import pytest

from integrate.simulation.slides import write_slide


def read_pixels(path):
    with openslide.OpenSlide(path) as slide:
        return np.asarray(slide.read_region((0, 0), 0, slide.dimensions).convert("RGB"))


@pytest.mark.parametrize("mpp", [0.25, 0.5])
def test_openslide_reads_the_pyramid_and_the_resolution(tmp_path, mpp):
    written = write_slide(tmp_path / "a.tiff", pattern="nested", size=(1100, 600), mpp=mpp)
    with openslide.OpenSlide(written.path) as slide:
        assert slide.level_dimensions == ((1100, 600), (550, 300), (275, 150))
        assert float(slide.properties["openslide.mpp-x"]) == pytest.approx(mpp)


def test_the_seed_fixes_the_file(tmp_path):
    def content(name, seed):
        slide = write_slide(tmp_path / name, pattern="single_file", size=(300, 300), seed=seed)
        return slide.path.read_bytes()

    assert content("a.tiff", 1) == content("b.tiff", 1) != content("c.tiff", 2)


@pytest.mark.parametrize("pattern", ["single_file", "nested"])
def test_the_mask_marks_where_nuclei_crowd(tmp_path, pattern):
    written = write_slide(tmp_path / "a.tiff", pattern=pattern, tumour_fraction=0.3)
    pixels = read_pixels(written.path)
    nuclei, tissue = pixels[..., 0] < 120, pixels[..., 1] < 220
    assert written.tumour.sum() / tissue.sum() == pytest.approx(0.3, abs=0.05)
    assert nuclei[written.tumour].mean() > 3 * nuclei[tissue & ~written.tumour].mean()


def test_stroma_holds_no_tumour(tmp_path):
    assert not write_slide(tmp_path / "a.tiff", pattern="stroma", size=(300, 300)).tumour.any()
