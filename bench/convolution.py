"""`certify` with its default time limit on a wide convolution, stored as its dense matrices."""

import math
import tempfile
from pathlib import Path

import models
import numpy as np
import table
from process import Answer, certify

SIDE, FILTERS, KERNEL, POOL, OUTPUTS = 28, 32, 2, 4, 10
QUESTIONS = (
    (),
    ("--domain", "box:0,1"),
    ("--margin", "0,1"),
    ("--norm", "inf"),
    ("--domain", "box:0,1", "--norm", "inf", "--margin", "0,1"),
)


def convolution() -> models.Network:
    """Seeded weights for Conv2d, ReLU, AvgPool2d and Linear. Pooling drops the last rows."""
    generator = np.random.default_rng(0)
    places = SIDE - KERNEL + 1
    pools = places // POOL
    kernels = generator.normal(0, 1 / KERNEL, (FILTERS, KERNEL, KERNEL))
    hidden = np.zeros((FILTERS, places, places, SIDE, SIDE))
    for row, column in np.ndindex(places, places):
        hidden[:, row, column, row : row + KERNEL, column : column + KERNEL] = kernels
    bias = generator.normal(0, 1 / KERNEL, FILTERS).repeat(places**2)
    dense = generator.normal(0, (FILTERS * pools**2) ** -0.5, (OUTPUTS, FILTERS, pools, pools))
    output = np.zeros((OUTPUTS, FILTERS, places, places))
    output[..., : pools * POOL, : pools * POOL] = dense.repeat(POOL, 2).repeat(POOL, 3) / POOL**2
    return models.Network(hidden.reshape(len(bias), -1), bias, output.reshape(OUTPUTS, -1))


def bracket(answer: Answer) -> str:
    """Rounded outwards."""
    return f"[{math.floor(1e3 * answer.lower) / 1e3}, {math.ceil(1e3 * answer.upper) / 1e3}]"


def report(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "convolution.safetensors")
        models.save(convolution(), path)
        table.header("Options", "With `--quick`", "CPU", "In 10 s", "Time", "Peak memory")
        for flags in QUESTIONS:
            quick = certify(binary, path, *flags, "--quick")
            full = certify(binary, path, *flags, threads=2)
            table.row(
                f"`{' '.join(flags)}`" if flags else "None",
                bracket(quick),
                table.seconds(quick.cost.cpu),
                bracket(full),
                table.seconds(full.cost.wall),
                f"{full.cost.megabytes:.0f} MB",
            )
