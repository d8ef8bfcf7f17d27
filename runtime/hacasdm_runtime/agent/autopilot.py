"""Talking to the autopilot: its streams and parameters, commands that are repeated until answered, and setpoints."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, inf, isfinite

from hacasdm_runtime.agent.firmware import Limits, Mode, Setting
from hacasdm_runtime.agent.telemetry import Telemetry
from hacasdm_runtime.decision.reference import LAG_S
from hacasdm_runtime.link import messages
from hacasdm_runtime.link.mavlink import Encoder, Message, message_id
from hacasdm_runtime.link.messages import AUTOPILOT_COMPONENT, COMPANION_COMPONENT, mav

VELOCITY_ACCELERATION_YAW_RATE = 1031  # the type mask that ignores position and yaw
STILL = (0.0, 0.0, 0.0)

_RESEND_S = 0.5
_AFTER_REFUSAL_S = 1.0
_STREAM_CHECK_S = 1.0
_PARAMETER_REFRESH_S = 10.0
_LONGEST_COAST_S = 10.0
_LEAST_LIMIT = 0.01  # a parameter below this means "no limit" or "use the default"


@dataclass(slots=True)
class _Request:
    parameters: tuple[float, ...]
    sent_s: float = -inf
    sendings: int = 0
    result: int | None = None


class Autopilot:
    """The agent's side of the autopilot link. What it has to send gathers in `outbox`."""

    def __init__(self, telemetry: Telemetry, ceiling: Limits, position_hz: float, lag_s: float = LAG_S) -> None:
        self.telemetry = telemetry
        self.limits = ceiling  # the lower of the class's and the autopilot's
        self.coast_s = _LONGEST_COAST_S  # if setpoints cease, it flies on for its speed times this
        self.outbox: list[bytes] = []
        self.commands: list[bytes] = []  # what moves the aircraft, kept apart so that a shadow flight can hold it back
        self._ceiling = ceiling
        self._position_hz, self._lag_s = position_hz, lag_s
        self._encoder = Encoder(telemetry.system_id, COMPANION_COMPONENT)
        self._requests: dict[int, _Request] = {}
        self._slow_streams: list[tuple[type, float]] = []
        self._parameters: dict[str, float] = {}
        self._checked_s = self._parameters_asked_s = -inf
        self._positions_checked = 0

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
                self._slow_streams = self._find_slow_streams(self.telemetry.firmware.estimator_message, now_s)
                self._ask_parameters(self.telemetry.firmware.settings, now_s)
            self._checked_s, self._positions_checked = now_s, self.telemetry.positions
        if self._slow_streams:  # one at a time, since an acknowledgement does not name its stream
            kind, rate_hz = self._slow_streams.pop()
            self.outbox.append(self._command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, (message_id(kind), 1e6 / rate_hz), 0))
        if self._parameters != self.telemetry.parameters:
            self._parameters = dict(self.telemetry.parameters)
            self.limits = Limits(*map(self._lowest, Limits._fields, self._ceiling))
            speed, accel, jerk, *_ = self.limits
            braking_s = speed / (2 * accel) + accel / (2 * jerk) + self._lag_s
            timeout_s = max([0.0, *(value for _, value, _ in self.readings("timeout_s"))])
            self.coast_s = min(timeout_s + braking_s, _LONGEST_COAST_S)

    def readings(self, quantity: str) -> list[tuple[str, float, float]]:
        """The name, value and unit of each parameter read for a quantity."""
        settings = self.telemetry.firmware.settings if self.telemetry.firmware else ()
        units = [item for setting in settings if setting.quantity == quantity for item in setting.units.items()]
        return [(name, self._parameters[name], unit) for name, unit in units if name in self._parameters]

    def limiting(self, quantity: str) -> list[tuple[str, float, float]]:
        """The `readings` that set a limit."""
        return [(name, value, unit) for name, value, unit in self.readings(quantity) if value * unit > _LEAST_LIMIT]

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

    def forget_requests(self) -> None:
        """Let commands that were accepted before be sent again."""
        self._requests.clear()

    def steer(
        self, now_s: float, velocity: Sequence[float] = STILL, accel: Sequence[float] = STILL, yaw_rate: float = 0.0
    ) -> None:
        """Send a setpoint, cut to the limits. Every setpoint passes here; one that is not finite raises ValueError."""
        self.commands.append(self.setpoint_frame(now_s, velocity, accel, yaw_rate))

    def setpoint_frame(
        self, now_s: float, velocity: Sequence[float] = STILL, accel: Sequence[float] = STILL, yaw_rate: float = 0.0
    ) -> bytes:
        """The frame that `steer` sends."""
        speed_limit, accel_limit, _, yaw_limit, climb_limit = self.limits
        north, east, down = _within(velocity, speed_limit)
        if not isfinite(yaw_rate):
            raise ValueError("the yaw rate is not finite")
        setpoint = messages.SetPositionTargetLocalNed(
            round(now_s * 1000) & 0xFFFFFFFF, 0.0, 0.0, 0.0,
            north, east, max(-climb_limit, min(down, climb_limit)), *_within(accel, accel_limit),
            0.0, max(-yaw_limit, min(yaw_rate, yaw_limit)),
            VELOCITY_ACCELERATION_YAW_RATE, self.telemetry.system_id, AUTOPILOT_COMPONENT, mav.MAV_FRAME_LOCAL_NED,
        )  # fmt: skip
        return self._encoder.encode(setpoint)

    def announce(self, text: str, grave: bool) -> None:
        """Show a line on any ground station, and so in the log."""
        severity = mav.MAV_SEVERITY_WARNING if grave else mav.MAV_SEVERITY_INFO
        self.outbox.append(self._encoder.encode(messages.StatusText(severity, text.encode())))

    def _lowest(self, quantity: str, ceiling: float) -> float:
        return min([ceiling, *(value * unit for _, value, unit in self.limiting(quantity))])

    def _find_slow_streams(self, estimator_message: type, now_s: float) -> list[tuple[type, float]]:
        rates_hz = {messages.GpsRawInt: 1, messages.SysStatus: 1, messages.ExtendedSysState: 2, estimator_message: 2}
        heard_s = self.telemetry.heard_s
        slow = [(kind, float(hz)) for kind, hz in rates_hz.items() if now_s - heard_s.get(kind, -inf) > 1.5 / hz]
        due = (now_s - self._checked_s) * self._position_hz
        if self.telemetry.positions - self._positions_checked < 0.7 * due:
            slow.append((messages.GlobalPositionInt, self._position_hz))
        return slow

    def _ask_parameters(self, settings: tuple[Setting, ...], now_s: float) -> None:
        """Until each is read; then now and again on the ground, where someone may be changing them."""
        known = self.telemetry.parameters
        refresh = not self.telemetry.armed and now_s - self._parameters_asked_s > _PARAMETER_REFRESH_S
        if refresh:
            self._parameters_asked_s = now_s
        for setting in settings:
            read = [name for name in setting.units if name in known]
            if refresh or not (read or self.telemetry.armed):
                for name in read or setting.units:
                    request = messages.ParamRequestRead(
                        -1, self.telemetry.system_id, AUTOPILOT_COMPONENT, name.encode()
                    )
                    self.outbox.append(self._encoder.encode(request))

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
