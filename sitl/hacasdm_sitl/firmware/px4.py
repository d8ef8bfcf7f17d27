"""PX4's simulator link: HIL_SENSOR drives its clock, and it answers each with HIL_ACTUATOR_CONTROLS, over TCP."""

import math
import select
import socket
import struct
from collections import deque

import numpy as np
from pymavlink.mavextra import get_mag_field_ef

from hacasdm_runtime.agent.firmware import PX4
from hacasdm_runtime.link.mavlink import Decoder, Encoder, Message, mav, message_type
from hacasdm_sitl.firmware.bridge import COMPANION_PORT, STATION_PORT, STEP_S, Bridge, Setup
from hacasdm_sitl.firmware.sandbox import Sandbox
from hacasdm_sitl.physics.airframe import THRUST_TO_WEIGHT
from hacasdm_sitl.physics.sensors import ENDURANCE_S, Sensors

HilSensor, HilGps, HilActuatorControls = map(message_type, ("HIL_SENSOR", "HIL_GPS", "HIL_ACTUATOR_CONTROLS"))

_PHYSICS_PORT = 4560  # plus its instance
_IRIS = "10016"  # the airframe whose start-up script connects to a simulator
_IMU, _COMPASS_AND_BAROMETER = 0x3F, 0x1BC0  # bits of `fields_updated`
_SLOW_STEPS, _GNSS_STEPS = 4, 20  # 50 Hz; 10 Hz, and each fix arrives as the next is taken
_COMPASS_NOISE_GAUSS, _BAROMETER_NOISE_HPA, _GNSS_SPEED_NOISE_MPS = 0.002, 0.01, 0.03
_SEA_LEVEL_HPA, _SCALE_HEIGHT_M, _PRESSURE_EXPONENT = 1013.25, 44330.8, 5.25588  # the standard atmosphere
_STOCK_RADIUS_M = 0.35  # the airframe that its default rate gains suit; a smaller one turns faster, in proportion
_BOOTING_WAIT_S = 0.02  # for each step, until its start-up script has got as far as the motors
_LONGEST_BOOT_STEPS = 3000


def start_up_parameters(setup: Setup) -> dict[str, float]:
    """What describes the airframe and its sensors, and then the advised ones."""
    size = setup.vehicle.radius_m / _STOCK_RADIUS_M
    corners = {0: (1, 1), 1: (-1, -1), 2: (1, -1), 3: (-1, 1)}  # forward and right
    return {
        **{
            f"CA_ROTOR{rotor}_P{axis}": sign
            for rotor, at in corners.items()
            for axis, sign in zip("XY", at, strict=True)
        },
        "MPC_THR_HOVER": 1 / THRUST_TO_WEIGHT,
        **{f"MC_{axis}RATE_K": size for axis in ("ROLL", "PITCH", "YAW")},
        "IMU_INTEG_RATE": 1 / STEP_S,
        "EKF2_MULTI_IMU": 1,
        "EKF2_GPS_DELAY": 1000 * STEP_S * _GNSS_STEPS,
        "SIM_BAT_DRAIN": ENDURANCE_S,
        "SIM_BAT_MIN_PCT": 1,
        "COM_LOW_BAT_ACT": 2,  # Land. Its simulator would choose Return, and overrides a 0, which is the default
        "IMU_GYRO_FFT_EN": 0,
        "SDLOG_MODE": -1,
    } | setup.parameters


class Hil:
    """Writes one vehicle's sensor messages."""

    def __init__(self, sensors: Sensors) -> None:
        self._sensors, self._encoder = sensors, Encoder(1, mav.MAV_COMP_ID_USER1)
        declination, inclination, gauss = get_mag_field_ef(sensors.frame.latitude_deg, sensors.frame.longitude_deg)
        bearing, dip = math.radians(declination) - sensors.heading_error_rad, math.radians(inclination)
        level = math.cos(dip)
        self._field = gauss * np.array([level * math.cos(bearing), level * math.sin(bearing), math.sin(dip)])
        self._fixes: deque[Message] = deque()

    def frames(self, step: int) -> bytes:
        """The frames of a step. Steps count from 1."""
        sensors, craft, time_us = self._sensors, self._sensors.craft, round(1e6 * STEP_S) * step
        message, frames = HilSensor(time_us, *sensors.imu(), fields_updated=_IMU), b""
        if step % _SLOW_STEPS == 0:
            noise = sensors.random.standard_normal(4)
            message.xmag, message.ymag, message.zmag = craft["axes"] @ self._field + _COMPASS_NOISE_GAUSS * noise[:3]
            altitude_m = sensors.frame.altitude_m - craft["position"][2]
            pressure = _SEA_LEVEL_HPA * (1 - altitude_m / _SCALE_HEIGHT_M) ** _PRESSURE_EXPONENT
            message.abs_pressure, message.pressure_alt = pressure + _BAROMETER_NOISE_HPA * noise[3], altitude_m
            message.temperature, message.fields_updated = 20.0, _IMU | _COMPASS_AND_BAROMETER
        if step % _GNSS_STEPS == 0:
            self._fixes.append(self._fix(time_us))
            frames = self._encoder.encode(self._fixes.popleft()) if len(self._fixes) > 1 else b""
        return frames + self._encoder.encode(message)

    def _fix(self, time_us: int) -> Message:
        sensors, unknown = self._sensors, 65535
        if not sensors.gnss.has_fix:
            return HilGps(time_us, eph=unknown, epv=unknown, cog=unknown, fix_type=mav.GPS_FIX_TYPE_NO_FIX)
        latitude, longitude, altitude = sensors.place()
        velocity = sensors.random.normal(sensors.craft["velocity"], _GNSS_SPEED_NOISE_MPS)
        north, east, down = (round(100 * speed) for speed in velocity.clip(-300, 300))
        accuracy_cm = max(round(100 * sensors.gnss.accuracy_m), 1)  # which is how PX4 reads these fields
        return HilGps(
            time_us, round(1e7 * latitude), round(1e7 * longitude), round(1e3 * altitude), accuracy_cm, accuracy_cm,
            round(math.hypot(north, east)), north, east, down, unknown, mav.GPS_FIX_TYPE_RTK_FIXED, 14,
        )  # fmt: skip


def read_motors(controls: Message) -> list[float]:
    """Each rotor's share of its full thrust."""
    shares = struct.unpack_from("<4f", controls.controls)
    armed = controls.mode & mav.MAV_MODE_FLAG_SAFETY_ARMED
    return [min(share, 1.0) if armed and share > 0 else 0.0 for share in shares]


class Px4Bridge(Bridge):
    """It has no transmitter until a pilot takes over."""

    FIRMWARE = PX4
    PILOT_MODE = 3  # Position
    _in_lockstep: bool

    def receive_motors(self) -> None:
        if not self._in_lockstep:
            self._in_lockstep = self._await_boot()
            return
        answers: list[Message] = []
        while not answers:
            answers = self._read()
        self._throttles[:] = read_motors(answers[-1])

    def drain_battery(self, charge: float) -> None:
        self.set_parameter("SIM_BAT_MIN_PCT", 100 * charge)
        self.set_parameter("SIM_BAT_DRAIN", 1.0)

    def _start(self, ports: list[tuple[int, int]]) -> Sandbox:
        """PX4 keeps a lock and a socket in /tmp, so there it sees its own folder, with its build inside that."""
        setup, binary = self.setup, self.setup.binary.path
        self._hil, self._decoder, self._in_lockstep = Hil(self.sensors), Decoder([HilActuatorControls]), False
        links = [f"-u 14580 -o {COMPANION_PORT} -m minimal", *[f"-u 18570 -o {STATION_PORT}"] * setup.station]
        # Its start-up script looks for this one on the PATH, once the airframe's defaults are set.
        (setup.folder / "px4-rc.mavlink").write_text("".join(f"mavlink start {link} -r 92160\n" for link in links))
        (setup.folder / "build").mkdir(exist_ok=True)
        environment = {f"PX4_PARAM_{name}": f"{value:g}" for name, value in start_up_parameters(setup).items()}
        environment |= {"PX4_SYS_AUTOSTART": _IRIS, "PATH": "/tmp:/usr/bin:/bin"}
        instance = setup.drone_id - 1  # which gives it its id
        command = [f"/tmp/build/{binary.parent.name}/{binary.name}", "-d", "-i", f"{instance}", "-w", "/tmp"]
        mounts = [(str(binary.parents[1]), "build"), (".", "/tmp")]
        ports = [*ports, (socket.SOCK_STREAM, _PHYSICS_PORT + instance)]
        return Sandbox(self._name, [*command, "/tmp/build/etc"], setup.folder, ports, environment, mounts)

    def _send_sensors(self) -> None:
        if self.steps == 1:
            self._physics = self._patiently(self._physics.accept)[0]
            self._physics.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.sandbox.sockets.append(self._physics)
        try:
            self._physics.sendall(self._hil.frames(self.steps))
        except ConnectionError:
            self.sandbox.await_end()

    def _read(self) -> list[Message]:
        try:
            data = self._patiently(self._physics.recv, 4096)
        except ConnectionError:
            data = b""
        if not data:
            self.sandbox.await_end()
        return self._decoder.feed(data)

    def _await_boot(self) -> bool:
        """Whether it has answered this very step. While it boots it answers none, and then some late."""
        if self.steps > _LONGEST_BOOT_STEPS:
            self.sandbox.fail("it never began to drive its motors")
        while select.select([self._physics], [], [], _BOOTING_WAIT_S)[0]:
            if any(answer.time_usec >= round(1e6 * STEP_S) * self.steps for answer in self._read()):
                return True
        return False
