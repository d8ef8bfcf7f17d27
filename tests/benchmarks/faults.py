"""Each kind of fault, on a random drone at a random time, in many SITL flights of `forest`.

A flight passes if no drone whose agent is still in control with a position touches anything, and those without a fault
arrive and land. With --everyone the fault strikes every drone, a `link` splits the swarm, and a flight passes if
nothing is touched. Exits 1 unless all pass.
Run: python tests/benchmarks/faults.py [BUNDLE] [--flights 20] [--kinds radio]
"""

import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import tyro

from hacasdm_runtime.console import print_table
from hacasdm_sitl.harness.faults import KINDS
from hacasdm_sitl.pytest_plugin import fly
from hacasdm_sitl.scoring.metrics import CONTACT_CAUSES

ROUTE_S = 17.0  # no flight of `forest` is over sooner


def fly_one(bundle, autopilot, kind, seed, everyone):
    chance = random.Random(f"{kind} {seed}")
    victim, *others = chance.sample(range(1, 6), 5)
    struck = "all" if everyone or kind == "edge" else victim
    if kind == "link":
        struck = "{}+{}-{}+{}+{}".format(victim, *others) if everyone else f"{victim}-{others[0]}"
    fault = f"{kind}:{struck}@{chance.uniform(0, ROUTE_S):.1f}"
    outcome = fly(bundle=bundle, autopilot=autopilot, seed=seed, faults=[fault])
    touched = bool(set(CONTACT_CAUSES) & set(outcome.score.causes))
    failure = (
        ""
        if (not touched if everyone else outcome.passed)
        else f"--autopilot {autopilot} --seed {seed} --fault {fault}: {outcome}"
    )
    return failure, touched, outcome.endings[victim]


def main(
    bundle: Path | None = None,
    /,
    flights: int = 20,
    kinds: tuple[str, ...] = KINDS,
    autopilot: str = "mixed",
    everyone: bool = False,
    first_seed: int = 1000,
    jobs: int | None = None,
):
    rows, failures = [], []
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for kind in kinds:
            seeds = range(first_seed, first_seed + flights)
            futures = [pool.submit(fly_one, bundle, autopilot, kind, seed, everyone) for seed in seeds]
            failed, touched, endings = zip(*(future.result() for future in futures), strict=True)
            failures += filter(None, failed)
            ends = "; ".join(f"{count} {ending}" for ending, count in Counter(endings).most_common())
            rows.append((kind, f"{failed.count('')}/{flights}", sum(touched), ends))
    print_table(rows, ("Fault", "Passed", "With contact", "How the struck drone ended"))
    print(*failures, sep="\n")
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    tyro.cli(main)
