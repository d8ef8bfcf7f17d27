"""What the harness needs of a swarm's aircraft, whether it emulates them or connects to them."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hacasdm_sitl.harness.settings import Episode
from hacasdm_sitl.scoring.flight import Contact

_REFRESH_S = 1.0
_FASTEST_MPS = 20.0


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

    def advance(self, dt: float, nearby: NDArray[np.intp]) -> None:
        """Let time pass among the `nearby` trees."""

    def contacts(self) -> frozenset[Contact]:
        """What the physics has seen touch."""

    def close(self) -> None:
        """Release the engine or the links."""


class NearbyTrees:
    """The trees that a camera could see before the next refresh, so that a large map costs no more than a small."""

    def __init__(self, trees: NDArray[np.float64], sight_m: float) -> None:
        self._all = trees
        self._reach_m = sight_m + _FASTEST_MPS * _REFRESH_S + trees[:, 2].max(initial=0.0)
        self._due_s = 0.0
        self.indices, self.trees = np.arange(0), trees[:0]

    def refresh(self, now_s: float, position: NDArray[np.float64]) -> None:
        """Look again, if it is time."""
        if now_s >= self._due_s:
            self._due_s = now_s + _REFRESH_S
            low, high = position.min(axis=0) - self._reach_m, position.max(axis=0) + self._reach_m
            north, east = self._all[:, 0], self._all[:, 1]
            self.indices = np.flatnonzero((low[0] < north) & (north < high[0]) & (low[1] < east) & (east < high[1]))
            self.trees = self._all[self.indices]
