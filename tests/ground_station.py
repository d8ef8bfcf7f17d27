"""A pymavlink client wired to one emulated vehicle, on the simulation's clock."""

from functools import partial
from types import SimpleNamespace

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mav

from hacasdm_runtime.config.fleet import PAPER_CLASSES
from hacasdm_sitl.harness.vehicle import Vehicle

STEP_S = 0.02
NAN = float("nan")
VELOCITY, WITH_ACCELERATION = 1479, 1031  # type masks


class Station:
    def __init__(self, drone, system=1, component=191, onboard=True):
        self.drone, self.heard = drone, []
        self._port = drone.autopilot.open_port(onboard)
        self.write = partial(drone.autopilot.receive, self._port)
        self.mav = mav.MAVLink(SimpleNamespace(write=self.write), system, component)

    def read(self):
        messages = [self.mav.decode(bytearray(frame)) for frame in self._port.take()]
        self.heard += messages
        return messages

    def all(self, name):
        self.read()
        return [message for message in self.heard if message.get_type() == name]

    def texts(self):
        return [message.text for message in self.all("STATUSTEXT")]

    def run(self, seconds, each_tenth=None, wind=(0.0, 0.0)):
        for step in range(round(seconds / STEP_S)):
            if each_tenth and step % 5 == 0:
                each_tenth()
            self.drone.advance(STEP_S, wind)

    def command(self, number, *values):
        self.mav.command_long_send(1, 1, number, 0, *values, *[0] * (7 - len(values)))
        (ack,) = [message for message in self.read() if message.get_type() == "COMMAND_ACK"]
        assert ack.command == number
        return ack.result

    def ask(self, name):
        self.read()
        self.heard.clear()
        self.command(512, getattr(mav, f"MAVLINK_MSG_ID_{name}"))
        return (self.all(name) or [None])[-1]

    def set(self, name, value):
        self.mav.param_set_send(1, 1, name.encode(), value, mav.MAV_PARAM_TYPE_REAL32)

    def steer(self, velocity=(0, 0, 0), accel=(0, 0, 0), yaw_rate=0, mask=VELOCITY, frame=1, position=(0, 0, 0)):
        self.mav.set_position_target_local_ned_send(0, 1, 1, frame, mask, *position, *velocity, *accel, 0, yaw_rate)

    def fly(self, seconds, velocity, **more):
        self.run(seconds, lambda: self.steer(velocity, **more))

    @property
    def position(self):
        return self.drone.craft["position"].copy()

    @property
    def speed(self):
        return float(np.linalg.norm(self.drone.craft["velocity"]))


def connect(kind, vehicle_class="high_res", **options):
    """Its estimate does not wander, so that what it is told can be checked to a centimetre."""
    drone = Vehicle(kind, PAPER_CLASSES[vehicle_class], **options)
    drone.autopilot.estimator.wander_mps = 0.0
    return Station(drone)


def hovering(kind, vehicle_class="high_res", **options):
    """5 m up, and following setpoints."""
    station = connect(kind, vehicle_class, **options)
    if kind == "ardupilot":
        assert [station.command(176, 1, 4), station.command(400, 1), station.command(22, *[0] * 6, 5)] == [0, 0, 0]
        station.run(10)
    else:
        station.steer()
        assert [station.command(176, 1, 6), station.command(400, 1)] == [0, 0]
        station.fly(7, (0, 0, -1))
        station.fly(3, (0, 0, 0))
    return station
