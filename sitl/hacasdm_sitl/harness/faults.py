"""Faults to inject, written `KIND:DRONE@TIME`."""

import re
from typing import NamedTuple

from hacasdm_runtime.config.fleet import Fleet
from hacasdm_runtime.errors import InputError

KINDS = (
    "radio", "camera", "gps-jump", "gps-loss", "accuracy", "lag", "battery", "pilot", "agent-kill", "reboot", "edge",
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

_SPELLING = re.compile(r"([a-z-]+):(all|\d{1,3})(?:@(\d{1,6}\.?\d*|\.\d+)s?)?", re.ASCII)


class Fault(NamedTuple):
    """`time_s` counts from the start of the route, except for a reboot: that happens on the ground, from power-on."""

    kind: str
    drone_id: int | None  # None: all of them
    time_s: float = 0.0

    def __str__(self) -> str:
        return f"{self.kind}:{self.drone_id or 'all'}@{self.time_s:g}"

    def victims(self, fleet: Fleet) -> list[int]:
        """The indices of the drones that it strikes."""
        return list(range(len(fleet.drones))) if self.drone_id is None else [fleet.index_of(self.drone_id)]


def parse_fault(text: str, fleet: Fleet) -> Fault:
    """Read `radio:3@8.5` or `edge:all`. Without a time, it strikes at once."""
    try:
        if not (found := _SPELLING.fullmatch(text.strip().lower().replace("_", "-"))):
            raise InputError("write KIND:DRONE@TIME, such as radio:3@8.5: a drone's id or `all`, and seconds")
        fault = Fault(found[1], None if found[2] == "all" else int(found[2]), float(found[3] or 0))
        if fault.kind not in KINDS:
            raise InputError(f"there is no fault {fault.kind!r}; there are {', '.join(KINDS)}")
        if fault.kind == "edge" and fault.drone_id is not None:
            raise InputError("the edge serves every drone: write edge:all")
        if fault.kind == "reboot" and fault.time_s > LATEST_REBOOT_S:
            raise InputError(f"the start waits for a reboot, so it must come within {LATEST_REBOOT_S:g} s")
        fault.victims(fleet)
    except InputError as error:
        raise InputError(f"--fault {text}: {error}") from None
    return fault
