"""The whole decision against eager PyTorch's time for the network alone, in one run.

    python tests/benchmarks/decision_vs_torch.py [BUNDLE]

PyTorch gets its best eager case: the bundle's graph as straight-line calls with no module overhead, on one thread in
inference mode. Exits 1 unless the decision's median is the lower, and its 99th percentile within 3 times its median.
"""

import sys

import numpy as np
import onnx
import torch

from hacasdm_runtime.console import print_json
from hacasdm_runtime.health.speed import time_decisions, time_network
from hacasdm_runtime.model.bundle import load_bundle

SAME_ARGUMENTS = {"Add", "Clip", "Div", "MatMul", "Mul", "Relu", "Sub", "Tanh"}


def torch_call(node, arguments, constants):
    settings = {entry.name: onnx.helper.get_attribute_value(entry) for entry in node.attribute}
    if node.op_type in SAME_ARGUMENTS:
        return getattr(torch, node.op_type.lower()), arguments
    if node.op_type == "Gemm" and settings.get("transB"):
        return torch.nn.functional.linear, arguments
    if node.op_type == "Concat":
        return torch.cat, (arguments, 1)
    if node.op_type == "Split":
        sizes = constants[node.input[1]].tolist() if len(node.input) > 1 else None
        return (torch.split, (arguments[0], sizes, 1)) if sizes else (torch.chunk, (arguments[0], len(node.output), 1))
    if node.op_type == "Slice":
        start, end = (constants[name].item() for name in node.input[1:3])
        return torch.ops.aten.slice.Tensor, (arguments[0], 1, start, end)
    raise NotImplementedError(node.op_type)


class EagerNetwork:
    """An ONNX graph as PyTorch calls, with the interface of the bundle's backends."""

    def __init__(self, content):
        source, code = onnx.load_model_from_string(content).graph, torch.fx.Graph()
        constants = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in source.initializer}
        inputs = {entry.name: torch.zeros(1, entry.type.tensor_type.shape.dim[1].dim_value) for entry in source.input}
        self.tensors = inputs | constants
        values = {name: code.placeholder(f"tensor_{index}") for index, name in enumerate(self.tensors)}
        for node in source.node:
            result = code.call_function(*torch_call(node, tuple(values.get(name) for name in node.input), constants))
            for index, name in enumerate(node.output):
                values[name] = torch.fx.Proxy(result)[index].node if node.op_type == "Split" else result
        code.output(values["action"])
        self.forward, self.arguments = torch.fx.GraphModule({}, code).forward, tuple(self.tensors.values())

    def view(self, name):
        return self.tensors[name].numpy()[0]

    def run(self):
        return self.forward(*self.arguments)


@torch.inference_mode()
def main(path=None):
    torch.set_num_threads(1)
    bundle = load_bundle(path)
    name, graph = next(iter(bundle.policies.items()))
    network, vectors = EagerNetwork(graph), bundle.vectors[name]
    network.view("observation")[:], network.view("skill")[:] = vectors["observation"][0], vectors["skill"][0]
    np.testing.assert_allclose(network.run()[0].numpy(), vectors["action"][0], atol=1e-5)

    rounds = []
    for _ in range(7):  # in turn, so that both meet the same load
        decisions = time_decisions(bundle, rounds=3)
        rounds.append([*np.percentile(decisions.whole_us, [50, 99]), time_network(network, decisions.inputs)])
    median, p99, eager = np.median(rounds, axis=0)
    times = {"decision_us": median, "decision_p99_us": p99, "torch_network_us": eager}
    print_json(times | {"decision_over_torch": median / eager, "p99_over_median": p99 / median})
    return 0 if median < eager and p99 <= 3 * median else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
