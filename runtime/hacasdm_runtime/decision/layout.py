"""What a bundle and the kernels must agree on: the observation, the action and the control rate."""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.rate import CONTROL_HZ as CONTROL_HZ
from hacasdm_runtime.rate import TICK_S as TICK_S

ACTION_SIZE = 4
"""Velocity along the route, across it and down, then yaw rate, each added to plain formation keeping."""
ACTION_SCALE = (2.0, 2.0, 0.3, 0.5)
"""What one unit of each action is worth, in m/s or rad/s."""

SKILLS = 6
SKILL_TICKS = 5
"""Ticks for which a skill is kept."""
TARGET_SIZE = 8

FAN_RAYS = 32
LANE_RAYS = 16
NEAREST_OBSTACLES = 4
NEAREST_PEERS = 3
KNOWN_RAYS = 5
TRIED_COMMANDS = 30

OBSERVATION_LAYOUT = (
    ("motion", 9),  # velocity, then the horizontal velocity and acceleration of the reference, then camera heading
    ("formation", 11),  # plain formation velocity, slot error, the team's offset from the route, own slot, the turn
    ("team", 6),  # the team's velocity, its worst straggler, time stalled, distance to go, whether on a detour
    ("limits", 5),  # speed, team speed, acceleration, jerk, margin
    ("fan", FAN_RAYS),  # how blocked each direction is
    ("lanes", LANE_RAYS),  # how blocked each line parallel to the route is
    ("obstacles", 3 * NEAREST_OBSTACLES),  # position and keep-out radius
    ("peers", 6 * NEAREST_PEERS),  # position, relative velocity, closeness
    ("vouched", KNOWN_RAYS),  # how soon the space that has been seen ends. Bundles store this name
    ("tried", TRIED_COMMANDS),  # how far each of a fan of commands about the formation velocity would intrude
)
OBSERVATION_SIZE = sum(size for _, size in OBSERVATION_LAYOUT)
MOTION, FORMATION, TEAM, LIMITS, FAN, LANES, OBSTACLES, PEERS, KNOWN, TRIED, _ = accumulate(
    (size for _, size in OBSERVATION_LAYOUT), initial=0
)

OBSERVATION_BOUND = 3.0
"""Every observed value is clipped to plus or minus this."""


def to_brief(observation: NDArray) -> NDArray[np.int8]:
    """An observation as the signed bytes that a drone sends to the edge."""
    return np.rint(observation * (127 / OBSERVATION_BOUND)).astype(np.int8)


def from_brief(brief: NDArray[np.int8]) -> NDArray[np.float32]:
    return brief * np.float32(OBSERVATION_BOUND / 127)
