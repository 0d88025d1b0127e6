"""Read a batch of tiles for the encoder, here or in helper processes.

A GPU takes tiles from many cores, where threads would queue for Python's lock. A multiprocessing pool is
not used: it would run a caller's unguarded script again, and unpickle the pixels under that lock.
"""

import os
import socket
import subprocess
import sys
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from histo.slides.pyramid import Pixels
from histo.slides.reader import RECOPY, Slide
from histo.slides.stains import StainMethod, normalise_stain
from histo.slides.tissue import Mask, TissueRule, passes_at_full_size
from labels.core.errors import InputError


@dataclass(frozen=True)
class Request:
    """Which tiles to read, and what to do to them."""

    coords: NDArray[np.int64]
    size_level0: int
    tile_px: int
    tissue: TissueRule
    normalise: StainMethod


def read_batch(slide: Slide, request: Request) -> tuple[Mask, Pixels]:
    """Which of the tiles pass the full-size check, and the pixels of those that do."""
    tiles = slide.read_tiles(request.coords, request.size_level0, request.tile_px)
    kept = passes_at_full_size(tiles, request.tissue)
    tiles = tiles if kept.all() else tiles[kept]
    return kept, normalise_stain(tiles, request.normalise) if kept.any() else tiles


class Helpers:
    """As many reading processes as there are threads that call `read_batch` at once."""

    def __init__(self) -> None:
        self._idle: deque[_Helper] = deque()

    def read_batch(self, slide: Slide, request: Request) -> tuple[Mask, Pixels]:
        """What the function of this name gives, without holding Python's lock."""
        try:
            helper = self._idle.pop()
        except IndexError:
            helper = _Helper()
        try:
            answer = helper.ask(slide.path.absolute(), request)
        except (EOFError, ConnectionError):
            helper.stop()
            raise InputError(
                slide.path,
                problem="the process that was reading it ended, from damage or a lack of memory",
                fix=f"Run the command again with fewer --threads. If it recurs: {RECOPY}",
            ) from None
        self._idle.append(helper)
        if isinstance(answer, InputError):
            raise InputError(slide.path, problem=answer.problem, fix=answer.fix)
        return answer

    def close(self) -> None:
        """End the processes. No thread may still be reading."""
        while self._idle:
            self._idle.pop().stop()


class _Helper:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._messages = Connection(os.dup(self._socket.fileno()))
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        with theirs:
            # In a group of its own, Ctrl-C passes it by. It ends when this end of the socket closes.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                env=environment,
                process_group=0,
            )

    def ask(self, path: Path, request: Request) -> tuple[Mask, Pixels] | InputError:
        self._messages.send((path, request))
        if isinstance(kept := self._messages.recv(), InputError):
            return kept
        tiles = np.empty((kept.sum(), request.tile_px, request.tile_px, 3), np.uint8)
        unfilled = tiles.reshape(-1).data
        while unfilled:
            if not (received := self._socket.recv_into(unfilled, 0, socket.MSG_WAITALL)):
                raise EOFError
            unfilled = unfilled[received:]
        return kept, tiles

    def stop(self) -> None:
        self._messages.close()
        self._socket.close()
        self._process.kill()
        self._process.wait()


def _serve() -> None:
    link, messages, slide = socket.socket(fileno=0), Connection(os.dup(0)), None
    while True:
        path, request = messages.recv()
        try:
            if slide and slide.path != path:
                slide.close()
                slide = None
            slide = slide or Slide(path)
            kept, tiles = read_batch(slide, request)
        except InputError as error:
            messages.send(error)
            continue
        messages.send(kept)
        link.sendall(tiles.reshape(-1).data)
        # Its next batch lies elsewhere, and a full cache in each helper would add up to gigabytes.
        slide.forget()


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        _serve()
