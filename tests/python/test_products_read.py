"""Products, normalisation, attention and recurrent layers, by every route, against PyTorch."""

import pickle
import re

import kinkbound as kb
import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn
from torch.jit._script import script
from torch.jit._trace import trace
from torch_programs import IMAGE, model_of, module_of, random_tensor

pytestmark = pytest.mark.filterwarnings("ignore")

CENTRE = "u = x - x.mean(3, True); "
#: Each with the kinds of node that it must become.
PROGRAMS = {
    "gate": ("x[:, :1] * x.tanh()", "products tanh"),
    "square": ("(0.5 * x) * x", "square"),
    "silu": ("(2 * x).sigmoid() * x", "silu"),
    "matrices": ("x @ x.flip(1).transpose(2, 3)", "products"),
    "einsum": ("torch.einsum('bchw,bdhv->bwv', [x, x.flip(3)])", "products"),
    "quotient": ("x / (2 + x.cos())", "cos products reciprocal"),
    "functions": ("(x.exp() + x.sin() + 2).log().sqrt()", "exp log sin sqrt"),
    "powers": (
        "x**3 + (x + 5) ** -2 + (x + 5) ** 0.3",
        "exp log products reciprocal square square",
    ),
    "layer norm": ("F.layer_norm(x, [6], self.row, self.row)", "normalise"),
    "spelt layer norm": (CENTRE + "u / (u.pow(2).mean(3, True) + 1e-3).sqrt()", "normalise"),
    "variance": (CENTRE + "u * (x.var([3], False, True) + 1e-3).rsqrt()", "normalise"),
    "mean squares": (
        "m = x.mean(3, True); v = ((x * x).mean(3, True) - m * m).relu(); "
        "(x - m) * ((v + 1e-3).rsqrt() * self.row)",
        "normalise",
    ),
    "spelt rms norm": ("x * ((x * x).mean(2, True) + 1e-3).rsqrt()", "normalise"),
    "group norm": ("F.group_norm(x.transpose(1, 3), 2, self.row, self.row)", "normalise"),
    "instance norm": ("F.instance_norm(x, None, None, self.row[:2], self.row[2:4])", "normalise"),
    "direction": ("F.normalize(x, 2.0, 2, 3.0)", "direction"),
    "length": ("x.norm(2, 2) + (x * x).sum(2).add(1).sqrt()", "length length"),
    "near misses": ("x.flip(1) / ((x * x).sum(3, True) + 1).sqrt()", "length products reciprocal"),
    "softmax": ("x.softmax(2) + x.log_softmax(1)", "log_sum_exp softmax"),
    "spelt softmax": ("e = (x - x.amax(3, True)).exp(); 2 * e / e.sum(3, True)", "softmax"),
    "last softmax": ("x.tanh().softmax(2)", "softmax tanh"),
    "last log-softmax": ("x.tanh().log_softmax(1)", "log_sum_exp tanh"),
    "attention": (
        "F.scaled_dot_product_attention(x, x.flip(1), x.flip(2))",
        "products products softmax",
    ),
    "causal": (
        "F.scaled_dot_product_attention(x, x.flip(1), x, None, 0.0, True)",
        "products products softmax softmax softmax",
    ),
    "masked": ("x.masked_fill(~self.mask, float('-inf')).softmax(3) * 2", "softmax"),
}


def inputs(*shape):
    return random_tensor(np.random.default_rng(1), *shape)


def assert_outputs(graph, x, expected, tolerance=1e-9):
    found = graph(x.reshape(len(x), -1))
    np.testing.assert_allclose(found, expected.detach().reshape(len(x), -1), tolerance, tolerance)


def kinds(graph):
    rules = [rule for _, _, rule, _ in graph._model.nodes() if rule]
    names = [rule if isinstance(rule, str) else rule[0] for rule in rules]
    return " ".join(sorted(name.split(":")[0] for name in names))


def as_onnx(module, example, path, opset=17, **options):
    torch.onnx.export(module, example, path, dynamo=False, opset_version=opset, **options)
    return path


@pytest.mark.parametrize("route", ["live", "traced", "scripted", "exported", "onnx"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(tmp_path, name, route):
    (program, expected_kinds), x = PROGRAMS[name], inputs(3, *IMAGE)
    if route == "onnx":
        model = as_onnx(module_of(program), (x[:1],), tmp_path / "model.onnx")
    else:
        model = model_of(program, route, tmp_path / "model", x)
    graph = kb.load_graph(model, input_shape=IMAGE if route in ("live", "scripted") else None)
    assert_outputs(graph, x, module_of(program)(x), 1e-5 if route == "onnx" else 1e-9)
    assert kinds(graph) == expected_kinds
    if expected_kinds in ("normalise", "direction"):
        assert graph.units == 48


@pytest.mark.parametrize("name", PROGRAMS)
def test_saved_graphs(tmp_path, name):
    module, x = module_of(PROGRAMS[name][0]), inputs(3, *IMAGE)
    kb.load_graph(module, input_shape=IMAGE).save(tmp_path / "saved.onnx")
    assert_outputs(kb.load_graph(tmp_path / "saved.onnx"), x, module(x))
    session = onnxruntime.InferenceSession(tmp_path / "saved.onnx")
    assert_outputs(lambda rows: session.run(None, {"input": rows.numpy()})[0], x, module(x))


@pytest.mark.parametrize(
    "program", ["x + x.new_full([6], float('-inf'))", "(x - float('inf')).softmax(3) * 2"]
)
def test_an_infinity_that_is_no_mask(tmp_path, program):
    with pytest.raises(kb.InputError, match="infinity"):
        kb.load_graph(model_of(program, "scripted", tmp_path / "model", None), input_shape=IMAGE)


class First(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer(x)[0]


LAYERS = {
    "lstm": lambda: First(nn.LSTM(6, 5, 2, batch_first=True, bidirectional=True)),
    "projected": lambda: First(nn.LSTM(6, 5, batch_first=True, proj_size=3)),
    "gru": lambda: First(nn.GRU(6, 5, 2, batch_first=True)),
    "rnn": lambda: First(nn.RNN(6, 5, nonlinearity="relu", bias=False, batch_first=True)),
    "encoder": lambda: nn.TransformerEncoderLayer(6, 2, 8, batch_first=True),
    "norms": lambda: nn.Sequential(nn.LayerNorm(6), nn.GroupNorm(2, 4), nn.Mish(), nn.GLU()),
    "rms norm": lambda: nn.Sequential(nn.RMSNorm(6), nn.Softmax(1), nn.Hardswish()),
}
NO_EXPORT = {
    ("projected", "onnx"),
    ("rms norm", "onnx"),
    ("encoder", "scripted"),
    ("encoder", "onnx"),
}


@pytest.mark.parametrize(
    ("name", "route"),
    [
        (name, route)
        for name in LAYERS
        for route in ("live", "traced", "scripted", "exported", "onnx", "pickled")
        if (name, route) not in NO_EXPORT and (route != "pickled" or "norm" in name)
    ],
)
def test_layers(tmp_path, name, route):
    torch.manual_seed(0)
    module, x = LAYERS[name]().double().eval(), inputs(3, 4, 6)
    model = saved(module, route, (x[:1],), tmp_path)
    graph = kb.load_graph(model, input_shape=None if route in ("onnx", "exported") else (4, 6))
    assert_outputs(graph, x, module(x), 1e-5 if route == "onnx" else 1e-9)


def saved(module, route, example, folder):
    path = folder / ("model.pt2" if route == "exported" else "model")
    if route == "onnx":
        as_onnx(module, example, path)
    elif route == "exported":
        torch.export.save(torch.export.export(module, example), path)
    elif route == "pickled":
        torch.save(module, path)
    elif route != "live":
        (script(module) if route == "scripted" else trace(module, example, check_trace=False)).save(
            path
        )
    return module if route == "live" else path


def test_the_fast_path_of_a_transformer(tmp_path):
    module, x = LAYERS["encoder"]().double().eval(), inputs(3, 4, 6)
    with torch.no_grad():
        assert_outputs(kb.load_graph(saved(module, "traced", (x,), tmp_path)), x, module(x))


@pytest.mark.parametrize("name", ["bends", "encoder", "norms"])
def test_decomposed_programs(tmp_path, name):
    torch.manual_seed(0)
    bends = [nn.PReLU(4), nn.RReLU(), nn.Softshrink(0.1), nn.Softplus(2), nn.InstanceNorm1d(4)]
    module = (nn.Sequential(*bends) if name == "bends" else LAYERS[name]()).double().eval()
    x = inputs(3, 4, 6)
    torch.export.save(
        torch.export.export(module, (x[:1],)).run_decompositions(), tmp_path / "m.pt2"
    )
    assert_outputs(kb.load_graph(tmp_path / "m.pt2"), x, module(x))


class Keeps(nn.Module):
    """Writes to its buffers."""

    def __init__(self):
        super().__init__()
        self.cell, self.out = nn.LSTM(3, 4), nn.Linear(4, 2)
        self.register_buffer("h", torch.zeros(1, 1, 4))
        self.register_buffer("c", torch.zeros(1, 1, 4))

    def forward(self, x):
        y, (h, c) = self.cell(x.unsqueeze(0), (self.h, self.c))
        self.h[:] = h
        self.c[:] = c
        return self.out(y[0])


class Assigns(Keeps):
    def forward(self, x):
        y, (h, c) = self.cell(x.unsqueeze(0), (self.h, self.c))
        self.h = h
        self.c = c
        return self.out(y[0])


class Returns(Keeps):
    def forward(self, x, h, c):
        y, (h, c) = self.cell(x.unsqueeze(0), (h, c))
        return self.out(y[0]), h, c


STATEFUL = [
    *((Keeps, route) for route in ("live", "scripted", "exported")),
    *((Assigns, route) for route in ("live", "scripted")),
    *((Returns, route) for route in ("live", "scripted", "traced", "exported", "onnx")),
]


@pytest.mark.parametrize(("kind", "route"), STATEFUL)
def test_a_state(tmp_path, kind, route):
    torch.manual_seed(0)
    module = kind().double().eval().requires_grad_(False)
    example = (inputs(1, 3), *([module.h.clone(), module.c.clone()] if kind is Returns else []))
    model = saved(module, route, example, tmp_path)
    shapes = {"input_shape": ((3,), (1, 1, 4), (1, 1, 4))} if kind is Returns else {}
    shapes = shapes if route == "live" else {}
    with pytest.raises(kb.InputError, match="`state`"):
        kb.load_graph(model, **shapes)

    x = inputs(5, 4, 3)
    expected = module.out(module.cell(x.transpose(0, 1))[0][-1])
    assert_outputs(kb.load_graph(model, state="zero", steps=4, **shapes), x, expected)

    step = pickle.loads(pickle.dumps(kb.load_graph(model, state="any", **shapes)))
    x, h, c = inputs(5, 11).split([3, 4, 4], 1)
    expected = module.out(module.cell(x[None], (h.clamp(-1, 1)[None], c[None]))[0][0])
    assert_outputs(step, torch.cat([x, h, c], 1), expected)
    assert kinds(step) == "hardtanh lstm_output"
    assert step.assumptions[0].startswith("one step in any state")


class Gru(nn.GRUCell):
    def forward(self, x, h=None):
        h = super().forward(x, h)
        return 2 * h, h


def test_any_state_is_a_question_about_the_observation():
    torch.manual_seed(0)
    module = Gru(3, 4).double()
    graph = pickle.loads(pickle.dumps(kb.load_graph(module, state="any")))
    result = kb.certify(graph, domain="box:-0.5,0.5", quick=True, certificate=True)
    assert re.search("4 stay within", result.assumptions[0])
    x, h = inputs(50, 7).split([3, 4], 1)
    slopes = torch.func.vmap(torch.func.jacrev(lambda x, h: module(x, h)[0]))(x / 5, h / 2.1)
    assert torch.linalg.matrix_norm(slopes, 2).max() <= result.upper < 10
    assert kb.verify(module, result.certificate, state="any").upper == result.upper
    with pytest.raises(kb.InputError, match="box"):
        kb.certify(graph, domain="ball:1")


def test_options_for_a_state_that_is_not_there():
    with pytest.raises(kb.InputError, match="neither keeps nor returns"):
        kb.load_graph(nn.Linear(2, 2), state="any")
    with pytest.raises(kb.InputError, match="`steps` goes with"):
        kb.load_graph(Gru(3, 4), state="any", steps=2)
