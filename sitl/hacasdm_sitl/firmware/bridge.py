"""What the two bridges have in common: one firmware process, its MAVLink links, and the faults that it is dealt."""

import socket
import struct
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeVar

from hacasdm_runtime.agent.firmware import Firmware
from hacasdm_runtime.config.fleet import VehicleClass
from hacasdm_runtime.link.mavlink import Decoder, Encoder, Message, mav, message_type
from hacasdm_runtime.link.messages import AUTOPILOT_COMPONENT, CommandLong, Heartbeat
from hacasdm_sitl.firmware.binary import Binary
from hacasdm_sitl.firmware.sandbox import Sandbox
from hacasdm_sitl.physics.sensors import Sensors

STEP_S = 0.005
"""One round of lockstep: sensors go out, motor outputs come back, and the bodies move."""
COMPANION_PORT, STATION_PORT = 14540, 14550
ANSWER_WITHIN_S = 30.0
"""On the wall clock. Firmware that is silent for longer has hung."""

_LOOK_EVERY = struct.pack("ll", 0, 200_000)  # a timeval: how long a read blocks before the process is looked at
_LARGEST_DATAGRAM = 2048
_STICKS_STEPS, _SWITCH_STEPS = 10, 100  # a pilot's sticks arrive at 20 Hz, and the mode switch follows in 0.5 s
_MID_THROTTLE = 500

ManualControl, AutopilotVersion = message_type("MANUAL_CONTROL"), message_type("AUTOPILOT_VERSION")
Answer = TypeVar("Answer")


class Setup(NamedTuple):
    """What one firmware process is started with."""

    binary: Binary
    drone_id: int
    vehicle: VehicleClass
    parameters: dict[str, float]
    """The advised ones. The bridge adds those that describe the airframe and its sensors."""
    folder: Path
    """Its own, for its stored parameters and its logs."""
    station: bool = False
    """Whether it has a second MAVLink link, for a ground station."""


class Link:
    """A MAVLink link on UDP. The firmware speaks first."""

    def __init__(self, opened: socket.socket) -> None:
        self._socket, self._peer = opened, None

    def read(self) -> bytes:
        """All that has arrived."""
        data = b""
        try:
            while True:
                datagram, self._peer = self._socket.recvfrom(_LARGEST_DATAGRAM, socket.MSG_DONTWAIT)
                data += datagram
        except BlockingIOError:
            return data

    def send(self, data: bytes) -> None:
        """Dropped until the firmware has spoken."""
        if self._peer and data:
            self._socket.sendto(data, self._peer)


class Bridge(ABC):
    """Call `send_sensors`, then `receive_motors`, and then move the airframe on by `STEP_S`."""

    FIRMWARE: ClassVar[Firmware]
    PILOT_MODE: ClassVar[int]
    """The position-holding mode, as the second parameter of MAV_CMD_DO_SET_MODE."""

    def __init__(self, setup: Setup, sensors: Sensors) -> None:
        self.setup, self.sensors = setup, sensors
        self.version = ""  # once it has booted
        self._name = f"--firmware {setup.binary.path}, on drone {setup.drone_id}"
        self._station = Encoder(255, mav.MAV_COMP_ID_MISSIONPLANNER)
        self._boot_decoder = Decoder([Heartbeat, AutopilotVersion])
        self._throttles = sensors.craft["throttles"]
        self._piloted_steps = -1
        self._power_on()

    def has_booted(self) -> bool:
        """Whether it has said which version it is. Call it at each step until then."""
        for message in self._boot_decoder.feed(self.companion.read()):
            if type(message) is AutopilotVersion:
                major, minor, patch, stage = message.flight_sw_version.to_bytes(4, "big")
                released = stage == mav.FIRMWARE_VERSION_TYPE_OFFICIAL
                self.version = f"{self.FIRMWARE.name} {major}.{minor}.{patch}{'' if released else '-dev'}"
            elif not self.version:
                self.command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_AUTOPILOT_VERSION)
        return bool(self.version)

    def send_sensors(self) -> None:
        """Move the firmware's clock on by a step."""
        self.steps += 1
        if self._piloted_steps >= 0:
            self._work_the_sticks()
        self._send_sensors()

    @abstractmethod
    def receive_motors(self) -> None:
        """Wait for the firmware to finish its step, and set the rotors as it asks."""

    def reboot(self) -> None:
        """Cut its power, and restore it."""
        self.close()
        self._power_on()

    def hand_to_pilot(self) -> None:
        """A safety pilot, with the sticks centred, switches to the position-holding mode."""
        self._piloted_steps = 0

    def lose_satellites(self) -> None:
        """Its receiver has no fix from now on."""
        self.sensors.gnss.has_fix = False

    def lose_rtk(self, accuracy_m: float, bearing: float) -> None:
        """Its receiver's position starts to drift, and it says so."""
        self.sensors.gnss.lose_rtk(accuracy_m, bearing)

    @abstractmethod
    def drain_battery(self, charge: float) -> None:
        """Its battery falls to this share."""

    def tell(self, message: Message) -> None:
        """Send a message as a ground station."""
        self.companion.send(self._station.encode(message))

    def command(self, number: int, *values: float) -> None:
        """Send a command as a ground station."""
        target = {"target_system": self.setup.drone_id, "target_component": AUTOPILOT_COMPONENT}
        self.tell(CommandLong(*values, command=number, **target))

    def set_parameter(self, name: str, value: float) -> None:
        """Set one of the firmware's real-valued parameters, or any of ArduPilot's."""
        request = value, self.setup.drone_id, AUTOPILOT_COMPONENT, name.encode(), mav.MAV_PARAM_TYPE_REAL32
        self.tell(message_type("PARAM_SET")(*request))

    def close(self) -> None:
        """End the firmware."""
        self.sandbox.close()

    def _power_on(self) -> None:
        self.steps = 0
        self._throttles[:] = 0.0
        self.sandbox = self._start([(socket.SOCK_DGRAM, COMPANION_PORT), (socket.SOCK_DGRAM, STATION_PORT)])
        companion, station, self._physics = self.sandbox.sockets
        self.companion, self.station = Link(companion), Link(station)
        self._physics.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _LOOK_EVERY)  # accepted sockets inherit it

    def _patiently(self, read: Callable[..., Answer], *arguments: int) -> Answer:
        """What a blocking read gives. Firmware that has ended or hung raises `InputError`."""
        since_s = None
        while True:
            try:
                return read(*arguments)
            except BlockingIOError:
                self.sandbox.check()
                since_s = since_s or time.monotonic()
                if time.monotonic() - since_s > ANSWER_WITHIN_S:
                    self.sandbox.fail(f"it has not answered the simulator for {ANSWER_WITHIN_S:g} s")

    def _work_the_sticks(self) -> None:
        if self._piloted_steps % _STICKS_STEPS == 0:
            self.tell(ManualControl(z=_MID_THROTTLE, target=self.setup.drone_id))
        if self._piloted_steps == _SWITCH_STEPS:
            self.command(mav.MAV_CMD_DO_SET_MODE, mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, self.PILOT_MODE)
        self._piloted_steps += 1

    @abstractmethod
    def _start(self, ports: list[tuple[int, int]]) -> Sandbox:
        """Start the binary, with the port of its physics link after these."""

    @abstractmethod
    def _send_sensors(self) -> None: ...
