"""Gusts, as both simulators blow them."""

import math

from hacasdm_runtime.jit import inlined

GUST_S = 2.0
"""How long a gust lasts: its correlation time."""


@inlined
def next_gust(gust: float, gust_mps: float, dt: float, normal: float) -> float:
    """Advance one horizontal axis of a gust whose RMS speed is `gust_mps`, given a standard normal draw."""
    kept = math.exp(-dt / GUST_S)
    return kept * gust + gust_mps * math.sqrt(0.5 * (1 - kept * kept)) * normal
