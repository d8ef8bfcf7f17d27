"""HMAPF: an artificial potential field with gains for each vehicle class, felt at predicted positions.

The paper gives it only a few lines, so this is our reading. The formation velocity is the attraction. Every keep-out on
the drone's own map repels from where the two are predicted to come closest, and pushes aside more than back, which
avoids the classic stall in front of a trunk.
"""

import math
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.decision.layout import ACTION_SCALE, ACTION_SIZE
from hacasdm_runtime.geometry import clip, norm, to_route
from hacasdm_runtime.jit import Array, Record, inlined, kernel
from hacasdm_sitl.batch.simulator import Simulator
from hacasdm_sitl.batch.state import Worlds


class Gains(NamedTuple):
    predict_s: float
    reach_m: float
    """Beyond a keep-out."""
    obstacle_mps: float
    """The push at the edge of a keep-out."""
    peer_mps: float
    braking: float
    """The share of a push that may act against the route."""
    slot_per_s: float
    """Attraction to the slot, on top of the formation velocity's own."""
    intent: float
    """How much the prediction follows the formation velocity, rather than the present one."""


SLOW_GAINS = Gains(2.27, 0.29, 0.61, 0.64, 0.1, 0.1, 0.23)
AGILE_GAINS = Gains(1.88, 0.17, 0.47, 0.52, 0.11, 0.17, 0.21)
AGILE_MPS2 = 3.5
"""A class that accelerates harder than this takes the second set of gains."""


@inlined
def _push(x: float, y: float, keep_out: float, reach_m: float) -> tuple[float, float]:
    """Away from a keep-out centred at (x, y): the slope of a potential that is cubic inside its reach."""
    distance = norm(x, y) + 1e-6
    strength = clip(1 - (distance - keep_out) / reach_m, 0.0, 1.5) ** 2
    return -strength * x / distance, -strength * y / distance


@kernel
def field(mind: Record, gains: Array) -> tuple[float, float]:
    """The velocity to add to the formation's, in the route frame. `gains` is a `Gains`, as an array."""
    predict_s, reach_m, obstacle_mps, peer_mps, braking, slot_per_s, intent = gains
    around, nominal = mind.around, to_route(mind, mind.nominal[0], mind.nominal[1])
    own_x = intent * nominal[0] + (1 - intent) * mind.ahead_velocity[0]
    own_y = intent * nominal[1] + (1 - intent) * mind.ahead_velocity[1]
    along = across = 0.0
    for row in range(around.discs):
        x, y, keep_out = around.disc[row, 0], around.disc[row, 1], around.disc[row, 2]
        closing_x, closing_y = own_x - around.disc[row, 3], own_y - around.disc[row, 4]
        nearest_s = (x * closing_x + y * closing_y) / (closing_x**2 + closing_y**2 + 1e-6)
        seconds = clip(nearest_s, 0.0, predict_s)
        push = _push(x - seconds * closing_x, y - seconds * closing_y, keep_out, reach_m)
        gain = (obstacle_mps if row < around.still else peer_mps) * math.sqrt(1 - 0.9 * seconds / predict_s)
        along, across = along + gain * push[0], across + gain * push[1]
    for row in range(around.edges):
        run_x, run_y = around.edge[row, 2], around.edge[row, 3]
        x, y = around.edge[row, 0] - 0.5 * predict_s * own_x, around.edge[row, 1] - 0.5 * predict_s * own_y
        share = clip(-(x * run_x + y * run_y) / (run_x**2 + run_y**2), 0.0, 1.0)
        push = _push(x + share * run_x, y + share * run_y, around.edge[row, 4], reach_m)
        along, across = along + obstacle_mps * push[0], across + obstacle_mps * push[1]
    pull = to_route(mind, slot_per_s * mind.slot_error[0], slot_per_s * mind.slot_error[1])
    return (along if along > 0 else braking * along) + pull[0], across + pull[1]


@kernel
def _steer_all(worlds: Worlds, gains: Array, actions: Array) -> None:
    for w in range(len(worlds.world)):
        if worlds.world[w].live:
            for index in range(len(gains)):
                along, across = field(worlds.mind[w, index], gains[index])
                actions[w, index, 0], actions[w, index, 1] = along / ACTION_SCALE[0], across / ACTION_SCALE[1]


class FieldPilot:
    uses_skills = False

    def __init__(self, fleet: Fleet, slow: Gains = SLOW_GAINS, agile: Gains = AGILE_GAINS) -> None:
        vehicles = (fleet.classes[drone.vehicle_class] for drone in fleet.drones)
        self._gains = np.array([agile if vehicle.accel_mps2 > AGILE_MPS2 else slow for vehicle in vehicles])

    def __call__(self, simulator: Simulator) -> Array:
        actions = np.zeros((*simulator.worlds.body.shape, ACTION_SIZE), np.float32)
        _steer_all(simulator.worlds, self._gains, actions)
        return actions
