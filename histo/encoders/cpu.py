"""Inference on a CPU through OpenVINO."""

import queue
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from histo.encoders.compiled import compiled_model
from histo.encoders.source import EncoderSource
from histo.slides.pyramid import Pixels
from labels.core.errors import UsageError
from labels.core.runtime import import_openvino

REQUEST_TILES = 4
"""Enough to reuse a layer's weights while they are in cache; more gains about 1%."""
ELEMENT_TYPES = {"fp32": "f32", "bf16": "bf16", "fp16": "f16", "int8": "f32"}


class OpenVinoBackend:
    """Each core runs the whole model on its own few tiles, so that cores never wait for each other."""

    batch_size = 4 * REQUEST_TILES

    def __init__(self, source: EncoderSource, precision: str, tile_px: int, threads: int) -> None:
        core = import_openvino().Core()
        self.precision = _choose_precision(precision, core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"))
        model = core.read_model(compiled_model(source, tile_px, int8=precision == "int8"))
        model.reshape([REQUEST_TILES, tile_px, tile_px, 3])
        options = {
            "INFERENCE_PRECISION_HINT": ELEMENT_TYPES[self.precision],
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": threads,
            # Pinning would put every shard on one machine onto the same first cores.
            "ENABLE_CPU_PINNING": False,
        }
        compiled = core.compile_model(model, "CPU", options)
        # One request more than there are cores, so that the next is always waiting.
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for _ in range(threads + 1):
            self._requests.put(compiled.create_infer_request())
        # OpenVINO's bindings deadlock if two threads make their first NumPy array at once.
        self._infer(np.zeros((1, tile_px, tile_px, 3), np.uint8))
        self._pool = ThreadPoolExecutor(threads + 1)

    def run(self, tiles: Pixels) -> NDArray[np.float32]:
        """The model's output for one or more tiles."""
        parts = np.split(tiles, range(REQUEST_TILES, len(tiles), REQUEST_TILES))
        return np.concatenate(list(self._pool.map(self._infer, parts)))

    def _infer(self, tiles: Pixels) -> Any:
        request = self._requests.get()
        try:
            request.get_input_tensor().data[: len(tiles)] = tiles
            request.start_async()
            request.wait()
            return request.get_output_tensor().data[: len(tiles)].astype(np.float32)
        finally:
            self._requests.put(request)


def _choose_precision(asked: str, capabilities: list[str]) -> str:
    if asked == "auto":
        return "bf16" if "BF16" in capabilities else "fp32"
    if asked in ("bf16", "fp16") and asked.upper() not in capabilities:
        raise UsageError(f"This CPU has no {asked} instructions. Use --precision auto or fp32.")
    return asked
