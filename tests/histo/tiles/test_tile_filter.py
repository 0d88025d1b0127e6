import json

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from histo.features.dialects import FeatureFile, read_slide
from histo.features.store import write_features
from histo.tiles import outlines
from histo.tiles.external import ExternalScores
from histo.tiles.filter import train_tile_filter
from histo.tiles.filter_file import load_filter
from histo.tiles.selection import open_selection
from labels.core.errors import InputError, UsageError
from tests.builders.slides import glass, write_regions, write_slide

SIDE = 100
# Ten columns and four rows of tiles; where there is tumour, it is the left three columns.
COORDS = np.array([(x, y) for y in range(0, 400, SIDE) for x in range(0, 1000, SIDE)])
TUMOUR = COORDS[:, 0] < 300
TILES = outlines.Placement(COORDS, SIDE, 1000, 400, (0, 0))


def features_of(seed, tumour=TUMOUR, signal=0.0):
    """Feature 0 marks tumour. Feature 1 carries the label in tumour, and noise by slide elsewhere."""
    rng = np.random.default_rng(seed)
    features = rng.normal(0, 0.1, (len(COORDS), 6))
    features[:, 0] += 3 * tumour
    features[:, 1] += np.where(tumour, signal, rng.normal(0, 3))
    return features


def write_own(path, features, encoder="toy", scores=None, seen=()):
    attrs = {"slide_id": path.stem, "encoder": encoder, "mpp": 0.5, "tile_px": 224, "tile_size_level0": SIDE}
    attrs |= {"slide_width": 1000, "slide_height": 400, "bounds_x": 0, "bounds_y": 0}
    path.parent.mkdir(exist_ok=True)
    with write_features(path, attrs, [] if scores is None else ["in_situ", "invasive"], seen) as writer:
        writer.append(features, COORDS, None if scores is None else np.c_[1 - scores, scores])
    return FeatureFile(path.stem, path)


def mask(scale=10, value=255, background=0):
    pixels = np.full((400 // scale, 1000 // scale), background, np.uint8)
    pixels[:, : 300 // scale] = value
    return pixels


def saved(path, pixels, mode=None):
    path.parent.mkdir(exist_ok=True)
    image = Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(path)
    return path


def table(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


@pytest.mark.parametrize(
    ("name", "pixels", "mode", "value"),
    [
        ("m.png", mask(1), None, None),
        ("m.png", mask(50, 1), None, None),
        ("m.png", mask(), "1", None),
        ("m.png", mask(), "RGB", None),
        ("m.png", mask(), "P", None),
        ("m.tif", mask(value=1).astype(np.uint16) * 1000, None, None),
        ("m.png", np.dstack([mask(background=255)] * 3 + [mask()]), None, None),
        ("m.png", mask(value=2, background=1), None, 2),
        ("m.png", mask(value=0, background=255), None, 0),
    ],
)
def test_masks_as_people_save_them_mark_the_same_tiles(tmp_path, name, pixels, mode, value):
    shares = outlines.shares_from_mask(saved(tmp_path / name, pixels, mode), TILES, value)
    np.testing.assert_array_equal(shares, TUMOUR)


def test_an_unclear_or_misshapen_or_damaged_mask_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"values 1, 2.\n.*--mask-value"):
        outlines.shares_from_mask(saved(tmp_path / "a.png", mask(value=2, background=1)), TILES)
    with pytest.raises(InputError, match="not the shape of its slide"):
        outlines.shares_from_mask(saved(tmp_path / "b.png", mask().T.copy()), TILES)
    (tmp_path / "c.png").write_bytes((tmp_path / "a.png").read_bytes()[:50])
    with pytest.raises(InputError, match="cannot be read"):
        outlines.shares_from_mask(tmp_path / "c.png", TILES)


def first_row(path, tiles=TILES, **options):
    return outlines.shares_from_annotations(path, tiles, **options)[:10]


def test_unannotated_tissue_is_unknown_once_other_classes_are_drawn(tmp_path):
    alone = write_regions(tmp_path / "a.geojson", ("Tumor", 0, 0, 250, 400))
    both = write_regions(tmp_path / "b.geojson", ("tumour", 0, 0, 200, 400), ("Stroma", 800, 0, 200, 400))
    assert first_row(alone) == pytest.approx([1, 1, 0.5] + [0] * 7, abs=0.15)
    assert first_row(both) == pytest.approx([1, 1] + [np.nan] * 6 + [0, 0], nan_ok=True)
    assert first_row(both, outside="other") == pytest.approx([1, 1] + [0] * 8, abs=0.15)
    assert first_row(both, classes=["stroma"])[[0, 9]] == pytest.approx([0, 1])


def test_the_smaller_of_two_nested_outlines_counts(tmp_path):
    shapes = ("Necrosis", 100, 0, 100, 200), ("Tumor", 0, 0, 400, 400), ("Tissue", 0, 0, 1000, 400)
    shares = first_row(write_regions(tmp_path / "a.geojson", *shapes))
    assert shares == pytest.approx([1, 0, 1, 1] + [0] * 6, abs=0.2)


def test_annotations_are_shifted_by_the_slides_bounds(tmp_path):
    path = write_regions(tmp_path / "a.geojson", ("Tumor", 0, 0, 100, 400))
    assert first_row(path, outlines.Placement(COORDS, SIDE, 1000, 400, (500, 0))).argmax() == 5


@pytest.fixture
def outlined(tmp_path):
    """A filter from two masks and one GeoJSON, whose slides belong to patients 000 to 002."""
    for number in range(3):
        write_own(tmp_path / "drawn" / f"old{number}.h5", features_of(100 + number, signal=number - 1))
    saved(tmp_path / "masks" / "old0.png", mask())
    saved(tmp_path / "masks" / "old1_tumor_mask.png", mask())
    return {
        "features": tmp_path / "drawn",
        "masks": tmp_path / "masks",
        "annotations": write_regions(tmp_path / "old2.svs.geojson", ("Tumor", 0, 0, 300, 400)),
        "samples": pd.DataFrame({"slide_id": ["old0", "old1", "old2"], "patient_id": ["000", "001", "002"]}),
        "out": tmp_path / "filter",
    }


def test_the_filter_keeps_the_tumour_of_a_new_slide(outlined, tmp_path):
    result = train_tile_filter(**outlined)
    assert result.slides[["tumour_tiles", "other_tiles"]].to_numpy().tolist() == [[12, 28]] * 3
    assert result.slides["auc"].tolist() == [1, 1, 1]
    assert load_filter(outlined["out"]).patients_seen == ["000", "001", "002", "old0", "old1", "old2"]
    file = write_own(tmp_path / "new.h5", features_of(7, ~TUMOUR))
    rows = open_selection(outlined["out"], threshold=0.5).rows(file, read_slide(file))
    np.testing.assert_array_equal(rows, np.flatnonzero(~TUMOUR))


def test_a_patients_own_tiles_never_flatter_their_auc(outlined):
    """One mask is the wrong way round: only a filter that had seen it could agree with it."""
    saved(outlined["masks"] / "old0.png", 255 - mask())
    assert train_tile_filter(**outlined).slides["auc"][0] < 0.1


def test_a_filter_refuses_features_of_another_encoder_and_a_later_format(outlined, tmp_path):
    train_tile_filter(**outlined)
    file = write_own(tmp_path / "new.h5", features_of(7), encoder="another")
    with pytest.raises(UsageError, match="encoder another, not toy"):
        open_selection(outlined["out"]).rows(file, read_slide(file))
    stored = outlined["out"] / "filter.json"
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="format version is 99"):
        load_filter(outlined["out"])


def test_a_filter_of_format_1_still_loads(tmp_path):
    (tmp_path / "filter.json").write_text(
        '{"format_version": 1, "space": {"width": 2, "encoder": "toy", "mpp": 0.5, "tile_px": 224}, '
        '"patients_seen": ["007"], "bias": -1.0, "weights": [2.0, 0.0]}'
    )
    assert load_filter(tmp_path).scores(np.array([[0.5, 9], [1, 9]])) == pytest.approx([0.5, 0.7310586])


def test_clam_features_ask_for_the_geometry_they_lack(tmp_path, cli):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["features"], file["coords"] = features_of(0), COORDS
    given = ["histo", "train-filter", "--features", tmp_path / "a.h5", "--out", tmp_path / "out"]
    given += ["--masks", saved(tmp_path / "a.png", mask())]
    assert "--tile-size" in cli(*given, ok=False).output
    assert "--slides" in cli(*given, "--tile-size", SIDE, ok=False).output
    slide = write_slide(tmp_path / "a.svs", glass(1000, 400))
    assert "untested" in cli(*given, "--tile-size", SIDE, "--slides", slide).output
    assert table(tmp_path / "out" / "slides.tsv")["tumour_tiles"].item() == "12"


def test_outlines_without_tumour_or_without_a_slide_are_refused(outlined, tmp_path):
    given = outlined | {"masks": None}
    with pytest.raises(UsageError, match=r"0 tiles are outlined as tumour(.|\n)*--tumour-class"):
        train_tile_filter(**given | {"tumour_class": "IDC"})
    with pytest.raises(UsageError, match="named after a slide"):
        train_tile_filter(**given | {"annotations": write_regions(tmp_path / "x.geojson")})


def scores_table(**columns):
    return pd.DataFrame({"slide_id": "007", **columns})


def test_another_tools_scores_join_by_place_whatever_their_order():
    scores = np.linspace(0, 1, 40)
    rows = scores_table(x=COORDS[:, 0], y=COORDS[:, 1], invasive=scores).sample(frac=1, random_state=0)
    assert ExternalScores(rows).of("007", 40, COORDS, SIDE) == pytest.approx(scores)
    numbered = ExternalScores(scores_table(tile=[2, 0], score=[0.9, 0.2])).of("007", 3, None, None)
    assert numbered == pytest.approx([0.2, np.nan, 0.9], nan_ok=True)


@pytest.mark.parametrize("tile_size", [SIDE, None])
def test_wsinfers_coarser_grid_is_carried_over_by_tile_centres(tmp_path, tile_size):
    path = tmp_path / "a.b.csv"
    path.write_text(
        "minx,miny,width,height,prob_NoTumor,prob_Tumor\n0,0,320,320,0.2,0.8\n320,0,320,320,1,0\n"
    )
    scores = ExternalScores(path).of("a.b", 40, COORDS, tile_size).reshape(4, 10)
    assert scores[2] == pytest.approx([0.8] * 3 + [0] * 3 + [np.nan] * 4, nan_ok=True)
    assert np.isnan(scores[3]).all()


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (scores_table(x=[0, 256, 512], y=0, score=0.5), "scored on other tiles"),
        (scores_table(x=[0, 0], y=0, score=[0.1, 0.9]), "two scores for one tile"),
        (scores_table(x=[0], y=0, score=85), "85 is not between 0 and 1"),
        (scores_table(tile=[40], score=0.5), "no tile 40"),
        (scores_table(tile=[0], score=0.5).assign(slide_id="7"), "no row for this slide"),
    ],
)
def test_scores_that_do_not_fit_the_slide_are_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        ExternalScores(rows).of("007", 40, COORDS, SIDE)


@pytest.mark.parametrize("source", ["filter", "scores", "extractor", "none"])
def test_training_and_prediction_use_only_invasive_tiles(tmp_path, cli, outlined, source):
    """Patient 019's slide has no tumour; 000 to 002 taught the filter or extractor, on other slides."""
    names = [f"{number:03}" for number in range(20)]
    scores = []
    for number, name in enumerate(names):
        tumour = TUMOUR & (name != "019")
        features = features_of(number, tumour, signal=number % 2)
        features[~tumour, 0] -= 3
        invasive = np.where(tumour, 0.1, 0.099)
        stored = {"scores": invasive, "seen": names[:3]} if source == "extractor" else {}
        write_own(tmp_path / "features" / f"{name}.h5", features, **stored)
        scores.append(scores_table(x=COORDS[:, 0], y=COORDS[:, 1], invasive=invasive).assign(slide_id=name))
    pd.concat(scores).to_csv(tmp_path / "scores.csv", index=False)
    pd.DataFrame({"patient_id": names, "label": [0, 1] * 10}).to_csv(tmp_path / "labels.csv", index=False)
    train_tile_filter(**outlined)
    common = ["--features", tmp_path / "features"]
    common += ["--tile-scores", tmp_path / "scores.csv"] * (source == "scores")
    training = ["--labels", tmp_path / "labels.csv", "--architecture", "linear", "--folds", 4]
    training += ["--tile-filter", outlined["out"]] * (source == "filter")
    cli("histo", "train", *common, *training, "--out", tmp_path / "model")
    cli("histo", "predict", *common, "--model", tmp_path / "model", "--out", tmp_path / "new")

    report = (tmp_path / "model" / "report.html").read_text(encoding="utf-8")
    assert ("No tumour filter was applied" in report) == (source == "none")
    seen = names[:3] if source in ("filter", "extractor") else []
    roles = table(tmp_path / "model" / "splits.tsv").groupby("patient_id")["role"].agg(set)
    assert [name for name in names[:19] if roles[name] == {"train"}] == seen
    for folder in ("model", "new"):
        rows = table(tmp_path / folder / "predictions.tsv").set_index("patient_id")
        tiles = table(tmp_path / folder / "slides.tsv")["tiles"].astype(int).tolist()
        assert tiles == ([40] * 20 if source == "none" else [12] * 19 + [0])
        assert rows.index[rows["out_of_fold"] == "yes"].tolist() == names[len(seen) :]
        if source != "none":
            assert rows.loc["019", ["probability", "call", "no_call_reason"]].tolist() == [
                "",
                "",
                "no_invasive_tile",
            ]
            assert rows["call"]["003":"018"].tolist() == ["positive", "negative"] * 8
    if source == "scores":
        without = cli(
            "histo", "predict", *common[:2], "--model", tmp_path / "model", "--out", tmp_path / "x", ok=False
        )
        assert "--tile-scores" in without.output
