"""Turn `--features` paths into one file for each slide."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from histo.features.dialects import READERS, FeatureFile, open_npz
from labels.core.errors import InputError, UsageError
from labels.core.files import Sources, expand
from labels.core.ids import slide_id_of
from labels.core.tables import open_table

MOST_SLIDES = 200_000
#: How `safe_name` marks an id that it had to change.
RENAMED = re.compile(r"~[0-9a-f]{10}\.h5$")


def find_features(sources: Sources) -> dict[str, FeatureFile]:
    """Give each slide's features by slide id, in the order of the ids."""
    paths = expand(sources, READERS)
    # CLAM and TRIDENT keep coordinates without features in a `patches` folder beside the features.
    paths = [path for path in paths if path.parent.name != "patches"] or paths
    candidates = defaultdict(list)
    for path in paths:
        for file in _slides_in(path):
            candidates[file.slide_id].append(file)
    if not 0 < len(candidates) <= MOST_SLIDES:
        raise UsageError(f"--features holds {len(candidates):,} slides.\nGive from 1 to {MOST_SLIDES:,}.")
    files = {name: _only(candidates[name]) for name in sorted(candidates)}
    for folder in {file.path.parent for file in files.values() if file.path.suffix == ".h5"}:
        for name, problem in _failed_embeddings(folder).items():
            if name in files and files[name].path.parent == folder:
                files[name] = replace(files[name], outdated_by=problem)
    return files


def _failed_embeddings(folder: Path) -> dict[str, str]:
    """The cause for each slide that `histo embed` last failed at here; nothing in another tool's folder."""
    columns = ["slide_id", "status", "problem", "fingerprint"]
    if not (folder / "slides.tsv").is_file():
        return {}
    try:
        rows = open_table(folder / "slides.tsv", columns).read({name: name for name in columns})
    except InputError:
        return {}
    failed = rows[rows["status"] == "failed"]
    return dict(zip(failed["slide_id"], failed["problem"], strict=True))


def _slides_in(path: Path) -> Iterator[FeatureFile]:
    suffix = path.suffix.lower()
    if suffix not in READERS:
        fix = f"Give files ending in {', '.join(READERS)}, or their folder. Whole slides go to --slides."
        raise InputError(path, problem="this is not a file of features", fix=fix)
    if suffix != ".npz":
        yield FeatureFile(_stored_id(path) or slide_id_of(path.stem), path.absolute())
        return
    try:
        names = open_npz(path.absolute()).namelist()
    except zipfile.BadZipFile as error:
        raise InputError(path, problem="the archive is damaged or cut short", fix="Copy it again.") from error
    for key in (name.removesuffix(".npy") for name in names):
        yield FeatureFile(slide_id_of(key), path.absolute(), key)


def _stored_id(path: Path) -> str | None:
    if RENAMED.search(path.name):
        import h5py

        # A damaged file is reported, with its cause, when its tiles are read.
        with suppress(OSError, KeyError), h5py.File(path, "r", locking=False) as stored:
            return str(stored.attrs["slide_id"])
    return None


def _only(files: list[FeatureFile]) -> FeatureFile:
    """CLAM writes each slide twice; its HDF5 file also has the coordinates."""
    by_folder = {file.path.parent.name: file for file in files}
    if len(files) == 2 and set(by_folder) == {"h5_files", "pt_files"}:
        return by_folder["h5_files"]
    if len(files) > 1:
        raise InputError(
            files[0].path,
            problem=f"slide {files[0].slide_id} also has features in {files[1].path}",
            fix="Give --features the folder of one encoder, with one file a slide.",
        )
    return files[0]
