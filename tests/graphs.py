"""Small ONNX graphs, built node by node."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from hacasdm_runtime.config.fleet import PAPER_CLASSES
from hacasdm_runtime.decision.layout import OBSERVATION_SIZE
from hacasdm_runtime.model.bundle import make_bundle
from hacasdm_runtime.model.session import open_session


def graph(nodes, inputs, outputs, constants=None, opset=18):
    """`nodes` are (operator, input names, output names[, attributes]); `inputs` and `outputs` map names to sizes."""

    def tensors(sizes):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", n]) for name, n in sizes.items()]

    def tensor(name, value):
        value = np.asarray(value)
        return numpy_helper.from_array(value.astype(np.float32) if value.dtype.kind == "f" else value, name)

    body = helper.make_graph(
        [helper.make_node(kind, ins, outs, name=outs[0], **dict(*more)) for kind, ins, outs, *more in nodes],
        "test",
        tensors(inputs),
        tensors(outputs),
        [tensor(name, value) for name, value in (constants or {}).items()],
    )
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", opset)], ir_version=8).SerializeToString()


def policy_graph(observation=112, seed=0):
    """A network with the interface and about the shape of a trained policy."""
    random = np.random.default_rng(seed)
    constants = {"mean": random.normal(size=observation), "scale": random.uniform(1, 2, observation)}
    constants |= {"low": -5.0, "high": 5.0, "heads": [8, 6]}

    def dense(source, out, inputs, outputs):
        constants[f"{out}.w"] = random.normal(size=(outputs, inputs)) / np.sqrt(inputs)
        constants[f"{out}.b"] = random.normal(size=outputs) / 10
        return "Gemm", [source, f"{out}.w", f"{out}.b"], [out], {"transB": 1}

    nodes = [
        ("Sub", ["observation", "mean"], ["centred"]),
        ("Div", ["centred", "scale"], ["scaled"]),
        ("Clip", ["scaled", "low", "high"], ["x"]),
        dense("x", "a", observation, 128),
        ("Relu", ["a"], ["features"]),
        dense("features", "both", 128, 14),
        ("Split", ["both", "heads"], ["target", "skill_logits"], {"axis": 1}),
        ("Concat", ["features", "target", "skill"], ["joined"], {"axis": 1}),
        dense("joined", "b", 142, 128),
        ("Relu", ["b"], ["hidden"]),
        dense("hidden", "c", 128, 64),
        ("Relu", ["c"], ["last"]),
        dense("last", "d", 64, 4),
        ("Tanh", ["d"], ["action"]),
    ]
    outputs = {"action": 4, "target": 8, "skill_logits": 6}
    return graph(nodes, {"observation": observation, "skill": 6}, outputs, constants)


def random_bundle(order=("high_res", "low_res"), error=0.0):
    """Untrained policies, whose test vectors are off by `error`."""
    policies, vectors = {}, {}
    for name in order:
        policies[name] = policy_graph(OBSERVATION_SIZE, seed=len(name))
        observation = np.random.default_rng(0).normal(size=(6, OBSERVATION_SIZE)).astype(np.float32)
        inputs = {"observation": observation, "skill": np.eye(6, dtype=np.float32)}
        action, target, logits = open_session(policies[name]).run(None, inputs)
        vectors[name] = inputs | {"action": action + error, "target": target, "skill_logits": logits}
    return make_bundle(
        policies, b"allocator", {name: PAPER_CLASSES[name] for name in order}, vectors, "train", 7, b"critic"
    )
