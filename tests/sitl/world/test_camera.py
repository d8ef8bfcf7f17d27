import math
from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.perception.range_image import COLUMNS, ROWS, SECTORS
from hacasdm_sitl.world.camera import cast_image, draw_drone
from hacasdm_sitl.world.courses import make_course
from hacasdm_sitl.world.gaps import gap_to_scene
from hacasdm_sitl.world.scene import Ground, ground_down, pack_scene

RANGE_M, SIXTY = 10.0, math.radians(60)
HERE, LEVEL = (0.0, 0.0, -3.0), (0.0, 0.0, 0.0)
FINE = 8  # of Embree's rays, across and down each bin


def image(scene, position=HERE, attitude=LEVEL, view_deg=90.0, thinnest_deg=0.0, vertical=SIXTY, range_m=RANGE_M):
    out = np.full(ROWS * COLUMNS if vertical else SECTORS, np.nan, np.float32)
    cast_image(scene, position, attitude, math.radians(view_deg), vertical, range_m, math.radians(thinnest_deg), out)
    return out.reshape(ROWS, COLUMNS) if vertical else out


def world(name):
    if name != "points":
        course = make_course(name, 1, paper_fleet())
        near = np.abs(course.limbs[:, :2] - course.route.waypoints[:, :2].mean(axis=0)).max(axis=1) < 20
        return replace(course, limbs=course.limbs[near])
    course = make_course("empty", 1, paper_fleet())
    points = course.route.waypoints.mean(axis=0) + np.random.default_rng(0).normal(0, (5, 5, 1), (1500, 3))
    return replace(course, points=points.astype(np.float32))


def poses(course, count, spread_m):
    random = np.random.default_rng(0)
    while count:
        north, east = course.route.waypoints[:, :2].mean(axis=0) + random.uniform(-spread_m, spread_m, 2)
        position = north, east, ground_down(course.scene, north, east) - random.uniform(0.5, 5)
        if gap_to_scene(course.scene, position, position, 0.1, 1.0) > 0:
            count -= 1
            yield position, tuple(random.uniform(-1, 1, 3) * (0.5, 0.5, math.pi))


def least_in_squares(values, side, step):
    return sliding_window_view(values, (side, side))[::step, ::step].min(axis=(2, 3))


@pytest.mark.parametrize("name", ["forest", "branches", "slope", "saplings", "gate", "traps", "points"])
def test_each_bin_holds_the_nearest_range_that_embree_finds_in_it(name):
    pytest.importorskip("embreex")
    from embree_world import EmbreeWorld, rays

    course = world(name)
    embree, nearer = EmbreeWorld(course, sides=48), []
    rows, columns = (np.arange(-FINE, FINE * (bins + 1) + 1) / (FINE * bins) for bins in (ROWS, COLUMNS))
    for number, (position, attitude) in enumerate(poses(course, 24, 8.0)):
        view_deg = (85.0, 150.0, 360.0)[number % 3]
        ours = image(course.scene, position, attitude, view_deg)
        theirs = embree.cast(*rays(position, attitude, math.radians(view_deg), SIXTY, rows, columns))
        theirs = theirs.reshape(len(rows), len(columns))
        inside = least_in_squares(theirs[FINE:-FINE, FINE:-FINE], FINE + 1, FINE)
        assert (ours <= inside + 0.01)[inside < RANGE_M - 0.01].all()  # nothing is missed, or put too far
        if view_deg < 360:  # nothing is made up: it is in that bin or the next, unless it slipped between the rays
            seen, about = np.isfinite(ours), least_in_squares(theirs, 3 * FINE + 1, FINE)
            assert (ours >= 0.95 * about - 0.05)[seen].mean() > 0.99 if seen.any() else True
            nearer += (inside - ours)[seen].tolist()
    assert len(nearer) > 5000 and np.median(nearer) < (0.1 if name == "slope" else 0.03)


def test_sharp_ridges_are_put_at_most_2_percent_too_far():
    pytest.importorskip("embreex")
    from embree_world import EmbreeWorld, rays

    course = make_course("empty", 1, paper_fleet())
    north, east = np.mgrid[-60:60, -60:60]
    ridges = np.abs(north % 8 - 4) * 0.3 + np.abs(east % 6 - 3) * 0.2
    course = replace(course, ground=Ground(-60.0, -60.0, 1.0, ridges))
    embree, (rows, columns) = EmbreeWorld(course), (np.linspace(0, 1, FINE * bins + 1) for bins in (ROWS, COLUMNS))
    for position, attitude in poses(course, 12, 8.0):
        theirs = embree.cast(*rays(position, attitude, math.radians(150), SIXTY, rows, columns))
        inside = least_in_squares(theirs.reshape(len(rows), -1), FINE + 1, FINE)
        assert (image(course.scene, position, attitude, 150.0, range_m=20.0) <= 1.02 * inside)[inside < 19].all()


def test_the_ground_by_hand():
    level, dipped = image(pack_scene()), image(pack_scene(), attitude=(0.0, -SIXTY / 2, 0.0))
    assert level[-1] == pytest.approx(3 / math.sin(SIXTY / 2), abs=0.02) and np.isinf(level[:18]).all()
    assert dipped[-1, 32] == pytest.approx(3 / math.sin(SIXTY), abs=0.02)
    rolled = image(pack_scene(), attitude=(0.3, 0.0, 0.0))
    assert rolled[-1, -1] < level[-1, 0] < rolled[-1, 0]  # the right side is down


@pytest.mark.parametrize(
    "solids",
    [{"trees": [(0, 0, 0.05)]}, {"limbs": [(0, -1, -3, 0, 1, -3, 0.05)]}, {"blocks": [(0, 0, -3, 0.05, 0.05, 2, 0)]}],
)
@pytest.mark.parametrize("vertical", [SIXTY, 0.0])
def test_a_solid_is_missed_until_it_looks_wide_enough(solids, vertical):
    # 0.1 m fills 3 degrees at 1.91 m.
    scene, lens = pack_scene(**solids), {"thinnest_deg": 3.0, "vertical": vertical, "range_m": 5.0}
    assert image(scene, (-1.85, 0.0, -3.0), **lens).min() == pytest.approx(1.8, abs=2e-3)
    assert image(scene, (-1.95, 0.0, -3.0), **lens).min() == math.inf


def test_a_dense_scan_is_drawn_no_farther_than_it_is_and_at_most_3_percent_nearer():
    wall = np.mgrid[2:3, -0.5:0.5:0.004, -3.5:-2.5:0.004].reshape(3, -1).T
    middle = image(pack_scene(points=wall), thinnest_deg=0.8)[10:14, 30:34]
    assert (middle <= 1.98).all() and (middle >= 0.97 * 1.975).all()
    assert image(pack_scene(points=wall), thinnest_deg=3.0)[:18].min() == math.inf  # each ball is seen to 0.93 m


@pytest.mark.parametrize("bearing", [0.5, math.pi])
def test_a_drone_is_a_sphere_and_may_lie_across_the_seam(bearing):
    out = image(pack_scene(), view_deg=360.0, range_m=5.0)
    centre, lens = (2 * math.cos(bearing), 2 * math.sin(bearing), -3.0), (math.tau, SIXTY, 5.0, 0.0)
    draw_drone(centre, 0.2, HERE, LEVEL, *lens, out.reshape(-1))
    rows, columns = np.nonzero(np.isfinite(out))  # it fills 5.74 degrees each way; bins are 5.625 by 2.5
    assert out.min() == pytest.approx(1.8, abs=1e-3) and set(rows) == set(range(9, 15))
    assert set(columns) == ({36, 37, 38} if bearing < 1 else {62, 63, 0, 1})


def test_a_planar_scan_is_level_and_shows_only_its_own_height():
    scene = pack_scene(limbs=[(2, -1, -3.5, 2, 1, -3.5, 0.1)], blocks=[(5, 0, -5, 0.1, 9, 3, 0)], points=[(1, 0, -1)])
    nearest = [image(scene, (0.0, 0.0, down), (0.4, 0.4, 0.0), vertical=0.0).min() for down in (-3.5, -3, -1.5, -1)]
    assert nearest == pytest.approx([1.9, 4.9, math.inf, 0.975], abs=2e-3)
    out = image(scene, vertical=0.0)
    draw_drone((1.0, 0.0, -3.0), 0.2, HERE, LEVEL, math.pi / 2, 0.0, RANGE_M, 0.0, out)
    assert out[[0, 35]] == pytest.approx([4.9 / math.cos(math.radians(43.75)), 4.9], abs=2e-3)


@given(st.floats(1, 9), st.floats(-4, 4), st.floats(0.05, 0.5), st.floats(-4, 4), st.sampled_from([85, 150, 360]))
def test_planar_ranges_are_shapelys(distance, angle, radius, yaw, view_deg):
    centre = (distance * math.cos(angle), distance * math.sin(angle))
    ranges = image(pack_scene([(*centre, radius)]), HERE, (0.0, 0.0, yaw), view_deg, vertical=0.0)
    edges = yaw + np.radians(np.linspace(-0.5, 0.5, 73) * view_deg)

    def nearest(sector, grown):
        far = [(20 * math.cos(edge), 20 * math.sin(edge)) for edge in edges[sector : sector + 2]]
        seen = shapely.Polygon([(0, 0), *far]) & shapely.Point(centre).buffer(radius + grown)
        return math.inf if seen.is_empty else seen.distance(shapely.Point(0, 0))

    for sector in range(72):
        assert nearest(sector, 0.015) <= ranges[sector] <= nearest(sector, -0.015)


@pytest.mark.parametrize("position", [(math.nan, 0.0, -3.0), (1e30, -math.inf, 0.0), (0.0, 0.0, 5.0)])
def test_a_camera_that_is_lost_or_upside_down_reads_and_writes_only_its_own_arrays(position):
    scene = replace(world("slope"), points=np.ones((40, 3), np.float32), blocks=world("gate").blocks).scene
    for attitude in (LEVEL, (math.pi, 0.0, 0.0), (math.nan,) * 3):
        out = np.full(3 * ROWS * COLUMNS, -7, np.float32).reshape(3, -1)
        cast_image(scene, position, attitude, math.pi, SIXTY, RANGE_M, 0.0, out[1])
        assert (out[::2] == -7).all() and not (out[1] < 0).any()
