"""kinkbound's activations and two-layer networks as PyTorch modules."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from ._arrays import Array
from ._network import Network


class PiecewiseLinear(nn.Module):  # type: ignore[misc]
    """The activation pwl:BREAKPOINTS:SLOPES:VALUE, as a sum of ReLUs."""

    def __init__(self, breakpoints: list[float], slopes: list[float], value: float) -> None:
        super().__init__()
        self.breakpoints, self.slopes, self.value = breakpoints, slopes, value

    def forward(self, z: Tensor) -> Tensor:
        total = self.value + self.slopes[0] * (z - (self.breakpoints or [0.0])[0])
        for place, (before, after) in zip(self.breakpoints, pairwise(self.slopes), strict=True):
            total = total + (after - before) * torch.relu(z - place)
        return total


class Entrywise(nn.Module):  # type: ignore[misc]
    """The method of a tensor that has this name, where PyTorch has no module for it."""

    def __init__(self, method: str) -> None:
        super().__init__()
        self.method = method

    def forward(self, z: Tensor) -> Tensor:
        return getattr(z, self.method)()


class Branches(nn.ModuleList):  # type: ignore[misc]
    """The sum of its modules' outputs."""

    def forward(self, x: Tensor) -> Tensor:
        first, *others = (branch(x) for branch in self)
        total: Tensor = sum(others, first)
        return total


_MODULES: dict[str, Callable[..., nn.Module]] = {
    "relu": nn.ReLU,
    "leakyrelu": nn.LeakyReLU,
    "relu6": nn.ReLU6,
    "hardtanh": nn.Hardtanh,
    "hardsigmoid": lambda: PiecewiseLinear([-3.0, 3.0], [0.0, 1 / 6, 0.0], 0.0),
    "identity": nn.Identity,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "gelu": nn.GELU,
    "gelutanh": lambda: nn.GELU("tanh"),
    "silu": nn.SiLU,
    "softplus": nn.Softplus,
    "softsign": nn.Softsign,
    "elu": nn.ELU,
}


def activation_module(name: str) -> nn.Module:
    """For a name that the library takes."""
    kind, *parts = name.lower().split(":")
    numbers = [[float(number) for number in part.split(",") if number] for part in parts]
    kind = kind.replace("_", "").replace("-", "")
    if kind == "pwl":
        return PiecewiseLinear(numbers[0], numbers[1], numbers[2][0])
    return _MODULES[kind](*(part[0] for part in numbers)) if kind in _MODULES else Entrywise(kind)


def _linear(weight: Array, bias: Array | None) -> nn.Linear:
    # On the meta device, no random weights are drawn.
    layer = nn.Linear(1, 1, bias=bias is not None, device="meta")
    layer.out_features, layer.in_features = weight.shape
    layer.weight = nn.Parameter(torch.tensor(weight))
    if bias is not None:
        layer.bias = nn.Parameter(torch.tensor(bias))
    return layer


def network_module(network: Network) -> nn.Module:
    names = np.broadcast_to(network.activation, network.width)
    branches: list[nn.Module] = []
    for name in dict.fromkeys(names.tolist() or ["relu"]):
        units = np.flatnonzero(names == name)
        hidden = _linear(network.hidden_weight[units], network.hidden_bias[units])
        bias = None if branches else network.output_bias
        output = _linear(np.ascontiguousarray(network.output_weight[:, units]), bias)
        branches.append(nn.Sequential(hidden, activation_module(name), output))
    if network.skip is not None:
        branches.append(_linear(network.skip, None))
    return branches[0] if len(branches) == 1 else Branches(branches)
