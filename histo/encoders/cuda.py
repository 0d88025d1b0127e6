"""Inference on a GPU through torch."""

import threading
from contextlib import nullcontext
from typing import Any

import torch

from histo.slides.pyramid import Pixels
from labels.core.errors import UsageError

HALF_TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}


class TorchBackend:
    """Callers take turns on two CUDA streams, so that one batch uploads while another computes."""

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
        self._streams = [torch.cuda.Stream(self._device) if self._on_gpu else None for _ in range(2)]
        self._turns = threading.Semaphore(len(self._streams))
        self._launching = threading.Lock()

    def run(self, tiles: Pixels) -> Any:
        """The model's output for one or more tiles."""
        # Tiles travel as bytes, a quarter the size of floats; the module normalises them.
        batch = torch.from_numpy(tiles)
        batch = batch.pin_memory() if self._on_gpu else batch
        with self._turns:
            stream = self._streams.pop()
            try:
                with torch.cuda.stream(stream) if stream else nullcontext():
                    return self._forward(batch.to(self._device, non_blocking=True)).cpu().numpy()
            finally:
                self._streams.append(stream)

    def _forward(self, batch: torch.Tensor) -> torch.Tensor:
        half = HALF_TYPES.get(self.precision)
        mixed = torch.autocast(self._device.type, half, enabled=half is not None)
        with self._launching, torch.inference_mode(), mixed:
            return self._module(batch).float()
