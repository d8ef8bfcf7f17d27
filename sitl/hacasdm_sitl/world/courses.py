"""The benchmark's courses, the same for both simulators. docs/metrics.md describes each."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.clearance import PAD_ROOM_M
from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.config.site import Safety
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.geometry import Fence
from hacasdm_runtime.planning.route import Route
from hacasdm_sitl.world.obstacles import Built, gate, grow_limbs, rolling_ground, traps
from hacasdm_sitl.world.scene import Ground, ground_heights, pack_scene

CourseName = Literal[
    "empty", "forest", "dense", "smoke", "rough", "tour", "branches", "slope", "saplings", "gate", "traps"
]

HEIGHT_M = 3.0
BAND_M = 2.0
RUN_UP_M = 6.0
MOST_OBSTACLES = 2000
PAD_CLEARANCE_M = 1.0
"""From the middle of a pad or a landing place to the nearest trunk or fence. A large drone needs more."""
MAP_LIMIT_S_PER_M = 2.0
"""The time limit among real stems, or in a real scan."""
NO_TREES = np.zeros((0, 3))

_LENGTH_M = 60.0
_HALF_WIDTH_M = 15.0
_OFF_CENTRE_M = 5.0  # the most that an end of the route lies from the centre line
_FENCE_BEYOND_M = 10.0
_TRUNKS_TO_A_FALLEN_ONE = 10
_NO_SOLIDS, _NO_POINTS = np.zeros((0, 7)), np.zeros((0, 3), np.float32)


class _Recipe(NamedTuple):
    trunks: int
    radii_m: tuple[float, float] = (0.05, 0.5)
    thinnest_m: float = 0.1
    limit_s_per_m: float = 1.0


_RECIPES = {
    "empty": _Recipe(0),
    "forest": _Recipe(150),
    "dense": _Recipe(300),
    "smoke": _Recipe(150, radii_m=(0.05, 0.25)),
    "rough": _Recipe(150),
    "tour": _Recipe(375),
    "branches": _Recipe(100, thinnest_m=0.05, limit_s_per_m=1.5),
    "slope": _Recipe(100, thinnest_m=0.05, limit_s_per_m=1.5),
    "saplings": _Recipe(300, radii_m=(0.015, 0.05), thinnest_m=0.03, limit_s_per_m=2.0),
    "gate": _Recipe(75, limit_s_per_m=2.0),
    "traps": _Recipe(50, limit_s_per_m=2.0),
}


@dataclass(frozen=True)
class Conditions:
    """Weather, radio and sensing. Biases are standard deviations on each axis, drawn once for each drone."""

    wind_mps: float = 0.0
    gust_mps: float = 0.0
    command_delay_s: float = 0.1
    peer_delay_s: float = 0.1
    peer_loss: float = 0.05
    position_bias_m: float = 0.03
    range_noise: float = 0.02
    heading_bias_rad: float = math.radians(1)
    camera_range_m: dict[str, float] = field(default_factory=dict)
    """The vehicle classes whose cameras see less far than usual."""


NAMED_CONDITIONS = {
    "calm": Conditions(),
    "rough": Conditions(wind_mps=4.0, gust_mps=2.0, peer_delay_s=0.25, peer_loss=0.3, position_bias_m=0.1),
}
_CONDITIONS = {"smoke": Conditions(camera_range_m={"low_res": 1.5}), "rough": NAMED_CONDITIONS["rough"]}


@dataclass(frozen=True, eq=False)
class Course:
    """One episode's world, north-east-down."""

    name: str
    trees: NDArray[np.float64]
    """A row of north, east and radius for each vertical trunk, which has no top."""
    route: Route
    fence: Fence
    time_limit_s: float
    conditions: Conditions = Conditions()
    thinnest_m: float = 0.1
    """What the drones are told of the thinnest obstacle's diameter."""
    limbs: NDArray[np.float64] = field(default_factory=lambda: _NO_SOLIDS)
    """[K, 7] capsules, each its two ends and its radius: branches, and trunks that lean or lie."""
    blocks: NDArray[np.float64] = field(default_factory=lambda: _NO_SOLIDS)
    """[B, 7] boxes, each its centre, three half sizes and yaw: walls and overhangs."""
    points: NDArray[np.float32] = field(default_factory=lambda: _NO_POINTS)
    """[P, 3] a scan's points, each a ball of `scene.POINT_RADIUS_M`."""
    ground: Ground | None = None
    """None is flat, at a down of 0."""
    follows_ground: bool = False
    """Whether the route's heights, and its band, count from the ground below rather than from a down of 0."""

    def as_routed(self, position: NDArray) -> NDArray:
        """Places [..., 3] with their down counted as the route's is."""
        if not self.follows_ground:
            return position
        return position - ground_heights(self.ground, position)[..., None] * (0, 0, 1)

    @cached_property
    def scene(self) -> NDArray[np.float32]:
        """The solids and the ground, as kernels read them. Courses across one scan share one array."""
        parts = self.trees, self.limbs, self.blocks, self.points, self.ground
        if not len(self.points):
            return pack_scene(*parts)
        key = tuple(map(id, parts))
        if (known := _last_scan.get(key)) is None:
            _last_scan.clear()
            known = _last_scan[key] = pack_scene(*parts), parts
        return known[0]


_last_scan: dict[tuple[int, ...], tuple[NDArray[np.float32], object]] = {}
"""The latest scene with points, by the identities of its parts. It holds them, so that those are not reused."""


def make_course(name: str, seed: int, fleet: Fleet, obstacles: int | None = None) -> Course:
    """Lay out a named course. `obstacles` replaces its usual number."""
    if name not in _RECIPES:
        raise InputError(f"there is no course {name!r}; there are {', '.join(_RECIPES)}")
    recipe = _RECIPES[name]
    count = recipe.trunks if obstacles is None else obstacles
    if not 0 <= count <= MOST_OBSTACLES:
        raise InputError(f"a course holds 0 to {MOST_OBSTACLES} obstacles, not {count}")
    random = np.random.default_rng(seed)
    if name == "tour":
        return _tour(random, fleet, count)
    low, high = (RUN_UP_M, -_HALF_WIDTH_M, recipe.radii_m[0]), (_LENGTH_M - RUN_UP_M, _HALF_WIDTH_M, recipe.radii_m[1])
    along_m, across_m = reach_m(fleet)
    leeway_m = max(_HALF_WIDTH_M - across_m - along_m * 2 * _OFF_CENTRE_M / _LENGTH_M, 0.0)  # it stands askew
    start, goal = random.uniform(-_OFF_CENTRE_M, _OFF_CENTRE_M, 2).clip(-leeway_m, leeway_m)
    heading, beyond_m = random.uniform(0, math.tau), _fence_beyond_m(fleet)
    box = _box(-beyond_m, _LENGTH_M + beyond_m, -_HALF_WIDTH_M, _HALF_WIDTH_M)
    path = np.array([(0.0, start), (_LENGTH_M, goal)])
    course = _place(name, random.uniform(low, high, (count, 3)), path, box, fleet, heading)
    pads, room_m = np.vstack([course.route.start_slots(), course.route.goal_slots()]), _pad_room_m(fleet)
    built = Built()
    if name in ("gate", "traps"):
        back, front = np.split(_turned(pads, -heading)[:, 0], 2)
        stretch = max(RUN_UP_M, back.max() + room_m), min(_LENGTH_M - RUN_UP_M, front.min() - room_m)
        built = (gate if name == "gate" else traps)(random, path, stretch, _HALF_WIDTH_M)
    bare = _turned(built.bare, heading)

    def replanted(trees: NDArray[np.float64]) -> NDArray[np.float64]:
        """Trunks that are in the way are drawn again, so that the wood is no thinner."""
        while (misplaced := (trunk_gaps(trees, pads) <= room_m) | _overlap(trees, bare)).any():
            trees[misplaced] = _turned(random.uniform(low, high, (misplaced.sum(), 3)), heading)
        return trees

    trees, ground, limbs = replanted(course.trees), None, _NO_SOLIDS
    if name == "slope":
        ground = rolling_ground(random, course.fence[0], course.route.start_slots(), room_m)
    if name in ("branches", "slope"):
        fallen = replanted(_turned(random.uniform(low, high, (count // _TRUNKS_TO_A_FALLEN_ONE, 3)), heading))
        limbs = grow_limbs(random, trees, fallen, ground, pads, room_m)
    return replace(
        course,
        trees=np.vstack([trees, _turned(built.trees, heading)]),
        limbs=limbs,
        blocks=_turned_blocks(built.blocks, heading),
        ground=ground,
        follows_ground=ground is not None,
        conditions=_CONDITIONS.get(name, Conditions()),
        thinnest_m=recipe.thinnest_m,
        time_limit_s=recipe.limit_s_per_m * course.route.length_m,
    )


def usual_obstacles(name: str) -> int:
    """How many trunks a named course has."""
    return _RECIPES[name].trunks


def check_width(name: str, fleet: Fleet) -> None:
    """Refuse a formation whose outer drones would start outside a named course's fence, and so meet nothing."""
    needed_m, width_m = 2 * reach_m(fleet)[1], _LENGTH_M if name == "tour" else 2 * _HALF_WIDTH_M
    if needed_m > width_m:
        raise InputError(
            f"the course {name} is {width_m:g} m wide, and this formation needs {needed_m:.1f} m. Fly it on a --site"
        )


def trunk_gaps(trees: NDArray[np.float64], places: NDArray[np.float64]) -> NDArray[np.float64]:
    """From the surface of each trunk to the nearest of `places`, seen from above."""
    return np.linalg.norm(trees[:, None, :2] - places[:, :2], axis=2).min(axis=1) - trees[:, 2]


def tree_map_course(trees: NDArray[np.float64], seed: int, fleet: Fleet) -> Course:
    """A `crossing` of a stem map."""
    low, high = trees[:, :2].min(axis=0), trees[:, :2].max(axis=0)
    room_m = reach_m(fleet)[0] + trees[:, 2].max()
    course = crossing("trees", trees - [*(low + high) / 2, 0], high - low, room_m, seed, fleet)
    return replace(course, thinnest_m=Safety().among(2 * trees[:, 2].min()).thinnest_obstacle_m)


def crossing(name: str, trees: NDArray, size_m: NDArray, room_m: float, seed: int, fleet: Fleet) -> Course:
    """Cross a map that is centred on the origin along its longer side, fenced at its edges.

    The seeded line lies in the middle third, as far as that leaves the formation room. It runs on past each end by
    at least `room_m`.
    """
    half_width, half_length = sorted(size_m / 2)
    needed_m = np.abs(fleet.slots()[:, 1]).max() + PAD_CLEARANCE_M
    if half_width < needed_m:
        raise InputError(f"the map is {2 * half_width:.1f} m wide, and this formation needs {2 * needed_m:.1f} m")
    leeway_m = min(half_width / 3, half_width - needed_m)
    line, end = np.random.default_rng(seed).uniform(-leeway_m, leeway_m), half_length + max(RUN_UP_M, room_m)
    box = _box(-end - _fence_beyond_m(fleet), end + _fence_beyond_m(fleet), -half_width, half_width)
    heading = math.pi / 2 if size_m[1] > size_m[0] else 0.0
    course = _place(name, NO_TREES, np.array([(-end, line), (end, line)]), box, fleet, heading)
    return replace(course, trees=trees, time_limit_s=MAP_LIMIT_S_PER_M * course.route.length_m)


def turned_course(course: Course, heading: float) -> Course:
    """A course on flat ground, turned clockwise about the origin."""
    old, limbs = course.route, _turned(course.limbs, heading)
    limbs[:, 3:] = _turned(limbs[:, 3:], heading)
    return replace(
        course,
        trees=_turned(course.trees, heading),
        limbs=limbs,
        blocks=_turned_blocks(course.blocks, heading),
        route=Route(_turned(old.waypoints, heading), old.slots, old.below_m, old.above_m, old.speeds_mps),
        fence=tuple(_turned(ring, heading) for ring in course.fence),
    )


def _tour(random: np.random.Generator, fleet: Fleet, count: int) -> Course:
    """Three waypoints in a square wood. The last is a landing place."""
    half = _LENGTH_M / 2
    while True:
        turns = np.cumsum(random.uniform(-1, 1, 3) * np.radians([30, 120, 120]))
        legs = random.uniform(20, 40, (3, 1)) * np.column_stack([np.cos(turns), np.sin(turns)])
        path = np.cumsum([(0.0, random.uniform(-_OFF_CENTRE_M, _OFF_CENTRE_M)), *legs], axis=0)
        first_leg = np.linspace(path[0], path[1], 20)
        inside = np.abs(path[1:] - (RUN_UP_M + half, 0)).max() < half - 8
        if inside and np.linalg.norm(first_leg - path[3], axis=1).min() > 12:
            break
    heading = random.uniform(0, math.tau)
    spare = random.uniform((RUN_UP_M, -half, 0.05), (RUN_UP_M + _LENGTH_M, half, 0.5), (2 * count + 20, 3))
    box = _box(-_fence_beyond_m(fleet), RUN_UP_M + _LENGTH_M, -half, half)
    course = _place("tour", spare, path, box, fleet, heading)
    return replace(course, trees=course.trees[~_on_pads(course, fleet)][:count])


def _pad_room_m(fleet: Fleet) -> float:
    return max(PAD_CLEARANCE_M, PAD_ROOM_M + max(vehicle.radius_m for vehicle in fleet.classes.values()))


def reach_m(fleet: Fleet) -> NDArray[np.float64]:
    """How far the pads and the room about them reach from the formation's centre: along, and across."""
    return np.abs(fleet.slots()).max(axis=0) + _pad_room_m(fleet)


def _fence_beyond_m(fleet: Fleet) -> float:
    return max(_FENCE_BEYOND_M, float(np.linalg.norm(reach_m(fleet))))


def _on_pads(course: Course, fleet: Fleet) -> NDArray[np.bool_]:
    """Which trunks are too near where a drone takes off or lands."""
    pads = np.vstack([course.route.start_slots(), course.route.goal_slots()])
    return trunk_gaps(course.trees, pads) <= _pad_room_m(fleet)


def _overlap(trees: NDArray[np.float64], discs: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which trunks reach into any of some discs of north, east and radius."""
    apart = np.linalg.norm(trees[:, None, :2] - discs[:, :2], axis=2)
    return np.any(apart < trees[:, 2:] + discs[:, 2], axis=1)


def _box(back: float, front: float, left: float, right: float) -> NDArray[np.float64]:
    return np.array([(back, left), (front, left), (front, right), (back, right)])


def _turned(points: NDArray, heading: float) -> NDArray[np.float64]:
    """Turn the first two columns from along and across to north and east."""
    turned = np.array(points, float)
    turned[:, :2] = points[:, :2] @ [[math.cos(heading), math.sin(heading)], [-math.sin(heading), math.cos(heading)]]
    return turned


def _turned_blocks(blocks: NDArray, heading: float) -> NDArray[np.float64]:
    turned = _turned(blocks, heading)
    turned[:, 6] += heading
    return turned


def _place(name: str, trees: NDArray, path: NDArray, box: NDArray, fleet: Fleet, heading: float) -> Course:
    waypoints = np.column_stack([_turned(path, heading), np.full(len(path), -HEIGHT_M)])
    route = Route(waypoints, fleet.slots(), BAND_M, BAND_M)
    return Course(name, _turned(trees, heading), route, (_turned(box, heading),), time_limit_s=route.length_m)
