"""Logs that are damaged, foreign or too short are left out or refused, with the cause."""

import random
import shutil

import msgspec
import numpy as np
import pytest
from flown_logs import fly_logs
from msgspec.structs import replace
from rig import constant_bundle

from hacasdm_runtime.agent.options import Options
from hacasdm_runtime.agent.recording import HEADER_TYPE, marker, read_header
from hacasdm_runtime.cli import main
from hacasdm_runtime.config.fleet import Drone, Fleet, paper_fleet
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.tlog import Channel, TlogReader, TlogWriter
from hacasdm_trainer.fitting import logs
from hacasdm_trainer.fitting.fit import fit_logs
from hacasdm_trainer.fitting.response import Response, Trace
from hacasdm_trainer.fitting.retrace import retrace


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    return fly_logs(tmp_path_factory.mktemp("flown"), "empty", 2, constant_bundle())


def rewritten(source, path, later_s=0.0, **changes):
    """A copy of a log, with changes to its header."""
    records = list(TlogReader(source.read_bytes()))
    header = read_header(record.frame for record in records)
    content = msgspec.msgpack.encode(replace(header, **changes))
    start_us = records[0].time_us
    with path.open("wb") as file:
        writer = TlogWriter(file, start_us / 1e6 + later_s)
        pieces = [content[at : at + 128] for at in range(0, len(content), 128)]
        writer.write(0.0, Channel.SENT, [marker(header.drone_id, HEADER_TYPE, piece) for piece in pieces])
        for time_us, channel, frame in records[-(-len(msgspec.msgpack.encode(header)) // 128) :]:
            writer.write((time_us - start_us) / 1e6, channel, [frame])


def cut(share):
    return lambda source, path: path.write_bytes(source.read_bytes()[: round(share * source.stat().st_size)])


def with_header(**changes):
    return lambda source, path: rewritten(source, path, **changes)


UNUSABLE = {
    "empty": (cut(0), "not a log that `hacasdm fly` or `hacasdm sitl` wrote"),
    "noise": (lambda _, path: path.write_bytes(random.Random(0).randbytes(9999)), "not a log that"),
    "header cut": (lambda source, path: path.write_bytes(source.read_bytes()[:400]), "header is damaged"),
    "newer": (with_header(version=99), "format is version 99"),
    "shadow": (with_header(options=Options(shadow=True)), "flown with --shadow"),
    "stranger": (with_header(drone_id=9), "the fleet has no drone 9"),
    "no route": (with_header(waypoints=[]), "a route must be"),
    "no class": (with_header(fleet=Fleet({}, paper_fleet(2).drones)), "no flight that could be flown: 'high_res'"),
}


@pytest.mark.parametrize("kind", UNUSABLE)
def test_an_unusable_log_is_refused_alone_and_left_out_among_good_ones(flown, tmp_path, kind):
    spoil, cause = UNUSABLE[kind]
    spoil(flown / "1.tlog", tmp_path / "odd.tlog")
    with pytest.raises(InputError, match=f"no log shows a drone flying its route; odd.tlog: .*{cause}"):
        logs.read_logs(tmp_path)
    shutil.copy(flown / "2.tlog", tmp_path)
    with pytest.warns(UserWarning, match=f"left out odd.tlog: .*{cause}"):
        assert [log.path.name for log in logs.read_logs(tmp_path)] == ["2.tlog"]


def test_a_log_of_version_1_from_real_px4_is_read_whole(recordings):
    (log,) = logs.read_logs(recordings / "px4-1.16-offboard.tlog")
    assert (log.header.version, log.px4, {tick.aim for tick in log.ticks}) == (1, True, {None})
    assert log.flown_s == pytest.approx(19) and len(retrace(log)[0].observation) == len(log.ticks)
    assert np.median(Trace(log).misses(Response(2, 0.18, {log.class_name: 0.0}))) < 0.3


def test_ground_stations_logs_are_refused_and_no_run_is_begun(recordings, tmp_path, capsys):
    assert main(["train", "--out", str(tmp_path / "run"), "--logs", str(recordings / "arducopter-guided.tlog")]) == 2
    assert "arducopter-guided.tlog: not a log that" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_missing_and_oversized_logs(flown, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LOG_MIB", 0.01)
    for path, cause in [(tmp_path / "absent", "no such file"), (tmp_path, "files, not 0"), (flown, "over the limit")]:
        with pytest.raises(InputError, match=cause):
            fit_logs(path)


def test_each_class_of_the_fleet_must_have_flown(flown, tmp_path):
    shutil.copy(flown / "1.tlog", tmp_path)
    cut(0.4)(flown / "2.tlog", tmp_path / "2.tlog")
    with pytest.raises(InputError, match=r"the logs hold \d s of 'low_res' on its route, and 10 are needed"):
        fit_logs(tmp_path)
    other = Fleet({"heavy": paper_fleet().classes["high_res"]}, (Drone(1, "heavy", (0.0, 0.0)),))
    with pytest.raises(InputError, match="0 s of 'heavy'"), pytest.warns(UserWarning, match="fleet does not have"):
        fit_logs(flown, other)


def test_scattered_damage_costs_only_the_frames_that_it_hits(flown, tmp_path):
    for path in flown.iterdir():
        content = bytearray(path.read_bytes())
        for at in random.Random(0).sample(range(5000, len(content)), 100):
            content[at] ^= 0xFF
        (tmp_path / path.name).write_bytes(content)
    whole, damaged = fit_logs(flown).field, fit_logs(tmp_path).field
    assert 0.8 * whole.flown_s < damaged.flown_s < whole.flown_s
    assert (damaged.command_delay_s, damaged.handling) == (pytest.approx(whole.command_delay_s, abs=0.051), {})


def test_older_flights_are_left_out_once_the_newest_are_enough(flown, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "ENOUGH_S", 25.0)
    for name, hour in {"a": 2, "b": 0, "c": 1}.items():
        rewritten(flown / "1.tlog", tmp_path / f"{name}.tlog", 3600 * hour)
    assert [log.path.stem for log in logs.read_logs(tmp_path)] == ["a", "c"]
