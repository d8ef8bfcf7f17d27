"""The losses of dual-layer imitation (Eq. 4 and 5), and the diversity reward."""

import math

import torch
from torch import Tensor
from torch.nn import functional

SINKHORN_EPSILON = 0.03
SINKHORN_ROUNDS = 3
TEMPERATURE = 0.1
RETURN_WEIGHT = 0.5
"""Eq. 4's first lambda."""
ALIGNMENT_WEIGHT = 0.2
"""And its second."""


def prediction_loss(outcome: Tensor, true_outcome: Tensor, gain: Tensor, true_gain: Tensor) -> Tensor:
    """Eq. 4's decoder terms for one data set. The KL divergence of unit Gaussians is half their squared distance."""
    return 0.5 * (outcome - true_outcome).square().sum(-1).mean() + RETURN_WEIGHT * (gain - true_gain).square().mean()


def alignment_loss(teacher: Tensor, teacher_skills: Tensor, student: Tensor, student_skills: Tensor) -> Tensor:
    """Eq. 4's cosine term, on each skill's mean latent: the same skill attracts across the sets, and others repel."""
    cosines = functional.normalize(teacher_skills.T @ teacher) @ functional.normalize(student_skills.T @ student).T
    skills, matching = len(cosines), cosines.trace()
    return ALIGNMENT_WEIGHT * ((cosines.sum() - matching) / (skills * (skills - 1)) - matching / skills)


@torch.no_grad()
def balanced_skills(similarity: Tensor) -> Tensor:
    """Soft skills for windows [window, skill], by Sinkhorn's rounds, such that each skill gets a like share."""
    plan = ((similarity - similarity.amax(dim=0)) / SINKHORN_EPSILON).exp()
    for _ in range(SINKHORN_ROUNDS):
        plan = plan / plan.sum(dim=0)
        plan = plan / plan.sum(dim=1, keepdim=True)
    return plan


def prototype_loss(similarity: Tensor) -> Tensor:
    """L_exp for one data set: the cross-entropy from balanced skills to the prototypes' own prediction."""
    return functional.cross_entropy(similarity / TEMPERATURE, balanced_skills(similarity))


def diversity_reward(local_logits: Tensor, global_logits: Tensor, skill: Tensor) -> Tensor:
    """r_int: how much better than chance the discriminator's two views tell the skill, in nats."""
    views = (local_logits.log_softmax(-1) + global_logits.log_softmax(-1)) / 2
    return views.gather(-1, skill.unsqueeze(-1)).squeeze(-1) + math.log(local_logits.shape[-1])
