import json
import shlex
import threading

import numpy as np
import pytest
from reports import Page
from rig import constant_bundle

from hacasdm_runtime.cli import main
from hacasdm_runtime.config.fleet import Handling, paper_fleet
from hacasdm_runtime.model.bundle import load_bundle, make_bundle, save_bundle
from hacasdm_sitl.batch import evaluation
from hacasdm_sitl.batch.evaluation import fly_episodes, fly_on_threads
from hacasdm_sitl.batch.pilots import FormationPilot, PolicyPilot
from hacasdm_sitl.batch.simulator import Episode
from hacasdm_sitl.world.courses import make_course

FLEET = paper_fleet()


def episodes(count):
    return (Episode(make_course("rough", seed, FLEET), FLEET, seed) for seed in range(count))


def test_threads_change_no_flight_and_no_skill(monkeypatch):
    monkeypatch.setattr(evaluation, "DRONES_AT_ONCE", 10)
    bundle, users = load_bundle(), set()

    def make_pilot():
        users.add(threading.get_ident())
        return PolicyPilot(bundle, FLEET)

    alone = fly_episodes(episodes(7), PolicyPilot(bundle, FLEET))
    for one, other in zip(alone, fly_on_threads(episodes(7), make_pilot, 3), strict=True):
        assert np.array_equal(one.position, other.position)
        assert np.array_equal(one.skill, other.skill)
    assert len(users) > 1


def test_closing_leaves_no_thread_and_lays_out_no_more_episodes(monkeypatch):
    monkeypatch.setattr(evaluation, "DRONES_AT_ONCE", 5)
    before, planned = set(threading.enumerate()), episodes(10)
    flights = fly_on_threads(planned, FormationPilot, 2)
    next(flights)
    flights.close()
    assert set(threading.enumerate()) <= before
    assert next(planned).seed == 3


def test_eval_flies_a_tuned_bundle_with_its_handling(capsys, tmp_path):
    old = load_bundle()
    slow = {name: Handling(lag_s=0.2, accel_mps2=2.0, speed_mps=2.0) for name in old.manifest.classes}
    tuned = make_bundle(old.policies, old.allocator, old.manifest.classes, old.vectors, "", 2, handling=slow)
    save_bundle(tuned, tmp_path / "tuned.zip")
    assert main(["eval", str(tmp_path / "tuned.zip"), "--course", "empty", "--episodes", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["success_time_s"] > 59 / 2.0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--jobs", "0"], "--jobs must be"), (["model.zip", "--controller", "hmapf"], "flies no bundle")],
)
def test_flags_that_cannot_be_met_are_refused(capsys, arguments, cause):
    assert main(["eval", *arguments]) == 2
    assert cause in capsys.readouterr().err


def test_the_report_lists_every_failure_and_a_command_that_flies_each_again(tmp_path, capsys):
    save_bundle(constant_bundle((0.0, 9.0, 0.0, 0.0)), tmp_path / "plain.zip")
    flags = ["--course", "dense", "--no-shield", "--conditions", "rough", "--drones", "3", "--seed", "2"]
    assert main(["eval", str(tmp_path / "plain.zip"), *flags, "--episodes", "11", "--out", str(tmp_path)]) == 0
    page = Page((tmp_path / "report.html").read_text())
    listed = [attributes["data-failure"] for _, attributes in page.tags if "data-failure" in attributes]
    assert listed == [str(number) for number in range(1, 12)]
    assert {"8 of 11 failures are replayed: see all", "✕ 0 of 11 succeeded", "--no-shield"} <= set(page.texts)
    fifth = page.episodes[4]
    assert shlex.split(fifth["command"])[:3] == ["hacasdm", "eval", str(tmp_path / "plain.zip")]
    assert main([*shlex.split(fifth["command"])[1:], "--out", str(tmp_path / "again")]) == 0
    assert Page((tmp_path / "again" / "report.html").read_text()).episodes == [fifth]


def test_an_episode_flies_the_same_alone_as_among_others():
    pilot = PolicyPilot(load_bundle(), FLEET)
    *_, among = fly_episodes(episodes(4), pilot)
    (alone,) = fly_episodes(list(episodes(4))[-1:], pilot)
    assert np.array_equal(alone.position, among.position)
