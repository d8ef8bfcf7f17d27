"""What the flags of `eval` and `sitl` lay out, and that the fixture and the report keep to the same flags."""

import functools
import io
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reports import Page
from rig import constant_bundle, straight_site

from hacasdm_runtime import cli
from hacasdm_runtime.config.fleet import PAPER_CLASSES, Drone, Fleet
from hacasdm_runtime.config.site import DEFAULT_FRAME, Safety
from hacasdm_runtime.config.site_writer import save_site
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.files import sole_writer
from hacasdm_runtime.model.bundle import load_bundle, make_bundle, save_bundle
from hacasdm_sitl.commands.flags import invocation_of, values_of
from hacasdm_sitl.commands.sitl import plan, sitl
from hacasdm_sitl.pytest_plugin import read_keywords
from hacasdm_sitl.world.courses import Conditions

ROUGH = Conditions(wind_mps=4, gust_mps=2, peer_delay_s=0.25, peer_loss=0.3, position_bias_m=0.1)


def parse(*words):
    """The arguments that `hacasdm sitl WORDS` is called with."""
    called = []
    cli.run_command(functools.wraps(sitl)(lambda *_, **groups: called.extend(groups.values())), "sitl", words)
    return tuple(called)


def course_of(*words):
    return next(plan(parse(*map(str, words))[0], 1)[1]).course


def evaluate(capsys, *words):
    assert cli.main(["eval", *map(str, words), "--jobs", "1", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_fixture_takes_every_flag_of_the_command(capsys):
    with pytest.raises(SystemExit):
        cli.main(["sitl", "--help"])
    flags = set(re.findall(r"^[│| ]{1,3}--(\w[\w-]*)", capsys.readouterr().out, re.MULTILINE))
    keywords = {flag.removeprefix("no-").replace("-", "_") for flag in flags}
    defaults = values_of(*parse())
    assert keywords == defaults.keys() >= {"wind_mps", "crs", "true_delay_s", "gcs", "out", "updates"}
    assert read_keywords(defaults) == parse()


def test_keywords_mean_what_the_flags_do():
    keywords = {"site": "field", "seed": np.int64(3), "shield": False, "offset_m": [-1, 2], "wind_mps": 3}
    keywords |= {"faults": "radio:1@2", "fault": ["camera:2"], "connect": ["tcp:a:1", "tcp:b:2"], "out": Path("run")}
    words = "--site field --seed 3 --no-shield --offset-m -1 2 --wind-mps 3 --fault radio:1@2 --fault camera:2"
    assert read_keywords(keywords) == parse(*words.split(), "--connect", "tcp:a:1,tcp:b:2", "--out", "run")
    with pytest.raises(TypeError, match="no flag for the keyword 'wind'"):
        read_keywords({"wind": 3})
    with pytest.raises(InputError, match="autopilot='betaflight'"):
        read_keywords({"autopilot": "betaflight"})


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "trees": st.sampled_from(["/a b/it's $HOME; `x`.csv", "/é.csv"]),
            "diameter_column": st.sampled_from(["-d", "dbh (cm)", "--json"]),
            "offset_m": st.tuples(st.floats(-1e3, 1e3), st.floats(-1e3, 1e3)),
            "rotation_deg": st.floats(-360, 360),
            "fault": st.lists(st.sampled_from(["radio:1@2", "edge:all"]), max_size=2),
            "conditions": st.sampled_from(["calm", "rough"]),
            "radio_loss": st.floats(0, 1),
            "obstacles": st.integers(0, 2),
            "edge": st.booleans(),
            "stock": st.booleans(),
        },
    )
)
def test_the_command_in_a_report_parses_back_to_the_same_flight(keywords):
    run = read_keywords(keywords | {"episodes": 9, "out": "run", "json": True, "min_success": 0.5})
    words = shlex.split(invocation_of("sitl", *run).repeat(None, 7))
    assert parse(*words[2:]) == read_keywords(keywords | {"episodes": 1, "first_episode": 7})


def test_conditions_go_with_any_course_site_or_map(short_site, tmp_path):
    (tmp_path / "plot.csv").write_text("x,y,dbh_cm\n0,0,20\n30,40,20\n")
    for where in (["--course", "tour"], ["--site", short_site], ["--trees", tmp_path / "plot.csv"]):
        assert course_of(*where).conditions == Conditions()
        assert course_of(*where, "--conditions", "rough").conditions == ROUGH
    assert course_of("--course", "rough", "--conditions", "calm").conditions == Conditions()
    assert course_of("--course", "rough", "--wind-mps", 0).conditions == replace(ROUGH, wind_mps=0)
    smoky = course_of("--course", "smoke", "--conditions", "rough", "--radio-loss", 0.5).conditions
    assert smoky == replace(ROUGH, peer_loss=0.5, camera_range_m={"low_res": 1.5})
    each = "--wind-mps 4 --gust-mps 2 --radio-delay-s 0.25 --radio-loss 0.3 --position-error-m 0.1"
    assert course_of(*each.split()).conditions == ROUGH


def test_the_forest_in_rough_conditions_flies_as_the_rough_course(capsys):
    few = "--episodes", 2, "--drones", 2
    rough = evaluate(capsys, *few, "--course", "rough")
    assert evaluate(capsys, *few, "--conditions", "rough") == rough != evaluate(capsys, *few)


def test_eval_flies_a_sites_route_fleet_and_thinnest_obstacle(capsys, tmp_path):
    site = straight_site(drones=3, length_m=30.0, height_m=6.0, safety=Safety(thinnest_obstacle_m=0.2))
    save_site(site, tmp_path / "field")
    summary = evaluate(capsys, "--site", tmp_path / "field", "--obstacles", 10, "--episodes", 2, "--out", tmp_path)
    assert summary["team_success"] == 1 and 29 / 3.333 < summary["time_s"] < 14
    page = Page((tmp_path / "report.html").read_text())
    episode = page.episodes[0]
    assert (len(episode["drones"]), len(episode["trees"]), episode["height"][0][0]) == (3, 10, 6)
    assert {"field", "0.2 m"} <= set(page.texts)


def test_a_map_is_placed_on_a_site_by_its_projection_or_by_an_offset(short_site, tmp_path):
    origin = DEFAULT_FRAME.longitude_deg, DEFAULT_FRAME.latitude_deg
    longitude, latitude, _ = pyproj.Geod(ellps="WGS84").fwd(*origin, 90, 9)
    easting, northing = pyproj.Proj("EPSG:32755")(longitude, latitude)
    (tmp_path / "utm.csv").write_text(f"easting,northing,dbh_cm\n{easting},{northing},30\n")
    on_site = "--site", short_site, "--trees"
    placed = course_of(*on_site, tmp_path / "utm.csv", "--crs", "EPSG:32755").trees
    assert placed == pytest.approx(np.array([[0, 9, 0.15]]), abs=0.01)
    (tmp_path / "plot.csv").write_text("x,y,dbh_cm\n0,4,30\n")
    placed = course_of(*on_site, tmp_path / "plot.csv", "--offset-m", 1, 5, "--rotation-deg", 90).trees
    assert placed == pytest.approx(np.array([[1, 9, 0.15]]))


@pytest.mark.parametrize("command", ["eval", "sitl"])
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--site site --trees utm.csv", "--crs"),
        ("--site site --trees utm.csv --crs EPSG:32756", "misses the route by"),
        ("--site site --course rough", "give --conditions rough"),
        ("--crs EPSG:32755", "needs --trees"),
        ("--radio-loss 30", "--radio-loss must be 0 to 1, not 30"),
        ("--wind-mps nan", "--wind-mps must be 0 to 20"),
        ("--first-episode 0", "--first-episode must be 1 to"),
        ("--out busy", "another hacasdm command is writing there"),
    ],
)
def test_both_simulators_refuse(command, flags, cause, short_site, monkeypatch, capsys):
    monkeypatch.chdir(short_site.parent)
    Path("utm.csv").write_text("easting,northing,dbh_cm\n696000,6084000,10\n696030,6084050,10\n")
    with sole_writer(Path("busy")):
        assert cli.main([command, *flags.split()]) == 2
    assert cause in capsys.readouterr().err


def lab_bundle(path, with_fleet):
    """A bundle of two classes of its own. Its training part is the shipped one's, with the fleet exchanged."""
    classes = dict(zip(("x500", "five_inch"), PAPER_CLASSES.values(), strict=True))
    fleet = Fleet(classes, (Drone(4, "x500", (0, -3)), Drone(9, "five_inch", (0, 0)), Drone(2, "x500", (0, 3))))
    progress = json.loads(np.load(io.BytesIO(load_bundle().training))["progress"].tobytes())
    progress["settings"]["fleet"] = fleet
    np.savez(training := io.BytesIO(), progress=np.frombuffer(msgspec.json.encode(progress), np.uint8))
    plain = constant_bundle()
    policies, vectors = (dict.fromkeys(classes, part["low_res"]) for part in (plain.policies, plain.vectors))
    save_bundle(make_bundle(policies, None, classes, vectors, "", 1, training.getvalue() if with_fleet else None), path)
    return path


def test_a_bundle_of_other_classes_flies_its_own_fleet(tmp_path, capsys):
    bundle = lab_bundle(tmp_path / "model.zip", with_fleet=True)
    with pytest.warns(UserWarning, match="flying the 3 drones that .*model.zip was trained for"):
        summary = evaluate(capsys, bundle, "--course", "empty", "--episodes", 1, "--out", tmp_path)
    drones = Page((tmp_path / "report.html").read_text()).episodes[0]["drones"]
    assert [(drone["id"], drone["kind"]) for drone in drones] == [(4, "x500"), (9, "five_inch"), (2, "x500")]
    assert (summary["team_success"], summary["min_clearance_m"]) == (1, pytest.approx(2.7, abs=0.2))


def test_a_bundle_that_records_no_fleet_asks_for_one_and_not_for_training(tmp_path, capsys):
    assert cli.main(["eval", str(lab_bundle(tmp_path / "model.zip", with_fleet=False))]) == 2
    assert "x500, and not the built-in fleet. Name its fleet with --fleet" in capsys.readouterr().err
