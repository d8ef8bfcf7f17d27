"""Tune HMAPF's gains by the cross-entropy method, for training's reward on `forest`.

It simulates about 1.2 million swarm steps. Run: python tests/benchmarks/hmapf_gains.py
"""

import numpy as np

from hacasdm_export.comparison.flying import fly
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_sitl.control.hmapf import AGILE_GAINS, SLOW_GAINS, FieldPilot, Gains

ROUNDS, CANDIDATES, KEPT, EPISODES = 12, 20, 5, 24
FIRST_SEED = 7_100_000  # apart from those that `compare` flies


def mean_return(log_gains, seeds):
    fleet = paper_fleet()
    pilot = FieldPilot(fleet, *(Gains(*row) for row in np.exp(log_gains)))
    return np.mean([episode.reward for episode in fly(pilot, fleet, seeds)])


def main():
    random = np.random.default_rng(0)
    centre = np.log([SLOW_GAINS, AGILE_GAINS])
    for number, spread in enumerate(np.geomspace(0.6, 0.15, ROUNDS)):
        seeds = range(FIRST_SEED + number * EPISODES, FIRST_SEED + (number + 1) * EPISODES)
        shared, own = random.normal(size=(CANDIDATES, 1, 7)), random.normal(size=(CANDIDATES, 2, 7))
        candidates = centre + spread * (0.8 * shared + 0.6 * own)
        returns = np.array([mean_return(candidate, seeds) for candidate in candidates])
        centre = candidates[np.argsort(-returns)[:KEPT]].mean(axis=0)
        print(f"median return {np.median(returns):.0f}, best {returns.max():.0f}:", np.exp(centre).round(2).tolist())


if __name__ == "__main__":
    main()
