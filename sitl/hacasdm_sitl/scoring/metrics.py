"""The benchmark's metrics: `score` judges one flight, and `summarise` many. docs/metrics.md defines each."""

import copy
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np

from hacasdm_sitl.scoring.flight import Contact, ContactKind, Flight
from hacasdm_sitl.scoring.incidents import Incident, breaches, clearance, first_touches
from hacasdm_sitl.scoring.integrity import integrity
from hacasdm_sitl.scoring.paths import arrival, cross_track, spread_about_mean, turning

CONTACT_CAUSES: tuple[str, ...] = get_args(ContactKind)
CAUSES = (*CONTACT_CAUSES, "fence", "floor", "ceiling", "timeout")

_NEAR_M = 1.0  # nearly every flight passes a body this closely, so farther solids need no exact gap
_DETOUR_M = 3.0
_Z_95 = 1.959964


@dataclass(frozen=True)
class Score:
    """One episode. Fields named as a key of `summarise` mean the same."""

    failures: frozenset[tuple[int, str]]
    """Each drone that failed, with each of its `CAUSES`."""
    contacts: frozenset[Contact]
    drones: int
    """How many had to arrive, and below, how many of those did so cleanly."""
    successful_drones: int
    min_clearance_m: float
    time_s: float
    extra_distance_m: float
    formation_error_m: float
    cross_track_m: float
    curvature: float
    attitude_deviation_deg: float
    integrity: float
    shield_rate: float
    decisions: int
    skill_decisions: tuple[int, ...] = field(repr=False)
    incidents: tuple[Incident, ...] = field(repr=False)
    """Every contact, breach and time-out in order of time, with those that fail nobody."""
    arrivals_s: tuple[float, ...] = field(repr=False)
    """When each drone reached its goal slot; infinite if it did not."""
    invariant_breaks: int = 0

    @property
    def success(self) -> bool:
        """Whether the whole team succeeded."""
        return not self.failures

    @property
    def causes(self) -> tuple[str, ...]:
        """Why it did not."""
        return tuple(cause for cause in CAUSES if any(cause == found for _, found in self.failures))


def score(flight: Flight) -> Score:
    """Judge one flight on its true positions."""
    if not np.isfinite(flight.whole.position).all():
        raise ValueError("a flight with positions that are not finite cannot be scored")
    position = np.ascontiguousarray(flight.course.as_routed(flight.position), np.float64)
    course, team = flight.course, flight.measured
    slots, progress = intended_slots(flight)

    gaps, contacts = clearance(flight, _NEAR_M)
    if gaps.min() > _NEAR_M:
        gaps, _ = clearance(flight, float(gaps.min()))
    arrivals = _arrivals(flight, position, _last_stretch(flight, slots, progress))
    arrivals_s, (arrival_ticks, lengths) = arrivals[0] * flight.dt_s, arrivals[:, team]
    over_s = min(course.time_limit_s, (len(position) - 1) * flight.dt_s)
    late = [Incident(over_s, drone, "timeout") for drone in team if arrivals_s[drone] > course.time_limit_s]
    incidents = sorted([*first_touches(flight, contacts, gaps), *breaches(flight, slots), *late])
    exempt = flight.uncontrolled - set(team)
    failures = {(drone, incident.cause) for incident in incidents for drone in incident.drones if drone not in exempt}

    ends = np.minimum(np.ceil(arrival_ticks), len(position) - 1).astype(int) + 1
    first, last = ends.min(), ends.max()
    flown, intended = np.ascontiguousarray(position[:first, team]), slots[:first]
    names = list(flight.fleet.classes)
    classes = np.array([names.index(flight.fleet.drones[drone].vehicle_class) for drone in team])
    turned, turns = np.sum([turning(position[:end, drone]) for drone, end in zip(team, ends, strict=True)], axis=0)
    lean = spread_about_mean(np.ascontiguousarray(flight.tilt[:last, team], np.float64))
    shielded, skill = flight.shielded[:last, team], flight.skill[:last, team]
    return Score(
        failures=frozenset(failures),
        contacts=frozenset(contacts),
        drones=len(team),
        successful_drones=len(set(team) - {drone for drone, _ in failures}),
        min_clearance_m=float(gaps.min()),
        time_s=float(course.time_limit_s if failures else arrival_ticks.max() * flight.dt_s),
        extra_distance_m=float(lengths.sum() - len(team) * course.route.length_m),
        formation_error_m=float(spread_about_mean(flown - intended).mean()),
        cross_track_m=float(_cross_track(flight, flown, progress[:first]).mean()),
        curvature=float(turned / turns) if turns else math.nan,
        attitude_deviation_deg=math.degrees(math.sqrt(np.mean(lean**2))),
        integrity=float(integrity(flown, intended, classes).mean()),
        shield_rate=float(shielded.mean()),
        decisions=shielded.size,
        skill_decisions=tuple(np.bincount(skill[skill >= 0].astype(int)).tolist()),
        incidents=tuple(incidents),
        arrivals_s=tuple(arrivals_s.tolist()),
        invariant_breaks=flight.invariant_breaks,
    )


def summarise(scores: Sequence[Score]) -> dict[str, Any]:
    """The object that `eval --json` and `sitl --json` print. A figure that no episode defines is None."""
    if not scores:
        raise ValueError("there are no episodes to summarise")
    wins = [episode for episode in scores if episode.success]
    causes = Counter(cause for episode in scores for cause in episode.causes)
    drones = sum(episode.drones for episode in scores)
    least_gap = min(episode.min_clearance_m for episode in scores)
    decisions = sum(episode.decisions for episode in scores)
    skills: Counter[int] = Counter()
    for episode in scores:
        skills.update(dict(enumerate(episode.skill_decisions)))
    return {
        "episodes": len(scores),
        "team_success": len(wins) / len(scores),
        "team_success_ci": list(wilson_interval(len(wins), len(scores))),
        "drone_success": sum(episode.successful_drones for episode in scores) / drones,
        "collisions_per_episode": _mean(len(episode.contacts) for episode in scores),
        "invariant_breaks": sum(episode.invariant_breaks for episode in scores),
        "min_clearance_m": least_gap if math.isfinite(least_gap) else None,
        "time_s": _mean(episode.time_s for episode in scores),
        "success_time_s": _mean(episode.time_s for episode in wins),
        "extra_distance_m": _mean(episode.extra_distance_m for episode in wins),
        "formation_error_m": _mean(episode.formation_error_m for episode in scores),
        "cross_track_m": _mean(episode.cross_track_m for episode in scores),
        "curvature": _mean(episode.curvature for episode in scores),
        "attitude_deviation_deg": _mean(episode.attitude_deviation_deg for episode in scores),
        "integrity": _mean(episode.integrity for episode in scores),
        "shield_rate": sum(episode.shield_rate * episode.decisions for episode in scores) / decisions,
        "skill_use": [skills[skill] / decisions for skill in range(len(skills))],
        "failures": {cause: causes[cause] for cause in CAUSES if causes[cause]},
    }


def enough_passed(share: float, min_success: float) -> bool:
    """The verdict on a run, of whose episodes this `share` passed."""
    return share >= min_success - 1e-9  # 1 - 1/10 must not fall short of 0.9


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a share."""
    centre = (successes + _Z_95**2 / 2) / (trials + _Z_95**2)
    half = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4) / (trials + _Z_95**2)
    return 0.0 if successes == 0 else centre - half, 1.0 if successes == trials else centre + half


def intended_slots(flight: Flight) -> tuple[np.ndarray, np.ndarray]:
    """Where the measured drones should be at each tick [T, drones, 3], and their progress from 0 to 1 [T]."""
    route, team = copy.copy(flight.course.route), flight.measured  # the same poses, for fewer slots
    route.slots = route.slots[team]
    return route.follow(flight.course.as_routed(flight.position[:, team]))


def _cross_track(flight: Flight, flown: np.ndarray, progress: np.ndarray) -> np.ndarray:
    """How far from the route the measured drones, at `flown` [T, drones, 3], put the formation's centre [T]."""
    route = flight.course.route
    shares = np.linspace(0, 1, len(route.table))
    north, east, _, cos, sin = (np.interp(progress, shares, column) for column in route.table.T[:5])
    along, across = route.slots[flight.measured].mean(axis=0)
    centre = flown[..., :2].mean(axis=1) - np.column_stack([along * cos - across * sin, along * sin + across * cos])
    return cross_track(centre, np.column_stack([north, east]), np.ascontiguousarray(route.waypoints, np.float64))


def _last_stretch(flight: Flight, slots: np.ndarray, progress: np.ndarray) -> int:
    """The tick from which the route leads straight to the goal. Passing it earlier, as a loop does, is no arrival."""
    route = flight.course.route
    direct = np.linalg.norm(slots[:, 0] - route.goal_slots()[flight.measured[0]], axis=1)
    detour = (1 - progress) * route.length_m - direct
    return int(np.argmax(np.append(detour <= _DETOUR_M, True)))


def _arrivals(flight: Flight, position: np.ndarray, earliest: int) -> np.ndarray:
    """[2, N]: each drone's arrival in ticks, and the length of its path."""
    goals = np.asarray(flight.course.route.goal_slots(), np.float64)
    return np.array([arrival(position[:, drone], goal, earliest) for drone, goal in enumerate(goals)]).T


def _mean(values: Iterable[float]) -> float | None:
    known = [value for value in values if math.isfinite(value)]
    return math.fsum(known) / len(known) if known else None
