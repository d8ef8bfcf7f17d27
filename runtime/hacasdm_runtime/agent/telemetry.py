"""What one autopilot has said of itself, in the site's frame."""

import struct
from math import dist, inf, isfinite, radians

from hacasdm_runtime.agent.accuracy import Receiver
from hacasdm_runtime.agent.attitudes import Attitudes
from hacasdm_runtime.agent.battery import ChargeGauge
from hacasdm_runtime.agent.clock import RemoteClock
from hacasdm_runtime.agent.estimates import Estimates, Fix
from hacasdm_runtime.agent.firmware import FIRMWARES, PX4, PX4_VIBRATION_PER_RMS, Firmware
from hacasdm_runtime.agent.parameters import quantities
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.link import messages
from hacasdm_runtime.link.mavlink import Message, text_of
from hacasdm_runtime.link.messages import AUTOPILOT_COMPONENT, COMPANION_COMPONENT, mav
from hacasdm_runtime.link.packets import Vector, printable

SILENT_S = 3.0
DOUBTED_S = 3.0
"""In flight, positions are still used for this long after the estimator has disowned them: long enough to stop."""
FARTHEST_M = 500_000.0

_POSITION_FLAGS = mav.ESTIMATOR_VELOCITY_HORIZ | mav.ESTIMATOR_POS_HORIZ_ABS  # the same bits on both autopilots
_UNKNOWN = 65535
_FASTEST_MPS = 100.0
_LEAST_VOLTS = 2.5  # below this, no pack is being measured
_LONGEST_ROUND_TRIP_S = 30.0  # a later answer is to some earlier agent
_SWITCHING_RECEIVERS = (1, 2)  # GPS_AUTO_SWITCH: use the best; blend


def timesync_request(now_s: float) -> Message:
    """A question whose answer gives the round trip. Its last digits tell that from answers to others on the link."""
    return messages.Timesync(tc1=0, ts1=1000 * round(1e6 * now_s) + COMPANION_COMPONENT)


class Telemetry:
    """Listens to component 1 of one system, and to nothing else on the link."""

    def __init__(self, system_id: int, frame: Frame) -> None:
        self.system_id = system_id
        self.firmware: Firmware | None = None
        self.autopilot_type = self.vehicle_type = 0
        self.other_autopilot: int | None = None  # the id of one that is not ours
        self.signs = False  # its frames are signed, so it may be ignoring ours
        self.heard_s: dict[type, float] = {}  # by message class
        self.answered_s = -inf  # when it last answered a `timesync_request`
        self.mode = -1
        self.armed = False
        self.landed_state = mav.MAV_LANDED_STATE_UNDEFINED
        self.estimator_ok = False
        self.doubted_s = -inf  # when the estimator last disowned its position
        self.passes_prearm = True
        self.sound_sensors = self.failing_sensors = 0  # bits of MAV_SYS_STATUS_SENSOR
        self.battery_pct = -1
        self.counts_charge = False  # so that `battery_pct` will be known in flight too
        self.battery_volts: float | None = None
        self.accuracy_m: float | None = None
        self.above_home_m = 0.0
        self.far_away = False
        self.complaint, self.complaint_s = "", -inf  # its newest warning
        self.parameters: dict[str, float] = {}
        self.settings: dict[str, float] = {}  # the same by quantity, in SI units
        self.positions = 0
        self.vibration_mps2 = 0.0  # the RMS on the worst axis of its accelerometer; 0 if it does not say
        self.clock, self.estimates, self.attitudes = RemoteClock(), Estimates(), Attitudes()
        self._frame, self._gauge = frame, ChargeGauge()
        self._receivers = {messages.GpsRawInt: Receiver(), messages.Gps2Raw: Receiver()}
        self._texts = messages.TextJoiner()
        self._readers = {
            messages.Heartbeat: self._read_heartbeat,
            messages.GlobalPositionInt: self._read_position,
            messages.LocalPositionNed: self._read_local_position,
            messages.Attitude: self._read_attitude,
            messages.Vibration: self._read_vibration,
            messages.ExtendedSysState: self._read_landed_state,
            messages.EkfStatusReport: self._read_estimator,
            messages.EstimatorStatus: self._read_estimator,
            messages.SysStatus: self._read_system_status,
            messages.GpsRawInt: self._read_gps,
            messages.Gps2Raw: self._read_gps,
            messages.Timesync: self._read_timesync,
            messages.StatusText: self._read_text,
            messages.ParamValue: self._read_parameter,
        }
        self.kinds = tuple(self._readers)

    @property
    def reboots(self) -> int:
        """How often the autopilot's clock has started again."""
        return self.clock.restarts

    @property
    def jumps(self) -> int:
        """How often its position estimate has jumped in flight."""
        return self.estimates.jumps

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
        usable = self.estimator_ok or (self.airborne and at_s - self.doubted_s < DOUBTED_S)
        fix = self.estimates.at(at_s - self.clock.offset_s) if usable else None
        return fix and Fix(at_s, *fix[1:])

    def attitude(self, at_s: float) -> Vector | None:
        """Roll, pitch and yaw at a recent moment, or None if they are not known."""
        return self.attitudes.at(at_s - self.clock.offset_s)

    def _read_heartbeat(self, message: Message, now_s: float) -> None:
        self.firmware = FIRMWARES.get(message.autopilot, self.firmware)
        self.autopilot_type, self.vehicle_type = message.autopilot, message.type
        self.mode = message.custom_mode
        self.armed = bool(message.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
        if not self.armed and any(self.estimates.shift):
            self.estimates.accept_shift()

    def _read_position(self, message: Message, now_s: float) -> None:
        reboots, boot_s = self.reboots, message.time_boot_ms / 1000
        is_newest = self.clock.local_time(boot_s, now_s) is not None
        if self.reboots != reboots:
            self.estimator_ok, self.estimates.local_origin = False, None
            self.parameters, self.settings = {}, {}
            self.estimates.accept_shift()
        self._rate_accuracy(now_s)
        if not (message.lat or message.lon):  # sent before the first fix
            return
        self.positions += 1
        velocity = message.vx / 100, message.vy / 100, message.vz / 100
        if not is_newest or message.hdg == _UNKNOWN or dist(velocity, (0, 0, 0)) > _FASTEST_MPS:
            return
        position = self._frame.to_ned(message.lat / 1e7, message.lon / 1e7, message.alt / 1000)
        self.far_away = dist(position, self.estimates.shift) > FARTHEST_M
        if not self.far_away:
            self.above_home_m = message.relative_alt / 1000
            self.estimates.add(Fix(boot_s, position, velocity, radians(message.hdg / 100)), self.airborne)

    def _read_local_position(self, message: Message, now_s: float) -> None:
        position, velocity = (message.x, message.y, message.z), (message.vx, message.vy, message.vz)
        if dist(position, (0, 0, 0)) < FARTHEST_M and dist(velocity, (0, 0, 0)) < _FASTEST_MPS:
            self.estimates.add_local(message.time_boot_ms / 1000, position, velocity)

    def _read_attitude(self, message: Message, now_s: float) -> None:
        self.attitudes.read(message)
        self.clock.take_stamp(message.time_boot_ms / 1000, now_s)

    def _read_vibration(self, message: Message, now_s: float) -> None:
        if self.firmware is PX4:
            level = message.vibration_z / PX4_VIBRATION_PER_RMS
        else:
            level = max(message.vibration_x, message.vibration_y, message.vibration_z)
        self.vibration_mps2 = level if isfinite(level) else 0.0

    def _read_timesync(self, message: Message, now_s: float) -> None:
        asked_us, tag = divmod(message.ts1, 1000)
        if message.tc1 and tag == COMPANION_COMPONENT and -1e-5 < now_s - asked_us / 1e6 < _LONGEST_ROUND_TRIP_S:
            self.clock.take_answer(min(asked_us / 1e6, now_s), message.tc1 / 1e9, now_s)
            self.answered_s = now_s

    def _read_landed_state(self, message: Message, now_s: float) -> None:
        self.landed_state = message.landed_state

    def _read_estimator(self, message: Message, now_s: float) -> None:
        was_ok, self.estimator_ok = self.estimator_ok, message.flags & _POSITION_FLAGS == _POSITION_FLAGS
        if was_ok and not self.estimator_ok:
            self.doubted_s = now_s

    def _read_system_status(self, message: Message, now_s: float) -> None:
        enabled, healthy = message.onboard_control_sensors_enabled, message.onboard_control_sensors_health
        prearm = mav.MAV_SYS_STATUS_PREARM_CHECK
        self.passes_prearm = bool(
            healthy & prearm or not (enabled & prearm or self.firmware is PX4)
        )  # PX4: health only
        self.sound_sensors, self.failing_sensors = enabled & healthy, enabled & ~healthy & ~prearm
        volts = message.voltage_battery / 1000
        self.battery_volts = volts if volts > _LEAST_VOLTS and message.voltage_battery != _UNKNOWN else None
        self.battery_pct, self.counts_charge = message.battery_remaining, message.battery_remaining >= 0
        if self.firmware and not self.firmware.gauges_by_voltage:
            full_volts = self.settings.get("full_volts", 0.0)
            self.battery_pct = self._gauge.percent(self.battery_pct, self.battery_volts, full_volts, not self.armed)

    def _read_gps(self, message: Message, now_s: float) -> None:
        self._receivers[type(message)].read(message, now_s)
        self._rate_accuracy(now_s)

    def _rate_accuracy(self, now_s: float) -> None:
        """Go by the receiver that the autopilot is set to use, or the better where it chooses."""
        receivers, primary = list(self._receivers.values()), self.settings.get("primary_receiver", 0)
        if self.settings.get("receiver_switching") not in _SWITCHING_RECEIVERS and primary in (0, 1):
            receivers = [receivers[int(primary)]]
        self.accuracy_m = min(filter(None, [receiver.accuracy_m(now_s) for receiver in receivers]), default=None)

    def _read_text(self, message: Message, now_s: float) -> None:
        if (text := self._texts.add(message)) and message.severity <= mav.MAV_SEVERITY_WARNING:
            self.complaint, self.complaint_s = printable(text), now_s

    def _read_parameter(self, message: Message, now_s: float) -> None:
        name, value = text_of(message.param_id), message.param_value
        if self.firmware is PX4 and message.param_type == mav.MAV_PARAM_TYPE_INT32:  # its bytes, not its value
            (value,) = struct.unpack("<i", struct.pack("<f", value))
        if self.firmware and isfinite(value) and (read := quantities(self.firmware.parameters, {name: value})):
            self.parameters[name] = value
            self.settings = self.settings | read
