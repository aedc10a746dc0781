"""The penalty against closed forms, the certifier and finite differences."""

import copy
import gc
import itertools
import runpy
import weakref
from pathlib import Path

import kinkbound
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


@pytest.mark.parametrize("make", [mlp, Residual, convolutional, normalised])
def test_gradients_match_finite_differences(make):
    module = make()
    lipschitz_bound(module, input_shape=(5,)).backward()
    for parameter in module.parameters():
        direction = 1e-5 * torch.randn_like(parameter)
        parameter.data += direction
        after = estimate(module, steps=60)
        parameter.data -= 2 * direction
        before = estimate(module, steps=60)
        parameter.data += direction
        predicted = 0 if parameter.grad is None else (parameter.grad * direction).sum().item()
        assert (after - before) / 2 == pytest.approx(predicted, rel=1e-2, abs=1e-8)


def test_warm_steps_follow_drifting_weights():
    module = mlp(sizes=(5, 40, 10))
    for _ in range(30):
        module[0].weight.data += 0.005 * torch.randn(40, 5)
        warm = estimate(module, steps=1)
    assert warm == pytest.approx(estimate(copy.deepcopy(module)), rel=2e-3)


def test_zero_and_nan_weights_leave_no_trace():
    module = mlp()
    expected, weights = estimate(module), module[2].weight.detach().clone()
    module[2].weight.data.zero_()
    value = lipschitz_bound(module)
    value.backward()
    assert value == 0 and module[2].weight.grad.isfinite().all()
    module[2].weight.data.fill_(torch.nan)
    assert lipschitz_bound(module, from_above=True).isnan()
    module[2].weight.data.copy_(weights)
    assert estimate(module, steps=100) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_follows_the_modules_type(dtype):
    module = mlp()
    expected = estimate(module)
    with torch.autocast("cpu"):
        value = lipschitz_bound(module.to(dtype))
    value.backward()
    assert value.item() == pytest.approx(expected, rel=0.02)
    assert module[0].weight.grad.abs().sum() > 0


def test_a_validation_pass_does_not_stop_training():
    module = mlp()
    with torch.inference_mode():
        assert not lipschitz_bound(module).requires_grad
    lipschitz_bound(module).backward()
    assert module[0].weight.grad.any()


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
        lipschitz_bound(nn.Sequential(mlp(), nn.ReLU(), nn.Linear(3, 1).double()))
    with pytest.raises(kinkbound.InputError, match="steps"):
        lipschitz_bound(mlp(), steps=0)
    with pytest.raises(kinkbound.InputError, match="not str"):
        lipschitz_bound("model.pt")


def test_the_example_lowers_the_proved_constant_at_a_like_error(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "penalty.py"))
    plain, penalised = (line.split() for line in capsys.readouterr().out.splitlines()[1:])
    assert float(penalised[-1]) < float(plain[3])  # its upper end is under the other's lower end
    assert float(penalised[1]) < 1.1 * float(plain[1])
