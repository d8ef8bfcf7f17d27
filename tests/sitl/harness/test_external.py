import json
import math
import socket

import numpy as np
import pymap3d
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mav
from rig import eventually, free_port, straight_site

from hacasdm_runtime import cli
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.site_writer import save_site
from hacasdm_runtime.link.tlog import TlogReader
from hacasdm_runtime.link.transports import Udp
from hacasdm_sitl.harness import external
from hacasdm_sitl.harness.remote import Remote
from hacasdm_sitl.harness.settings import Episode
from hacasdm_sitl.world.courses import make_course


def test_running_autopilots_with_one_id_and_one_home_fly_a_site(start_vehicle, plain, tmp_path, capsys):
    tcp, udp = free_port(socket.SOCK_STREAM), free_port()
    start_vehicle("--autopilot", "ardupilot", "--link", f"tcpin:127.0.0.1:{tcp}")
    start_vehicle("--autopilot", "px4", "--link", f"udpout:127.0.0.1:{udp}")
    save_site(straight_site(drones=2, length_m=8.0, height_m=2.5), tmp_path / "site")
    flags = ["--site", tmp_path / "site", "--connect", f"tcp:127.0.0.1:{tcp},udpin:127.0.0.1:{udp}", "--out", tmp_path]
    with pytest.warns(UserWarning) as warned:
        assert cli.main(["sitl", str(plain), *map(str, flags), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["team_success"] == 1
    assert "external, with their own physics: ArduPilot at" in (tmp_path / "report.html").read_text()
    assert "shifted" in " ".join(str(warning.message) for warning in warned)


def test_a_link_with_no_autopilot_exits_2(monkeypatch, plain, capsys):
    monkeypatch.setattr(external, "HEARTBEAT_WITHIN_S", 0.1)
    assert cli.main(["sitl", str(plain), "--connect", f"udpin:127.0.0.1:{free_port()}"]) == 2
    assert "no autopilot's heartbeat" in capsys.readouterr().err


def test_real_arducopter_is_waited_for_and_relayed_under_another_id(recordings):
    records, parser = list(TlogReader((recordings / "arducopter-guided.tlog").read_bytes())), mav.MAVLink(None)
    firmware = Udp(("127.0.0.1", 0))
    remote, ready_s = Remote(f"udpout:127.0.0.1:{firmware.address[1]}", drone_id=4), None
    remote.listen()
    eventually(firmware.read)
    for record in (record for record in records if record.frame[6] == 1):
        firmware.send(record.frame)
        eventually(lambda: remote.listen() or remote._for_agent or not remote.name)
        if remote.has_position and ready_s is None:
            ready_s, pad = (record.time_us - records[0].time_us) / 1e6, Frame(*remote.place())
        if relayed := remote.take():
            ours, real = parser.decode(bytearray(relayed)), parser.decode(bytearray(record.frame))
            assert ours.get_srcSystem() == 4
            assert str(ours) == str(real).replace("target_system : 1", "target_system : 4")
    assert ready_s == pytest.approx(41.6, abs=0.1)
    assert remote.pose(pad)[0] == pytest.approx((-4.6, 7.89, 0), abs=0.1)
    remote.close()
    firmware.close()


class Standing:
    shift = None

    def __init__(self, north, east):
        self.place = lambda: pymap3d.ned2geodetic(north, east, 0, 47.0, 8.0, 400.0)


def test_the_course_is_turned_and_moved_to_aircraft_that_stand_in_formation():
    fleet = paper_fleet()
    course = make_course("forest", 3, fleet)
    facing_east = [Standing(100 - across, 50 + along) for along, across in fleet.slots()]
    episode, shifted = external._lay_out(Episode(course, fleet), facing_east)
    stands = np.array([episode.frame.to_ned(*aircraft.place()) for aircraft in facing_east])
    route = episode.course.route
    assert not shifted and route.start_heading == pytest.approx(math.pi / 2, abs=1e-3)
    assert stands == pytest.approx(route.start_slots() * [1, 1, 0], abs=0.01)
    before, after = (
        np.linalg.norm(c.trees[:, :2] - c.route.waypoints[1, :2], axis=1) for c in (course, episode.course)
    )
    assert after == pytest.approx(before)


def test_running_autopilots_face_the_same_thresholds_as_aircraft():
    fleet = paper_fleet()
    assert Episode(make_course("forest", 3, fleet), fleet).thresholds().position_accuracy_m == 0.15
