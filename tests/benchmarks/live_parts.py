"""Whether a bundle's skills (z) and target (g) matter: each is swapped among the drones of a class in flight.

    python tests/benchmarks/live_parts.py [--bundle FILE]

The same `forest` episodes are flown each time, and the losses are paired. Skills are chosen on board.
"""

from pathlib import Path

import numpy as np
import torch
import tyro
from answers import print_markdown

from hacasdm_export.comparison.flying import ModelPilot, fly
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.decision.layout import SKILLS, TARGET_SIZE
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_sitl.commands.options import MOST_EPISODES
from hacasdm_trainer import checkpoint


def hooks(policy, swapped, targets):
    """Each drone gets the value of a drone in another world."""
    if swapped == "z":
        return policy.register_forward_pre_hook(lambda _, inputs: (inputs[0], inputs[1].roll(6, 0)))
    if swapped == "g":
        return policy.target.register_forward_hook(lambda _, __, target: target.roll(6, 0))
    return policy.target.register_forward_hook(lambda _, __, target: targets.append(target[:8]))


def main(bundle: Path | None = None, episodes: int = 400, seed: int = 3001):
    torch.set_num_threads(1)
    trained, fleet = checkpoint.from_bundle(load_bundle(bundle)), paper_fleet()
    pilot = ModelPilot(trained.model, trained.progress.settings.class_names, fleet)
    seeds, targets, flown = range(seed * MOST_EPISODES, seed * MOST_EPISODES + episodes), [], {}
    for swapped in ("nothing", "z", "g"):
        handles = [hooks(policy, swapped, targets) for policy in trained.model.policies]
        flown[swapped] = list(fly(pilot, fleet, seeds))
        for handle in handles:
            handle.remove()

    def row(swapped):
        lost = np.array(
            [usual.reward - one.reward for usual, one in zip(flown["nothing"], flown[swapped], strict=True)]
        )
        scores = [one.score for one in flown[swapped]]
        means = (
            np.mean([getattr(one, key) for one in scores]) for key in ("time_s", "formation_error_m", "shield_rate")
        )
        margin = 1.96 * lost.std() / len(lost) ** 0.5
        return swapped, *map(format, means, (".2f", ".3f", ".1%")), f"{lost.mean():.0f} ± {margin:.0f}"

    print_markdown(("Swapped", "Time, s", "Formation error, m", "Shield rate", "Return lost"), map(row, flown))
    print("Return:", round(np.mean([one.reward for one in flown["nothing"]])))
    use = sum(np.bincount(one.flight.skill.ravel(), minlength=SKILLS) for one in flown["nothing"])
    print(f"Use of the {SKILLS} skills:", (use / use.sum()).round(2))
    print(f"Deviation of g's {TARGET_SIZE} values:", torch.cat(targets).std(dim=0).numpy().round(2))


if __name__ == "__main__":
    tyro.cli(main)
