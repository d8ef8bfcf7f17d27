"""Where a stage's rollouts come from: this process, or a cluster's workers."""

from collections import Counter
from typing import Protocol

from hacasdm_trainer.experience.collector import Collector, Rollout
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.networks.model import Model
from hacasdm_trainer.settings import Settings


class Source(Protocol):
    @property
    def at_once(self) -> int:
        """How many rollouts it flies for an update."""

    def begin(self, key: tuple[int, ...], difficulty: float) -> None:
        """Start every world afresh, from `key` and the run's seed."""

    def collect(self, model: Model, most: int) -> tuple[list[Rollout], Counter[str]]:
        """From one to `most` rollouts of the model as it is, and their arenas' sums."""


class LocalSource:
    """One rollout at a time, in this process."""

    at_once = 1

    def __init__(self, settings: Settings, roster: Roster, threads: int = 1) -> None:
        self._settings, self._roster, self._threads = settings, roster, threads

    def begin(self, key: tuple[int, ...], difficulty: float) -> None:
        self.collector = Collector(self._settings, self._roster, key, difficulty, self._threads)

    def collect(self, model: Model, most: int = 1) -> tuple[list[Rollout], Counter[str]]:
        return [self.collector.collect(model)], self.collector.take_tally()
