import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from map_rig import CELL_M, Map

from hacasdm_runtime.perception.distance_field import (
    DISTANCE_FIELD,
    REACH_CELLS,
    distance_at,
    mark_line,
    mark_occupied,
    mark_unseen,
    transform,
)
from hacasdm_runtime.perception.voxel_map import ALL_LAYERS, LAYERS, SIDE

REACH_M = REACH_CELLS * CELL_M


def field_of(mark, chart, top=-3.3, bottom=-2.7, line=None):
    field = np.zeros(1, DISTANCE_FIELD)[0]
    mark(field, chart.voxels, top, bottom)
    if line:
        mark_line(field, *line)
    transform(field)
    return field


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(1, 600))
def test_distances_are_those_to_the_nearest_occupied_voxel_of_the_slab(seed, count):
    chart, random = Map(), np.random.default_rng(seed)
    rows, columns, layers = random.integers((SIDE, SIDE, LAYERS), size=(count, 3)).T
    chart.voxels["occupied"][rows, columns] = 1 << layers
    field, points = field_of(mark_occupied, chart, -3.29, -2.71), chart.points("occupied")
    blocked = points[np.abs(points[:, 2] + 3) < 0.3, :2] @ (1, 1j)
    middles = (random.integers(-63, 62, (100, 2)) + 0.5) * CELL_M @ (1, 1j)
    for middle, anywhere in zip(middles, middles + CELL_M * random.random((100, 2)) @ (1, 1j), strict=True):
        assert distance_at(field, middle) == pytest.approx(np.abs(blocked - middle).min(initial=REACH_M), abs=1e-5)
        true_m = np.abs(blocked - anywhere).min(initial=REACH_M)
        assert true_m - 0.071 < distance_at(field, anywhere) < true_m + (0.005 if true_m > 0.3 else 0.03)


def test_one_voxel_that_is_not_free_blocks_its_column_for_the_slabs_that_reach_it():
    chart = Map()
    chart.voxels["free"] = ALL_LAYERS
    chart.voxels["free"][64, 64] ^= np.uint32(1 << 6)  # 3.3 to 3.45 m up
    assert distance_at(field_of(mark_unseen, chart, -3.31), 0.55 + 0.05j) == pytest.approx(0.5)
    assert distance_at(field_of(mark_unseen, chart, -3.29), 0.55 + 0.05j) == pytest.approx(REACH_M)


def test_all_beyond_the_window_is_unseen():
    chart = Map()
    chart.voxels["free"] = ALL_LAYERS
    field = field_of(mark_unseen, chart)
    assert [distance_at(field, place) for place in (6.05 + 0j, -6.05j, 7.0 + 0j, complex("nan"))] == pytest.approx(
        [0.3, 0.3, 0, 0]
    )
    assert distance_at(field_of(mark_unseen, chart, top=-4.4), 0j) == 0
    assert distance_at(field_of(mark_unseen, chart, bottom=0.5), 0j) == 0


@pytest.mark.parametrize("ends", [((-2, -3), (4, 1)), ((-900, 1), (700, -2))])
def test_a_marked_line_is_as_far_as_shapely_says(ends):
    field = field_of(mark_occupied, Map(), line=tuple(complex(*end) for end in ends))
    for place in np.random.default_rng(0).uniform(-4, 4, (300, 2)):
        true_m = min(shapely.LineString(ends).distance(shapely.Point(place)), REACH_M)
        assert distance_at(field, complex(*place)) == pytest.approx(true_m, abs=0.15)
