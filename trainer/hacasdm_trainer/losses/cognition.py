"""The cognitive dissonance losses (Eq. 7 and 8)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

LEAST_DEVIATION = 0.2


class Gaussian(NamedTuple):
    """Independent normal distributions along the last axis."""

    mean: Tensor
    deviation: Tensor

    def sample(self) -> Tensor:
        return self.mean + self.deviation * torch.randn_like(self.mean)

    def log_probability(self, value: Tensor) -> Tensor:
        distance = (value - self.mean) / self.deviation
        return -(0.5 * distance.square() + self.deviation.log()).sum(-1) - 0.5 * value.shape[-1] * math.log(math.tau)


def floored(spread: Tensor) -> Tensor:
    """A standard deviation that cannot collapse."""
    return functional.softplus(spread) + LEAST_DEVIATION


def kl_divergence(p: Gaussian, q: Gaussian) -> Tensor:
    ratio = p.deviation / q.deviation
    return (0.5 * (ratio.square() + ((p.mean - q.mean) / q.deviation).square() - 1) - ratio.log()).sum(-1)


def self_dissonance(local: Gaussian, global_: Gaussian) -> Tensor:
    """Eq. 8. The global side is held still, or the two could agree by collapsing together."""
    return kl_divergence(local, Gaussian(global_.mean.detach(), global_.deviation.detach())).mean()


def team_dissonance(target: Gaussian, team_mean: Callable[[Tensor], Tensor]) -> Tensor:
    """Eq. 7: the mean KL divergence over all ordered pairs of teammates, a drone with itself counting as zero.

    The logarithms cancel between (i, u) and (u, i), and what is left needs only the team's means, so the cost is
    linear in the size of the team. `team_mean` gives each drone the mean over its team.
    """
    precision = target.deviation.square().reciprocal()
    moments = team_mean(torch.cat([target.mean, target.mean.square() + target.deviation.square()], dim=-1))
    mean, square = moments.chunk(2, dim=-1)
    return (0.5 * (precision * (square - 2 * target.mean * mean + target.mean.square()) - 1)).sum(-1).mean()


def grounding(foreseen: Tensor, future: Tensor) -> Tensor:
    """What keeps Eq. 7 from being met by a constant: a draw of g must predict the coming motion and return."""
    return (foreseen - future).square().sum(-1).mean()
