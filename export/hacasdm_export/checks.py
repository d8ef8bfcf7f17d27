"""Proof that torch, ONNX Runtime and numba compute the same, on observations from flights."""

import numpy as np
import torch
from numpy.typing import NDArray

from hacasdm_export.graphs import POLICY_INPUTS, POLICY_OUTPUTS
from hacasdm_runtime.decision.layout import OBSERVATION_BOUND, OBSERVATION_SIZE, SKILLS
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model import allocator
from hacasdm_runtime.model.bundle import TOLERANCE
from hacasdm_runtime.model.engine import Engine
from hacasdm_runtime.model.session import Session, open_session
from hacasdm_trainer.networks.allocator import Allocator
from hacasdm_trainer.networks.policy import Policy

FLOWN_ROWS = 400
SATURATED_ROWS = 16


def policy_vectors(policy: Policy, flown: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
    """torch's answers to flown observations, then to some with a few values at their bounds, under each skill."""
    random = np.random.default_rng(0)
    observation = flown[random.integers(len(flown), size=FLOWN_ROWS + SATURATED_ROWS)]
    saturated = random.random((SATURATED_ROWS, OBSERVATION_SIZE)) < 0.05
    observation[FLOWN_ROWS:][saturated] = random.choice((-OBSERVATION_BOUND, OBSERVATION_BOUND), saturated.sum())
    inputs = (observation, np.eye(SKILLS, dtype=np.float32)[np.arange(len(observation)) % SKILLS])
    with torch.no_grad():
        outputs = [output.numpy() for output in policy(*map(torch.from_numpy, inputs))]
    return dict(zip((*POLICY_INPUTS, *POLICY_OUTPUTS), (*inputs, *outputs), strict=True))


def check_policy(name: str, graph: bytes, vectors: dict[str, NDArray[np.float32]]) -> float:
    """The largest difference between any two of the three. Past the tolerance, the export is refused."""
    answers = {"torch": np.hstack([vectors[output] for output in POLICY_OUTPUTS])}
    for backend, network in (("ONNX Runtime", Session(graph)), ("numba", Engine(graph))):
        rows = []
        for row in range(len(vectors["observation"])):
            for tensor in POLICY_INPUTS:
                network.view(tensor)[:] = vectors[tensor][row]
            network.run()
            rows.append(np.concatenate([network.view(output) for output in POLICY_OUTPUTS]))
        answers[backend] = np.array(rows)
    pairs = (("torch", "ONNX Runtime"), ("torch", "numba"), ("ONNX Runtime", "numba"))
    return max(_difference(f"{a} and {b} on the {name!r} policy", answers[a], answers[b]) for a, b in pairs)


def check_allocator(network: Allocator, graph: bytes, flown: NDArray[np.float32], classes: int) -> float:
    """The largest difference between torch and ONNX Runtime, over teams of several sizes."""
    random, session, worst = np.random.default_rng(0), open_session(graph), 0.0
    for drones in (1, 5, 20):
        inputs = (
            flown[random.integers(len(flown), size=(4, drones))],
            np.eye(classes, dtype=np.float32)[random.integers(classes, size=(4, drones))],
            np.tile(np.eye(SKILLS, dtype=np.float32)[random.integers(SKILLS, size=(4, drones))], allocator.HISTORY),
        )
        with torch.no_grad():
            expected = network(*map(torch.from_numpy, inputs))
        answers = session.run(allocator.OUTPUTS, dict(zip(allocator.INPUTS, inputs, strict=True)))
        for ours, theirs in zip(expected, answers, strict=True):
            # Its attention magnifies rounding, and only the order of its logits is ever used.
            worst = max(worst, _difference("torch and ONNX Runtime on the allocator", ours.numpy(), theirs, 1e-3))
    return worst


def _difference(what: str, one: NDArray, other: NDArray, tolerance: float = TOLERANCE) -> float:
    """Absolute below 1, and relative above."""
    difference = float(np.max(np.abs(one - other) / (1 + np.abs(one))))
    if not difference <= tolerance:
        raise InputError(f"{what} differ by {difference:.2g}, over the {tolerance:g} allowed; nothing was written")
    return difference
