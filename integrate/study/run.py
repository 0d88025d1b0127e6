"""`integrate run`: every stage of a study, in one folder."""

from dataclasses import dataclass
from pathlib import Path

from integrate.study.cohort import finish, prepare
from integrate.study.file import read_study
from integrate.study.report import study_report
from integrate.study.runner import Runner, Step
from labels.core.files import PathLike, safe_name
from labels.core.outputs import OutputFolder, locked


@dataclass(frozen=True)
class StudyResult:
    """`steps` are in the order of each cohort's stages. The `failed_slides` were left out."""

    folder: Path
    steps: list[Step]
    failed_slides: list[str]


def run_study(study: PathLike, *, out: PathLike, check: bool = False) -> StudyResult:
    """Run a study file, redoing only the stages whose inputs or settings changed.

    Every cohort's labels and evidence are made, and every join is checked, before any slide is embedded.
    `check` stops there.
    """
    plan, root = read_study(study), Path(out)
    runners = [Runner(plan, "", plan.cohort, root)]
    runners += [
        Runner(plan, name, keys, root / "external" / safe_name(name)) for name, keys in plan.external.items()
    ]
    if check:
        with locked(root):
            for runner in runners:
                prepare(runner)
        return _result(root, runners)
    with OutputFolder(root, "integrate run", settings=plan.shared, inputs={"study": study}) as folder:
        training, *externals = [prepare(runner) for runner in runners]
        model = finish(training)
        for external in externals:
            finish(external, model)
        result = _result(root, runners)
        study_report(plan, root, result.steps, result.failed_slides).save(folder.path("report.html"))
        folder.summary["failed_slides"] = result.failed_slides
    return result


def _result(root: Path, runners: list[Runner]) -> StudyResult:
    steps = [step for runner in runners for step in runner.steps]
    return StudyResult(root, steps, sorted({slide for runner in runners for slide in runner.failed_slides}))
