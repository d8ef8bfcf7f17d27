"""Flying whole episodes in the batch simulator."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import islice

import numpy as np

from hacasdm_runtime.decision.layout import CONTROL_HZ, TICK_S
from hacasdm_runtime.decision.tick import SHIELDED_MPS
from hacasdm_runtime.geometry import GRAVITY
from hacasdm_runtime.perception.voxel_map import occupied_centres
from hacasdm_sitl.batch.pilots import Pilot
from hacasdm_sitl.batch.simulator import Episode, Simulator
from hacasdm_sitl.parallel import map_ahead
from hacasdm_sitl.scoring.flight import Flight, Mapped

DRONES_AT_ONCE = 80  # their maps then stay in the processor's cache
MOST_SNAPSHOTS = 120
TREES_AT_ONCE = 2_000_000
DRONE_TICKS_AT_ONCE = 2_000_000  # about 250 MB of record, which only a site's long route reaches


def fly_episodes(
    episodes: Iterable[Episode], pilot: Pilot, watch: Callable[[Simulator], None] | None = None
) -> Iterator[Flight]:
    """Fly episodes of one fleet, many at a time, and yield the flights in order. `watch` sees every tick."""
    for batch in _batches(episodes):
        yield from _fly_together(batch, pilot, watch, False)


def fly_on_threads(
    episodes: Iterable[Episode], make_pilot: Callable[[], Pilot], threads: int, maps: bool = False
) -> Generator[Flight, None, None]:
    """The flights of `fly_episodes`, from the same batches on several threads. Close it to abandon the rest.

    With `maps`, each keeps snapshots of its first drone's map, for a report.
    """
    own, abandoned = threading.local(), threading.Event()

    def watch(_: Simulator) -> None:
        if abandoned.is_set():
            raise CancelledError

    def fly(batch: list[Episode]) -> list[Flight]:
        if not hasattr(own, "pilot"):  # a pilot remembers its batch, so no two threads can share one
            own.pilot = make_pilot()
        return list(_fly_together(batch, own.pilot, watch, maps))

    pool = ThreadPoolExecutor(threads)
    try:
        for flights in map_ahead(pool, fly, _batches(episodes), threads + 1):
            yield from flights
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def _batches(episodes: Iterable[Episode]) -> Iterator[list[Episode]]:
    waiting = iter(episodes)
    for first in waiting:
        drones = min(DRONES_AT_ONCE, int(DRONE_TICKS_AT_ONCE * TICK_S / first.course.time_limit_s))
        at_once = min(drones // len(first.fleet.drones), TREES_AT_ONCE // (len(first.course.trees) + 1))
        yield [first, *islice(waiting, max(at_once - 1, 0))]


def _fly_together(
    episodes: list[Episode], pilot: Pilot, watch: Callable[[Simulator], None] | None, maps: bool
) -> Iterator[Flight]:
    simulator = Simulator(len(episodes), len(episodes[0].fleet.drones))
    for w, episode in enumerate(episodes):
        simulator.load(w, episode)
    world, body, state = simulator.worlds.world, simulator.worlds.body, simulator.worlds.state
    columns = (body["position"], body["lean"], body["yaw"], state["correction"], state["skill"])
    ticks = [[column.copy() for column in columns]]
    mapped: list[list[Mapped]] = [[] for _ in episodes]
    period = max(CONTROL_HZ, int(world["limit"].max()) // MOST_SNAPSHOTS)
    while world["live"].any():
        for w in np.flatnonzero(world["live"] & (world["tick"] % period == 0) & maps).tolist():
            mapped[w].append(Mapped(world["tick"][w] * TICK_S, 0, occupied_centres(simulator.worlds.map[w, 0])))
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
            np.arctan(np.stack([lean[flown].real, lean[flown].imag], axis=-1) / GRAVITY),
            yaw[flown].copy(),
            correction[flown] > SHIELDED_MPS,
            skill[flown].copy() if pilot.uses_skills else np.full_like(skill[flown], -1),
            mapped=tuple(mapped[w]),
            invariant_breaks=int(state["guard"]["breaks"][w].sum()),
        )
