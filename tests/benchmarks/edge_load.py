"""What `hacasdm edge serve` costs with a swarm in flight, and how long it takes to update them all on the ground.

    PYTHONPATH=tests python tests/benchmarks/edge_load.py [--drones 100]

Linux only, over TLS on loopback. The drones are stand-ins with real updaters in this process, and are not counted.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import tyro
from edge_rig import Field, next_version
from onboard_process import cpu_s, peak_mib
from rig import eventually
from swarm_stand_in import StandIn, grid_fleet, on_air, site_of

from hacasdm_runtime.model.bundle import load_bundle


def main(drones: int = 100, seconds: float = 20.0):
    with ExitStack() as stack:
        folder, shipped = Path(stack.enter_context(tempfile.TemporaryDirectory())), load_bundle()
        field = Field(folder, site_of(grid_fleet(drones)), "127.0.0.2")
        command = [sys.executable, "-m", "hacasdm_runtime", "edge", "serve", "--site", folder / "site"]
        edge = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(edge.terminate)
        edge.stdout.readline()
        team = [StandIn(field.site, drone.id, shipped, time.monotonic()) for drone in field.site.fleet.drones]
        updaters = [field.boot(drone.id) for drone in team]
        for updater in updaters:
            updater.quiet = False
            threading.Thread(target=updater.run, daemon=True).start()
            stack.callback(updater.stop)
        with on_air(field.site, team):
            eventually(lambda: all(drone.skills for drone in team))
            before_s, skills = cpu_s(edge), [len(drone.skills) for drone in team]
            time.sleep(seconds)
            result = {"flying_core_pct": 100 * (cpu_s(edge) - before_s) / seconds}
            rates = [(len(drone.skills) - had) / seconds for drone, had in zip(team, skills, strict=True)]
        result |= {"skills_hz": sum(rates) / drones, "least_skills_hz": min(rates)}

        for updater in updaters:
            updater.quiet = True
        release = field.publish(next_version(shipped)).fleet
        before_s, started_s = cpu_s(edge), time.monotonic()
        eventually(lambda: all(updater.ready for updater in updaters), 600)
        result |= {"bundle_mib": release.size / 2**20, "update_s": time.monotonic() - started_s}
        result |= {"update_edge_cpu_s": cpu_s(edge) - before_s, "peak_mib": peak_mib(edge)}
    print(json.dumps({name: round(value, 2) for name, value in result.items()}))


if __name__ == "__main__":
    tyro.cli(main)
