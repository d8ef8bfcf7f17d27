"""Picking the cheapest few of something, without allocating."""

import math

from hacasdm_runtime.jit import Record, inlined


@inlined
def clear_ranking(work: Record) -> None:
    for place in range(len(work.ranked)):
        work.ranked[place], work.ranks[place] = -1, math.inf


@inlined
def rank(work: Record, item: int, cost: float) -> None:
    """Keep in `work.ranked` the few cheapest items offered since `clear_ranking`, the cheapest first."""
    place = len(work.ranked) - 1
    if cost < work.ranks[place]:
        while place > 0 and cost < work.ranks[place - 1]:
            work.ranked[place], work.ranks[place] = work.ranked[place - 1], work.ranks[place - 1]
            place -= 1
        work.ranked[place], work.ranks[place] = item, cost
