"""What the tube bounds, from a SITL flight: each body's true distance from the path of its plan."""

import math
from functools import partial

import numpy as np

from hacasdm_runtime.safety.plan import expected_place
from hacasdm_runtime.safety.tube import BOUND_PER_RMS, CREEP_BOUND_M, VERTICAL_BOUND_M

TICK = np.dtype(
    [
        ("drone", "i8"),
        ("error", "c16"),  # from the path to the body, less the receiver's fixed bias
        ("sunk", "f8"),  # the same, downward
        ("bound", "f8"),  # the horizontal one under which it planned this tick's flight
        ("creeping", "?"),
        ("rms", "f8"),  # of the error, as the drone has measured it
        ("path", "c16"),
        ("reference", "c16"),  # with its velocity, what the path's constants are fitted to
        ("velocity", "c16"),
    ]
)


class Tracker:
    """A `watch` that takes a sample whenever an agent decides, from the start of the route to the hand-over."""

    def __init__(self):
        self._ticks, self._attached = [], False

    def __call__(self, simulation, _):
        if not self._attached:
            self._attached = True
            for drone, sensors in zip(simulation.drones, simulation.aircraft.sensors, strict=True):
                decider = drone.companion._agent.decider
                decider.step = partial(self._step, decider.step, decider, sensors)

    def ticks(self):
        return np.array(self._ticks, TICK)

    def _step(self, step, decider, sensors, *arguments):
        if decider._guard["started"]:
            reference, limits, tube = decider._guard["reference"], decider._limits, decider._tube
            north, east, down = sensors.craft["position"] + sensors.gnss.error
            path, level, vertical = expected_place(reference, limits), reference["level"], reference["vertical"]
            sunk = down - (vertical["position"] - limits["delay"] * vertical["velocity"]).real
            bound, rms = tube["bound"], math.sqrt(tube["mean_square"])
            creep_bound = np.clip(BOUND_PER_RMS * rms, CREEP_BOUND_M, bound)
            bounds = creep_bound if tube["creeping"] else bound, tube["creeping"] > 0, rms
            error = complex(north, east) - path
            self._ticks.append((decider._index, error, sunk, *bounds, path, level["position"], level["velocity"]))
        return step(*arguments)


def describe(ticks):
    """The count. Then, horizontally and vertically: RMS, 99.9th percentile and largest; and the largest excess."""
    cells = [len(ticks)]
    for size, bound in ((abs(ticks["error"]), ticks["bound"]), (abs(ticks["sunk"]), VERTICAL_BOUND_M)):
        cells.append(f"{np.sqrt(np.mean(size**2)):.2f}, {np.quantile(size, 0.999):.2f}, {size.max():.2f}")
        cells.append(f"{(size - bound).max():.2f}" if (size > bound).any() else "Never")
    return cells
