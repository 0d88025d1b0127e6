"""The accuracy figures of docs/tile-models.md.

python -m benchmarks.tile_accuracy breakhis $GENOSLIDE_DATA
python -m benchmarks.tile_accuracy planted
python -m benchmarks.tile_accuracy early-stop
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

from histo.embed import embed_slides
from histo.encoders.encoder import load_encoder
from histo.encoders.source import find_encoder
from histo.models.base import FitSettings, FoldData
from histo.models.rnn import TopKRNN
from histo.sampling import sample_until_settled
from histo.tiles.bags import score_rows
from histo.tiles.pixels import TILE_PX, PixelBag, find_tiles
from histo.train import train_model
from histo.training.model import Model, load_model
from integrate.simulation.slides import write_slide
from integrate.simulation.tissue import paint_section
from labels.core import stats

PATTERNS = ("stroma", "nested", "single_file")


@click.group()
@click.pass_context
def main(context: click.Context) -> None:
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory()))


@main.command()
@click.argument("data", type=Path)
@click.option("--epochs", default=3)
@click.option("--frozen", is_flag=True, help="Use frozen features instead, with five seeds.")
@click.pass_obj
def breakhis(work: Path, data: Path, epochs: int, frozen: bool) -> None:
    """Malignant against benign, fine-tuning ResNet-34 in folds by patient."""
    folder = data / "histology" / "breakhis"
    images = pd.read_csv(folder / "images.csv", dtype=str)
    sheet = images.assign(sample_id=images["slide_id"], slide_id=images["path"], label=images["malignant"])
    labels = sheet[["patient_id", "sample_id", "label"]].drop_duplicates()
    slides = [folder / path for path in images["path"]]
    runs = [{"slides": slides, "slide_mpp": 0.5, "epochs": epochs}]
    if frozen:
        embed_slides(slides, out=work / "features", slide_mpp=0.5)
        runs = [{"features": work / "features", "seed": seed} for seed in range(5)]
    for run in runs:
        samples = sheet[["patient_id", "sample_id", "slide_id"]]
        result = train_model(labels, samples=samples, out=work / "model", architecture="topk-rnn", **run)
        folds = result.predictions.groupby("fold")
        aucs = [stats.auc(own["label"] == "positive", own["probability"])["value"] for _, own in folds]
        epochs_kept = [fold.chosen["epoch"] for fold in load_model(result.folder).info.folds]
        click.echo(f"{result.headline} By fold: {np.round(aucs, 2)}. Epochs kept: {epochs_kept}")


@main.command()
@click.pass_obj
def planted(work: Path) -> None:
    """Fine-tune ResNet-34 on 18 simulated slides, half with a small tumour, and test on 10 more."""
    slides = {
        f"{number:02}": write_slide(
            work / f"{number}.tif", pattern=PATTERNS[number % 2 * 2], seed=number, tumour_fraction=0.12
        )
        for number in range(28)
    }
    tiles, _ = find_tiles({name: slide.path for name, slide in slides.items()})
    bags, labels = [PixelBag([own]) for own in tiles.values()], np.arange(28) % 2
    data = FoldData(bags[:18], labels[:18].astype(float), np.arange(18) // 2 % 3)
    model = TopKRNN.fit(data, FitSettings(encoder="resnet34", top_k=3, epochs=2)).model
    scores = [own[:, 0] for own in score_rows(model.tiles, bags[18:], [np.arange(len(b)) for b in bags[18:]])]
    shares = [
        np.array([slides[name].tumour[y : y + TILE_PX, x : x + TILE_PX].mean() for x, y in own.coords])
        for name, own in list(tiles.items())[18:]
    ]
    share, score = np.concatenate(shares), np.concatenate(scores)
    hits = [own[logits.argmax()] >= 0.25 for own, logits in zip(shares[1::2], scores[1::2], strict=True)]
    click.echo(f"Slide AUC: {stats.auc(labels[18:], model.score(bags[18:]))['value']:.3f}")
    click.echo(f"Planted tiles (a quarter tumour or more): {(share >= 0.25).sum()} of {len(share)}")
    click.echo(f"Tile AUC: {stats.auc(share >= 0.25, score)['value']:.3f}")
    click.echo(f"The top tile is planted in {sum(hits)} of {len(hits)} slides")


def _pools() -> list[np.ndarray]:
    """ResNet-34 features of 400 simulated tiles of each pattern."""
    encoder, pools = load_encoder(find_encoder("resnet34")), []
    for pattern in PATTERNS:
        tiles = []
        for seed in range(4):
            size = (14 * TILE_PX,) * 2
            section = paint_section(pattern, size, mpp=0.5, tumour_fraction=0.9, stain=(1, 1), seed=seed)
            inner = section.pixels[2 * TILE_PX : 12 * TILE_PX, 2 * TILE_PX : 12 * TILE_PX]
            tiles += [tile for row in np.vsplit(inner, 10) for tile in np.hsplit(row, 10)]
        pools.append(encoder.embed(np.array(tiles)))
    return pools


def _slide(pools: list[np.ndarray], tiles: int, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """From 2% to 80% of a slide is tumour. It is positive if most of that grows in single files."""
    tumour, single_file = np.exp(rng.uniform(np.log(0.02), np.log(0.8))), rng.beta(0.3, 0.6)
    counts = rng.multinomial(tiles, [1 - tumour, tumour * (1 - single_file), tumour * single_file])
    drawn = [rng.choice(pool, count) for pool, count in zip(pools, counts, strict=True)]
    return np.concatenate(drawn), int(single_file > 0.5)


def _stop_early(model: Model, features: np.ndarray) -> dict[str, float]:
    def probability(rows: np.ndarray) -> float:
        return model.probability(model.bag_of(features[rows]))

    threshold = model.info.threshold
    rows = sample_until_settled(
        len(features), probability, threshold, by_top_tiles=model.info.architecture == "topk-rnn"
    )
    early, whole = probability(rows), probability(np.arange(len(features)))
    same = (early >= threshold) == (whole >= threshold)
    return {
        "used": len(rows),
        "total": len(features),
        "same": same,
        "whole": whole,
        "gap": abs(early - whole),
    }


@main.command()
@click.option("--slides", default=200)
@click.option("--seed", default=3, help="Draws the slides. The rule was adjusted on those of seed 2.")
@click.option("--architecture", "architectures", multiple=True, default=["blend", "topk-rnn"])
@click.pass_obj
def early_stop(work: Path, slides: int, seed: int, architectures: list[str]) -> None:
    """Compare early and full calls on slides of 3,000 to 20,000 tiles, drawn from simulated pools."""
    pools, rng = _pools(), np.random.default_rng(0)
    cohort = {str(number): _slide(pools, 1000, rng) for number in range(80)}
    np.savez(work / "bags.npz", **{name: bag for name, (bag, _) in cohort.items()})
    labels = pd.DataFrame({"patient_id": list(cohort), "label": [label for _, label in cohort.values()]})
    for name in architectures:
        train_model(labels, features=work / "bags.npz", out=work / name, architecture=name, folds=4)
        model, rng = load_model(work / name), np.random.default_rng(seed)
        new = (_slide(pools, int(rng.integers(3000, 20_001)), rng) for _ in range(slides))
        rows = pd.DataFrame([_stop_early(model, bag) | {"label": label} for bag, label in new])
        click.echo(
            f"{name}: {rows['total'].sum() / rows['used'].sum():.1f}x fewer tiles; {rows['same'].sum()} of "
            f"{slides} calls unchanged; the probability moves by {rows['gap'].mean():.3f} on average and "
            f"{rows['gap'].max():.2f} at most; AUC {stats.auc(rows['label'], rows['whole'])['value']:.2f}"
        )


if __name__ == "__main__":
    main()
