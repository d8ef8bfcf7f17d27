"""A swarm's logs as CSV files."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from hacasdm_runtime.files import write_atomic
from hacasdm_runtime.flightlog.swarm_log import SwarmLog

_DECIMALS = {
    "north_m": 3, "east_m": 3, "down_m": 3, "latitude_deg": 8, "longitude_deg": 8, "altitude_m": 3,
    "north_mps": 2, "east_mps": 2, "down_mps": 2, "heading_deg": 1,
}  # fmt: skip
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_samples(path: Path, swarm: SwarmLog) -> None:
    """A row for each drone at each moment of which its log says anything."""
    _write(path, ("time_s", "utc", "id", *_DECIMALS, "battery_pct", "armed", "mode", "phase"), _sample_rows(swarm))


def write_events(path: Path, swarm: SwarmLog) -> None:
    """A row for each line of each drone's timeline."""
    rows = ((time_s, utc_text(swarm, time_s), drone, _as_text(text)) for time_s, drone, text, _ in swarm.events)
    _write(path, ("time_s", "utc", "id", "event"), rows)


def utc_text(swarm: SwarmLog, time_s: float) -> str:
    """A moment in ISO 8601, or nothing if the logs have no date."""
    if swarm.zero_unix_s is None:
        return ""
    date = datetime.fromtimestamp(round(swarm.zero_unix_s + time_s, 3), UTC)
    return date.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _sample_rows(swarm: SwarmLog) -> Iterator[tuple[object, ...]]:
    measured = np.dstack([swarm.position, swarm.geodetic, swarm.velocity, swarm.heading_deg])
    for column, decimals in enumerate(_DECIMALS.values()):
        measured[..., column] = measured[..., column].round(decimals) + 0.0  # or some would be -0.0
    states = np.dstack([swarm.states[quantity] for quantity in ("battery_pct", "armed", "mode", "phase")])
    for time_s, numbers, known in zip(swarm.time_s.tolist(), measured, states, strict=True):
        utc = utc_text(swarm, time_s)
        for drone, values, (battery, armed, mode, phase) in zip(swarm.ids, numbers.tolist(), known, strict=True):
            if mode is not None or not math.isnan(values[0]):
                cells = (None if math.isnan(value) else value for value in values)
                yield time_s + 0.0, utc, drone, *cells, battery, _as_digit(armed), _as_text(mode), _as_text(phase)


def _as_digit(flag: bool | None) -> int | None:
    return None if flag is None else int(flag)


def _as_text(text: str | None) -> str | None:
    """A log's words, such that no spreadsheet takes them for a formula."""
    return f"'{text}" if text and text.lstrip().startswith(_FORMULA_STARTS) else text


def _write(path: Path, header: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> None:
    writer = csv.writer(content := io.StringIO())
    writer.writerow(header)
    writer.writerows(rows)
    write_atomic(path, content.getvalue())
