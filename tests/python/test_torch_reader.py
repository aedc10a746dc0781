"""Modules are read as the function that they compute, or refused."""

import copy
import random

import numpy as np
import pytest
import torch
from kinkbound import InputError, audit, certify, evaluate, load, load_graph
from torch import nn
from torch.nn import functional as F


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def read_module(module, input_shape=None):
    return load(module, input_shape=input_shape)


class Block(nn.Module):
    """Some layers on 4 inputs, and any forward pass over them."""

    def __init__(self, forward):
        super().__init__()
        self.a, self.b = nn.Linear(4, 6), nn.Linear(6, 4)
        self.c, self.d = nn.Linear(4, 6), nn.Linear(4, 4)
        self.register_buffer("mean", torch.randn(4))
        self.steps = forward

    def forward(self, x):
        return self.steps(self, x)


def mlp(activation, *head):
    return nn.Sequential(nn.Linear(4, 6), activation, nn.Linear(6, 3), *head)


def assert_same_function(network, module, shape=(4,)):
    x = torch.randn(60, *shape, dtype=torch.float64)
    x *= torch.logspace(-2, 1.5, 60).reshape(-1, *[1] * len(shape))
    with torch.no_grad():
        expected = module.double().eval()(x.clone()).reshape(60, -1)
    np.testing.assert_allclose(network(x.reshape(60, -1).numpy()), expected, rtol=1e-8, atol=1e-8)


def with_statistics(norm):
    for tensor in (norm.running_mean, norm.running_var, norm.weight.data, norm.bias.data):
        tensor.uniform_(0.5, 2)
    return norm


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_plain_weights_are_exact(dtype):
    module = mlp(nn.ReLU()).to(dtype)
    network = read_module(module)
    read = network.hidden_weight, network.hidden_bias, network.output_weight, network.output_bias
    for array, parameter in zip(read, module.parameters(), strict=True):
        assert np.array_equal(array, parameter.detach().double().numpy())
    assert (network.activation, network.skip, network.assumptions) == ("relu", None, ())


ACTIVATIONS = [
    *(nn.ReLU(True), nn.ReLU6(), nn.LeakyReLU(-2.5, True), nn.Hardtanh(-0.3, 2), nn.Hardsigmoid()),
    *(nn.Tanh(), nn.Sigmoid(), nn.SiLU(True), nn.GELU(), nn.GELU("tanh"), nn.LogSigmoid()),
    *(nn.Softplus(), nn.Softplus(3), nn.ELU(0.4, True), nn.SELU(), nn.CELU(0.3), nn.Identity()),
    *(nn.Softshrink(0.3), nn.Threshold(0.2, 0.2), nn.PReLU(), nn.Tanhshrink(), nn.Softsign()),
]


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
def test_activations(activation):
    module = mlp(copy.deepcopy(activation))
    assert_same_function(read_module(module), module)
    deep = nn.Sequential(module, nn.ELU(), nn.Linear(3, 2)).double()
    assert_same_function(load_graph(deep), deep)


def write_through_view(m, x):
    z = m.a(x)
    z[:, :3].relu_()
    return m.b(z)


def old_alias_sees_the_write(m, x):
    z = m.a(x)
    alias = z.view(-1, 2, 3)
    z.data.tanh_()
    return m.b(alias.flatten(1))


def fill_a_buffer(m, x):
    out = x.new_empty(len(x), 7)
    out[:, :4] = m.b(m.a(x).relu())
    out[:, 4:] = x[:, 1:]
    out[:, 0] = 2
    return out


def add_in_place(m, x):
    total = torch.ones_like(x)
    total += m.b(m.a(x).relu())
    x *= 3
    return total.sub_(x, alpha=2)


@torch.inference_mode()
def for_inference(m, x):
    return m.b(m.a(x).reshape(-1, 2, 3).transpose(1, 2).reshape(-1, 6).relu())


def unused_statistics(m, x):
    m.spread = x.std()
    return m.b(m.a(x).relu())


FORWARDS = {
    "functional": lambda m, x: F.linear(F.gelu(F.linear(x, m.c.weight)), m.b.weight),
    "residual": lambda m, x: x + m.b(m.a(x).relu()),
    "two skips": lambda m, x: m.d(x) + m.b(m.a(x).relu()) + x,
    "parallel": lambda m, x: m.b(m.a(x).relu() + m.c(x).tanh()),
    "concatenated": lambda m, x: torch.cat([m.a(x).relu(), (-m.a(x)).relu(), x], 1),
    "normalised": lambda m, x: m.b(m.a((x - m.mean) / 0.3).abs()) * 2 - 1,
    "tied": lambda m, x: m.a(x).relu() @ m.a.weight,
    "no output layer": lambda m, x: m.a(x).sigmoid(),
    "no activation": lambda m, x: m.b(m.a(x)),
    "clamps": lambda m, x: m.b(m.a(x).clamp(min=0.5) + m.c(x).clamp(max=-0.25)),
    "maximum": lambda m, x: m.b(torch.maximum(m.a(x), m.c(x)) - torch.min(m.a(x), m.c.bias)),
    "spelt silu": lambda m, x: m.b((z := m.a(x)) * z.sigmoid()),
    "detached": lambda m, x: m.b(m.a(x).relu()) + 5 * x.detach(),
    "einsum": lambda m, x: torch.einsum("oh,nh->no", m.b.weight, m.a(x).relu()),
    "chunks": lambda m, x: torch.sub(*m.a(x).relu().chunk(2, dim=1)),
    "indexed": lambda m, x: m.b(m.a(x[:, [3, 3, 0, 1]]).relu()).flip(1)[:, 1],
    "mean": lambda m, x: m.a(x).relu().mean(1),
    **{
        step.__name__: step
        for step in (write_through_view, old_alias_sees_the_write, for_inference)
    },
    **{step.__name__: step for step in (fill_a_buffer, add_in_place, unused_statistics)},
}


@pytest.mark.parametrize("name", FORWARDS)
def test_forward_passes(name):
    module = Block(FORWARDS[name])
    assert_same_function(read_module(module, (4,)), module)
    deep = nn.Sequential(nn.Linear(4, 4), nn.ELU(), nn.Linear(4, 4), nn.ELU(), module).double()
    assert_same_function(load_graph(deep, input_shape=(4,), head="keep"), deep)


@pytest.mark.parametrize(
    ("name", "rounds"),
    [("residual", False), ("concatenated", False), ("einsum", False), ("tied", False)]
    + [("two skips", True), ("normalised", True), ("no activation", True), ("indexed", True)],
)
def test_says_when_it_rounds(name, rounds):
    module = Block(FORWARDS[name]).eval().double()
    for weight in module.parameters():
        weight.data /= 3  # short weights would multiply exactly
    assumptions = read_module(module, (4,)).assumptions
    assert any("multiplied out" in line for line in assumptions) == rounds


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_convolutions(layout):
    prelu = nn.PReLU(3)
    prelu.weight.data = torch.tensor([0.1, -0.5, 2.0])
    module = nn.Sequential(
        nn.Conv2d(2, 3, 3, padding=1, padding_mode="reflect"),
        with_statistics(nn.BatchNorm2d(3)),
        prelu,
        nn.Dropout2d(),
        nn.AvgPool2d(2),
        nn.ConvTranspose2d(3, 2, 2),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Linear(8, 2),
    ).to(memory_format=layout)
    with pytest.raises(InputError, match="input_shape"):
        read_module(module)
    network = read_module(module, (2, 4, 4))
    assert "the module is read in eval mode (BatchNorm2d, Dropout2d)" in network.assumptions
    assert network == read_module(module, (1, 2, 4, 4))
    assert_same_function(network, module, (2, 4, 4))


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("owner", [nn.utils, nn.utils.parametrizations])
@pytest.mark.parametrize("name", ["spectral_norm", "weight_norm"])
def test_normalised_weights(owner, name):
    module = mlp(nn.ReLU()).double()
    getattr(owner, name)(module[0])
    module(torch.ones(1, 4, dtype=torch.float64))
    assert_same_function(read_module(module), module)


def test_traced_modules_and_hooks():
    module = mlp(nn.ReLU())
    assert_same_function(read_module(torch.fx.symbolic_trace(module)), module)
    module[0].register_forward_hook(lambda layer, inputs, output: 3 * output)
    assert_same_function(read_module(module), module)


@pytest.mark.parametrize(
    "head", [nn.Softmax(1), nn.LogSoftmax(1), nn.Sigmoid(), nn.Tanh(), nn.ReLU(True)], ids=str
)
def test_heads_are_left_out(head):
    module = mlp(nn.ReLU(), head)
    network = load(module, head="drop")
    assert_same_function(network, module[:3])
    assert "left out" in network.assumptions[0]


class Forwarding(nn.Module):
    """Passes attributes on to a compiled model, as wrappers for training do."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def __getattr__(self, name):
        try:
            return super().__getattr__(name)
        except AttributeError:
            return getattr(super().__getattr__("inner"), name)

    def forward(self, x):
        return 10 * self.inner(x)


def hooked(module):
    module.register_forward_hook(lambda layer, inputs, output: 10 * output)
    return module


def patched(module):
    before = module.forward
    module.forward = lambda x: 10 * before(x)
    return module


@pytest.mark.parametrize(
    "tenfold",
    [
        lambda unit: hooked(torch.compile(unit)),
        lambda unit: patched(torch.compile(unit)),
        lambda unit: Forwarding(torch.compile(unit)),
        lambda unit: nn.Sequential(hooked(torch.compile(unit))),
        lambda unit: hooked(torch.fx.symbolic_trace(unit)),
        lambda unit: nn.Sequential(hooked(torch.fx.symbolic_trace(unit))),
    ],
)
def test_what_a_copy_would_lose_is_read(tenfold):
    unit = nn.Sequential(nn.Linear(1, 1), nn.ReLU(), nn.Linear(1, 1))
    for layer in (unit[0], unit[2]):
        nn.init.ones_(layer.weight)
    result = certify(tenfold(unit))
    assert result.lower <= 10 <= result.upper <= 10.02


class Doubling(nn.Linear):
    """Its own train() changes its weights, as LoRA's does."""

    def train(self, mode=True):
        self.weight.data *= 2 ** (self.training - mode)
        return super().train(mode)


def test_a_modules_own_eval_runs_only_on_the_copy():
    module = nn.Sequential(Doubling(4, 6), nn.ReLU(), nn.Linear(6, 1))
    before = module[0].weight.detach().clone()
    assert np.array_equal(read_module(module).hidden_weight, 2 * before)
    assert torch.equal(module[0].weight, before)
    with pytest.raises(InputError, match="call its eval"):
        read_module(hooked(torch.compile(module)))


class LowRank(nn.Module):
    """A parametrization with two originals that is not weight norm."""

    def forward(self, column, row):
        return column @ row

    def right_inverse(self, weight):
        return weight[:, :1].clone(), weight[:1].clone()


def test_any_parametrization_is_taken_as_the_module_computes_it():
    module = mlp(nn.ReLU()).double()
    nn.utils.parametrize.register_parametrization(module[0], "weight", LowRank())
    assert_same_function(read_module(module), module)


def counts_calls(m, x):
    m.calls = getattr(m, "calls", 0) + 1
    return m.a(x).relu() * (1 + 1e-9 * m.calls)


REFUSALS = [
    ("2 hidden layers", lambda m, x: m.d(m.b(m.a(x).relu()).tanh())),
    ("item", lambda m, x: m.a(x) if x.sum() < 1e9 else m.c(x)),
    ("item", lambda m, x: m.a(x) + 0 * x[0, 0].item()),
    ("numpy", lambda m, x: m.a(x) + torch.tensor(x.detach().numpy().max() > 1e9)),
    ("tolist", lambda m, x: m.a(x + torch.tensor(x.tolist()))),
    ("list of tensors", lambda m, x: m.a(x) * (1 + 9 * (torch.tensor([x.max()]) > 1e9))),
    ("list of tensors", lambda m, x: m.a(x) + (x.new_tensor([[x.max()]]) > 1e9)),
    ("list of tensors", lambda m, x: m.a(x) + (torch.as_tensor(data=(x.max(),)) > 1e9)),
    ("Python values", lambda m, x: m.a(x) + (torch.FloatTensor([x.max()]) > 1e9)),
    ("apply_", lambda m, x: m.a(x.clone().apply_(lambda value: min(value, 1e9)))),
    ("storage", lambda m, x: m.a(x) + (x.untyped_storage()[3] > 300)),
    ("equal", lambda m, x: m.a(x) * torch.equal(x, x)),
    ("index", lambda m, x: x[x < 1e9]),
    ("round", lambda m, x: m.a(x + (x.round() - x).detach())),
    ("gt", lambda m, x: m.a(x) * 2 + (x.sum() > 1e9)),
    ("int64", lambda m, x: m.a(x.long().float())),
    ("bits", lambda m, x: m.a(x.view(torch.int32).float())),
    ("'mul', which is not multiplied out", lambda m, x: m.b(m.a(x) * F.silu(m.c(x)))),
    ("reciprocal|div", lambda m, x: m.a(m.mean / x)),
    ("layer_norm", lambda m, x: m.a(F.layer_norm(x, (4,)))),
    ("max_pool", lambda m, x: F.max_pool1d(m.a(x), 2)),
    ("mish", lambda m, x: F.mish(m.a(x))),
    ("jumps", lambda m, x: F.threshold(m.a(x), 1e9, 0)),
    ("jumps", lambda m, x: F.softplus(m.a(x), threshold=3)),
    ("softmax', which is not multiplied out", lambda m, x: m.b(m.a(x).softmax(1))),
    ("random", lambda m, x: F.dropout(m.a(x))),
    ("randn_like", lambda m, x: m.a(x + torch.randn_like(x))),
    ("one call to the next", lambda m, x: m.a(x) + random.random()),
    ("one call to the next", counts_calls),
    ("own weights or state", lambda m, x: m.a(x + m.mean.add_(1))),
    ("2 tensors", lambda m, x: (m.a(x), m.c(x))),
    ("does not depend", lambda m, x: m.mean),
]


@pytest.mark.parametrize(("message", "forward"), REFUSALS)
def test_refusals(message, forward):
    with pytest.raises(InputError, match=message):
        read_module(Block(forward))


def test_a_wrong_reading_is_caught(monkeypatch):
    from kinkbound._torch_reader.activations import ACTIVATIONS as known

    monkeypatch.setitem(known, "silu", known["gelu"])
    with pytest.raises(InputError, match="differs by"):
        read_module(mlp(nn.SiLU()))


@pytest.mark.parametrize("shape", [(), (0,), (4.5,), "four", (5,), (2**20, 2**20)])
def test_bad_shapes(shape):
    with pytest.raises(InputError, match="input_shape"):
        read_module(mlp(nn.ReLU()), shape)


def test_inferred_shapes():
    output_layer_first = Block(lambda m, x: m.a(m.b(x).relu()))
    assert read_module(output_layer_first).inputs == 6
    pooled = nn.Sequential(nn.AdaptiveAvgPool1d(4), mlp(nn.ReLU()))
    with pytest.raises(InputError, match="`input_shape`"):
        read_module(pooled)
    assert_same_function(read_module(pooled, (10,)), pooled, (10,))


def test_a_module_that_takes_no_batch():
    module = Block(lambda m, x: m.b.weight @ (m.a.weight @ x).relu())
    assert np.array_equal(read_module(module).hidden_weight, module.a.weight.detach())


def test_weights_without_values():
    broken = mlp(nn.ReLU())
    broken[2].bias.data[0] = torch.nan
    with pytest.raises(InputError, match="'2.bias' holds NaN"):
        read_module(broken)
    for module in (nn.LazyLinear(3), nn.Linear(4, 3, device="meta")):
        with pytest.raises(InputError, match="no values yet"):
            read_module(module, (4,))


def test_leaves_everything_as_it_was():
    module = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Dropout())
    before = copy.deepcopy(module.state_dict())
    states = torch.get_rng_state(), random.getstate(), np.random.get_state()[2]
    read_module(module)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert all(part.training for part in module.modules())
    assert all(parameter.grad is None for parameter in module.parameters())
    assert torch.equal(states[0], torch.get_rng_state())
    assert states[1:] == (random.getstate(), np.random.get_state()[2])


def test_the_callers_modes_do_not_matter():
    module = Block(FORWARDS["normalised"])
    with torch.inference_mode(), torch.autocast("cpu"):
        network = read_module(module)
    assert network == read_module(module)


def image_data():
    x = torch.randn(12, 1, 4, 4, dtype=torch.float64)
    convolution = nn.Sequential(
        nn.Conv2d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8, 1)
    ).double()
    return convolution, x, torch.randn(12, 1, dtype=torch.float64)


@pytest.mark.parametrize("form", ["pair", "labels", "loader", "npz"])
def test_the_shape_comes_from_the_data(tmp_path, form):
    convolution, x, y = image_data()
    dense = nn.Sequential(nn.Linear(16, 3), nn.ReLU(), nn.Linear(3, 1)).double()
    np.savez(tmp_path / "data.npz", x=x, y=y)
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), 5)
    data = {"pair": (x, y), "labels": x, "loader": loader, "npz": tmp_path / "data.npz"}[form]
    labels = y if form == "labels" else None
    result = audit([convolution, dense], data, labels=labels, time_limit=0.2)
    errors = [F.mse_loss(found, y).item() for found in (convolution(x), dense(x.flatten(1)))]
    np.testing.assert_allclose(result.mse, errors)


def test_the_data_may_be_a_dict():
    _, x, y = image_data()
    module = Block(
        lambda m, seen: m.d(seen["image"].sum(2)[:, 0] - seen["y"]).relu().sum(1)
    ).double()
    seen = {"y": y, "image": x}
    result = audit(module, (seen, y), time_limit=0.2)
    assert result.mse == pytest.approx(F.mse_loss(module(seen), y[:, 0]).item())


def test_evaluate_takes_the_width_of_its_rows():
    module, x = nn.Sequential(nn.AdaptiveAvgPool1d(4), mlp(nn.ReLU())).double(), torch.randn(3, 10)
    np.testing.assert_allclose(evaluate(module, x), module(x.double()).detach())
