"""Faults to inject, written `KIND:DRONE@TIME`."""

import re
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.errors import InputError

KINDS = (
    "radio", "link", "camera", "gps-jump", "gps-loss", "accuracy", "lag", "battery", "pilot", "agent-kill", "reboot",
    "edge",
)  # fmt: skip
EXCUSED = ("radio", "camera", "gps-jump", "accuracy", "lag", "battery")
"""After these a drone need not arrive, but must still touch nothing."""
UNCONTROLLED = ("gps-loss", "pilot", "agent-kill")
"""After these its agent has no position or no control, and only the others are judged."""
IN_THE_AUTOPILOT = ("gps-jump", "gps-loss", "accuracy", "battery", "pilot", "reboot")

JUMP_M = 5.0
WITHOUT_RTK_M = 1.5
LAG_GROWTH = 0.04
"""Telemetry falls behind by this share of the time, as on a link that carries a little more than it can."""
LOW_CHARGE = 0.1
LATEST_REBOOT_S = 600.0

_SIDE = r"\d{1,3}(?:\+\d{1,3})*"
_SPELLING = re.compile(rf"([a-z-]+):(?:(all|\d{{1,3}})|({_SIDE})-({_SIDE}))(?:@(\d{{1,6}}\.?\d*|\.\d+)s?)?", re.ASCII)


class Fault(NamedTuple):
    """`time_s` counts from the start of the route, except for a reboot: that happens on the ground, from power-on."""

    kind: str
    drone_id: int | None  # None: all of them
    time_s: float = 0.0
    sides: tuple[tuple[int, ...], ...] = ()  # of a `link`, in place of `drone_id`: two sets of ids that are parted

    def __str__(self) -> str:
        sides = "-".join("+".join(map(str, side)) for side in self.sides)
        return f"{self.kind}:{sides or self.drone_id or 'all'}@{self.time_s:g}"

    def victims(self, fleet: Fleet) -> list[int]:
        """The indices of the drones that it strikes."""
        if self.sides:
            return [fleet.index_of(drone) for side in self.sides for drone in side]
        return list(range(len(fleet.drones))) if self.drone_id is None else [fleet.index_of(self.drone_id)]

    def cuts(self) -> list[tuple[int, ...]]:
        """Each pair of ids whose link it cuts."""
        return list(product(*self.sides)) if self.sides else []


def outvoted(faults: Iterable[Fault], fleet: Fleet) -> list[int]:
    """The indices of the drones that these faults' cuts leave without most of the fleet, even through a relay."""
    ids = [drone.id for drone in fleet.drones]
    linked = {drone: set(ids) for drone in ids}
    for first, second in (pair for fault in faults for pair in fault.cuts()):
        linked[first].discard(second)
        linked[second].discard(first)
    reached = [set[int]().union(*(linked[relay] for relay in linked[drone])) for drone in ids]
    votes = [2 * len(drones) + (ids[0] in drones) for drones in reached]  # the first drone breaks a tie
    return [index for index, count in enumerate(votes) if count <= len(ids)]


def parse_fault(text: str, fleet: Fleet) -> Fault:
    """Read `radio:3@8.5`, `link:1-3@5`, `link:1+2-3+4+5@5` or `edge:all`. Without a time, it strikes at once."""
    try:
        if not (found := _SPELLING.fullmatch(text.strip().lower().replace("_", "-"))):
            raise InputError("write KIND:DRONE@TIME, such as radio:3@8.5: a drone's id or `all`, and seconds")
        kind, drone, *named, time_s = found.groups()
        sides = tuple(tuple(map(int, side.split("+"))) for side in named if side)
        fault = Fault(kind, int(drone) if drone and drone != "all" else None, float(time_s or 0), sides)
        if fault.kind not in KINDS:
            raise InputError(f"there is no fault {fault.kind!r}; there are {', '.join(KINDS)}")
        if (fault.kind == "link") != bool(sides):
            raise InputError("a link, and only a link, has two ends: write link:1-3, or link:1+2-3+4+5 for a split")
        if sides and set(sides[0]) & set(sides[1]):
            raise InputError("a drone cannot be on both sides of a cut")
        if fault.kind == "edge" and fault.drone_id is not None:
            raise InputError("the edge serves every drone: write edge:all")
        if fault.kind == "reboot" and fault.time_s > LATEST_REBOOT_S:
            raise InputError(f"the start waits for a reboot, so it must come within {LATEST_REBOOT_S:g} s")
        fault.victims(fleet)
    except InputError as error:
        raise InputError(f"--fault {text}: {error}") from None
    return fault
