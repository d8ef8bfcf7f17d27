"""Taking off and landing where that is awkward. The shipped bundle flies."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

from hacasdm_runtime import cli
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.config.fleet_file import dump_fleet, load_fleet
from hacasdm_runtime.config.formations import formation_slots
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_runtime.planning.route import Route
from hacasdm_sitl.autopilot.arducopter import ArduCopter
from hacasdm_sitl.harness import bodies
from hacasdm_sitl.harness.episode import fly_episode
from hacasdm_sitl.harness.settings import Episode, Settings
from hacasdm_sitl.world.courses import Course

FIELD = (np.array([(-25.0, -25.0), (55.0, -25.0), (55.0, 25.0), (-25.0, 25.0)]),)


def shaped(shape, spacing_m):
    fleet = paper_fleet()
    slots = formation_slots(shape, 5, spacing_m).tolist()
    return replace(fleet, drones=tuple(replace(d, slot_m=tuple(s)) for d, s in zip(fleet.drones, slots, strict=True)))


def fly(fleet, waypoints, trees=(), seed=0, **settings):
    course = Course("site", np.reshape(trees, (-1, 3)).astype(float), Route(waypoints, fleet.slots()), FIELD, 90.0)
    return fly_episode(Episode(course, fleet, seed), Settings(**settings), load_bundle(None))


def test_a_grid_too_close_to_fly_is_read_and_warned_of_and_not_flown(tmp_path, capsys):
    (path := tmp_path / "fleet.toml").write_text(dump_fleet(shaped("grid", 1.0)))
    assert len(load_fleet(path).drones) == 5
    cause = "the slots of drones 1 and 2 are 1.00 m apart, and need 1.40 m to fly"
    assert cli.main(["check", str(path), "--json"]) == 0
    assert cause in json.loads(capsys.readouterr().out)["warnings"][0]
    for command in ("eval", "sitl"):
        assert cli.main([command, "--fleet", str(path)]) == 2
        assert cause in capsys.readouterr().err


def test_the_closest_grid_that_is_accepted_flies(hacasdm_fly, tmp_path):
    (tmp_path / "fleet.toml").write_text(dump_fleet(shaped("grid", 1.4)))
    outcome = hacasdm_fly(course="empty", fleet=tmp_path / "fleet.toml", autopilot="mixed", episodes=3)
    assert outcome.passed, outcome


def test_out_and_back_each_lands_on_its_own_pad_and_not_on_one_that_stayed(monkeypatch):
    arm = ArduCopter._try_to_arm
    monkeypatch.setattr(ArduCopter, "_try_to_arm", lambda pilot: pilot.system_id != 1 and arm(pilot))
    outcome = fly(shaped("line", 2.0), [(0, 0, -3), (25, 0, -3), (0, 0, -3)])
    path = outcome.flight.whole.position
    assert [outcome.endings[drone] for drone in (2, 3, 4, 5)] == ["landed: arrived"] * 4, outcome
    assert path[:, 1:, 0].max(axis=0).min() > 20 and not outcome.score.contacts
    assert np.linalg.norm(path[-1] - path[0], axis=1).max() < 0.6


@pytest.mark.parametrize("order", [(1, 0, 4, 3, 2), (4, 2, 1, 0, 3)], ids=["mirrored", "shuffled"])
def test_drones_on_each_others_pads_reach_their_slots(hacasdm_fly, monkeypatch, order):
    world = bodies.BulletWorld
    monkeypatch.setattr(bodies, "BulletWorld", lambda craft, pads, *rest: world(craft, pads[list(order)], *rest))
    outcome = hacasdm_fly(course="empty", autopilot="mixed")
    assert outcome.passed and not outcome.score.contacts, outcome


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_with_a_trunk_on_its_landing_slot_a_drone_lands_where_there_is_room(seed):
    trunk = (29.2, 0.0, 0.2)  # the slot of drone 4
    outcome = fly(paper_fleet(), [(0, 0, -3), (30, 0, -3)], [trunk], seed, autopilot="mixed")
    assert outcome.landed and not outcome.score.contacts, outcome
    assert np.hypot(*(outcome.flight.whole.position[-1, 3, :2] - trunk[:2])) > 0.2 + 0.1 + 0.2
