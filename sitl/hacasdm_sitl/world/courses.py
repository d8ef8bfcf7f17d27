"""The benchmark's courses, the same for both simulators. docs/metrics.md describes each."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.decision.route import Route
from hacasdm_runtime.decision.setup import Fence
from hacasdm_runtime.errors import InputError

CourseName = Literal["empty", "forest", "dense", "smoke", "rough", "tour"]

HEIGHT_M = 3.0
BAND_M = 2.0
RUN_UP_M = 6.0
MOST_OBSTACLES = 2000

_LENGTH_M = 60.0
_HALF_WIDTH_M = 15.0
_FENCE_BEYOND_M = 10.0
_OBSTACLES = {"empty": 0, "forest": 150, "dense": 300, "smoke": 150, "rough": 150, "tour": 375}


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


_CONDITIONS = {
    "smoke": Conditions(camera_range_m={"low_res": 1.5}),
    "rough": Conditions(wind_mps=4.0, gust_mps=2.0, peer_delay_s=0.25, peer_loss=0.3, position_bias_m=0.1),
}


@dataclass(frozen=True, eq=False)
class Course:
    """One episode's world, north-east-down, with the ground at 0."""

    name: str
    trees: NDArray[np.float64]
    """A row of north, east and radius for each vertical cylinder."""
    route: Route
    fence: Fence
    time_limit_s: float
    conditions: Conditions = Conditions()
    thinnest_m: float = 0.1
    """What the drones are told of the thinnest obstacle's diameter."""


def make_course(name: str, seed: int, fleet: Fleet, obstacles: int | None = None) -> Course:
    """Lay out a named course. `obstacles` replaces its usual number."""
    if name not in _OBSTACLES:
        raise InputError(f"there is no course {name!r}; there are {', '.join(_OBSTACLES)}")
    count = _OBSTACLES[name] if obstacles is None else obstacles
    if not 0 <= count <= MOST_OBSTACLES:
        raise InputError(f"a course holds 0 to {MOST_OBSTACLES} obstacles, not {count}")
    random = np.random.default_rng(seed)
    if name == "tour":
        return _tour(random, fleet, count)
    low, high = (
        (RUN_UP_M, -_HALF_WIDTH_M, 0.05),
        (_LENGTH_M - RUN_UP_M, _HALF_WIDTH_M, 0.25 if name == "smoke" else 0.5),
    )
    start, goal = random.uniform(-5, 5, 2)
    heading = random.uniform(0, math.tau)
    box = _box(-_FENCE_BEYOND_M, _LENGTH_M + _FENCE_BEYOND_M, -_HALF_WIDTH_M, _HALF_WIDTH_M)
    path = np.array([(0.0, start), (_LENGTH_M, goal)])
    course = _place(name, random.uniform(low, high, (count, 3)), path, box, fleet, heading)
    return replace(course, conditions=_CONDITIONS.get(name, Conditions()))


def tree_map_course(trees: NDArray[np.float64], seed: int, fleet: Fleet) -> Course:
    """Cross a stem map along its longer side, on a seeded line within its middle third, fenced at its edges."""
    low, high = trees[:, :2].min(axis=0), trees[:, :2].max(axis=0)
    trees = trees - [*(low + high) / 2, 0]
    heading = 0.0
    if high[1] - low[1] > high[0] - low[0]:
        trees, heading = _turned(trees, -math.pi / 2), math.pi / 2
    half_width, half_length = sorted((high - low) / 2)
    line = np.random.default_rng(seed).uniform(-half_width / 3, half_width / 3)
    needed = np.abs(fleet.slots()[:, 1]).max() + 1.0
    if 2 * half_width / 3 < needed:
        raise InputError(
            f"the tree map is {2 * half_width:.1f} m wide, and this formation needs {3 * needed:.1f} m to cross its "
            "middle third inside its edges"
        )
    end = half_length + RUN_UP_M
    box = _box(-end - _FENCE_BEYOND_M, end + _FENCE_BEYOND_M, -half_width, half_width)
    course = _place("trees", trees, np.array([(-end, line), (end, line)]), box, fleet, heading)
    return replace(course, thinnest_m=float(np.clip(2 * trees[:, 2].min(), 0.01, course.thinnest_m)))


def _tour(random: np.random.Generator, fleet: Fleet, count: int) -> Course:
    """Three waypoints in a square wood. The last is a landing place, so no trunk stands within 1 m of its slots."""
    half = _LENGTH_M / 2
    while True:
        turns = np.cumsum(random.uniform(-1, 1, 3) * np.radians([30, 120, 120]))
        legs = random.uniform(20, 40, (3, 1)) * np.column_stack([np.cos(turns), np.sin(turns)])
        path = np.cumsum([(0.0, random.uniform(-5, 5)), *legs], axis=0)
        first_leg = np.linspace(path[0], path[1], 20)
        inside = np.abs(path[1:] - (RUN_UP_M + half, 0)).max() < half - 8
        if inside and np.linalg.norm(first_leg - path[3], axis=1).min() > 12:
            break
    heading = random.uniform(0, math.tau)
    spare = random.uniform((RUN_UP_M, -half, 0.05), (RUN_UP_M + _LENGTH_M, half, 0.5), (2 * count + 20, 3))
    course = _place("tour", spare, path, _box(-_FENCE_BEYOND_M, RUN_UP_M + _LENGTH_M, -half, half), fleet, heading)
    gaps = np.linalg.norm(course.trees[:, None, :2] - course.route.goal_slots()[:, :2], axis=2).min(axis=1)
    return replace(course, trees=course.trees[gaps > course.trees[:, 2] + 1][:count])


def _box(back: float, front: float, left: float, right: float) -> NDArray[np.float64]:
    return np.array([(back, left), (front, left), (front, right), (back, right)])


def _turned(points: NDArray, heading: float) -> NDArray[np.float64]:
    """Turn the first two columns from along and across to north and east."""
    turned = np.array(points, float)
    turned[:, :2] = points[:, :2] @ [[math.cos(heading), math.sin(heading)], [-math.sin(heading), math.cos(heading)]]
    return turned


def _place(name: str, trees: NDArray, path: NDArray, box: NDArray, fleet: Fleet, heading: float) -> Course:
    waypoints = np.column_stack([_turned(path, heading), np.full(len(path), -HEIGHT_M)])
    route = Route(waypoints, fleet.slots(), BAND_M, BAND_M)
    return Course(name, _turned(trees, heading), route, (_turned(box, heading),), time_limit_s=route.length_m)
