"""OpenVINO, without its usage statistics."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any


def import_openvino() -> Any:
    """Import OpenVINO so that it reports nothing: importing it plainly sends an event."""
    # With its telemetry package unimportable, OpenVINO uses a stub that does nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    # Told of oneDNN's limit on instructions alone, OpenVINO still picks kernels beyond it, and fails.
    if limit := os.environ.get("ONEDNN_MAX_CPU_ISA"):
        os.environ.setdefault("OV_CPU_MAX_ISA", limit)
    return importlib.import_module("openvino")


def cache_root() -> Path:
    """Where converted networks are kept: GENOSLIDE_CACHE, or the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "genoslide")
    return Path(os.environ.get("GENOSLIDE_CACHE") or default)
