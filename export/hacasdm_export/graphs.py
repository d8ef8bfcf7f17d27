"""From torch modules to ordinary ONNX graphs."""

import logging
import warnings
from typing import Any

import torch
from torch import nn

from hacasdm_runtime.decision.layout import OBSERVATION_SIZE, SKILLS
from hacasdm_runtime.model import allocator
from hacasdm_trainer.networks.allocator import Allocator
from hacasdm_trainer.networks.policy import Policy

OPSET = 18
IR_VERSION = 8
"""With the opset, old enough for every supported ONNX Runtime."""
POLICY_INPUTS = ("observation", "skill")
POLICY_OUTPUTS = ("action", "target", "skill_logits")


def policy_graph(policy: Policy) -> bytes:
    examples = (torch.zeros(2, OBSERVATION_SIZE), torch.zeros(2, SKILLS))
    return _export(policy, examples, POLICY_INPUTS, POLICY_OUTPUTS, ("batch",))


def allocator_graph(network: Allocator, classes: int) -> bytes:
    examples = tuple(torch.zeros(2, 3, size) for size in (OBSERVATION_SIZE, classes, allocator.HISTORY * SKILLS))
    return _export(network, examples, allocator.INPUTS, allocator.OUTPUTS, ("teams", "drones"))


def _export(
    module: nn.Module, examples: tuple, inputs: tuple[str, ...], outputs: tuple[str, ...], free: tuple[str, ...]
) -> bytes:
    axes = {axis: torch.export.Dim(name) for axis, name in enumerate(free)}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            examples,
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=[axes] * len(examples),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = IR_VERSION
    # The exporter's notes hold stack traces, and with them the paths of the machine that ran it.
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]
    return bytes(model.SerializeToString())
