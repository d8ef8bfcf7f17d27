"""The critic, which sees the whole team: each drone's value, and its global target g (Eq. 7)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hacasdm_runtime.decision.layout import ACTION_SIZE, OBSERVATION_SIZE, SKILLS, TARGET_SIZE
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.losses.cognition import Gaussian, floored
from hacasdm_trainer.networks.policy import WIDTH, mlp

HIDDEN_SIZE = 7
"""What the critic is told that no drone knows: `Arena.hidden` lists it."""
FUTURE_SIZE = 7
"""What g must predict: the coming velocity of the team and of the drone, its slot error, and its return."""
VALUE_SCALE = 20.0

_SHARED = 16


def value_loss(value: Tensor, returns: Tensor) -> Tensor:
    return functional.huber_loss(value, returns, delta=VALUE_SCALE) / VALUE_SCALE**2


class Critic(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.embed = nn.ModuleList(nn.Linear(OBSERVATION_SIZE + HIDDEN_SIZE, WIDTH) for _ in range(classes))
        self.own = nn.Linear(WIDTH, 96)
        self.team = nn.Linear(WIDTH, 96, bias=False)
        self.value = mlp(96, 32, 1)
        self.intent = nn.Linear(ACTION_SIZE + SKILLS, _SHARED)
        self.target = nn.Linear(96 + 2 * _SHARED, 2 * TARGET_SIZE)
        self.foresee = mlp(TARGET_SIZE, 32, FUTURE_SIZE)

    def forward(self, normalised: Tensor, hidden: Tensor, roster: Roster) -> tuple[Tensor, Tensor]:
        """Values [tick, drone], and the features that they come from."""
        inputs = roster.by_class(torch.cat([normalised, hidden], dim=-1))
        embedded = torch.cat([embed(part) for embed, part in zip(self.embed, inputs, strict=True)], dim=1).relu_()
        features = (self.own(embedded) + roster.spread(self.team(roster.pool(embedded)))).relu_()
        return VALUE_SCALE * self.value(features).squeeze(-1), features

    def values(self, normalised: Tensor, hidden: Tensor, roster: Roster) -> Tensor:
        """The values of a whole rollout, worked out two ticks at a time to stay within the cache."""
        return torch.cat([self(*part, roster)[0] for part in zip(normalised.split(2), hidden.split(2), strict=True)])

    def global_target(self, features: Tensor, action: Tensor, skill: Tensor, roster: Roster) -> Gaussian:
        """p(g | O, A, Z): the team's observations through `features`, and everyone's action and skill."""
        intent = self.intent(torch.cat([action, skill], dim=-1)).relu_()
        mean, spread = self.target(torch.cat([features, intent, roster.team_mean(intent)], dim=-1)).chunk(2, dim=-1)
        return Gaussian(mean, floored(spread))
