"""ONNX operators that normalise, multiply or recur, compared with onnxruntime."""

import numpy as np
import pytest
from affine_graphs import Graph
from test_onnx_deep import agrees, evaluate, path  # noqa: F401


def recurrent(op, gates, direction="forward", **attributes):
    def build(g):
        ways = 2 if direction == "bidirectional" else 1
        stored = [g.weights(ways, 3 * gates, 6), g.weights(ways, 3 * gates, 3)]
        first = [g.weights(ways, 4, 3) for _ in range(2 if op == "LSTM" else 1)]
        g.apply("Concat", g.node("Tanh", g.last), axis=0)
        results = g.node(
            op,
            *(g.last, *stored, g.weights(ways, 6 * gates), "", *first),
            outputs=1 + len(first),
            hidden_size=3,
            direction=direction,
            **attributes,
        )
        rows = [g.node("Reshape", result, g.integers([1, -1])) for result in results]
        g.last = g.node("Concat", *rows, axis=1)

    return build


def attention(g, **attributes):
    keys = g.node("Slice", g.node("Tanh", g.last), *map(g.integers, ([0], [3], [2])))
    mask = [] if attributes else [g.constant(np.tri(4, k=1), bool)]
    g.apply("Attention", keys, keys, *mask, q_num_heads=2, kv_num_heads=1, **attributes)


def times_entries(g, constant):
    g.apply("Mul", g.node("Reshape", constant, g.integers([6])))


def transposed_softmax(g):
    g.apply("Softmax", axis=2)
    g.apply("Transpose", perm=[0, 2, 1])


STEPS = {
    "layer norm": lambda g: g.apply("LayerNormalization", g.weights(4, 6), axis=1),
    "rms norm": lambda g: g.apply("RMSNormalization", g.weights(6), epsilon=0.1),
    "group norm": lambda g: g.apply("GroupNormalization", g.weights(4), g.weights(4), num_groups=2),
    "instance norm": lambda g: g.apply("InstanceNormalization", g.weights(4), g.weights(4)),
    "norm of constants": lambda g: g.apply(
        "Mul", g.node("InstanceNormalization", g.weights(1, 4, 6), g.weights(4), g.weights(4))
    ),
    "determinants": lambda g: g.apply("Mul", g.node("Det", g.weights(6, 3, 3))),
    "spectra": lambda g: times_entries(g, g.node("DFT", g.weights(1, 4, 1), onesided=1)),
    "signals": lambda g: times_entries(
        g, g.node("DFT", g.weights(2, 1, 2), g.integers(3), g.integers(0), inverse=1)
    ),
    "pooled constants": lambda g: times_entries(
        g, g.node("MaxPool", g.weights(1, 1, 3, 4), kernel_shape=[2, 2])
    ),
    "largest constants": lambda g: times_entries(g, g.node("GlobalMaxPool", g.weights(1, 6, 3))),
    "unit vectors": lambda g: g.apply("LpNormalization", axis=1),
    "shares": lambda g: g.apply("LpNormalization", p=1),
    **{
        op: lambda g, op=op: g.apply(op, g.integers([1]))
        for op in ("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp")
    },
    **{op: lambda g, op=op: g.apply(op) for op in ("Sin", "Exp", "HardSwish", "Mish")},
    "powers": lambda g: g.apply("Pow", g.constant([0, 1, 2, 3, 4, -1])),
    "power of a constant": lambda g: setattr(g, "last", g.node("Pow", g.constant(1.5), g.last)),
    "tanh of a square": lambda g: setattr(g, "last", g.node("Tanh", g.node("Mul", "x", "x"))),
    "softmax across rows": lambda g: g.apply("Softmax", axis=1),
    "transposed softmax": transposed_softmax,
    "attention": attention,
    "causal attention": lambda g: attention(g, is_causal=1, scale=0.3),
    "lstm": recurrent("LSTM", 4, "bidirectional"),
    "gru": recurrent("GRU", 3, "reverse"),
    "gru that resets after": recurrent("GRU", 3, linear_before_reset=1),
    "rnn": recurrent("RNN", 1, activations=["Relu"]),
}


@pytest.mark.parametrize("name", STEPS)
def test_operators(agrees, name):  # noqa: F811
    g = Graph((1, 4, 6), opset=23, batched=False)
    STEPS[name](g)
    agrees(g)


def test_an_old_softmax_takes_all_later_axes(agrees):  # noqa: F811
    g = Graph((1, 2, 3, 4), opset=11)
    g.apply("Softmax", axis=2)
    agrees(g)
    g.apply("Sin")
    agrees(g)


def test_one_row_of_a_fixed_batch(evaluate):  # noqa: F811
    g = Graph((5, 4))
    g.apply("LpNormalization")
    np.testing.assert_allclose(evaluate(g, [[3, 0, 4, 0]])["outputs"], [[0.6, 0, 0.8, 0]])


@pytest.mark.parametrize(("after", "word"), [("Identity", "--head"), ("Sin", "--input-shape")])
def test_a_softmax_along_an_open_batch_is_refused(kinkbound, path, after, word):  # noqa: F811
    g = Graph((1, 4))
    g.apply("Softmax", axis=0)
    g.apply(after)
    assert word in kinkbound.refusal("certify", path(g))
