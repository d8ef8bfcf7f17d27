"""Aircraft that are already running elsewhere, with their own physics: ArduPilot's or PX4's simulator, over MAVLink.

The harness sits between each autopilot and its agent, and takes the position that the autopilot reports as the truth.
"""

import cmath
import contextlib
import math
import time
import warnings

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.transports import wait
from hacasdm_sitl.harness.remote import Remote
from hacasdm_sitl.harness.settings import Episode
from hacasdm_sitl.scoring.flight import Contact
from hacasdm_sitl.world.courses import turned_course

HEARTBEAT_WITHIN_S = 30.0
POSITION_WITHIN_S = 180.0  # ArduCopter needs 42 s from power-on, and longer on a busy computer

_IN_FORMATION_M = 2.5
_APART_M = 0.5


class ExternalAircraft:
    """An `aircraft.Aircraft`, made once every autopilot has a position. The course is laid out under them."""

    def __init__(self, episode: Episode, urls: tuple[str, ...]) -> None:
        drones = episode.fleet.drones
        if len(urls) != len(drones):
            raise InputError(f"--connect names {len(urls)} autopilots, and the fleet has {len(drones)} drones")
        with contextlib.ExitStack() as opened:
            self._remotes = [
                opened.enter_context(contextlib.closing(Remote(url, drone.id)))
                for url, drone in zip(urls, drones, strict=True)
            ]
            self._wait_for_positions()
            self.episode, shifted = _lay_out(episode, self._remotes)
            self._opened = opened.pop_all()
        names = ", ".join(remote.name for remote in self._remotes)
        self.description = f"external, with their own physics: {names}{'; each shifted onto its pad' * shifted}"
        self.position, self.yaw = np.zeros((len(drones), 3)), np.zeros(len(drones))
        self.advance(0.0)

    def tilt(self) -> NDArray[np.float64]:
        leans = [complex(-remote.attitude.pitch, remote.attitude.roll) for remote in self._remotes]
        turned = np.array(leans) * np.exp(1j * self.yaw)
        return np.column_stack([turned.real, turned.imag])

    def take(self, index: int) -> bytes:
        self._place(index)
        return self._remotes[index].take()

    def give(self, index: int, data: bytes) -> None:
        self._remotes[index].give(data)

    def advance(self, dt: float) -> None:
        for index in range(len(self._remotes)):
            self._place(index)

    def contacts(self) -> frozenset[Contact]:
        return frozenset()

    def close(self) -> None:
        self._opened.close()

    def _place(self, index: int) -> None:
        remote = self._remotes[index]
        remote.listen()
        self.position[index], self.yaw[index] = remote.pose(self.episode.frame)

    def _wait_for_positions(self) -> None:
        start_s = time.monotonic()
        while waiting := [remote for remote in self._remotes if not remote.has_position]:
            wait([remote.link for remote in self._remotes], 0.05)
            for remote in self._remotes:
                remote.listen()
                remote.take()
                if remote.armed:
                    raise InputError(f"--connect {remote.url}: the autopilot is already armed; land and disarm it")
            waited_s = time.monotonic() - start_s
            for remote in waiting:
                if not remote.name and waited_s > HEARTBEAT_WITHIN_S:
                    raise InputError(f"--connect {remote.url}: no autopilot's heartbeat in {HEARTBEAT_WITHIN_S:g} s")
                if waited_s > POSITION_WITHIN_S:
                    raise InputError(f"--connect {remote.url}: no position estimate in {POSITION_WITHIN_S:g} s")


def _lay_out(episode: Episode, remotes: list[Remote]) -> tuple[Episode, bool]:
    """Turn and move the course to where the aircraft stand; if that is no formation, shift each onto its pad."""
    if episode.course.ground:
        raise InputError("--connect flies on the autopilots' own flat ground, so it cannot go with `slope` or --cloud")
    places = [remote.place() for remote in remotes]
    about_first = Frame(*places[0])
    stands = np.array([about_first.to_ned(*place) for place in places])
    stood, pads = _complex(stands), _complex(episode.course.route.start_slots())
    turn = cmath.exp(1j * cmath.phase(np.vdot(pads - pads.mean(), stood - stood.mean())))
    origin = stood.mean() - turn * pads.mean()
    radii = np.array([episode.fleet.vehicle(index).radius_m for index in range(len(remotes))])
    gaps = np.abs(stood[:, None] - stood) - radii[:, None] - radii + np.diag(np.full(len(remotes), math.inf))
    misses = np.hypot(np.abs(stood - turn * pads - origin), stands[:, 2] - stands[:, 2].mean())
    if misses.max() <= _IN_FORMATION_M and gaps.min() >= _APART_M:
        frame = Frame(*about_first.to_global(origin.real, origin.imag, stands[:, 2].mean()))
        return episode._replace(course=turned_course(episode.course, cmath.phase(turn)), frame=frame), False
    warnings.warn(
        "the autopilots do not stand in the fleet's formation, so each one's position is shifted onto its pad; "
        "that is right only if each has a simulated world to itself",
        stacklevel=1,
    )
    for remote, place, pad in zip(remotes, places, pads, strict=True):
        remote.shift = Frame(*place), Frame(*about_first.to_global(pad.real, pad.imag, 0.0))
    return episode._replace(frame=about_first), True


def _complex(points: NDArray[np.float64]) -> NDArray[np.complex128]:
    return points[:, 0] + 1j * points[:, 1]
