"""What goes wrong in the field, and what the agent does about it."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from rig import Backlog, Rig, constant_bundle, pack, parse, pymavlink, straight_site

from hacasdm_runtime.agent.team import close_ranks
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.link.mavlink import Framer, is_signed
from hacasdm_runtime.link.orders import Order
from hacasdm_runtime.link.packets import Kind, Phase, pack_state
from hacasdm_runtime.link.swarm import kind_of

BOTH = pytest.mark.parametrize("kind", ["ardupilot", "px4"])
SETPOINT = "SET_POSITION_TARGET_LOCAL_NED"
TOUCH_M = 0.4  # two of the larger drones


def speed(drone):
    return math.hypot(*drone.velocity[:2])


def wall(north, gap_east=None):
    trees = [(north, east, 0.3) for east in np.arange(-16, 16, 0.5)]
    return np.array([tree for tree in trees if gap_east is None or abs(tree[1] - gap_east) > 1.2])


def relays_in(on_air):
    """How many relay packets each id sent."""
    signed = filter(is_signed, Framer().feed(b"".join(on_air)))
    return Counter(frame[5] for frame in signed if kind_of(frame) == Kind.RELAY)


def assert_finished(rig, drones):
    rig.until_all(Phase.LANDED, drones, limit_s=90)
    for drone in drones:
        goal = rig.site.route.goal_slots()[rig.drones.index(drone)]
        assert (drone.agent.note, math.dist(drone.position[:2], goal[:2]) < 1) == ("arrived", True)
    assert rig.closest_m > TOUCH_M + 0.1


@pytest.mark.parametrize("offset", [(5, 0, 0), (-5, 0, 0), (0, 5, 0), (0, 0, 5), (1, -1, 0)])
def test_an_estimator_jump_means_a_logged_hold_and_no_dash(offset):
    rig = Rig(straight_site(2, length_m=40)).cruise()
    drone, start = rig.drones[0], rig.drones[0].position.copy()
    drone.pilot.jump(offset)
    rig.run(4)
    assert (drone.agent.phase, speed(drone) < 0.1) == (Phase.HOLDING, True)
    assert drone.position - start == pytest.approx((2.5, 0, 0), abs=1.5)  # its braking distance
    assert "jumped" in drone.messages("STATUSTEXT")[-1][1].text
    assert rig.drones[1].agent.team.states[0].position == pytest.approx(drone.position, abs=0.1)
    assert_finished(rig, rig.drones[1:])
    rig.until_all(Phase.LANDED)


def test_a_jump_does_not_smear_the_map_and_flight_resumes_when_it_reverts():
    rig = Rig(straight_site(length_m=40), trees=np.array([[11.0, 2.0, 0.4]])).cruise()
    drone = rig.drones[0]
    drone.pilot.jump((0, 5, 0))
    rig.run(4)
    voxels = drone.agent.decider.mapped()
    trunk = voxels[voxels[:, 2] < -1]
    assert len(trunk) and np.hypot(*(trunk[:, :2] - (11, 2)).T).max() < 0.8
    drone.pilot.jump((0, -5, 0))
    assert_finished(rig, [drone])


def test_the_operator_can_accept_a_jump():
    rig = Rig(straight_site(length_m=40)).cruise()
    drone = rig.drones[0]
    drone.pilot.jump((0, 2, 0))
    rig.run(3)
    rig.order(Order.RESUME)
    rig.until_all(Phase.LANDED)
    assert drone.position[:2] == pytest.approx((40, -2), abs=0.3)


def test_after_a_backlog_the_next_tick_uses_the_newest_sample():
    rig = Rig(straight_site(length_m=40)).cruise()
    drone = rig.drones[0]
    drone.to_agent = backlog = Backlog(20)
    rig.run(2)
    assert (drone.agent.phase, speed(drone) < 0.3) == (Phase.HOLDING, True)
    backlog.catch_up = True
    rig.tick()
    assert drone.agent.telemetry.fix(rig.now - 1000).position == pytest.approx(drone.position, abs=0.02)
    assert rig.until_all(Phase.FLYING) < 0.6  # once a round trip has shown that the link is prompt again
    assert_finished(rig, [drone])


@BOTH
@pytest.mark.parametrize("ticks", [20, 10_000], ids=["always late", "stopped"])
def test_stale_telemetry_means_hold_and_then_land(kind, ticks):
    rig = Rig(straight_site(length_m=60), kind).cruise()
    drone = rig.drones[0]
    drone.to_agent = Backlog(ticks)
    assert rig.until_all(Phase.HOLDING) < 0.75
    rig.run(4)
    assert (speed(drone), drone.position[2]) == pytest.approx((0, -3), abs=0.05)
    rig.until(lambda: not drone.pilot.armed, 30)
    assert drone.agent.note == "no fresh position"


@BOTH
def test_without_satellites_it_stops_and_the_rest_finish(kind):
    rig = Rig(straight_site(3, length_m=60), kind).cruise()
    rig.drones[0].pilot.estimator.lose_satellites(0.0)
    assert_finished(rig, rig.drones[1:])
    assert (rig.drones[0].agent.phase, rig.drones[0].position[0] < 40) == (Phase.LANDED, True)


@pytest.mark.parametrize("rate_hz", [4, 1, 0])
def test_a_stream_rate_that_a_ground_station_lowers_is_asked_for_again(rate_hz):
    rig = Rig(straight_site(length_m=60)).cruise()
    drone = rig.drones[0]
    drone.pilot.receive(drone.port, pack(pymavlink.MAVLink_request_data_stream_message(1, 1, 0, rate_hz, 1), 255, 230))
    rig.run(2.5)
    before = drone.agent.telemetry.positions
    rig.run(2)
    assert drone.agent.telemetry.positions - before == 20
    assert_finished(rig, [drone])


@BOTH
def test_after_an_autopilot_reboot_it_asks_again_and_flies(kind):
    rig = Rig(kind=kind)
    rig.run(5)
    drone = rig.drones[0]
    drone.pilot.reboot()
    drone.pilot.parameters.update(WPNAV_SPEED=200.0, MPC_XY_VEL_MAX=2.0)
    rig.run(3)
    assert not rig.operator.ready(rig.now)
    rig.start()
    assert (drone.agent.telemetry.reboots, drone.agent.autopilot.limits.speed_mps) == (1, 2.0)
    assert_finished(rig, [drone])


@pytest.mark.parametrize("source", [(255, 190), (1, 154), (51, 68), (2, 1)], ids=["station", "gimbal", "radio", "peer"])
def test_others_on_the_link_change_nothing(source):
    chatter = [
        pymavlink.MAVLink_heartbeat_message(2, 12, 0, 9, 3, 3),
        pymavlink.MAVLink_global_position_int_message(5, 470_000_000, 80_000_000, 1, 1, 0, 0, 0, 0),
        pymavlink.MAVLink_command_ack_message(400, 0),
        pymavlink.MAVLink_command_ack_message(22, 0),
        pymavlink.MAVLink_extended_sys_state_message(0, 2),
        pymavlink.MAVLink_ekf_status_report_message(0, 1, 1, 1, 1, 1),
        pymavlink.MAVLink_param_value_message(b"WPNAV_SPEED", 20, 9, 1, 0),
    ]
    noise = b"".join(pack(message, *source) for message in chatter)
    noise += pack(pymavlink.MAVLink_obstacle_distance_message(0, 0, [50] * 72, 5, 10, 1000), 2, 196)
    sent = []
    for extra in (b"", noise):
        rig = Rig()
        rig.drones[0].to_agent = lambda data, extra=extra: extra + data + extra
        sent.append(rig.cruise().drones[0].sent)
    assert sent[0] == sent[1]


@BOTH
@pytest.mark.parametrize("failure", [ZeroDivisionError, math.nan, math.inf])
@pytest.mark.parametrize("field", ["velocity", "yaw_rate"])
def test_a_policy_that_raises_or_gives_no_number_stops_and_lands_the_vehicle(kind, failure, field):
    rig = Rig(straight_site(length_m=60), kind).cruise()
    drone = rig.drones[0]
    broken = drone.agent.setpoint._replace(**{field: (1, failure, 0) if field == "velocity" else failure})
    drone.agent.decider.step = lambda *_: broken if isinstance(failure, float) else 1 / 0
    since = rig.ticks + 1
    rig.until_all(Phase.LANDED)
    sent = {(m.vx, m.vy, m.vz, m.afx, m.afy, m.afz, m.yaw_rate) for _, m in drone.messages(SETPOINT, since)}
    assert (sent, drone.agent.note) == ({(0,) * 7}, "the policy failed")


@BOTH
def test_a_stopped_agent_leaves_the_vehicle_hovering_for_the_next_to_land(kind):
    rig = Rig(straight_site(length_m=60), kind, stock=True).cruise()
    drone = rig.drones[0]
    drone.agent.stop(rig.now)
    assert rig.until(lambda: not drone.agent.in_control) < 5
    drone.agent, stopped_at = None, drone.position.copy()
    rig.run(10)
    assert drone.position == pytest.approx(stopped_at, abs=0.3)

    drone.restart()
    since = rig.ticks + 1
    rig.run(10)
    assert (drone.agent.phase, drone.commands(since)) == (Phase.RELEASED, [])
    assert not any(rig.order(order)[1].accepted for order in (Order.START, Order.RESUME))
    assert rig.order(Order.LAND)[1].accepted
    rig.until_all(Phase.LANDED)


@BOTH
@pytest.mark.parametrize("index", [0, 3])
def test_the_others_avoid_a_killed_agents_aircraft_and_finish(kind, index):
    rig = Rig(straight_site(5, length_m=40), kind).cruise()
    killed = rig.drones[index]
    killed.agent = None
    assert_finished(rig, [drone for drone in rig.drones if drone is not killed])
    assert (speed(killed) < 0.05, killed.pilot.armed) == (True, True)


@BOTH
@pytest.mark.parametrize("phase", [Phase.CLIMBING, Phase.FLYING, Phase.LANDING])
def test_the_agent_never_takes_control_back_from_the_pilot(kind, phase):
    rig = Rig(straight_site(length_m=10), kind).start()
    drone = rig.drones[0]
    rig.until(lambda: drone.agent.phase == phase and drone.position[2] < -0.5)
    drone.pilot.hand_to_pilot()
    since = rig.ticks + 1
    rig.run(3)
    assert not any(rig.order(order)[1].accepted for order in Order)
    drone.pilot.mode = drone.pilot.SETPOINT_MODE  # even when the mode comes back
    rig.run(3)
    # Until its next heartbeat PX4 does not show the change, and ignores the setpoints that still come.
    heeded = [sent for tick, sent in drone.commands(since) if sent.get_type() != SETPOINT or tick >= since + 10]
    assert (drone.agent.phase, heeded if kind == "px4" else drone.commands(since)) == (Phase.RELEASED, [])


def test_the_others_keep_clear_of_a_vehicle_that_the_pilot_has():
    rig = Rig(straight_site(5, length_m=40)).cruise()
    rig.drones[1].pilot.hand_to_pilot()
    assert_finished(rig, rig.drones[:1] + rig.drones[2:])


@pytest.mark.parametrize("action", [(0, 9, 0, 0), (0, -9, 0, 0), (9, 0, 0, 0), (-9, 9, -9, 9), (0, 0, 9, 0)])
def test_a_policy_that_pushes_outward_stops_inside_the_fence_and_band(action):
    rig = Rig(straight_site(2, half_width_m=8), bundle=constant_bundle(action)).cruise()
    for _ in range(120):
        rig.tick()
        for drone in rig.drones:
            north, east, down = drone.position
            assert -14.8 < north < 44.8
            assert abs(east) < 7.8
            assert drone.agent.phase >= Phase.LANDING or -5 < down < -1


def test_separation_holds_on_a_radio_that_loses_delays_and_reorders():
    rig = Rig(straight_site(5, length_m=50), "mixed")
    rig.loss, rig.delay_s, rig.jitter_s = 0.3, 0.2, 0.15
    rig.cruise()
    silent = rig.drones[0]
    silent.transmits = silent.hears = False
    assert_finished(rig, rig.drones[1:])
    rig.until_all(Phase.LANDED)
    assert silent.agent.note == "no peer hears it"
    assert not any(Phase.HOLDING in drone.phases for drone in rig.drones[1:])


@pytest.mark.parametrize("broken", ["transmits", "hears"])
def test_a_radio_that_works_one_way_only_stops_its_drone(broken):
    rig = Rig(straight_site(3, length_m=40)).cruise()
    setattr(rig.drones[0], broken, False)
    assert rig.until_all(Phase.HOLDING, rig.drones[:1]) < 1.6
    assert_finished(rig, rig.drones[1:])


@pytest.mark.parametrize("both_ways", [True, False])
def test_one_drone_relays_for_a_pair_that_is_cut_and_nobody_closes_ranks(both_ways):
    rig = Rig(straight_site(5, length_m=60)).cruise()
    rig.drones[0].deaf_to, rig.drones[2].deaf_to = {3}, {1} if both_ways else set()
    rig.run(8)
    heard = len(rig.on_air)
    rig.run(1)
    assert relays_in(rig.on_air[heard:]) == {2: 20 if both_ways else 10}
    assert rig.drones[0].agent.team.states[2].position == pytest.approx(rig.drones[2].position, abs=0.5)
    places = np.array([drone.position[:2] for drone in rig.drones])
    assert places - places.mean(axis=0) == pytest.approx(rig.site.fleet.slots(), abs=0.5)
    assert_finished(rig, rig.drones)


def test_chance_losses_seldom_start_a_relay_and_a_drone_sends_under_20_kb_a_second():
    rig = Rig(straight_site(5, length_m=60), trees=np.array([(8.0 + 3 * k, (-1) ** k * 4.0, 0.3) for k in range(12)]))
    rig.loss = 0.2
    rig.cruise()
    for drone in rig.drones:  # what no compression helps
        drone.camera = lambda ranges: np.fmin(ranges, np.random.default_rng(0).uniform(3, 10, ranges.shape))
    heard = len(rig.on_air)
    rig.run(10)
    sent = Counter()
    for data in rig.on_air[heard:]:
        sent[data[5]] += len(data)
    assert relays_in(rig.on_air[heard:]).total() < 25 and 100_000 < max(sent.values()) < 200_000


def test_a_slot_is_held_while_anyone_hears_its_holder():
    rig = Rig(straight_site(3, length_m=80)).cruise()
    team, now_s = rig.drones[0].agent.team, rig.now - 1000 + 10
    for hears, members in ((0b101, {1, 2}), (0b001, {1})):
        now_s += 0.1
        body = pack_state(team.states[1]._replace(hears=hears, plan=b""))
        team.hear(1, team.packets[1]._replace(sent_s=now_s, body=body), now_s, direct=True)
        assert (team.present(now_s).keys(), team.members(now_s).keys()) == ({1}, members)


def test_a_break_of_the_invariant_is_told_and_logged():
    rig = Rig(straight_site(length_m=60)).cruise()
    drone = rig.drones[0]
    drone.camera = lambda ranges: np.full_like(ranges, 1.0)  # a wall, from nowhere
    rig.run(2)
    assert (breaks := drone.agent.decider.invariant_breaks) > 0
    told = [message.text for _, message in drone.messages("STATUSTEXT") if message.text.startswith("invariant breaks")]
    assert 1 <= len(told) <= 2 and int(told[-1].split()[-1]) <= breaks and told[0].encode() in drone.log.getvalue()


def test_a_peers_delay_is_measured_and_allowed_for():
    rig = Rig(straight_site(2))
    rig.delay_s = 0.3
    rig.cruise().run(2)
    assert rig.drones[0].agent.team.packets[1].sent_s == pytest.approx(rig.now - 1000 - 0.3, abs=0.01)


@BOTH
def test_a_drone_with_a_low_battery_lands_and_the_rest_close_ranks(kind):
    rig = Rig(straight_site(5, length_m=70), kind).cruise()
    low, healthy = rig.drones[0], rig.drones[1:]
    low.pilot.drain_battery(0.19)
    rig.until(lambda: healthy[0].position[0] > 52)
    front = sorted(healthy, key=lambda drone: -drone.position[0])[:2]
    assert sorted(drone.position[1] for drone in front) == pytest.approx([-1, 1], abs=0.3)
    assert front[0].position[0] == pytest.approx(front[1].position[0], abs=0.5)
    assert_finished(rig, healthy)
    assert (low.agent.phase, low.agent.note) == (Phase.LANDED, "low battery")


def test_closing_ranks_fills_the_foremost_slots_and_gives_no_slot_twice():
    slots = paper_fleet().slots()
    assert close_ranks(slots, frozenset({1, 2, 3, 4}))[2].tolist() == [1.2, -1]
    assert close_ranks(slots, frozenset({0, 1, 2, 3})).tolist() == slots.tolist()
    for size in range(1, 6):
        for members in itertools.combinations(range(5), size):
            taken = {tuple(slot) for slot in close_ranks(slots, frozenset(members))[list(members)]}
            assert len(taken) == size
            assert taken >= {tuple(slots[place]) for place in [0, 1, 3][:size]} or members == (1,)
    line = np.array([(0.0, across) for across in (-4, -2, 0, 2, 4)])
    assert close_ranks(line, frozenset({0, 2, 3, 4}))[:, 1].tolist() == [-2, -2, 0, 2, 4]


def test_drones_that_stand_too_close_for_a_plane_do_not_start():
    rig = Rig(straight_site(2), pads=[(0, 0.25, 0), (0, -0.25, 0)])
    rig.run(10)
    assert ["no separating plane" in finding.text for finding in rig.findings() if finding.blocking] == [True, True]
    assert not any(answer.accepted for answer in rig.order(Order.START).values())


def test_a_head_on_start_is_resolved():
    rig = Rig(straight_site(fleet=paper_fleet(4)), pads=[(0, 4, 0), (0, -4, 0), (-3, -1, 0), (-3, 1, 0)]).start()
    rig.until_all(Phase.LANDED, limit_s=90)
    assert {drone.agent.note for drone in rig.drones} == {"arrived"}
    assert rig.closest_m > TOUCH_M


@pytest.mark.parametrize("gap_east", [None, 0.0], ids=["no way through", "one gap"])
def test_a_wall_is_passed_or_reported_as_blocked_within_30_s(gap_east):
    trees = wall(14, gap_east)
    rig = Rig(straight_site(3), trees=trees).cruise()
    gaps = []

    def settled():
        gaps.extend(np.hypot(*(trees[:, :2] - drone.position[:2]).T).min() - 0.3 for drone in rig.drones)
        return all(drone.agent.phase in (Phase.HOLDING, Phase.LANDING, Phase.LANDED) for drone in rig.drones)

    rig.until(settled, 30)
    rig.run(10)
    notes = {drone.agent.note for drone in rig.drones}
    assert notes == {"blocked: no way through"} or (gap_east is not None and notes == {"arrived"})
    assert (max(map(speed, rig.drones)) < 0.1, min(gaps) > 0.2, rig.closest_m > TOUCH_M) == (True, True, True)


DEAD_CAMERAS = pytest.mark.parametrize("camera", [None, lambda ranges: ranges * np.nan], ids=["stopped", "unknown"])


@DEAD_CAMERAS
def test_a_lone_drone_without_a_camera_stops_where_it_last_saw_and_lands(camera):
    rig = Rig(straight_site(length_m=60)).cruise()
    drone = rig.drones[0]
    drone.camera, last_seen = camera, drone.position[0] + 10
    rig.until_all(Phase.LANDED, limit_s=30)
    assert (drone.position[0] < last_seen, drone.agent.note) == (True, "no camera, and no peer's covers the way")


@DEAD_CAMERAS
def test_a_drone_without_a_camera_flies_on_its_peers_images(camera):
    rig = Rig(straight_site(5, length_m=40)).cruise()
    rig.drones[3].camera = camera
    assert_finished(rig, rig.drones)


def test_the_clocks_origin_and_the_cameras_date_do_not_matter():
    sent = []
    for start_s, date_is_set in ((0.0, False), (1.8e9, True)):
        rig = Rig(start_s=start_s).cruise()
        drone = rig.drones[0]
        if date_is_set:  # the camera stamps scans with a date that leaps 57 years, and back
            for leap_s in (1.8e9, -1.8e9):
                drone.camera_epoch_s += leap_s
                rig.run(1)
        else:
            rig.run(2)
        sent.append([(m.vx, m.vy) for _, m in drone.messages(SETPOINT)])
    assert np.allclose(*sent, atol=0.01)


@BOTH
def test_a_restarted_agent_does_not_arm_whatever_is_played_back_to_it(kind):
    rig = Rig(straight_site(2, length_m=5), kind).start()
    rig.until_all(Phase.LANDED)
    recorded, rig.now, rig.operator = list(rig.on_air), 1000.0, None  # the same clock readings as before
    since = rig.ticks + 1
    for drone in rig.drones:
        drone.restart()
    for _ in range(4):
        rig.run(1)
        for data in recorded[:300]:
            rig.broadcast(data)
    rig.run(5)
    assert [(drone.agent.phase, drone.commands(since)) for drone in rig.drones] == [(Phase.WAITING, [])] * 2
    assert 0x8208 in [
        getattr(message, "payload_type", 0) for data in recorded[:300] for message in parse(data)
    ]  # an order
