"""The off-policy baselines' networks: Q functions of the whole team's actions, and slowly following copies."""

import copy

import torch
from torch import Tensor, nn

from hacasdm_runtime.decision.layout import ACTION_SIZE, OBSERVATION_SIZE
from hacasdm_trainer.baselines.base import PlainModel
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.networks.critic import HIDDEN_SIZE
from hacasdm_trainer.networks.policy import WIDTH
from hacasdm_trainer.settings import ACTION_BOUND

_ACTION_GAIN = 2.0  # so that exploration's small steps weigh as much as the state from the start


class ActionValue(nn.Module):
    """Each drone's Q, in units of `VALUE_SCALE`. Actions enter at the second layer, so one `read` serves for any."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.embed = nn.ModuleList(nn.Linear(OBSERVATION_SIZE + HIDDEN_SIZE, WIDTH) for _ in range(classes))
        self.state = nn.Linear(WIDTH, 96)
        self.action = nn.Linear(ACTION_SIZE, 96, bias=False)
        self.own = nn.Linear(96, 64)
        self.team = nn.Linear(96, 64, bias=False)
        self.value = nn.Linear(64, 1)

    def read(self, state: Tensor, roster: Roster) -> Tensor:
        parts = zip(self.embed, roster.by_class(state), strict=True)
        return self.state(torch.cat([embed(part) for embed, part in parts], dim=1).relu_())

    def judge(self, read: Tensor, action: Tensor, roster: Roster) -> Tensor:
        each = (read + self.action(_ACTION_GAIN * action)).relu_()
        return self.value((self.own(each) + roster.spread(self.team(roster.pool(each)))).relu_()).squeeze(-1)

    def forward(self, state: Tensor, action: Tensor, roster: Roster) -> Tensor:
        return self.judge(self.read(state, roster), action, roster)


class _Bounded(nn.Module):
    def forward(self, action: Tensor) -> Tensor:
        return ACTION_BOUND * torch.tanh(action / ACTION_BOUND)


class ActionValueModel(PlainModel):
    def __init__(self, classes: int, critics: int = 1) -> None:
        super().__init__(classes)
        for index in range(classes):
            self.policy(index).action.append(_Bounded())
        self.action_values = nn.ModuleList(ActionValue(classes) for _ in range(critics))
        self.target_policies = copy.deepcopy(self.policies).requires_grad_(False)
        self.target_values = copy.deepcopy(self.action_values).requires_grad_(False)

    @torch.no_grad()
    def follow(self, share: float) -> None:
        """Move the target networks this share of the way to the learning ones."""
        targets = [*self.target_policies.parameters(), *self.target_values.parameters()]
        learning = [*self.policies.parameters(), *self.action_values.parameters()]
        for target, parameter in zip(targets, learning, strict=True):
            target.lerp_(parameter, share)
