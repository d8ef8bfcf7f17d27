"""Flying seeded episodes for the comparison, with each one's return beside its score."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.decision.layout import ACTION_SIZE, SKILL_TICKS
from hacasdm_sitl.batch.evaluation import fly_episodes
from hacasdm_sitl.batch.pilots import Pilot
from hacasdm_sitl.batch.simulator import Episode, Simulator
from hacasdm_sitl.scoring.flight import Flight
from hacasdm_sitl.scoring.metrics import Score, score
from hacasdm_sitl.world.courses import make_course
from hacasdm_trainer.experience.reward import reward
from hacasdm_trainer.networks.model import Model, one_hot


class Flown(NamedTuple):
    flight: Flight
    score: Score
    reward: float
    """Training's reward up to the last tick, averaged over the drones. A shield that is off costs nothing here."""


class ModelPilot:
    """A model that has not been exported, with its skills chosen on board."""

    uses_skills = True

    def __init__(self, model: Model, class_names: list[str], fleet: Fleet) -> None:
        classes = np.array([class_names.index(drone.vehicle_class) for drone in fleet.drones])
        self._policies = [(model.policy(index), classes == index) for index in np.unique(classes).tolist()]

    @torch.no_grad()
    def __call__(self, simulator: Simulator) -> NDArray[np.float32]:
        worlds = simulator.worlds
        actions = np.zeros((*worlds.body.shape, ACTION_SIZE), np.float32)
        for policy, drones in self._policies:
            chosen = worlds.world["live"][:, None] & drones
            skill = one_hot(torch.from_numpy(worlds.state["skill"][chosen]))
            actions[chosen], _, logits = policy(torch.from_numpy(worlds.observation[chosen]), skill)
            if worlds.world["tick"].max() % SKILL_TICKS == 0:
                worlds.state["skill"][chosen] = logits.argmax(dim=-1)
        return actions


def fly(
    pilot: Pilot, fleet: Fleet, seeds: Iterable[int], obstacles: int | None = None, shield: bool = True
) -> Iterator[Flown]:
    """The `forest` episodes that `hacasdm eval` would fly for these seeds."""
    returns: deque[NDArray] = deque()  # views into the sums of the worlds that fly together
    sums = np.zeros(0)

    def add_reward(simulator: Simulator) -> None:
        nonlocal sums
        world = simulator.worlds.world
        if not returns:
            sums = np.zeros(len(world))
            returns.extend(sums[:, None])
        sums += reward(simulator.worlds.outcome).mean(axis=1) * (world["live"] & (world["tick"] > 0))

    episodes = (Episode(make_course("forest", seed, fleet, obstacles), fleet, seed, shield) for seed in seeds)
    for flight in fly_episodes(episodes, pilot, add_reward):
        yield Flown(flight, score(flight), returns.popleft().item())
