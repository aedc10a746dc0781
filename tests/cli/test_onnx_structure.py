"""ONNX graphs with several ends, local functions, branches, long batches and steps on constants."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from affine_graphs import Graph, write_model
from onnx import AttributeProto, TensorProto, helper

EXPORTS = Path(__file__).parents[1] / "data/exports"


@pytest.fixture
def saved(tmp_path):
    return lambda model: write_model(model, tmp_path)


@pytest.fixture
def agrees(kinkbound, tmp_path):
    """Compares with onnxruntime on a batch of `rows`, with inputs and outputs joined row by row."""

    def check(path, *outputs, rows=1, read=None):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session, random = onnxruntime.InferenceSession(path, options), np.random.default_rng(0)
        inputs = {
            each.name: 2 * random.normal(size=(rows, *each.shape[1:])).astype(np.float32)
            for each in session.get_inputs()
        }
        expected = np.hstack([y.reshape(rows, -1) for y in session.run(outputs or None, inputs)])
        np.save(tmp_path / "x.npy", np.hstack([x.reshape(rows, -1) for x in inputs.values()]))
        chosen = ["--graph-output", ",".join(outputs)] if outputs else []
        arguments = read or path, "--inputs", tmp_path / "x.npy", "--head", "keep", *chosen
        report = kinkbound.report("eval", *arguments)
        np.testing.assert_allclose(report["outputs"], expected, atol=2e-5 * abs(expected).max())
        return report

    return check


@pytest.mark.parametrize("path", sorted(EXPORTS.glob("jax_*.onnx")), ids=lambda path: path.stem)
def test_activations_as_jax_computes_them(agrees, kinkbound, path):
    agrees(path, rows=20)
    network = kinkbound.report("certify", path, "--quick")["network"]
    assert network["width"] == 3 if "two_layers" in path.name else network["widths"] == [3, 3]


def test_a_guard_with_another_constant_is_not_skipped(kinkbound, saved):
    model = onnx.load(EXPORTS / "jax_two_layers.onnx")
    guard = next(node for node in model.graph.node if node.op_type == "Where")
    model.graph.initializer.append(helper.make_tensor("two", TensorProto.FLOAT, [], [2]))
    guard.input[1] = "two"
    assert "operator" in kinkbound.refusal("certify", saved(model))


def test_log1p_and_expm1(kinkbound, saved, tmp_path):
    """They came with opset 29, so NumPy is the reference."""
    g = Graph((1, 1), opset=29)
    g.apply("Exp")
    g.apply("Log1p")
    g.apply("Sub", g.node("Add", g.node("Expm1", g.constant(0.5)), g.node("Log1p", g.constant(1))))
    g.last = g.node("Where", g.node("Less", g.last, g.constant(0)), g.node("Expm1", g.last), g.last)
    np.save(tmp_path / "x.npy", x := np.linspace(-3, 3, 7)[:, None])
    z = np.log1p(np.exp(x)) - np.expm1(0.5) - np.log(2)
    report = kinkbound.report("eval", saved(g), "--inputs", tmp_path / "x.npy")
    np.testing.assert_allclose(report["outputs"], np.where(z < 0, np.expm1(z), z))


def test_a_spelt_log_sigmoid_is_no_steeper_than_one(kinkbound, saved):
    g = Graph((1, 1))
    for op in "Sigmoid", "Log":
        g.apply(op)
    report = kinkbound.report("certify", saved(g), "--quick")
    assert 0.99 < report["lower"] <= 1 <= report["upper"] < 1.0001


@pytest.mark.parametrize("name", ["torch_critic", "torch_critic_batch"])
@pytest.mark.parametrize("outputs", [["action"], ["action", "value"], ["value", "action"]])
def test_several_inputs_and_outputs_are_joined_in_order(agrees, name, outputs):
    report = agrees(EXPORTS / f"{name}.onnx", *outputs, rows=7)
    assert "the inputs 'state', 'image' are joined in that order" in report["assumptions"]


def test_joined_tensors_name_their_entries(kinkbound):
    path = EXPORTS / "torch_critic_batch.onnx"
    report = kinkbound.report("gains", path, "--quick", "--graph-output", "value,action")
    assert report["input_names"] == ["state[0]", "state[1]", "state[2]", "image[0]", "image[1]"]
    assert report["output_names"] == ["value", "action[0]", "action[1]"]


def test_each_joined_output_loses_its_head(kinkbound, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1, 5)))
    line = "eval", EXPORTS / "torch_critic.onnx", "--inputs", tmp_path / "x.npy", "--graph-output"
    kept, dropped = (
        kinkbound.report(*line, "action,value", "--head", head)["outputs"][0]
        for head in ("keep", "drop")
    )
    np.testing.assert_allclose(kept, [*np.tanh(dropped[:2]), dropped[2]])
    assert "different names" in kinkbound.refusal(*line, "value,value")


def with_second_input(g, shape):
    model = onnx.load_from_string(g.serialized())
    model.graph.input.append(helper.make_tensor_value_info("y", TensorProto.FLOAT, shape))
    return model


def test_inputs_whose_rows_mix_are_not_taken_as_batches(kinkbound, saved, tmp_path):
    g = Graph((2, 2))
    g.apply("Add", g.node("Transpose", "y"))
    np.save(tmp_path / "x.npy", [[0, 0, 0, 0.5, 1, 2, 3, 4]])
    path = saved(with_second_input(g, [2, 2]))
    assert kinkbound.report("eval", path, "--inputs", tmp_path / "x.npy")["outputs"] == [
        [1, 3, 2, 4.5]
    ]
    g = Graph((1, 2))
    g.apply("Sub", g.node("ReduceMean", "y", g.integers([0])))
    assert "no batch" in kinkbound.refusal("certify", saved(with_second_input(g, ["batch", 2])))


def batched(rows, mix=None):
    g = Graph((rows, 2, 3))
    g.apply("Reshape", g.integers([rows, -1]))
    g.apply("Gemm", g.weights(6, 8), g.weights(8))
    g.apply("Relu")
    g.apply("Concat", g.node("Slice", g.last, *map(g.integers, ([1], [3], [-1]))), axis=1)
    if mix:
        mix(g)
    g.apply("MatMul", g.weights(10, 2))
    return g


def test_a_long_batch_is_one_rows_network(agrees, saved, tmp_path):
    (tmp_path / "long.onnx").write_bytes(batched(10**9).serialized())
    report = agrees(saved(batched(5)), rows=5, read=tmp_path / "long.onnx")
    assert any("a batch of 1000000000" in line for line in report["assumptions"])


def subtract_total(g):
    total = g.node("ReduceSum", g.node("Reshape", g.last, g.integers([1, -1])), g.integers([1]))
    g.apply("Sub", total)


@pytest.mark.parametrize(
    "mix",
    [
        subtract_total,
        lambda g: g.apply("Sub", g.node("ReduceMean", g.last, g.integers([0]))),
        lambda g: g.apply("CumSum", g.integers(0)),
        lambda g: g.apply("Div", g.node("Cast", g.node("Size", "x"), to=TensorProto.FLOAT)),
    ],
)
def test_a_long_batch_whose_rows_mix_is_refused(kinkbound, saved, mix):
    assert "limit" in kinkbound.refusal("certify", saved(batched(10**9, mix)))


def test_a_deviation_that_only_gives_a_shape(agrees):
    agrees(EXPORTS / "torch_actor.onnx", rows=4)


MEASURED = [
    lambda g: g.node("Mul", "x", g.node("Sin", "x")),
    lambda g: g.node("LayerNormalization", g.node("RandomNormalLike", "x"), g.weights(3)),
    lambda g: g.node("MatMul", g.node("Transpose", "x"), g.node("Softmax", "x")),
    lambda g: g.node("Concat", *[g.node("ArgMax", "x", axis=0)] * 2, axis=0),
]


@pytest.mark.parametrize("measured", MEASURED)
def test_any_result_may_serve_as_a_shape(agrees, saved, measured):
    g = Graph((1, 3), batched=False)
    g.apply("Expand", g.node("Shape", measured(g)))
    agrees(saved(g))


def test_a_shape_that_depends_on_values_is_refused(kinkbound, saved):
    g = Graph((1, 3))
    g.apply("Expand", g.node("Shape", g.node("NonZero", "x")))
    assert "'NonZero') is not read" in kinkbound.refusal("certify", saved(g))


def as_float(g, name):
    return g.node("Cast", name, to=TensorProto.FLOAT)


PLAIN = "Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Atanh Log Erf HardSwish Mish EyeLike Trilu"
REDUCTIONS = "Max Min L1 L2 SumSquare LogSum LogSumExp"
ON_CONSTANTS = {
    **{op: lambda g, c, op=op: g.node(op, c) for op in PLAIN.split()},
    **{
        f"Reduce{name}": lambda g, c, name=name: g.node(f"Reduce{name}", c, g.integers([0]))
        for name in REDUCTIONS.split()
    },
    **{
        op: lambda g, c, op=op: g.node(op, c, axis=0)
        for op in ("Softmax", "LogSoftmax", "LpNormalization")
    },
    **{
        op: lambda g, c, op=op: as_float(
            g, g.node(op, g.constant([[1, 2, 2], [3, 1, 1]]), axis=1, select_last_index=1)
        )
        for op in ("ArgMax", "ArgMin")
    },
    **{
        op: lambda g, c, op=op: as_float(g, g.node(op, g.integers([5, -3, 6]), g.integers([3])))
        for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")
    },
    "Acosh": lambda g, c: g.node("Acosh", g.constant([1, 2, 3])),
    "Round": lambda g, c: g.node("Round", g.constant([0.5, 1.5, -2.6])),
    "Shrink": lambda g, c: g.node("Shrink", g.constant([-1, 0.25, 2]), bias=0.25),
    "ThresholdedRelu": lambda g, c: g.node("ThresholdedRelu", c, alpha=0.5),
    "IsInf": lambda g, c: as_float(
        g, g.node("IsInf", g.constant([np.inf, -np.inf, 1]), detect_negative=0)
    ),
    "Xor": lambda g, c: as_float(
        g, g.node("Xor", g.constant([0, 1, 1], bool), g.constant([1], bool))
    ),
    "LayerNormalization": lambda g, c: g.node("LayerNormalization", c, g.weights(3), g.weights(3)),
    "TopK": lambda g, c: g.node("TopK", c, g.integers([1]), outputs=2, axis=0, largest=0)[0],
    "TopK's places": lambda g, c: as_float(g, g.node("TopK", c, g.integers([3]), outputs=2)[1]),
    "OneHot": lambda g, c: g.node(
        "OneHot", g.integers([1, -1, 0]), g.integers(2), g.constant([0.5, 2]), axis=0
    ),
    "NonZero": lambda g, c: as_float(g, g.node("NonZero", g.constant([[0, 1, 1], [1, 0, 0]]))),
    "ScatterElements": lambda g, c: g.node(
        "ScatterElements", c, g.integers([[1, 0, -1]]), g.weights(1, 3)
    ),
    "Compress": lambda g, c: g.node("Compress", c, g.constant([0, 1], bool), axis=0),
    "lower Trilu": lambda g, c: g.node("Trilu", c, g.integers(1), upper=0),
}


@pytest.mark.parametrize("name", ON_CONSTANTS)
def test_operators_on_constants(agrees, saved, name):
    g = Graph((1, 1, 3))
    g.apply("Mul", ON_CONSTANTS[name](g, g.constant(g.random.uniform(0.1, 0.9, (2, 3)))))
    agrees(saved(g))


def function(name, inputs, outputs, nodes, **fields):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, outputs, nodes, opsets, **fields)


def with_functions(g, *functions):
    model = onnx.load_from_string(g.serialized())
    model.opset_import.append(helper.make_opsetid("local", 1))
    model.functions.extend(functions)
    return model


def leaky(name, **fields):
    node = helper.make_node("LeakyRelu", ["x"], ["t"])
    node.attribute.append(
        AttributeProto(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
    )
    return function(name, ["x"], ["t"], [node], **fields)


def test_local_functions(agrees, saved):
    """Names repeat between scopes, attributes are given, default or absent, and an input is too."""
    body = [
        helper.make_node("Gemm", ["x", "w", "b"], ["t"]),
        helper.make_node("Relu", ["t"], ["y"], domain="local", slope=0.25),
    ]
    g = Graph((1, 3))
    g.apply("Layer", g.weights(3, 3), g.weights(3), domain="local")
    g.last, before = g.node("Layer", g.last, g.weights(3, 3), "", outputs=2, domain="local")
    g.apply("Add", g.node("Relu", g.node("Neg", before), domain="local"))
    g.apply("Plain", domain="local")
    functions = (
        function("Layer", ["x", "w", "b"], ["y", "t"], body),
        leaky("Relu", attribute_protos=[helper.make_attribute("slope", 0.5)]),
        leaky("Plain", attributes=["slope"]),
    )
    g.nodes[0].output.append("unused")
    agrees(saved(with_functions(g, *functions)))


def test_an_overload_chooses_the_function(kinkbound, saved):
    g = Graph((1, 1))
    g.apply("F", domain="local", overload="double")
    bodies = {"": ["x"], "double": ["x", "x"], "triple": ["x", "x", "x"]}
    functions = [
        function("F", ["x"], ["y"], [helper.make_node("Sum", terms, ["y"])], overload=overload)
        for overload, terms in bodies.items()
    ]
    assert kinkbound.report("certify", saved(with_functions(g, *functions)))[
        "lower"
    ] == pytest.approx(2)


@pytest.mark.parametrize(("levels", "cause"), [(1, "32 levels"), (30, "100000 nodes")])
def test_functions_that_never_end_or_multiply_are_refused(kinkbound, saved, levels, cause):
    def calling(name):
        return [helper.make_node(name, [a], [b], domain="local") for a, b in ("xt", "ty")]

    g = Graph((1, 1))
    g.apply("F0", domain="local")
    names = [f"F{k}" for k in range(levels)]
    callees = [*names[1:], "F0" if levels == 1 else "Unknown"]
    functions = [function(a, ["x"], ["y"], calling(b)) for a, b in zip(names, callees, strict=True)]
    assert cause in kinkbound.refusal("certify", saved(with_functions(g, *functions)))


def choice(g, condition):
    def branch(op):
        nodes = [helper.make_node(op, [g.last], ["inner"])]
        result = helper.make_tensor_value_info("inner", TensorProto.FLOAT, None)
        return helper.make_graph(nodes, op, [], [result])

    g.last = g.node("If", condition, then_branch=branch("Abs"), else_branch=branch("Neg"))


def test_branches_on_shapes(agrees, saved):
    g = Graph((1, 3))
    for length in 3, 4:
        g.apply("Add", g.weights(3))
        width = g.node("Gather", g.node("Shape", g.last), g.integers(1))
        choice(g, g.node("Equal", width, g.integers(length)))
    agrees(saved(g), rows=3)


def test_a_branch_on_values_is_refused(kinkbound, saved):
    g = Graph((1, 1))
    choice(g, g.node("Greater", "x", g.constant(0)))
    assert "'If') is not read" in kinkbound.refusal("certify", saved(g))
