"""Deep ONNX graphs, compared with onnxruntime."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from affine_graphs import Graph, run_model, write_model
from deep_graphs import random_deep_graph
from onnx import TensorProto, helper

EXPORTS = sorted((Path(__file__).parents[1] / "data/deep").glob("*.onnx"))


@pytest.fixture
def path(tmp_path):
    return lambda model: write_model(model, tmp_path)


@pytest.fixture
def evaluate(kinkbound, path, tmp_path):
    def report(graph, inputs, *options):
        np.save(tmp_path / "inputs.npy", np.reshape(inputs, (len(inputs), -1)))
        return kinkbound.report("eval", path(graph), "--inputs", tmp_path / "inputs.npy", *options)

    return report


@pytest.fixture
def agrees(evaluate):
    """Compares with onnxruntime on `graph` itself, or on another spelling of its function."""

    def check(graph, read=None):
        inputs = np.random.default_rng(0).normal(size=(3, *graph.input_shape)).astype(np.float32)
        expected = np.reshape(run_model(graph.serialized(), inputs), (3, -1))
        report = evaluate(read or graph, inputs, "--head", "keep")
        tolerance = 1e-4 * (1 + np.abs(expected).max())
        np.testing.assert_allclose(report["outputs"], expected, rtol=0, atol=tolerance)
        return report

    return check


def chain(widths, activation="Relu", batch=1, **options):
    g = Graph((batch, widths[0]), **options)
    for layer, (inputs, outputs) in enumerate(zip(widths, widths[1:], strict=False)):
        if layer > 0:
            g.apply(activation)
        g.apply("Gemm", g.weights(inputs, outputs), g.weights(outputs))
    return g


@pytest.mark.parametrize("seed", range(200))
def test_random_graphs(agrees, seed):
    agrees(random_deep_graph(seed))


@pytest.mark.parametrize("file", EXPORTS, ids=lambda file: file.stem)
def test_exported_modules(evaluate, file):
    model = onnx.load(file)
    shape = [axis.dim_value for axis in model.graph.input[0].type.tensor_type.shape.dim[1:]]
    batch = np.random.default_rng(0).normal(size=(5, *shape)).astype(np.float32) * 2
    expected = run_model(file.read_bytes(), [batch])[0].reshape(5, -1)
    report = evaluate(model, batch, "--head", "keep", "--strict")
    np.testing.assert_allclose(report["outputs"], expected, rtol=0, atol=1e-5)
    assert not any("no fixed length" in line for line in report["assumptions"])
    if "sorting" in file.stem:
        assert report["network"]["widths"] == [2, 2, 2]


def test_a_network_is_described_by_its_widths(agrees):
    report = agrees(chain([3, 5, 4, 2], "Tanh"))
    shape = {"inputs": 3, "widths": [5, 4], "outputs": 2, "depth": 2, "units": 9}
    assert report["network"] == {**shape, "activation": "tanh"}
    assert report["assumptions"] == []


def test_a_bare_head_can_be_dropped_and_any_other_is_a_layer(evaluate, agrees):
    inputs = np.array([[1, -2, 0.5]], np.float32)
    g = chain([3, 5, 4, 2])
    logits = evaluate(g, inputs)["outputs"]
    g.apply("Tanh")
    g.apply("Flatten")
    report = evaluate(g, inputs, "--head", "drop")
    assert (report["outputs"], report["head"]) == (logits, {"name": "tanh", "kept": False})
    assert agrees(g)["head"] == {"name": "tanh", "kept": True}
    g.apply("Mul", g.constant(2))
    np.testing.assert_allclose(evaluate(g, inputs)["outputs"], 2 * np.tanh(logits))
    g = chain([3, 5, 4, 2])
    g.apply("Clip", g.constant(0))
    np.testing.assert_allclose(evaluate(g, inputs)["outputs"], np.maximum(logits, 0))


def test_a_softmax_is_a_head_only_at_the_end(agrees):
    g = chain([3, 5, 4, 2])
    g.apply("Softmax")
    assert agrees(g)["head"] == {"name": "softmax", "kept": True}
    g.apply("Neg")
    assert "head" not in agrees(g)


def test_a_sorted_pair_takes_one_unit(agrees):
    g = chain([3, 4, 4])
    a, b = g.node("Split", g.last, outputs=2, axis=1, num_outputs=2)
    g.last = g.node("Concat", g.node("Max", a, b), g.node("Min", a, b), axis=1)
    g.apply("MatMul", g.weights(4, 1))
    assert agrees(g)["network"]["widths"] == [4, 2]


def test_the_extremes_of_the_same_pairs_share_their_units(agrees):
    g = chain([3, 4, 6], opset=13)
    g.apply("Reshape", g.integers([-1, 3, 2]))
    ends = [g.node(op, g.last, axes=[2]) for op in ("ReduceMax", "ReduceMin")]
    g.last = g.node("Concat", *ends, axis=2)
    assert agrees(g)["network"]["widths"] == [4, 3]


def test_a_wide_convolution_is_never_made_dense(agrees):
    g = Graph((1, 20, 32, 32))
    g.apply("Conv", g.weights(20, 20, 3, 3), pads=[1] * 4)
    g.apply("Relu")
    g.apply("GlobalAveragePool")
    assert agrees(g)["network"]["widths"] == [20 * 32 * 32]


def test_a_fixed_batch_is_read_as_one_row(evaluate):
    g = Graph((3, 2, 5, 5))
    g.apply("Conv", g.weights(4, 1, 2, 2), g.weights(4), group=2)
    g.apply("PRelu", g.weights(4, 1, 1))
    g.apply("MaxPool", kernel_shape=[2, 2])
    g.apply("Flatten")
    g.apply("Gemm", g.weights(36, 2), g.weights(2))
    batch = g.random.normal(size=g.input_shape).astype(np.float32)
    expected = run_model(g.serialized(), [batch])[0]
    np.testing.assert_allclose(evaluate(g, batch)["outputs"], expected, atol=1e-4)


def batch_length(g):
    return g.node("Cast", g.node("Shape", "x", end=1), to=TensorProto.FLOAT)


@pytest.mark.parametrize("widths", [[2, 3, 2], [2, 3, 3, 2]])
@pytest.mark.parametrize(
    "mix",
    [
        lambda g: g.apply("Sub", g.node("ReduceMean", g.last, g.integers([0]))),
        lambda g: g.apply("CumSum", g.integers(0)),
        lambda g: g.apply("Div", batch_length(g)),
        lambda g: g.apply("Gather", g.integers([0])),
    ],
)
def test_an_open_axis_that_is_no_batch_needs_its_length(kinkbound, path, evaluate, widths, mix):
    g = chain(widths)
    mix(g)
    assert "axis 0" in kinkbound.refusal("certify", path(g))
    rows = np.array([[1, -2], [0.5, 3], [2, 2]], np.float32)
    by_row = g.nodes[-1].op_type == "Div"
    found = np.ravel(evaluate(g, rows if by_row else [rows], "--input-shape", "3,2")["outputs"])
    np.testing.assert_allclose(found, run_model(g.serialized(), [rows])[0].ravel(), atol=1e-4)


def test_a_batch_may_move_to_another_axis(agrees):
    g = chain([2, 3, 3])
    g.apply("Transpose")
    g.last = g.node("MatMul", g.weights(2, 3), g.node("Tanh", g.last))
    assert agrees(g)["assumptions"] == []


def test_constants_before_a_jump_round_in_their_own_type(kinkbound, path, agrees):
    g = Graph((1, 1))
    g.apply("Mul", g.node("Floor", g.node("Mul", g.constant(0.7), g.constant(10))))
    g.apply("Mul", g.node("Ceil", g.node("Div", g.constant(0.3), g.constant(0.1))))
    g.apply(
        "Mul",
        g.node(
            "Cast",
            g.node("Equal", g.node("Add", g.constant(1e8), g.constant(1)), g.constant(1e8)),
            to=1,
        ),
    )
    assert agrees(g)["outputs"][0] != [0]
    g.apply("Mul", g.node("Floor", g.node("ReduceSum", g.constant([1e8, 1, -1e8]))))
    assert "rounding depends on the runtime" in kinkbound.refusal("certify", path(g))
    g = Graph((1, 1))
    wrapped = g.node("Sub", g.constant(0, np.uint8), g.constant(1, np.uint8))
    g.apply("Mul", g.node("Cast", wrapped, to=TensorProto.FLOAT))
    assert "wrap around" in kinkbound.refusal("certify", path(g))


def test_opset_6_broadcasts_along_a_named_axis(agrees):
    graphs = [Graph((1, 3, 3, 3), opset=opset) for opset in (13, 6)]
    for g, (shape, along) in zip(
        graphs, [((3, 1, 1), {}), ((3,), {"broadcast": 1, "axis": 1})], strict=True
    ):
        g.apply("Mul", g.weights(*shape), **along)
        g.apply("PRelu", g.weights(*shape))
        g.apply("Dropout", is_test=1 if along else None)
        g.apply("Flatten")
        g.apply("Gemm", g.weights(27, 4), g.weights(4), broadcast=along.get("broadcast"))
        g.apply("Abs")
    assert agrees(*graphs)["network"]["widths"] == [27, 4]


def test_fused_operators_of_onnxruntime(agrees):
    plain, fused = Graph((1, 2, 4, 4)), Graph((1, 2, 4, 4))
    plain.apply("Conv", plain.weights(2, 2, 3, 3), plain.weights(2), pads=[1] * 4)
    plain.apply("Add", "x")
    plain.apply("Clip", plain.constant(-1), plain.constant(2))
    plain.apply("Flatten")
    plain.apply("Gemm", plain.weights(3, 32), plain.weights(3), transB=1)
    plain.apply("LeakyRelu", alpha=0.3)
    ours = {"domain": "com.microsoft"}
    operands = fused.weights(2, 2, 3, 3), fused.weights(2), "x"
    fused.apply(
        "FusedConv",
        *operands,
        pads=[1] * 4,
        activation="Clip",
        activation_params=[-1.0, 2.0],
        **ours,
    )
    fused.apply("Flatten")
    operands = fused.weights(3, 32), fused.weights(3)
    fused.apply(
        "FusedGemm", *operands, transB=1, activation="LeakyRelu", activation_alpha=0.3, **ours
    )
    agrees(plain, fused)


def test_one_of_several_outputs_is_chosen_by_name(kinkbound, path, evaluate):
    g = chain([3, 4, 4, 2])
    action, inputs = g.last, np.ones((1, 3))
    expected = evaluate(g, inputs)["outputs"]
    g.apply("Add", "noise")
    model = onnx.load_from_string(g.serialized())
    model.graph.input.append(helper.make_tensor_value_info("noise", TensorProto.FLOAT, [1, 2]))
    model.graph.output.append(helper.make_tensor_value_info(action, TensorProto.FLOAT, None))
    assert f"'{action}' with --graph-output" in kinkbound.refusal("certify", path(model))
    assert evaluate(model, inputs, "--graph-output", action)["outputs"] == expected
    noisy = evaluate(model, [[1, 1, 1, 5, 7]], "--graph-output", g.last)["outputs"]
    np.testing.assert_allclose(noisy, np.add(expected, [5, 7]))
    assert "'none'" in kinkbound.refusal("certify", path(model), "--graph-output", "none")


@pytest.mark.parametrize(
    ("op", "operands", "cause"),
    [
        ("GridSample", lambda g: ["x"], "not read"),
        ("Attention", lambda g: ["x", "x"], "no heads"),
        ("LayerNormalization", lambda g: [g.weights(4)], "do not match"),
        ("Sign", lambda g: [], "jumps"),
        ("Add", lambda g: ["n6_0"], "cycle"),
        ("Gemm", lambda g: [g.weights(4, 4)], "do not match"),
    ],
)
def test_refusals_name_the_operator_and_the_node(kinkbound, path, op, operands, cause):
    g = chain([3, 4, 4, 3])
    g.apply(op, *operands(g))
    name = g.nodes[-1].name
    g.apply("Neg")
    message = kinkbound.refusal("certify", path(g))
    assert f"node '{name}' (operator '{op}')" in message
    assert cause in message


def test_new_opsets_and_disputed_averages_are_noted(evaluate):
    g = Graph((1, 1, 4), opset=99)
    g.apply("AveragePool", kernel_shape=[3], strides=[2], ceil_mode=1, count_include_pad=1)
    report = evaluate(g, [[3, 6, 9, 1]])
    np.testing.assert_allclose(report["outputs"], [[6, 5]])
    assert "opset 99" in report["assumptions"][0]
    assert "ceil_mode" in report["assumptions"][1]


@pytest.mark.parametrize("deep", [False, True])
def test_a_certificate_holds_under_other_blas_kernels(kinkbound, path, tmp_path, deep):
    g = Graph((1, 64))
    g.apply("MatMul", g.weights(64, 1000))
    g.apply("MatMul", g.weights(1000, 32))
    g.apply("Relu")
    if deep:
        g.apply("MatMul", g.weights(32, 32))
        g.apply("Relu")
    g.apply("MatMul", g.weights(32, 4))
    model, certificate = path(g), tmp_path / "model.cert"
    search = ("--domain", "box:0,0.1", "--time-limit", 0.2) if deep else ("--quick",)
    kinkbound.run("certify", model, *search, "--certificate", certificate)
    # Every x86-64 processor that is still made can run these kernels. Others ignore the variable.
    for kernel in ("Prescott", "Nehalem"):
        environment = {**os.environ, "OPENBLAS_CORETYPE": kernel}
        line = kinkbound.line("verify", model, certificate)
        assert subprocess.run(line, env=environment, capture_output=True).returncode == 0
