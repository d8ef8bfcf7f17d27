"""The behaviour allocator (Eq. 6): per-class embeddings, an attention encoder, and a masked decoder.

The decoder is one layer of attention over the drones that have already chosen, read out linearly. That keeps it
autoregressive, yet lets one pass of the graph serve every step: `hacasdm_runtime.model.allocator.decode` does the rest.
"""

import math

import torch
from torch import Tensor, nn

from hacasdm_runtime.decision.layout import OBSERVATION_SIZE, SKILLS
from hacasdm_runtime.model.allocator import HISTORY
from hacasdm_trainer.networks.policy import Normaliser, mlp

WIDTH = 64
_KEY = 16


class Allocator(nn.Module):
    def __init__(self, normaliser: Normaliser, classes: int) -> None:
        super().__init__()
        self.normaliser = normaliser
        self.embed = nn.Linear(OBSERVATION_SIZE, classes * WIDTH)
        self.encoder_attention = nn.Linear(WIDTH, 2 * _KEY + WIDTH)
        self.encoder = nn.Linear(WIDTH + HISTORY * SKILLS, WIDTH)
        self.decoder_attention = nn.Linear(WIDTH, 2 * _KEY + SKILLS * SKILLS)
        self.own = mlp(WIDTH, SKILLS)

    def forward(self, observation: Tensor, vehicle_class: Tensor, history: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For teams [team, drone, ...]: each drone's own logits, attention to earlier drones, and influence."""
        embeddings = self.embed(self.normaliser(observation)).unflatten(-1, (-1, WIDTH))
        embedded = (embeddings * vehicle_class.unsqueeze(-1)).sum(dim=-2).relu()
        query, key, value = self.encoder_attention(embedded).split([_KEY, _KEY, WIDTH], dim=-1)
        embedded = embedded + _scores(query, key).softmax(dim=-1) @ value
        encoded = self.encoder(torch.cat([embedded, history], dim=-1)).relu()

        query, key, influence = self.decoder_attention(encoded).split([_KEY, _KEY, SKILLS * SKILLS], dim=-1)
        scores = _scores(query, key)
        ones = torch.ones_like(scores)
        # A drone may attend to itself, which has no influence, so that it need not listen to anyone.
        attention = (scores - 1e4 * ones.triu(1)).softmax(dim=-1) * ones.tril(-1)
        return self.own(encoded), attention, influence.unflatten(-1, (SKILLS, SKILLS))


def logits_given(own: Tensor, attention: Tensor, influence: Tensor, skills: Tensor) -> Tensor:
    """Every drone's logits given the earlier drones' `skills`: the factors of Eq. 6, all at once."""
    chosen = skills[..., None, None].expand(*skills.shape, 1, SKILLS)
    return own + attention @ influence.gather(-2, chosen).squeeze(-2)


def _scores(query: Tensor, key: Tensor) -> Tensor:
    return query @ key.transpose(-1, -2) / math.sqrt(_KEY)
