"""One flight reads the same from each format."""

import contextlib
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_logs import DATE_S, FRAME, dataflash_log, save, telemetry_log, ulog

from hacasdm_runtime.agent.replay import read_log, replay_log
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.flightlog.vehicle_log import MAX_EVENTS, VehicleLog
from hacasdm_runtime.link.tlog import Record, timed

FORMATS = pytest.mark.parametrize("write", [telemetry_log, dataflash_log, ulog])


def read(folder, content):
    return read_log(*save(folder, named_wrongly=content))[0].log


@FORMATS
def test_id_date_arming_and_state(tmp_path, write):
    log = read(tmp_path, write(drone_id=7, east_m=4.0))
    assert (log.drone_id, log.positions, log.damaged, log.duration_s) == (7, 141, 0, pytest.approx(14))
    assert [event for event in log.events if "armed" in event.text] == [(2.0, "armed"), (12.0, "disarmed")]
    assert log.gnss_starts_s == pytest.approx([DATE_S] * 141, abs=1e-3)
    time_s, *place, north_mps, _, _, heading_deg = log.samples[70]
    assert (time_s, *FRAME.to_ned(*place), north_mps, heading_deg) == pytest.approx((7, 10, 4, -3, 2, 90), abs=0.02)


def test_ardupilots_own_timeline(tmp_path):
    log = read(tmp_path, dataflash_log())
    assert log.events[:2] == [(0.0, "mode GUIDED"), (0.0, "autopilot: ArduCopter V4.6.0")]
    assert log.troubles == {(8.0, "autopilot: battery failsafe: error 1")}
    assert [percent for _, percent in log.changes["battery_pct"]] == list(range(90, 75, -1))
    assert (log.jumps, log.setpoints) == (None, None)


def test_px4s_own_timeline(tmp_path):
    log = read(tmp_path, ulog())
    assert [text for _, text in log.events] == [
        *("mode OFFBOARD", "armed", "autopilot: Low battery", "autopilot: failsafe on", "mode Return"),
        *("the position estimate jumped", "disarmed"),
    ]
    assert (log.autopilot, log.jumps, log.changes["battery_pct"][-1]) == ("PX4", 1, (14.0, 76))


@pytest.mark.parametrize(
    ("vehicle", "banner", "name", "mode"),
    [
        (2, "ArduCopter V4.6.0", "ArduCopter", "DRIFT"),
        (1, "ArduPlane V4.6.0", "ArduPlane", "RTL"),
        (20, "ArduPlane V4.6.0", "ArduPlane", "RTL"),
        (10, "ArduRover V4.6.0", "Rover", "RTL"),
        (0, "no name", "ArduPilot", "11"),
    ],
)
def test_a_mode_is_named_for_its_vehicle(tmp_path, vehicle, banner, name, mode):
    for content in (telemetry_log(vehicle=vehicle), dataflash_log(firmware=banner)):
        log = read(tmp_path, content)
        assert (log.autopilot, log.changes["mode"][-1]) == (name, (pytest.approx(8), mode))


def test_the_sample_plane_is_returning(samples):
    result = replay_log(samples / "cases" / "plane_rtl.tlog")
    assert (result.autopilot, result.events) == ("ArduPlane", [(0.0, "mode RTL")])


def test_positions_that_came_in_bursts_are_put_at_their_own_times(tmp_path):
    times_s = [sample.time_s for sample in read(tmp_path, telemetry_log(burst=10)).samples]
    assert times_s == pytest.approx([tick / 10 for tick in range(141)])


@pytest.mark.parametrize(
    ("stamps_s", "times_s"),
    [
        ([10, 11, 900, 13, 14], [0, 1, 3, 4, 4]),  # one is damaged
        ([10, 11, 1e9, 1e9 + 1], [0, 1, 1, 2]),  # the date is set
        ([100, 101, 102, 20, 21, 22, 23], [0, 1, 1, 1, 1, 2, 3]),  # or set back
    ],
)
def test_a_telemetry_logs_time_neither_leaps_nor_falls(stamps_s, times_s):
    assert [time_s for time_s, _ in timed(Record(round(stamp * 1e6), 0, b"") for stamp in stamps_s)] == times_s


@FORMATS
def test_a_log_cut_by_a_power_loss_is_read_as_far_as_it_goes(tmp_path, write):
    content = write()
    assert 60 < read(tmp_path, content[: len(content) // 2]).positions <= 71


def test_a_stretch_lost_from_an_ardupilot_log_is_counted(tmp_path):
    content = dataflash_log()
    log = read(tmp_path, content[:8000] + bytes(400) + content[8400:])
    assert (log.damaged, 136 <= log.positions < 141) == (1, True)


def test_a_format_of_no_length_does_not_hang_the_reader(tmp_path):
    content = bytearray(dataflash_log(gnss=False))
    content[content.index(b"BAT\0") - 1] = 0
    with pytest.raises(InputError, match="no records of a flight"):
        read(tmp_path, content)


def test_a_damaged_time_in_a_px4_log_costs_only_its_neighbours(tmp_path):
    stamp = struct.pack("<HQ", 1, 55_000_000)
    log = read(tmp_path, ulog().replace(stamp, struct.pack("<HQ", 1, 2**60)))
    assert (len(log.samples), log.duration_s) == (139, 14.0)


@pytest.mark.parametrize("write", [dataflash_log, ulog])
@given(place=st.integers(7, 4000), junk=st.binary(max_size=30), cut=st.booleans())
def test_a_damaged_onboard_log_is_read_or_refused(tmp_path_factory, write, place, junk, cut):
    content = write()
    damaged = content[:place] + junk + (b"" if cut else content[place + len(junk) :])
    with contextlib.suppress(InputError):
        assert read(tmp_path_factory.getbasetemp(), damaged).positions <= 141


@FORMATS
def test_an_id_that_the_log_lacks_is_refused(tmp_path, write):
    with pytest.raises(InputError, match=r"a\.log: holds no autopilot with id 2, only 7"):
        replay_log(*save(tmp_path, a_log=write(drone_id=7)), drone_id=2)


def test_a_timeline_that_is_cut_short_says_so(tmp_path):
    log = VehicleLog(tmp_path, 1)
    for count in range(MAX_EVENTS + 5):
        log.add_event(count, "again")
    assert (len(log.events), "the timeline ends here" in log.events[-1].text) == (MAX_EVENTS, True)
