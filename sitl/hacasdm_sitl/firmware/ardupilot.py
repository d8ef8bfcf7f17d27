"""ArduCopter's JSON interface: it sends its motor outputs by UDP, and waits for the vehicle's state in return.

ArduPilot makes its GNSS, barometer and compass from that state, so their errors are added to it here.
"""

import math
import socket
import struct

import msgspec

from hacasdm_runtime.agent.battery import FULL_CELL_V, resting_volts
from hacasdm_runtime.agent.firmware import ARDUCOPTER
from hacasdm_runtime.link.mavlink import mav
from hacasdm_sitl.firmware.bridge import COMPANION_PORT, STATION_PORT, STEP_S, Bridge, Setup
from hacasdm_sitl.firmware.sandbox import Sandbox
from hacasdm_sitl.physics.airframe import THRUST_TO_WEIGHT, roll_and_pitch
from hacasdm_sitl.physics.sensors import CELLS, ENDURANCE_S, Sensors

FRAMES = 4
"""In each step. ArduCopter will not arm unless its gyro runs at 720 Hz or more."""

_PHYSICS_PORT = 9002
_SERVOS = struct.Struct("<HHI4H")  # a magic number, the rate, the frame's number, and the first four pulse widths
_MAGIC = (18458, 29569)  # with 16 outputs, and with 32
_METRES_PER_DEGREE = 111318.84502145034  # ArduPilot's Earth is a sphere
_PLACING_STEPS = 10  # how often the gap between that and the site's frame is worked out again
_THRUST_EXPO = 0.65  # its default MOT_THST_EXPO, which the motors here match
_STOCK_RADIUS_M = 0.27  # the airframe that its default rate gains suit; a smaller one turns faster, in proportion
_CAPACITY_MAH = 6000
_CURRENT_A = _CAPACITY_MAH * 3.6 / ENDURANCE_S
_GNSS_DELAY_MS = 120  # its simulated receiver's 100, and the time on the wire
_GNSS_SPEED_ERROR_MPS = 0.05  # at most, on each axis


def start_up_parameters(setup: Setup, accuracy_m: float) -> dict[str, float]:
    """What describes the airframe and its sensors, under the names of each version, and then the advised ones."""
    size = setup.vehicle.radius_m / _STOCK_RADIUS_M
    rate_gains = {"P": 0.135, "I": 0.135, "D": 0.0036}
    return {
        "FRAME_CLASS": 1,
        "FRAME_TYPE": 1,  # an X
        "MOT_THST_HOVER": 1 / THRUST_TO_WEIGHT,
        **{f"ATC_RAT_{axis}_{term}": gain * size for axis in ("RLL", "PIT") for term, gain in rate_gains.items()},
        "ATC_RAT_YAW_P": 0.3 * size,
        "ATC_RAT_YAW_I": 0.03 * size,
        "BATT_MONITOR": 4,
        "BATT_CAPACITY": _CAPACITY_MAH,
        "MOT_BAT_VOLT_MAX": CELLS * FULL_CELL_V,
        "AHRS_EKF_TYPE": 3,  # its real estimator, and not the simulator's truth
        "COMPASS_OFS_X": 5,  # the simulated compass's own offsets: it counts as calibrated
        "COMPASS_OFS_Y": 13,
        "COMPASS_OFS_Z": -18,
        "COMPASS_USE2": 0,
        "COMPASS_USE3": 0,
        "SIM_RATE_HZ": FRAMES / STEP_S,
        **dict.fromkeys(("SIM_GPS1_ACC", "SIM_GPS_ACC"), accuracy_m),
        **{f"SIM_GPS1_VERR_{axis}": _GNSS_SPEED_ERROR_MPS for axis in "XYZ"},
        **dict.fromkeys(("GPS1_DELAY_MS", "GPS_DELAY_MS"), _GNSS_DELAY_MS),
        "SERIAL2_PROTOCOL": 2,
        "SERIAL2_BAUD": 921,
        "LOG_BACKEND_TYPE": 0,
    } | setup.parameters


def read_motors(packet: bytes) -> tuple[int, list[float]]:
    """A servo packet's frame number, and each rotor's share of its full thrust. Anything else raises `ValueError`."""
    if len(packet) < _SERVOS.size or (fields := _SERVOS.unpack_from(packet))[0] not in _MAGIC:
        raise ValueError("not a servo packet")
    speeds = [min(max(pulse_us / 1000 - 1, 0.0), 1.0) for pulse_us in fields[3:]]
    return fields[2], [speed * (1 - _THRUST_EXPO + _THRUST_EXPO * speed) for speed in speeds]


class State:
    """Writes the JSON of one vehicle's state."""

    def __init__(self, sensors: Sensors) -> None:
        self.charge = 1.0
        self._sensors, self._encode = sensors, msgspec.json.Encoder().encode
        self._position, self._velocity = sensors.craft["position"], sensors.craft["velocity"]

    def frames(self, step: int) -> list[bytes]:
        """The datagrams of a step. Steps count from 1."""
        sensors, craft = self._sensors, self._sensors.craft
        current_a = _CURRENT_A if craft["throttles"][0] else 0.0
        self.charge = max(self.charge - STEP_S / ENDURANCE_S * bool(current_a), 0.0)
        if step % _PLACING_STEPS == 1:
            self._offset, self._volts = self._on_its_sphere() - self._position, CELLS * resting_volts(self.charge)
        imu = sensors.imu()
        state = self._encode(
            {
                "imu": {"gyro": imu[3:], "accel_body": imu[:3]},
                "position": (self._position + self._offset).tolist(),
                "attitude": (*roll_and_pitch(craft), float(craft["yaw"]) + sensors.heading_error_rad),
                "velocity": self._velocity.tolist(),
                "battery": {"voltage": self._volts, "current": current_a},
            }
        )[1:]
        first = FRAMES * step - FRAMES + 1
        return [b'\n{"timestamp":%.7f,%b\n' % (k * STEP_S / FRAMES + 1e-7, state) for k in range(first, first + FRAMES)]

    def _on_its_sphere(self) -> tuple[float, float, float]:
        """The north, east and down from which ArduPilot will make the receiver's position."""
        home, (latitude, longitude, altitude) = self._sensors.frame, self._sensors.place()
        narrowing = math.cos(math.radians((latitude + home.latitude_deg) / 2))
        east = math.remainder(longitude - home.longitude_deg, 360) * narrowing * _METRES_PER_DEGREE
        return (latitude - home.latitude_deg) * _METRES_PER_DEGREE, east, home.altitude_m - altitude


class ArduPilotBridge(Bridge):
    """It has a transmitter, with the throttle low, as ArduPilot's simulator always does."""

    FIRMWARE = ARDUCOPTER
    PILOT_MODE = 5  # LOITER

    def receive_motors(self) -> None:
        number = -1
        while number < FRAMES * self.steps:  # a frame is sent again if the answer to it is slow
            packet = self._patiently(self._physics.recv, _SERVOS.size)
            number = int.from_bytes(packet[4:8], "little")
        self._throttles[:] = read_motors(packet)[1]

    def lose_satellites(self) -> None:
        for name in ("SIM_GPS1_ENABLE", "SIM_GPS_DISABLE"):
            self.set_parameter(name, name.endswith("DISABLE"))

    def lose_rtk(self, accuracy_m: float, bearing: float) -> None:
        super().lose_rtk(accuracy_m, bearing)
        for name in ("SIM_GPS1_ACC", "SIM_GPS_ACC"):
            self.set_parameter(name, accuracy_m)

    def drain_battery(self, charge: float) -> None:
        self._state.charge = min(self._state.charge, charge)
        self.command(mav.MAV_CMD_BATTERY_RESET, 1, 100 * self._state.charge)  # it only counts what it has drawn

    def _start(self, ports: list[tuple[int, int]]) -> Sandbox:
        setup, home = self.setup, self.sensors.frame
        self._state = State(self.sensors)
        parameters = start_up_parameters(setup, self.sensors.gnss.accuracy_m)
        (setup.folder / "defaults.parm").write_text(
            "".join(f"{name} {value:g}\n" for name, value in parameters.items())
        )
        flags = {
            "--model": "JSON:127.0.0.1",
            "--speedup": 1000,  # so that it never waits for the wall clock
            "--defaults": "defaults.parm",
            "--sysid": setup.drone_id,
            "--home": f"{home.latitude_deg:.9f},{home.longitude_deg:.9f},{home.altitude_m:.3f},0",
            "--serial0": f"udpclient:127.0.0.1:{STATION_PORT}" if setup.station else "none:",
            "--serial1": "none:",
            "--serial2": f"udpclient:127.0.0.1:{COMPANION_PORT}",
        }
        command = [str(setup.binary.path), *(f"{flag}={value}" for flag, value in flags.items())]
        return Sandbox(self._name, command, setup.folder, [*ports, (socket.SOCK_DGRAM, _PHYSICS_PORT)], {})

    def _send_sensors(self) -> None:
        if self.steps == 1:
            packet, self._address = self._patiently(self._physics.recvfrom, _SERVOS.size)
            try:
                read_motors(packet)
            except ValueError:
                self.sandbox.fail("it does not speak ArduPilot's JSON interface")
        for frame in self._state.frames(self.steps):
            self._physics.sendto(frame, self._address)
