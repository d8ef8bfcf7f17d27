"""HAPPO: the actors are updated one at a time, each surrogate weighted by the earlier actors' probability ratios."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hacasdm_trainer.baselines.base import choose
from hacasdm_trainer.baselines.on_policy import Experience, OnPolicy
from hacasdm_trainer.experience.collector import Rollout

LARGEST_LOG_FACTOR = 1.0
"""A product over many teammates' ratios is heavy-tailed, so it is bounded."""


class Happo(OnPolicy):
    learning_rate = 1.1e-3

    def _learn(self, rollouts: Sequence[Rollout], steer: bool) -> None:
        critic = self._model.critic
        appraised = [self._appraise(critic, rollout) for rollout in rollouts]
        whole = Experience(*map(torch.cat, zip(*appraised, strict=True))) if len(appraised) > 1 else appraised[0]
        for batch in self._minibatches([whole]):
            self.optimiser.descend(self._value_loss(critic, batch), critic)
        log_ratio = torch.zeros_like(whole.advantage)
        turns = self._turns() if steer else []
        for index in turns:
            weighted = whole._replace(advantage=whole.advantage * self._factor(log_ratio))
            own = Experience(*(self._roster.by_class(column)[index] for column in weighted))
            policy = self._model.policy(index)
            for batch in self._minibatches([own]):
                self.optimiser.descend(self._action_loss(choose(policy, batch.normalised), batch), policy)
            if index != turns[-1]:
                with torch.no_grad():
                    updated = choose(policy, own.normalised).log_probability(own.action)
                self._roster.by_class(log_ratio)[index].copy_(updated - own.log_probability)

    def _factor(self, log_ratio: Tensor) -> Tensor:
        """For each drone, the product of its team's ratios so far."""
        total = self._roster.team_total(log_ratio.unsqueeze(-1)).squeeze(-1)
        return total.clamp(-LARGEST_LOG_FACTOR, LARGEST_LOG_FACTOR).exp()
