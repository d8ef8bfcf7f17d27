"""Flying two bundles through the same episodes, and telling whether one is better."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.model.bundle import Bundle
from hacasdm_sitl.batch.evaluation import fly_episodes
from hacasdm_sitl.batch.pilots import PolicyPilot
from hacasdm_sitl.batch.simulator import Episode
from hacasdm_sitl.scoring.metrics import Score, score, summarise

SURE = 2.0
"""A difference counts once it is this many standard errors."""
WORTHWHILE = 0.02
"""And, for formation error and time, this share of the old figure."""

_FIGURES = ("episodes", "team_success", "collisions_per_episode", "formation_error_m", "time_s")


@dataclass(frozen=True)
class Trial:
    """One bundle's episodes. It is compared only with a trial of the same episodes."""

    scores: Sequence[Score]

    @property
    def failed(self) -> NDArray[np.float64]:
        return np.array([not episode.success for episode in self.scores], float)

    @property
    def errors_m(self) -> NDArray[np.float64]:
        return np.array([episode.formation_error_m for episode in self.scores])

    def figures(self) -> dict[str, float]:
        summary = summarise(self.scores)
        return {name: summary[name] for name in _FIGURES}

    def fails_less_than(self, old: "Trial") -> bool:
        return _surely_lower(self.failed, old.failed, 0.0)

    def no_worse_than(self, old: "Trial") -> bool:
        """It fails no more often, and is neither surely looser in formation nor surely slower."""
        both = (self.failed + old.failed) == 0
        times_s, old_times_s = (np.array([episode.time_s for episode in one.scores])[both] for one in (self, old))
        looser = _surely_lower(old.errors_m, self.errors_m, WORTHWHILE)
        slower = _surely_lower(old_times_s, times_s, WORTHWHILE)
        return bool(self.failed.sum() <= old.failed.sum()) and not looser and not slower

    def beats(self, old: "Trial") -> bool:
        """It surely fails less, whatever that costs; or it is no worse, and surely tighter in formation."""
        tighter = _surely_lower(self.errors_m, old.errors_m, WORTHWHILE)
        return self.fails_less_than(old) or (tighter and self.no_worse_than(old))


def fly_trial(bundle: Bundle, episodes: Sequence[Episode], handled: bool = True) -> Trial:
    """Fly the bundle's networks and, if `handled`, with its handling."""
    handling = bundle.manifest.handling if handled else {}
    planned = (replace(episode, handling=handling) for episode in episodes)
    return Trial([score(flight) for flight in fly_episodes(planned, PolicyPilot(bundle, episodes[0].fleet))])


def _surely_lower(new: NDArray, old: NDArray, least_share: float) -> bool:
    """By a paired test, so that a hard episode counts against neither."""
    gains = old - new
    if len(gains) < 2:
        return False
    return bool(gains.mean() > max(SURE * gains.std(ddof=1) / np.sqrt(len(gains)), least_share * old.mean()))
