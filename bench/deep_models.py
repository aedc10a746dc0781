"""Chains of dense layers: stored, random, or trained on the spot."""

import itertools
from pathlib import Path

import numpy as np
from models import Array
from safetensors.numpy import load_file, save_file

Layers = list[tuple[Array, Array]]


def load(path: Path) -> Layers:
    """Reads a PyTorch Sequential from safetensors."""
    tensors = {name: tensor.astype(np.float64) for name, tensor in load_file(path).items()}
    places = sorted({int(name.partition(".")[0]) for name in tensors})
    return [(tensors[f"{place}.weight"], tensors[f"{place}.bias"]) for place in places]


def save(layers: Layers, path: Path, activation: str = "relu") -> None:
    tensors = {
        f"{2 * place}.{name}": np.ascontiguousarray(tensor, np.float32)
        for place, layer in enumerate(layers)
        for name, tensor in zip(("weight", "bias"), layer, strict=True)
    }
    save_file(tensors, path, {"activation": activation})


def random_layers(*widths: int) -> Layers:
    """Seeded weights as PyTorch's Linear starts with, each of which float32 holds exactly."""
    generator = np.random.default_rng(0)

    def draw(fan_in: int, *shape: int) -> Array:
        values = generator.uniform(-(fan_in**-0.5), fan_in**-0.5, shape)
        return values.astype(np.float32).astype(np.float64)

    return [(draw(n, m, n), draw(n, m)) for n, m in itertools.pairwise(widths)]


def trained_layers(widths: tuple[int, ...], activation: str = "relu") -> Layers:
    """Fitted by AdamW to a seeded sum of sines on [-1, 1]^d. The search was not tuned on these."""
    import torch

    torch.manual_seed(sum(widths))
    inputs = 2 * torch.rand(512, widths[0]) - 1
    waves = torch.sin(inputs @ torch.randn(widths[0], 6) * 2 / widths[0] ** 0.5 + torch.randn(6))
    targets = waves @ torch.randn(6, widths[-1]) / 2
    dense = [torch.nn.Linear(n, m) for n, m in itertools.pairwise(widths)]
    unit = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[activation]
    model = torch.nn.Sequential(*[part for layer in dense for part in (layer, unit())][:-1])
    optimiser = torch.optim.AdamW(model.parameters(), 1e-2, weight_decay=0.05)
    for _ in range(600):
        optimiser.zero_grad()
        (model(inputs) - targets).square().mean().backward()
        optimiser.step()
    return [(d.weight.detach().double().numpy(), d.bias.detach().double().numpy()) for d in dense]
