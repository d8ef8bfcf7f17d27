"""The update round, with `hacasdm tune` and with a stand-in for it, and fleets that are not what their file says."""

import json

import numpy as np
import pytest
from edge_rig import next_version
from flown_logs import SLUGGISH
from rig import constant_bundle

from hacasdm_runtime import cli
from hacasdm_runtime.agent.replay import replay_log
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.config.site_file import load_site
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model.bundle import load_bundle, save_bundle
from hacasdm_sitl.harness import updates
from hacasdm_sitl.harness.episode import fly_episode
from hacasdm_sitl.harness.settings import Episode, Settings
from hacasdm_sitl.world.courses import make_course

ROUND = ["--updates", "--course", "empty", "--drones", "2", "--episodes", "2", "--jobs", "1"]


def test_a_round_halves_a_sluggish_fleets_breaks_and_every_log_shows_the_new_bundle(tmp_path):
    fleet = paper_fleet()
    episodes, brief = [Episode(make_course("forest", 11, fleet), fleet, 11)], ["--steps=0", "--episodes=10"]
    result = updates.run_updates(episodes, Settings(**SLUGGISH), tmp_path, tune_flags=brief)
    tuned = load_bundle(tmp_path / "tuned.zip")
    assert result["tuning"]["sha256"] == tuned.digest != load_bundle().digest
    assert [drone["digest"] for drone in result["logged_bundles"]] == [tuned.digest] * 5
    assert result["collisions_per_episode"] == 0
    assert result["invariant_breaks"] < 0.5 * result["before"]["invariant_breaks"]


def test_a_round_uploads_every_log_and_flies_again_on_what_tuning_wrote(tmp_path, monkeypatch, capsys):
    save_bundle(constant_bundle((-0.3, 0.0, 0.0, 0.0)), tmp_path / "slow.zip")
    better = next_version(constant_bundle())

    def tune(bundle, logs, site_dir, out):
        assert len(load_site(site_dir).fleet.drones) == 2
        save_bundle(better, out)
        return {"setpoints": [replay_log(log, bundle).reproduced for log in logs.glob("*.tlog")]}

    monkeypatch.setattr(updates, "_tune", tune)
    assert cli.main(["sitl", str(tmp_path / "slow.zip"), *ROUND, "--out", str(tmp_path), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [count > 150 for count in result["tuning"]["setpoints"]] == [True] * 4
    assert result["logged_bundles"] == [{"id": 1, "digest": better.digest}, {"id": 2, "digest": better.digest}]
    assert load_bundle(tmp_path / "tuned.zip").signature
    before_s, after_s = result["before"]["success_time_s"], result["success_time_s"]
    assert before_s > after_s + 1
    assert f"<td>{before_s:.1f} s</td><td>{after_s:.1f} s</td>" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "before" / "report.html").exists()


def test_nothing_is_published_unless_tuning_wrote_a_bundle(plain, monkeypatch, capsys):
    monkeypatch.setattr(updates, "_tune", lambda *_: {})
    assert cli.main(["sitl", str(plain), *ROUND]) == 0
    assert "Update: none: tuning found nothing better than model 1" in capsys.readouterr().out


def test_a_failure_of_tune_is_passed_on(tmp_path):
    with pytest.raises(InputError, match=r"`hacasdm tune` ended with 2: .*absent"):
        updates._tune(tmp_path / "absent.zip", tmp_path / "absent", tmp_path / "absent", tmp_path / "new.zip")


@pytest.mark.parametrize("autopilot", ["ardupilot", "px4"])
def test_the_true_acceleration_and_delay_hold_a_drone_back(autopilot):
    def metres_flown(**truth):
        fleet = paper_fleet(1)
        episode = Episode(make_course("empty", 0, fleet), fleet)
        position = fly_episode(episode, Settings(autopilot=autopilot, **truth), constant_bundle()).flight.position
        return np.linalg.norm(position[:21, 0, :2] - position[0, 0, :2], axis=1)

    usual, weak, late = metres_flown(), metres_flown(true_accel_mps2=1.0), metres_flown(true_delay_s=0.4)
    accels = [(metres[10] - 2 * metres[6] + metres[2]) / 0.4**2 for metres in (weak, usual)]
    assert accels[0] == pytest.approx(1.0, abs=0.1) and accels[1] > 2
    assert late[3:11] == pytest.approx(usual[:8], abs=0.03)  # before the agent can tell
    assert usual[7] > 0.15
