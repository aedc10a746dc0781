"""Graphs from the GraphBuilder against NumPy and closed forms."""

import pickle

import kinkbound as kb
import numpy as np
import pytest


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
