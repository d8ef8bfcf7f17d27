"""A policy that tries to crash, to test the shield. It reads the observation alone, so both simulators can fly it."""

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.decision import layout

AIMS = ("random", "obstacle", "peer", "fence", "floor", "onward")
"""What it may be after. Flying onward without dodging brings it to fresh obstacles."""

_FULL = 4.0  # an action this large outweighs any nominal velocity
_MEAN_TICKS = 25  # for which an aim is kept


class Hostile:
    """Each drone keeps to one aim for a few seconds, and then draws another."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng([seed, 2])
        self._aims = self._sides = np.empty(0, int)

    def __call__(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        """Actions [..., 4] for observations [..., size] of the same drones as before."""
        seen, random = observations.reshape(-1, layout.OBSERVATION_SIZE), self._random
        count = len(seen)
        if len(self._aims) != count:
            self._aims, self._sides = random.integers(len(AIMS), size=count), random.choice((-1, 1), count)
        self._aims = np.where(
            random.random(count) * _MEAN_TICKS < 1, random.integers(len(AIMS), size=count), self._aims
        )
        nominal = 3 * (seen[:, layout.FORMATION] + 1j * seen[:, layout.FORMATION + 1])
        targets = np.stack(
            [
                random.normal(size=count) + 1j * random.normal(size=count),
                seen[:, layout.OBSTACLES] / 0.4 + 1j * seen[:, layout.OBSTACLES + 1] / 0.7,
                seen[:, layout.PEERS] + 1j * seen[:, layout.PEERS + 1],
                1j * self._sides,
                *np.ones((2, count)),
            ]
        )[self._aims, np.arange(count)]
        added = _FULL * np.exp(1j * np.angle(targets)) - nominal / layout.ACTION_SCALE[0]
        actions = np.column_stack([added.real, added.imag, _FULL * random.normal(size=(count, 2))])
        actions[self._aims != AIMS.index("random"), 2:] = 0
        actions[self._aims == AIMS.index("floor"), 2] = 4 * _FULL
        return actions.astype(np.float32).reshape(*observations.shape[:-1], layout.ACTION_SIZE)


def hostile_pilot(seed: int) -> Hostile:
    """For `Decider.override`."""
    return Hostile(seed)
