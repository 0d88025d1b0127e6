"""The cache of encoders converted for OpenVINO. Once one is in it, torch is not imported."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from histo.encoders.source import EncoderSource
from labels.core.errors import UsageError
from labels.core.files import digest, publish, read_json, safe_name, write_json
from labels.core.progress import note
from labels.core.runtime import cache_root, import_openvino

RECIPE_VERSION = 2
"""Raise this when the same encoder would be converted differently."""


def compiled_model(source: EncoderSource, tile_px: int, *, int8: bool = False) -> Path:
    """The path of the encoder in OpenVINO's format, converting it if this is its first use."""
    openvino = import_openvino()
    key = digest([source.identity, tile_px, int8, openvino.__version__, RECIPE_VERSION])
    folder = cache_root() / "encoders" / f"{safe_name(source.identity)}-{key[:12]}"
    if not _is_whole(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Shards that start together convert it once between them.
        with FileLock(f"{folder}.lock"):
            if not _is_whole(folder):
                note(f"Preparing {source.identity} for this machine; later runs skip this.")
                _save(_quantised(source, tile_px) if int8 else _converted(source, tile_px), folder)
    return folder / "model.xml"


def _sizes(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in folder.glob("model.*")}


def _is_whole(folder: Path) -> bool:
    return (folder / "sizes.json").exists() and read_json(folder / "sizes.json") == _sizes(folder)


def _save(model: Any, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    (folder / "sizes.json").unlink(missing_ok=True)
    try:
        import_openvino().save_model(model, folder / "partial.xml", compress_to_fp16=False)
    except RuntimeError as error:
        raise OSError(f"The encoder could not be written to {folder}; GENOSLIDE_CACHE moves it") from error
    for suffix in ("bin", "xml"):
        publish(folder / f"partial.{suffix}", folder / f"model.{suffix}")
    write_json(folder / "sizes.json", _sizes(folder))


def _converted(source: EncoderSource, tile_px: int) -> Any:
    import torch

    module = source.build()
    example = torch.zeros(2, tile_px, tile_px, 3, dtype=torch.uint8)
    # What torch and OpenVINO warn of here concerns each other, not the user.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        exported = torch.export.export(module, (example,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
        return import_openvino().convert_model(exported, input=[([-1, tile_px, tile_px, 3], np.uint8)])


def _quantised(source: EncoderSource, tile_px: int) -> Any:
    model = import_openvino().Core().read_model(compiled_model(source, tile_px))
    try:
        from histo.encoders.int8 import quantise
    except ModuleNotFoundError:
        raise UsageError('--precision int8 needs the `int8` extra: pip install ".[int8]"') from None
    return quantise(model, tile_px)
