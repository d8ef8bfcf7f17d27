"""HACASDM with each part switched off in turn, at an equal budget: the table in docs/results.md.

    python tests/benchmarks/ablation.py --out ablation

It takes hours of one core, and carries on after a stop.
"""

import json
from pathlib import Path
from typing import get_args

import tyro
from answers import hacasdm, print_markdown

from hacasdm_export.comparison.margins import estimate
from hacasdm_trainer.settings import Part

TRIALS = {
    "forest": ["--episodes", 256],
    "branches": ["--episodes", 128, "--course", "branches"],
    "smoke": ["--episodes", 128, "--course", "smoke"],
}
COLUMNS = {
    "Success": ("forest", "team_success", ".1%"),
    "Time, s": ("forest", "success_time_s", ".2f"),
    "Formation error, m": ("forest", "formation_error_m", ".3f"),
    "Shield rate": ("forest", "shield_rate", ".1%"),
    "`branches` success": ("branches", "team_success", ".0%"),
    "`branches` time, s": ("branches", "time_s", ".1f"),
    "`smoke` time, s": ("smoke", "time_s", ".1f"),
}


def measure(run, part, seed, steps):
    if not (run / "flown.json").exists():
        settings = ["--steps", steps, "--seed", seed, *(["--without", part] if part else [])]
        hacasdm("train", "--out", run, "--threads", 1, *settings, *["--resume"] * (run / "checkpoint.npz").exists())
        hacasdm("export", run, "--out", run / "bundle.zip")
        flags = ["--seed", 2000 + seed, *["--no-sharing"] * (part == "sharing")]
        flown = {name: hacasdm("eval", run / "bundle.zip", *flags, *more) for name, more in TRIALS.items()}
        (run / "flown.json").write_text(json.dumps(flown))
    return json.loads((run / "flown.json").read_text())


def cell(results, trial, key, style):
    found = estimate([result[trial][key] for result in results])
    return f"{found.mean:{style}} ± {found.high - found.mean:{style}}"


def main(out: Path, steps: int = 500_000, seeds: int = 3):
    rows = []
    for part in (None, *get_args(Part)):
        results = [measure(out / f"{part or 'whole'}-{seed}", part, seed, steps) for seed in range(seeds)]
        rows.append([part or "nothing", *(cell(results, *column) for column in COLUMNS.values())])
    print_markdown(["Without", *COLUMNS], rows)


if __name__ == "__main__":
    tyro.cli(main)
