import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.geometry import bearing
from hacasdm_runtime.perception.range_image import CLEAR, UNKNOWN, quantise, sight_m


def test_range_codes():
    ranges = [0, 0.04, 5, 10, 10.1, np.inf, np.nan, -1]
    assert quantise(ranges, 10).tolist() == [0, 1, 125, 250, CLEAR, CLEAR, UNKNOWN, UNKNOWN]


def test_sight_ends_where_the_thinnest_obstacle_is_missed_or_at_the_cameras_range():
    assert sight_m(6.0, math.radians(3), 0.1) == pytest.approx(1.91 - 0.05, abs=0.005)  # its axis is at 1.91 m
    assert sight_m(6.0, math.radians(3), 0.5) == 6.0


@given(st.floats(-100, 100), st.floats(-100, 100))
def test_bearing_is_atan2(north, east):
    if math.hypot(north, east) > 1e-6:
        assert abs(math.remainder(bearing(north, east) - math.atan2(east, north), math.tau)) < 7e-4
