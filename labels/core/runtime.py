"""OpenVINO, without its usage statistics."""

import importlib
import sys
from typing import Any


def import_openvino() -> Any:
    """Import OpenVINO so that it reports nothing: importing it plainly sends an event."""
    # With its telemetry package unimportable, OpenVINO uses a stub that does nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return importlib.import_module("openvino")
