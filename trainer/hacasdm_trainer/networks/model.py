"""All the networks of a run."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hacasdm_runtime.decision.layout import SKILLS
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.losses.cognition import Gaussian
from hacasdm_trainer.networks.allocator import Allocator
from hacasdm_trainer.networks.critic import Critic
from hacasdm_trainer.networks.policy import Normaliser, Policy
from hacasdm_trainer.networks.skills import Discriminator, SkillModel


def one_hot(skill: Tensor) -> Tensor:
    return functional.one_hot(skill, SKILLS).float()


class Model(nn.Module):
    """Its methods take tensors [tick, drone, ...] in a roster's order, and give each drone its class's policy."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.normaliser = Normaliser()
        self.policies = nn.ModuleList(Policy(self.normaliser) for _ in range(classes))
        self.critic = Critic(classes)
        self.allocator = Allocator(self.normaliser, classes)
        self.skills = SkillModel()
        self.discriminator = Discriminator()

    @property
    def device(self) -> torch.device:
        return self.normaliser.scale.device

    def policy(self, vehicle_class: int) -> Policy:
        policy = self.policies[vehicle_class]
        assert isinstance(policy, Policy)
        return policy

    def decide(self, normalised: Tensor, skill: Tensor, roster: Roster) -> tuple[Gaussian, Gaussian]:
        """The distributions of the action and of the local target."""
        parts = []
        for index, (seen, chosen) in enumerate(zip(roster.by_class(normalised), roster.by_class(skill), strict=True)):
            policy = self.policy(index)
            action, target = policy.decide(policy.features(seen), chosen)
            parts.append((action, policy.log_exploration.exp().expand_as(action), *target))
        action, exploration, mean, deviation = (torch.cat(column, dim=1) for column in zip(*parts, strict=True))
        return Gaussian(action, exploration), Gaussian(mean, deviation)

    def local_logits(self, normalised: Tensor, roster: Roster) -> Tensor:
        """The onboard skill head's logits (Eq. 3). Teaching the head leaves the policy's trunk alone."""
        logits = []
        for index, seen in enumerate(roster.by_class(normalised)):
            policy = self.policy(index)
            with torch.no_grad():
                features = policy.features(seen)
            logits.append(policy.skill_head(features))
        return torch.cat(logits, dim=1)
