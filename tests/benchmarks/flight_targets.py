"""A bundle on every course, in both simulators: the first table in docs/results.md.

python tests/benchmarks/flight_targets.py --spruces spruces.tab [--bundle FILE] [--simulators eval sitl] [--share 0.1]
"""

import math
from pathlib import Path

import tyro
from answers import hacasdm, print_markdown

EPISODES = {"eval": 1000, "sitl": 100}
FLIGHTS = {
    "eval": [
        *("--course forest", "--no-edge", "--no-shield", "--course dense", "--course rough", "--course tour"),
        *("--trees", "--course smoke", "--course empty", "--drones 20"),
        *("--course branches", "--course slope", "--course saplings", "--course gate", "--course traps"),
    ],
    "sitl": [
        *("--autopilot ardupilot", "--autopilot px4", "--autopilot mixed", "--stock", "--stock --autopilot px4"),
        *("--course dense", "--course rough", "--course tour", "--trees --autopilot mixed"),
        *("--course smoke", "--course branches", "--course slope", "--course saplings", "--course gate"),
        "--course traps",
    ],
}
COLUMNS = {
    "Drone success": ("drone_success", ".2%"),
    "Collisions": ("collisions_per_episode", ".3f"),
    "Time, s": ("time_s", ".2f"),
    "Formation error, m": ("formation_error_m", ".3f"),
    "Shield rate": ("shield_rate", ".1%"),
}


def rows(bundle, spruces, simulators, seed, share):
    stems = ["--trees", spruces, "--diameter-column", "r", "--diameter-unit", "m"]
    for simulator in simulators:
        for flags in FLIGHTS[simulator]:
            words = [word for flag in flags.split() for word in (stems if flag == "--trees" else [flag])]
            found = hacasdm(
                simulator, *bundle, *words, "--episodes", math.ceil(share * EPISODES[simulator]), "--seed", seed
            )
            success = "{:.1%} ({:.1%} to {:.1%})".format(found["team_success"], *found["team_success_ci"])
            yield [f"`{simulator} {flags}`", success, *(format(found[key], style) for key, style in COLUMNS.values())]


def main(
    spruces: Path,
    bundle: Path | None = None,
    simulators: tuple[str, ...] = ("eval", "sitl"),
    seed: int = 3000,
    share: float = 1.0,
):
    print_markdown(
        ["Flight", "Team success", *COLUMNS], rows([bundle] * bool(bundle), spruces, simulators, seed, share)
    )


if __name__ == "__main__":
    tyro.cli(main)
