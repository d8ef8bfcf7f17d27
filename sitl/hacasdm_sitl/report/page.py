"""Writing the report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import msgspec

from hacasdm_runtime.console import to_json
from hacasdm_runtime.files import write_atomic
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_runtime.updates.assignment import name_model
from hacasdm_sitl.report.episode import describe_episode
from hacasdm_sitl.report.invocation import Invocation
from hacasdm_sitl.report.threejs import load_threejs
from hacasdm_sitl.scoring.flight import Flight
from hacasdm_sitl.scoring.metrics import Score, enough_passed, score
from hacasdm_sitl.scoring.printing import compare, describe, explain

MAX_EPISODES = 8

_HEADLINES = ("team_success", "success_time_s", "formation_error_m", "cross_track_m", "min_clearance_m", "shield_rate")


class _Entry(NamedTuple):
    """An episode, as the page lists it."""

    number: str  # a seed may be too large for JavaScript
    success: bool
    outcome: str
    command: str
    remarks: Sequence[str]


class Report:
    """Takes a run's episodes as they are flown. It keeps a line on every failure, and only a few flights to replay."""

    def __init__(self, invocation: Invocation | None = None, bundle: Path | None = None, unit: str = "Episode") -> None:
        """`bundle` is for the command that flies an episode again, and `unit` is what the episodes' numbers count."""
        self._invocation, self._bundle, self._unit = invocation, bundle, unit
        self._count = 0
        self._failures: list[_Entry] = []
        self._replays: dict[bool, list[tuple[_Entry, Flight, Score]]] = {False: [], True: []}  # by whether it passed

    def add(self, number: int, flight: Flight, result: Score, remarks: Sequence[str] = ()) -> None:
        """Count an episode. It has passed if the team succeeded and no drone failed to land."""
        passed = result.success and not flight.not_landed
        command = self._invocation.repeat(self._bundle, number) if self._invocation else ""
        entry = _Entry(str(number), passed, explain(flight, result), command, ())
        self._count += 1
        self._failures += [] if passed else [entry]
        if len(self._replays[passed]) < MAX_EPISODES:
            self._replays[passed].append((entry._replace(remarks=remarks), flight, result))

    def write(
        self, path: Path, summary: dict[str, Any], facts: Mapping[str, str], before: dict[str, Any] | None = None
    ) -> None:
        """Write the page, with the run's `summary` and `facts`. `before` is its summary before an update."""
        replays = (self._replays[False] + self._replays[True])[:MAX_EPISODES]
        episodes = [entry._asdict() | describe_episode(flight, result) for entry, flight, result in replays]
        figures, (_, first, _) = describe(summary), replays[0]
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "assets"), autoescape=True, undefined=jinja2.StrictUndefined
        )
        pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        page = pages.get_template("report.html").render(
            course=first.course.name,
            drones=len(first.fleet.drones),
            verdict=self._verdict(),
            facts=facts,
            headlines=[figures[key] for key in _HEADLINES if key in figures],
            figures=figures,
            changes=compare(before, summary) if before else [],
            episodes=msgspec.json.decode(to_json(episodes)),  # to plain values, with null for NaN
            three=load_threejs(),
            failures=self._failures,
            world=_describe_world(first) if self._invocation else {},
            settings=self._invocation.settings if self._invocation else {},
            unit=self._unit,
            flown=summary["episodes"],
        )
        write_atomic(path, page)

    def _verdict(self) -> tuple[bool, str]:
        """As the command's exit status has it. Where that takes no notice, the page only counts."""
        passed, bar = self._count - len(self._failures), self._invocation.min_success if self._invocation else None
        if bar is None:
            return not self._failures, f"{passed} of {self._count} succeeded"
        met = enough_passed(passed / self._count, bar)
        asked = f", and --min-success is {bar:g}" * (bar < 1)
        return met, f"{'Passed' if met else 'Failed'}: {passed} of {self._count} passed{asked}"


def write_report(
    path: Path,
    flights: Sequence[Flight],
    summary: dict[str, Any],
    facts: dict[str, str],
    seeds: Sequence[int] | None = None,
    before: dict[str, Any] | None = None,
) -> None:
    """Write one HTML file with `summary`, the `facts` of the run, and replays of up to `MAX_EPISODES` flights.

    Failures come first. Each is named by its entry in `seeds`, or else by its place in `flights`, counted from 1.
    `before` is the summary of the same episodes before an update.
    """
    report = Report(unit="Episode" if seeds is None else "Seed")
    for number, flight in zip(range(1, len(flights) + 1) if seeds is None else seeds, flights, strict=True):
        report.add(number, flight, score(flight))
    report.write(path, summary, facts, before)


def name_bundle(path: Path | None, bundle: Bundle) -> str:
    """A bundle's file, version and digest, for the facts of a run."""
    return f"{path.name if path else 'the shipped one'}, {name_model(bundle.manifest.model_version, bundle.digest)}"


def _describe_world(flight: Flight) -> dict[str, str]:
    """What the flags and the course came to."""
    conditions, names = flight.course.conditions, [drone.vehicle_class for drone in flight.fleet.drones]
    course = flight.course
    counts = {"Branches": len(course.limbs), "Walls": len(course.blocks), "Scan points": len(course.points)}
    return {
        "Fleet": ", ".join(f"{names.count(name)} {name}" for name in flight.fleet.classes),
        "Trunks": f"{len(course.trees):,}",
        **{name: f"{count:,}" for name, count in counts.items() if count},
        "Thinnest obstacle, as the drones are told": f"{course.thinnest_m:g} m",
        "Wind": f"{conditions.wind_mps:g} m/s, with gusts of {conditions.gust_mps:g} m/s",
        "Radio": f"{conditions.peer_delay_s:g} s late, {100 * conditions.peer_loss:g}% lost",
        "Position error": f"{conditions.position_bias_m:g} m",
    }
