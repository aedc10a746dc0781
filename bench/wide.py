"""`certify --quick` on wide convolutions: in passes of PyTorch, and at ten times the pixels."""

import tempfile
import time
from pathlib import Path

import table
import torch
from process import certify
from torch import nn

SIDES = (32, 101)
CHANNELS, LAYERS, BATCH = 16, 6, 16


def export(module: nn.Module, shape: tuple[int, ...], path: Path) -> None:
    torch.onnx.export(module.eval(), (torch.zeros(1, *shape),), path, dynamo=False)


def seeded_stack() -> nn.Module:
    """Convolutions of 3 x 3 with ReLUs, and a max pooling in the middle."""
    torch.manual_seed(0)
    layers: list[nn.Module] = []
    for layer in range(LAYERS):
        layers += nn.Conv2d(CHANNELS if layer else 3, CHANNELS, 3, padding=1), nn.ReLU()
        layers += [nn.MaxPool2d(2)] * (layer + 1 == LAYERS // 2)
    return nn.Sequential(*layers[:-1])


def pass_seconds(module: nn.Module, shape: tuple[int, ...]) -> float:
    """The least CPU time of a batch, forwards and back to the input."""
    batch = torch.randn(BATCH, *shape, requires_grad=True)
    times = []
    for _ in range(5):
        start = time.process_time()
        torch.autograd.grad(module(batch).sum(), batch)
        times.append(time.process_time() - start)
    return min(times)


def report(binary: str) -> None:
    torch.set_num_threads(1)
    module = seeded_stack()
    table.header("Image", "Bracket", "CPU", "In passes of 16 images", "Peak memory")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stack.onnx")
        for side in SIDES:
            export(module, (3, side, side), path)
            found = certify(binary, path, "--quick")
            table.row(
                f"{side} x {side}",
                f"[{found.lower:.4g}, {found.upper:.4g}]",
                table.seconds(found.cost.cpu),
                table.figure(found.cost.cpu / pass_seconds(module, (3, side, side))),
                f"{found.cost.megabytes:.0f} MB",
            )
