import json
import math
import struct

import laspy
import numpy as np
import pyproj
import pytest
from pytest import approx

from hacasdm_runtime import cli
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.config.map_options import MapOptions
from hacasdm_runtime.config.site_file import load_site
from hacasdm_sitl.commands.options import FlightOptions
from hacasdm_sitl.world.gaps import gap_to_solids
from hacasdm_sitl.world.scans import read_scan, scan_courses
from hacasdm_sitl.world.scene import ground_heights

FLEET = paper_fleet()


def write(path, xyz, scale=0.001, crs=None):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = [scale, scale, 0.001], xyz.min(axis=0) if len(xyz) else np.zeros(3)
    if crs:
        header.add_crs(pyproj.CRS(crs))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = xyz.T
    cloud.write(path)
    return path


def hillside(x, y):
    return 700 + 0.2 * x - 0.15 * y


def wood(pole=(5.0, 4.0)):
    """30 m eastward by 20 m northward about 0, 0: ground with a gap under a crown, a pole and returns from below."""
    random = np.random.default_rng(0)
    x, y = random.uniform((-15, -10), (15, 10), (40_000, 2)).T
    crown = 9.0 * (np.hypot(x + 6, y + 3) < 2.5)
    ground = np.column_stack([x, y, hillside(x, y) + crown + random.normal(0, 0.01, len(x))])
    ground[:3, 2] -= 4
    return np.vstack([ground, np.linspace((*pole, hillside(*pole)), (*pole, hillside(*pole) + 8), 400)])


def test_a_scan_in_map_coordinates_is_crossed_above_its_own_ground(tmp_path):
    path = write(tmp_path / "wood.laz", wood() + np.array([470_000, 3_810_000, 0]))
    cross = scan_courses(read_scan(path, MapOptions()), FLEET)
    course, other = cross(1), cross(2)
    assert course.scene is other.scene and course.route.waypoints[0, 0] != other.route.waypoints[0, 0]
    assert (course.thinnest_m, course.time_limit_s) == (0.05, approx(2 * course.route.length_m))
    waypoints = course.route.waypoints
    assert waypoints[[0, -1], 1] == approx([-21, 21], abs=0.01) and abs(waypoints[0, 0]) <= 10 / 3
    assert waypoints[0, 2] == -2.5 and ground_heights(course.ground, course.route.start_slots()) == approx(0)
    assert np.ptp(ground_heights(course.ground, course.route.goal_slots())) == approx(0, abs=1e-6)
    assert ground_heights(course.ground, waypoints) - waypoints[:, 2] == approx(2.5)

    places = np.mgrid[-9:10, -14:15].reshape(2, -1).T.astype(float)
    missed = ground_heights(course.ground, places) + hillside(places[:, 1], places[:, 0])
    missed -= np.median(missed)
    assert np.abs(missed).max() < 0.3 and np.abs(missed).mean() < 0.03
    pole = course.points[np.hypot(course.points[:, 0] - 4, course.points[:, 1] - 5) < 0.05]
    assert ground_heights(course.ground, pole[0]) - [pole[:, 2].max(), pole[:, 2].min()] == approx([0.3, 8], abs=0.1)
    assert len(course.points) - len(pole) == approx(40_000 * math.pi * 2.5**2 / 600, rel=0.1)  # the crown alone


def test_a_scan_is_placed_on_a_site_with_its_ground_at_the_origin(tmp_path, short_site):
    path = write(tmp_path / "wood.las", wood())
    options = FlightOptions(site=short_site, cloud=path, stem_map=MapOptions(offset_m=(3.0, 0.0), rotation_deg=90.0))
    first, second = options.plan(2)[1]
    course = first.course
    assert course.scene is second.course.scene and first.safety.thinnest_obstacle_m == course.thinnest_m == 0.05
    # The plot's y points east and its x south, so the pole is 2 m south and 4 m east.
    assert gap_to_solids(course.scene, (-2.0, 3.0, -3.0), (-2.0, 3.0, -3.0), 0.0, 2.0) == approx(0.975, abs=0.01)
    assert ground_heights(course.ground, np.array([(0, 0), (10, 0), (0, 4)])) == approx([0, 2, 0.6], abs=0.05)


@pytest.mark.parametrize(("name", "length_m"), [("pine-plot", 22.0), ("mobile-scan-slope", 39.1)])
def test_real_scans_are_crossed(samples, name, length_m):
    course = scan_courses(read_scan(samples / "clouds" / f"{name}.laz", MapOptions()), FLEET)(0)
    start, goal = course.route.waypoints[[0, -1]]
    assert np.hypot(*(goal - start)[:2]) == approx(length_m, abs=0.1)
    for north, east, down in np.vstack([course.route.start_slots(), course.route.goal_slots()]):
        assert gap_to_solids(course.scene, (north, east, down + 2.5), (north, east, down), 0.0, 2.0) > 1
    if "slope" in name:  # its publishers give 14 degrees
        rise = np.hypot(*(np.median(slope) for slope in np.gradient(course.ground.down[:, 3:-3])))
        assert math.degrees(math.atan(rise)) == approx(14, abs=2)


def counted_as(path, points):
    data = bytearray(path.read_bytes())
    struct.pack_into("<Q", data, 247, points)
    path.write_bytes(data)


DEGREES = (1e-5, 1e-5, 1), (24.5, 61.2, 0)
BAD = {
    "is empty": lambda path: path.write_bytes(b""),
    "holds no points": lambda path: write(path, np.zeros((0, 3))),
    "is not a LAS or LAZ file": lambda path: path.write_text("x,y,z\n1,2,3\n"),
    "is damaged": lambda path: path.write_bytes(write(path, wood()).read_bytes()[:50_000]),
    "seems to be in degrees": lambda path: write(path, wood() * DEGREES[0] + DEGREES[1], 1e-8),
    "is in degrees": lambda path: write(path, wood() * DEGREES[0] + DEGREES[1], 1e-8, "EPSG:4326"),
    "the limit is 60,000,000": lambda path: counted_as(write(path, wood()), 60_000_001),
    "m wide, and this formation needs": lambda path: write(path, wood() * (1, 0.2, 1)),
}


@pytest.mark.parametrize("command", ["eval", "sitl"])
@pytest.mark.parametrize("cause", BAD)
def test_a_bad_cloud_is_refused(command, cause, tmp_path, capsys):
    BAD[cause](tmp_path / "bad.laz")
    assert cli.main([command, "--cloud", str(tmp_path / "bad.laz"), "--episodes", "1"]) == 2
    assert cause in capsys.readouterr().err


def test_a_scan_that_blocks_a_pad_is_refused(tmp_path, short_site, capsys):
    north, east, _ = load_site(short_site).route.start_slots()[1]
    path = write(tmp_path / "wood.las", wood(pole=(east + 0.5, north)))
    assert cli.main(["eval", "--site", str(short_site), "--cloud", str(path), "--episodes", "1"]) == 2
    assert "something stands on the pad of drone 2" in capsys.readouterr().err


@pytest.mark.parametrize("on_site", [False, True])
def test_check_and_the_simulators_say_what_speed_a_thin_stem_allows(on_site, short_site, tmp_path, capsys):
    stems = tmp_path / "stems.csv"
    stems.write_text("x,y,dbh_cm\n-8,5,30\n8,25,1\n")
    assert cli.main(["check", *([str(short_site), "--trees"] * on_site), str(stems), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    sharp = facts["sight"]["high_res"]
    assert (facts["thinnest_m"], sharp["sight_m"]) == (0.02, 1.42) and 0.5 < sharp[
        "speed_mps"
    ] < 2  # to its bark, at 0.8°
    with pytest.warns() as warned:
        (episode,) = FlightOptions(site=short_site if on_site else None, trees=stems).plan(1)[1]
    said = " ".join(str(warning.message) for warning in warned)
    assert f"2 cm: high_res sees it from 1.4 m, which allows about {sharp['speed_mps']:.1f} m/s" in said
    assert "may be seen too late" in said and episode.thresholds().thinnest_obstacle_m == 0.02
    assert episode.course.time_limit_s >= 2 * episode.course.route.length_m


def test_a_new_site_assumes_saplings_and_check_gives_the_speed(tmp_path, capsys):
    assert cli.main(["init", str(tmp_path / "field")]) == cli.main(["check", str(tmp_path / "field")]) == 0
    assert "taken as 3 cm: high_res sees it from 2.1 m, which allows about" in capsys.readouterr().out
