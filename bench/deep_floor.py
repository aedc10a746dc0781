"""Holds test D against deep networks trained on random signs.

Each layer is kept at a spectral norm of 1, and the outputs get the least scale that meets the
error. So training seeks the flattest fit, which is the one most likely to break a floor.
"""

import json
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from process import BenchmarkError, measure
from table import header, row

ERROR, STEPS = 0.5, 600
ACTIVATIONS = {"abs": torch.abs, "relu": torch.relu, "tanh": torch.tanh}
CASES = [
    (2048, 512, (8, 8), "abs"),
    (2048, 512, (8, 8), "relu"),
    (2048, 512, (8, 8, 8, 8), "abs"),
    (4096, 256, (16, 16), "abs"),
    (4096, 256, (16, 16, 16), "relu"),
    (1024, 1024, (8, 8), "tanh"),
]


def orthonormal(columns: torch.Tensor) -> torch.Tensor:
    basis, triangle = torch.linalg.qr(columns)
    return torch.as_tensor(basis * triangle.diagonal().sign())


def flat_fit(rows: np.ndarray, hidden: tuple[int, ...], activation: str) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    inputs, labels = torch.tensor(rows[:, :-1]).float(), torch.tensor(rows[:, -1]).float()
    sizes = [inputs.shape[1], *hidden, 1]
    layers = [
        (torch.randn(before, after, requires_grad=True), torch.zeros(after, requires_grad=True))
        for before, after in pairwise(sizes)
    ]
    # On the sphere, a unit's input is about this large.
    unit = sizes[0] ** -0.5

    def parameters() -> list[tuple[torch.Tensor, torch.Tensor]]:
        return [(orthonormal(weight).T, unit * bias) for weight, bias in layers]

    def centred_outputs() -> tuple[torch.Tensor, torch.Tensor]:
        values = inputs
        for index, (weight, bias) in enumerate(parameters()):
            values = (ACTIVATIONS[activation](values) if index else values) @ weight.T + bias
        return values[:, 0] - values.mean(), values.mean()

    def least_scale(outputs: torch.Tensor) -> float:
        square, product = float(outputs.square().mean()), float((outputs * labels).mean())
        needed = float(labels.var(correction=0)) - ERROR
        return float(product - max(product**2 - square * needed, 0) ** 0.5) / square

    optimiser = torch.optim.Adam([value for one in layers for value in one], 0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        outputs, _ = centred_outputs()
        optimiser.zero_grad()
        (least_scale(outputs.detach()) * outputs - labels).square().mean().backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        outputs, mean = centred_outputs()
        scale = least_scale(outputs)
        *first, (weight, bias) = parameters()
        last = scale * weight, scale * (bias - mean) + labels.mean()
    return {
        f"{index}.{name}": value.double().numpy()
        for index, pair in enumerate([*first, last])
        for name, value in zip(("weight", "bias"), pair, strict=True)
    }


def report(binary: str) -> None:
    torch.set_num_threads(1)
    header("n", "d", "Hidden layers", "Floor", "Test", "Proved constant", "Upper / floor")
    with tempfile.TemporaryDirectory() as scratch:
        data, model = Path(scratch, "rows.npy"), Path(scratch, "model.npz")
        for samples, dim, hidden, activation in CASES:
            measure(binary, "sample", "--samples", samples, "--dim", dim, "-o", data)
            np.savez(model, **flat_fit(np.load(data), hidden, activation), allow_pickle=False)
            options = ["--activation", activation, "--time-limit", 3, "--threads", 1, "--json"]
            found = json.loads(measure(binary, "audit", model, data, *options)[0])
            if "law" not in found:
                raise BenchmarkError(f"a trained network has no floor: {found['hypotheses']}")
            floor, test = found["law"]["floor"], found["law"]["proof"]["test"]
            lower, upper = np.floor(100 * found["lower"]) / 100, np.ceil(100 * found["upper"]) / 100
            row(
                *(samples, dim, f"{', '.join(map(str, hidden))} {activation}"),
                *(f"{np.floor(100 * floor) / 100:.2f}", test, f"{lower:.2f} to {upper:.2f}"),
                f"{upper / floor:.1f}",
            )
