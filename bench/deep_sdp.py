"""`certify --quick` on deep networks, beside CSDP on the same relaxation."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import deep_models
import models
import numpy as np
import table
from models import Array
from process import certify, measure
from sdp import entries

NETWORKS = ("fashion-784x128x128x10", "digits-64x48x48x48x48x48x48x10")


def lipsdp_program(weights: list[Array]) -> Iterator[str]:
    """Minimise r with r |x|^2 - |output|^2 - 2 sum_j t_j z_j (u_j - z_j) >= 0 for all tangents."""
    if weights[0].shape[1] > len(weights[0]):
        weights = [np.linalg.cholesky(weights[0] @ weights[0].T).astype(float), *weights[1:]]
    starts = [0, *np.cumsum([weight.shape[1] for weight in weights]).tolist()]
    units = starts[-1] - starts[1]
    yield f"{units + 1}\n1\n{starts[-1]}\n{'0 ' * units}1"
    yield from entries(0, weights[-1].T @ weights[-1], starts[-2], starts[-2])
    for layer, weight in enumerate(weights[:-1]):
        for place, row in enumerate(weight, starts[layer + 1]):
            yield from entries(place - starts[1] + 1, -row[:, None], starts[layer], place)
            yield from entries(place - starts[1] + 1, np.full((1, 1), 2.0), place, place)
    yield from entries(units + 1, np.eye(starts[1]))


def solve_with_csdp(weights: list[Array]) -> tuple[float, float]:
    """The relaxation's value, and CSDP's CPU seconds. It needs layers of norm 1 to converge."""
    norms = [float(np.linalg.norm(weight, 2)) for weight in weights]
    program = lipsdp_program([weight / norm for weight, norm in zip(weights, norms, strict=True)])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "relaxation.dat-s")
        path.write_text("\n".join(program) + "\n")
        log, cost = measure("csdp", path)
    square = float(log.partition("Dual objective value:")[2].split()[0])
    return math.sqrt(square) * math.prod(norms), cost.cpu


def report(binary: str) -> None:
    table.header("Network", "Bracket", "Over CSDP's value", "kinkbound", "CSDP", "Ratio")
    for name in NETWORKS:
        path = models.stored(name)
        ours = certify(binary, path, "--quick", repeats=5)
        value, cpu = solve_with_csdp([weight for weight, _ in deep_models.load(path)])
        table.row(
            name,
            f"[{ours.lower:.5g}, {ours.upper:.5g}]",
            table.percent(ours.upper / value - 1),
            table.seconds(ours.cost.cpu),
            table.seconds(cpu),
            table.times(cpu / ours.cost.cpu),
        )
