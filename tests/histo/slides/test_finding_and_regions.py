import gzip
import json
import shutil

import pytest

from histo.slides.finding import find_region_files, find_slides
from histo.slides.regions import read_regions, region_share
from labels.core.errors import InputError
from tests.builders.slides import write_regions


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_folders_give_slides_but_not_their_companions(tmp_path):
    touch(tmp_path, "007.SVS", "x/b.1.ome.tif", "c.mrxs", "c/preview.jpg", "d.vms", "d(1,0).jpg", "e.jpg")
    touch(tmp_path, "._007.SVS", "notes.txt", "out/qc/007.qc.jpg")
    (tmp_path / "x/loop").symlink_to(tmp_path)
    assert list(find_slides([tmp_path, tmp_path / "007.SVS"])) == ["007", "b.1", "c", "d", "e"]


def test_two_slides_with_one_id_are_refused(tmp_path):
    touch(tmp_path, "one/a.svs", "two/a.ndpi")
    with pytest.raises(InputError, match="its slide id, a, is also that of"):
        find_slides(tmp_path)


def test_the_files_of_a_dicom_series_are_one_slide(tmp_path, shared_data):
    (tmp_path / "case-1").mkdir()
    for name in ("1.dcm", "2.dcm"):
        shutil.copy(
            shared_data / "histology/slides/dicom_smaller_than_a_tile/sm_image.dcm",
            tmp_path / "case-1" / name,
        )
    expected = {"case-1": tmp_path / "case-1/1.dcm"}
    assert find_slides(tmp_path) == find_slides(tmp_path / "case-1/2.dcm") == expected


def test_region_files_match_by_id_or_by_the_slides_file_name(tmp_path):
    touch(tmp_path, "a.svs", "b.svs", "c.svs", "a.geojson", "b.svs.geojson.gz", "z.geojson")
    found = find_region_files(tmp_path, find_slides(tmp_path))
    assert found == {"a": tmp_path / "a.geojson", "b": tmp_path / "b.svs.geojson.gz"}


def test_qupaths_coordinates_get_the_bounds_offset_added(tmp_path):
    regions = read_regions(
        write_regions(tmp_path / "a.geojson", ("Tumor", 0, 0, 100, 150)), bounds=(200, 100)
    )
    assert regions[0].name == "Tumor"
    expected = [[0, 0, 0], [0, 0, 1], [0, 0, 0.5]]
    assert region_share(regions, (3, 3), 100).tolist() == [pytest.approx(row, abs=1 / 8) for row in expected]


def test_holes_overlaps_bare_lists_and_cells(tmp_path):
    def square(x, side):
        return [[x, x], [x + side, x], [x + side, x + side], [x, x + side], [x, x]]

    features = [
        {"geometry": {"type": "MultiPolygon", "coordinates": [[square(0, 300), square(100, 100)]]}},
        {"geometry": {"type": "Polygon", "coordinates": [square(0, 100)]}, "properties": None},
        {"geometry": {"type": "Point", "coordinates": [150, 150]}},
        {
            "geometry": {"type": "Polygon", "coordinates": [square(100, 100)]},
            "properties": {"objectType": "cell"},
        },
    ]
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(json.dumps(features).encode("utf-8-sig")))
    share = region_share(read_regions(tmp_path / "a.geojson.gz"), (3, 3), 100)
    assert share.round().tolist() == [[1, 1, 1], [1, 0, 1], [1, 1, 1]]


@pytest.mark.parametrize(
    "text",
    ["", "{", "3", "[1]", '{"a": 1}', '{"type": "Polygon", "coordinates": [[[0, NaN], [1, 1], [2, 0]]]}'],
)
def test_what_is_not_geojson_gets_a_message(tmp_path, text):
    (tmp_path / "a.geojson").write_text(text)
    with pytest.raises(InputError, match="Export objects as GeoJSON"):
        read_regions(tmp_path / "a.geojson")
