"""Returns, advantages and the clipped policy gradient (Eq. 1, and the first term of the objective)."""

import torch
from torch import Tensor
from torch.nn import functional

CLIP = 0.2
VALUE_FLOOR = 10.0


def advantages(reward: Tensor, value: Tensor, ended: Tensor, cut: Tensor, discount: float, trace: float) -> Tensor:
    """Generalised advantage estimates over ticks on the first axis. `value` has one tick more than the rest.

    Where an episode `ended`, nothing follows. Where it was only `cut` short, by time or for a restart, it is taken to
    have gone on from a state as good as its last.
    """
    following = torch.where(ended, 0.0, torch.where(cut, value[:-1], value[1:]))
    return discounted(reward + discount * following - value[:-1], ended | cut, discount * trace)


def discounted(values: Tensor, last: Tensor, factor: float) -> Tensor:
    """Each tick's value plus the later ones of its episode, discounted. `last` marks each episode's final tick."""
    total, kept = values.clone(), factor * ~last
    for tick in reversed(range(len(values) - 1)):
        total[tick] += kept[tick] * total[tick + 1]
    return total


def standardised(advantage: Tensor, value: Tensor) -> Tensor:
    """Advantages of unit spread. Each counts against its state's value, or the hardest states would drown the rest."""
    relative = advantage / (value.abs() + VALUE_FLOOR)
    return (relative - relative.mean()) / (relative.std() + 1e-6)


def advice_loss(action: Tensor, advice: Tensor) -> Tensor:
    """How far horizontal actions lie from the shield's, on the ticks at which it had one to give."""
    miss = (action[..., :2] - advice.nan_to_num()) * advice.isfinite()
    return functional.smooth_l1_loss(miss, torch.zeros_like(miss), beta=0.3)


def residual_loss(action: Tensor) -> Tensor:
    """The mean squared length of actions. It holds a policy to the nominal velocity wherever it has nothing to gain."""
    return action.square().sum(-1).mean()


def clipped_surrogate(log_probability: Tensor, old_log_probability: Tensor, advantage: Tensor) -> Tensor:
    """Each sample's loss under PPO's clipped objective."""
    ratio = (log_probability - old_log_probability).exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
