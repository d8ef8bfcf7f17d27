"""What users stored with version 1 of every format still opens. stored/README.md says how each file was made."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch

from hacasdm_runtime.cli import main
from hacasdm_runtime.config.fleet_file import load_fleet
from hacasdm_runtime.config.keys import load_private_key
from hacasdm_runtime.config.site_file import load_site
from hacasdm_runtime.edge.store import Store
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_trainer import checkpoint

STORED = Path(__file__).with_name("stored")
BUNDLE_DIGEST = "6bc71b2ed4d3dd1570bea370043baa0cb629904b0259364e695349bbd96de4a6"
BUNDLE = f"field-edge/bundles/{BUNDLE_DIGEST}.zip"
LOG = "logs/drone-1.tlog"


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.fixture
def hacasdm(capsys):
    """Runs a command line, and returns its JSON."""

    def run(line, statuses=(0,)):
        status = main([*line.split(), "--json"])
        printed = capsys.readouterr()
        assert status in statuses, printed.err
        return json.loads(printed.out)

    return run


def test_a_fleet_file_means_the_same_and_its_cameras_are_planar(hacasdm):
    assert [drone["slot_m"] for drone in hacasdm("check fleet.toml")["drones"]][1:3] == [[1.2, 1], [-0.8, -2]]
    cameras = [vehicle.camera for vehicle in load_fleet(Path("fleet.toml")).classes.values()]
    assert [(camera.view_deg, camera.vertical_view_deg) for camera in cameras] == [(150, 0), (85, 0)]
    shutil.copy("fleet.toml", "field")
    assert load_site("field").fleet_digest.hex() == "a49cc319c5306270"


def test_a_site_keeps_its_digests_and_its_keys(hacasdm):
    found = hacasdm("check field")
    assert (found["site_digest"], found["fleet_digest"]) == ("5b2f3dc376844786", "f6548fbe774003e2")
    assert (found["route_m"], found["fences"]) == ([[0, 0, 3], [40, 0, 3]], 2)
    keys = load_site("field").keys
    assert keys.secret.hex() == Path("field/swarm.secret").read_text().strip()
    for role in ("operator", "release"):
        assert load_private_key(Path("field-keys"), role).public_key() == getattr(keys, role)


def test_an_edge_store_serves_its_release_and_carries_on_its_history(hacasdm):
    store = Store(Path("field-edge"), load_site("field"))
    assignment = store.assignment()
    release = assignment.release_for(2)
    assert (assignment.serial, release.model_version, release.digest) == (1798904049, 2, BUNDLE_DIGEST)
    assert release.open(store.path_of(BUNDLE_DIGEST).read_bytes(), store.site).digest == BUNDLE_DIGEST  # as a drone

    back = hacasdm("edge rollback --site field")
    assert back["serial"] > assignment.serial and {drone["digest"] for drone in back["drones"]} == {None}
    again = hacasdm(f"edge publish {BUNDLE} --site field --canary 2")
    assert [drone["digest"] for drone in again["drones"]] == [None, BUNDLE_DIGEST]
    assert Path(BUNDLE).read_bytes() == (STORED / BUNDLE).read_bytes()


def test_a_comparison_gives_its_tables_again_without_flying(hacasdm):
    def table(folder, name):
        return list(csv.DictReader((folder / "comparison" / name).read_text().splitlines()))

    tables = ("episodes.csv", "curves.csv", "margins.csv")
    for name in tables:
        Path("comparison", name).unlink()
    summary = hacasdm("compare --out comparison --quick --steps 1000 --episodes 1")
    ours = next(one for one in summary["standings"] if one["name"] == "hacasdm" and one["shield"])
    assert ours["success_time_s"] == pytest.approx(23.14329)
    for name in tables:
        for before, now in zip(table(STORED, name), table(Path(), name), strict=True):
            assert before.items() <= now.items()
    assert Path("comparison/report.html").is_file() and not list(Path("comparison").glob("runs/*/*.npz"))


def test_a_bundle_keeps_its_digest_and_flies(hacasdm):
    assert load_bundle(Path(BUNDLE)).digest == BUNDLE_DIGEST
    flown = hacasdm(f"eval {BUNDLE} --site field --obstacles 30 --episodes 2 --jobs 1")
    assert (flown["team_success"], flown["collisions_per_episode"]) == (1, 0)


def test_a_run_resumes_and_exports(hacasdm):
    before = checkpoint.load(Path("run"))
    assert (before.progress.rollouts, before.progress.finished) == (34, False)
    assert hacasdm("train --out run --resume --threads 1")["steps"] == 36_000
    after = checkpoint.load(Path("run"))
    assert after.progress.finished and after.progress.rollouts > 34
    was, now = (torch.nn.utils.parameters_to_vector(one.model.parameters()) for one in (before, after))
    assert 0 < (now - was).norm() < 0.1 * was.norm()  # trained on, and not begun afresh

    assert hacasdm("export run --out model.zip")["largest_difference"] <= 1e-5
    assert hacasdm("eval model.zip --site field --episodes 1 --jobs 1")["team_success"] == 1


def test_replay_reads_a_log_whole_and_says_that_it_cannot_fly_it_again(hacasdm):
    read = hacasdm(f"replay {LOG} --bundle {BUNDLE} --out replayed")
    assert [read[key] for key in ("frames", "damaged", "positions", "setpoints")] == [1880, 0, 330, 150]
    assert read["events"][-1] == {"time_s": 34.0, "text": "agent: landed: arrived"}
    assert read["reproduced"] is None and "version 1" in read["not_flown_again"]
    assert read["flight"]["max_height_m"] == pytest.approx(3, abs=0.5)


def test_tune_fits_the_simulator_to_a_log(hacasdm):
    field = hacasdm(f"tune {BUNDLE} logs --out tuned.zip --steps 0 --episodes 10", statuses=(0, 1))["field"]
    assert field["flown_s"] == pytest.approx(12.8)
    assert field["command_delay_s"] + field["lag_s"] == pytest.approx(0.28, abs=0.1)
    assert field["velocity_miss_mps"] < 0.1
