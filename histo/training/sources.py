"""Where a command's tiles come from: feature files, or slides that are embedded first."""

from pathlib import Path
from typing import Any

import pandas as pd

from histo.features.dialects import FeatureFile
from histo.features.finding import find_features
from histo.training.cohort import Intake, describe_fault
from histo.training.model import Pixels
from labels.core.errors import UsageError
from labels.core.files import Sources, as_list
from labels.core.outputs import OutputFolder

#: The subfolder of --out that `--slides` are embedded into.
FEATURES = "features"


def find_slide_ids(features: Sources, slides: Sources) -> list[str]:
    """Name the slides on offer without reading one, so that joins are checked before long work."""
    if bool(as_list(features)) == bool(as_list(slides)):
        raise UsageError("Give either --features or --slides.")
    if as_list(features):
        return list(find_features(features))
    from histo.slides.finding import find_slides

    return list(find_slides(as_list(slides)))


def open_source(
    features: Sources,
    slides: Sources,
    cases: pd.DataFrame,
    folder: OutputFolder,
    how: Pixels | dict[str, Any],
    slide_mpp: float | None,
) -> Intake:
    """Make the slides of `cases` ready to read. `how` is for pixels, or the options of `embed_slides`."""
    if as_list(features):
        return Intake(find_features(features))
    wanted = set(cases["slides"].explode())
    if isinstance(how, Pixels):
        from histo.training.pixels import open_pixels

        return open_pixels(slides, wanted, how, slide_mpp, folder.checkpoints("tiles"))
    return _embed(slides, wanted, folder.root, how | {"slide_mpp": slide_mpp})


def _embed(slides: Sources, wanted: set[str], out: Path, options: dict[str, Any]) -> Intake:
    """Embed the `wanted` slides with the `options` of `embed_slides`; finished ones are reused."""
    from histo.embed import embed_slides
    from histo.features.store import feature_path
    from histo.slides.finding import find_slides

    paths = [path for slide_id, path in find_slides(as_list(slides)).items() if slide_id in wanted]
    folder = (out / FEATURES).absolute()
    rows = embed_slides(paths, out=folder, **options)
    done = rows["status"] == "done"
    return Intake(
        {name: FeatureFile(name, feature_path(folder, name)) for name in rows["slide_id"][done]},
        failures={row.slide_id: describe_fault(row) for row in rows[~done].itertuples()},
    )
