"""The way of one cohort through a study: genomics and checks first, then the long work."""

from dataclasses import dataclass
from pathlib import Path

import histo
import labels
from integrate.audit.annotations import read_annotations
from integrate.audit.cohort import join_by_sample
from integrate.audit.evidence import load_evidence
from integrate.study.file import Options
from integrate.study.runner import Runner
from labels.core.errors import InputError
from labels.core.files import Source, as_list
from labels.core.ids import SLIDE_COLUMNS
from labels.core.progress import note, warn
from labels.core.samples import read_samples
from labels.core.stages import read_labels, read_predictions, stage_files
from labels.core.tables import open_table

_LABEL_INPUTS = ("mutations", "germline", "segments", "spectra", "sv", "evidence")
_EMBEDDING = ("encoder", "weights", "mpp", "tile_px", "tissue", "normalise", "precision", "regions")
_SCREEN_INPUTS = ("mutations", "germline", "segments", "sv", "bam", "methylation", "expression")


@dataclass(frozen=True)
class Checked:
    """A cohort whose inputs have all been read and joined."""

    runner: Runner
    labels: list[Path]
    evidence: list[Path]
    slides: list[Path]


def prepare(runner: Runner) -> Checked:
    """Make the cohort's evidence and labels, and check all that the long work will need."""
    evidence = _screen(runner)
    truth = _label(runner, evidence)
    note("\n== checks" + (f" ({runner.name})" if runner.name else ""))
    if truth:
        _check_audit(runner, truth, evidence)
    slides = _usable_slides(runner)
    if not runner.name:
        used = histo.check_training(**runner.options("train", labels=truth, **_tiles(runner.inputs)))
        slides = {slide_id: slides[slide_id] for slide_id in used if slide_id in slides}
    else:
        _check_external(runner, truth, list(slides))
    return Checked(runner, truth, evidence, list(slides.values()))


def finish(checked: Checked, model: Path | None = None) -> Path:
    """Embed, train (or predict with `model`), explain and audit. Returns the model."""
    runner, truth, evidence = checked.runner, checked.labels, checked.evidence
    tiles = _tiles(runner.inputs)
    if "slides" in tiles:
        slides = checked.slides
        tiles = {"features": runner.embed(slides)} if _needs_embedding(runner) else {"slides": slides}
    scored = (
        runner.run("predict", model=model, samples=_slide_sheets(runner, truth), **tiles)
        if model
        else runner.run("train", labels=truth, **tiles)
    )
    model, predictions = model or scored, scored / "predictions.tsv"
    pictures = None
    can_draw = "features" in tiles or runner.study.learns_from_pixels
    if can_draw and (checked.slides or "explain" in runner.study.stages):
        features, shown = tiles.get("features"), [path for path in checked.slides if path.exists()]
        pictures = runner.run("explain", model=model, slides=shown, labels=truth, features=features)
    external_truth = truth if runner.name else None
    if truth and (evidence or runner.options("audit").get("annotations")):
        audit = runner.run(
            "audit", predictions=predictions, evidence=evidence, labels=external_truth, explanations=pictures
        )
        if "discover" in runner.study.stages and not runner.name:
            runner.run("discover", cases=audit / "cases.tsv")
    elif external_truth:
        _evaluate(runner, predictions, truth)
    else:
        note("\nNo audit: that needs labels, and a screen, evidence or annotations.")
    if "profile" in runner.study.stages and not runner.name:
        runner.run("profile", predictions=predictions, evidence=evidence)
    return model


def _evaluate(runner: Runner, predictions: Path, truth: list[Path]) -> None:
    """An external cohort with nothing to audit against still shows how well the model travels."""
    sheet = read_samples(runner.inputs.get("samples"))
    known, called = read_labels(truth, sheet), read_predictions(predictions, sheet)
    called = called[sheet.include(called, runner.options("evaluate").get("include")) & (called["call"] != "")]
    scored = known["sample_id"].isin(join_by_sample(called, known, sheet).matched.values())
    if {"positive", "negative"} <= set(known["label"][scored]):
        table = known[["patient_id", "sample_id", "label"]]
        runner.run("evaluate", predictions=predictions, truth=table, column="label", positive="positive")
    else:
        note("\nNo evaluation: that needs a positive and a negative tumour with a call.")


def _screen(runner: Runner) -> list[Path]:
    given = runner.inputs.get("evidence", [])
    biomarker = runner.study.stages.get("screen", {}).get("biomarker", runner.study.biomarker)
    about_genes = biomarker and labels.load_biomarker(biomarker).kind in ("biallelic_mutation", "gene_loss")
    wanted = about_genes or "screen" in runner.study.stages
    if not (biomarker and wanted and runner.inputs.keys() & _SCREEN_INPUTS):
        return given
    return [*given, runner.run("screen", biomarker=biomarker) / "evidence.tsv"]


def _label(runner: Runner, evidence: list[Path]) -> list[Path]:
    biomarker = runner.study.biomarker
    if (
        "labels" in runner.inputs
        or not biomarker
        or (runner.name and not runner.inputs.keys() & _LABEL_INPUTS)
    ):
        return runner.inputs.get("labels", [])
    # Only a biomarker that is made of evidence may see any, or the audit would not be independent.
    defining = evidence if labels.load_biomarker(biomarker).kind == "gene_loss" else None
    return [runner.run("labels", biomarker=biomarker, evidence=defining) / "labels.tsv"]


def _tiles(inputs: Options) -> Options:
    """With both, the features are trained on and the slides serve the pictures."""
    return {name: inputs[name] for name in ["features" if "features" in inputs else "slides"]}


def _needs_embedding(runner: Runner) -> bool:
    """Otherwise training or prediction takes the slides itself."""
    study = runner.study
    if not runner.name or study.learns_from_pixels:
        return not study.learns_from_pixels
    # Only the model knows how ready-made features were embedded; the default encoder may be as wide.
    as_the_model = "features" in study.cohort and not runner.options("embed").keys() & _EMBEDDING
    return not (as_the_model or study.stages.get("predict", {}).get("early_stop"))


def _usable_slides(runner: Runner) -> dict[str, Path]:
    if "slides" not in runner.inputs:
        return {}
    found, faults = histo.check_slides(runner.inputs["slides"], **runner.options("embed"))
    if len(faults) == len(found):
        slide_id, cause = next(iter(faults.items()))
        raise InputError(
            found[slide_id], problem=cause, fix=f"None of the {len(found):,} slides can be used."
        )
    for slide_id, cause in faults.items():
        warn(f"{slide_id} will fail: {cause}")
    return found


def _check_audit(runner: Runner, truth: list[Path], evidence: list[Path]) -> None:
    options, remarks = runner.options("audit"), list[str]()
    if "discover" in runner.study.stages and not (runner.name or evidence or options.get("annotations")):
        raise InputError(
            runner.study.path,
            problem="[discover] starts from an audit, and there is nothing to audit against",
            fix="Give [cohort] evidence or annotations, or remove [discover].",
        )
    sheet = read_samples(options.get("samples"))
    cases = read_labels(truth, sheet)
    read_annotations(options.get("annotations"), cases, sheet, remarks)
    if "evidence" in runner.inputs:
        included = sheet.include(cases, options.get("include"))
        load_evidence(evidence, cases[included], sheet, remarks)
    for line in remarks:
        note(line)


def _slide_sheets(runner: Runner, truth: list[Path]) -> list[Source] | None:
    """Prediction reads no labels, so those that say whose each slide is go to it as a sample sheet."""
    naming = [
        file for file in stage_files(truth, "labels.tsv") if open_table(file, ["label"]).find(*SLIDE_COLUMNS)
    ]
    return [*as_list(runner.options("predict").get("samples")), *naming] or None


def _check_external(runner: Runner, truth: list[Path], slide_ids: list[str]) -> None:
    names = list(histo.find_features(runner.inputs["features"])) if "features" in runner.inputs else slide_ids
    if not truth:
        return
    sheet = read_samples(_slide_sheets(runner, truth))
    cases = read_labels(truth, sheet)
    join = sheet.join(names, cases[sheet.include(cases, runner.inputs.get("include"))])
    note(join.summary("Slides"))
    if not join.matched:
        raise InputError(
            runner.study.path,
            problem=f"no slide of [external.{runner.name}] joins a label, so it cannot be scored",
            fix="Give samples, a sheet with slide_id and sample_id.",
        )
