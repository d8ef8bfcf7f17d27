"""The wiring of one episode: aircraft, cameras, agents, radio, edge and operator, moved on by `step`."""

import math
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.agent.core import Agent, Options
from hacasdm_runtime.config.keys import generate_keys
from hacasdm_runtime.config.site import make_site
from hacasdm_runtime.config.site_writer import save_site
from hacasdm_runtime.edge.station import Station
from hacasdm_runtime.geometry import Vector
from hacasdm_runtime.link.packets import EDGE_ID, OPERATOR_ID, Phase, describe
from hacasdm_runtime.link.swarm import NONCE_SIZE
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_runtime.operator.core import Operator
from hacasdm_sitl.autopilot.camera import RangeCamera
from hacasdm_sitl.control.hostile import hostile_pilot
from hacasdm_sitl.harness import pace
from hacasdm_sitl.harness.aircraft import Aircraft
from hacasdm_sitl.harness.companions import AgentProcess, Companion, LocalAgent
from hacasdm_sitl.harness.emulated import EmulatedAircraft
from hacasdm_sitl.harness.external import ExternalAircraft
from hacasdm_sitl.harness.faults import LAG_GROWTH, Fault
from hacasdm_sitl.harness.firmware import FirmwareAircraft
from hacasdm_sitl.harness.radio import DelayLine, Radio
from hacasdm_sitl.harness.settings import Episode, Settings

LOCKSTEP_S = 0.05
FIRMWARE_LOCKSTEP_S = 0.02
"""Real firmware streams at moments of its own choosing, and its messages wait for the end of a step."""


class Event(NamedTuple):
    """A drone's change of phase, or a fault that struck it. `time_s` counts from power-on."""

    time_s: float
    drone_id: int
    text: str


class Drone:
    """One drone's companion, its camera, and the links that delay them."""

    def __init__(
        self, drone_id: int, companion: Companion, camera: RangeCamera, scans: DelayLine, delay_s: float
    ) -> None:
        self.id, self.companion, self.scans, self.commands = drone_id, companion, scans, DelayLine(delay_s)
        self.telemetry = DelayLine(0.0)
        self.camera: RangeCamera | None = camera
        self.shown = Phase.CONNECTING, ""


class Simulation:
    """A swarm on its pads, with its agents running. Nothing arms until `operator` orders it. Close it after use."""

    def __init__(self, episode: Episode, settings: Settings, bundle: Bundle) -> None:
        self.now_s = 0.0
        self.step_s = pace.STEP_S if settings.paced else FIRMWARE_LOCKSTEP_S if settings.firmware else LOCKSTEP_S
        self.events: list[Event] = []
        self.logs: dict[int, bytes] = {}  # each drone's tlog by its id, once closed
        self.operator_listens = True
        self._steps, self._pace = 0, pace.Pace() if settings.paced else None
        self._random = random = np.random.default_rng([episode.seed, 1])  # not the stream that laid out the course
        with ExitStack() as stack:
            self.aircraft: Aircraft = (
                ExternalAircraft(episode, settings.connect)
                if settings.connect
                else (FirmwareAircraft if settings.firmware else EmulatedAircraft)(episode, settings, random)
            )
            stack.enter_context(closing(self.aircraft))
            self.episode = course, fleet, seed, frame, _ = self.aircraft.episode
            keys, private_keys = generate_keys()
            self.site = make_site(fleet, course.route, course.fence, keys, frame=frame, safety=episode.thresholds())
            self.operator = Operator(self.site, 0.0, private_keys.operator, random.bytes(NONCE_SIZE))
            self.edge = Station(self.site, 0.0)
            if settings.edge:
                self.edge.add_bundle(bundle)
            self.drones = self._start_drones(settings, bundle, stack)
            self._stack = stack.pop_all()
        self._hulls = np.array([(0.0, 0.0, 0.0, fleet.vehicle(index).radius_m) for index in range(len(fleet.drones))])
        stations = [*self.operator.ids, OPERATOR_ID, *[EDGE_ID] * settings.edge]
        self._radio = Radio(stations, course.conditions.peer_delay_s, course.conditions.peer_loss, seed)

    def step(self) -> None:
        """Pass every link's bytes, and move the world on by `step_s`."""
        now_s, aircraft, radio = self.now_s, self.aircraft, self._radio
        if self._pace:
            self._pace.wait(now_s)
        self._capture(now_s)
        for index, drone in enumerate(self.drones):
            drone.telemetry.put(aircraft.take(index), now_s)
            telemetry, companion = drone.telemetry.take(now_s), drone.companion
            commands, spoken = companion.exchange(
                telemetry, drone.scans.take(now_s), radio.receive(drone.id, now_s), now_s
            )
            radio.send(drone.id, spoken, now_s)
            drone.commands.put(commands, now_s)
            if arrived := drone.commands.take(now_s):
                aircraft.give(index, arrived)
            if drone.shown != (companion.phase, companion.note):
                drone.shown = companion.phase, companion.note
                self.events.append(Event(now_s, drone.id, describe(*drone.shown)))
        briefs = radio.receive(EDGE_ID, now_s)
        radio.send(EDGE_ID, (self.edge.receive(briefs, now_s) if briefs else b"") + self.edge.tick(now_s), now_s)
        heard = radio.receive(OPERATOR_ID, now_s)
        if self.operator_listens or not self.operator.settled:
            radio.send(OPERATOR_ID, self.operator.receive(heard, now_s) + self.operator.tick(now_s), now_s)
        aircraft.advance(self.step_s)
        self._steps += 1
        self.now_s = round(self._steps * self.step_s, 6)

    def run(self, duration_s: float) -> None:
        """Step for a while."""
        for _ in range(round(duration_s / self.step_s)):
            self.step()

    def run_until(self, condition: Callable[[], object], within_s: float) -> bool:
        """Step until `condition` holds, and say whether it did in time."""
        until_s = self.now_s + within_s
        while not condition():
            if self.now_s >= until_s:
                return False
            self.step()
        return True

    def inject(self, fault: Fault) -> None:
        """Let a fault strike now. It lasts."""
        for pair in fault.cuts():
            self._radio.cut(*pair)
        for index in fault.victims(self.site.fleet):
            drone = self.drones[index]
            self.events.append(Event(self.now_s, drone.id, f"fault: {fault.kind}"))
            match fault.kind:
                case "radio":
                    self._radio.silence(drone.id)
                case "link":
                    pass
                case "edge":
                    self._radio.silence(EDGE_ID)
                case "camera":
                    drone.camera = None
                case "lag":
                    drone.telemetry.fall_behind(LAG_GROWTH, self.now_s)
                case "agent-kill":
                    drone.companion.kill()
                case _:
                    assert isinstance(self.aircraft, EmulatedAircraft | FirmwareAircraft)
                    self.aircraft.strike(fault.kind, index)

    def close(self) -> None:
        """Stop the agents, keep their `logs`, and release the aircraft."""
        self._stack.close()

    def _capture(self, now_s: float) -> None:
        """Let each camera that is due take an image of the true world."""
        due = [index for index, drone in enumerate(self.drones) if drone.camera and drone.camera.is_due(now_s)]
        if not due:
            return
        aircraft, scene = self.aircraft, self.episode.course.scene
        self._hulls[:, :3] = aircraft.position
        positions, tilts, yaws = aircraft.position.tolist(), aircraft.tilt().tolist(), aircraft.yaw.tolist()
        for index in due:
            drone, attitude = self.drones[index], _attitude(tilts[index], yaws[index])
            assert drone.camera
            drone.scans.put(drone.camera.capture(now_s, scene, tuple(positions[index]), attitude, self._hulls), now_s)

    def _start_drones(self, settings: Settings, bundle: Bundle, stack: ExitStack) -> list[Drone]:
        fleet, conditions = self.site.fleet, self.episode.course.conditions
        options = Options(shield=settings.shield, sharing=settings.sharing, overridden=settings.controller == "hostile")
        delay_s = conditions.command_delay_s if settings.true_delay_s is None else settings.true_delay_s
        if settings.realtime:
            site_dir = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hacasdm-"))) / "site"
            save_site(self.site, site_dir)
        drones = []
        for index, member in enumerate(fleet.drones):
            # Made even for a process of its own, which then finds the kernels compiled.
            agent = Agent(self.site, member.id, bundle, 0.0, options=options, nonce=self._random.bytes(NONCE_SIZE))
            if options.overridden:
                agent.decider.override = hostile_pilot(self.episode.seed * len(fleet.drones) + index)
            companion: Companion = (
                AgentProcess(member.id, site_dir, settings.bundle)
                if settings.realtime
                else LocalAgent(agent, settings.keep_logs)
            )
            stack.callback(self._stop, member.id, companion)
            lens = fleet.vehicle(index).camera
            range_m = min(conditions.camera_range_m.get(member.vehicle_class, lens.range_m), lens.range_m)
            camera = RangeCamera(member.id, lens, range_m, conditions.range_noise, self._random.spawn(1)[0])
            drones.append(Drone(member.id, companion, camera, DelayLine(lens.latency_s), delay_s))
        return drones

    def _stop(self, drone_id: int, companion: Companion) -> None:
        self.logs[drone_id] = companion.close()


def _attitude(tilt: list[float], yaw: float) -> Vector:
    """Roll, pitch and yaw, from the lean to the north and to the east."""
    north, east = math.tan(tilt[0]), math.tan(tilt[1])
    ahead, right = north * math.cos(yaw) + east * math.sin(yaw), east * math.cos(yaw) - north * math.sin(yaw)
    return math.atan2(right, math.hypot(ahead, 1.0)), -math.atan(ahead), yaw
