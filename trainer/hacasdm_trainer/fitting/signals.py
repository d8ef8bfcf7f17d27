"""The radio's delay and loss, and the cameras' noise. Each is None where the logs hold too little to tell."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hacasdm_runtime.decision.layout import TICK_S
from hacasdm_runtime.perception.range_image import FULL_RANGE, RangeImage
from hacasdm_runtime.planning.formation import SILENCE_S
from hacasdm_trainer.fitting.logs import FlightLog

_FEWEST_SAMPLES = 100
_MOST_BINS = 2_000_000  # of images that are looked at
_THIRD_DIFFERENCE = np.array([-1.0, 3.0, -3.0, 1.0]) / np.sqrt(20)  # of white noise, it keeps the deviation
_MEDIAN_OF_NORMAL = 0.6745


def fit_radio(logs: Sequence[FlightLog]) -> tuple[float, float] | None:
    """The median delay of peers' states, and the share that never came. A peer that falls silent counts for neither."""
    delays_s, ticks_apart = [], []
    for log in logs:
        last_s: dict[int, float] = {}
        for heard in (heard for tick in log.ticks for heard in tick.heard):
            delays_s.append(heard.received_s - heard.sent_s)
            if (gap_s := heard.sent_s - last_s.get(heard.peer, -np.inf)) < SILENCE_S:
                ticks_apart.append(max(round(gap_s / TICK_S), 1))
            last_s[heard.peer] = heard.sent_s
    if len(ticks_apart) < _FEWEST_SAMPLES:
        return None
    return float(np.median(delays_s)), 1 - len(ticks_apart) / sum(ticks_apart)


def fit_range_noise(images: Sequence[RangeImage]) -> float | None:
    """The deviation of a range as a share of it, from how rough each surface looks. A trunk's own curve cancels."""
    spaced = images[:: 1 + sum(image.codes.size for image in images) // _MOST_BINS]
    middles = np.concatenate([np.empty((0, 4)), *map(_smooth_runs, spaced)])
    if len(middles) < _FEWEST_SAMPLES:
        return None
    codes = middles.mean(axis=1)
    deviation = np.median(abs(middles @ _THIRD_DIFFERENCE) / codes) / _MEDIAN_OF_NORMAL
    rounding = np.median(1 / (12 * codes**2))
    return float(np.sqrt(max(deviation**2 - rounding, 0.0)))


def _smooth_runs(image: RangeImage) -> np.ndarray:
    """[K, 4] codes of neighbouring bins in a row that lie well inside one surface."""
    runs = sliding_window_view(image.codes, 6, axis=1)
    nearest, farthest = runs.min(axis=2), runs.max(axis=2)
    one_surface = (farthest < 0.9 * FULL_RANGE) & (farthest < 1.3 * nearest) & (nearest > 0.1 * FULL_RANGE)
    return runs[one_surface][:, 1:-1]  # a trunk falls away steeply at its edges
