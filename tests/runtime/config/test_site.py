import dataclasses
import json
import shutil
import stat
from xml.etree import ElementTree

import numpy as np
import pytest
from cryptography import x509

from hacasdm_runtime.cli import main
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.config.keys import default_keys_dir, generate_keys, load_private_key
from hacasdm_runtime.config.site import make_site
from hacasdm_runtime.config.site_file import load_site
from hacasdm_runtime.config.site_writer import init_site, save_site
from hacasdm_runtime.errors import InputError
from hacasdm_sitl.world.courses import make_course


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_new_site_is_ready_and_stays_on_this_computer(site_dir):
    site = load_site(site_dir)
    assert (site.fleet, site.warnings) == (paper_fleet(), ())
    assert site.route.waypoints.tolist() == [[0, 0, -3], [60, 0, -3]]
    assert site.link.drones[5] == ("127.0.0.1", 14605)
    assert {host for host, _ in [*site.link.drones.values(), site.link.edge]} == {"127.0.0.1"}


def test_private_keys_are_outside_the_site_and_match_it(site_dir):
    keys_dir, held = default_keys_dir(site_dir), load_site(site_dir).keys
    assert not any(b"PRIVATE" in content for content in contents(site_dir).values())
    assert {stat.S_IMODE(path.stat().st_mode) for path in [*keys_dir.iterdir(), site_dir / "swarm.secret"]} == {0o600}
    held.operator.verify(load_private_key(keys_dir, "operator").sign(b"start"), b"start")
    held.release.verify(load_private_key(keys_dir / "release.key", "release").sign(b"model"), b"model")
    assert held.operator != held.release
    assert held.secret.hex() not in repr(held)
    assert x509.load_pem_x509_certificate(held.edge_certificate).not_valid_before_utc.year < 1970
    with pytest.raises(InputError, match=r"operator\.pub: is not an unencrypted Ed25519 private key"):
        load_private_key(site_dir / "operator.pub", "operator")


def test_init_overwrites_nothing_and_leaves_nothing_when_it_refuses(site_dir, tmp_path, capsys):
    before = contents(tmp_path)
    other = str(tmp_path / "other")
    for arguments, message in [
        ([str(site_dir), "--keys", other], "already exists"),
        ([other, "--keys", str(default_keys_dir(site_dir))], "already exists"),
        ([other, "--keys", f"{other}/keys"], "outside the site folder"),
        ([other, "--mission", str(site_dir / "fleet.toml")], "QGC WPL 110"),
        ([other, "--drones", "21"], "1 to 20"),
    ]:
        assert main(["init", *arguments]) == 2
        assert message in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_the_commented_examples_work_when_uncommented(site_dir):
    for setting in ("speed_mps", "exclusions_m"):
        edit(site_dir / "site.toml", f"# {setting} =", f"{setting} =")
    edit(site_dir / "fleet.toml", "# [formation]\n# shape", "[formation]\nshape")
    site = load_site(site_dir)
    assert set(site.route.speeds_mps) == {2.0}
    assert np.abs(site.route.waypoints[:, 1]).max() > 3 + 3.05 + 1


def test_field_addresses(site_dir):
    addresses = "".join(f'drones.{k} = "10.0.0.{k}:5000"\n' for k in range(1, 6))
    edit(site_dir / "site.toml", "port = 14600", f'{addresses}edge = "10.0.0.9:5000"\nbroadcast = "10.0.0.255:5000"')
    link = load_site(site_dir).link
    assert (link.drones[4], link.edge, link.broadcast) == (("10.0.0.4", 5000), ("10.0.0.9", 5000), ("10.0.0.255", 5000))


@pytest.mark.parametrize(
    ("name", "old", "new", "changes"),
    [
        ("site.toml", "[60.0, 0.0, 3.0]]", "\n  [60, -0.0, 3],  # the gate\n]", (False, False)),
        ("site.toml", "port = 14600", "port = 15600", (False, False)),
        ("site.toml", "[60.0, 0.0, 3.0]", "[60.0, 0.0, 3.01]", (True, False)),
        ("site.toml", "-35.363262", "-35.3632621", (True, False)),
        ("site.toml", "[70.0, 15.0]", "[70.0, 16.0]", (True, False)),
        ("site.toml", "# speed_mps", "speed_mps", (True, False)),
        ("site.toml", "above_m = 2.0", "above_m = 3.0", (True, False)),
        ("site.toml", "obstacle_m = 0.03", "obstacle_m = 0.05", (True, False)),
        ("fleet.toml", "accel_mps2 = 3.0", "accel_mps2 = 3", (False, False)),
        ("fleet.toml", "accel_mps2 = 3.0", "accel_mps2 = 2.0", (False, True)),
    ],
)
def test_digests_follow_meaning_and_not_layout(site_dir, name, old, new, changes):
    before = load_site(site_dir)
    edit(site_dir / name, old, new)
    after = load_site(site_dir)
    assert (after.digest != before.digest, after.fleet_digest != before.fleet_digest) == changes


def test_other_keys_make_another_site(site_dir):
    site = load_site(site_dir)
    assert dataclasses.replace(site, keys=generate_keys()[0]).digest != site.digest


@pytest.mark.parametrize(("course", "drones"), [("forest", 5), ("forest", 20), ("tour", 7)])
def test_a_course_saved_as_a_site_reads_back_the_same(tmp_path, course, drones):
    fleet = paper_fleet(drones)
    course = make_course(course, 3, fleet)
    site = make_site(fleet, course.route, course.fence, generate_keys()[0])
    save_site(site, tmp_path)
    loaded = load_site(tmp_path)
    assert (loaded.digest, loaded.fleet_digest, loaded.link) == (site.digest, site.fleet_digest, site.link)
    assert loaded.keys == site.keys


def test_a_site_from_a_mission_is_about_its_home_and_keeps_its_detours_when_saved(samples, tmp_path):
    init_site(tmp_path / "field", paper_fleet(), mission=samples / "missions/px4_geofence_avoid.plan")
    site = load_site(tmp_path / "field")
    assert site.frame.to_global(0, 0, 0) == pytest.approx((47.3977444, 8.5455918, 489.338), abs=1e-9)
    assert len(site.fence) == 3
    save_site(site, tmp_path / "copy")
    assert load_site(tmp_path / "copy").digest == site.digest


def test_an_origin_replaces_the_planned_home_only_nearby(samples, site_dir):
    shutil.copy(samples / "missions/mavsdk_sample.plan", site_dir / "m.plan")
    origin = "[route]\nmission = 'm.plan'\n[origin]\nlongitude_deg = 8.5456075\naltitude_m = 495\nlatitude_deg = "
    (site_dir / "site.toml").write_text(origin + "47.3976507")
    site = load_site(site_dir)
    assert site.route.waypoints[1] == pytest.approx([2.26 + 11.12, 75.85, -50], abs=0.05)
    assert site.route.waypoints[-1].tolist() == [0, 0, -50]
    assert "11 m from the mission's home" in site.warnings[0]
    (site_dir / "site.toml").write_text(origin + "47.39")
    with pytest.raises(InputError, match=r"\[origin\] does not fit the mission's home.*862 m apart"):
        load_site(site_dir)


def test_a_fence_file_bends_a_route_in_metres_and_is_no_route_itself(samples, site_dir):
    shutil.copy(samples / "missions/pymavlink_fence-110.txt", site_dir / "fence.txt")
    origin = "[origin]\nlatitude_deg = 40.071766\nlongitude_deg = -105.230202\naltitude_m = 1600\n"
    route = "[route]\nwaypoints_m = [[-50, 50, 5], [-50, 250, 5]]\n"
    (site_dir / "site.toml").write_text(origin + route + "[fence]\nfile = 'fence.txt'")
    assert load_site(site_dir).route.waypoints[:, 0].max() == pytest.approx(-15.7 + 20 + 3.3, abs=0.3)
    (site_dir / "site.toml").write_text(origin + "[route]\nmission = 'fence.txt'")
    with pytest.raises(InputError, match=r"fence\.txt: holds a fence and no route"):
        load_site(site_dir)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[60.0, 0.0, 3.0]", "[60.0, 0.0, -3.0]", "waypoint 2: its height above the pads is -3 m"),
        ("[60.0, 0.0, 3.0]", "[60.0, 0.0]", r"route.waypoints_m\[1\]"),
        ("[60.0, 0.0, 3.0]", "[90.0, 0.0, 3.0]", r"waypoint 2: lies outside the fence's boundary \(boundary_m\)"),
        ("[60.0, 0.0, 3.0]", "[nan, 0.0, 3.0]", r"route.waypoints_m\[1\]\[0\]"),
        ("# mission =", "mission =", "not both"),
        ("# speed_mps = 2.0", "speed_mps = [1, 2]", "one for each leg"),
        ("[fence]", "[fences]", "unknown field `fences`"),
        ("boundary_m", "boundary", "fence: has an unknown field `boundary`"),
        ("latitude_deg = -35.363262", "latitude_deg = 149.1", "origin.latitude_deg"),
        ("land_battery_pct = 20", "land_battery_pct = 0.2", "safety.land_battery_pct"),
        ("land_battery_pct = 20", "land_battery_pct = 60", "above start_battery_pct"),
        ("# drones.1", "drones.1", "no address for drone 2"),
        ("port = 14600", 'edge = "ground.local:1"', "link.edge: .*not an IPv4 address"),
        ("port = 14600", 'edge = "127.0.0.1:14601"', "127.0.0.1:14601 twice"),
        ("# broadcast", "broadcast", "only drones on its own port"),
    ],
)
def test_a_wrong_setting_is_named(site_dir, old, new, message):
    edit(site_dir / "site.toml", old, new)
    with pytest.raises(InputError, match=f"site.toml: .*{message}"):
        load_site(site_dir)


@pytest.mark.parametrize("name", ["swarm.secret", "operator.pub", "release.pub", "edge.crt"])
def test_a_cut_or_missing_key_is_named(site_dir, name):
    (site_dir / name).write_bytes((site_dir / name).read_bytes()[:40])
    with pytest.raises(InputError, match=name):
        load_site(site_dir)
    (site_dir / name).unlink()
    with pytest.raises(InputError, match=f"{name}: no such file"):
        load_site(site_dir)


def test_check_prints_one_object_and_draws_each_kind(site_dir, write, tmp_path, capsys):
    trees = write("x,y,dbh_cm\n0,0,30\n9,2,30\n4,20,30", "<b>&.csv")
    mission = write("QGC WPL 110\n0 1 0 16 0 0 0 0 47 8 500 1\n1 0 3 16 0 0 0 0 47.001 8 10 1")
    for path, counts, circles in [
        (site_dir, [2, 1, 0], 2 + 5),
        (site_dir / "fleet.toml", [0, 0, 0], 5),
        (trees, [0, 0, 3], 3),
        (mission, [1, 0, 0], 2),
    ]:
        assert main(["check", str(path), "--json", "--out", str(tmp_path / "map.svg")]) == 0
        facts = json.loads(capsys.readouterr().out)
        assert [facts[key] for key in ("waypoints", "fences", "trees")] == counts
        picture = ElementTree.parse(tmp_path / "map.svg")
        assert len(picture.findall("{*}circle")) == circles
        assert picture.find("{*}text").text == path.name
        assert main(["check", str(path)]) == 0
        text = capsys.readouterr().out
        assert all(warning in text for warning in facts["warnings"])


def test_maps_have_north_up_and_east_to_the_right(write, tmp_path, capsys):
    main(["check", str(write("x,y,dbh_cm\n0,0,30\n20,10,30")), "--out", str(tmp_path)])
    south_west, north_east = (circle.attrib for circle in ElementTree.parse(tmp_path / "map.svg").findall("{*}circle"))
    right, down = (float(north_east[axis]) - float(south_west[axis]) for axis in ("cx", "cy"))
    assert right == pytest.approx(-2 * down, abs=0.3)
    assert right > 0
    upper, lower = (line for line in capsys.readouterr().out.splitlines() if line.strip() == "T")
    assert len(upper) > len(lower)
