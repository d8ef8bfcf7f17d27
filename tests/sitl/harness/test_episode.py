import json
import math
import struct
from contextlib import closing

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mav
from rig import constant_bundle

from hacasdm_runtime import cli
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.decision.decider import Decider
from hacasdm_runtime.link.orders import Order
from hacasdm_runtime.link.packets import Phase
from hacasdm_runtime.link.tlog import Channel, TlogReader
from hacasdm_runtime.link.transports import Udp
from hacasdm_sitl.harness.settings import Episode, Settings
from hacasdm_sitl.harness.simulation import Simulation
from hacasdm_sitl.physics.airframe import roll_and_pitch
from hacasdm_sitl.world.courses import make_course


def sitl(capsys, *flags):
    status = cli.main(["sitl", *map(str, flags), "--json"])
    return status, json.loads(capsys.readouterr().out)


def on_the_pads(course="empty", drones=5, **settings):
    fleet = paper_fleet(drones)
    return closing(Simulation(Episode(make_course(course, 0, fleet), fleet), Settings(**settings), constant_bundle()))


def test_the_demo_crosses_the_forest_and_writes_a_report_and_logs_that_replay(tmp_path, capsys):
    assert cli.main(["demo", "--out", str(tmp_path), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["team_success"] == summary["landed"] == 1 and 17 < summary["time_s"] < 90
    assert "emulated: 3 ArduCopter and 2 PX4" in (tmp_path / "report.html").read_text()
    assert sorted(path.name for path in tmp_path.glob("*.tlog")) == [f"drone-{n}.tlog" for n in range(1, 6)]
    assert cli.main(["replay", str(tmp_path / "drone-2.tlog"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["setpoints"] > 170


def test_a_collision_exits_1_unless_the_bar_is_lowered(plain, capsys):
    blind = (plain, "--course", "dense", "--drones", 2, "--no-shield", "--controller", "hostile")
    status, summary = sitl(capsys, *blind)
    assert status == 1 and summary["failures"]["tree"] == 1 and "hit a tree" in summary["failed_episodes"][0]
    assert sitl(capsys, *blind, "--min-success", 0)[0] == 0


def test_results_do_not_depend_on_the_number_of_processes(plain, short_site, tmp_path, capsys):
    flags = (plain, "--site", short_site, "--obstacles", 20, "--episodes", 3, "--autopilot", "mixed")
    (_, alone), (_, spread) = sitl(capsys, *flags, "--jobs", 1), sitl(capsys, *flags, "--jobs", 2, "--out", tmp_path)
    assert alone | {"times_real_time": 0} == spread | {"times_real_time": 0} and alone["episodes"] == 3
    assert (tmp_path / "drone-2.episode-3.tlog").exists()


def test_a_real_mission_is_flown_at_its_own_height(hacasdm_fly, plain, samples, tmp_path):
    mission = samples / "missions" / "mavsdk_sample.plan"
    assert cli.main(["init", str(tmp_path / "site"), "--mission", str(mission), "--drones", "2"]) == 0
    with pytest.warns(UserWarning):
        outcome = hacasdm_fly(bundle=plain, site=tmp_path / "site", autopilot="mixed")
    assert outcome.passed, outcome
    assert outcome.flight.position[..., 2] == pytest.approx(-50, abs=1)


def test_agents_in_their_own_processes_finish_in_real_time(plain, short_site, tmp_path, capsys):
    status, summary = sitl(capsys, plain, "--site", short_site, "--autopilot", "mixed", "--realtime", "--out", tmp_path)
    assert (status, summary["passed"], summary["shield_rate"]) == (0, 1, None)
    assert sum(1 for _ in TlogReader((tmp_path / "drone-1.tlog").read_bytes())) > 500


def test_a_test_can_give_the_operators_orders(hacasdm_fly, plain):
    def pause(simulation, time_s):
        if order := {50: Order.HOLD, 100: Order.RESUME}.get(round(10 * time_s)):
            simulation.operator.order(order)

    outcome = hacasdm_fly(bundle=plain, course="empty", drones=2, watch=pause)
    speeds = 10 * np.linalg.norm(np.diff(outcome.flight.position, axis=0), axis=2)
    assert outcome.passed and speeds[45].min() > 2.5 > 0.2 > speeds[90:100].max()


def test_nothing_arms_without_a_start_and_each_vehicle_has_its_own_origin_and_biases():
    with on_the_pads("rough", drones=20, autopilot="mixed") as simulation:
        simulation.run(4)
        pilots, truth = simulation.aircraft.autopilots, simulation.aircraft.position
        assert {drone.companion.phase for drone in simulation.drones} == {Phase.WAITING}
        assert not any(pilot.armed for pilot in pilots)
        assert np.array([pilot.estimator.local for pilot in pilots]) == pytest.approx(0, abs=0.01)
        assert np.std([pilot.estimator.position for pilot in pilots] - truth) == pytest.approx(0.1, rel=0.3)
        headings = [pilot.estimator.yaw for pilot in pilots] - simulation.aircraft.yaw
        assert np.std(headings) == pytest.approx(math.radians(1), rel=0.4)


def test_commands_and_images_are_as_late_and_as_short_sighted_as_the_course_says():
    with on_the_pads("smoke") as simulation:
        simulation.run(3)
    for drone_id, latency_s, range_cm in [(1, 0.1, 1000), (3, 0.0, 150)]:
        records = list(TlogReader(simulation.logs[drone_id]))
        first = {}
        for record in records:
            message = mav.MAVLink(None).decode(bytearray(record.frame))
            if message.get_type() != "V2_EXTENSION" or record.channel == Channel.CAMERA:
                first.setdefault(message.get_type(), ((record.time_us - records[0].time_us) / 1e6, message))
        arrival_s, piece = first["V2_EXTENSION"]
        time_us, *_, reach_cm = struct.unpack_from("<Q3H", bytes(piece.payload))
        assert (arrival_s - time_us / 1e6, reach_cm) == pytest.approx((latency_s, range_cm), abs=1e-3)
        assert 0.1 <= round(first["COMMAND_ACK"][0] - first["COMMAND_LONG"][0], 3) <= 0.15


@pytest.mark.parametrize("autopilot", ["ardupilot", "px4"])
def test_each_image_gets_the_true_attitude_of_its_capture(hacasdm_fly, monkeypatch, autopilot):
    true, placed, add_image, step = {}, [], Decider.add_image, Simulation.step

    def note_truth(simulation):
        craft = simulation.aircraft.sensors[0].craft
        true[round(simulation.now_s, 2)] = (*roll_and_pitch(craft), float(craft["yaw"])), craft["position"].copy()
        step(simulation)

    monkeypatch.setattr(Decider, "add_image", lambda *given: placed.append(given[2]) or add_image(*given))
    monkeypatch.setattr(Simulation, "step", note_truth)
    hacasdm_fly(course="empty", drones=1, autopilot=autopilot)
    pairs = [(image, *true[at]) for image in placed if (at := round(image.time_s, 2)) in true]
    errors = np.degrees([np.subtract(image.attitude, attitude) for image, attitude, _ in pairs])
    assert len(pairs) > 100 and max(abs(attitude[1]) for _, attitude, _ in pairs) > math.radians(10)
    assert abs(errors[:, :2]).max() < 0.1 and np.ptp((errors[:, 2] + 180) % 360) < 0.1  # the compass has a bias
    assert max(math.dist(image.position, position) for image, _, position in pairs) < 0.25


def test_a_ground_station_sees_every_vehicle_and_can_command_one():
    station, parser = Udp(("127.0.0.1", 0)), mav.MAVLink(None, 255, 190)
    with station, on_the_pads(drones=2, gcs=f"udpout:127.0.0.1:{station.address[1]}") as simulation:
        simulation.run(0.2)
        assert {message.get_srcSystem() for message in parser.parse_buffer(station.read())} == {1, 2}
        station.send(parser.command_long_encode(2, 1, 176, 0, 1, 5, 0, 0, 0, 0, 0).pack(parser))
        assert simulation.run_until(lambda: [pilot.mode for pilot in simulation.aircraft.autopilots] == [0, 5], 5)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--fault radio:9@1", "the fleet has no drone 9"),
        ("--fault edge:all --no-edge", "with --no-edge there is none"),
        ("--realtime --controller hostile", "has no --controller hostile"),
        ("--realtime --no-shield", "always keeps its shield"),
        ("--connect udpin:127.0.0.1:1 --fault battery:1@3", "cannot go with --connect"),
        ("--connect udpin:127.0.0.1:1 --drones 2", "names 1 autopilots, and the fleet has 2"),
        ("--connect /dev/ttyNone", "takes no serial device"),
        ("--site SITE --drones 3", "--site brings its own fleet"),
        ("--site SITE --trees TREES", "a tree stands on the pad of drone"),
        ("--connect udpin:127.0.0.1:1 --wind-mps 3", "cannot go with --connect"),
        ("--min-success 90", "a share from 0 to 1"),
        ("--jobs 0", "--jobs must be 1 or more"),
        ("--gui", "needs a display"),
    ],
)
def test_bad_flags_exit_2_and_write_nothing(flags, cause, short_site, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    (tmp_path / "trees.csv").write_text("x,y,diameter_cm\n0.8,0.5,90\n30,30,20\n")
    words = [{"SITE": short_site, "TREES": tmp_path / "trees.csv"}.get(word, word) for word in flags.split()]
    assert cli.main(["sitl", *map(str, words), "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err and not list(tmp_path.glob("out/*"))


def test_a_report_gets_the_first_drones_map_about_once_a_second(hacasdm_fly, plain, short_site, tmp_path):
    flight = hacasdm_fly(bundle=plain, site=short_site, out=tmp_path).flight
    assert len(flight.mapped) > 10 and np.diff([mapped.time_s for mapped in flight.mapped]) == pytest.approx(1, abs=0.1)
    assert np.median(np.vstack([mapped.voxels for mapped in flight.mapped])[:, 2]) == pytest.approx(
        0, abs=0.5
    )  # ground
