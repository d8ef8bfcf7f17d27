"""The worlds of one fleet in training: episodes end, and new ones begin or old ones are taken up before a crash."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.decision.tick import SHIELDED_MPS
from hacasdm_sitl.batch.simulator import Episode, Simulator
from hacasdm_trainer.experience.reward import reward

RETRY_SHARE = 0.6
"""How often a contact is flown again from shortly before."""
SNAPSHOT_TICKS = 16
NO_EDGE_SHARE = 0.3

_CHANGING = ("world", "body", "mind", "team", "views", "near", "region", "outcome", "observation")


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
        self.simulator = Simulator(count, drones, max(min(threads, count * drones // 100), 1))
        self.edge = np.ones(count, bool)
        """Whether the edge allocates each world's skills."""
        self.tally: Counter[str] = Counter()
        """Sums over the shielded worlds, for the training curves."""
        self._setting = np.zeros((count, 5), np.float32)
        self._episode = np.zeros(count, np.int64)
        self._snapshots: list[tuple[NDArray, dict[str, NDArray]]] = []
        self._ticks = 0
        for w, episode in enumerate(episodes):
            self._begin(w, episode)
        # First episodes are cut short at random, so that the worlds do not all fly the same stretch together.
        self.simulator.worlds.world["limit"] = random.integers(20, 220, count)

    def hidden(self) -> NDArray[np.float32]:
        """What only the critic is told, [world, drone, 7]: the true gap, whether it has arrived, and the setting."""
        outcome = self.simulator.worlds.outcome
        setting = np.broadcast_to(self._setting[:, None], (*outcome.shape, 5))
        return np.concatenate([2 * outcome["gap"][..., None] - 1, outcome["arrived"][..., None], setting], axis=-1)

    def step(self, actions: NDArray[np.float32]) -> Step:
        if self._ticks % SNAPSHOT_TICKS == 0:
            self._take_snapshot()
        self._ticks += 1
        self.simulator.step(actions)
        outcome = self.simulator.worlds.outcome
        rewards, crashed, ended = reward(outcome), (outcome["gap"] <= 0).any(axis=1), outcome["arrived"].all(axis=1)
        corrected = outcome["correction"] > SHIELDED_MPS
        advice = np.where(corrected[..., None], outcome["advice"], np.float32("nan"))
        cut = (crashed | self.simulator.finished()) & ~ended
        shielded = self._setting[:, 0] > 0
        self.tally.update(
            ticks=shielded.sum(),
            contacts=(crashed & shielded).sum(),
            unshielded_ticks=(~shielded).sum(),
            unshielded_contacts=(crashed & ~shielded).sum(),
            slot_error=outcome["slot_error"][shielded].sum() / outcome.shape[1],
            speed=outcome["gain"][shielded].sum() / outcome.shape[1],
            corrections=corrected[shielded].sum() / outcome.shape[1],
        )
        for w in np.flatnonzero(ended | cut).tolist():
            if not (crashed[w] and self._random.random() < RETRY_SHARE and self._retry(w)):
                self._begin(w, self._draw())
        return Step(rewards, ended[:, None], cut[:, None], advice)

    def _begin(self, w: int, episode: Episode) -> None:
        self.simulator.load(w, episode)
        self.simulator.worlds.outcome["gap"][w] = 1
        self.simulator.worlds.mind["audit"][w] = True
        self.edge[w] = self._random.random() > NO_EDGE_SHARE
        self._episode[w] += 1
        course = episode.course
        density = len(course.trees) / (375 if course.name == "tour" else 150)
        lag = episode.lag_s + course.conditions.command_delay_s
        smoke = bool(course.conditions.camera_range_m)
        self._setting[w] = episode.shield, density - 1, 10 * lag - 2.8, 0.5 * course.conditions.gust_mps, smoke

    def _take_snapshot(self) -> None:
        """Keep the last two states of every world, as bytes, reusing the older one's memory."""
        copies = self._snapshots.pop(0)[1] if len(self._snapshots) == 2 else {}
        for name in _CHANGING:
            now = self._bytes(name)
            if name not in copies or copies[name].shape != now.shape:
                copies[name] = np.empty_like(now)
            np.copyto(copies[name], now)
        self._snapshots.append((self._episode.copy(), copies))

    def _retry(self, w: int) -> bool:
        episodes, copies = self._snapshots[0]
        if episodes[w] != self._episode[w] or any(copies[name].shape != self._bytes(name).shape for name in copies):
            return False
        for name, copy in copies.items():
            self._bytes(name)[w] = copy[w]
        self.simulator.worlds.world["random"][w] = self._random.integers(2**63)
        return True

    def _bytes(self, name: str) -> NDArray[np.uint8]:
        array = getattr(self.simulator.worlds, name)
        return array.reshape(len(array), -1).view(np.uint8)
