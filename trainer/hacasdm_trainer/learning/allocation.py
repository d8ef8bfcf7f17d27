"""Teaching the allocator (Eq. 6), and through it the onboard skill head (Eq. 3)."""

import torch
from torch import Tensor
from torch.nn import functional

from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.learning.windows import Windows
from hacasdm_trainer.losses.skills import balanced_skills
from hacasdm_trainer.networks.allocator import logits_given
from hacasdm_trainer.networks.model import Model


def allocator_logits(model: Model, roster: Roster, brief: Tensor, history: Tensor, allocated: Tensor) -> Tensor:
    """Logits [allocation, drone, skill], each drone's given what the allocator chose for the drones before it."""
    logits = []
    for classes, seen, past, chosen in roster.teams(brief, history, allocated):
        own, attention, influence = model.allocator(seen, classes, past)
        logits.append(logits_given(own, attention, influence, chosen))
    return roster.flatten(logits, len(brief))


@torch.no_grad()
def skill_labels(model: Model, windows: Windows) -> Tensor:
    """The skill that each window turned out to be, as shares [allocation, drone, skill]; zeros if it is not whole."""
    similarity = model.skills.similarity(model.skills.encode(windows.moves))
    return balanced_skills(similarity.flatten(0, 1)).view_as(similarity) * windows.whole.unsqueeze(-1)


def label_loss(logits: Tensor, shares: Tensor) -> Tensor:
    return functional.cross_entropy(logits.flatten(0, 1), shares.flatten(0, 1))


def skill_head_loss(model: Model, roster: Roster, brief: Tensor, logits: Tensor) -> Tensor:
    """The onboard head learns the allocator's distribution from the drone's own observation."""
    return label_loss(model.local_logits(model.normaliser(brief), roster), logits.detach().softmax(dim=-1))
