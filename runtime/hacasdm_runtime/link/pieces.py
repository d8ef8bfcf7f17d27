"""Bodies too long for one MAVLink frame. They go as V2_EXTENSION pieces, and then a message with their receipt."""

import hashlib
import struct
from collections import deque

from hacasdm_runtime.link.mavlink import CHECKSUM_SIZE, V2_HEADER_SIZE, V2_MAGIC, Message, mav
from hacasdm_runtime.link.messages import V2Extension

PIECE_SIZE = 249
MOST_PIECES = 16
LONGEST_BODY = MOST_PIECES * PIECE_SIZE
PIECE_TYPE = 0x8000
"""V2_EXTENSION's message type: the first of those that MAVLink leaves for local use."""

_RECEIPT = struct.Struct("<H8s")  # the body's length, and the start of its SHA-256
_PIECE_ID = mav.MAVLINK_MSG_ID_V2_EXTENSION.to_bytes(3, "little")
_CONTENT_AT = V2_HEADER_SIZE + 5  # after the type and the three targets


def cut(body: bytes, target_system: int = 0, target_component: int = 0) -> tuple[list[Message], bytes]:
    """The pieces of a body, and its receipt."""
    if len(body) > LONGEST_BODY:
        raise ValueError(f"a body of {len(body)} bytes is over the limit of {LONGEST_BODY}")
    starts = range(0, len(body), PIECE_SIZE)
    pieces = [V2Extension(PIECE_TYPE, 0, target_system, target_component, body[at : at + PIECE_SIZE]) for at in starts]
    return pieces, _receipt(body)


def _receipt(body: bytes) -> bytes:
    """What names a body. A signature on this covers the pieces too."""
    return _RECEIPT.pack(len(body), hashlib.sha256(body).digest())


class Joiner:
    """Keeps the last pieces that came on one link."""

    def __init__(self) -> None:
        self._frames: deque[bytes] = deque(maxlen=MOST_PIECES)

    def add(self, frame: bytes) -> None:
        """Take in a sound frame, if it is a piece."""
        if frame[7:10] == _PIECE_ID and frame[0] == V2_MAGIC and not frame[2]:
            self._frames.append(frame)

    def take(self, receipt: bytes) -> tuple[list[bytes], bytes] | None:
        """The frames and the body that a receipt is for, or None unless the last pieces make just that body."""
        length = int.from_bytes(receipt[:2], "little")
        frames = list(self._frames)[-length // PIECE_SIZE :]
        self._frames.clear()
        body = b"".join([frame[_CONTENT_AT:-CHECKSUM_SIZE].ljust(PIECE_SIZE, b"\0") for frame in frames])[:length]
        return (frames, body) if _receipt(body) == receipt.ljust(_RECEIPT.size, b"\0") else None
