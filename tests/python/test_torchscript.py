"""Files from torch.jit.save against the modules that they were made from."""

import kinkbound as kb
import numpy as np
import pytest
import torch
from torch import nn
from torch.jit._freeze import freeze
from torch.jit._script import script
from torch.jit._trace import trace
from torch.nn import functional as F

pytestmark = pytest.mark.filterwarnings("ignore")

FORMS = {
    "scripted": lambda module, x: script(module),
    "traced": lambda module, x: trace(module.eval(), x),
    "frozen": lambda module, x: freeze(script(module.eval())),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def with_statistics(norm):
    for tensor in (norm.running_mean, norm.running_var, norm.weight.data, norm.bias.data):
        tensor.uniform_(0.5, 2)
    return norm


class Vectors(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("order", torch.tensor([2, -1, 0]))
        self.register_buffer("limit", torch.tensor([0.5, 1.0, 2.0]))
        self.first = nn.Sequential(
            nn.Linear(5, 4), with_statistics(nn.BatchNorm1d(4)), nn.Dropout()
        )
        self.bends = nn.ModuleList(
            [
                *(nn.ELU(0.5, True), nn.LeakyReLU(), nn.Softplus(2), nn.GELU("tanh"), nn.ReLU6()),
                *(nn.PReLU(4), nn.SiLU(), nn.Softsign(), nn.SELU(), nn.CELU(0.3), nn.LogSigmoid()),
                *(nn.Hardsigmoid(), nn.Hardtanh(-0.2, 0.3), nn.Tanh(), nn.Threshold(0.1, 0.1)),
            ]
        )
        self.mix = nn.Linear(4, 4, bias=False)

    def forward(self, x):
        y = self.first(x)
        for bend in self.bends:
            y = y / 2 + bend(self.mix(y))
        a, b = y.chunk(2, dim=-1)
        parts = (x[:, 1::2], 1 - a * a.sigmoid(), torch.max(a, b), b[:, 0].unsqueeze(1))
        z = torch.cat(parts, dim=1).view(x.size(0), -1).to(x.device)
        z *= 2
        picked = torch.clip(z[:, self.order], -self.limit, self.limit)
        stacked = torch.stack([a, b], 1).transpose(1, 2)
        summary = stacked.mean(1) + stacked.amax(-1) + (y @ self.mix.weight)[:, :2]
        return torch.cat([z, picked, summary], 1)


class Images(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = nn.Sequential(
            nn.Conv2d(2, 4, (3, 2), (2, 1), (1, 0), (1, 2), groups=2),
            with_statistics(nn.BatchNorm2d(4)),
            nn.ReLU(True),
            nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, groups=2),
            nn.MaxPool2d(3, 2, 1, ceil_mode=True),
            nn.ZeroPad2d((1, 0, 2, 1)),
            nn.Conv2d(2, 3, 2, padding="same"),
            nn.AvgPool2d(3, 2, 1, ceil_mode=True),
            nn.AvgPool2d(2, 1, 1, count_include_pad=False),
            nn.AdaptiveAvgPool2d((3, 2)),
            nn.Flatten(2),
            nn.Conv1d(3, 2, 2),
            nn.Linear(5, 2),
        )

    def forward(self, x):
        return F.softmax(self.steps(x).flatten(1), dim=1)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("make", "shape"), [(Vectors, (5,)), (Images, (2, 6, 7))])
def test_outputs(tmp_path, form, make, shape):
    module, x = make(), 2 * torch.randn(6, *shape)
    FORMS[form](module, x).save(tmp_path / "module.pt")
    options = {"input_shape": shape} if make is Images and form != "traced" else {}
    options |= {"head": "drop"} if make is Images else {}
    found = torch.tensor(kb.evaluate(tmp_path / "module.pt", x.flatten(1), strict=True, **options))
    found = found.softmax(1) if make is Images else found
    np.testing.assert_allclose(found, module.eval()(x).detach(), rtol=1e-4, atol=1e-5)


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 2)

    def forward(self, x):
        y = self.layer(x[:, :2])
        return y, y.abs()


def test_an_open_size_is_a_guess_and_an_output_is_chosen(tmp_path):
    module, x, path = Pair(), torch.randn(3, 4), tmp_path / "pair.pt"
    script(module).save(path)
    with pytest.raises(kb.InputError, match="`graph_output`"):
        kb.load_graph(path)
    with pytest.raises(kb.InputError, match="`input_shape`"):
        kb.load_graph(path, graph_output=1, strict=True)
    found = kb.evaluate(path, x, graph_output=1, input_shape=(4,), strict=True)
    np.testing.assert_allclose(found, module(x)[1].detach(), atol=1e-6)


class WritesThroughAView(Pair):
    """Whether `flatten` copies depends on the strides."""

    def forward(self, x):
        y = self.layer(x)
        y.flatten().relu_()
        return y


class Branches(Pair):
    def forward(self, x):
        return self.layer(x) if x[0, 0] > 0 else x


def tenfold(module, inputs: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
    return 10 * output


def hooked():
    module = nn.Linear(2, 2)
    module.register_forward_hook(tenfold)
    return module


def test_the_hook_of_an_inner_module_is_read(tmp_path):
    module, x = nn.Sequential(hooked()), torch.randn(3, 2)
    script(module).save(tmp_path / "module.pt")
    np.testing.assert_allclose(
        kb.evaluate(tmp_path / "module.pt", x), module(x).detach(), atol=1e-5
    )


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (hooked, "has hooks"),
        (WritesThroughAView, "through a view"),
        (Branches, "'gt'"),
    ],
)
def test_refusals(tmp_path, make, cause):
    script(make()).save(tmp_path / "module.pt")
    with pytest.raises(kb.InputError, match=cause):
        kb.load_graph(tmp_path / "module.pt")


def test_python_loads_hdf5_only_when_it_is_needed(python, examples):
    python(f"""
import kinkbound
loaded = lambda: "libhdf5" in open("/proc/self/maps").read()
kinkbound.load({str(examples / "digits-64x128x10.safetensors")!r})
assert not loaded()
graph = kinkbound.load_graph({str(examples.parent / "tests/data/keras/image_3.keras")!r})
assert graph.inputs == 60
assert loaded()
""")
