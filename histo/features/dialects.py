"""One slide's features from our own files, or from CLAM, TRIDENT, STAMP, `.pt`, `.npy` and `.npz`."""

import functools
import math
import pickle
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from histo.features.space import FeatureSpace
from labels.core.errors import InputError
from labels.core.outputs import check_format

MOST_VALUES = 1_000_000_000
MOST_WIDTH = 16_384
STAMP_1_TILE_PX, STAMP_1_TILE_UM = 224, 256.0
#: TRIDENT names magnifications; by its convention 10x is one micron a pixel.
MPP_AT_1X = 10.0
REMAKE = "Copy or embed this slide again."
UNREADABLE = (
    OSError, EOFError, ValueError, KeyError, TypeError, RuntimeError,
    zipfile.BadZipFile, zlib.error, pickle.UnpicklingError,
)  # fmt: skip


@dataclass(frozen=True)
class FeatureFile:
    """Where a slide's features are: a file, and for an `.npz` the key inside it."""

    slide_id: str
    path: Path
    key: str | None = None
    #: Why the slide's latest embedding failed, if this file is left from an earlier one.
    outdated_by: str = ""


@dataclass(frozen=True)
class SlideFeatures:
    """A slide's tiles, with whatever its file says about where they lie."""

    features: np.ndarray
    space: FeatureSpace
    #: x and y of each tile's top left, in `unit`; None when the file has none.
    coords: np.ndarray | None = None
    #: `px` (level-0 pixels) or `um` (microns, as STAMP writes them).
    unit: str = "px"
    #: A tile's side in `unit`; None when the file does not say.
    tile_size: float | None = None
    #: The HDF5 file's root attributes, such as `bounds_x` and `slide_mpp`.
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def take(self, rows: np.ndarray | None) -> "SlideFeatures":
        """Keep the tiles at `rows`; None keeps all."""
        if rows is None:
            return self
        coords = None if self.coords is None else self.coords[rows]
        return replace(self, features=self.features[rows], coords=coords)


def read_slide(file: FeatureFile) -> SlideFeatures:
    """Read one slide, or raise `InputError` with the cause."""
    if file.outdated_by:
        problem = f"{file.slide_id} has features of an earlier run only; the last failed: {file.outdated_by}"
        raise InputError(file.path, problem=problem, fix="Run `histo embed` on it again.")
    try:
        slide = READERS[file.path.suffix.lower()](file)
    except UNREADABLE as error:
        cause = str(error).strip().partition("\n")[0][:160]
        problem = f"the features of {file.slide_id} cannot be read ({cause})"
        raise InputError(file.path, problem=problem, fix=REMAKE) from error
    if slide.coords is not None and len(slide.coords) != len(slide.features):
        problem = f"it has {len(slide.features)} rows of features but {len(slide.coords)} coordinates"
        raise InputError(file.path, problem=problem, fix=REMAKE)
    return slide


def _matrix_shape(file: FeatureFile, shape: tuple[int, ...], dtype: np.dtype) -> tuple[int, int]:
    """Check what a header claims before anything is allocated. A vector is one tile."""
    fix = "Give one matrix of numbers a slide: a row per tile, a column per feature."
    if not shape or math.prod(shape[:-2]) != 1 or dtype.kind not in "fiu":
        problem = f"{file.slide_id} holds {dtype} values of shape {shape}"
    elif math.prod(shape) == 0:
        problem, fix = f"{file.slide_id} has no tiles", "Check its tissue detection."
    elif math.prod(shape) > MOST_VALUES or shape[-1] > MOST_WIDTH:
        problem = (
            f"{file.slide_id} has shape {shape}; the limits are {MOST_VALUES:,} values "
            f"and {MOST_WIDTH:,} features"
        )
    else:
        return math.prod(shape[:-1]), shape[-1]
    raise InputError(file.path, problem=problem, fix=fix)


def _matrix(file: FeatureFile, stored: Any) -> np.ndarray:
    shape = _matrix_shape(file, stored.shape, stored.dtype)
    dtype = np.float16 if stored.dtype == np.float16 else np.float32
    return np.require(stored[...], dtype, ["C", "W", "E"]).reshape(shape)


def _bare(file: FeatureFile, stored: Any) -> SlideFeatures:
    features = _matrix(file, stored)
    return SlideFeatures(features, FeatureSpace(features.shape[1]))


def _read_npy(file: FeatureFile) -> SlideFeatures:
    with file.path.open("rb") as stream:
        return _read_array(file, stream)


def open_npz(path: Path) -> zipfile.ZipFile:
    """Open an archive once: its directory is as long as the cohort."""
    status = path.stat()
    return _open_npz(path, status.st_mtime_ns, status.st_size)


@functools.lru_cache(maxsize=4)
def _open_npz(path: Path, _modified: int, _size: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def _read_npz(file: FeatureFile) -> SlideFeatures:
    with open_npz(file.path).open(f"{file.key}.npy") as stream:
        return _read_array(file, stream)


def _read_array(file: FeatureFile, stream: IO[bytes]) -> SlideFeatures:
    npy = np.lib.format
    header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = header(stream)
    _matrix_shape(file, shape, dtype)
    stream.seek(0)
    return _bare(file, npy.read_array(stream, allow_pickle=False))


def _read_pt(file: FeatureFile) -> SlideFeatures:
    import torch

    # TRIDENT pickles a NumPy array; these names rebuild one and run nothing else.
    rebuild = np.empty(0).__reduce__()[0]
    allowed: list[Any] = [rebuild, (rebuild, "numpy.core.multiarray._reconstruct")]
    allowed += [np.ndarray, np.dtype, *(type(np.dtype(kind)) for kind in "efd")]
    try:
        with torch.serialization.safe_globals(allowed):
            stored = torch.load(file.path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ValueError("it is damaged, or holds objects that would run code") from error
    if isinstance(stored, torch.Tensor):
        stored = (stored if stored.dtype == torch.float16 else stored.float()).numpy(force=True)
    if not isinstance(stored, np.ndarray):
        raise TypeError(f"it holds a {type(stored).__name__}, not one tensor or array")
    return _bare(file, stored)


def _read_h5(file: FeatureFile) -> SlideFeatures:
    import h5py

    with h5py.File(file.path, "r", locking=False) as stored:
        name = next((name for name in ("features", "feats") if name in stored), None)
        if name is None:
            raise InputError(
                file.path,
                problem=f"it has no `features` or `feats` dataset, only {sorted(stored)}",
                fix="Give the folder of features, not that of patch coordinates.",
            )
        slide = replace(_bare(file, stored[name]), attrs=_attrs(stored))
        if "coords" in stored:
            slide = replace(slide, coords=_coords(file, stored["coords"]))
        if name == "feats":
            return _as_stamp(slide)
        if "format_version" in slide.attrs:
            return _as_own(file, slide)
        of_coords = _attrs(stored["coords"]) if "coords" in stored else {}
        return _as_trident_or_clam(slide, _attrs(stored[name]) | of_coords)


def _coords(file: FeatureFile, stored: Any) -> np.ndarray:
    shape = _matrix_shape(file, stored.shape, stored.dtype)
    return stored[...].reshape(shape)[:, :2]


def _attrs(node: Any) -> dict[str, Any]:
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in node.attrs.items()}


def _as_own(file: FeatureFile, slide: SlideFeatures) -> SlideFeatures:
    attrs = slide.attrs
    check_format(file.path, attrs["format_version"])
    space = slide.space.stating(attrs["encoder"], attrs["mpp"], attrs["tile_px"])
    arithmetic = "int8" if attrs.get("precision") == "int8" else "floating point"
    space = replace(space, stain=attrs.get("normalise"), arithmetic=arithmetic)
    return replace(slide, space=space, tile_size=float(attrs["tile_size_level0"]))


def _as_trident_or_clam(slide: SlideFeatures, attrs: dict[str, Any]) -> SlideFeatures:
    """CLAM's feature files state nothing, so all stays unknown."""
    power = attrs.get("target_magnification")
    mpp = MPP_AT_1X / float(power) if power else None
    space = slide.space.stating(attrs.get("encoder"), mpp, attrs.get("patch_size"))
    side = attrs.get("patch_size_level0")
    return replace(slide, space=space, tile_size=float(side) if side else None)


def _as_stamp(slide: SlideFeatures) -> SlideFeatures:
    attrs, coords = slide.attrs, slide.coords
    side = attrs.get("tile_size_um", attrs.get("tile_size") if "unit" in attrs else None)
    pixels = attrs.get("tile_size_px")
    if side is None and coords is not None:
        # Version 1 wrote pixels of a slide resized so that 224 of them span 256 microns.
        side, pixels = STAMP_1_TILE_UM, STAMP_1_TILE_PX
        coords = None if (coords % pixels).any() else coords * (side / pixels)
    if coords is None:
        return replace(slide, space=slide.space.stating(attrs.get("extractor")), coords=None)
    mpp = side / pixels if pixels else None
    space = slide.space.stating(attrs.get("extractor"), mpp, pixels)
    return replace(slide, space=space, coords=coords, unit="um", tile_size=float(side))


READERS: dict[str, Callable[[FeatureFile], SlideFeatures]] = {
    ".h5": _read_h5,
    ".hdf5": _read_h5,
    ".pt": _read_pt,
    ".npy": _read_npy,
    ".npz": _read_npz,
}
