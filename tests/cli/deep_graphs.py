"""Random deep ONNX graphs: affine steps between activations, pooling and branches."""

import numpy as np
from affine_graphs import STEPS, random_input, window


def activation(g):
    plain = ("Relu", "Tanh", "Sigmoid", "Elu", "Selu", "LeakyRelu", "Softsign", "Softplus", "Abs")
    g.apply(g.choice(*plain))


def spelt_activation(g):
    z, one = g.last, g.constant(1)
    if g.choice(True, False):
        g.apply("Mul", g.node("Sigmoid", z))
    else:
        g.apply("Div", g.node("Add", g.node("Abs", z), one))


def clip(g):
    g.apply("Max", g.constant(-0.5))
    g.apply("Min", g.constant(1.5))


def branch(g):
    other = g.node("Mul", g.last, g.weights(g.shape[-1]))
    return g.node(g.choice("Relu", "Tanh"), g.node("Add", other, g.weights(g.shape[-1])))


def residual(g):
    g.apply(g.choice("Add", "Sub"), branch(g))


def concatenation(g):
    g.apply("Concat", branch(g), axis=g.between(0, g.rank - 1))


def sorted_pair(g):
    a, b = g.last, branch(g)
    g.last = g.node("Concat", g.node("Max", a, b), g.node("Min", b, a), axis=g.rank - 1)


def max_pool(g):
    if g.rank >= 3:
        attributes = window(g, dilates=False, pads_under_kernel=True)
        # Before opset 22, shape inference and the runtime disagree on ceil_mode.
        explicit = attributes.get("auto_pad") in (None, "NOTSET")
        g.apply(
            "MaxPool",
            ceil_mode=g.choice(0, 1) if g.opset >= 22 and explicit else None,
            **attributes,
        )


def reduce_extreme(g):
    if g.rank >= 3 and g.choice(True, False):
        g.apply("GlobalMaxPool")
    elif g.opset < 18:
        g.apply(g.choice("ReduceMax", "ReduceMin"), axes=[g.between(0, g.rank - 1)])


def top_k(g):
    axis = g.between(0, g.rank - 1)
    if g.opset >= 11 and g.shape[axis] <= 8:
        count = g.integers([g.between(1, g.shape[axis])])
        g.last = g.node("TopK", g.last, count, outputs=2, axis=axis, largest=g.choice(0, 1))[0]


def resize(g):
    if g.rank != 4:
        return
    mode, scales = g.choice("nearest", "linear"), [1, 1, *g.between(1, 3, 2)]
    if g.opset < 9:
        g.apply("Upsample", mode=mode, scales=[float(scale) for scale in scales])
    elif g.opset < 11:
        g.apply("Upsample" if g.opset == 9 else "Resize", g.constant(scales), mode=mode)
    else:
        way = g.choice("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
        rounding = g.choice("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
        lengths = g.integers([*g.shape[:2], *g.between(2, 8, 2)])
        by_size = mode == "linear" and g.choice(True, False)
        size = (g.constant([]), lengths) if by_size else (g.constant(scales),)
        attributes = {"coordinate_transformation_mode": way, "nearest_mode": rounding}
        g.apply("Resize", g.constant([]), *size, mode=mode, **attributes)


def scatter(g):
    if g.opset >= 11:
        depth = g.between(1, g.rank)
        place = g.between(0, np.array(g.shape[:depth]) - 1)
        taken = g.node("GatherND", branch(g), g.integers([[0] * depth]))
        g.apply("ScatterND", g.integers([place]), taken)


NONLINEAR = (
    *(activation, activation, spelt_activation, clip, residual, concatenation, sorted_pair),
    *(max_pool, max_pool, reduce_extreme, top_k, scatter),
)


def random_deep_graph(seed):
    g = random_input(seed)
    g.opset = max(g.opset, 8)  # Max and Min broadcast since then
    for _ in range(g.between(2, 4)):
        for steps in ((*STEPS, *[resize] * 6), NONLINEAR, NONLINEAR)[: g.between(2, 3)]:
            while not g.grow(g.choice(*steps)):
                pass
    return g
