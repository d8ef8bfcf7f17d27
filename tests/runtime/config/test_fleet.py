import itertools
import math

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.config.fleet import Fleet, paper_fleet
from hacasdm_runtime.config.fleet_file import dump_fleet, load_fleet
from hacasdm_runtime.config.formations import formation_slots
from hacasdm_runtime.config.site_file import load_site
from hacasdm_runtime.errors import InputError

PAPER = dump_fleet(paper_fleet())
HEAVY = """
[classes.heavy]
speed_mps = 2.5
accel_mps2 = 2
jerk_mps3 = 8
mass_kg = 1.5
radius_m = 0.35
yaw_rate_dps = 90
camera = { view_deg = 360, range_m = 12, thinnest_deg = 1, rate_hz = 5, latency_s = 0.2 }
"""


def test_the_papers_five():
    fleet = paper_fleet()
    assert fleet.slots().tolist() == [[1.2, -1], [1.2, 1], [-0.8, -2], [-0.8, 0], [-0.8, 2]]
    assert [round(fleet.vehicle(index).speed_mps * 3.6, 2) for index in range(5)] == [12, 12, 15, 15, 15]
    assert fleet.index_of(5) == 4
    with pytest.raises(InputError, match="no drone 6"):
        fleet.index_of(6)


def test_twenty_fly_in_rows_of_five_with_the_better_cameras_in_front():
    fleet = paper_fleet(20)
    assert fleet.slots().tolist() == [[along, across] for along in (3, 1, -1, -3) for across in (-4, -2, 0, 2, 4)]
    assert [drone.vehicle_class for drone in fleet.drones] == ["high_res"] * 8 + ["low_res"] * 12


@pytest.mark.parametrize("drones", [1, 2, 5, 7, 13, 20])
def test_a_written_fleet_reads_back_exactly(write, drones):
    warnings = []
    assert load_fleet(write(dump_fleet(paper_fleet(drones))), warnings) == paper_fleet(drones)
    assert warnings == []


def test_a_drone_may_name_its_autopilot(write):
    named = PAPER.replace("id = 1,", 'id = 1, autopilot = "PX4",').replace(
        "id = 3,", 'id = 3, autopilot = "ardupilot",'
    )
    fleet = load_fleet(write(named))
    assert [drone.autopilot for drone in fleet.drones] == ["px4", None, "ardupilot", None, None]
    assert load_fleet(write(dump_fleet(fleet))) == fleet == msgspec.json.decode(msgspec.json.encode(fleet), type=Fleet)
    with pytest.raises(InputError, match="drone 1: its autopilot is 'ardupilot' or 'px4', not 'inav'"):
        load_fleet(write(named.replace("PX4", "inav")))


@pytest.mark.parametrize("planar", ["", "vertical_view_deg = 0"])
def test_a_planar_fleet_that_names_no_autopilot_has_the_digest_of_version_1(site_dir, planar):
    path = site_dir / "fleet.toml"
    assert path.read_text().count("vertical_view_deg = 60.0") == 2
    path.write_text(path.read_text().replace("vertical_view_deg = 60.0", planar))
    assert load_site(site_dir).fleet_digest.hex() == "a49cc319c5306270"


def test_a_file_saved_on_windows_is_the_same(write):
    content = b"\xef\xbb\xbf# 150\xb0 in a legacy code page\r\n" + PAPER.replace("\n", "\r\n").encode()
    assert load_fleet(write(content)) == paper_fleet()


def test_a_third_class_needs_only_the_file(write):
    fleet = load_fleet(write(PAPER.replace('id = 4, class = "low_res"', 'id = 40, class = "heavy"') + HEAVY))
    assert list(fleet.classes) == ["high_res", "low_res", "heavy"]
    heavy = fleet.vehicle(fleet.index_of(40))
    assert (heavy.mass_kg, heavy.camera.view_deg) == (1.5, 360)


def test_what_is_ignored_or_moved_is_said(write):
    warnings = []
    drones = 'drones = [{id = 1, class = "heavy", slot_m = [0, 0]}, {id = 2, class = "heavy", slot_m = [-4, 2]}]'
    fleet = load_fleet(write(drones + HEAVY + HEAVY.replace("heavy", "spare")), warnings)
    assert fleet.slots().tolist() == [[2, -1], [-2, 1]]
    assert list(fleet.classes) == ["heavy"]
    assert "[-2.00, 1.00]" in warnings[0]
    assert "spare is ignored" in warnings[1]


def test_a_named_shape_replaces_the_slots(write):
    warnings = []
    fleet = load_fleet(write(PAPER + '[formation]\nshape = "Column"\nspacing_m = 3'), warnings)
    assert fleet.slots().tolist() == [[6, 0], [3, 0], [0, 0], [-3, 0], [-6, 0]]
    assert "slot_m are ignored" in warnings[0]


@pytest.mark.parametrize(
    ("shape", "drones", "spacing_m", "columns", "slots"),
    [
        ("line", 3, 2, None, [[0, -2], [0, 0], [0, 2]]),
        ("wedge", 5, math.sqrt(2), None, [[1.2, 0], [0.2, -1], [0.2, 1], [-0.8, -2], [-0.8, 2]]),
        ("grid", 4, 2, None, [[1, -1], [1, 1], [-1, -1], [-1, 1]]),
        ("grid", 4, 2, 3, [[0.5, -2], [0.5, 0], [0.5, 2], [-1.5, 0]]),
    ],
)
def test_shapes(shape, drones, spacing_m, columns, slots):
    assert formation_slots(shape, drones, spacing_m, columns) == pytest.approx(np.array(slots))


@given(st.sampled_from(["wedge", "line", "column", "grid"]), st.integers(2, 64), st.floats(1, 10))
def test_every_shape_is_centred_and_keeps_its_spacing(shape, drones, spacing_m):
    slots = formation_slots(shape, drones, spacing_m)
    assert np.abs(slots.mean(axis=0)).max() < 1e-5
    assert min(itertools.starmap(math.dist, itertools.combinations(slots, 2))) == pytest.approx(spacing_m, abs=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("speed_mps = 4.167", "speed_mps = -1", r"\[classes.low_res\]: speed_mps: .*>= 0.2"),
        ("speed_mps = 4.167", "speed_mps = nan", "speed_mps"),
        ("speed_mps = 4.167", "speed_mps = true", "speed_mps.*bool"),
        ("speed_mps = 4.167", "speed_kmh = 15", "unknown field `speed_kmh`"),
        ("speed_mps = 4.167", "speed_mps = 4,167", "not valid TOML.*line"),
        ("radius_m = 0.2", "radius_m = 20", "radius_m"),
        ("view_deg = 85.0", "view_deg = 1.48", "camera.view_deg"),
        ("id = 2", "id = 1", "two drones have the id 1"),
        ("id = 2", "id = 255", r"drones\[1\].id"),
        ('5, class = "low_res"', '5, class = "lowres"', "drone 5: no class is named 'lowres'"),
        ("[-0.8, 0.0]", "[-0.8, 1.5]", "drones 4 and 5 are 0.50 m apart, and need 0.70 m"),
        (", slot_m = [-0.8, 0.0]", "", "drone 4 has no slot_m"),
        ("version = 1", "version = 2", "version 2"),
        ("classes.low_res", 'classes."../x"', "class name"),
        ("# [formation]\n# shape", "[formation]\ncolumns = 2\nshape", "only a grid has columns"),
        ('# [formation]\n# shape = "wedge"', '[formation]\nshape = "ring"', "'ring'.*wedge, line, column, grid"),
    ],
)
def test_a_wrong_value_is_named(write, old, new, message):
    with pytest.raises(InputError, match=f"fleet.toml: .*{message}"):
        load_fleet(write(PAPER.replace(old, new), "fleet.toml"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PAPER.encode("utf-16"), "save it as UTF-8"),
        (b"", "empty"),
        (b"#" * 3_000_000, "2 MiB"),
        (b"a=" + b"[" * 9999, "TOML"),
    ],
    ids=["utf-16", "empty", "large", "deep"],
)
def test_a_file_that_is_no_fleet_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        load_fleet(write(content))
