"""The worlds of one fleet in training: as each episode ends, a new one begins."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.decision.tick import SHIELDED_MPS
from hacasdm_sitl.batch.simulator import Episode, Simulator
from hacasdm_trainer.experience.reward import reward

NO_EDGE_SHARE = 0.3

_DRONES_A_THREAD = 10  # fewer are stepped sooner than they are handed over
_FIRST_LIMIT_TICKS = 20, 220  # about the length of a flight


class Step(NamedTuple):
    """What a tick brought, [world, drone or 1, ...]."""

    reward: NDArray
    ended: NDArray
    cut: NDArray
    """The episode stopped short, at a contact or for time."""
    advice: NDArray
    """The horizontal action that the shield would have had instead, or NaN where it had no objection."""


class Arena:
    def __init__(self, draw: Callable[[], Episode], count: int, threads: int, random: np.random.Generator) -> None:
        self._draw, self._random = draw, random
        episodes = [draw() for _ in range(count)]
        drones = len(episodes[0].fleet.drones)
        self.simulator = Simulator(count, drones, max(min(threads, count * drones // _DRONES_A_THREAD), 1))
        self.edge = np.ones(count, bool)
        """Whether the edge allocates each world's skills."""
        self.tally: Counter[str] = Counter()
        """Sums over the worlds, for the training curves."""
        self._setting = np.zeros((count, 5), np.float32)
        for w, episode in enumerate(episodes):
            self._begin(w, episode)
        # First episodes are cut short at random, so that the worlds do not all fly the same stretch together.
        self.simulator.worlds.world["limit"] = random.integers(*_FIRST_LIMIT_TICKS, count)

    def hidden(self) -> NDArray[np.float32]:
        """What only the critic is told, [world, drone, 7]: the true gap, whether it has arrived, and the setting."""
        outcome = self.simulator.worlds.outcome
        setting = np.broadcast_to(self._setting[:, None], (*outcome.shape, 5))
        return np.concatenate([2 * outcome["gap"][..., None] - 1, outcome["arrived"][..., None], setting], axis=-1)

    def step(self, actions: NDArray[np.float32]) -> Step:
        self.simulator.step(actions)
        outcome = self.simulator.worlds.outcome
        rewards, crashed, ended = reward(outcome), (outcome["gap"] <= 0).any(axis=1), outcome["arrived"].all(axis=1)
        corrected = outcome["correction"] > SHIELDED_MPS
        advice = np.where(corrected[..., None], outcome["advice"], np.float32("nan"))
        cut = (crashed | self.simulator.finished()) & ~ended
        self.tally.update(
            ticks=len(outcome),
            contacts=crashed.sum(),
            arrivals=ended.sum(),
            slot_error=outcome["slot_error"].mean(axis=1).sum(),
            speed=outcome["gain"].mean(axis=1).sum(),
            corrections=corrected.mean(axis=1).sum(),
        )
        for w in np.flatnonzero(ended | cut).tolist():
            self._begin(w, self._draw())
        return Step(rewards, ended[:, None], cut[:, None], advice)

    def _begin(self, w: int, episode: Episode) -> None:
        self.simulator.load(w, episode)
        self.simulator.worlds.outcome["gap"][w] = 1
        self.edge[w] = self._random.random() > NO_EDGE_SHARE
        course = episode.course
        density = len(course.trees) / (375 if course.name == "tour" else 150)
        lag = episode.lag_s + course.conditions.command_delay_s
        smoke = bool(course.conditions.camera_range_m)
        thinnest = 10 * course.thinnest_m
        self._setting[w] = thinnest, density - 1, 10 * lag - 2.8, 0.5 * course.conditions.gust_mps, smoke
