"""Activations, heads and outputs of ONNX graphs, however they are spelt, against onnxruntime."""

import math

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

INPUTS, WIDTH = 3, 4
ROWS = np.random.default_rng(0).normal(size=(40, INPUTS)).astype(np.float32) * 3
SLOPES = [0.25, -0.5, 1, 0]
ROOT_TWO = math.sqrt(2)
GELU_SCALE = math.sqrt(2 / math.pi)
DOMAINS = {"ms": "com.microsoft", "ml": "ai.onnx.ml"}


def binary(op, swapped=False):
    return lambda self, other: self.graph.node(op, other, self) if swapped else self(op, other)


class Value:
    """A tensor of a graph. `z("Relu")` and `2 * z` add nodes."""

    def __init__(self, graph, name):
        self.graph, self.name = graph, name

    def __call__(self, op, *others, **attributes):
        return self.graph.node(op, self, *others, **attributes)

    def __neg__(self):
        return self("Neg")

    __add__, __radd__ = binary("Add"), binary("Add", True)
    __sub__, __rsub__ = binary("Sub"), binary("Sub", True)
    __mul__, __rmul__ = binary("Mul"), binary("Mul", True)
    __truediv__, __pow__ = binary("Div"), binary("Pow")
    __gt__, __lt__ = binary("Greater"), binary("Less")


class Graph:
    def __init__(self, folder):
        self.path = folder / "model.onnx"
        self.rows = folder / "rows.npy"
        np.save(self.rows, ROWS)
        self.nodes, self.weights = [], []
        self.random = np.random.default_rng(1)
        self.x = Value(self, "x")

    def name_of(self, operand):
        if operand is None or isinstance(operand, Value):
            return operand.name if operand else ""
        array = operand if isinstance(operand, np.ndarray) else np.array(operand, np.float32)
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def node(self, op, *operands, **attributes):
        prefix, _, op = op.rpartition(".")
        names, name = [self.name_of(o) for o in operands], f"{op}_{len(self.nodes)}"
        domain = DOMAINS.get(prefix, prefix)
        self.nodes.append(helper.make_node(op, names, [name], name, domain=domain, **attributes))
        return Value(self, name)

    def layer(self, value, inputs=INPUTS, outputs=WIDTH):
        weight = self.random.normal(size=(inputs, outputs)).tolist()
        return value("MatMul", weight) + self.random.normal(size=outputs).tolist()

    def network(self, activation, width=WIDTH, outputs=2):
        return self.layer(activation(self.layer(self.x)), width, outputs)

    def model(self, *outputs, opset=20, **fields):
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", INPUTS])
        ends = [onnx.ValueInfoProto(name=output.name) for output in outputs]
        versions = {"": opset, "com.microsoft": 1, "ai.onnx.ml": 1}
        return helper.make_model(
            helper.make_graph(self.nodes, "graph", [x], ends, self.weights),
            opset_imports=[helper.make_opsetid(*pair) for pair in versions.items()],
            ir_version=10,
            **fields,
        )

    def command(self, *outputs, **options):
        onnx.save(self.model(*outputs, **options), self.path)
        return "eval", self.path, "--inputs", self.rows

    def expected(self, output, opset=20):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        model = self.model(output, opset=opset).SerializeToString()
        values = onnxruntime.InferenceSession(model, options).run(None, {"x": ROWS})[0]
        return values.reshape(len(ROWS), -1)


@pytest.fixture
def graph(tmp_path):
    return Graph(tmp_path)


def assert_agrees(report, expected):
    np.testing.assert_allclose(report["outputs"], expected, atol=4e-6 * np.abs(expected).max())


def tanh_gelu(z, cube, scale=GELU_SCALE, cubic=0.044715):
    return 0.5 * z * (1 + (scale * (z + cubic * cube))("Tanh"))


def torch_softplus(z, threshold):
    return (z * 2 > threshold)("Where", z, (z * 2)("Softplus") / 2)


# The activation that is read, if it has a name; the spelling; the opset, if it matters.
SPELLINGS = [
    ("relu6", lambda z: z("Clip", min=0.0, max=6.0), 7),
    ("relu", lambda z: z("Clip", min=0.0), 10),
    ("hardtanh", lambda z: z("Clip", -1, 1), 11),
    ("pwl", lambda z: z("Clip", None, 2)),
    ("relu", lambda z: z("Clip", 0, math.inf)),
    ("relu", lambda z: z.graph.node("Max", 0, z), 8),
    ("relu6", lambda z: z("Relu")("Min", 6)),
    ("relu6", lambda z: z("Relu")("Identity")("Clip", -3, 6)),
    ("relu6", lambda z: z("Min", 6)("Relu")),
    ("relu6", lambda z: (z + 3)("Clip", 0, 6) / 6),
    ("relu6", lambda z: z("Relu") - (z - 6)("Relu")),
    ("leaky_relu:0.25", lambda z: z("Max", 0.25 * z)),
    ("leaky_relu:0.25", lambda z: (z > 0)("Where", z, 0.25 * z)),
    ("leaky_relu:0.25", lambda z: (z < 0)("Not")("Where", z, z / 4)),
    ("leaky_relu:0.25", lambda z: z("Relu") - 0.25 * (-z)("Relu")),
    ("relu", lambda z: z * (z > 0)("Cast", to=TensorProto.FLOAT)),
    ("relu", lambda z: (z + z("Abs")) / 2),
    ("abs", lambda z: z("Max", -z)),
    ("abs", lambda z: z("IsNaN")("Where", 1, z("Abs"))),
    ("abs", lambda z: z * z("Sign")),
    ("", lambda z: z("PRelu", SLOPES)),
    ("", lambda z: z("Max", SLOPES)),
    ("", lambda z: z("Relu") + SLOPES * z("Min", 0)),
    ("pwl", lambda z: z("HardSigmoid", alpha=-0.3)),
    ("pwl", lambda z: (z("Abs") - 1)("Abs")("LeakyRelu")("Min", 2)),
    ("pwl", lambda z: z("Mean", z("Relu"), z("Clip", -1, 1))),
    ("relu", lambda z: z("Max", z.graph.layer(z.graph.x))),
    ("", lambda z: z("Min", z.graph.layer(z.graph.x))),
    ("", lambda z: z("Relu") + z("Tanh") + z("Sigmoid")),
    ("", lambda z: z.graph.node("Where", np.array([1, 0, 0, 1], bool), z("Relu"), z("Tanh"))),
    ("silu", lambda z: z("Sigmoid") * z),
    ("silu", lambda z: z * (1.702 * z)("Sigmoid")),
    ("silu", lambda z: z * (-z)("Tanh")),
    ("silu", lambda z: z("Swish", alpha=1.5), 24),
    ("silu", lambda z: z("ms.QuickGelu")),
    ("gelu", lambda z: z("Gelu") + z),
    ("gelu", lambda z: z * ((z / ROOT_TWO)("Erf") + 1) * 0.5, 9),
    ("gelu", lambda z: (0.5 * z) * (1 + (z * (1 / ROOT_TWO))("Erf"))),
    ("gelu", lambda z: z * (0.5 * (1 - (-z / z.graph.node("Sqrt", 2))("Erf")))),
    ("gelu", lambda z: z("ms.Gelu")),
    ("gelu", lambda z: z("ms.BiasGelu", SLOPES)),
    # These two are no plain GELU, but are one with other weights.
    ("gelu", lambda z: z * ((z / 1.5)("Erf") + 1) * 0.5),
    ("gelu", lambda z: z * ((z / ROOT_TWO)("Erf") + 0.9)),
    ("gelu_tanh", lambda z: z("Gelu", approximate="tanh")),
    ("gelu_tanh", lambda z: tanh_gelu(z, z**3)),
    ("gelu_tanh", lambda z: tanh_gelu(z, z * z * z)),
    ("gelu_tanh", lambda z: z / 2 * (1 + (z * 0.7978845608 * (1 + 0.044715 * z * z))("Tanh"))),
    ("gelu_tanh", lambda z: z("ms.FastGelu", SLOPES)),
    ("elu:0.5", lambda z: z("Elu", alpha=0.5)),
    ("elu:0.5", lambda z: (z > 0)("Where", z, 0.5 * (z("Exp") - 1))),
    ("elu:0.5", lambda z: z("Relu") + 0.5 * (z("Min", 0)("Exp") - 1)),
    ("elu:1.67", lambda z: z("Selu")),
    ("elu", lambda z: z("Celu", alpha=0.7)),
    ("softplus", lambda z: (z * 3)("Softplus") / 3),
    ("softplus", lambda z: torch_softplus(z, 20)),
    ("sigmoid", lambda z: 2 * (SLOPES * z)("Sigmoid") - 1),
]


@pytest.mark.parametrize("case", SPELLINGS)
def test_a_spelling_is_read_as_the_function_that_it_computes(kinkbound, graph, case):
    name, spelling, opset = (*case, 20)[:3]
    output = graph.network(spelling)
    report = kinkbound.report(*graph.command(output, opset=opset))
    assert_agrees(report, graph.expected(output, opset))
    assert not any("logits" in line for line in report["assumptions"])
    if name:
        assert report["network"]["activation"].startswith(name)
        assert report["network"]["width"] == WIDTH


@pytest.mark.parametrize(
    "spelling",
    [
        lambda z: tanh_gelu(z, z**3, cubic=0.0447),
        lambda z: tanh_gelu(z, z**3, scale=0.8),
        lambda z: tanh_gelu(z, z**2),
        lambda z: tanh_gelu(z, z**3 + 0.001),
        lambda z: (z + 1) * z("Sigmoid"),
        lambda z: z * z("HardSigmoid"),
        lambda z: z * z.graph.layer(z.graph.x)("Sigmoid"),
        lambda z: z * z("Softplus")("Tanh"),
    ],
)
def test_a_near_miss_is_read_as_a_product(kinkbound, graph, spelling):
    output = graph.network(spelling)
    report = kinkbound.report(*graph.command(output))
    assert_agrees(report, graph.expected(output, 20))
    assert report["network"]["depth"] > 1


@pytest.mark.parametrize(
    ("spelling", "op", "cause"),
    [
        (lambda z: z * ((z / ROOT_TWO + 1e-6)("Erf") + 1), "Erf", "none of the activations"),
        (lambda z: z("Relu") * (z("Erf") + 1), "Erf", "none of the activations"),
        (lambda z: z("Erf"), "Erf", "none of the activations"),
        (lambda z: torch_softplus(z, 2), "Greater", "jumps"),
        (lambda z: (z > 1)("Where", z, z("Exp") - 1), "Greater", "jumps"),
        (lambda z: (z > 1)("Where", z, 0), "Greater", "jumps"),
        (lambda z: z("Equal", 0)("Where", 1, z), "Equal", "jumps"),
        (lambda z: z("Sign"), "Sign", "jumps"),
        (lambda z: z("Floor"), "Floor", "constant"),
        (lambda z: z("ThresholdedRelu"), "ThresholdedRelu", "not read"),
    ],
)
def test_other_functions_are_refused_by_node(kinkbound, graph, spelling, op, cause):
    message = kinkbound.refusal(*graph.command(graph.network(spelling)))
    assert f"node '{op}_" in message
    assert f"operator '{op}'" in message
    assert cause in message


@pytest.mark.parametrize(
    "spelling",
    [
        lambda z: z("Tanh")("Abs"),
        lambda z: z("Relu")("Tanh"),
        lambda z: z("Relu")("Max", z.graph.layer(z.graph.x)),
        lambda z: (h := z("Relu")) * h("Sigmoid"),
        lambda z: (h := z("Tanh"))("Relu") + h("Min", 0)("Exp") - 1,
    ],
)
def test_two_activations_in_a_row_are_two_hidden_layers(kinkbound, graph, spelling):
    output = graph.network(spelling)
    report = kinkbound.report(*graph.command(output))
    assert_agrees(report, graph.expected(output))
    assert report["network"]["depth"] == 2
    assert "2 hidden layers" in kinkbound.refusal("canon", graph.path)


def test_random_chains_of_kinked_steps_are_one_layer(kinkbound, graph):
    random = np.random.default_rng(2)
    steps = [
        lambda a, b, c: a("Max", b) + c,
        lambda a, b, c: a("Min", c) - b,
        lambda a, b, c: (a * c)("Abs"),
        lambda a, b, c: a("PRelu", c) + b,
        lambda a, b, c: (a > b)("Where", a, b + c * (a - b)),
    ]

    def chain(z):
        values = [z, z("Relu")]
        for step in random.choice(steps, 4):
            values.append(step(values[-1], random.choice(values), random.normal(size=4).tolist()))
        return values[-1]

    for _ in range(8):
        output = graph.network(chain)
        report = kinkbound.report(*graph.command(output))
        assert_agrees(report, graph.expected(output))
        assert report["network"]["width"] <= WIDTH


@pytest.mark.parametrize(
    ("spelling", "assumed"),
    [
        (lambda z: z("Relu")("Min", 6), None),
        (lambda z: z("Max", 0.1 * z), None),
        (lambda z: z * z("Sigmoid"), None),
        (lambda z: z * ((z / ROOT_TWO)("Erf") + 1), "float64"),
        (lambda z: tanh_gelu(z, z**3), "taken as 0.044715"),
        (lambda z: torch_softplus(z, 20), "threshold"),
    ],
)
def test_only_inexact_readings_carry_an_assumption(kinkbound, graph, spelling, assumed):
    lines = kinkbound.report(*graph.command(graph.network(spelling)))["assumptions"]
    assert any(assumed in line for line in lines) if assumed else lines == []


def test_crelu_and_a_layer_with_no_output_layer(kinkbound, graph):
    z = graph.layer(graph.x("ml.Scaler", offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, 0.1]))
    output = z("Relu")("Concat", (-z)("Relu"), axis=1)
    report = kinkbound.report(*graph.command(output))
    assert_agrees(report, graph.expected(output))
    assert report["network"]["width"] == 2 * WIDTH


def test_arithmetic_on_constants(kinkbound, graph):
    a, b = (graph.node("Identity", np.array(v)) for v in ([7, -7, 7, -8], [2, 2, -3, -3]))
    real = graph.node("Identity", [2.5, -2.5, 9, 0.3])
    integers = [a / b, a("Mod", b), a("Mod", b, fmod=1), a ** np.array(2), a("Max", b)]
    integers += [a("Equal", np.array(7))("Where", a, b), a("Clip", np.array(0)), a("Min", b)]
    reals = [real("Floor"), real("Ceil"), real("Abs")("Sqrt"), real("Reciprocal"), real("Exp")]
    reals += [real("Mean", real("Relu")), real("Mod", 2, fmod=1), real("Sign"), real("Tanh")]
    z = graph.layer(graph.x)
    parts = [z + value("Cast", to=TensorProto.FLOAT) for value in integers + reals]
    output = graph.node("Concat", *parts, axis=1)
    assert_agrees(kinkbound.report(*graph.command(output)), graph.expected(output))


def two_classes(logit, one=1):
    p = logit("Sigmoid")
    return (one - p)("Concat", p, axis=1)


def labels(scores):
    index = scores("ArgMax", axis=1)
    return scores.graph.node("ml.ArrayFeatureExtractor", np.array([3, 5]), index)("Identity")


@pytest.mark.parametrize(
    ("outputs", "head"),
    [
        (lambda y: [y("Tanh")], "Tanh"),
        (lambda y: [y("Relu")("LogSoftmax")], "Relu and LogSoftmax"),
        (lambda y: [y("Transpose")("Softmax", axis=0)("Transpose")("Flatten")], "Softmax"),
        (lambda y: [y, y("Softmax")], "Softmax"),
        (lambda y: [y("Sigmoid"), y], "Sigmoid"),
        (lambda y: [labels(y)], "ArgMax"),
        (lambda y: [labels(p := two_classes(y)), p("ml.ZipMap")], "Sigmoid and ZipMap"),
    ],
)
def test_a_head_is_left_out_and_named(kinkbound, graph, outputs, head):
    logits = graph.network(lambda z: z("Tanh"), outputs=1)
    expected = graph.expected(logits)
    report = kinkbound.report(*graph.command(*outputs(logits)), "--head", "drop")
    assert_agrees(report, expected)
    assert f"trailing {head} left out" in report["assumptions"][0]


def test_what_only_resembles_a_head_is_none(kinkbound, graph):
    logits = graph.network(lambda z: z("Relu"))
    output = two_classes(logits, one=2)
    assert_agrees(kinkbound.report(*graph.command(output)), graph.expected(output))
    assert "2 outputs" in kinkbound.refusal(*graph.command(logits, logits * 2))
    assert "2 outputs" in kinkbound.refusal(*graph.command(logits, labels(-logits)))
