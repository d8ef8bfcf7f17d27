"""Range images as bytes: from a camera to its agent, and from a drone to its peers. docs/protocol.md has the layouts.

Each `unpack` raises `ValueError` on a wrong body.
"""

import struct
import zlib
from math import pi, remainder, tau
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.perception.range_image import CLEAR, COLUMNS, FULL_RANGE, ROWS, SECTORS, UNKNOWN, RangeImage

CAPTURE_TYPE = 0x8000
"""The payload type of the TUNNEL message with which a camera ends an image's pieces."""

_STEPS_PER_RAD = 1e4
_CAPTURE = struct.Struct("<Q3H")  # time in µs; view, vertical view and reach
_SHARED = struct.Struct("<H3i3h3H")  # age in ms, position, attitude; view, vertical view and reach
_RAW_DEFLATE = -11  # no header or checksum, and a window of 2 kB, which holds a whole image
_LEVEL, _MEMORY_LEVEL = 1, 5  # more of either only takes longer
_MEANINGFUL = bytes(code if code <= FULL_RANGE or code == CLEAR else UNKNOWN for code in range(256))


class Capture(NamedTuple):
    """An image as its camera knows it: a `RangeImage` without a pose, and on the camera's own clock."""

    time_s: float
    view_rad: float
    vertical_view_rad: float
    reach_m: float
    codes: NDArray[np.uint8]


def pack_capture(capture: Capture) -> bytes:
    """The body that a camera sends."""
    return _CAPTURE.pack(round(capture.time_s * 1e6), *_pack_lens(*capture[1:4])) + _deflate(capture.codes)


def unpack_capture(body: bytes) -> Capture:
    """Read a camera's body."""
    if len(body) < _CAPTURE.size:
        raise ValueError("not an image")
    time_us, view, vertical_view, reach = _CAPTURE.unpack_from(body)
    codes = _inflate(body[_CAPTURE.size :], planar=not vertical_view)
    return Capture(time_us / 1e6, *_unpack_lens(view, vertical_view, reach), codes)


def pack_image(image: RangeImage, now_s: float) -> bytes:
    """The body of an image packet sent at `now_s`."""
    position = [round(metres * 1000) for metres in image.position]
    attitude = [round(remainder(angle, tau) * _STEPS_PER_RAD) for angle in image.attitude]
    lens = _pack_lens(image.view_rad, image.vertical_view_rad, image.reach_m)
    return _SHARED.pack(round((now_s - image.time_s) * 1000), *position, *attitude, *lens) + _deflate(image.codes)


def unpack_image(body: bytes, sent_s: float) -> RangeImage:
    """An image that was sent at `sent_s` on the reader's clock."""
    if len(body) < _SHARED.size:
        raise ValueError("not an image")
    age_ms, north, east, down, roll, pitch, yaw, view, vertical_view, reach = _SHARED.unpack_from(body)
    return RangeImage(
        sent_s - age_ms / 1000,
        (north / 1000, east / 1000, down / 1000),
        (roll / _STEPS_PER_RAD, pitch / _STEPS_PER_RAD, yaw / _STEPS_PER_RAD),
        *_unpack_lens(view, vertical_view, reach),
        _inflate(body[_SHARED.size :], planar=not vertical_view),
    )


def _pack_lens(view_rad: float, vertical_view_rad: float, reach_m: float) -> tuple[int, int, int]:
    return round(view_rad * _STEPS_PER_RAD), round(vertical_view_rad * _STEPS_PER_RAD), round(reach_m * 100)


def _unpack_lens(view: int, vertical_view: int, reach: int) -> tuple[float, float, float]:
    if not (view and reach and vertical_view < pi * _STEPS_PER_RAD):
        raise ValueError("an image of no camera")
    return min(view / _STEPS_PER_RAD, tau), vertical_view / _STEPS_PER_RAD, reach / 100


def _deflate(codes: NDArray[np.uint8]) -> bytes:
    packer = zlib.compressobj(_LEVEL, zlib.DEFLATED, _RAW_DEFLATE, _MEMORY_LEVEL, zlib.Z_RLE)
    return packer.compress(codes.tobytes()) + packer.flush()


def _inflate(content: bytes, planar: bool) -> NDArray[np.uint8]:
    rows, columns = (1, SECTORS) if planar else (ROWS, COLUMNS)
    try:
        codes = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, rows * columns + 1)
    except zlib.error:
        raise ValueError("an image that cannot be decompressed") from None
    if len(codes) != rows * columns:
        raise ValueError("an image of another size")
    return np.ndarray((rows, columns), np.uint8, bytearray(codes.translate(_MEANINGFUL)))
