"""HATD3: HADDPG with twin critics, noise on the target's action, and delayed actors."""

import torch
from torch import Tensor

from hacasdm_trainer.baselines.action_value import ActionValueModel
from hacasdm_trainer.baselines.haddpg import Haddpg

TARGET_NOISE = 0.1
LARGEST_NOISE = 0.25


class TwinModel(ActionValueModel):
    def __init__(self, classes: int) -> None:
        super().__init__(classes, critics=2)


class Hatd3(Haddpg):
    actor_period = 2
    following = 0.1

    def _target_action(self, state: Tensor) -> Tensor:
        action = super()._target_action(state)
        return action + (TARGET_NOISE * torch.randn_like(action)).clamp(-LARGEST_NOISE, LARGEST_NOISE)
