import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from histo.explain import report, work
from histo.explain.run import explain_model
from histo.features.store import feature_path
from histo.predict import predict_cases
from histo.train import train_model
from histo.training.model import load_model
from labels.core.errors import InputError, UsageError
from tests.builders.explained import MARKUP, PATIENT_MARKUP, SIDE, colour_features, planted_section
from tests.builders.features import read_features, simulate_bags, write_h5, write_npz
from tests.builders.slides import damage_tile, tiny_encoder, write_slide


def read(path):
    return pd.read_csv(path, sep="\t", dtype={"patient_id": str, "sample_id": str, "fold": str})


def by_slide(result):
    return result.slides.set_index("slide_id")


def top_corner(out, row):
    return tuple(read(out / row["tile_scores"]).loc[0, ["x", "y"]])


def shapes(path):
    return json.loads(path.read_text())["features"]


def test_the_planted_tile_comes_first(study, explained):
    out, result = explained
    assert {name: top_corner(out, by_slide(result).loc[name]) for name in study.planted} == study.planted


def test_each_case_has_its_out_of_fold_result(model, explained):
    ours = read(explained[0] / "explanations.tsv").drop_duplicates("sample_id").set_index("sample_id")
    trained = read(model / "predictions.tsv").set_index("sample_id")
    columns = ["patient_id", "label", "probability", "call", "fold", "out_of_fold"]
    pd.testing.assert_frame_equal(ours[columns], trained[columns], check_like=True, atol=1e-5)


def test_tiles_are_scored_by_the_fold_that_held_the_patient_out(study, model, explained):
    out, result = explained
    row, loaded = by_slide(result).loc["slide-04"], load_model(model)
    written = read(out / row["tile_scores"]).sort_values("tile")["prediction"]
    bag = loaded.bag_of(read_features(feature_path(study.features, "slide-04")).features)
    agree = [fold for fold in range(4) if np.allclose(loaded.explain(bag, fold).scores, written, atol=1e-5)]
    assert agree == [loaded.info.patients["004"]]


def test_a_tumours_slides_share_its_attention(explained):
    out, result = explained
    attention = [
        read(out / by_slide(result).loc[name, "tile_scores"])["attention"]
        for name in ("slide-02", "slide-02b")
    ]
    assert pd.concat(attention).mean() == pytest.approx(1, abs=1e-3)
    assert attention[0].mean() != pytest.approx(1, abs=1e-3)


def test_the_pictures_show_the_planted_tile(study, explained):
    out, result = explained
    row = by_slide(result).loc["slide-04"]
    heatmap = np.asarray(Image.open(out / row["heatmap"]), float)
    redness = heatmap[..., 0] - heatmap[..., 2]
    # The 896 pixels of tiles and a margin of 3% each side fill 720 pixels.
    middles = [(x, y) for x in range(0, 896, SIDE) for y in range(0, 672, SIDE)]
    seen = {(x, y): redness[round((y + 139) * 0.758), round((x + 139) * 0.758)] for x, y in middles}
    assert max(seen, key=seen.get) == study.planted["slide-04"]
    gallery = np.asarray(Image.open(out / row["top_tiles"]).convert("L"))
    assert gallery[:170, :170].mean() < gallery[:170, 180:350].mean() - 30


def test_geojson_counts_from_the_scanned_areas_corner(offset):
    tiles = shapes(offset / "out/slides/offset.geojson")
    assert tiles[0]["geometry"]["coordinates"] == [
        [[448, 224], [672, 224], [672, 448], [448, 448], [448, 224]]
    ]
    assert tiles[0]["properties"]["objectType"] == "tile"
    assert tiles[0]["properties"]["classification"]["name"] == "High prediction"
    assert tiles[0]["properties"]["measurements"]["Rank"] == 1
    assert tuple(read(offset / "out/slides/offset.tiles.tsv").loc[0, ["x", "y"]]) == (1448, 824)


def test_a_new_patient_gets_the_ensembles_result_and_the_labels_given(model, offset, tmp_path):
    labels = pd.DataFrame({"patient_id": ["offset"], "label": [0]})
    row = explain_model(model, features=offset / "features", labels=labels, out=tmp_path).slides.iloc[0]
    expected = predict_cases(model, features=offset / "features").predictions.iloc[0]
    assert row["probability"] == pytest.approx(expected["probability"])
    assert (row["fold"], row["out_of_fold"], row["outcome"]) == ("ensemble", "yes", "FP")
    # Without the slide, our own features still place the tiles.
    assert row["heatmap"] and not row["top_tiles"] and "--slides" in row["missing"]
    assert (tmp_path / row["geojson"]).read_text() == (offset / "out" / row["geojson"]).read_text()


def test_features_without_coordinates_give_scores_and_a_map(cli, study, model, tmp_path):
    bags = {path.stem: colour_features(path)[0] for path in sorted(study.slides.glob("slide-0*"))}
    features = write_npz(tmp_path / "bags.npz", bags)
    result = cli("histo", "explain", "--model", model, "--features", features, "--out", tmp_path / "out")
    assert "have no coordinates" in result.output
    table = read(tmp_path / "out/explanations.tsv")
    assert table[["heatmap", "top_tiles", "geojson"]].isna().all(axis=None)
    assert read(tmp_path / "out/slides/slide-04.tiles.tsv").loc[0, "tile"] == 10
    assert len(read(tmp_path / "out/latent_map.tsv")) == 12 * len(bags)


def test_the_default_models_top_tile_is_a_planted_one(tmp_path):
    labels, bags = simulate_bags(tiles=(20, 20), share=0.2, shift=6.0)
    features = write_npz(tmp_path / "bags.npz", bags)
    train_model(labels, features=features, folds=4, out=tmp_path / "m")
    rows = explain_model(tmp_path / "m", features=features, latent_map=False, out=tmp_path / "out").slides
    positives = rows.loc[rows["label"] == "positive", "tile_scores"]
    assert {read(tmp_path / "out" / name).loc[0, "tile"] for name in positives} <= {0, 1, 2, 3}


def test_clam_features_ask_for_the_tile_size_and_the_slide(model, offset, tmp_path):
    features, coords = colour_features(offset / "offset.scn", origin=(1000, 600))
    clam = write_h5(tmp_path / "h5_files/offset.h5", {"features": features, "coords": coords})

    def run(**options):
        return explain_model(model, features=clam, out=tmp_path / "out", **options).slides.iloc[0]

    row = run(slides=offset / "offset.scn")
    assert "--tile-size" in row["missing"] and not row["heatmap"] and not row["geojson"]
    row = run(tile_size=SIDE)
    assert "--slides" in row["missing"] and row["heatmap"] and not row["geojson"]
    row = run(tile_size=SIDE, slides=offset / "offset.scn")
    assert shapes(tmp_path / "out" / row["geojson"]) == shapes(offset / "out" / row["geojson"])


def test_stamps_microns_become_pixels(study, model, tmp_path):
    features, coords = colour_features(study.slides / "slide-04.svs")
    attrs = {"/": {"unit": "um", "tile_size_um": 112.0, "tile_size_px": 224}}
    stamp = write_h5(tmp_path / "slide-04.h5", {"feats": features, "coords": coords * 0.5}, attrs)
    assert "microns" in explain_model(model, features=stamp, out=tmp_path / "out").slides.loc[0, "missing"]
    row = explain_model(model, features=stamp, slides=study.slides, out=tmp_path / "out").slides.iloc[0]
    assert read(tmp_path / "out" / row["tile_scores"]).loc[0, ["x", "y", "size"]].tolist() == [448, 448, SIDE]


def test_bad_files_are_listed_and_the_rest_finish(cli, study, model, tmp_path):
    slides, features = (
        shutil.copytree(path, tmp_path / path.name) for path in (study.slides, study.features)
    )
    damage_tile(slides / "slide-03.svs", 5)
    write_slide(slides / "slide-05.svs", planted_section()[:500, :500])
    (features / "slide-07.h5").write_bytes(b"not HDF5")
    options = ["--features", features, "--slides", slides, "--no-latent-map", "--out", tmp_path / "out"]
    assert (
        "slide-03, slide-05, slide-07" in cli("histo", "explain", "--model", model, *options, ok=False).output
    )
    table = read(tmp_path / "out/explanations.tsv").set_index("slide_id")
    problems = table["problem"].dropna()
    assert "damaged" in problems["slide-03"]
    assert "another image" in problems["slide-05"]
    assert "cannot be read" in problems["slide-07"]
    assert table["top_tiles"].isna().tolist() == table["problem"].notna().tolist()


def test_inputs_that_do_not_fit_are_refused(study, model, offset, tmp_path):
    with pytest.raises(UsageError, match="No slide has the id"):
        explain_model(model, features=study.features, slides=offset / "offset.scn", out=tmp_path / "out")
    with pytest.raises(UsageError, match="--features"):
        explain_model(model, slides=study.slides, out=tmp_path / "out")
    with pytest.raises(InputError, match="feature width 9"):
        explain_model(
            model, features=write_npz(tmp_path / "a.npz", {"a": np.ones((3, 9))}), out=tmp_path / "out"
        )


def test_an_interrupted_run_resumes_to_the_same_files(study, model, explained, tmp_path, monkeypatch):
    scored, score_case = [], work.score_case

    def stop_at_the_tenth(*arguments):
        scored.append(arguments[2].patient_id)
        if len(scored) == 10:
            raise KeyboardInterrupt
        return score_case(*arguments)

    monkeypatch.setattr(work, "score_case", stop_at_the_tenth)
    monkeypatch.setattr(work, "cpu_count", lambda: 1)
    with pytest.raises(KeyboardInterrupt):
        explain_model(model, features=study.features, slides=study.slides, out=tmp_path)
    assert not (tmp_path / "explanations.tsv").exists()
    explain_model(model, features=study.features, slides=study.slides, out=tmp_path)
    assert scored.count(scored[0]) == 1
    for name in json.loads((explained[0] / "run.json").read_text())["outputs"]:
        assert (tmp_path / name).read_bytes() == (explained[0] / name).read_bytes(), name


def test_a_continuous_target_is_shown_in_its_own_units(study, tmp_path):
    labels = study.samples.assign(score=(study.samples["label"] == "positive") * 50 + 10).drop(
        columns="label"
    )
    train_model(
        labels, features=study.features, target="score", architecture="linear", folds=4, out=tmp_path / "m"
    )
    result = explain_model(tmp_path / "m", features=study.features / "slide-04.h5", out=tmp_path / "out")
    row = result.slides.iloc[0]
    assert row["prediction"] == pytest.approx(60, abs=10)
    assert row["scale_low"] < 20 < 50 < row["scale_high"]
    assert top_corner(tmp_path / "out", row) == study.planted["slide-04"]
    assert row["heatmap"] and not row["attention_map"] and not row["call"]
    assert result.latent_map is None


def test_tiles_that_the_filter_dropped_are_left_out(study, tmp_path):
    rows = [
        (path.stem, x, y, float(x > 0 or (x, y) == study.planted.get(path.stem)) * (path.stem != "slide-01"))
        for path in study.slides.iterdir()
        for x, y in colour_features(path)[1]
    ]
    pd.DataFrame(rows, columns=["slide_id", "x", "y", "invasive"]).to_csv(
        tmp_path / "scores.csv", index=False
    )
    options = {"features": study.features, "tile_scores": tmp_path / "scores.csv"}
    train_model(study.samples, architecture="linear", folds=4, out=tmp_path / "m", **options)
    result = explain_model(tmp_path / "m", latent_map=False, out=tmp_path / "out", **options)
    tiles = read(tmp_path / "out/slides/slide-04.tiles.tsv")
    assert sorted(tiles["tile"]) == [1, 2, 3, 5, 6, 7, 9, 10, 11]
    assert tiles.loc[0, ["tile", "x", "y"]].tolist() == [10, 448, 448]
    assert "kept no tile" in by_slide(result).loc["slide-01", "missing"]


def test_a_model_trained_on_pixels_is_explained_from_slides(study, tmp_path):
    options = {"protocol": "valieris", "epochs": 1, "top_k": 2, **tiny_encoder(tmp_path)}
    trained = train_model(study.samples[1:11], slides=study.slides, out=tmp_path / "m", **options)
    slides = sorted(study.slides.glob("slide-0[1-9].svs"))
    result = explain_model(tmp_path / "m", slides=slides, out=tmp_path / "out")
    ours = result.slides.set_index("sample_id")
    expected = trained.predictions.set_index("sample_id").reindex(ours.index).dropna(subset="probability")
    assert ours["probability"][expected.index].tolist() == pytest.approx(
        expected["probability"].tolist(), abs=1e-4
    )
    assert set(ours["out_of_fold"]) == {"yes", "no"}
    assert ours["top_tiles"].all() and len(result.latent_map.tiles) == 12 * 9


def test_the_report_shows_ids_as_text_and_opens_a_slide(page, explained):
    page.goto((explained[0] / "report.html").as_uri())
    page.fill("#slides input", "onerror")
    page.click("#slides tbody tr")
    assert page.inner_text("#slide-title") == MARKUP
    assert PATIENT_MARKUP in page.inner_text("#slide-facts")
    assert page.locator("#slide-pictures img").count() == 5
    page.wait_for_function("() => [...document.images].every(image => image.naturalWidth > 0)")
    for link in page.locator("#slide-files a").all():
        assert (explained[0] / link.get_attribute("href")).is_file()


def test_a_large_report_leaves_later_pictures_to_the_files(page, study, model, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "PICTURE_BUDGET", 1)
    features = [study.features / "slide-03.h5", study.features / "slide-04.h5"]
    explain_model(model, features=features, out=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("#slide-pictures img").count() == 2
    page.locator("#slides tbody tr").last.click()
    assert page.locator("#slide-pictures img").count() == 0
    assert "only in the files" in page.inner_text("#slide-facts")
