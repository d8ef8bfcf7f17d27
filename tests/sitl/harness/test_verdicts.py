"""A run's exit status, figures and report agree with what was flown."""

import json
import math
import shlex

import numpy as np
import pytest
from reports import Page

from hacasdm_runtime import cli
from hacasdm_runtime.decision.decider import Decider
from hacasdm_sitl.harness import episode as episode_module


@pytest.fixture
def run(plain, short_site, tmp_path, capsys):
    """Flies the short site, and returns the exit status, the figures and the report."""

    def fly(*flags):
        words = [plain, "--site", short_site, *flags, "--jobs", 1, "--out", tmp_path / "run", "--json"]
        status = cli.main(["sitl", *map(str, words)])
        return status, json.loads(capsys.readouterr().out), Page((tmp_path / "run" / "report.html").read_text())

    return fly


@pytest.mark.parametrize("fault", ["agent-kill:all@0.5", "battery:all@0", "gps-loss:all@0"])
def test_a_flight_in_which_nobody_arrives_does_not_pass(hacasdm_fly, plain, fault):
    outcome = hacasdm_fly(bundle=plain, course="empty", drones=2, autopilot="px4", fault=fault)
    summary = outcome.summary
    assert (summary["passed"], summary["team_success"], summary["drone_success"]) == (0, 0, 0)
    assert summary["success_time_s"] is None and summary["failures"] == {"timeout": 1}
    assert "failed: Every drone had a fault. Drones 1, 2 did not arrive" in str(outcome)
    on_the_ground = (outcome.flight.whole.position[-1, :, 2] > -0.6).all()
    assert outcome.landed == on_the_ground == ("agent-kill" not in fault)


def test_a_fault_after_the_end_is_said_never_to_have_struck(run):
    with pytest.warns(UserWarning, match="did not strike"):
        status, summary, page = run("--fault", "radio:1@500", "--fault", "edge:all@1")
    assert (status, summary["faults_not_struck"]) == (0, {"radio:1@500": 1})
    assert "radio:1@500 (never struck), edge:all@1" in page.texts
    faults = [event for event in page.episodes[0]["events"] if event["kind"] == "fault"]
    assert [(event["time"], event["who"], event["text"]) for event in faults] == [(1, "Drones 1, 2", "fault: edge")]


def test_a_team_that_arrives_but_does_not_land_fails_on_the_page_too(run, monkeypatch):
    monkeypatch.setattr(episode_module._Run, "_all_are_down", lambda _: True)  # the harness stops waiting
    status, summary, page = run()
    assert (status, summary["team_success"], summary["landed"]) == (1, 1, 0)
    assert {"✕ Failed: 0 of 1 passed", "✕ 1"} <= set(page.texts)
    assert page.episodes[0]["outcome"].endswith("Drones 1, 2 did not finish landing.")
    status, _, page = run("--min-success", 0)
    assert status == 0 and {"✓ Passed: 0 of 1 passed, and --min-success is 0", "✕ 1"} <= set(page.texts)


def test_the_report_tells_a_crash_from_take_off_to_landing_and_its_command_flies_it_again(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Decider, "add_image", lambda *_: None)  # or the planner would go around it
    along, across = np.array([math.cos(1), math.sin(1)]), np.array([-math.sin(1), math.cos(1)])
    north, east = 4.5 * along + 0.25 * across  # it grazes the column, which starts 1 m ahead and 1 m behind
    (tmp_path / "it's a tree.csv").write_text(f"x,y,dbh_cm\n{east},{north},50\n")
    flags = "--trees", "it's a tree.csv", "--no-shield", "--seed", 2, "--gust-mps", 0.5, "--autopilot", "mixed"
    status, _, page = run(*flags, "--episodes", 2)
    episode = page.episodes[1]
    assert (status, episode["number"], episode["success"]) == (1, "2", False)

    touch = next(event for event in episode["events"] if event["kind"] == "contact")
    assert (touch["who"], touch["text"]) == ("Drone 1", "hit a tree 0.50 m thick, at 2.2 m north and 3.9 m east")
    apart = np.hypot(np.array(episode["north"][0]) - north, np.array(episode["east"][0]) - east)
    assert touch["time"] == pytest.approx(episode["startSeconds"] + 0.1 * np.argmax(apart < 0.5), abs=0.15)
    phases = [
        event["text"].split(":")[0] for event in episode["events"] if event["kind"] == "phase" and 0 in event["drones"]
    ]
    assert phases[-1] == "landed" and {"arming", "climbing", "flying", "landing"} <= set(phases)
    assert max(episode["height"][0][0], episode["height"][0][-1]) < 0.2 < 2 < max(episode["height"][0])

    monkeypatch.chdir(tmp_path / "run")
    assert cli.main([*shlex.split(episode["command"])[1:], "--out", "again"]) == 1
    assert Page((tmp_path / "run/again/report.html").read_text()).episodes == [episode] != page.episodes[:1]
    assert (tmp_path / "run/again/drone-1.episode-2.tlog").exists()


def test_the_fixture_flies_several_episodes_and_writes_their_report(hacasdm_fly, plain, short_site, tmp_path):
    outcome = hacasdm_fly(bundle=plain, site=short_site, episodes=2, jobs=1, out=tmp_path / "run", wind_mps=6)
    assert outcome.passed and outcome.summary["episodes"] == 2
    assert "6 m/s, with gusts of 0 m/s" in Page((tmp_path / "run" / "report.html").read_text()).texts
    assert np.linalg.norm(outcome.flight.tilt[0], axis=1).min() > math.radians(3)  # hovering, it leans into the wind
