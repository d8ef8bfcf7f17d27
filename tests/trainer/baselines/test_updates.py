"""Each baseline's own rule, by hand, and its learning on a task whose answer is known."""

import math

import pytest
import torch

from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.decision.layout import FORMATION, OBSERVATION_SIZE
from hacasdm_trainer.baselines.hacvf import approach_mps, by_subgoal
from hacasdm_trainer.baselines.replay import Replay, look_ahead
from hacasdm_trainer.experience.collector import Rollout
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.learning.learner import DISCOUNT
from hacasdm_trainer.methods import make_learner, make_model
from hacasdm_trainer.networks.critic import HIDDEN_SIZE
from hacasdm_trainer.networks.model import one_hot
from hacasdm_trainer.settings import Settings


def blank_rollout(ticks, drones, **given):
    sizes = {"observation": (ticks + 1, drones, OBSERVATION_SIZE), "hidden": (ticks + 1, drones, HIDDEN_SIZE)}
    fields = {name: torch.zeros(sizes.get(name, (ticks, drones))) for name in Rollout._fields}
    fields |= {"skill": fields["skill"].long(), "ended": fields["ended"].bool(), "cut": fields["cut"].bool()}
    return Rollout(**fields | {"action": torch.zeros(ticks, drones, 4)} | given)


def set_up(method):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    settings = Settings(paper_fleet(), drones_at_once=100, method=method)
    model, roster = make_model(settings), Roster(settings, torch.device("cpu"))
    return model, roster, make_learner(model, settings, roster)


def column(*values):
    return torch.tensor(values)[:, None]


def test_returns_look_ahead_within_an_episode():
    reward = column(1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
    ended, cut = column(0, 1, 0, 0, 0, 0).bool(), column(0, 0, 0, 1, 0, 0).bool()
    total, later, weight = (part[:, 0].tolist() for part in look_ahead(reward, ended, cut, 0.5, 3))
    assert total == [2, 2, 8, 8, 32, 32]
    assert weight == [0, 0, 0.25, 0.5, 0.25, 0.5]
    assert later[2:] == [3, 3, 6, 6]


def test_replay_pairs_each_drone_with_its_own_later_state():
    states = (10 * torch.arange(5.0)[:, None] + torch.arange(2.0)).unsqueeze(-1)
    cut = torch.tensor([[False, True]] * 4)
    replay = Replay(0.5, 2)
    replay.add(blank_rollout(4, 2, cut=cut), states)
    batch = replay.sample(40)
    found = {(now, then) for now, then in torch.stack([batch.state, batch.later], -1)[:, :, 0].flatten(0, 1).tolist()}
    assert found == {(0, 20), (10, 30), (20, 40), (30, 40), (1, 1), (11, 11), (21, 21), (31, 31)}


def test_happo_weights_a_drone_by_the_product_of_its_own_teams_ratios():
    _, roster, learner = set_up("happo")
    team, log_ratio = roster.rows[0][0], torch.zeros(1, roster.drones)
    log_ratio[0, team[:2]] = torch.tensor([math.log(1.5), math.log(1.2)])
    expected = torch.ones(roster.drones)
    expected[team] = 1.8
    torch.testing.assert_close(learner._factor(log_ratio)[0], expected)


def test_hacvf_rewards_nearing_the_subgoal_and_sums_the_task_over_it():
    rollout = blank_rollout(10, 1, reward=torch.ones(10, 1), skill=column(*[4] * 5, *[3] * 5))
    rollout.observation[:, 0, FORMATION + 4] = -0.7 * 0.05 * torch.arange(11)  # drifting right at 0.5 m/s
    rollout.cut[6] = True
    assert approach_mps(rollout)[:, 0].tolist() == pytest.approx([0.5] * 5 + [-0.5, 0, -0.5, -0.5, -0.5], abs=1e-4)
    upper = by_subgoal(rollout)
    assert upper.reward[:, 0].tolist() == pytest.approx([sum(DISCOUNT**tick for tick in range(5)), 1 + DISCOUNT])
    assert (upper.skill[:, 0].tolist(), upper.cut[:, 0].tolist(), len(upper.observation)) == ([4, 3], [False, True], 3)


@pytest.mark.parametrize("method", ["happo", "hacvf", "haddpg", "hatd3"])
def test_each_class_learns_the_action_that_pays_it(method):
    model, roster, learner = set_up(method)
    ticks, skill = 50, torch.zeros(1, roster.drones, dtype=torch.int64)
    best = torch.empty(1, roster.drones)
    for part, value in zip(roster.by_class(best), (0.4, -0.4), strict=True):
        part.fill_(value)
    rollout = blank_rollout(ticks, roster.drones, ended=torch.ones(ticks, roster.drones, dtype=torch.bool))
    for _ in range(25):
        with torch.no_grad():
            choice, _ = model.decide(rollout.observation[:-1], one_hot(rollout.skill), roster)
        action = choice.sample()
        reward = -20 * (action[..., 1] - best).square()
        learner.update(
            [rollout._replace(action=action, log_probability=choice.log_probability(action), reward=reward)], 2
        )
    learned = model.decide(rollout.observation[:1], one_hot(skill), roster)[0].mean[..., 1]
    assert (learned - best).abs().max() < 0.2
