"""Several logs on one clock and frame, and as CSV."""

import csv

import numpy as np
import pytest
from rig import Rig, straight_site
from small_logs import DATE_S, FRAME, dataflash_log, save, telemetry_log, ulog

from hacasdm_runtime.agent.replay import read_log
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.flightlog import swarm_log
from hacasdm_runtime.flightlog.tables import write_events, write_samples
from hacasdm_runtime.link.tlog import TlogReader


def join(folder, frame=None, **contents):
    logs = [reading.log for path in save(folder, **contents) for reading in read_log(path, every=True)]
    return swarm_log.join_logs(logs, frame)


def at(swarm, time_s):
    return swarm.position[np.abs(swarm.time_s - time_s).argmin()]


def test_three_formats_meet_on_gnss_time_whatever_the_recorders_date(tmp_path):
    swarm = join(
        tmp_path,
        a_tlog=telemetry_log(3, 0.0, recorder_error_s=-4000, burst=5),
        b_BIN=dataflash_log(1, 2.0, DATE_S + 1),
        c_ulg=ulog(2, 4.0, DATE_S + 2.5),
    )
    assert (swarm.ids, swarm.zero_unix_s) == ([1, 2, 3], pytest.approx(DATE_S + 2, abs=1e-3))
    assert at(swarm, 5.0) == pytest.approx(np.array([[8, 2, -3], [5, 4, -3], [10, 0, -3]]), abs=0.02)
    assert [event[:2] for event in swarm.events if event.text == "armed"] == [(0.0, 3), (1.0, 1), (2.5, 2)]
    assert np.isnan(at(swarm, -1.5)[:, 0]).tolist() == [True, True, False]


def test_drones_without_a_date_are_set_against_each_other_by_their_packets(tmp_path):
    rig, truth = Rig(straight_site(3, length_m=60), "mixed"), []
    rig.loss, rig.delay_s = 0.2, 0.2
    for drone in rig.drones:  # each log counts from its own agent's start
        rig.run(3.7)
        drone.restart()
    rig.run(5)
    rig.cruise()
    for _ in range(30):
        rig.tick()
        truth.append([drone.position.copy() for drone in rig.drones])
    swarm = join(tmp_path, rig.site.frame, **{f"{drone.id}_tlog": drone.log.getvalue() for drone in rig.drones})
    assert np.diff([source.clock.start_s for source in swarm.sources]) == pytest.approx([3.7, 3.7], abs=0.01)
    last = np.isfinite(swarm.position).all(axis=(1, 2)).nonzero()[0][-1]
    assert min(np.abs(swarm.position[last] - moment).max() for moment in truth) < 0.15


def test_a_ground_stations_log_gives_every_vehicle(tmp_path):
    both = [telemetry_log(drone, 2.0 * drone, gnss=False) for drone in (1, 2)]
    swarm = join(tmp_path, FRAME, a_tlog=interleaved(both))
    assert at(swarm, 5.0) == pytest.approx(np.array([[10, 2, -3], [10, 4, -3]]), abs=0.02)
    assert [source.clock[1:] for source in swarm.sources] == [("the recorder's date", 0)] * 2


def interleaved(contents):
    records = sorted((record for content in contents for record in TlogReader(content)), key=lambda one: one.time_us)
    return b"".join(record.time_us.to_bytes(8, "big") + record.frame for record in records)


def test_one_drones_logs_follow_one_another_and_a_second_of_the_same_time_is_left_out(tmp_path):
    swarm = join(tmp_path, a_ulg=ulog(), b_ulg=ulog(start_s=DATE_S + 30), c_tlog=telemetry_log(east_m=5.0))
    assert (swarm.ids, len(swarm.left_out), "c.tlog: " in swarm.left_out[0]) == ([1], 1, True)
    assert [at(swarm, time_s)[0, 0] for time_s in (5, 20, 35)] == pytest.approx([10, np.nan, 10], abs=0.02, nan_ok=True)


def test_nothing_is_made_up_across_a_long_gap(tmp_path):
    swarm = join(tmp_path, a_tlog=telemetry_log(lost=[*range(31, 40), *range(61, 100)]))
    assert at(swarm, 1.5)[0, 0] == pytest.approx(3, abs=0.02)
    assert swarm.time_s[np.isnan(swarm.position[:, 0, 0])][[0, -1]] == pytest.approx([4.1, 7.9])


def test_a_long_flight_is_sampled_less_often(tmp_path, monkeypatch):
    monkeypatch.setattr(swarm_log, "MAX_SAMPLES", 50)
    swarm = join(tmp_path, a_ulg=ulog())
    assert (swarm.step_s, at(swarm, 6)[0, 0]) == pytest.approx((0.3, 12), abs=0.02)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (dataflash_log(2, gnss=False), "b.BIN: holds no GNSS time.*replay it alone"),
        (dataflash_log(2, start_s=DATE_S + 86_400), r"a.ulg begins 24 h before .*b.BIN ends"),
        (dataflash_log(2, east_m=200_000.0), "b.BIN: was flown over 100 km from the origin"),
    ],
    ids=["no date", "another day", "another place"],
)
def test_logs_that_cannot_be_of_one_flight_are_refused(tmp_path, other, cause):
    with pytest.raises(InputError, match=cause):
        join(tmp_path, a_ulg=ulog(), b_BIN=other)


def test_the_tables_hold_the_flight_and_text_stays_text(tmp_path):
    formula = '=HYPERLINK("x"),\r\n1'
    swarm = join(tmp_path, a_tlog=telemetry_log(agent_says=formula), b_ulg=ulog(2, -2.0, DATE_S + 1))
    write_samples(tmp_path / "flight.csv", swarm)
    write_events(tmp_path / "events.csv", swarm)
    rows, events = (
        list(csv.DictReader((tmp_path / name).read_text().splitlines())) for name in ("flight.csv", "events.csv")
    )
    first, second = (row for row in rows if row["time_s"] == "5.0")
    assert (len(rows), first["utc"], first["phase"]) == (282, "2023-11-14T22:13:27.000Z", '\'=HYPERLINK("x"),1')
    numbers = [float(second[name]) for name in ("id", "north_m", "east_m", "down_m", "north_mps", "heading_deg")]
    assert numbers == pytest.approx([2, 8, -2, -3, 2, 90], abs=0.02)
    assert [second[name] for name in ("altitude_m", "battery_pct", "armed", "mode")] == ["403.0", "84", "1", "OFFBOARD"]
    assert list(events[-1].values()) == ["11.0", "2023-11-14T22:13:33.000Z", "2", "disarmed"]
