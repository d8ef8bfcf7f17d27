"""Translating an ONNX graph into a program for one row of its batch.

Every computed tensor is [batch, size]. `run_program` checks no bounds, so every size is checked here.
"""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model import program as op
from hacasdm_runtime.model.onnx_file import FLOAT, read_attribute, read_model, read_tensor

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto

OLDEST_OPSET = 13  # before it, Clip, Slice and Split took attributes instead of inputs
MAX_FLOATS = 1 << 24

_ELEMENTWISE = {
    "Add": op.ADD,
    "Sub": op.SUBTRACT,
    "Mul": op.MULTIPLY,
    "Div": op.DIVIDE,
    "Max": op.MAXIMUM,
    "Min": op.MINIMUM,
}


class Span(NamedTuple):
    """Where a computed tensor lies in the engine's memory."""

    offset: int
    size: int


Operand = Span | np.ndarray


class Compiled(NamedTuple):
    """What `run_program` needs, and where the graph's inputs and outputs lie."""

    program: np.ndarray
    weights: np.ndarray
    memory_size: int
    inputs: dict[str, Span]
    outputs: dict[str, Span]


def compile_graph(graph: bytes) -> Compiled:
    """Translate a serialised ONNX model, or raise `InputError` naming the node that cannot be translated."""
    model = read_model(graph)
    opset = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=0)
    if opset < OLDEST_OPSET:
        raise InputError(f"the graph has ONNX opset {opset}; the numba engine needs {OLDEST_OPSET} or later")
    return _Compiler(model.graph).compile()


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise ValueError(cause)


def _computed(operand: Operand) -> Span:
    if not isinstance(operand, Span):
        raise ValueError("its data is a constant")
    return operand


def _constant(operand: Operand) -> np.ndarray:
    if isinstance(operand, Span):
        raise ValueError("its weights or bounds are computed, not constant")
    return operand


def _size(operand: Operand) -> int:
    if not isinstance(operand, Span):
        _require(operand.ndim <= 2 and operand.shape[:-1] in ((), (1,)), f"a constant has shape {operand.shape}")
    return operand.size


class _Compiler:
    def __init__(self, graph: "GraphProto") -> None:
        self.graph = graph
        self.rows: list[list[int]] = []
        self.weights: list[np.ndarray] = []
        self.weight_count = 0
        self.memory_size = 0
        self.tensors: dict[str, Operand] = {}
        self.readers = Counter([name for node in graph.node for name in node.input] + [o.name for o in graph.output])
        self.fusable = ""  # the tensor that the last instruction wrote, if that was DENSE and it has one reader

    def compile(self) -> Compiled:
        translators: dict[str, Callable[..., list[Operand]]] = {
            **dict.fromkeys(_ELEMENTWISE, self.elementwise),
            "Clip": self.clip,
            "Concat": self.concat,
            "Constant": self.constant,
            "Gemm": self.dense,
            "Identity": lambda _, value: [value],
            "MatMul": self.dense,
            "Relu": self.relu,
            "Slice": self.slice,
            "Split": self.split,
            "Tanh": lambda _, value: [self.emit(op.TANH, _computed(value).size, value.offset)],
        }
        used = {
            node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
            for node in self.graph.node
        }
        if unknown := sorted(used - translators.keys()):
            raise InputError(
                f"the numba engine does not know the operator {', '.join(unknown)}; use --backend onnxruntime"
            )
        place = ""
        try:
            for tensor in self.graph.initializer:
                place = f"the tensor {tensor.name!r}"
                self.tensors[tensor.name] = read_tensor(tensor)
            inputs = {}
            for entry in self.graph.input:
                place = f"the input {entry.name!r}"
                if entry.name not in self.tensors:
                    self.tensors[entry.name] = inputs[entry.name] = self.input(entry.type.tensor_type)
            for node in self.graph.node:
                place = f"the {node.op_type} node {node.name!r}"
                settings = {entry.name: read_attribute(entry) for entry in node.attribute}
                operands = [self.tensors[name] if name else None for name in node.input]
                results = translators[node.op_type](node, *operands, **settings)
                self.tensors.update(zip(node.output, results, strict=True))
            place = "an output"
            outputs = {entry.name: _computed(self.tensors[entry.name]) for entry in self.graph.output}
        except (ValueError, TypeError, LookupError, AttributeError, ZeroDivisionError) as error:
            raise InputError(f"the numba engine cannot run {place}: {error}") from None
        program = np.array(self.rows, np.int32).reshape(-1, 6)
        weights = np.concatenate([np.zeros(0, np.float32), *self.weights])
        return Compiled(program, weights, self.memory_size + op.WIDE, inputs, outputs)

    def reserve(self, size: int, spare: int = 0) -> Span:
        _require(size > 0, "it is empty")
        span = Span(self.memory_size, size)
        self.memory_size += op.padded(size + spare)
        _require(self.memory_size <= MAX_FLOATS, "the graph is too large")
        return span

    def keep(self, values: np.ndarray) -> int:
        """Add to the weights, and return the offset."""
        offset = self.weight_count
        self.weight_count += op.padded(values.size)
        _require(self.weight_count <= MAX_FLOATS, "the graph is too large")
        self.weights.append(np.pad(values.astype(np.float32), (0, self.weight_count - offset - values.size), "edge"))
        return offset

    def emit(self, operation: int, size: int, source: int = 0, other: int = 0, inputs: int = 0) -> Span:
        out = self.reserve(size)
        self.append(operation, out.offset, source, other, size, inputs)
        return out

    def append(self, operation: int, out: int, source: int, other: int, size: int, inputs: int = 0) -> None:
        self.rows.append([operation, out, source, other, op.padded(size), inputs])
        self.fusable = ""

    def broadcast(self, operand: Operand, size: int) -> Span:
        _require(_size(operand) in (1, size), f"the sizes {operand.size} and {size} do not broadcast")
        if not isinstance(operand, Span):
            return self.emit(op.CONSTANT, size, other=self.keep(np.broadcast_to(operand.ravel(), size)))
        return operand if operand.size == size else self.emit(op.SPREAD, size, other=operand.offset)

    def combine(self, operation: int, left: Operand, right: Operand) -> Span:
        size = max(_size(left), _size(right))
        return self.emit(operation, size, self.broadcast(left, size).offset, self.broadcast(right, size).offset)

    def input(self, kind: Any) -> Span:
        _require(kind.elem_type == FLOAT and len(kind.shape.dim) == 2, "it is not float32 [batch, n]")
        return self.reserve(kind.shape.dim[1].dim_value)

    def constant(self, _: "NodeProto", **settings: Any) -> list[Operand]:
        (value,) = settings.values()
        return [np.array(value)]

    def elementwise(self, node: "NodeProto", left: Operand, right: Operand) -> list[Operand]:
        return [self.combine(_ELEMENTWISE[node.op_type], left, right)]

    def clip(
        self, _: "NodeProto", value: Operand, low: Operand | None = None, high: Operand | None = None
    ) -> list[Operand]:
        for operation, bound in ((op.MAXIMUM, low), (op.MINIMUM, high)):
            if bound is not None:
                value = self.combine(operation, value, bound)
        return [value]

    def relu(self, node: "NodeProto", value: Operand) -> list[Operand]:
        if node.input[0] != self.fusable:
            return [self.combine(op.MAXIMUM, value, np.zeros(1))]
        self.rows[-1][0] = op.DENSE_RELU
        return [value]

    def dense(
        self, node: "NodeProto", value: Operand, weights: Operand, bias: Operand | None = None, **settings: Any
    ) -> list[Operand]:
        source, matrix = _computed(value), _constant(weights)
        matrix = (matrix.T if settings.get("transB") else matrix) * settings.get("alpha", 1.0)
        _require(not settings.get("transA"), "it transposes the batch")
        _require(matrix.ndim == 2 and len(matrix) == source.size, f"{source.size} inputs meet weights {matrix.shape}")
        _require(np.isfinite(matrix).all(), "a weight is not finite")
        shift = np.zeros(1) if bias is None else _constant(bias) * settings.get("beta", 1.0)
        packed = op.pack_dense(matrix, np.broadcast_to(shift, (1, matrix.shape[1]))[0])
        out = self.emit(op.DENSE, matrix.shape[1], source.offset, self.keep(packed), source.size)
        if self.readers[node.output[0]] == 1:
            self.fusable = node.output[0]
        return [out]

    def concat(self, _: "NodeProto", *parts: Operand, axis: int) -> list[Operand]:
        _require(axis in (1, -1), "it joins along the batch")
        sources = [self.broadcast(part, part.size) for part in parts]
        # Each copy writes whole lanes: what it spills is overwritten by the next, or falls in the spare floats.
        out = self.reserve(sum(source.size for source in sources), spare=op.LANES)
        offset = out.offset
        for source in sources:
            self.append(op.COPY, offset, source.offset, 0, source.size)
            offset += source.size
        return [out]

    def slice(self, _: "NodeProto", value: Operand, *settings: Operand | None) -> list[Operand]:
        source = _computed(value)
        starts, ends, axes, steps = [*(None if s is None else _constant(s).tolist() for s in settings), None, None][:4]
        _require(axes in ([1], [-1]) and steps in (None, [1]), "it takes more than a plain range of columns")
        columns = range(source.size)[starts[0] : ends[0]]  # type: ignore[index]
        _require(columns, "it is empty")
        return [Span(source.offset + columns.start, len(columns))]

    def split(
        self, node: "NodeProto", value: Operand, sizes: Operand | None = None, axis: int = 0, num_outputs: int = 0
    ) -> list[Operand]:
        source = _computed(value)
        _require(axis in (1, -1), "it splits the batch")
        if sizes is None:
            even = -(-source.size // (num_outputs or len(node.output)))
            sizes = np.diff([*range(0, source.size, even), source.size])
        lengths = [int(length) for length in _constant(sizes)]
        _require(min(lengths) > 0 and sum(lengths) == source.size, f"parts of {lengths} do not make {source.size}")
        return [Span(source.offset + sum(lengths[:part]), length) for part, length in enumerate(lengths)]
