"""What HAPPO and HACVF share: advantages from a critic, and the two losses of clipped policy gradients."""

from typing import NamedTuple

import torch
from torch import Tensor

from hacasdm_trainer.baselines.base import Baseline
from hacasdm_trainer.experience.collector import Rollout
from hacasdm_trainer.learning.learner import DISCOUNT, ENTROPY_WEIGHT, RESIDUAL_WEIGHT, TRACE
from hacasdm_trainer.losses.cognition import Gaussian
from hacasdm_trainer.losses.policy_gradient import advantages, clipped_surrogate, residual_loss, standardised
from hacasdm_trainer.networks.critic import Critic, value_loss


class Experience(NamedTuple):
    """Tensors [tick, drone, ...]."""

    normalised: Tensor
    hidden: Tensor
    skill: Tensor
    action: Tensor
    log_probability: Tensor
    advantage: Tensor
    value: Tensor


class OnPolicy(Baseline):
    @torch.no_grad()
    def _appraise(self, critic: Critic, rollout: Rollout, discount: float = DISCOUNT) -> Experience:
        normalised, hidden = self._model.normaliser(rollout.observation), rollout.hidden
        value = critic.values(normalised, hidden, self._roster)
        advantage = advantages(rollout.reward, value, rollout.ended, rollout.cut, discount, TRACE)
        standard = standardised(advantage, value[:-1])
        choices = rollout.skill, rollout.action, rollout.log_probability
        return Experience(normalised[:-1], hidden[:-1], *choices, standard, advantage + value[:-1])

    def _value_loss(self, critic: Critic, batch: Experience) -> Tensor:
        value, _ = critic(batch.normalised, batch.hidden, self._roster)
        return self._note("value", value_loss(value, batch.value))

    def _action_loss(self, choice: Gaussian, batch: Experience) -> Tensor:
        surrogate = clipped_surrogate(choice.log_probability(batch.action), batch.log_probability, batch.advantage)
        loss = surrogate.mean() + RESIDUAL_WEIGHT * self._note("residual", residual_loss(choice.mean))
        return loss - ENTROPY_WEIGHT * self._note("entropy", choice.deviation.log().sum(-1).mean())
