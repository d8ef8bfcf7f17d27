"""The batch simulator from Python: load a course into a world, then step all the worlds together."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.agent.limits import class_limits, followable
from hacasdm_runtime.config.fleet import Fleet, Handling
from hacasdm_runtime.decision.layout import CONTROL_HZ, OBSERVATION_SIZE, TICK_S
from hacasdm_runtime.decision.setup import ACCURACY_M, configure, fence_edges, rate
from hacasdm_runtime.decision.state import STATE, WORK
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.perception.range_image import COLUMNS, IMAGE, ROWS
from hacasdm_runtime.perception.voxel_map import VOXEL_MAP
from hacasdm_runtime.planning.formation import MEMBER
from hacasdm_runtime.safety.message import MESSAGE
from hacasdm_runtime.safety.separation import PAIR
from hacasdm_sitl.batch.state import BODY, NEWS_TICKS, OUTCOME, SENT_TICKS, SUBSTEPS, WORLD, Worlds
from hacasdm_sitl.batch.stepping import begin, step
from hacasdm_sitl.physics.response import LAG_S
from hacasdm_sitl.physics.tuning import advised_settings, tune_point_mass
from hacasdm_sitl.world.courses import Course


@dataclass(frozen=True)
class Episode:
    """One flight to simulate."""

    course: Course
    fleet: Fleet
    seed: int
    shield: bool = True
    sharing: bool = True
    lag_s: float = LAG_S
    """The airframes' lag behind their autopilots' targets."""
    authority: float = 1.0
    """The autopilots' true limits of acceleration and jerk, as a share of those that their parameters give."""
    px4_share: float = 0.0
    scatter_m: float = 0.0
    """How far from its slot each drone starts: a standard deviation."""
    true_accel_mps2: Mapping[str, float] = field(default_factory=dict)
    """The classes whose airframes cannot accelerate harder than this, whatever their autopilots ask."""
    handling: Mapping[str, Handling] = field(default_factory=dict)
    """What a tuned bundle tells the drones of themselves."""


class Simulator:
    """`count` worlds of `drones` drones. The arrays in `worlds` grow to fit what is loaded, so do not keep them."""

    def __init__(self, count: int, drones: int, threads: int = 1) -> None:
        self.worlds = Worlds(
            world=np.zeros(count, WORLD),
            body=np.zeros((count, drones), BODY),
            state=np.zeros((count, drones), STATE),
            map=np.zeros((count, drones), VOXEL_MAP),
            team=np.zeros((count, drones, drones), MEMBER),
            pairs=np.zeros((count, drones, drones), PAIR),
            images=np.zeros((count, drones, 1), IMAGE),
            messages=np.zeros((count, drones, 1), MESSAGE),
            outcome=np.zeros((count, drones), OUTCOME),
            observation=np.zeros((count, drones, OBSERVATION_SIZE), np.float32),
            scenes=np.zeros(0, np.float32),
            scene_at=np.zeros((count, 2), np.int64),
            route=np.zeros((count, 1, 6)),
            fence=np.zeros((count, 1, 2), complex),
        )
        self.work = np.zeros((threads, 1), WORK)
        self._ranges = np.zeros((threads, ROWS * COLUMNS), np.float32)
        self._scenes: dict[int, NDArray[np.float32]] = {}  # by world
        self._scenes_end = 0
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None

    def load(self, w: int, episode: Episode) -> None:
        """Start an episode in world `w`."""
        course, random = episode.course, np.random.default_rng([episode.seed, 1])
        conditions, edges = course.conditions, fence_edges(course.fence)
        for name, table in (("route", course.route.table), ("fence", edges)):
            self._fit(name, 1, len(table))[w, : len(table)] = table
        self._store_scene(w, course.scene)
        self.worlds.world[w] = 0
        world = self.worlds.world[w]
        world["rows"], world["edges"] = len(course.route.table), len(edges)
        world["live"], world["limit"] = True, math.ceil(course.time_limit_s * CONTROL_HZ)
        world["random"] = random.integers(2**63)
        blowing = random.uniform(0, math.tau)
        world["wind"] = conditions.wind_mps * math.cos(blowing), conditions.wind_mps * math.sin(blowing)
        world["gust_mps"], world["range_noise"] = conditions.gust_mps, conditions.range_noise
        world["command_delay"] = round(conditions.command_delay_s * CONTROL_HZ * SUBSTEPS)
        world["peer_delay"], world["peer_loss"] = max(_ticks(conditions.peer_delay_s), 1), conditions.peer_loss
        if world["command_delay"] >= (SENT_TICKS - 1) * SUBSTEPS or world["peer_delay"] >= NEWS_TICKS:
            raise InputError("the batch simulator takes command delays under 0.7 s, and radio delays up to 1.5 s")

        bodies = self._place_bodies(w, episode, random)
        self._deepen("images", int(bodies["latency"].max() + world["peer_delay"]) + 1)
        self._deepen("messages", int(world["peer_delay"]) + 1)
        states, fleet = self.worlds.state[w], episode.fleet
        states.view(np.uint8)[:] = self.worlds.pairs[w].view(np.uint8)[:] = 0
        rows = states, self.worlds.map[w], self.worlds.team[w], self.worlds.pairs[w]
        configure(
            *rows,
            fleet,
            course.route,
            episode.handling,
            thinnest_m=course.thinnest_m,
            shield=episode.shield,
            sharing=episode.sharing,
        )
        states["limits"]["accuracy"] = max(ACCURACY_M, conditions.position_bias_m)
        held = fleet.held_to(episode.handling)
        for index, (drone, draw) in enumerate(zip(fleet.drones, random.random(len(bodies)), strict=True)):
            kind = drone.autopilot or ("px4" if draw < episode.px4_share else "ardupilot")
            read = advised_settings(kind, fleet.vehicle(index))
            limits = followable(class_limits(held.vehicle(index)), read)
            rate(
                states[index],
                held.vehicle(index),
                **limits._asdict(),
                link_delay_s=world["command_delay"] * TICK_S / SUBSTEPS,
            )
            tune_point_mass(bodies[index], kind, read, episode.lag_s, episode.authority)
        self.worlds.outcome[w] = 0
        begin(self.worlds, w, self.work[0], self._ranges[0])

    def step(self, actions: NDArray[np.float32]) -> None:
        """Advance every live world by a tick, given actions [world, drone, 4]."""
        bounds = np.linspace(0, len(self.worlds.world), len(self.work) + 1).astype(int).tolist()

        def share(thread: int) -> None:
            step(self.worlds, bounds[thread], bounds[thread + 1], actions, self.work[thread], self._ranges[thread])

        list((self._pool.map if self._pool else map)(share, range(len(self.work))))

    def finished(self) -> NDArray[np.bool_]:
        """The live worlds in which every drone has arrived, or time has run out."""
        world = self.worlds.world
        return world["live"] & (self.worlds.outcome["arrived"].all(axis=1) | (world["tick"] >= world["limit"]))

    def _place_bodies(self, w: int, episode: Episode, random: np.random.Generator) -> NDArray:
        fleet, route, conditions = episode.fleet, episode.course.route, episode.course.conditions
        count = len(fleet.drones)
        vehicles = [fleet.vehicle(index) for index in range(count)]
        cameras = [vehicle.camera for vehicle in vehicles]
        bodies = self.worlds.body[w]
        bodies.view(np.uint8)[:] = 0
        bodies["position"] = route.start_slots() + episode.scatter_m * random.normal(size=(count, 3)) * (1, 1, 0.5)
        bodies["goal"], bodies["yaw"] = route.goal_slots(), route.start_heading
        bodies["bias"] = random.normal(0, conditions.position_bias_m, (count, 3))
        bodies["heading_bias"] = random.normal(0, conditions.heading_bias_rad, count)
        bodies["radius"] = [vehicle.radius_m for vehicle in vehicles]
        bodies["true_accel"] = [episode.true_accel_mps2.get(drone.vehicle_class, 0.0) for drone in fleet.drones]
        bodies["vertical_view"] = [math.radians(camera.vertical_view_deg) for camera in cameras]
        bodies["horizontal_view"] = [math.radians(camera.view_deg) for camera in cameras]
        bodies["thinnest"] = [math.radians(camera.thinnest_deg) for camera in cameras]
        bodies["latency"] = [_ticks(camera.latency_s) for camera in cameras]
        bodies["period"] = [_ticks(1 / camera.rate_hz) for camera in cameras]
        bodies["range"] = _camera_ranges(fleet, conditions.camera_range_m)
        return bodies

    def _fit(self, name: str, axis: int, size: int) -> NDArray:
        """The named array, first grown along `axis` if it is shorter than `size`."""
        array = getattr(self.worlds, name)
        if array.shape[axis] < size:
            padding = [(0, 0)] * array.ndim
            padding[axis] = (0, size + size // 4 - array.shape[axis])
            array = np.pad(array, padding)
            self.worlds = self.worlds._replace(**{name: array})
        return array

    def _deepen(self, name: str, depth: int) -> None:
        """Make room for `depth` ticks in the named ring, keeping what other worlds have in flight."""
        old = getattr(self.worlds, name)
        if old.shape[2] < depth:
            ring = np.zeros((*old.shape[:2], depth), old.dtype)
            for w in np.flatnonzero(self.worlds.world["live"]):
                ticks = self.worlds.world["tick"][w] - np.arange(old.shape[2])
                ring[w][:, ticks % depth] = old[w][:, ticks % old.shape[2]]
            self.worlds = self.worlds._replace(**{name: ring})

    def _store_scene(self, w: int, scene: NDArray[np.float32]) -> None:
        """Add a scene to the pool. When that is full, it is packed again without those that no world uses."""
        self._scenes.pop(w, None)
        twin = next((other for other, held in self._scenes.items() if held is scene), None)
        if twin is None and self._scenes_end + len(scene) > len(self.worlds.scenes):
            kept, self._scenes, self._scenes_end = self._scenes, {}, 0
            needed = len(scene) + sum({id(held): len(held) for held in kept.values()}.values())
            self.worlds = self.worlds._replace(scenes=np.empty(2 * needed, np.float32))
            for other, held in kept.items():
                self._store_scene(other, held)
        if twin is None:
            start, self._scenes_end = self._scenes_end, self._scenes_end + len(scene)
            self.worlds.scenes[start : self._scenes_end], self.worlds.scene_at[w] = scene, (start, self._scenes_end)
        else:
            self.worlds.scene_at[w] = self.worlds.scene_at[twin]
        self._scenes[w] = scene


def _ticks(seconds: float) -> int:
    """What arrives between two ticks is used at the later one."""
    return math.ceil(seconds * CONTROL_HZ - 1e-6)


def _camera_ranges(fleet: Fleet, shortened: dict[str, float]) -> Sequence[float]:
    return [
        min(fleet.vehicle(index).camera.range_m, shortened.get(drone.vehicle_class, math.inf))
        for index, drone in enumerate(fleet.drones)
    ]
