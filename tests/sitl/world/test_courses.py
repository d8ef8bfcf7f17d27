import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.config.fleet import PAPER_CLASSES, Drone, Fleet, paper_fleet
from hacasdm_runtime.config.treemap import load_tree_map
from hacasdm_runtime.errors import InputError
from hacasdm_sitl.world.camera import cast_scan
from hacasdm_sitl.world.courses import check_width, make_course, tree_map_course

FLEET = paper_fleet()


def along_and_across(course, points):
    """In the corridor's own frame, which the fence's first edge gives."""
    north, east = course.fence[0][1] - course.fence[0][0]
    return (points[:, 0] + 1j * points[:, 1]) * complex(north, -east) / math.hypot(north, east)


@pytest.mark.parametrize(
    ("name", "count", "thickest"),
    [("forest", 150, 0.5), ("dense", 300, 0.5), ("smoke", 150, 0.25), ("rough", 150, 0.5)],
)
def test_corridors_are_the_benchmarks(name, count, thickest):
    courses = [make_course(name, seed, FLEET) for seed in range(20)]
    assert {len(course.trees) for course in courses} == {count}
    trees = np.concatenate([along_and_across(course, course.trees) for course in courses])
    radii = np.concatenate([course.trees[:, 2] for course in courses])
    assert (trees.real.min(), trees.real.max(), np.abs(trees.imag).max()) == pytest.approx((6, 54, 15), abs=0.1)
    assert (radii.min(), radii.max()) == pytest.approx((0.05, thickest), abs=0.005)
    for course in courses:
        ends = along_and_across(course, course.route.waypoints)
        assert ends.real == pytest.approx([0, 60])
        assert np.abs(ends.imag).max() <= 5
        assert course.time_limit_s == pytest.approx(abs(ends[1] - ends[0]))
    assert np.ptp([course.route.start_heading for course in courses]) > 4


def test_a_tour_has_three_waypoints_inside_its_fence_and_turns_up_to_120_degrees():
    turns = []
    for seed in range(40):
        course = make_course("tour", seed, FLEET)
        legs = np.diff(course.route.waypoints[:, 0] + 1j * course.route.waypoints[:, 1])
        turns += np.degrees(np.abs(np.angle(legs[1:] / legs[:-1]))).tolist()
        assert (len(legs), len(course.trees)) == (3, 375)
        assert shapely.Polygon(course.fence[0]).contains(shapely.LineString(course.route.waypoints[:, :2]).buffer(4))
    assert 110 < max(turns) <= 120


def test_the_spruces_are_crossed_along_their_longer_side(samples):
    stems = load_tree_map(samples / "forests" / "spruces.tab", "r", "m").trees
    course = tree_map_course(stems, 3, FLEET)
    start, goal = course.route.waypoints
    assert goal - start == pytest.approx([0, np.ptp(stems[:, 1]) + 12, 0], abs=1e-9)
    assert abs(start[0]) <= np.ptp(stems[:, 0]) / 6
    assert course.trees - course.trees[0] == pytest.approx(stems - stems[0])


def test_a_map_too_narrow_for_the_formation_is_refused():
    with pytest.raises(InputError, match=r"4\.0 m wide"):
        tree_map_course(np.array([(0, 0, 0.1), (4, 50, 0.1)]), 0, FLEET)


def grid(rows, columns, spacing_m):
    slots = spacing_m * (np.argwhere(np.ones((rows, columns))) - ((rows - 1) / 2, (columns - 1) / 2))
    drones = tuple(Drone(index + 1, "low_res", tuple(slot)) for index, slot in enumerate(slots.tolist()))
    return Fleet({"low_res": PAPER_CLASSES["low_res"]}, drones)


def pads_are_clear_and_fenced(course):
    pads = shapely.multipoints(np.vstack([course.route.start_slots(), course.route.goal_slots()])[:, :2])
    gaps = shapely.distance(shapely.points(course.trees[:, :2]), pads) - course.trees[:, 2]
    return gaps.min() >= 1 and (course.name == "tour" or shapely.Polygon(course.fence[0]).contains(pads))


@given(st.sampled_from(["forest", "dense", "tour"]), st.integers(0, 2**32), st.integers(1, 12), st.integers(1, 8))
def test_pads_are_clear_for_any_formation_and_the_wood_is_no_thinner(name, seed, rows, columns):
    course = make_course(name, seed, grid(rows, columns, 3.0))
    assert pads_are_clear_and_fenced(course)
    assert len(course.trees) == {"forest": 150, "dense": 300, "tour": 375}[name]


def test_a_column_starts_outside_a_stem_map_and_keeps_all_its_trees():
    stems = np.random.default_rng(0).uniform((0, 0, 0.1), (40, 20, 0.5), (400, 3))
    course = tree_map_course(stems, 0, grid(10, 1, 3.0))
    assert pads_are_clear_and_fenced(course) and len(course.trees) == 400


def test_a_line_wider_than_the_corridor_is_refused():
    check_width("forest", grid(1, 15, 2.0))
    with pytest.raises(InputError, match=r"30 m wide, and this formation needs 32\.0 m"):
        check_width("forest", grid(1, 16, 2.0))


def scan(trees, yaw=0.0, view_deg=90.0, thinnest_deg=0.0):
    out = np.empty(72, np.float32)
    cast_scan(np.array(trees, np.float32), 0.0, 0.0, yaw, math.radians(view_deg), 10.0, math.radians(thinnest_deg), out)
    return out


@given(st.floats(1, 9), st.floats(-4, 4), st.floats(0.05, 0.5), st.floats(-4, 4), st.sampled_from([85, 150, 360]))
def test_ranges_are_shapelys(distance, angle, radius, yaw, view_deg):
    centre = (distance * math.cos(angle), distance * math.sin(angle))
    ranges, edges = scan([(*centre, radius)], yaw, view_deg), yaw + np.radians(np.linspace(-0.5, 0.5, 73) * view_deg)

    def nearest(sector, grown):
        far = [(20 * math.cos(edge), 20 * math.sin(edge)) for edge in edges[sector : sector + 2]]
        seen = shapely.Polygon([(0, 0), *far]) & shapely.Point(centre).buffer(radius + grown)
        return math.inf if seen.is_empty else seen.distance(shapely.Point(0, 0))

    for sector in range(72):
        assert nearest(sector, 0.015) <= ranges[sector] <= nearest(sector, -0.015)


def test_a_trunk_is_missed_until_it_looks_wide_enough():
    # 0.1 m fills 3 degrees at 1.91 m.
    assert scan([(1.85, 0, 0.05)], thinnest_deg=3).min() == pytest.approx(1.8, abs=1e-3)
    assert scan([(1.95, 0, 0.05)], thinnest_deg=3).min() == math.inf
