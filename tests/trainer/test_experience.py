from dataclasses import replace

import numpy as np
import pytest
import torch

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.decision.layout import OBSERVATION_SIZE, SKILLS
from hacasdm_runtime.model.allocator import HISTORY, decode, remember
from hacasdm_sitl.batch.simulator import Episode
from hacasdm_sitl.batch.state import OUTCOME
from hacasdm_sitl.world.courses import make_course
from hacasdm_trainer.experience import arena, reward
from hacasdm_trainer.experience.curriculum import draw_episode
from hacasdm_trainer.experience.roster import Roster, resized
from hacasdm_trainer.networks.allocator import Allocator, logits_given
from hacasdm_trainer.networks.policy import Normaliser, Policy
from hacasdm_trainer.settings import Settings

FLEET = paper_fleet()


def test_cruising_in_the_slot_costs_nothing_and_a_teammates_error_costs_a_share():
    outcome = np.zeros((1, 2), OUTCOME)
    outcome["gap"] = outcome["gain"] = 1
    assert reward.reward(outcome).tolist() == [[0, 0]]
    outcome["gain"][0, 0] = 0
    assert reward.reward(outcome)[0] == pytest.approx([-0.85 * reward.PACE, -0.15 * reward.PACE])


@pytest.mark.parametrize("size", [10, 20])
def test_larger_swarms_in_training_are_the_benchmarks(size):
    assert resized(FLEET, size) == paper_fleet(size)


def test_the_roster_keeps_teams_and_classes_straight():
    roster = Roster(Settings(FLEET, drones_at_once=400), torch.device("cpu"))
    values = torch.arange(2.0 * roster.drones).view(2, -1, 1)
    teams = list(roster.teams(values, roster.team_mean(values)))
    assert torch.equal(roster.flatten([own for _, own, _ in teams], 2), values)
    for _, own, mean in teams:
        assert torch.allclose(own.mean(dim=1, keepdim=True).expand_as(own), mean)
    high_res, _ = roster.by_class(roster.flatten([classes for classes, _, _ in teams], 2))
    assert high_res[..., 0].all()


def test_stopping_in_formation_costs_more_than_flying_a_metre_out_of_it():
    outcome = np.zeros((2, 1), OUTCOME)
    outcome["gap"], outcome["gain"][1], outcome["slot_error"][1] = 1, 1, 1
    stopped, astray = reward.reward(outcome)[:, 0]
    assert stopped < astray < 0


def test_a_contact_ends_the_episode_and_a_new_one_begins():
    course = make_course("empty", 0, FLEET)
    drawn = iter([replace(course, trees=np.array([[*course.route.start_slots()[0, :2], 0.3]])), course])
    worlds = arena.Arena(lambda: Episode(next(drawn), FLEET, 0), 1, 1, np.random.default_rng(0))
    rewards, ended, cut, _ = worlds.step(np.zeros((1, 5, 4), np.float32))
    assert (rewards[0] < -reward.CONTACT).tolist() == [True] + [False] * 4
    assert (ended.item(), cut.item(), worlds.simulator.worlds.world["tick"].item()) == (False, True, 0)
    assert not worlds.step(np.zeros((1, 5, 4), np.float32)).cut.item()


def test_thin_woods_have_no_branch_without_its_trunk():
    random = np.random.default_rng(0)
    courses = [draw_episode(FLEET, 0.0, True, random).course for _ in range(20)]
    course = next(course for course in courses if course.name == "branches")
    branches = course.limbs[course.limbs[:, 6] <= 0.05]
    to_bark = np.linalg.norm(branches[:, None, :2] - course.trees[:, :2], axis=2) - course.trees[:, 2]
    assert (len(course.trees), len(branches)) == (60, 240)
    assert abs(to_bark).min(axis=1).max() < 1e-6


def test_a_fresh_policy_adds_almost_nothing_to_the_nominal_velocity():
    torch.manual_seed(0)
    action, _, _ = Policy(Normaliser())(torch.randn(200, OBSERVATION_SIZE), torch.eye(SKILLS)[[0] * 200])
    assert action.abs().max() < 0.02


def test_decoding_by_hand():
    own = np.array([[[0.0, 1.0], [1.0, 0.0]]])
    attention = np.array([[[0.0, 0.0], [0.5, 0.0]]])
    influence = np.zeros((1, 2, 2, 2))
    assert decode(own, attention, influence).tolist() == [[1, 0]]
    influence[0, 0, 1] = (0, 3)  # the first drone's taking skill 1 adds 0.5 * 3 to the second's skill 1
    assert decode(own, attention, influence).tolist() == [[1, 1]]


def test_history_keeps_the_latest_first():
    history = remember(remember(np.zeros((1, HISTORY * SKILLS), np.float32), np.array([2])), np.array([5]))
    assert history.reshape(HISTORY, SKILLS).argmax(axis=1).tolist() == [5, 2]


def test_the_edge_decodes_what_training_scores_and_no_drone_hears_a_later_one():
    torch.manual_seed(0)
    inputs = (3 * torch.randn(30, 7, OBSERVATION_SIZE), torch.eye(2)[torch.randint(2, (30, 7))])
    with torch.no_grad():
        own, attention, influence = Allocator(Normaliser(), 2)(*inputs, torch.zeros(30, 7, HISTORY * SKILLS))
    skills = torch.from_numpy(decode(own.numpy(), attention.numpy(), influence.numpy()))
    logits = logits_given(own, attention, influence, skills)
    assert torch.equal(logits.argmax(dim=-1), skills)
    skills[:, 3] = (skills[:, 3] + 1) % SKILLS
    changed = (logits_given(own, attention, influence, skills) != logits).any(dim=2).all(dim=0)
    assert changed.tolist() == [False] * 4 + [True] * 3
