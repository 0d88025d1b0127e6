"""Build the latent map of a cohort, and describe each dense region with figures and a gallery."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from histo.explain import latent
from histo.explain.pictures import GALLERY_TILE, draw_gallery, save_jpeg
from histo.explain.work import Explained
from histo.slides.reader import Slide
from histo.training.model import Model
from labels.core.errors import InputError
from labels.core.outputs import OutputFolder
from labels.core.plots import OUTCOME_COLOURS
from labels.core.progress import note, warn

REGION_TILES = 12
OF_SLIDE = ["patient_id", "sample_id", "slide_id", "site", "label", "call", "outcome", "fold"]
REGION_COLUMNS = [
    *("region", "tiles", "patients", "mean_prediction", *OUTCOME_COLOURS),
    *("commonest_patient_share", "commonest_site", "commonest_site_share", "gallery"),
]


@dataclass(frozen=True)
class LatentMap:
    #: A row for each tile on the map, as in latent_map.tsv. Region 0 is outside every dense region.
    tiles: pd.DataFrame
    #: A row for each dense region, as in regions.tsv.
    regions: pd.DataFrame


def map_tiles(
    folder: OutputFolder, model: Model, explained: list[Explained], table: pd.DataFrame, seed: int
) -> LatentMap | None:
    """Stage the map's tables and galleries. Too few different tiles give no map."""
    scored = [slide for slide in explained if slide.row.tile_scores]
    order = np.random.default_rng(seed).permutation(len(scored))
    slides = latent.sample_slides(scored[number].top_tiles() for number in order)
    if not slides:
        return None
    vectors = latent.common_space(
        slides, lambda fold, tiles: model.explain(model.bag_of(tiles), fold).vectors
    )
    if len(np.unique(vectors, axis=0)) < latent.FEWEST_TILES:
        return None
    note(f"Mapping {len(vectors):,} tiles of {len(slides):,} slides with t-SNE.")
    points = latent.project(vectors, seed)
    tiles = pd.concat([slide.table for slide in slides], ignore_index=True)
    regions = latent.dense_regions(points, tiles["prediction"].to_numpy())
    tiles = tiles.assign(tsne_1=points[:, 0].round(3), tsne_2=points[:, 1].round(3), region=regions)
    tiles = table[OF_SLIDE].merge(tiles, on="slide_id")
    pictured = table[table["top_tiles"] != ""]
    files = dict(zip(pictured["slide_id"], map(Path, pictured["slide_file"]), strict=True))
    described = [
        _describe(region) | {"gallery": _write_gallery(folder, region, files)}
        for _, region in tiles[tiles["region"] > 0].groupby("region")
    ]
    result = LatentMap(tiles, pd.DataFrame(described, columns=REGION_COLUMNS))
    folder.table("latent_map.tsv", result.tiles)
    folder.table("regions.tsv", result.regions)
    return result


def _describe(region: pd.DataFrame) -> dict[str, object]:
    """A region that one patient or one hospital fills may be their staining, not a kind of tissue."""
    sites = region["site"][region["site"] != ""].value_counts()
    return {
        "region": region["region"].iloc[0],
        "tiles": len(region),
        "patients": region["patient_id"].nunique(),
        "mean_prediction": region["prediction"].mean(),
        **{outcome: (region["outcome"] == outcome).sum() for outcome in OUTCOME_COLOURS},
        "commonest_patient_share": region["patient_id"].value_counts().iloc[0] / len(region),
        "commonest_site": sites.index[0] if len(sites) else "",
        "commonest_site_share": sites.iloc[0] / len(region) if len(sites) else np.nan,
    }


def _write_gallery(folder: OutputFolder, region: pd.DataFrame, files: dict[str, Path]) -> str:
    pixels, captions = [], []
    for tile in latent.typical_tiles(region[region["slide_id"].isin(files)], REGION_TILES).to_dict("records"):
        try:
            with Slide(files[tile["slide_id"]]) as slide:
                pixels.append(slide.read_tiles([tile["x"], tile["y"]], int(tile["size"]), GALLERY_TILE)[0])
        except InputError as error:
            warn(f"A tile is left out of a region's gallery. {error}")
            continue
        captions.append(f"{tile['outcome']} {tile['patient_id']}")
    if not pixels:
        return ""
    name = f"regions/region-{region['region'].iloc[0]}.jpg"
    save_jpeg(draw_gallery(pixels, captions), folder.path(name))
    return name
