"""kinkbound.torch.lipschitz_bound as a penalty, beside a product of spectral norms.

Both train a 64 x 64 x 64 x 10 ReLU network on the digits with the squared error, at several
strengths. It needs the Python package, which `./dev bench` builds beside the command.
"""

import importlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from table import figure, header, percent, row, seconds
from torch import Tensor, nn

DATA = Path(__file__).parents[1] / "examples" / "digits.csv"
STRENGTHS = (0.001, 0.003, 0.01)
STEPS, BATCH, TRAINING_ROWS = 1000, 128, 1200

Penalty = Callable[[nn.Module], Tensor]


class NormProduct:
    """One warm-started power iteration a layer, as spectral normalisation takes."""

    def __init__(self) -> None:
        self._vectors: dict[nn.Module, Tensor] = {}

    def __call__(self, model: nn.Module) -> Tensor:
        product = torch.ones(())
        for layer in (part for part in model.modules() if isinstance(part, nn.Linear)):
            with torch.no_grad():
                vector = self._vectors.get(layer, torch.ones(layer.in_features))
                vector = nn.functional.normalize(layer.weight.T @ (layer.weight @ vector), dim=0)
                self._vectors[layer] = vector
            product = product * (layer.weight @ vector).norm()
        return product


def trained(pixels: Tensor, targets: Tensor, penalty: Penalty, strength: float) -> nn.Module:
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10)
    )
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        batch = torch.randint(TRAINING_ROWS, (BATCH,))
        loss = nn.functional.mse_loss(model(pixels[batch]), targets[batch])
        optimiser.zero_grad()
        (loss + strength * penalty(model) if strength else loss).backward()
        optimiser.step()
        schedule.step()
    return model


def step_costs(bound: Any) -> None:
    """In passes, forwards and backwards, of a batch of 32."""
    header("Module", "A pass of 32", "The penalty and its gradient", "In passes")
    wide = [nn.Linear(784, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 10)]
    small = [nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 2)]
    images = [nn.Conv2d(1, 16, 4, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU()]
    images += [nn.Flatten(), nn.Linear(1568, 100), nn.ReLU(), nn.Linear(100, 10)]
    cases: list[tuple[str, list[nn.Module], tuple[int, ...], str | None]] = [
        ("4 x 64 x 64 x 2, tanh", small, (4,), None),
        ("The same on a box", small, (4,), "box:-1,1"),
        ("784 x 1024 x 1024 x 10", wide, (784,), None),
        ("Two convolutions and two dense layers", images, (1, 28, 28), None),
    ]
    for name, layers, shape, domain in cases:
        model, batch = nn.Sequential(*layers), torch.randn(32, *shape)
        bound(model, input_shape=shape, domain=domain)
        plain, penalty = [], []
        for _ in range(30):
            start = time.process_time()
            model(batch).square().mean().backward()
            middle = time.process_time()
            bound(model, domain=domain).backward()
            plain.append(middle - start)
            penalty.append(time.process_time() - middle)
        one, other = float(np.median(plain)), float(np.median(penalty))
        row(name, seconds(one), seconds(other), figure(other / one))


def report(binary: str) -> None:
    sys.path.insert(0, str(Path(binary).resolve().parents[1] / "python"))
    certify = importlib.import_module("kinkbound").certify
    bound = importlib.import_module("kinkbound.torch").lipschitz_bound
    torch.set_num_threads(1)
    table = np.random.default_rng(0).permutation(np.loadtxt(DATA, delimiter=",", skiprows=1))
    pixels, digits = torch.tensor(table[:, :-1]).float(), torch.tensor(table[:, -1]).long()
    targets, test = nn.functional.one_hot(digits).float(), slice(TRAINING_ROWS, None)
    header("Penalty", "Strength", "Test MSE", "Test accuracy", "Proved constant")
    runs: list[tuple[str, Penalty, float]] = [("None", bound, 0)]
    runs += [("Product of norms", NormProduct(), strength) for strength in STRENGTHS]
    runs += [("`lipschitz_bound`", bound, strength) for strength in STRENGTHS]
    for name, penalty, strength in runs:
        model = trained(pixels, targets, penalty, strength)
        with torch.no_grad():
            outputs = model(pixels[test])
        error = nn.functional.mse_loss(outputs, targets[test]).item()
        accuracy = (outputs.argmax(1) == digits[test]).float().mean().item()
        found = certify(model, quick=True, threads=1)
        lower, upper = np.floor(100 * found.lower) / 100, np.ceil(100 * found.upper) / 100
        row(name, strength, f"{error:.4f}", percent(accuracy), f"{lower:.2f} to {upper:.2f}")
    print()
    step_costs(bound)
