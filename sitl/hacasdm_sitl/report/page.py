"""Writing the report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from hacasdm_runtime.console import to_json
from hacasdm_runtime.files import write_atomic
from hacasdm_sitl.report.episode import describe_episode
from hacasdm_sitl.scoring.flight import Flight
from hacasdm_sitl.scoring.metrics import score
from hacasdm_sitl.scoring.printing import compare, describe

MAX_EPISODES = 8

_HEADLINES = ("team_success", "success_time_s", "formation_error_m", "min_clearance_m", "shield_rate")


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
    scores = [score(flight) for flight in flights]
    shown = sorted(range(len(flights)), key=lambda index: scores[index].success)[:MAX_EPISODES]
    numbers = range(1, len(flights) + 1) if seeds is None else seeds
    episodes = [describe_episode(numbers[index], flights[index], scores[index]) for index in shown]
    figures = describe(summary)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = pages.get_template("report.html").render(
        course=flights[0].course.name,
        drones=len(flights[0].fleet.drones),
        facts=facts,
        headlines=[figures[key] for key in _HEADLINES],
        figures=figures,
        changes=compare(before, summary) if before else [],
        episodes=msgspec.json.decode(to_json(episodes)),  # to plain values, with null for NaN
        numbered_by="Episode" if seeds is None else "Seed",
        flown=summary["episodes"],
    )
    write_atomic(path, page)
