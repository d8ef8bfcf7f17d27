"""Behaviour allocation on the edge (Eq. 6): each drone's skill, given the team's briefs and the earlier choices."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.decision.layout import OBSERVATION_SIZE, SKILLS, from_brief
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_runtime.model.session import open_session

HISTORY = 2
"""How many of a drone's past allocations the decoder sees."""
INPUTS = ("observation", "vehicle_class", "history")
OUTPUTS = ("own", "attention", "influence")


def decode(own: NDArray, attention: NDArray, influence: NDArray) -> NDArray[np.int64]:
    """Choose skills one drone after another, each knowing the choices before it.

    Drone i's logits are `own[:, i]` plus, for each earlier drone j, `attention[:, i, j]` times the row of
    `influence[:, j]` for the skill that j took. Gumbel noise added to `own` turns the greedy choice into a sample.
    """
    teams, drones, _ = own.shape
    logits, skills = own.copy(), np.empty((teams, drones), np.int64)
    for drone in range(drones):
        skills[:, drone] = logits[:, drone].argmax(axis=1)
        logits += attention[:, :, drone, None] * influence[np.arange(teams), drone, skills[:, drone], None]
    return skills


def remember(history: NDArray[np.float32], skills: NDArray[np.int64]) -> NDArray[np.float32]:
    """Push new skills onto one-hot histories [..., HISTORY * SKILLS], the latest first."""
    return np.concatenate([np.eye(SKILLS, dtype=np.float32)[skills], history[..., :-SKILLS]], axis=-1)


class Allocator:
    """A bundle's allocator for one fleet, on ONNX Runtime. Any part of the fleet may be flying."""

    def __init__(self, bundle: Bundle, fleet: Fleet) -> None:
        if bundle.allocator is None:
            raise InputError(f"{bundle.source} has no allocator: its drones pick their own skills")
        self._session = open_session(bundle.allocator)
        names = sorted(bundle.manifest.classes)
        bundle.check_fleet(fleet)
        self._classes = np.eye(len(names), dtype=np.float32)[[names.index(d.vehicle_class) for d in fleet.drones]]
        self._history = np.zeros((len(fleet.drones), HISTORY * SKILLS), np.float32)

    def allocate(self, briefs: Mapping[int, bytes]) -> dict[int, int]:
        """A skill for each drone, by its index in the fleet, that sent a whole brief."""
        drones = sorted(index for index, brief in briefs.items() if len(brief) == OBSERVATION_SIZE)
        if not drones:
            return {}
        codes = np.frombuffer(b"".join(briefs[index] for index in drones), np.int8).reshape(1, len(drones), -1)
        skills = self.allocate_teams(codes, self._history[None, drones], drones)[0]
        self._history[drones] = remember(self._history[drones], skills)
        return dict(zip(drones, skills.tolist(), strict=True))

    def allocate_teams(
        self, briefs: NDArray[np.int8], history: NDArray, drones: list[int] | slice
    ) -> NDArray[np.int64]:
        """Skills [team, drone] for many teams of the same `drones` at once, whose histories the caller keeps."""
        classes = np.repeat(self._classes[None, drones], len(briefs), axis=0)
        feed = dict(zip(INPUTS, (from_brief(briefs), classes, history), strict=True))
        return decode(*self._session.run(OUTPUTS, feed))
