import json
import math
from dataclasses import replace

import numpy as np
import pytest
from flights import FENCE, perfect_flight
from pytest import approx

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_sitl.scoring.flight import Contact, FlightEvent, Track
from hacasdm_sitl.scoring.metrics import score, summarise, wilson_interval
from hacasdm_sitl.scoring.printing import explain, print_summary
from hacasdm_sitl.world.scene import Ground

# Slots: high_res (radius 0.2) 0 and 1 at (1.2, -1) and (1.2, 1); low_res (0.1) 2, 3 and 4 at (-0.8, -2), 0 and 2.


def test_a_perfect_flight():
    result = score(perfect_flight())
    assert (result.success, result.successful_drones, result.contacts) == (True, 5, frozenset())
    assert result.time_s == approx(59 / 3)  # the last metre need not be flown
    assert result.min_clearance_m == approx(2 - 0.2 - 0.2)
    assert result.integrity == approx(1)
    flawless = (result.extra_distance_m, result.formation_error_m, result.curvature, result.attitude_deviation_deg)
    assert flawless == approx((0, 0, 0, 0), abs=1e-6)


def test_a_contact_between_ticks_counts_once_and_the_flight_goes_on():
    flight = perfect_flight(trees=[(30.25, 2.11, 0.02), (10, -2, 0.8)])  # drone 4 is at 30.1 m, then at 30.4 m
    result = score(flight)
    assert np.linalg.norm(flight.position[:, 4, :2] - (30.25, 2.11), axis=1).min() > 0.12
    assert (
        {Contact(4, "tree", 0), Contact(2, "tree", 1)}
        <= result.contacts
        <= {(4, "tree", 0), (2, "tree", 1), (0, "tree", 1)}
    )
    assert (result.causes, result.time_s, result.min_clearance_m) == (("tree",), 60, approx(-0.9))


def test_drones_that_swap_places_between_ticks_touch():
    flight = perfect_flight(contacts=frozenset({Contact(1, "drone", 0)}))
    flight.position[50:60, :2] = flight.position[50:60, 1::-1].copy()
    for result in (score(flight), score(replace(flight, contacts=frozenset()))):
        assert (result.contacts, result.successful_drones) == ({Contact(0, "drone", 1)}, 3)


def test_contacts_that_only_the_physics_saw_count():
    result = score(perfect_flight(contacts=frozenset({Contact(2, "ground")})))
    assert (result.failures, len(result.contacts)) == ({(2, "ground")}, 1)


@pytest.mark.parametrize(
    ("shift", "causes"),
    [((0, 12.9, 1.9), ()), ((0, 13.1, 0), ("fence",)), ((0, 0, 2.1), ("floor",)), ((0, 0, -2.1), ("ceiling",))],
)
def test_breaches(shift, causes):
    flight = perfect_flight()
    flight.position[100, 4] += shift
    assert score(flight).failures == {(4, cause) for cause in causes}


def test_an_exclusion_zone_crossed_between_ticks_is_a_breach():
    flight, sliver = perfect_flight(), np.array([(30.2, 1.5), (30.3, 1.5), (30.25, 2.5)])
    assert score(replace(flight, course=replace(flight.course, fence=(FENCE, sliver)))).failures == {(4, "fence")}


def test_the_band_climbs_with_the_route_even_for_a_straggler():
    flight = perfect_flight(waypoints=[(0, 0, -3), (60, 0, -33)])
    flight.position[100, 4] -= (10, 0, -5)  # ten metres back along the slope
    assert score(flight).success
    flight.position[100, 4, 2] += 3
    assert score(flight).causes == ("floor",)


def test_arriving_late_or_never():
    assert score(perfect_flight(dt_s=0.31)).failures == {(drone, "timeout") for drone in range(5)}
    flight = perfect_flight()
    flight.position[190:, 4] = flight.position[190, 4]
    result = score(flight)
    assert (result.failures, result.time_s, result.successful_drones) == ({(4, "timeout")}, 60, 4)


def test_a_route_that_ends_where_it_began_must_be_flown():
    flight = perfect_flight(
        waypoints=[(0, 0, -3), (30, 0, -3), (30, 9, -3), (-5, 9, -3), (-5, 0, -3), (0, 0, -3)], ticks=400
    )
    assert score(flight).time_s == approx(39.5, abs=0.4)
    flight.position[:] = flight.position[0]
    assert score(flight).causes == ("timeout",)


def test_formation_error_is_about_the_centre_and_ends_at_the_first_arrival():
    flight = perfect_flight()
    flight.position[..., 1] += 0.5
    assert score(flight).formation_error_m == approx(0, abs=1e-9)
    flight.position[:, 4, 2] += 0.5  # 0.4 m off the centre for this one, 0.1 m for the four others
    flight.position[199:, 0, 1] -= 3
    assert score(flight).formation_error_m == approx(0.16)


def test_extra_distance_attitude_shield_and_skills():
    flight = perfect_flight()
    flight.position[50, 4, 1] += 0.4  # two steps of 0.5 m for two of 0.3 m
    flight.tilt[..., 0] = 0.2
    flight.tilt[:, 0, 1] = math.radians(5)  # 4 degrees off the mean, and 1 for the others
    flight.shielded[:, 1] = True
    flight.skill[:, 3:] = 2
    summary = summarise([score(flight)])
    assert (summary["extra_distance_m"], summary["attitude_deviation_deg"]) == approx((0.4, 2))
    assert (summary["shield_rate"], summary["skill_use"]) == (approx(0.2), approx([0.6, 0, 0.4]))


def test_a_faulted_drone_may_land_but_not_hit_anything_while_in_control():
    flight = perfect_flight(trees=[(20, 5, 0.3)], excused=frozenset({4}), contacts=frozenset({Contact(4, "ground")}))
    flight.position[60:, 4] = (20, 4, 0)
    flight.position[60:90, 4, 2] = np.linspace(-3, 0, 30)
    result = score(flight)
    assert (result.success, result.drones, result.formation_error_m) == (True, 4, approx(0, abs=1e-6))
    flight.position[95:, 4] = (20, 4.7, 0)
    assert score(flight).failures == {(4, "tree")}
    adrift = score(replace(flight, uncontrolled=frozenset({4})))
    assert (adrift.success, len(adrift.contacts)) == (True, 1)


def test_a_drone_that_closed_ranks_must_still_end_at_its_own_slot():
    flight = perfect_flight(excused=frozenset({4}))
    flight.position[100:, 4] = flight.position[100, 4]
    flight.position[150:, 3, 1] += 2
    assert score(flight).failures == {(3, "timeout")}


@pytest.mark.parametrize("fault", ["excused", "uncontrolled"])
def test_when_every_drone_has_a_fault_all_are_judged(fault):
    flight = perfect_flight(**{fault: frozenset(range(5))})
    assert score(flight).success  # it struck too late to matter
    flight.position[80:] = flight.position[80]
    summary = summarise([score(flight)])
    assert (summary["team_success"], summary["drone_success"], summary["success_time_s"]) == (0, 0, None)
    assert explain(flight, score(flight)) == "Every drone had a fault. Drones 1, 2, 3, 4, 5 did not arrive in time."
    assert score(perfect_flight([(30, 2, 0.3)], **{fault: frozenset(range(5))})).causes == ("tree",)


def test_cross_track_is_the_centres_mean_distance_until_the_first_arrival():
    flight = perfect_flight()
    flight.position[:, 0, 1] += 0.5  # these two cancel, and height is no part of it
    flight.position[:, 1, 1] -= 0.5
    flight.position[50:60, :, 2] += 1
    assert score(flight).cross_track_m == approx(0, abs=1e-9)
    flight.position[10:43, :, 1] += 2
    flight.position[100:166, :, 1] -= 0.5
    flight.position[199:, :, 1] += 9  # the first arrival is at 59 m, in the 198th tick
    assert summarise([score(flight)])["cross_track_m"] == approx((33 * 2 + 66 * 0.5) / 198)


def test_cross_track_is_not_moved_by_a_drone_that_drops_out():
    flight = perfect_flight(waypoints=[(0, 0, -3), (36, 48, -3)], excused=frozenset({4}))
    flight.position[20:, 4] = flight.position[20, 4]
    assert score(flight).cross_track_m == approx(0, abs=1e-6)


def test_cross_track_on_a_survey_is_from_the_lane_being_flown():
    lanes = [(0, 0, -3), (40, 0, -3), (40, 5, -3), (0, 5, -3)]
    flight = perfect_flight(waypoints=lanes, fleet=paper_fleet(1))
    at_the_corners = score(flight).cross_track_m
    flight.position[20:60, :, 1] += 4  # 1 m from the lane back
    counted = math.ceil(score(flight).time_s / 0.1) + 1
    assert at_the_corners < 0.01 and score(flight).cross_track_m - at_the_corners == approx(4 * 40 / counted)


def test_each_incident_is_timed_by_its_first_moment():
    flight = perfect_flight(trees=[(30.1, 2, 0.3)])  # drone 4 starts at -0.8 m, and touches 0.4 m short of the centre
    flight.position[49:60, 0, 2] += 2.2
    flight.position[150, 2, 1] = -67  # from -2, so the fence at -15 is a fifth of the way
    flight.position[170:172, 1, 1] = -1  # from 2 m off to the same place: they touch at 0.4 m
    assert [tuple(incident) for incident in score(flight).incidents] == [
        (approx(4.9), 0, "floor", 0),
        (approx(30.5 / 3), 4, "tree", 0),
        (approx(14.92), 2, "fence", 0),
        (approx(16.98), 0, "drone", 1),
    ]
    assert explain(flight, score(flight)) == (
        "Drone 1 sank below the floor at 4.9 s. Drone 5 hit a tree at 10.2 s. Drone 3 crossed the fence at 14.9 s. "
        "Drones 1, 2 hit another drone at 17.0 s."
    )


def test_a_contact_that_only_the_physics_saw_has_the_physics_time():
    touch = Contact(3, "drone", 2)
    flight = perfect_flight(contacts=frozenset({touch}), contact_times_s={touch: -1.5})
    assert score(flight).incidents == ((-1.5, 2, "drone", 3),)


def on(flight, **parts):
    return replace(flight, course=replace(flight.course, **parts))


@pytest.mark.parametrize(
    ("parts", "kind", "touch_m"),
    [
        (lambda down: {"limbs": np.array([(30, 1.5, down, 30, 2.5, down, 0.05)])}, "limb", 29.85),
        (lambda down: {"blocks": np.array([(30, 2, down, 0.5, 0.25, 0.05, math.pi / 2)])}, "wall", 29.65),
        (lambda down: {"points": np.array([(30, 2, down), (30.01, 2, down)], np.float32)}, "scan", 29.875),
    ],
)
def test_what_hangs_in_the_way_is_hit_and_what_hangs_higher_is_passed(parts, kind, touch_m):
    flight = perfect_flight()  # drone 4 flies 2 m to the right from -0.8 m, and its radius is 0.1 m
    assert score(on(flight, **parts(-3.0))).incidents == ((approx((touch_m + 0.8) / 3), 4, kind, 0),)
    passed = score(on(flight, **parts(-3.5)))
    assert passed.success and passed.min_clearance_m == approx(0.375 if kind == "scan" else 0.35, abs=1e-5)


def test_on_a_slope_the_band_the_goal_and_contact_are_by_the_true_ground():
    ramp = Ground(0.0, -50.0, 100.0, np.array([(0, 0), (-10, -10)]))  # it rises 1 in 10
    level = on(perfect_flight(), ground=ramp, follows_ground=True)
    result = score(level)
    assert result.causes == ("ground", "floor", "timeout")
    first = {cause: time_s for time_s, drone, cause, _ in reversed(result.incidents) if drone == 4}
    assert (first["floor"], first["ground"]) == (approx(7.0), approx((30.8 - math.sqrt(1.01)) / 3))
    level.position[..., 2] -= np.maximum(level.position[..., 0], 0) / 10
    assert score(level).success and score(level).formation_error_m == approx(0, abs=1e-5)


@pytest.mark.parametrize(
    ("changes", "ticks", "drift_m", "hit"),
    [
        ({}, 40, 0, True),
        ({"events": (FlightEvent(5.9, 4, "landing: battery"),)}, 40, 0, False),
        ({"excused": frozenset({4})}, 40, 0, False),
        ({"excused": frozenset({4})}, 10, 0, True),
        ({"excused": frozenset({4})}, 40, 6, True),
        ({"uncontrolled": frozenset({4})}, 10, 0, False),
    ],
)
def test_the_ground_is_a_contact_unless_it_is_a_gentle_landing_that_was_meant(changes, ticks, drift_m, hit):
    flight = perfect_flight(**changes)
    start = flight.position[60, 4].copy()
    flight.position[60:, 4] = start + np.minimum(np.arange(141) / ticks, 1)[:, None] * (0, drift_m, 3)
    assert score(flight).contacts == ({Contact(4, "ground")} if hit else set())


def test_take_off_and_landing_count_for_contacts_but_not_for_the_height_band():
    flight = perfect_flight()
    takeoff, landing = (Track(*(series[[end] * 30] for series in flight.whole)) for end in (0, -1))
    takeoff.position[..., 2], landing.position[..., 2] = (
        np.linspace(0, -3, 30)[:, None],
        np.linspace(-3, 0, 30)[:, None],
    )
    flight = replace(flight, takeoff=takeoff, landing=landing)
    assert (score(flight).success, score(flight).time_s) == (True, approx(59 / 3))
    landing.position[10:, 3, 1] = 2  # onto drone 4, 11 ticks after the route's 200
    assert score(flight).incidents == ((approx(21.09), 3, "drone", 4),)


def test_one_drone_far_from_everything():
    high = {"fleet": paper_fleet(1), "waypoints": [(0, 0, -30), (60, 0, -30)]}
    assert score(perfect_flight([(30, 12, 0.5)], **high)).min_clearance_m == approx(11.3)
    assert summarise([score(perfect_flight(**high))])["min_clearance_m"] == approx(29.8)  # to the ground


def test_positions_that_are_not_finite_never_pass():
    flight = perfect_flight()
    flight.position[7, 2, 0] = np.nan
    with pytest.raises(ValueError, match="not finite"):
        score(flight)


@pytest.mark.parametrize(
    ("successes", "trials", "interval"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_wilson_interval(successes, trials, interval):
    assert wilson_interval(successes, trials) == approx(interval, abs=5e-5)


def test_summary(capsys):
    good, bad = score(perfect_flight()), score(perfect_flight(trees=[(30, 2, 0.3), (40, 2, 0.3)]))
    print_summary(summarise([good, good, good, bad]), json=True)
    summary = json.loads(capsys.readouterr().out)
    expected = {"episodes": 4, "team_success": 0.75, "drone_success": 0.95, "collisions_per_episode": 0.5}
    expected |= {"min_clearance_m": -0.4, "time_s": (59 + 60) / 4, "success_time_s": 59 / 3}
    assert {key: summary[key] for key in expected} == approx(expected)
    assert (summary["team_success_ci"], summary["failures"]) == (approx([0.3006, 0.9544], abs=1e-4), {"tree": 1})

    print_summary(summarise([bad]) | {"autopilot": "px4", "passed": 0.0, "landed": 1.0})
    table = " ".join(capsys.readouterr().out.split())
    for row in ("Team success 0.0%", "Time when successful n/a", "hit a tree: 1", "Autopilot px4", "Landed 100.0%"):
        assert row in table
