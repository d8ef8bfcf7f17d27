"""When one bundle counts as better than another."""

from types import SimpleNamespace

import numpy as np
import pytest

from hacasdm_export.tuning.trials import Trial

HARDNESS = np.linspace(0.5, 1.5, 100)


def trial(failed=(), error_m=0.3, time_s=20.0):
    rows = enumerate(zip(error_m * HARDNESS, time_s * HARDNESS, strict=True))
    return Trial([SimpleNamespace(success=k not in failed, formation_error_m=e, time_s=t) for k, (e, t) in rows])


@pytest.mark.parametrize(
    ("new", "beats", "no_worse"),
    [
        (trial(range(10)), False, True),
        (trial(range(7)), False, True),  # three fewer failures are 1.75 standard errors
        (trial(range(6)), True, True),
        (trial(range(50, 56)), False, True),  # as few, but in other episodes
        (trial(error_m=0.6, time_s=30.0), True, False),
        (trial(range(10), error_m=0.29), True, True),
        (trial(range(10), error_m=0.297), False, True),
        (trial(range(10), error_m=0.31), False, False),
        (trial(range(11), error_m=0.1), False, False),
        (trial(range(10), error_m=0.1, time_s=20.2), True, True),
        (trial(range(10), error_m=0.1, time_s=21.0), False, False),
    ],
)
def test_against_a_bundle_that_fails_ten_episodes(new, beats, no_worse):
    old = trial(range(10))
    assert (new.beats(old), new.no_worse_than(old)) == (beats, no_worse)
