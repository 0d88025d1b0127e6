"""What a researcher would write in place of `histo explain` and `histo view`, and a client of our viewer."""

import functools
import io
import json
import math
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np


def explain(model_folder: str, features: str, slides: str, out: str) -> None:
    """The same model, pictures and GeoJSON, and t-SNE as Pareja et al. ran it. No regions and no report."""
    import h5py
    import openslide
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE

    from histo.training.model import load_model

    model, vectors = load_model(model_folder), []
    Path(out).mkdir(exist_ok=True)
    for path in sorted(Path(slides).iterdir()):
        with h5py.File(Path(features, f"{path.stem}.h5")) as file:
            tiles, coords, side = file["features"][:], file["coords"][:], int(file.attrs["tile_size_level0"])
        view = model.explain(model.bag_of(tiles), model.info.patients[path.stem])
        vectors.append(view.vectors[np.argsort(-view.scores)[:100]])
        with openslide.OpenSlide(path) as slide:
            thumbnail = slide.get_thumbnail((720, 720))
            thumbnail.save(Path(out, f"{path.stem}.jpg"))
            for name, values in {"prediction": view.scores, "attention": view.attention}.items():
                stem = Path(out, f"{path.stem}-{name}")
                _heatmap(thumbnail, slide.dimensions, coords // side, side, values).savefig(f"{stem}.jpg")
                gallery = Figure(figsize=(7, 4))
                for axes, row in zip(gallery.subplots(2, 4).flat, np.argsort(-values), strict=False):
                    axes.imshow(slide.read_region(coords[row].tolist(), 0, (side, side)))
                    axes.set_title(f"{values[row]:.2f}")
                    axes.axis("off")
                gallery.savefig(f"{stem}-tiles.jpg")
        Path(out, f"{path.stem}.geojson").write_text(json.dumps(_shapes(coords, side, view.scores)))
    latent = Figure()
    latent.subplots().scatter(*TSNE(random_state=0).fit_transform(np.concatenate(vectors)).T, s=2)
    latent.savefig(Path(out, "latent.pdf"))


def _heatmap(thumbnail, size, cells, side, values):
    from matplotlib.figure import Figure

    grid = np.full(cells.max(axis=0)[::-1] + 1, np.nan)
    grid[cells[:, 1], cells[:, 0]] = values
    figure = Figure(figsize=(7, 7))
    axes = figure.subplots()
    axes.imshow(thumbnail, extent=(0, size[0], size[1], 0))
    figure.colorbar(axes.imshow(grid, alpha=0.5, extent=(0, grid.shape[1] * side, grid.shape[0] * side, 0)))
    axes.axis("off")
    return figure


def _shapes(coords, side, scores):
    square = side * np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    features = [
        {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [(corner + square).tolist()]}}
        | {"properties": {"objectType": "tile", "measurements": {"Prediction": float(score)}}}
        for corner, score in zip(coords, scores, strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def _fetch_all(width: int, height: int, fetch) -> None:
    """Every 512-pixel tile of every level, four at a time as a browser would ask."""
    top = math.ceil(math.log2(max(width, height)))
    addresses = [
        (level, column, row)
        for level in range(8, top + 1)
        for row in range(math.ceil(height / 2 ** (top - level) / 512))
        for column in range(math.ceil(width / 2 ** (top - level) / 512))
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda address: len(fetch(*address)), addresses))


def view(path: str) -> None:
    from http.client import HTTPConnection

    from histo import view_slides

    connection_of = functools.cache(lambda thread: HTTPConnection(*server.server_address))

    def get(name: str) -> bytes:
        connection = connection_of(threading.get_ident())
        connection.request("GET", f"/{server.key}/slides/{name}")
        response = connection.getresponse()
        assert response.status == 200
        return response.read()

    with view_slides(path, browser=False, wait=False) as server:
        size = json.loads(get("0.json"))
        _fetch_all(size["width"], size["height"], lambda *address: get("0/{}/{}_{}.jpg".format(*address)))


def deep_zoom(path: str) -> None:
    import openslide
    from openslide.deepzoom import DeepZoomGenerator

    def encode(level: int, column: int, row: int) -> bytes:
        buffer = io.BytesIO()
        tiles.get_tile(level, (column, row)).save(buffer, "JPEG", quality=90)
        return buffer.getvalue()

    with openslide.OpenSlide(path) as slide:
        tiles = DeepZoomGenerator(slide, 512, overlap=0)
        _fetch_all(*slide.dimensions, encode)


if __name__ == "__main__":
    {"explain": explain, "view": view, "deep_zoom": deep_zoom}[sys.argv[1]](*sys.argv[2:])
