"""How many times faster than real time lockstep SITL flies on one core, MAVLink and agents included.

Only the route is timed, where every part is busy; with take-off and landing it is faster. Bare PyBullet, with the same
bodies and a few rays but no control or messages, is timed in the same run.
Run: python tests/benchmarks/lockstep.py [BUNDLE]
"""

import math
import time
from pathlib import Path

import numpy as np
import pybullet
import tyro

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.console import print_table
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_runtime.planning.route import Route
from hacasdm_sitl.harness.episode import fly_episode
from hacasdm_sitl.harness.settings import Episode, Settings
from hacasdm_sitl.world.courses import Course, make_course


def long_forest(seed, fleet, length_m=600):
    trees = np.random.default_rng(seed).uniform((6, -15, 0.05), (length_m - 6, 15, 0.5), (3 * length_m, 3))
    fence = np.array([(-10, -15), (length_m + 10, -15), (length_m + 10, 15), (-10, 15)], float)
    return Course("long", trees, Route([(0, 0, -3), (length_m, 0, -3)], fleet.slots()), (fence,), length_m)


def times_real_time(bundle, courses, fleet, autopilot):
    flown_s = cpu_s = 0.0
    for course in courses:
        marks = []

        def mark(_, time_s, marks=marks):
            marks.append((time_s, time.process_time()))

        fly_episode(Episode(course, fleet), Settings(autopilot=autopilot), bundle, mark)
        flown_s, cpu_s = flown_s + marks[-1][0] - marks[0][0], cpu_s + marks[-1][1] - marks[0][1]
    return flown_s / cpu_s


def bare_pybullet(course, seconds=20):
    """Five bodies held up by a force at 100 Hz, each casting only a level fan of 72 rays at 10 Hz."""
    client = pybullet.connect(pybullet.DIRECT)
    pybullet.setGravity(0, 0, -9.8)

    def body(mass, place, **shape):
        return pybullet.createMultiBody(
            mass, pybullet.createCollisionShape(**shape), -1, place, useMaximalCoordinates=1
        )

    for north, east, radius in course.trees:
        body(0, (north, east, 5), shapeType=pybullet.GEOM_CYLINDER, radius=radius, height=10)
    middle = course.route.waypoints.mean(axis=0)
    drones = [body(1, (middle[0] + k, middle[1], 3), shapeType=pybullet.GEOM_SPHERE, radius=0.2) for k in range(5)]
    fan = np.array([(10 * math.cos(angle), 10 * math.sin(angle), 0) for angle in np.linspace(-1.3, 1.3, 72)])
    start_s = time.process_time()
    for step in range(100 * seconds):
        for drone in drones:
            place, _ = pybullet.getBasePositionAndOrientation(drone)
            pybullet.applyExternalForce(drone, -1, (0, 0, 9.8), place, pybullet.WORLD_FRAME)
            if step % 10 == 0:
                pybullet.rayTestBatch([place] * 72, (place + fan).tolist())
        pybullet.stepSimulation()
    speed = seconds / (time.process_time() - start_s)
    pybullet.disconnect(client)
    return speed


def main(bundle: Path | None = None, /, episodes: int = 3):
    model, five, twenty = load_bundle(bundle), paper_fleet(5), paper_fleet(20)
    forests = [make_course("forest", seed, five) for seed in range(episodes)]
    times_real_time(model, forests[:1], five, "mixed")  # loads the kernels
    speeds = {
        f"5 drones, {kind}": times_real_time(model, forests, five, kind) for kind in ("ardupilot", "px4", "mixed")
    }
    speeds["20 drones, ardupilot"] = times_real_time(model, [make_course("forest", 0, twenty)], twenty, "ardupilot")
    speeds["5 drones, ardupilot, 600 m"] = times_real_time(model, [long_forest(0, five)], five, "ardupilot")
    speeds["bare PyBullet with rays"] = bare_pybullet(forests[0])
    usual = speeds["5 drones, ardupilot"]
    rows = [(name, f"{speed:.1f}", f"{usual / speed:.2f}") for name, speed in speeds.items()]
    print_table(rows, ("Flight", "Times real time", "Cost, against the first"))


if __name__ == "__main__":
    tyro.cli(main)
