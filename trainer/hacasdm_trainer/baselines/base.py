"""What every baseline starts from: HACASDM's networks and optimiser, without skills, allocator or cognition losses."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hacasdm_trainer.experience.collector import Rollout
from hacasdm_trainer.learning.learner import Learner
from hacasdm_trainer.losses.cognition import Gaussian
from hacasdm_trainer.networks.model import Model, one_hot
from hacasdm_trainer.networks.policy import Policy


class PlainModel(Model):
    """Its skill heads start level, so a drone keeps skill 0 in flight unless a method teaches them."""

    def __init__(self, classes: int) -> None:
        super().__init__(classes)
        for index in range(classes):
            for parameter in self.policy(index).skill_head[-1].parameters():
                nn.init.zeros_(parameter)


def choose(policy: Policy, normalised: Tensor) -> Gaussian:
    """One class's distribution of actions, under skill 0."""
    skill = one_hot(normalised.new_zeros(normalised.shape[:-1], dtype=torch.int64))
    action, _ = policy.decide(policy.features(normalised), skill)
    return Gaussian(action, policy.log_exploration.exp())


class Baseline(Learner, ABC):
    learning_rate: float

    def update(self, rollouts: Sequence[Rollout], rate: float, steer: bool = True) -> dict[str, float]:
        self.optimiser.param_groups[0]["lr"] = self.learning_rate * rate
        for rollout in rollouts:
            self._note("reward", rollout.reward)
        self._learn(rollouts, steer)
        return self._take_figures()

    @abstractmethod
    def _learn(self, rollouts: Sequence[Rollout], steer: bool) -> None:
        """Improve the critics and, if `steer`, the actors."""

    def _turns(self) -> list[int]:
        """The vehicle classes in random order. A class's drones share an actor, so they take their turn together."""
        return torch.randperm(len(self._model.policies)).tolist()
