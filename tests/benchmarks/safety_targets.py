"""The safety targets: every course, hostile actions, faults, real firmware and crowds, with no contact allowed.

    python tests/benchmarks/safety_targets.py [BUNDLE] [--share 0.1] [--only fault] [--arducopter PATH] [--px4 PATH]

`--share` scales each row's flights, and `--only` keeps the rows whose group or flags hold one of its words. Firmware is
flown only if its binary is given. Contacts are with anything, the ground included; `Fence` counts the flights that
crossed the fence. Exits 1 if there is any of either. Each failed row is followed by the command that flies it again.
"""

import math
import random
import shlex
import sys
import tempfile
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, get_args

import tyro
from answers import hacasdm, print_markdown
from msgspec.structs import replace

from hacasdm_runtime.config.fleet import PAPER_CLASSES, Drone, Fleet, paper_fleet
from hacasdm_runtime.config.fleet_file import dump_fleet
from hacasdm_runtime.config.formations import formation_slots
from hacasdm_runtime.config.spacing import FLYABLE_GAP_M
from hacasdm_sitl.harness.faults import EXCUSED
from hacasdm_sitl.world.courses import CourseName

DRONES = range(1, 6)
ROUTE_S = 17.0  # no flight of `forest` is over sooner
FAULT_FLIGHTS = 50
FAULT_VARIANTS = 5
"""A fault's flights are shared among this many drones and moments."""
VIBRATION_MPS2 = 1.7
MEANS = {"Success": ("team_success", ".1%"), "Time, s": ("time_s", ".1f"), "Formation, m": ("formation_error_m", ".2f")}
HEADER = "Flight", "Flights", "Contacts", "Fence", "Least gap, m", "Breaks", *MEANS


class Row(NamedTuple):
    group: str
    flights: int
    commands: list[str]
    """The flights are shared among these."""
    label: str = ""


def fault_row(label, strikes):
    """Each of `strikes` is flown at moments of its own."""
    chance = random.Random(label)
    faults = [f"{strikes[turn % len(strikes)]}@{chance.uniform(0, ROUTE_S):.1f}" for turn in range(FAULT_VARIANTS)]
    return Row("fault", FAULT_FLIGHTS, [f"sitl --autopilot mixed --fault {fault}" for fault in faults], label)


def fault_rows():
    for kind in EXCUSED:
        yield fault_row(f"sitl --fault {kind}:ONE", [f"{kind}:{drone}" for drone in DRONES])
    cuts = [f"link:{first}-{second}" for first, second in combinations(DRONES, 2)]
    for strike in (*(f"{kind}:all" for kind in (*EXCUSED, "edge")), *cuts):
        yield fault_row(f"sitl --fault {strike}", [strike])
    yield fault_row("sitl --fault link:SPLIT", ["link:1+2-3+4+5", "link:1+3-2+4+5", "link:2+5-1+3+4", "link:4-1+2+3+5"])


def write_fleets(folder):
    """50 drones in a grid, and the built-in five in a grid as close as a fleet file accepts."""
    fleet = paper_fleet()
    closest_m = 2 * max(vehicle.radius_m for vehicle in fleet.classes.values()) + FLYABLE_GAP_M
    slots = formation_slots("grid", len(DRONES), math.ceil(100 * closest_m) / 100).tolist()
    close = [replace(drone, slot_m=tuple(slot)) for drone, slot in zip(fleet.drones, slots, strict=True)]
    places = enumerate(formation_slots("grid", 50, 2.0).tolist())
    fifty = [Drone(index + 1, "high_res" if index < 20 else "low_res", tuple(slot)) for index, slot in places]
    for name, drones in (("fifty", fifty), ("closest", close)):
        (folder / f"{name}.toml").write_text(dump_fleet(Fleet(PAPER_CLASSES, tuple(drones))))
        yield name, shlex.quote(str(folder / f"{name}.toml"))


def rows(binaries, clouds, folder):
    worlds = [f"--course {name}" for name in get_args(CourseName)]
    worlds += [f"--cloud {shlex.quote(str(cloud))}" for cloud in clouds]
    for world in worlds:
        yield Row("course", 5000 if world == "--course forest" else 1000, [f"eval {world}"])
    for world in worlds:
        yield Row("course", 100, [f"sitl --autopilot mixed {world}"])
    for simulator, flights in (("eval", 500), ("sitl --autopilot mixed", 50)):
        for name in ("forest", "branches", "rough"):
            yield Row("hostile", flights, [f"{simulator} --controller hostile --course {name}"])
    yield from fault_rows()
    for name, binary in binaries.items():
        shaken = f"--vibration-mps2 {VIBRATION_MPS2}"
        for flights, flags in ((50, "--course forest"), (20, "--course branches"), (10, shaken)) if binary else ():
            command = f"sitl --firmware {shlex.quote(str(binary))} {flags}"
            yield Row("firmware", flights, [command], f"sitl --firmware {name} {flags}")
    fleets = dict(write_fleets(folder))
    for simulator in ("eval", "sitl --autopilot mixed"):
        for name, course in (("fifty", "forest"), ("closest", "empty"), ("closest", "forest")):
            flags = f"{simulator} --course {course} --fleet"
            yield Row("crowd", 100, [f"{flags} {fleets[name]}"], f"{flags} {name}.toml")


def fly(row, bundle, share, seed):
    """Each command that was flown, with its answer. No two of a row fly the same episode."""
    flights, first = math.ceil(share * row.flights), 1
    for place, command in enumerate(row.commands):
        if episodes := len(range(place, flights, len(row.commands))):
            name, *flags = shlex.split(command)
            words = [name, *[bundle] * (bool(bundle) and "hostile" not in flags), *flags]
            words += ["--seed", seed, "--first-episode", first, "--episodes", episodes]
            yield shlex.join(map(str, ["hacasdm", *words])), hacasdm(*words)
            first += episodes


def contacts_of(answer):
    return round(answer["collisions_per_episode"] * answer["episodes"])


def mean_of(answers, key):
    known = [answer for answer in answers if answer[key] is not None]
    return sum(one[key] * one["episodes"] for one in known) / (sum(one["episodes"] for one in known) or math.nan)


def main(
    bundle: Path | None = None,
    /,
    share: float = 1.0,
    only: tuple[str, ...] = ("",),
    seed: int = 5000,
    clouds: tuple[Path, ...] = (),
    arducopter: Path | None = None,
    px4: Path | None = None,
):
    unsafe = []

    def lines(folder):
        for row in rows({"arducopter": arducopter, "px4": px4}, clouds, folder):
            label = row.label or row.commands[0]
            if any(word in f"{row.group} {label}" for word in only):
                commands, answers = zip(*fly(row, bundle, share, seed), strict=True)
                flights = sum(answer["episodes"] for answer in answers)
                contacts, fence = list(map(contacts_of, answers)), [one["failures"].get("fence", 0) for one in answers]
                gap_m = min(math.inf if one["min_clearance_m"] is None else one["min_clearance_m"] for one in answers)
                breaks = sum(answer["invariant_breaks"] for answer in answers)
                means = (format(mean_of(answers, key), style) for key, style in MEANS.values())
                yield f"`{label}`", flights, sum(contacts), sum(fence), f"{gap_m:.2f}", breaks, *means
                for command, *faults in zip(commands, contacts, fence, strict=True):
                    if any(faults):
                        unsafe.append(command)
                        print(command, file=sys.stderr)

    folder = Path(tempfile.mkdtemp(prefix="hacasdm-fleets-"))  # kept, for the commands that name its files
    print_markdown(HEADER, lines(folder))
    raise SystemExit(bool(unsafe))


if __name__ == "__main__":
    tyro.cli(main)
