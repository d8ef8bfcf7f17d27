import numpy as np
import onnx
import pytest
from graphs import graph, policy_graph
from hypothesis import given
from hypothesis import strategies as st

from hacasdm_runtime.errors import InputError
from hacasdm_runtime.model.engine import Engine, run_program
from hacasdm_runtime.model.session import Session


def run(network, **inputs):
    for name, values in inputs.items():
        network.view(name)[:] = values
    network.run()
    return {name: network.view(name).copy() for name in network.outputs}


def assert_backends_agree(model, seed=0, scale=1.0):
    engine, session = Engine(model), Session(model)
    random = np.random.default_rng(seed)
    for _ in range(3):
        inputs = {name: random.normal(size=engine.view(name).size) * scale for name in engine.inputs}
        ours, theirs = run(engine, **inputs), run(session, **inputs)
        for name, expected in theirs.items():
            np.testing.assert_allclose(ours[name], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("backend", [Engine, Session])
def test_a_layer_worked_by_hand(backend):
    nodes = [("Gemm", ["x", "w", "b"], ["sum"]), ("Relu", ["sum"], ["y"])]
    model = graph(nodes, {"x": 3}, {"y": 2}, {"w": [[1.0, 2], [3, 4], [5, -6]], "b": [0.5, 1]})
    assert run(backend(model), x=[1, 0, 2])["y"].tolist() == [11.5, 0]


@pytest.mark.parametrize("scale", [0.0, 1.0, 1e6])
def test_a_policy_matches_onnx_runtime(scale):
    assert_backends_agree(policy_graph(), scale=scale)


@given(st.lists(st.integers(1, 200), min_size=2, max_size=4), st.booleans())
def test_layers_of_any_width(sizes, transposed):
    random, nodes, constants = np.random.default_rng(0), [], {}
    for layer in range(len(sizes) - 1):
        weights = random.normal(size=sizes[layer : layer + 2]) / np.sqrt(sizes[layer])
        constants |= {
            f"w{layer}": weights.T if transposed else weights,
            f"b{layer}": random.normal(size=sizes[layer + 1]),
        }
        settings = {"transB": int(transposed), "alpha": 0.5, "beta": 2.0}
        nodes.append(("Gemm", [f"x{layer}", f"w{layer}", f"b{layer}"], [f"s{layer}"], settings))
        nodes.append(("Relu", [f"s{layer}"], [f"x{layer + 1}"]))
    assert_backends_agree(graph(nodes, {"x0": sizes[0]}, {f"x{len(sizes) - 1}": sizes[-1]}, constants))


@given(st.integers(1, 70), st.integers(1, 70), st.data())
def test_joining_and_cutting_at_any_column(left, right, data):
    size = left + right + 2
    start = data.draw(st.integers(0, size - 1))
    nodes = [
        ("Concat", ["a", "b", "c"], ["all"], {"axis": -1}),
        ("Slice", ["all", "start", "end", "axis"], ["tail"]),
        ("MatMul", ["tail", "w"], ["y"]),
        ("Split", ["all"], ["first", "second"], {"axis": 1, "num_outputs": 2}),
    ]
    constants = {"start": [start - size], "end": [2**63 - 1], "axis": [1], "w": np.ones((size - start, 3))}
    outputs = {"y": 3, "first": -(-size // 2), "second": size // 2}
    assert_backends_agree(graph(nodes, {"a": left, "b": right, "c": 2}, outputs, constants))


@pytest.mark.parametrize("operator", ["Add", "Sub", "Mul", "Div", "Min", "Max"])
@pytest.mark.parametrize("operands", [["x", "z"], ["x", "one"], ["one", "x"], ["x", "row"], ["number", "x"]])
def test_arithmetic_broadcasts(operator, operands):
    constants = {"row": np.linspace(1, 2, 19)[None], "number": 0.75}
    assert_backends_agree(graph([(operator, operands, ["y"])], {"x": 19, "z": 19, "one": 1}, {"y": 19}, constants))


def test_a_sum_that_is_read_again_is_not_rectified():
    nodes = [("MatMul", ["x", "w"], ["sum"]), ("Relu", ["sum"], ["r"]), ("Clip", ["sum", "", "top"], ["y"])]
    assert_backends_agree(graph(nodes, {"x": 9}, {"r": 9, "y": 9}, {"w": np.eye(9), "top": 0.3}))


def test_tanh_is_accurate_everywhere():
    x = np.concatenate([np.linspace(-12, 12, 20001), [np.inf, -np.inf, 1e30, 1e-30, np.nan]]).astype(np.float32)
    y = run(Engine(graph([("Tanh", ["x"], ["y"])], {"x": len(x)}, {"y": len(x)})), x=x)["y"]
    np.testing.assert_allclose(y, np.tanh(x.astype(float)), rtol=0, atol=3e-7)
    assert np.nanmax(np.abs(y)) <= 1


def test_nan_comes_through_and_leaves_nothing_behind():
    engine, observation = Engine(policy_graph()), np.ones(112)
    before = run(engine, observation=observation)["action"]
    assert np.isnan(run(engine, observation=np.r_[observation[1:], np.nan])["action"]).all()
    assert run(engine, observation=observation)["action"].tolist() == before.tolist()


def test_the_kernel_runs_on_other_memory_and_stays_inside_it():
    engine = Engine(policy_graph())
    expected = run(engine, observation=1.0)["action"]
    room = np.full(engine.memory.size + 200, np.nan, np.float32)
    memory = room[99:-101]  # not aligned
    memory[engine.offset("observation") :][:112] = 1
    memory[engine.offset("skill") :][:6] = 0
    room[:99] = room[-101:] = 7
    run_program(engine.program, engine.weights, memory)
    assert memory[engine.offset("action") :][:4].tolist() == expected.tolist()
    assert set(room[:99]) == set(room[-101:]) == {7}


@pytest.mark.parametrize(
    ("node", "constants", "cause"),
    [
        (("Softplus", ["x"], ["y"]), {}, "does not know the operator Softplus"),
        (("Relu", ["x"], ["y"], {"domain": "acme"}), {}, "operator acme.Relu"),
        (("MatMul", ["x", "w"], ["y"]), {"w": np.ones((5, 4))}, r"MatMul node 'y': 4 inputs meet weights \(5, 4\)"),
        (("MatMul", ["x", "w"], ["y"]), {"w": np.full((4, 4), np.inf)}, "not finite"),
        (("MatMul", ["x", "x"], ["y"]), {}, "computed, not constant"),
        (("Add", ["x", "w"], ["y"]), {"w": np.ones(3)}, "do not broadcast"),
        (("Add", ["x", "w"], ["y"]), {"w": np.ones((4, 1))}, r"shape \(4, 1\)"),
        (("Concat", ["x", "x"], ["y"], {"axis": 0}), {}, "along the batch"),
        (("Slice", ["x", "s", "e"], ["y"]), {"s": [0], "e": [1]}, "range of columns"),
        (("Split", ["x", "s"], ["y", "z"], {"axis": 1}), {"s": [3, 3]}, "do not make 4"),
        (("Tanh", ["absent"], ["y"]), {}, "absent"),
        (("Add", ["x", "w"], ["y"]), {"w": [True]}, "tensor 'w': it holds numbers of type BOOL"),
        (("Constant", [], ["y"], {"value_string": "one"}), {}, "'value_string' holds no numbers"),
    ],
)
def test_what_it_cannot_run_is_refused_by_name(node, constants, cause):
    with pytest.raises(InputError, match=cause):
        Engine(graph([node], {"x": 4}, {"y": 4}, constants))


def test_weights_in_another_file_are_not_read():
    model = onnx.load_model_from_string(policy_graph())
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights.bin")
    with pytest.raises(InputError, match="another file"):
        Engine(model.SerializeToString())


@pytest.mark.parametrize("backend", [Engine, Session])
@pytest.mark.parametrize("content", [b"", b"not a graph", policy_graph()[:5000]], ids=["empty", "text", "cut"])
def test_other_bytes_are_refused(backend, content):
    with pytest.raises(InputError, match="graph"):
        backend(content)


def test_constants_are_read_from_typed_fields_and_from_attributes():
    listed = onnx.helper.make_tensor("", onnx.TensorProto.FLOAT, [2, 2], [1.0, 2.0, 3.0, 4.0])
    nodes = [
        ("Constant", [], ["w"], {"value": listed}),
        ("Constant", [], ["b"], {"value_floats": [0.5, -0.5]}),
        ("MatMul", ["x", "w"], ["sum"]),
        ("Add", ["sum", "b"], ["y"]),
    ]
    assert run(Engine(graph(nodes, {"x": 2}, {"y": 2})), x=[1, 10])["y"].tolist() == [31.5, 41.5]
