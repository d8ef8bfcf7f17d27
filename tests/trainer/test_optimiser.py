import pytest
import torch

from hacasdm_trainer.learning.optimiser import Optimiser, orthogonalised


@pytest.mark.parametrize("shape", [(64, 140), (140, 64)])
def test_a_step_keeps_the_singular_vectors_and_levels_the_values(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    levelled = left.T @ orthogonalised(left * torch.linspace(0.1, 1, 64) @ right) @ right.T
    assert torch.allclose(levelled, levelled.diag().diag(), atol=1e-4)
    assert 0.65 < levelled.diag().min() < levelled.diag().max() < 1.25


def test_narrow_parameters_move_as_under_adam_and_wide_ones_by_the_learning_rate():
    torch.manual_seed(0)
    layer, pull = torch.nn.Linear(100, 64), torch.randn(64, 100)
    weight, bias = layer.weight.detach().clone(), layer.bias.detach().clone()
    Optimiser(layer.parameters(), 1e-3).descend(1e4 * (layer.weight * pull).sum() + layer.bias.sum())
    assert (bias - layer.bias).tolist() == pytest.approx([1e-3] * 64, rel=1e-3)
    step = (weight - layer.weight).detach()
    assert step.square().mean().sqrt().item() == pytest.approx(1.2e-3, rel=0.25)
    assert torch.cosine_similarity(step.flatten(), pull.flatten(), dim=0) > 0.85
