"""A fast MAVLink codec, built from pymavlink's message definitions. It reads versions 1 and 2, and writes 2.

A message is a plain struct with MAVLink's field names, all zero by default, and once decoded `source_system` and
`source_component`. Text and array fields are little-endian `bytes`: pass `array.tobytes()`, read with `np.frombuffer`.
"""

import functools
import re
import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
from fastcrc.crc16 import mcrf4xx
from pymavlink.dialects.v20 import ardupilotmega as mav

Message = Any
"""An instance of a class made by `message_type`."""

V1_MAGIC, V2_MAGIC = 0xFE, 0xFD
V1_HEADER_SIZE, V2_HEADER_SIZE, CHECKSUM_SIZE, SIGNATURE_SIZE = 6, 10, 2, 13
SIGNED_FLAG = 1

_V2_HEADER = struct.Struct("<7BHB")
_MAGIC = re.compile(rb"[\xfd\xfe]")
_CRC_EXTRA = {number: bytes([definition.crc_extra]) for number, definition in mav.mavlink_map.items()}


class _Layout(NamedTuple):
    number: int
    payload: struct.Struct
    kind: Any


_LAYOUTS: dict[type, _Layout] = {}


@functools.cache
def message_type(name: str) -> Any:
    """The class of the message that MAVLink calls `name`, such as "HEARTBEAT"."""
    number = getattr(mav, f"MAVLINK_MSG_ID_{name}")
    definition = mav.mavlink_map[number]
    codes = [
        f"{struct.calcsize(f'<{count}{code}')}s" if count else code
        for count, code in re.findall(r"(\d*)([a-zA-Z])", definition.unpacker.format)
    ]
    fields = [
        (field, Any, b"" if code[-1] == "s" else 0)
        for field, code in zip(definition.ordered_fieldnames, codes, strict=True)
    ]
    kind = msgspec.defstruct(name, [*fields, ("source_system", int, 0), ("source_component", int, 0)], gc=False)
    _LAYOUTS[kind] = _Layout(number, struct.Struct(f"<{''.join(codes)}BB"), kind)  # the source rides on the end
    return kind


def message_id(kind: type) -> int:
    """The number of a message class."""
    return _LAYOUTS[kind].number


def text_of(field: bytes) -> str:
    """A text field, without its padding."""
    return field.partition(b"\0")[0].decode(errors="replace")


class Encoder:
    """Turns messages into the MAVLink 2 frames of one component."""

    def __init__(self, system: int, component: int) -> None:
        self.system, self.component = system, component
        self._sequence = 0

    def encode(self, message: Message) -> bytes:
        """One frame."""
        number, payload, _ = _LAYOUTS[type(message)]
        return self.frame(number, payload.pack(*msgspec.structs.astuple(message))[:-2])

    def frame(self, number: int, payload: bytes, flags: int = 0) -> bytes:
        """The frame around a packed payload."""
        payload = payload.rstrip(b"\0") or b"\0"
        sequence = self._sequence
        self._sequence = (sequence + 1) & 255
        header = _V2_HEADER.pack(
            V2_MAGIC, len(payload), flags, 0, sequence, self.system, self.component, number & 0xFFFF, number >> 16
        )
        body = header + payload
        return body + mcrf4xx(body[1:] + _CRC_EXTRA[number]).to_bytes(2, "little")


def check_frame(data: bytes, start: int) -> tuple[int, bool | None]:
    """Where the frame at `start` would end, and whether it is sound: None if the dialect lacks its message."""
    if len(data) - start < V1_HEADER_SIZE + CHECKSUM_SIZE:
        return len(data) + 1, False
    if data[start] == V2_MAGIC:
        checksum_at = start + V2_HEADER_SIZE + data[start + 1]
        flags = data[start + 2]
        if flags > SIGNED_FLAG:
            return start + 1, False
        end = checksum_at + CHECKSUM_SIZE + flags * SIGNATURE_SIZE
        if end > len(data):
            return end, False
        extra = _CRC_EXTRA.get(data[start + 7] | data[start + 8] << 8 | data[start + 9] << 16)
    else:
        checksum_at = start + V1_HEADER_SIZE + data[start + 1]
        end = checksum_at + CHECKSUM_SIZE
        if end > len(data):
            return end, False
        extra = _CRC_EXTRA.get(data[start + 5])
    if extra is None:
        return end, None
    return end, mcrf4xx(data[start + 1 : checksum_at] + extra) == data[checksum_at] | data[checksum_at + 1] << 8


def is_signed(frame: bytes) -> bool:
    """Whether a sound frame carries a signature."""
    return frame[0] == V2_MAGIC and frame[2] == SIGNED_FLAG


class Framer:
    """Cuts a byte stream into sound frames. Noise, damage and cut frames cost no other frame."""

    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        """The frames that `data` completes."""
        data = self._unfinished + data
        frames = []
        start, size = 0, len(data)
        unfinished_at = size
        while start < size:
            if data[start] != V2_MAGIC:
                magic = _MAGIC.search(data, start)
                if magic is None:
                    break
                start = magic.start()
            end, sound = check_frame(data, start)
            if sound:
                frames.append(data[start:end])
                start, unfinished_at = end, size
            else:
                if end > size and start < unfinished_at:
                    unfinished_at = start  # waited for, unless a whole frame follows and shows that it was cut
                start += 1
        self._unfinished = data[unfinished_at:]
        return frames


class Decoder:
    """Turns bytes into messages of the given classes, and skips all others."""

    def __init__(self, kinds: Iterable[type]) -> None:
        self._layouts = {_LAYOUTS[kind].number: _LAYOUTS[kind] for kind in kinds}
        self._framer = Framer()

    def feed(self, data: bytes) -> list[Message]:
        """The messages that `data` completes."""
        return [message for frame in self._framer.feed(data) if (message := self.decode(frame)) is not None]

    def decode(self, frame: bytes) -> Message | None:
        """The message in one sound frame."""
        if frame[0] == V2_MAGIC:
            layout = self._layouts.get(frame[7] | frame[8] << 8 | frame[9] << 16)
            source, start = frame[5:7], V2_HEADER_SIZE
        else:
            layout = self._layouts.get(frame[5])
            source, start = frame[3:5], V1_HEADER_SIZE
        if layout is None:
            return None
        _, payload, kind = layout
        size = payload.size - 2
        return kind(*payload.unpack(frame[start : start + frame[1]][:size].ljust(size, b"\0") + source))
