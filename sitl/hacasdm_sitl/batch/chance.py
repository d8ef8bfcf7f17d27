"""Random numbers from a world's own SplitMix64 state."""

from statistics import NormalDist

import numpy as np

from hacasdm_runtime.jit import Record, inlined

u64 = np.uint64

_QUANTILES = np.array([NormalDist().inv_cdf((k + 0.5) / 4096) for k in range(4096)], np.float32)


@inlined
def _draw(world: Record) -> np.uint64:
    world.random += u64(0x9E3779B97F4A7C15)
    bits = (world.random ^ (world.random >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)


@inlined
def uniform(world: Record) -> float:
    return np.int64(_draw(world) >> u64(11)) / 2.0**53


@inlined
def normal(world: Record) -> float:
    """A standard normal draw, in 4,096 equally likely steps out to 3.7."""
    return _QUANTILES[_draw(world) >> u64(52)]
