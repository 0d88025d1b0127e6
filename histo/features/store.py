"""The feature file: one HDF5 file for each slide.

Datasets: `features` (tiles x width), `coords` (tiles x 2; level-0 x and y of the top left) and, from a
trained extractor, `tile_scores` (tiles x classes, named in its attr `classes`) and `patients_seen`.
"""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from labels.core.errors import InputError
from labels.core.files import safe_name
from labels.core.outputs import FORMAT_VERSION, check_format

CHUNK_ROWS = 32


def feature_path(folder: Path, slide_id: str) -> Path:
    """Where a slide's features are in an output folder."""
    return folder / f"{safe_name(slide_id)}.h5"


class _PatientFile(io.FileIO):
    """A file that keeps a write error for later: HDF5 crashes the process if it meets one."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return 0

    def raise_error(self) -> None:
        if self.error:
            raise OSError(self.error.errno, self.error.strerror, str(self.name))


class FeatureWriter:
    """Appends batches to an open file, so that memory does not grow with the slide."""

    def __init__(self, file: h5py.File, disk: _PatientFile, classes: Sequence[str]) -> None:
        self._file, self._disk, self._classes = file, disk, list(classes)
        self.attrs = file.attrs
        self._datasets: dict[str, h5py.Dataset] = {}
        self.rows = 0

    def append(
        self, features: NDArray[Any], coords: NDArray[Any], scores: NDArray[Any] | None = None
    ) -> None:
        """Add some tiles; `scores` is needed if the file has classes."""
        arrays: dict[str, NDArray[Any]] = {
            "features": features.astype(np.float32, copy=False),
            "coords": coords.astype(np.int64),
        }
        if self._classes:
            arrays["tile_scores"] = np.asarray(scores, np.float32)
        for name, array in arrays.items():
            dataset = self._datasets[name] if name in self._datasets else self._create(name, array)
            dataset.resize(self.rows + len(array), axis=0)
            dataset[self.rows :] = array
            self._disk.raise_error()
        self.rows += len(features)

    def _create(self, name: str, like: NDArray[Any]) -> h5py.Dataset:
        width = like.shape[1]
        # The checksum turns a damaged byte into an error, where it would be a wrong number.
        dataset = self._datasets[name] = self._file.create_dataset(
            name, (0, width), like.dtype, maxshape=(None, width), chunks=(CHUNK_ROWS, width), fletcher32=True
        )
        if name == "tile_scores":
            dataset.attrs["classes"] = self._classes
        return dataset


@contextmanager
def write_features(
    path: Path, attrs: Mapping[str, Any], classes: Sequence[str] = (), patients_seen: Sequence[str] = ()
) -> Iterator[FeatureWriter]:
    """Write a feature file at `path`, which the caller moves into place when it is whole."""
    with _PatientFile(path, "w+") as disk:
        with h5py.File(disk, "w") as file:
            file.attrs.update({"format_version": FORMAT_VERSION, **attrs})
            if patients_seen:
                file.create_dataset("patients_seen", data=list(patients_seen), dtype=h5py.string_dtype())
            yield FeatureWriter(file, disk, classes)
        disk.raise_error()


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            if "format_version" in file.attrs:
                check_format(path, file.attrs["format_version"])
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(
            path,
            problem=f"the feature file is damaged ({error})",
            fix="Run `histo embed` again: it redoes damaged files and keeps the rest.",
        ) from error


def _plain_attrs(file: h5py.File) -> dict[str, Any]:
    return {
        name: value.item() if isinstance(value, np.generic) else value for name, value in file.attrs.items()
    }


def read_attrs(path: Path) -> dict[str, Any]:
    """A feature file's root attrs, as plain Python values."""
    with _opened(path) as file:
        return _plain_attrs(file)


def verify(path: Path) -> None:
    """Read every checksummed block, in bounded memory; raise if one is damaged."""
    with _opened(path) as file:
        for dataset in (file[name] for name in ("features", "coords", "tile_scores") if name in file):
            for start in range(0, len(dataset), 64 * CHUNK_ROWS):
                dataset[start : start + 64 * CHUNK_ROWS]
