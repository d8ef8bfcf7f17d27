"""The ONNX Runtime backend. This is the only place that imports it, and only once a session is opened."""

import os
from typing import Any

import numpy as np

from hacasdm_runtime.errors import InputError


def open_session(graph: bytes) -> Any:
    """An `onnxruntime.InferenceSession` with one thread, no spinning and no telemetry."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # errors arrive as exceptions
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no narrower base class
        raise InputError(f"ONNX Runtime cannot load the graph: {error}") from None


class Session:
    """The same interface as `Engine`, on ONNX Runtime with its inputs and outputs bound once."""

    def __init__(self, graph: bytes) -> None:
        self._session = open_session(graph)
        self._binding = self._session.io_binding()
        self._arrays: dict[str, np.ndarray] = {}
        self.inputs = self._bind(self._session.get_inputs(), self._binding.bind_input)
        self.outputs = self._bind(self._session.get_outputs(), self._binding.bind_output)

    def _bind(self, tensors: list[Any], bind: Any) -> tuple[str, ...]:
        for tensor in tensors:
            if tensor.type != "tensor(float)" or len(tensor.shape) != 2 or not isinstance(tensor.shape[1], int):
                raise InputError(f"the graph's tensor {tensor.name!r} is not float32 [batch, n]")
            array = self._arrays[tensor.name] = np.zeros(tensor.shape[1], np.float32)
            bind(tensor.name, "cpu", 0, np.float32, (1, array.size), array.ctypes.data)
        return tuple(tensor.name for tensor in tensors)

    def view(self, name: str) -> np.ndarray:
        """An input or output, as a flat float32 view."""
        return self._arrays[name]

    def run(self) -> None:
        """Compute the outputs."""
        self._session.run_with_iobinding(self._binding)
