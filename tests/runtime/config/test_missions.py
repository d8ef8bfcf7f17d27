import json
import math

import numpy as np
import pymap3d
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pymavlink import mavwp

from hacasdm_runtime.config.fence import inside
from hacasdm_runtime.config.findings import examine
from hacasdm_runtime.config.mission_file import read_mission_file
from hacasdm_runtime.errors import InputError

HOME = (47.0, 8.0, 500.0)
WAYPOINT, LOITER_FOREVER, RETURN, LAND, TAKEOFF, JUMP, SPEED = 16, 17, 20, 21, 22, 177, 178


def row(command, *params, at=None, altitude=0.0, frame=3):
    """A mission item at `at` metres north and east of home."""
    place = pymap3d.ned2geodetic(*at, 0, *HOME)[:2] if at else (0, 0)
    return [frame, command, *params, *[0] * (4 - len(params)), *map(float, place), altitude]


def wpl(*rows, home=True):
    rows = [[0, WAYPOINT, 0, 0, 0, 0, *HOME]] * home + list(rows)
    return "QGC WPL 110\n" + "".join("\t".join(map(str, [k, 0, *cells, 1])) + "\n" for k, cells in enumerate(rows))


def plan(*rows, **changes):
    items = [
        {"type": "SimpleItem", "frame": frame, "command": command, "params": params, "doJumpId": 10 * number}
        for number, (frame, command, *params) in enumerate(rows, 1)
    ]
    mission = {"items": items, "plannedHomePosition": HOME, "firmwareType": 12}
    return json.dumps({"fileType": "Plan", "version": 1, "mission": mission} | changes)


def flown(path):
    facts = examine(path).as_dict()
    return np.array(facts["route_m"]), "\n".join(facts["warnings"])


def near(points):
    return pytest.approx(np.array(points), abs=0.1)


UP = row(TAKEOFF, altitude=10)
A, B, C = (row(WAYPOINT, at=at, altitude=10) for at in [(50, 0), (50, 30), (0, 30)])


# The positions expected of the sample files are differences in degrees times the length of a degree at home's
# altitude: at 47.398 N, 111,187 m north and 75,495 m east; at 35.363 S, 110,957 and 90,890; at 40.122 N,
# 111,064 and 85,262.


def test_sample_with_a_camera_item_and_too_much_speed(samples):
    facts = examine(samples / "missions/mavsdk_sample.plan").as_dict()
    assert facts["route_m"] == near([(0, 0, 50), (2.26, 75.85, 50), (58.16, 75.33, 50), (58.68, 0.06, 50), (0, 0, 50)])
    assert (facts["waypoints"], facts["fences"], facts["speeds_mps"]) == (3, 0, [3.333] * 4)
    assert any("5 m/s is capped at 3.333" in warning for warning in facts["warnings"])
    assert any("item 3: IMAGE_START_CAPTURE is ignored" in warning for warning in facts["warnings"])


def test_sample_survey(samples):
    facts = examine(samples / "missions/mavsdk_survey.plan").as_dict()
    out = [(-34.67, east, 50) for east in (89.85, 79.82, 44.90, 34.87)]
    back = [(-59.67, east, 50) for east in (36.39, 46.42, 80.00, 90.03)]
    assert facts["route_m"] == near([(0, 0, 50), *out, *back])
    assert facts["waypoints"] == 8


def test_sample_structure_scan_is_refused_by_name(samples):
    with pytest.raises(InputError, match=r"structure_scan\.plan: item 2: a StructureScan cannot be flown"):
        examine(samples / "missions/mavsdk_structure_scan.plan")


def test_sample_way_home_goes_around_both_zones_with_every_slot(samples):
    path = samples / "missions/px4_geofence_avoid.plan"
    found = examine(path)
    assert (found.waypoints, found.fences) == (3, 3)
    document = json.loads(path.read_text())
    home, fence = document["mission"]["plannedHomePosition"], document["geoFence"]

    def local(points):
        return [pymap3d.geodetic2ned(*point, home[2], *home)[:2] for point in points]

    excluded, boundary = (shapely.Polygon(local(entry["polygon"])) for entry in fence["polygons"])
    centre, radius_m = shapely.Point(local([fence["circles"][0]["circle"]["center"]])), 111.0536
    waypoints = found.plan.route.waypoints
    straight = shapely.LineString([waypoints[3, :2], (0, 0)])
    assert straight.intersects(excluded)
    assert straight.distance(centre) < radius_m

    route = shapely.LineString(waypoints[:, :2])
    needed_m = math.hypot(0.8, 2) + 0.1 + 1
    assert boundary.contains(route)
    assert (
        min(route.distance(excluded), route.distance(centre) - radius_m, route.distance(boundary.exterior)) > needed_m
    )
    assert waypoints[-1] == near((0, 0, -20))
    assert shapely.LineString(waypoints[3:, :2]).length < 1.06 * straight.length


def test_sample_endless_jump_is_one_lap(samples):
    route, warnings = flown(samples / "missions/qgc_mission_planner.waypoints")
    assert route[:3] == near([(0, 0, 30), (80.41, 277.10, 100), (-185.58, 335.68, 100)])
    assert route[:, 2].tolist() == [30, 100, 100, 100, 100, 100, 100, 100, 50, 25, 25]
    assert route[-1] == near((28.65, 59.09, 25))
    assert "line 9: the endless jump is not taken: one lap" in warnings


def test_sample_zeros_mean_as_now_and_the_jump_is_taken_once(samples):
    found = examine(samples / "missions/ardupilot_copter_mission.txt")
    lap = [(-196.5, -62.8, 20), (-196.5, -111.5, 20)]
    first = [(-196.5, -156.4, 20), (-275.2, -156.4, 20), (-275.2, -111.5, 40), (-275.2, -59.9, 20)]
    assert found.as_dict()["route_m"] == near([(0, 0, 20), *first, *lap, *lap, (0, 0, 20)])
    assert found.waypoints == 7


def test_sample_fence_is_never_a_route(samples):
    found = examine(samples / "missions/pymavlink_fence-110.txt")
    assert (found.kind, found.waypoints, found.fences, found.plan) == ("fence", 0, 3, None)
    rings = [zone.ring for zone in found.zones]
    assert inside(rings, -50, 50)
    assert not inside(rings, -50, 150)  # the notch
    assert not inside(rings, -15.7, 189.4 + 19.9)
    assert inside(rings, -15.7, 189.4 + 20.3)


@pytest.mark.parametrize("name", ["ardupilot_copter_mission.txt", "qgc_mission_planner.waypoints"])
def test_rows_are_read_as_pymavlink_reads_them(samples, name):
    loader = mavwp.MAVWPLoader()
    loader.load(str(samples / "missions" / name))
    theirs = [(w.command, w.frame, (w.param1, w.param2, w.param3, w.param4, w.x, w.y, w.z)) for w in loader.wpoints[1:]]
    assert [(i.command, i.frame, i.params) for i in read_mission_file(samples / "missions" / name).items] == theirs


@pytest.mark.parametrize("form", [wpl, plan])
def test_altitudes_above_sea_level_and_above_home(write, form):
    route, _ = flown(write(form(UP, row(WAYPOINT, at=(50, 0), altitude=532, frame=0), row(LAND, at=(50, 30)))))
    assert route == near([(0, 0, 10), (50, 0, 32), (50, 30, 32)])


def test_a_jump_repeats_by_row_in_wpl_and_by_id_in_a_plan(write):
    expected = near([(0, 0, 10), *[(50, 0, 10), (50, 30, 10)] * 3, (0, 0, 10)])
    assert flown(write(wpl(UP, A, B, row(JUMP, 2, 2), row(RETURN))))[0] == expected
    assert flown(write(plan(UP, A, B, row(JUMP, 20, 2), row(RETURN))))[0] == expected
    assert flown(write(wpl(UP, row(600, 7), A, B, row(601, 7, 2), row(RETURN))))[0] == expected


@pytest.mark.parametrize(
    ("rows", "ends_at", "warning"),
    [
        ([UP, A, row(RETURN), B], (0, 0, 10), "line 6: never reached"),
        ([UP, row(JUMP, 4, -1), A, B, row(LAND)], (50, 30, 10), "line 5: never reached"),
        ([UP, A, row(LOITER_FOREVER), B], (50, 0, 10), "line 5: the endless loiter ends the route"),
        ([UP, A, C], (0, 30, 10), "the swarm lands below line 5"),
        ([UP, row(WAYPOINT, at=(50, 0), altitude=150)], (50, 0, 150), "line 4: is 150 m above the pads"),
        ([UP, A, row(WAYPOINT, altitude=25)], (50, 0, 25), "lands below line 5"),
    ],
)
def test_where_a_mission_ends(write, rows, ends_at, warning):
    route, warnings = flown(write(wpl(*rows)))
    assert route[-1] == near(ends_at)
    assert warning in warnings


def edited(text, number, **changes):
    """A plan with one item changed."""
    document = json.loads(text)
    document["mission"]["items"][number - 1] |= changes
    return json.dumps(document)


def for_ardupilot(text):
    return text.replace('"firmwareType": 12', '"firmwareType": 3')


def test_only_px4_flies_to_the_position_of_a_take_off(write):
    rows = row(TAKEOFF, at=(-70, 0), altitude=10), row(WAYPOINT, at=(40, 0), altitude=10), row(RETURN)
    for text in (wpl(*rows), for_ardupilot(plan(*rows))):
        route, warnings = flown(write(text))
        assert route == near([(0, 0, 10), (40, 0, 10), (0, 0, 10)])
        assert "the take-off's position is ignored" in warnings
    assert flown(write(plan(*rows)))[0] == near([(0, 0, 10), (-70, 0, 10), (40, 0, 10), (0, 0, 10)])
    assert "take-off" not in flown(write(wpl(row(TAKEOFF, at=(1, 1), altitude=10), A)))[1]


def test_a_height_above_terrain_is_flown_once_the_ground_station_has_worked_it_out(write):
    text = plan(UP, row(WAYPOINT, at=(50, 0), altitude=548, frame=0), row(LAND, altitude=None))
    route, _ = flown(write(edited(text, 2, Altitude=45, AltitudeMode=3, AMSLAltAboveTerrain=548)))
    assert route == near([(0, 0, 10), (50, 0, 48)])


@pytest.mark.parametrize("whole_file_is_the_mission", [False, True])
def test_older_plans_keep_positions_in_a_coordinate(write, whole_file_is_the_mission):
    document = json.loads(plan(UP, row(WAYPOINT, at=(40, 20), altitude=12)))
    for item in document["mission"]["items"]:
        item["params"], item["coordinate"] = item["params"][:4], item["params"][4:]
    text = json.dumps(document["mission"] | {"version": 2} if whole_file_is_the_mission else document)
    assert flown(write(text))[0] == near([(0, 0, 10), (40, 20, 12)])


def test_rows_that_count_from_one_have_no_home_and_keep_their_numbers_for_jumps(write):
    header, _, *rows = wpl(A, B, C, row(JUMP, 2, 1)).replace(".", ",").splitlines()
    route, _ = flown(write("\n".join([header, *rows])))
    assert route == near([(0, 0, 10), *[(0, 30, 10), (-50, 30, 10)] * 2])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("takeoff_with_position.waypoints", [(0, 0, 10), (40, 0, 10), (0, 0, 10)]),
        ("qgc_3_2_coordinate.plan", [(0, 0, 10), (40, 20, 12)]),
        ("legacy.mission", [(0, 0, 10), (40, 20, 12)]),
        ("comma_from_one.waypoints", [(0, 0, 10), (0, 30, 10)]),
    ],
)
def test_sample_forms_of_other_ground_stations(samples, name, expected):
    assert flown(samples / "cases" / name)[0] == near(expected)


def test_speeds_hold_until_changed_and_climb_speeds_are_not_ground_speeds(write):
    rows = [UP, row(SPEED, 1, 1.5), A, row(SPEED, 2, 0.5), row(SPEED, 1, -1), B, row(SPEED, 1, -2), C]
    assert examine(write(wpl(*rows))).plan.route.speeds_mps.tolist() == [1.5, 1.5, 3.333]


def test_a_mission_planned_without_a_home_says_that_it_needs_an_origin(write):
    route, warnings = flown(write(wpl([0] * 9, UP, A, B, home=False)))
    assert route == near([(0, 0, 10), (0, 30, 10)])
    assert "needs an [origin]" in warnings


def test_without_a_home_the_first_place_to_fly_to_stands_for_it(write):
    trigger_camera = [2, 203, 0, 0, 0, 0, 1, 0, 0]
    text = plan(trigger_camera, row(TAKEOFF, at=(9, 0), altitude=10), A).replace(str(HOME[0]) + ",", "NaN,", 1)
    assert flown(write(for_ardupilot(text)))[0] == near([(0, 0, 10), (41, 0, 10)])


def test_a_low_mission_keeps_its_altitude_and_gets_a_narrower_band(write):
    route = examine(write(wpl(row(TAKEOFF, altitude=1.5), row(WAYPOINT, at=(20, 0))))).plan.route
    assert (route.waypoints[:, 2].tolist(), route.below_m) == ([-1.5, -1.5], 1.0)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("\t", "   ").lower(),
        lambda text: text.replace("\t", ", "),
        lambda text: text.replace("\t", ";").replace(".", ","),
        lambda text: "North field\n" + text.replace("\n", "  # checked\n"),
    ],
)
def test_wpl_as_people_save_it(write, change):
    assert flown(write(change(wpl(UP, A, B))))[0] == near([(0, 0, 10), (50, 0, 10), (50, 30, 10)])


SQUARE = [row(5001, 4, at=at) for at in [(-20, -20), (70, -20), (70, 20), (-20, 20)]]
NO_TERRAIN_YET = {"Altitude": 45, "AltitudeMode": 3, "AMSLAltAboveTerrain": None}
REFUSALS = [
    (plan(UP, row(WAYPOINT, at=(50, 0), altitude=None, frame=0)), "item 2: has no altitude.*above terrain"),
    (for_ardupilot(edited(plan(UP, row(WAYPOINT, at=(9, 0), frame=0)), 2, **NO_TERRAIN_YET)), "item 2: has no alt"),
    (wpl(UP, row(WAYPOINT, at=(50, 0), altitude=math.nan)), "line 4: has no altitude"),
    ('{"version": "1.0", "items": [], "complexItems": []}', "early format.*save it again"),
    ('{"fileType": "GeoFence", "polygon": []}', "GeoFence file.*save it again"),
    (wpl(UP, row(WAYPOINT, at=(50, 0), altitude=10, frame=10)), "line 4: its altitude is above terrain"),
    (wpl(UP, row(WAYPOINT, at=(50, 0), altitude=10, frame=1)), "line 4: frame 1 is not a global one"),
    (wpl(UP, row(WAYPOINT, at=(50, 0), altitude=10, frame=0)), "line 4: its height above the pads is -490 m"),
    (plan(UP, row(WAYPOINT, at=(50, 0), altitude=0)), "item 2: its height above the pads is 0 m"),
    (wpl(UP, row(WAYPOINT, at=(50, 0), altitude=math.inf)), "line 4: .*limit is 1000 m"),
    (wpl(row(WAYPOINT, at=(50, 0))), "line 3: no altitude"),
    (wpl(UP, row(WAYPOINT, at=(50, 0), altitude=510, frame=0), home=False), "line 3: .*home's is not given"),
    (wpl(UP, [3, WAYPOINT, 0, 0, 0, 0, 8.0, 47.0, 10]), "line 4: .*over 20 km from the origin"),
    (wpl(UP, [3, WAYPOINT, 0, 0, 0, 0, -47.0, -172.0, 10]), "line 4: .*over 20 km from the origin"),
    (wpl(UP, [3, WAYPOINT, 0, 0, 0, 0, 470000000, 80000000, 10]), "line 4: .*not a latitude"),
    (wpl(UP, A, row(34, 10, at=(9, 9))), "line 5: (DO_ORBIT|command 34) cannot be flown"),
    (wpl(UP, A, row(179, at=(9, 9)), row(RETURN)), "line 5: DO_SET_HOME cannot be flown"),
    (wpl(UP, A, row(JUMP, 9, 1)), "line 5: jumps to 9, which is no item"),
    (wpl(UP, A, B, row(JUMP, 2, 1e9)), "unroll to more than the limit"),
    (wpl(UP, row(RETURN)), "goes nowhere"),
    (wpl(), "no waypoints"),
    (wpl(UP, A, B).replace("\n2\t", "\n5\t"), "line 4: .*missing or out of order"),
    (wpl(UP, A, B)[:-25], "line 5: is not 12 numbers"),
    (wpl(UP, A).replace("WPL 110", "WPL 120"), "only version 110"),
    (wpl(*SQUARE[:3], home=False), "line 2: a polygon of 4 corners starts here, and has only 3"),
    (wpl(*(SQUARE[k] for k in (0, 2, 1, 3)), home=False), "line 2: the polygon crosses itself"),
    (wpl(UP, A, B, *SQUARE), "line 5: lies outside the fence's boundary"),
    (wpl(UP, A, row(5004, 5, at=(52, 0))), r"line 4: lies inside an exclusion zone \(line 5\)"),
    (wpl(UP, A, row(5004, -5, at=(20, 0))), "line 5: a circle's radius"),
    (plan(UP, A)[:-9], "not valid JSON"),
    (plan(UP, A, version=2), "version"),
    (plan(UP, A, fileType="KML"), "not a QGroundControl plan"),
    (plan(UP, A, geofence={}), "'geofence'"),
    (plan(UP, A, geoFence={"Circles": []}), "unknown field `Circles`"),
    (plan(UP, A[:-1]), "item 2: params"),
    ('{"a":' * 50_000, "not valid JSON"),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_what_cannot_be_flown_is_refused_with_its_place(write, text, message):
    with pytest.raises(InputError, match=f"file.txt: .*{message}"):
        examine(write(text))


numbers = st.one_of(st.sampled_from([0, -1, 1, 2, 3, 10, 47.0003, 8.0003]), st.floats())
commands = st.sampled_from([16, 17, 19, 20, 21, 22, 82, 115, 177, 178, 600, 601, 5001, 5002, 5003, 5004])


@given(st.lists(st.tuples(st.sampled_from([0, 2, 3]), commands, *[numbers] * 7), max_size=3), st.integers(0, 3))
def test_any_items_give_a_finite_route_or_a_refusal(tmp_path_factory, extra, position):
    rows = [UP, A, B]
    path = tmp_path_factory.mktemp("mission") / "any.waypoints"
    path.write_text(wpl(*rows[:position], *extra, *rows[position:]))
    try:
        found = examine(path)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert np.isfinite(found.plan.route.table).all()
