"""`hacasdm replay`."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro

from hacasdm_runtime.console import print_json, print_table, progress_bar
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import sole_writer

if TYPE_CHECKING:
    from hacasdm_runtime.agent.replay import Reading

MAX_LOGS = 1000

_SUFFIXES = (".tlog", ".bin", ".ulg")


def replay(
    logs: Annotated[tuple[Path, ...], tyro.conf.arg(metavar="LOG [LOG ...]")],
    /,
    *,
    out: Path | None = None,
    bundle: Path | None = None,
    id: int | None = None,
    json: bool = False,
) -> int:
    """Read flight logs back: what happened and, with --out, a report and a CSV of them all together.

    A drone's own log is flown again, and each setpoint compared with the logged one. Exits 1 if any differs.

    Args:
        logs: Telemetry logs (.tlog), ArduPilot's (.BIN) or PX4's (.ulg) onboard logs, or folders of them.
        out: A folder for report.html, flight.csv and events.csv.
        bundle: The model to fly a drone's own log on. Without it, the one that ships with hacasdm, if that flew it.
        id: Which vehicle, where a ground station's log holds several. By default the first, and with --out all.
        json: Print one JSON object.
    """
    paths = list(dict.fromkeys(_find(logs)))
    if not 1 <= len(paths) <= MAX_LOGS:
        raise InputError(f"give 1 to {MAX_LOGS} logs, not {len(paths)}")
    if out:  # it needs an extra, whose lack should not wait for the reading
        from hacasdm_sitl.logreport.page import describe_figures, write_log_report
    with sole_writer(out) if out else nullcontext():
        readings = _read(paths, bundle, id, every=out is not None)
        flight = write_log_report(out, readings) if out else None
    if json:
        found = [_as_json(reading) for reading in readings]
        print_json((found[0] if len(found) == 1 else {"logs": found}) | ({"flight": flight} if flight else {}))
    else:
        for reading in readings:
            _print(reading, named=len(readings) > 1 or bool(out), in_full=not out)
        if flight:
            print_table(describe_figures(flight))
            print(*flight["notes"], f"Wrote {flight['report']}, {flight['csv']} and {flight['events_csv']}", sep="\n")
    return int(any(reading.result.differs for reading in readings))


def _find(given: tuple[Path, ...]) -> Iterator[Path]:
    for path in given:
        if not path.is_dir():
            yield path
        elif found := sorted(file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES):
            yield from found
        else:
            raise InputError(f"{path}: holds no .tlog, .BIN or .ulg file")


def _read(paths: list[Path], bundle: Path | None, drone_id: int | None, every: bool) -> "list[Reading]":
    from hacasdm_runtime.agent.replay import read_log

    if len(paths) == 1:
        return read_log(paths[0], bundle, drone_id, every)
    readings = []
    with progress_bar("Reading logs", len(paths)) as advance:
        for path in paths:
            readings += read_log(path, bundle, drone_id, every)
            advance()
    return readings


def _as_json(reading: "Reading") -> dict[str, Any]:
    events = [event._asdict() for event in reading.result.events]
    return {"path": reading.log.path, **asdict(reading.result), "events": events}


def _print(reading: "Reading", named: bool, in_full: bool) -> None:
    result = reading.result
    if named:
        print(f"{reading.log.path}: drone {result.drone_id}, {result.autopilot}, {result.duration_s:.1f} s")
    if in_full:
        for time_s, text in result.events:
            print(f"{time_s:8.1f} s  {text}")
        print()
        facts = asdict(result) | {"events": None, "not_flown_again": None}
        print_table((name, value) for name, value in facts.items() if value is not None)
    if result.not_flown_again:
        print(f"It was read whole, and not flown again: {result.not_flown_again}.")
    elif result.same_bundle is False:
        print("Another bundle flew this log. To reproduce its setpoints, give that one with --bundle.")
    elif result.differs:
        print(f"The agent made only {result.reproduced} of its {result.setpoints} setpoints again.")
