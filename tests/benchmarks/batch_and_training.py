"""The batch simulator against VMAS `navigation`, its growth, and training's throughput, in CPU time on one core.

    pip install vmas && python tests/benchmarks/batch_and_training.py

Both simulators step 256 worlds of five, in turn, and neither's policy is timed.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import vmas
from lockstep import long_forest

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.console import print_json
from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_sitl.batch.pilots import PolicyPilot
from hacasdm_sitl.batch.simulator import Episode, Simulator
from hacasdm_sitl.world.courses import make_course
from hacasdm_trainer import training
from hacasdm_trainer.settings import Settings

WORLDS, TICKS = 256, 180


def vmas_rate():
    env = vmas.make_env("navigation", num_envs=WORLDS, n_agents=5, device="cpu", seed=0)
    actions = [torch.empty(WORLDS, 2).uniform_(-1, 1) for _ in range(5)]
    began_s = time.thread_time()
    for _ in range(TICKS):
        env.step(actions)
    return TICKS * WORLDS * 5 * env.world.dt / (time.thread_time() - began_s)


def batch_rate(drones=5, worlds=WORLDS, shield=True, lay_out=lambda seed, fleet: make_course("forest", seed, fleet)):
    """Drone-seconds a CPU-second."""
    fleet, simulator, spent_s = paper_fleet(drones), Simulator(worlds, drones), 0.0
    pilot = PolicyPilot(load_bundle(), fleet, edge=False)
    for seed in range(worlds):
        simulator.load(seed, Episode(lay_out(seed, fleet), fleet, seed, shield))
    for _ in range(TICKS):
        actions, began_s = pilot(simulator), time.thread_time()
        simulator.step(actions)
        spent_s += time.thread_time() - began_s
    return TICKS * worlds * drones * TICK_S / spent_s


def training_rate(steps=200_000):
    with tempfile.TemporaryDirectory() as folder:
        start = training.start_run(Path(folder), Settings(paper_fleet(), steps), "a benchmark")
        return steps / training.train(Path(folder), start, threads=1).cpu_s


def main():
    torch.set_num_threads(1)
    batch_rate(worlds=1)  # loads the kernels
    theirs, bare, whole = np.median([(vmas_rate(), batch_rate(shield=False), batch_rate()) for _ in range(3)], axis=0)
    rates = {"vmas": theirs, "batch_without_shield": bare, "batch": whole, "batch_over_vmas": bare / theirs}
    growth = {
        "twenty_over_five": 4 * whole / batch_rate(20, WORLDS // 4),
        "long_over_short": whole / batch_rate(lay_out=long_forest),
    }
    print_json(rates | growth | {"training_steps_a_cpu_second": training_rate()})


if __name__ == "__main__":
    main()
