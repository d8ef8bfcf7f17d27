"""One vehicle class's onboard network. It is exported whole, normalisation included."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from hacasdm_runtime.decision.layout import ACTION_SIZE, OBSERVATION_SIZE, SKILLS, TARGET_SIZE
from hacasdm_trainer.losses.cognition import Gaussian, floored

WIDTH = 128
TARGET_INPUTS = slice(WIDTH, WIDTH + TARGET_SIZE)
"""Where g enters the action layers. Those weights stay zero until the critic has given g a meaning."""
_EXPLORATION = (0.15, 0.15, 0.3, 0.4)  # in units of action; the shield turns wider noise into braking
_FIRST_ACTION_GAIN = 0.05  # so that a fresh policy flies the nominal velocity


def mlp(*sizes: int) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


class Normaliser(nn.Module):
    """Shifts and scales observations by statistics that are taken once, from the first flights."""

    scale: Tensor
    shift: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(OBSERVATION_SIZE))
        self.register_buffer("shift", torch.zeros(OBSERVATION_SIZE))

    def fit(self, observations: Tensor) -> None:
        deviation, mean = torch.std_mean(observations.reshape(-1, OBSERVATION_SIZE), dim=0)
        self.scale.copy_(1 / deviation.clamp(min=0.25))  # a value that seldom varies must not be blown up
        self.shift.copy_(-mean * self.scale)

    def forward(self, observation: Tensor) -> Tensor:
        return observation * self.scale + self.shift


class Policy(nn.Module):
    """From an observation and a skill: the local target g (Eq. 8), the action, and the skill head's logits (Eq. 3)."""

    def __init__(self, normaliser: Normaliser) -> None:
        super().__init__()
        self.normaliser = normaliser
        self.trunk = nn.Linear(OBSERVATION_SIZE, WIDTH)
        self.target = mlp(WIDTH + SKILLS, 32, TARGET_SIZE)
        self.action = mlp(WIDTH + TARGET_SIZE + SKILLS, WIDTH, 64, ACTION_SIZE)
        self.skill_head = mlp(WIDTH, 32, SKILLS)
        self.target_spread = nn.Parameter(torch.zeros(TARGET_SIZE))
        self.log_exploration = nn.Parameter(torch.tensor(_EXPLORATION).log())
        with torch.no_grad():
            for parameter in self.action[-1].parameters():
                parameter.mul_(_FIRST_ACTION_GAIN)
        self.ignore_target()

    def ignore_target(self) -> None:
        with torch.no_grad():
            self.action[0].get_parameter("weight")[:, TARGET_INPUTS] = 0

    def features(self, normalised: Tensor) -> Tensor:
        return self.trunk(normalised).relu_()

    def decide(self, features: Tensor, skill: Tensor) -> tuple[Tensor, Gaussian]:
        """The mean action, and the distribution of the local target, whose mean the action is built on."""
        target = self.target(torch.cat([features, skill], dim=-1))
        action = self.action(torch.cat([features, target, skill], dim=-1))
        return action, Gaussian(target, floored(self.target_spread).expand_as(target))

    def forward(self, observation: Tensor, skill: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.features(self.normaliser(observation))
        action, target = self.decide(features, skill)
        return action, target.mean, self.skill_head(features)
