"""Inference on a GPU through torch."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from histo.slides.pyramid import Pixels
from labels.core.errors import UsageError

HALF_TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}
STREAMS = 2


class TorchBackend:
    """Two threads with a CUDA stream each, so that one batch uploads while another computes.

    cuDNN plans afresh for each thread and each shape, so the threads last and every batch is padded to one
    size. That also keeps a tile's features from depending on its batch.
    """

    batch_size = 128

    def __init__(self, module: torch.nn.Module, precision: str, device: str) -> None:
        if precision == "int8":
            raise UsageError("--precision int8 runs on a CPU only. Leave it out, or add --device cpu.")
        self.precision = "fp16" if precision == "auto" else precision
        self._device = torch.device(device)
        self._module = module.eval().to(self._device, memory_format=torch.channels_last)
        self._on_gpu = self._device.type == "cuda"
        if self._on_gpu:
            torch.cuda.synchronize(self._device)
        self._threads = ThreadPoolExecutor(STREAMS, initializer=self._take_stream)
        self._launching = threading.Lock()

    def run(self, tiles: Pixels) -> Any:
        """The model's output for one or more tiles."""
        batches = np.split(tiles, range(self.batch_size, len(tiles), self.batch_size))
        return np.concatenate(list(self._threads.map(self._run_batch, batches)))

    def _take_stream(self) -> None:
        if self._on_gpu:
            torch.cuda.set_stream(torch.cuda.Stream(self._device))

    def _run_batch(self, tiles: Pixels) -> Any:
        # Tiles travel as bytes, a quarter the size of floats; the module normalises them.
        shape = (self.batch_size, *tiles.shape[1:])
        staged = torch.empty(shape, dtype=torch.uint8, pin_memory=self._on_gpu)
        # torch would spread this copy over every core, and spin on those that are decoding.
        staged.numpy()[: len(tiles)] = tiles
        batch = staged.to(self._device, non_blocking=True)
        half = HALF_TYPES.get(self.precision)
        mixed = torch.autocast(self._device.type, half, enabled=half is not None)
        with self._launching, torch.inference_mode(), mixed:
            output = self._module(batch)[: len(tiles)].float()
        return output.cpu().numpy()
