"""Logs: real ones, a drone's own, and the folder that bounds them."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs
from pymavlink import mavutil
from rig import KEYS, Rig, constant_bundle, straight_site

from hacasdm_runtime import cli
from hacasdm_runtime.agent import recording
from hacasdm_runtime.agent.logs import LogFolder
from hacasdm_runtime.agent.replay import replay_log
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.flightlog.swarm_packets import PacketReader
from hacasdm_runtime.link.orders import Order
from hacasdm_runtime.link.packets import Phase, State
from hacasdm_runtime.link.tlog import Channel, TlogReader
from hacasdm_runtime.model.bundle import make_bundle, save_bundle
from hacasdm_runtime.perception.range_image import RangeImage
from hacasdm_sitl.commands.replay import replay


def run(*arguments):
    return cli.run_command(replay, "replay", list(map(str, arguments)))


def read_with_pymavlink(path, name):
    log = mavutil.mavlink_connection(str(path), robust_parsing=True)
    found = list(iter(lambda: log.recv_match(type=name), None))
    log.close()
    return found


@pytest.mark.parametrize(("name", "reboots", "setpoints"), [("2015", 1, 0), ("guided", 0, 370)])
def test_real_logs(samples, capsys, name, reboots, setpoints):
    path = samples / "flights" / f"arducopter-{name}.tlog"
    assert run(path, "--json") == 0
    result = json.loads(capsys.readouterr().out)
    positions = sum(bool(message.lat) for message in read_with_pymavlink(path, "GLOBAL_POSITION_INT"))
    assert result["positions"] == pytest.approx(positions, abs=name == "2015" and 30)  # damage costs pymavlink more
    assert (result["reboots"], result["setpoints"], result["damaged"] > 0) == (reboots, setpoints, name == "2015")
    texts = [event["text"] for event in result["events"]]
    if name == "guided":
        modes = ["mode STABILIZE", "mode GUIDED", "mode BRAKE", "mode LAND"]
        assert ([text for text in texts if text.startswith("mode")], result["jumps"]) == (modes, 0)
    else:
        assert "autopilot: Arm: Throttle too high" in texts


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    """Two drones' logs of a flight with a lossy radio, a hold, a jump and a stop; and the bundle."""
    folder = tmp_path_factory.mktemp("flown")
    rig = Rig(straight_site(2, length_m=60), "mixed", start_s=1234.56789)
    rig.loss, rig.delay_s, rig.jitter_s = 0.2, 0.1, 0.1
    rig.cruise().order(Order.HOLD)
    rig.order(Order.RESUME)
    rig.drones[0].pilot.jump((0, 3, 0))
    rig.run(3)
    rig.drones[1].agent.stop(rig.now)
    rig.run(3)
    save_bundle(rig.bundle, folder / "bundle.zip")
    for drone in rig.drones:
        (folder / f"{drone.id}.tlog").write_bytes(drone.log.getvalue())
    return folder, rig


@pytest.mark.parametrize("index", [0, 1])
def test_a_drones_own_log_reproduces_its_setpoints_exactly(flown, index):
    folder, rig = flown
    path, sent = folder / f"{index + 1}.tlog", len(rig.drones[index].messages("SET_POSITION_TARGET_LOCAL_NED"))
    result = replay_log(path, folder / "bundle.zip")
    assert (result.setpoints, result.reproduced, result.largest_difference) == (sent, sent, 0.0)
    assert (sent > 50, result.same_bundle, result.jumps) == (True, True, 1 - index)
    assert "agent: holding: ordered to hold" in [event.text for event in result.events]
    assert len(read_with_pymavlink(path, "SET_POSITION_TARGET_LOCAL_NED")) == sent
    assert KEYS.secret not in path.read_bytes()


def test_another_bundle_does_not_reproduce_them(flown, tmp_path, capsys):
    save_bundle(constant_bundle((0.0, 0.2, 0.0, 0.0)), tmp_path / "other.zip")
    assert run(flown[0] / "1.tlog", "--bundle", tmp_path / "other.zip") == 1
    assert "Another bundle flew this log" in capsys.readouterr().out


def test_a_log_flown_on_a_bundle_that_is_not_at_hand_gives_its_timeline(flown, tmp_path, capsys):
    flew, names = flown[1].bundle, ["low_res"]
    parts = ({name: part[name] for name in names} for part in (flew.policies, flew.manifest.classes, flew.vectors))
    policies, classes, vectors = parts
    save_bundle(make_bundle(policies, None, classes, vectors, "other", 1), tmp_path / "other.zip")
    for flags, status, cause in [
        ((), 0, "the shipped bundle is not"),
        (("--bundle", tmp_path / "other.zip"), 1, "has no policy for its class 'high_res'"),
    ]:
        assert run(flown[0] / "1.tlog", *flags) == status
        printed = capsys.readouterr().out
        assert "agent: holding: ordered to hold" in printed and "train" not in printed
        assert cause in printed and f"the bundle that flew it ({flew.digest[:8]})" in printed


def test_a_log_of_an_older_format_is_read_whole_and_not_flown_again(flown, tmp_path, capsys, monkeypatch):
    path, read_header = flown[0] / "1.tlog", recording.read_header
    whole = replay_log(path)
    monkeypatch.setattr(recording, "read_header", lambda frames: structs.replace(read_header(frames), version=0))
    assert run(path, "--bundle", flown[0] / "bundle.zip", "--out", tmp_path, "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["reproduced"], result["setpoints"], len(result["events"])) == (
        None,
        whole.setpoints,
        len(whole.events),
    )
    assert "its format is version 0" in result["not_flown_again"] and (tmp_path / "report.html").is_file()


def test_a_log_cut_by_a_power_loss_replays_as_far_as_it_goes(flown, tmp_path):
    content = (flown[0] / "1.tlog").read_bytes()
    (tmp_path / "cut.tlog").write_bytes(content[: len(content) - 3001] + bytes(500))
    result = replay_log(tmp_path / "cut.tlog", flown[0] / "bundle.zip")
    assert (result.damaged, result.reproduced) == (1, result.setpoints)


@given(st.integers(0, 5000), st.binary(max_size=40), st.integers(0, 40))
def test_damage_costs_only_the_records_that_it_touches(flown, place, junk, lost):
    content = (flown[0] / "1.tlog").read_bytes()[:6000]
    whole = [record.frame for record in TlogReader(content)]
    left = [record.frame for record in TlogReader(content[:place] + junk + content[place + lost :])]
    assert len(whole) - 3 <= len(left) <= len(whole)
    assert set(left) <= set(whole)


@pytest.mark.parametrize("content", [b"", b"time,north\n1,2\n", bytes(1000)])
def test_what_is_no_log_is_refused(tmp_path, content):
    (tmp_path / "x.tlog").write_bytes(content)
    with pytest.raises(InputError, match=r"x\.tlog.*not a telemetry log"):
        replay_log(tmp_path / "x.tlog")


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(recording, "VERSION", 99)
        (tmp_path / "x.tlog").write_bytes(Rig().drones[0].log.getvalue())
    with pytest.raises(InputError, match="format is version 99"):
        replay_log(tmp_path / "x.tlog")


def test_the_log_folder_stays_within_its_limit_and_touches_nothing_else(tmp_path):
    (tmp_path / "drone12-00001.tlog").write_bytes(bytes(9000))
    for run in range(12):
        folder = LogFolder(tmp_path, 1, limit_bytes=6400)
        for _ in range(20):
            folder.write(bytes([run]) * 110)
        folder.close()
        logs = sorted(tmp_path.glob("drone1-*"))
        assert 2200 <= sum(path.stat().st_size for path in logs) <= 6400
        assert logs[-1].read_bytes()[-1] == run
    assert (tmp_path / "drone12-00001.tlog").stat().st_size == 9000


def test_a_full_disk_costs_the_log_and_not_the_flight(tmp_path, caplog, monkeypatch):
    def full(*_):
        raise OSError(28, os.strerror(28))

    folder = LogFolder(tmp_path, 1, limit_bytes=6400)
    monkeypatch.setattr(type(folder.path), "open", full)
    for _ in range(200):
        folder.write(bytes(200))
    folder.close()
    assert caplog.text.count("No space left") == 1


def said_in(content):
    records = TlogReader(content)
    header, start_us = recording.read_header(record.frame for record in records), next(iter(records)).time_us
    reader = PacketReader(header.version, header.drone_id, header.nonce)
    readers = {Channel.RADIO: reader.heard, Channel.SENT: reader.sent}
    timed = (((time_us - start_us) / 1e6, channel, frame) for time_us, channel, frame in records if channel in readers)
    return [said for now_s, channel, frame in timed for said in readers[channel](frame, now_s)]


def test_a_log_gives_back_the_states_and_images_that_were_sent_and_heard(flown):
    own, other = (said_in((flown[0] / f"{drone}.tlog").read_bytes()) for drone in (1, 2))
    for kind, content in ((State, lambda state: state), (RangeImage, lambda image: image.codes.tobytes())):
        sent, heard = (
            [content(n) for source, _, n in said if source == 1 and type(n) is kind] for said in (own, other)
        )
        assert set(heard) <= set(sent) and len(heard) > 0.6 * len(sent) > 30


def test_a_log_of_the_first_format_gives_its_states_and_planar_images():
    said = said_in(next((Path(__file__).parents[2] / "stored" / "logs").glob("*.tlog")).read_bytes())
    images = [news for *_, news in said if type(news) is RangeImage]
    assert len(images) > 100 and {(image.codes.shape, image.vertical_view_rad) for image in images} == {((1, 72), 0)}
    assert [news.phase for *_, news in said if type(news) is State][-1] == Phase.LANDED
