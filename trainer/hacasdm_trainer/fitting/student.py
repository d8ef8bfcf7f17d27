"""Logged flights in the shape of rollouts, for the student set that the skills are fitted to (Eq. 4)."""

from collections.abc import Iterable

import torch

from hacasdm_runtime.decision.layout import SKILL_TICKS
from hacasdm_trainer.experience.collector import Rollout
from hacasdm_trainer.experience.reward import reward
from hacasdm_trainer.fitting.retrace import Retraced


def student_rollouts(stretches: Iterable[Retraced]) -> list[Rollout]:
    """A rollout of one drone for each stretch. Each holds only what `cut_windows` reads."""
    blank, rollouts = Rollout._make([torch.empty(0)] * len(Rollout._fields)), []
    for stretch in stretches:
        if ticks := (len(stretch.outcome) - 1) // SKILL_TICKS * SKILL_TICKS:
            observation = torch.from_numpy(stretch.observation[: ticks + 1, None])
            rewards = torch.from_numpy(reward(stretch.outcome[1 : ticks + 1, None]))
            never = torch.zeros(ticks, 1, dtype=torch.bool)
            rollouts.append(blank._replace(observation=observation, reward=rewards, ended=never, cut=never))
    return rollouts
