"""Every route from PyTorch reads the same operators, and tells a batch from any other axis."""

from pathlib import Path

import kinkbound as kb
import numpy as np
import pytest
import torch
from torch_programs import (
    IMAGE,
    PROGRAMS,
    SEQUENTIALS,
    model_of,
    module_of,
    random_tensor,
    sequential_of,
)

pytestmark = pytest.mark.filterwarnings("ignore")

ROUTES = ("live", "traced", "scripted", "exported")
RELEASED = np.load(Path(__file__).parents[1] / "data/torch_routes/0.2.0.npz")


def inputs(*shape):
    return random_tensor(np.random.default_rng(1), *shape)


def assert_outputs(graph, x, expected):
    found = graph(x.reshape(-1, graph.inputs))
    np.testing.assert_allclose(found, expected.detach().reshape(len(found), -1), 1e-9, 1e-9)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_operators(tmp_path, name, route):
    x = inputs(3, *IMAGE)
    model = model_of(PROGRAMS[name], route, tmp_path / "model", x)
    shape = IMAGE if route in ("live", "scripted") else None
    graph = kb.load_graph(model, input_shape=shape)
    assert graph.inputs == 48
    assert_outputs(graph, x, module_of(PROGRAMS[name])(x))


@pytest.mark.parametrize("name", SEQUENTIALS)
def test_pickled_modules(tmp_path, name):
    module, shape = sequential_of(name)
    torch.save(module, tmp_path / "model.pt")
    graph = kb.load_graph(tmp_path / "model.pt", input_shape=shape)
    assert_outputs(graph, x := inputs(3, *shape), module(x))


@pytest.mark.parametrize("key", RELEASED)
def test_certificates_of_the_last_release_verify(tmp_path, key):
    (route, name), model, shape = key.split(": "), tmp_path / "model.pt", IMAGE
    if route == "pickled":
        module, shape = sequential_of(name)
        torch.save(module, model)
    else:
        model = model_of(PROGRAMS[name], route, model, inputs(3, *IMAGE))
    assert kb.verify(model, RELEASED[key].tobytes(), input_shape=shape).upper > 0


HIDDEN = "h = F.linear(x, self.square).relu(); "
#: Each takes a sequence of vectors with no batch axis, and would also run with one.
SEQUENCES = [
    "h[-1] - h[0]",
    "h[-1]",
    "h[-2:]",
    "h - h.mean(0)",
    "h.cumsum(0)",
    "h.flip(0)",
    "h / h.size(0)",
    "h + (h.roll(1, 0) - 1000).relu()",
    "h.flip(0).reshape(24)",
]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("program", SEQUENCES)
def test_a_first_axis_that_is_no_batch(tmp_path, program, route):
    x = inputs(4, 6)
    if route in ("traced", "exported") and "size" in program:
        program = "h * torch.arange(4)[:, None]"
    model = model_of(HIDDEN + program, route, tmp_path / "model", x)
    shape = (4, 6) if route in ("live", "scripted") else None
    graph = kb.load_graph(model, input_shape=shape)
    for scale in (1, 1000):
        assert_outputs(graph, scale * x, module_of(HIDDEN + program)(scale * x))


class Dense(torch.nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.layer, self.rest = torch.nn.Linear(6, 6).double(), forward

    def forward(self, x):
        return self.rest(self.layer(x).relu())


@pytest.mark.parametrize(
    "program", ["h[-1] - h[0]", "h - h.mean(0)", "h[:, -1] - h[:, 0]", "h.sum(1)"]
)
def test_a_shape_that_would_be_a_guess(tmp_path, program):
    scripted = model_of(HIDDEN + program, "scripted", tmp_path / "model", None)
    for model in (scripted, Dense(eval("lambda h: " + program))):
        with pytest.raises(kb.InputError, match="`input_shape`"):
            kb.load_graph(model)


@pytest.mark.parametrize("program", ["h", "h.t().contiguous().t()", "h.flatten(1)", "h.sum(-1)"])
def test_a_vector_needs_no_shape(tmp_path, program):
    scripted = model_of(HIDDEN + program, "scripted", tmp_path / "model", None)
    for model in (scripted, Dense(eval("lambda h: " + program))):
        assert kb.load_graph(model).inputs == 6


def test_the_slope_between_two_steps_of_a_sequence():
    module = Dense(lambda h: h[-1] - h[0])
    with torch.no_grad():
        module.layer.weight.copy_(torch.eye(6))
    result = kb.certify(module, input_shape=(3, 6), time_limit=5)
    assert 1.4 < result.lower <= np.sqrt(2) <= result.upper


@pytest.mark.parametrize("route", ["traced", "scripted"])
@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("y = x.clone(); torch.erf(x, out=y); y", "'erf'"),
        ("y = x.clone(); y.atan_(); y", "'atan_'"),
        ("x[:, x.max(1)[1]]", "places of maxima"),
        ("x.long().double()", "integers"),
        ("x * (self.row * 0 + 0.7).float().mul(10).floor()", "width of its floats"),
        ("x * (x > 0)", "'gt'"),
        ("y = x.clone(); y.view(-1).masked_fill_(y.view(-1) > 0, 0.0); y", "'gt'"),
    ],
)
def test_refusals(tmp_path, program, cause, route):
    with pytest.raises(kb.InputError, match=cause):
        kb.load_graph(model_of(program, route, tmp_path / "model", inputs(6, 6)), input_shape=(6,))


def test_batch_norm_does_not_broadcast(tmp_path):
    program = "F.batch_norm(x, self.row, self.row.abs())"
    model = model_of(program, "scripted", tmp_path / "model", None)
    assert kb.load_graph(model).inputs == 6
    with pytest.raises(kb.InputError, match="6 channels"):
        kb.load_graph(model, input_shape=(1,))


SCRIPTS = [
    "a, b = x, x.relu()\n    for _ in range(3):\n        a, b = b, a + b; a",
    "n = 0\n    while n < x.size(1) // 2:\n        x, n = x.tanh() @ self.square.T, n + 2; x",
    (
        "y = x\n    for n in range(5, 0, -2):\n        if n == 1:\n"
        "            break\n        y = y.roll(n, 1) + y; y"
    ),
    "print('mean', x.mean(), float(x.std())); x.abs()",
    (
        "mask = torch.tensor([True, False, True, True, False, False]); x[:, mask] + "
        "x[:, self.mask][:, 1:]"
    ),
    "y = x.relu()\n    with torch.no_grad():\n        y = y + self.row; y",
    "parts = {'a': x.relu(), 'b': x}; parts['c'] = x.tanh(); parts['a'] - parts['c']",
    "y = torch.ones_like(x); torch.ones(x.size(), out=y); torch.cumsum(x, 1, out=y); y",
    (
        "x + torch.zeros(6, dtype=x.dtype, device=x.device) + self.mask.sum() + (self.mask + "
        "self.mask)"
    ),
]


@pytest.mark.parametrize("program", SCRIPTS)
def test_scripted_statements(tmp_path, program):
    model = model_of(program, "scripted", tmp_path / "model", None)
    graph = kb.load_graph(model, input_shape=(6,))
    assert_outputs(graph, x := inputs(3, 6), module_of(program)(x))
