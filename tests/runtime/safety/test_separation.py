import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shield_rig import Radio, Swarm, box_course, rammer

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.safety.message import MESSAGE, NONE, pack, unpack

PAIR = paper_fleet(2)  # a metre north of the origin, and a metre south. The first makes the offers


def hovering(swarm, drone, observation):
    return drone.command(0j)


def north_of(plane):
    """Where a plane that faces north or south is, at each tick."""
    return plane["origin"].real + plane["bound"] * plane["normal"].real


def adopted(drone, peer):
    planes = drone.pairs["planes"][peer]
    return planes[planes["number"] == drone.pairs["agreed"][peer]][0]


def test_two_at_rest_share_the_slack_between_their_tubes():
    first, second = Swarm(fleet=PAIR, policy=hovering, cameras=False).run(3).drones
    offered, taken = adopted(first, 1), adopted(second, 0)
    assert (offered["normal"], taken["normal"]) == pytest.approx((1, -1), abs=1e-6)
    # The tubes reach 0.2 + m south of 1, and 0.1 + m north of -1. Half-way between those is -0.05, whatever m is.
    assert north_of(offered) == pytest.approx(-0.05, abs=1e-4)
    assert north_of(taken) == pytest.approx(-0.05, abs=1e-4)


@pytest.mark.parametrize("delay_s", [0.05, 0.4])
def test_the_reader_keeps_to_a_moving_plane_for_any_time_at_which_it_may_have_been_made(delay_s):
    def backward(swarm, drone, observation):  # the offerer follows, so the plane sweeps toward the reader
        return drone.command(-2.0)

    swarm = Swarm(
        box_course(PAIR, half_width_m=30), PAIR, radio=Radio((delay_s, delay_s)), policy=backward, cameras=False
    ).run(3)
    (offerer, reader), swept = swarm.drones, 0.0
    for _ in range(40):
        swarm.run(0.1)
        taken, planes = adopted(reader, 0), offerer.pairs["planes"][1]
        (offered,) = planes[planes["number"] == taken["number"]]
        times = [
            drone.phase_s + 0.1 * (plane["since"] - 1 + np.arange(48))
            for drone, plane in ((offerer, offered), (reader, taken))
        ]
        assert (north_of(taken) <= np.interp(times[1], times[0], north_of(offered)) + 1e-4).all()
        swept = max(swept, np.ptp(north_of(offered)))
    assert swept > 0.5


def test_a_drone_makes_no_plan_until_it_shares_a_plane_with_every_peer():
    radio = Radio(is_cut=lambda source, target, time_s: {source, target} == {1, 3} and time_s < 5)
    swarm = Swarm(radio=radio).run(5)
    assert [drone.decider.separated for drone in swarm.drones] == [True, False, True, False, True]
    assert [drone.flown_m > 0 for drone in swarm.drones] == [True, False, True, False, True]
    assert all(drone.decider.separated for drone in swarm.run(1).drones)


def test_drones_whose_tubes_overlap_share_no_plane():
    swarm = Swarm(fleet=PAIR)
    swarm.drones[1].stand_at((0.4, 0, -3))
    assert not any(drone.decider.separated for drone in swarm.run(2).drones)


@pytest.mark.parametrize("swap", [(0, 1), (2, 4), (0, 3)])
def test_drones_on_each_others_pads_reach_their_slots(swap):
    swarm = Swarm(box_course(paper_fleet(), length_m=30))
    for index, pad in zip(swap, swarm.course.route.start_slots()[[swap[1], swap[0]]], strict=True):
        swarm.drones[index].stand_at(pad)
    swarm.run(45, until=lambda swarm: all(drone.decider.arrived for drone in swarm.drones))
    assert all(drone.decider.arrived for drone in swarm.drones)
    assert not swarm.judge.failed


@pytest.mark.parametrize("index", [0, 3])
def test_peers_agree_planes_again_with_an_agent_that_has_restarted(index):
    ramming = rammer("peer")

    def policy(swarm, drone, observation):
        return drone.command(0j) if drone.index == index else ramming(swarm, drone, observation)

    swarm = Swarm(radio=Radio((0.0, 0.4), 0.2), policy=policy, cameras=False).run(4)
    swarm.drones[index].boot(swarm.course, swarm.fleet)
    swarm.drones[index].steered = False
    assert all(drone.decider.separated for drone in swarm.run(6).drones)
    assert not swarm.judge.failed


def test_late_ticks_do_not_make_the_count_gain_on_the_clock():
    (drone,) = Swarm(fleet=paper_fleet(1)).drones
    for tick in range(200):
        drone.decider.follow(0.1 * tick + (0.06 if tick % 5 == 3 else 0.0), (0, 0, -3), (0, 0, 0), True)
    assert drone.guard["tick"] == 200
    drone.decider.follow(21.0, (0, 0, -3), (0, 0, 0), True)
    assert drone.guard["tick"] == 211


def sent_by_the_offerer():
    first, second = Swarm(fleet=PAIR, policy=hovering, cameras=False).run(2).drones
    message = np.zeros(1, MESSAGE)
    unpack(first.decider.announce(), 2, message.view(np.uint8).data)
    message["header"]["number"] += 1
    assert message["header"]["offers"] == 1
    return message, second


@pytest.mark.parametrize("field", ["origin", "radius", "intent", "path", "lease", "lease_radius", "echo", None])
def test_a_message_is_ignored_if_it_is_not_finite_or_echoes_what_was_never_sent(field):
    message, reader = sent_by_the_offerer()
    if field == "echo":
        message["reply"]["echo"] = 10_000
    elif field:
        message["header"][field] = math.nan
    reader.decider.hear_plan(0, pack(message.view(np.uint8).data, 2), 0.0)
    assert (reader.pairs["heard"]["number"][0] == message["header"]["number"][0]) == (field is None)


@pytest.mark.parametrize(("field", "value"), [("offset", math.nan), ("normal", 0j), ("normal", math.nan)])
def test_an_offer_that_is_no_plane_is_never_adopted(field, value):
    message, reader = sent_by_the_offerer()
    message["offer"][field] = value
    reader.decider.hear_plan(0, pack(message.view(np.uint8).data, 2), 0.0)
    reader.decider.follow(reader.state["time"] + 0.1, (-1, 0, -3), (0, 0, 0), True)
    assert NONE != reader.pairs["agreed"][0] != message["header"]["number"][0]


@given(st.binary(max_size=100))
def test_bytes_that_are_no_message_are_refused(body):
    with pytest.raises(ValueError, match="not a plan"):
        unpack(body, 2, np.zeros(1, MESSAGE).view(np.uint8).data)
