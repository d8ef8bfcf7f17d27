"""Memory over a simulated hour of five agents in flight, on a radio that loses and delays.

PYTHONPATH=tests python tests/benchmarks/onboard_hour.py [--bundle FILE]
"""

import gc
import json
import sys
from pathlib import Path

import numpy as np
import tyro
from rig import Rig, straight_site

from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.model.bundle import load_bundle


def resident_mib():
    return int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def main(bundle: Path | None = None, minutes: int = 60):
    length_m = 220.0 * minutes
    trees = np.array([(north, east, 0.3) for north in np.arange(10, length_m, 10) for east in (-4.5, 4.5)])
    rig = Rig(straight_site(5, length_m=length_m), "mixed", load_bundle(bundle), trees=trees)
    rig.loss, rig.delay_s = 0.05, 0.1
    rig.cruise()
    for minute in range(1, minutes + 1):
        rig.run(60)
        rig.on_air.clear()  # what the bench itself keeps
        for drone in rig.drones:
            assert drone.agent.phase == Phase.FLYING
            drone.sent.clear()
            drone.log.seek(0)
            drone.pilot.charge = 1.0
        gc.collect()
        if minute in (5, minutes // 2, minutes):
            flown_m = round(rig.drones[0].position[0])
            memory = {"resident_mib": round(resident_mib(), 2), "python_blocks": sys.getallocatedblocks()}
            print(json.dumps({"minute": minute, "flown_m": flown_m, **memory}))


if __name__ == "__main__":
    tyro.cli(main)
