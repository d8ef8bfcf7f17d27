"""Telemetry that is late, vague, misleading or one-sided, and what the agent makes of it."""

import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs
from rig import Backlog, Rig, pack, parse, pymavlink, straight_site

from hacasdm_runtime.agent.battery import count_cells
from hacasdm_runtime.agent.clock import RemoteClock
from hacasdm_runtime.agent.replay import replay_log
from hacasdm_runtime.config.site import Safety
from hacasdm_runtime.link.mavlink import Framer, is_signed
from hacasdm_runtime.link.messages import TextJoiner, ends_text, status_texts
from hacasdm_runtime.link.orders import Order
from hacasdm_runtime.link.packets import Kind, Phase
from hacasdm_runtime.link.swarm import kind_of

BOTH = pytest.mark.parametrize("kind", ["ardupilot", "px4"])


def findings(rig, blocking=True):
    rig.run(6)
    return [finding.text for finding in rig.findings() if finding.blocking == blocking]


def editing(name, **changes):
    """A filter for the link to the agent, which changes these fields of one message."""

    def edit(data):
        frames = []
        for message in parse(data):
            if message.get_type() == name:
                vars(message).update(changes)
            frames.append(pack(message, message.get_srcSystem(), message.get_srcComponent()))
        return b"".join(frames)

    return edit


@BOTH
def test_telemetry_that_is_late_from_power_on_bars_a_start(kind):
    rig = Rig(kind=kind)
    rig.drones[0].to_agent = Backlog(8)
    rig.run(5)
    assert findings(rig) == ["telemetry is up to 0.9 s late; use a faster link, or send less over it"]
    assert not rig.order(Order.START)[1].accepted


@BOTH
def test_telemetry_that_falls_behind_by_4_percent_is_given_its_true_age_and_then_stops_the_drone(kind):
    rig = Rig(straight_site(length_m=100), kind).cruise()
    drone = rig.drones[0]
    drone.to_agent = backlog = Backlog(0)
    while drone.agent.phase == Phase.FLYING:
        backlog.ticks += 1
        rig.run(2.5)
        if drone.agent.phase == Phase.FLYING:
            assert drone.agent.telemetry.fix(rig.now - 1000).position == pytest.approx(drone.position, abs=0.08)
    assert (backlog.ticks, drone.agent.phase, drone.agent.note) == (3, Phase.HOLDING, "telemetry is late")


@given(st.floats(0, 0.3), st.floats(0, 0.3), st.floats(-1e4, 1e4))
def test_a_round_trip_measures_both_ways_together_whatever_the_clocks_read(up_s, down_s, ahead_s):
    clock = RemoteClock()
    for now_s in range(5):
        clock.local_time(now_s + ahead_s, now_s + down_s)
        clock.take_answer(now_s, now_s + up_s + ahead_s, now_s + up_s + down_s)
    assert (clock.round_trip_s, clock.loop_delay_s) == pytest.approx([up_s + down_s] * 2, abs=1e-6)


def test_a_slow_clock_is_not_taken_for_a_growing_delay():
    clock = RemoteClock()
    for tick in range(600):  # a simulator that runs at 97% of real time
        now_s = tick / 10
        made_s = clock.local_time(0.97 * now_s, now_s)
        if tick % 5 == 0:
            clock.take_answer(now_s, 0.97 * now_s, now_s + 0.01)
    assert made_s == pytest.approx(now_s, abs=0.02) and clock.queued_s < 0.02


def test_a_slower_link_is_measured_and_flown_more_slowly():
    speeds = []
    for ticks in (1, 4):
        rig = Rig(straight_site(length_m=80))
        rig.drones[0].to_autopilot = Backlog(ticks)
        rig.start().until_all(Phase.FLYING)
        assert rig.drones[0].agent.decider.lag_s == pytest.approx(0.16 + ticks / 10, abs=0.01)
        speeds.append(rig.drones[0].agent.decider.speed_mps)
        rig.run(10)
        assert 0.9 < rig.drones[0].velocity[0] / speeds[-1] < 1.01
    # From 3.33 m/s the class stops in 3.22 m. At 3 m/s² and 10 m/s³, with 0.26 s and 0.56 s of lag, so do these:
    assert speeds == pytest.approx([3.03, 2.52], abs=0.03)


@BOTH
def test_a_drone_that_loses_rtk_holds_says_why_and_is_left_behind(kind):
    rig = Rig(straight_site(3, length_m=50), kind).cruise()
    drone, peer = rig.drones[:2]
    drone.pilot.estimator.gnss.accuracy_m = 1.5
    assert rig.until_all(Phase.HOLDING, [drone]) < 0.7
    rig.run(0.3)
    told, heard = peer.agent.team.states[0], len(rig.on_air)
    rig.run(0.5)
    sharing = {
        frame[5]
        for frame in Framer().feed(b"".join(rig.on_air[heard:]))
        if is_signed(frame) and kind_of(frame) == Kind.IMAGE
    }
    assert (drone.agent.note, told.member, sharing) == ("the position is not accurate enough", False, {2, 3})
    rig.until_all(Phase.LANDED)
    assert [other.agent.note for other in rig.drones] == ["the position is not accurate enough", "arrived", "arrived"]


def test_it_flies_on_when_rtk_comes_back():
    rig = Rig(straight_site(length_m=30)).cruise()
    for accuracy_m, phase in ((0.6, Phase.HOLDING), (0.03, Phase.FLYING)):
        rig.drones[0].pilot.estimator.gnss.accuracy_m = accuracy_m
        rig.run(2)
        assert rig.drones[0].agent.phase == phase


@pytest.mark.parametrize(("stated_m", "limit"), [(0.15, "position_accuracy_m"), (1.0, "slots this close need 0.25")])
def test_the_accuracy_needed_is_the_sites_or_what_the_slots_need(stated_m, limit):
    rig = Rig(straight_site(2, safety=Safety(position_accuracy_m=stated_m)))
    rig.drones[0].pilot.estimator.gnss.accuracy_m = 0.3
    (text,) = findings(rig)
    assert text.startswith(f"position is good to 0.30 m, and {limit}")


@pytest.mark.parametrize("fix_type", [0, 1, 2])
def test_without_a_3d_fix_the_accuracy_grows_worse(fix_type):
    rig = Rig(straight_site(length_m=60)).cruise()
    drone, seen = rig.drones[0], []
    drone.to_agent = editing("GPS_RAW_INT", fix_type=fix_type, h_acc=10)
    for _ in range(3):
        rig.run(1)
        seen.append(drone.agent.telemetry.accuracy_m)
    assert 0.03 < seen[0] < seen[1] < seen[2] and drone.agent.phase == Phase.HOLDING


@pytest.mark.parametrize(("fix_type", "barred"), [(3, True), (5, True), (6, False)])
def test_a_receiver_that_states_no_accuracy_goes_by_its_kind_of_fix(fix_type, barred):
    rig = Rig()
    rig.drones[0].to_agent = editing("GPS_RAW_INT", fix_type=fix_type, h_acc=0)
    assert bool(findings(rig)) == barred


@pytest.mark.parametrize(("switching", "primary", "barred"), [(1, 0, False), (0, 1, False), (0, 0, True)])
def test_rtk_on_the_second_receiver_counts_if_the_autopilot_uses_it(switching, primary, barred):
    rig = Rig()
    drone = rig.drones[0]
    drone.pilot.estimator.gnss.accuracy_m = 1.5
    drone.pilot.parameters.update(GPS_AUTO_SWITCH=switching, GPS_PRIMARY=primary)
    second = pack(pymavlink.MAVLink_gps2_raw_message(0, 6, 1, 1, 1, 0, 0, 0, 0, 20, 0, 0, h_acc=20), 1, 1)
    drone.to_agent = lambda data: data + second
    assert bool(findings(rig)) == barred


@pytest.mark.parametrize(("error_m", "blocking"), [(2.3, True), (-2.3, True), (0.7, False)])
def test_a_drone_that_misreads_its_height_is_told_how_high_it_would_fly(error_m, blocking):
    rig = Rig()
    rig.drones[0].pilot.jump((0, 0, -error_m))
    (text,) = findings(rig, blocking)
    assert text.endswith(f"the route is {3 - error_m:.1f} m over its pad")


def test_a_half_used_pack_that_arducopter_calls_full_goes_by_its_voltage():
    rig = Rig(straight_site(length_m=60))
    pilot = rig.drones[0].pilot
    pilot.charge = 0.4
    assert (findings(rig), pilot.reported_charge) == (["battery at 40%, below 50%"], 1.0)
    pilot.charge = 0.55
    rig.run(2)
    rig.cruise()
    pilot.drain_battery(0.18)
    rig.until_all(Phase.LANDING, limit_s=4)
    assert (rig.drones[0].agent.note, pilot.reported_charge > 0.6) == ("low battery", True)


@pytest.mark.parametrize(
    ("volts", "full_volts", "cells"), [(12.6, 0, 3), (14.9, 0, 4), (23.0, 0, 6), (46.0, 0, 12), (20.9, 25.2, 6)]
)
def test_counting_cells(volts, full_volts, cells):
    assert count_cells(volts, full_volts) == cells


@BOTH
def test_a_drone_that_cannot_arm_fails_preflight(kind):
    rig = Rig(kind=kind)
    rig.drones[0].pilot.failed_checks = lambda: ["Compass not calibrated"]
    assert findings(rig) == ["fails the autopilot's pre-arm checks: a ground station will show why"]


def test_px4s_failing_sensors_are_named_since_it_sends_a_companion_no_text():
    rig = Rig(kind="px4")
    flags = {"enabled": 33669167, "health": 320915519 & ~(pymavlink.MAV_SYS_STATUS_PREARM_CHECK | 4)}  # as 1.16 sent
    rig.drones[0].to_agent = editing("SYS_STATUS", **{f"onboard_control_sensors_{k}": v for k, v in flags.items()})
    assert findings(rig) == ["fails the autopilot's pre-arm checks: unhealthy: compass"]


def test_px4_can_start_again_from_offboard_in_which_it_says_that_it_cannot_arm():
    rig = Rig(straight_site(length_m=5), "px4").start()
    rig.until_all(Phase.LANDED)
    assert findings(rig) == [] and not rig.drones[0].agent.telemetry.passes_prearm
    rig.start().until_all(Phase.FLYING)


def test_a_missing_rc_receiver_is_named_in_arducopters_words():
    rig = Rig()
    pilot = rig.drones[0].pilot
    pilot.failed_checks = lambda: ["RC not found"]
    pilot.say(2, "PreArm: RC not found")
    assert findings(rig) == ["fails the autopilot's pre-arm checks: PreArm: RC not found"]


@pytest.mark.parametrize(("signs", "advice"), [(True, "turn signing off"), (False, "check the wire")])
def test_an_autopilot_that_ignores_the_agent_is_explained(signs, advice):
    rig, sender = Rig(), pymavlink.MAVLink(None, 1, 1)
    sender.signing.secret_key, sender.signing.sign_outgoing = bytes(32), signs
    rig.drones[0].to_agent = lambda data: b"".join(message.pack(sender) for message in parse(data))
    rig.drones[0].to_autopilot = lambda _: b""
    assert advice in findings(rig)[0]


def test_a_long_text_is_joined(recordings):
    texts = [event.text for event in replay_log(recordings / "long_text.tlog").events if "compass" in event.text]
    assert texts == ["autopilot: PreArm: the second compass disagrees with the first by 40 deg"]


@given(st.text(st.characters(min_codepoint=1, codec="utf-8"), min_size=1, max_size=120))
def test_any_text_survives_its_chunks(text):
    joiner, chunks = TextJoiner(), status_texts(4, text, 7)
    assert [joiner.add(chunk) for chunk in chunks][-1] == text.encode()
    assert [ends_text(chunk) for chunk in chunks] == [False] * (len(chunks) - 1) + [True]


def test_a_chunk_without_its_beginning_is_dropped():
    joiner, (first, second) = TextJoiner(), status_texts(4, "x" * 60, 7)
    assert [joiner.add(second), joiner.add(first), joiner.add(structs.replace(second, id=8))] == [b"", b"x" * 50, b""]


def test_a_radio_that_delivers_in_bursts_shows_no_jumps(recordings):
    assert replay_log(recordings / "bursty.tlog").jumps == 0


@pytest.mark.parametrize(("doubted_s", "holds"), [(0.6, False), (2.5, True)])
def test_a_brief_loss_of_the_position_flags_never_leaves_the_shield(doubted_s, holds):
    rig = Rig(straight_site(length_m=40), "px4").cruise()
    drone = rig.drones[0]
    drone.to_agent = editing("ESTIMATOR_STATUS", flags=0b100101)
    rig.until(lambda: not drone.agent.telemetry.estimator_ok)
    for _ in range(round(10 * doubted_s) - 5):
        rig.tick()
        assert drone.agent.setpoint.position is not None
    drone.to_agent = lambda data: data
    rig.until_all(Phase.LANDED)
    assert (Phase.HOLDING in drone.phases, drone.agent.note) == (holds, "arrived")


def test_without_telemetry_it_brakes_along_a_path_that_the_shield_has_checked():
    rig = Rig(straight_site(length_m=60)).cruise()
    drone = rig.drones[0]
    drone.to_agent, since = lambda _: b"", rig.ticks
    rig.run(3)
    sent = [message for _, message in drone.messages("SET_POSITION_TARGET_LOCAL_NED", since)]
    assert {message.type_mask for message in sent} == {1024} and abs(sent[-1].vx) < 0.05
    assert max(abs(after.vx - before.vx) for before, after in itertools.pairwise(sent)) < 0.31


def test_an_estimate_that_slides_is_a_jump_and_a_small_correction_is_not():
    rig = Rig(straight_site(length_m=60)).cruise()
    drone = rig.drones[0]
    drone.pilot.jump((0, 0.4, 0))
    rig.run(3)
    assert (drone.agent.phase, drone.agent.telemetry.estimates.shift) == (Phase.FLYING, pytest.approx((0, 0, 0)))
    drone.pilot.estimator.slide((0, 5, 0))
    rig.run(4)
    assert (drone.agent.note, drone.agent.telemetry.jumps) == ("the position estimate jumped", 1)
    assert math.dist(drone.agent.telemetry.estimates.shift, (0, 5, 0)) < 0.5


@BOTH
def test_positions_are_sent_in_the_autopilots_own_frame(kind):
    rig = Rig(straight_site(length_m=20), kind)
    drone = rig.drones[0]
    drone.pilot.estimator.origin = (100.0, -40.0, 7.0)
    rig.start().until_all(Phase.ARRIVED)
    rig.run(1.4)
    sent = drone.messages("SET_POSITION_TARGET_LOCAL_NED")[-1][1]
    assert (sent.x, sent.y, sent.z) == pytest.approx((-80, 40, -10), abs=0.3)
