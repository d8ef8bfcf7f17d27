"""What chooses the actions in the batch simulator."""

from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.decision.layout import ACTION_SIZE, SKILL_TICKS, SKILLS, to_brief
from hacasdm_runtime.decision.tick import TENSORS
from hacasdm_runtime.model.allocator import HISTORY, Allocator, remember
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_runtime.model.engine import Engine
from hacasdm_sitl.batch.simulator import Simulator
from hacasdm_sitl.batch.stepping import radio_draws, think
from hacasdm_sitl.control.hmapf import FieldPilot
from hacasdm_sitl.control.hostile import Hostile
from hacasdm_sitl.control.planner import plan_actions

Controller = Literal["policy", "planner", "hmapf", "teacher", "formation", "hostile"]


class Pilot(Protocol):
    uses_skills: bool

    def __call__(self, simulator: Simulator) -> NDArray[np.float32]:
        """The actions [world, drone, 4] for this tick."""


class FormationPilot:
    """Adds nothing to the nominal velocity."""

    uses_skills = False

    def __call__(self, simulator: Simulator) -> NDArray[np.float32]:
        return np.zeros((*simulator.worlds.body.shape, ACTION_SIZE), np.float32)


class PlannerPilot:
    """The look-ahead planner, on the true obstacles or on each drone's map."""

    uses_skills = False

    def __init__(self, true_obstacles: bool) -> None:
        self._true_obstacles = true_obstacles

    def __call__(self, simulator: Simulator) -> NDArray[np.float32]:
        return plan_actions(simulator.worlds, simulator.work[0], self._true_obstacles)


class HostilePilot:
    """Tries to crash. Each world's draws follow from its own seed."""

    uses_skills = False

    def __init__(self) -> None:
        self._swarms: list[Hostile] = []

    def __call__(self, simulator: Simulator) -> NDArray[np.float32]:
        worlds = simulator.worlds
        if not worlds.world["tick"].any():
            self._swarms = [Hostile(int(seed)) for seed in worlds.world["random"]]
        return np.stack([swarm(seen) for swarm, seen in zip(self._swarms, worlds.observation, strict=True)])


class PolicyPilot:
    """A bundle's policies on the numba engine, with skills from the edge over the radio, or chosen on board."""

    uses_skills = True

    def __init__(self, bundle: Bundle, fleet: Fleet, edge: bool = True) -> None:
        bundle.check_fleet(fleet)
        self._policies = []
        for name in fleet.classes:
            engine = bundle.policy(name)
            assert isinstance(engine, Engine)
            drones = np.flatnonzero([drone.vehicle_class == name for drone in fleet.drones])
            offsets = np.array([engine.offset(tensor) for tensor in TENSORS])
            self._policies.append((drones, engine.program, engine.weights, engine.memory, offsets))
        self._edge = _Edge(Allocator(bundle, fleet)) if edge and bundle.allocator else None

    def __call__(self, simulator: Simulator) -> NDArray[np.float32]:
        if self._edge:
            self._edge.serve(simulator)
        actions = np.zeros((*simulator.worlds.body.shape, ACTION_SIZE), np.float32)
        for policy in self._policies:
            think(simulator.worlds, *policy, actions)
        return actions


class _Edge:
    """The allocator in every world at once. A brief and its answer each take the radio's delay, and may be lost."""

    def __init__(self, allocator: Allocator) -> None:
        self._allocator = allocator
        self._history = np.empty(0, np.float32)
        self._answers: dict[int, tuple[NDArray, NDArray]] = {}

    def serve(self, simulator: Simulator) -> None:
        """Call it every tick. All the worlds began together, under one radio."""
        world, states = simulator.worlds.world, simulator.worlds.state
        tick = int(world["tick"].max())
        if tick == 0:
            self._history, self._answers = np.zeros((*states.shape, HISTORY * SKILLS), np.float32), {}
        if tick % SKILL_TICKS == 0:
            live = np.flatnonzero(world["live"])
            briefs = to_brief(simulator.worlds.observation[live])
            skills = np.full(states.shape, -1)
            skills[live] = self._allocator.allocate_teams(briefs, self._history[live], slice(None))
            self._history[live] = remember(self._history[live], skills[live])
            draws = np.empty(states.shape)
            radio_draws(simulator.worlds, draws)
            heard = (skills >= 0) & (draws < (1 - world["peer_loss"][:, None]) ** 2)
            self._answers[tick + 2 * int(world["peer_delay"].max())] = skills, heard
        if tick in self._answers:
            skills, heard = self._answers.pop(tick)
            states["skill"][heard], states["edge_time"][heard] = skills[heard], states["time"][heard]


def make_pilot(controller: Controller, bundle: Bundle | None, fleet: Fleet, edge: bool) -> Pilot:
    if controller == "policy":
        assert bundle is not None
        return PolicyPilot(bundle, fleet, edge)
    if controller == "hostile":
        return HostilePilot()
    if controller == "hmapf":
        return FieldPilot(fleet)
    return FormationPilot() if controller == "formation" else PlannerPilot(controller == "teacher")
