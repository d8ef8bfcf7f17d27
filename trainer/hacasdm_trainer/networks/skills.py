"""What a skill is: the encoder, decoders and prototypes of Eq. 4 and 5, and the discriminator behind r_int."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hacasdm_runtime.decision import layout
from hacasdm_runtime.decision.layout import OBSERVATION_SIZE, SKILL_TICKS, SKILLS
from hacasdm_trainer.networks.policy import mlp

MOVES = [*range(layout.MOTION + 3, layout.MOTION + 7), layout.FORMATION + 3, layout.FORMATION + 4]
"""The observed values that describe behaviour: the reference's velocity and acceleration, and the slot error."""
WINDOW_SIZE = SKILL_TICKS * len(MOVES)
_LATENT = 8


class SkillModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = mlp(WINDOW_SIZE, 64, _LATENT)
        self.outcome_decoder = mlp(_LATENT + OBSERVATION_SIZE, 64, len(MOVES))
        self.return_decoder = mlp(_LATENT + OBSERVATION_SIZE, 32, 1)
        self.prototypes = nn.Parameter(torch.randn(SKILLS, _LATENT))

    def encode(self, window: Tensor) -> Tensor:
        return functional.normalize(self.encoder(window), dim=-1)

    def decode(self, latent: Tensor, first_observation: Tensor) -> tuple[Tensor, Tensor]:
        """The window's outcome and return. Neither decoder sees the actions, so both need the latent."""
        inputs = torch.cat([latent, first_observation], dim=-1)
        return self.outcome_decoder(inputs), self.return_decoder(inputs).squeeze(-1)

    def similarity(self, latent: Tensor) -> Tensor:
        """The cosine to each prototype."""
        return latent @ functional.normalize(self.prototypes, dim=-1).T


class Discriminator(nn.Module):
    """Tells which skill was flown: from the drone's own motion, and from that motion against the team's."""

    def __init__(self) -> None:
        super().__init__()
        self.local_view = mlp(WINDOW_SIZE, 32, SKILLS)
        self.global_view = mlp(2 * WINDOW_SIZE, 32, SKILLS)

    def forward(self, window: Tensor, team_window: Tensor) -> tuple[Tensor, Tensor]:
        return self.local_view(window), self.global_view(torch.cat([window, team_window], dim=-1))
