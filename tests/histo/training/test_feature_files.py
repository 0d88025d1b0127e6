import zipfile

import h5py
import numpy as np
import pytest
import torch

from histo.features.bags import Bag
from histo.features.dialects import read_slide
from histo.features.finding import find_features
from histo.features.space import FeatureSpace
from histo.training.cohort import Intake
from labels.core.errors import InputError
from tests.builders.features import grid, simulate_bags, write_h5, write_npz, write_own

TILES = np.arange(24, dtype=np.float32).reshape(6, 4)


def read(path):
    (file,) = find_features(path).values()
    return read_slide(file)


def test_a_clam_folder_loads_once_with_its_coordinates_and_no_geometry(tmp_path):
    write_h5(tmp_path / "h5_files/s.h5", {"features": TILES, "coords": grid(6, 512)})
    write_h5(tmp_path / "patches/s.h5", {"coords": grid(6, 512)})
    (tmp_path / "pt_files").mkdir()
    torch.save(torch.from_numpy(TILES), tmp_path / "pt_files/s.pt")
    slide = read(tmp_path)
    assert slide.coords[5].tolist() == [512, 512]
    assert (slide.space, slide.tile_size) == (FeatureSpace(4), None)
    assert np.array_equal(read(tmp_path / "pt_files").features, TILES)


def test_trident_states_its_encoder_and_geometry(tmp_path):
    geometry = {
        "patch_size": 256,
        "patch_size_level0": 512,
        "level0_magnification": 40,
        "target_magnification": 20,
    }
    attrs = {"features": {"encoder": "uni_v1"}, "coords": geometry}
    slide = read(write_h5(tmp_path / "s.h5", {"features": TILES, "coords": grid(6, 512)}, attrs))
    assert (slide.space, slide.tile_size, slide.unit) == (FeatureSpace(4, "uni_v1", 0.5, 256), 512, "px")


def test_tridents_pickled_array_loads(tmp_path):
    torch.save(TILES, tmp_path / "s.pt")
    assert np.array_equal(read(tmp_path).features, TILES)


@pytest.mark.parametrize(
    ("attrs", "stride"),
    [
        ({"unit": "um", "tile_size_um": 256.0, "tile_size_px": 224}, 256.0),
        ({"unit": "um", "tile_size": 256.0}, 256.0),
        ({}, 224),
    ],
)
def test_every_stamp_version_gives_microns(tmp_path, attrs, stride):
    datasets = {"feats": TILES.astype(np.float16), "coords": grid(6, stride)}
    slide = read(write_h5(tmp_path / "s.h5", datasets, {"/": {"extractor": "ctranspath", **attrs}}))
    assert (slide.unit, slide.tile_size, slide.space.encoder) == ("um", 256, "ctranspath")
    assert slide.coords[5] == pytest.approx([256, 256])
    assert np.array_equal(slide.features, TILES)


@pytest.mark.parametrize(
    "stored", [TILES.astype(">f8"), np.asfortranarray(TILES), TILES[None], TILES.astype(int)]
)
def test_any_layout_of_numbers_gives_the_same_tiles(tmp_path, stored):
    np.save(tmp_path / "a.npy", stored)
    for path in (tmp_path / "a.npy", write_npz(tmp_path / "b.npz", {"b": stored})):
        assert np.array_equal(Bag.of(read(path).features).read(), TILES)


def test_a_vector_is_one_tile(tmp_path):
    torch.save(torch.ones(4, dtype=torch.bfloat16), tmp_path / "s.pt")
    assert read(tmp_path).features.tolist() == [[1, 1, 1, 1]]


def test_published_tensors_equal_their_packed_copies(shared_data):
    folder = shared_data / "histology/tcga_embeddings"
    packed = find_features([folder / f"{cohort}.npz" for cohort in ("brca", "stad", "crc")])
    originals = find_features(folder / "original_pt")
    assert len(originals) == 3
    for name, file in originals.items():
        assert read_slide(file).features == pytest.approx(
            read_slide(packed[name]).features, rel=1e-3, abs=1e-4
        )


def test_an_id_that_is_no_file_name_comes_back(tmp_path):
    assert list(find_features(write_own(tmp_path, {"B/12 <i>": TILES}))) == ["B/12 <i>"]


class MakesAFile:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def test_pickled_code_is_refused_and_not_run(tmp_path):
    payload = MakesAFile(tmp_path / "ran")
    torch.save(payload, tmp_path / "a.pt")
    np.save(tmp_path / "b.npy", np.array([payload]))
    write_npz(tmp_path / "c.npz", {"c": np.array([payload])})
    for file in find_features(tmp_path).values():
        with pytest.raises(InputError):
            read_slide(file)
    assert not (tmp_path / "ran").exists()


def test_a_header_that_claims_terabytes_is_refused_before_allocating(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("features", (10**9, 1024), "f4", chunks=(1, 1024))
    with zipfile.ZipFile(tmp_path / "b.npz", "w") as archive, archive.open("b.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f4", "fortran_order": False, "shape": (10**9, 1024)}
        )
    for file in find_features(tmp_path).values():
        with pytest.raises(InputError, match="the limits are"):
            read_slide(file)


def test_each_bad_slide_is_listed_with_its_cause(tmp_path):
    write_own(tmp_path, {"good": TILES, "cut": TILES, "nan": TILES * np.nan, "flipped": TILES + 0.5})
    (tmp_path / "cut.h5").write_bytes((tmp_path / "cut.h5").read_bytes()[:900])
    damaged = (tmp_path / "flipped.h5").read_bytes().replace((TILES + 0.5).tobytes(), (TILES + 1).tobytes())
    (tmp_path / "flipped.h5").write_bytes(damaged)
    write_h5(tmp_path / "empty.h5", {"features": TILES[:0], "coords": grid(0, 1)})
    write_h5(tmp_path / "uneven.h5", {"features": TILES, "coords": grid(5, 1)})
    (tmp_path / "blank.pt").touch()
    (tmp_path / "text.npy").write_text("1,2,3")
    intake = Intake(find_features(tmp_path))
    assert len(intake.open(list(intake.files))) == 6
    causes = dict.fromkeys(["cut", "flipped", "blank", "text"], "cannot be read")
    causes |= {"nan": "NaN", "empty": "no tiles", "uneven": "5 coordinates"}
    assert intake.failures.keys() == causes.keys()
    assert all(cause in intake.failures[name] for name, cause in causes.items())


def test_two_files_for_one_slide_are_an_error(tmp_path):
    for encoder in ("uni", "conch"):
        write_h5(tmp_path / f"features_{encoder}/s.h5", {"features": TILES})
    with pytest.raises(InputError, match="one encoder"):
        find_features(tmp_path)


def test_bags_beyond_the_budget_are_dropped_and_read_again(tmp_path):
    _, arrays = simulate_bags(10, width=8, tiles=(2000, 2000))
    folder = write_own(tmp_path, arrays)
    samples = 2 * 10 * 512 * 8 * 4
    bags = Intake(find_features(folder)).open_all([[name] for name in arrays], samples + 3 * 2000 * 8 * 4)
    assert all(np.array_equal(bag.read(), array) for bag, array in zip(bags, arrays.values(), strict=True))
    for path in folder.iterdir():
        path.unlink()
    assert [len(bag.read()) for bag in bags[:3]] == [2000] * 3
    for bag in bags[3:]:
        with pytest.raises(InputError):
            bag.read()


def test_a_digest_has_the_moments_of_all_tiles():
    tiles = np.random.default_rng(0).normal(1000, 2, size=(90, 5)).astype(np.float32)
    digest = Bag.of(tiles, sample_size=3).digest
    expected = [tiles.mean(0), tiles.std(0), tiles.max(0), tiles.min(0)]
    assert digest.moments.numpy() == pytest.approx(np.stack(expected), rel=1e-4)
    assert np.array_equal(digest.sample, tiles[[15, 45, 75]])


def test_a_bags_highs_do_not_grow_with_its_size():
    tiles = np.random.default_rng(0).normal(size=(12_800, 50)).astype(np.float32)
    small, large = (float(Bag.of(tiles[:size]).digest.moments[2].mean()) for size in (256, 12_800))
    # The expected maximum of 64 standard normal values is 2.344.
    assert (small, large) == pytest.approx((2.344, 2.344), abs=0.08)
