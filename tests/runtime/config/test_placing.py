import subprocess
import sys

import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.config.frame import Frame
from hacasdm_runtime.config.map_options import MapOptions
from hacasdm_runtime.config.placing import place_trees
from hacasdm_runtime.config.projection import make_placement, read_crs
from hacasdm_runtime.config.site import DEFAULT_FRAME
from hacasdm_runtime.config.site_file import load_site
from hacasdm_runtime.config.treemap import read_tree_map
from hacasdm_runtime.errors import InputError

STEMS = np.array([(10.0, -4.0), (55.0, 7.5), (30.0, 12.0)])  # north and east of the origin
DENVER = Frame(39.7, -105.0, 1600.0)


def stem_map(frame, crs, header="x,y", scale=1.0):
    """STEMS about `frame`, as a surveyor would list them in `crs`."""
    project = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform
    places = (project(*frame.to_global(north, east, 0)[1::-1]) for north, east in STEMS)
    return f"{header},dbh_cm\n" + "".join(f"{x * scale:.9f},{y * scale:.9f},30\n" for x, y in places)


@pytest.mark.parametrize(
    ("frame", "crs", "header", "scale"),
    [
        (DEFAULT_FRAME, "EPSG:32755", "easting,northing", 1),
        (DEFAULT_FRAME, "32755", "x_ft,y_ft", 1 / 0.3048),
        (DEFAULT_FRAME, "epsg:3857", "x,y", 1),  # whose metres are 23% short there
        (DEFAULT_FRAME, "EPSG:4326", "x,y", 1),
        (DEFAULT_FRAME, "+proj=utm +zone=55 +south +datum=WGS84", "x,y", 1),
        (DENVER, "EPSG:2232", "x,y", 1),  # US survey feet
        (DENVER, "EPSG:2232", "x (ft),y (ft)", 1),
        (DENVER, "EPSG:2232", "x (m),y (m)", 1200 / 3937),
        (Frame(50.0, 9.1, 200.0), "EPSG:31467", "x,y", 1),  # another datum, whose first axis is north
    ],
)
def test_a_projected_map_lands_where_it_was_surveyed(write, frame, crs, header, scale):
    trees = read_tree_map(write(stem_map(frame, crs, header, scale)), MapOptions(crs), frame).trees
    assert trees[:, :2] == pytest.approx(STEMS, abs=0.005)


@pytest.mark.parametrize("header", ["lon,lat", "Longitude (°),Latitude (°)", "long_deg,lat_deg"])
def test_longitudes_and_latitudes_need_no_flag(write, site_dir, header):
    path = write(stem_map(DEFAULT_FRAME, 4326, header))
    trees, warnings = place_trees(path, MapOptions(), load_site(site_dir))
    assert (trees[:, :2], warnings) == (pytest.approx(STEMS, abs=0.001), ())
    assert read_tree_map(path, MapOptions()).trees[:, :2] == pytest.approx(STEMS - STEMS[0], abs=0.01)


@given(st.floats(-79, 79), st.floats(-180, 180), st.floats(0, 4000), st.floats(-9e3, 9e3), st.floats(-9e3, 9e3))
def test_maps_and_drones_share_one_frame(latitude, longitude, altitude, north, east):
    frame = Frame(latitude, longitude, altitude)
    point = np.array(frame.to_global(north, east, 0)[1::-1])
    placement = make_placement(MapOptions(), read_crs("EPSG:4326"), None, point, frame, [])
    assert placement(point[None])[0] == pytest.approx([north, east], abs=0.002)


def test_a_local_plot_is_turned_about_its_corner_and_then_moved(write, site_dir):
    options = MapOptions(offset_m=(30, -5), rotation_deg=90)
    trees = place_trees(write("x,y,dbh_cm\n0,0,30\n0,10,30\n4,0,30\n"), options, load_site(site_dir)).trees
    assert trees[:, :2] == pytest.approx(np.array([(30, -5), (30, 5), (26, -5)]))


def test_a_doubtful_datum_is_named_and_an_offset_corrects_it(write):
    trees, warnings = read_tree_map(write(stem_map(DENVER, 26913)), MapOptions("EPSG:26913", (1.0, -0.5)), DENVER)
    assert trees[:, :2] - STEMS == pytest.approx(np.tile([1.0, -0.5], (3, 1)), abs=0.005)
    assert "NAD83 / UTM zone 13N may be up to" in warnings[0]


UTM = stem_map(DEFAULT_FRAME, 32755)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (UTM, MapOptions(), "misses the route by 6,12.*--crs"),
        (UTM, MapOptions("EPSG:32756"), "misses the route by 54"),
        (UTM, MapOptions("EPSG:32655"), "far side"),
        (UTM, MapOptions("EPSG:4326"), "is no position in WGS 84"),
        (UTM, MapOptions("zone 55 and a half"), "no known coordinate system"),
        (UTM, MapOptions("EPSG:4978"), "neither a map projection"),
        (UTM, MapOptions("EPSG:32755", rotation_deg=10), "already says where north is"),
        (UTM, MapOptions(offset_m=(np.nan, 0)), "--offset-m is two distances"),
        (UTM, MapOptions(rotation_deg=np.inf), "--rotation-deg is -360 to 360"),
        ("lon,lat,dbh_cm\n149.1652,-35.3632,30", MapOptions("EPSG:32755"), "are degrees"),
        ("lon,lat,dbh_cm\n149.1652,-35.3632,30", MapOptions(x_column="lat", y_column="lon"), "is the longitude"),
        ("x,y,dbh_cm\n20,0,30\n20,60,30", MapOptions(), "misses the route by 20 m"),
    ],
)
def test_a_map_that_cannot_be_on_the_route_is_refused(write, site_dir, text, options, message):
    with pytest.raises(InputError, match=f"file.txt: .*{message}"):
        place_trees(write(text), options, load_site(site_dir))


def test_a_missing_library_is_named_and_local_plots_need_none(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyproj", None)
    assert len(read_tree_map(write(UTM), MapOptions(rotation_deg=5)).trees) == 3
    with pytest.raises(InputError, match=r'needs pyproj.*pip install "\.\[maps\]"'):
        read_tree_map(write(UTM), MapOptions("EPSG:32755"))


def test_no_grid_is_downloaded_whatever_the_environment_says():
    pyproj.network.set_network_enabled(True)
    read_crs("EPSG:4326")
    assert not pyproj.network.is_network_enabled()


def test_the_flags_import_nothing_heavy():
    code = "import sys, hacasdm_runtime.config.map_options; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
