"""The episodes that training flies: sparse woods at first, then every course, under varied vehicles and weather."""

import math
from dataclasses import replace

import msgspec
import numpy as np

from hacasdm_runtime.config.fleet import Fleet, VehicleClass
from hacasdm_runtime.decision.setup import safe_speed
from hacasdm_runtime.planning.route import Route
from hacasdm_sitl.batch.simulator import Episode
from hacasdm_sitl.world.courses import Course, make_course, usual_obstacles
from hacasdm_trainer.fitting.episodes import field_episode
from hacasdm_trainer.fitting.field import Field

FIRST_SEED = 2**62
"""Training's courses have seeds from here up, which `eval` and `sitl` never reach."""

_COURSES = {
    "forest": 0.3,
    "branches": 0.22,
    "dense": 0.15,
    "rough": 0.12,
    "tour": 0.08,
    "smoke": 0.08,
    "saplings": 0.05,
}
_NAMES, _SHARES = list(_COURSES), np.cumsum(list(_COURSES.values()))
_VARIED_SHARE = 0.4
_FIELD_SHARE = 0.6  # where there is a field; the rest keep the usual courses from being forgotten
_FIRST_THICKNESS = 0.6  # the share of a course's trunks that stand at difficulty 0


def draw_episode(
    fleet: Fleet, difficulty: float, sharing: bool, random: np.random.Generator, field: Field | None = None
) -> Episode:
    """One episode. `difficulty` runs from 0 to 1, and thickens the woods and brings in the variety."""
    name = _NAMES[min(int(np.searchsorted(_SHARES, random.random())), len(_NAMES) - 1)]
    seed = FIRST_SEED + int(random.integers(FIRST_SEED))
    if field and random.random() < _FIELD_SHARE * difficulty:
        return replace(field_episode(field, fleet, seed), sharing=sharing)
    varied = random.random() < _VARIED_SHARE * difficulty
    thickness = _FIRST_THICKNESS + (1 - _FIRST_THICKNESS) * difficulty
    thickness *= min(random.uniform(0.1, 2), 1) if varied else 1
    course = make_course(name, seed, fleet, round(thickness * usual_obstacles(name)))
    episode = Episode(course, fleet, seed, sharing=sharing, px4_share=float(random.choice((0, 0, 0.5, 1))))
    return _varied(episode, random) if varied else episode


def _varied(episode: Episode, random: np.random.Generator) -> Episode:
    course, fleet = episode.course, episode.fleet
    usual = course.conditions
    conditions = replace(
        usual,
        wind_mps=max(usual.wind_mps, random.uniform(-4, 5)),
        gust_mps=max(usual.gust_mps * random.uniform(1, 1.5), random.uniform(-1.5, 2)),
        command_delay_s=random.uniform(0.05, 0.19),
        peer_delay_s=max(usual.peer_delay_s, random.uniform(-0.2, 0.3)),
        peer_loss=max(usual.peer_loss, random.uniform(-0.2, 0.35)),
        position_bias_m=max(usual.position_bias_m, random.uniform(-0.05, 0.1)),
        range_noise=random.uniform(0.01, 0.03),
        heading_bias_rad=math.radians(random.uniform(0.5, 1.5)),
    )
    course = replace(course, conditions=conditions)
    if course.name == "tour" or random.random() < 0.2:
        course = _with_climbs(course, random)
    if random.random() < 0.4:
        accel, jerk, speed = random.uniform((0.6, 0.2, 0.6), (1.1, 0.7, 1.6)).clip(max=1)
        classes = {name: _weakened(vehicle, accel, jerk, speed) for name, vehicle in fleet.classes.items()}
        fleet = msgspec.structs.replace(fleet, classes=classes)
    lag_s, authority, scatter_m = random.uniform((0.1, 0.9, 0), (0.26, 1.2, 0.3))
    return replace(episode, course=course, fleet=fleet, lag_s=lag_s, authority=authority, scatter_m=scatter_m)


def _with_climbs(course: Course, random: np.random.Generator) -> Course:
    route = course.route
    waypoints = route.waypoints.copy()
    waypoints[1:, 2] -= random.uniform(0, 8, len(waypoints) - 1)
    return replace(course, route=Route(waypoints, route.slots, route.below_m, route.above_m))


def _weakened(vehicle: VehicleClass, accel: float, jerk: float, speed: float) -> VehicleClass:
    """The class as the agent flies it under an autopilot with lower limits."""
    accel, jerk = accel * vehicle.accel_mps2, jerk * vehicle.jerk_mps3
    speed *= safe_speed(vehicle, accel, jerk)
    return msgspec.structs.replace(vehicle, speed_mps=speed, accel_mps2=accel, jerk_mps3=jerk)
