"""What one autopilot has said of itself, in the site's frame."""

import struct
from collections import deque
from math import dist, inf, isfinite, radians, remainder, tau
from typing import NamedTuple

from hacasdm_runtime.agent.clock import RemoteClock
from hacasdm_runtime.agent.firmware import FIRMWARES, PX4, Firmware
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.link import messages
from hacasdm_runtime.link.mavlink import Message, text_of
from hacasdm_runtime.link.messages import AUTOPILOT_COMPONENT, mav
from hacasdm_runtime.link.packets import Vector, printable

STALE_S = 0.5
SILENT_S = 3.0
JUMP_M = 0.75
FARTHEST_M = 500_000.0

_POSITION_FLAGS = mav.ESTIMATOR_VELOCITY_HORIZ | mav.ESTIMATOR_POS_HORIZ_ABS  # the same bits on both autopilots
_UNKNOWN_HEADING = 65535
_FASTEST_MPS = 100.0
_DOUBT_MPS2 = 8.0  # what it may have done between two samples


class Fix(NamedTuple):
    """An estimate of the vehicle's state."""

    time_s: float
    position: Vector
    velocity: Vector
    yaw: float


class Telemetry:
    """Listens to component 1 of one system, and to nothing else on the link."""

    def __init__(self, system_id: int, frame: Frame) -> None:
        self.system_id = system_id
        self.firmware: Firmware | None = None
        self.autopilot_type = self.vehicle_type = 0
        self.other_autopilot: int | None = None  # the id of one that is not ours
        self.heard_s: dict[type, float] = {}  # by message class
        self.mode = -1
        self.armed = False
        self.landed_state = mav.MAV_LANDED_STATE_UNDEFINED
        self.estimator_ok = False
        self.passes_prearm = True
        self.battery_pct = -1
        self.accuracy_m: float | None = None
        self.above_home_m = 0.0
        self.far_away = False
        self.complaint, self.complaint_s = "", -inf  # its newest warning
        self.parameters: dict[str, float] = {}
        self.positions = 0
        self.jumps = 0
        self.shift: Vector = (0.0, 0.0, 0.0)  # the sum of its jumps in flight, which `fix` leaves out
        self._frame = frame
        self._clock = RemoteClock()
        self._fixes: deque[Fix] = deque(maxlen=64)
        self._readers = {
            messages.Heartbeat: self._read_heartbeat,
            messages.GlobalPositionInt: self._read_position,
            messages.ExtendedSysState: self._read_landed_state,
            messages.EkfStatusReport: self._read_estimator,
            messages.EstimatorStatus: self._read_estimator,
            messages.SysStatus: self._read_system_status,
            messages.GpsRawInt: self._read_gps,
            messages.StatusText: self._read_text,
            messages.ParamValue: self._read_parameter,
        }
        self.kinds = tuple(self._readers)

    @property
    def reboots(self) -> int:
        """How often the autopilot's clock has started again."""
        return self._clock.restarts

    @property
    def airborne(self) -> bool:
        """Armed, and not known to be on the ground."""
        return self.armed and self.landed_state != mav.MAV_LANDED_STATE_ON_GROUND

    def hears(self, kind: type, now_s: float) -> bool:
        """Whether this message is still arriving."""
        return now_s - self.heard_s.get(kind, -inf) < SILENT_S

    def read(self, message: Message, now_s: float) -> None:
        """Take in a message of one of `kinds`."""
        kind = type(message)
        if message.source_component != AUTOPILOT_COMPONENT:
            return
        if message.source_system == self.system_id:
            self._readers[kind](message, now_s)
            self.heard_s[kind] = now_s
        elif kind is messages.Heartbeat and message.autopilot in FIRMWARES:
            self.other_autopilot = message.source_system

    def fix(self, at_s: float) -> Fix | None:
        """The state at a recent moment, or None if there is no good estimate near it."""
        if not (self.estimator_ok and self._fixes):
            return None
        fixes = reversed(self._fixes)
        nearest = other = next(fixes)
        for other in fixes:
            if nearest.time_s <= at_s or other.time_s <= at_s:
                break
            nearest = other
        span_s = at_s - nearest.time_s
        if abs(span_s) > STALE_S:
            return None
        (north, east, down), velocity, yaw = nearest[1:]
        if (gap_s := nearest.time_s - other.time_s) > 0.005:
            yaw += remainder(yaw - other.yaw, tau) * min(span_s / gap_s, 2.0)
        position = north + velocity[0] * span_s, east + velocity[1] * span_s, down + velocity[2] * span_s
        return Fix(at_s, position, velocity, remainder(yaw, tau))

    def accept_shift(self) -> None:
        """Take the estimate as it now stands."""
        self.shift = (0.0, 0.0, 0.0)
        self._fixes.clear()

    def _read_heartbeat(self, message: Message, now_s: float) -> None:
        self.firmware = FIRMWARES.get(message.autopilot, self.firmware)
        self.autopilot_type, self.vehicle_type = message.autopilot, message.type
        self.mode = message.custom_mode
        self.armed = bool(message.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
        if not self.armed and any(self.shift):
            self.accept_shift()

    def _read_position(self, message: Message, now_s: float) -> None:
        reboots = self.reboots
        time_s = self._clock.local_time(message.time_boot_ms / 1000, now_s)
        if self.reboots != reboots:
            self.estimator_ok = False
            self.parameters.clear()
            self.accept_shift()
        if not (message.lat or message.lon):  # sent before the first fix
            return
        self.positions += 1
        velocity = message.vx / 100, message.vy / 100, message.vz / 100
        if time_s is None or message.hdg == _UNKNOWN_HEADING or dist(velocity, (0, 0, 0)) > _FASTEST_MPS:
            return
        north, east, down = self._frame.to_ned(message.lat / 1e7, message.lon / 1e7, message.alt / 1000)
        position = north - self.shift[0], east - self.shift[1], down - self.shift[2]
        self.far_away = dist(position, (0, 0, 0)) > FARTHEST_M
        if not self.far_away:
            self.above_home_m = message.relative_alt / 1000
            fix = Fix(time_s, position, velocity, radians(message.hdg / 100))
            self._fixes.append(self._without_jump(fix, self._fixes[-1]) if self._fixes and self.airborne else fix)

    def _without_jump(self, fix: Fix, last: Fix) -> Fix:
        """The aircraft did not move when its estimate jumped, so the path that we and our peers see must not."""
        half_s = (fix.time_s - last.time_s) / 2
        (north, east, down), before, after = last.position, last.velocity, fix.velocity
        expected = (
            north + (before[0] + after[0]) * half_s,
            east + (before[1] + after[1]) * half_s,
            down + (before[2] + after[2]) * half_s,
        )
        if dist(expected, fix.position) < JUMP_M + _DOUBT_MPS2 * (2 * half_s) ** 2:
            return fix
        self.jumps += 1
        north, east, down = (
            old + seen - due for old, seen, due in zip(self.shift, fix.position, expected, strict=True)
        )
        self.shift = north, east, down
        return fix._replace(position=expected)

    def _read_landed_state(self, message: Message, now_s: float) -> None:
        self.landed_state = message.landed_state

    def _read_estimator(self, message: Message, now_s: float) -> None:
        self.estimator_ok = message.flags & _POSITION_FLAGS == _POSITION_FLAGS

    def _read_system_status(self, message: Message, now_s: float) -> None:
        self.battery_pct = message.battery_remaining
        failing = message.onboard_control_sensors_enabled & ~message.onboard_control_sensors_health
        self.passes_prearm = not failing & mav.MAV_SYS_STATUS_PREARM_CHECK

    def _read_gps(self, message: Message, now_s: float) -> None:
        has_fix = message.fix_type >= mav.GPS_FIX_TYPE_3D_FIX
        self.accuracy_m = min(message.h_acc / 1000, 100.0) if has_fix and message.h_acc else None

    def _read_text(self, message: Message, now_s: float) -> None:
        if message.severity <= mav.MAV_SEVERITY_WARNING:
            self.complaint, self.complaint_s = printable(text_of(message.text).encode()), now_s

    def _read_parameter(self, message: Message, now_s: float) -> None:
        name, value = text_of(message.param_id), message.param_value
        if self.firmware is PX4 and message.param_type == mav.MAV_PARAM_TYPE_INT32:  # its bytes, not its value
            (value,) = struct.unpack("<i", struct.pack("<f", value))
        if self.firmware and isfinite(value) and any(name in setting.units for setting in self.firmware.settings):
            self.parameters[name] = value
