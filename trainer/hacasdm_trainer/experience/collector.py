"""Flying the model in every arena for a rollout: the `EdgeServer` half of Algorithm 1."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hacasdm_runtime.decision.layout import SKILL_TICKS, SKILLS
from hacasdm_runtime.model.allocator import HISTORY, decode, remember
from hacasdm_sitl.control.planner import plan_actions
from hacasdm_trainer.experience.arena import Arena, Step
from hacasdm_trainer.experience.curriculum import draw_episode
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.networks.model import Model, one_hot
from hacasdm_trainer.settings import ROLLOUT_TICKS, Settings

EDGE_DELAY_TICKS = 2
"""From a brief leaving a drone to its skill coming back."""
TEACHER_NOISE = 0.15

Flown = Literal["teacher", "student", "policy"]
"""Who flies: the teacher; the policy, with the teacher's labels beside it; or the policy alone."""


class Rollout(NamedTuple):
    """Tensors [tick, drone, ...] in the roster's order. The first two have one tick more, for what followed."""

    observation: Tensor
    hidden: Tensor
    skill: Tensor
    action: Tensor
    log_probability: Tensor
    label: Tensor
    """The teacher's action; no ticks at all unless it was asked for."""
    reward: Tensor
    ended: Tensor
    cut: Tensor
    advice: Tensor
    # The rest have a row for each allocation rather than each tick.
    brief: Tensor
    history: Tensor
    allocated: Tensor
    """What the allocator chose, whether or not the drones heard it."""
    heard: Tensor

    def to(self, device: torch.device) -> "Rollout":
        return Rollout(*(tensor.to(device) for tensor in self))


class Collector:
    """Its flights depend only on the settings, the `key`, the model and torch's generator."""

    def __init__(
        self, settings: Settings, roster: Roster, key: tuple[int, ...], difficulty: float, threads: int = 1
    ) -> None:
        self._roster, self._allocating = roster, settings.uses("allocation")
        self._subgoals = settings.method == "hacvf"  # which the skill head always picks
        self._random = random = np.random.default_rng([settings.seed, *key])
        drawn = difficulty, settings.uses("sharing"), random, settings.field
        self._arenas = [
            Arena(partial(draw_episode, fleet, *drawn), count, threads, random) for fleet, count in roster.groups
        ]
        self._history = np.zeros((roster.drones, HISTORY * SKILLS), np.float32)
        self._brief = self._observations()

    def take_tally(self) -> Counter[str]:
        """The arenas' sums since this was last asked."""
        total: Counter[str] = Counter()
        for arena in self._arenas:
            total.update(arena.tally)
            arena.tally.clear()
        return total

    @torch.no_grad()
    def collect(self, model: Model, flown: Flown = "policy") -> Rollout:
        rows: dict[str, list[Tensor]] = {name: [] for name in Rollout._fields}

        def keep(name: str, values: NDArray | Tensor) -> Tensor:
            rows[name].append(torch.as_tensor(values, device=model.device)[None])
            return rows[name][-1]

        for tick in range(ROLLOUT_TICKS + 1):
            seen = self._observations()
            normalised = model.normaliser(keep("observation", seen))
            keep("hidden", self._flat(arena.hidden() for arena in self._arenas))
            if tick == ROLLOUT_TICKS:
                break
            if tick % SKILL_TICKS == 0:
                allocated = self._allocate(model, keep("brief", self._brief), keep("history", self._history))
                heard = keep("heard", self._flat(arena.edge[:, None] for arena in self._arenas))
                skill = keep("allocated", allocated)
                if self._allocating or self._subgoals:
                    logits = model.local_logits(normalised, self._roster)
                    skill = torch.where(heard & self._allocating, skill, (logits + _gumbel(logits)).argmax(dim=-1))
            if (tick + EDGE_DELAY_TICKS) % SKILL_TICKS == 0:
                self._brief = seen
            choice, _ = model.decide(normalised, one_hot(keep("skill", skill[0])), self._roster)
            action = choice.sample()
            if flown != "policy":
                simulators = (arena.simulator for arena in self._arenas)
                label = keep("label", self._flat(plan_actions(one.worlds, one.work[0], True) for one in simulators))
                action = label + TEACHER_NOISE * torch.randn_like(label) if flown == "teacher" else action
            keep("log_probability", choice.log_probability(action)[0])
            for name, values in zip(Step._fields, self._step(keep("action", action[0])), strict=True):
                keep(name, values)
        return Rollout(*(torch.cat(column) if column else torch.empty(0) for column in rows.values()))

    def _allocate(self, model: Model, brief: Tensor, history: Tensor) -> NDArray[np.int64]:
        if not self._allocating:
            return np.zeros(self._roster.drones, np.int64)
        choices = []
        for classes, observation, past in self._roster.teams(brief, history):
            own, attention, influence = model.allocator(observation, classes, past)
            choices.append(decode(*(part.cpu().numpy() for part in (own + _gumbel(own), attention, influence))))
        skills = self._flat(choices)
        self._history = remember(self._history, skills)
        return skills

    def _step(self, action: Tensor) -> list[NDArray]:
        actions = action[0].cpu().numpy()
        steps = [arena.step(actions[rows]) for arena, rows in zip(self._arenas, self._roster.rows, strict=True)]
        return [self._flat(column) for column in zip(*steps, strict=True)]

    def _observations(self) -> NDArray[np.float32]:
        return self._flat(arena.simulator.worlds.observation for arena in self._arenas)

    def _flat(self, groups: Iterable[NDArray]) -> NDArray:
        """From each arena's [world, drone, ...] to one [drone, ...]."""
        parts = list(groups)
        flat = np.empty((self._roster.drones, *parts[0].shape[2:]), parts[0].dtype)
        for rows, part in zip(self._roster.rows, parts, strict=True):
            flat[rows] = part
        return flat


def _gumbel(like: Tensor) -> Tensor:
    return -torch.empty_like(like).exponential_().clamp(min=1e-20).log()
