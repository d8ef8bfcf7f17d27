"""`check SITE --trees` and `--cloud`."""

import json
import struct
import sys

import laspy
import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.cli import main
from hacasdm_runtime.config import point_cloud
from hacasdm_runtime.config.findings import survey_site
from hacasdm_runtime.config.map_options import MapOptions
from hacasdm_runtime.config.point_cloud import PointCloud
from hacasdm_runtime.config.site import DEFAULT_FRAME
from hacasdm_runtime.errors import InputError

# The site's route runs 60 m north at a height of 3 m. Drones 1 and 2, of radius 0.2 m, stand at (1.2, -1) and (1.2, 1);
# drones 3, 4 and 5, of radius 0.1 m, at (-0.8, -2), (-0.8, 0) and (-0.8, 2).


def ground(rise_east=0.25, rise_north=0.0, length_m=66):
    """Rows of north, east and height."""
    north, east = np.mgrid[-6:length_m:0.25, -6:6:0.25].reshape(2, -1)
    roughness = np.random.default_rng(0).uniform(0, 0.1, len(north))
    return np.column_stack([north, east, rise_east * east + rise_north * north + roughness])


def pole(north, east, bottom=0.0, top=8.0):
    return np.linspace((north, east, bottom), (north, east, top), 60)


def save(path, *parts, crs=None, version="1.4", noise=0):
    """Write the parts as a scanner would, 700 m up. The last `noise` points are classed as such."""
    north, east, height = np.vstack(parts).T
    header = laspy.LasHeader(point_format=6 if version == "1.4" else 0, version=version)
    x, y, z, header.scales = east, north, height + 700, [0.001] * 3
    if crs:
        header.add_crs(crs := pyproj.CRS(crs))
        about_origin = (
            f"+proj=aeqd +lat_0={DEFAULT_FRAME.latitude_deg} +lon_0={DEFAULT_FRAME.longitude_deg} +datum=WGS84"
        )
        x, y = pyproj.Transformer.from_crs(about_origin, crs.to_2d(), always_xy=True).transform(east, north)
        z = z / (1 if crs.is_geographic else crs.axis_info[-1].unit_conversion_factor)
        header.scales = [1e-8, 1e-8, 0.001] if crs.is_geographic else [0.001] * 3
    header.offsets = [round(x[0]), round(y[0]), 0]
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = x, y, z
    cloud.classification = np.repeat([0, 7], [len(x) - noise, noise])
    cloud.write(path)
    return path


def verdicts(found):
    """Those that are not clear."""
    return {(one.kind, one.drone): one.clear for one in found.places if not one.clear}


def test_a_trunk_on_a_landing_place_is_named_with_its_gap(site_dir, write, capsys):
    trees = write("x,y,dbh_cm\n0.4,59.2,40\n-9,-9,5\n9,-9,30\n", "plot.csv")
    assert main(["check", str(site_dir), "--trees", str(trees), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    blocked = {"kind": "landing place", "drone": 4, "position_m": [59.2, 0], "clear": False, "gap_m": 0.1}
    assert [one for one in facts["clearances"] if not one["clear"]] == [blocked | {"mapped": False}]
    assert [one["mapped"] for one in facts["clearances"]] == [True] * 5 + [False] * 5
    assert facts["trees"] == 3
    main(["check", str(site_dir), "--trees", str(trees)])
    out = capsys.readouterr().out
    assert "take-off   clear for every drone\n  landing    BLOCKED for id 4; clear of mapped trees" in out
    assert "the landing place of drone 4 is blocked: it leaves 0.10 m beside the hull, and needs 0.5 m" in out


def test_a_plot_is_placed_by_its_flags(site_dir, write, capsys):
    trees = write("u,v,size\n0,10,30\n5,30,30\n")
    flags = "--x-column u --y-column v --diameter-column size --diameter-unit cm --offset-m 1.2 -9 --rotation-deg 90"
    assert main(["check", str(site_dir), "--trees", str(trees), *flags.split()]) == 0
    assert "take-off   BLOCKED for id 2;" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "crs", "version"),
    [
        ("local.las", None, "1.2"),
        ("utm.laz", "EPSG:32755", "1.2"),
        ("degrees.laz", "EPSG:4326", "1.4"),
        ("feet.las", "+proj=utm +zone=55 +south +datum=WGS84 +units=ft", "1.4"),
        ("heights_in_feet.laz", "EPSG:32755+8228", "1.4"),
    ],
)
def test_stems_and_low_branches_block_and_slopes_crowns_and_noise_do_not(
    site_dir, tmp_path, monkeypatch, name, crs, version
):
    monkeypatch.setattr(point_cloud, "CHUNK_POINTS", 5000)
    stem, branch, crown = pole(1.2, -1.5), pole(59.2, 2.0, 4.0, 4.2), pole(61.2, 1.0, 5.5, 9.0)
    stray, noise = [(-0.8, 0.3, -4.0)], pole(-0.8, 2.0)
    path = save(tmp_path / name, ground(), stem, branch, crown, stray, noise, crs=crs, version=version, noise=60)
    found = survey_site(site_dir, None, path, MapOptions())
    assert verdicts(found) == {("pad", 1): False, ("landing place", 5): False}
    assert found.places[0].gap_m == pytest.approx(0.3, abs=0.05)
    assert (found.as_dict()["points"], len(found.warnings)) == (len(ground()) + 241, 2)
    drawn = found.cloud.overview.obstacles.centres
    assert drawn[drawn[:, 1] < 2.5].round() == pytest.approx(np.array([(1, -1.5), (59, 2)]), abs=0.5)


def test_a_place_beyond_the_scan_is_unknown_unless_a_stem_map_says(site_dir, tmp_path, write):
    path = save(tmp_path / "half.laz", ground(length_m=58))
    assert verdicts(survey_site(site_dir, None, path, MapOptions())) == {
        ("landing place", k): None for k in range(1, 6)
    }
    both = survey_site(site_dir, write("x,y,dbh_cm\n0,59.2,30\n9,9,30"), path, MapOptions())
    assert verdicts(both) == {("landing place", 4): False}


def test_a_route_that_ends_inside_a_hill_is_blocked(site_dir, tmp_path):
    found = survey_site(site_dir, None, save(tmp_path / "hill.laz", ground(0, 0.1)), MapOptions())
    assert verdicts(found) == {("landing place", drone): False for drone in range(1, 6)}


def test_the_flag_overrules_a_stated_system_aloud(site_dir, tmp_path):
    path = save(tmp_path / "utm.laz", ground(), crs="EPSG:32755")
    assert survey_site(site_dir, None, path, MapOptions("EPSG:32755")).warnings == []
    assert "states WGS 84 / UTM zone 55S" in survey_site(site_dir, None, path, MapOptions("EPSG:28355")).warnings[0]
    with pytest.raises(InputError, match=r"utm\.laz: misses the route"):
        survey_site(site_dir, None, path, MapOptions("EPSG:32756"))


def test_sample_scan_of_a_slope_with_thickets(site_dir, samples):
    path = samples / "clouds/mobile-scan-slope.laz"
    with pytest.raises(InputError, match="misses the route by 3,8"):
        survey_site(site_dir, None, path, MapOptions())
    found = survey_site(site_dir, None, path, MapOptions(offset_m=(-3810228, -470640)))
    assert [one.clear for one in found.places] == [False] * 4 + [True] + [None] * 5


def patched(content, at, form, value):
    return content[:at] + struct.pack(form, value) + content[at + struct.calcsize(form) :]


DAMAGE = [
    ("las", lambda content: b"", "is empty"),
    ("las", lambda content: b"ply\nformat ascii 1.0\n", "is not a LAS or LAZ file"),
    ("las", lambda content: content[:90], "is damaged"),
    ("las", lambda content: content[:-3000], "ends after 1,052 of 1,152 points"),
    ("las", lambda content: content[:-3001], "is damaged"),
    ("laz", lambda content: content[:-300], "table of its compressed chunks is missing"),
    ("laz", lambda content: patched(content, len(content) - 10, "<I", 2**31 - 1), "table of its compressed chunks"),
    ("laz", lambda content: patched(content, 247, "<Q", 0), "holds no points"),
    ("laz", lambda content: patched(content, 247, "<Q", 10**9), "1,000,000,000 points, and the limit is 200,000,000"),
    ("las", lambda content: patched(content, 100, "<I", 2**32 - 1), "shorter than its header says"),
    ("las", lambda content: patched(content, 243, "<I", 2**32 - 1), "shorter than its header says"),
    ("las", lambda content: patched(content, 179, "<d", np.nan), "bounds in its header are impossible"),
    ("las", lambda content: patched(content, 179, "<d", 1e6), "limit of 20 km"),
    ("las", lambda content: patched(content, 375, "<i", 2**30), "beyond the bounds"),
]


@pytest.mark.parametrize(("suffix", "damage", "message"), DAMAGE)
def test_a_damaged_empty_or_huge_cloud_is_refused(site_dir, tmp_path, suffix, damage, message):
    path = save(tmp_path / f"plot.{suffix}", ground(length_m=0))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"plot.{suffix}: .*{message}"):
        survey_site(site_dir, None, path, MapOptions())


@given(st.sampled_from(["las", "laz"]), st.integers(0, 470), st.binary(min_size=1, max_size=4))
def test_any_damage_to_the_header_gives_finite_points_or_a_refusal(tmp_path_factory, suffix, at, damage):
    path = save(tmp_path_factory.mktemp("cloud") / f"plot.{suffix}", ground(length_m=0))
    path.write_bytes(patched(path.read_bytes(), at, f"{len(damage)}s", damage))
    try:
        chunks = [points for _, points in PointCloud(path, MapOptions(), DEFAULT_FRAME).chunks()]
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(np.vstack(chunks)).all()


def test_what_does_not_go_together_is_said(site_dir, tmp_path, capsys, monkeypatch):
    cloud = str(save(tmp_path / "plot.laz", ground(length_m=0)))
    monkeypatch.setitem(sys.modules, "laspy", None)
    for arguments, status, words in [
        ([cloud], 2, "check SITE --cloud FILE"),
        ([str(site_dir / "fleet.toml"), "--cloud", cloud], 2, "is a fleet, and --trees and --cloud go on a site"),
        ([str(site_dir), "--cloud", cloud], 2, 'needs laspy. In the hacasdm checkout, run: pip install ".[maps]"'),
        ([str(site_dir), "--crs", "32755"], 0, "--crs: ignored"),
    ]:
        assert main(["check", *arguments]) == status
        assert words in "".join(capsys.readouterr())
