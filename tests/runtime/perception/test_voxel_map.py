import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from map_rig import HERE, Map

from hacasdm_runtime.perception.voxel_map import LAYERS, SIDE, assume_free, occupied_centres, translate


def scattered(seed):
    chart, random = Map(), np.random.default_rng(seed)
    for name in ("free", "occupied"):
        rows, columns, layers = random.integers((SIDE, SIDE, LAYERS), size=(300, 3)).T
        chart.voxels[name][rows, columns] = 1 << layers
    return chart


def as_set(points):
    return set(map(tuple, points.round(3).tolist()))


steps = st.one_of(st.sampled_from([0.0, -1.0, 1.0]), st.floats(-14, 14))


@given(st.integers(0, 99), steps, steps, st.one_of(st.just(0.0), st.floats(-6, 6)))
def test_rolling_keeps_each_voxel_where_it_is_and_makes_up_none(seed, north, east, down):
    chart, place = scattered(seed), np.add(HERE, (north, east, down))
    before = {name: chart.points(name) for name in ("free", "occupied")}
    chart.roll(place)
    for name, points in before.items():
        offsets = points - place
        near = (np.abs(offsets[:, :2]) < 5.5).all(axis=1) & (offsets[:, 2] > -1.0) & (offsets[:, 2] < 3.0)
        assert as_set(points[near]) <= as_set(chart.points(name)) <= as_set(points)


def test_what_has_left_the_window_is_unknown_on_coming_back():
    chart = scattered(0)
    for place in ((0, 0, -9), HERE):
        chart.roll(place)
    assert not len(chart.points("free"))


def test_a_map_moves_with_a_jump_of_the_estimate():
    chart = scattered(0)
    before = chart.points("occupied")
    translate(chart.voxels, 1.02 - 0.5j, 0.3)
    assert chart.points("occupied") == pytest.approx(before + np.array([1.0, -0.5, 0.3]))


def test_a_cylinder_that_is_assumed_free_is_no_wider_and_spares_what_has_been_seen_in_it():
    chart = Map()
    chart.voxels["occupied"][64 + 3, 64] = 1 << 9
    assume_free(chart.voxels, 0j, 1.0, -3.2, -2.8)
    free = chart.points("free")
    assert 0.97 < np.hypot(*free[:, :2].T).max() <= 1.0
    assert np.unique(free[:, 2]) == pytest.approx([-3.225, -3.075, -2.925, -2.775])
    assert len(free) == 4 * 316 - 1  # 316 middles of 0.1 m cells lie within a metre of a corner
    assert occupied_centres(chart.voxels) == pytest.approx(np.array([[0.35, 0.05, -2.925]]))
    assert chart.state(0.35, 0.05, -2.925) == "occupied"
