"""Networks of any depth: live modules against their own outputs, and the calls that take them."""

import pickle

import kinkbound as kb
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Step(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def normalised(channels):
    norm = nn.BatchNorm2d(channels)
    for tensor in (norm.running_mean, norm.running_var, norm.weight.data, norm.bias.data):
        tensor.uniform_(0.5, 2)
    return norm


def max_min(x):
    first, second = x.chunk(2, dim=1)
    return torch.cat([torch.maximum(first, second), torch.minimum(first, second)], 1)


IMAGE_STEPS = {
    "strided": lambda: nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), groups=2),
    "same": lambda: nn.Conv2d(4, 2, 2, padding="same"),
    "circular": lambda: nn.Conv2d(4, 2, 3, padding=1, padding_mode="circular"),
    "transposed": lambda: nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, groups=2),
    "1-D": lambda: nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 2, 3, 2, 1), nn.MaxPool1d(3, 2)),
    "3-D": lambda: nn.Sequential(
        nn.Unflatten(1, (2, 2)), nn.Conv3d(2, 2, 2), nn.AvgPool3d((1, 2, 2))
    ),
    "residual": lambda: Residual(nn.Conv2d(4, 4, 3, padding=1), normalised(4), nn.PReLU(4)),
    "max pool": lambda: nn.MaxPool2d(3, 2, 1, ceil_mode=True),
    "dilated max pool": lambda: nn.MaxPool2d((2, 3), 1, dilation=(2, 1)),
    "adaptive max pool": lambda: nn.AdaptiveMaxPool2d((3, 2)),
    "average": lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True),
    "average inside": lambda: nn.AvgPool2d(3, 2, 1, count_include_pad=False),
    "adaptive average": lambda: nn.AdaptiveAvgPool2d((3, 2)),
    "global average": lambda: nn.AdaptiveAvgPool2d(1),
    "padding": lambda: nn.Sequential(nn.ConstantPad2d((1, -1, 0, 2), 0.5), nn.ReflectionPad2d(1)),
    "nearest": lambda: nn.Upsample(scale_factor=1.5),
    "bilinear": lambda: nn.Upsample((7, 9), mode="bilinear"),
    "bicubic": lambda: nn.Upsample(scale_factor=2, mode="bicubic"),
    "shuffle": lambda: nn.PixelShuffle(2),
    "rows": lambda: nn.Linear(6, 3),
    "columns": lambda: Step(lambda x: torch.arange(8).reshape(2, 4).to(x) @ x.flatten(2)),
    "cumsum": lambda: Step(lambda x: x.cumsum(2)),
    "sorted pairs": lambda: Step(lambda x: x.unflatten(1, (2, 2)).sort(2).values),
    "sorted": lambda: Step(lambda x: x.sort(dim=2, descending=True, stable=True).values),
    "top two": lambda: Step(lambda x: x.topk(2, 1, largest=False).values),
    "max and min": lambda: Step(max_min),
    "extremes": lambda: Step(lambda x: x.amax((1, 3)) - x.min(1).values.max(-1).values),
}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", IMAGE_STEPS)
def test_image_steps(name):
    first = nn.Sequential(nn.Conv2d(2, 4, 1), nn.Tanh(), nn.Conv2d(4, 4, 1), nn.ELU())
    module = nn.Sequential(first, IMAGE_STEPS[name](), nn.Flatten()).double().eval()
    graph = kb.load_graph(module, input_shape=(2, 5, 6))
    x = 3 * torch.randn(7, 2, 5, 6, dtype=torch.float64)
    np.testing.assert_allclose(graph(x.flatten(1)), module(x).detach(), rtol=1e-12, atol=1e-12)
    assert np.array_equal(pickle.loads(pickle.dumps(graph))(x.flatten(1)), graph(x.flatten(1)))


def test_a_sorted_pair_takes_one_unit():
    for step in (max_min, lambda x: x.unflatten(1, (3, 2)).sort(2).values.flatten(1)):
        module = nn.Sequential(nn.Linear(2, 6), Step(step), nn.Linear(6, 6), Step(step))
        assert kb.load_graph(module).units == 6


def test_a_wide_convolution_is_not_made_dense():
    module = nn.Sequential(
        nn.Conv2d(3, 64, 3, padding=1), nn.ReLU(), nn.Conv2d(64, 64, 3, padding=1)
    )
    assert kb.load_graph(module, input_shape=(3, 32, 32)).units == 64 * 32 * 32
    with pytest.raises(kb.InputError, match="2\\^28"):
        kb.load(module, input_shape=(3, 32, 32))


def staircase(*head):
    """x -> 2 relu(3 relu(x) - 1), whose constant is 6."""
    module = nn.Sequential(nn.Linear(1, 1), nn.ReLU(), nn.Linear(1, 1), nn.ReLU(), nn.Linear(1, 1))
    for layer, weight, bias in zip(module[::2], (1, 3, 2), (0, -1, 0), strict=True):
        nn.init.constant_(layer.weight, weight)
        nn.init.constant_(layer.bias, bias)
    return module.extend(head)


def test_files_and_weights_of_any_depth(tmp_path):
    module = staircase()
    torch.save(module.state_dict(), tmp_path / "deep.pt")
    for weights in (module.state_dict(), tmp_path / "deep.pt", (tmp_path / "deep.pt").read_bytes()):
        assert kb.evaluate(weights, [[-1], [2]], activation="relu").tolist() == [[0], [10]]
        assert kb.evaluate(weights, [2], activation="relu", head="hardtanh") == 1
        with pytest.raises(kb.InputError, match="`activation`"):
            kb.load_graph(weights)
        assert kb.load_graph(weights, activation="relu", strict=True).depth == 2
        with pytest.raises(kb.InputError, match="2 hidden layers"):
            kb.load(weights, activation="relu")


def test_heads():
    module = staircase(nn.Tanh())
    assert kb.evaluate(module, [0.5], head="drop") == 1
    assert kb.evaluate(module, [0.5]) == pytest.approx(np.tanh(1))
    assert "tanh left out" in kb.load_graph(module, head="drop").assumptions[0]
    scaled = staircase(nn.Tanh(), Step(lambda x: 2 * x))
    assert kb.evaluate(scaled, [0.5]) == pytest.approx(2 * np.tanh(1))
    with pytest.raises(kb.InputError, match="'keep' or 'drop'"):
        kb.load_graph(module, head="sigmoid")


def test_two_layer_commands_say_that_they_need_two_layers():
    for model in (staircase(), kb.load_graph(staircase())):
        for call in (kb.load, kb.canon):
            with pytest.raises(kb.InputError, match="needs two"):
                call(model)


def test_other_heads_are_not_called_equal():
    body = nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 1))
    first, second = nn.Sequential(body, nn.Tanh()), nn.Sequential(body, nn.Sigmoid())
    assert kb.diff(first, second, time_limit=0.1).verdict == "different"
    assert kb.diff(first, second, head="drop").verdict == "equal"


def test_what_a_keyword_settles_is_refused_without_it(weights):
    pooled = nn.Sequential(nn.AdaptiveAvgPool1d(4), nn.Linear(4, 1))
    for model, settled in ((weights, {"activation": "relu"}), (pooled, {"input_shape": (8,)})):
        with pytest.raises(kb.InputError, match=f"`{next(iter(settled))}`"):
            kb.load_graph(model)
        assert kb.load_graph(model, strict=True, **settled).depth == (model is weights)


def test_certify_and_verify():
    graph = kb.load_graph(staircase())
    result = kb.certify(staircase(), certificate=True)
    assert result.lower <= 6 <= result.upper <= 6.01
    for model in (staircase(), graph, pickle.loads(pickle.dumps(graph))):
        assert kb.verify(model, result.certificate).upper == result.upper
    assert kb.certify(graph, domain="box:-1,0.25").upper < 1e-9
    with pytest.raises(kb.CertificateRejected):
        kb.verify(staircase(nn.Tanh()), result.certificate, head="keep")


def test_a_verdict_is_about_the_head_too():
    module = staircase(nn.Sigmoid())
    assert kb.certify(module, at_most=2).verdict == "proved"
    assert kb.certify(module, at_most=2, head="drop").verdict == "refuted"


def test_a_graph_keeps_its_names_and_its_head_for_an_audit():
    graph = kb.load_graph(staircase(Step(lambda x: x - 4), nn.Sigmoid()), input_names=["speed"])
    graph = pickle.loads(pickle.dumps(graph))
    assert (graph.input_names, graph.output_names) == (("speed",), ())
    assert kb.audit(graph, ([[0], [2]], [0, 1])).accuracy == 1
    result = kb.certify(graph, output_names="stop", input="speed", output="stop", quick=True)
    assert result.to_dict()["output_names"] == ["stop"]


def test_audit_of_a_deep_classifier(tmp_path):
    module = staircase(Step(lambda x: x - 4))  # the classes meet at x = 1
    x = np.array([[0.5], [0.9], [1.5], [3.0]])
    result = kb.audit(module, (x, [0, 0, 1, 1]), html=tmp_path / "audit.html")
    assert result.lower <= 6 <= result.upper and result.accuracy == 1
    assert (result.radii <= np.abs(x[:, 0] - 1)).all()
    np.testing.assert_allclose(result.radii, np.abs(x[:, 0] - 1), rtol=0.01)
    assert 0 < result.data_floor <= 6
    assert (result.rate, result.kinks) == (None, None)


def test_a_regression_is_audited_with_its_head():
    module = nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 1), nn.Tanh()).double()
    x = 9 * torch.randn(30, 2, dtype=torch.float64)
    data = x, module(x) + 0.01
    result = kb.audit(module, data, time_limit=1)
    assert result.mse == pytest.approx(1e-4) and result.to_dict()["head"]["kept"]
    logits = kb.audit(module, data, time_limit=1, head="drop")
    assert logits.mse == pytest.approx(F.mse_loss(module[:3](x), data[1]).item())
