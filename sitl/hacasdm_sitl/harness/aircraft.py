"""What the harness needs of a swarm's aircraft, whether it emulates them or connects to them."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hacasdm_sitl.harness.settings import Episode
from hacasdm_sitl.scoring.flight import Contact


class Aircraft(Protocol):
    """N aircraft, by their index in the fleet."""

    episode: Episode
    """As it is flown: a course may have been moved to where the aircraft stand."""
    description: str
    position: NDArray[np.float64]
    """[N, 3], true, in the site's frame."""
    yaw: NDArray[np.float64]

    def tilt(self) -> NDArray[np.float64]:
        """[N, 2] lean to the north and east, in radians."""

    def take(self, index: int) -> bytes:
        """What an autopilot has sent its companion."""

    def give(self, index: int, data: bytes) -> None:
        """What a companion sends its autopilot."""

    def advance(self, dt: float) -> None:
        """Let time pass."""

    def contacts(self) -> frozenset[Contact]:
        """What the physics has seen touch."""

    def close(self) -> None:
        """Release the engine or the links."""
