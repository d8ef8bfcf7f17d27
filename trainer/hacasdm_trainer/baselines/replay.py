"""The off-policy baselines' memory. It is not in the checkpoint, so a resumed run fills it afresh."""

from collections import deque
from typing import NamedTuple

import torch
from torch import Tensor

from hacasdm_trainer.experience.collector import Rollout

CAPACITY = 1_000_000
"""Drone decisions."""


class Transitions(NamedTuple):
    """Tensors [tick, drone, ...]. A state is the normalised observation, then what only critics are told."""

    state: Tensor
    action: Tensor
    reward: Tensor
    """Discounted over the ticks up to `later`."""
    later: Tensor
    discount: Tensor
    """What the value of `later` is worth."""


def look_ahead(reward: Tensor, ended: Tensor, cut: Tensor, discount: float, ticks: int) -> tuple[Tensor, ...]:
    """From each tick: the reward over up to so many `ticks`, the tick whose value follows it, and that value's weight.

    As in `advantages`, an episode that was only `cut` short goes on from a state as good as its last.
    """
    following = torch.arange(len(reward), device=reward.device)[:, None] + ~cut
    kept, goes_on = discount * ~ended, ~(ended | cut)
    total, later, weight, running = reward.clone(), following.clone(), kept.clone(), goes_on.clone()
    for ahead in range(1, ticks):
        still = running[:-ahead]
        total[:-ahead] += still * weight[:-ahead] * reward[ahead:]
        later[:-ahead] = torch.where(still, following[ahead:], later[:-ahead])
        weight[:-ahead] *= torch.where(still, kept[ahead:], 1.0)
        still &= goes_on[ahead:]
    return total, later, weight


class Replay:
    """The latest rollouts. Whole ticks are drawn, so that every drone comes with its team."""

    def __init__(self, discount: float, ticks_ahead: int) -> None:
        self._discount, self._ticks_ahead = discount, ticks_ahead
        self._rollouts: deque[tuple[Tensor, ...]] = deque()

    def add(self, rollout: Rollout, normalised: Tensor) -> None:
        ahead = look_ahead(rollout.reward, rollout.ended, rollout.cut, self._discount, self._ticks_ahead)
        self._rollouts.append((torch.cat([normalised, rollout.hidden], dim=-1).half(), rollout.action, *ahead))
        if len(self._rollouts) > max(CAPACITY // rollout.reward.numel(), 1):
            self._rollouts.popleft()

    def sample(self, ticks: int) -> Transitions:
        drawn = []
        for number in torch.randint(len(self._rollouts), (ticks,)).tolist():
            state, action, reward, later, weight = self._rollouts[number]
            tick, drones = int(torch.randint(len(action), ())), torch.arange(action.shape[1], device=action.device)
            following = state.flatten(0, 1).index_select(0, later[tick] * len(drones) + drones)
            drawn.append((state[tick], action[tick], reward[tick], following, weight[tick]))
        return Transitions(*(torch.stack(column).float() for column in zip(*drawn, strict=True)))
