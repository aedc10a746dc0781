"""ONNX's affine operators, compared with onnxruntime and with ONNX's reference evaluator."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from affine_graphs import Graph, random_graph, run_model
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

EXPORTS = sorted((Path(__file__).parents[1] / "data/affine").glob("*.onnx"))
NARROW_FLOATS = (
    *("FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ", "FLOAT8E8M0"),
    *("FLOAT6E2M3", "FLOAT6E3M2", "FLOAT4E2M1"),
)


def run_reference(model, inputs):
    evaluator = ReferenceEvaluator(model)
    return [evaluator.run(None, {"x": row})[0] for row in inputs]


@pytest.fixture
def outputs(kinkbound, tmp_path):
    def evaluate(model, inputs):
        (tmp_path / "model.onnx").write_bytes(model)
        np.save(tmp_path / "inputs.npy", inputs.reshape(len(inputs), -1))
        arguments = tmp_path / "model.onnx", "--inputs", tmp_path / "inputs.npy"
        return np.array(kinkbound.report("eval", *arguments)["outputs"])

    return evaluate


@pytest.fixture
def agrees(outputs):
    def check(model, shape, run=run_model):
        inputs = np.random.default_rng(0).normal(size=(3, *shape)).astype(np.float32)
        expected = np.reshape(run(model, inputs), (3, -1))
        tolerance = 1e-4 * (1 + np.abs(expected).max())
        np.testing.assert_allclose(outputs(model, inputs), expected, rtol=0, atol=tolerance)

    return check


@pytest.fixture
def refusal(kinkbound, tmp_path):
    def message(graph):
        (tmp_path / "model.onnx").write_bytes(graph.serialized())
        return kinkbound.refusal("certify", tmp_path / "model.onnx")

    return message


@pytest.mark.parametrize("seed", range(150))
def test_random_graphs(agrees, seed):
    graph = random_graph(seed)
    agrees(graph.serialized(), graph.input_shape)


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_exported_modules(agrees, path):
    axes = onnx.load(path).graph.input[0].type.tensor_type.shape.dim
    agrees(path.read_bytes(), [axis.dim_value or 1 for axis in axes])


def test_dense_layers_as_convolutions_with_weights_as_inputs(agrees):
    """The layout of MATLAB's exporter."""
    g = Graph((1, 2, 3, 3), opset=8)
    same = {"dilations": [1, 1], "group": 1, "pads": [0] * 4, "strides": [1, 1]}
    g.apply("Sub", g.weights(1, 2, 3, 3))
    g.apply("Conv", g.weights(5, 2, 3, 3), g.weights(5), kernel_shape=[3, 3], **same)
    g.apply("Relu")
    g.apply("Conv", g.weights(2, 5, 1, 1), g.weights(2), kernel_shape=[1, 1], **same)
    g.apply("Flatten", axis=1)
    model = onnx.load_from_string(g.serialized())
    model.ir_version = 3
    for tensor in g.stored:
        info = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        model.graph.input.insert(0, info)
    agrees(model.SerializeToString(), g.input_shape)


def test_channels_last_with_a_computed_reshape(agrees):
    """The layout of tf2onnx."""
    g = Graph((1, 6, 5, 2), opset=13)
    g.apply("Transpose", perm=[0, 3, 1, 2])
    g.apply("Conv", g.weights(3, 2, 3, 3), g.weights(3), strides=[2, 2], auto_pad="SAME_UPPER")
    g.apply("Relu")
    lengths = g.node("Gather", g.node("Shape", g.last), g.integers([0, 2, 3, 1]))
    lengths = g.node("Cast", lengths, to=TensorProto.INT32)
    batch = g.node("Squeeze", g.node("Slice", lengths, g.integers([0]), g.integers([1])))
    batch = g.node("Unsqueeze", batch, g.integers([0]))
    shape = g.node("Concat", batch, g.constant([27], np.int32), axis=0)
    g.apply("Transpose", perm=[0, 2, 3, 1])
    g.apply("Reshape", g.node("Cast", shape, to=TensorProto.INT64))
    g.apply("MatMul", g.weights(27, 2))
    agrees(g.serialized(), g.input_shape)


def test_a_fixed_batch_of_images_is_read_as_one(outputs):
    g = Graph((3, 2, 4, 4))
    g.apply("Conv", g.weights(4, 1, 2, 2), g.weights(4), group=2)
    g.apply("Relu")
    g.apply("AveragePool", kernel_shape=[2, 2])
    batch = g.random.normal(size=g.input_shape).astype(np.float32)
    expected = run_model(g.serialized(), [batch])[0].reshape(3, -1)
    np.testing.assert_allclose(outputs(g.serialized(), batch), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("op", "weights", "attributes"),
    [
        ("SpaceToDepth", None, {"blocksize": 2, "mode": "CRD"}),
        ("Conv", (2, 4, 2, 3), {"auto_pad": "SAME_LOWER", "dilations": [3, 2]}),
        ("ConvTranspose", (4, 1, 2, 2), {"strides": [3, 2], "output_padding": [2, 1]}),
        ("Einsum", None, {"equation": "a bii -> ib"}),
        ("Einsum", (4, 1), {"equation": "a...i, ...i"}),
        ("Einsum", (4, 3), {"equation": "abcd,cZ"}),
    ],
)
def test_cases_that_the_random_graphs_leave_out(agrees, op, weights, attributes):
    g = Graph((1, 4, 4, 4), opset=28, batched=False)
    g.apply(op, *([g.weights(*weights)] if weights else []), **attributes)
    agrees(g.serialized(), g.input_shape, run_reference)


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("name", [*NARROW_FLOATS, "INT4", "UINT4", "INT2", "UINT2"])
def test_every_code_of_a_narrow_type(outputs, name, raw):
    kind = getattr(TensorProto, name)
    bits = int(name.removeprefix("FLOAT").removeprefix("U").removeprefix("INT")[0])
    values = np.arange(2**bits, dtype=np.uint8).view(helper.tensor_dtype_to_np_dtype(kind))
    values = values[np.isfinite(values.astype(np.float64))]
    values = np.append(values, values[:1])  # an odd count leaves a byte half full
    stored = onnx.numpy_helper.from_array(values)
    if not raw:
        stored.int32_data.extend(values.view(np.uint8) if bits == 6 else stored.raw_data)
        stored.ClearField("raw_data")
    g = Graph((1, 1), opset=28)
    g.apply("Mul", g.node("DequantizeLinear", g.store(stored), g.constant(1)))
    assert outputs(g.serialized(), np.ones((1, 1))).tolist() == [values.astype(float).tolist()]


def test_dequantised_weights_are_rounded_as_a_runtime_rounds_them(outputs):
    g = Graph((1, 1))
    codes = np.int32([3, -7, 1001])
    g.apply("Mul", g.node("DequantizeLinear", g.constant(codes, np.int32), g.constant(0.1)))
    expected = codes.astype(np.float32) * np.float32(0.1)
    assert outputs(g.serialized(), np.ones((1, 1))).tolist() == [expected.tolist()]


ONE, PAIR, KERNEL = np.float32(1), np.ones(2, np.float32), np.ones((2, 2, 2), np.float32)
SAME_AND_DILATED = {"kernel_shape": [2], "dilations": [2], "auto_pad": "SAME_UPPER"}


@pytest.mark.parametrize(
    ("op", "constants", "attributes", "cause"),
    [
        ("LpPool", [], {"kernel_shape": [2]}, "not read"),
        ("GridSample", [ONE], {}, "not read"),
        ("QuantizeLinear", [ONE], {}, "not affine"),
        ("BatchNormalization", [PAIR] * 4, {"training_mode": 1}, "training"),
        ("BatchNormalization", [PAIR] * 3 + [-PAIR], {}, "not positive"),
        ("Conv", [KERNEL], {"group": 2}, "do not match"),
        ("Conv", [KERNEL], {"strides": [0]}, "'strides' holds 0"),
        ("Conv", [KERNEL], {"dilations": [9]}, "more than the padded input"),
        ("Conv", [KERNEL], {"auto_pad": "VALID", "pads": [1, 1]}, "keep one"),
        ("Conv", [KERNEL], {"auto_pad": "SAME_UPPER", "strides": [5]}, "runtimes disagree"),
        ("Conv", [KERNEL], {"pads": [2**26, 0]}, "limit"),
        ("Conv", [KERNEL], {"activation": "Relu"}, "'activation' is not read"),
        ("ConvTranspose", [KERNEL], {"output_shape": [9]}, "runtimes disagree"),
        ("AveragePool", [], {"kernel_shape": [1], "pads": [1, 0]}, "only padding"),
        *[(op, [], SAME_AND_DILATED, "runtimes disagree") for op in ("AveragePool", "MaxPool")],
        ("Resize", [PAIR[:0], np.float32([1, 1, 1.125])], {"mode": "linear"}, "runtimes disagree"),
        ("Pad", [[0] * 6], {"mode": "symmetric"}, "'mode'"),
        ("Pad", [[0, 0, 2**62, 0, 0, 2**62]], {}, "limit"),
        ("Slice", [[0], [1], [1], [0]], {}, "step is 0"),
        ("Slice", [[-1], [2**63 - 1], [2], [-1]], {}, "runtimes disagree"),
        ("Split", [[4]], {"axis": 2}, "cannot split"),
        ("Gather", [[5]], {"axis": 2}, "index 5"),
        ("Tile", [[2**20] * 3], {}, "limit"),
        ("Expand", [[-1, 1, 1]], {}, "negative"),
        ("ReduceSum", [[2, -1]], {}, "twice"),
        ("ReduceProd", [], {}, "must be a constant"),
        ("DepthToSpace", [], {"blocksize": 2}, "height and width"),
        ("Einsum", [], {"equation": "abc->ad"}, "new or repeated"),
        ("Einsum", [], {"equation": "a.c"}, "malformed"),
        ("Einsum", [], {"equation": "...c->c"}, "ellipsis"),
    ],
)
def test_refusals_name_the_node_and_the_cause(refusal, op, constants, attributes, cause):
    g = Graph((1, 2, 5))
    g.apply(op, *[g.constant(c, np.asarray(c).dtype) for c in constants], **attributes)
    message = refusal(g)
    assert f"node 'n0' (operator '{op}')" in message
    assert cause in message


def pooling_with_any_padding(g):
    g.apply(
        g.choice("AveragePool", "MaxPool"),
        kernel_shape=g.between(2, 3, 2),
        dilations=g.between(1, 2, 2),
        strides=g.between(1, 2, 2),
        auto_pad=g.choice("VALID", "SAME_UPPER", "SAME_LOWER"),
    )


def resizing_by_a_little(g):
    g.apply(
        "Resize",
        g.constant([]),
        g.constant([1, 1, g.choice(1, 1.0625, 1.125, 1.5), g.choice(1, 1.0625, 1.125)]),
        mode=g.choice("nearest", "linear"),
        nearest_mode=g.choice("round_prefer_floor", "floor", "ceil"),
        coordinate_transformation_mode=g.choice("half_pixel", "pytorch_half_pixel", "asymmetric"),
    )


@pytest.mark.parametrize("step", [pooling_with_any_padding, resizing_by_a_little])
def test_disputed_windows_are_refused_or_read_as_the_runtime_does(agrees, step):
    refused = 0
    for seed in range(40):
        g = Graph((1, 1, 6, 5), seed=seed)
        step(g)
        try:
            agrees(g.serialized(), g.input_shape)
        except AssertionError as error:
            assert "runtimes disagree" in str(error), seed
            refused += 1
    assert 0 < refused < 30


def test_old_batch_normalisation_shows_training_by_its_outputs(refusal):
    g = Graph((4, 2), opset=9)
    g.last = g.node("BatchNormalization", "x", *[g.constant(PAIR)] * 4, outputs=5)[0]
    assert "training" in refusal(g)


def sparse_layer(indices):
    g = Graph((1, 2))
    values = onnx.numpy_helper.from_array(np.float32([2, -3, 5]), "w")
    places = onnx.numpy_helper.from_array(np.int64(indices))
    g.sparse.append(helper.make_sparse_tensor(values, places, [2, 3]))
    g.apply("MatMul", "w")
    return g


@pytest.mark.parametrize("indices", [[1, 3, 5], [[0, 1], [1, 0], [1, 2]]])
def test_sparse_weights(outputs, indices):
    assert outputs(sparse_layer(indices).serialized(), np.eye(2)).tolist() == [
        [0, 2, 0],
        [-3, 0, 5],
    ]


def test_faulty_sparse_weights(refusal):
    assert "outside its shape" in refusal(sparse_layer([1, 3, 6]))
    assert "ascend" in refusal(sparse_layer([1, 3, 3]))
    assert "do not match" in refusal(sparse_layer([1, 3]))
