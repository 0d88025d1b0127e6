"""Find slide files and name them."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from labels.core.errors import InputError
from labels.core.files import PathLike, Sources, as_list, expand
from labels.core.ids import SLIDE_SUFFIXES, slide_id_of

QC_SUFFIX = ".qc.jpg"


def find_slides(paths: PathLike | Sequence[PathLike]) -> dict[str, Path]:
    """Map slide id to file, in order of id, for files and for folders searched to any depth.

    The id is the file's name without its extension. The files of one DICOM series are one
    slide, named after their folder.
    """
    given = [Path(path) for path in as_list(paths)]
    series_in = functools.cache(_dicom_slides)
    slides: dict[str, Path] = {}
    for file in (file for path in given for file in _slide_files(path)):
        if file.suffix.lower() == ".dcm":
            name, path = series_in(file.parent)[file.name]
        else:
            name, path = slide_id_of(file.name), file
        if slides.setdefault(name, path).resolve() != path.resolve():
            raise InputError(
                path,
                problem=f"its slide id, {name}, is also that of {slides[name]}",
                fix="Rename one of them, or leave one out.",
            )
    return dict(sorted(slides.items()))


def find_region_files(paths: Sources, slides: Mapping[str, Path]) -> dict[str, Path]:
    """Each slide's GeoJSON, named after its id or its file. One file for one slide needs no such name."""
    files = expand(paths, (".geojson", ".json"))
    if len(files) == len(slides) == 1 and not Path(as_list(paths)[0]).is_dir():
        return dict.fromkeys(slides, files[0])
    ids = {path.name: slide_id for slide_id, path in slides.items()}
    found: dict[str, Path] = {}
    for file in files:
        stem = Path(file.name.removesuffix(".gz")).stem
        slide_id = ids.get(stem, stem)
        if slide_id in slides and found.setdefault(slide_id, file) != file:
            raise InputError(
                file,
                problem=f"{found[slide_id]} also outlines {slide_id}",
                fix="Keep one file for each slide.",
            )
    return found


def _slide_files(path: Path) -> list[Path]:
    # A link whose target has gone is one bad slide, which must not stop the others.
    if not os.path.lexists(path):
        raise InputError(path, problem="there is no such file or folder", fix="Check the path.")
    files = list(_walk(path)) if path.is_dir() else [path]
    if not files:
        kinds = " ".join(sorted(SLIDE_SUFFIXES))
        raise InputError(path, problem="the folder holds no slides", fix=f"Slides end in {kinds}.")
    return files


def _walk(folder: Path) -> Iterator[Path]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and f"{name}.mrxs" not in names
            and os.path.realpath(Path(parent, name)) not in seen
        )
        # A Hamamatsu VMS slide keeps its pixels in JPEG files that begin with its name.
        vms = tuple(name[:-4] for name in names if name.lower().endswith(".vms"))
        for name in sorted(names):
            suffix = Path(name).suffix.lower()
            companion = name.endswith(QC_SUFFIX) or (suffix == ".jpg" and name.startswith(vms))
            if suffix in SLIDE_SUFFIXES and not name.startswith(".") and not companion:
                yield Path(parent, name)


def _dicom_slides(folder: Path) -> dict[str, tuple[str, Path]]:
    """For each DICOM file in a folder, its slide's id and the file that stands for the slide."""
    from histo.slides.scanners import dicom_series

    series: dict[str, list[Path]] = {}
    for file in sorted(f for f in folder.iterdir() if f.suffix.lower() == ".dcm"):
        series.setdefault(dicom_series(file) or file.name, []).append(file)
    several = [files for files in series.values() if len(files) > 1]
    return {
        file.name: (folder.resolve().name if [files] == several else files[0].stem, files[0])
        for files in series.values()
        for file in files
    }
