"""The `CloudServer` half of Algorithm 1: clipped policy gradients with the cognition losses (Eq. 2)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from hacasdm_runtime.decision import layout
from hacasdm_runtime.decision.layout import SKILL_TICKS, TARGET_SIZE
from hacasdm_trainer.experience.collector import Rollout
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.learning.allocation import allocator_logits, label_loss, skill_head_loss, skill_labels
from hacasdm_trainer.learning.optimiser import Optimiser
from hacasdm_trainer.learning.windows import cut_windows
from hacasdm_trainer.losses.cognition import Gaussian, grounding, self_dissonance, team_dissonance
from hacasdm_trainer.losses.policy_gradient import (
    advantages,
    advice_loss,
    clipped_surrogate,
    discounted,
    residual_loss,
    standardised,
)
from hacasdm_trainer.losses.skills import diversity_reward
from hacasdm_trainer.networks.critic import VALUE_SCALE, value_loss
from hacasdm_trainer.networks.model import Model, one_hot
from hacasdm_trainer.settings import Settings

LEARNING_RATE = 5.6e-4
"""At `SAMPLES_A_STEP`. It grows with the square root of a larger step's samples."""
DISCOUNT = 0.94
TRACE = 0.8
EPOCHS = 3
"""Passes over each rollout. Flying a decision costs about six times as much as learning from it once."""
SAMPLES_A_STEP = 2000
SCD_WEIGHT = 0.003
"""Eq. 2's alpha."""
TCD_WEIGHT = 0.02
"""And its beta."""
ADVICE_WEIGHT = 2.0
RESIDUAL_WEIGHT = 0.2
"""Without it, actions drift wherever the advantages say little, and undo the planner's detours."""
DIVERSITY_WEIGHT = 0.1
ENTROPY_WEIGHT = 0.003
LABEL_WEIGHT = 0.3
SKILL_ENTROPY_WEIGHT = 0.05

_FORESIGHT = 0.85  # g predicts motion discounted by this a tick
_FORESEEN = [layout.TEAM, layout.TEAM + 1, layout.MOTION, layout.MOTION + 1, layout.FORMATION + 3, layout.FORMATION + 4]
_TEAM_PART = slice(TARGET_SIZE // 2)


class _Ticks(NamedTuple):
    normalised: Tensor
    hidden: Tensor
    skill: Tensor
    action: Tensor
    log_probability: Tensor
    advantage: Tensor
    value: Tensor
    future: Tensor
    advice: Tensor


class _Allocations(NamedTuple):
    brief: Tensor
    history: Tensor
    allocated: Tensor
    log_probability: Tensor
    advantage: Tensor
    label: Tensor
    moves: Tensor
    flown: Tensor


Batch = TypeVar("Batch", bound=tuple[Tensor, ...])


class Learner:
    def __init__(self, model: Model, settings: Settings, roster: Roster) -> None:
        self._model, self._settings, self._roster = model, settings, roster
        self.optimiser = Optimiser(model.parameters(), LEARNING_RATE)
        self._figures: dict[str, list[Tensor]] = defaultdict(list)

    def update(self, rollouts: Sequence[Rollout], rate: float, steer: bool = True) -> dict[str, float]:
        """Learn from rollouts of the present model, at `rate` times the full learning rate.

        Unless `steer`, only the critic and the discriminator learn. Returns the mean of each loss.
        """
        self.optimiser.param_groups[0]["lr"] = (
            LEARNING_RATE * rate * max(self._roster.drones / SAMPLES_A_STEP, 1) ** 0.5
        )
        prepared = [self._prepare(rollout) for rollout in rollouts]
        model = self._model
        for ticks in self._minibatches([ticks for ticks, _ in prepared]):
            self.optimiser.descend(self._flight_loss(ticks, steer), model.policies, model.critic)
        for allocations in self._minibatches([allocations for _, allocations in prepared]):
            self.optimiser.descend(self._allocation_loss(allocations, steer), model.allocator)
        return self._take_figures()

    def _take_figures(self) -> dict[str, float]:
        figures, self._figures = self._figures, defaultdict(list)
        return {name: torch.stack(values).mean().item() for name, values in figures.items()}

    @torch.no_grad()
    def _prepare(self, rollout: Rollout) -> tuple[_Ticks, _Allocations]:
        model, roster = self._model, self._roster
        normalised, windows = model.normaliser(rollout.observation), cut_windows(rollout, model)
        value = model.critic.values(normalised, rollout.hidden, roster)
        reward, flown = self._note("reward", rollout.reward), rollout.skill[::SKILL_TICKS]
        if self._settings.uses("allocation"):
            own, team = model.discriminator(windows.moves, roster.team_mean(windows.moves))
            diversity = self._note("diversity", diversity_reward(own, team, flown).clamp(min=-2) * windows.whole)
            reward = reward + DIVERSITY_WEIGHT * diversity.repeat_interleave(SKILL_TICKS, dim=0)
        advantage = advantages(reward, value, rollout.ended, rollout.cut, DISCOUNT, TRACE)
        returns = advantage + value[:-1]
        advantage = standardised(advantage, value[:-1])

        last = (rollout.ended | rollout.cut).unsqueeze(-1)
        weight = discounted(torch.ones_like(last, dtype=torch.float32), last, _FORESIGHT)
        motion = discounted(normalised[1:, :, _FORESEEN] * ~last, last, _FORESIGHT) / weight
        future = torch.cat([motion, returns.unsqueeze(-1) / (2 * VALUE_SCALE)], dim=-1)
        decided = one_hot(rollout.skill), rollout.action, rollout.log_probability
        ticks = _Ticks(normalised[:-1], rollout.hidden[:-1], *decided, advantage, returns, future, rollout.advice)

        # An allocation is credited with what followed it, for the drone and for its team alike.
        credit = advantage[::SKILL_TICKS].unsqueeze(-1)
        credit = (credit + roster.team_mean(credit)).squeeze(-1) * rollout.heard
        choices = (rollout.brief, rollout.history, rollout.allocated)
        old = _log_probability(allocator_logits(model, roster, *choices), rollout.allocated)
        return ticks, _Allocations(*choices, old, credit, skill_labels(model, windows), windows.moves, flown)

    def _flight_loss(self, ticks: _Ticks, steer: bool) -> Tensor:
        model, roster, settings = self._model, self._roster, self._settings
        value, features = model.critic(ticks.normalised, ticks.hidden, roster)
        loss = self._note("value", value_loss(value, ticks.value))
        target = model.critic.global_target(features, ticks.action, ticks.skill, roster)
        if settings.uses("tcd"):
            shared = Gaussian(target.mean[..., _TEAM_PART], target.deviation[..., _TEAM_PART])
            dissonance = self._note("tcd", team_dissonance(shared, roster.team_mean))
            grounded = self._note("grounding", grounding(model.critic.foresee(target.sample()), ticks.future))
            prior = 0.5 * target.mean.square().sum(-1).mean()  # or g would outgrow its floor of noise
            loss = loss + TCD_WEIGHT * (grounded + 0.2 * dissonance + 0.02 * prior)
        if steer:
            choice, local = model.decide(ticks.normalised, ticks.skill, roster)
            log_probability = choice.log_probability(ticks.action)
            surrogate = clipped_surrogate(log_probability, ticks.log_probability, ticks.advantage).mean()
            loss = loss + surrogate - ENTROPY_WEIGHT * self._note("entropy", choice.deviation.log().sum(-1).mean())
            loss = loss + RESIDUAL_WEIGHT * self._note("residual", residual_loss(choice.mean))
            self._note("policy_change", 0.5 * (log_probability - ticks.log_probability).square())
            self._note("target_variance", local.mean.var(dim=1))
            if settings.uses("imitation"):
                loss = loss + ADVICE_WEIGHT * self._note("advice", advice_loss(choice.mean, ticks.advice))
            if settings.uses("scd"):
                loss = loss + SCD_WEIGHT * self._note("scd", self_dissonance(local, target))
        return loss

    def _allocation_loss(self, batch: _Allocations, steer: bool) -> Tensor:
        model, roster = self._model, self._roster
        if not self._settings.uses("allocation"):
            return skill_head_loss(model, roster, batch.brief, 20 * one_hot(batch.allocated))
        views = model.discriminator(batch.moves, roster.team_mean(batch.moves))
        loss = label_loss(views[0], one_hot(batch.flown)) + label_loss(views[1], one_hot(batch.flown))
        if steer:
            logits = allocator_logits(model, roster, batch.brief, batch.history, batch.allocated)
            log_probability = _log_probability(logits, batch.allocated)
            loss = loss + clipped_surrogate(log_probability, batch.log_probability, batch.advantage).mean()
            use = logits.softmax(dim=-1).mean(dim=(0, 1))
            loss = loss - SKILL_ENTROPY_WEIGHT * self._note("skill_entropy", -(use * (use + 1e-8).log()).sum())
            loss = loss + self._note("skill_head", skill_head_loss(model, roster, batch.brief, logits))
            if self._settings.uses("imitation"):
                loss = loss + LABEL_WEIGHT * self._note("allocator_labels", label_loss(logits, batch.label))
        return loss

    def _minibatches(self, batches: list[Batch]) -> Iterator[Batch]:
        """Whole ticks in random order, `EPOCHS` times over. Every tick holds every team, in many worlds."""
        whole = batches[0]
        if len(batches) > 1:
            whole = type(whole)(*(torch.cat(column) for column in zip(*batches, strict=True)))
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(whole[0])).split(max(round(SAMPLES_A_STEP / self._roster.drones), 1)):
                yield type(whole)(*(column[rows] for column in whole))

    def _note(self, name: str, values: Tensor) -> Tensor:
        self._figures[name].append(values.detach().mean())
        return values


def _log_probability(logits: Tensor, skill: Tensor) -> Tensor:
    return logits.log_softmax(dim=-1).gather(-1, skill.unsqueeze(-1)).squeeze(-1)
