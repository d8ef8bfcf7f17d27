"""The optimiser of every method: Muon for the wide weight matrices, and Adam for everything else.

Muon steps along the nearest orthogonal matrix to the momentum, so that rare directions, such as those that mark a near
miss, are learned as fast as common ones. torch's own works in bfloat16, which most CPUs have to emulate.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

WIDE = 64
"""A matrix with at least this many rows and columns takes Muon's steps."""
MUON_GAIN = 1.2
"""The root mean square of such a step, in learning rates."""
MOMENTUM = 0.95
WEIGHT_DECAY = 0.2

_ROUNDS = 4
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # Keller Jordan's, which lifts small singular values fastest


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz rounds."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Optimiser(torch.optim.Adam):
    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        super().__init__(parameters, learning_rate, betas=(0.9, 0.99), eps=1e-6, fused=True)

    def descend(self, loss: Tensor, *clipped: torch.nn.Module) -> None:
        """One step down a loss, with the gradient of each of the `clipped` modules held to unit length."""
        self.zero_grad()
        loss.backward()
        for module in clipped:
            torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0, foreach=True)
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None and parameter.ndim == 2 and min(parameter.shape) >= WIDE:
                    self._muon(parameter.detach(), parameter.grad, self.state[parameter], group["lr"])
                    parameter.grad = None  # so that Adam passes it by
        self.step()

    def _muon(self, weight: Tensor, gradient: Tensor, state: dict[str, Tensor], learning_rate: float) -> None:
        if not state:  # Adam loads no state without a step
            state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
        ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
        weight.mul_(1 - WEIGHT_DECAY * learning_rate)
        weight.sub_(orthogonalised(ahead), alpha=MUON_GAIN * learning_rate * math.sqrt(max(weight.shape)))
