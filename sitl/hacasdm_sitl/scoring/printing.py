"""Verdicts and summaries in words, for the terminal and the report."""

from collections.abc import Iterable
from typing import Any

from hacasdm_runtime.console import print_json, print_table
from hacasdm_sitl.scoring.flight import Flight
from hacasdm_sitl.scoring.metrics import Score

CAUSE_WORDS = {
    "tree": "hit a tree",
    "limb": "hit a branch or a leaning trunk",
    "wall": "hit a wall",
    "scan": "hit something in the scan",
    "drone": "hit another drone",
    "ground": "hit the ground",
    "fence": "crossed the fence",
    "floor": "sank below the floor",
    "ceiling": "rose above the ceiling",
    "timeout": "did not arrive in time",
}

_FIGURES = {
    "episodes": ("Episodes", "{:d}"),
    "team_success": ("Team success", "{:.1%}"),
    "team_success_ci": ("Its 95% interval", "{0[0]:.1%} to {0[1]:.1%}"),
    "drone_success": ("Drone success", "{:.1%}"),
    "collisions_per_episode": ("Collisions per episode", "{:.3f}"),
    "invariant_breaks": ("Invariant breaks", "{:d}"),
    "min_clearance_m": ("Least clearance", "{:.2f} m"),
    "time_s": ("Time, a failure as the limit", "{:.1f} s"),
    "success_time_s": ("Time when successful", "{:.1f} s"),
    "extra_distance_m": ("Extra distance, all drones", "{:.1f} m"),
    "formation_error_m": ("Formation error", "{:.2f} m"),
    "cross_track_m": ("Distance from the route", "{:.2f} m"),
    "curvature": ("Curvature", "{:.3f} /m"),
    "attitude_deviation_deg": ("Attitude deviation", "{:.1f}°"),
    "integrity": ("Integrity", "{:.3f}"),
    "shield_rate": ("Shield rate", "{:.1%}"),
    "skill_use": ("Share of each skill", "{}"),
    "failures": ("Episodes by cause of failure", "{}"),
    "landed": ("Landed", "{:.1%}"),
    "passed": ("Passed", "{:.1%}"),
    "faults_not_struck": ("Faults that never struck", "{}"),
    "times_real_time": ("Speed of simulation", "{:.1f}× real time"),
}
_COMPARED = (
    *("team_success", "team_success_ci", "failures", "collisions_per_episode"),
    *("formation_error_m", "cross_track_m", "success_time_s", "min_clearance_m", "shield_rate"),
)


def name_drones(flight: Flight, drones: Iterable[int]) -> str:
    """The drones at these indices, as the subject of a sentence."""
    ids = sorted({flight.fleet.drones[index].id for index in drones})
    return f"Drone{'s' * (len(ids) > 1)} {', '.join(map(str, ids))}"


def explain(flight: Flight, score: Score) -> str:
    """What became of a flight, in a sentence for each cause of failure."""
    sentences = [] if flight.healthy else ["Every drone had a fault."]
    if score.success:
        who = "Every drone" if score.drones == len(flight.fleet.drones) else "Every drone without a fault"
        sentences.append(f"{who} arrived in {score.time_s:.1f} s.")
    by_cause: dict[str, list[tuple[float, int]]] = {}
    for incident in score.incidents:
        for drone in incident.drones:
            if (drone, incident.cause) in score.failures:
                by_cause.setdefault(incident.cause, []).append((incident.time_s, drone))
    for cause, found in by_cause.items():
        (first_s, _), (last_s, _) = found[0], found[-1]
        when = "" if cause == "timeout" else f"{', first' * (last_s > first_s)} at {first_s:.1f} s"
        sentences.append(f"{name_drones(flight, (drone for _, drone in found))} {CAUSE_WORDS[cause]}{when}.")
    if flight.not_landed:
        sentences.append(f"{name_drones(flight, flight.not_landed)} did not finish landing.")
    return " ".join(sentences)


def describe(summary: dict[str, Any]) -> dict[str, tuple[str, str]]:
    """Each key's label and value as text. Keys that a command added to the summary are shown as they are."""
    rows = {}
    for key, value in summary.items():
        label, pattern = _FIGURES.get(
            key, (key.replace("_", " ").capitalize(), "{:.4g}" if isinstance(value, float) else "{}")
        )
        if key == "failures":
            value = "; ".join(f"{CAUSE_WORDS[cause]}: {count}" for cause, count in value.items()) or "none"
        elif key == "faults_not_struck":
            missed = (f"{fault} in {count} of {summary['episodes']} episodes" for fault, count in value.items())
            value = "; ".join(missed) or "none"
        elif key == "skill_use":
            value = ", ".join(f"{share:.0%}" for share in value) or None
        rows[key] = (label, "n/a" if value is None else pattern.format(value))
    return rows


def compare(before: dict[str, Any], after: dict[str, Any]) -> list[tuple[str, str, str]]:
    """The main figures of two summaries: a label, and each one's value as text."""
    was, now = describe(before), describe(after)
    return [(*was[key], now[key][1]) for key in _COMPARED]


def print_summary(summary: dict[str, Any], json: bool = False) -> None:
    """Print what `summarise` returned, as a table or as one JSON object."""
    if json:
        print_json(summary)
    else:
        print_table(describe(summary).values())
