"""Flying a fan of commands ahead at once, through a plain model of the reference, in loops that compile to vectors."""

import math

import numpy as np

from hacasdm_runtime.geometry import f32, length, scaled, unit
from hacasdm_runtime.jit import Record, inlined, kernel, record

COMMANDS = 32
STEPS, STEP_S = 6, 0.2

_GAIN = 3.0  # 1/s: with the acceleration limit, near enough to the reference's jerk limit

# Turns from a given command, in degrees, at shares of its speed. The first is the command itself, the second a stop.
_TURNS = [(0, 1.0), (0, 0.0), (0, 0.8), (0, 0.55), (0, 0.3), (180, 0.4)] + [
    (side * turn, share)
    for share, turns in ((1.0, (4, 9, 16, 25, 38, 60)), (0.65, (12, 28, 50, 85)), (0.35, (55, 120)))
    for turn in turns
    for side in (-1, 1)
]
FAN_SIZE = len(_TURNS)
_FAN = np.array([share * np.exp(1j * math.radians(turn)) for turn, share in _TURNS])

FAN = record(
    ("command", "f4", (2, COMMANDS)),
    ("velocity", "f4", (2, COMMANDS)),
    ("offset", "f4", (STEPS + 1, 2, COMMANDS)),  # from the drone, after each step
)


@inlined
def command_of(fan: Record, place: int) -> complex:
    return complex(fan.command[0, place], fan.command[1, place])


@inlined
def offset_of(fan: Record, step: int, place: int) -> complex:
    return complex(fan.offset[step, 0, place], fan.offset[step, 1, place])


@inlined
def set_command(fan: Record, place: int, command: complex) -> None:
    fan.command[0, place], fan.command[1, place] = command.real, command.imag


@kernel
def spread(fan: Record, command: complex, least_speed: float) -> None:
    """The places past `FAN_SIZE` repeat the command."""
    ahead = scaled(unit(command), max(length(command), least_speed))
    for place in range(COMMANDS):
        set_command(fan, place, ahead * _FAN[place] if 0 < place < FAN_SIZE else command)


@kernel
def fly(fan: Record, velocity: complex, accel: float) -> None:
    for place in range(COMMANDS):
        fan.velocity[0, place], fan.velocity[1, place] = velocity.real, velocity.imag
        fan.offset[0, 0, place] = fan.offset[0, 1, place] = 0
    for step in range(STEPS):
        for place in range(COMMANDS):
            vx, vy = fan.velocity[0, place], fan.velocity[1, place]
            x, y = fan.command[0, place] - vx, fan.command[1, place] - vy
            gain = f32(accel) / math.sqrt(x * x + y * y + f32(1e-9))
            gain = (gain if gain < f32(_GAIN) else f32(_GAIN)) * f32(STEP_S)
            fan.velocity[0, place], fan.velocity[1, place] = vx + gain * x, vy + gain * y
            fan.offset[step + 1, 0, place] = fan.offset[step, 0, place] + (vx + f32(0.5) * gain * x) * f32(STEP_S)
            fan.offset[step + 1, 1, place] = fan.offset[step, 1, place] + (vy + f32(0.5) * gain * y) * f32(STEP_S)
