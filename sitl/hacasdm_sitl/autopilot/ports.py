"""An autopilot's MAVLink links: what each has heard, what it streams, and what is routed between them."""

import functools
from collections.abc import Iterator, Sequence

from hacasdm_runtime.link.mavlink import V2_MAGIC, Decoder, Encoder, Framer, Message, mav, message_type
from hacasdm_runtime.link.messages import AUTOPILOT_COMPONENT, Heartbeat

_EARLY_S = 1e-4  # a message is not put off for a whole step by a rounding error


class Port:
    """One link. An `onboard` link leads to a companion computer; PX4 streams faster there."""

    def __init__(self, system_id: int, onboard: bool) -> None:
        self.onboard = onboard
        self.heard: set[tuple[int, int]] = set()  # systems and components
        self.hears_station = False
        self._encoder, self._framer = Encoder(system_id, AUTOPILOT_COMPONENT), Framer()
        self._outbox: list[bytes] = []
        self._intervals_s: dict[str, float] = {}
        self._due_s: dict[str, float] = {}

    def send(self, message: Message) -> None:
        """Queue one of the autopilot's own messages."""
        self._outbox.append(self._encoder.encode(message))

    def take(self) -> list[bytes]:
        """The frames queued since the last call."""
        frames, self._outbox = self._outbox, []
        return frames

    def stream(self, name: str, rate_hz: float, now_s: float) -> None:
        """Set one message's rate. Zero stops it."""
        if rate_hz > 0:
            self._intervals_s[name], self._due_s[name] = 1 / rate_hz, now_s
        else:
            self._due_s.pop(name, None)

    def due(self, now_s: float) -> list[str]:
        """The messages whose time has come. None is sent more than once a call."""
        names = [name for name, due_s in self._due_s.items() if due_s <= now_s + _EARLY_S]
        for name in names:
            self._due_s[name] = max(self._due_s[name] + self._intervals_s[name], now_s)
        return names

    def forget(self) -> None:
        """Lose routes and rates, as in a reboot."""
        self.heard.clear()
        self._due_s.clear()

    def route(self, data: bytes, ports: Sequence["Port"]) -> Iterator[Message]:
        """Forward what arrived here to those of `ports` that lead to its target, and yield what is the autopilot's."""
        system_id = self._encoder.system
        for frame in self._framer.feed(data):
            message = decode_any(frame)
            self.heard.add((message.source_system, message.source_component))
            self.hears_station |= type(message) is Heartbeat and message.type == mav.MAV_TYPE_GCS
            system, component = getattr(message, "target_system", 0), getattr(message, "target_component", 0)
            for port in ports:
                if port is not self and port._leads_to(system, component):
                    port._outbox.append(frame)
            if system in (0, system_id) and component in (0, AUTOPILOT_COMPONENT):
                yield message

    def _leads_to(self, system: int, component: int) -> bool:
        if system == self._encoder.system and component:
            return (system, component) in self.heard
        return any(system in (0, heard) for heard, _ in self.heard)


def decode_any(frame: bytes) -> Message:
    """The message in a sound frame, whatever its kind."""
    return _decoder(int.from_bytes(frame[7:10], "little") if frame[0] == V2_MAGIC else frame[5]).decode(frame)


def message_name(number: float) -> str:
    """What MAVLink calls the message with this id, or nothing."""
    definition = mav.mavlink_map.get(number)
    return definition.msgname if definition else ""


@functools.cache
def _decoder(number: int) -> Decoder:
    return Decoder([message_type(message_name(number))])
