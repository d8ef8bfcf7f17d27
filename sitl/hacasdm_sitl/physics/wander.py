"""How an autopilot's estimate wanders about what its receiver says, as both simulators have it."""

import math
from typing import TypeVar

from hacasdm_runtime.jit import inlined

Axes = TypeVar("Axes", float, complex)

VELOCITY_S = 1.5
"""How long an error of the velocity lasts."""
POSITION_S = 1.5
"""How long the position drifts with that error before the receiver pulls it back."""


@inlined
def next_wander(position: Axes, velocity: Axes, rms_mps: float, dt: float, normal: Axes) -> tuple[Axes, Axes]:
    """Advance the errors of position and velocity, given a standard normal draw for each axis."""
    kept = math.exp(-dt / VELOCITY_S)
    return position + (velocity - position / POSITION_S) * dt, kept * velocity + rms_mps * math.sqrt(
        1 - kept**2
    ) * normal
