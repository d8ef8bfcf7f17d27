"""A look-ahead planner. Given the true obstacles it is the teacher; given the onboard map, a classical controller.

It flies a fan of commands about the formation velocity through the vehicle's lag, first held throughout and then as
a sidestep that straightens out again, and takes the cheapest that keeps clear.
"""

import math

import numpy as np

from hacasdm_runtime.decision.layout import ACTION_SCALE, TICK_S
from hacasdm_runtime.decision.rollout import FAN_SIZE, fan_out, roll_out
from hacasdm_runtime.decision.shield import hold_to_vouched
from hacasdm_runtime.decision.state import CANDIDATES, SURROUNDINGS
from hacasdm_runtime.decision.surroundings import add_obstacle, gather_peers_and_fence
from hacasdm_runtime.geometry import shorten, to_route
from hacasdm_runtime.jit import Array, Record, kernel, record
from hacasdm_sitl.batch.state import Worlds

LOOK_AHEAD_TICKS = 15
SIDESTEP_TICKS = 6
TEACHER_MARGIN_M = 0.05
"""Beyond the shield's margin, so that a student with a noisy map is seldom corrected."""

PLANNER = record(("around", SURROUNDINGS))

_INTRUSION_COST = 100.0
_SLOWING_COST = 1.0  # on top of the squared distance from the formation's path
_CHANGE_COST = 0.05


@kernel
def plan(mind: Record, own: Record, around: Record, work: Record, action: Array) -> None:
    """Write the action that leads to the best of the candidate commands."""
    nominal = to_route(mind, mind.nominal[0], mind.nominal[1])
    x, y = hold_to_vouched(mind, own, nominal[0], nominal[1])
    cruise = max(x, min(1.0, mind.limits.speed))
    fan_out(work.first, x, y, min(1.5, mind.limits.speed))
    work.first[0, FAN_SIZE], work.first[1, FAN_SIZE] = mind.ahead_velocity[0], mind.ahead_velocity[1]
    work.first[0, FAN_SIZE + 1], work.first[1, FAN_SIZE + 1] = cruise, 0.0
    seconds = LOOK_AHEAD_TICKS * TICK_S
    best, least = (x, y), math.inf
    for first_ticks in (LOOK_AHEAD_TICKS, SIDESTEP_TICKS):
        for c in range(CANDIDATES):
            work.then[0, c], work.then[1, c] = cruise, 0.0
        roll_out(mind, around, work, first_ticks, LOOK_AHEAD_TICKS)
        for c in range(CANDIDATES):
            command = (float(work.first[0, c]), float(work.first[1, c]))
            short, wide = x - work.position[0, c] / seconds, y - work.position[1, c] / seconds
            cost = _INTRUSION_COST * work.intrusion[c] + short**2 + wide**2 + _SLOWING_COST * max(short, 0.0)
            cost += 0.2 * ((command[0] - x) ** 2 + (command[1] - y) ** 2)
            cost += _CHANGE_COST * (command[1] - mind.ahead_velocity[1]) ** 2
            if cost < least:
                best, least = command, cost
    x, y = shorten(best[0], best[1], mind.limits.speed)
    action[0], action[1] = (x - nominal[0]) / ACTION_SCALE[0], (y - nominal[1]) / ACTION_SCALE[1]
    action[2] = action[3] = 0.0


@kernel
def _plan_all(worlds: Worlds, true_obstacles: bool, scratch: Array, work: Array, actions: Array) -> None:
    for w in range(len(worlds.world)):
        if not worlds.world[w].live:
            continue
        for index in range(worlds.body.shape[1]):
            mind, team, body, near = (
                worlds.mind[w, index],
                worlds.team[w, index],
                worlds.body[w, index],
                worlds.near[w, index],
            )
            around = mind.around
            if true_obstacles:
                around = scratch[0].around
                around.discs = 0
                for tree in range(body.near):
                    north, east = near[tree, 0] + body.bias[0], near[tree, 1] + body.bias[1]
                    add_obstacle(mind, around, north, east, near[tree, 2] + body.radius, mind.margin + TEACHER_MARGIN_M)
                gather_peers_and_fence(mind, team, worlds.fence[w, : worlds.world[w].edges], around)
            plan(mind, team[index], around, work[0], actions[w, index])


def plan_actions(worlds: Worlds, work: Array, true_obstacles: bool) -> Array:
    """The planner's actions [world, drone, 4] in every live world."""
    actions = np.zeros((*worlds.body.shape, len(ACTION_SCALE)), np.float32)
    _plan_all(worlds, true_obstacles, np.zeros(1, PLANNER), work, actions)
    return actions
