"""The penalty against closed forms, the certifier and finite differences."""

import copy
import gc
import itertools
import runpy
import weakref
from pathlib import Path

import kinkbound
import numpy as np
import pytest
import torch
from kinkbound.torch import lipschitz_bound
from torch import nn


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def mlp(activation=None, sizes=(5, 8, 3)):
    inputs, width, outputs = sizes
    layers = nn.Linear(inputs, width), activation or nn.ReLU(), nn.Linear(width, outputs)
    return nn.Sequential(*layers).double()


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.block, self.skip = mlp(sizes=(5, 8, 5)), nn.Linear(5, 5).double()

    def forward(self, x):
        return x + self.block(x) + self.skip(x)


def convolutional():
    layers = nn.Conv1d(1, 2, 2), nn.BatchNorm1d(2), nn.PReLU(2), nn.Dropout(), nn.Flatten()
    return nn.Sequential(nn.Unflatten(1, (1, 5)), *layers, nn.Linear(8, 3)).double()


def deep(activation=nn.ReLU):
    layers = mlp(activation(), (5, 12, 10)), activation(), nn.Linear(10, 3).double()
    return nn.Sequential(*layers)


class Sorted(nn.Module):
    def forward(self, x):
        return x.unflatten(1, (-1, 2)).sort().values.flatten(1)


def pooled():
    first = nn.Conv1d(1, 3, 2), nn.ReLU(), nn.MaxPool1d(2), nn.Conv1d(3, 2, 1), nn.Tanh()
    last = nn.AvgPool1d(2), nn.Flatten(), nn.Linear(2, 3)
    return nn.Sequential(nn.Unflatten(1, (1, 5)), *first, *last).double()


def deep_residual():
    return nn.Sequential(Residual(), nn.Tanh(), Residual())


def estimate(module, **options):
    with torch.no_grad():
        return float(lipschitz_bound(module, input_shape=(5,), **options))


def test_one_unit_gives_the_product_of_norms():
    module = mlp(sizes=(5, 1, 3))
    product = module[0].weight.norm() * module[2].weight.norm()
    assert estimate(module) == pytest.approx(product.item())


def test_an_affine_module_gives_the_spectral_norm():
    module = nn.Linear(5, 4).double()
    assert estimate(module) == pytest.approx(torch.linalg.matrix_norm(module.weight, 2).item())


SMOOTH = [nn.Tanh(), nn.Sigmoid(), nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Softplus(), nn.SELU()]


@pytest.mark.parametrize("activation", [*SMOOTH, nn.LeakyReLU(-0.5), nn.Hardsigmoid()], ids=str)
def test_agrees_with_the_certifier(activation):
    module = mlp(activation, (5, 60, 20))
    proved = kinkbound.certify(module, quick=True).upper
    assert estimate(module) == pytest.approx(proved, rel=3e-3)
    assert estimate(module, from_above=True) == pytest.approx(proved, rel=3e-3)


def relaxed(module, **question):
    return kinkbound.certify(module, input_shape=(5,), quick=True, **question).upper


@pytest.mark.parametrize("make", [deep, deep_residual, pooled, lambda: deep(Sorted)])
@pytest.mark.parametrize("norm", [2, "inf", 1])
def test_agrees_with_the_certifier_at_depth(make, norm):
    module = make()
    question = {"norm": norm, "input_scale": [1, 2, 3, 0.5, 1]}
    assert estimate(module, **question) == pytest.approx(relaxed(module, **question), rel=0.02)


@pytest.mark.parametrize(
    "make", [deep, deep_residual, pooled, convolutional, lambda: deep(nn.GELU)]
)
@pytest.mark.parametrize("norm", [2, "inf", 1])
def test_on_a_tiny_domain_it_is_the_norm_of_the_jacobian(make, norm):
    module, point = make().eval(), torch.randn(5).double()
    jacobian = torch.autograd.functional.jacobian(lambda x: module(x[None])[0], point)
    scale = torch.arange(1.0, len(jacobian) + 1)
    expected = torch.linalg.matrix_norm(jacobian / scale[:, None], float(norm)).item()
    for domain in (kinkbound.Box(point - 1e-7, point + 1e-7), kinkbound.Ball(1e-7, point)):
        found = estimate(module, domain=domain, norm=norm, output_scale=scale)
        assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("make", [deep, deep_residual, pooled, lambda: deep(nn.SiLU)])
def test_on_a_domain_it_lies_between_the_constant_and_the_whole_bound(make):
    module = make()
    for domain in ("box:0.5,0.8", "ball:0.3", kinkbound.Box([0, 0, 1, 1, 1], [1, 1, 1, 1, 1])):
        lower = kinkbound.certify(module, input_shape=(5,), domain=domain, quick=True).lower
        assert lower * 0.999 < estimate(module, domain=domain) < estimate(module) * 1.001


def test_a_kept_recording_follows_the_module():
    module = deep(nn.LeakyReLU)
    optimiser = torch.optim.SGD(module.parameters(), lr=0.01)
    estimate(module)
    for _ in range(20):
        optimiser.zero_grad()
        lipschitz_bound(module).backward()
        optimiser.step()
    assert estimate(module) == pytest.approx(estimate(copy.deepcopy(module)), rel=0.01)
    for change in (
        lambda: setattr(module[1], "negative_slope", -2.0),
        lambda: setattr(module[2].weight, "data", torch.randn(3, 10).double()),
        lambda: module.__setitem__(1, nn.Sigmoid()),
        lambda: nn.utils.parametrizations.weight_norm(module[2]),
        lambda: module[2].parametrizations.weight.original0.data.mul_(3),
    ):
        change()
        fresh = estimate(copy.deepcopy(module))
        assert estimate(module, steps=100) == pytest.approx(fresh, rel=0.01)


def test_from_above_holds_even_when_the_start_is_stale():
    module = mlp()
    patterns = torch.tensor(list(itertools.product((0.0, 1.0), repeat=8))).double()
    for _ in range(10):
        for parameter in module.parameters():
            parameter.data.normal_()
        jacobians = (module[2].weight * patterns[:, None]) @ module[0].weight
        steepest = torch.linalg.matrix_norm(jacobians, 2).max().item()
        assert estimate(module, steps=1, from_above=True) >= steepest * (1 - 1e-12)


def normalised():
    module = mlp()
    nn.utils.parametrizations.weight_norm(module[0])
    return module


@pytest.mark.parametrize("make", [mlp, Residual, convolutional, normalised, deep, pooled])
def test_gradients_match_finite_differences(make):
    check_gradients(make())


def test_gradients_pass_through_the_ranges_on_a_box():
    check_gradients(deep(nn.Tanh), domain="box:1,1.5", norm="inf")


def check_gradients(module, **question):
    lipschitz_bound(module, input_shape=(5,), **question).backward()
    for parameter in module.parameters():
        direction = 1e-5 * torch.randn_like(parameter)
        parameter.data += direction
        after = estimate(module, steps=60, **question)
        parameter.data -= 2 * direction
        before = estimate(module, steps=60, **question)
        parameter.data += direction
        predicted = 0 if parameter.grad is None else (parameter.grad * direction).sum().item()
        assert (after - before) / 2 == pytest.approx(predicted, rel=1e-2, abs=1e-8)


@pytest.mark.parametrize("factor", [0.1, -3.0, 0.0])
def test_the_pass_backwards_serves_as_an_iteration(factor):
    module = deep()
    estimate(module)
    module[0][0].weight.data.normal_()
    for _ in range(300):
        value = lipschitz_bound(module)
        (factor * value).backward()
    assert value.item() == pytest.approx(relaxed(module), rel=5e-3)


def test_second_derivatives_pass():
    module = deep()
    weight = module[2].weight
    value = lipschitz_bound(module, input_shape=(5,))
    (gradient,) = torch.autograd.grad(value, weight, create_graph=True)
    # The value is proportional to the last weights, so their gradient does not change along them.
    assert (gradient * weight).sum().item() == pytest.approx(value.item())
    (curvature,) = torch.autograd.grad((gradient * weight.detach()).sum(), weight)
    assert curvature.abs().max() < 1e-9


class Extremes(nn.Module):
    def forward(self, x):
        pairs = x.unflatten(1, (-1, 2))
        return torch.cat([pairs.amax(2), pairs.min(2).values], 1)


def test_the_extremes_of_pairs_cost_no_factor():
    layers = [nn.Linear(5, 8, bias=False), *(nn.Linear(8, 8) for _ in range(3))]
    module = nn.Sequential(*(part for layer in layers for part in (layer, Extremes()))).double()
    for layer in layers:
        nn.init.orthogonal_(layer.weight)
    assert estimate(module) == pytest.approx(1, rel=1e-3)
    assert relaxed(module) == pytest.approx(1, rel=2e-3)


def test_warm_steps_follow_drifting_weights():
    module = mlp(sizes=(5, 40, 10))
    for _ in range(30):
        module[0].weight.data += 0.005 * torch.randn(40, 5)
        warm = estimate(module, steps=1)
    assert warm == pytest.approx(estimate(copy.deepcopy(module)), rel=2e-3)


@pytest.mark.parametrize("make", [mlp, deep])
def test_zero_and_nan_weights_leave_no_trace(make):
    module = make()
    expected, weights = estimate(module), module[2].weight.detach().clone()
    module[2].weight.data.zero_()
    value = lipschitz_bound(module)
    value.backward()
    assert value == 0 and module[2].weight.grad.isfinite().all()
    module[2].weight.data.fill_(torch.nan)
    assert lipschitz_bound(module, from_above=make is mlp).isnan()
    module[2].weight.data.copy_(weights)
    assert estimate(module, steps=100) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("make", [mlp, deep])
def test_follows_the_modules_type(make, dtype):
    module = make()
    expected = estimate(module)
    with torch.autocast("cpu"):
        value = lipschitz_bound(module.to(dtype))
    value.backward()
    assert value.item() == pytest.approx(expected, rel=0.02)
    assert module[2].weight.grad.abs().sum() > 0


@pytest.mark.parametrize("make", [mlp, deep])
def test_a_validation_pass_does_not_stop_training(make):
    module = make()
    with torch.inference_mode():
        assert not lipschitz_bound(module).requires_grad
    lipschitz_bound(module).backward()
    assert module[2].weight.grad.any()


def test_keeps_nothing_on_or_of_the_module():
    module = convolutional()
    module[4].eval()
    before, state = copy.deepcopy(module), torch.get_rng_state()
    lipschitz_bound(module, input_shape=(5,)).backward()
    torch.testing.assert_close(module.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert [part.training for part in module] == [part.training for part in before]
    assert vars(module).keys() == vars(before).keys()
    assert torch.equal(state, torch.get_rng_state())
    reference = weakref.ref(module)
    del module
    gc.collect()
    assert reference() is None


def test_bad_input():
    with pytest.raises(kinkbound.InputError, match="2 hidden layers"):
        lipschitz_bound(deep(), from_above=True)
    for name, value in [
        ("norm", 3),
        ("input_scale", [1, 2]),
        ("output_scale", [1, 0, 1]),
        ("domain", "box:1,0"),
        ("domain", "ball"),
        ("domain", kinkbound.Box([0, 0], [1, 1])),
    ]:
        with pytest.raises(kinkbound.InputError, match=name):
            lipschitz_bound(deep(), **{name: value})
    with pytest.raises(kinkbound.InputError, match="steps"):
        lipschitz_bound(mlp(), steps=0)
    with pytest.raises(kinkbound.InputError, match="not str"):
        lipschitz_bound("model.pt")


def test_the_example_lowers_the_proved_constant_at_a_like_error(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "penalty.py"))
    plain, penalised = (line.split() for line in capsys.readouterr().out.splitlines()[1:])
    assert float(penalised[-1]) < float(plain[3])  # its upper end is under the other's lower end
    assert float(penalised[1]) < 1.1 * float(plain[1])


def test_the_controller_example_reaches_its_gain(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "controller.py"))
    _, plain, *_, last, verdict = capsys.readouterr().out.splitlines()
    assert float(plain.split()[3]) > 1.5 >= float(last.split()[-1])
    assert float(last.split()[2]) < 0.02 and verdict.startswith("proved")


NAMES = "relu Leaky-ReLU leaky_relu:-0.3 relu6 abs hardtanh hardsigmoid identity tanh sigmoid gelu"
NAMES += " gelu_tanh silu softplus softsign elu:2 pwl:-1,2:0.5,-1,3:0.25"


@pytest.mark.parametrize("mixed", [False, True])
def test_a_network_comes_back_as_a_module(mixed):
    names = NAMES.split()
    shapes = (len(names), 3), (len(names),), (2, len(names)), (2,), (2, 3)
    *weights, skip = (torch.randn(shape) for shape in shapes)
    network = kinkbound.Network(*weights, *((skip, tuple(names)) if mixed else ()))
    x, state = 3 * torch.randn(50, 3).double(), torch.get_rng_state()
    module = network.to_torch()
    assert torch.equal(state, torch.get_rng_state())
    assert isinstance(module, nn.Sequential) != mixed
    torch.testing.assert_close(module(x), torch.tensor(network(x)))
    assert kinkbound.evaluate(module, x) == pytest.approx(network(x), abs=1e-7)
    module.float()(x.float()).sum().backward()
    assert all(parameter.grad is not None for parameter in module.parameters())


@pytest.mark.parametrize("name", ["abs", "sin", "exp", "gelu_tanh"])
def test_a_network_and_its_module_agree(name):
    rng = np.random.default_rng(0)
    weights = (rng.normal(size=shape) for shape in [(5, 3), 5, (2, 5), 2])
    network, x = kinkbound.Network(*weights, activation=name), rng.normal(size=(4, 3))
    outputs = network.to_torch().double()(torch.from_numpy(x)).detach().numpy()
    assert outputs == pytest.approx(network(x), rel=1e-5)
