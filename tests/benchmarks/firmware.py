"""Real firmware beside its emulation, on the same seeds: the tables of docs/firmware.md.

PYTHONPATH=tests python tests/benchmarks/firmware.py --arducopter PATH --px4 PATH --spruces spruces.tab [--rows 0 1]
"""

import json
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import tyro
from answers import print_markdown
from misadvised import too_much_jerk

from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.rate import TICK_S
from hacasdm_sitl.pytest_plugin import fly

ROWS = [
    *((kind, "forest", {}) for kind in ("ardupilot", "px4", "mixed")),
    *((kind, "spruces", {}) for kind in ("ardupilot", "px4", "mixed")),
    *((kind, "forest", {"stock": True}) for kind in ("ardupilot", "px4")),
    ("mixed", "spruces", {"stock": True}),
    *((kind, "forest", {"vibration_mps2": 1.7}) for kind in ("ardupilot", "px4")),
    *((kind, "empty", {"conditions": "rough"}) for kind in ("ardupilot", "px4")),
    ("ardupilot", "forest", {"too_much_jerk": True}),
]


def fly_one(flags):
    """The flight's figures, and each drone's errors at each tick of the route."""
    errors = []

    def watch(simulation, _):
        for drone, sensors in zip(simulation.drones, simulation.aircraft.sensors, strict=True):
            agent = drone.companion._agent
            if agent.phase == Phase.FLYING and (fix := agent.telemetry.fix(simulation.now_s)):
                level, vertical = agent.decider._tube["error"], agent.decider._guard["reference"]["vertical"]
                expected_m = (
                    vertical["position"] - (TICK_S + agent.decider._limits["delay"]) * vertical["velocity"]
                ).real
                tracking = np.array([level.real, level.imag, fix.position[2] - expected_m])
                estimate = fix.position - sensors.craft["position"] - sensors.gnss.error
                errors.append([*tracking, *(tracking - estimate)])

    with too_much_jerk() if flags.pop("too_much_jerk", False) else nullcontext():
        outcome = fly(watch=watch, **flags)
    score = outcome.score
    figures = outcome.passed, len(score.contacts), score.min_clearance_m, score.time_s, score.formation_error_m
    return [*map(float, figures)], np.reshape(errors, (-1, 6)), str(outcome)


def summarise(flights):
    figures, errors = np.array([one[0] for one in flights]), np.vstack([one[1] for one in flights])
    clean, (time_s, formation_m) = figures[:, 0] > 0, figures[:, 3:].mean(axis=0)
    flown = [f"{clean.sum()} of {len(clean)}", int(figures[:, 1].sum()), f"{figures[:, 2].min():.2f}"]
    sizes = np.hypot(*errors[:, :2].T), np.hypot(*errors[:, 3:5].T), abs(errors[:, 5])
    bounds = [f"{np.sqrt(np.mean(size**2)):.2f}, {np.quantile(size, 0.999):.2f}, {size.max():.2f}" for size in sizes]
    return [*flown, f"{time_s:.1f}", f"{formation_m:.3f}", *bounds]


def main(
    arducopter: Path,
    px4: Path,
    spruces: Path,
    rows: tuple[int, ...] = tuple(range(len(ROWS))),
    flights: int = 20,
    seed: int = 4000,
    emulated_only: bool = False,
    each_flight: Path | None = None,
):
    binaries = {"ardupilot": [arducopter], "px4": [px4], "mixed": [arducopter, px4]}
    stems = {"trees": spruces, "diameter_column": "r", "diameter_unit": "m"}

    def lines(pool, record):
        for kind, course, more in (ROWS[row] for row in rows):
            common = (stems if course == "spruces" else {"course": course}) | more | {"seed": seed}
            for name, flags in [("emulated", {"autopilot": kind}), ("firmware", {"firmware": binaries[kind]})]:
                if name == "emulated" or not emulated_only:
                    flown = list(pool.map(fly_one, [common | flags | {"first_episode": k + 1} for k in range(flights)]))
                    if record:
                        print(
                            json.dumps([kind, course, more, name, [one[::2] for one in flown]]), file=record, flush=True
                        )
                    yield [kind, course, " ".join(more), name, *summarise(flown)]

    header = ["Autopilot", "Course", "With", "Flown on", "Clean", "Contacts", "Least gap", "Time", "Formation error"]
    errors = ["Tracking error as measured", "True, horizontal", "True, vertical"]
    pool = ProcessPoolExecutor(mp_context=get_context("spawn"))
    with pool, each_flight.open("a") if each_flight else nullcontext() as record:
        print_markdown([*header, *errors], lines(pool, record))


if __name__ == "__main__":
    tyro.cli(main)
