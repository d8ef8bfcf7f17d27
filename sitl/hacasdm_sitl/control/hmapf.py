"""HMAPF: an artificial potential field with gains for each vehicle class, felt at predicted positions.

The paper gives it only a few lines, so this is our reading. The nominal velocity is the attraction. Every keep-out on
the drone's own map repels from where the two are predicted to come closest, and pushes aside more than back, which
avoids the classic stall in front of a trunk.
"""

import math
from typing import NamedTuple

import numpy as np

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.decision.layout import ACTION_SCALE, ACTION_SIZE
from hacasdm_runtime.decision.observation import in_route_frame
from hacasdm_runtime.geometry import clip, dot, length, level, scaled, unit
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
def _push(centre: complex, closing: complex, keep_out: float, predict_s: float, reach_m: float) -> complex:
    """Away from where a keep-out comes closest: the slope of a potential that is cubic inside its reach."""
    seconds = clip(dot(centre, closing) / (dot(closing, closing) + 1e-6), 0.0, predict_s)
    centre -= scaled(closing, seconds)
    strength = clip(1 - (length(centre) - keep_out) / reach_m, 0.0, 1.5) ** 2
    return scaled(unit(centre), -strength * math.sqrt(1 - 0.9 * seconds / predict_s))


@kernel
def field(state: Record, gains: Array) -> tuple[float, float]:
    """The velocity to add to the nominal one, in the route frame. `gains` is a `Gains`, as an array."""
    predict_s, reach_m, obstacle_mps, peer_mps, braking, slot_per_s, intent = gains
    own = in_route_frame(state, intent * state.nominal + (1 - intent) * state.guard.reference.level.velocity)
    nearby, push = state.nearby, 0j
    for row in range(nearby.obstacles):
        push += obstacle_mps * _push(nearby.obstacle[row], own, nearby.obstacle_radius, predict_s, reach_m)
    for row in range(nearby.peers):
        closing = own - nearby.peer_velocity[row]
        push += peer_mps * _push(nearby.peer[row], closing, nearby.peer_radius[row], predict_s, reach_m)
    pull = slot_per_s * in_route_frame(state, level(state.formation.slot_error))
    return (push.real if push.real > 0 else braking * push.real) + pull.real, push.imag + pull.imag


@kernel
def _steer_all(worlds: Worlds, gains: Array, actions: Array) -> None:
    for w in range(len(worlds.world)):
        if worlds.world[w].live:
            for index in range(len(gains)):
                along, across = field(worlds.state[w, index], gains[index])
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
