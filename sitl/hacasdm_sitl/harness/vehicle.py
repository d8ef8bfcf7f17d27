"""One emulated drone on open ground, in real time, for any MAVLink client."""

import threading
from collections.abc import Sequence

import numpy as np

from hacasdm_runtime.config.fleet import AutopilotKind, VehicleClass
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.site import DEFAULT_FRAME
from hacasdm_runtime.link.transports import Transport
from hacasdm_sitl.autopilot.camera import RangeCamera
from hacasdm_sitl.autopilot.firmware import make_autopilot, parameters_for
from hacasdm_sitl.harness.pace import Pace
from hacasdm_sitl.harness.radio import DelayLine
from hacasdm_sitl.physics.airframe import make_airframes, roll_and_pitch
from hacasdm_sitl.physics.bullet import STEP_S, BulletWorld
from hacasdm_sitl.physics.sensors import Sensors
from hacasdm_sitl.world.scene import pack_scene


class Vehicle:
    """An autopilot and its airframe, with no clock of their own. A `warm` one has finished booting."""

    def __init__(
        self,
        kind: AutopilotKind,
        vehicle: VehicleClass,
        system_id: int = 1,
        home: Frame = DEFAULT_FRAME,
        heading_rad: float = 0.0,
        stock: bool = True,
        warm: bool = True,
    ) -> None:
        airframes = make_airframes([vehicle])
        self.craft, self.vehicle = airframes[0], vehicle
        self._world = BulletWorld(airframes, np.zeros((1, 2)), heading_rad, pack_scene(), 0.0)
        sensors = Sensors(self.craft, home, np.random.default_rng(system_id))
        sensors.gnss.error[:] = 0.0  # it stands exactly where it was told to
        self.autopilot = make_autopilot(
            kind, system_id, sensors, {} if stock else parameters_for(kind, vehicle, False), warm
        )

    def advance(self, dt: float, wind: tuple[float, float] = (0.0, 0.0)) -> None:
        """Let `dt` pass: a whole number of physics steps."""
        self.autopilot.steer(dt)
        self._world.advance(dt, wind)
        self.autopilot.step(dt)

    def close(self) -> None:
        self._world.close()


def serve(drone: Vehicle, links: Sequence[Transport], stop: threading.Event, camera: bool = False) -> None:
    """Run `drone` on the wall clock until `stop` is set. The first link is its companion's.

    With `camera`, a camera that sees only open ground is wired to another of the autopilot's ports.
    """
    pilot, pace, now_s = drone.autopilot, Pace(), 0.0
    ports = [pilot.open_port(onboard=link is links[0]) for link in links]
    lens, camera_port = drone.vehicle.camera, pilot.open_port(onboard=False)
    scanner = RangeCamera(pilot.system_id, lens, lens.range_m, 0.0, np.random.default_rng(0))
    scene, images = pack_scene(), DelayLine(lens.latency_s)
    while not stop.is_set():
        pace.wait(now_s)
        if camera and scanner.is_due(now_s):
            attitude = *roll_and_pitch(drone.craft), float(drone.craft["yaw"])
            images.put(scanner.capture(now_s, scene, tuple(drone.craft["position"].tolist()), attitude), now_s)
        pilot.receive(camera_port, images.take(now_s))
        camera_port.take()
        for link, port in zip(links, ports, strict=True):
            pilot.receive(port, link.read())
            for frame in port.take():
                link.send(frame)
        drone.advance(STEP_S)
        now_s += STEP_S
