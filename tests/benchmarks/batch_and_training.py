"""The batch simulator's whole step beside Embree only casting the same rays; its growth; and training's throughput.

    python tests/benchmarks/batch_and_training.py [--rounds 3] [--training-steps 100000] [--no-growth]

All in CPU time on one core. A step includes the policy, and is counted for one drone. Embree's
figure is for the images that a drone takes in a tick, on average over the fleet. Exits 1 unless the step is quicker.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import tyro
from lockstep import long_forest
from ray_casting import embree_us

from hacasdm_runtime.config.fleet import MAX_PAPER_DRONES, paper_fleet
from hacasdm_runtime.console import print_json
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_sitl.batch.evaluation import DRONES_AT_ONCE
from hacasdm_sitl.batch.pilots import PolicyPilot
from hacasdm_sitl.batch.simulator import Episode, Simulator
from hacasdm_sitl.world.courses import make_course
from hacasdm_trainer import training
from hacasdm_trainer.experience.roster import resized
from hacasdm_trainer.settings import Settings

TICKS = 180
FOREST = partial(make_course, "forest")


def loaded(fleet, worlds, lay_out):
    simulator = Simulator(worlds, len(fleet.drones))
    for seed in range(worlds):
        simulator.load(seed, Episode(lay_out(seed, fleet), fleet, seed))
    return simulator


def step_us(drones=5, lay_out=FOREST):
    """For one drone, with as many in the air as `eval` flies at once."""
    fleet = paper_fleet(drones) if drones <= MAX_PAPER_DRONES else resized(paper_fleet(), drones)
    worlds = max(DRONES_AT_ONCE // drones, 1)
    simulator, pilot = loaded(fleet, worlds, lay_out), PolicyPilot(load_bundle(), fleet, edge=False)
    began_s = time.thread_time()
    for _ in range(TICKS):
        simulator.step(pilot(simulator))
    return 1e6 * (time.thread_time() - began_s) / (TICKS * worlds * drones)


def rays_us(lay_out):
    """Embree's time for one drone's rays of a tick. A camera that is slower than the ticks skips some."""
    fleet = paper_fleet()
    periods = loaded(fleet, 1, lay_out).worlds.body["period"][0]
    cameras = [fleet.vehicle(index).camera for index in range(len(periods))]
    each_us = {camera: embree_us(lay_out(0, fleet), camera) for camera in set(cameras)}
    return np.mean([each_us[camera] / period for camera, period in zip(cameras, periods, strict=True)])


def training_rate(steps):
    with tempfile.TemporaryDirectory() as folder:
        start = training.start_run(Path(folder), Settings(paper_fleet(), steps), "a benchmark")
        return steps / training.train(Path(folder), start, threads=1).cpu_s


def main(rounds: int = 3, training_steps: int = 100_000, growth: bool = True):
    step_us(1)  # loads the kernels
    figures = {}
    for name in ("forest", "branches"):
        lay_out = partial(make_course, name)
        ours, theirs = np.median([(step_us(5, lay_out), rays_us(lay_out)) for _ in range(rounds)], axis=0)
        figures[name] = {"step_us": ours, "embree_us": theirs, "step_over_embree": ours / theirs}
    if growth:
        figures["hundred_over_twenty"] = step_us(100) / step_us(20)
        figures["long_over_short"] = step_us(5, long_forest) / step_us()
    if training_steps:
        figures["training_steps_a_cpu_second"] = training_rate(training_steps)
    print_json(figures)
    raise SystemExit(int(figures["forest"]["step_over_embree"] >= 1))


if __name__ == "__main__":
    tyro.cli(main)
