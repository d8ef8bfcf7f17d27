"""From a trained model to a checked bundle."""

import msgspec
import torch

from hacasdm_export.checks import FLOWN_ROWS, check_allocator, check_policy, policy_vectors
from hacasdm_export.graphs import allocator_graph, policy_graph
from hacasdm_runtime.model.bundle import Bundle, make_bundle
from hacasdm_trainer import checkpoint
from hacasdm_trainer.checkpoint import Checkpoint
from hacasdm_trainer.experience.collector import Collector
from hacasdm_trainer.experience.roster import Roster

_KEPT_ROWS = slice(FLOWN_ROWS - 12, FLOWN_ROWS + 4)  # twelve flown and four saturated


def export_bundle(trained: Checkpoint, model_version: int = 1) -> tuple[Bundle, float]:
    """The bundle of a checkpoint, and the largest difference between torch, ONNX Runtime and numba on its policies."""
    model, settings = trained.model.cpu(), trained.progress.settings
    few = msgspec.structs.replace(settings, drones_at_once=50)
    roster = Roster(few, model.device)
    torch.manual_seed(0)
    collector = Collector(few, roster, (2**32,), difficulty=1.0)
    flown = torch.cat([collector.collect(model).observation for _ in range(3)])

    policies, vectors, worst = {}, {}, 0.0
    for index, (name, seen) in enumerate(zip(settings.class_names, roster.by_class(flown), strict=True)):
        policies[name] = policy_graph(model.policy(index))
        rows = policy_vectors(model.policy(index), seen.flatten(0, 1).numpy())
        worst = max(worst, check_policy(name, policies[name], rows))
        vectors[name] = {tensor: values[_KEPT_ROWS] for tensor, values in rows.items()}
    allocator = None
    if settings.uses("allocation"):
        allocator = allocator_graph(model.allocator, len(policies))
        check_allocator(model.allocator, allocator, flown.flatten(0, 1).numpy(), len(policies))
    training = checkpoint.to_bytes(trained.progress, model)
    command, classes = trained.progress.command, settings.fleet.classes
    handling = settings.field.handling if settings.field else None
    return make_bundle(policies, allocator, classes, vectors, command, model_version, training, handling), worst
