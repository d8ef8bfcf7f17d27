"""Each loss against numbers worked out by hand, or against torch's own distributions."""

import itertools
import math

import pytest
import torch
from torch import tensor
from torch.distributions import Normal

from hacasdm_trainer.learning.allocation import label_loss
from hacasdm_trainer.losses.cognition import Gaussian, floored, grounding, self_dissonance, team_dissonance
from hacasdm_trainer.losses.policy_gradient import advantages, advice_loss, clipped_surrogate, standardised
from hacasdm_trainer.losses.skills import (
    alignment_loss,
    balanced_skills,
    diversity_reward,
    prediction_loss,
    prototype_loss,
)

NO, YES = False, True


def one_team(values):
    return values.mean(dim=0, keepdim=True).expand_as(values)


def test_self_dissonance():
    local, global_ = Gaussian(tensor([[1.0]]), tensor([[1.0]])), Gaussian(tensor([[0.0]]), tensor([[2.0]]))
    assert self_dissonance(local, global_).item() == pytest.approx(math.log(2) + (1 + 1) / 8 - 0.5)


def test_self_dissonance_moves_only_the_local_side():
    local, global_ = (torch.full((1, 1), value, requires_grad=True) for value in (1.0, 0.0))
    self_dissonance(Gaussian(local, torch.ones(1, 1)), Gaussian(global_, torch.ones(1, 1))).backward()
    assert (local.grad.item(), global_.grad) == (1, None)


def test_team_dissonance():
    # Two unit Gaussians 2 apart diverge by 2 each way, and by 0 from themselves: 4 over four pairs.
    assert team_dissonance(Gaussian(tensor([[0.0], [2.0]]), torch.ones(2, 1)), one_team).item() == pytest.approx(1)


def test_team_dissonance_is_the_mean_over_pairs():
    torch.manual_seed(0)
    target = Gaussian(torch.randn(5, 3), 0.3 + torch.rand(5, 3))
    drones = [Normal(*each) for each in zip(*target, strict=True)]
    pairs = [torch.distributions.kl_divergence(p, q).sum() for p, q in itertools.product(drones, repeat=2)]
    assert team_dissonance(target, one_team).item() == pytest.approx(torch.stack(pairs).mean().item(), rel=1e-5)


def test_grounding_and_the_floor_on_the_deviation():
    assert grounding(tensor([[1.0, 2.0], [0.0, 0.0]]), tensor([[0.0, 0.0], [0.0, 1.0]])).item() == (5 + 1) / 2
    assert floored(tensor(-100.0)).item() == pytest.approx(0.2)


def test_log_probability_is_torchs():
    mean, deviation, value = tensor([0.5, -1.0]), tensor([0.2, 3.0]), tensor([0.1, 2.0])
    expected = Normal(mean, deviation).log_prob(value).sum()
    assert Gaussian(mean, deviation).log_probability(value).item() == pytest.approx(expected.item())


@pytest.mark.parametrize(
    ("ended", "cut", "expected"),
    [
        # The errors are 1 + 0.5 * 20 - 10 = 1 and 2 + 0.5 * 40 - 20 = 2; a quarter of the second adds to the first.
        ([NO, NO], [NO, NO], [1.5, 2]),
        ([YES, NO], [NO, NO], [1 - 10, 2]),
        ([NO, NO], [YES, NO], [1 + 0.5 * 10 - 10, 2]),
    ],
    ids=["going on", "arrived", "timed out"],
)
def test_advantages(ended, cut, expected):
    found = advantages(tensor([1.0, 2.0]), tensor([10.0, 20.0, 40.0]), tensor(ended), tensor(cut), 0.5, 0.5)
    assert found.tolist() == expected


def test_clipped_surrogate():
    ratio, advantage = tensor([1.5, 1.5, 0.5, 0.5]), tensor([2.0, -2.0, 2.0, -2.0])
    assert clipped_surrogate(ratio.log(), torch.zeros(4), advantage).tolist() == pytest.approx([-2.4, 3, -1, 1.6])


def test_prediction_loss():
    loss = prediction_loss(tensor([[1.0, 2.0]]), torch.zeros(1, 2), tensor([3.0]), tensor([1.0]))
    assert loss.item() == 0.5 * 5 + 0.5 * 4


def test_alignment_attracts_matching_skills_and_repels_the_rest():
    apart, merged, skills = torch.eye(2), tensor([[1.0, 0.0], [1.0, 0.0]]), torch.eye(2)
    assert alignment_loss(apart, skills, apart, skills).item() == pytest.approx(0.2 * (0 - 1))
    assert alignment_loss(apart, skills, apart.flip(0), skills).item() == pytest.approx(0.2 * (1 - 0))
    assert alignment_loss(merged, skills, merged, skills).item() == pytest.approx(0)


def test_skills_are_balanced_even_when_every_window_prefers_one():
    shares = balanced_skills(tensor([[0.9, 0.1], [0.9, 0.1], [0.8, 0.7], [0.8, 0.7]]))
    assert shares.argmax(dim=1).tolist() == [0, 0, 1, 1]
    assert shares.sum(dim=0).tolist() == pytest.approx([2, 2], abs=0.1)


def test_prototype_loss_is_low_for_two_clusters_and_high_for_one():
    # A cosine of 1 against 0, at a temperature of 0.1, is a logit gap of 10.
    assert prototype_loss(torch.eye(2)).item() == pytest.approx(math.log(1 + math.exp(-10)), abs=1e-6)
    assert prototype_loss(tensor([[1.0, 0.0], [1.0, 0.0]])).item() == pytest.approx(10 / 2, abs=1e-3)


def test_diversity_reward():
    sure, unsure = tensor([[0.8, 0.2]]).log(), tensor([[0.5, 0.5]]).log()
    assert diversity_reward(sure, unsure, tensor([0])).item() == pytest.approx(math.log(1.6) / 2)
    assert diversity_reward(unsure, unsure, tensor([1])).item() == pytest.approx(0, abs=1e-6)


def test_label_loss_skips_windows_without_a_label():
    logits = tensor([[[0.25, 0.75], [0.5, 0.5]]]).log()
    assert label_loss(logits, tensor([[[1.0, 0.0], [0.0, 0.0]]])).item() == pytest.approx(math.log(4) / 2)


def test_an_advantage_counts_against_its_states_value():
    # 2 / (0 + 10), 8 / (30 + 10) and -2 / (10 + 10) are 0.2, 0.2 and -0.1: a mean of 0.1, and a deviation of 0.1732.
    found = standardised(tensor([2.0, 8.0, -2.0]), tensor([0.0, -30.0, -10.0]))
    assert found.tolist() == pytest.approx([0.5773, 0.5773, -1.1547], abs=1e-3)


def test_advice_counts_only_where_the_shield_gave_some():
    action = tensor([[1.0, 0.15, 9.0, 9.0], [5.0, 5.0, 9.0, 9.0]], requires_grad=True)
    loss = advice_loss(action, tensor([[0.0, 0.0], [math.nan, math.nan]]))
    assert loss.item() == pytest.approx(((1 - 0.15) + 0.15**2 / 0.6) / 4)
    loss.backward()
    assert action.grad.flatten().tolist() == pytest.approx([0.25, 0.125, 0, 0, 0, 0, 0, 0])
