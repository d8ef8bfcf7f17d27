"""Real firmware beside its emulation, on the same seeds: the tables of docs/firmware.md.

PYTHONPATH=tests python tests/benchmarks/firmware.py {tracking,results} --arducopter PATH --px4 PATH [--flights N]
"""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import tyro
from answers import print_markdown
from tracking import Tracker, describe

from hacasdm_sitl.pytest_plugin import fly

NAMES = {"ardupilot": "ArduCopter", "px4": "PX4"}


class Row(NamedTuple):
    name: str
    flights: int
    flags: dict


TABLES = {
    "tracking": [
        Row("Calm", 5, {"course": "forest"}),
        Row("Calm, hostile", 5, {"course": "forest", "controller": "hostile"}),
        Row("`rough`", 5, {"course": "rough"}),
        Row("`--stock`", 5, {"course": "forest", "stock": True}),
    ],
    "results": [
        Row("`forest`", 50, {"course": "forest"}),
        Row("`branches`", 20, {"course": "branches"}),
        Row("`forest`, vibrating IMU", 10, {"course": "forest", "vibration_mps2": 1.7}),
        Row("`forest`, `--stock`", 20, {"course": "forest", "stock": True}),
    ],
}


def fly_one(flags):
    """The flight's figures, and every tick of its tracking."""
    tracker = Tracker()
    outcome = fly(watch=tracker, **flags)
    score = outcome.score
    figures = outcome.passed, len(score.contacts), score.min_clearance_m, score.time_s, score.formation_error_m
    return np.array(figures, float), tracker.ticks()


def results(figures):
    clean, contacts, gap_m, time_s, formation_m = np.transpose(figures)
    counts = f"{clean.sum():.0f} of {len(clean)}", f"{contacts.sum():.0f}"
    return [*counts, f"{gap_m.min():.2f}", f"{time_s.mean():.1f}", f"{formation_m.mean():.3f}"]


def main(
    table: Literal["tracking", "results"],
    /,
    arducopter: Path | None = None,
    px4: Path | None = None,
    bundle: Path | None = None,
    flights: int | None = None,
    rows: tuple[int, ...] = (0, 1, 2, 3),
    drones: int = 5,
    seed: int = 4000,
    emulated: bool = True,
    jobs: int = 1,
):
    """Print one table.

    Args:
        table: The errors that the tube bounds, or how the flights went.
        arducopter: Its SITL binary. Without one, only the emulator flies.
        px4: The same.
        bundle: In place of the shipped one.
        flights: For each row, in place of the benchmark's number.
        rows: Which of the table's rows to fly.
        drones: In each flight.
        seed: Of the first.
        emulated: Fly the emulators too.
        jobs: Flights at a time.
    """

    def flown(pool):
        for kind, binary in (("ardupilot", arducopter), ("px4", px4)):
            pilots = [(NAMES[kind], {"firmware": binary})] * bool(binary)
            pilots += [(f"{NAMES[kind]}, emulated", {"autopilot": kind})] * emulated
            for pilot, flags in pilots:
                common = flags | {"bundle": bundle, "drones": drones, "seed": seed}
                for row in (TABLES[table][index] for index in rows):
                    each = [common | row.flags | {"first_episode": k + 1} for k in range(flights or row.flights)]
                    yield pilot, row, *zip(*pool.map(fly_one, each), strict=True)

    def tracking_lines(pool):
        for pilot, row, _, ticks in flown(pool):
            ticks = np.concatenate(ticks)
            yield [pilot, row.name, *describe(ticks[~ticks["creeping"]])]
            if ticks["creeping"].any():
                yield [pilot, f"{row.name}, creeping", *describe(ticks[ticks["creeping"]])]

    with ProcessPoolExecutor(jobs, mp_context=get_context("spawn")) as pool:
        if table == "tracking":
            header = ["Ticks", "Horizontal", "Past the bound", "Vertical", "Past the bound"]
            lines = tracking_lines(pool)
        else:
            header = ["Clean", "Contacts", "Least gap, m", "Time, s", "Formation error, m"]
            lines = ([pilot, row.name, *results(figures)] for pilot, row, figures, _ in flown(pool))
        print_markdown(["Autopilot", "Flight", *header], lines)


if __name__ == "__main__":
    tyro.cli(main)
