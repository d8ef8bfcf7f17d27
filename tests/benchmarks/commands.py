"""What each command and documented function costs, on small and large inputs: the tables of docs/speed.md.

    python tests/benchmarks/commands.py [--cold] [--only WORD]

Linux only. Every command is a process of its own, held to one core, and timed by the CPU time that it used.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import tyro

from hacasdm_runtime.agent.depth import Pinhole, depth_to_scan
from hacasdm_runtime.config.fleet import PAPER_CLASSES, Drone, Fleet, paper_fleet
from hacasdm_runtime.config.fleet_file import dump_fleet
from hacasdm_runtime.config.formations import formation_slots
from hacasdm_runtime.config.keys import generate_keys
from hacasdm_runtime.config.site import make_site
from hacasdm_runtime.config.site_file import load_site
from hacasdm_runtime.config.site_writer import save_site
from hacasdm_runtime.config.treemap import load_tree_map
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_runtime.planning.route import Route
from hacasdm_sitl.batch.evaluation import fly_episodes
from hacasdm_sitl.batch.pilots import PolicyPilot
from hacasdm_sitl.batch.simulator import Episode
from hacasdm_sitl.harness.episode import fly_episode
from hacasdm_sitl.harness.settings import Episode as SitlEpisode
from hacasdm_sitl.harness.settings import Settings
from hacasdm_sitl.report.page import write_report
from hacasdm_sitl.scoring.metrics import score, summarise
from hacasdm_sitl.world.courses import make_course, tree_map_course

COMMANDS = [  # what it is given, and its arguments. A row may read what an earlier one wrote
    ("", "--help"),
    ("", "sitl --help"),
    ("Five drones", "init {fresh}"),
    ("50 drones", "init {fresh} --fleet fifty.toml"),
    ("A site with a 2 km route", "check long --out map.svg"),
    ("50,000 trees", "check stems.csv --out map.svg"),
    ("", "doctor"),
    ("", "bench"),
    ("One episode of one drone", "eval --drones 1 --episodes 1"),
    ("200 episodes of five", "eval"),
    ("20 episodes of 50", "eval --fleet fifty.toml --episodes 20"),
    ("Eight of 2 km through 50,000 trees, with a report", "eval --trees stems.csv --episodes 8 --out report"),
    ("Five drones, with a report", "demo --out demo"),
    ("One drone", "sitl --drones 1"),
    ("50 drones", "sitl --fleet fifty.toml"),
    ("Five drones, 2 km through 50,000 trees", "sitl --trees stems.csv"),
    ("One log of the demo", "replay demo/drone-1.tlog"),
    ("An hour's log with four peers, flown again", "replay hour.tlog"),
    ("The same without its header, as a ground station's", "replay headless-hour.tlog"),
]
COLD = ["doctor", "eval --episodes 1", "demo --out demo"]


def write_inputs():
    names = ["high_res"] * 20 + ["low_res"] * 30
    slots = formation_slots("grid", 50, 2.0).tolist()
    drones = tuple(Drone(index + 1, name, tuple(slots[index])) for index, name in enumerate(names))
    Path("fifty.toml").write_text(dump_fleet(Fleet(PAPER_CLASSES, drones)))
    stems = np.random.default_rng(7).uniform((0, 0, 10), (250, 2000, 100), (50_000, 3))  # as dense as `forest`
    np.savetxt("stems.csv", stems, "%.2f", ",", header="x,y,dbh_cm", comments="")
    fleet, fence = paper_fleet(), [(-20, -20), (1020, -20), (1020, 1020), (-20, 1020)]
    route = Route([(0, 0, -3), (1000, 0, -3), (1000, 1000, -3)], fleet.slots())
    save_site(make_site(fleet, route, [fence], generate_keys()[0]), Path("long"))


@cache
def write_hour_logs():
    """Five drones fly through a thin wood until the hour is up, which is longer than an emulated battery lasts."""

    def recharge(simulation, _):
        for autopilot in simulation.aircraft.autopilots:
            autopilot.charge = 1.0

    fleet, trees = paper_fleet(), np.random.default_rng(7).uniform((0, -15, 0.05), (15_000, 15, 0.5), (5000, 3))
    course = replace(tree_map_course(trees, 0, fleet), time_limit_s=3600)
    outcome = fly_episode(SitlEpisode(course, fleet), Settings(), load_bundle(), recharge)
    assert outcome.simulated_s > 3600, outcome
    Path("hour.tlog").write_bytes(outcome.logs[1])
    Path("headless-hour.tlog").write_bytes(outcome.logs[1][10_000:])


def cost(arguments, kernels=None):
    """CPU seconds and peak MiB. Exit status 1 is a flight that failed, which costs as much as any other."""
    command = [sys.executable, "-m", "hacasdm_runtime", *arguments.format(fresh=time.monotonic_ns()).split()]
    # Through a small process: the peak of a child of this one would count all that this one holds.
    measure = (
        "import os, subprocess, sys\n"
        "_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)\n"
        "print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    variables = os.environ | ({"HACASDM_CACHE": kernels} if kernels else {})
    done = subprocess.run(
        [sys.executable, "-S", "-c", measure, *command], env=variables, capture_output=True, text=True
    )
    status, cpu_s, peak_mib = map(float, done.stdout.split())
    if status not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(f"hacasdm {arguments} ended with {status:g}: {done.stderr}")
    return cpu_s, peak_mib


def least_cost(arguments):
    """A short command counts at the cheapest of three runs."""
    first = cost(arguments)
    return min(first, cost(arguments), cost(arguments)) if first[0] < 2 else first


def functions():
    fleet, bundle, stems = paper_fleet(), load_bundle(), load_tree_map("stems.csv").trees
    courses = {"60 m": make_course("forest", 0, fleet), "2 km, 50,000 trees": tree_map_course(stems, 0, fleet)}
    depth = np.random.default_rng(0).uniform(0.5, 12, (480, 640)).astype(np.float32)
    lens, camera = Pinhole(385, 385, 319.5, 239.5), PAPER_CLASSES["low_res"].camera
    yield "load_bundle", "The shipped one", load_bundle
    yield "Bundle.policy", "", partial(bundle.policy, "low_res")
    yield "load_site", "A 2 km route", partial(load_site, "long")
    yield "load_tree_map", "50,000 trees", partial(load_tree_map, "stems.csv")
    yield "depth_to_scan", "640 × 480 pixels", partial(depth_to_scan, depth, lens, 0.1, -0.1, camera)
    for size, course in courses.items():
        (flight,) = fly_episodes([Episode(course, fleet, 0)], PolicyPilot(bundle, fleet))
        yield "score", size, partial(score, flight)
        yield "write_report", size, partial(write_report, Path("page.html"), [flight], summarise([score(flight)]), {})


def cpu_ms(function):
    start_s = time.process_time()
    function()
    return 1000 * (time.process_time() - start_s)


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main(cold: bool = False, only: str = ""):
    """Print the tables, as Markdown.

    Args:
        cold: Also time first runs, each with an empty cache of kernels.
        only: Keep to the commands that have this in them.
    """
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs()
        for arguments in COLD:  # compiles what the user's cache lacks
            cost(arguments)
        row("Command", "Input", "CPU, s", "Peak, MiB")
        row(*["---"] * 4)
        for given, arguments in COMMANDS:
            if only in arguments:
                if "hour" in arguments:
                    write_hour_logs()
                cpu_s, peak_mib = least_cost(arguments)
                name = arguments if "--help" in arguments else arguments.split()[0]
                row(f"`{name}`", given, f"{cpu_s:.2f}" if cpu_s < 1 else f"{cpu_s:.1f}", f"{peak_mib:.0f}")
        for number, arguments in enumerate(COLD if cold else []):
            cpu_s, peak_mib = cost(arguments, f"{folder}/cache{number}")
            row(f"`{arguments.split()[0]}`", "With no kernel compiled yet", f"{cpu_s:.0f}", f"{peak_mib:.0f}")
        if not only:
            print()
            row("Function", "Input", "CPU, ms")
            row(*["---"] * 3)
            for name, given, function in functions():
                row(f"`{name}`", given, f"{min(cpu_ms(function) for _ in range(3)):.1f}")


if __name__ == "__main__":
    tyro.cli(main)
