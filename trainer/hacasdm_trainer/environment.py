"""The batch simulator as a PettingZoo parallel environment, for other people's algorithms. It needs no torch."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray
from pettingzoo import ParallelEnv

from hacasdm_runtime.config.fleet import Fleet, paper_fleet
from hacasdm_runtime.decision.layout import ACTION_SIZE, OBSERVATION_BOUND, OBSERVATION_SIZE
from hacasdm_runtime.errors import InputError
from hacasdm_sitl.batch.simulator import Episode, Simulator
from hacasdm_sitl.world.courses import CourseName, make_course
from hacasdm_trainer.experience.curriculum import FIRST_SEED
from hacasdm_trainer.experience.reward import reward
from hacasdm_trainer.settings import ACTION_BOUND

Observations = dict[str, NDArray[np.float32]]


class SwarmEnv(ParallelEnv):
    """One swarm on one course, with the observation, action, shield and reward that HACASDM trains with.

    Agents are named by class and id, such as `high_res_1`. All end together: terminated once every drone has arrived,
    or truncated at the time limit. A contact is a cost, and the flight goes on.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "hacasdm_swarm_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self,
        course: CourseName = "forest",
        fleet: Fleet | None = None,
        obstacles: int | None = None,
        shield: bool = True,
        sharing: bool = True,
    ) -> None:
        self._fleet = fleet or paper_fleet()
        self._course, self._obstacles, self._shield, self._sharing = course, obstacles, shield, sharing
        make_course(course, 0, self._fleet, obstacles)  # refuses bad settings now, rather than at the first reset
        self.possible_agents = [f"{drone.vehicle_class}_{drone.id}" for drone in self._fleet.drones]
        self.agents: list[str] = []
        self.observation_spaces = {name: _box(OBSERVATION_BOUND, OBSERVATION_SIZE) for name in self.possible_agents}
        self.action_spaces = {name: _box(ACTION_BOUND, ACTION_SIZE) for name in self.possible_agents}
        self.state_space = _box(OBSERVATION_BOUND, self.max_num_agents * OBSERVATION_SIZE)
        self._simulator = Simulator(1, self.max_num_agents)
        self._random = np.random.default_rng()

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[Observations, dict[str, dict]]:
        """Start an episode. A `seed` lays it out as in `hacasdm eval`, and fixes the unseeded episodes after it."""
        if seed is None:
            seed = FIRST_SEED + int(self._random.integers(FIRST_SEED))
        else:
            self._random = np.random.default_rng(seed)
        course = make_course(self._course, seed, self._fleet, self._obstacles)
        self._simulator.load(0, Episode(course, self._fleet, seed, self._shield, self._sharing))
        self._simulator.worlds.state["audit"] = True
        self.agents = list(self.possible_agents)
        return self._observations(), {name: {} for name in self.agents}

    def step(
        self, actions: Mapping[str, ArrayLike]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], dict[str, dict]]:
        """Fly a tick. Each agent's info holds the fields of the simulator's `OUTCOME`."""
        if not self.agents:
            raise InputError("no episode is under way: call reset first")
        for name in self.agents:
            if np.shape(actions.get(name, ())) != (ACTION_SIZE,):
                raise InputError(f"{name} needs an action of {ACTION_SIZE} numbers")
        self._simulator.step(np.array([[actions[name] for name in self.agents]], np.float32))
        outcome, observations, agents = self._simulator.worlds.outcome, self._observations(), self.agents
        arrived, finished = bool(outcome["arrived"].all()), bool(self._simulator.finished()[0])
        self.agents = [] if finished else agents
        infos = [dict(zip(outcome.dtype.names, values, strict=True)) for values in outcome[0].tolist()]
        return (
            observations,
            dict(zip(agents, reward(outcome)[0].tolist(), strict=True)),
            dict.fromkeys(agents, arrived),
            dict.fromkeys(agents, finished and not arrived),
            dict(zip(agents, infos, strict=True)),
        )

    def state(self) -> NDArray[np.float32]:
        """Every drone's observation, in the fleet's order."""
        return self._simulator.worlds.observation[0].flatten()

    def _observations(self) -> Observations:
        return dict(zip(self.possible_agents, self._simulator.worlds.observation[0].copy(), strict=True))


def _box(bound: float, size: int) -> Box:
    return Box(-bound, bound, (size,), np.float32)


parallel_env = SwarmEnv
"""The name that PettingZoo's users expect."""
