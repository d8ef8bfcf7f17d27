import math
from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity

from hacasdm_runtime.config.fleet import PAPER_CLASSES, Drone, Fleet, paper_fleet
from hacasdm_runtime.config.treemap import load_tree_map
from hacasdm_runtime.errors import InputError
from hacasdm_sitl.world.courses import check_width, make_course, tree_map_course, turned_course
from hacasdm_sitl.world.gaps import gap_to_solids
from hacasdm_sitl.world.scene import ground_heights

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


def test_a_narrow_map_is_crossed_as_near_its_middle_as_the_formation_needs():
    stems = np.array([(0, 0, 0.1), (50, 6.5, 0.1)])
    assert 0.2 < max(abs(tree_map_course(stems, seed, FLEET).route.waypoints[0, 1]) for seed in range(30)) <= 0.25


@pytest.mark.parametrize(("stem_m", "told_m"), [(0.3, 0.1), (0.04, 0.04), (0.01, 0.02)])
def test_a_maps_thinnest_stem_lowers_the_setting_to_2_cm_at_least(stem_m, told_m):
    course = tree_map_course(np.array([(0, 0, 0.2), (48, 20, stem_m / 2)]), 0, FLEET)
    assert (course.thinnest_m, course.time_limit_s) == pytest.approx((told_m, 120))


@pytest.mark.parametrize(
    ("name", "trunks", "thinnest_m", "limit"),
    [
        ("branches", 100, 0.05, 1.5),
        ("slope", 100, 0.05, 1.5),
        ("saplings", 300, 0.03, 2),
        ("gate", 75, 0.1, 2),
        ("traps", 51, 0.1, 2),
    ],
)
@pytest.mark.parametrize("fleet", [FLEET, grid(10, 10, 2.0)], ids=["5", "100"])
def test_the_3d_courses_leave_a_metre_about_each_pad_at_every_height(name, trunks, thinnest_m, limit, fleet):
    for seed in range(8):
        course = make_course(name, seed, fleet)
        assert (len(course.trees), course.thinnest_m) == (trunks, thinnest_m)
        assert course.time_limit_s == pytest.approx(limit * course.route.length_m)
        assert 2 * min(course.trees[:, 2].min(), course.limbs[:, 6].min(initial=1)) >= thinnest_m
        for north, east, _ in np.vstack([course.route.start_slots(), course.route.goal_slots()]):
            assert gap_to_solids(course.scene, (north, east, 30.0), (north, east, -30.0), 0.0, 2.0) >= 1


@pytest.mark.parametrize("name", ["branches", "slope"])
def test_branches_are_the_benchmarks(name):
    course = make_course(name, 5, FLEET)
    branches, fallen, trunks = course.limbs[:400], course.limbs[400:], np.repeat(course.trees, 4, axis=0)
    step = branches[:, 3:6] - branches[:, :3]
    length = np.linalg.norm(step, axis=1)
    height = ground_heights(course.ground, trunks) - branches[:, 2]
    rise = np.degrees(np.arcsin(-step[:, 2] / length))
    for values, low, high in ((length, 0.5, 2), (2 * branches[:, 6], 0.05, 0.1), (height, 1, 6), (rise, -15, 30)):
        assert low <= values.min() < low + 0.03 * (high - low) and high - 0.03 * (high - low) < values.max() <= high
    assert np.linalg.norm(branches[:, :2] - trunks[:, :2], axis=1) == pytest.approx(trunks[:, 2])
    tops = ground_heights(course.ground, fallen[:, 3:5]) - fallen[:, 5]
    assert len(fallen) == 10 and np.isclose(tops, fallen[:, 6]).sum() == 5


def test_the_slope_reaches_20_degrees_and_is_level_under_the_pads():
    for seed in range(5):
        course = make_course("slope", seed, FLEET)
        steepest = np.hypot(*np.gradient(course.ground.down, course.ground.cell_m)).max()
        assert 19 < math.degrees(math.atan(steepest)) <= 20 and (course.route.waypoints[:, 2] == -3).all()
        about = course.route.start_slots()[:, None, :2] + [(1, 0), (-1, 0), (0, 1), (0, -1)]
        assert (ground_heights(course.ground, about) == 0).all()


def footprints(blocks):
    boxes = (shapely.box(-a, -b, a, b) for a, b in blocks[:, 3:5])
    turned = (affinity.rotate(box, yaw, use_radians=True) for box, yaw in zip(boxes, blocks[:, 6], strict=True))
    return [affinity.translate(box, *centre) for box, centre in zip(turned, blocks[:, :2], strict=True)]


@pytest.mark.parametrize("seed", range(12))
def test_the_gate_is_the_only_way_through(seed):
    course = make_course("gate", seed, FLEET)
    (left, right), corridor = footprints(course.blocks), shapely.Polygon(course.fence[0]).buffer(-1e-6)
    opening = shapely.shortest_line(left, right)
    assert opening.length == pytest.approx(1.5) and len((corridor - left - right - opening.buffer(0.2)).geoms) == 2
    assert opening.centroid.distance(shapely.LineString(course.route.waypoints[:, :2])) <= 10.1
    assert (shapely.distance(opening, shapely.points(course.trees[:, :2])) > course.trees[:, 2] + 0.6).all()


def test_the_traps_lie_on_the_route_in_every_order():
    orders = set()
    for seed in range(40):
        course = make_course("traps", seed, FLEET)
        (*u, barrier), silo = footprints(course.blocks), course.trees[-1]
        route = shapely.LineString(course.route.waypoints[:, :2])
        assert silo[2] == 5 and route.distance(shapely.Point(silo[:2])) < 1e-6 and route.crosses(u[1])
        assert course.blocks[:, 3] * 2 == pytest.approx([6, 8, 6, 30])
        assert course.blocks[:, 2] + course.blocks[:, 5] == pytest.approx([0, 0, 0, -2])
        assert len((shapely.Polygon(course.fence[0]).buffer(-1e-6) - barrier).geoms) == 2
        along = along_and_across(course, np.vstack([course.blocks[:, :2], silo[:2]])).real
        assert along[1] == pytest.approx(along[0] + 3)  # the U is closed at its far end
        orders.add(tuple(np.argsort(along[[1, 3, 4]])))
    assert len(orders) == 6


def test_a_turned_course_looks_the_same_from_a_turned_place():
    course = replace(make_course("traps", 0, FLEET), limbs=make_course("branches", 0, FLEET).limbs)
    turned = turned_course(course, math.pi / 2)
    for north, east, down in np.linspace(*course.route.waypoints, 100):
        gap = gap_to_solids(course.scene, (north, east, down), (north, east, down), 0.0, 9.0)
        assert gap_to_solids(turned.scene, (-east, north, down), (-east, north, down), 0.0, 9.0) == pytest.approx(
            gap, abs=1e-4
        )
