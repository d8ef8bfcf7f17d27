"""What ArduCopter and PX4 have in common: booting, the MAVLink services, the battery, landing and coming home."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

from hacasdm_runtime.link.mavlink import Message, mav, message_type
from hacasdm_runtime.link.messages import CommandAck, status_texts
from hacasdm_sitl.autopilot.estimator import Estimator, Vector
from hacasdm_sitl.autopilot.navigator import NAN, Demand, Navigator
from hacasdm_sitl.autopilot.parameters import Parameters
from hacasdm_sitl.autopilot.ports import Port, message_name
from hacasdm_sitl.autopilot.telemetry import Builder
from hacasdm_sitl.physics.sensors import ENDURANCE_S

ACCEPTED, DENIED, FAILED = mav.MAV_RESULT_ACCEPTED, mav.MAV_RESULT_DENIED, mav.MAV_RESULT_FAILED
FORCE = 21196  # the second parameter of a disarm that must work in the air
WARM_UPTIME_S = 60.0
_FASTEST_STREAM_HZ = 300.0
_SOLUTION_OUTLASTS_S = 15.0  # LOCAL_POSITION_NED runs on this long without satellites

Task = Iterator[None]
"""Something that takes time, such as a take-off. It is resumed once a step."""


class Boot(NamedTuple):
    """Seconds from power-on."""

    heartbeat_s: float
    attitude_s: float
    fix_s: float
    origin_s: float
    position_s: float


class Autopilot(ABC):
    """One flight controller. Feed it with `receive`, call `step`, then take each port's frames."""

    NAME: ClassVar[str]
    KIND: ClassVar[int]
    VERSION: ClassVar[tuple[int, int]]
    BOOT: ClassVar[Boot]
    UNAIDED_S: ClassVar[float]  # how long its position stays valid without satellites
    LANDING_DETECTION_S: ClassVar[float]
    MESSAGES: ClassVar[dict[str, Builder]]
    TEXTS_TO_ALL: ClassVar[bool]  # or only to links on which it has heard a ground station
    FIRST_MODE: ClassVar[int]
    SETPOINT_MODE: ClassVar[int]

    def __init__(self, system_id: int, estimator: Estimator, parameters: Parameters, warm: bool) -> None:
        self.system_id, self.estimator, self.parameters = system_id, estimator, parameters
        self.navigator = Navigator(estimator, self.LANDING_DETECTION_S)
        self.ports: list[Port] = []
        self.charge = 1.0
        self.piloted = False  # someone holds a transmitter, with its sticks centred
        self.apply_parameters()
        self.reboot()
        if warm:
            self.uptime_s, self.has_origin = WARM_UPTIME_S, True

    def reboot(self) -> None:
        """Start again, keeping only the parameters."""
        self.uptime_s = 0.0
        self.drawn = 0.0  # the share of a full pack that it has used since
        self.mode = self.FIRST_MODE
        self.armed = self.failsafe = self.has_origin = self.taking_off = self.landing = False
        self.armed_s = self.idle_s = 0.0  # since arming; armed on the ground
        self.home = self.estimator.position
        self.task: Task | None = None
        self.navigator.cut_power()
        for port in self.ports:
            port.forget()
            self._start_streams(port)

    def open_port(self, onboard: bool = True) -> Port:
        """Add a link."""
        self.ports.append(port := Port(self.system_id, onboard))
        self._start_streams(port)
        return port

    def receive(self, port: Port, data: bytes) -> None:
        """Act on bytes that arrived on `port`."""
        if self.uptime_s >= self.BOOT.heartbeat_s:
            for message in port.route(data, self.ports):
                self.handle(port, message)

    def step(self, dt: float) -> None:
        """Take in the airframe's state, `dt` after the last step, and queue the telemetry that is due."""
        self.uptime_s += dt
        self.estimator.update(dt, self.armed)
        if not self.has_origin and self.uptime_s >= self.BOOT.origin_s and self.has_fix:
            self.has_origin, self.estimator.origin = True, self.estimator.position
            self._set_home()
        if self.armed:
            self.armed_s += dt
            self.idle_s = self.idle_s + dt if self.navigator.landed and not self.taking_off else 0.0
            self.charge = max(0.0, self.charge - dt / ENDURANCE_S)
            self.drawn += dt / ENDURANCE_S
            self.supervise()
            if self.task:
                next(self.task, None)
        for port in self.ports:
            for name in port.due(self.uptime_s):
                self._send(port, name)

    def steer(self, dt: float) -> None:
        """Set the control loops up for the next `dt`."""
        self.estimator.craft["stabilised"] = self.has_position
        self.navigator.step(dt)

    def drain_battery(self, charge: float) -> None:
        """Use the pack up, down to this share."""
        self.drawn += max(self.charge - charge, 0.0)
        self.charge = min(self.charge, charge)

    def follow_receiver(self, offset: Vector) -> None:
        """Give in to a receiver whose position has jumped by `offset`."""
        self.jump(offset)

    def jump(self, offset: Vector) -> None:
        """Reset the position estimate by `offset`. Like the firmware, it does not fly back."""
        self.estimator.jump(offset)
        self.navigator.shift(offset)

    @property
    def boot_ms(self) -> int:
        return round(1000 * self.uptime_s)

    @property
    def has_fix(self) -> bool:
        return self.uptime_s >= self.BOOT.fix_s and self.estimator.unaided_s is None

    @property
    def has_position(self) -> bool:
        return self.uptime_s >= self.BOOT.position_s and (self.estimator.unaided_s or 0.0) < self.UNAIDED_S

    @property
    def has_solution(self) -> bool:
        return self.uptime_s >= self.BOOT.position_s and (self.estimator.unaided_s or 0.0) < _SOLUTION_OUTLASTS_S

    @property
    def reported_charge(self) -> float:
        return self.charge

    @property
    def takes_setpoints(self) -> bool:
        return self.mode == self.SETPOINT_MODE

    def landed_state(self) -> int:
        """As EXTENDED_SYS_STATE has it."""
        if self.navigator.landed:
            return mav.MAV_LANDED_STATE_ON_GROUND
        if self.taking_off:
            return mav.MAV_LANDED_STATE_TAKEOFF
        return mav.MAV_LANDED_STATE_LANDING if self.landing else mav.MAV_LANDED_STATE_IN_AIR

    def say(self, severity: int, text: str) -> None:
        """Send a STATUSTEXT on each link that gets them."""
        for port in self.ports:
            for message in status_texts(severity, text, 1) if port.hears_station or self.TEXTS_TO_ALL else ():
                port.send(message)

    def announce(self, name: str) -> None:
        """Send one message on every link now."""
        for port in self.ports:
            self._send(port, name)

    def begin(self, task: Task | None) -> None:
        """Drop what it was doing for `task`."""
        self.task, self.taking_off, self.landing = task, False, False

    def arm(self) -> None:
        self.armed, self.armed_s, self.idle_s = True, 0.0, 0.0
        self._set_home()

    def disarm(self) -> None:
        self.armed = self.failsafe = False
        self.begin(None)
        self.navigator.cut_power()

    def wait(self, duration_s: float) -> Task:
        """Let time pass."""
        until_s = self.uptime_s + duration_s
        while self.uptime_s < until_s:
            yield

    def go_to(self, position: Vector, within_m: float) -> Task:
        """Fly to `position`, and go on holding it."""
        self.navigator.follow(Demand(position))
        while not self.navigator.reached(within_m):
            yield

    def land(self, slow_below_m: float, slow_mps: float) -> Task:
        """Come down here."""
        self.landing = True
        self.navigator.hold()
        while not self.navigator.landed:
            low = self.home[2] - self.estimator.position[2] < slow_below_m
            self.navigator.descend(slow_mps if low else self.navigator.cruise.down)
            yield

    def come_home(self, height_m: float, land: Callable[[], Task]) -> Task:
        """Climb to at least `height_m` above home, fly there, and land."""
        if not self.navigator.landed:
            down = min(self.estimator.position[2], self.home[2] - height_m)
            yield from self.go_to((NAN, NAN, down), 0.5)
            yield from self.go_to((self.home[0], self.home[1], down), 0.2)
        yield from land()

    def handle(self, port: Port, message: Message) -> None:
        """Act on one message."""
        match type(message).__name__:
            case "SET_POSITION_TARGET_LOCAL_NED":
                self.take_setpoint(message)
            case "COMMAND_LONG" | "COMMAND_INT":
                self._obey(port, message)
            case "PARAM_REQUEST_LIST" | "PARAM_REQUEST_READ" | "PARAM_SET":
                for answer in self.parameters.answer(message):
                    port.send(answer)
                self.apply_parameters()
            case "TIMESYNC" if message.tc1 == 0:
                port.send(type(message)(tc1=1_000_000 * self.boot_ms, ts1=message.ts1))
            case "MISSION_REQUEST_LIST":
                asker = message.source_system, message.source_component
                port.send(message_type("MISSION_COUNT")(0, *asker, message.mission_type))

    def _obey(self, port: Port, command: Message) -> None:
        first = [command.param1, command.param2, command.param3, command.param4]
        if hasattr(command, "param7"):
            values = [*first, command.param5, command.param6, command.param7]
        else:
            values = [*first, command.x * 1e-7, command.y * 1e-7, command.z]
        wanted = {
            mav.MAV_CMD_REQUEST_MESSAGE: message_name(values[0]),
            mav.MAV_CMD_REQUEST_AUTOPILOT_CAPABILITIES: "AUTOPILOT_VERSION",
            mav.MAV_CMD_GET_HOME_POSITION: "HOME_POSITION",
        }.get(command.command)
        rebooting = command.command == mav.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN and values[0] == 1
        if wanted is not None:
            result = ACCEPTED if wanted in self.MESSAGES else FAILED
        elif command.command == mav.MAV_CMD_SET_MESSAGE_INTERVAL:
            result = self._set_interval(port, message_name(values[0]), values[1], values[2])
        elif rebooting:
            result = DENIED if self.armed else ACCEPTED
        else:
            result = self.command(command.command, values)
        asker = {"target_system": command.source_system, "target_component": command.source_component}
        port.send(CommandAck(command.command, result, **asker))
        if result == ACCEPTED and wanted:
            self._send(port, wanted)
        elif result == ACCEPTED and rebooting:
            self.reboot()

    def _set_interval(self, port: Port, name: str, interval_us: float, third: float) -> int:
        if name not in self.MESSAGES or abs(third) > 0 or not math.isfinite(interval_us):
            return DENIED
        rate_hz = 1e6 / interval_us if interval_us else self.default_rates(port).get(name, 0.0)
        if interval_us > 0 and rate_hz > _FASTEST_STREAM_HZ:
            return DENIED
        port.stream(name, rate_hz, self.uptime_s)
        return ACCEPTED

    def _start_streams(self, port: Port) -> None:
        for name, rate_hz in self.default_rates(port).items():
            port.stream(name, rate_hz, max(self.uptime_s, self.BOOT.heartbeat_s))

    def _send(self, port: Port, name: str) -> None:
        if (message := self.MESSAGES[name](self)) is not None:
            port.send(message)

    def _set_home(self) -> None:
        self.home = self.estimator.position
        self.announce("GPS_GLOBAL_ORIGIN")
        self.announce("HOME_POSITION")

    @abstractmethod
    def default_rates(self, port: Port) -> dict[str, float]:
        """What it streams unasked, in Hz."""

    @abstractmethod
    def apply_parameters(self) -> None:
        """Set the control loops' gains and limits."""

    @abstractmethod
    def base_mode(self) -> int:
        """As HEARTBEAT has it, without the armed bit."""

    @abstractmethod
    def system_status(self) -> int:
        """As HEARTBEAT has it."""

    @abstractmethod
    def failed_checks(self) -> list[str]:
        """Why it would not arm now."""

    @abstractmethod
    def command(self, number: int, values: list[float]) -> int:
        """Obey a flight command with its seven parameters, and return the MAV_RESULT."""

    @abstractmethod
    def take_setpoint(self, setpoint: Message) -> None:
        """Act on a SET_POSITION_TARGET_LOCAL_NED."""

    @abstractmethod
    def supervise(self) -> None:
        """Run the time-outs and failsafes of an armed vehicle."""

    @abstractmethod
    def hand_to_pilot(self) -> None:
        """A safety pilot switches to the position-holding mode."""
