"""An encoder ready to embed tiles, on the fastest back end for its device."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from histo.encoders.source import EncoderSource
from histo.hardware import cpu_count, find_devices
from histo.slides.pyramid import Pixels

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]
Features = NDArray[np.float32]


class Backend(Protocol):
    """Runs a model. `run` may be called from several threads."""

    precision: str
    batch_size: int
    """How many tiles to hand over at a time."""

    def run(self, tiles: Pixels) -> Features:
        """The model's output for one or more tiles."""


@dataclass(frozen=True)
class Encoder:
    """Embeds (n, tile_px, tile_px, 3) uint8 RGB tiles. It is thread-safe."""

    source: EncoderSource
    backend: Backend

    def embed(self, tiles: Pixels) -> Features:
        """A feature vector for each of one or more tiles."""
        return self.embed_and_score(tiles)[0]

    def embed_and_score(self, tiles: Pixels) -> tuple[Features, Features]:
        """The features, and a probability for each of `source.classes` (none but an extractor has any)."""
        output = self.backend.run(np.ascontiguousarray(tiles))
        width = output.shape[1] - len(self.source.classes)
        return output[:, :width], output[:, width:]


def device_for(precision: Precision, device: str) -> str:
    """int8 kernels exist only for the CPU, so it settles `auto`."""
    return "cpu" if (precision, device) == ("int8", "auto") else device


def load_encoder(
    source: EncoderSource,
    *,
    precision: Precision = "auto",
    device: str = "auto",
    tile_px: int = 224,
    threads: int | None = None,
) -> Encoder:
    """Make an encoder ready: `load_encoder(find_encoder("resnet34"))`.

    `auto` precision is fp16 on a GPU, bf16 on a CPU that has it, and otherwise fp32.
    """
    device = find_devices(device_for(precision, device))[0]
    if device == "cpu":
        from histo.encoders.cpu import OpenVinoBackend

        return Encoder(source, OpenVinoBackend(source, precision, tile_px, threads or cpu_count()))
    from histo.encoders.cuda import TorchBackend

    return Encoder(source, TorchBackend(source.build(), precision, device))
