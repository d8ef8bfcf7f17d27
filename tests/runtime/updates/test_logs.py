"""Logs reach the edge whole, once, and whatever breaks on the way."""

import json
import random
import re

import pytest
from edge_rig import Field
from full_disk import room_for
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime import cli
from hacasdm_runtime.edge.logbook import Logbook
from hacasdm_runtime.updates.client import EdgeClient, EdgeError

NAME = "drone1-00001-0123abcd.tlog"


def write_log(field, number, size, drone=1):
    path = field.folder / f"drone{drone}" / "logs" / f"drone{drone}-{number:05}.tlog"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(random.Random(f"{drone} {number} {size}").randbytes(size))
    return path


def contents(folder):
    return sorted(path.read_bytes() for path in folder.glob("*.tlog"))


def test_logs_are_sent_on_the_ground_as_they_grow_and_fetched_from_elsewhere(field, tmp_path, capsys):
    def fetched():
        assert cli.main(["edge", "logs", "--site", f"{tmp_path}/site", "--out", f"{tmp_path}/cloud", "--json"]) == 0
        assert len(json.loads(capsys.readouterr().out)["logs"]) == len(contents(tmp_path / "cloud"))
        return contents(tmp_path / "cloud")

    drone = field.boot()
    onboard = write_log(field, 1, 700_000).parent
    write_log(field, 2, 100)
    write_log(field, 3, 300)
    drone.quiet = False
    drone.round()
    assert fetched() == []
    drone.quiet = True
    for more in (0, 1, 300_000):
        write_log(field, 3, more)
        drone.round()
        assert (drone.trouble, contents(field.store.logs), fetched()) == ("", contents(onboard), contents(onboard))


def test_a_second_fetch_into_one_folder_is_refused_and_the_first_gets_the_log_whole(field, tmp_path, monkeypatch):
    log, piece, statuses = write_log(field, 1, 5000), EdgeClient.piece, []
    field.boot().round()
    command = ["edge", "logs", "--site", f"{tmp_path}/site", "--out", f"{tmp_path}/cloud"]

    def piece_while_another_starts(client, *arguments):
        monkeypatch.undo()
        statuses.append(cli.main(command))
        return piece(client, *arguments)

    monkeypatch.setattr(EdgeClient, "piece", piece_while_another_starts)
    statuses.append(cli.main(command))
    assert statuses == [2, 0]
    assert [path.read_bytes() for path in (tmp_path / "cloud").iterdir()] == [log.read_bytes()]


def test_a_fetch_that_fills_the_disk_names_the_file_and_the_next_goes_on(field, tmp_path, capsys):
    log = write_log(field, 1, 50_000)
    field.boot().round()
    command = ["edge", "logs", "--site", f"{tmp_path}/site", "--out", f"{tmp_path}/cloud"]
    with room_for(20_000):
        assert cli.main(command) == 2
    assert re.search(r"cloud/drone1-\S+\.tlog: File too large", capsys.readouterr().err)
    assert cli.main(command) == 0
    assert contents(tmp_path / "cloud") == [log.read_bytes()]


def test_a_new_disk_that_numbers_from_one_again_overwrites_nothing(field):
    old = write_log(field, 1, 1000)
    field.boot().round()
    kept = old.read_bytes()
    old.unlink()
    new = write_log(field, 1, 2000)
    field.boot().round()
    assert contents(field.store.logs) == sorted([kept, new.read_bytes()])


def test_finished_logs_that_were_moved_off_the_edge_are_not_sent_again(field):
    write_log(field, 1, 1000)
    growing = write_log(field, 2, 1000)
    (drone := field.boot()).round()
    for path in field.store.logs.iterdir():
        path.unlink()
    write_log(field, 2, 10)
    drone.round()
    field.boot().round()
    assert contents(field.store.logs) == [growing.read_bytes()]


def test_a_full_edge_refuses_and_the_drone_keeps_its_logs_for_later(tmp_path):
    field = Field(tmp_path)
    drone, log = field.boot(), write_log(field, 1, 1_500_000)
    with field.serve(log_limit_mib=1):
        drone.round()
        assert "507: the edge has no room" in drone.trouble
        assert 0 < len(contents(field.store.logs)[0]) <= 2**20
    drone.round()
    assert drone.trouble.startswith("the edge at 127.0.0.1")
    with field.serve():
        drone.round()
    assert (drone.trouble, contents(field.store.logs)) == ("", [log.read_bytes()])


@pytest.mark.parametrize(
    ("path", "status"),
    [
        (f"{NAME}?offset=-1", 400),
        (NAME, 400),
        ("drone9-00001-0123abcd.tlog?offset=0", 404),
        ("..%2Fassignment.json?offset=0", 404),
        (f"{NAME}%0A?offset=0", 404),
    ],
)
def test_only_the_fleets_logs_can_be_written(field, path, status):
    with pytest.raises(EdgeError, match=f"refused with {status}"):
        EdgeClient(field.site, "drone").request("PUT", f"/v1/logs/{path}", 32, b"x")
    assert [path.name for path in field.store.folder.rglob("*")] == ["logs"]


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 40)), max_size=12))
def test_pieces_that_repeat_overlap_or_skip_ahead_leave_the_start_of_the_log(tmp_path_factory, pieces):
    whole, logbook, expected = bytes(range(100)), Logbook(tmp_path_factory.mktemp("logs"), 1000), 0
    for offset, size in pieces:
        expected = max(expected, offset + size) if offset <= expected else expected
        assert logbook.append(1, NAME, offset, whole[offset : offset + size]) == expected
    assert b"".join(contents(logbook.folder)) == whole[:expected]
