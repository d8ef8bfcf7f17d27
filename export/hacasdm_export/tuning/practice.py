"""A short spell of policy gradients from a trained model."""

from collections.abc import Callable

import torch

from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.experience.source import LocalSource
from hacasdm_trainer.methods import make_learner
from hacasdm_trainer.networks.model import Model
from hacasdm_trainer.settings import ROLLOUT_TICKS, Settings

RATE = 0.2
"""Of training's full learning rate."""
CRITIC_ONLY_SHARE = 0.15
"""The critic has never seen these vehicles, and catches up before it steers."""


def practise(model: Model, settings: Settings, key: int, threads: int, advance: Callable[[float], None]) -> None:
    """Train the model in place for `settings.steps`, at full difficulty. `advance` is told each share done."""
    torch.set_num_threads(min(threads, 8))
    torch.manual_seed(settings.seed)
    roster = Roster(settings, model.device)
    learner, source = make_learner(model, settings, roster), LocalSource(settings, roster, threads)
    total = max(round(settings.steps * len(settings.fleet.drones) / (ROLLOUT_TICKS * roster.drones)), 2)
    source.begin((2**33, key), difficulty=1.0)
    for number in range(total):
        steering = (number / total - CRITIC_ONLY_SHARE) / (1 - CRITIC_ONLY_SHARE)
        rate = RATE * min(0.1 + 5 * steering, 1 - steering) if steering >= 0 else 1.0
        learner.update(source.collect(model)[0], rate, steering >= 0)
        advance(1 / total)
