"""The invariant, at every tick and against the true world. Then the same flights with one margin or rule taken out."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shield_rig import Radio, Swarm, box_course, feinting, hostile, rammer, split, thicket

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.perception.voxel_map import ALL_LAYERS
from hacasdm_runtime.safety.message import NONE
from hacasdm_runtime.safety.tube import TRACKING_BOUND_M

FLEET = paper_fleet()

seeds = st.integers(0, 2**31)
delays = st.sampled_from([(0.0, 0.0), (0.0, 0.1), (0.0, 0.6), (0.3, 0.4), (0.0, 2.0), (1.0, 4.0)])
radios = st.builds(Radio, delays, st.sampled_from([0.0, 0.3, 0.7]), st.sampled_from([0.0, 0.3]), st.floats(0, 0.5))
groups = st.sets(st.integers(0, 4), min_size=1, max_size=4)
outages = st.tuples(groups, st.one_of(st.none(), groups), st.floats(1.5, 12), st.floats(0.5, 10))


def at_peers(seed):
    return feinting(seed) if seed % 2 else rammer("peer", "past", "away")


def at_solids():
    return rammer("solid", "random", "sidelong")


def assert_safe(swarm):
    assert not swarm.judge.failed, swarm.judge.room
    assert swarm.least_gap_m > 0


@settings(max_examples=12)
@given(seeds, st.sampled_from([0.1, 0.05]), st.booleans(), st.sampled_from([0.0, 0.5 * TRACKING_BOUND_M]))
def test_no_policy_brings_a_plan_near_a_solid_the_fence_or_the_band(seed, thinnest_m, knows_truth, error_m):
    course, policy = thicket(FLEET, seed, thinnest_m=thinnest_m), at_solids() if knows_truth else hostile(seed)
    swarm = Swarm(course, FLEET, seed, policy=policy, error_m=error_m).run(12)
    assert_safe(swarm)
    assert sum(drone.flown_m for drone in swarm.drones) > 10


@settings(max_examples=16)
@given(seeds, radios, st.sampled_from([0.0, 0.15]))
def test_plans_stay_apart_whatever_is_late_lost_repeated_reordered_or_skipped(seed, radio, stalls):
    assert_safe(Swarm(seed=seed, radio=radio, policy=at_peers(seed), stalls=stalls, cameras=False).run(12))


@settings(max_examples=16)
@given(seeds, st.lists(outages, min_size=1, max_size=3), st.sampled_from([(0.0, 0.1), (0.0, 0.5), (0.0, 3.0)]))
def test_plans_stay_apart_through_partitions_and_one_way_cuts_and_no_two_excuse_each_other(seed, cuts, delay_s):
    def is_cut(source, target, time_s):
        return any(
            split(senders, start_s, start_s + length_s)(source, target, time_s)
            if deaf is None
            else source in senders and target in deaf and 0 <= time_s - start_s < length_s
            for senders, deaf, start_s, length_s in cuts
        )

    def mutual(swarm):
        excused = np.array([drone.pairs["excused"] for drone in swarm.drones])
        return (excused & excused.T).any()

    swarm = Swarm(seed=seed, radio=Radio(delay_s, 0.1, is_cut=is_cut), policy=at_peers(seed), cameras=False)
    swarm.run(16, until=mutual)
    assert not mutual(swarm)
    assert_safe(swarm)


@settings(max_examples=4)
@given(seeds)
def test_nothing_is_touched_by_vehicles_that_use_most_of_the_tracking_bound(seed):
    policy, radio = rammer("peer", "solid", "random"), Radio((0.0, 0.4), 0.3)
    assert_safe(Swarm(thicket(FLEET, seed), FLEET, seed, radio, policy, error_m=0.8 * TRACKING_BOUND_M).run(15))


def test_twenty_drones_stay_apart():
    fleet = paper_fleet(20)
    assert_safe(Swarm(fleet=fleet, radio=Radio((0.0, 0.3), 0.2), policy=at_peers(1), cameras=False).run(5))


def without(margin):
    def tamper(drone):
        drone.guard["tube"][margin] = drone.vehicle.radius_m

    return tamper


def take_unknown_for_free(drone):
    drone.map["free"] = ALL_LAYERS & ~drone.map["occupied"]


def trust_cameras_to_their_range(drone):
    drone.team["sight"] = 6.0


def never_brake(drone):
    drone.guard["reference"]["level"]["velocity"] = 3.0
    drone.state["limits"]["accel"] = 0.01


def overlooking(compare):
    """An offerer keeps to no plane whose number compares so with that of the last which it knows to be adopted."""

    def tamper(drone):
        planes = drone.pairs["planes"]
        overlooked = drone.pairs["offers"][:, None] & compare(planes["number"], drone.pairs["agreed"][:, None])
        planes["bound"] -= 100 * (overlooked.astype(int) - (planes["bound"][..., 0] < -50))[..., None]

    return tamper


def adopt_every_offer(drone):
    for pair in drone.pairs:
        if not pair["offers"] and pair["planes"][1]["number"] != NONE:
            pair["planes"][0], pair["agreed"] = pair["planes"][1], pair["planes"][1]["number"]


def forge_echoes(drone):
    drone.pairs["echo"] = drone.guard["tick"]


def take_offers_for_instant(drone):
    drone.pairs["echo"][~drone.pairs["offers"]] = drone.guard["tick"]


def ignore_the_lease(drone):
    drone.guard["lease"]["last_sent"] = NONE


def excuse_without_a_majority(drone):
    drone.pairs["excused"] |= (drone.guard["tick"] - drone.pairs["heard_at"] > 25) & (drone.guard["tick"] > 25)


def among_solids(seed):
    return {"course": thicket(FLEET, seed), "policy": at_solids()}


def in_a_pen(seed):
    return {"course": box_course(FLEET, length_m=1.0, half_width_m=4.0), "policy": rammer("random"), "cameras": False}


def on_a_late_radio(seed):
    return {"fleet": paper_fleet(3), "radio": Radio((0.2, 0.5), 0.2), "policy": feinting(seed), "cameras": False}


def split_in_two(seed):
    return {"fleet": paper_fleet(2), "radio": Radio(is_cut=split({1}, 2.0)), "policy": feinting(seed), "cameras": False}


REMOVALS = {
    "the margin to solids": (without("radius"), among_solids, "solids"),
    "the margin above and below": (without("half_height"), in_a_pen, "band"),
    "the margin to the fence": (without("site_radius"), in_a_pen, "fence"),
    "the margin to peers": (without("site_radius"), on_a_late_radio, "peers"),
    "unknown is not free": (take_unknown_for_free, among_solids, "solids"),
    "sight is short": (trust_cameras_to_their_range, among_solids, "solids"),
    "plans end at rest": (never_brake, in_a_pen, "rest"),
    "the adopted plane is kept": (overlooking(np.equal), on_a_late_radio, "planes"),
    "outstanding offers are kept": (overlooking(np.greater), on_a_late_radio, "planes"),
    "offers are tested": (adopt_every_offer, on_a_late_radio, "planes"),
    "offers take time": (take_offers_for_instant, on_a_late_radio, "planes"),
    "echoes are true": (forge_echoes, split_in_two, "lease"),
    "the lease": (ignore_the_lease, split_in_two, "lease"),
    "the majority": (excuse_without_a_majority, split_in_two, "lease"),
}


@pytest.mark.parametrize(("tamper", "setting", "part"), REMOVALS.values(), ids=REMOVALS)
def test_the_judge_notices_the_removal_of(tamper, setting, part):
    def fails(swarm):
        return part in swarm.judge.failed

    for seed in itertools.count():
        assert seed < 20, "no flight showed it"
        if fails(swarm := Swarm(seed=seed, tamper=tamper, **setting(seed)).run(20, until=fails)):
            break
    assert_safe(Swarm(seed=seed, **setting(seed)).run(math.ceil(swarm.time_s)))
