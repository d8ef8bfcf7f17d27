"""The reward. It is zero for a drone that cruises in its slot, and everything else is a cost."""

import numpy as np
from numpy.typing import NDArray

CONTACT = 150.0
"""Only an unshielded drone can incur it."""
PACE = 6.0
"""The cost of standing still. It is above that of flying `SLOT_KNEE_M` out of place, so that stopping never pays."""
SLOT_PER_M = 4.0
SLOT_KNEE_M = 1.0
"""A metre costs half as much beyond this, where a drone is on a detour rather than out of place."""
FARTHEST_SLOT_M = 4.0
"""Nothing more is charged beyond this, or a few lost drones would take up all of the critic."""
ROUTE_PER_M = 0.15
CORRECTION_PER_MPS = 1.0
"""Small, since the shield is there to be used, and what it takes of the pace is already charged."""
GRAZE = 10.0
GRAZE_M = 0.17
"""Inside the margin that the shield keeps."""
FASTEST_GAIN = 1.2
"""Speed earns no more beyond this share of the team's cruise."""
EFFORT = 0.004
TEAM_SHARE = 0.3
"""How much of a drone's reward is its team's mean."""


def reward(outcome: NDArray) -> NDArray[np.float32]:
    """Rewards [world, drone] for the simulator's outcomes of one tick."""
    gap, slot_error = outcome["gap"], np.minimum(outcome["slot_error"], FARTHEST_SLOT_M)
    own = (
        PACE * (np.minimum(outcome["gain"], FASTEST_GAIN) - 1)
        - SLOT_PER_M * np.minimum(slot_error, 0.5 * (slot_error + SLOT_KNEE_M))
        - ROUTE_PER_M * outcome["route_error"]
        - CORRECTION_PER_MPS * outcome["correction"]
        - GRAZE * np.clip(1 - gap / GRAZE_M, 0, 1) ** 2
        - EFFORT * outcome["effort"] ** 2
    )
    return (1 - TEAM_SHARE) * own + TEAM_SHARE * own.mean(axis=1, keepdims=True) - np.float32(CONTACT) * (gap <= 0)
