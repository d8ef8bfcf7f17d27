"""A swarm's logs as the plain data that the report's scripts draw."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.flightlog.swarm_log import LONGEST_GAP_S, SwarmLog
from hacasdm_sitl.logreport.measures import Measures
from hacasdm_sitl.report.episode import MAX_FRAMES

MARGIN_S = 5.0
"""How much is replayed before the first arming and after the last disarming."""

_NO_POSITION = "no position in its log; drawn at the nearest one that it has"
_AGENT, _MODE = "agent: ", "mode "


def describe_logs(swarm: SwarmLog, site: Site | None, measures: Measures) -> dict[str, Any]:
    """Series are [drone][frame]. A drone whose log has no position at all is only in the list of events."""
    flown = np.flatnonzero(measures.armed.any(axis=1))
    margin, last = round(MARGIN_S / swarm.step_s), len(swarm.time_s) - 1
    start, end = (max(flown[0] - margin, 0), min(flown[-1] + margin, last)) if len(flown) else (0, last)
    stride = max(math.ceil((end - start) / (MAX_FRAMES - 1)), 1)
    frames = np.append(np.arange(start, end, stride), end)
    drawn = np.flatnonzero(np.isfinite(swarm.position[..., 0]).any(axis=0)).tolist()

    def held(series: np.ndarray) -> np.ndarray:
        return _rounded(np.array([_held(series[:, drone])[frames] for drone in drawn]))

    def worst(series: np.ndarray, choose: np.ufunc) -> np.ndarray:
        return _rounded(choose.reduceat(series[: end + 1, drawn], frames).T)

    north, east, down = (held(swarm.position[..., axis]) for axis in range(3))
    absent = np.zeros(north.shape, int)
    error_m = measures.formation.error_m if measures.formation else np.full(measures.armed.shape, np.nan)
    eastward = [(north[0, 0], east[0, 0]), (north[0, 0], east[0, 0] + 0.001)]  # as a route, this puts north up
    return {
        "number": "1",
        "success": False,  # so that the replay opens at the first trouble, if there is any
        "outcome": "",
        "command": "",
        "remarks": [],
        "startSeconds": swarm.time_s[start],
        "endSeconds": swarm.time_s[end],
        "frameSeconds": stride * swarm.step_s,
        "drones": [_drone(swarm, site, swarm.ids[drone]) for drone in drawn],
        "trees": [],
        "fence": [_rounded(ring) for ring in site.fence] if site else [],
        "route": _rounded(site.route.waypoints[:, :2]) if site else eastward,
        "goals": _rounded(site.route.goal_slots()[:, :2]) if site else [],
        "events": _timeline(swarm, measures, drawn, slice(start, end + 1)),
        "north": north,
        "east": east,
        "height": 0.0 - down,
        "yaw": np.unwrap(np.radians(held(swarm.heading_deg))),
        "error": worst(error_m, np.fmax),
        "separation": worst(measures.separation_m, np.fmin),
        **dict.fromkeys(("clearance", "shielded", "skill"), absent),  # the scripts read these, and the page hides them
    }


def _drone(swarm: SwarmLog, site: Site | None, drone_id: int) -> dict[str, Any]:
    autopilot = next(log.autopilot for log, _ in swarm.sources if log.drone_id == drone_id)
    drone = {"id": drone_id, "kind": autopilot, "radius": 0, "view": 0, "range": 0, "faulted": False, "measured": True}
    if site is None or drone_id not in (member.id for member in site.fleet.drones):
        return drone
    index = site.fleet.index_of(drone_id)
    kind = f"{site.fleet.drones[index].vehicle_class}, {autopilot}"
    return drone | {"kind": kind, "radius": site.fleet.vehicle(index).radius_m}


def _timeline(swarm: SwarmLog, measures: Measures, drawn: list[int], shown: slice) -> list[dict[str, Any]]:
    """Rows in order of time. Drones that do the same within one tenth of a second share a row."""
    alike: dict[tuple[float, str, str], list[int]] = {}
    for time_s, drone, kind, text in _events(swarm, measures, drawn, shown):
        alike.setdefault((round(time_s, 1) + 0.0, kind, text), []).append(drone)
    rows = []
    for (time_s, kind, text), found in sorted(alike.items(), key=lambda pair: pair[0][0]):
        drones = sorted(set(found))
        who = f"Drone{'s' * (len(drones) > 1)} {', '.join(str(swarm.ids[drone]) for drone in drones)}"
        on_map = [drawn.index(drone) for drone in drones if drone in drawn]
        rows.append({"time": time_s, "kind": kind, "drones": on_map, "who": who, "text": text})
    return rows


def _events(
    swarm: SwarmLog, measures: Measures, drawn: list[int], shown: slice
) -> Iterator[tuple[float, int, str, str]]:
    """Time, drone, kind and text. What a drone is doing is its agent's phase, or without an agent its mode."""
    has_agent = [any(phases) for phases in swarm.states["phase"].T]
    for time_s, drone_id, text, trouble in swarm.events:
        drone = swarm.ids.index(drone_id)
        is_phase = text.startswith(_AGENT if has_agent[drone] else _MODE)
        yield time_s, drone, "failure" if trouble else "phase" if is_phase else "note", text.removeprefix(_AGENT)
    for drone in drawn:
        located = np.isfinite(swarm.position[:, drone, 0])
        for tick in np.flatnonzero(np.diff(located[shown], prepend=True)) + shown.start:
            if swarm.time_s[-1] - swarm.time_s[tick] < LONGEST_GAP_S:  # only the wait for the next position
                continue
            doing = swarm.states["phase"][tick, drone] or f"{_MODE}{swarm.states['mode'][tick, drone] or 'unknown'}"
            text = f"{doing} (its log has a position again)" if located[tick] else _NO_POSITION
            yield float(swarm.time_s[tick]), drone, "phase", text
    for drone, tick in measures.fence_ticks.items():
        yield float(swarm.time_s[0] + tick * swarm.step_s), drone, "breach", "crossed the fence, by its own estimate"
    if closest := measures.closest:
        text = f"the closest approach of the flight: {closest.distance_m:.2f} m between their estimates"
        yield from ((float(swarm.time_s[closest.tick]), drone, "note", text) for drone in closest[2:])


def _held(series: np.ndarray) -> np.ndarray:
    """With each gap filled by the value before it, or at the start by the first. Zeros, if it has none."""
    known = np.isfinite(series)
    return np.nan_to_num(series[np.maximum.accumulate(np.where(known, np.arange(len(series)), known.argmax()))])


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.round(values, 3)
