"""One running autopilot, as the harness relays it to an agent."""

import math
import time

from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.mavlink import Encoder, Framer, Message, mav
from hacasdm_runtime.link.messages import AUTOPILOT_COMPONENT, Attitude, CommandLong, Heartbeat
from hacasdm_runtime.link.transports import open_link
from hacasdm_sitl.autopilot.estimator import Vector
from hacasdm_sitl.autopilot.ports import decode_any

_NAMES = {mav.MAV_AUTOPILOT_ARDUPILOTMEGA: "ArduPilot", mav.MAV_AUTOPILOT_PX4: "PX4"}
_HARNESS = 254, mav.MAV_COMP_ID_MISSIONPLANNER  # not 255: ArduPilot would miss it as its ground station
_WATCHED_HZ = {
    mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: 10,
    mav.MAVLINK_MSG_ID_ATTITUDE: 25,
    mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED: 1,
}
_SILENCE_S = 15.0
_LONGEST_GUESS_S = 0.3


class Remote:
    """The agent knows it as `drone_id`, whatever its own id: simulators all start as system 1."""

    def __init__(self, url: str, drone_id: int) -> None:
        if url.startswith(("/", ".")):
            raise InputError(
                f"--connect {url}: it arms what it finds and shows it a made-up world, so it takes no serial device"
            )
        self.url, self.link = url, open_link(url)
        self.name = ""  # once it has been heard
        self.armed = False
        self.attitude: Message = Attitude()
        self.shift: tuple[Frame, Frame] | None = None  # positions about the first are given about the second
        self._drone_id, self._own_id = drone_id, 0
        self._from_autopilot, self._from_agent, self._encoder = Framer(), Framer(), Encoder(*_HARNESS)
        self._encoders: dict[tuple[int, int], Encoder] = {}
        self._position: Message = None
        self._has_solution = self._relayed = False
        self._heard_s = self._position_s = self._attitude_s = self._asked_s = -math.inf
        self._for_agent: list[bytes] = []

    @property
    def has_position(self) -> bool:
        """Whether its estimator has a solution, and it streams all that the harness watches."""
        return self._has_solution and self._position is not None and self._attitude_s > -math.inf

    def place(self) -> Vector:
        """Latitude, longitude and altitude."""
        return self._position.lat * 1e-7, self._position.lon * 1e-7, self._position.alt * 1e-3

    def pose(self, frame: Frame) -> tuple[Vector, float]:
        """Position and yaw now, carried forward from the last reports."""
        now_s, report = time.monotonic(), self._position
        north, east, down = frame.to_ned(*self.place())
        ahead = 0.01 * min(now_s - self._position_s, _LONGEST_GUESS_S)
        yaw = self.attitude.yaw + self.attitude.yawspeed * min(now_s - self._attitude_s, _LONGEST_GUESS_S)
        return (north + ahead * report.vx, east + ahead * report.vy, down + ahead * report.vz), yaw

    def listen(self) -> None:
        """Read the link, and ask again for any stream that is missing."""
        now_s = time.monotonic()
        for frame in self._from_autopilot.feed(self.link.read()):
            message = decode_any(frame)
            if message.source_component == AUTOPILOT_COMPONENT:
                if type(message) is Heartbeat and not self._own_id and message.autopilot in _NAMES:
                    self._own_id, self.name = message.source_system, f"{_NAMES[message.autopilot]} at {self.url}"
                if message.source_system == self._own_id:
                    self._watch(message, now_s)
                    unchanged = self._own_id == self._drone_id and not self.shift
                    self._for_agent.append(frame if unchanged else self._renamed(message, self._own_id, self._drone_id))
        if self.name and now_s - self._heard_s > _SILENCE_S:
            raise InputError(f"--connect {self.url}: the autopilot has been silent for {_SILENCE_S:g} s")
        if now_s - self._asked_s > 1.0 and (not self.has_position or now_s - self._attitude_s > 1.0):
            self._asked_s = now_s
            self.link.send(self._encoder.encode(Heartbeat(type=mav.MAV_TYPE_GCS, autopilot=mav.MAV_AUTOPILOT_INVALID)))
            for number, rate_hz in _WATCHED_HZ.items() if self.name else ():
                self._command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, number, 1e6 / rate_hz)

    def take(self) -> bytes:
        """What it has sent since the last call."""
        frames, self._for_agent = self._for_agent, []
        return b"".join(frames)

    def give(self, data: bytes) -> None:
        """Pass on what the agent sends."""
        self._relayed = True
        if self._own_id != self._drone_id:
            messages = map(decode_any, self._from_agent.feed(data))
            data = b"".join(self._renamed(message, self._drone_id, self._own_id) for message in messages)
        self.link.send(data)

    def close(self) -> None:
        """Tell it to land if an agent left it flying, and let go of the link."""
        if self.armed and self._relayed:
            self._command(mav.MAV_CMD_NAV_LAND, 0, 0, 0, *[math.nan] * 4)
        self.link.close()

    def _watch(self, message: Message, now_s: float) -> None:
        self._heard_s = now_s
        match type(message).__name__:
            case "HEARTBEAT":
                self.armed = bool(message.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
            case "LOCAL_POSITION_NED":
                self._has_solution = True
            case "ATTITUDE" if math.isfinite(message.roll + message.pitch + message.yaw + message.yawspeed):
                self.attitude, self._attitude_s = message, now_s
            case "GLOBAL_POSITION_INT" if message.lat or message.lon:
                self._position, self._position_s = message, now_s
                if self.shift:
                    latitude, longitude, altitude = self.shift[1].to_global(*self.shift[0].to_ned(*self.place()))
                    message.lat, message.lon = round(latitude * 1e7), round(longitude * 1e7)
                    message.alt = round(altitude * 1e3)

    def _renamed(self, message: Message, old_id: int, new_id: int) -> bytes:
        if getattr(message, "target_system", 0) == old_id:
            message.target_system = new_id
        source = new_id, message.source_component
        return self._encoders.setdefault(source, Encoder(*source)).encode(message)

    def _command(self, number: int, *values: float) -> None:
        target = {"target_system": self._own_id, "target_component": AUTOPILOT_COMPONENT}
        self.link.send(self._encoder.encode(CommandLong(*values, command=number, **target)))
