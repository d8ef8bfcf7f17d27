"""One episode, as an operator would fly it: preflight, start, the route with its faults, and the landing."""

import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.orders import Order
from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.model.bundle import Bundle
from hacasdm_sitl.harness.faults import EXCUSED, UNCONTROLLED, Fault, outvoted
from hacasdm_sitl.harness.recorder import Recorder
from hacasdm_sitl.harness.settings import Episode, Settings
from hacasdm_sitl.harness.simulation import Drone, Event, Simulation
from hacasdm_sitl.scoring.flight import Flight
from hacasdm_sitl.scoring.metrics import Score, score
from hacasdm_sitl.scoring.printing import explain
from hacasdm_sitl.world.scene import ground_down

READY_WITHIN_S = 120.0  # ArduCopter is armable 43 s after power-on
_REBOOT_SHOWS_S = 3.0
_FINDINGS_SETTLE_S = 1.0
_START_ATTEMPTS = 3
_SLOWEST_MPS = 0.3  # up or down
_GROUND_WORK_S = 45.0  # arming, waiting for the team, finding the ground and disarming
_FINDING_ROOM_S = 20.0
_DOWN_M = 0.5  # below this, an aircraft that its autopilot is landing without satellites counts as down
_UNDER_WAY = frozenset(phase for phase in Phase if Phase.ARMING <= phase <= Phase.ARRIVED)

Watcher = Callable[[Simulation, float], object]
"""Called ten times a second along the route, with the seconds since its start."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """What became of one episode."""

    flight: Flight
    """Its `position` runs from the start of the route until the drones without a fault begin to land."""
    score: Score
    landed: bool
    """Whether every drone that had to arrive then landed and disarmed."""
    events: tuple[Event, ...]
    start_s: float
    """When the route began, on the events' clock."""
    endings: dict[int, str]
    """Each drone's last event, by id."""
    warnings: tuple[str, ...]
    """What preflight warned of, and faults that came too late to strike."""
    logs: dict[int, bytes]
    """Each drone's tlog, by id."""
    aircraft: str
    """What flew."""
    simulated_s: float
    cpu_s: float
    not_struck: tuple[Fault, ...] = ()
    """The faults that were timed after the end of the route."""
    summary: dict[str, Any] = field(default_factory=dict)
    """From the pytest fixture: what `hacasdm sitl --json` prints for the whole run."""

    @property
    def passed(self) -> bool:
        """Whether the team succeeded, and landed."""
        return self.score.success and self.landed

    def __str__(self) -> str:
        verdict = "passed." if self.passed else f"failed: {explain(self.flight, self.score)}"
        return f"{verdict} At the end: {_grouped(self.endings.items())}"


def _grouped(remarks: Iterable[tuple[int, str]]) -> str:
    """Remarks about drones, each said once."""
    drones: dict[str, list[str]] = {}
    for drone, text in remarks:
        drones.setdefault(text, []).append(str(drone))
    return "; ".join(f"drone {', '.join(ids)} {text}" for text, ids in drones.items())


def fly_episode(episode: Episode, settings: Settings, bundle: Bundle, watch: Watcher | None = None) -> Outcome:
    """Fly and score one episode. A swarm that cannot pass preflight raises `InputError`, with the findings."""
    clock = time.perf_counter if settings.firmware else time.process_time  # firmware works in processes of its own
    started_cpu_s = clock()
    with closing(Simulation(episode, settings, bundle)) as simulation:
        advice = _start(simulation, [fault for fault in settings.faults if fault.kind == "reboot"])
        run = _Run(
            simulation, [fault for fault in settings.faults if fault.kind != "reboot"], watch, settings.keep_maps
        )
        run.fly()
    flight = run.flight()
    advice += [f"--fault {fault} did not strike: the route was over by then" for fault in run.waiting]
    return Outcome(
        flight=flight,
        score=score(flight),
        landed=not flight.not_landed,
        events=tuple(simulation.events),
        start_s=run.start_s,
        endings={drone: text for _, drone, text in sorted(simulation.events, key=lambda event: event.drone_id)},
        warnings=tuple(advice),
        logs=simulation.logs,
        aircraft=simulation.aircraft.description,
        simulated_s=simulation.now_s,
        cpu_s=clock() - started_cpu_s,
        not_struck=tuple(run.waiting),
    )


def _start(simulation: Simulation, reboots: list[Fault]) -> list[str]:
    """Wait for preflight to pass, and order the start. Returns what preflight warned of."""
    operator = simulation.operator
    for fault in sorted(reboots, key=lambda fault: fault.time_s):
        simulation.run(fault.time_s - simulation.now_s)
        simulation.inject(fault)
    simulation.run(_REBOOT_SHOWS_S if reboots else 0.0)
    if not simulation.run_until(lambda: operator.ready(simulation.now_s), READY_WITHIN_S):
        bars = [f"drone {drone}: {text}" for drone, blocking, text in operator.preflight(simulation.now_s) if blocking]
        raise InputError(f"the swarm did not pass preflight in {READY_WITHIN_S:g} s: {'; '.join(bars)}")
    simulation.run(_FINDINGS_SETTLE_S)
    advice = [f"drone {drone}: {text}" for drone, _, text in operator.preflight(simulation.now_s)]
    unstarted = operator.ids
    for _ in range(_START_ATTEMPTS):
        if unstarted:
            operator.order(Order.START, unstarted)
            simulation.run_until(lambda: operator.settled, READY_WITHIN_S)
            unstarted = [drone for drone, answer in operator.answers.items() if not answer.accepted]
    simulation.operator_listens = False
    return advice + [f"drone {drone} did not start: {operator.answers[drone].text}" for drone in unstarted]


class _Run:
    """The part of an episode that is in the air."""

    def __init__(self, simulation: Simulation, faults: list[Fault], watch: Watcher | None, keep_maps: bool) -> None:
        self.waiting = sorted(faults, key=lambda fault: fault.time_s)
        self.start_s = simulation.now_s
        self._simulation, self._watch = simulation, watch
        self._course, self._drones = simulation.episode.course, simulation.drones
        self._struck: list[Fault] = []
        self._excused: set[int] = set()
        self._uncontrolled: set[int] = set()
        self._landed_by_autopilot: set[int] = set()
        self._recorder = Recorder(simulation, keep_maps)

    def fly(self) -> None:
        simulation, recorder, heights = self._simulation, self._recorder, -self._course.route.waypoints[:, 2]
        under_way = recorder.take_off(
            lambda: any(drone.companion.phase == Phase.FLYING for drone in self._drones),
            _GROUND_WORK_S + heights[0] / _SLOWEST_MPS,
        )
        self.start_s = simulation.now_s
        while under_way and not self._route_is_over():
            elapsed_s = simulation.now_s - self.start_s
            self._strike(elapsed_s)
            if self._watch:
                self._watch(simulation, elapsed_s)
            recorder.fly_a_tick()
        if late := [drone.id for drone in self._judged().values() if drone.companion.phase in _UNDER_WAY]:
            simulation.operator.order(Order.LAND, late)
        recorder.land(self._all_are_down, _GROUND_WORK_S + _FINDING_ROOM_S + heights.max() / _SLOWEST_MPS)

    def flight(self) -> Flight:
        not_landed = {index for index, drone in self._judged().items() if drone.companion.phase != Phase.LANDED}
        return replace(
            self._recorder.flight(),
            excused=frozenset(self._excused),
            uncontrolled=frozenset(self._uncontrolled),
            not_landed=frozenset(not_landed - {index for index in self._landed_by_autopilot if self._is_down(index)}),
        )

    def _judged(self) -> dict[int, Drone]:
        """The drones that must arrive and land, by index: those without a fault, or all if each has one."""
        drones, struck = dict(enumerate(self._drones)), self._excused | self._uncontrolled
        return {index: drone for index, drone in drones.items() if index not in struck} or drones

    def _route_is_over(self) -> bool:
        flying = any(drone.companion.phase in _UNDER_WAY for drone in self._judged().values())
        return not flying or self._simulation.now_s - self.start_s > self._course.time_limit_s

    def _all_are_down(self) -> bool:
        phases = (drone.companion.phase for index, drone in enumerate(self._drones) if index not in self._uncontrolled)
        busy = any(Phase.ARMING <= phase <= Phase.LANDING for phase in phases)
        return not busy and all(map(self._is_down, self._landed_by_autopilot))

    def _is_down(self, index: int) -> bool:
        north, east, down = self._simulation.aircraft.position[index].tolist()
        return ground_down(self._course.scene, north, east) - down < _DOWN_M

    def _strike(self, elapsed_s: float) -> None:
        while self.waiting and self.waiting[0].time_s <= elapsed_s + 1e-6:
            self._simulation.inject(fault := self.waiting.pop(0))
            victims = fault.victims(self._simulation.site.fleet)
            self._excused.update(victims if fault.kind in EXCUSED else ())
            self._struck.append(fault)
            self._excused.update(outvoted(self._struck, self._simulation.site.fleet))
            self._uncontrolled.update(victims if fault.kind in UNCONTROLLED else ())
            self._landed_by_autopilot.update(victims if fault.kind == "gps-loss" else ())
