"""Training's throughput in one process and on one and two Ray workers, and how many workers are worth having.

    PYTHONPATH=tests python tests/benchmarks/ray_scaling.py [--rollouts 10] [--drones-at-once 1000]

Linux only. Each worker is a node of its own, in a network namespace with only loopback. Imitation and start-up are not
timed. The learner has one thread, and waits while the workers fly, so two workers need two free cores.
"""

import json
import time

import torch
import tyro
from ray_rig import call_isolated, cluster_of

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_trainer import checkpoint
from hacasdm_trainer.cloud.cluster import join_cluster
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.experience.source import LocalSource
from hacasdm_trainer.methods import make_learner
from hacasdm_trainer.settings import ROLLOUT_TICKS, Settings


def timed(source, settings, rollouts):
    """The median update of the shipped model, at full difficulty."""
    model = checkpoint.from_bundle(load_bundle()).model
    roster = Roster(settings, model.device)
    source.begin((1,), 1.0)
    learner, at_once = make_learner(model, settings, roster), source.at_once
    times_s = []
    for _ in range(rollouts // at_once + 1):
        began_s = time.perf_counter()
        flown, _ = source.collect(model, at_once)
        flown_s = time.perf_counter()
        learner.update(flown, 0.1)
        times_s.append((flown_s - began_s, time.perf_counter() - flown_s))
    fly_s, learn_s = torch.tensor(times_s[1:]).quantile(0.5, dim=0).tolist()
    steps = at_once * ROLLOUT_TICKS * roster.drones / len(settings.fleet.drones)
    return {
        "rollouts_at_once": at_once,
        "fly_s": round(fly_s, 3),
        "learn_s": round(learn_s, 3),
        "steps_per_s": round(steps / (fly_s + learn_s)),
        "learner_limit_steps_per_s": round(steps / learn_s),
        "rollout_mib": round(sum(column.nbytes for column in flown[0]) / 2**20, 1),
    }


def measure(rollouts, drones_at_once):
    torch.set_num_threads(1)
    settings = Settings(paper_fleet(), drones_at_once=drones_at_once)
    results = {"no Ray": timed(LocalSource(settings, Roster(settings, torch.device("cpu"))), settings, rollouts)}
    with cluster_of(0, 1) as nodes, join_cluster(nodes.address, settings) as cluster:
        results["one worker"] = timed(cluster, settings, rollouts)
        nodes.add_node(num_cpus=1)
        time.sleep(2)  # until the head shows its core as free
        results["two workers"] = timed(cluster, settings, rollouts)
    return results


def main(rollouts: int = 10, drones_at_once: int = 1000):
    print(json.dumps(call_isolated(measure, rollouts, drones_at_once), indent=2))


if __name__ == "__main__":
    tyro.cli(main)
