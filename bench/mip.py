"""`certify` beside SCIP on a mixed-integer model: one output, the box [-1, 1]^d, the 2-norm."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import models
import numpy as np
import pyscipopt
import table
from process import Answer, BenchmarkError, certify

NETWORKS = (
    "diabetes-10x16x1",
    "diabetes-10x32x1",
    "diabetes-10x64x1",
    "cancer-30x64x1",
    "digits-parity-64x48x1",
    "noise-24x24x1",
    "noise-24x96x1",
)
GAP = 1e-3
TIME_LIMIT = 60


@dataclass(frozen=True)
class Solution:
    lower: float
    upper: float
    closed: bool
    cpu: float


def gradient_model(network: models.Network) -> pyscipopt.Model:
    """Maximises the squared gradient, with one binary for each unit and the tightest big-M."""
    model = pyscipopt.Model()
    x = [model.addVar(lb=-1, ub=1) for _ in network.hidden.T]
    active = [model.addVar(vtype="B") for _ in network.hidden]
    for row, bias, on in zip(network.hidden.tolist(), network.bias.tolist(), active, strict=True):
        z = pyscipopt.quicksum(w * v for w, v in zip(row, x, strict=True)) + bias
        reach = sum(map(abs, row))
        model.addCons(z <= (bias + reach) * on)
        model.addCons(z >= (bias - reach) * (1 - on))
    # Written in the binaries, the square is one that SCIP can linearise.
    terms = network.hidden * network.output.T
    gram = terms @ terms.T
    products = (float(gram[i, j]) * active[i] * active[j] for i, j in np.ndindex(gram.shape))
    square = model.addVar()
    model.addCons(square <= pyscipopt.quicksum(products))
    model.setObjective(square, "maximize")
    return model


def solve_with_scip(model: pyscipopt.Model) -> Solution:
    model.hideOutput()
    model.setParam("limits/gap", (1 + GAP) ** 2 - 1)
    model.setParam("limits/time", TIME_LIMIT)
    model.setParam("timing/clocktype", 1)  # CPU seconds
    model.setParam("lp/threads", 1)
    start = time.process_time()
    model.optimize()
    cpu = time.process_time() - start
    lower, upper = (math.sqrt(max(v, 0)) for v in (model.getPrimalbound(), model.getDualbound()))
    return Solution(lower, upper, model.getStatus() in ("optimal", "gaplimit"), cpu)


def solve_with_kinkbound(binary: str, path: Path) -> Answer:
    flags = ("--domain", "box:-1,1", "--gap", GAP, "--time-limit", TIME_LIMIT)
    first = certify(binary, path, *flags)
    return first if first.cost.wall > 1 else certify(binary, path, *flags, repeats=5)


def race(binary: str, paths: list[Path], model_of: Callable[[Path], pyscipopt.Model]) -> None:
    table.header("Network", "kinkbound's bracket", "Time", "SCIP's bracket", "Time", "Ratio")
    ratios = []
    for path in paths:
        name = path.stem
        ours = solve_with_kinkbound(binary, path)
        theirs = solve_with_scip(model_of(path))
        if ours.lower > theirs.upper * (1 + 1e-5) or theirs.lower > ours.upper * (1 + 1e-5):
            raise BenchmarkError(f"the brackets on {name} do not meet: {ours} and {theirs}")
        closed = ours.gap <= GAP * (1 + 1e-9)
        if theirs.closed and not closed:
            raise BenchmarkError(f"SCIP closes {name}, and kinkbound does not: {ours}")
        if theirs.closed:
            ratios.append(theirs.cpu / ours.cost.cpu)
        table.row(
            name,
            f"[{ours.lower:.5g}, {ours.upper:.5g}]",
            table.seconds(ours.cost.cpu) if closed else "open",
            f"[{theirs.lower:.5g}, {theirs.upper:.5g}]",
            table.seconds(theirs.cpu) if theirs.closed else "open",
            table.times(ratios[-1]) if theirs.closed else "",
        )
    if ratios:
        mean = table.times(statistics.geometric_mean(ratios))
        print(f"\nGeometric mean over the {len(ratios)} that SCIP closes: {mean}.")


def report(binary: str) -> None:
    paths = [models.stored(name) for name in NETWORKS]
    race(binary, paths, lambda path: gradient_model(models.load(path)))
