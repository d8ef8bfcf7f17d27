"""Silent drones: they stop, and they do not bar the way for ever."""

import numpy as np
import pytest
import shapely
from shield_rig import Radio, Swarm, box_course, split, toward

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.rate import TICK_S
from hacasdm_runtime.safety.lease import SILENT_TICKS
from hacasdm_runtime.safety.message import NONE

SILENCE_S = SILENT_TICKS * TICK_S


def hovering(swarm, drone, observation):
    return drone.command(0j)


def onward(swarm, drone, observation):
    return drone.command(3.0)


def excused(swarm):
    """Who has excused whom."""
    return {(drone.index, int(peer)) for drone in swarm.drones for peer in np.flatnonzero(drone.pairs["excused"])}


def test_a_drone_that_nobody_answers_stops_within_the_lease_that_each_peer_holds():
    swarm = Swarm(
        box_course(paper_fleet(), length_m=60), radio=Radio(is_cut=split({0}, 4.0)), policy=onward, cameras=False
    ).run(4)
    silent = swarm.drones[0]
    assert silent.setpoint.velocity[0] > 2
    track = [swarm.run(TICK_S).positions()[0, :2] for _ in range(60)]
    assert silent.decider.cut_off
    assert np.abs(silent.setpoint.velocity).max() < 0.3
    for heard in (peer.pairs["heard"][0] for peer in swarm.drones[1:]):
        segment = shapely.LineString((heard["origin"] + heard["lease"]).view(float).reshape(2, 2))
        assert shapely.distance(segment, shapely.points(track)).max() < heard["lease_radius"] < 4


def test_the_others_fly_around_it_and_it_joins_them_when_it_is_heard_again():
    swarm = Swarm(box_course(paper_fleet(), length_m=25, half_width_m=12), radio=Radio(is_cut=split({0}, 3.0, 40.0)))
    swarm.run(40, until=lambda swarm: all(drone.decider.arrived for drone in swarm.drones[1:]))
    assert [drone.decider.arrived for drone in swarm.drones] == [False, True, True, True, True]
    assert excused(swarm) == {(index, 0) for index in range(1, 5)}
    swarm.radio = Radio()
    swarm.run(30, until=lambda swarm: swarm.drones[0].decider.arrived)
    assert swarm.drones[0].decider.arrived
    assert not excused(swarm) | swarm.judge.failed


@pytest.mark.parametrize(
    ("drones", "group", "excusing"),
    [(5, {0, 1}, {2, 3, 4}), (4, {1, 2}, {0, 3}), (2, {1}, {0})],
    ids=["the larger part", "the first drone's half", "the first of two"],
)
def test_only_a_majority_excuses_and_only_after_the_silence(drones, group, excusing):
    swarm = Swarm(fleet=paper_fleet(drones), radio=Radio(is_cut=split(group, 2.0)), policy=hovering, cameras=False)
    assert not excused(swarm.run(1.8 + SILENCE_S))
    assert excused(swarm.run(1)) == {(index, peer) for index in excusing for peer in set(range(drones)) - excusing}
    assert {drone.index for drone in swarm.drones if not drone.decider.cut_off} == excusing


def test_a_peer_that_others_hear_is_not_excused():
    radio = Radio(is_cut=lambda source, target, time_s: time_s > 2 and {source, target} == {1, 3})
    assert not excused(Swarm(radio=radio, policy=hovering, cameras=False).run(8))


def test_a_peer_that_goes_deaf_and_later_mute_is_excused():
    radio = Radio(is_cut=lambda source, target, time_s: (target == 2 and time_s > 2) or (source == 2 and time_s > 4))
    assert excused(Swarm(radio=radio, policy=hovering, cameras=False).run(8)) == {(index, 2) for index in (0, 1, 3, 4)}


def test_a_message_that_was_long_on_its_way_does_not_bring_a_silent_peer_back():
    swarm = Swarm(radio=Radio(is_cut=split({2}, 2.0)), policy=hovering, cameras=False).run(2.5)
    late, listener = swarm.drones[2].decider.announce(), swarm.drones[0]
    swarm.run(4)
    listener.decider.hear_plan(2, late, 2.5 + listener.clock_s)
    assert (0, 2) in excused(swarm.run(0.2))
    assert listener.decider.separated


def test_a_drone_that_has_just_started_has_no_vote():
    def is_cut(source, target, time_s):
        return source == 2 and time_s > {1: 2, 3: 2, 0: 5}.get(target, 99)

    swarm = Swarm(radio=Radio(is_cut=is_cut), policy=hovering, cameras=False).run(5)
    swarm.drones[0].boot(swarm.course, swarm.fleet)
    swarm.drones[0].steered = False
    assert (1, 2) not in excused(swarm.run(SILENCE_S - 0.2))


@pytest.mark.parametrize(("lease_m", "is_excused"), [(0.7, True), (3.0, False)])
def test_without_a_plane_a_peer_is_excused_only_from_outside_its_lease(lease_m, is_excused):
    swarm = Swarm(fleet=paper_fleet(2), radio=Radio(is_cut=split({1}, 2.0)), policy=hovering, cameras=False).run(3)
    pair = swarm.drones[0].pairs[1]
    pair["agreed"], pair["heard"]["lease_radius"] = NONE, lease_m
    assert swarm.run(4).drones[0].decider.separated == is_excused


def test_a_drone_that_never_starts_is_taken_to_be_on_its_pad():
    swarm = Swarm(radio=Radio(is_cut=split({0}, 0.0)))
    swarm.run(30, until=lambda swarm: all(drone.decider.arrived for drone in swarm.drones[1:]))
    assert all(drone.decider.arrived for drone in swarm.drones[1:])
    assert swarm.drones[0].flown_m == 0
    assert not swarm.judge.failed


@pytest.mark.parametrize("aside_m", [0.0, 0.3])
def test_having_gone_around_a_silent_peer_is_no_licence_to_fly_back_through_it(aside_m):
    fleet = paper_fleet(2)  # drone 0 is a metre north of the origin, and drone 1 a metre south
    stops = [1 + 2.5j, -2.6 + 2.5j, -2.6 + aside_m * 1j]

    def policy(swarm, drone, observation):
        if drone.index or swarm.time_s < 5:
            return drone.command(0j)
        if stops and abs(drone.guard["plan"]["path"][0] - stops[0]) < 0.15:
            stops.pop(0)
        if stops:
            return toward(drone, stops[0], 2.0)
        limits = drone.state["limits"]  # of a drone so agile that one plan reaches its own side of their plane
        limits["accel"], limits["jerk"] = 20.0, 200.0
        limits["speed"] = drone.state["formation"]["top_speed"] = 10.0
        return drone.command(10.0)

    swarm = Swarm(fleet=fleet, radio=Radio(is_cut=split({1}, 2.0)), policy=policy, cameras=False).run(18)
    assert not stops
    assert swarm.judge.room["peers"] > 0
