"""A bench for the agent: emulated autopilots on point masses, with every link open to tampering."""

import functools
import heapq
import io
import itertools
import math
import random
import socket
import time

import numpy as np
from graphs import graph
from msgspec.structs import replace
from pymavlink.dialects.v20 import ardupilotmega as pymavlink

from hacasdm_runtime.agent.core import Agent, Options
from hacasdm_runtime.config.fleet import PAPER_CLASSES, paper_fleet
from hacasdm_runtime.config.keys import generate_keys
from hacasdm_runtime.config.site import make_site
from hacasdm_runtime.decision.layout import OBSERVATION_SIZE
from hacasdm_runtime.link.orders import Order
from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.link.tlog import TlogWriter
from hacasdm_runtime.model.bundle import make_bundle
from hacasdm_runtime.operator.core import Operator
from hacasdm_runtime.planning.route import Route
from hacasdm_sitl.autopilot.camera import NO_DRONES, RangeCamera
from hacasdm_sitl.autopilot.firmware import make_autopilot, parameters_for
from hacasdm_sitl.physics.airframe import make_airframes
from hacasdm_sitl.physics.sensors import Sensors
from hacasdm_sitl.world.scene import pack_scene

TICK_S = 0.1
KEYS, PRIVATE = generate_keys()
NO_TREES = np.zeros((0, 3))


@functools.cache
def constant_bundle(action=(0.0, 0.0, 0.0, 0.0)):
    """A policy that always adds `action` to plain formation keeping."""
    outputs = {"action": np.array(action), "target": np.zeros(8), "skill_logits": np.zeros(6)}
    nodes = [("Gemm", ["observation", f"{name}.w", f"{name}.b"], [name]) for name in outputs]
    constants = {f"{name}.w": np.zeros((OBSERVATION_SIZE, len(value))) for name, value in outputs.items()}
    constants |= {f"{name}.b": value for name, value in outputs.items()}
    inputs = {"observation": OBSERVATION_SIZE, "skill": 6}
    policy = graph(nodes, inputs, {name: len(value) for name, value in outputs.items()}, constants)
    vectors = {name: np.zeros((1, size)) for name, size in inputs.items()} | {n: v[None] for n, v in outputs.items()}
    policies, vectors = dict.fromkeys(PAPER_CLASSES, policy), dict.fromkeys(PAPER_CLASSES, vectors)
    return make_bundle(policies, None, PAPER_CLASSES, vectors, "constant", 1)


def straight_site(drones=1, length_m=30.0, heading=0.0, height_m=3.0, fleet=None, half_width_m=15.0, **changes):
    fleet = fleet or paper_fleet(drones)
    along, across = np.array([math.cos(heading), math.sin(heading)]), np.array([-math.sin(heading), math.cos(heading)])
    route = Route([[0, 0, -height_m], [*(length_m * along), -height_m]], fleet.slots())
    corners = [(-15, -1), (length_m + 15, -1), (length_m + 15, 1), (-15, 1)]
    fence = [[a * along + side * half_width_m * across for a, side in corners]]
    return make_site(fleet, route, fence, KEYS, **changes)


def planar_fleet(drones):
    """The benchmark's fleet, with cameras that have no vertical view."""
    fleet = paper_fleet(drones)
    flat = {n: replace(kind, camera=replace(kind.camera, vertical_view_deg=0.0)) for n, kind in fleet.classes.items()}
    return replace(fleet, classes=flat)


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(attempt, limit_s=60.0):
    """Repeat `attempt` in real time until it gives something."""
    end_s = time.monotonic() + limit_s
    while not (result := attempt()):
        assert time.monotonic() < end_s, "it never happened"
        time.sleep(0.01)
    return result


def parse(data):
    """Messages as pymavlink reads them."""
    return pymavlink.MAVLink(None).parse_buffer(bytes(data)) or []


def pack(message, system, component):
    """A frame as pymavlink writes it."""
    return message.pack(pymavlink.MAVLink(None, system, component))


class Backlog:
    """Holds telemetry back by `ticks`, and then delivers all of it at once if `catch_up` is set."""

    def __init__(self, ticks):
        self.ticks, self.queue, self.catch_up = ticks, [], False

    def __call__(self, data):
        self.queue.append(data)
        due = len(self.queue) if self.catch_up else len(self.queue) - self.ticks
        return b"".join(self.queue.pop(0) for _ in range(due))


class Aircraft:
    """An autopilot and a camera on a point that flies its setpoints at once. Its sensors are exact.

    Its camera stays level, and sees flat ground at `seen_ground`.
    """

    def __init__(self, site, index, kind, pad, trees=NO_TREES, stock=False, warm=True):
        self.vehicle, self.hulls = site.fleet.vehicle(index), NO_DRONES
        self.scene = pack_scene(trees)
        self.craft = make_airframes([self.vehicle])[0]
        self.position, self.velocity = self.craft["position"], self.craft["velocity"]
        self.position[:], self.ground, self.craft["axes"] = pad, pad[2], np.eye(3)
        self.craft["yaw"], self.seen_ground = site.route.start_heading, self.ground
        sensors = Sensors(self.craft, site.frame, np.random.default_rng(index))
        sensors.gnss.error[:] = 0.0
        parameters = parameters_for(kind, self.vehicle, stock)
        self.pilot = make_autopilot(kind, site.fleet.drones[index].id, sensors, parameters, warm)
        self.pilot.estimator.wander_mps = 0.0
        self.port = self.pilot.open_port()
        self.camera = lambda ranges: ranges  # None stops it
        lens = self.vehicle.camera
        self._lens = RangeCamera(self.pilot.system_id, lens, lens.range_m, 0.0, np.random.default_rng(index))
        self._seen, self._steps, self.camera_epoch_s = [], 0, 0.0

    def step(self, dt):
        """Move, and return what the autopilot and the camera send."""
        self.pilot.steer(dt)
        change = self._wanted_velocity(dt) * self.craft["powered"] - self.velocity
        self.position += self.velocity * dt / 2
        self.velocity += change * min(1.0, 5 * dt / (math.hypot(*change) + 1e-9))
        self.position += self.velocity * dt / 2
        self.craft["rates"][2] = self.craft["asked_yaw_rate"] * self.craft["powered"]
        self.craft["yaw"] += self.craft["rates"][2] * dt
        if self.position[2] >= self.ground:
            self.position[2], self.velocity[:] = self.ground, 0.0
        self.pilot.step(dt)
        return b"".join(self.port.take()), self._scan(dt)

    def _wanted_velocity(self, dt):
        wanted, (north, east, down) = [], self.pilot.estimator.position
        for loops, place in ((self.craft["level"], complex(north, east)), (self.craft["vertical"], down)):
            ahead_s = dt if loops["shaped"] else dt / 2  # PX4 is sent the setpoint of the middle of the tick
            behind = loops["asked_position"] - (dt - ahead_s) * loops["asked_velocity"] - place
            wanted.append(loops["asked_velocity"] + ahead_s * loops["asked_accel"] + loops["has_position"] * behind)
        return np.array([wanted[0].real, wanted[0].imag, wanted[1].real])

    def _scan(self, dt):
        lens, self._steps = self.vehicle.camera, self._steps + 1
        if self._steps % round(TICK_S / dt):
            return b""
        lift = np.array([0, 0, self.seen_ground, 0])
        place, attitude = tuple((self.position - lift[:3]).tolist()), (0.0, 0.0, float(self.craft["yaw"]))
        ranges = self._lens.measure(self.scene, place, attitude, self.hulls - lift)
        time_s = self.camera_epoch_s + self.pilot.uptime_s
        self._seen.append(self._lens.encode(self.camera(ranges), time_s) if self.camera else b"")
        return self._seen.pop(0) if len(self._seen) > round(lens.latency_s / TICK_S) else b""


class Drone(Aircraft):
    """An aircraft with its agent. `to_agent` and `to_autopilot` filter the link between them."""

    def __init__(self, rig, index, kind, pad, **settings):
        super().__init__(rig.site, index, kind, pad, **settings)
        self.rig, self.id = rig, self.pilot.system_id
        self.to_agent = self.to_autopilot = lambda data: data
        self.transmits = self.hears = True
        self.deaf_to = set()  # of ids
        self.sent, self.phases = [], []
        self.restart()

    def restart(self, site=None, bundle=None, **options):
        rig, self.log = self.rig, io.BytesIO()
        settings = {"options": Options(**options), "nonce": rig.random.randbytes(8), "log": TlogWriter(self.log, 0.0)}
        self.agent = Agent(site or rig.site, self.id, bundle or rig.bundle, rig.now, **settings)

    def messages(self, name, since=0):
        """What the agent has sent its autopilot, with the tick of each."""
        sent = ((tick, message) for tick, data in self.sent if tick >= since for message in parse(data))
        return [(tick, message) for tick, message in sent if message.get_type() == name]

    def commands(self, since=0):
        """All that it has sent that could move the aircraft."""
        commands = [pair for pair in self.messages("COMMAND_LONG", since) if pair[1].command not in (511, 512)]
        return commands + self.messages("SET_POSITION_TARGET_LOCAL_NED", since)


class Rig:
    """A swarm, its operator, and one radio that all of them share."""

    def __init__(self, site=None, kind="ardupilot", bundle=None, pads=None, start_s=1000.0, **settings):
        self.site, self.bundle = site or straight_site(), bundle or constant_bundle()
        self.now, self.ticks, self.random = start_s, 0, random.Random(0)
        self.loss, self.delay_s, self.jitter_s = 0.0, 0.0, 0.0
        self.on_air = []  # everything that was ever sent by radio
        self.closest_m = math.inf
        pads = self.site.route.start_slots() * (1, 1, 0) if pads is None else np.array(pads, float)
        kinds = itertools.cycle(["ardupilot", "px4"] if kind == "mixed" else [kind])
        self.drones = [Drone(self, index, next(kinds), pad, **settings) for index, pad in enumerate(pads)]
        for drone in self.drones:  # all must see one world
            drone.seen_ground = pads[:, 2].max()
        self.operator = Operator(self.site, self.now, PRIVATE.operator, self.random.randbytes(8))
        self._in_flight, self._order = [], itertools.count()

    def broadcast(self, data, sender=None):
        if data and getattr(sender, "transmits", True):
            self.on_air.append(data)
            for listener in (*self.drones, self.operator):
                cut = getattr(sender, "id", None) in getattr(listener, "deaf_to", ())
                if listener is not None and listener is not sender and self.random.random() >= self.loss and not cut:
                    arrival = self.now + self.delay_s + self.jitter_s * self.random.random()
                    heapq.heappush(self._in_flight, (arrival, next(self._order), listener, data))

    def tick(self):
        self.now, self.ticks = self.now + TICK_S, self.ticks + 1
        for drone in self.drones:
            others = [(*other.position, other.vehicle.radius_m) for other in self.drones if other is not drone]
            drone.hulls = np.reshape(others, (-1, 4))
            telemetry, scan = drone.step(TICK_S)
            if drone.agent:
                drone.agent.receive_autopilot(drone.to_agent(telemetry) + scan, self.now)
                output = drone.agent.tick(self.now)
                drone.sent.append((self.ticks, output.autopilot))
                drone.pilot.receive(drone.port, drone.to_autopilot(output.autopilot))
                self.broadcast(output.peers + output.edge, drone)
                if drone.phases[-1:] != [drone.agent.phase]:
                    drone.phases.append(drone.agent.phase)
        if self.operator:
            self.broadcast(self.operator.tick(self.now), self.operator)
        while self._in_flight and self._in_flight[0][0] <= self.now + 1e-6:
            _, _, listener, data = heapq.heappop(self._in_flight)
            if isinstance(listener, Operator):
                self.broadcast(listener.receive(data, self.now), listener)
            elif listener.agent and listener.hears:
                self.broadcast(listener.agent.receive_radio(data, self.now), listener)
        for first, second in itertools.combinations([drone.position.tolist() for drone in self.drones], 2):
            self.closest_m = min(self.closest_m, math.dist(first, second))

    def run(self, duration_s):
        for _ in range(round(duration_s / TICK_S)):
            self.tick()

    def until(self, done, limit_s=60.0):
        """Run until `done()`, and return how long that took."""
        start_s = self.now
        while not done():
            states = [
                (drone.agent.phase.name, drone.agent.note, drone.position) for drone in self.drones if drone.agent
            ]
            assert self.now - start_s < limit_s, states
            self.tick()
        return self.now - start_s

    def until_all(self, phase, drones=None, limit_s=60.0):
        return self.until(lambda: all(drone.agent.phase == phase for drone in drones or self.drones), limit_s)

    def order(self, order, ids=None):
        self.operator.order(order, ids)
        self.until(lambda: self.operator.settled)
        return self.operator.answers

    def findings(self):
        return self.operator.preflight(self.now)

    def start(self):
        self.until(lambda: self.operator.ready(self.now))
        assert all(answer.accepted for answer in self.order(Order.START).values())
        return self

    def cruise(self):
        """Start, and fly until the swarm is up to speed."""
        self.start().until_all(Phase.FLYING)
        self.run(2.5)
        return self
