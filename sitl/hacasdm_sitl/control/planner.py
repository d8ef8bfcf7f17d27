"""A look-ahead planner. Given the true obstacles it is the teacher; given the onboard map, a classical controller.

It flies a fan of commands about the nominal velocity ahead, and takes the nearest that keeps its tube clear.
"""

import math

import numpy as np

from hacasdm_runtime.decision.layout import ACTION_SCALE, ACTION_SIZE, TRIED, TRIED_COMMANDS
from hacasdm_runtime.decision.observation import intrusion, try_commands
from hacasdm_runtime.geometry import length
from hacasdm_runtime.jit import Array, Record, kernel
from hacasdm_runtime.planning.fan import STEPS, command_of, offset_of
from hacasdm_sitl.batch.state import Worlds
from hacasdm_sitl.world.gaps import gap_to_solids

_INTRUSION_COST = 6.0  # against squared m/s of change


@kernel
def _true_intrusion(state: Record, body: Record, scene: Array, fan: Record, command: int) -> float:
    worst, tube = 0.0, state.guard.tube
    start = state.guard.reference.level.position - complex(body.bias[0], body.bias[1])
    for step in range(1, STEPS + 1):
        offset = offset_of(fan, step, command)
        place = start + offset * state.formation.along
        point = place.real, place.imag, body.position[2]
        depth = -gap_to_solids(scene, point, point, tube.radius, 0.0)
        worst = max(worst, intrusion(state, offset, step, depth))
    return worst


@kernel
def _plan_all(worlds: Worlds, true_obstacles: bool, work: Array, actions: Array) -> None:
    fan = work[0].fan
    for w in range(len(worlds.world)):
        for index in range(worlds.body.shape[1] if worlds.world[w].live else 0):
            state, best, least = worlds.state[w, index], 0j, math.inf
            try_commands(state, fan)
            for command in range(TRIED_COMMANDS):
                change = command_of(fan, command) - command_of(fan, 0)
                cost = length(change) ** 2
                if cost < least and true_obstacles:
                    cost += _INTRUSION_COST * _true_intrusion(
                        state,
                        worlds.body[w, index],
                        worlds.scenes[worlds.scene_at[w, 0] : worlds.scene_at[w, 1]],
                        fan,
                        command,
                    )
                elif cost < least:
                    cost += _INTRUSION_COST * (0.5 * state.observation[TRIED + command]) ** 2
                if cost < least:
                    best, least = change, cost
            actions[w, index, 0], actions[w, index, 1] = best.real / ACTION_SCALE[0], best.imag / ACTION_SCALE[1]


def plan_actions(worlds: Worlds, work: Array, true_obstacles: bool) -> Array:
    """The planner's actions [world, drone, 4] in every live world."""
    actions = np.zeros((*worlds.body.shape, ACTION_SIZE), np.float32)
    _plan_all(worlds, true_obstacles, work, actions)
    return actions
