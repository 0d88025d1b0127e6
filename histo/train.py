"""From labels and slides to a cross-validated model: `histo train`."""

import inspect
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd

from histo.hardware import find_devices
from histo.jobs import Slurm
from histo.models.base import load_architecture
from histo.tiles.selection import THRESHOLD, Selection, open_selection
from histo.training.card import Account, model_card
from histo.training.cohort import Intake
from histo.training.labelled import Labelled, check_patients, depends_on_model, label_slides
from histo.training.model import MODEL_FILE, Pixels
from histo.training.options import TrainOptions, default_architecture
from histo.training.report import write_report
from histo.training.run import Trained, cross_validate, split_cases
from histo.training.sources import find_slide_ids, open_source
from histo.training.splits import FOLDS
from histo.training.twins import twin_warnings
from labels.core.errors import UsageError
from labels.core.files import PathLike, Sources, as_list
from labels.core.outputs import OutputFolder
from labels.core.progress import note, warn

EMBEDDING = ("encoder", "weights", "mpp", "slide_mpp")


@dataclass(frozen=True)
class Training:
    """A finished run. `folder` is the model that `predict_cases` takes."""

    folder: Path
    #: One out-of-fold row for each tumour, as in predictions.tsv.
    predictions: pd.DataFrame
    #: As in metrics.json.
    metrics: dict[str, Any]
    headline: str
    #: The cause for each slide that could not be used; the others were trained on.
    failures: dict[str, str]


def train_model(
    labels: Sources,
    *,
    out: PathLike,
    features: Sources = None,
    slides: Sources = None,
    samples: Sources = None,
    include: str | Sequence[str] | None = None,
    architecture: str | None = None,
    protocol: str = "default",
    group_by: str = "patient",
    target: str | None = None,
    sensitivity: float | None = None,
    folds: int = FOLDS,
    epochs: int | None = None,
    top_k: int = 10,
    tile_filter: PathLike | None = None,
    tile_scores: Sources = None,
    tile_threshold: float = THRESHOLD,
    encoder: PathLike | None = None,
    weights: PathLike | None = None,
    mpp: float | None = None,
    slide_mpp: float | None = None,
    memory_gb: float = 4.0,
    seed: int = 0,
    device: str = "auto",
    slurm: Slurm | None = None,
    simulated: bool = False,
) -> Training:
    """Cross-validate a model on `features`, or on `slides`, which are embedded into `out` first.

    `target` names a column of numbers in `labels` to learn in place of the label. A slide that
    cannot be read raises nothing: it is listed in the result's `failures`. `simulated` marks the
    report and the model card.
    """
    job = _check(SimpleNamespace(**locals()))
    options, labelled = job.options, job.labelled
    settings = asdict(options) | job.embedding | {"features": as_list(features), "slides": as_list(slides)}
    settings |= {"memory_gb": memory_gb, "tile_threshold": tile_threshold}
    inputs = {"labels": labels, "samples": samples, "tile_filter": tile_filter, "tile_scores": tile_scores}
    with OutputFolder(out, "histo train", settings=settings, inputs=inputs) as folder:
        how = job.pixels or job.embedding | {"device": device, "slurm": slurm}
        intake = open_source(features, slides, labelled.cases, folder, how, slide_mpp)
        intake.selection = job.selection
        rereads = load_architecture(options.architecture).rereads
        bags = intake.open_all(labelled.cases["slides"].tolist(), int(memory_gb * 1e9), rereads)
        trained = cross_validate(
            folder, labelled.cases, bags, intake, options, sheet=labelled.sheet, device=device, slurm=slurm
        )
        account = _write(folder, trained, labelled, intake, simulated)
    return Training(folder.root, trained.predictions, trained.metrics, account.headline(), intake.failures)


def check_training(labels: Sources, **options: Any) -> list[str]:
    """Make every check that `train_model` makes before its long work; give the slides it would use.

    The keywords are those of `train_model`, without `out`.
    """
    arguments = inspect.signature(train_model).bind_partial(labels, **options)
    arguments.apply_defaults()
    cases = _check(SimpleNamespace(**arguments.arguments)).labelled.cases
    return sorted(cases["slides"].explode())


@dataclass(frozen=True)
class _Job:
    options: TrainOptions
    labelled: Labelled
    selection: Selection
    embedding: dict[str, Any]
    pixels: Pixels | None


def _check(asked: SimpleNamespace) -> _Job:
    """Check the arguments of `train_model` against each other, and join the slides to the labels."""
    values: dict[str, Any] = vars(asked) | {
        "architecture": asked.architecture or default_architecture(asked.protocol),
        "include": tuple(as_list(asked.include)),
    }
    options = TrainOptions(**{field.name: values[field.name] for field in fields(TrainOptions)})
    if options.target and not load_architecture(options.architecture).takes_continuous:
        raise UsageError(f"--architecture {options.architecture} learns labels.\nLeave it, or --target, out.")
    embedding = {name: values[name] for name in EMBEDDING if values[name] is not None}
    if embedding and not as_list(asked.slides):
        raise UsageError(f"--{next(iter(embedding)).replace('_', '-')} applies only to --slides.")
    selection = open_selection(asked.tile_filter, asked.tile_scores, asked.tile_threshold)
    from_pixels = as_list(asked.slides) and options.architecture == "topk-rnn"
    pixels = _pixels(options, embedding, selection) if from_pixels else None
    find_devices("cpu" if asked.slurm else asked.device)
    slide_ids = find_slide_ids(asked.features, asked.slides)
    labelled = label_slides(
        asked.labels, slide_ids, samples=asked.samples, include=options.include, target=options.target
    )
    labelled.conflicts.extend(check_patients(labelled.cases))
    for line in labelled.notes:
        note(line)
    # A cohort that cannot be split is refused now, not after hours of embedding.
    split_cases(labelled.cases, options, set())
    return _Job(options, labelled, selection, embedding, pixels)


def _pixels(options: TrainOptions, embedding: dict[str, Any], selection: Selection) -> Pixels:
    """Give the settings of training from pixels, which has no features to filter or to freeze."""
    encoder, mpp = str(embedding.get("encoder", "resnet34")), embedding.get("mpp", 0.5)
    if selection.rule.source != "none" or Path(encoder).is_dir():
        raise UsageError(
            "topk-rnn trains its own encoder on --slides, so it takes no tile filter or trained extractor.\n"
            "To use one, run `histo embed` first and give --features."
        )
    weights = str(Path(embedding["weights"]).absolute()) if "weights" in embedding else None
    try:
        return Pixels(
            encoder=encoder,
            weights=weights,
            mpp=mpp,
            tissue="otsu" if options.protocol == "valieris" else "stain",
        )
    except ValueError:
        raise UsageError(f"--mpp is {mpp}.\nGive microns per pixel, such as 0.5.") from None


def _write(
    folder: OutputFolder, trained: Trained, labelled: Labelled, intake: Intake, simulated: bool
) -> Account:
    derived = depends_on_model(labelled.cases)
    account = Account(trained.info, trained.metrics, trained.predictions, folder.settings, derived, simulated)
    warnings = [*labelled.conflicts, *intake.warnings(), *twin_warnings(labelled.cases, intake.contents)]
    for line in warnings:
        warn(line)
    folder.json(MODEL_FILE, trained.info.model_dump())
    folder.json("metrics.json", trained.metrics)
    folder.table("predictions.tsv", trained.predictions)
    folder.table("splits.tsv", trained.splits.table())
    folder.table("slides.tsv", intake.table(labelled.cases))
    folder.table("unmatched.tsv", labelled.unmatched)
    folder.path("model-card.md").write_text(model_card(account), encoding="utf-8")
    write_report(folder, account, labelled.notes, warnings)
    folder.summary.update(
        headline=account.headline(), failed_slides=sorted(intake.failures), derived_from_model=derived
    )
    return account
