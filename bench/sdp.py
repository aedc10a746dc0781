"""`certify --quick` beside CSDP on the same relaxation."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import models
import numpy as np
import table
from models import Array, Network
from process import certify, measure

NETWORKS = ("fashion-784x256x10", "digits-64x128x10", "noise-24x384x1")


def entries(variable: int, block: Array, top: int = 0, left: int = 0) -> Iterator[str]:
    """SDPA's lines for a block of one variable's matrix. Only the upper triangle is written."""
    for i, j in np.argwhere(block):
        if top + i <= left + j:
            yield f"{variable} 1 {top + i + 1} {left + j + 1} {float(block[i, j])!r}"


def max_cut_program(network: Network) -> Iterator[str]:
    """One output: minimise sum(y) with diag(y) >= G G'. Gradients are signed sums of G's rows."""
    swings = network.hidden * network.output.T / 2
    generators = np.concatenate([swings, swings.sum(axis=0, keepdims=True)])
    size = len(generators)
    yield f"{size}\n1\n{size}\n{'1 ' * size}"
    yield from entries(0, generators @ generators.T)
    for k in range(size):
        yield from entries(k + 1, np.ones((1, 1)), k, k)


def lipsdp_program(network: Network) -> Iterator[str]:
    """LipSDP-Neuron: minimise r with [r I, -W1' T; -T W1, 2 T - W2' W2] >= 0, T diagonal."""
    width, inputs = network.hidden.shape
    rows = network.hidden
    if inputs > width:
        # Only the rows' inner products matter, and a triangular factor makes the program sparser.
        rows = np.linalg.cholesky(rows @ rows.T).astype(np.float64)
    rank = rows.shape[1]
    yield f"{width + 1}\n1\n{rank + width}\n{'0 ' * width}1"
    yield from entries(0, network.output.T @ network.output, rank, rank)
    for unit in range(width):
        yield from entries(unit + 1, -rows[unit, :, None], 0, rank + unit)
        yield from entries(unit + 1, np.full((1, 1), 2.0), rank + unit, rank + unit)
    yield from entries(width + 1, np.eye(rank))


def solve_with_csdp(network: Network) -> tuple[float, float]:
    """The relaxation's value, and CSDP's CPU seconds."""
    program = max_cut_program if len(network.output) == 1 else lipsdp_program
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "relaxation.dat-s")
        path.write_text("\n".join(program(network)) + "\n")
        log, cost = measure("csdp", path)
    square = float(log.partition("Dual objective value:")[2].split()[0])
    return math.sqrt(square), cost.cpu


def report(binary: str) -> None:
    table.header("Network", "Proved upper", "Over CSDP's value", "kinkbound", "CSDP", "Ratio")
    for name in NETWORKS:
        ours = certify(binary, models.stored(name), "--quick", repeats=5)
        value, cpu = solve_with_csdp(models.load(models.stored(name)))
        table.row(
            name,
            f"{ours.upper:.6g}",
            table.percent(ours.upper / value - 1),
            table.seconds(ours.cost.cpu),
            table.seconds(cpu),
            table.times(cpu / ours.cost.cpu),
        )
