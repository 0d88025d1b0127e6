"""From labels and slides to a cross-validated model: `histo train`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from histo.hardware import find_devices
from histo.jobs import Slurm
from histo.models.base import load_architecture
from histo.tiles.selection import THRESHOLD, Selection, open_selection
from histo.training.card import Account, model_card
from histo.training.cohort import Intake
from histo.training.labelled import Labelled, depends_on_model, label_slides
from histo.training.model import MODEL_FILE, Pixels
from histo.training.options import TrainOptions, default_architecture
from histo.training.report import write_report
from histo.training.run import Trained, cross_validate, split_cases
from histo.training.sources import find_slide_ids, open_source
from histo.training.splits import FOLDS
from labels.core.errors import UsageError
from labels.core.files import PathLike, Sources, as_list
from labels.core.outputs import OutputFolder
from labels.core.progress import note, warn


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
    architecture = architecture or default_architecture(protocol)
    parts = tuple(as_list(include))
    options = TrainOptions(
        architecture, protocol, group_by, target, parts, sensitivity, folds, epochs, top_k, seed
    )
    scorer = load_architecture(architecture)
    if target and not scorer.takes_continuous:
        raise UsageError(f"--architecture {architecture} learns labels.\nLeave it, or --target, out.")
    given = {"encoder": encoder, "weights": weights, "mpp": mpp, "slide_mpp": slide_mpp}
    embedding: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if embedding and not as_list(slides):
        raise UsageError(f"--{next(iter(embedding)).replace('_', '-')} applies only to --slides.")
    selection = open_selection(tile_filter, tile_scores, tile_threshold)
    pixels = (
        _pixels(options, embedding, selection) if as_list(slides) and architecture == "topk-rnn" else None
    )
    find_devices("cpu" if slurm else device)
    labelled = label_slides(
        labels, find_slide_ids(features, slides), samples=samples, include=parts, target=target
    )
    for line in labelled.notes:
        note(line)
    # A cohort that cannot be split is refused now, not after hours of embedding.
    split_cases(labelled.cases, options, set())

    settings = asdict(options) | embedding | {"features": as_list(features), "slides": as_list(slides)}
    settings |= {"memory_gb": memory_gb, "tile_threshold": tile_threshold}
    inputs = {"labels": labels, "samples": samples, "tile_filter": tile_filter, "tile_scores": tile_scores}
    with OutputFolder(out, "histo train", settings=settings, inputs=inputs) as folder:
        embedding |= {"device": device, "slurm": slurm}
        intake = open_source(features, slides, labelled.cases, folder, pixels or embedding, slide_mpp)
        intake.selection = selection
        bags = intake.open_all(labelled.cases["slides"].tolist(), int(memory_gb * 1e9), scorer.rereads)
        trained = cross_validate(
            folder, labelled.cases, bags, intake, options, sheet=labelled.sheet, device=device, slurm=slurm
        )
        account = _write(folder, trained, labelled, intake, simulated)
    return Training(folder.root, trained.predictions, trained.metrics, account.headline(), intake.failures)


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
    warnings = [*labelled.conflicts, *intake.warnings()]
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
