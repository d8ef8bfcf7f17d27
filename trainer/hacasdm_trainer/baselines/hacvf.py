"""HACVF: a two-level actor-critic, with a value function at each level. The paper gives no more than that.

Here the upper actor picks a subgoal, a place near the drone's slot, every `SKILL_TICKS`, for the task's reward over
that time. The lower actor flies, for the task's reward and for nearing the subgoal. In a bundle the upper actor is the
onboard skill head, so HACVF needs no edge.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from hacasdm_runtime.decision.layout import FORMATION, SKILL_TICKS, TICK_S
from hacasdm_trainer.baselines.base import PlainModel
from hacasdm_trainer.baselines.on_policy import Experience, OnPolicy
from hacasdm_trainer.experience.collector import Rollout
from hacasdm_trainer.learning.learner import DISCOUNT
from hacasdm_trainer.losses.policy_gradient import clipped_surrogate, discounted
from hacasdm_trainer.networks.critic import Critic
from hacasdm_trainer.networks.model import one_hot

SUBGOALS_M = ((0.0, 0.0), (0.0, -0.4), (0.0, 0.4), (0.0, -1.0), (0.0, 1.0), (-0.6, 0.0))
"""Along the route and across it, from the slot."""
SUBGOAL_ENTROPY_WEIGHT = 0.01

_SLOT_ERROR = slice(FORMATION + 3, FORMATION + 5)
_OBSERVED_PER_M = 0.7


class TwoLevelModel(PlainModel):
    def __init__(self, classes: int) -> None:
        super().__init__(classes)
        self.upper_critic = Critic(classes)


def approach_mps(rollout: Rollout) -> Tensor:
    """How fast each drone neared its subgoal in each tick."""
    to_slot = rollout.observation[..., _SLOT_ERROR] / _OBSERVED_PER_M
    subgoal = to_slot.new_tensor(SUBGOALS_M)[rollout.skill]
    nearer = (to_slot[:-1] + subgoal).norm(dim=-1) - (to_slot[1:] + subgoal).norm(dim=-1)
    return nearer / TICK_S * ~(rollout.ended | rollout.cut)


def by_subgoal(rollout: Rollout) -> Rollout:
    """The rollout as the upper level lives it, with one tick for each subgoal."""
    reward, ended, cut = (
        values.unflatten(0, (-1, SKILL_TICKS)).transpose(0, 1)
        for values in (rollout.reward, rollout.ended, rollout.cut)
    )
    firsts = {name: getattr(rollout, name)[::SKILL_TICKS] for name in ("observation", "hidden", "skill", "action")}
    reward = discounted(reward, ended | cut, DISCOUNT)[0]
    return rollout._replace(**firsts, reward=reward, ended=ended.any(dim=0), cut=cut.any(dim=0))


class Hacvf(OnPolicy):
    learning_rate = 1.1e-3
    approach_weight = 0.1
    _model: TwoLevelModel

    def _learn(self, rollouts: Sequence[Rollout], steer: bool) -> None:
        model, roster = self._model, self._roster
        upper = [self._appraise_subgoals(rollout) for rollout in rollouts]
        guided = (one._replace(reward=one.reward + self.approach_weight * approach_mps(one)) for one in rollouts)
        lower = [self._appraise(model.critic, rollout) for rollout in guided]
        for batch in self._minibatches(upper):
            loss = self._value_loss(model.upper_critic, batch)
            self.optimiser.descend(
                loss + self._subgoal_loss(batch) if steer else loss, model.policies, model.upper_critic
            )
        for batch in self._minibatches(lower):
            loss = self._value_loss(model.critic, batch)
            if steer:
                loss = loss + self._action_loss(model.decide(batch.normalised, one_hot(batch.skill), roster)[0], batch)
            self.optimiser.descend(loss, model.policies, model.critic)

    @torch.no_grad()
    def _appraise_subgoals(self, rollout: Rollout) -> Experience:
        upper = self._appraise(self._model.upper_critic, by_subgoal(rollout), DISCOUNT**SKILL_TICKS)
        return upper._replace(log_probability=self._subgoals(upper).log_prob(upper.skill))

    def _subgoals(self, batch: Experience) -> torch.distributions.Categorical:
        logits = self._model.local_logits(batch.normalised, self._roster)
        return torch.distributions.Categorical(logits=logits, validate_args=False)

    def _subgoal_loss(self, batch: Experience) -> Tensor:
        choice = self._subgoals(batch)
        surrogate = clipped_surrogate(choice.log_prob(batch.skill), batch.log_probability, batch.advantage).mean()
        return surrogate - SUBGOAL_ENTROPY_WEIGHT * self._note("subgoal_entropy", choice.entropy().mean())
