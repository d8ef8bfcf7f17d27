"""A flight's events, contacts and breaches as one timed list."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hacasdm_sitl.scoring.flight import Flight, FlightEvent
from hacasdm_sitl.scoring.incidents import Incident
from hacasdm_sitl.scoring.metrics import CONTACT_CAUSES, Score
from hacasdm_sitl.scoring.printing import CAUSE_WORDS, name_drones


def timeline(flight: Flight, score: Score) -> list[dict[str, Any]]:
    """Rows in order of time. Drones that do the same within one tenth of a second share a row."""
    alike: dict[tuple[float, str, str], list[FlightEvent]] = {}
    for event in _events(flight, score):
        alike.setdefault((round(event.time_s, 1), event.kind, event.text), []).append(event)
    rows = []
    for (_, kind, text), events in alike.items():
        drones = list(dict.fromkeys(event.drone for event in events))
        rows.append(_row(events[0].time_s, kind, drones, name_drones(flight, drones), text))
    rows += [_incident(flight, incident) for incident in score.incidents if incident.cause != "timeout"]
    return sorted(rows, key=lambda row: row["time"])


def _events(flight: Flight, score: Score) -> Iterator[FlightEvent]:
    yield from flight.events
    own_phases = any(event.kind == "phase" for event in flight.events)
    for drone, arrival_s in enumerate(score.arrivals_s):
        if not own_phases:  # the batch simulator has none
            yield FlightEvent(0.0, drone, "flying")
        if math.isfinite(arrival_s):
            yield FlightEvent(arrival_s, drone, "reached the goal", "note" if own_phases else "phase")
    for time_s, drone, cause, _ in score.incidents:
        if cause == "timeout":
            yield FlightEvent(time_s, drone, CAUSE_WORDS[cause], "failure")
    end_s = (len(flight.whole.position) - 1 - flight.takeoff_ticks) * flight.dt_s
    yield from (FlightEvent(end_s, drone, "did not finish landing", "failure") for drone in sorted(flight.not_landed))


def _incident(flight: Flight, incident: Incident) -> dict[str, Any]:
    """With where the drone was, for the mark on the map."""
    time_s, drone, cause, other = incident
    text = CAUSE_WORDS[cause]
    if cause == "drone":
        text = f"hit drone {flight.fleet.drones[other].id}"
    elif cause == "tree":
        north, east, radius_m = flight.course.trees[other]
        text = f"hit a tree {2 * radius_m:.2f} m thick, at {north:.1f} m north and {east:.1f} m east"
    elif cause == "limb":
        text += f", {2 * flight.course.limbs[other, 6]:.2f} m thick"
    path, tick = flight.whole.position[:, drone], time_s / flight.dt_s + flight.takeoff_ticks
    place = [round(float(np.interp(tick, np.arange(len(path)), path[:, axis])), 3) for axis in (0, 1)]
    kind = "contact" if cause in CONTACT_CAUSES else "breach"
    return _row(time_s, kind, list(incident.drones), name_drones(flight, [drone]), text) | {"place": place}


def _row(time_s: float, kind: str, drones: list[int], who: str, text: str) -> dict[str, Any]:
    return {"time": round(time_s, 2), "kind": kind, "drones": drones, "who": who, "text": text}
