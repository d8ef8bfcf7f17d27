"""The numba backend: runs an ONNX graph on one row, without allocating."""

import numpy as np

from hacasdm_runtime.model.compiler import compile_graph
from hacasdm_runtime.model.program import LANES, run_program

__all__ = ["Engine", "aligned", "run_program"]


def aligned(values: np.ndarray) -> np.ndarray:
    """A float32 copy that starts on a cache line. The engine runs on any copy of its arrays, but fastest on these."""
    room = np.empty(values.size + LANES, np.float32)
    start = -room.ctypes.data // room.itemsize % LANES
    copy = room[start : start + values.size].reshape(values.shape)
    copy[...] = values
    return copy


class Engine:
    """Write the inputs through `view`, call `run`, and read the outputs through `view`.

    A kernel calls `run_program(program, weights, memory)` instead, and finds each tensor at its `offset` in `memory`.
    """

    def __init__(self, graph: bytes) -> None:
        compiled = compile_graph(graph)
        self.program = compiled.program
        self.weights = aligned(compiled.weights)
        self.memory = aligned(np.zeros(compiled.memory_size))
        self.inputs, self.outputs = tuple(compiled.inputs), tuple(compiled.outputs)
        self._spans = compiled.inputs | compiled.outputs

    def offset(self, name: str) -> int:
        """Where an input or output starts in `memory`."""
        return self._spans[name].offset

    def view(self, name: str) -> np.ndarray:
        """An input or output, as a flat float32 view."""
        offset, size = self._spans[name]
        return self.memory[offset : offset + size]

    def run(self) -> None:
        """Compute the outputs."""
        run_program(self.program, self.weights, self.memory)
