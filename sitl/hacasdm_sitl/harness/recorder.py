"""Stepping a simulation while keeping the true record of its flight, from take-off to landing."""

from collections.abc import Callable, Sequence
from math import inf

import numpy as np

from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_sitl.harness.simulation import Simulation
from hacasdm_sitl.scoring.flight import Contact, Flight, FlightEvent, Mapped, Track

_MAP_PERIOD_S = 1.0
_Sample = tuple[np.ndarray, np.ndarray, np.ndarray, list[bool], list[int]]  # one tick of a `Track`


class Recorder:
    """Call `take_off`, then `fly_a_tick` along the route, then `land`."""

    def __init__(self, simulation: Simulation, keep_maps: bool = False) -> None:
        self._simulation, self._start_s = simulation, simulation.now_s
        self._steps_a_tick = round(TICK_S / simulation.step_s)
        self._takeoff: list[_Sample] = []
        self._route: list[_Sample] = []
        self._landing: list[_Sample] = []
        self._touched_s: dict[Contact, float] = {}
        self._maps: list[Mapped] = []
        self._map_due_s = simulation.now_s if keep_maps else inf

    def take_off(self, under_way: Callable[[], bool], within_s: float) -> bool:
        """Step until the route starts, and say whether it did in time."""
        started, steps = self._run_until(under_way, within_s)
        *self._takeoff, first = steps[:: -self._steps_a_tick][::-1]  # whole ticks, counted back from the start
        self._route, self._start_s = [first], self._simulation.now_s
        return started

    def fly_a_tick(self) -> None:
        """Step for one tick of the route."""
        self._simulation.run(TICK_S)
        self._route.append(self._sample())

    def land(self, down: Callable[[], bool], within_s: float) -> None:
        """Step until the swarm is down, or the time is up."""
        _, steps = self._run_until(down, within_s)
        self._landing = steps[self._steps_a_tick :: self._steps_a_tick]

    def flight(self) -> Flight:
        """What was recorded, with its times counted from the start of the route."""
        simulation, fleet = self._simulation, self._simulation.site.fleet
        route = self._route * 2 if len(self._route) == 1 else self._route  # a swarm that never set off
        events = (
            FlightEvent(time_s - self._start_s, fleet.index_of(drone), text, "fault" if _is_fault(text) else "phase")
            for time_s, drone, text in simulation.events
        )
        return Flight(
            *(simulation.episode.course, fleet, TICK_S, *_track(route)),
            contacts=frozenset(self._touched_s),
            contact_times_s={contact: time_s - self._start_s for contact, time_s in self._touched_s.items()},
            events=tuple(events),
            takeoff=_track(self._takeoff) if self._takeoff else None,
            landing=_track(self._landing) if self._landing else None,
            mapped=tuple(mapped._replace(time_s=mapped.time_s - self._start_s) for mapped in self._maps),
            invariant_breaks=sum(drone.companion.invariant_breaks for drone in simulation.drones),
        )

    def _run_until(self, condition: Callable[[], bool], within_s: float) -> tuple[bool, list[_Sample]]:
        """Whether `condition` came to hold, and a sample of now and of each step until then."""
        steps: list[_Sample] = []

        def sample_and_check() -> bool:
            steps.append(self._sample())
            return condition()

        return self._simulation.run_until(sample_and_check, within_s), steps

    def _sample(self) -> _Sample:
        simulation, aircraft = self._simulation, self._simulation.aircraft
        for contact in aircraft.contacts():  # the physics keeps no times
            self._touched_s.setdefault(contact, simulation.now_s)
        if simulation.now_s >= self._map_due_s - 1e-6:
            self._map_due_s += _MAP_PERIOD_S
            if len(voxels := simulation.drones[0].companion.mapped()):
                self._maps.append(Mapped(simulation.now_s, 0, voxels.astype(np.float32)))
        decisions = [drone.companion.setpoint for drone in simulation.drones]
        shielded = [bool(decision and decision.shielded) for decision in decisions]
        skills = [decision.skill if decision else -1 for decision in decisions]
        return aircraft.position.copy(), aircraft.tilt(), aircraft.yaw.copy(), shielded, skills


def _track(samples: Sequence[_Sample]) -> Track:
    return Track(*map(np.array, zip(*samples, strict=True)))


def _is_fault(event_text: str) -> bool:
    return event_text.startswith("fault:")
