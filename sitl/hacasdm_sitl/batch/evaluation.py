"""Flying whole episodes in the batch simulator, and scoring them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.decision.tick import SHIELDED_MPS
from hacasdm_sitl.batch.pilots import Pilot
from hacasdm_sitl.batch.simulator import Episode, Simulator
from hacasdm_sitl.scoring.flight import Flight

GRAVITY_MPS2 = 9.81
DRONES_AT_ONCE = 320


def fly_episodes(
    episodes: Iterable[Episode], pilot: Pilot, watch: Callable[[Simulator], None] | None = None
) -> Iterator[Flight]:
    """Fly episodes of one fleet, many at a time, and yield the flights in order. `watch` sees every tick."""
    waiting = iter(episodes)
    for first in waiting:
        drones = len(first.fleet.drones)
        at_once = max(min(DRONES_AT_ONCE // drones, 2_000_000 // (len(first.course.trees) + 1)), 1)
        yield from _fly_together([first, *islice(waiting, at_once - 1)], pilot, watch)


def _fly_together(episodes: list[Episode], pilot: Pilot, watch: Callable[[Simulator], None] | None) -> Iterator[Flight]:
    simulator = Simulator(len(episodes), len(episodes[0].fleet.drones))
    for w, episode in enumerate(episodes):
        simulator.load(w, episode)
    world, body, mind = simulator.worlds.world, simulator.worlds.body, simulator.worlds.mind
    columns = (body["position"], body["lean"][..., :2], body["yaw"], mind["correction"], mind["skill"])
    ticks = [[column.copy() for column in columns]]
    while world["live"].any():
        if watch:
            watch(simulator)
        simulator.step(pilot(simulator))
        ticks.append([column.copy() for column in columns])
        world["live"] &= ~simulator.finished()
    position, lean, yaw, correction, skill = (np.stack(column, axis=1) for column in zip(*ticks, strict=True))
    for w, episode in enumerate(episodes):
        flown = w, slice(world["tick"][w] + 1)
        yield Flight(
            episode.course,
            episode.fleet,
            TICK_S,
            position[flown].copy(),
            np.arctan(lean[flown] / GRAVITY_MPS2),
            yaw[flown].copy(),
            correction[flown] > SHIELDED_MPS,
            skill[flown].copy() if pilot.uses_skills else np.full_like(skill[flown], -1),
        )
