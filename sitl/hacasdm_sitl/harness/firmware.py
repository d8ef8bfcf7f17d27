"""A swarm's aircraft on real firmware: one ArduCopter or PX4 process for each PyBullet body, in lockstep."""

import math
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from hacasdm_runtime.agent.firmware import KINDS
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.geometry import GRAVITY
from hacasdm_runtime.link.transports import open_link
from hacasdm_sitl.autopilot.firmware import parameters_for
from hacasdm_sitl.firmware.ardupilot import ArduPilotBridge
from hacasdm_sitl.firmware.bridge import STEP_S, Bridge, Setup
from hacasdm_sitl.firmware.px4 import Px4Bridge
from hacasdm_sitl.harness.bodies import Bodies
from hacasdm_sitl.harness.faults import JUMP_M, LOW_CHARGE, WITHOUT_RTK_M
from hacasdm_sitl.harness.settings import Episode, Settings

BOOT_WITHIN_S = 120.0
"""Of its own time."""

_BRIDGES = {"ardupilot": ArduPilotBridge, "px4": Px4Bridge}
_SETTLING_S = 0.5  # for the bodies to come to rest on their pads, before any firmware feels them


class FirmwareAircraft(Bodies):
    """An `aircraft.Aircraft`, made once every autopilot has booted."""

    def __init__(self, episode: Episode, settings: Settings, random: np.random.Generator) -> None:
        super().__init__(episode, settings, random, STEP_S)
        with ExitStack() as stack:
            stack.callback(self._world.close)
            self._gcs = stack.enter_context(open_link(settings.gcs)) if settings.gcs else None
            self._airframes["has_firmware"], self._throttles = True, self._airframes["throttles"]
            self._world.advance(_SETTLING_S, (0.0, 0.0))
            self._has_moved = False  # until then they stand frozen, and a last tremor would pass for a gyro's bias
            self._airframes["velocity"] = self._airframes["rates"] = 0.0
            self._airframes["specific_force"] = -GRAVITY * self._airframes["axes"][:, :, 2]
            self.bridges = self._start(settings, stack)
            self._await_boot()
            self._stack = stack.pop_all()
        self.description = f"firmware: {self._describe([bridge.version for bridge in self.bridges], settings.stock)}"

    def take(self, index: int) -> bytes:
        return self.bridges[index].companion.read()

    def give(self, index: int, data: bytes) -> None:
        self.bridges[index].companion.send(data)

    def advance(self, dt: float) -> None:
        if self._gcs:
            heard = self._gcs.read()
            for bridge in self.bridges:
                bridge.station.send(heard)
                self._gcs.send(bridge.station.read())
        wind = self._blow(dt)
        for sensors in self.sensors:
            sensors.gnss.advance(dt)
        for _ in range(round(dt / STEP_S)):
            for bridge in self.bridges:
                bridge.send_sensors()
            for bridge in self.bridges:
                bridge.receive_motors()
            self._has_moved = self._has_moved or bool(self._throttles.any())
            if self._has_moved:  # half of a flight is ArduCopter booting, on a pad
                self._world.advance(STEP_S, wind)

    def strike(self, kind: str, index: int) -> None:
        """Inject one of `faults.IN_THE_AUTOPILOT`."""
        bridge, bearing = self.bridges[index], self._random.uniform(0, math.tau)
        match kind:
            case "gps-jump":
                bridge.sensors.gnss.error += JUMP_M * math.cos(bearing), JUMP_M * math.sin(bearing), 0.0
            case "gps-loss":
                bridge.lose_satellites()
            case "accuracy":
                bridge.lose_rtk(WITHOUT_RTK_M, bearing)
            case "battery":
                bridge.drain_battery(LOW_CHARGE)
            case "pilot":
                bridge.hand_to_pilot()
            case "reboot":
                bridge.reboot()

    def close(self) -> None:
        self._stack.close()

    def _start(self, settings: Settings, stack: ExitStack) -> list[Bridge]:
        fleet, binaries, bridges = self.episode.fleet, {binary.kind: binary for binary in settings.firmware}, []
        for index, (drone, kind) in enumerate(zip(fleet.drones, self._kinds(list(binaries)), strict=True)):
            if kind not in binaries:
                raise InputError(f"the fleet gives drone {drone.id} {KINDS[kind].name}: add a --firmware for that too")
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hacasdm-firmware-")))
            parameters = parameters_for(kind, fleet.vehicle(index), settings.stock)
            setup = Setup(binaries[kind], drone.id, fleet.vehicle(index), parameters, folder, bool(self._gcs))
            bridges.append(stack.enter_context(closing(_BRIDGES[kind](setup, self.sensors[index]))))
        return bridges

    def _await_boot(self) -> None:
        for _ in range(round(BOOT_WITHIN_S / STEP_S)):
            self.advance(STEP_S)
            if not (booting := [bridge for bridge in self.bridges if not bridge.has_booted()]):
                return
        booting[0].sandbox.fail(f"no MAVLink from it in {BOOT_WITHIN_S:g} s")
