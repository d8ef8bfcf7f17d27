"""Writing a swarm's logs as a report and two CSV files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from hacasdm_runtime.agent.replay import Reading
from hacasdm_runtime.config.site import Site
from hacasdm_runtime.console import to_json
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import write_atomic
from hacasdm_runtime.flightlog.swarm_log import SwarmLog, join_logs
from hacasdm_runtime.flightlog.tables import utc_text, write_events, write_samples
from hacasdm_sitl import report
from hacasdm_sitl.logreport.episode import describe_logs
from hacasdm_sitl.logreport.measures import Measures, measure

FILES = {"report": "report.html", "csv": "flight.csv", "events_csv": "events.csv"}

_FIGURES = {
    "flight_time_s": ("First to last moment armed", "{:.1f} s"),
    "reported_arrivals": ("Agents that said they arrived", "{}"),
    "min_separation_m": ("Least separation, centre to centre", "{:.2f} m"),
    "formation_error_m": ("Formation error", "{:.2f} m"),
    "cross_track_m": ("Distance from the route", "{:.2f} m"),
    "max_height_m": ("Greatest height", "{:.1f} m"),
    "fence_crossings": ("Drones that crossed the fence", "{}"),
}


def write_log_report(folder: Path, readings: Sequence[Reading]) -> dict[str, Any]:
    """Write `FILES` into `folder`, and return the flight's figures, with `notes` on what limits them."""
    site = _site(readings)
    best_first = sorted(readings, key=lambda reading: (reading.header is None, -len(reading.log.samples)))
    swarm = join_logs([reading.log for reading in best_first], site.frame if site else None)
    measures = measure(swarm, site)
    notes = _notes(swarm, site, measures)
    write_samples(folder / FILES["csv"], swarm)
    write_events(folder / FILES["events_csv"], swarm)

    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name, "assets") for name in (__package__, report.__name__)])
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    origin = swarm.frame.latitude_deg, swarm.frame.longitude_deg, swarm.frame.altitude_m
    start_utc = utc_text(swarm, 0.0)
    page = pages.get_template("logs.html").render(
        drones=len(swarm.ids),
        zero="the first arming" if measures.armed.any() else "the start of the first log",
        date=re.sub(r"T(.{8}).*", r" \1 UTC", start_utc),
        origin=origin,
        has_site=site is not None,
        has_formation=measures.summary["formation_error_m"] is not None,
        has_separation=measures.closest is not None,
        figures=describe_figures(measures.summary),
        notes=notes,
        sources=sorted(swarm.sources, key=lambda source: (source.log.drone_id, source.clock.start_s)),
        episodes=msgspec.json.decode(to_json([describe_logs(swarm, site, measures)])),  # with null for NaN
    )
    write_atomic(folder / FILES["report"], page)
    paths = {key: folder / name for key, name in FILES.items()}
    return measures.summary | {"start_utc": start_utc or None, "origin": origin, "notes": notes} | paths


def describe_figures(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """The label and the value of each figure that the logs give."""
    return [(label, form.format(summary[key])) for key, (label, form) in _FIGURES.items() if summary[key] is not None]


def _site(readings: Sequence[Reading]) -> Site | None:
    """The one that the drones' own logs hold, if there are any."""
    sites: dict[bytes, tuple[Path, Site]] = {}
    for log, _, header in readings:
        if header:
            try:
                site = header.site(b"")
            except (ValueError, LookupError) as error:
                raise InputError(f"{log.path}: its header describes no site: {error}") from None
            sites.setdefault(site.digest + site.fleet_digest, (log.path, site))
    if len(sites) > 1:
        (first, _), (second, _), *_ = sites.values()
        raise InputError(f"{first} and {second} were flown on different sites or fleets; give one flight's logs")
    return next((site for _, site in sites.values()), None)


def _notes(swarm: SwarmLog, site: Site | None, measures: Measures) -> list[str]:
    notes = [f"Left out {reason}." for reason in swarm.left_out]
    if site and (missing := [str(drone.id) for drone in site.fleet.drones if drone.id not in swarm.ids]):
        notes.append(f"The fleet also has drone {', '.join(missing)}, which no log shows and no figure counts.")
    notes += [f"{log.path} holds no latitude and longitude." for log, _ in swarm.sources if not log.samples]
    last_logs = {log.drone_id: log for log, _ in sorted(swarm.sources, key=lambda source: source.end_s)}
    notes += [
        f"{log.path} ends while drone {drone} is armed, so what became of it is not known."
        for drone, log in last_logs.items()
        if "armed" in log.changes and log.changes["armed"][-1][1]
    ]
    clocks = {clock.group: clock.source for _, clock in swarm.sources}
    if len(clocks) < len({log.path for log, _ in swarm.sources}):
        notes.append("Logs that share the swarm's packets are set against each other by those, not by their dates.")
    if len(clocks) > 1 and "the recorder's date" in clocks.values():
        notes.append(
            "Some logs are set against the rest only by the date on the computer that wrote them. "
            "If that was wrong, so are the distances between drones."
        )
    if measures.formation:
        first_s, last_s = swarm.time_s[measures.formation.ticks][[0, -1]]
        notes.append(f"The team was on the route together, and is measured, from {first_s:.1f} s to {last_s:.1f} s.")
    return notes
