"""Reading an ONNX model with the onnx package's protobuf classes alone.

The rest of that package registers a score of narrow number types with numpy as it loads, which would be nearly half
of an agent's start. The graphs that the numba engine runs hold none of them.
"""

import importlib.util
from importlib.machinery import PathFinder
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from hacasdm_runtime.errors import InputError


def _load_schema() -> Any:
    package = importlib.util.find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    if not (spec and spec.loader):  # laid out otherwise; the package itself has the same classes
        return importlib.import_module("onnx")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_schema = _load_schema()
_Tensor, _Attribute = _schema.TensorProto, _schema.AttributeProto

FLOAT = _Tensor.FLOAT

# Each type as numpy reads its raw bytes, and the field that holds its values where there are no raw bytes.
_NUMBERS = {
    _Tensor.FLOAT: ("<f4", "float_data"),
    _Tensor.DOUBLE: ("<f8", "double_data"),
    _Tensor.INT32: ("<i4", "int32_data"),
    _Tensor.INT64: ("<i8", "int64_data"),
}
_SETTINGS = {_Attribute.FLOAT: "f", _Attribute.INT: "i", _Attribute.FLOATS: "floats", _Attribute.INTS: "ints"}


def read_model(content: bytes) -> Any:
    """An `onnx.ModelProto`."""
    try:
        return _schema.ModelProto.FromString(content)
    except DecodeError:
        raise InputError("the graph is not an ONNX model") from None


def read_tensor(tensor: Any) -> np.ndarray:
    """The values of an `onnx.TensorProto`, or `ValueError`."""
    if tensor.data_location == _Tensor.EXTERNAL:
        raise ValueError("its weights are in another file")
    if tensor.data_type not in _NUMBERS:
        raise ValueError(f"it holds numbers of type {_Tensor.DataType.Name(tensor.data_type)}")
    kind, field = _NUMBERS[tensor.data_type]
    values = np.frombuffer(tensor.raw_data, kind) if tensor.raw_data else np.array(getattr(tensor, field), kind)
    return values.reshape(tuple(tensor.dims))


def read_attribute(attribute: Any) -> Any:
    """The number, numbers or array of an `onnx.AttributeProto`, or `ValueError`."""
    if attribute.type == _Attribute.TENSOR:
        return read_tensor(attribute.t)
    if attribute.type not in _SETTINGS:
        raise ValueError(f"its attribute {attribute.name!r} holds no numbers")
    return getattr(attribute, _SETTINGS[attribute.type])
