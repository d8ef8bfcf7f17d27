"""Flying a drone's own log again: a new agent hears what that one heard, and their setpoints are compared."""

from collections.abc import Iterable
from itertools import zip_longest
from math import inf

from hacasdm_runtime.agent import recording
from hacasdm_runtime.agent.core import Agent
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link import messages
from hacasdm_runtime.link.mavlink import Decoder, Message, is_signed
from hacasdm_runtime.link.packets import Kind
from hacasdm_runtime.link.swarm import kind_of, resign
from hacasdm_runtime.link.tlog import Channel, Record, TlogReader, TlogWriter
from hacasdm_runtime.model.bundle import Bundle

_STAND_IN_SECRET = bytes(32)
_COMMANDED = ("x", "y", "z", "vx", "vy", "vz", "afx", "afy", "afz", "yaw_rate")


def fly_again(log: TlogReader, header: recording.Header, bundle: Bundle) -> tuple[list[float], int]:
    """How far each setpoint is from the logged one, and how many were logged in a last tick that is cut short.

    A setpoint that only one of the two agents made is infinitely far.
    """
    try:
        site = header.site(_STAND_IN_SECRET)
        agent = Agent(site, header.drone_id, bundle, 0.0, options=header.options, nonce=header.nonce)
    except (ValueError, LookupError) as error:
        raise InputError(f"cannot be flown again: {error}") from None
    agent.record(TlogWriter(echo := _Echo(), 0.0))
    decoder = Decoder([messages.Tunnel, messages.SetPositionTargetLocalNed])
    start_us, logged, differences = next(iter(log)).time_us, [], []
    for time_us, channel, frame in log:
        now_s = (time_us - start_us) / 1e6
        if channel == Channel.AUTOPILOT:
            agent.receive_autopilot(frame, now_s)
        elif channel == Channel.CAMERA:
            agent.receive_camera(frame, now_s)
        elif channel == Channel.RADIO:  # its signature was checked in flight, or it would not be in the log
            agent.receive_radio(resign(frame, _STAND_IN_SECRET), now_s)
        elif type(message := decoder.decode(frame)) is messages.SetPositionTargetLocalNed:
            logged.append(message)
        elif message and message.payload_type == recording.STOP_TYPE:
            agent.stop(now_s)
        elif message and message.payload_type == recording.BARRED_TYPE:
            agent.bar(message.payload[: message.payload_length].decode(errors="replace"), now_s)
        elif is_signed(frame) and kind_of(frame) == Kind.STATE:  # which ends each tick
            agent.tick(now_s)
            for then, now in zip_longest(logged, _setpoints(TlogReader(echo.last), decoder)):
                differences.append(_difference(then, now) if then and now else inf)
            logged.clear()
    return differences, len(logged)


class _Echo:
    """A log that keeps only what was last written."""

    last = b""

    def write(self, data: bytes, /) -> None:
        self.last = data


def _difference(logged: Message, replayed: Message) -> float:
    return max(abs(getattr(logged, name) - getattr(replayed, name)) for name in _COMMANDED)


def _setpoints(records: Iterable[Record], decoder: Decoder) -> list[Message]:
    decoded = (decoder.decode(record.frame) for record in records)
    return [message for message in decoded if type(message) is messages.SetPositionTargetLocalNed]
