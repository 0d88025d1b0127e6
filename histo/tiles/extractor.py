"""Train the first paper's feature extractor from slide-level diagnoses."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from torch import nn

from histo.encoders.extractor import Extractor, save_extractor
from histo.encoders.extractor_config import WEIGHTS_FILE, ExtractorConfig
from histo.encoders.networks import build_network
from histo.encoders.source import find_encoder
from histo.hardware import find_devices
from histo.slides.finding import find_slides
from histo.tiles import recipes
from histo.tiles.bags import sample_rows, score_rows
from histo.tiles.diagnoses import read_diagnoses
from histo.tiles.epochs import History
from histo.tiles.pixels import PixelBag, SlideTiles, find_tiles
from histo.tiles.scorers import PixelScorer
from histo.tiles.selection import INVASIVE, THRESHOLD, ids_to_record
from histo.tiles.topk import Labelled, train_top_k
from histo.training.cohort import describe_fault
from histo.training.splits import deal
from labels.core import stats
from labels.core.errors import InputError, UsageError, listing
from labels.core.files import PathLike, Source, Sources, as_list, digest
from labels.core.outputs import OutputFolder
from labels.core.progress import note, warn
from labels.core.report import Report
from labels.core.samples import Join, SampleSheet, read_samples

ONE_TUNES_IN = 5


@dataclass(frozen=True)
class ExtractorResult:
    """What became of each slide, and how well each class is found on the tune slides."""

    #: `role` is `train`, `tune`, `failed` (with a `problem`) or `unused`. Tune slides have their top scores.
    slides: pd.DataFrame
    tune_auc: dict[str, stats.Estimate]
    history: History


def train_extractor(
    slides: Sources,
    diagnoses: Source,
    *,
    out: PathLike,
    samples: Sources = None,
    encoder: str = "seresnet50",
    weights: PathLike | None = None,
    from_scratch: bool = False,
    mpp: float = 0.5,
    slide_mpp: float | None = None,
    top_k: int = 10,
    epochs: int | None = None,
    device: str = "auto",
    seed: int = 0,
) -> ExtractorResult:
    """Train an encoder that `embed_slides(encoder=out)` takes, and that scores tiles for each lesion.

    A slide that cannot be read raises nothing: its `role` is `failed`. An interrupted run resumes.
    """
    recipe = replace(recipes.FROM_SCRATCH if from_scratch else recipes.ON_PIXELS, k=top_k).lasting(epochs)
    if not 1 <= top_k <= recipes.MOST_K or recipe.schedule.epochs < 1:
        raise UsageError(f"--top-k must be from 1 to {recipes.MOST_K:,}, and --epochs at least 1.")
    source, sheet, device = find_encoder(encoder, weights), read_samples(samples), find_devices(device)[0]
    if source.extractor or source.name.startswith("hf-hub:") or (from_scratch and weights):
        raise UsageError(
            "Give --encoder a registry or timm name, with --weights or --from-scratch or neither."
        )
    targets = read_diagnoses(diagnoses)
    files = _diagnosed(find_slides(as_list(slides)), targets)
    _divide(targets.loc[list(files)], sheet, seed)  # Too few slides are refused before any is read.
    settings = {"encoder": source.identity, "mpp": mpp, "slide_mpp": slide_mpp}
    settings |= {"recipe": asdict(recipe), "seed": seed}
    inputs = {"slides": list(files.values()), "diagnoses": diagnoses, "samples": samples}
    with OutputFolder(out, "histo train-extractor", settings=settings, inputs=inputs) as folder:
        with _seeded(seed):
            network = build_network(source.name, source.weights, pretrained=not from_scratch)
        cache = folder.checkpoints("tiles")
        tiles, faults = find_tiles(files, mpp=mpp, slide_mpp=slide_mpp, cache=cache)
        for fault in faults.values():
            warn(str(fault))
        cohort = _Cohort(tiles, *_divide(targets.loc[list(tiles)], sheet, seed))
        config = ExtractorConfig(
            backbone=source.name,
            classes=list(cohort.targets.columns),
            mpp=mpp,
            patients_seen=ids_to_record(cohort.roles.index, sheet),
            training=settings,
        )
        with _seeded(seed):
            extractor = Extractor(config, network).to(device)
        checkpoint = folder.checkpoints(digest([settings, cohort.fingerprint()])) / "top-k.safetensors"
        history, scores = _train(extractor, cohort, recipe, seed, checkpoint)
        table = _slide_table(sheet.identify(files)[["patient_id"]], cohort, faults, scores)
        result = ExtractorResult(table, _aucs(cohort.targets, scores), history)
        save_extractor(extractor, folder.path(WEIGHTS_FILE).parent)
        folder.table("slides.tsv", table)
        folder.json("metrics.json", {"tune_auc": result.tune_auc, "epoch": history.best_epoch})
        _report(result, source.name).save(folder.path("report.html"))
    return result


@dataclass(frozen=True)
class _Cohort:
    tiles: Mapping[str, SlideTiles]
    targets: pd.DataFrame
    roles: pd.Series

    def part(self, role: str) -> Labelled:
        own = self.targets[self.roles == role]
        return Labelled([PixelBag([self.tiles[name]]) for name in own.index], own.to_numpy())

    def fingerprint(self) -> str:
        slides = [own.fingerprint for own in self.tiles.values()]
        return digest([self.targets.assign(role=self.roles).to_csv(), slides])


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """timm draws starting weights from torch's global generator, which is left as it was found."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def _train(
    extractor: Extractor, cohort: _Cohort, recipe: recipes.TopK, seed: int, checkpoint: Path
) -> tuple[History, pd.DataFrame]:
    """Train in place, and score each tune slide by its top tile, as the paper does."""
    config, tune = extractor.config, cohort.part("tune")
    body = nn.Sequential(extractor.network, extractor.embedding)
    scorer = PixelScorer(body, config.width, len(config.classes)).to(extractor.classifier.weight.device)
    history = train_top_k(scorer, cohort.part("train"), tune, recipe, seed=seed, checkpoint=checkpoint)
    extractor.classifier.load_state_dict(scorer.plain_head())
    rng = np.random.default_rng(seed)
    logits = score_rows(scorer, tune.bags, [sample_rows(bag, recipe.candidates, rng) for bag in tune.bags])
    tops = expit(np.array([of_tiles.max(axis=0) for of_tiles in logits], float))
    return history, pd.DataFrame(tops, cohort.roles.index[cohort.roles == "tune"], config.classes)


def _slide_table(
    slides: pd.DataFrame, cohort: _Cohort, faults: Mapping[str, InputError], scores: pd.DataFrame
) -> pd.DataFrame:
    table = slides.assign(role=cohort.roles).fillna("unused")
    table.loc[list(faults), "role"] = "failed"
    table["tiles"] = pd.Series({name: len(own.coords) for name, own in cohort.tiles.items()}, dtype="Int64")
    table = table.join(cohort.targets.astype("Int64")).join(scores.add_suffix("_score"))
    table["problem"] = [describe_fault(faults[name]) if name in faults else "" for name in table.index]
    return table.reset_index(names="slide_id")


def _diagnosed(files: Mapping[str, Path], targets: pd.DataFrame) -> dict[str, Path]:
    kept = {name: path for name, path in files.items() if name in targets.index}
    unmatched = {name: "without a diagnosis" for name in files if name not in kept}
    unmatched |= {name: "diagnosed but without a file" for name in targets.index if name not in files}
    note(Join({name: name for name in kept}, unmatched).summary("Slides"))
    return kept


def _divide(targets: pd.DataFrame, sheet: SampleSheet, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Set a fifth of the patients aside to tune, and keep the classes that both parts can tell apart."""
    patients = sheet.identify(targets.index)["patient_id"]
    # Sorted by the worst lesion, so that both parts get their share of each.
    severity = targets.fillna(0).groupby(patients).max() @ 2.0 ** np.arange(targets.shape[1])
    rng = np.random.default_rng(seed)
    hands = [deal(alike, ONE_TUNES_IN, rng) + (len(alike) == 1) for _, alike in severity.groupby(severity)]
    roles = patients.map(pd.concat(hands) if hands else {}).eq(0).map({True: "tune", False: "train"})
    learnable = [
        n for n in targets if all(targets.loc[roles == r, n].nunique() == 2 for r in ("train", "tune"))
    ]
    if INVASIVE not in learnable:
        invasive = targets[INVASIVE].groupby(patients).max()
        raise UsageError(
            f"{(invasive == 1).sum()} patients have a usable slide with invasive carcinoma, and "
            f"{(invasive == 0).sum()} have slides without.\nTraining needs several of each."
        )
    targets = targets[learnable].dropna(how="all")
    return targets, roles[targets.index]


def _aucs(targets: pd.DataFrame, scores: pd.DataFrame) -> dict[str, stats.Estimate]:
    known = {name: targets.loc[scores.index, name].dropna() for name in scores.columns}
    return {name: stats.auc(truth, scores.loc[truth.index, name]) for name, truth in known.items()}


def summarise(result: ExtractorResult) -> str:
    """The answer in a sentence or two."""
    roles = result.slides["role"].value_counts()
    return (
        f"Trained on {roles['train']:,} slides to score {listing(result.tune_auc)}. On the {roles['tune']:,} "
        f"slides that picked the epoch, the invasive AUC is {stats.describe(result.tune_auc[INVASIVE])}."
    )


def _report(result: ExtractorResult, backbone: str) -> Report:
    report = Report("Feature extractor", summarise(result))
    report.heading("Tune slides")
    rows = []
    for name, auc in result.tune_auc.items():
        own = result.slides.dropna(subset=[name, f"{name}_score"])
        called = (own[f"{name}_score"] >= THRESHOLD).groupby(own[name]).mean()
        rows.append(
            {
                "class": name,
                "AUC": stats.describe(auc),
                "sensitivity": called[1],
                "specificity": 1 - called[0],
            }
        )
    report.table(pd.DataFrame(rows))
    report.text(
        f"A slide is called by its top tile, at {THRESHOLD}. These slides picked the epoch, so the figures "
        "flatter the extractor. A class is learnt only if both parts have slides with it and without."
    )
    report.heading("Training")
    history = result.history
    report.facts(
        {"Backbone": backbone, "Epochs run": len(history.tune_scores) - 1, "Epoch kept": history.best_epoch}
    )
    report.heading("Slides")
    report.table(result.slides)
    return report
