import io

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from histo.slides import codecs
from histo.slides.grid import plan_tiles
from histo.slides.pyramid import Level
from histo.slides.reader import Slide
from histo.slides.scanners import ScannerPyramid
from labels.core.errors import InputError
from tests.builders.slides import damage_tile, reduced, section, thumbnail, tissue, write_slide

PICTURE = tissue(700, 600)


def usual_tile(path, x, y, size):
    """What OpenSlide and PIL give."""
    with openslide.OpenSlide(path) as slide:
        region = slide.read_region((x, y), 0, (size, size)).convert("RGB")
    return np.asarray(region.resize((224, 224), Image.Resampling.BILINEAR)).astype(int)


def whole(path):
    with Slide(path) as slide:
        return thumbnail(slide, 10_000), slide.mpp


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "svs"},
        {"kind": "tiff", "compression": "lzw"},
        {"kind": "ome"},
        {"kind": "ome", "planarconfig": "separate"},
    ],
)
def test_lossless_pyramids_give_back_their_pixels_resolution_and_levels(tmp_path, options):
    path = write_slide(tmp_path / "a.tif", PICTURE, 0.25, **{"compression": "zlib", **options})
    pixels, mpp = whole(path)
    assert np.array_equal(pixels, PICTURE)
    assert mpp == pytest.approx(0.25)
    damage_tile(path, 0)  # a low-power view must not touch full resolution
    with Slide(path) as slide:
        assert np.array_equal(thumbnail(slide, 175), reduced(PICTURE, 4))


@pytest.mark.parametrize("options", [{}, {"compression": "lzw", "rowsperstrip": 7}, {"byteorder": ">"}])
def test_untiled_tiffs(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", PICTURE, **options)
    pixels, mpp = whole(tmp_path / "a.tif")
    assert np.array_equal(pixels, PICTURE)
    assert mpp is None


def test_a_very_wide_untiled_tiff_is_refused_with_advice(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 40_000, 3), np.uint8))
    with pytest.raises(InputError, match="vips tiffsave"):
        Slide(tmp_path / "a.tif")


def test_ome_with_a_page_for_each_colour_and_sizes_in_nanometres(tmp_path):
    sizes = {f"PhysicalSize{a}": 250 for a in "XY"} | {f"PhysicalSize{a}Unit": "nm" for a in "XY"}
    planes = np.moveaxis(PICTURE, 2, 0)
    tifffile.imwrite(
        tmp_path / "a.ome.tif", planes, photometric="minisblack", metadata={"axes": "CYX", **sizes}
    )
    pixels, mpp = whole(tmp_path / "a.ome.tif")
    assert np.array_equal(pixels, PICTURE)
    assert mpp == pytest.approx(0.25)


def test_an_ome_file_with_two_scenes_is_not_cut_to_one_in_silence(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for pixels in (PICTURE, PICTURE[:300]):
            tiff.write(pixels, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5})
    with pytest.raises(InputError, match=r"(?s)a\.ome\.tif: it holds 2 scanned scenes.*bfconvert"):
        Slide(tmp_path / "a.ome.tif")


@pytest.fixture(scope="module")
def jpeg_slide(tmp_path_factory):
    return write_slide(tmp_path_factory.mktemp("slides") / "a.tif", PICTURE, kind="tiff")


@given(x=st.integers(-300, 800), y=st.integers(-300, 700))
def test_any_tile_equals_openslides_with_white_beyond_the_edge(jpeg_slide, x, y):
    with Slide(jpeg_slide) as slide:
        ours = slide.read_tiles([(x, y)], 224)[0]
    theirs = ScannerPyramid(jpeg_slide).read(Level(1.0), x, y, 224, 224)
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("compression", ["jpeg", "APERIO_JP2000_RGB"])
@pytest.mark.parametrize("size", [448, 443, 456, 493])
def test_half_scale_decoding_lands_where_the_usual_resize_does(tmp_path, compression, size):
    options = {"compressionargs": {"level": 50, "reversible": False, "codecformat": "J2K"}}
    options = {"subsampling": (1, 1)} if compression == "jpeg" else options
    path = write_slide(tmp_path / "a.svs", PICTURE, 0.25, compression=compression, **options)
    with Slide(path) as slide:
        ours = slide.read_tiles([(101, 40)], size)[0]
    errors = {shift: np.abs(ours - usual_tile(path, 101 + shift, 40, size)).mean() for shift in (-1, 0, 1)}
    assert errors[0] < 2.5
    assert errors[0] < min(errors[-1], errors[1])


@pytest.mark.parametrize("irreversible", [True, False])
@pytest.mark.parametrize("progression", ["LRCP", "RPCL"])
@pytest.mark.parametrize("halvings", [1, 3])
def test_a_shortened_jpeg2000_header_decodes_as_pillows_reduce_does(irreversible, progression, halvings):
    file = io.BytesIO()
    options = {"irreversible": irreversible, "progression": progression, "precinct_size": (128, 128)}
    Image.fromarray(PICTURE[:240, :240]).save(file, "JPEG2000", no_jp2=True, **options)
    expected = Image.open(file)
    expected.reduce = halvings
    expected.load()
    assert np.array_equal(codecs.decode_jpeg2000(file.getvalue(), 2**halvings), np.asarray(expected))


def test_jpeg2000_whose_fine_detail_is_not_last_is_decoded_in_full():
    file = io.BytesIO()
    Image.fromarray(PICTURE[:64, :64]).save(file, "JPEG2000", no_jp2=True, quality_layers=[20, 5, 1])
    assert np.array_equal(codecs.decode_jpeg2000(file.getvalue(), 2), np.asarray(Image.open(file)))


def test_aperios_ycbcr_jpeg2000_has_openslides_colours(tmp_path):
    ycbcr = np.asarray(Image.fromarray(PICTURE[:256, :256]).convert("YCbCr"))
    data = imagecodecs.jpeg2k_encode(ycbcr, codecformat="J2K", mct=False)
    tags = {"photometric": "rgb", "description": "Aperio|MPP = 0.5", "metadata": None}
    path = tmp_path / "a.svs"
    tifffile.imwrite(
        path, iter([data]), shape=ycbcr.shape, dtype="u1", tile=(256, 256), compression=33003, **tags
    )
    with Slide(path) as slide:
        assert np.abs(slide.read_tiles([(0, 0)], 224)[0] - usual_tile(path, 0, 0, 224)).max() <= 1


@pytest.mark.parametrize(("extra", "steps"), [(0, (1,)), (0, (1, 2)), (3, (1, 4))])
def test_tiles_cover_the_same_microns_at_20x_and_40x_whatever_the_pyramid(tmp_path, extra, steps):
    scan = section(1344 + extra, 896 + extra, (448, 0, 896, 448))  # 1347 / 336 is 4.009
    with (
        Slide(write_slide(tmp_path / "40.svs", scan, 0.25, steps=steps)) as fine,
        Slide(write_slide(tmp_path / "20.svs", reduced(scan[:896, :1344], 2), 0.5)) as coarse,
    ):
        fine_grid, coarse_grid = plan_tiles(fine), plan_tiles(coarse)
        assert fine_grid.coords.tolist() == (2 * coarse_grid.coords).tolist() == [[448, 0], [896, 0]]
        difference = fine.read_tiles(fine_grid.coords, 448).astype(int) - coarse.read_tiles(
            coarse_grid.coords, 224
        )
    assert np.abs(difference).mean() < 7


def test_unscanned_transparent_areas_are_white_and_not_tissue(tmp_path):
    rgba = np.dstack([tissue(672, 224), np.full((224, 672), 255, np.uint8)])
    rgba[:, 224:] = 0
    Image.fromarray(rgba).save(tmp_path / "a.png")
    path = write_slide(tmp_path / "a.tif", rgba, kind="tiff", compression="zlib", extrasamples=["assocalpha"])
    assert (ScannerPyramid(path).read(Level(1.0), 300, 0, 50, 50) == 255).all()
    for file in (path, tmp_path / "a.png"):
        with Slide(file, 0.5) as slide:
            assert (slide.read_tiles([(448, 0)], 224) == 255).all()
            assert plan_tiles(slide).coords.tolist() == [[0, 0]]


@pytest.mark.parametrize(("dpi", "mpp"), [(50_800, 0.5), (72, None), (300, None), (600, None)])
def test_a_picture_states_its_resolution_unless_it_is_a_print_default(tmp_path, dpi, mpp):
    Image.fromarray(PICTURE).save(tmp_path / "a.png", dpi=(dpi, dpi))
    assert whole(tmp_path / "a.png")[1] == pytest.approx(mpp)


@pytest.mark.parametrize("claimed", [None, 1000])
def test_a_missing_or_implausible_resolution_needs_the_option(tmp_path, claimed):
    path = write_slide(tmp_path / "a.tif", PICTURE, claimed, kind="tiff")
    with Slide(path) as slide, pytest.raises(InputError, match=r"(?s)gives no resolution.*--slide-mpp"):
        plan_tiles(slide)
    with Slide(path, 0.25) as slide:
        assert plan_tiles(slide).size_level0 == 448


def test_the_files_own_resolution_is_never_overridden(jpeg_slide):
    with Slide(jpeg_slide, slide_mpp=0.25) as slide:
        assert slide.mpp == 0.5


@pytest.mark.parametrize("compression", ["jpeg", "zlib"])
def test_a_damaged_tile_raises_and_leaves_the_rest_readable(tmp_path, compression):
    path = write_slide(tmp_path / "a.svs", PICTURE, compression=compression)
    damage_tile(path, 4)
    with Slide(path) as slide:
        with pytest.raises(InputError, match="damaged near x=260, y=260"):
            slide.read_tiles([(260, 260)], 224)
        assert np.abs(slide.read_tiles([(0, 0)], 224)[0] - PICTURE[:224, :224].astype(int)).mean() < 8


@pytest.mark.parametrize("name", ["a.svs", "a.png", "a.ndpi", "a.dcm", "a.mrxs"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"II*\0\x08\0\0\0\xff"])
def test_a_file_that_is_no_slide_gets_a_message(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="cannot be opened as a slide"):
        Slide(tmp_path / name)


def test_a_jpeg2000_tile_that_claims_a_vast_size_is_not_decoded(tmp_path):
    path = write_slide(tmp_path / "a.svs", PICTURE, compression="APERIO_JP2000_RGB")
    content = bytearray(path.read_bytes())
    size_at = content.index(b"\xff\x4f\xff\x51") + 8
    content[size_at : size_at + 8] = 2 * (60_000).to_bytes(4)
    path.write_bytes(content)
    with pytest.raises(InputError, match="claims to be larger"):
        whole(path)


def test_a_truncated_slide_is_not_read_as_blank(tmp_path):
    path = write_slide(tmp_path / "a.svs", PICTURE, steps=(1,))
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(InputError, match="ends early"):
        whole(path)


@pytest.mark.parametrize("pixels", [PICTURE[..., 0], PICTURE.astype(np.uint16)])
def test_greyscale_and_16_bit_images_are_not_h_and_e(tmp_path, pixels):
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    with pytest.raises(InputError, match="not an H&E scan"):
        Slide(tmp_path / "a.tif")


@pytest.mark.parametrize("options", [{"tile": (256, 256)}, {}, {"compression": "zlib"}])
def test_a_claim_of_a_trillion_pixels_is_refused_from_the_header(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", PICTURE, metadata=None, **options)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[tag].overwrite(1_000_000, dtype="I")
    with pytest.raises(InputError, match="claims 1,000,000 x 1,000,000 pixels"):
        Slide(tmp_path / "a.tif")


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_picture_too_large_to_hold_is_refused_with_advice(tmp_path, side):
    data = bytearray(imagecodecs.jpeg8_encode(PICTURE))
    size_at = data.index(b"\xff\xc0") + 5
    data[size_at : size_at + 4] = 2 * side.to_bytes(2)
    (tmp_path / "a.jpg").write_bytes(data)
    with pytest.raises(InputError, match="vips tiffsave"):
        Slide(tmp_path / "a.jpg")


def test_real_aperio_tiles_equal_openslides(shared_data):
    for path in shared_data.glob("histology/slides/aperio_*/*.svs"):
        with Slide(path) as slide:
            assert np.array_equal(slide.read_tiles([(1000, 900)], 224)[0], usual_tile(path, 1000, 900, 224))
