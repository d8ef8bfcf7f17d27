"""Formation integrity (Eq. 10): the Weisfeiler-Lehman subtree kernel between the flown and the intended formation.

Nodes are drones, labelled by class, and an edge joins two that are under `EDGE_M` apart. The kernel is normalised as a
cosine, so equal graphs score 1.
"""

import math

import numpy as np

from hacasdm_runtime.jit import allocating_kernel, inlined, kernel

EDGE_M = 2.5
DEPTH = 2


@allocating_kernel
def integrity(flown: np.ndarray, intended: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The similarity at each tick [T] of two formations [T, N, 3], whose drones have the integer `classes` [N]."""
    ticks, drones, _ = flown.shape
    similarity = np.empty(ticks)
    edges = np.zeros((2, drones, drones), np.bool_)
    labels = np.empty((2, DEPTH + 1, drones), np.uint64)
    for tick in range(ticks):
        changed = _connect(flown[tick], edges[0]) | _connect(intended[tick], edges[1])
        if changed or tick == 0:
            _relabel(classes, edges[0], labels[0])
            _relabel(classes, edges[1], labels[1])
            scale = math.sqrt(_matches(labels[0], labels[0]) * _matches(labels[1], labels[1]))
            similarity[tick] = _matches(labels[0], labels[1]) / scale
        else:
            similarity[tick] = similarity[tick - 1]
    return similarity


@kernel
def _connect(position: np.ndarray, edges: np.ndarray) -> bool:
    """Update `edges` [N, N], and tell whether any changed."""
    changed = False
    for a in range(len(position)):
        for b in range(a):
            squared = 0.0
            for axis in range(3):
                squared += (position[a, axis] - position[b, axis]) ** 2
            joined = squared < EDGE_M**2
            changed |= joined != edges[a, b]
            edges[a, b] = edges[b, a] = joined
    return changed


@kernel
def _relabel(classes: np.ndarray, edges: np.ndarray, labels: np.ndarray) -> None:
    """Fill `labels` [depth + 1, N]: each round hashes a node's label with the multiset of its neighbours'."""
    for node in range(len(classes)):
        labels[0, node] = _scramble(np.uint64(classes[node]))
    for depth in range(DEPTH):
        for node in range(len(classes)):
            total = _scramble(labels[depth, node])
            for other in range(len(classes)):
                total += labels[depth, other] * np.uint64(edges[node, other])
            labels[depth + 1, node] = _scramble(total)


@inlined
def _scramble(value: np.uint64) -> np.uint64:
    value += np.uint64(1)
    for _ in range(3):
        value *= np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
        value ^= value >> np.uint64(29)
    return value


@kernel
def _matches(first: np.ndarray, second: np.ndarray) -> int:
    """Eq. 10: pairs of nodes with the same label, over all rounds."""
    count = 0
    for depth in range(DEPTH + 1):
        for a in range(first.shape[1]):
            for b in range(second.shape[1]):
                count += first[depth, a] == second[depth, b]
    return count
