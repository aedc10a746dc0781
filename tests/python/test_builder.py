"""Graphs from the GraphBuilder against NumPy and closed forms."""

import pickle

import kinkbound as kb
import numpy as np
import pytest
from scipy import special


def test_each_step_against_numpy():
    random = np.random.default_rng(0)
    first, bias, last, rows = (random.normal(size=s) for s in [(3, 3), 3, (2, 6), (5, 3)])
    builder = kb.GraphBuilder(3)
    x = builder.input()
    hidden = builder.activate(builder.dense(x, first, bias), ["relu", "tanh", "abs"])
    joined = builder.concatenate([builder.add(x, hidden), builder.maximum(x, hidden)])
    graph = builder.finish(builder.dense(joined, last))
    z = rows @ first.T + bias
    h = np.column_stack([z[:, 0].clip(0), np.tanh(z[:, 1]), abs(z[:, 2])])
    expected = np.hstack([rows + h, np.maximum(rows, h)]) @ last.T
    assert joined.size == 6
    for each in (graph, pickle.loads(pickle.dumps(graph))):
        np.testing.assert_allclose(each(rows), expected)


def test_the_constant_of_a_residual_step():
    builder = kb.GraphBuilder(1)
    x = builder.input()
    result = kb.certify(
        builder.finish(builder.add(x, builder.activate(builder.dense(x, [[2]]), "relu")))
    )
    assert 2.99 < result.lower <= 3 <= result.upper < 3.01


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda b, x: b.dense(x, [[1, 2, 3]]), "'first' takes 3 values"),
        (lambda b, x: b.dense(x, [[1, np.nan]]), "NaN"),
        (lambda b, x: b.dense(x, [1, 2]), "must be a matrix"),
        (lambda b, x: b.dense(x, [[1, 2]], [1, 2]), "one entry for each"),
        (lambda b, x: b.activate(x, "mish"), "mish"),
        (lambda b, x: b.concatenate([]), "no values"),
        (lambda b, x: b.add(x, kb.GraphBuilder(2).input()), "this builder"),
    ],
)
def test_refusals(step, cause):
    builder = kb.GraphBuilder(2)
    builder.name("first")
    with pytest.raises(kb.InputError, match=cause):
        step(builder, builder.input())


def test_each_coupled_step_against_scipy():
    rows = np.random.default_rng(1).normal(size=(5, 4))
    builder = kb.GraphBuilder(4)
    x = builder.input()
    sine, first = builder.activate(x, "sin"), builder.dense(x, np.eye(4)[:1])
    pairs = rows.reshape(5, 2, 2)
    lengths = np.linalg.norm(pairs, axis=2, keepdims=True)
    i, f, _, o = special.expit(rows).T
    steps = [
        (builder.multiply(x, sine), rows * np.sin(rows)),
        (
            builder.sum_products(x, first, 1, [[0, 2, 0], [0, 3, 0]]),
            rows[:, 2:].sum(1) * rows[:, 0],
        ),
        (builder.normalise(x, 2, 0.5), pairs / np.sqrt(lengths**2 + 0.5)),
        (builder.direction(x, 2, 1), pairs / lengths.clip(1)),
        (builder.length(x, 2), lengths),
        (builder.softmax(x, 2), special.softmax(pairs, axis=2)),
        (builder.log_softmax(x, 4), special.log_softmax(rows, axis=1)),
        (builder.log_sum_exp(x, 2), special.logsumexp(pairs, axis=2)),
        (builder.lstm_output(x, first), o * np.tanh(f * rows[:, 0] + i * np.tanh(rows[:, 2]))),
    ]
    graph = builder.finish(builder.concatenate([value for value, _ in steps]))
    expected = np.hstack([values.reshape(5, -1) for _, values in steps])
    copy = pickle.loads(pickle.dumps(graph))
    for each in (graph, copy):
        np.testing.assert_allclose(each(rows), expected)
    result = kb.certify(graph, domain=kb.Box(0.4, 0.5), certificate=True)
    assert kb.verify(copy, result.certificate).upper == result.upper


def test_a_group_or_product_that_does_not_fit_is_refused():
    builder = kb.GraphBuilder(4)
    x = builder.input()
    for step, cause in [
        (lambda: builder.softmax(x, 3), "groups of 3"),
        (lambda: builder.normalise(x, 2, -1), "epsilon"),
        (lambda: builder.sum_products(x, x, 1, [[0, 4, 0]]), "does not exist"),
        (lambda: builder.sum_products(x, x, 1, [[0.5, 0, 0]]), "whole numbers"),
        (lambda: builder.lstm_output(x, x), "four for each"),
    ]:
        with pytest.raises(kb.InputError, match=cause):
            step()


@pytest.mark.parametrize("seed", range(24))
def test_a_first_layer_of_squares_on_a_ball_of_many_inputs(seed):
    # Only such layers get the curved form. The sum of weighted squares is x' A x, whose gradient
    # 2 A x is longest on the rim.
    random = np.random.default_rng(seed)
    rank, radius = [1, 3, 20][seed % 3], 10.0 ** -(seed % 4)
    weight = random.normal(size=(40, rank)) @ random.normal(size=(rank, 20))
    signs = random.choice([-1, 1], (1, 40)) if seed % 2 else np.ones((1, 40))
    sizes, directions = np.linalg.eigh(weight.T * signs @ weight)
    steepest = abs(sizes).argmax()
    builder = kb.GraphBuilder(20)
    squares = builder.activate(builder.dense(builder.input(), weight), "square")
    graph = builder.finish(builder.dense(squares, signs))
    ball = kb.Ball(radius, directions[:, steepest])
    result = kb.certify(graph, domain=ball, quick=True, certificate=True)
    constant = 2 * abs(sizes[steepest]) * (1 + radius)
    assert result.lower * (1 - 1e-12) <= constant <= result.upper * (1 + 1e-12)
    assert kb.verify(graph, result.certificate).upper == result.upper
