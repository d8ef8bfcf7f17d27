import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.config.findings import examine
from hacasdm_runtime.config.map_options import MapOptions
from hacasdm_runtime.config.passage import widest_passage
from hacasdm_runtime.config.treemap import load_tree_map, read_tree_map
from hacasdm_runtime.errors import InputError


def test_spruces_need_their_column_and_unit(samples):
    path = samples / "forests/spruces.tab"
    with pytest.raises(InputError, match="--diameter-column from: x, y, r"):
        load_tree_map(path)
    with pytest.raises(InputError, match="--diameter-unit"):
        load_tree_map(path, "r")
    trees, warnings = load_tree_map(path, "r", "m")
    assert (len(trees), trees[0].tolist(), warnings) == (134, [1.4, 2.4, 0.105], ())
    assert trees == pytest.approx(np.loadtxt(path, skiprows=1)[:, [1, 0, 2]] * [1, 1, 0.5])
    assert "is its unit right" in load_tree_map(path, "r", "cm").warnings[0]


def test_finnish_saplings_of_zero_diameter_stay_and_leave_no_way_through(samples):
    found = examine(samples / "forests/finpines.txt", diameter_unit="cm")
    assert len(found.trees) == 126
    assert found.trees[3] == pytest.approx([1.452390, -4.469962, 0.025])
    assert found.trees[-1] == pytest.approx([1.995128, -0.1395106, 0.005])
    assert "zero" in found.warnings[0]
    assert "no way through" in found.warnings[1]
    assert "thinnest_obstacle_m = 0.02" in found.warnings[2]


FORMS = {
    "plain": "x,y,dbh_cm\n1201.5,-3.25,30\n1210,4,21.5\n",
    "windows": "\ufeffX,Y,DBH (cm)\r\n\r\n1201.5,-3.25,30\r\n,,\r\n1210,4,21.5",
    "german": "Fläche 7: x, y in Metern;;\nsep=;\nx;y;BHD [cm]\n1.201,5;−3,25;30\n1210;4;21,5\n".encode(),
    "legacy code page": "Art;x;y;d in cm\nLärche;1201,5;-3,25;30\nFöhre;1210;4;21,5\n".encode("cp1252"),
    "quoted commas": 'x,y,dbh.cm\n"1201,5","-3,25",30\n1210,4,"21,5"\n',
    "thousands": 'x,y,dbh_cm\n"1,201.5",-3.25,30\n"1,210.0",4,21.5\n',
    "spaced thousands": "x;y;dbh_cm\n1 201,5;-3,25;30\n1 210;4;21,5\n",
    "other order": "tag\tdiameter_mm\tnorthing\t\teasting\n#1\t300\t-3.25\t\t1201.5\n#2\t215\t4\t\t1210\t\n",
    "aligned": "A map with x and y\n  x (m)  y (m)   d (m)\n 1201.5 \t-3.25  0.3\n# a note\n 1210  4  2.15E-1\n",
    "remark": "x y dbh_cm\n# y x swapped\n1201.5 -3.25 30\n1210 4 21.5\n",
    "numpy": "# x y dbh_cm\n1201.5 -3.25 30\n1210 4 21.5\n",
    "r": '"x" "y" "dbh_cm"\n"1" 1201.5 -3.25 30\n"2" 1210 4 21.5\n',
    "one cell a line": '"x y dbh_cm"\n"1201.5 -3.25 30"\n"1210 4 21.5"\n',
    "units row": "x,y,dbh\n(m),(cm),(cm)\n1201.5,-325,30\n1210,400,21.5\n",
    "units in cells": "x,y,dbh_cm\n1201.5,-3.25,30 cm\n1210 m,4,21.5cm\n",
    "notes": 'x,y,dbh_cm,note\n1201.5,-3.25,30,"forked,\nleans"\n1210,4,21.5,\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_a_map_as_people_save_it(write, form):
    assert load_tree_map(write(FORMS[form])).trees == pytest.approx(
        np.array([(-3.25, 1201.5, 0.15), (4, 1210, 0.1075)])
    )


NEON = """plotID,easting,northing,adjEasting,adjNorthing,stemDistance,stemAzimuth,stemDiameter
P0,500000,4000000,499988,4000009,15,307,31
P0,500000,4000000,500007,3999986,15.7,153,22
P1,500060,4000000,500075,4000011,18.6,54,40
"""
FORESTGEO = "Tag,PX,PY,QX,QY,DBH\n1,23.5,41.0,3.5,1.0,212\n2,37.0,66.5,17.0,6.5,305\n3,52.5,12.0,12.5,12.0,148\n"


@pytest.mark.parametrize(
    ("text", "options", "extent_m"),
    [
        (NEON, MapOptions(diameter_unit="cm"), [25, 87]),
        (FORESTGEO, MapOptions(diameter_unit="mm"), [54.5, 29]),
        (FORESTGEO, MapOptions(x_column="qx", y_column="QY", diameter_unit="mm"), [11, 13.5]),
        (FORESTGEO, MapOptions(x_column="qx", diameter_unit="mm"), [54.5, 13.5]),
        ("x (ft),y,dbh_in\n0,0,10\n100,200,12\n", MapOptions(position_unit="ft"), [60.96, 30.48]),
        ("x (m),y,dbh_in\n0,0,10\n10,20,12\n", MapOptions(), [20, 10]),
        ("x,y,dbh_cm\n" + "5,5,30\n65,5,20\n" * 3, MapOptions(x_column="x", y_column="y"), [0, 60]),
        (
            "Rechts (ft);Hoch (ft);Stärke\n0;0;10\n100;200;12\n",
            MapOptions(x_column="Rechts", y_column="hoch (ft)", diameter_column="Stärke", diameter_unit="cm"),
            [60.96, 30.48],
        ),
    ],
)
def test_positions_come_from_the_stems_own_columns_in_one_unit(write, text, options, extent_m):
    trees = read_tree_map(write(text), options).trees
    assert len(trees) == text.count("\n") - 1
    assert np.ptp(trees[:, :2], axis=0) == pytest.approx(extent_m)


def test_a_tree_without_a_diameter_is_kept_as_the_thickest(write):
    trees, warnings = load_tree_map(write("x,y,dbh_cm\n0,0,NA\n5,5,40\n9,9,20\n2,7,\n"))
    assert trees[:, 2].tolist() == [0.2, 0.2, 0.1, 0.2]
    assert "2 of the trees" in warnings[0]


@pytest.mark.parametrize(
    ("text", "unit", "message"),
    [
        ("1,2,30\n4,5,20", "cm", "no header"),
        ("x,y,dbh\n8.2001,47.1,30\n8.2002,47.1001,30", "cm", "if x and y are degrees.*--crs EPSG:4326"),
        ("x,y,dbh", "cm", "no rows"),
        ("x;y;dbh\n499.988;4.000.009;31", "cm", "line 2: .*without thousands marks"),
        ("tag,x,y,dbh\nA,1,2,30\nB,5,5,20\nTotal,6,7,50", "cm", "line 4: 'Total' seems to sum up"),
        ("x (ft),y,dbh\n0,0,10\n100,200,12", "in", "'y' has no unit.*--position-unit ft"),
        ("x,y_cm,dbh\n0,0,10\n100,200,12", "in", "'x' has no unit.*--position-unit cm"),
        ("easting,northing,dbh\n" + "5,5,30\n65,5,20\n" * 3, "cm", "6 trees share 2 positions"),
        ("x,y,stemDistance,stemAzimuth,dbh\n5,5,3,90,30\n25,5,4,10,20", "cm", "a distance and an azimuth"),
        ("x,y,dbh_cm\n1,2,30", "m", "in cm, and --diameter-unit says m"),
        ("x,y,dbh\n1,2,3\n5,5,30", "m", "line 3: the diameter is over 12 m"),
        ("x,y,dbh\n1,2,30\n5,5,-999", "cm", "line 3: the diameter is negative"),
        ("x,y,dbh\n1,2,30\n\n,5,20", "cm", "line 4: the tree has no position"),
        ("x,y,dbh\n1,2,30\n#N/A,5,20", "cm", "line 3: x is '#N/A'"),
        ("x,y,dbh\n1,2,30\n5,5,8 in", "cm", "line 3: dbh is '8 in'"),
        ("x,y,dbh\n1,5,2,5,30", "cm", "line 2: has 5 columns"),
        ("x y dbh height\n1 2 30 9\n4 5 9", "cm", "line 3: has 3 columns"),
        ("x;y;dbh\n1,234;2;30\n7;5;20", "cm", "line 2: the ',' in '1,234'"),
        ("x;y;dbh\n1.234;2,5;30\n7;5;20", "cm", "line 2: the '.' in '1.234'"),
        ('x,y,dbh,note\n1,2,30,"lean\n4,5,20,\n7,8,20,', "cm", "line 2: a quotation mark"),
        ("x,y,dbh\n1,2,30\nx,y,dbh\n5,5,20", "cm", "line 3: y is 'y'"),
        ("x,y,dbh,diam\n1,2,30,20", "cm", "several columns"),
        ("x,gx,y,dbh\n1,21,2,30", "cm", "both 'x' and 'gx'"),
        ("x,y,dbh\n500001,5200000,30\n0,0,30\n500009,5200000,30", "cm", "line 3: .*over 20 km"),
    ],
)
def test_a_doubtful_map_is_refused_with_its_place(write, text, unit, message):
    with pytest.raises(InputError, match=f"file.txt: .*{message}"):
        load_tree_map(write(text), diameter_unit=unit)


@given(st.text('0123456789.,;\t "#-ecm\n', max_size=40), st.sampled_from(",;\t "))
def test_any_rows_give_finite_trees_or_a_refusal(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("trees") / "any.csv"
    path.write_text("x y dbh_cm\n1 2 30\n9 9 20\n".replace(" ", separator) + rows)
    try:
        trees = examine(path).trees
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert np.isfinite(trees).all()
        assert trees[:2].tolist() == [[2, 1, 0.15], [9, 9, 0.1]]


def test_fifty_thousand_trees(tmp_path):
    stems = np.random.default_rng(0).uniform([0, 0, 5], [1000, 500, 60], (50_000, 3)).round(2)
    np.savetxt(tmp_path / "plot.csv", stems, "%.2f", ",", header="gx,gy,dbh_cm", comments="")
    assert np.allclose(load_tree_map(tmp_path / "plot.csv").trees, stems[:, [1, 0, 2]] * [1, 1, 0.005])


def test_the_passage_is_the_widest_gap_of_the_tightest_row():
    rows = {0: [0, 5, 10], 20: [0, 2, 5, 7, 9, 10], 40: [0, 6, 10]}
    trees = np.array([(north, east, 0.25) for north, easts in rows.items() for east in easts], dtype=float)
    assert widest_passage(trees) == pytest.approx(2.5)
    assert widest_passage(trees[:, [1, 0, 2]]) == pytest.approx(2.5)
