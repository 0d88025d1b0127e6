"""Decode JPEG and JPEG 2000 tiles straight to a smaller size, which skips most of the work."""

import struct

import imagecodecs
import numpy as np
import simplejpeg

from histo.slides.pyramid import Pixels

JPEG_START = b"\xff\xd8"
# Adobe's marker with transform 0: the samples are RGB, not the YCbCr a decoder assumes.
RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"

SIZ, COD, QCD, COMMENT, FIRST_TILE = 0xFF51, 0xFF52, 0xFF5C, 0xFF64, 0xFF90
LAYER_FIRST, LAST_RESOLUTION_FIRST_ORDER = 0, 2


def jpeg_prefix(tables: bytes | None, rgb: bool) -> bytes:
    """What a TIFF's abbreviated JPEG tiles need in front to be whole JPEG files."""
    return JPEG_START + (RGB_MARKER if rgb else b"") + (tables[2:-2] if tables else b"")


def decode_jpeg(data: bytes, prefix: bytes, height: int, width: int) -> Pixels:
    """Decode a tile at the smallest scale that has this size. Damaged data raises ValueError."""
    return simplejpeg.decode_jpeg(prefix + data[2:], min_height=height, min_width=width)


def decode_jpeg2000(data: bytes, shrink: int) -> Pixels:
    """Decode a tile `shrink` times smaller if its layout allows, and otherwise in full."""
    smaller = without_fine_detail(data, shrink.bit_length() - 1) if shrink > 1 else None
    return np.asarray(imagecodecs.jpeg2k_decode(smaller or data))


def jpeg2000_size(data: bytes) -> tuple[int, int]:
    """The width and height that a tile claims, in a bare codestream or a JP2 box."""
    width, height = struct.unpack_from(">2I", data, data.index(b"\xff\x4f\xff\x51") + 8)
    return width, height


def is_subsampled(data: bytes) -> bool:
    """Whether a JPEG 2000 codestream keeps some components at a lower resolution."""
    size = _main_header(data)[0].get(SIZ, b"")
    return max(size[37::3] + size[38::3], default=1) > 1


def without_fine_detail(data: bytes, halvings: int) -> bytes | None:
    """Rewrite a codestream's header so that it describes only its coarser wavelet levels.

    imagecodecs has no option for this, and Pillow's holds the GIL. The packets of the finest
    levels must come last, where the decoder leaves them unread; None is returned otherwise.
    """
    markers, body = _main_header(data)
    if set(markers) - {COMMENT} != {SIZ, COD, QCD} or not _is_one_plain_tile_part(body):
        return None
    size, coding, steps = bytearray(markers[SIZ]), bytearray(markers[COD]), markers[QCD]
    order, layers, _, levels = struct.unpack_from(">BHBB", coding, 1)
    width, height, left, top, tile_width, tile_height = struct.unpack_from(">6I", size, 2)
    fine_last = order <= LAST_RESOLUTION_FIRST_ORDER and (order != LAYER_FIRST or layers == 1)
    one_tile = not (left or top) and tile_width >= width and tile_height >= height
    if not (fine_last and one_tile) or levels < halvings:
        return None
    reduced = [-(-side >> halvings) for side in (width, height)]
    struct.pack_into(">6I", size, 2, *reduced, 0, 0, *reduced)
    coding[5] -= halvings
    if coding[0] & 1:  # one precinct size a level
        del coding[-halvings:]
    bytes_per_band = {0: 1, 1: 0, 2: 2}[steps[0] & 3]
    steps = steps[: len(steps) - 3 * halvings * bytes_per_band]
    parts = ((SIZ, size), (COD, coding), (QCD, steps))
    return data[:2] + b"".join(struct.pack(">HH", m, len(p) + 2) + p for m, p in parts) + body


def _main_header(data: bytes) -> tuple[dict[int, bytes], bytes]:
    markers: dict[int, bytes] = {}
    at = 2
    while data.startswith(b"\xff\x4f") and at + 4 <= len(data):
        marker, length = struct.unpack_from(">HH", data, at)
        if marker == FIRST_TILE:
            return markers, data[at:]
        markers[marker] = data[at + 4 : at + 2 + length]
        at += 2 + length
    return {}, data


def _is_one_plain_tile_part(body: bytes) -> bool:
    length = int.from_bytes(body[6:10])
    return body[12:14] == b"\xff\x93" and length in (0, len(body) - 2)
