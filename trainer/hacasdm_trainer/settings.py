"""What a training run is asked to do."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_trainer.fitting.field import Field

Part = Literal["imitation", "allocation", "scd", "tcd", "sharing"]
Method = Literal["hacasdm", "happo", "hatd3", "haddpg", "hacvf"]

ROLLOUT_TICKS = 40
"""Ticks gathered between updates: a whole number of allocations."""
STAGE_ROLLOUTS = 30
"""Rollouts between checkpoints. Every world starts afresh with each stage, so a checkpoint need not hold any."""
ACTION_BOUND = 2.0
"""For the learners that need bounded actions: enough to stop from full speed."""
DEFAULT_STEPS = 1_500_000
DEFAULT_DRONES_AT_ONCE = 500


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Everything that decides a run's result, apart from the machine."""

    fleet: Fleet
    steps: Annotated[int, Meta(ge=1, le=10**11)] = DEFAULT_STEPS
    """Swarm steps to simulate, demonstrations included: drone decisions divided by the size of the fleet."""
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    without: tuple[Part, ...] = ()
    drones_at_once: Annotated[int, Meta(ge=50, le=200_000)] = DEFAULT_DRONES_AT_ONCE
    method: Method = "hacasdm"
    field: Field | None = None
    """What flight logs showed. Most episodes are then flown in a simulator set to it."""

    warm: bool = False
    """It began from a trained model, so it skips imitation and the easy woods, and learns gently."""

    def uses(self, part: Part) -> bool:
        """The baselines share scans, and have none of the other parts."""
        return part not in self.without and (self.method == "hacasdm" or part == "sharing")

    @property
    def class_names(self) -> list[str]:
        """In the order of the allocator's one-hot input."""
        return sorted(self.fleet.classes)
