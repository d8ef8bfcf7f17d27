"""The reward. It is zero for a drone that cruises in its slot, and everything else is a cost."""

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.decision.tick import SHIELDED_MPS

CONTACT = 150.0
PACE = 4.5
SLOT_PER_M = 6.0
ROUTE_PER_M = 0.15
SHIELDED = 1.5
CORRECTION_PER_MPS = 1.5
GRAZE = 10.0
GRAZE_M = 0.17
EFFORT = 0.004
TEAM_SHARE = 0.3
"""How much of a drone's reward is its team's mean."""


def reward(outcome: NDArray) -> NDArray[np.float32]:
    """Rewards [world, drone] for the simulator's outcomes of one tick."""
    gap, correction = outcome["gap"], outcome["correction"]
    own = (
        PACE * (np.minimum(outcome["gain"], 1.2) - 1)
        - SLOT_PER_M * np.minimum(outcome["slot_error"], 0.5 * outcome["slot_error"] + 0.75)
        - ROUTE_PER_M * outcome["route_error"]
        - np.float32(SHIELDED) * (correction > SHIELDED_MPS)
        - CORRECTION_PER_MPS * correction
        - GRAZE * np.clip(1 - gap / GRAZE_M, 0, 1) ** 2
        - EFFORT * outcome["effort"] ** 2
    )
    return (1 - TEAM_SHARE) * own + TEAM_SHARE * own.mean(axis=1, keepdims=True) - np.float32(CONTACT) * (gap <= 0)
