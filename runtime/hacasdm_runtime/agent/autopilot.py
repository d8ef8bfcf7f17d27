"""Talking to the autopilot: its streams and parameters, commands that are repeated until answered, and setpoints."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, inf, isfinite

from hacasdm_runtime.agent.attitudes import ATTITUDE_HZ
from hacasdm_runtime.agent.estimates import plus
from hacasdm_runtime.agent.firmware import Firmware, Mode
from hacasdm_runtime.agent.limits import Limits, followable
from hacasdm_runtime.agent.telemetry import Telemetry, timesync_request
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.link import messages
from hacasdm_runtime.link.mavlink import Encoder, Message, message_id
from hacasdm_runtime.link.messages import AUTOPILOT_COMPONENT, COMPANION_COMPONENT, mav
from hacasdm_runtime.link.packets import Vector

WITH_POSITION, WITHOUT_POSITION = 1024, 1031  # type masks; both have velocity, acceleration and yaw rate
STILL = (0.0, 0.0, 0.0)

_RESEND_S = 0.5
_AFTER_REFUSAL_S = 1.0
_STREAM_CHECK_S = 1.0
_PARAMETER_REFRESH_S = 10.0
_TIMESYNC_S = 0.5
_NAMES_A_TICK = 4  # ArduCopter drops requests for parameters that come faster than it answers
_EAGER_ROUNDS = 4  # after these, a parameter that the firmware may lack is only asked for with the rest
_FIRST_ROUNDS = 3  # in these it also asks for streams that may not exist, or that may come too slowly to tell
_LEAST_SHARE = 0.7  # of the positions asked for; with fewer positions or attitudes than this, it asks again


@dataclass(slots=True)
class _Request:
    parameters: tuple[float, ...]
    sent_s: float = -inf
    sendings: int = 0
    result: int | None = None


class Autopilot:
    """The agent's side of the autopilot link. What it has to send gathers in `outbox`."""

    def __init__(self, telemetry: Telemetry, ceiling: Limits, position_hz: float) -> None:
        self.telemetry = telemetry
        self.limits = ceiling  # the lower of the class's and the autopilot's
        self.outbox: list[bytes] = []
        self.commands: list[bytes] = []  # what moves the aircraft, kept apart so that a shadow flight can hold it back
        self._ceiling = ceiling
        self._position_hz = position_hz
        self._encoder = Encoder(telemetry.system_id, COMPANION_COMPONENT)
        self._requests: dict[int, _Request] = {}
        self._slow_streams: list[tuple[type, float]] = []
        self._settings: dict[str, float] = {}
        self._unasked: list[str] = []  # names of parameters
        self._checked_s = self._parameters_asked_s = self._timesync_s = -inf
        self._positions_checked = self._attitudes_checked = self._rounds = self._reboots = self._texts = 0

    def acknowledge(self, message: Message) -> None:
        """Take in a COMMAND_ACK, unless it is from another vehicle or for another component."""
        system = self.telemetry.system_id
        source, target = (message.source_system, message.source_component), message.target_component
        ours = message.target_system in (0, system) and target in (0, COMPANION_COMPONENT)
        if source == (system, AUTOPILOT_COMPONENT) and ours and (request := self._requests.get(message.command)):
            request.result = None if message.result == mav.MAV_RESULT_IN_PROGRESS else message.result

    def upkeep(self, now_s: float) -> None:
        """Send the heartbeat, and ask for any stream or parameter that is missing."""
        if now_s - self._checked_s > _STREAM_CHECK_S - 0.01:
            heartbeat = messages.Heartbeat(0, mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_AUTOPILOT_INVALID, 0, 4, 3)
            self.outbox.append(self._encoder.encode(heartbeat))
            if self.telemetry.firmware:
                self._rounds = self._rounds + 1 if self._reboots == self.telemetry.reboots else 1
                self._reboots = self.telemetry.reboots
                self._slow_streams = self._find_slow_streams(self.telemetry.firmware.estimator_message, now_s)
                self._unasked = self._unasked or self._find_unread(self.telemetry.firmware, now_s)
            self._checked_s, self._positions_checked = now_s, self.telemetry.positions
            self._attitudes_checked = self.telemetry.attitudes.count
        if self._slow_streams:  # one at a time, since an acknowledgement does not name its stream
            kind, rate_hz = self._slow_streams.pop()
            self.outbox.append(self._command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, (message_id(kind), 1e6 / rate_hz), 0))
        if now_s - self._timesync_s > _TIMESYNC_S - 0.01:
            self._timesync_s = now_s
            self.outbox.append(self._encoder.encode(timesync_request(now_s)))
        for name in self._unasked[:_NAMES_A_TICK]:
            request = messages.ParamRequestRead(-1, self.telemetry.system_id, AUTOPILOT_COMPONENT, name.encode())
            self.outbox.append(self._encoder.encode(request))
        del self._unasked[:_NAMES_A_TICK]
        if self._settings is not self.telemetry.settings:
            self._settings = self.telemetry.settings
            self.limits = followable(self._ceiling, self._settings)

    def request(self, command: int, parameters: tuple[float, ...], now_s: float) -> int | None:
        """Call at each tick while a command is wanted. Returns its latest MAV_RESULT, or None before there is one."""
        request = self._requests.get(command)
        if request is None or request.parameters != parameters:
            request = self._requests[command] = _Request(parameters)
        wait_s = _RESEND_S if request.result is None else _AFTER_REFUSAL_S
        if request.result != mav.MAV_RESULT_ACCEPTED and now_s - request.sent_s > wait_s - 0.01:
            self.commands.append(self._command(command, parameters, min(request.sendings, 255)))
            request.sent_s, request.sendings = now_s, request.sendings + 1
        return request.result

    def request_mode(self, mode: Mode, now_s: float) -> int | None:
        """`request` a flight mode."""
        return self.request(mav.MAV_CMD_DO_SET_MODE, (mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *mode.request), now_s)

    def ask_mode(self) -> None:
        """Have it send a heartbeat now."""
        self.outbox.append(self._command(mav.MAV_CMD_REQUEST_MESSAGE, (message_id(messages.Heartbeat),), 0))

    def forget_requests(self) -> None:
        """Let commands that were accepted before be sent again."""
        self._requests.clear()

    def steer(
        self,
        now_s: float,
        velocity: Sequence[float] = STILL,
        accel: Sequence[float] = STILL,
        yaw_rate: float = 0.0,
        position: Vector | None = None,
    ) -> None:
        """Send a setpoint, cut to the limits. Every setpoint passes here; one that is not finite raises ValueError."""
        self.commands.append(self.setpoint_frame(now_s, velocity, accel, yaw_rate, position))

    def setpoint_frame(
        self,
        now_s: float,
        velocity: Sequence[float] = STILL,
        accel: Sequence[float] = STILL,
        yaw_rate: float = 0.0,
        position: Vector | None = None,
    ) -> bytes:
        """The frame that `steer` sends. `position` is in the site's frame."""
        speed_limit, accel_limit, _, yaw_limit, climb_limit, *_ = self.limits
        accel, firmware = _within(accel, accel_limit), self.telemetry.firmware
        local = position and self.telemetry.estimates.to_local(position)
        if local and firmware and firmware.holds_setpoints:  # so it is given the reference of the middle of the tick
            local = plus(local, velocity, TICK_S / 2)
            velocity = plus(velocity, accel, TICK_S / 2)
        north, east, down = _within(velocity, speed_limit)
        if not isfinite(yaw_rate + sum(local or STILL)):
            raise ValueError("the position or the yaw rate is not finite")
        setpoint = messages.SetPositionTargetLocalNed(
            round(now_s * 1000) & 0xFFFFFFFF, *(local or STILL),
            north, east, max(-climb_limit, min(down, climb_limit)), *accel,
            0.0, max(-yaw_limit, min(yaw_rate, yaw_limit)),
            WITH_POSITION if local else WITHOUT_POSITION,
            self.telemetry.system_id, AUTOPILOT_COMPONENT, mav.MAV_FRAME_LOCAL_NED,
        )  # fmt: skip
        return self._encoder.encode(setpoint)

    def announce(self, text: str, grave: bool) -> None:
        """Show a line on any ground station, and so in the log."""
        severity = mav.MAV_SEVERITY_WARNING if grave else mav.MAV_SEVERITY_INFO
        self._texts = self._texts % 0xFFFF + 1
        self.outbox += map(self._encoder.encode, messages.status_texts(severity, text, self._texts))

    def _find_slow_streams(self, estimator_message: type, now_s: float) -> list[tuple[type, float]]:
        heard_s = self.telemetry.heard_s
        rates_hz = {messages.SysStatus: 1, messages.ExtendedSysState: 2, messages.GpsRawInt: 2}
        rates_hz |= {estimator_message: 2, messages.LocalPositionNed: 2, messages.Vibration: 2}
        if messages.Gps2Raw in heard_s or self._rounds <= _FIRST_ROUNDS:
            rates_hz[messages.Gps2Raw] = 2
        slow = [(kind, float(hz)) for kind, hz in rates_hz.items() if now_s - heard_s.get(kind, -inf) > 1.5 / hz]
        fewest = _LEAST_SHARE * (now_s - self._checked_s) * self._position_hz
        if self.telemetry.attitudes.count - self._attitudes_checked < fewest or self._rounds <= _FIRST_ROUNDS:
            slow.append((messages.Attitude, ATTITUDE_HZ))
        if self.telemetry.positions - self._positions_checked < fewest:
            slow.append((messages.GlobalPositionInt, self._position_hz))
        return slow

    def _find_unread(self, firmware: Firmware, now_s: float) -> list[str]:
        """Each parameter until it is read; then now and again on the ground, where someone may be changing them."""
        known, armed, names = self.telemetry.parameters, self.telemetry.armed, list[str]()
        if refresh := not armed and now_s - self._parameters_asked_s > _PARAMETER_REFRESH_S:
            self._parameters_asked_s = now_s
        for parameter in firmware.parameters:
            read = [name for name in parameter.units if name in known]
            if refresh or not (read or armed or (parameter.optional and self._rounds > _EAGER_ROUNDS)):
                names += read or parameter.units
        return names

    def _command(self, command: int, parameters: tuple[float, ...], confirmation: int) -> bytes:
        padded = (*parameters, *[0.0] * (7 - len(parameters)))
        target = self.telemetry.system_id, AUTOPILOT_COMPONENT
        return self._encoder.encode(messages.CommandLong(*padded, command, *target, confirmation))


def _within(vector: Sequence[float], limit: float) -> tuple[float, float, float]:
    north, east, down = vector
    size = hypot(north, east, down)
    if not isfinite(size):
        raise ValueError("the setpoint is not finite")
    scale = limit / size if size > limit else 1.0
    return north * scale, east * scale, down * scale
