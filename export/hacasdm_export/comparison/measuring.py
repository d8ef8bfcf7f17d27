"""Flying one entry through the trials, and keeping what the tables and figures need."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hacasdm_export.comparison.flying import Flown, fly
from hacasdm_export.comparison.plan import OBSTACLES, SWARM_SIZES, Entry, Plan
from hacasdm_export.comparison.records import Crowding, Result, Row, Skills, Trial
from hacasdm_runtime.decision.layout import CONTROL_HZ, SKILL_TICKS
from hacasdm_runtime.planning.formation import ARRIVAL_M
from hacasdm_sitl.batch.pilots import Pilot
from hacasdm_sitl.scoring.flight import Flight
from hacasdm_sitl.scoring.integrity import integrity
from hacasdm_sitl.scoring.metrics import intended_slots
from hacasdm_sitl.scoring.paths import turning

TRACED_S = 18
"""No team arrives sooner."""
WINDOW_TICKS = 2 * SKILL_TICKS
SKILL_FLIGHTS = 12


def fly_trials(pilot: Pilot, entry: Entry, plan: Plan) -> Result:
    fleet, result = entry.fleet(), Result(name=entry.name, seed=entry.seed)
    traces = []
    flights: list[Flight] = []
    for shield in (True, False):
        for seed, flown in zip(seeds := plan.seeds(entry.seed), fly(pilot, fleet, seeds, shield=shield), strict=True):
            result.rows.append(_row("forest", shield, seed, flown))
            if shield:
                traces.append(_by_second(flown.flight))
                flights = [*flights, flown.flight][:SKILL_FLIGHTS]
        for place, obstacles in enumerate((0, *OBSTACLES), 1):
            seeds = plan.seeds(entry.seed, 1 / 6 if obstacles else 1 / 12, place)
            for seed, flown in zip(seeds, fly(pilot, fleet, seeds, obstacles, shield), strict=True):
                result.rows.append(_row("sweep" if obstacles else "empty", shield, seed, flown))
    turned, turns, similarity = np.mean(traces, axis=0).T
    result.curvature_by_second = (turned / turns.clip(min=1e-9)).round(5).tolist()
    result.integrity_by_second = similarity.round(5).tolist()
    result.skills = _skills(flights) if pilot.uses_skills and entry.seed == 0 else None
    return result


def mean_return(pilot: Pilot, entry: Entry, plan: Plan) -> float:
    """A point of a learning curve: the same shielded `forest` episodes each time, without exploration."""
    return float(np.mean([flown.reward for flown in fly(pilot, entry.fleet(), plan.seeds(entry.seed, 1 / 4))]))


def crowding(pilots: Sequence[Pilot], steps: int, entry: Entry, plan: Plan) -> Iterator[Crowding]:
    """Collisions in swarms of `SWARM_SIZES`, with a pilot for each."""
    for pilot, drones in zip(pilots, SWARM_SIZES, strict=True):
        for shield in (True, False):
            episodes = fly(pilot, entry.fleet(drones), plan.seeds(entry.seed, 1 / 16), shield=shield)
            yield Crowding(steps, drones, shield, float(np.mean([len(flown.score.contacts) for flown in episodes])))


def least_time_s(flight: Flight) -> float:
    """From rest, straight to the edge of the goal, as fast as the slowest class can."""
    distance_m = flight.course.route.length_m - ARRIVAL_M
    return max(
        distance_m / one.speed_mps + one.speed_mps / (2 * one.accel_mps2) for one in flight.fleet.classes.values()
    )


def _row(trial: Trial, shield: bool, seed: int, flown: Flown) -> Row:
    flight, score, reward = flown
    return Row(
        trial=trial,
        obstacles=len(flight.course.trees),
        shield=shield,
        episode=seed,
        success=score.success,
        collisions=len(score.contacts),
        reward=reward,
        time_s=score.time_s,
        least_time_s=least_time_s(flight),
        extra_distance_m=score.extra_distance_m if score.success else None,
        formation_error_m=score.formation_error_m,
        curvature=score.curvature if math.isfinite(score.curvature) else None,
        attitude_deviation_deg=score.attitude_deviation_deg,
        integrity=score.integrity,
        shield_rate=score.shield_rate,
    )


def _by_second(flight: Flight) -> np.ndarray:
    """[TRACED_S, 3]: the curvatures summed over the drones, how many there were, and the integrity."""
    ticks = TRACED_S * CONTROL_HZ
    position, slots = flight.position[:ticks], intended_slots(flight)[0][:ticks]
    classes = np.unique([drone.vehicle_class for drone in flight.fleet.drones], return_inverse=True)[1]
    similarity = integrity(position, slots, classes).reshape(TRACED_S, -1).mean(axis=1)
    seconds = (position[start : start + CONTROL_HZ + 1] for start in range(0, ticks, CONTROL_HZ))
    turned = [np.sum([turning(second[:, drone]) for drone in range(len(classes))], axis=0) for second in seconds]
    return np.column_stack([turned, similarity])


def _skills(flights: Sequence[Flight]) -> Skills:
    chosen, offsets = [], []
    for flight in flights:
        heading = flight.course.route.start_heading
        to_route = np.array([[math.cos(heading), -math.sin(heading)], [math.sin(heading), math.cos(heading)]])
        offset = (flight.position - intended_slots(flight)[0])[..., :2] @ to_route
        for start in range(WINDOW_TICKS + 1, TRACED_S * CONTROL_HZ - WINDOW_TICKS, WINDOW_TICKS):
            chosen += flight.skill[start + 2].tolist()  # by when the edge's choice for this moment has come
            offsets += offset[start : start + WINDOW_TICKS + 1].swapaxes(0, 1).round(3).tolist()
    return Skills(chosen, offsets, flights[0].skill.T.tolist())
