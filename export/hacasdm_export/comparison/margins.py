"""HACASDM's margins over each rival, beside the paper's.

A margin is worked out for each seed, and its 95% interval is Student's over the seeds. Each seed has its own training
runs and its own episodes, so the interval covers the luck of both.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import msgspec

from hacasdm_export.comparison.records import Result, Row, Trial

RIVALS = ("hmapf", "hacvf", "happo", "hatd3", "haddpg", "planner")
PAPER = {
    "time": {"hmapf": 23.92, "hacvf": 15.69, "happo": 11.52, "hatd3": 28.63, "haddpg": 27.04},
    "stability": {"hmapf": 20.74, "hacvf": 25.34, "happo": 53.10, "hatd3": 65.27, "haddpg": 72.49},
    "integrity": {"hmapf": 14.65, "hacvf": 17.08, "happo": 20.59, "hatd3": 24.89, "haddpg": 36.15},
    "convergence": {"hacvf": 17.24, "hatd3": 28.38},
}
"""In per cent."""
CONVERGED = 0.95
FEWEST_PAIRS = 5
"""A seed in which the two methods finished fewer of the same episodes says nothing."""

_STUDENT_95 = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)  # by degrees of freedom, from 1


class _Measure(NamedTuple):
    trial: Trial
    field: str
    sign: int
    """1 where more is better."""
    perfect: Callable[[Row], float]


_MEASURES = {
    "time": _Measure("sweep", "time_s", -1, lambda row: row.least_time_s),
    "stability": _Measure("forest", "curvature", -1, lambda row: 0),
    "integrity": _Measure("forest", "integrity", 1, lambda row: 1),
    "formation error": _Measure("forest", "formation_error_m", -1, lambda row: 0),
}


class Estimate(msgspec.Struct, frozen=True):
    """A mean over seeds. One seed gives no interval."""

    mean: float
    low: float | None = None
    high: float | None = None


class Margin(msgspec.Struct, frozen=True):
    """By how many per cent HACASDM is better."""

    measure: str
    rival: str
    shield: bool
    ours: Estimate | None
    paper: float | None
    most: float | None
    """What a perfect flight would gain."""
    pairs: int
    """The episodes that both finished; for convergence, the seeds in which both gained."""
    verdict: str


def estimate(values: Sequence[float]) -> Estimate | None:
    if len(values) < 2:
        return Estimate(values[0]) if values else None
    half = _STUDENT_95[len(values) - 2] * stdev(values) / math.sqrt(len(values))
    return Estimate(fmean(values), fmean(values) - half, fmean(values) + half)


def converged_steps(curve: Sequence[tuple[int, float]]) -> int | None:
    """The first point at 95% of a run's own final gain in return; None if it gained nothing."""
    first, gain = curve[0][1], curve[-1][1] - curve[0][1]
    return next(steps for steps, value in curve if value - first >= CONVERGED * gain) if gain > 0 else None


def margins(results: Sequence[Result]) -> Iterator[Margin]:
    ours = {result.seed: result for result in results if result.name == "hacasdm"}
    duels = {rival: [(ours[one.seed], one) for one in results if one.name == rival] for rival in RIVALS}
    for shield in (True, False):
        for name in _MEASURES:
            for rival, seeds in duels.items():
                yield _flight_margin(name, rival, shield, seeds)
    for rival, seeds in duels.items():
        if seeds and seeds[0][1].curve:
            steps = [(converged_steps(own.curve), converged_steps(other.curve)) for own, other in seeds]
            gains = [100 * (1 - own / other) for own, other in steps if own and other]
            yield _judged("convergence", rival, True, gains, None, len(gains))


def _flight_margin(name: str, rival: str, shield: bool, seeds: list[tuple[Result, Result]]) -> Margin:
    measure, gains, perfect, count = _MEASURES[name], [], [], 0
    for own, other in seeds:
        pairs = [
            (ours, theirs)
            for ours, theirs in zip(own.rows, other.rows, strict=True)
            if (ours.trial, ours.shield) == (measure.trial, shield) and ours.success and theirs.success
        ]
        if len(pairs) >= FEWEST_PAIRS:
            own_mean, other_mean = (
                fmean(getattr(row, measure.field) for row in rows) for rows in zip(*pairs, strict=True)
            )
            gains.append(100 * measure.sign * (own_mean / other_mean - 1))
            perfect.append(100 * measure.sign * (fmean(measure.perfect(row) for row, _ in pairs) / other_mean - 1))
            count += len(pairs)
    return _judged(name, rival, shield, gains, fmean(perfect) if perfect else None, count)


def _judged(name: str, rival: str, shield: bool, gains: list[float], most: float | None, pairs: int) -> Margin:
    ours, paper = estimate(gains), PAPER.get(name, {}).get(rival)
    if ours is None:
        verdict = "too few to compare"
    elif paper is None:
        clear = ours.low is not None and ours.high is not None and ours.low * ours.high > 0
        verdict = ("better" if ours.mean > 0 else "worse") if clear else "no clear difference"
    elif ours.mean >= paper:
        verdict = "met" if ours.low is not None and ours.low >= paper else "met on average"
    else:
        verdict = "not met: out of reach" if most is not None and most < paper else "not met"
    return Margin(name, rival, shield, ours, paper, most, pairs, verdict)
