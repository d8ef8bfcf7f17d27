"""HADDPG: deterministic actors climb Q one at a time, each with its teammates' freshly updated actions inside Q."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from hacasdm_runtime.decision.layout import OBSERVATION_SIZE
from hacasdm_trainer.baselines.action_value import ActionValue, ActionValueModel
from hacasdm_trainer.baselines.base import Baseline, choose
from hacasdm_trainer.baselines.replay import Replay, Transitions
from hacasdm_trainer.experience.collector import Rollout
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.learning.learner import DISCOUNT, EPOCHS, SAMPLES_A_STEP
from hacasdm_trainer.losses.policy_gradient import residual_loss
from hacasdm_trainer.networks.critic import VALUE_SCALE
from hacasdm_trainer.networks.policy import Policy
from hacasdm_trainer.settings import Settings


class Haddpg(Baseline):
    learning_rate = 5.6e-4
    replays = EPOCHS
    """How often a decision is learned from, on average."""
    ticks_ahead = 5
    following = 0.05
    """The share by which the target networks move at each step of the actors."""
    action_cost = 0.02
    """Against Q's slope. Without it, actions that Q hardly depends on drift to their bounds."""
    actor_period = 1
    _model: ActionValueModel

    def __init__(self, model: ActionValueModel, settings: Settings, roster: Roster) -> None:
        super().__init__(model, settings, roster)
        self._replay = Replay(DISCOUNT, self.ticks_ahead)

    def _learn(self, rollouts: Sequence[Rollout], steer: bool) -> None:
        model, ticks = self._model, max(round(SAMPLES_A_STEP / self._roster.drones), 1)
        for rollout in rollouts:
            self._replay.add(rollout, model.normaliser(rollout.observation))
        for step in range(max(round(self.replays * sum(len(one.reward) for one in rollouts) / ticks), 1)):
            batch = self._replay.sample(ticks)
            self.optimiser.descend(self._critic_loss(batch), model.action_values)
            if step % self.actor_period == 0:
                if steer:
                    self._climb(batch.state)
                model.follow(self.following)

    def _critic_loss(self, batch: Transitions) -> Tensor:
        model, roster = self._model, self._roster
        with torch.no_grad():
            action = self._target_action(batch.later)
            least = torch.stack([value(batch.later, action, roster) for value in model.target_values]).amin(dim=0)
            target = batch.reward / VALUE_SCALE + batch.discount * least
        values = torch.stack([value(batch.state, batch.action, roster) for value in model.action_values])
        return self._note("value", functional.huber_loss(values, target.expand_as(values)))

    def _target_action(self, state: Tensor) -> Tensor:
        return torch.cat(self._actions(self._model.target_policies, state), dim=1)

    def _actions(self, policies: nn.ModuleList, state: Tensor) -> list[Tensor]:
        parts = zip(policies, self._roster.by_class(state[..., :OBSERVATION_SIZE]), strict=True)
        return [choose(cast(Policy, policy), seen).mean for policy, seen in parts]

    def _climb(self, state: Tensor) -> None:
        model, roster, turns = self._model, self._roster, self._turns()
        value = cast(ActionValue, model.action_values[0]).requires_grad_(False)
        read, actions = value.read(state, roster), self._actions(model.policies, state)
        for index in turns:
            own, policy = actions[index], model.policy(index)
            joint = torch.cat([action if action is own else action.detach() for action in actions], dim=1)
            gain = self._note("q", value.judge(read, joint, roster)).sum() / own[..., 0].numel()
            self.optimiser.descend(self.action_cost * self._note("action_size", residual_loss(own)) - gain, policy)
            if index != turns[-1]:
                with torch.no_grad():
                    actions[index] = choose(policy, roster.by_class(state)[index][..., :OBSERVATION_SIZE]).mean
        value.requires_grad_(True)
