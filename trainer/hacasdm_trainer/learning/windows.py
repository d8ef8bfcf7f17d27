"""Cutting a rollout into the windows over which one skill was flown."""

from typing import NamedTuple

from torch import Tensor

from hacasdm_runtime.decision.layout import SKILL_TICKS
from hacasdm_trainer.experience.collector import Rollout
from hacasdm_trainer.networks.model import Model
from hacasdm_trainer.networks.skills import MOVES


class Windows(NamedTuple):
    """Tensors [allocation, drone, ...], of normalised observations."""

    first: Tensor
    """The observation as the window began."""
    moves: Tensor
    """How the drone moved through it."""
    outcome: Tensor
    """How its motion had changed by the end."""
    gain: Tensor
    """Its mean reward, with the rare large costs softened."""
    whole: Tensor
    """Whether it lies within one episode."""


def cut_windows(rollout: Rollout, model: Model) -> Windows:
    def each(values: Tensor) -> Tensor:
        return values.unflatten(0, (-1, SKILL_TICKS)).transpose(1, 2)

    first = model.normaliser(rollout.observation[:-1:SKILL_TICKS])
    moves = each(rollout.observation[1:, :, MOVES] * model.normaliser.scale[MOVES] + model.normaliser.shift[MOVES])
    whole = ~each(rollout.ended | rollout.cut).any(dim=2)
    gain = each(rollout.reward).mean(dim=2).asinh()
    return Windows(first, moves.flatten(2), moves[:, :, -1] - first[..., MOVES], gain, whole)
